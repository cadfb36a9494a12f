"""Weighted rows on a fine grid of predictions, for work that is repeated and must not grow with the rows."""

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.metrics.sample import Sample, Weighted
from elsewhere.weighting.logistic import logit

BINS_PER_LOG_ODDS = 200  # Predictions that are closer than this are merged.


def binned(weighted: Weighted) -> tuple[Floats, Floats]:
    """Predictions from highest to lowest, and the non-cases' and cases' mass (2, levels) at each."""
    levels = weighted.sample.levels
    bins = np.round(BINS_PER_LOG_ODDS * logit(levels, constants.LOG_ODDS_LIMIT))
    starts = np.flatnonzero(np.diff(bins, prepend=np.inf))
    return levels[starts], np.add.reduceat(weighted.mass, starts, axis=1)


def binned_rows(weighted: Weighted) -> Weighted:
    """A non-case and then a case at each of the `binned` predictions, with their mass as weights."""
    levels, mass = binned(weighted)
    return Sample(np.tile([False, True], levels.size), np.repeat(levels, 2)).weighted(mass.T.ravel())


def row_shares(rows: Weighted) -> Floats:
    """The share of the weight that each of the `binned_rows` has, in their order."""
    return rows.mass.T.ravel()
