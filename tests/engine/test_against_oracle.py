"""Properties of random games, in every form of kernel."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import populax as px
from tests import oracle

HORIZON, ACTIONS, OUTCOMES = 4, 3, 3
seeds = st.integers(0, 2**32 - 1)


class Random(px.Game):
    """Move, then noise. With `coupled`, both depend on the time and on the joint law."""

    moves: np.ndarray
    move_logits: np.ndarray
    shifts: np.ndarray
    shift_logits: np.ndarray
    rewards: np.ndarray
    mask: np.ndarray
    initial: np.ndarray
    coupled: bool

    horizon, actions = HORIZON, ACTIONS

    @property
    def states(self):
        return len(self.initial)

    def move(self, t, state, action, field):
        tilt = 1 + t * field.joint[state, action] if self.coupled else 1
        return px.Outcomes(self.moves[state, action], jax.nn.softmax(tilt * self.move_logits[state, action]))

    def shift(self, t, state, field):
        tilt = 1 + t * field.states[state] if self.coupled else 1
        return px.Outcomes(self.shifts[state], jax.nn.softmax(tilt * self.shift_logits[state]))

    def reward(self, t, state, action, field):
        return self.rewards[t, state, action] - field.joint[state, action] - field.states[state] ** 2

    def terminal(self, state, field):
        return self.rewards[0, state, 0] * field.states[state]

    def allowed(self, t, state, action):
        return self.mask[t, state, action]


class Factored(Random):
    transition, noise = Random.move, Random.shift


class Listed(Random):
    def transition(self, t, state, action, field):
        reached, first = self.move(t, state, action, field)
        final, second = jax.vmap(lambda cell: self.shift(t, cell, field))(reached)
        return px.Outcomes(final.ravel(), (first[:, None] * second).ravel())


class Dense(Listed):
    def transition(self, t, state, action, field):
        final, probabilities = super().transition(t, state, action, field)
        return jnp.zeros(self.states).at[final].add(probabilities)


def draw(seed, states, coupled):
    random = np.random.default_rng(seed)
    mask = random.random((HORIZON, states, ACTIONS)) < 0.7
    mask[..., 0] |= ~mask.any(axis=-1)
    # Successors are all near, or anywhere: the two ways in which a large kernel adds masses up.
    reach = random.choice([2, states])
    cells = np.arange(states)
    game = Factored(
        moves=(cells[:, None, None] + random.integers(reach, size=(states, ACTIONS, OUTCOMES))) % states,
        move_logits=random.normal(size=(states, ACTIONS, OUTCOMES)),
        shifts=(cells[:, None] + random.integers(reach, size=(states, OUTCOMES))) % states,
        shift_logits=random.normal(size=(states, OUTCOMES)),
        rewards=random.normal(size=(HORIZON, states, ACTIONS)),
        mask=mask,
        initial=random.dirichlet(np.ones(states)),
        coupled=coupled,
        discount=random.uniform(0.5, 1),
    )
    policy = random.random(mask.shape) * mask
    return game, policy / policy.sum(axis=-1, keepdims=True)


def by_oracle(game, policy, temperature=0.0):
    def spread(successors, logits):
        weights = np.exp(logits) / np.exp(logits).sum(axis=-1, keepdims=True)
        return (weights[..., None] * np.eye(game.states)[successors]).sum(axis=-2)

    def transition(t, joint):
        move = spread(game.moves, (1 + game.coupled * t * joint[..., None]) * game.move_logits)
        return move @ spread(
            game.shifts, (1 + game.coupled * t * joint.sum(axis=1)[:, None]) * game.shift_logits
        )

    def reward(t, joint):
        return game.rewards[t] - joint - joint.sum(axis=1)[:, None] ** 2

    return oracle.evaluate(
        transition,
        reward,
        game.initial,
        policy,
        lambda law: game.rewards[0, :, 0] * law,
        game.mask,
        game.discount,
        temperature,
    )


@pytest.mark.parametrize("form", [Factored, Listed, Dense])
@pytest.mark.parametrize("coupled", [False, True])
@pytest.mark.parametrize("states", [5, 70])
@given(seed=seeds)
def test_every_form_agrees_with_the_oracle(form, coupled, states, seed):
    game, policy = draw(seed, states, coupled)
    found = px.evaluate(
        form(**{field.name: getattr(game, field.name) for field in dataclasses.fields(game)}), policy
    )
    for name, expected in vars(by_oracle(game, policy)).items():
        np.testing.assert_allclose(getattr(found, name), expected, rtol=0, atol=1e-12, err_msg=name)
    np.testing.assert_allclose(found.distribution.sum(axis=1), 1, rtol=0, atol=1e-14)
    assert found.exploitability >= 0


@given(seed=seeds)
def test_relabelling_states_changes_nothing(seed):
    game, policy = draw(seed, 5, coupled=True)
    order = np.random.default_rng(seed).permutation(5)
    new = np.argsort(order)
    relabelled = dataclasses.replace(
        game,
        moves=new[game.moves[order]],
        shifts=new[game.shifts[order]],
        **{name: getattr(game, name)[order] for name in ("move_logits", "shift_logits", "initial")},
        **{name: getattr(game, name)[:, order] for name in ("rewards", "mask")},
    )
    first, second = px.evaluate(game, policy), px.evaluate(relabelled, policy[:, order])
    assert second.exploitability == pytest.approx(first.exploitability, abs=1e-12)
    np.testing.assert_allclose(second.distribution, first.distribution[:, order], atol=1e-14)


@given(seed=seeds)
def test_a_best_response_to_a_fixed_world_is_not_exploitable(seed):
    random = np.random.default_rng(seed)
    game = px.TabularGame(
        random.dirichlet(np.ones(4), (4, 3)), 1e6 * random.normal(size=(4, 3)), np.full(4, 0.25), 6
    )
    uniform = px.evaluate(game, "uniform")
    best = px.evaluate(game, uniform.best_response)
    assert best.exploitability == 0
    assert best.value == pytest.approx(uniform.value + uniform.exploitability)


@pytest.mark.parametrize("temperature", [0.0, 0.01, 2.0])
def test_the_backward_pass_takes_a_temperature(temperature):
    game, policy = draw(0, 5, coupled=True)
    with jax.enable_x64(True):
        gap = float(jax.jit(px.core.exploitability)(game, policy, temperature))
        values = np.array(px.core.values(game, policy, temperature).v)
    expected = by_oracle(game, policy, temperature)
    assert gap == pytest.approx(expected.exploitability, abs=1e-12)
    np.testing.assert_allclose(values, expected.values, atol=1e-12)
