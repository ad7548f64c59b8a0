"""The errors and warnings that populax raises."""

import inspect
import warnings
from pathlib import Path

PACKAGE_FOLDER = str(Path(__file__).parents[2])


class ModelError(ValueError):
    """A fault in a model. The message names the cause, the place and the cure."""


class ModelWarning(UserWarning):
    """Something in a model that is legal but probably not what its author meant."""


class ConvergenceWarning(UserWarning):
    """A run ended short of its tolerance. Its result is the best policy that it found."""


class DataError(ValueError):
    """A fault in a file or a table of data. The message names the place."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the line that called populax, however deep the cause was found."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
