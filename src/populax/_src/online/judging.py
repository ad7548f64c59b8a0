"""After learning: how good the policy is, or which fault in the model ended the run."""

from typing import Any

import jax
import numpy as np

from populax._src.engine.certificate import overflow
from populax._src.engine.compiler import call
from populax._src.engine.diagnosis import dead_end, fault_at
from populax._src.engine.evaluate import evaluate
from populax._src.engine.problem import Problem, by_part, from_engine
from populax._src.engine.scoring import score
from populax._src.engine.world import Policy, World
from populax._src.model.bounds import describe_read
from populax._src.model.errors import ModelError
from populax._src.model.layout import Layout
from populax._src.online.epochs import Epochs, State
from populax._src.online.walkers import step_keys


def certified(problem: Problem, policy: Policy, temperature: float) -> dict[str, Any]:
    """The fields of a result that the true model gives."""
    layout, laws = problem.layout, None
    evaluation = evaluate(problem.game, from_engine(layout, policy))
    if layout.horizon is None:
        laws = tuple(law.reshape(-1, law.shape[-1]) for law in layout.split(evaluation.distribution, "the law"))
    regularised = call(_exploitability, problem.with_temperature(temperature).world, policy, laws)
    shared = {name: getattr(evaluation, name) for name in ("value", "exploitability", "gaps", "stationarity")}
    return shared | {"evaluation": evaluation, "regularised_exploitability": float(regularised)}


def _exploitability(world: World, policy: Policy, laws: Any) -> Any:
    return score(world, policy, laws).exploitability


def estimated(layout: Layout, policy: Policy, tables: tuple[np.ndarray, ...], state: State) -> dict[str, Any]:
    """The same from the tables of the policy's own values and the best response's, (3, T, C, A, S)."""
    values, gaps = [], []
    for choices, (_, own, best), estimate in zip(policy, tables, state.estimates, strict=True):
        worth = (np.asarray(choices)[0] * np.where(own[0] > -np.inf, own[0], 0)).sum(axis=1)
        values.append((estimate.law[0] * worth).sum(axis=1))
        gaps.append((estimate.law[0] * (best[0].max(axis=1) - worth).clip(min=0)).sum(axis=1))
    parts = layout.parts
    return {
        "value": layout.named(float(part.shares @ each) for part, each in zip(parts, values, strict=True)),
        "exploitability": float(sum(part.masses @ each for part, each in zip(parts, gaps, strict=True))),
        "gaps": by_part(layout, gaps),
    }


def explain(problem: Problem, task: Epochs, state: State) -> ModelError:
    """The error for the step at which the run halted."""
    index = next(index for index, walk in enumerate(state.walks) if walk.fault >= 0)
    walk, walkers, part = state.walks[index], task.walkers[index], problem.layout.parts[index]
    action, t, group, own, member = map(int, np.unravel_index(walk.fault, (*walkers.shape, walkers.width)))
    if (allowed := problem.world.populations[index].allowed(t)) is not None and not allowed[:, own].any():
        return dead_end(part, t, group * part.states.size + own)
    fields, final = call(Epochs.fields, task, state.estimates)
    now = jax.tree.map(lambda leaf: np.asarray(leaf)[t], fields)
    if (rule := walkers.agent.rules.get("step")) is not None:
        key = step_keys(task.key(state.tick - 1, index), walk.states.shape)[t, group, member]
        later, reward, mark = rule.at(t, own, action, jax.tree.map(lambda leaf: leaf[group], now[index]), key)
        where = f"{part.name}.step at {part.place(t, own, action, group=group)}"
        if mark:
            return ModelError(f"{where}: it {describe_read(rule.program, int(mark))}")
        if not (0 <= later < part.states.size and np.isfinite(reward)):
            return ModelError(
                f"{where}: it gave the next state {later} and the reward {reward}, but the states are 0 to "
                f"{part.states.size - 1}, and a reward must be finite."
            )
    elif fault := fault_at(problem, t, now):
        return fault
    return fault_at(problem, None, final) or overflow(problem)
