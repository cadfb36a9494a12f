"""Estimates for a censored outcome, at simulated sites that lose over half of their patients before the horizon."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import elsewhere as ew
from benchmarks.accuracy import scoring, simulated, tables
from benchmarks.accuracy.arms import ARMS
from benchmarks.accuracy.simulated import HORIZON, ROLES, SITE, patients, survey
from elsewhere.summaries.terms import Square, Value
from tests.report.pages import Page

MODEL = {"predictions": "p", **ROLES}
METRICS = [
    "auroc",
    "brier",
    "scaled_brier_observed",
    "calibration_in_the_large",
    "calibration_slope",
    "net_benefit@0.3",
]
INTERNAL = patients(5000, np.random.default_rng(0))
ROWS = patients(4000, np.random.default_rng(1), **SITE, loss=0.25)
REQUEST = ew.request(INTERNAL, **MODEL)
SUMMARY = ew.summarize(ROWS, REQUEST, site="leeds")


def estimated(summary=SUMMARY, internal=INTERNAL, **options):
    return ew.estimate(internal, summary, **MODEL | {"metrics": METRICS} | options)


def validated(rows=ROWS, **options):
    return ew.evaluate(rows, **MODEL | {"metrics": METRICS} | options).table()


def assert_like_validation(found, real):
    """The calibration slope rests on the tails, which a summary tells least closely."""
    allowed = np.where(real["metric"] == "calibration_slope", 0.75, 0.4) * real["standard_error"].to_numpy()
    np.testing.assert_array_less(np.abs(found["estimate"] - real["estimate"]).to_numpy(), allowed)
    np.testing.assert_allclose(found["standard_error"], real["standard_error"], rtol=0.25)


def test_figures_and_errors_are_those_of_a_validation_at_the_site():
    assert_like_validation(estimated().table(), validated())


def test_the_internal_figures_are_those_of_an_evaluation():
    np.testing.assert_allclose(estimated().table()["internal"], validated(INTERNAL)["estimate"], rtol=1e-9)


def test_the_mean_prediction_counts_the_censored_too():
    """Here the old are lost sooner, so that the mean under censoring weights is well under everyone's."""
    is_lost = (pl.col("age") > 1) & (pl.int_range(pl.len()) % 2 == 0)
    rows = ROWS.with_columns(years=pl.when(is_lost).then(0.01).otherwise("years"), status=pl.col("status") * ~is_lost)
    found = estimated(ew.summarize(rows, REQUEST), metrics="mean_prediction").table()
    assert found["estimate"][0] == pytest.approx(rows["p"].mean(), abs=0.002)


def test_survey_weights_at_the_site():
    rows = survey(5000, np.random.default_rng(2), **SITE, loss=0.25)
    assert_like_validation(estimated(ew.summarize(rows, REQUEST, weights="w")).table(), validated(rows, weights="w"))


def test_each_subgroup_has_its_own_censoring():
    lost = np.random.default_rng(3).exponential(4, len(ROWS)) + np.where(ROWS["smoker"], 0, 100)
    rows = ROWS.with_columns(
        years=pl.col("years").clip(0, pl.lit(lost)), status=pl.col("status") * (pl.col("years") <= lost)
    )
    summary = ew.summarize(rows, ew.request(INTERNAL, **MODEL, subgroups="smoker"))
    found = estimated(summary, metrics=["auroc", "observed_risk"]).table(subgroups=True).filter(subgroup="smoker")
    assert_like_validation(found, validated(rows.filter("smoker"), metrics=["auroc", "observed_risk"]))


def test_a_points_score():
    score = (pl.col("age") > 0).cast(int) + (pl.col("age") > 1) + pl.col("smoker")
    internal, rows = (each.drop("p").with_columns(score=score) for each in (INTERNAL, ROWS))
    options = {"points": "score", "metrics": ["auroc", "sensitivity@2"], **ROLES}
    summary = ew.summarize(rows.drop("score"), ew.request(internal, points="score", **ROLES))
    found, real = ew.estimate(internal, summary, **options).table(), ew.evaluate(rows, **options).table()
    assert_like_validation(found, real)


def test_follow_up_that_is_whole_gives_what_a_binary_outcome_does():
    internal, rows = (patients(4000, np.random.default_rng(seed), loss=0) for seed in (4, 5))
    y = (pl.col("status") == 1) & (pl.col("years") <= HORIZON)
    asking = {"features": ["age", "smoker"], "design": "table1"}
    censored = estimated(ew.summarize(rows, ew.request(internal, **ROLES, **asking), min_cell=0), internal).table()
    internal, rows = internal.with_columns(y=y), rows.with_columns(y=y)
    summary = ew.summarize(rows, ew.request(internal, outcome="y", **asking), min_cell=0)
    binary = ew.estimate(internal, summary, outcome="y", predictions="p", metrics=METRICS).table()
    assert_frame_equal(censored.select("estimate"), binary.select("estimate"))
    np.testing.assert_allclose(censored["standard_error"], binary["standard_error"], rtol=0.02)


def test_intervals_hold_the_populations_figure():
    trials = scoring.trials(simulated.censored(60, [(600, False)], population=200_000), [ARMS["tailored"]])
    found = tables.against_populations(pl.concat(map(scoring.score, trials)), ["arm"])
    assert found["answered"].item() == 1
    assert 0.92 <= found["coverage"].item() <= 0.99


def test_concordance_is_left_to_a_validation():
    with pytest.raises(ew.UsageError, match="harrell_c"):
        estimated(metrics="harrell_c")


def test_a_horizon_in_another_unit_marks_the_request_and_every_estimate():
    internal = INTERNAL.with_columns(pl.col("years") / 12, pl.col("p") / 4).with_columns(
        years=pl.when(pl.col("status") == 0).then(6).otherwise("years")
    )
    asked = ew.request(internal, **MODEL)
    result = estimated(ew.summarize(internal, asked), internal)
    assert "horizon_unit" in {finding.code for finding in asked.findings}
    assert "horizon_unit" in {finding.code for finding in result.findings}
    assert set(result.table()["verdict"]) == {"caution"}


class TestASummaryOfAnotherOutcome:
    def test_another_horizon(self):
        with pytest.raises(ew.UsageError, match="is at the horizon 5, not 3"):
            estimated(horizon=3)

    def test_rows_without_their_times(self):
        with pytest.raises(ew.UsageError, match="Pass time= and horizon="):
            ew.estimate(INTERNAL.with_columns(status=pl.col("status") == 1), SUMMARY, outcome="status", predictions="p")

    def test_an_answer_to_a_request_without_a_horizon(self):
        ever = ROWS.select("age", "p", status=pl.col("status") == 1)
        with pytest.raises(ew.UsageError, match="a request that had no horizon"):
            estimated(ew.summarize(ever, ew.request(ever, outcome="status", predictions="p")))


class TestATableSplitByEvent:
    @pytest.fixture
    def table(self, tmp_path):
        groups = ROWS.filter(status=1), ROWS.remove(status=1)
        lines = [
            ["", *(f"{name} (n = {len(rows)})" for name, rows in zip(("Event", "No event"), groups, strict=True))],
            ["age", *(f"{rows['age'].mean():.3f} ± {rows['age'].std():.3f}" for rows in groups)],
            ["smoker", *(f"{rows['smoker'].sum()} ({rows['smoker'].mean():.1%})" for rows in groups)],
        ]
        (tmp_path / "table.csv").write_text("\n".join(map(",".join, lines)), encoding="utf-8")
        return ew.read_summary(tmp_path / "table.csv", cases="Event")

    def test_its_groups_are_put_back_together(self, table):
        (summary,) = estimated(table).summaries
        assert summary.outcome_rate is None
        assert {s.among for s in summary.statistics} == {"all"}
        for s in summary.statistics:
            if isinstance(s.term, Square):
                assert s.low <= ((ROWS["age"] - s.term.centre) ** 2).mean() <= s.high < s.low + 0.02
            elif isinstance(s.term, Value):
                assert s.low <= ROWS["age"].mean() <= s.high < s.low + 0.002
        assert {type(s.term) for s in summary.statistics} >= {Square, Value}

    def test_it_gives_the_mean_prediction_and_says_what_it_assumes(self, table, tmp_path):
        result = estimated(table, metrics=["mean_prediction", "calibration_in_the_large"])
        found = result.table()
        assert found["estimate"][0] == pytest.approx(ROWS["p"].mean(), abs=0.003)
        assert found.row(1, named=True).items() >= {"basis": "assumed", "verdict": "caution"}.items()
        assert "did not say who had the event by the horizon" in Page(result, tmp_path).section("Methods")


class TestTheReport:
    def test_it_states_the_horizon_and_the_assumption(self, tmp_path):
        page, risk = Page(estimated(), tmp_path), validated(INTERNAL, metrics="observed_risk")["estimate"][0]
        cases = INTERNAL.filter(pl.col("years") <= HORIZON, status=1).height
        assert "a follow-up of 5 as counted in “years”" in page.section("Advice")
        assert "censoring is independent" in page.section("Advice")
        assert "competing event (status 2) was a non-case" in page.section("Methods")
        assert "The 5,000 internal rows" in page.section("Methods")
        assert page.row("Patients and", "Internal")[:3] == ["5,000", f"{cases:,}", f"{risk:.1%}"]

    def test_a_small_effective_class_is_withheld(self, tmp_path):
        few = replace(SUMMARY, effective_size=replace(SUMMARY.effective_size, non_cases=9))
        assert Page(estimated(few), tmp_path).row("Patients and", "leeds")[:3] == ["4,000", "withheld", "withheld"]
