"""The equilibrium solvers, for `px.solve(game, solver=...)`."""

from typing import TYPE_CHECKING

from populax._src.exports import lazy

if TYPE_CHECKING:
    from populax._src.nash.chebyshev import Chebyshev as Chebyshev
    from populax._src.nash.fictitious_play import FictitiousPlay as FictitiousPlay
    from populax._src.nash.mirror_descent import MirrorDescent as MirrorDescent
else:
    __getattr__, __dir__, __all__ = lazy(
        __name__,
        {
            "Chebyshev": "nash.chebyshev",
            "FictitiousPlay": "nash.fictitious_play",
            "MirrorDescent": "nash.mirror_descent",
        },
    )
