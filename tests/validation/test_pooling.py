import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

import elsewhere as ew
from elsewhere.metrics.registry import metric_named
from elsewhere.validation.random_effects import SiteValues, fitted, random_effects


def sites(values, errors, metric="auroc"):
    names = [f"site {number}" for number in range(len(values))]
    return pl.DataFrame({"site": names, "model": "m", "metric": metric, "estimate": values, "standard_error": errors})


def test_an_error_that_sites_share_does_not_average_away():
    values, own = np.array([0.99, 1.0, 1.01, 1.0]), np.eye(4) * 0.1**2
    assert random_effects(values, own).standard_error == pytest.approx(0.05)
    assert random_effects(values, own + 0.2**2).standard_error == pytest.approx(np.hypot(0.05, 0.2))


def test_intervals_cover_the_mean_and_a_new_site():
    rng, hits = np.random.default_rng(0), []
    for _ in range(200):
        errors = rng.uniform(0.05, 0.15, 10)
        row = (
            ew.pool(sites(rng.normal(1, np.hypot(0.2, errors)), errors, "calibration_slope")).table().row(0, named=True)
        )
        hits.append(
            (row["lower"] < 1 < row["upper"], row["prediction_lower"] < rng.normal(1, 0.2) < row["prediction_upper"])
        )
    assert np.mean(hits, axis=0) == pytest.approx([0.95, 0.95], abs=0.04)


def test_a_site_without_a_value_is_named_and_two_give_no_range():
    result = ew.pool(sites([0.7, None, 0.8], [0.02, None, 0.02]))
    row = result.table().row(0, named=True)
    assert (row["sites"], row["prediction_lower"]) == (2, None)
    assert 0 < row["lower"] < 0.7 < row["estimate"] < 0.8 < row["upper"] < 1
    assert "without site 1" in str(result)


def test_a_site_with_a_perfect_proportion_still_counts(rows):
    rows = rows.with_columns(p=pl.when(site="A").then(0.9).otherwise("p"))
    result = ew.pool(ew.evaluate(rows, outcome="y", predictions="p", by="site", metrics="sensitivity@0.3"))
    assert result.table()["sites", "threshold"].row(0) == (6, 0.3)


def test_calibration_errors_are_not_pooled(rows):
    table = ew.pool(ew.evaluate(rows, outcome="y", predictions="p", by="site")).table()
    assert (
        table.filter(pl.col("estimate").is_null())["metric"].str.starts_with("calibration_error").to_list()
        == [True] * 3
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (sites([70.0, 80.0], [2.0, 2.0]), "not as percentages"),
        (sites([0.7, 0.8], [0.1, 0.1]).drop("standard_error"), "no column 'standard_error'"),
        (sites([0.7, 0.8], [0.1, 0.1]).with_columns(site=pl.lit("A")), "a site twice"),
        (sites([0.7, 0.8], [0.1, 0.1]).with_columns(internal=0.7, verdict=pl.lit("ok")), "share an internal cohort"),
        (sites(["0.7", "high"], [0.1, 0.1]), "text among its numbers"),
    ],
)
def test_bad_tables_name_the_cause(table, message):
    with pytest.raises(ew.ElsewhereError, match=message):
        ew.pool(table)


def test_estimates_from_one_cohort_pool_to_less_certainty_than_independent_ones(rows):
    options = {"outcome": "y", "predictions": "p"}
    asked = ew.request(rows, features=["a", "b"], design="table1", **options)
    site = pl.concat([rows] * 10)
    summaries = [ew.summarize(site.sample(2000, seed=seed), asked, site=f"site {seed}") for seed in range(6)]
    result = ew.estimate(rows, summaries, metrics=["auroc", "sensitivity@0.3"], **options)
    shared, independent = ew.pool(result).table(), ew.pool(result.table().drop("internal", "verdict")).table()
    assert shared["metric", "threshold", "sites"].rows() == [("auroc", None, 6), ("sensitivity", 0.3, 6)]
    assert (shared["standard_error"] > 1.2 * independent["standard_error"]).all()


def small_sites(rng, count, size):
    """Alike, with about 7% cases, of whom the threshold of 2% misses one in twenty."""
    risk = expit(rng.normal(-3, 1, count * size))
    return pl.DataFrame({"y": rng.random(len(risk)) < risk, "p": risk, "site": np.arange(len(risk)) % count})


def test_sites_that_missed_no_case_do_not_carry_the_mean():
    rng = np.random.default_rng(0)
    options = {"outcome": "y", "predictions": "p", "metrics": ["net_benefit_over_all@0.02", "sensitivity@0.02"]}
    truth = ew.evaluate(small_sites(rng, 1, 400_000), **options).table()["estimate"].to_numpy()
    tables = [ew.pool(ew.evaluate(small_sites(rng, 10, 200), by="site", **options)).table() for _ in range(40)]
    estimates, lower, upper = np.array([table["estimate", "lower", "upper"].to_numpy().T for table in tables]).swapaxes(
        0, 1
    )
    assert (np.abs(estimates.mean(axis=0) - truth) < 0.5 * estimates.std(axis=0)).all()
    assert (((lower < truth) & (truth < upper)).mean(axis=0) >= 0.85).all()


def test_net_benefits_are_weighted_by_size_or_else_equally(rows):
    table = ew.pool(sites([0.0, 0.01, 0.05], [0.0, 0.001, 0.04], "net_benefit@0.1")).table()
    assert table["estimate", "sites"].row(0) == pytest.approx((0.02, 3))
    unequal = pl.concat([rows.with_columns(site=pl.lit("large")), rows.head(300).with_columns(site=pl.lit("small"))])
    result = ew.evaluate(unequal, outcome="y", predictions="p", by="site", metrics="net_benefit@0.3")
    assert ew.pool(result).table()["estimate"].item() == pytest.approx(result.table()["estimate"][0])


def test_proportions_of_large_sites_pool_as_their_log_odds_do():
    values, errors = np.array([0.6, 0.7, 0.85, 0.9]), np.array([0.004, 0.003, 0.003, 0.002])
    expected = random_effects(logit(values), np.diag((errors / (values * (1 - values))) ** 2))
    found = ew.pool(sites(values, errors, "sensitivity@0.1")).table()
    assert found["estimate", "tau"].row(0) == pytest.approx((expit(expected.mean), expected.tau), rel=1e-3)


@given(st.lists(st.tuples(st.floats(0, 1), st.sampled_from([1, 3, 20, 5000])), min_size=2, max_size=8))
def test_any_counts_give_a_proportion_among_the_sites_own(drawn):
    shares, sizes = np.array(drawn).T
    values = np.round(shares * sizes) / sizes
    fit = fitted(metric_named("ppv@0.1"), SiteValues(values, np.diag(values * (1 - values) / sizes), sizes))
    margin = 0.5 / sizes.sum() + 1e-6
    assert values.min() - margin <= expit(fit.mean) <= values.max() + margin
    assert 0 < fit.standard_error < np.inf
