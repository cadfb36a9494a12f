"""The report of an evaluation of a censored outcome."""

import numpy as np
import polars as pl
import pytest

import elsewhere as ew
from tests.report.pages import Page, patients

PLACE = pl.int_range(pl.len()).over("y")


def followed(censored):
    """Cases have the event by day 100, the first so many others are censored on day 50, and the rest reach day 700."""
    days = pl.when("y").then(1 + PLACE % 100).when(censored > PLACE).then(50).otherwise(700)
    return patients(1500).with_columns(days=days)


def evaluate(rows, **options):
    options = {"predictions": "p", "metrics": ["auroc", "observed_risk"]} | options
    return ew.evaluate(rows, outcome="y", time="days", horizon=365, **options)


def test_it_gives_true_counts_and_says_what_it_assumes(tmp_path):
    rows = followed(400).with_columns(late=(pl.col("days") == 50) & ~pl.col("y") & (PLACE < 30))
    result, cases = evaluate(rows, by="late", metrics=None), rows["y"].sum()
    page, risk = Page(result, tmp_path), result.table().filter(metric="observed_risk")["estimate"][0]
    assert page.row("Patients and", "All patients") == ["1,500", f"{cases}", f"{1500 - cases:,}", f"{risk:.1%}"]
    for words in (
        "1,500 patients",
        "follow-up of 365 as counted in “days”",
        "for 400 of the patients",
        "censoring is independent",
    ):
        assert words in page.section("Verdict")
    assert "not of a Cox model" in page.section("Methods")
    assert "Nobody in the subgroup is followed" in page.section("Findings")
    assert "Harrell's C" in page.section("All figures")


@pytest.mark.parametrize(("others", "said"), [(40, "for 60,"), (95, "for fewer than 11,"), (5, "for some,")])
def test_competing_events_are_counted_unless_that_gives_a_small_count(tmp_path, others, said):
    """Of 100 non-cases, so many reach the horizon, and the rest have a competing event."""
    rows = followed(0).filter(pl.col("y") | (PLACE < 100))
    competes = ~pl.col("y") & (others <= PLACE)
    rows = rows.with_columns(y=pl.col("y").cast(int) + 2 * competes, days=pl.when(competes).then(60).otherwise("days"))
    assert f"ruled out the outcome {said}" in Page(evaluate(rows, competing=2), tmp_path).section("Verdict")


def test_a_few_who_are_censored_cannot_be_counted(tmp_path):
    """They are all that parts two subgroups, and all that a band has besides its cases."""
    is_censored = ~pl.col("y") & (PLACE < 7)
    score = pl.when(is_censored | pl.col("y") & (PLACE < 40)).then(2).otherwise(pl.col("smoker").cast(int))
    rows = followed(7).with_columns(score=score, first=PLACE < 100, second=(PLACE < 100) & ~is_censored)
    page = Page(evaluate(rows, predictions=None, points="score", by=["first", "second"]), tmp_path)
    assert "for fewer than 11 of the patients" in page.text
    assert page.row("Patients and", "first = 1")[0] == "200"
    assert page.row("Patients and", "second = 1")[0] == "withheld"
    assert page.row("Observed risk by score", "2")[:2] == ["withheld", "40"]


def test_few_at_the_horizon_are_not_counted_and_no_ones_time_is_given(tmp_path):
    rows = followed(0).with_columns(days=np.append(np.full(1494, 287), np.full(6, 700)))
    result = evaluate(rows)
    assert "the 6 followed" in str(result) and "can serve is 280" in str(result)
    page = Page(result, tmp_path)
    assert "the few patients followed" in page.section("Findings")
    assert not {"6", "280.", "280", "287", "1,494"} & set(page.text.split())
