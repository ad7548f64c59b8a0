"""What the online learner returns."""

import dataclasses
from typing import Any, ClassVar

import numpy as np

from populax._src.engine.game_result import Evaluation, GameResult
from populax._src.engine.result import table


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Learned(GameResult):
    """A policy learned from samples. Its arrays have the axes of an `Evaluation`'s.

    Attributes:
        policy: softmax(q / temperature).
        q: the action values, averaged over the last quarter of the epochs; minus infinity if forbidden.
        visits: the samples drawn at each entry. Where there are none, the policy means nothing.
        distribution: the learner's own estimate of the population's law.
        value, exploitability, gaps: as in an `Evaluation`. A temperature keeps the exploitability above 0.
        regularised_exploitability: the error of learning alone, which is 0 at the soft equilibrium.
        is_estimate: true for a `px.Sampled` model, where `value`, `exploitability` and `gaps` come from the
            samples, and `regularised_exploitability`, `stationarity` and `evaluation` are None.
        evaluation: the policy's exact evaluation, with the law that it really makes.
        status: "finished", "max_seconds" or "interrupted".
        drift: for each epoch, the mean total variation from the estimated law to the frequencies seen.
    """

    kind: ClassVar[str] = "online.learned"

    policy: Any = table("step", "label", "state", "action")
    q: Any = table("step", "label", "state", "action")
    visits: Any = table("step", "label", "state", "action")
    distribution: Any = table("time", "label", "state")
    value: Any = table()
    exploitability: float
    gaps: Any = table("label", default=None)
    regularised_exploitability: float | None = None
    stationarity: float | None = None
    is_estimate: bool
    evaluation: Evaluation | None = None
    temperature: float
    backup: str
    status: str
    epochs: int
    episodes: int
    samples: int
    seed: int
    seconds: float
    drift: np.ndarray = table("epoch")
