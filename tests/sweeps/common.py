import numpy as np
import xarray

import populax as px
from populax._src.nash.solve import solve

GRID = {"infection": np.linspace(0.3, 0.9, 7), "recovery": [0.1, 0.3, 0.5]}


def one_by_one(game, over, **options):
    """The sweep, as a plain loop over `px.solve`."""
    return px.sweep(game, over, run=lambda game: solve(game, **options))


def assert_same_as_alone(game, over, monkeypatch, **options):
    """A batch gives exactly what `px.solve` gives, and without calling it."""
    wanted = one_by_one(game, over, **options)
    with monkeypatch.context() as patch:
        patch.setattr("populax._src.nash.solve.read_problem", None)
        found = px.sweep(game, over, **options)
    xarray.testing.assert_equal(found, wanted)
    return found
