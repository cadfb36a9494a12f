"""Columns that can be read in more than one way are read alike by Python, the page and the R script."""

import re
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import polars as pl
import pytest

import elsewhere as ew
from elsewhere.cli.main import main
from elsewhere.summaries.dictionary import Description, Dictionary
from elsewhere.summaries.terms import Level, Missing, Value
from tests.answering.r_session import rscript
from tests.answering.random_sites import assert_same

SIZE = 240
OUTCOME = np.random.default_rng(0).integers(0, 2, SIZE)
AGES = np.arange(60.0, 101, 2)
# The cells, which are equally common, the level that is asked for, and the share of the cells that have it.
CATEGORIES = {
    "many codes and a word": ([*map(str, range(29)), "other"], "3", 1 / 30),
    "decimals and a word": (["1.5", "2.5", "3", "other"], "2.5", 1 / 4),
    "a graded scale": (["0", "1", "2", "3+"], "3+", 1 / 4),
    "a mark in doubt": (["1,234", "3"], "1,234", 1 / 2),
    "minus zero": (["-0", "0", "1", "2"], "0", 1 / 2),
    "minus zero beside a word": (["-0", "0", "1", "3+"], "-0", 1 / 4),
    "minus zero beside a decimal": (["-0", "-0.0", "0.5", "1"], "0", 1 / 2),
    "a decimal point beside a word": (["1.0", "2.0", "3+"], "1.0", 1 / 3),
    "accents apart in the rows": (["Cafe\u0301", "café", "CAFE\u0301", "cafe"], "café", 3 / 4),
    "accents apart in the request": (["Việt", "Viet", normalize("NFD", "VIỆT")], normalize("NFD", "việt"), 2 / 3),
}


def rows_of(cells, name="c"):
    return pl.DataFrame({"y": OUTCOME, name: np.resize(cells, SIZE)})


def answers(analyst, request, rows, mapping=None):
    """The exact summaries of Python, the page and R."""
    folder, options = analyst.folder, []
    analyst.open(request)
    analyst.set_rules(min_cell=0)
    path = analyst.choose(rows)
    if mapping:
        analyst.load_mapping(mapping)
        options = ["--mapping", mapping.name]
    request.save(folder / "request.R")
    done = rscript(folder, "request.R", path.name, "--min-cell", "0", *options)
    assert done.returncode == 0, done.stderr
    in_python = ew.summarize(path, request, mapping=mapping, min_cell=0)
    return in_python, analyst.summary(), ew.Summary.load(folder / "summary.json")


@pytest.mark.parametrize("case", CATEGORIES)
def test_a_category_is_read_as_levels(analyst, case):
    cells, level, share = CATEGORIES[case]
    in_python, *others = answers(analyst, ew.Request("y", (Level("c", level),), by_outcome=False), rows_of(cells))
    assert in_python.statistics[0].low == pytest.approx(share)
    for other in others:
        assert_same(other, replace(in_python, findings=()))  # Only Python sends notes on its reading.


def test_a_mapping_with_its_accents_apart_finds_columns_and_cells(analyst):
    text = "column,step,value,becomes\nc,name,Rökning,\nc,recode,Före,former\n"
    (mapping := analyst.folder / "m.csv").write_text(normalize("NFD", text), "utf-8")
    request = ew.Request("y", (Level("c", "former"),), by_outcome=False)
    for summary in answers(analyst, request, rows_of(["före", "never"], "Rökning"), mapping):
        assert summary.statistics[0].low == 0.5


def test_a_word_in_a_measurement_is_refused_though_only_gaps_are_counted(analyst):
    request = ew.Request("y", (Missing("c"),), dictionary=Dictionary({"c": Description("number", usual=(1, 2, 3))}))
    analyst.open(request)
    path = analyst.choose(rows_of(["1", "2", "3", "not done"]))
    assert not analyst.can_download and "“not done”" in analyst.text()
    with pytest.raises(ew.DataError, match="not done"):
        ew.summarize(path, request)
    request.save(analyst.folder / "request.R")
    done = rscript(analyst.folder, "request.R", path.name)
    assert done.returncode and "not done" in done.stderr


@pytest.mark.parametrize(
    ("step", "value", "cells", "noticed"),
    [
        ("divide", 7, [*(7 * AGES), 999], ["999"]),
        ("multiply", 12, [*(AGES / 12), 99], ["99"]),  # The evaluator has ages of 99, but in another unit.
        ("divide", 86_400_000, [*(86_400_000 * AGES), -1], ["-1"]),
        ("divide", 12, [*(12 * AGES), 999], []),  # 999 months are a usual age.
    ],
)
def test_a_code_for_missing_is_judged_in_the_sites_own_unit(analyst, step, value, cells, noticed):
    request = ew.Request("y", (Value("c"),), dictionary=Dictionary({"c": Description("number", usual=(60, 80, 100))}))
    (mapping := analyst.folder / "m.csv").write_text(f"column,step,value\nc,{step},{value}\n")
    in_python, _, _ = answers(analyst, request, rows_of(cells), mapping)
    assert [notice.subject for notice in in_python.notices] == noticed
    for sheet in (analyst.text(".sheet"), (analyst.folder / "summary-sign-off.txt").read_text("utf-8")):
        assert re.findall(r"It holds (\S+), apart", sheet) == noticed


def test_every_sign_off_sheet_lists_the_columns_that_look_unlike_the_evaluators(analyst, capsys):
    folder, described = analyst.folder, Description("category", levels={"never": 0.5, "former": 0.5})
    request = ew.Request("y", (Level("c", "former"),), dictionary=Dictionary({"c": described}))
    for other_level, is_listed in (("ex", True), ("former", False)):
        answers(analyst, request, rows_of(["never", other_level]))
        main(["summarize", f"{folder}/rows.csv", "--request", str(analyst.path), "-o", f"{folder}/own.json"])
        assert ("once the columns below are checked" in capsys.readouterr().err) == is_listed
        assert ("to confirm before signing" in analyst.text(".sheet")) == is_listed
        written = [(folder / name).read_text("utf-8") for name in ("own-sign-off.html", "summary-sign-off.txt")]
        for sheet in (analyst.text(".sheet"), *written):
            assert ("c: It holds values that the evaluator does not have" in sheet) == is_listed
