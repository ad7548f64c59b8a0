"""What each of N players observes, for `observe=`."""

from typing import TYPE_CHECKING

from populax._src.exports import lazy

if TYPE_CHECKING:
    from populax._src.independent.channels import Compressed as Compressed
    from populax._src.independent.channels import Global as Global
    from populax._src.independent.channels import Local as Local
    from populax._src.independent.channels import MeanField as MeanField
    from populax._src.independent.channels import Threshold as Threshold
else:
    __getattr__, __dir__, __all__ = lazy(
        __name__,
        {
            "Local": "independent.channels",
            "Threshold": "independent.channels",
            "Compressed": "independent.channels",
            "MeanField": "independent.channels",
            "Global": "independent.channels",
        },
    )
