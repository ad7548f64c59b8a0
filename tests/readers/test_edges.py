import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import populax as px

PAIRS = [(1, 2), (2, 3), (3, 1), (10, 3)]
PEOPLE = {1: "Ann", 2: "Bo", 3: "NA", 10: "Zoë"}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("edges") / "edges.csv"

    def read(text, **options):
        """The edges by name, with their weights."""
        path.write_bytes(text.encode())
        fit = px.graphons.fit(path, 1, **options)
        pairs = map(tuple, fit.nodes[fit.edges].tolist())
        return set(pairs) if fit.weights is None else dict(zip(pairs, fit.weights, strict=True))

    return read


@given(
    separator=st.sampled_from([",", ", ", ";", "\t", " ", "   "]),
    header=st.sampled_from([None, ("source", "target"), ("FROM", "To"), ("node1", "node2"), ("id_1", "id_2")]),
    names=st.sampled_from([str, PEOPLE.get, lambda node: f'"{PEOPLE[node]}"', lambda node: f"{node}.0"]),
    above=st.sampled_from(["", "\ufeff", "# a comment, with; separators\n\n"]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n", "\n# more\n"]),
    more=st.sampled_from([[], [(2, 1)], [(1, 2), (3, 3)]]),
)
def test_a_list_gives_one_graph_however_it_is_saved(read, separator, header, names, above, newline, more):
    rows = [*([header] if header else []), *(map(names, pair) for pair in PAIRS + more)]
    shown = PEOPLE.get if names(1).strip('"') == "Ann" else int
    expected = {tuple(sorted(map(shown, pair))) for pair in PAIRS}
    assert read(above + newline.join(map(separator.join, rows))) == expected


@pytest.mark.parametrize(
    "text",
    [
        "# Directed graph\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n",
        "My network\nx y\n1 2\n2 3\n",
        "Friendships\nfriend,other\n1,2\n2,3\n",
        "Friendships,\n2024 survey,\nfriend,other\n1,2\n2,3\n",
        ",source,target\n0,1,2\n1,2,3\n",
        "Target,Type,Source\n2,Undirected,1\n3,Undirected,2\n",
        f"{1:.18e} {2:.18e}\n{2:.18e} {3:.18e}\n",
        "% sym unweighted\n% 2 3 3\n1 2\n2 3\n",
        "1 2 # old friends\n2 3\n",
        "source,target\n1,2  # old friends\n2,3\n",
        "1 2 {}\n2 3 {'since': 1999}\n",
        "1,2,friend\n2,3,foe\n",
        "source target\n# old\n1 2\n# and the newer ones\n#no space here\n2 3\n",
        "source,target\n1,2\n#3,4\n#left out,for now\n2,3\n",
        "1,2\n#3,4\n2,3\n",
        "1.000 2.000\n2.000 3.000\n",
        "1,00;2,00\n2,00;3,00\n",
    ],
)
def test_what_other_programs_write_is_read(read, text):
    assert read(text) == {(1, 2), (2, 3)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("New York,Los Angeles\nLos Angeles,C#\n", {("Los Angeles", "New York"), ("C#", "Los Angeles")}),
        ("ann,#cats\nann,Room #3\n", {("#cats", "ann"), ("Room #3", "ann")}),
        ("ann,#cats\n#cats,bo\n#ann,bo\n", {("#cats", "ann"), ("#cats", "bo")}),
        ("source,target\n#cats,ann\n#dogs,ann\n", {("#cats", "ann"), ("#dogs", "ann")}),
        ("node1,node2\nnode2,node3\n", {("node1", "node2"), ("node2", "node3")}),
        ("1.1 1.10\n1.10 1.2\n", {("1.1", "1.10"), ("1.10", "1.2")}),
        ("9007199254740993 9007199254740992\n", {(2**53, 2**53 + 1)}),
    ],
)
def test_names_are_kept_apart(read, text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("a b 0.5\nb c 2\nb a 0.5\nc a 0\n", True),
        ("a b {'weight': 0.5}\nb c {'weight': np.int64(2)}\n", True),
        ("a b {'since': 1999, 'kind': 'x', 'weight': 0.5}\nb c {'weight': 2, 'since': 2001}\n", True),
        ("who;whom;how much\na;b;0,5\nb;c;2\n", True),
        ("source,target,year,Weight\na,b,1999,0.5\nb,c,2001,2\n", True),
        ("source,target,weight,calls\na,b,1,0.5\nb,c,1,2\n", "calls"),
    ],
)
def test_weights_are_used_on_request(read, text, weights):
    assert read(text, weights=weights) == {("a", "b"): 0.5, ("b", "c"): 2}


@pytest.mark.parametrize("mark", [",", ".", "'", " ", "\N{NARROW NO-BREAK SPACE}"])
def test_node_numbers_may_have_thousands_separators(read, mark):
    text = "1_000;2_500_000\n1;1000\n1_000;7\n".replace("_", mark)
    assert read(text) == {(1000, 2_500_000), (1, 1000), (7, 1000)}


def test_the_caller_settles_a_line_that_may_be_a_header(read):
    text = "tutor,pupil\nann,bo\nbo,cy\n"
    with pytest.raises(ValueError, match="line 1: 'tutor' and 'pupil' appear on no other line"):
        read(text)
    assert read(text, header=False) - read(text, header=True) == {("pupil", "tutor")}


def test_a_doubtful_name_is_pointed_out(read):
    with pytest.warns(UserWarning, match="line 2: 'BO' is taken for another node than 'bo'"):
        read("ann,bo\nann,BO\n")
    with pytest.warns(UserWarning, match="line 21: 'Total' is taken for a node"):
        read("".join(f"{node},{node + 1}\n" for node in np.arange(20)) + "Total,20\n")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("# signed\n1,2,1\n\n2,3,-1\n", {}, "line 4: the weight -1 is negative"),
        ("1,2,1\n2,3,-1\n", {"weights": True}, "line 2: the weight -1 is negative"),
        ("1,2,1\n2,3,nan\n", {"weights": True}, "line 2: .* finite"),
        ("1,2,1\n2,3,\n", {"weights": True}, "line 2: `weight` is empty"),
        ("1,2,1\n2,3,1\n2,1,4\n", {"weights": True}, "line 3: this edge has the weight 4, and .* line 1"),
        ("1,2\n2,3\n", {"weights": True}, "no column of weights"),
        ("1,2\n2,3\n4\n", {}, "line 3: `target` is empty"),
        ("Boston Albany\nAlbany Troy\nNew York Troy\n", {}, "line 3: .* another number of cells"),
        ("0,1,0,0,1\n1,0,1,0,0\n0,1,0,1,0\n0,0,1,0,1\n1,0,0,1,0\n", {}, "line 1: .* too many columns"),
        ("ann,\nann,bo\nbo,cy\n", {}, "line 1: `target` is empty"),
        (",who,whom\n0,5,6\n1,6,7\n", {}, "line 1: the first column has no heading"),
        ("1,2\n2,NA\n", {}, "line 2: 'NA' marks a missing node"),
        ("1,2\n#N/A,3\n", {}, "line 2: '#N/A' marks a missing node"),
        ("#N/A,3\n1,2\n", {}, "line 1: '#N/A' marks a missing node"),
        ("source,target\nann,bo\nbo,#REF!\n", {}, "line 3: '#REF!' marks a missing node"),
        ("ann,bo\n#cats,ann\nbo,cy\n", {}, "line 2: '#cats' may start a comment or name a node"),
        ("source,target\n", {}, "no rows"),
        ("\n", {}, "is empty"),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)
