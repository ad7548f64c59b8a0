"""What the commands share: their options, and how they end. It imports no library, so that --help is quick."""

import contextlib
import functools
import gc
import inspect
import itertools
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import populax as px
from populax._src.cli.cache import use_cache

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
MethodOptions = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="NAME=VALUE", help="Set an option of the method, such as width=64."),
]
MaxIterations = Annotated[int | None, typer.Option(help="Stop after this many iterations.")]
MaxSeconds = Annotated[float | None, typer.Option(help="Stop after this long.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Checkpoint = Annotated[
    Path | None, typer.Option(help="Keep the run's state in this file. The same command goes on from it.")
]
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
    from populax._src.engine.files import require_writable
    from populax._src.engine.summary import printable

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        print(f"warning: {printable(str(message))}", file=sys.stderr)

    try:
        with warnings.catch_warnings(), contextlib.redirect_stdout(sys.stderr):
            warnings.showwarning = show_warning
            warnings.simplefilter("default", UserWarning)
            warnings.filterwarnings("ignore", "Error .* persistent compilation cache")  # It then compiles.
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


class _Finished(typer.Exit):
    def __init__(self, result: Any, code: int) -> None:
        super().__init__(code)
        self.result = result


def finish(
    result: Any, out: Path | None, *, as_json: bool, converged: bool = True, in_full: bool = False
) -> None:
    """Print a result, save it, and end the command."""
    from populax._src.cli.output import print_result

    print_result(result, as_json=as_json, in_full=in_full)
    if out is not None:
        with reporting(FAULT):
            result.save(out)
    raise _Finished(result, 0 if converged else NOT_CONVERGED)


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """A command that ends in `finish`, with the options that every such command has."""

    def shared(
        *,
        report: Annotated[
            Path | None, typer.Option(help="Write an HTML page with pictures to this file.")
        ] = None,
        cache: Annotated[bool, typer.Option(help="Keep compiled programs in your cache folder.")] = True,
    ) -> None:
        pass

    @functools.wraps(command)
    def run(*, report: Path | None, cache: bool, **arguments: Any) -> None:
        if cache:
            use_cache()
        with reporting(out=report):
            _require_apart({"report": report, **arguments})
        try:
            command(**arguments)
        except _Finished as finished:
            if report is not None:
                with reporting(FAULT):
                    finished.result.report(report)
            raise

    parameters = [
        each for function in (command, shared) for each in inspect.signature(function).parameters.values()
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _require_apart(arguments: dict[str, Any]) -> None:
    """Refuse to write over a file that the command reads, or writes something else to."""
    texts = {name: str(value) for name, value in arguments.items() if isinstance(value, str | Path)}
    files = {
        name: Path(re.sub(r"(?<=\.py):\w+$", "", text)).expanduser().resolve() for name, text in texts.items()
    }
    for output, other in itertools.product(files.keys() & {"out", "report", "flows", "checkpoint"}, files):
        is_file = isinstance(arguments[other], Path) or files[other].suffix
        if (
            is_file
            and output != other
            and files[output] == files[other]
            and (output, other) != ("out", "start")
        ):
            raise ValueError(
                f"--{output} would overwrite {texts[other]}, which is the `{other}` too. Give another name."
            )
