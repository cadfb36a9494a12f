"""Estimates and their errors on simulated sites, as they stand. A change of method or constant shows here.

After a change that is meant, check docs/accuracy.md, and write the file again: python -m tests.estimation.test_frozen
"""

from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import elsewhere as ew
from tests.simulated import FEATURES, rows

FROZEN = Path(__file__).with_name("frozen.csv")
METRICS = ["auroc", "average_precision", "calibration_in_the_large", "calibration_error_max", "sensitivity@0.2"]
ROW = pl.int_range(pl.len())


def estimated(internal, site, *, ask=None, answer=None, change=None, models=("p",), **options):
    request = ew.request(internal, outcome="y", **ask or {"features": FEATURES, "design": "table1"})
    summary = replace(ew.summarize(site, request, **{"min_cell": 0} | (answer or {})), **change or {})
    return ew.estimate(internal, summary, outcome="y", predictions=models, metrics=METRICS, **options)


def with_optimism(factor):
    """A score with one feature left out stands in for a poor copy of the model."""
    request = ew.request(INTERNAL, outcome="y", predictions="p", features=FEATURES[:-1])
    request = replace(request, scores={"p": replace(request.scores["p"], optimism=factor)})
    return ew.estimate(INTERNAL, ew.summarize(SITE, request), outcome="y", predictions="p", metrics=METRICS)


INTERNAL, SITE = rows(4000), rows(1200, seed=1, shift=1)
UNSPLIT = {"features": FEATURES, "design": "table1", "by_outcome": False}
SCENARIOS = {
    "table1": lambda: estimated(INTERNAL, SITE, models=("p", "q")),
    "tailored": lambda: estimated(INTERNAL, SITE, ask={"predictions": "p", "features": FEATURES}),
    "poor score": lambda: with_optimism(2.0),
    "exact": lambda: estimated(INTERNAL, SITE, method="exact"),
    "paper": lambda: estimated(INTERNAL, SITE, method="paper", resamples=5),
    "unsplit": lambda: estimated(INTERNAL, SITE, ask=UNSPLIT),
    "no rate": lambda: estimated(INTERNAL, SITE, ask=UNSPLIT, change={"outcome_rate": None}),
    "no size": lambda: estimated(INTERNAL, SITE, change={"size": None}),
    "hidden cells": lambda: estimated(INTERNAL, SITE[:150], answer={"min_cell": 10}),
    "hidden rate": lambda: estimated(INTERNAL, rows(300, 2, base=-5), answer={"min_cell": 10}),
    "scarce cases": lambda: estimated(rows(2000, base=-5.5), rows(20_000, 1, shift=0.5, base=-5.5)),
    "survey weights": lambda: estimated(
        INTERNAL.with_columns(w=1 + ROW % 4), SITE.with_columns(w=1 + ROW % 7), answer={"weights": "w"}, weights="w"
    ),
    "thin overlap": lambda: estimated(
        INTERNAL, SITE.with_columns(age=pl.when(ROW % 50 == 0).then(10).otherwise("age"))
    ),
}


def figures(name):
    result = SCENARIOS[name]()
    ends = ["estimate", "standard_error", "lower", "upper", "sample_lower", "sample_upper"]
    parts = result.uncertainty().select("internal_sample", "site_sample", "unseen_shift", "statistics")
    return result.table().select(pl.lit(name).alias("scenario"), "model", "metric", "verdict", *ends).hstack(parts)


@pytest.mark.parametrize("name", SCENARIOS)
def test_figures_are_unchanged(name):
    assert_frame_equal(figures(name), pl.read_csv(FROZEN).filter(scenario=name), rel_tol=1e-4, abs_tol=2e-6)


if __name__ == "__main__":
    pl.concat(map(figures, SCENARIOS)).write_csv(FROZEN, float_precision=7)
