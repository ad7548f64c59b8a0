"""The standard games by name."""

import importlib
from typing import Any

import populax as px
from populax._src.model.parameters import require_known, with_parameters

# A game's file is named as the game is, and is imported only when it is asked for.
_CLASSES = {
    "aiyagari": "Aiyagari",
    "battlefield": "battlefield",
    "beach-bar": "BeachBar",
    "building-evacuation": "BuildingEvacuation",
    "conservative-treasure-hunting": "ConservativeTreasureHunting",
    "constrained-rps": "constrained_rps",
    "crowd-modelling": "CrowdModelling",
    "crowd-modelling-2d": "CrowdModelling2D",
    "crowd-motion": "CrowdMotion",
    "demand-response": "DemandResponse",
    "equilibrium-price": "EquilibriumPrice",
    "flocking-graphon": "flocking_graphon",
    "four-rooms": "FourRooms",
    "garnet": "Garnet",
    "health": "Health",
    "investment-graphon": "investment_graphon",
    "irrational-split": "irrational_split",
    "kinetic-congestion": "KineticCongestion",
    "lasry-lions-chain": "LasryLionsChain",
    "left-right": "LeftRight",
    "linear-quadratic": "LinearQuadratic",
    "malware": "Malware",
    "maze": "Maze",
    "multiple-equilibria": "MultipleEquilibria",
    "predator-prey": "predator_prey",
    "random-linear": "RandomLinear",
    "rock-paper-scissors": "RockPaperScissors",
    "sis-graphon": "sis_graphon",
    "stationary-four-rooms": "StationaryFourRooms",
    "susceptible-infected": "SusceptibleInfected",
    "team-rps": "team_rps",
    "two-nodes": "two_nodes",
}


def names() -> list[str]:
    """The names that `make` takes."""
    return list(_CLASSES)


def game_class(name: str) -> Any:
    """The class of a catalogue game; or for one of several parts, the function that makes it."""
    require_known([name], _CLASSES, "game")
    return getattr(importlib.import_module(f"populax._src.games.{name.replace('-', '_')}"), _CLASSES[name])


def make(name: str, /, **parameters: Any) -> px.Game:
    """A catalogue game, with any of its parameters changed."""
    return with_parameters(game_class(name), parameters)
