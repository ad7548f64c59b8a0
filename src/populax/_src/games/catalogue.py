"""The standard games by name."""

import importlib
from typing import Any

import populax as px
from populax._src.model.parameters import require_known, with_parameters

# A game's file is named as the game is, and is imported only when it is asked for.
_CLASSES = {
    "aiyagari": "Aiyagari",
    "beach-bar": "BeachBar",
    "building-evacuation": "BuildingEvacuation",
    "conservative-treasure-hunting": "ConservativeTreasureHunting",
    "crowd-modelling": "CrowdModelling",
    "crowd-modelling-2d": "CrowdModelling2D",
    "crowd-motion": "CrowdMotion",
    "demand-response": "DemandResponse",
    "equilibrium-price": "EquilibriumPrice",
    "four-rooms": "FourRooms",
    "garnet": "Garnet",
    "kinetic-congestion": "KineticCongestion",
    "lasry-lions-chain": "LasryLionsChain",
    "left-right": "LeftRight",
    "linear-quadratic": "LinearQuadratic",
    "malware": "Malware",
    "maze": "Maze",
    "multiple-equilibria": "MultipleEquilibria",
    "random-linear": "RandomLinear",
    "rock-paper-scissors": "RockPaperScissors",
    "stationary-four-rooms": "StationaryFourRooms",
    "susceptible-infected": "SusceptibleInfected",
}


def names() -> list[str]:
    """The names that `make` takes."""
    return list(_CLASSES)


def game_class(name: str) -> type[px.Game]:
    """The class of a catalogue game."""
    require_known([name], _CLASSES, "game")
    return getattr(importlib.import_module(f"populax._src.games.{name.replace('-', '_')}"), _CLASSES[name])


def make(name: str, /, **parameters: Any) -> px.Game:
    """A catalogue game, with any of its parameters changed."""
    return with_parameters(game_class(name), parameters)
