"""What is drawn for each kind of result."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from populax._src.engine.summary import brief
from populax._src.report.crowds import (
    Crowd,
    board_panels,
    crowd_panels,
    crowds_of,
    share_a_board,
)
from populax._src.report.panels import (
    MOST_NAMES,
    Axis,
    Curve,
    Panel,
    bars,
    curves,
    heat_map,
    histogram,
    plain,
    smoothed,
)

Panels = Iterator[Panel]
_BUSIEST_LINKS, _LARGEST_MATRIX = 15, 200


def panels_of(result: Any) -> list[Panel]:
    """The charts of a result, the most wanted first."""
    return list(_PICTURES[result.kind](result))


def crowds_in(result: Any) -> list[Crowd]:
    """The populations whose distribution a result knows, or the result inside it does."""
    if result.kind == "finite.simulation":
        return _simulated_crowds(result)
    if (laws := getattr(result, "distribution", None)) is not None and result.kind != "networks.played":
        policy = getattr(result, "plan", getattr(result, "policy", None))
        return crowds_of(result, laws, policy)
    inner = (getattr(result, name, None) for name in ("solution", "evaluation", "equilibrium"))
    return next((crowds_in(each) for each in inner if hasattr(each, "kind")), [])


def _convergence(result: Any, measure: str) -> Panel:
    errors, stages = result.history.exploitability, result.history.stage
    lines = {
        stage: Curve(np.arange(len(errors)), np.where((stages == stage) & np.isfinite(errors), errors, np.nan))
        for stage in dict.fromkeys(stages)
    }
    return curves("Convergence", "iteration", measure, lines, log=True, level=("tolerance", result.tol))


def _evaluation(result: Any) -> Panels:
    yield from crowd_panels(crowds_in(result))
    if isinstance(result.gaps, dict):
        gaps = [np.average(gap, weights=result.masses[name]) for name, gap in result.gaps.items()]
        yield bars("Gain from deviating", "exploitability", [*result.gaps], {"": gaps})
    elif result.gaps is not None:
        yield curves("Gain from deviating", "label", "exploitability", {"": Curve(result.labels, result.gaps)})


def _solution(result: Any) -> Panels:
    yield _convergence(result, "regularised exploitability" if result.temperature else "exploitability")
    yield from _evaluation(result)


def _simulated_crowds(result: Any) -> list[Crowd]:
    def with_runs(crowd: Crowd) -> Crowd:
        counts = crowd.laws.reshape(result.runs, -1, *crowd.laws.shape[1:])
        pooled, mean = counts.sum(axis=2), counts.mean(axis=0)
        band = np.quantile(pooled / pooled[0, 0].sum(), [0.05, 0.95], axis=0) if result.runs > 1 else None
        return crowd._replace(laws=mean / np.maximum(mean.sum(axis=-1, keepdims=True), 1e-300), band=band)

    return [with_runs(crowd) for crowd in crowds_of(result, result.counts)]


def _simulation(result: Any) -> Panels:
    crowds = crowds_in(result)
    yield from _together(crowds)
    for crowd in crowds if result.runs > 1 else ():
        returns = result.returns if crowd.name is None else result.returns[crowd.name]
        yield histogram(crowd.titled("Returns"), "mean return of an agent", "runs", returns)


def _nash_gap(result: Any) -> Panels:
    title = "One agent's return" + (", with two standard errors" if result.error else "")
    errors = 2 * np.array([result.value_error, result.error]) if result.error else None
    yield bars(
        title, "reward", ["by the policy", "gain from deviating"], {"": [result.value, result.gap]}, errors
    )


def _team(result: Any) -> Panels:
    yield from crowd_panels(crowds_in(result))
    if result.values is None:
        return
    if result.states.size == 2:
        order, x = np.argsort(result.counts[:, 1]), f"agents in {result.states.label(1)}"
        yield curves("The team's value", x, "value", {"": Curve(result.counts[order, 1], result.values[order])})
    else:
        yield histogram("The team's value", "value", "ways to start", result.values)


def _anarchy(result: Any) -> Panels:
    values = {"": [result.optimum_value, result.equilibrium_value]}
    yield bars("The price of anarchy", "an agent's value", ["optimum", "equilibrium"], values)
    for name in ("optimum", "equilibrium"):
        for panel in crowd_panels(crowds_in(getattr(result, name))):
            yield panel._replace(title=f"{panel.title} ({name})")


def _learned_team(result: Any) -> Panels:
    lines, title = {"while exploring": smoothed(result.returns)}, "Learning, with two standard errors"
    yield curves(title, "iteration", "return", lines, level=("learned policy", result.value))


def _learned_online(result: Any) -> Panels:
    yield curves(
        "Learning, with two standard errors",
        "epoch",
        "change of the law",
        {"": smoothed(result.drift)},
        log=True,
    )
    yield from _evaluation(result)


def _network(result: Any) -> Panels:
    yield histogram(
        "Degrees", "neighbours", "nodes", np.bincount(result.edges.ravel(), minlength=len(result.nodes))
    )


def _fit(result: Any) -> Panels:
    step = -(-len(result.masses) // _LARGEST_MATRIX)
    matrix, side = result.matrix[::step, ::step], Axis("block", ends=(-0.5, len(result.masses) - 0.5))
    yield heat_map("The fitted graphon", matrix, side, side, "weight", vmin=0, aspect="equal")
    yield from _network(result)


def _played(result: Any) -> Panels:
    yield from crowd_panels(
        [Crowd(None, result.states, result.actions, None, np.ones(1), result.distribution[:, None])]
    )
    yield histogram("Returns", "mean return", "nodes", result.returns)
    yield histogram("Gains from deviating", "gain", "nodes", result.gains)


def _elimination(result: Any) -> Panels:
    for column, title in (("survivors", "Models not ruled out"), ("certificate", "The certificate")):
        line = {"": Curve(result.history["queries"], result.history[column])}
        level = ("tolerance", result.tol) if column == "certificate" else None
        yield curves(title, "trajectories", column, line, log=True, level=level)
    for name, values in list(result.candidates.items())[:4]:
        levels, groups = np.unique(values, return_inverse=True)
        best = np.full(len(levels), -np.inf)
        np.maximum.at(best, groups, result.scores)
        yield curves(f"The evidence on {name}", name, "best log likelihood", {"": Curve(levels, best)})


def _together(crowds: list[Crowd]) -> Panels:
    return board_panels(crowds) if len(crowds) > 1 and share_a_board(crowds) else crowd_panels(crowds)


def _contest(result: Any) -> Panels:
    yield bars("The game's value", "Blue's payoff", ["lower", "upper"], {"": [result.lower, result.upper]})
    if all(space.size == 2 for space in result.states.values()):
        blue, red = (
            Axis(f"{team}: share in {space.label(1)}", ends=(0, 1)) for team, space in result.states.items()
        )
        yield heat_map("The lower value from t = 1", result.lower_values[0], blue, red, "Blue's payoff")


def _pair(result: Any) -> Panels:
    names = ["Red replies", "the pair", "Blue replies"]
    yield bars(f"The gap ({result.gap_is})", "Blue's payoff", names, {"": [result.lo, result.value, result.hi]})
    yield from _together(crowds_in(result))


def _learned_pair(result: Any) -> Panels:
    yield curves(
        "Learning", "iteration", "gap (a lower bound)", {"": Curve(result.checks, result.training_gaps)}
    )
    yield from _pair(result.evaluation)


def _independent(result: Any) -> Panels:
    def mean(by_trial: np.ndarray) -> Curve:
        middle, error = by_trial.mean(axis=0), 2 * by_trial.std(axis=0) / np.sqrt(max(len(by_trial) - 1, 1))
        return Curve(1 + np.arange(len(middle)), middle, (middle - error, middle + error))

    lines = {
        "trials with all satisfied": mean(result.satisfied.all(axis=2)),
        "players": mean(result.satisfied.mean(axis=2)),
    }
    yield curves("Satisfaction, with two standard errors", "phase", "share", lines)
    yield histogram("Subjective gaps in the last phase", "gap", "players", result.gaps[:, -1])
    yield from _nash_bounds(result.objective)


def _nash_bounds(result: Any) -> Panels:
    bounds = {
        "simulated lower bound": result.gap,
        "exact lower bound": result.lower,
        "exact upper bound": result.upper,
    }
    known = {name: bound for name, bound in bounds.items() if bound is not None}
    errors = [2 * result.error, *[np.nan] * (len(known) - 1)]
    yield bars("What one player could really gain", "reward", [*known], {"": [*known.values()]}, errors)


def _beliefs(result: Any) -> Panels:
    yield histogram("Subjective gaps", "gap", "players", result.gaps)


def _oracle(result: Any) -> Panels:
    line = Curve(np.arange(len(result.frequencies)), result.frequencies)
    yield curves("Subjective equilibrium", "round", "probability", {"": line})


def _sweep(result: Any) -> Panels:
    """The first few figures against the two longest axes, averaged over any others."""
    axes = sorted(result.axes, key=lambda name: -len(result.axes[name]))[:2]
    order = [[*result.axes].index(name) for name in axes]
    ticks = [[brief(value) for value in result.axes[name].tolist()] for name in axes]
    figures = [name for name, values in result.variables.items() if values.dtype.kind == "f"][:3]
    for name in figures or ["failure"]:
        values = np.ma.masked_invalid(result.variables[name] if figures else result.variables[name] != "")
        values = np.moveaxis(values, order, range(len(order)))
        values = values.reshape(*values.shape[: len(order)], -1).mean(axis=-1).filled(np.nan)
        title = name + (", averaged over the other axes" if len(result.axes) > 2 else "")
        if len(axes) == 2:
            rows, columns = (Axis(*side) for side in zip(axes, ticks, strict=True))
            yield heat_map(title, values, rows, columns, name, cmap="viridis")
        elif (x := result.axes[axes[0]]).dtype.kind in "if":
            yield curves(title, axes[0], name, {"": Curve(np.sort(x), values[np.argsort(x)])})
        else:
            yield bars(title, plain(name), ticks[0][:MOST_NAMES], {"": values[:MOST_NAMES]})


def _by_parameter(title: str, x: str, values: dict[str, Any], errors: dict[str, Any] | None = None) -> Panel:
    """The entries of some parameters; of many, the largest."""
    names = [
        name + (str(list(at)) if at else "")
        for name, value in values.items()
        for at in np.ndindex(np.shape(value))
    ]
    flat, spread = (np.concatenate([*map(np.ravel, each.values())]) for each in (values, errors or values))
    shown = np.sort(np.argsort(-np.abs(flat))[:MOST_NAMES])
    title += "" if len(shown) == len(flat) else f": the largest {len(shown)}"
    spread = errors and 2 * np.where(np.isfinite(spread), spread, np.nan)[shown]  # type: ignore[assignment]
    return bars(title, x, [names[index] for index in shown], {"": flat[shown]}, spread)


def _sensitivity(result: Any) -> Panels:
    yield _by_parameter("How the outcome moves", "derivative", result.gradient)
    yield from _evaluation(result.solution)


def _intervention(result: Any) -> Panels:
    yield bars("The objective", "objective", ["before", "after"], {"": [result.baseline, result.objective]})
    yield _by_parameter("The chosen parameters", "value", result.parameters)
    yield from _evaluation(result.solution)


def _calibration(result: Any) -> Panels:
    yield _by_parameter(
        "Estimates, with two standard errors", "value", result.parameters, result.standard_errors
    )
    yield from _evaluation(result.solution)


def _assignment(result: Any) -> Panels:
    capacities = np.where(result.capacities > 0, result.capacities, np.nan)
    flows = {"equilibrium": result.flows, "optimum": result.optimal_flows}
    loads = {name: flow / capacities for name, flow in flows.items() if flow is not None}
    busiest = np.argsort(-loads["equilibrium"], kind="stable")[:_BUSIEST_LINKS]
    names = [f"{result.tails[link]} → {result.heads[link]}" for link in busiest]
    yield bars(
        "The busiest links", "flow / capacity", names, {name: load[busiest] for name, load in loads.items()}
    )
    yield histogram("All links at equilibrium", "flow / capacity", "links", loads["equilibrium"])
    yield _convergence(result, "relative gap")


_PICTURES: dict[str, Callable[[Any], Panels]] = {
    "evaluation": _evaluation,
    "solution": _solution,
    "elimination.result": _elimination,
    "finite.nash-gap": _nash_gap,
    "finite.simulation": _simulation,
    "independent.beliefs": _beliefs,
    "independent.learning": _independent,
    "independent.nash-bounds": _nash_bounds,
    "independent.oracle": _oracle,
    "inverse.calibration": _calibration,
    "inverse.intervention": _intervention,
    "inverse.sensitivity": _sensitivity,
    "networks.fit": _fit,
    "networks.network": _network,
    "networks.played": _played,
    "online.learned": _learned_online,
    "roads.assignment": _assignment,
    "sweeps.sweep": _sweep,
    "team_games.evaluation": _pair,
    "team_games.learned": _learned_pair,
    "team_games.solution": _contest,
    "teams.anarchy": _anarchy,
    "teams.evaluation": _team,
    "teams.learned": _learned_team,
    "teams.solution": _team,
}
