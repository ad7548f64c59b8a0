"""What several catalogue games share."""

from typing import Any

import numpy as np

import populax as px


class StartsAnywhere(px.Game):
    """A game whose population starts uniformly, unless the parameter `start` gives a distribution."""

    start: np.ndarray | None = None

    @property
    def initial(self) -> Any:
        size = self.states if isinstance(self.states, int) else len(self.states)
        return np.full(size, 1 / size) if self.start is None else self.start


def torch_words(seed: int, count: int) -> np.ndarray:
    """The 32-bit words behind PyTorch's draws after `manual_seed(seed)`, from which MFGLib builds two games.

    NumPy's legacy generator is the same Mersenne Twister, seeded in the same way.
    """
    return np.random.RandomState(seed).randint(2**32, size=count, dtype=np.uint32)


# OpenSpiel's 1e-25, which its games hold as a float32. It sets what an empty cell is worth.
OPEN_SPIEL_EPSILON = float(np.float32(1e-25))
# Changes of row and column for the actions below.
COMPASS_MOVES = np.array([(1, 0), (0, 1), (-1, 0), (0, -1), (0, 0)])
COMPASS_ACTIONS = ("south", "east", "north", "west", "stay")
