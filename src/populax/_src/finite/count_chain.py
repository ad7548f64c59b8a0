"""The exact Nash gap: a dynamic program over one agent's state and the counts of the other N - 1.

That pair is all that matters of the past, so no deviation does better, whatever it remembers. Where the
model reads `field.joint`, each step also sums over the others' counts by state and action.
"""

import functools
from decimal import Decimal
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import gammaln, xlogy

from populax._src.engine.compiler import call
from populax._src.engine.count_space import CountSpace, count_index, count_size, count_space, count_vectors
from populax._src.engine.memory import require_memory
from populax._src.engine.problem import Problem
from populax._src.engine.world import Population, keep
from populax._src.finite.best_response import Stage, back_up, stationary_values
from populax._src.finite.counts import Counts
from populax._src.finite.faults import constant_fault, fault_among, require_no_dead_end
from populax._src.finite.play import Play

_BATCH_ENTRIES = 2**16
# A dynamic program of more operations than this, some seconds' worth, gives way to an estimate.
_MOST_WORK = 2e9


class CountChain(eqx.Module):
    """The stages of one agent among others who all keep to one policy.

    Attributes:
        situations: the others' counts, (G, 1, S); or by action too, (G, A, S).
    """

    crowd: Counts
    play: Play
    space: CountSpace
    situations: Any

    @property
    def population(self) -> Population:
        return self.crowd.world.populations[0]

    def stage(self, t: Any) -> tuple[Stage, Array]:
        """The tables at that time, and where the model or the policy has a fault, (S, G, A)."""
        size, _, states = self.situations.shape
        allowed = self.population.allowed(t)
        tables = jax.lax.map(
            lambda index: self._row(t, index // size, self.situations[index % size]),
            jnp.arange(states * size),
            batch_size=_even_batch(
                states * size, _BATCH_ENTRIES // (self.space.cost + self.crowd.width * states)
            ),
        )
        weights, choices, *tables, is_faulty = (
            table.reshape(states, size, *table.shape[1:]) for table in tables
        )
        parents = count_index(self.situations.sum(axis=1), self.space.agents)
        return Stage(
            parents, weights, choices, None if allowed is None else allowed.T[:, None], *tables
        ), is_faulty

    def _row(self, t: Any, state: Array, situation: Array) -> tuple[Array, ...]:
        population, others, allowed = self.population, situation.sum(axis=0), self.population.allowed(t)
        counts = others.at[state].add(1)
        is_open = jnp.ones(len(counts), bool) if allowed is None else allowed.any(axis=0)
        choice = keep(is_open, self.play(self.crowd, t, (counts[None],))[0][0])

        def outcome(joint: Array | None) -> tuple[Array, Array, Array]:
            """The agent's rewards and next law for each action, and the others' next law."""
            field = self.crowd.field_of(counts, joint)
            rows = jax.vmap(population.kernel(t, field).expect, out_axes=-1)(jnp.eye(len(counts)))
            if joint is None:
                law = self.space.law(
                    others, jnp.where(choice[..., None] == 0, 0, choice[..., None] * rows).sum(0)
                )
            else:
                law = self.space.law(situation.ravel(), rows.reshape(-1, len(counts)))
            law /= jnp.where(law.sum() > 0.5, law.sum(), jnp.inf)  # It is empty if somebody is inside a wall.
            return population.rewards(t, field)[:, state], rows[:, state], law

        if population.reads_joint:
            actions = jnp.arange(len(choice))
            rewards, own, laws = jax.vmap(lambda action: outcome(situation.at[action, state].add(1)))(actions)
            rewards, own = rewards[actions, actions], own[actions, actions]
            orders = gammaln(others + 1.0).sum() - gammaln(situation + 1.0).sum()
            weight = jnp.exp(orders + xlogy(situation.astype(float), choice).sum())
        else:
            (rewards, own, law), weight = outcome(None), jnp.ones(())
            laws = law[None]
        is_used = (weight != 0) & (is_open | (counts == 0)).all()
        is_used &= jnp.ones(len(choice), bool) if allowed is None else allowed[:, state]
        is_faulty = is_used & ~jnp.isfinite(rewards + own.sum(axis=1) + laws.sum(axis=1) + choice.sum())
        tables = weight, choice[:, state], rewards, own, laws
        return *(jnp.where(jnp.isfinite(table), table, 0) for table in tables), is_faulty

    def ends(self) -> tuple[Array, Array]:
        """The chance of each first (state, others' counts), and the terminal reward of each last: (S, M)."""
        initial = self.population.initial[0]

        def terminal(state: Array, others: Array) -> Array:
            return self.population.terminal_rewards(self.crowd.field_of(others.at[state].add(1)))[state]

        last = jax.lax.map(
            lambda state: jax.vmap(functools.partial(terminal, state))(self.space.vectors),
            jnp.arange(len(initial)),
        )
        first = self.space.multinomial(initial)
        return initial[:, None] * first / first.sum(), last

    def back(self, t: Array, ahead: Array) -> tuple[Array, Array]:
        stage, is_faulty = self.stage(t)
        return back_up(stage, self.crowd.world.discount, ahead), is_faulty


def is_small(problem: Problem, agents: int) -> bool:
    """Whether the exact gap takes no more than some seconds."""
    states, actions = problem.layout.states.size, problem.layout.actions.size
    if agents * states**2 > _MOST_WORK:  # Even to count the vectors would be slow.
        return False
    rows, vectors = _sizes(problem, agents)
    # Many states mean agent-by-agent laws; with few, a law is a product of powers and a Fourier transform.
    law = vectors * (states * 4 if states > 3 else states**2 * agents.bit_length())
    return (problem.layout.horizon or 4) * rows * (law + actions * states**3) <= _MOST_WORK


def exact_gap(problem: Problem, crowd: Counts, play: Play, agents: int) -> dict[str, Any]:
    """The fields of a `NashGap`."""
    states, horizon = problem.layout.states.size, problem.layout.horizon
    rows, vectors = _sizes(problem, agents)
    what = f"The exact gap, over {Decimal(vectors):.3g} count vectors of the other agents,"
    require_memory(min(24 * rows * vectors, 10**30), what, 'Use fewer agents, or method="estimate".')
    require_no_dead_end(problem)
    groups = problem.layout.actions.size if crowd.world.populations[0].reads_joint else 1
    situations = count_vectors(agents - 1, groups * states).reshape(-1, groups, states)
    chain = CountChain(crowd, play, count_space(agents - 1, states), situations)
    first, last = jax.device_get(call(CountChain.ends, chain))
    if horizon is None:
        stage, is_faulty = call(CountChain.stage, chain, np.int64(0))
        _require_sound(problem, chain, 0, is_faulty)
        values = stationary_values(stage, float(problem.design.discount))
    else:
        _require_sound(problem, chain, None, ~np.isfinite(last))
        values = np.stack([last, last])
        for t in reversed(range(horizon)):
            values, is_faulty = call(CountChain.back, chain, np.int64(t), values)
            _require_sound(problem, chain, t, is_faulty)
    kept, best = (first * np.asarray(values)).sum(axis=(1, 2))
    return {"gap": max(float(best - kept), 0.0), "error": 0.0, "value": float(kept), "value_error": 0.0}


def _sizes(problem: Problem, agents: int) -> tuple[int, int]:
    """How many laws of the others' next counts a stage holds, and their length."""
    states = problem.layout.states.size
    groups = problem.layout.actions.size if problem.world.populations[0].reads_joint else 1
    return states * groups * count_size(agents - 1, groups * states), count_size(agents - 1, states)


def _even_batch(total: int, most: int) -> int:
    """A batch size that leaves no remainder, which would be compiled apart."""
    return max(size for size in range(1, max(min(most, total), 1) + 1) if total % size == 0)


def _require_sound(problem: Problem, chain: CountChain, t: int | None, is_faulty: Any) -> None:
    if not chain.population.is_sound:
        raise constant_fault(problem)
    for state, index, *action in np.argwhere(np.asarray(is_faulty))[:1]:
        others = (chain.space.vectors[:, None] if t is None else chain.situations)[index]
        here = np.arange(others.shape[-1]) == state
        counts = ((others.sum(axis=0) + here)[None],)
        chain.play.check(problem, chain.crowd, t, counts)
        if t is None:
            raise fault_among(problem, chain.crowd, t, counts, None)
        if not chain.population.reads_joint:
            others = others * call(Play.__call__, chain.play, chain.crowd, np.int64(t), counts)[0][0]
        joint = others + np.outer(np.arange(len(others)) == action[0], here)
        raise fault_among(problem, chain.crowd, t, counts, (joint[None],))
