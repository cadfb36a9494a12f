"""Calibration as a smooth curve, and its distance from the diagonal.

The curve is a logistic regression on a restricted cubic spline of the logit. Unlike lowess, it takes weights and has
influence values.
"""

from contextlib import suppress
from functools import partial

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.metrics.calibration import all_points, fit_line
from elsewhere.metrics.logistic import BIN_WIDTH, LogisticFit, condensed_points, exact_points, fit_logistic
from elsewhere.metrics.measured import BLOCK, Measured, Undefined
from elsewhere.metrics.sample import Weighted
from elsewhere.weighting.logistic import expit

SLACK = 1e-10  # Keeps rounding in a cumulative sum from moving a quantile to the next value.
SELECTION_BINS = 4096


def fit_curve(weighted: Weighted) -> LogisticFit:
    line = weighted.shared(fit_line)
    sample, rising = weighted.sample, np.cumsum(weighted.both[::-1])
    for shares in constants.KNOT_QUANTILES:
        knots = np.unique(sample.logits[::-1][np.searchsorted(rising, np.array(shares) - SLACK)])
        if knots.size < len(shares):
            continue
        points = condensed_points if np.diff(knots).min() > 32 * BIN_WIDTH else exact_points
        basis = partial(_spline, knots)
        case_logits, case_mass = points(sample, weighted.cases)
        with suppress(Undefined):
            return fit_logistic(basis, points(sample, weighted.both), basis(case_logits) @ case_mass)
    return line


def calibration_error_mean(weighted: Weighted) -> Measured:
    """The mean distance between curve and prediction: the integrated calibration index."""
    errors = weighted.shared(calibration_errors)
    value = float(weighted.both @ errors)
    logits, mass = weighted.shared(all_points)
    return _through_curve(weighted, value, _gradients(weighted, logits) @ mass, errors, value)


def calibration_error_p90(weighted: Weighted) -> Measured:
    """The distance between curve and prediction that nine rows in ten stay within."""
    errors = weighted.shared(calibration_errors)
    value = _quantile(errors, weighted.both, 0.9)
    # A quantile's influence needs the density there, which is read from the rows between its neighbours.
    logits, mass = weighted.shared(all_points)
    distance = np.abs(weighted.shared(fit_curve).risk(logits) - expit(logits))
    low, high = _quantile(distance, mass, 0.85), _quantile(distance, mass, 0.95)
    near = (distance >= low) & (distance <= high)
    gradient = _gradients(weighted, logits[near]) @ mass[near] / mass[near].sum()
    direct = np.where(errors > value, (high - low) / 0.1, 0.0)
    return _through_curve(weighted, value, gradient, direct, float(weighted.both @ direct))


def calibration_error_max(weighted: Weighted) -> Measured:
    """The largest distance between curve and prediction at any row."""
    errors = weighted.shared(calibration_errors)
    worst = int(np.argmax(errors * (weighted.both > 0)))
    gradient = _gradients(weighted, weighted.sample.logits[[worst]])[:, 0]
    return _through_curve(weighted, float(errors[worst]), gradient, None, 0.0)


def _spline(knots: Floats, logits: Floats) -> Floats:
    """The constant, the logit and one term for each knot but the last two, on a scale where the knots span 0 to 1."""
    span = knots[-1] - knots[0]
    position, at = (logits - knots[0]) / span, (knots - knots[0]) / span
    beyond = np.maximum(np.minimum(position, 1) - at[:-1, None], 0)
    # Past the last knot each cube goes on as its tangent, which avoids a difference of huge cubes.
    pieces = beyond * beyond * (beyond + 3 * np.maximum(position - 1, 0)) / (1 - at[:-1, None])
    return np.vstack([np.ones(logits.size), position, pieces[:-1] - pieces[-1]])


def calibration_errors(weighted: Weighted) -> Floats:
    """The distance between curve and prediction at each level."""
    sample, fit = weighted.sample, weighted.shared(fit_curve)
    blocks = (slice(start, start + BLOCK) for start in range(0, sample.levels.size, BLOCK))
    return np.concatenate([np.abs(fit.risk(sample.logits[block]) - sample.levels[block]) for block in blocks])


def _gradients(weighted: Weighted, logits: Floats) -> Floats:
    """Of the distance at each of `logits`, in the curve's coefficients: shape (terms, m)."""
    fit = weighted.shared(fit_curve)
    risk = fit.risk(logits)
    return fit.basis(logits) * (np.sign(risk - expit(logits)) * risk * (1 - risk))


def _through_curve(weighted: Weighted, value: float, gradient: Floats, direct: Floats | None, mean: float) -> Measured:
    """A row moves the curve, and also has the effect `direct` - `mean` at its level with the curve held still."""
    sample, fit = weighted.sample, weighted.shared(fit_curve)

    def influence(level: Indices, outcome: Bools) -> Floats:
        values = fit.influence(gradient, sample.logits.take(level), outcome)
        return values if direct is None else values + (direct.take(level) - mean)

    return Measured(sample, value, influence)


def _quantile(values: Floats, mass: Floats, share: float) -> float:
    """The least of `values`, which lie from 0 to 1, with `share` of the mass at or below it. Sorts one bin only."""
    bins = (values * (SELECTION_BINS / max(values.max(), SLACK))).astype(np.intp)
    below = np.cumsum(np.bincount(bins, mass))
    chosen = np.searchsorted(below, share - SLACK)
    inside = (bins == chosen) & (mass > 0)
    distinct, place = np.unique(values[inside], return_inverse=True)
    reached = np.cumsum(np.bincount(place, mass[inside])) + (below[chosen - 1] if chosen else 0)
    return float(distinct[np.searchsorted(reached[:-1], share - SLACK)])
