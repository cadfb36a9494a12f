"""The choice between the model, treating all and treating none."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import elsewhere as ew
from benchmarks.accuracy.simulated import ROLES, SITE, patients
from elsewhere.metrics.choice import chance_of_gaining, choices, value_of_information
from elsewhere.metrics.gain import Gain
from elsewhere.metrics.sample import Sample
from elsewhere.validation.planning import rows_evidence
from tests.simulated import rows

MODEL = {"outcome": "y", "predictions": "p", "metrics": "observed_risk"}


def choice(cells, threshold):
    """From the numbers of flagged cases, flagged non-cases, other cases and other non-cases."""
    sample = Sample(np.repeat([True, False, True, False], cells), np.repeat([0.999, 0.999, 0.001, 0.001], cells))
    return next(choices(rows_evidence(sample.weighted(), None, 0.95, "scaled"), [threshold]))


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (rows(20_000), {"outcome": "y"}),
        (rows(20_000).with_columns(w=1.0 + 4 * pl.col("smoker")), {"outcome": "y", "weights": "w"}),
        (pl.concat([rows(10_000).with_row_index("patient")] * 2), {"outcome": "y", "cluster": "patient"}),
        (patients(20_000, np.random.default_rng(0), **SITE, loss=0.25), ROLES),
    ],
)
def test_the_gains_are_those_of_the_table(data, options):
    metrics = ["net_benefit", "net_benefit_over_all"]
    result = ew.evaluate(data, predictions="p", metrics=metrics, thresholds=0.25, **options)
    found = result.choices().row(0, named=True)
    for name, row in zip(("over_none", "over_all"), result.table().to_dicts(), strict=True):
        assert found[name] == row["estimate"]
        limits = [found[f"{name}_lower"], found[f"{name}_upper"]]
        assert limits == pytest.approx([row["lower"], row["upper"]], abs=1e-12)
        assert limits[1] - limits[0] == pytest.approx(2 * 1.96 * row["standard_error"], rel=0.01)
    assert found["best"] == "model" and found["chance_not_best"] < 1e-6 and found["value_of_information"] < 1e-8


def test_where_all_are_flagged_the_interval_is_wilsons():
    wilson = stats.binomtest(3, 400).proportion_ci(method="wilson")
    found = choice([3, 397, 0, 0], 0.01)
    expected = (np.array([wilson.low, wilson.high]) - 0.01) / 0.99
    assert [found["over_none_lower"], found["over_none_upper"]] == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(
    ("cells", "threshold", "metric", "gain"),
    [
        ([100, 800, 0, 100], 0.02, "net_benefit_over_all", "over_all"),
        ([12, 0, 100, 800], 0.9, "net_benefit", "over_none"),
    ],
)
def test_a_group_with_one_outcome_makes_no_table_sure_of_a_gain(cells, threshold, metric, gain):
    """No case among 100 does not show a risk under 2%, nor 12 cases among 12 a risk over 90%."""
    flagged = np.repeat([True, True, False, False], cells)
    data = pl.DataFrame({"y": np.repeat([1, 0, 1, 0], cells), "flagged": flagged, "p": np.where(flagged, 0.95, 0.01)})
    options = {"outcome": "y", "predictions": "p"}
    summary = ew.summarize(data, ew.request(data, **options, features=["flagged"], design="table1"), min_cell=0)
    options |= {"metrics": metric, "thresholds": threshold}
    for result in (ew.evaluate(data, **options), ew.estimate(data, summary, **options)):
        row, chosen = result.table().row(0, named=True), result.choices().row(0, named=True)
        assert row["lower"] < 0 < row["estimate"] - 2 * row["standard_error"]
        assert [row["lower"], row["upper"]] == pytest.approx([chosen[f"{gain}_lower"], chosen[f"{gain}_upper"]])
    assert ew.evaluate(data, **options, intervals="wald").table()["lower"][0] > 0


def test_no_missed_case_among_a_hundred_does_not_show_that_their_risk_is_under_two_percent():
    """By its standard error the gain over treating all is ten of them above zero."""
    found = choice([100, 800, 0, 100], 0.02)
    assert found["best"] == "model" and found["over_all_lower"] < 0 < found["over_all"]
    assert found["chance_not_best"] == pytest.approx(stats.norm.sf(0.02 / np.sqrt(0.02 * 0.98 / 100)), abs=0.005)


@pytest.mark.parametrize(
    ("cells", "best"), [([30, 70, 0, 0], "treat all"), ([0, 0, 5, 95], "treat none"), ([0, 0, 0, 20], "treat none")]
)
def test_a_model_that_flags_all_or_none_is_not_the_best(cells, best):
    found = choice(cells, 0.1)
    assert (found["best"], found["chance_not_best"]) == (best, pytest.approx(1))
    assert found["over_none_lower"] < found["over_none_upper"] or found["over_all_lower"] < found["over_all_upper"]


@given(st.lists(st.integers(0, 60), min_size=4, max_size=4).filter(lambda cells: sum(cells) > 1), st.floats(0.01, 0.9))
def test_the_figures_agree_with_each_other(cells, threshold):
    found = choice(cells, threshold)
    for name in ("over_none", "over_all"):
        assert found[f"{name}_lower"] <= found[name] <= found[f"{name}_upper"]
    assert 0 <= found["chance_not_best"] <= 1 and found["value_of_information"] >= 0
    if min(found["over_none_lower"], found["over_all_lower"]) > 0:
        assert found["chance_not_best"] <= 0.05
    else:
        assert found["chance_not_best"] >= 0.025 - 1e-9
    assert found["best"] == "model" or found["chance_not_best"] >= 0.5 - 1e-6


@pytest.mark.parametrize("correlation", [-1, -0.6, 0, 0.9, 1])
@pytest.mark.parametrize("values", [(0.01, 0.002), (-0.01, 0.004), (-0.02, -0.001), (-0.5, 0.3)])
def test_the_integrals_against_random_draws(values, correlation):
    errors = np.array([0.01, 0.003])
    gains = [Gain(value, error**2, 0.0, 1.0) for value, error in zip(values, errors, strict=True)]
    normal = np.random.default_rng(0).multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 100_000)
    drawn = values + errors * np.concatenate([normal, -normal])
    shortfalls = np.maximum(-drawn.min(axis=1), 0)
    assert chance_of_gaining(gains, correlation) == pytest.approx((shortfalls == 0).mean(), abs=0.004)
    assert value_of_information(gains, correlation) == pytest.approx(shortfalls.mean() + min(*values, 0), abs=3e-5)


def test_the_chance_and_the_value_of_information_are_calibrated():
    """Over populations whose risks, among the flagged and among the others, lie anywhere around the threshold."""
    rng, found = np.random.default_rng(0), []
    for flagged_risk, other_risk in rng.uniform([0.12, 0.04], [0.36, 0.28], (2000, 2)):
        shares = np.array([flagged_risk, 1 - flagged_risk, other_risk, 1 - other_risk]) / 2
        gains = {"treat none": (flagged_risk - 0.2) / 1.6, "treat all": (0.2 - other_risk) / 1.6, "model": 0}
        row = choice(rng.multinomial(600, shares), 0.2)
        covered = row["over_none_lower"] < gains["treat none"] < row["over_none_upper"]
        lost = gains[row["best"]] - min(gains.values())
        found.append((row["chance_not_best"], min(gains.values()) < 0, row["value_of_information"], lost, covered))
    chance, not_best, value, lost, covered = np.array(found).T
    for band in (chance < 0.1, (chance >= 0.1) & (chance < 0.5), (chance >= 0.5) & (chance < 0.9), chance >= 0.9):
        assert not_best[band].mean() == pytest.approx(chance[band].mean(), abs=0.06)
    assert lost.mean() == pytest.approx(value.mean(), rel=0.3)
    assert 0.93 < covered.mean() < 0.975


def test_thresholds_are_the_users_own():
    data = rows(500).with_columns(points=pl.col("smoker") + pl.col("female"))
    with pytest.raises(ew.UsageError, match="as in thresholds="):
        ew.evaluate(data, **MODEL).choices()
    with pytest.raises(ew.UsageError, match="not a risk between 0 and 1"):
        ew.evaluate(data, **MODEL).choices(10)
    with pytest.raises(ew.UsageError, match="which points are not"):
        ew.evaluate(data, outcome="y", points="points", thresholds=1).choices()
    both = ew.evaluate(data, **MODEL, points="points", thresholds=[0.3, 1, 0.1], by="smoker").choices()
    assert both.select("model", "subgroup", "threshold").rows() == [
        ("p", subgroup, threshold) for subgroup in (None, "0", "1") for threshold in (0.3, 0.1)
    ]


@pytest.mark.parametrize(("other_cases", "chance"), [((1, 3), 1.0), ((3, 1), 0.5)])
def test_the_two_gains_err_together_as_the_clusters_make_them(other_cases, chance):
    """Both gains are zero. Wards with more cases among the flagged have more among the others too, or fewer."""
    wards = [
        {"ward": ward, "p": risk, "y": patient < cases[ward % 2]}
        for ward in range(40)
        for risk, cases in ((0.9, (1, 3)), (0.1, other_cases))
        for patient in range(10)
    ]
    found = ew.evaluate(pl.DataFrame(wards), **MODEL, cluster="ward").choices(0.2)
    assert found["chance_not_best"][0] == pytest.approx(chance, abs=0.01)
