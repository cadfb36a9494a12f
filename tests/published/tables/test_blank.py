import csv
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from xlsxwriter import Workbook

import elsewhere as ew
from elsewhere.data.grid import read_grids
from elsewhere.errors import FileError, UsageError
from elsewhere.published.matching import match
from elsewhere.published.sheet import write_blank
from elsewhere.summaries.terms import Band, Flag, Hinge, Level, Missing, Square, Value
from tests.published.typed import exactly, internal, ranges
from tests.summaries.clinics import DICTIONARY, INTERNAL, SITE, described_request, table_1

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


def save_grid(rows, path):
    if Path(path).suffix == ".csv":
        with Path(path).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=";").writerows(rows)
    else:
        with Workbook(path) as workbook:
            sheet = workbook.add_worksheet()
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)


def asked_lines(request, path):
    request.save(path)
    return {tuple(row[:2]): row[-1] for row in read_grids(path)[0].rows[2:] if row[1]}


def filled_in(request, site, path):
    """As a person would, who has the site's rows."""
    request.save(path)
    rows = read_grids(path)[0].rows
    groups = {"all": site, "cases": site.filter(died=1), "non-cases": site.filter(died=0)}
    for row in (row for row in rows[2:] if row[1]):
        label, statistic = row[:2]
        for at, group in ((at, groups[name]) for at, name in enumerate(rows[1]) if name in groups):
            if statistic != "count":
                row[at] = f"{group[label].mean() if statistic == 'mean' else group[label].std():.3f}"
            elif label.endswith(" is missing"):
                row[at] = str(group[label.split()[0]].null_count())
            elif " = " in label:
                row[at] = str((group[label.split()[0]] == label.split()[-1]).sum())
            else:
                row[at] = str(len(group) if label == "N" else group[label].sum())
    save_grid(rows, path)
    return path


def test_a_person_is_asked_for_no_count_beyond_the_range_and_is_told_the_units(tmp_path):
    lines = asked_lines(described_request(), tmp_path / "sheet.xlsx")
    assert any(isinstance(term, Band) for term in described_request().terms)
    assert not any("<" in label or ">" in label for label, _ in lines)
    assert lines["creatinine", "sd"] == "Serum creatinine in mg/dL. The first result"
    assert "In those units, temperature is usually 36." in str(read_grids(tmp_path / "sheet.xlsx")[0].rows)


@pytest.mark.parametrize("cuts", [(65, 65), (50, 75)])
def test_the_evaluators_own_bands_are_asked_for(cuts, tmp_path):
    asked = table_1(terms=[Band("age", high=cuts[0]), Band("age", cuts[1])])
    labels = [label for label, _ in asked_lines(asked, tmp_path / "sheet.csv") if "<" in label or ">" in label]
    assert labels == [f"age < {cuts[0]}", f"age >= {cuts[1]}"]


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_the_dictionarys_words_are_not_read_as_figures_or_footnotes(name, tmp_path):
    awkward = {"(population)": "Values are median (IQR); n = 5000", "female": {"definition": "45 (12%)"}}
    described = filled_in(table_1(dictionary=DICTIONARY | awkward), SITE, tmp_path / name)
    plain = filled_in(table_1(), SITE, tmp_path / f"plain-{name}")
    assert ew.read_summary(described).table().equals(ew.read_summary(plain).table())
    result = ew.estimate(INTERNAL, described, outcome="died", predictions="p")
    assert not any(finding.code.startswith("unused") for finding in result.findings)
    assert {"age", "creatinine", "female", "smoking = never"} <= set(result.balance()["statistic"])


def test_the_columns_may_be_moved_about(tmp_path):
    path = filled_in(table_1(dictionary=DICTIONARY), SITE, tmp_path / "sheet.csv")
    save_grid([row[::-1] if any(row[1:]) else row for row in read_grids(path)[0].rows], tmp_path / "moved.csv")
    expected, found = (ew.read_summary(each).table() for each in (path, tmp_path / "moved.csv"))
    assert sorted(found.rows(), key=str) == sorted(expected.rows(), key=str)


def test_a_censored_request_asks_about_everyone_and_nothing_of_the_outcome(tmp_path):
    rows = INTERNAL.with_columns(years=np.random.default_rng(0).uniform(0.1, 9, len(INTERNAL)))
    asked = table_1(rows, time="years", horizon=5)
    assert not {"died", "years"} & {label for label, _ in asked_lines(asked, tmp_path / "sheet.csv")}
    sheet = filled_in(asked, SITE, tmp_path / "sheet.csv")
    assert read_grids(sheet)[0].rows[1] == ["feature", "statistic", "all"]
    result = ew.estimate(rows, sheet, outcome="died", time="years", horizon=5, predictions="p")
    assert "not_at_horizon" in {finding.code for finding in result.findings}
    assert result.table().filter(pl.col("metric") == "auroc")["verdict"].item() != "refused"
