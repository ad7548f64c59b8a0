"""Reading a `Game`: its sizes, its start, and its methods as rules, each checked for form."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from populax._src.model.errors import ModelError
from populax._src.model.field import PLAIN_LABEL, Field
from populax._src.model.game import HOOK_ARGUMENTS, Game, Outcomes, defines
from populax._src.model.parameters import as_numbers
from populax._src.model.rules import Rule, trace_rule
from populax._src.model.spaces import Space, is_count, read_space
from populax._src.model.user_code import blaming

# Probabilities may be off by this much, as float32 or rounded ones are. They are then normalised.
PROBABILITY_SLACK = 1e-6


@dataclasses.dataclass(frozen=True)
class Layout:
    """A game's name and sizes, which are known before any memory is taken."""

    name: str
    states: Space
    actions: Space
    horizon: int | None

    def place(self, t: int | None, state: int, action: int | None = None) -> str:
        """An entry of a table in words, such as "t=3, state 'ill', action 'go out'"."""
        parts = [] if t is None or self.horizon is None else [f"t={t}"]
        parts.append(f"state {self.states.mention(state)}")
        return ", ".join(parts if action is None else [*parts, f"action {self.actions.mention(action)}"])


class OwnField(eqx.Module):
    """The view of a population whose agents see their own class and nobody else."""

    population: int = eqx.field(static=True)

    def __call__(self, everybody: tuple[Field, ...]) -> Field:
        return everybody[self.population]


class Blueprint(eqx.Module):
    """One population of C classes, as the engine takes it. A plain game has one class.

    Attributes:
        rules: by the name of the method; optional ones that the game lacks are absent.
        initial: each class's distribution at time 0, (C, S).
        mass: each class's share of all agents, (C,).
        label: each class's label, (C,).
        view: makes each class's field from every population's own, all with the class axis first.
    """

    rules: dict[str, Rule]
    initial: Any
    mass: Any
    label: Any
    view: Callable[[tuple[Field, ...]], Field]


def read_layout(game: Game) -> Layout:
    """Check that a game declares all that it must, and read its sizes."""
    if not isinstance(game, Game):
        is_class = isinstance(game, type) and issubclass(game, Game)
        cure = f"Call the class: {game.__name__}()." if is_class else "Subclass px.Game, or use px.games.make."
        raise ValueError(f"Expected a game, not {game!r}. {cure}")
    name = type(game).__name__
    declared = {*dir(type(game)), *vars(game)}
    missing = [part for part in ("states", "actions", "initial", "horizon") if part not in declared]
    missing += [hook for hook in ("transition", "reward") if not defines(game, hook)]
    if missing:
        raise ModelError(f"{name} does not define `{'`, `'.join(missing)}`. Add each to the class.")
    with blaming(name):
        horizon = game.horizon
        if horizon is not None and not is_count(horizon):
            raise ModelError(
                f"`horizon` is the number of decisions: a positive whole number or None, not {horizon!r}. "
                "A parameter that sets it must be annotated `int`."
            )
        states, actions = read_space(game.states, "states"), read_space(game.actions, "actions")
    return Layout(name, states, actions, None if horizon is None else int(horizon))


def read_discount(game: Game, layout: Layout) -> Any:
    """The discount, checked unless the caller is tracing it."""
    with blaming(f"{layout.name}.discount"):
        discount = as_numbers(game.discount).astype(float)
        if isinstance(discount, np.ndarray) and not (discount.ndim == 0 and 0 <= discount <= 1):
            raise ModelError(f"it must be a number from 0 to 1, not {discount}.")
        if isinstance(discount, np.ndarray) and layout.horizon is None and discount == 1:
            raise ModelError("an infinite horizon (`horizon = None`) needs a discount below 1.")
    return discount


def read_blueprint(game: Game, layout: Layout) -> Blueprint:
    """Trace a plain game's methods afresh."""
    rules = {hook: _trace_hook(game, layout, hook) for hook in HOOK_ARGUMENTS if defines(game, hook)}
    if layout.horizon is None:
        for hook, rule in rules.items():
            if hook == "terminal" or "t" in rule.reads:
                fault = "is never paid" if hook == "terminal" else "must not depend on `t`"
                raise ModelError(f"{layout.name}.{hook} {fault} when `horizon` is None. Set a finite horizon.")
    with blaming(f"{layout.name}.initial"):
        initial = read_distribution(game.initial, layout.states)
    return Blueprint(rules, initial[None], np.ones(1), np.full(1, PLAIN_LABEL), OwnField(0))


def read_distribution(given: Any, states: Space) -> Any:
    """A distribution over states, checked and normalised. On a grid it may have the grid's shape."""
    if callable(given):
        raise ModelError("it is a method, but must be an array or a @property.")
    law = as_numbers(given).astype(float)
    if states.grid is not None and law.shape == states.grid.sizes:
        law = law.ravel()
    if law.shape != (states.size,):
        raise ModelError(f"it has shape {law.shape}, but needs ({states.size},): one probability a state.")
    if isinstance(law, np.ndarray):
        for state in np.flatnonzero(~(law >= -PROBABILITY_SLACK))[:1]:
            raise ModelError(
                f"state {states.mention(state)} has probability {law[state]}. Use numbers from 0 to 1."
            )
        if not abs(law.sum() - 1) <= PROBABILITY_SLACK:
            raise ModelError(f"the probabilities sum to {law.sum():.10g}, not 1. Divide them by their sum.")
        law = law.clip(min=0)
    return law / law.sum()


def _trace_hook(game: Game, layout: Layout, hook: str) -> Rule:
    states, actions = layout.states.size, layout.actions.size
    law = functools.partial(_as_law, states=states)
    forms: dict[str, Callable[[Any], list[Any]]] = {"transition": law, "noise": law, "allowed": _as_flag}

    def call(game: Game, t: Any, state: Any, action: Any, field: Field) -> list[Any]:
        situation = {"t": t, "state": state, "action": action, "field": field}
        result = getattr(game, hook)(*(situation[name] for name in HOOK_ARGUMENTS[hook]))
        if result is None:
            raise ModelError("it returned None. Is a `return` missing?")
        return forms.get(hook, _as_number)(result)

    shape = (actions, states) if "action" in HOOK_ARGUMENTS[hook] else (states,)
    joint = None if hook == "terminal" else (states, actions)
    return trace_rule(
        f"{layout.name}.{hook}", call, game, shape, joint=joint, actions=layout.actions.names or ()
    )


def _as_number(result: Any) -> list[jax.Array]:
    number = jnp.asarray(result, dtype=float)
    if number.shape != ():
        raise ModelError(
            f"it returned shape {number.shape}, but must return one number for one agent. "
            "Index the field by the agent's own state, as in `field.states[state]`."
        )
    return [number]


def _as_flag(result: Any) -> list[jax.Array]:
    flag = jnp.asarray(result)
    if flag.shape != () or jnp.issubdtype(flag.dtype, jnp.floating):
        raise ModelError(f"it returned {flag.dtype} of shape {flag.shape}, but must return one bool.")
    return [flag.astype(bool)]


def _as_law(result: Any, states: int) -> list[jax.Array]:
    """[probabilities] for a dense law, and [probabilities, successors] for a list."""
    if not isinstance(result, Outcomes):
        probabilities = jnp.asarray(result, dtype=float)
        if probabilities.shape != (states,):
            raise ModelError(
                f"it returned shape {probabilities.shape}, but must return ({states},): one probability for "
                "each next state. Or return px.Outcomes(next_states, probabilities)."
            )
        return [probabilities]
    successors = jnp.atleast_1d(jnp.asarray(result.states))
    probabilities = jnp.atleast_1d(jnp.asarray(result.probabilities, dtype=float))
    if jnp.issubdtype(successors.dtype, jnp.floating):
        raise ModelError("the states of its Outcomes are floats, but must be indices. Use `.astype(int)`.")
    if successors.ndim != 1 or successors.shape != probabilities.shape or not successors.size:
        raise ModelError(
            f"its Outcomes have states of shape {successors.shape} and probabilities of shape "
            f"{probabilities.shape}, but they must be two lists of one length."
        )
    return [probabilities, successors.astype(int)]
