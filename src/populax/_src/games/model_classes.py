"""Classes of candidate models, on which to try `px.learn.eliminate`."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px
from populax._src.games.susceptible_infected import SusceptibleInfected
from populax._src.model.parameters import require_known, with_parameters

_EMPTY = 1e-11


class LinearStyle(px.Game):
    """Crowd aversion, with P(s'|s, a) in proportion to |phi(s, a) . (sum over x of mu(x) U(x)) . psi(s')|."""

    phi: np.ndarray
    mixing: np.ndarray
    psi: np.ndarray
    initial: np.ndarray

    @property
    def horizon(self) -> int:
        return self.phi.shape[0]

    @property
    def states(self) -> int:
        return self.phi.shape[1]

    @property
    def actions(self) -> int:
        return self.phi.shape[2]

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        loadings = jnp.tensordot(field.states, self.mixing[t], 1) @ self.psi[t]
        weights = jnp.abs(self.phi[t, state, action] @ loadings)
        return weights / weights.sum()

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        return -np.log(_EMPTY) - jnp.log(field.states[state] + _EMPTY)


class Gamble(px.Game):
    """Choose a fair coin, or one whose chance 0.8 - 0.6 p falls with the share p who choose it. A win pays 1/3.

    That chance is raised by `shift`, and by up to `bump` within 0.1 of p = `centre`.
    """

    shift: float = 0.0
    bump: float = 0.0
    centre: float = 0.5

    horizon = 3
    states = actions = 2
    initial = (1.0, 0.0)

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        share = field.states[1]
        chance = 0.8 - 0.6 * share + self.shift + self.bump * jnp.maximum(0, 1 - abs(share - self.centre) / 0.1)
        one = jnp.where(t == 0, action, jnp.where(t == 1, jnp.where(state == 1, chance, 0.5), state))
        return jnp.array([1 - one, one])

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        return (t == 2) * state / 3


def linear_style(
    models: int = 200, states: int = 100, actions: int = 50, horizon: int = 3, rank: int = 5, seed: int = 0
) -> px.ModelClass:
    """The random class of Huang, He and Krause (arXiv 2402.05724), by default at their size.

    Each model but the first moves psi up to a tenth of the way to a fresh draw.
    """
    random = np.random.RandomState(seed)  # Its stream never changes.
    phi, mixing = random.randn(horizon, states, actions, rank), random.randn(horizon, states, rank, rank)
    psi, weights = random.randn(horizon, rank, states), random.randint(states, size=states)
    shares = random.uniform(0, 0.1, (models - 1, horizon, 1, 1))
    others = (1 - shares) * psi + shares * random.randn(models - 1, horizon, rank, states)
    return px.ModelClass(LinearStyle(phi, mixing, own, weights / weights.sum()) for own in (psi, *others))


def bump() -> px.ModelClass:
    """Seven models, each of which differs from the rest only near one share, i / 8."""
    return px.ModelClass(Gamble(bump=0.2, centre=number / 8) for number in range(1, 8))


def shift() -> px.ModelClass:
    """Seven models that differ under every policy."""
    return px.ModelClass(Gamble(shift=0.04 * number) for number in range(-3, 4))


def infection(horizon: int = 10) -> px.ModelClass:
    """Fifteen listed epidemics: infection from 0.5 to 0.9, by recovery from 0.2 to 0.4."""
    axes = {"infection": [0.5, 0.6, 0.7, 0.8, 0.9], "recovery": [0.2, 0.3, 0.4]}
    return px.ModelClass(px.ModelClass.grid(SusceptibleInfected(horizon=horizon), **axes))


CLASSES: dict[str, Callable[..., px.ModelClass]] = {
    "bump": bump,
    "infection": infection,
    "linear-style": linear_style,
    "shift": shift,
}


def model_class(name: str, /, **parameters: Any) -> px.ModelClass:
    """One of the example classes: "bump", "infection", "linear-style" or "shift"."""
    require_known([name], CLASSES, "model class")
    return with_parameters(CLASSES[name], parameters)
