import json
import os
import subprocess
import sys

import pytest

from populax._src.cli import cache

MODEL = """
import populax as px

def game():
    return px.TabularGame([[[1.0], [1.0]]], lambda t, field: {} - field.joint, [1.0], 1)
"""
COUNTING = """
import atexit, sys
from populax._src.cli import app, cache, common

def counted(use_cache=common.use_cache):
    use_cache()
    import jax
    misses = []
    jax.monitoring.register_event_listener(lambda event, **_: misses.append(event.endswith("cache_misses")))
    atexit.register(lambda: print(sum(misses), file=sys.stderr))

common.use_cache = counted
app.main()
"""


def test_a_second_run_compiles_nothing_and_an_edited_model_is_never_stale(tmp_path):
    def solve(pay):
        (tmp_path / "model.py").write_text(MODEL.format(pay))
        command = [sys.executable, "-c", COUNTING, "solve", str(tmp_path / "model.py:game"), "--json"]
        done = subprocess.run(
            command, capture_output=True, env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)}, check=True
        )
        return json.loads(done.stdout)["value"], int(done.stderr) > 0

    assert [solve(1.0), solve(1.0), solve(2.0)] == [(0.5, True), (0.5, False), (1.5, True)]
    assert (tmp_path / "populax").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(("mode", "is_used"), [(0o700, True), (0o777, False), (0o750, False)])
def test_only_a_private_folder_is_used(mode, is_used, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"XDG_CACHE_HOME": str(tmp_path)})
    monkeypatch.delitem(sys.modules, "jax")
    (tmp_path / "populax").mkdir()
    (tmp_path / "populax").chmod(mode)
    cache.use_cache()
    assert ("JAX_COMPILATION_CACHE_MAX_SIZE" in os.environ) is is_used
