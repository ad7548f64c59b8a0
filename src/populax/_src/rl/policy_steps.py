"""Two ways to improve a policy without leaving the data that it was sampled from."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

_CONJUGATE_STEPS, _HALVINGS = 10, 10
# Added to the Fisher matrix, most of whose directions a batch leaves undetermined.
_DAMPING = 0.01


def clipped_loss(log_ratio: Array, advantage: Array, clip: Any) -> Array:
    """PPO's loss for each sample (Schulman et al., arXiv 1707.06347). The caller weighs and adds them.

    It is -min(ratio advantage, clip(ratio, 1 - clip, 1 + clip) advantage), where the ratio is the new policy's
    probability of the action over the old one's.
    """
    ratio, clip = jnp.exp(log_ratio), jnp.asarray(clip, log_ratio.dtype)
    bound = 1 + jnp.sign(advantage) * clip
    return -jnp.where(ratio * advantage < bound * advantage, ratio, bound) * advantage


def trust_region_step(
    gain: Callable[[Any], Array], divergence: Callable[[Any], Array], model: Any, radius: Any
) -> Any:
    """TRPO's step (Schulman et al., arXiv 1502.05477): raise `gain` while `divergence` is at most `radius`.

    `divergence` is 0 and least at `model`. The step solves the problem with a linear gain and a quadratic
    divergence, by conjugate gradients, and is halved until it holds for the real ones. If none does, the model
    stays as it is.
    """
    start, rebuild = ravel_pytree(model)
    before, slope = jax.value_and_grad(lambda weights: gain(rebuild(weights)))(start)
    _, curvature = jax.linearize(jax.grad(lambda weights: divergence(rebuild(weights))), start)
    direction = _conjugate_gradients(lambda vector: curvature(vector) + _DAMPING * vector, slope)
    # Conjugate gradients keep direction . F direction equal to direction . slope.
    whole = direction * jnp.sqrt(2 * radius / (direction @ slope)).astype(start.dtype)

    def halve(search: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        count, step, _ = search
        trial = rebuild(start + step / 2)
        return count + 1, step / 2, (gain(trial) > before) & (divergence(trial) <= radius)

    _, step, is_good = jax.lax.while_loop(
        lambda search: ~search[2] & (search[0] < _HALVINGS), halve, (jnp.array(0), 2 * whole, jnp.array(False))
    )
    return rebuild(jnp.where(is_good, start + step, start))


def _conjugate_gradients(apply: Callable[[Array], Array], target: Array) -> Array:
    """A few steps towards the solution of apply(x) = target. JAX's own would compile `apply` twice."""

    def step(_: Array, search: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        solution, residual, heading = search
        image, size = apply(heading), residual @ residual
        length = jnp.where(size > 0, size / (heading @ image), 0)
        residual -= length * image
        turn = jnp.where(size > 0, residual @ residual / size, 0)
        return solution + length * heading, residual, residual + turn * heading

    return jax.lax.fori_loop(0, _CONJUGATE_STEPS, step, (jnp.zeros_like(target), target, target))[0]
