"""Simulated patients as a hospital holds them: with gaps, skewed values and text."""

import numpy as np
import polars as pl
from scipy.special import expit, logit

import elsewhere as ew
from elsewhere.data.load import as_cohort
from elsewhere.summaries.term_values import TermCalculator

FEATURES = ["age", "lactate", "pressure", "diabetes", "unit"]
UNITS = ["medical", "surgical", "Cardiac", "neuro", "trauma", "burns"]


def ward(size=3000, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    age, pressure = rng.normal(62 + 8 * shift, 14, size).round(), rng.normal(120, 20, size).round()
    lactate, diabetes = np.exp(rng.normal(0.5 + shift / 2, 0.6, size)).round(2), rng.random(size) < 0.3
    unit, measured = rng.integers(len(UNITS), size=size), rng.random(size) < 0.7
    log_odds = (
        0.04 * (age - 62) + np.log(lactate) * measured - 0.02 * (pressure - 120) + 0.6 * diabetes + unit % 2 - 2.5
    )
    return pl.DataFrame(
        {
            "y": (rng.random(size) < expit(log_odds)).astype(int),
            "age": age.astype(int),
            "lactate": pl.Series(np.where(measured, lactate, np.nan), nan_to_null=True),
            "pressure": pressure,
            "diabetes": diabetes.astype(int),
            "unit": np.array(UNITS)[unit],
        }
    )


def with_risk(rows, log_odds):
    return rows.with_columns(p=1 / (1 + (-log_odds.cast(pl.Float64)).exp()))


def ask(rows, **options):
    return ew.request(rows, outcome="y", **({} if "points" in options else {"predictions": "p"}), **options)


def score_of(request, rows, name="p"):
    return TermCalculator(as_cohort(rows), request.scores).score(name)


def error_of(request, rows):
    """The root mean squared error of the score in log odds."""
    return np.sqrt(np.mean((score_of(request, rows) - logit(rows["p"].to_numpy().astype(float))) ** 2))
