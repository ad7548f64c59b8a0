"""The model of one agent, which a user writes once."""

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import equinox as eqx

from populax._src.model.field import Field
from populax._src.model.parameters import Nested, declare_parameters

HOOK_ARGUMENTS = {
    "transition": ("t", "state", "action", "field"),
    "reward": ("t", "state", "action", "field"),
    "noise": ("t", "state", "field"),
    "terminal": ("state", "field"),
    "allowed": ("t", "state", "action"),
}


class Outcomes(NamedTuple):
    """A short list of next states, and the probability of each. A state may appear more than once.

    Time and memory grow with the length of this list, not with the square of the number of states.
    For a certain move, write `Outcomes(next_state, 1.0)`.
    """

    states: Any
    probabilities: Any


class _Declared(eqx.Module):
    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        declare_parameters(cls, HOOK_ARGUMENTS)


class Game(_Declared):
    """One agent in a large population. Subclass it, and declare:

    - `states` and `actions`: names, a count or a `Grid`;
    - `initial`: the distribution over states at time 0;
    - `horizon`: the number of decisions, or None for an infinite horizon with `discount < 1`;
    - `transition` and `reward`, and where needed `noise`, `terminal` and `allowed`.

    Annotated fields are parameters. Those annotated `float` or as arrays are traced, so that changing
    them recompiles nothing; all others are static. A game is an immutable pytree.

    The methods describe one agent: `t`, `state` and `action` are integer scalars. They are traced by
    JAX, so they use `jnp` functions, and `jnp.where` in place of `if`.
    """

    discount: float = dataclasses.field(default=1.0, kw_only=True)

    if TYPE_CHECKING:

        @property
        def states(self) -> Any: ...
        @property
        def actions(self) -> Any: ...
        @property
        def initial(self) -> Any: ...
        @property
        def horizon(self) -> int | None: ...

    def transition(self, t: Any, state: Any, action: Any, field: Field) -> Any:
        """The law of the next state: S probabilities, or `Outcomes`."""
        raise NotImplementedError

    def reward(self, t: Any, state: Any, action: Any, field: Field) -> Any:
        """The number that the agent earns at this step, and wants to be large."""
        raise NotImplementedError

    def noise(self, t: Any, state: Any, field: Field) -> Any:
        """A second move, the same for all actions, from the state that `transition` reached."""
        return Outcomes(state, 1.0)

    def terminal(self, state: Any, field: Field) -> Any:
        """The reward paid after the last decision. This field has no `joint`."""
        return 0.0

    def allowed(self, t: Any, state: Any, action: Any) -> Any:
        """Whether the action may be taken. A forbidden action's reward and transition are never used."""
        return True


class Composite(Game, Nested):
    """A game that is made of others, and has their horizon and discount."""

    @property
    def members(self) -> dict[str | None, Game]:
        """The games inside, by any names that they have."""
        raise NotImplementedError

    @property
    def horizon(self) -> int | None:
        return next(iter(self.members.values())).horizon

    @property  # type: ignore[misc]
    def discount(self) -> float:  # type: ignore[override]
        return next(iter(self.members.values())).discount


def require_game(game: Any) -> None:
    """Raise a `ValueError` unless `game` is one."""
    if not isinstance(game, Game):
        is_class = isinstance(game, type) and issubclass(game, Game)
        cure = f"Call the class: {game.__name__}()." if is_class else "Subclass px.Game, or use px.games.make."
        raise ValueError(f"Expected a game, not {game!r}. {cure}")


def defines(game: Game, hook: str) -> bool:
    """Whether a game has its own version of one of `Game`'s methods."""
    if hook in vars(game):
        return vars(game)[hook] is not None
    return getattr(type(game), hook) is not getattr(Game, hook)
