"""Points scores at another site."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import elsewhere as ew


def patients(size, seed, shift=0.0):
    """Simulated, with a score like CURB-65. At a site with a `shift`, people are older and urea matters less."""
    rng = np.random.default_rng(seed)
    age, urea = rng.normal(64 + 6 * shift, 15, size).round(), rng.lognormal(1.8, 0.45, size).round(1)
    breaths, confused = rng.normal(24, 6, size).round(), (rng.random(size) < 0.15).astype(int)
    log_odds = -2.6 + 0.04 * (age - 64) + (0.15 - 0.1 * shift) * (urea - 6) + 0.07 * (breaths - 24) + confused
    points = confused + (urea > 7) + (breaths >= 30) + (age >= 65)
    columns = {"age": age, "urea": urea, "breaths": breaths, "confused": confused, "points": points}
    return pl.DataFrame({"y": (rng.random(size) < expit(log_odds)).astype(int), **columns})


INTERNAL, SITE = patients(6000, 0), patients(3000, 1, shift=1)
ROLES = {"outcome": "y", "points": "points"}
METRICS = ["auroc", "sensitivity@2", "specificity@2"]


@pytest.fixture(scope="module")
def result():
    summary = ew.summarize(SITE.drop("points"), ew.request(INTERNAL, **ROLES))
    return ew.estimate(INTERNAL, summary, **ROLES, metrics=METRICS)


def test_rank_and_threshold_metrics_follow_the_site(result):
    table, true = result.table(), ew.evaluate(SITE, **ROLES, metrics=METRICS).table()["estimate"].to_numpy()
    assert set(table["verdict"]) == {"ok"}
    assert np.all(np.abs(table["estimate"].to_numpy() - true) < [0.005, 0.015, 0.005])
    assert np.abs(table["internal"].to_numpy() - true).max() > 0.04


def test_the_request_asks_for_the_scores_items():
    assert {"age >= 65", "breaths >= 30"} <= set(map(str, ew.request(INTERNAL, **ROLES).terms))


def test_the_risk_at_each_score_is_the_sites(result):
    true = dict(SITE.group_by("points").agg(pl.mean("y")).rows())
    found = result.risk_by_score().filter(pl.col("site").is_not_null(), pl.col("score") <= 2)
    assert found["observed"].to_list() == pytest.approx([true[score] for score in range(3)], abs=0.01)
