"""The quirks of published TNTP files, on a network of our own."""

import re

import pytest

import populax as px

# The 10 trips from 1 to 2 share two parallel links, which cost 1 + x and 5. They may not cut through zone 3.
NETWORK = """\
<NUMBER OF ZONES> 3\t\t
<NUMBER OF NODES> 9
<FIRST THRU NODE> 4
<NUMBER OF LINKS> 5
<ORIGINAL HEADER>~ Init node\tTerm node ;
<END OF METADATA> and a remark

~\tinit_node\tterm_node\tcapacity\tlength\tfree_flow_time\tb\tpower\tspeed\ttoll\tlink_type\t;
\t1\t4\t1.49999e+006\t0\t0\t0.15\t4\t0\t0\t1\t;
\t4\t2\t1\t10\t1\t1\t1\t0\t0\t1\t;
\t4\t2\t1\t0\t5\t0\t0\t0\t100\t1\t;
\t4\t3\t1\t0\t0.25\t1\t0\t0\t0\t1\t;
\t3\t2\t1\t0\t0.5\t0\t4\t0\t0\t1;
"""
TRIPS = """\
<NUMBER OF ZONES> 3
<TOTAL OD FLOW> 20.0001
<END OF METADATA>

Origin \t1
    1 :      7.0;     2 :    10.0;
~ a remark
 3:2.5 ;
Origin 2

Origin 3
    2 : 0.5;
"""


@pytest.fixture
def solve(tmp_path):
    def solve(network=NETWORK, trips=TRIPS, suffix="tntp", **options):
        paths = tmp_path / f"net.{suffix}", tmp_path / f"trips.{suffix}"
        for path, text in zip(paths, (network, trips), strict=True):
            path.write_bytes(text.encode())
        return px.roads(*paths, **options)

    return solve


def as_sheet(text, separator):
    cells = [[f'"{cell}"' if ";" in cell else cell for cell in line.split("\t")] for line in text.split("\n")]
    return "\r\n".join(separator.join(row + [""] * (12 - len(row))) for row in cells)


SAVES = {
    "as published": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "spaces": lambda text: text.replace("\t", "  "),
    "no semicolons": lambda text: text.replace(";", ""),
    "lower case and a title": lambda text: "My town\n\n" + text.lower(),
    "sheet with tabs": lambda text: as_sheet(text, "\t"),
    "sheet with commas": lambda text: as_sheet(text, ","),
    "sheet with decimal commas": lambda text: as_sheet(re.sub(r"(\d)\.", r"\1,", text), ";"),
}


@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
def test_every_way_to_save_the_files_gives_the_same_flows(solve, save):
    result = solve(save(NETWORK), save(TRIPS), suffix="txt")
    assert result.flows == pytest.approx([12.5, 4, 6, 2.5, 0.5])
    assert (result.total_cost, result.demand) == pytest.approx((51.5, 20))


def test_the_weights_and_the_first_thru_node_change_the_routes(solve):
    assert solve(toll_weight=0.03, distance_weight=0.1).flows[1:3] == pytest.approx([6, 4])
    assert solve(first_thru_node=1).flows[4] == pytest.approx(10.5)


def test_another_column_is_not_taken_for_tolls(solve):
    with pytest.raises(px.DataError, match="no `toll` column"):
        solve(NETWORK.replace("toll\tlink_type", "critical_speed\tlanes"), toll_weight=1)


@pytest.mark.parametrize(
    ("network", "trips", "message"),
    [
        (TRIPS, NETWORK, "net.tntp, line 5: this is a trips file"),
        (NETWORK, NETWORK, "trips.tntp, line 4: this is a network file"),
        (NETWORK.replace("\t1\t10", "\t-1\t10"), TRIPS, "net.tntp, line 10: `capacity` is '-1'"),
        (NETWORK.replace("\t1\t10", "\t\t10"), TRIPS, "net.tntp, line 10: a link has 10 fields"),
        (NETWORK.replace("0.25", "inf"), TRIPS, "net.tntp, line 12: `free_flow_time` is 'inf'"),
        (NETWORK.replace("\t3\t2", "\t3\t2146237932"), TRIPS, "line 13: .* <NUMBER OF NODES> is 9"),
        (NETWORK.replace("LINKS> 5", "LINKS> 6"), TRIPS, "line 13: the file ends after 5 links, but line 4"),
        (NETWORK.replace("LINKS> 5", "LINKS> five"), TRIPS, "line 4: .* must be a finite number"),
        (NETWORK, TRIPS.replace("ZONES> 3", "ZONES> 4"), "trips.tntp, line 1: .* 4 here, and 3 in"),
        (NETWORK, TRIPS.replace("3:2", "4:2"), "trips.tntp, line 8: .* <NUMBER OF ZONES> is 3"),
        (NETWORK, TRIPS.replace("Origin 2", "Origin 4"), "trips.tntp, line 9: `origin` is 4"),
        (NETWORK, TRIPS.replace("2 : 0.5", "1 : 0.5"), "trips.tntp, line 12: no route .* from 3 to 1"),
        (NETWORK, TRIPS.replace("Origin \t1", ""), "trips.tntp, line 6: expected `Origin 1`"),
    ],
)
def test_a_fault_gives_its_file_and_line(solve, network, trips, message):
    with pytest.raises(px.DataError, match=message):
        solve(network, trips)


def test_a_file_that_is_cut_anywhere_is_refused(solve):
    for end in range(len(NETWORK) - len("1;\n") + 1):
        with pytest.raises(px.DataError, match=r"net\.tntp, line \d+"):
            solve(network=NETWORK[:end])
    for end in range(len(TRIPS) - len("5;\n") + 1):
        with pytest.raises(px.DataError, match=r"trips\.tntp, line \d+"):
            solve(trips=TRIPS[:end])
