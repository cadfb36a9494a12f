"""From a summary, the tables that say what to do next are those that the site's own rows would give."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import elsewhere as ew
from benchmarks.accuracy import planning, simulated
from benchmarks.accuracy.arms import ARMS
from benchmarks.accuracy.scoring import trials
from benchmarks.accuracy.studies import Site, Study, with_draws
from elsewhere import constants
from elsewhere.findings.published import CASE_CONTROL
from elsewhere.summaries.statistics import Range
from tests.simulated import FEATURES, rows

BINARY, CENSORED = {"outcome": "y", "predictions": "p"}, {"predictions": "p", **simulated.ROLES}
OPTIONS = {"metrics": ["auroc", "brier", "net_benefit"], "thresholds": 0.2}
INTERNAL, SITE = rows(), rows(3000, 1, shift=1).with_columns(y=rows(3000, 1, shift=1, base=-3)["y"])
REQUEST = ew.request(INTERNAL, **BINARY)
SUMMARY = ew.summarize(SITE, REQUEST)
TABLE1 = ew.request(INTERNAL, **BINARY, features=FEATURES, design="table1")


def estimated(summary=SUMMARY, **options):
    return ew.estimate(INTERNAL, summary, **BINARY | OPTIONS | options)


@pytest.fixture(scope="module", params=["binary", "survey", "censored"])
def pair(request):
    """An estimate, and an evaluation on the rows that were summarised."""
    if request.param == "binary":
        return estimated(), ew.evaluate(SITE, **BINARY, **OPTIONS)
    if request.param == "survey":
        site = SITE.with_columns(w=np.random.default_rng(0).choice([1.0, 5.0], len(SITE)))
        return estimated(ew.summarize(site, REQUEST, weights="w")), ew.evaluate(site, **BINARY, **OPTIONS, weights="w")
    internal = simulated.patients(5000, np.random.default_rng(0))
    site = simulated.patients(4000, np.random.default_rng(1), **simulated.SITE, loss=0.25)
    summary = ew.summarize(site, ew.request(internal, **CENSORED))
    return ew.estimate(internal, summary, **CENSORED, **OPTIONS), ew.evaluate(site, **CENSORED, **OPTIONS)


def assert_alike(found, real, name):
    """The figures are within a small part of the real interval, and the intervals are about as wide."""
    width = (real[f"{name}_upper"] - real[f"{name}_lower"]).to_numpy() + 1e-12
    np.testing.assert_array_less(np.abs(found[name] - real[name]), 0.25 * width)
    np.testing.assert_allclose(found[f"{name}_upper"] - found[f"{name}_lower"] + 1e-12, width, rtol=0.35)


def test_recalibration(pair):
    found, real = (result.recalibrated(slope=True) for result in pair)
    assert found["metric"].to_list() == real["metric"].to_list()
    assert_alike(found, real, "after")
    assert_alike(found.filter(metric="log_loss"), real.filter(metric="log_loss"), "change")
    assert found.filter(metric="log_loss").select(pl.col("after") > pl.col("apparent")).item()
    np.testing.assert_allclose(found["before", "before_lower", "before_upper"][2:5], pair[0].table()[:, 3:6], rtol=1e-3)


def test_sample_size(pair):
    widths = {"auroc": 0.05, "calibration_in_the_large": 0.2, "calibration_slope": 0.2, "ppv@0.3": 0.1, "brier": 0.01}
    found, real = (result.sample_size(widths) for result in pair)
    np.testing.assert_allclose(found["patients", "cases"], real["patients", "cases"], rtol=0.25)
    assert set(found["basis"]) == {"estimated"}
    found, real = (result.sample_size({"observed_risk": 0.03, "mean_prediction": 0.01}) for result in pair)
    np.testing.assert_allclose(found["patients"], real["patients"], rtol=0.08)


def test_choices(pair):
    found, real = (result.choices(thresholds=[0.2, 0.3]) for result in pair)
    assert_alike(found, real, "over_none")
    assert_alike(found, real, "over_all")
    assert found["best"].to_list() == real["best"].to_list()


def test_calibration_afterwards_is_as_uncertain_as_the_correction():
    table = estimated().recalibrated(slope=True)
    slope, after = (table.filter(metric=name).row(0, named=True) for name in ("slope", "calibration_slope"))
    assert after["after"] == pytest.approx(1)
    assert after["after_upper"] == pytest.approx(slope["after_upper"] / slope["after"], rel=0.01)


def test_doubt_about_unseen_shift_widens_the_intervals_and_is_no_optimism(monkeypatch):
    summary = ew.summarize(SITE, ew.request(INTERNAL, **BINARY, features=["age"], design="table1"))
    usual = estimated(summary).recalibrated(slope=False).filter(metric="log_loss")
    monkeypatch.setattr(constants, "SPLIT_FLOOR", 1.0)
    doubtful = estimated(summary).recalibrated(slope=False).filter(metric="log_loss")
    assert doubtful["after"][0] == pytest.approx(usual["after"][0], abs=1e-9)
    assert doubtful["change_upper"][0] > usual["change_upper"][0]


def test_an_unsplit_table_corrects_the_intercept_alone():
    unsplit = ew.request(INTERNAL, **BINARY, features=FEATURES, design="table1", by_outcome=False)
    correction = estimated(ew.summarize(SITE, unsplit)).recalibration(slope=None)
    assert correction.slope == 1 and "not split by outcome" in correction.advice
    assert correction.apply(SITE["p"]).mean() == pytest.approx(SITE["y"].mean(), rel=0.05)


@pytest.mark.parametrize("change", [{"outcome_rate": None}, {"findings": (CASE_CONTROL(group="Controls"),)}])
def test_an_assumed_outcome_rate_gives_no_correction_and_marks_the_rest(change):
    result = estimated(replace(ew.summarize(SITE, TABLE1), **change))
    assert result.recalibrated().is_empty()
    with pytest.raises(ew.DataError, match="gave no outcome rate"):
        result.recalibration()
    assert {*result.sample_size()["basis"], *result.choices()["basis"]} == {"assumed"}


def test_a_hidden_number_of_cases_advises_no_correction():
    result = estimated(ew.summarize(SITE[:50], REQUEST))
    assert result.summaries[0].outcome_rate.low < 0.02 < 0.15 < result.summaries[0].outcome_rate.high
    assert set(result.recalibrated()["advised"]) == {"none"}
    assert set(result.sample_size()["basis"]) == {"assumed"}


def test_a_site_without_cases():
    result = estimated(ew.summarize(SITE.filter(y=0), TABLE1, min_cell=0))
    assert result.summaries[0].outcome_rate == Range(0, 0)
    assert result.recalibrated().is_empty()
    assert set(result.sample_size()["patients"]) == {None}
    assert result.choices()["best"].to_list() == ["treat none"]


def test_a_site_of_unknown_size_has_the_same_plan():
    summary = ew.summarize(SITE, TABLE1, min_cell=0)
    known, unknown = (estimated(each, method="exact").sample_size() for each in (summary, replace(summary, size=None)))
    np.testing.assert_allclose(unknown["patients"], known["patients"], rtol=0.01)


def test_a_published_table_is_taken_to_be_censored_as_the_internal_rows_are():
    def plan(loss):
        internal = simulated.patients(8000, np.random.default_rng(0), loss=loss)
        asked = ew.request(
            internal.with_columns(status=pl.col("status") == 1),
            outcome="status",
            features=["age"],
            design="table1",
            by_outcome=False,
        )
        summary = replace(
            ew.summarize(internal.with_columns(status=pl.col("status") == 1), asked, min_cell=0), min_cell=None
        )
        return ew.estimate(internal, summary, **CENSORED).sample_size(), ew.evaluate(internal, **CENSORED).sample_size()

    (followed, _), (found, real) = plan(0), plan(0.25)
    assert set(found["basis"]) == {"assumed"}
    assert (found["patients"] > 1.4 * followed["patients"]).all()
    np.testing.assert_allclose(found["patients", "cases"], real["patients", "cases"], rtol=0.1)


def test_refusals_points_and_later_sites():
    internal = INTERNAL.with_columns(points=(pl.col("age") > 65).cast(int) + pl.col("smoker"))
    sound, refused = (ew.summarize(each, TABLE1) for each in (SITE, SITE.with_columns(pl.col("age") + 200)))
    sites = {"a": sound, "refused": refused, "b": sound, "c": sound}
    result = ew.estimate(internal, sites, **BINARY, points="points", **OPTIONS)
    for table in (result.recalibrated(), result.choices()):
        assert table["site", "model"].unique(maintain_order=True).rows() == [("a", "p"), ("b", "p"), ("c", "p")]
        assert_frame_equal(table.filter(site="a").drop("site"), table.filter(site="c").drop("site"))
    plan = result.sample_size()
    assert set(plan.filter(site="refused")["patients", "reason"].rows()) == {(None, "the site is refused")}
    assert plan.filter(model="points")["metric"].to_list() == ["auroc"] * 4
    assert_frame_equal(result.sample_size(site="c", model="points"), plan.filter(site="c", model="points"))
    with pytest.raises(ew.UsageError, match="needs predicted risks"):
        result.recalibration("a", "points")
    with pytest.raises(ew.UsageError, match="needs predicted risks"):
        result.choices(model="points")
    with pytest.raises(ew.UsageError, match="Unknown site"):
        result.sample_size(site="d")
    with pytest.raises(ew.UsageError, match="only an evaluation"):
        result.sample_size({"harrell_c": 0.1})


@pytest.mark.parametrize("method", ["exact", "paper"])
def test_the_other_methods(method):
    summary = ew.summarize(SITE, TABLE1, min_cell=0)
    found, usual = (
        estimated(summary, method=method, **{"resamples": 0} if method == "paper" else {}),
        estimated(summary),
    )
    assert_alike(found.recalibrated(slope=True), usual.recalibrated(slope=True), "after")
    assert_alike(found.choices(), usual.choices(), "over_none")
    np.testing.assert_allclose(found.sample_size()["patients"], usual.sample_size()["patients"], rtol=0.1)


def test_a_cohort_that_is_solved_on_a_sample(monkeypatch):
    whole = estimated()
    monkeypatch.setattr(constants, "SAMPLED_ROWS", 2000)
    sampled = estimated()
    assert_alike(sampled.recalibrated(), whole.recalibrated(), "after")
    np.testing.assert_allclose(sampled.sample_size()["patients"], whole.sample_size()["patients"], rtol=0.03)


def test_subgroups_are_planned_as_their_own_rows_would_be():
    summary = ew.summarize(SITE, ew.request(INTERNAL, **BINARY, subgroups="smoker"))
    found, real = estimated(summary), ew.evaluate(SITE, **BINARY, **OPTIONS, by="smoker")
    assert set(found.sample_size()["subgroup"]) == {None}
    widths = {"observed_risk": 0.02}
    plans = found.sample_size(widths, subgroups=True), real.sample_size(widths)
    np.testing.assert_allclose(*(plan["patients"].sort() for plan in plans), rtol=0.03)
    assert_alike(found.choices(subgroups=True).sort("over_none"), real.choices().sort("over_none"), "over_none")


def test_the_scores_of_these_tables_on_a_simulated_study():
    study = Study("simulated", INTERNAL, (Site("site", SITE),), {"outcome": "y"}, ("p",), tuple(FEATURES))
    (trial,) = trials([with_draws(study, 2)], [ARMS["tailored"]])
    on_rows, on_population, advice, sizes, chances = planning.tables(planning.cases_of(trial), validations=5).values()
    assert on_rows["apparent"].max() < 0.5 and set(on_population["len"]) == {2}
    assert advice["as advised"].max() < 0 and chances["len"].sum() == 2 * len(planning.THRESHOLD_FACTORS)
    assert sizes["within"].to_list() == [1.0] * 4
