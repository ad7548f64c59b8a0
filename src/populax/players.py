"""N players with their own tables and partial views: what they believe, and what they could really gain."""

from typing import TYPE_CHECKING

from populax._src.exports import lazy

if TYPE_CHECKING:
    from populax._src.independent.objective import nash_gap as nash_gap
    from populax._src.independent.policies import Quantised as Quantised
    from populax._src.independent.results import Beliefs as Beliefs
    from populax._src.independent.results import NashBounds as NashBounds
    from populax._src.independent.results import Oracle as Oracle
    from populax._src.independent.simulate import simulate as simulate
    from populax._src.independent.subjective import beliefs as beliefs
    from populax._src.independent.subjective import oracle as oracle
    from populax._src.independent.subjective import satisficing_path as satisficing_path
else:
    __getattr__, __dir__, __all__ = lazy(
        __name__,
        {
            "beliefs": "independent.subjective",
            "oracle": "independent.subjective",
            "satisficing_path": "independent.subjective",
            "nash_gap": "independent.objective",
            "simulate": "independent.simulate",
            "Quantised": "independent.policies",
            "Beliefs": "independent.results",
            "NashBounds": "independent.results",
            "Oracle": "independent.results",
        },
    )
