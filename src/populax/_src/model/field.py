"""What one agent sees of the population."""

from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import numpy as np

from populax._src.model.errors import ModelError

PLAIN_LABEL = 0.5


class Field(eqx.Module):
    """The population at one time, as the methods of a model receive it.

    With several populations, `field["hare"]` is that population's field. To try a model's methods by hand,
    make one with `px.Field(joint)`, or `px.Field(joint, populations={"hare": px.Field(other_joint)})`.

    Attributes:
        states: the distribution over states, shape (S,). On a graphon it is the neighbourhood's, whose
            mass is the class's degree and not 1.
        joint: the distribution over states and actions, shape (S, A).
        label: the label of the agent's class; 0.5 in a game with one class.
    """

    states: Any
    label: Any
    _joint: Any
    _everybody: tuple["Field", ...]
    _names: tuple[str, ...] = eqx.field(static=True)

    def __init__(
        self,
        joint: Any = None,
        *,
        states: Any = None,
        label: Any = PLAIN_LABEL,
        populations: Mapping[str, "Field"] | None = None,
    ) -> None:
        joint, states = _as_array(joint), _as_array(states)
        if states is None:
            if joint is None or joint.ndim != 2:
                raise ValueError("A Field is made from a joint distribution of shape (states, actions).")
            states = joint.sum(axis=1)
        self.states, self.label, self._joint = states, label, joint
        self._names, self._everybody = tuple(populations or ()), tuple((populations or {}).values())

    def __getitem__(self, name: str) -> "Field":
        if not isinstance(name, str):
            raise ModelError(
                "a field is indexed by a population's name. For a state, use `field.states[state]`."
            )
        if name not in self._names:
            known = f"The populations are {', '.join(self._names)}." if self._names else "Use px.Populations."
            raise ModelError(f"there is no population {name!r} in this game. {known}")
        return self._everybody[self._names.index(name)]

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
