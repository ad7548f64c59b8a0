"""Graphons for `px.OnGraphon`, and the way between them and finite graphs."""

from typing import TYPE_CHECKING

from populax._src.exports import lazy

if TYPE_CHECKING:
    pass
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
            "Blocks": "model.graphons",
            "make": "model.graphons",
            "names": "model.graphons",
            "fit": "networks.fit",
            "sample": "networks.sample",
            "play": "networks.play",
        },
    )
