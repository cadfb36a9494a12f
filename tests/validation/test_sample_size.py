"""A validation of the planned size has intervals of the planned width."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

import elsewhere as ew
from benchmarks.accuracy.simulated import ROLES, SITE, patients
from elsewhere import constants
from tests.simulated import rows

ROWS = rows(8000, shift=1).with_columns(
    w=1.0 + 4 * pl.col("smoker"), points=(pl.col("age") > 65).cast(int) + (pl.col("lab") > 0) + pl.col("smoker")
)
MODEL = {"outcome": "y", "predictions": "p"}
RESULT = ew.evaluate(ROWS, **MODEL, metrics="auroc", thresholds=0.2)


def widths_found(draw, plan, repeats=25, **options):
    """The median width over validations of the planned size."""
    key = plan["metric"] if plan["threshold"] is None else f"{plan['metric']}@{plan['threshold']}"
    tables = pl.concat(ew.evaluate(draw(plan["patients"]), metrics=key, **options).table() for _ in range(repeats))
    return (tables["upper"] - tables["lower"]).median()


def resampling(population):
    rng = np.random.default_rng(0)
    return lambda size: population[rng.integers(len(population), size=size)]


def with_beta_risks(*shape, size=20_000):
    """A calibrated model, with the cases spread evenly."""
    risks = stats.beta.ppf((np.arange(size) + 0.5) / size, *shape)
    is_case = np.diff(np.round(np.cumsum(risks)), prepend=0)
    return ew.evaluate({"y": is_case, "p": risks}, **MODEL, metrics=["auroc", "observed_risk"])


def test_the_published_example():
    """The sizes are from the formulas of R's pmvalsampsize, for an outcome rate of 0.43, an AUROC of 0.77 and risks
    from beta(1.33, 1.75). Those risks in fact have an AUROC of 0.79, and the AUROC's formula is an approximation."""
    riley = with_beta_risks(1.33, 1.75)
    assert riley.table()["estimate"].round(2).to_list() == [0.79, 0.43]
    plan = riley.sample_size({"observed_over_expected": 0.22, "calibration_slope": 0.3, "auroc": 0.1})
    assert plan["patients"][:2].to_list() == pytest.approx([423, 949], rel=0.015)
    assert plan["patients"][2] == pytest.approx(347, rel=0.12)
    as_stated = with_beta_risks(1.33 * 1.17, 1.75 * 1.17)
    assert as_stated.table()["estimate"].round(2).to_list() == [0.77, 0.43]
    assert as_stated.sample_size({"auroc": 0.1})["patients"][0] == pytest.approx(347, rel=0.05)


def test_calibration_in_the_large_needs_fewer_since_its_expected_cases_vary_with_the_observed():
    riley = with_beta_risks(1.33, 1.75)
    mean, variance = stats.beta.stats(1.33, 1.75)
    error = np.arcsinh(0.22 / 2) / stats.norm.ppf(0.975)
    by_hand = (mean * (1 - mean) - variance) / (mean * error) ** 2
    assert riley.sample_size({"calibration_in_the_large": 0.22})["patients"][0] == pytest.approx(by_hand, abs=1.5)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"intervals": "wald"}, {"confidence_level": 0.8}])
def test_the_widths_that_the_rows_gave_need_those_rows(options):
    result = ew.evaluate(ROWS[:1500], **MODEL, metrics="all", thresholds=0.2, **options)
    table = result.table().filter(~pl.col("metric").str.contains("calibration_error"))
    plan = result.sample_size(dict(zip(table["metric"], table["upper"] - table["lower"], strict=True)))
    assert plan["metric"].to_list() == table["metric"].to_list()
    assert set(plan["patients"]) <= {1500, 1501}


@pytest.mark.parametrize(
    ("key", "width", "options"),
    [
        ("auroc", 0.12, {}),
        ("calibration_slope", 0.5, {}),
        ("calibration_in_the_large", 0.3, {}),
        ("net_benefit@0.1", 0.08, {}),
        ("ppv@0.4", 0.25, {}),
        ("brier", 0.04, {"weights": "w"}),
        ("calibration_error_mean", 0.05, {}),
        ("calibration_error_p90", 0.1, {"weights": "w"}),
    ],
)
def test_validations_of_the_planned_size(key, width, options):
    (plan,) = ew.evaluate(ROWS, **MODEL, metrics="auroc", **options).sample_size({key: width}).to_dicts()
    assert (plan["width"], plan["reason"]) == (width, None)
    assert plan["cases"] == round(plan["patients"] * ROWS["y"].mean())
    assert widths_found(resampling(ROWS), plan, **MODEL, **options) == pytest.approx(width, rel=0.12)


def test_the_noise_in_the_curve_counts_for_a_calibrated_model():
    calibrated = rows(8000)
    (plan,) = ew.evaluate(calibrated, **MODEL, metrics="auroc").sample_size({"calibration_error_mean": 0.04}).to_dicts()
    assert widths_found(resampling(calibrated), plan, 40, **MODEL) == pytest.approx(0.04, rel=0.12)


def test_censored_validations_of_the_planned_size():
    rng, model = np.random.default_rng(0), {"predictions": "p", **ROLES}

    def draw(size):
        return patients(size, rng, **SITE, loss=0.25)

    result = ew.evaluate(draw(8000), **model, metrics="auroc")
    for plan in result.sample_size({"auroc": 0.12, "harrell_c": 0.1, "calibration_in_the_large": 0.3}).to_dicts():
        assert widths_found(draw, plan, 15, **model) == pytest.approx(plan["width"], rel=0.08)


def test_rows_that_repeat_within_a_cluster_add_nothing():
    single = ROWS[:1500].with_row_index("patient")
    once = ew.evaluate(single, **MODEL, metrics="auroc").sample_size()
    thrice = ew.evaluate(pl.concat([single] * 3), **MODEL, metrics="auroc", cluster="patient").sample_size()
    np.testing.assert_allclose(thrice["patients"], 3 * once["patients"], rtol=0.01)


def test_the_default_widths():
    plan, rate = RESULT.sample_size(), ROWS["y"].mean()
    assert plan["metric"].to_list() == ["auroc", "calibration_in_the_large", "calibration_slope", "net_benefit"]
    assert plan["width"].to_list() == pytest.approx([0.1, 0.2 * ROWS["p"].mean() / rate, 0.2, 0.2 * rate])
    assert plan["threshold"].to_list() == [None, None, None, 0.2]


@given(st.sampled_from(["auroc", "brier", "calibration_slope", "npv@0.2"]), st.floats(0.01, 0.9), st.floats(0.1, 1))
def test_a_narrower_interval_never_needs_fewer(key, width, factor):
    wide, narrow = (RESULT.sample_size({key: each})["patients"][0] for each in (width, width * factor))
    assert constants.PLANNED_IN_CLASS / ROWS["y"].mean() <= wide <= narrow


def test_the_order_of_the_rows_does_not_matter():
    widths = {"auroc": 0.1, "calibration_error_mean": 0.05}
    backwards = ew.evaluate(ROWS.reverse(), **MODEL, metrics="auroc")
    assert_frame_equal(backwards.sample_size(widths), RESULT.sample_size(widths))


def test_a_floor_on_cases_and_on_clusters():
    (plan,) = RESULT.sample_size({"auroc": 0.6}).to_dicts()
    assert plan["cases"] == constants.PLANNED_IN_CLASS and plan["width"] < 0.3 and "25 cases" in plan["reason"]
    wards = ew.evaluate(ROWS.with_columns(ward=pl.int_range(pl.len()) % 40), **MODEL, metrics="auroc", cluster="ward")
    (plan,) = wards.sample_size({"auroc": 0.1}).to_dicts()
    assert plan["patients"] == 4000 and "20 clusters" in plan["reason"]


def test_subgroups_and_points_get_the_rows_that_suit_them():
    result = ew.evaluate(ROWS, **MODEL, points="points", by="female", thresholds=[0.2, 2], metrics="auroc")
    plan = result.sample_size({"brier": 0.02, "sensitivity": 0.1}).filter(subgroup="1")
    assert plan.select("model", "metric", "threshold").rows() == [
        ("p", "brier", None),
        ("p", "sensitivity", 0.2),
        ("points", "sensitivity", 2.0),
    ]
    women = ew.evaluate(ROWS.filter("female"), **MODEL, metrics="auroc")
    assert plan["patients"][0] == women.sample_size({"brier": 0.02})["patients"][0]
    points = ew.evaluate(ROWS, outcome="y", points="points")
    assert points.sample_size()["metric"].to_list() == ["auroc"]
    with pytest.raises(ew.UsageError, match="points are not risks"):
        points.sample_size({"calibration_slope": 0.2})


def test_no_size_comes_with_a_reason():
    by_outcome = ew.evaluate(ROWS.with_columns(group="y"), **MODEL, by="group", metrics="auroc")
    plan = by_outcome.sample_size({"auroc": 0.1, "brier": 0.1}).filter(subgroup="0")
    assert plan["patients"].to_list() == [None, None]
    assert plan["reason"].to_list() == ["there are no cases", "a plan needs both cases and non-cases"]
    for key in ("auroc", "calibration_error_mean"):
        assert RESULT.sample_size({key: 1e-200}).select("patients", "reason").row(0) == (
            None,
            "it would take over 10,000,000,000 patients",
        )


@pytest.mark.parametrize(
    ("widths", "message"),
    [
        (0.1, "Give each metric with the full width"),
        ({}, "Give each metric with the full width"),
        (["auroc"], "Give each metric with the full width"),
        *(({"auroc": bad}, "a number above 0") for bad in (0, -0.1, np.nan, np.inf, "0.1", None, True, (0.7, 0.8))),
        ({"auroc": 10}, "only runs from 0 to 1"),
        ({"auc": 0.1}, "Did you mean 'auroc'"),
        ({"observed_expected": 0.1}, "Did you mean 'observed_over_expected'"),
        ({1: 0.1}, "Unknown metric"),
        ({"net_benefit": 0.1}, "needs a threshold"),
        ({"net_benefit@20": 0.1}, "not a risk between 0 and 1"),
        ({"uno_c": 0.1}, "follow-up time"),
    ],
)
def test_bad_widths(widths, message):
    with pytest.raises(ew.UsageError, match=message):
        ew.evaluate(ROWS[:300], **MODEL, metrics="auroc").sample_size(widths)
