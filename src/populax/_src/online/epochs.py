"""The learner as a task for the driver. One iteration is an epoch, in which the field is frozen."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.driver import Task
from populax._src.engine.policies import normalise
from populax._src.engine.sampling import branch
from populax._src.engine.trees import choose
from populax._src.engine.world import fields_of
from populax._src.model.blueprint import Blueprint
from populax._src.model.field import Field
from populax._src.online import rules
from populax._src.online.walkers import Walk, Walkers


class Estimate(NamedTuple):
    """What one population has learned, besides its current tables.

    Attributes:
        law: (T + 1, C, S), or (1, C, S) without a horizon.
        joint: (T, C, A, S), the frequencies of actions and states.
        mean_q: the tables, averaged over the last epochs.
    """

    law: Array
    joint: Array
    mean_q: Array

    @property
    def choices(self) -> Array:
        return normalise(self.joint)


class State(NamedTuple):
    epoch: Array
    tick: Array
    walks: tuple[Walk, ...]
    estimates: tuple[Estimate, ...]


class Epochs(Task):
    """The error of an epoch is its drift: the mean total variation from the estimated law to the one seen."""

    blueprints: tuple[Blueprint, ...]
    walkers: tuple[Walkers, ...]
    seed: Any
    epochs: Any
    ticks: Any
    """In one epoch."""

    def init(self, start: None) -> tuple[State, None]:
        walks = tuple(each.start(self.key(-1, index)) for index, each in enumerate(self.walkers))

        def guess(walkers: Walkers, walk: Walk) -> Estimate:
            law = jnp.broadcast_to(walkers.initial, ((walkers.horizon or 0) + 1, *walkers.initial.shape))
            q = walkers.shaped(walk.q)
            choices = rules.behaviour(q[0], 1.0, 0.0).transpose(1, 2, 0, 3)
            return Estimate(law, choices * walkers.initial[:, None], q)

        return State(jnp.int64(0), jnp.int64(0), walks, tuple(map(guess, self.walkers, walks))), None

    def propose(self, state: State) -> None:
        return None

    def step(self, state: State, candidate: None, tol: Array) -> tuple[State, Array, float]:
        (fields, final), progress = self.fields(state.estimates), state.epoch / self.epochs
        # The first epoch also waits for its first agents to reach the horizon.
        end = (state.epoch + 1) * self.ticks + len(state.walks[0].states) - 1

        def is_sound(walks: tuple[Walk, ...]) -> Array:
            return jnp.stack([walk.fault for walk in walks]).max() < 0

        def tick(carry: tuple[Array, tuple[Walk, ...]]) -> tuple[Array, tuple[Walk, ...]]:
            now, walks = carry
            return now + 1, tuple(
                each.tick(walks[index], now, self.key(now, index), fields[index], final[index], progress)
                for index, each in enumerate(self.walkers)
            )

        first = state.tick, state.walks
        now, walks = jax.lax.while_loop(lambda carry: (carry[0] < end) & is_sound(carry[1]), tick, first)
        revise = functools.partial(self._revise, state.epoch)
        estimates, drifts = zip(*map(revise, self.walkers, state.estimates, state.walks, walks), strict=True)
        drift = sum((one.mass * each).sum() for one, each in zip(self.blueprints, drifts, strict=True))
        kept = choose(is_sound(walks), estimates, state.estimates)  # A fault is looked for in its own field.
        return State(state.epoch + 1, now, walks, kept), jnp.where(is_sound(walks), drift, jnp.nan), 0.0

    def key(self, tick: Any, population: int) -> Array:
        return branch(jax.random.key(self.seed), (tick + 1) * len(self.walkers) + population)

    def fields(self, estimates: tuple[Estimate, ...]) -> tuple[tuple[Field, ...], tuple[Field, ...]]:
        """What each population sees at each time, and after the last."""
        laws = tuple(each.law[: len(each.joint)] for each in estimates)
        joints = tuple(law[:, :, None] * each.choices for law, each in zip(laws, estimates, strict=True))
        final = fields_of(self.blueprints, tuple(each.law[-1] for each in estimates), None)
        return jax.vmap(functools.partial(fields_of, self.blueprints))(laws, joints), final

    def _revise(
        self, epoch: Array, walkers: Walkers, old: Estimate, before: Walk, after: Walk
    ) -> tuple[Estimate, Array]:
        horizon, q = walkers.horizon, walkers.shaped(after.q)
        joint = walkers.shaped(after.visits - before.visits)[0].transpose(1, 2, 0, 3)
        joint /= joint.sum(axis=(2, 3), keepdims=True)
        law = joint.sum(axis=2)
        if horizon is not None:
            leavers = after.leavers - before.leavers
            law = jnp.concatenate([old.law[:1], law[1:], (leavers / leavers.sum(axis=1, keepdims=True))[None]])
        rate = rules.averaging_rate(epoch, horizon)
        weight = 1 / jnp.maximum(epoch - jnp.ceil(rules.AVERAGED_FROM * self.epochs) + 1, 1)
        mean_q = jnp.where(q > -jnp.inf, old.mean_q + weight * (q - old.mean_q), q)
        new = Estimate(old.law + rate * (law - old.law), old.joint + rate * (joint - old.joint), mean_q)
        return new, jnp.abs(law - old.law).sum(axis=-1).mean(axis=0) / 2
