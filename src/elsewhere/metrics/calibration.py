"""Calibration as a straight line on the logit scale."""

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.metrics.logistic import LogisticFit, Points, condensed_points, exact_points, fit_logistic
from elsewhere.metrics.measured import Measured, Undefined, need_both_classes
from elsewhere.metrics.sample import Weighted

MIN_SPREAD = 1e-3  # Standard deviation of the logits; with less, the odds differ by under 0.1%.
MAX_CONDENSED_SLOPE = 4.0  # A steeper line is not smooth enough across a bin for condensed points.


def calibration_intercept(weighted: Weighted) -> Measured:
    """a in logit(risk) = a + logit(prediction)."""
    return _coefficient(weighted, weighted.shared(fit_shift), 0)


def calibration_slope(weighted: Weighted) -> Measured:
    """b in logit(risk) = a + b logit(prediction)."""
    return _coefficient(weighted, weighted.shared(fit_line), 1)


def calibration_line_intercept(weighted: Weighted) -> Measured:
    """a in logit(risk) = a + b logit(prediction)."""
    return _coefficient(weighted, weighted.shared(fit_line), 0)


def all_points(weighted: Weighted) -> Points:
    return condensed_points(weighted.sample, weighted.both)


def fit_shift(weighted: Weighted) -> LogisticFit:
    need_both_classes(weighted)
    return fit_logistic(_constant, weighted.shared(all_points), np.array([weighted.prevalence]), offset=True)


def fit_line(weighted: Weighted) -> LogisticFit:
    need_both_classes(weighted)
    logits, mass = points = weighted.shared(all_points)
    if mass @ (logits - mass @ logits) ** 2 < MIN_SPREAD**2:
        raise Undefined("the predictions are constant, or nearly so")
    (top_case, bottom_case), (top_control, bottom_control) = extent(weighted.cases), extent(weighted.controls)
    if bottom_case <= top_control or bottom_control <= top_case:
        raise Undefined("the predictions separate cases from non-cases, so the slope is infinite")
    case_sums = np.array([weighted.prevalence, weighted.cases @ weighted.sample.logits])
    fit = fit_logistic(_line, points, case_sums)
    if abs(fit.coefficients[1]) > MAX_CONDENSED_SLOPE:
        return fit_logistic(_line, exact_points(weighted.sample, weighted.both), case_sums)
    return fit


def extent(mass: Floats) -> tuple[int, int]:
    """The first and last level that has mass."""
    held = (mass > 0).tobytes()
    return held.find(1), held.rfind(1)


def _constant(logits: Floats) -> Floats:
    return np.ones((1, logits.size))


def _line(logits: Floats) -> Floats:
    return np.stack([np.ones(logits.size), logits])


def _coefficient(weighted: Weighted, fit: LogisticFit, index: int) -> Measured:
    sample, gradient = weighted.sample, np.eye(fit.coefficients.size)[index]
    return Measured(
        sample,
        float(fit.coefficients[index]),
        lambda level, outcome: fit.influence(gradient, sample.logits.take(level), outcome),
    )
