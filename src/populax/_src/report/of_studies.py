"""The pictures of studies of parameters, and of networks."""

from typing import Any

import numpy as np

from populax._src.engine.summary import brief
from populax._src.report.crowds import (
    Crowd,
    crowd_panels,
)
from populax._src.report.of_solving import convergence_panel, evaluation_panels
from populax._src.report.panels import (
    MOST_NAMES,
    Axis,
    Curve,
    Panel,
    Panels,
    Pictures,
    bars,
    curves,
    heat_map,
    histogram,
    plain,
)

_BUSIEST_LINKS, _LARGEST_MATRIX = 15, 200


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
    yield from evaluation_panels(result.solution)


def _intervention(result: Any) -> Panels:
    yield bars("The objective", "objective", ["before", "after"], {"": [result.baseline, result.objective]})
    yield _by_parameter("The chosen parameters", "value", result.parameters)
    yield from evaluation_panels(result.solution)


def _calibration(result: Any) -> Panels:
    times, seen = np.arange(len(result.observed)), np.flatnonzero(np.isfinite(result.observed).any(axis=0))
    lines = {result.series[k]: Curve(times, result.fitted[:, k], dots=result.observed[:, k]) for k in seen[:6]}
    yield curves("The fit, and the data as dots", "time", "share", lines)
    yield _by_parameter(
        "Estimates, with two standard errors", "value", result.parameters, result.standard_errors
    )
    yield from evaluation_panels(result.solution)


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
    yield convergence_panel(result, "relative gap")


PICTURES: Pictures = {
    "inverse.calibration": _calibration,
    "inverse.intervention": _intervention,
    "inverse.sensitivity": _sensitivity,
    "networks.fit": _fit,
    "networks.network": _network,
    "networks.played": _played,
    "roads.assignment": _assignment,
    "sweeps.sweep": _sweep,
}
