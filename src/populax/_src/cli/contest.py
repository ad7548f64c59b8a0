"""`populax contest`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import populax as px
from populax._src.cli import common
from populax._src.cli.values import read_agents

Agents = Annotated[
    str | None, typer.Option(metavar="BLUE,RED", help="The teams' sizes, such as 60,40, or their total.")
]


def contest(
    game: common.GameName,
    parameters: common.Parameters = None,
    resolution: Annotated[
        int | None, typer.Option(help="K, for the grid of shares k/K. By default it suits the game's size.")
    ] = None,
    policy: Annotated[
        str | None, typer.Option(metavar="FILE|uniform", help="Judge this saved pair, and solve nothing.")
    ] = None,
    blue: Annotated[
        str | None, typer.Option(metavar="FILE|uniform", help="Take Blue's policy from here.")
    ] = None,
    red: Annotated[
        str | None, typer.Option(metavar="FILE|uniform", help="Take Red's policy from here.")
    ] = None,
    agents: Agents = None,
    method: Annotated[
        str | None,
        typer.Option(help="Judge by counts, linear, grid, gradient or learned. By default, what fits."),
    ] = None,
    seed: common.Seed = 0,
    out: common.Out = None,
    as_json: common.AsJson = False,
) -> None:
    """Find the lower and upper value of a contest of two teams, or the gap of a pair of policies.

    With a policy, --agents or --method, it prints the gap. A team whose policy is not given plays the solver's.
    """
    with common.importing():
        from populax._src.cli import sources
        from populax._src.team_games.solve import solve_team_game

    with common.reporting(out=out):
        model: Any = sources.read_game(game, parameters)
        pair = {"blue": read_team(model, "blue", blue or policy), "red": read_team(model, "red", red or policy)}
        is_given = all(each is not None for each in pair.values())
        result: Any = None if is_given else solve_team_game(model, resolution)
        if blue or red or policy or agents or method:
            pair = {team: result.policy[team] if each is None else each for team, each in pair.items()}
            sizes, grid = read_sizes(agents), resolution if is_given else None
            result = px.evaluate(model, pair, agents=sizes, method=method, resolution=grid, seed=seed)
    common.finish(result, out, as_json=as_json)


def read_sizes(text: str | None) -> Any:
    return None if text is None else read_agents(text)


def read_team(model: Any, team: str, source: str | None) -> Any:
    """One team's policy from a saved result, or "uniform"; None without a source."""
    from populax._src.team_games.results import LearnedTeamGame, TeamGameSolution

    if source is None or source.lower() == "uniform":
        return source and "uniform"
    if not isinstance(saved := common.load(Path(source)), TeamGameSolution | LearnedTeamGame):
        raise ValueError(f"{source} holds a {type(saved).__name__}, which has no policies of a contest.")
    found = getattr(saved.with_model(model) if isinstance(saved, TeamGameSolution) else saved, team)
    if found is None:
        raise ValueError(f"{source} has no {team} policy, since that team was frozen. Give it with --{team}.")
    return found
