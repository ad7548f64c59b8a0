"""The catalogue of standard games: `make(name, **parameters)`, `names()`, and each game's class."""

from typing import TYPE_CHECKING

from populax._src.exports import lazy

if TYPE_CHECKING:
    from populax._src.games.aiyagari import Aiyagari as Aiyagari
    from populax._src.games.battlefield import battlefield as battlefield
    from populax._src.games.beach_bar import BeachBar as BeachBar
    from populax._src.games.building_evacuation import BuildingEvacuation as BuildingEvacuation
    from populax._src.games.catalogue import make as make
    from populax._src.games.catalogue import names as names
    from populax._src.games.conservative_treasure_hunting import (
        ConservativeTreasureHunting as ConservativeTreasureHunting,
    )
    from populax._src.games.constrained_rps import constrained_rps as constrained_rps
    from populax._src.games.crowd_modelling import CrowdModelling as CrowdModelling
    from populax._src.games.crowd_modelling_2d import CrowdModelling2D as CrowdModelling2D
    from populax._src.games.crowd_motion import CrowdMotion as CrowdMotion
    from populax._src.games.demand_response import DemandResponse as DemandResponse
    from populax._src.games.equilibrium_price import EquilibriumPrice as EquilibriumPrice
    from populax._src.games.flocking_graphon import Flocking as Flocking
    from populax._src.games.flocking_graphon import flocking_graphon as flocking_graphon
    from populax._src.games.four_rooms import FourRooms as FourRooms
    from populax._src.games.garnet import Garnet as Garnet
    from populax._src.games.health import Health as Health
    from populax._src.games.investment_graphon import Investment as Investment
    from populax._src.games.investment_graphon import investment_graphon as investment_graphon
    from populax._src.games.irrational_split import irrational_split as irrational_split
    from populax._src.games.kinetic_congestion import KineticCongestion as KineticCongestion
    from populax._src.games.lasry_lions_chain import LasryLionsChain as LasryLionsChain
    from populax._src.games.left_right import LeftRight as LeftRight
    from populax._src.games.linear_quadratic import LinearQuadratic as LinearQuadratic
    from populax._src.games.malware import Malware as Malware
    from populax._src.games.maze import Maze as Maze
    from populax._src.games.model_classes import model_class as model_class
    from populax._src.games.multiple_equilibria import MultipleEquilibria as MultipleEquilibria
    from populax._src.games.predator_prey import Animal as Animal
    from populax._src.games.predator_prey import predator_prey as predator_prey
    from populax._src.games.random_linear import RandomLinear as RandomLinear
    from populax._src.games.rock_paper_scissors import RockPaperScissors as RockPaperScissors
    from populax._src.games.sis_graphon import SIS as SIS
    from populax._src.games.sis_graphon import sis_graphon as sis_graphon
    from populax._src.games.stationary_four_rooms import StationaryFourRooms as StationaryFourRooms
    from populax._src.games.susceptible_infected import SusceptibleInfected as SusceptibleInfected
    from populax._src.games.team_rps import team_rps as team_rps
    from populax._src.games.two_nodes import two_nodes as two_nodes
else:
    __getattr__, __dir__, __all__ = lazy(
        __name__,
        {
            "make": "games.catalogue",
            "names": "games.catalogue",
            "Aiyagari": "games.aiyagari",
            "battlefield": "games.battlefield",
            "BeachBar": "games.beach_bar",
            "BuildingEvacuation": "games.building_evacuation",
            "ConservativeTreasureHunting": "games.conservative_treasure_hunting",
            "constrained_rps": "games.constrained_rps",
            "CrowdModelling": "games.crowd_modelling",
            "CrowdModelling2D": "games.crowd_modelling_2d",
            "CrowdMotion": "games.crowd_motion",
            "DemandResponse": "games.demand_response",
            "EquilibriumPrice": "games.equilibrium_price",
            "flocking_graphon": "games.flocking_graphon",
            "FourRooms": "games.four_rooms",
            "Garnet": "games.garnet",
            "Health": "games.health",
            "investment_graphon": "games.investment_graphon",
            "irrational_split": "games.irrational_split",
            "KineticCongestion": "games.kinetic_congestion",
            "LasryLionsChain": "games.lasry_lions_chain",
            "LeftRight": "games.left_right",
            "LinearQuadratic": "games.linear_quadratic",
            "Malware": "games.malware",
            "Maze": "games.maze",
            "MultipleEquilibria": "games.multiple_equilibria",
            "predator_prey": "games.predator_prey",
            "RandomLinear": "games.random_linear",
            "RockPaperScissors": "games.rock_paper_scissors",
            "sis_graphon": "games.sis_graphon",
            "StationaryFourRooms": "games.stationary_four_rooms",
            "SusceptibleInfected": "games.susceptible_infected",
            "team_rps": "games.team_rps",
            "two_nodes": "games.two_nodes",
            "SIS": "games.sis_graphon",
            "Investment": "games.investment_graphon",
            "Flocking": "games.flocking_graphon",
            "Animal": "games.predator_prey",
            "model_class": "games.model_classes",
        },
    )
