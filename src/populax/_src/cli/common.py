"""What the commands share: their options, and how they end. It imports no library, so that --help is quick."""

import contextlib
import gc
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import populax as px

FAULT, USAGE, NOT_CONVERGED = 1, 2, 3

GameName = Annotated[str, typer.Argument(help="A name from `populax games`, or FILE.py:NAME.")]
Parameters = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a parameter. Repeatable.")
]
GraphonName = Annotated[
    str | None,
    typer.Option("--graphon", metavar="NAME", help="Put the game on a graphon, such as erdos-renyi:0.3."),
]
Network = Annotated[
    Path | None, typer.Option("--network", help="Put the game on the blocks fitted to this edge list.")
]
Labels = Annotated[
    int | None, typer.Option("--labels", "--blocks", help="The number of classes of the graphon or network.")
]
MaxIterations = Annotated[int | None, typer.Option(help="Stop after this many iterations.")]
MaxSeconds = Annotated[float | None, typer.Option(help="Stop after this long.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Out = Annotated[Path | None, typer.Option(help="Save the result to this NetCDF file.")]
ShowProgress = Annotated[bool | None, typer.Option(help="Show a progress bar; by default on a terminal.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """Importing JAX makes no garbage, and looking for it there, and again at exit, takes 0.2 s."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextlib.contextmanager
def reporting(value_error: int = USAGE, *, out: Path | None = None) -> Iterator[None]:
    """Give errors and warnings as plain lines on stderr, with whatever the model's own code prints.

    An `out` that cannot be written is refused first.
    """
    from populax._src.cli.output import printable
    from populax._src.engine.files import require_writable

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        print(f"warning: {printable(str(message))}", file=sys.stderr)

    try:
        with warnings.catch_warnings(), contextlib.redirect_stdout(sys.stderr):
            warnings.showwarning = show_warning
            warnings.simplefilter("default", UserWarning)
            if out is not None:
                require_writable(out)
            yield
    except (ValueError, OSError, MemoryError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        is_usage = isinstance(error, ValueError) and not isinstance(error, px.ModelError | px.DataError)
        raise typer.Exit(value_error if is_usage else FAULT) from None


def load(path: Path) -> Any:
    """A saved result. A bad file is a fault, not a matter of usage."""
    with reporting(FAULT):
        return px.load(path)


def finish(
    result: Any, out: Path | None, *, as_json: bool, converged: bool = True, more: dict[str, Any] | None = None
) -> None:
    """Print a result with any `more` figures, save it, and exit."""
    from populax._src.cli.output import print_result

    print_result(result, as_json=as_json, more=more)
    if out is not None:
        with reporting(FAULT):
            result.save(out)
    raise typer.Exit(0 if converged else NOT_CONVERGED)
