"""Differences at a threshold, where the two models disagree on few patients."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit

import elsewhere as ew
from elsewhere.metrics.discordance import Discordance

ROLES = {"outcome": "y", "predictions": ["p", "q"]}
counts = st.integers(0, 40)


def tango(only_first, only_second, size, difference):
    """The closed form for two paired proportions."""
    linear = -only_first - only_second + (2 * size - only_first + only_second) * difference
    constant = -only_second * difference * (1 - difference)
    share = (np.sqrt(linear**2 - 8 * size * constant) - linear) / (4 * size)
    return (only_first - only_second - size * difference) / np.sqrt(size * (2 * share + difference * (1 - difference)))


@given(counts, counts, st.integers(1, 5000))
def test_two_proportions_get_tangos_interval(only_first, only_second, alike):
    size = only_first + only_second + alike
    found = Discordance(np.array([1.0, -1.0, 0.0]), np.array([only_first, only_second, alike]) / size, size)
    statistics = [tango(only_first, only_second, size, limit) for limit in found.limits(1.96)]
    assert statistics == pytest.approx([1.96, -1.96], abs=1e-4)


@pytest.mark.parametrize("seen", [[0, 9, 80, 2, 0], [1, 9, 80, 0, 3], [0, 0, 50, 4, 0]])
@pytest.mark.parametrize("difference", [-0.05, 0.0, 0.08])
@pytest.mark.filterwarnings("ignore:Values in x were outside bounds")  # From the reference, in SciPy 1.13.
def test_the_statistic_has_the_variance_of_the_likeliest_shares(seen, difference):
    values, size = np.array([-1, -0.25, 0, 0.25, 1]), sum(seen)
    shares = np.array(seen) / size
    likeliest = minimize(
        lambda each: -shares @ np.log(each),
        np.full(5, 0.2),
        method="SLSQP",
        bounds=[(1e-9, 1)] * 5,
        constraints={"type": "eq", "fun": lambda each: [each.sum() - 1, each @ values - difference]},
        options={"ftol": 1e-12},
    ).x
    expected = abs(shares @ values - difference) / np.sqrt(likeliest @ (values - difference) ** 2 / size)
    assert Discordance(values, shares, size).statistic(difference) == pytest.approx(expected, rel=2e-3)


def test_sparing_twenty_non_cases_does_not_show_a_gain_at_a_low_threshold():
    """At a risk of 2%, twenty patients are expected to include no case."""
    rows = pl.DataFrame({"y": [0] * 190 + [1] * 10, "p": [0.01] * 20 + [0.2] * 180, "q": [0.2] * 200})
    metrics = ["net_benefit@0.02", "net_benefit_over_all@0.02", "sensitivity@0.02"]
    over_none, over_all, sensitivity = ew.compare(rows, **ROLES, metrics=metrics).table().to_dicts()
    assert over_none["difference"] > 4 * over_none["standard_error"]
    assert over_none["lower"] < 0 < over_none["upper"]
    assert over_none["p_value"] > 0.4
    assert (over_all["lower"], over_all["upper"]) == pytest.approx((over_none["lower"], over_none["upper"]))
    # Wilson's limit for none in ten.
    assert (sensitivity["lower"], sensitivity["upper"]) == pytest.approx((-0.2775, 0.2775), abs=1e-4)


def simulated(rng, size):
    score = rng.normal(size=size) - 2
    other = score + 0.2 * rng.normal(size=size) - 0.2
    columns = {"y": rng.random(size) < expit(score), "p": expit(score), "q": expit(other)}
    return pl.DataFrame(columns | {"w": rng.gamma(3, size=size)})


@pytest.mark.parametrize("weights", [None, "w"])
def test_intervals_hold_the_truth_with_few_discordant_cases(weights):
    rng = np.random.default_rng(0)
    options = {**ROLES, "weights": weights, "metrics": ["net_benefit@0.1", "sensitivity@0.1"]}
    truth = ew.compare(simulated(rng, 300_000), **options).table()["difference"]
    tables = pl.concat(ew.compare(simulated(rng, 100), **options).table().with_columns(truth=truth) for _ in range(150))
    assert tables.select(pl.col("truth").is_between("lower", "upper").mean()).item() > 0.93
    assert (
        tables.select(((pl.col("truth") - pl.col("difference")).abs() < 2 * pl.col("standard_error")).mean()).item()
        < 0.8
    )


def test_with_many_patients_the_interval_is_nearly_symmetric():
    metrics = ["net_benefit", "sensitivity", "specificity", "error_rate"]
    table = ew.compare(simulated(np.random.default_rng(1), 200_000), **ROLES, metrics=metrics, thresholds=0.1).table()
    for sides in (table["upper"] - table["difference"], table["difference"] - table["lower"]):
        assert (sides / table["standard_error"]).to_list() == pytest.approx([1.96] * 4, rel=0.05)
