"""How close predicted probabilities are to outcomes, row by row and on average."""

import numpy as np

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.metrics.measured import Measured, Undefined, need_both_classes, need_cases
from elsewhere.metrics.sample import EDGE, Weighted


def observed_risk(weighted: Weighted) -> Measured:
    value = weighted.prevalence
    return Measured(weighted.sample, value, lambda _, outcome: outcome.astype(np.float64) - value)


def mean_prediction(weighted: Weighted) -> Measured:
    sample, value = weighted.sample, weighted.mean_prediction
    return Measured(sample, value, lambda level, _: sample.levels.take(level) - value, mean_slope=1.0)


def calibration_in_the_large(weighted: Weighted) -> Measured:
    """Mean prediction over observed risk."""
    need_cases(weighted)
    sample, risk = weighted.sample, weighted.prevalence
    value = weighted.mean_prediction / risk
    return Measured(
        sample, value, lambda level, outcome: (sample.levels.take(level) - value * outcome) / risk, mean_slope=1 / risk
    )


def brier(weighted: Weighted) -> Measured:
    sample, value = weighted.sample, weighted.shared(_mean_squared_error)
    return Measured(sample, value, lambda level, outcome: (sample.levels.take(level) - outcome) ** 2 - value)


def scaled_brier(weighted: Weighted) -> Measured:
    """1 - Brier / (m (1 - m)), where m is the mean prediction: equation 1 of El-Hay, Reps and Yanover (2025)."""
    if not EDGE < weighted.mean_prediction < 1 - 1e-12:
        raise Undefined("the predictions are all 0 or all 1")
    return _scaled(weighted, weighted.mean_prediction, on_outcome=False)


def scaled_brier_observed(weighted: Weighted) -> Measured:
    """1 - Brier / (r (1 - r)), where r is the observed risk: the Brier skill score."""
    need_both_classes(weighted)
    if weighted.prevalence == 1:
        raise Undefined("the non-cases have almost no weight")
    return _scaled(weighted, weighted.prevalence, on_outcome=True)


def log_loss(weighted: Weighted) -> Measured:
    losses = weighted.sample.log_losses
    value = float(np.vdot(weighted.mass, losses))
    return Measured(
        weighted.sample, value, lambda level, outcome: losses.take(level + outcome * losses.shape[1]) - value
    )


def absolute_error(weighted: Weighted) -> Measured:
    sample = weighted.sample
    value = float(weighted.controls @ sample.levels + weighted.cases @ sample.complements)
    return Measured(sample, value, lambda level, outcome: np.abs(sample.levels.take(level) - outcome) - value)


def _mean_squared_error(weighted: Weighted) -> float:
    return float(np.vdot(weighted.mass, weighted.sample.squared_errors))


def _scaled(weighted: Weighted, mean: float, *, on_outcome: bool) -> Measured:
    sample, error, reference = weighted.sample, weighted.shared(_mean_squared_error), mean * (1 - mean)

    def influence(level: Indices, outcome: Bools) -> Floats:
        prediction = sample.levels.take(level)
        on_reference = (1 - 2 * mean) * ((outcome if on_outcome else prediction) - mean)
        return (error / reference * on_reference - (prediction - outcome) ** 2 + error) / reference

    mean_slope = 0.0 if on_outcome else error / reference**2 * (1 - 2 * mean)
    return Measured(sample, 1 - error / reference, influence, mean_slope=mean_slope)
