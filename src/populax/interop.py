"""Adapters to other libraries. Each needs its own extra."""

from typing import TYPE_CHECKING

from populax._src.exports import lazy

if TYPE_CHECKING:
    from populax._src.interop.gymnasium import CoordinatorEnv as CoordinatorEnv
    from populax._src.interop.mfglib import from_mfglib as from_mfglib
    from populax._src.interop.pettingzoo import ParallelEnv as ParallelEnv
else:
    __getattr__, __dir__, __all__ = lazy(
        __name__,
        {
            "CoordinatorEnv": "interop.gymnasium",
            "ParallelEnv": "interop.pettingzoo",
            "from_mfglib": "interop.mfglib",
        },
    )
