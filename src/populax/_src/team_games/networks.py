"""A team's networks. They see the time and both teams' shares, so their size does not depend on N."""

import itertools
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.policies import softmax
from populax._src.engine.world import keep
from populax._src.rl.networks import Dense, dense
from populax._src.team_games.arena import Pair
from populax._src.team_games.players import Player

_WINDOW = 3


class Network(eqx.Module):
    """A perceptron, which may come after convolutions over a board.

    Attributes:
        crowd: convolutions of both teams' distributions, with a plane for each leading index of the states.
        own: convolutions of one agent's state. With these, the head runs once for each state.
        times: the length of a one-hot input for the time; 0 for none.
        board: the rows and columns of the last two axes of the states.
    """

    head: Dense
    crowd: tuple[Dense, ...]
    own: tuple[Dense, ...]
    times: int = eqx.field(static=True)
    board: tuple[int, ...] = eqx.field(static=True)

    def __call__(self, t: Any, laws: Pair, *more: Array) -> Array:
        """The head's outputs. With `own` they are (outputs, S), flattened."""
        dtype = self.head.weights.dtype
        # A share matters most when it is small, and this has a derivative at 0.
        seen = jnp.concatenate([jnp.log1p(len(law) * law.astype(dtype)) for law in laws])
        clock = jax.nn.one_hot(t, self.times, dtype=dtype)
        seen = jnp.concatenate(
            [clock, self._convolved(self.crowd, seen), *(x.ravel() for x in more)], dtype=dtype
        )
        if not self.own:
            return self.head(seen)
        states = jnp.eye(self.own[0].sizes[0] // _WINDOW**2 * self.board[0] * self.board[1], dtype=dtype)
        return jax.vmap(lambda state: self.head(jnp.append(seen, self._convolved(self.own, state))))(
            states
        ).T.ravel()

    def _convolved(self, layers: tuple[Dense, ...], signal: Array) -> Array:
        """As products with windows, whose gradients a CPU takes far faster than those of XLA's convolutions."""
        if not layers:
            return signal
        (rows, columns), margin = self.board, (_WINDOW // 2,) * 2
        planes = jnp.moveaxis(signal.reshape(-1, rows, columns), 0, -1)
        for layer in layers:
            padded, shifts = (
                jnp.pad(planes, [margin, margin, (0, 0)]),
                itertools.product(range(_WINDOW), repeat=2),
            )
            planes = jax.nn.relu(layer(jnp.dstack([padded[i : i + rows, j : j + columns] for i, j in shifts])))
        return planes.ravel()


def convolutions(generator: np.random.Generator, channels: Sequence[int]) -> tuple[Dense, ...]:
    """New 3 by 3 layers, from the first number of channels to each of the others in turn."""
    pairs = itertools.pairwise(channels)
    return tuple(dense(generator, (_WINDOW**2 * inputs, outputs), 2**0.5) for inputs, outputs in pairs)


class Actor(Player):
    """One network for all the agents of a team.

    Attributes:
        mask: the allowed actions, (T, A, S) or (1, A, S); None if all are.
        noise: added to the logits at each time, (T, A, S), if there is any.
    """

    network: Network
    mask: Any
    side: int = eqx.field(static=True)
    noise: Any = None

    def choices(self, t: Any, laws: Pair) -> Array:
        return softmax(self._allowed(t), self._logits(t, laws).astype(float))

    def log_choices(self, t: Any, laws: Pair) -> Array:
        """In the network's precision. A forbidden action's is finite."""
        return jax.nn.log_softmax(keep(self._allowed(t), self._logits(t, laws), -1e9), axis=0)

    def _logits(self, t: Any, laws: Pair) -> Array:
        logits = self.network(t, laws).reshape(-1, len(laws[self.side]))
        return logits if self.noise is None else logits + self.noise[t]

    def _allowed(self, t: Any) -> Any:
        return None if self.mask is None else self.mask[t if len(self.mask) > 1 else 0]
