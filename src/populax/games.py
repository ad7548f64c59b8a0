"""The catalogue of standard games: `make(name, **parameters)`, `names()`, and each game's class."""

from typing import TYPE_CHECKING

from populax._src.exports import lazy

if TYPE_CHECKING:
    from populax._src.games.aiyagari import Aiyagari as Aiyagari
    from populax._src.games.beach_bar import BeachBar as BeachBar
    from populax._src.games.building_evacuation import BuildingEvacuation as BuildingEvacuation
    from populax._src.games.catalogue import make as make
    from populax._src.games.catalogue import names as names
    from populax._src.games.conservative_treasure_hunting import (
        ConservativeTreasureHunting as ConservativeTreasureHunting,
    )
    from populax._src.games.crowd_modelling import CrowdModelling as CrowdModelling
    from populax._src.games.crowd_modelling_2d import CrowdModelling2D as CrowdModelling2D
    from populax._src.games.crowd_motion import CrowdMotion as CrowdMotion
    from populax._src.games.equilibrium_price import EquilibriumPrice as EquilibriumPrice
    from populax._src.games.four_rooms import FourRooms as FourRooms
    from populax._src.games.garnet import Garnet as Garnet
    from populax._src.games.kinetic_congestion import KineticCongestion as KineticCongestion
    from populax._src.games.lasry_lions_chain import LasryLionsChain as LasryLionsChain
    from populax._src.games.left_right import LeftRight as LeftRight
    from populax._src.games.linear_quadratic import LinearQuadratic as LinearQuadratic
    from populax._src.games.maze import Maze as Maze
    from populax._src.games.multiple_equilibria import MultipleEquilibria as MultipleEquilibria
    from populax._src.games.random_linear import RandomLinear as RandomLinear
    from populax._src.games.rock_paper_scissors import RockPaperScissors as RockPaperScissors
    from populax._src.games.stationary_four_rooms import StationaryFourRooms as StationaryFourRooms
    from populax._src.games.susceptible_infected import SusceptibleInfected as SusceptibleInfected
else:
    __getattr__, __dir__, __all__ = lazy(
        __name__,
        {
            "make": "games.catalogue",
            "names": "games.catalogue",
            "Aiyagari": "games.aiyagari",
            "BeachBar": "games.beach_bar",
            "BuildingEvacuation": "games.building_evacuation",
            "ConservativeTreasureHunting": "games.conservative_treasure_hunting",
            "CrowdModelling": "games.crowd_modelling",
            "CrowdModelling2D": "games.crowd_modelling_2d",
            "CrowdMotion": "games.crowd_motion",
            "DemandResponse": "games.demand_response",
            "EquilibriumPrice": "games.equilibrium_price",
            "FourRooms": "games.four_rooms",
            "Garnet": "games.garnet",
            "KineticCongestion": "games.kinetic_congestion",
            "LasryLionsChain": "games.lasry_lions_chain",
            "LeftRight": "games.left_right",
            "LinearQuadratic": "games.linear_quadratic",
            "Malware": "games.malware",
            "Maze": "games.maze",
            "MultipleEquilibria": "games.multiple_equilibria",
            "RandomLinear": "games.random_linear",
            "RockPaperScissors": "games.rock_paper_scissors",
            "StationaryFourRooms": "games.stationary_four_rooms",
            "SusceptibleInfected": "games.susceptible_infected",
        },
    )
