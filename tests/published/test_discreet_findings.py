"""What a report may say of a table's rows: which row and why, but no cell, small count or internal value."""

import numpy as np
import pytest

import elsewhere as ew
from elsewhere.findings.catalogue import discreet
from elsewhere.published.matching import match
from tests.published.ohdsi.exports import characterization, patients, write
from tests.published.typed import internal, matched, read, said

START = "|Overall (N=200)\nFemale, n (%)|80 (40.0)\n"


def shown(summary, code):
    return " ".join(discreet(finding, 11).message for finding in summary.findings if finding.code == code)


@pytest.mark.parametrize(
    ("label", "cell", "code", "why"),
    [
        ("Diabetes, n (%)", "3 (0.5)", "contradiction", "contradict each other"),
        ("Diabetes, n (%)", "3 (2.0)", "assumed_reading", "as if some people had no value"),
        ("Diabetes", "3 or 4", "unused_row", "no clear share"),
        ("Age, mean (SD)", "61.0 (-3.0)", "unused_figure", "contradict each other"),
        ("Age, mean (SD)", "61.0 (300.0)", "unused_figure", "impossible for the range"),
        ("Age, mean (SD)", "61.0 (0.8)", "unused_figure", "looks like a standard error"),
        ("Age, mean (SD)", "744 (140)", "unit_change", "change of unit"),
    ],
)
def test_the_row_is_named_and_its_figures_are_not(tmp_path, label, cell, code, why):
    summary = matched(tmp_path, f"{START}{label}|{cell}\nBMI, mean (SD)|27.0 (4.0)")
    assert any(map(str.isdigit, said(summary, code)))
    assert repr(label) in shown(summary, code)
    assert why in shown(summary, code)
    assert not any(map(str.isdigit, shown(summary, code)))


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("Diabetis, n (%)|3 (1.5)", "unused_row"),
        ("Age, geometric mean|60.0", "unused_row"),
        ("Age|61 (52-70)", "assumed_reading"),
    ],
)
def test_a_reason_that_quotes_nothing_is_shown_whole(tmp_path, line, code):
    summary = matched(tmp_path, f"{START}{line}\nBMI, mean (SD)|27.0 (4.0)")
    assert [finding.message for finding in summary.findings if finding.code == code] == [shown(summary, code)]


@pytest.mark.parametrize(
    ("changes", "lines", "secret"),
    [
        ({"smoking": ("Never", "Pipe since 1961")}, "Smoking, n (%)|\n  Daily|50 (25.0)", "Pipe"),
        ({"smoking": ("Never", "never.")}, "Smoking, n (%)|\n  Never|50 (25.0)", "never."),
        ({"bmi": (21.5, 30.2, 27.1, "ask Dr Jones")}, "BMI, mean (SD)|27.0 (4.0)", "Jones"),
    ],
)
def test_the_internal_cells_are_not_quoted(tmp_path, changes, lines, secret):
    as_text = {name: tuple(map(str, cells)) for name, cells in changes.items()}
    summary = matched(tmp_path, START + lines, internal(**as_text))
    assert secret in said(summary, "unused_row")
    assert secret not in shown(summary, "unused_row")
    assert f"column {next(iter(changes))!r}" in shown(summary, "unused_row")


def test_a_saved_table_still_names_the_row(tmp_path):
    read(tmp_path, f"{START}Diabetes, n (%)|3 (0.5)").save(tmp_path / "saved.json")
    summary = match(ew.read_summary(tmp_path / "saved.json"), internal())
    assert shown(summary, "contradiction").startswith("Row 'Diabetes, n (%)' is not used")


def test_small_groups_are_not_counted(tmp_path):
    text = "|Overall (N=200)|Died|Alive (n=190)\nFemale, n/N|80/200|3/7|75/190"
    summary = read(tmp_path, text, cases="Died")
    assert "7 people" in said(summary, "size_not_given")
    assert "fewer than 11 people" in shown(summary, "size_not_given")
    assert "7 + 190" in said(summary, "contradiction")
    assert shown(summary, "contradiction") == "The table's two groups hold fewer people than its total."


@pytest.mark.parametrize(("earlier", "words"), [(6, "Some people had"), (100, "100 of 600 people had")])
def test_few_people_with_an_earlier_outcome_are_not_counted(tmp_path, earlier, words):
    outcome, covariates = patients(0)
    groups = {
        (2, "Cases", 3, 0): outcome,
        (1, "Target", 0, 0): np.full(len(outcome), True),
        (2, "Exclude", 3, 0): ~outcome & (np.cumsum(~outcome) <= earlier),
    }
    summary = ew.read_summary(write(tmp_path / "leeds", **characterization(groups, covariates)))
    assert shown(summary, "earlier_outcome").startswith(words)
