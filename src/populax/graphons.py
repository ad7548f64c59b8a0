"""Graphons for `px.OnGraphon`, and the way between them and finite graphs."""

from typing import TYPE_CHECKING

from populax._src.exports import lazy

if TYPE_CHECKING:
    from populax._src.model.given_graphons import Blocks as Blocks
    from populax._src.model.graphons import CutoffPowerLaw as CutoffPowerLaw
    from populax._src.model.graphons import ErdosRenyi as ErdosRenyi
    from populax._src.model.graphons import Graphon as Graphon
    from populax._src.model.graphons import PowerLaw as PowerLaw
    from populax._src.model.graphons import RankedAttachment as RankedAttachment
    from populax._src.model.graphons import Threshold as Threshold
    from populax._src.model.graphons import UniformAttachment as UniformAttachment
    from populax._src.model.graphons import make as make
    from populax._src.model.graphons import names as names
    from populax._src.networks.fit import fit as fit
    from populax._src.networks.play import play as play
    from populax._src.networks.sample import sample as sample
else:
    __getattr__, __dir__, __all__ = lazy(
        __name__,
        {
            "Graphon": "model.graphons",
            "UniformAttachment": "model.graphons",
            "RankedAttachment": "model.graphons",
            "ErdosRenyi": "model.graphons",
            "Threshold": "model.graphons",
            "PowerLaw": "model.graphons",
            "CutoffPowerLaw": "model.graphons",
            "make": "model.graphons",
            "names": "model.graphons",
            "Blocks": "model.given_graphons",
            "fit": "networks.fit",
            "sample": "networks.sample",
            "play": "networks.play",
        },
    )
