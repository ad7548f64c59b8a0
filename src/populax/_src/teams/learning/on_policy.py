"""PPO and TRPO: a Gaussian policy over logits, improved on each batch with the help of a critic."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.nash.solver import positive
from populax._src.rl.advantages import advantages, standardised
from populax._src.rl.descent import Trainee, fit, trainee
from populax._src.rl.networks import Dense
from populax._src.rl.policy_steps import clipped_loss, trust_region_step
from populax._src.teams.learning.method import Lesson, Method, whole


class Samples(NamedTuple):
    """A batch's steps, judged by the critic."""

    inputs: Array
    logits: Array
    matters: Array
    log_density: Array
    advantages: Array
    returns: Array


class Gaussian(NamedTuple):
    """Independent normal logits, whose means depend on the inputs and whose deviations do not."""

    mean: Dense
    log_deviation: Any

    def log_density(self, noise: Array, matters: Array) -> Array:
        """Up to a constant. Logits that nobody used would add only noise to a gradient, and are left out."""
        return -jnp.where(matters, noise**2 / 2 + self.log_deviation, 0).sum(axis=-1)

    def log_ratio(self, samples: Samples) -> Array:
        """Of this density to that which the samples were drawn from."""
        noise = (samples.logits - self.mean(samples.inputs)) * jnp.exp(-self.log_deviation)
        return self.log_density(noise, samples.matters) - samples.log_density


class _OnPolicy(Method):
    """What the two share.

    Args:
        learning_rate: Adam's at the start. It falls in a line to 0.
        exploration: the first deviation of the noise on each logit. It is then learned.
        trace_decay: the lambda of generalised advantage estimation.
        epochs, minibatches: the passes over each batch, and the steps of Adam in each.
    """

    learning_rate: float = positive("learning_rate", 3e-3)
    exploration: float = positive("exploration", 1.0)
    trace_decay: float = positive("trace_decay", 0.5, 1)
    epochs: int = whole("epochs", 4)
    minibatches: int = whole("minibatches", 4)

    def networks(self, generator: np.random.Generator, inputs: int, logits: int) -> tuple[Gaussian, Dense]:
        log_deviation = np.full(logits, np.log(self.exploration), np.float32)
        policy = Gaussian(self.network(generator, inputs, logits, 0.01), log_deviation)
        return policy, self.network(generator, inputs, 1, 1.0)

    def fitted(self, loss: Any, learner: Trainee, samples: Samples, lesson: Lesson) -> Trainee:
        rate = self.learning_rate * lesson.left
        return fit(loss, learner, samples, rate, epochs=self.epochs, minibatches=self.minibatches)

    def judged(self, policy: Gaussian, critic: Dense, lesson: Lesson) -> Samples:
        batch = lesson.batch
        values = critic(batch.inputs)[..., 0]
        values = values.at[-1].set(0) if lesson.ends else values
        gains = advantages(lesson.unit.measure(batch.rewards), values, lesson.discount, self.trace_decay)
        log_density = policy.log_density(batch.noise, batch.matters)
        return Samples(
            batch.inputs[:-1],
            batch.logits,
            batch.matters,
            log_density,
            standardised(gains),
            gains + values[:-1],
        )


class PPO(_OnPolicy):
    """Proximal policy optimisation.

    Args:
        clip: a step gains nothing by changing a sample's density by more than this share.
    """

    clip: float = positive("clip", 0.3, 1)

    def init(self, networks: tuple[Gaussian, Dense], length: int, episodes: int) -> Trainee:
        return trainee(networks)

    def behaviour(self, state: Trainee, left: Array) -> tuple[Dense, Array]:
        policy, _ = state.model
        return policy.mean, jnp.exp(policy.log_deviation)

    def update(self, state: Trainee, lesson: Lesson) -> Trainee:
        def loss(networks: tuple[Gaussian, Dense], part: Samples) -> Array:
            policy, critic = networks
            return clipped_loss(policy.log_ratio(part), part.advantages, self.clip).mean() + _misfit(
                critic, part
            )

        policy, critic = state.model
        return self.fitted(loss, state, self.judged(policy, critic, lesson), lesson)


class TRPO(_OnPolicy):
    """Trust region policy optimisation. Adam trains the critic only.

    Args:
        radius: the most that the first step changes the policy, as a mean KL divergence. It falls to 0.
    """

    radius: float = positive("radius", 0.1)

    def init(self, networks: tuple[Gaussian, Dense], length: int, episodes: int) -> tuple[Gaussian, Trainee]:
        return networks[0], trainee(networks[1])

    def behaviour(self, state: tuple[Gaussian, Trainee], left: Array) -> tuple[Dense, Array]:
        return state[0].mean, jnp.exp(state[0].log_deviation)

    def update(self, state: tuple[Gaussian, Trainee], lesson: Lesson) -> tuple[Gaussian, Trainee]:
        old, critic = state
        samples = self.judged(old, critic.model, lesson)
        old_means = old.mean(samples.inputs)

        def gain(policy: Gaussian) -> Array:
            return (jnp.exp(policy.log_ratio(samples)) * samples.advantages).mean()

        def divergence(policy: Gaussian) -> Array:
            shift = (policy.mean(samples.inputs) - old_means) * jnp.exp(-policy.log_deviation)
            growth = policy.log_deviation - old.log_deviation
            each = growth + (jnp.expm1(-2 * growth) + shift**2) / 2
            return jnp.where(samples.matters, each, 0).sum(axis=-1).mean()

        policy = trust_region_step(gain, divergence, old, self.radius * lesson.left)
        return policy, self.fitted(_misfit, critic, samples, lesson)


def _misfit(critic: Dense, samples: Samples) -> Array:
    return jnp.mean((critic(samples.inputs)[..., 0] - samples.returns) ** 2) / 2
