"""What one agent sees of the population."""

from typing import Any

import equinox as eqx
import jax
import numpy as np

from populax._src.model.errors import ModelError

PLAIN_LABEL = 0.5


class Field(eqx.Module):
    """The population at one time, as the methods of a model receive it.

    `px.Field(joint)` makes one, to try those methods by hand.

    Attributes:
        states: the distribution over states, shape (S,).
        joint: the distribution over states and actions, shape (S, A).
        label: the label of the agent's class; 0.5 in a game with one class.
    """

    states: Any
    label: Any
    _joint: Any

    def __init__(self, joint: Any = None, *, states: Any = None, label: Any = PLAIN_LABEL) -> None:
        joint, states = _as_array(joint), _as_array(states)
        if states is None:
            if joint is None or joint.ndim != 2:
                raise ValueError("A Field is made from a joint distribution of shape (states, actions).")
            states = joint.sum(axis=1)
        self.states, self.label, self._joint = states, label, joint

    @property
    def joint(self) -> Any:
        if self._joint is None:
            raise ModelError(
                "`field.joint` does not exist here: `terminal` is paid after the last action, and a policy "
                "is asked before the actions are chosen. Use `field.states`."
            )
        return self._joint


def _as_array(value: Any) -> Any:
    return value if value is None or isinstance(value, jax.Array) else np.asarray(value, dtype=np.float64)
