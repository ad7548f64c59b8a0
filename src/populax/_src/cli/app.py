"""The commands and their options. Each imports the library when it runs, so that --help is quick."""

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

app = typer.Typer(
    help="Solve mean-field games, with a certificate of the error.",
    epilog="Exit status: 0 done; 1 a fault in the model or a file; 2 usage; 3 not converged.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"populax {px.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


@app.command()
def games(
    name: Annotated[str | None, typer.Argument(help="Describe this game only, or FILE.py:NAME.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the catalogue, with each game's parameters."""
    from populax._src.cli import output, sources

    with _reporting():
        found = {each: sources.find_game(each) for each in ([name] if name else px.games.names())}
        described = output.describe_games(found)
    output.print_games(described, as_json=as_json, in_full=name is not None)


@app.command()
def solve(
    game: Annotated[str, typer.Argument(help="A name from `populax games`, or FILE.py:NAME.")],
    parameters: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a parameter. Repeatable.")
    ] = None,
    solver: Annotated[
        str | None, typer.Option(help="mirror-descent, fictitious-play, ... The default needs no tuning.")
    ] = None,
    options: Annotated[
        list[str] | None,
        typer.Option("--option", metavar="NAME=VALUE", help="Set an option of the solver, such as step=0.1."),
    ] = None,
    tol: Annotated[
        float | None, typer.Option(help="The exploitability to reach; by default 1e-6 or less.")
    ] = None,
    max_iterations: Annotated[int | None, typer.Option(help="Stop after this many iterations.")] = None,
    max_seconds: Annotated[float | None, typer.Option(help="Stop after this long.")] = None,
    start: Annotated[Path | None, typer.Option(help="Start from the policy in this result file.")] = None,
    temperature: Annotated[float, typer.Option(help="Find the entropy-regularised equilibrium.")] = 0.0,
    dtype: Annotated[str, typer.Option(help="The solver's arithmetic: float64 or float32.")] = "float64",
    out: Annotated[Path | None, typer.Option(help="Save the result to this NetCDF file.")] = None,
    progress: Annotated[
        bool | None, typer.Option(help="Show a progress bar; by default on a terminal.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find an equilibrium, and print its certificate."""
    with _importing():
        from populax._src.cli import output, sources
        from populax._src.engine.files import require_writable
        from populax._src.nash.registry import make_solver
        from populax._src.nash.solve import solve

    with _reporting():
        if out is not None:
            require_writable(out)
        with _reporting(value_error=FAULT):
            first = None if start is None else px.load(start)
        method = make_solver(solver, **sources.read_assignments(options))
        model = sources.make_game(game, sources.read_assignments(parameters))
        solution = solve(model, method, tol, max_seconds, max_iterations, first, temperature, dtype, progress)
    output.print_result(solution, as_json=as_json)
    if out is not None:
        with _reporting(value_error=FAULT):
            solution.save(out)
    raise typer.Exit(0 if solution.converged else NOT_CONVERGED)


@app.command()
def show(
    file: Annotated[Path, typer.Argument(help="A file that --out wrote.")], as_json: AsJson = False
) -> None:
    """Print a saved result: its certificate, parameters and settings."""
    from populax._src.cli import output

    with _reporting(value_error=FAULT):
        result = px.load(file)
    output.print_result(result, as_json=as_json, in_full=True)


@contextlib.contextmanager
def _importing() -> Iterator[None]:
    """Importing JAX makes no garbage, and looking for it there, and again at exit, takes 0.2 s."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextlib.contextmanager
def _reporting(value_error: int = USAGE) -> Iterator[None]:
    """Give errors and warnings as plain lines on stderr, with whatever the model's own code prints."""
    from populax._src.cli.output import printable

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        print(f"warning: {printable(str(message))}", file=sys.stderr)

    try:
        with warnings.catch_warnings(), contextlib.redirect_stdout(sys.stderr):
            warnings.showwarning = show_warning
            warnings.simplefilter("default", UserWarning)
            yield
    except (ValueError, OSError, MemoryError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        is_usage = isinstance(error, ValueError) and not isinstance(error, px.ModelError)
        raise typer.Exit(value_error if is_usage else FAULT) from None


def main() -> None:
    """The entry point."""
    app(prog_name="populax")
