"""The engine as pure JAX functions, for use inside your own `jit`, `grad` and `vmap`."""

from typing import TYPE_CHECKING

from populax._src.exports import lazy

if TYPE_CHECKING:
    from populax._src.engine.core import exploitability as exploitability
    from populax._src.engine.core import flow as flow
    from populax._src.engine.core import values as values
else:
    __getattr__, __dir__, __all__ = lazy(
        __name__,
        {
            "flow": "engine.core",
            "values": "engine.core",
            "exploitability": "engine.core",
        },
    )
