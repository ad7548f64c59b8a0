"""A table means the same however it was saved, or the error says where and why."""

import numpy as np
import pandas
import pytest

from populax import DataError
from populax._src.readers.tables import read_table

REQUIRED, OPTIONAL = {"from": ["source"], "to": ["target"]}, {"free flow time": ["time"]}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / "t.csv", REQUIRED, OPTIONAL, **options)

    return read


def assert_is_the_table(table):
    assert (table.text("from"), table.text("to")) == (["NA", "007"], ["b", "c"])
    assert table.numbers("free flow time").tolist() == [0.5, 1234]


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("from,to,time\nNA,b,0.5\n007,c,1234", [2, 3]),
        ("\ufeffFrom;TO;Free_Flow-Time (min)\r\nNA;b;0,5\r\n;;\r\n007;c;1.234\r\n", [2, 4]),
        ("Roads from here to there\n\nsep=,\ntime\ttarget\tsource\t\n.5\tb\tNA\t\n1 234\tc\t007\t\n", [5, 6]),
        ('from, to, note, time\r"NA", b,"two\nlines", 0.5\r# a remark\r007 , c,, "1,234"\r', [2, 5]),
        ("from to time\n NA   b 5e-1\n007\tc 1234.0 \n", [2, 3]),
    ],
)
def test_the_ways_to_save_a_table_agree(read, content, lines):
    assert_is_the_table(table := read(content))
    assert table.lines == lines


@pytest.mark.parametrize("separator", [",", ";", "\t", "  ", ", "])
def test_columns_may_go_by_position(read, separator):
    content = "# my own, small graph\nNA|b|0.5\n# x|y|1\n#z\n007|c|1234\n".replace("|", separator)
    assert_is_the_table(read(content, by_position=True))


def test_a_frame_or_a_dict_is_a_table():
    columns = {"Source": ["NA", None, "007"], "to": ["b", None, "c"], "time": [0.5, np.nan, 1234]}
    for source in (columns, pandas.DataFrame(columns), pandas.DataFrame(columns).set_index("to")):
        assert_is_the_table(table := read_table(source, REQUIRED, OPTIONAL))
        assert "row 2: why" in str(table.error(1, "why"))
    assert read_table({"from": [1.0], "to": [1.234]}, REQUIRED).cells == {"from": ["1"], "to": ["1.234"]}


def test_defaults_fill_gaps_and_other_columns_are_kept(read):
    table = read("from,to,ill,-1,1\n#1,b,,2.0,3\nb,c,4,5,6")
    assert table.text("from") == ["#1", "b"]
    assert table.numbers("free flow time", default=7).tolist() == [7, 7]
    np.testing.assert_array_equal(table.numbers("ill", default=np.nan), [np.nan, 4])
    assert table.integers("-1").tolist() == [2, 5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv is empty"),
        ("from,to,time\n", "no rows"),
        ("Title\nfrom,time\na,1", "line 2: no column is named `to` or `target`"),
        ("from,to,Time,TIME\na,b,1,2", "2 columns are named like"),
        ("from,to,time\na,b,1\nb,c,0,5", "line 3: this row has 4 cells"),
        ("from,to,time\na,b,1\nb,c", "line 3: `free flow time` is empty"),
        ("from,to,time\na,b,3 min", "line 2: .* '3 min', and must be a finite number"),
        ("from,to,time\na,b,nan", "line 2: .* must be a finite number"),
        ("from,to,time\na,b,-1", "line 2: .* must be 0 or more"),
        ("from,to,time\na,b,1.5", "line 2: .* must be a whole number"),
        ("from;to;time\na;b;1,234", "line 2: .* may mean 1234 or 1.234"),
        ("from;to;time\na;b;1.234", "line 2: .* may mean 1.234 or 1234"),
        ("from,to,time\nK\xf6ln,b,1".encode("cp1252"), "line 2: this is not UTF-8"),
    ],
)
def test_a_fault_is_placed_and_named(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content).integers("free flow time", least=0)
