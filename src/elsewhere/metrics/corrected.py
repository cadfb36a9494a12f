"""Metrics of a model's corrected predictions, and how much fitting the correction flatters them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from elsewhere.arrays import Floats, Indices
from elsewhere.metrics.binning import binned_rows, row_shares
from elsewhere.metrics.evidence import with_formula
from elsewhere.metrics.measured import Measured, Undefined
from elsewhere.metrics.recalibration import Recalibration
from elsewhere.metrics.registry import POINTS_METRICS, Metric
from elsewhere.metrics.sample import Sample, Weighted

STEP = 2**0.5  # Standard errors to either side, over which a change with the correction is measured.


@dataclass(frozen=True, eq=False)
class CorrectedRows:
    """The same rows and weights with corrected predictions.

    `level` gives each old level's place among the new ones. `mean_slope` is the change in the mean corrected prediction
    for a change in the mean prediction, which is all that is known of the censored patients.
    """

    weighted: Weighted
    level: Indices
    mean_slope: float


@dataclass(frozen=True, eq=False)
class Correcting:
    """Takes weighted rows to their corrected ones. As an argument of `Weighted.shared`, it does so once."""

    correction: Recalibration

    def __call__(self, weighted: Weighted) -> CorrectedRows:
        old, mass = weighted.sample, weighted.both
        risks, centred = self.correction.apply(old.levels), old.levels - mass @ old.levels
        mean_slope = float(mass @ (centred * risks)) / (float(mass @ centred**2) + 1e-300)
        mean = float(mass @ risks + mean_slope * (weighted.mean_prediction - mass @ old.levels))
        new = Sample(old.ordered_outcome, risks.take(old.ordered_level))
        level = np.empty(old.levels.size, dtype=np.intp)
        level[old.ordered_level] = new.level
        return CorrectedRows(new.weighted(weighted.ordered_weights, min(max(mean, 0.0), 1.0)), level, mean_slope)

    def metric(self, metric: Metric) -> Metric:
        """`metric` of the corrected predictions, as a function of the rows before the correction."""

        def formula(weighted: Weighted) -> Measured:
            rows = weighted.shared(self)
            measured = metric.measure(rows.weighted)
            if (influence := measured.formula) is None:
                raise Undefined(measured.reason)
            return replace(
                measured,
                sample=weighted.sample,
                formula=lambda level, outcome: influence(rows.level.take(level), outcome),
                mean_slope=measured.mean_slope * rows.mean_slope,
            )

        return with_formula(metric, formula)


def is_unchanged(metric: Metric) -> bool:
    """Whether the metric needs only the order of the predictions, which a correction with a positive slope keeps."""
    return metric.name in POINTS_METRICS and metric.threshold is None


@dataclass(frozen=True)
class FittedCoefficient:
    """One of a correction's uncorrelated coefficients, as a `metric` with its standard `error`. A rise of 1 in it adds
    `to_intercept` to the correction's intercept and `to_slope` to its slope."""

    metric: Metric
    error: float
    to_intercept: float
    to_slope: float


def optimism(
    weighted: Weighted, correction: Recalibration, coefficients: Sequence[FittedCoefficient], metrics: Sequence[Metric]
) -> Floats:
    """How far each metric, after a correction that was fitted to these rows, is expected to lie above its value in
    other patients: a part for each coefficient, of shape (coefficients, metrics).

    Whatever moves a coefficient by chance also makes the metric's slope in it look favourable. The part is the
    covariance of the two, which is the coefficient's variance times the regression of the slope's influence values on
    the coefficient's. For log loss at a large site, the parts add up to Takeuchi's form of Akaike's penalty.
    """
    rows, parts = binned_rows(weighted), np.zeros((len(coefficients), len(metrics)))
    weights = row_shares(rows)
    for part, coefficient in zip(parts, coefficients, strict=True):
        own, step = coefficient.metric.measure(rows).ordered_influence(), STEP * coefficient.error
        if coefficient.to_slope:
            step = min(step, correction.slope / 2)  # The order of the patients must not turn round.
        if not (step > 0 and own.any()):
            continue
        for move in (step, -step):
            intercept = correction.intercept + move * coefficient.to_intercept
            moved = replace(correction, intercept=intercept, slope=correction.slope + move * coefficient.to_slope)
            after = Correcting(moved)(rows).weighted
            for at, metric in enumerate(metrics):
                if _is_flattered(metric):
                    part[at] += (weights * own) @ metric.measure(after).influence() / (2 * move)
        part *= coefficient.error**2 / (weights @ own**2)
    return parts


def _is_flattered(metric: Metric) -> bool:
    """A metric that the fit sets to its ideal, such as the calibration slope, errs to either side. A calibration error
    is already raised by the noise in its curve, by about as much as the noise in the correction will raise it."""
    return metric.ideal in metric.range and metric.scale != "distance"
