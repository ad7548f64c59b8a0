"""The table of commands. Each imports the library when it runs, so that --help is quick."""

from pathlib import Path
from typing import Annotated

import typer

import populax as px
from populax._src.cli import common, learn_contest, learn_graphon, learn_team
from populax._src.cli.calibrate import calibrate
from populax._src.cli.contest import contest
from populax._src.cli.design import design
from populax._src.cli.learn_eliminate import eliminate
from populax._src.cli.learn_independent import independent
from populax._src.cli.roads import roads
from populax._src.cli.simulate import simulate
from populax._src.cli.solve import solve
from populax._src.cli.sweep import sweep
from populax._src.cli.team import team

app = typer.Typer(
    help="Answer questions about large populations of agents, with a certificate of the error.",
    epilog="Exit status: 0 done; 1 a fault in the model or a file; 2 usage; 3 not converged.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
learn = typer.Typer(help="Learn a policy by playing the game.", no_args_is_help=True)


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


def games(
    name: Annotated[str | None, typer.Argument(help="Describe this game only, or FILE.py:NAME.")] = None,
    as_json: common.AsJson = False,
) -> None:
    """List the catalogue, with each game's parameters."""
    from populax._src.cli import listing, sources

    with common.reporting():
        found = {each: sources.find_game(each) for each in ([name] if name else px.games.names())}
        described = listing.describe_games(found)
    listing.print_games(described, as_json=as_json, in_full=name is not None)


def show(
    file: Annotated[Path, typer.Argument(help="A file that --out wrote.")], as_json: common.AsJson = False
) -> None:
    """Print a saved result: its certificate, parameters and settings."""
    common.finish(common.load(file), None, as_json=as_json, in_full=True)


app.command()(games)
for group, commands in (
    (app, (solve, simulate, team, contest, design, calibrate, roads, sweep, show)),
    (learn, (learn_team.team, learn_graphon.graphon, learn_contest.contest, independent, eliminate)),
):
    for command in commands:
        group.command()(common.with_shared_options(command))
app.add_typer(learn, name="learn")


def main() -> None:
    """The entry point."""
    app(prog_name="populax")
