import json
import multiprocessing
import os
import pickle
import signal
import sys
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor

import jax
import numpy as np
import psutil
import pytest
import xarray
from distributed import Client, LocalCluster
from typer.testing import CliRunner

import populax as px
from populax._src.cli.app import app
from populax._src.sweeps.shipping import packed
from tests.models import Epidemic
from tests.sweeps.common import GRID

MODEL = """
import dataclasses
import numpy as np
import populax as px
from neighbour import toll

class Base(px.Game):
    weights: np.ndarray = np.array([0.0, 0.1])
    horizon: int = 2
    states = actions = 2
    initial = (0.5, 0.5)

    def transition(self, t, state, action, field):
        return px.Outcomes(action, 1.0)

    def reward(self, t, state, action, field):
        return self.weights[state] - field.states[state]

class Taxed(Base):
    tax: float
    discount = 0.9

    @property
    def horizon(self):
        return 3

    def reward(self, t, state, action, field):
        return super().reward(t, state, action, field) - toll(self.tax, state)

class Built(Base):
    def __init__(self, weight):
        self.weights = np.array([0, weight])
"""


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A module that no other process can import."""
    (tmp_path / "own_model.py").write_text(MODEL)
    (tmp_path / "neighbour.py").write_text("def toll(tax, state):\n    return tax * state\n")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        module = __import__("own_model")
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield module
    for name in ("own_model", "own_model_model", "neighbour"):
        sys.modules.pop(name, None)


def test_a_users_classes_travel_whole(model):
    games = [model.Taxed(tax=0.25), model.Built(0.5)]
    for game, copy in zip(games, pickle.loads(packed(games)), strict=True):
        assert type(copy) is not type(game)
        assert repr(copy) == repr(game)
        np.testing.assert_equal(jax.tree.leaves(copy), jax.tree.leaves(game))
        assert px.evaluate(copy, "uniform").value == px.evaluate(game, "uniform").value


def test_a_dask_cluster_gives_the_same_dataset_although_a_worker_is_killed(model, tmp_path):
    over, killed = {"tax": np.linspace(0, 1, 320)}, []
    settings = {"host": "127.0.0.1", "processes": True, "dashboard_address": None}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path,
            **settings,
        ) as cluster,
        Client(cluster) as client,
    ):
        workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
        sockets = [each for process in (psutil.Process(), *workers) for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}

        def kill_one(now):
            if now.iterations and not killed:
                killed.append(now.iterations)
                workers[0].send_signal(signal.SIGKILL)

        found = px.sweep(model.Taxed, over, executor=client.get_executor(), progress=kill_one)
        words = [f"{model.__file__}:Taxed", "--over", "tax=0,1", "--scheduler", cluster.scheduler_address]
        listed = json.loads(CliRunner().invoke(app, ["sweep", *words, "--json"]).stdout)
    assert 0 < killed[0] < 320
    xarray.testing.assert_identical(found, px.sweep(model.Taxed, over))
    assert listed["variables"]["value"] == found.value[[0, -1]].values.tolist()


def test_threads_give_the_same_dataset():
    with ThreadPoolExecutor(2) as pool:
        xarray.testing.assert_identical(px.sweep(Epidemic(), GRID, executor=pool), px.sweep(Epidemic(), GRID))


def test_the_points_of_a_broken_pool_have_failed():
    class Broken(Executor):
        def submit(self, *_):
            raise RuntimeError("no workers")

    with pytest.warns(px.ConvergenceWarning, match="21 failed.*no workers"):
        px.sweep(Epidemic(), GRID, executor=Broken())


def test_a_forking_pool_is_refused():
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool,
        pytest.raises(ValueError, match="spawn"),
    ):
        px.sweep(Epidemic(), GRID, executor=pool)
