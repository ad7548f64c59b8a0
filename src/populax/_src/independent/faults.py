"""Naming the fault that made a player's reward NaN."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call
from populax._src.finite.counts import Counts
from populax._src.finite.faults import fault_among, step_fault
from populax._src.independent.arena import Arena, Choices, step_key
from populax._src.independent.setting import Setting
from populax._src.model.errors import ModelError


def replay_fault(
    setting: Setting, choices: Choices, states: Array, key: np.ndarray, span: np.ndarray
) -> ModelError:
    """The first fault in the steps `span`, which are played again from these states."""
    problem, arena = setting.problem, setting.arena
    player, own, actions, own_key = call(_first_fault, arena, choices, states, key, span)
    joint: Any = np.zeros((arena.states, arena.actions), int)
    np.add.at(joint, (own, actions), 1)
    state, action = int(own[player]), int(actions[player])
    if "step" in arena.agent.rules and setting.allowed[state * setting.observer.signals, action]:
        rule, field = arena.agent.rules["step"], arena.field(joint.sum(axis=1), joint.ravel())
        results = rule.at(0, state, action, field, own_key)
        return step_fault(problem.layout.parts[0], rule, 0, 0, state, action, *results)
    return fault_where(setting, joint)


def fault_where(setting: Setting, joint: np.ndarray) -> ModelError:
    """The fault that players meet with these counts by state and action, (S, A)."""
    crowd = Counts((np.array([setting.agents]),), setting.problem.world)
    return fault_among(setting.problem, crowd, 0, (joint.sum(axis=1)[None],), (joint.T[None],))


def _first_fault(arena: Arena, choices: Choices, states: Array, key: Array, span: Array) -> Any:
    """The first faulty step: who met the fault, and in that trial the states, the actions and its key."""

    def step(carry: Any) -> Any:
        t, _, scene, *_ = carry
        return t + 1, scene, *arena.step(choices, scene, step_key(key, t))

    first: Any = span[0], *[arena.scene(states)] * 2, states, jnp.zeros(states.shape)
    t, scene, _, actions, rewards = jax.lax.while_loop(
        lambda carry: (carry[0] < span[1]) & jnp.isfinite(carry[-1]).all(), step, first
    )
    faulty, keys = jnp.isfinite(rewards).argmin(), arena.move_keys(step_key(key, t - 1), len(states))
    player, trial = divmod(faulty, len(states) // arena.agents)
    return player, *(arena.by_player(each)[:, trial] for each in (scene.states, actions)), keys[faulty]
