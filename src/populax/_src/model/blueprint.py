"""Reading a `Game`: its start, and its methods as rules, each checked for form."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from populax._src.model.errors import ModelError
from populax._src.model.field import PLAIN_LABEL, Field
from populax._src.model.game import HOOK_ARGUMENTS, Game, Outcomes, defines
from populax._src.model.layout import Layout, Part, agent_of, members_of
from populax._src.model.on_graphon import OnGraphon
from populax._src.model.parameters import as_numbers
from populax._src.model.rules import Rule, trace_rule
from populax._src.model.sampled import Sampled
from populax._src.model.spaces import Space
from populax._src.model.user_code import blaming
from populax._src.model.view import View

# Probabilities may be off by this much, as float32 or rounded ones are. They are then normalised.
PROBABILITY_SLACK = 1e-6


class Blueprint(eqx.Module):
    """One population of C classes, as the engine takes it. A plain game has one class.

    Attributes:
        rules: by the name of the method; optional ones that the game lacks are absent. A `Sampled`
            model has "step", which gives [next state, reward], in place of "transition" and "reward".
        initial: each class's distribution at time 0, (C, S).
        mass: each class's share of all agents, (C,).
        label: each class's label, (C,).
        view: makes each class's field from every population's own, all with the class axis first.
    """

    rules: dict[str, Rule]
    initial: Any
    mass: Any
    label: Any
    view: View


def read_blueprints(game: Game, layout: Layout) -> tuple[Blueprint, ...]:
    """Trace each population's methods afresh."""
    shares, blueprints = tuple(part.shares for part in layout.parts), []
    for index, (member, part) in enumerate(zip(members_of(game), layout.parts, strict=True)):
        rules, initial = _read_rules(agent_of(member), part, layout), read_initial(agent_of(member), part)
        coupling = member.graphon.coupling(member.classes) if isinstance(member, OnGraphon) else None
        view = View(index, () if layout.is_plain else shares, coupling, layout.names or ())
        blueprints.append(
            Blueprint(rules, initial, np.array(part.masses), np.array(part.labels or [PLAIN_LABEL]), view)
        )
    return tuple(blueprints)


def trace_in(
    layout: Layout,
    part: Part,
    what: str,
    function: Callable[..., Any],
    owner: Any,
    *,
    acts: bool,
    sees_joint: bool,
) -> Rule:
    """`trace_rule` for an agent of one population. If it `acts`, its table has an action axis."""
    states, actions = part.states.size, part.actions.size
    shapes = ((each.states.size, each.actions.size) for each in layout.parts)
    return trace_rule(
        what,
        function,
        owner,
        (actions, states) if acts else (states,),
        joint=(states, actions) if sees_joint else None,
        actions=part.actions.names or (),
        everybody=layout.named(shapes) if layout.names else None,
    )


def read_distributions(given: Any, part: Part) -> Any:
    """A distribution for each class, (C, S), from one for them all or from a row for each."""
    laws = as_numbers(given)
    if part.labels is None or laws.shape != (part.classes, part.states.size):
        return read_distribution(laws, part.states)[None].repeat(part.classes, axis=0)
    return _by_class(part, lambda group: laws[group])


def read_distribution(given: Any, states: Space) -> Any:
    """A distribution over states, checked and normalised. On a grid it may have the grid's shape."""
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


def _by_class(part: Part, law_of: Callable[[int], Any]) -> Any:
    laws = []
    for group in range(part.classes):
        try:
            laws.append(read_distribution(law_of(group), part.states))
        except ModelError as error:
            raise ModelError(f"in block {group}, {error}" if part.labels else error) from error
    return as_numbers(laws)


def read_initial(game: Game, part: Part) -> Any:
    """Each class's distribution at time 0, (C, S)."""
    with blaming(f"{part.name}.initial"):
        initial, labels = game.initial, part.labels or [PLAIN_LABEL]
        if not callable(initial):
            return read_distributions(initial, part)
        if not inspect.signature(initial).parameters:
            raise ModelError("it is a method, but must be an array, a @property or a method of the label.")
        return _by_class(part, lambda group: initial(labels[group]))


def _read_rules(game: Game, part: Part, layout: Layout) -> dict[str, Rule]:
    rules = {hook: _trace_hook(game, part, layout, hook) for hook in HOOK_ARGUMENTS if defines(game, hook)}
    if isinstance(game, Sampled):
        key = jax.eval_shape(lambda: jax.random.key_data(jax.random.key(0)))
        owner = game, np.zeros(key.shape, key.dtype)  # The key is the last array, for `Rule.at` to replace.
        rules["step"] = trace_in(layout, part, f"{part.name}.step", _step, owner, acts=True, sees_joint=True)
    for hook, rule in rules.items() if layout.horizon is None else ():
        if hook == "terminal" or "t" in rule.reads:
            fault = "is never paid" if hook == "terminal" else "must not depend on `t`"
            raise ModelError(f"{part.name}.{hook} {fault} when `horizon` is None. Set a finite horizon.")
    return rules


def _trace_hook(game: Game, part: Part, layout: Layout, hook: str) -> Rule:
    law = functools.partial(_as_law, states=part.states.size)
    forms: dict[str, Callable[[Any], list[Any]]] = {"transition": law, "noise": law, "allowed": _as_flag}

    def call(game: Game, t: Any, state: Any, action: Any, field: Field) -> list[Any]:
        situation = {"t": t, "state": state, "action": action, "field": field}
        result = getattr(game, hook)(*(situation[name] for name in HOOK_ARGUMENTS[hook]))
        if result is None:
            raise ModelError("it returned None. Is a `return` missing?")
        return forms.get(hook, _as_number)(result)

    acts = "action" in HOOK_ARGUMENTS[hook]
    return trace_in(layout, part, f"{part.name}.{hook}", call, game, acts=acts, sees_joint=hook != "terminal")


def _step(owner: tuple[Sampled, Any], t: Any, state: Any, action: Any, field: Field) -> list[jax.Array]:
    result = owner[0].step(jax.random.wrap_key_data(owner[1]), t, state, action, field)
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise ModelError("it must return a pair, (next_state, reward).")
    later = jnp.asarray(result[0])
    if later.shape != () or jnp.issubdtype(later.dtype, jnp.floating):
        raise ModelError(
            f"its next state is {later.dtype} of shape {later.shape}, not one index. Use `.astype(int)`."
        )
    return [later.astype(int), *_as_number(result[1])]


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
