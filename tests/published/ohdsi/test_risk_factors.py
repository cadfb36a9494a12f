"""Characterization 3, on simulated patients whose true figures are known."""

import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from elsewhere.errors import DataError, UsageError
from elsewhere.published.ohdsi.read import read_export
from tests.published.ohdsi.exports import SCORE, ends, figures, patients, read, risk_factors, write

MODES = ("CohortIncidence", "Efficient")


def joined(*exports):
    return {name: [row for tables in exports for row in tables[name]] for name in exports[0]}


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 999), st.sampled_from(MODES), st.sampled_from([0, 0.3]), st.sampled_from([0, 20]), st.booleans())
def test_every_range_holds_the_truth(tmp_path_factory, seed, mode, min_smd, min_count, some_left_out):
    outcome, covariates = patients(seed)
    at_risk = outcome | (np.arange(len(outcome)) >= (50 if some_left_out and mode != "Efficient" else 0))
    tables = risk_factors(outcome, covariates, mode=mode, min_smd=min_smd, min_count=min_count, at_risk=at_risk)
    summary = read(write(tmp_path_factory.mktemp("export"), **tables))
    assert (summary.size, summary.outcome_rate.low) == (at_risk.sum(), outcome.sum() / at_risk.sum())
    groups = {"all": at_risk, "cases": outcome, "non_cases": at_risk & ~outcome}
    for name, among, measure, low, high in figures(summary).select("id", "among", "measure", "low", "high").rows():
        values = covariates[int(name)][groups[among]]
        assert low - 1e-9 <= (values.std(ddof=1) if measure == "sd" else values.mean()) <= high + 1e-9
    for absent in summary.printed.absent:
        for name, values in covariates.items():
            if re.match(absent.pattern, str(name)) and figures(summary, name, absent.among).is_empty():
                assert values[groups[absent.among]].mean() <= absent.high
    assert set(figures(summary, SCORE)["among"]) == {"cases", "all" if mode == "Efficient" else "non_cases"}


def test_covariates_without_a_split_come_from_the_target(tmp_path):
    outcome, covariates = patients(0)
    alike = {5210: np.arange(len(outcome)) % 2 == 0}
    summary = read(write(tmp_path, **risk_factors(outcome, covariates | alike, min_smd=0.3)))
    assert figures(summary, 5210).select("among", "low").rows() == [("all", 0.5)]


def test_a_missing_row_is_rare_unless_its_id_is_a_hash(tmp_path):
    outcome, covariates = patients(0)
    summary = read(write(tmp_path, **risk_factors(outcome, covariates | {5714: outcome})))
    assert [(absent.among, absent.high) for absent in summary.printed.absent] == [("cases", 0.01), ("non_cases", 0.01)]
    assert [name for name in ("99210", "99714") if re.match(summary.printed.absent[0].pattern, name)] == ["99210"]
    assert ends(summary, 5714, "non_cases") == (0, 4 / (~outcome).sum())


def test_a_missing_row_says_nothing_where_no_count_is_zero(tmp_path):
    tables = risk_factors(*patients(0))
    rows = pl.DataFrame(tables["c_risk_factor_covariates"]).filter(
        pl.col("^.*sum_value$").ne(0).pipe(pl.all_horizontal)
    )
    assert read(write(tmp_path, **tables | {"c_risk_factor_covariates": rows})).printed.absent == ()


@pytest.mark.parametrize("mode", MODES)
def test_the_sizes_tell_the_mode_without_the_settings(tmp_path, mode):
    tables = {name: rows for name, rows in risk_factors(*patients(0), mode=mode).items() if "settings" not in name}
    summary = read(write(tmp_path, **tables) / "c_target_covariates.csv")
    assert (summary.size, summary.findings) == (600, ())


def test_choosing(tmp_path):
    people = [patients(seed, size=500 + seed) for seed in range(3)]
    first = risk_factors(*people[0])
    others = [risk_factors(~people[0][0], people[0][1], outcome_id=4, case=case) for case in (2, 3)]
    target_only = risk_factors(*people[1], cohort=2, case=4) | {name: [] for name in first if "risk" in name}
    write(tmp_path, **joined(first, *others, target_only, risk_factors(*people[2], database="b", run="beef")))
    for select, message in [
        ({}, "more than one cohort: 1, 2"),
        ({"cohort": 1}, "more than one outcome: 3, 4"),
        ({"cohort": 1, "outcome": 4}, r"setting: 2 \(365 days observed before, washout 2 days\), 3"),
        ({"cohort": 2, "outcome": 3}, "has no outcome '3'"),
    ]:
        with pytest.raises(UsageError, match=message):
            read_export(tmp_path, select)
    sites = read_export(tmp_path, {"cohort": 1, "outcome": 3})
    assert [(summary.site, summary.size) for summary in sites] == [("a", 500), ("b", 502)]
    assert read(tmp_path, database="a", cohort=1, outcome=4, setting=3).outcome_rate.low == (~people[0][0]).mean()
    whole = read(tmp_path, database="a", cohort=2)
    assert (whole.size, whole.outcome_rate, whole.printed.absent[0].among) == (501, None, "all")


def test_tables_of_only_a_header(tmp_path):
    tables = risk_factors(*patients(0))
    empty = {name: pl.DataFrame(rows).clear() for name, rows in tables.items() if "risk" in name or "case" in name}
    assert read(write(tmp_path, **tables | empty)).size == 600


def test_percentiles_that_feature_extraction_mixes_across_cohorts_are_left_out(tmp_path):
    tables = risk_factors(*patients(0))
    (row,) = tables["c_risk_factor_covariates_continuous"]
    rows = [row | {"covariate_id": score, "case_p_25_value": 1} for score in (1903, 1904, 1920)]
    summary = read(write(tmp_path, **tables | {"c_risk_factor_covariates_continuous": rows}))
    assert figures(summary, measure="quantile").select("id", "among", "at").rows() == [("1903", "cases", 0.25)]
    assert len(figures(summary, 1904)) == 4


def test_too_few_cases(tmp_path):
    outcome, covariates = patients(0)
    few = outcome & (np.cumsum(outcome) <= 4)
    with pytest.raises(DataError, match="no count from which the number of cases follows"):
        read(write(tmp_path, **risk_factors(few, covariates | {SCORE: covariates[SCORE] + 1})))


def test_a_sample_typed_to_its_columns(shared):
    summary = read(shared / "formats/characterization3_typed")
    assert (summary.size, summary.outcome_rate.low, summary.findings) == (418, 161 / 418, ())
    assert ends(summary, 8532001, "cases") == (137 / 161, 137 / 161)
    assert ends(summary, 8532001, "non_cases") == (237 / 257, 237 / 257)
