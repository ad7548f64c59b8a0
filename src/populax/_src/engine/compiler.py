"""Compiling the engine's programs: once for each structure, with options of our own and none global."""

import functools
import re
from collections.abc import Callable
from typing import Any

import jax

from populax._src.engine.memory import device, require_memory

# Tuning only: an option that this version of XLA does not know is dropped.
_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_use_fusion_emitters": False,  # The older emitters compile in half the time.
    "xla_cpu_experimental_ynn_fusion_type": "",  # That library's sums over a short axis are slow.
    "xla_backend_optimization_level": 1,  # Higher levels unroll loops, and so compile up to three times slower.
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_copy_insertion_use_region_analysis": True,  # Fewer copies of what a loop carries.
}
# The options that a kind of long loop runs faster without: by a third for gathers and scatters, and by a tenth
# or more for the forward and backward passes.
_LEFT_OUT = {"gathers": "xla_cpu_use_fusion_emitters", "passes": "xla_backend_optimization_level"}


def call(function: Callable[..., Any], *arguments: Any, donate: int | None = None) -> Any:
    """Run a pure function of pytrees of arrays, compiled. The argument `donate` may be overwritten."""
    return compiled(function, *arguments, donate=donate)(*arguments)


def compiled(
    function: Callable[..., Any], *arguments: Any, donate: int | None = None, loop: str = ""
) -> Callable[..., Any]:
    """The compiled function for arguments like these. It is refused if its scratch space cannot fit.

    `loop` is "gathers" or "passes" for a long loop of that kind.
    """
    leaves, structure = jax.tree.flatten(arguments)
    types = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
    executable, needed = _compile(function, structure, types, donate, loop, device())
    require_memory(
        needed, "This game", "Use fewer states, actions or steps, or smaller arrays inside the model."
    )
    return executable


@functools.lru_cache(maxsize=128)
def _compile(
    function: Any, structure: Any, types: Any, donate: int | None, loop: str, target: Any
) -> tuple[Any, int]:
    arguments = jax.tree.unflatten(structure, [jax.ShapeDtypeStruct(*kind) for kind in types])
    # JAX keeps a function's programs while the function lives. Each takes hundreds of the 65,530 memory maps
    # that Linux allows, and XLA crashes when those run out. So they belong to a wrapper that dies here.
    wrapper = functools.wraps(function)(lambda *given: function(*given))
    lowered = jax.jit(
        wrapper, donate_argnums=() if donate is None else donate, keep_unused=donate is not None
    ).lower(*arguments)
    while True:
        try:
            options = {name: value for name, value in _CPU_OPTIONS.items() if name != _LEFT_OUT.get(loop)}
            executable = lowered.compile(options if target.platform == "cpu" else None)
            break
        except jax.errors.JaxRuntimeError as error:
            unknown = set(re.findall(r"xla_\w+", str(error))) & _CPU_OPTIONS.keys()
            if not unknown:
                raise
            del _CPU_OPTIONS[unknown.pop()]
    use: Any = executable.memory_analysis()
    return executable, use.temp_size_in_bytes + use.output_size_in_bytes - use.alias_size_in_bytes
