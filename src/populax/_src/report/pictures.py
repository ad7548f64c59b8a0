"""What is drawn for each kind of result."""

from typing import Any

from populax._src.report import of_learning, of_solving, of_studies
from populax._src.report.panels import Panel

_PICTURES = of_solving.PICTURES | of_learning.PICTURES | of_studies.PICTURES


def panels_of(result: Any) -> list[Panel]:
    """The charts of a result, the most wanted first."""
    return list(_PICTURES[result.kind](result))
