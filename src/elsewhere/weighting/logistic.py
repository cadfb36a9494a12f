"""The logistic function and its inverse. Importing `scipy.special` for them would slow every command's start."""

import numpy as np

from elsewhere.arrays import Floats


def expit(log_odds: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-log_odds)))


def logit(probability: Floats, limit: float) -> Floats:
    """Log odds, kept within `limit` of zero."""
    with np.errstate(divide="ignore"):
        return np.clip(np.log(probability / (1 - probability)), -limit, limit)
