"""The demo's two models, fitted with NumPy alone so that the demo needs no optional package."""

import numpy as np

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.weighting.logistic import expit

CUT_SHARES = (0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95)  # The quantiles at which a tree may split a feature.
TREES, DEPTH, LEARNING_RATE, LEAF_PENALTY = 50, 2, 0.2, 20


def logistic_risks(features: Floats, cases: Bools) -> Floats:
    """Every row's risk, by Newton's method on the first rows, whose outcomes are `cases`."""
    design = np.column_stack([np.ones(len(features)), features])
    known, coefficients = design[: len(cases)], np.zeros(design.shape[1])
    for _ in range(10):
        risk = expit(known @ coefficients)
        coefficients += np.linalg.solve((known.T * risk * (1 - risk)) @ known, known.T @ (cases - risk))
    return expit(design @ coefficients)


def boosted_risks(features: Floats, cases: Bools) -> Floats:
    """As `logistic_risks`, by gradient-boosted trees."""
    cuts = (np.unique(np.quantile(column[: len(cases)], CUT_SHARES, method="lower")) for column in features.T)
    splits = np.column_stack([column[:, None] > own for column, own in zip(features.T, cuts, strict=True)])
    log_odds = np.full(len(features), np.log(cases.mean() / (1 - cases.mean())))

    def grow(rows: Indices, slopes: Floats, levels: int) -> None:
        """Adds one tree to the `log_odds`. `slopes` has each known row's residual and its variance."""
        known = rows[rows < len(cases)]
        whole = slopes[known].sum(axis=0)
        if not levels:
            log_odds[rows] += LEARNING_RATE * whole[0] / (whole[1] + LEAF_PENALTY)
            return
        left = splits[known].T @ slopes[known]
        gain = sum(side[:, 0] ** 2 / (side[:, 1] + LEAF_PENALTY) for side in (left, whole - left))
        goes_left = splits[rows, np.argmax(gain)]
        grow(rows[goes_left], slopes, levels - 1)
        grow(rows[~goes_left], slopes, levels - 1)

    for _ in range(TREES):
        risk = expit(log_odds[: len(cases)])
        grow(np.arange(len(features)), np.column_stack([cases - risk, risk * (1 - risk)]), DEPTH)
    return expit(log_odds)
