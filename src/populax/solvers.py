"""The equilibrium solvers, for `px.solve(game, solver=...)`."""

from typing import TYPE_CHECKING

from populax._src.exports import lazy

if TYPE_CHECKING:
    from populax._src.nash.automatic import Automatic as Automatic
    from populax._src.nash.chebyshev import Chebyshev as Chebyshev
    from populax._src.nash.fictitious_play import FictitiousPlay as FictitiousPlay
    from populax._src.nash.fixed_point import FixedPoint as FixedPoint
    from populax._src.nash.mf_omo import MFOMO as MFOMO
    from populax._src.nash.mirror_descent import MirrorDescent as MirrorDescent
    from populax._src.nash.prior_descent import PriorDescent as PriorDescent
else:
    __getattr__, __dir__, __all__ = lazy(
        __name__,
        {
            "Automatic": "nash.automatic",
            "FixedPoint": "nash.fixed_point",
            "PriorDescent": "nash.prior_descent",
            "MFOMO": "nash.mf_omo",
            "Chebyshev": "nash.chebyshev",
            "FictitiousPlay": "nash.fictitious_play",
            "MirrorDescent": "nash.mirror_descent",
        },
    )
