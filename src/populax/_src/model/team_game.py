"""Two teams in a zero-sum contest."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from populax._src.model.errors import ModelError
from populax._src.model.field import Field
from populax._src.model.game import Composite, Game, defines, require_game
from populax._src.model.populations import Populations
from populax._src.model.sampled import Sampled

TEAMS = ("blue", "red")
SIGNS = (1, -1)


class TeamGame(Populations):
    """Two populations, "blue" and "red". Blue maximises, and Red minimises,

        J = E[ sum over t = 0..T of discount^t payoff(t, field) ].

    A whole team chooses its policy at once, which sets this apart from a game of selfish agents. Each agent
    sees its own state and both teams' distributions.

    Args:
        blue, red: each team's model of one agent, with one finite horizon. They need no `reward`, and any
            `reward` or `terminal` that they have is not used.
        payoff: a function `(t, field) -> number` of `field["blue"].states` and `field["red"].states`.
            There are T decisions, and T + 1 payments.
        masses: each team's share of all agents, which splits a total number of agents; by default equal.
        starts: a function that draws the teams' two distributions from a NumPy generator. Learners train from
            those; by default from the teams' `initial`.
    """

    payoff: eqx.Module | Callable[..., Any]
    starts: Any

    def __init__(self, blue: Game, red: Game, payoff: Any, masses: Any = None, *, starts: Any = None) -> None:
        for name, game in zip(TEAMS, (blue, red), strict=True):
            require_game(game)
            if isinstance(game, Composite | Sampled):
                raise ModelError(f"The {name} team must be a plain px.Game, not a px.{type(game).__name__}.")
            if getattr(game, "horizon", 1) is None:
                raise ModelError(f"A contest needs a finite horizon, but the {name} team has `horizon = None`.")
        if not callable(payoff):
            raise ValueError(f"`payoff` is a function (t, field) -> number, not {payoff!r}.")
        super().__init__(dict(zip(TEAMS, (blue, red), strict=True)), masses)
        self.payoff = payoff if isinstance(payoff, eqx.Module) else jax.tree_util.Partial(payoff)
        self.starts = starts

    @property
    def blue(self) -> Game:
        return self.games.in_order[0]

    @property
    def red(self) -> Game:
        return self.games.in_order[1]

    @property
    def members(self) -> dict[str | None, Game]:
        """Each team's model, with the payoff as Blue's reward and its negative as Red's."""
        teams = zip(TEAMS, SIGNS, self.games.in_order, strict=True)
        return {name: _paid(game, self.payoff, sign) for name, sign, game in teams}

    def parameters(self) -> dict[str, Any]:
        return self._unpaid.parameters()

    def settable(self) -> list[str]:
        return self._unpaid.settable()

    def changed(self, values: dict[str, Any]) -> "TeamGame":
        teams, payoff = self._unpaid.changed(values), self.payoff
        for old, new in zip(self.games.in_order, teams.games.in_order, strict=True):
            if getattr(self.payoff, "__self__", None) is old:  # A team's own method sees the new parameters.
                payoff = getattr(new, self.payoff.__func__.__name__)  # type: ignore[union-attr]
        return TeamGame(teams["blue"], teams["red"], payoff, teams.shares, starts=self.starts)

    @property
    def _unpaid(self) -> Populations:
        return Populations({"blue": self.blue, "red": self.red}, self.shares)


def payoff_at(payoff: Any, t: Any, blue: Any, red: Any) -> jax.Array:
    """The payoff at two distributions."""
    field = Field(states=blue, populations={"blue": Field(states=blue), "red": Field(states=red)})
    if (paid := payoff(t, field)) is None:
        raise ModelError("it returned None. Is a `return` missing?")
    if (paid := jnp.asarray(paid, dtype=float)).shape != ():
        raise ModelError(f"it returned shape {paid.shape}, but must return one number for the whole contest.")
    return paid


class _Paid(Composite):
    """An agent who is paid its team's payoff."""

    payoff: eqx.Module
    game: Game
    sign: int

    def __init__(self, payoff: Any, game: Game, sign: int) -> None:
        self.payoff, self.game, self.sign = payoff, game, sign

    @property
    def members(self) -> dict[str | None, Game]:
        return {None: self.game}

    def reward(self, t: Any, state: Any, action: Any, field: Field) -> Any:
        return self.sign * payoff_at(self.payoff, t, field["blue"].states, field["red"].states)

    def terminal(self, state: Any, field: Field) -> Any:
        return self.reward(jnp.asarray(self.horizon), state, None, field)


def _paid(game: Game, payoff: Any, sign: int) -> Game:
    declared = [name for name in ("states", "actions", "initial") if name in {*dir(type(game)), *vars(game)}]
    hooks = [hook for hook in ("transition", "noise", "allowed") if defines(game, hook)]
    return _paid_class(type(game).__name__, *declared, *hooks)(payoff, game, sign)


@functools.cache
def _paid_class(name: str, *passed_on: str) -> type[_Paid]:
    """The engine asks a model's class which methods it has, and messages use its name."""

    def of_game(attribute: str) -> property:
        return property(lambda self: getattr(self.game, attribute))

    return type(name, (_Paid,), {attribute: of_game(attribute) for attribute in passed_on})
