"""Every parser of ours, fed damaged input, gives an answer or a `ValueError`, and never anything else."""

import functools
import warnings

import jax
import numpy as np
import pytest

import populax as px
from populax._src.cli.values import read_assignments
from populax._src.elimination.candidates import Candidates
from populax._src.elimination.logs import Log
from populax._src.inverse.observed import read_observed
from populax._src.model.layout import read_layout
from tests.models import Epidemic
from tests.readers.test_tntp import NETWORK, TRIPS

LINKS = "from,to,capacity,free_flow_time,b,power\na,b,10,1.5,0.15,4\nb,c,5,2,1,1\na,c,2.5,4,0.15,4\n"
DEMAND = "origin,destination,demand\na,c,6\nb,c,1.5\n"
EDGES = "source,target,weight\n1,2,0.5\n2,3,1\n3,1,2\n3,4,1\n"
LOG = "episode,time,state,action,reward\n1,0,ill,go out,-1\n1,1,healthy,stay in,-0.5\n"
LOG += "2,0,ill,go out,-1\n2,1,ill,go out,-1\n"
WIDE = "time,healthy,ill\n0,40,60\n1,55,45\n2,61,39\n"
LONG = "time,state,count\n0,healthy,40\n0,ill,60\n2,healthy,61\n2,ill,39\n"
DEBRIS = [
    *(bytes([byte]) for byte in b"\n\r\t ,;:\"'#-.~<>0\x00\xff"),
    *(
        b"",
        b"nan",
        b"inf",
        b"-1",
        b"1e999",
        b"1e18",
        b"9" * 30,
        b"\xc2\xb2",
        b"\xef\xbb\xbf",
        b"Origin",
        b"{",
        b"a",
    ),
]
TRIES = 250


def damaged(text, random):
    """Up to three cuts, repeats and insertions."""
    content = text.encode()
    for _ in range(random.integers(1, 4)):
        start = random.integers(len(content) + 1)
        end = start + random.choice([0, 0, 1, 1, 2, 5, 30, 1000])
        piece = content[start:end] * 2 if random.random() < 0.15 else DEBRIS[random.integers(len(DEBRIS))]
        content = content[:start] + piece + content[end:]
    return content


@functools.cache
def candidates():
    with jax.enable_x64(True):
        return Candidates(px.ModelClass.grid(Epidemic(horizon=2), infection=[0.5, 0.8]))


def read_log(path):
    with jax.enable_x64(True):
        return Log(path, candidates(), "uniform")


def as_text(parse):
    return lambda path: parse(path.read_text(errors="replace"))


ROADS = functools.partial(px.roads, max_iterations=2)
OBSERVED = functools.partial(read_observed, layout=read_layout(Epidemic(horizon=2)))
PARSERS = {
    "tntp": (ROADS, NETWORK, TRIPS),
    "road tables": (ROADS, LINKS, DEMAND),
    "edges": (functools.partial(px.graphons.fit, blocks=1, weights=True), EDGES),
    "bare edges": (functools.partial(px.graphons.fit, blocks=1), "# a graph\n1 2\n2 3\n3 1\n"),
    "log": (read_log, LOG),
    "wide counts": (OBSERVED, WIDE),
    "long counts": (OBSERVED, LONG),
    "map": (as_text(lambda text: px.games.make("battlefield", map=text)), "T..B/.#../B.R./R..."),
    "assignment": (as_text(lambda text: read_assignments([text])), "initial=[0.5, {'a': (1, None)}]"),
    "graphon": (as_text(px.graphons.make), "cutoff-power-law:0.5,0.1"),
}


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input_never_gives_a_traceback(name, tmp_path):
    (parse, *texts), random = PARSERS[name], np.random.default_rng(0)
    paths, refused = [tmp_path / f"{number}.txt" for number in range(len(texts))], 0
    warnings.simplefilter("ignore", UserWarning)
    for attempt in range(TRIES + 1):
        for number, (path, text) in enumerate(zip(paths, texts, strict=True)):
            path.write_bytes(
                damaged(text, random) if attempt and attempt % len(texts) == number else text.encode()
            )
        try:
            parse(*paths)
        except ValueError as error:
            assert attempt, "The sound input must be read."
            assert isinstance(error, px.DataError) or len(texts[0].splitlines()) == 1, paths[0].read_bytes()  # noqa: PT017
            refused += 1
    assert TRIES / 10 < refused < TRIES


def test_a_result_file_that_is_cut_anywhere_is_refused(tmp_path):
    px.evaluate(Epidemic(horizon=2), "uniform").save(path := tmp_path / "run.nc")
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for length in random.integers(len(whole) - 1, size=20):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="damaged"):
            px.load(path)
