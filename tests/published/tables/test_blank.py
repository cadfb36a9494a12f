import csv

import pytest

import elsewhere as ew
from elsewhere.data.grid import read_grids
from elsewhere.errors import FileError, UsageError
from elsewhere.published.matching import match
from elsewhere.published.sheet import write_blank
from elsewhere.summaries.terms import Band, Flag, Hinge, Level, Missing, Square, Value
from tests.published.typed import exactly, internal, ranges

TERMS = (
    Value("age"),
    Flag("female"),
    Square("age", 62),
    Band("age", 40, 65),
    Level("smoking", "Never"),
    Missing("bmi"),
)
VERSION_1 = """\
"Elsewhere table, version 1",,,
feature,statistic,cases,non-cases
N,count,100,300
age,mean,70.1,60.0
age,sd,9.4,11.5
40 <= age < 65,count,30,180
female,count,45,105
smoking = Never,count,<10,150
bmi is missing,count,,
"""


@pytest.mark.parametrize("name", ["request.csv", "request.xlsx"])
def test_the_empty_table_has_the_lines_of_version_1(tmp_path, name):
    write_blank(ew.Request("y", TERMS), tmp_path / name)
    [grid] = read_grids(tmp_path / name)
    expected = list(csv.reader(VERSION_1.splitlines()))
    assert grid.rows[: len(expected)] == expected[:2] + [[*row[:2], "", ""] for row in expected[2:]]
    with pytest.raises(FileError, match="No statistics"):
        ew.read_summary(tmp_path / name)


def test_a_filled_table_needs_no_options(tmp_path):
    (tmp_path / "site.csv").write_text(VERSION_1)
    summary = match(ew.read_summary(tmp_path / "site.csv"), internal())
    found = ranges(summary)
    assert (summary.size, summary.outcome_rate.low, len(found)) == (400, 0.25, 10)
    assert found["age among non-cases"] == pytest.approx((59.95, 60.05))
    assert found["40 <= age < 65 among cases"] == exactly(0.3)
    assert found["smoking = Never among cases"] == (0, 0.09)


def test_a_table_of_everyone_with_awkward_names(tmp_path):
    names = ["mean_bp", "age_sd", "total", "unknown", "platelet count", "1002", "=risk", "no"]
    terms = [Value(name) for name in names]
    write_blank(ew.Request("y", tuple(terms), by_outcome=False), tmp_path / "site.csv")
    text = (tmp_path / "site.csv").read_text().replace('""', "")
    text = text.replace("N,count,", "N,count,200").replace("y,count,", "y,count,30").replace("mean,", "mean,2.0")
    (tmp_path / "site.csv").write_text(text)
    summary = match(ew.read_summary(tmp_path / "site.csv"), internal(**dict.fromkeys(names, (1.5, 2.5))))
    assert ranges(summary) == dict.fromkeys(names, (1.95, 2.05))
    assert (summary.size, summary.outcome_rate.low) == (200, 0.15)


def test_a_later_version_is_refused(tmp_path):
    (tmp_path / "site.csv").write_text(VERSION_1.replace("version 1", "version 2"))
    with pytest.raises(FileError, match="version 2"):
        ew.read_summary(tmp_path / "site.csv")


def test_a_term_that_nobody_can_work_out_by_hand(tmp_path):
    with pytest.raises(UsageError, match="table1"):
        write_blank(ew.Request("y", (Hinge("age", 60),)), tmp_path / "request.xlsx")
    assert not list(tmp_path.iterdir())
