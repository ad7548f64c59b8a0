"""Draws the manual's pictures, each with a result's own `plot`. `make pictures NAMES=roads` draws some."""

import runpy
import sys
from pathlib import Path

from PIL import Image

import populax as px

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"
commute, epidemic = (runpy.run_path(EXAMPLES / f"{name}.py") for name in ("commute", "epidemic"))
Epidemic, make = epidemic["Epidemic"], px.games.make


def eliminate():
    models = px.games.model_class("infection")
    return px.learn.eliminate(models, models[10], tol=0.01)


def simulate():
    return px.simulate(Epidemic(), px.solve(Epidemic(), temperature=0.1), agents=200)


RESULTS = {
    "commute": lambda: px.solve(commute["Commute"](size=10)),
    "contests": lambda: px.learn.team_game(make("battlefield"), iterations=400).evaluation,
    "design": lambda: px.design(
        Epidemic(), epidemic["welfare"], ["subsidy"], {"subsidy": (0, 0.45)}, temperature=0.1
    ),
    "elimination": eliminate,
    "independent-learning": lambda: px.learn.independent(make("health"), trials=20, steps=5000),
    "online-learning": lambda: px.learn.graphon(make("sis-graphon", labels=10), temperature=0.3),
    "populations": lambda: px.solve(make("sis-graphon", labels=30), temperature=0.1),
    "roads": lambda: px.roads(EXAMPLES / "braess_links.csv", EXAMPLES / "braess_trips.csv"),
    "simulating": simulate,
    "solving": lambda: px.solve(make("beach-bar", size=20, horizon=10)),
    "start": lambda: px.solve(make("susceptible-infected", horizon=20)),
    "team-learning": lambda: px.learn.team(make("demand-response")),
    "teams": lambda: px.price_of_anarchy(make("malware", horizon=20)),
}

for name in sys.argv[1:] or RESULTS:
    RESULTS[name]().plot(path := HERE / f"{name}.png")
    with Image.open(path) as picture:
        picture.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
            path, optimize=True
        )
