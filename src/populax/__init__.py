"""Large populations of interacting agents: write one agent's model, and get certified answers."""

from typing import TYPE_CHECKING

from populax._src.exports import lazy
from populax._src.version import __version__ as __version__

if TYPE_CHECKING:
    from populax import channels as channels
    from populax import core as core
    from populax import games as games
    from populax import graphons as graphons
    from populax import interop as interop
    from populax import learn as learn
    from populax import players as players
    from populax import solvers as solvers
    from populax._src.engine.budget import Progress as Progress
    from populax._src.engine.evaluate import evaluate as evaluate
    from populax._src.engine.game_result import Evaluation as Evaluation
    from populax._src.engine.game_result import Solution as Solution
    from populax._src.engine.result_file import load as load
    from populax._src.finite.nash_gap import nash_gap as nash_gap
    from populax._src.finite.results import NashGap as NashGap
    from populax._src.finite.results import Simulation as Simulation
    from populax._src.finite.simulate import simulate as simulate
    from populax._src.independent.results import IndependentLearning as IndependentLearning
    from populax._src.inverse.calibrate import calibrate as calibrate
    from populax._src.inverse.design import design as design
    from populax._src.inverse.results import Calibration as Calibration
    from populax._src.inverse.results import Intervention as Intervention
    from populax._src.inverse.results import Sensitivity as Sensitivity
    from populax._src.inverse.sensitivity import sensitivity as sensitivity
    from populax._src.model.errors import ConvergenceWarning as ConvergenceWarning
    from populax._src.model.errors import DataError as DataError
    from populax._src.model.errors import ModelError as ModelError
    from populax._src.model.errors import ModelWarning as ModelWarning
    from populax._src.model.field import Field as Field
    from populax._src.model.game import Game as Game
    from populax._src.model.game import Outcomes as Outcomes
    from populax._src.model.model_class import ModelClass as ModelClass
    from populax._src.model.on_graphon import OnGraphon as OnGraphon
    from populax._src.model.populations import Populations as Populations
    from populax._src.model.sampled import Sampled as Sampled
    from populax._src.model.spaces import Grid as Grid
    from populax._src.model.tabular import TabularGame as TabularGame
    from populax._src.model.team_game import TeamGame as TeamGame
    from populax._src.nash.equilibria import equilibria as equilibria
    from populax._src.nash.solve import solve as solve
    from populax._src.roads.results import Assignment as Assignment
    from populax._src.roads.solve import roads as roads
    from populax._src.sweeps.sweep import sweep as sweep
    from populax._src.team_games.results import LearnedTeamGame as LearnedTeamGame
    from populax._src.team_games.results import TeamGameEvaluation as TeamGameEvaluation
    from populax._src.team_games.results import TeamGameSolution as TeamGameSolution
    from populax._src.team_games.solve import solve_team_game as solve_team_game
    from populax._src.teams.anarchy import price_of_anarchy as price_of_anarchy
    from populax._src.teams.evaluate import evaluate_team as evaluate_team
    from populax._src.teams.learned import LearnedTeam as LearnedTeam
    from populax._src.teams.results import PriceOfAnarchy as PriceOfAnarchy
    from populax._src.teams.results import TeamEvaluation as TeamEvaluation
    from populax._src.teams.results import TeamSolution as TeamSolution
    from populax._src.teams.solve import solve_team as solve_team
else:
    __getattr__, __dir__, __all__ = lazy(
        __name__,
        {
            "Game": "model.game",
            "Outcomes": "model.game",
            "TabularGame": "model.tabular",
            "Sampled": "model.sampled",
            "Populations": "model.populations",
            "OnGraphon": "model.on_graphon",
            "ModelClass": "model.model_class",
            "Grid": "model.spaces",
            "Field": "model.field",
            "ModelError": "model.errors",
            "ModelWarning": "model.errors",
            "DataError": "model.errors",
            "ConvergenceWarning": "model.errors",
            "solve": "nash.solve",
            "equilibria": "nash.equilibria",
            "evaluate": "engine.evaluate",
            "simulate": "finite.simulate",
            "nash_gap": "finite.nash_gap",
            "solve_team": "teams.solve",
            "evaluate_team": "teams.evaluate",
            "price_of_anarchy": "teams.anarchy",
            "roads": "roads.solve",
            "TeamGame": "model.team_game",
            "solve_team_game": "team_games.solve",
            "sensitivity": "inverse.sensitivity",
            "design": "inverse.design",
            "calibrate": "inverse.calibrate",
            "sweep": "sweeps.sweep",
            "TeamGameSolution": "team_games.results",
            "TeamGameEvaluation": "team_games.results",
            "LearnedTeamGame": "team_games.results",
            "Sensitivity": "inverse.results",
            "Intervention": "inverse.results",
            "Calibration": "inverse.results",
            "IndependentLearning": "independent.results",
            "LearnedTeam": "teams.learned",
            "load": "engine.result_file",
            "Evaluation": "engine.game_result",
            "Solution": "engine.game_result",
            "Simulation": "finite.results",
            "NashGap": "finite.results",
            "TeamSolution": "teams.results",
            "TeamEvaluation": "teams.results",
            "PriceOfAnarchy": "teams.results",
            "Assignment": "roads.results",
            "Progress": "engine.budget",
            "channels": "",
            "core": "",
            "games": "",
            "graphons": "",
            "interop": "",
            "learn": "",
            "players": "",
            "solvers": "",
        },
    )
