"""The pictures of exact answers and of simulations."""

from typing import Any

import numpy as np

from populax._src.report.crowds import (
    Crowd,
    board_panels,
    crowd_panels,
    crowds_of,
    share_a_board,
)
from populax._src.report.panels import (
    Axis,
    Curve,
    Panel,
    Panels,
    Pictures,
    bars,
    curves,
    heat_map,
    histogram,
)


def crowds_in(result: Any) -> list[Crowd]:
    """The populations whose distribution a result knows, or the result inside it does."""
    if result.kind == "finite.simulation":
        return _simulated_crowds(result)
    if (laws := getattr(result, "distribution", None)) is not None and result.kind != "networks.played":
        policy = getattr(result, "plan", getattr(result, "policy", None))
        return crowds_of(result, laws, policy)
    inner = (getattr(result, name, None) for name in ("solution", "evaluation", "equilibrium"))
    return next((crowds_in(each) for each in inner if hasattr(each, "kind")), [])


def convergence_panel(result: Any, measure: str) -> Panel:
    errors, stages = result.history.exploitability, result.history.stage
    lines = {
        stage: Curve(np.arange(len(errors)), np.where((stages == stage) & np.isfinite(errors), errors, np.nan))
        for stage in dict.fromkeys(stages)
    }
    return curves("Convergence", "iteration", measure, lines, log=True, level=("tolerance", result.tol))


def evaluation_panels(result: Any) -> Panels:
    yield from crowd_panels(crowds_in(result))
    if isinstance(result.gaps, dict):
        gaps = [np.average(gap, weights=result.masses[name]) for name, gap in result.gaps.items()]
        yield bars("Gain from deviating", "exploitability", [*result.gaps], {"": gaps})
    elif result.gaps is not None:
        yield curves("Gain from deviating", "label", "exploitability", {"": Curve(result.labels, result.gaps)})


def _solution(result: Any) -> Panels:
    yield convergence_panel(result, "regularised exploitability" if result.temperature else "exploitability")
    yield from evaluation_panels(result)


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


def _together(crowds: list[Crowd]) -> Panels:
    return board_panels(crowds) if len(crowds) > 1 and share_a_board(crowds) else crowd_panels(crowds)


def _contest(result: Any) -> Panels:
    yield bars("The game's value", "Blue's payoff", ["lower", "upper"], {"": [result.lower, result.upper]})
    if all(space.size == 2 for space in result.states.values()):
        blue, red = (
            Axis(f"{team}: share in {space.label(1)}", ends=(0, 1)) for team, space in result.states.items()
        )
        yield heat_map("The lower value from t = 1", result.lower_values[0], blue, red, "Blue's payoff")


def pair_panels(result: Any) -> Panels:
    names = ["Red replies", "the pair", "Blue replies"]
    yield bars(f"The gap ({result.gap_is})", "Blue's payoff", names, {"": [result.lo, result.value, result.hi]})
    yield from _together(crowds_in(result))


PICTURES: Pictures = {
    "evaluation": evaluation_panels,
    "solution": _solution,
    "finite.nash-gap": _nash_gap,
    "finite.simulation": _simulation,
    "team_games.evaluation": pair_panels,
    "team_games.solution": _contest,
    "teams.anarchy": _anarchy,
    "teams.evaluation": _team,
    "teams.solution": _team,
}
