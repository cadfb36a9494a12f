"""A model that one fit copies only loosely is copied better by the mean of several."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import expit

from elsewhere.data.load import as_cohort
from elsewhere.requests.surrogates.learning import FROM_PREDICTIONS, SurrogateFitter
from elsewhere.summaries.term_values import TermCalculator

NAMES = [f"x{at}" for at in range(8)]


def patients(size, seed):
    """Simulated rows, and the log odds of 150 small trees, which are the same for every seed."""
    x, trees = np.random.default_rng(seed).normal(size=(size, len(NAMES))).round(1), np.random.default_rng(0)
    log_odds = np.zeros(size)
    for _ in range(150):
        above = x[:, trees.choice(len(NAMES), 2, replace=False)] > trees.normal(0, 0.8, 2)
        log_odds += trees.normal(0, 0.15) * above.all(axis=1)
    table = pl.DataFrame(x, NAMES).with_columns(p=expit(log_odds), y=np.arange(size) % 2)
    return as_cohort(table, outcome="y", predictions="p"), log_odds


def test_the_mean_of_several_fits_errs_less_in_new_rows():
    fitter, (fresh, truth) = SurrogateFitter(patients(400, 1)[0], NAMES), patients(4000, 2)
    scores = (fitter.surrogate("p", replace(FROM_PREDICTIONS, fits=fits)).score for fits in (1, 5))
    one, several = (np.var(TermCalculator(fresh, {"s": score}).score("s") - truth) for score in scores)
    assert several < 0.85 * one
