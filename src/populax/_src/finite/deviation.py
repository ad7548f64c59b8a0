"""An estimate of the Nash gap: what one good deviation gains, on runs that had no part in choosing it.

The deviator sees its state and the field. At each step it expects the others to follow the mean flow from
where they are, and plays its best response to that, counting itself in the field. Each run is played twice
from the same random numbers, once with the deviation and once without.

The agent's own luck is taken out with its plan's values: it is paid the mean of Q over its actions and of V
over its moves, in place of the ones drawn. These corrections have mean 0 however wrong the plan is. So the
estimate is unbiased for the deviation's gain, and that gain is at most the gap.
"""

import functools
import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call
from populax._src.engine.flow import advance
from populax._src.engine.policies import greedy
from populax._src.engine.problem import Problem
from populax._src.engine.sampling import branch, multinomial
from populax._src.engine.trees import when
from populax._src.engine.values import maximum
from populax._src.engine.world import Population
from populax._src.finite.agent import Agent, pick
from populax._src.finite.counts import Counts, Limit
from populax._src.finite.faults import fault_among
from populax._src.finite.play import Play
from populax._src.finite.rollout import Experiment, roll_out, standard_error
from populax._src.model.field import Field

# An infinite horizon is cut where the discount has fallen to this.
_LAST_DISCOUNT = 1e-6
# The deviator plans as far ahead as about this many operations in one run allow.
_PLANNING_WORK = 2**20
# The plan's crowd has this much everywhere, since a model need not be defined where nobody is.
_TRACE = 1e-12


class Planner(eqx.Module):
    """One agent's values when the other N - 1 follow the mean flow."""

    crowd: Counts
    agent: Agent
    play: Play
    steps: int = eqx.field(static=True)

    @property
    def population(self) -> Population:
        return self.crowd.world.populations[0]

    def field(self, others: Array, state: Any, joint: Array | None = None, action: Any = None) -> Field:
        """What everybody sees when the agent joins the others' counts, (S,), and their actions, (A, S)."""
        here = jnp.arange(len(others)) == state
        if joint is not None:
            joint += (jnp.arange(len(joint)) == action)[:, None] * here
        return self.crowd.field_of(others + here, joint)

    def q(self, t: Any, others: Array, choice: Array, ahead: Array, state: Any) -> Array:
        """Each action's value in that state, (A,), where `ahead` are the next values."""

        def worth(action: Array) -> Array:
            now = t, state, action, self.field(others, state, others * choice, action)
            return self.agent.reward(*now) + self.crowd.world.discount * self.agent.expect(ahead, *now)

        return _finite(jax.vmap(worth)(jnp.arange(len(choice))))

    def values(self, t: Any, law: Array, length: int, is_deviating: Array, tail: Array | None) -> Array:
        """The values, (length + 1, S), at t, t + 1, ... if the others' law is `law` at t.

        They end in the terminal reward, or before that time in those of `tail`, (steps + 1, S).
        """
        world, states, times = self.crowd.world, jnp.arange(len(law)), t + jnp.arange(length)
        others = self.crowd.sizes[0][0] - 1

        def forward(law: Array, t: Array) -> tuple[Array, Any]:
            def move(now: tuple[Array, Array]) -> tuple[Array, Array]:
                laws = ((now[0] + _TRACE)[None] / (now[0] + _TRACE).sum(),)
                choices = _finite(self.play(Limit(world), t, laws)[0])
                return _finite(advance(world, t, laws, (choices,))[0][0][0]), choices[0]

            later, choice = when(t < self.steps, move, (law, jnp.zeros(self.population.reward.shape)))
            return later, (t, others * law, choice)

        def backward(ahead: Array, now: Any) -> tuple[Array, Array]:
            t, counts, choice = now

            def back(ahead: Array) -> Array:
                q = jax.vmap(functools.partial(self.q, t, counts, choice, ahead), out_axes=1)(states)
                return jnp.where(is_deviating, maximum(q, self.population.allowed(t)), (choice * q).sum(axis=0))

            return (when(t < self.steps, back, ahead),) * 2

        law, flow = jax.lax.scan(forward, law, times)
        last = _finite(
            jax.vmap(lambda state: self.agent.terminal(state, self.field(others * law, state)))(states)
        )
        if tail is not None:
            last = jnp.where(t + length < self.steps, tail[t + length], last)
        return jnp.concatenate([jax.lax.scan(backward, last, flow, reverse=True)[1], last[None]])


class _Run(NamedTuple):
    others: Array
    state: Array
    total: Array


class Trial(Experiment):
    """A run, played twice: along its first axis the agent keeps to the policy, and deviates."""

    planner: Planner
    tails: Array
    """Both ways, the plan from the start, (2, steps + 1, S)."""
    lookahead: int = eqx.field(static=True)

    @property
    def width(self) -> int:
        return 2 * self.planner.crowd.width

    def begin(self, key: Array) -> _Run:
        initial, agents = self.planner.population.initial[0], self.planner.crowd.sizes[0][0]
        others, state = multinomial(branch(key, 0), agents - 1, initial), pick(branch(key, 1), initial)
        luck = self.tails[:, 0, state] - self.tails[:, 0] @ initial
        return _Run(jnp.stack([others] * 2), jnp.stack([state] * 2), -luck)

    def advance(self, t: Array, state: _Run, key: Array) -> tuple[_Run, None, Array]:
        later, _, is_sound = self._both(t, state, key)
        return later, None, is_sound.all()

    def end(self, state: _Run) -> tuple[Array, Array]:
        planner = self.planner
        last = jax.vmap(lambda run: planner.agent.terminal(run.state, planner.field(run.others, run.state)))(
            state
        )
        return state.total + planner.crowd.world.discount**planner.steps * last, jnp.isfinite(last).all()

    def explain(self, problem: Problem, t: int | None, state: _Run, key: Any) -> Exception:
        if t is None:
            way, joints = np.isfinite(call(Trial.end, self, state)[0]).argmin(), None
        else:
            _, both, is_sound = call(Trial._both, self, np.int64(t), state, key)
            joints = (both[way := is_sound.argmin()][None],)
        counts = (state.others[way].at[state.state[way]].add(1)[None],)
        self.planner.play.check(problem, self.planner.crowd, t, counts)
        return fault_among(problem, self.planner.crowd, t, counts, joints)

    def _both(self, t: Array, runs: _Run, key: Array) -> tuple[_Run, Array, Array]:
        return jax.vmap(functools.partial(self._step, t, key))(runs, jnp.array([False, True]), self.tails)

    def _step(
        self, t: Array, key: Array, run: _Run, is_deviating: Array, tail: Array
    ) -> tuple[_Run, Array, Array]:
        planner, (others, state, total) = self.planner, run
        population, discount = planner.population, planner.crowd.world.discount
        choice = planner.play(planner.crowd, t, (others.at[state].add(1)[None],))[0][0]
        joint = multinomial(branch(key, 0), others, choice)

        expected = population.kernel(t, planner.field(others, state, others * choice, 0)).push(others * choice)
        law = _finite(expected) / jnp.maximum(others.sum(), 1)
        ahead = planner.values(t + 1, law, self.lookahead - 1, is_deviating, tail)[0]
        q, allowed = planner.q(t, others, choice, ahead, state), population.allowed(t)
        best = greedy(None if allowed is None else allowed[:, state, None], q[:, None], split=False)[:, 0]
        own = jnp.where(is_deviating, best, choice[:, state])
        action = pick(branch(key, 1), own)

        now = t, state, action, planner.field(others, state, joint, action)
        later, reward = planner.agent.step(branch(key, 2), *now)
        moved = population.kernel(t, now[-1]).sample(joint, branch(key, 3))
        luck = q[action] - own @ q + discount * (ahead[later] - planner.agent.expect(ahead, *now))
        total += discount**t * (reward - luck)
        is_sound = population.is_sound & jnp.isfinite(total) & (moved.sum() == others.sum())
        return (
            _Run(moved, later, total),
            joint.at[action, state].add(1),
            is_sound & (choice[:, state].sum() > 0),
        )


def estimate_gap(problem: Problem, crowd: Counts, play: Play, runs: int, seed: int) -> dict[str, Any]:
    """The fields of a `NashGap`."""
    (blueprint,), discount = problem.design.blueprints, float(problem.design.discount)
    steps = problem.layout.horizon or math.ceil(
        math.log(_LAST_DISCOUNT) / math.log(max(discount, _LAST_DISCOUNT))
    )
    planner = Planner(crowd, Agent(blueprint), play, steps)
    actions, states = planner.population.reward.shape
    lookahead = min(max(_PLANNING_WORK // (steps * actions * states * (states + 16)), 1), steps)
    trial = Trial(planner, call(_tails, planner), lookahead)
    kept, deviated = roll_out(problem, trial, runs, steps, seed)[1].T
    return {
        "gap": max(float((deviated - kept).mean()), 0.0),  # Not to deviate gains 0.
        "error": standard_error(deviated - kept),
        "value": float(kept.mean()),
        "value_error": standard_error(kept),
        "runs": runs,
        "steps": steps,
        "seed": seed,
        "lookahead": lookahead,
    }


def _tails(planner: Planner) -> Array:
    plan = functools.partial(planner.values, 0, planner.population.initial[0], planner.steps, tail=None)
    return jax.vmap(plan)(jnp.array([False, True]))


def _finite(array: Array) -> Array:
    """A plan only has to be good, and faults count only where a run goes."""
    return jnp.where(jnp.isfinite(array), array, 0)
