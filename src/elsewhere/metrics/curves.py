"""Curves as tables, for plotting. A curve that is undefined, as for a sample with no cases, has no rows."""

import numpy as np
import polars as pl

from elsewhere.arrays import Floats, Indices
from elsewhere.metrics.intervals import critical_value
from elsewhere.metrics.measured import Undefined
from elsewhere.metrics.sample import Weighted
from elsewhere.metrics.sampling import Sampling
from elsewhere.metrics.smooth import SLACK, fit_curve
from elsewhere.weighting.logistic import expit, logit

MAX_POINTS = 1000
CURVE_POINTS = 101
CURVE_TAIL = 0.005  # The share of rows beyond each end of the calibration curve, where it is mostly extrapolation.
DECISION_RANGES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


def roc_curve(weighted: Weighted, max_points: int | None = MAX_POINTS) -> pl.DataFrame:
    """From flagging no one, at an infinite threshold, to flagging everyone."""
    if not (weighted.prevalence and weighted.control_share):
        return _empty("threshold", "false_positive_rate", "sensitivity")
    kept = _corners(weighted, max_points)
    found, mistaken = weighted.true_positives, weighted.false_positives
    return pl.DataFrame(
        {
            "threshold": np.append(np.inf, weighted.sample.stated_levels[kept]),
            "false_positive_rate": np.append(0, mistaken[kept] / mistaken[-1]),
            "sensitivity": np.append(0, found[kept] / found[-1]),
        }
    )


def precision_recall_curve(weighted: Weighted, max_points: int | None = MAX_POINTS) -> pl.DataFrame:
    if not (weighted.prevalence and weighted.control_share):
        return _empty("threshold", "recall", "precision")
    kept = _corners(weighted, max_points)
    found = weighted.true_positives[kept]
    return pl.DataFrame(
        {
            "threshold": weighted.sample.stated_levels[kept],
            "recall": found / weighted.true_positives[-1],
            "precision": found / (found + weighted.false_positives[kept]),
        }
    )


def calibration_curve(
    weighted: Weighted, confidence_level: float | None = 0.95, clusters: Indices | None = None
) -> pl.DataFrame:
    """Observed risk against prediction. With a `confidence_level` it has a pointwise band for the sampling of these
    rows, which takes most of the time."""
    sample = weighted.sample
    sample.need_risks("A calibration curve")
    z = None if confidence_level is None else critical_value(confidence_level)
    try:
        fit = weighted.shared(fit_curve)
    except Undefined:
        return _empty("prediction", "observed", *(() if z is None else ("lower", "upper")))
    ends = sample.levels[_reaching(weighted, np.array([1 - CURVE_TAIL, CURVE_TAIL]))]
    if ends[0] == ends[1]:
        ends = sample.levels[_reaching(weighted, np.array([1 - SLACK, 2 * SLACK]))]
    grid = np.linspace(ends[0], ends[1], CURVE_POINTS)
    columns = fit.basis(logit(grid, np.inf).clip(sample.logits[-1], sample.logits[0]))
    fitted = fit.coefficients @ columns
    curve = pl.DataFrame({"prediction": grid, "observed": expit(fitted)})
    if z is None:
        return curve
    sampling, logits = Sampling.ordered(weighted, clusters), sample.logits[sample.ordered_level]
    residuals = (sample.ordered_outcome - fit.risk(logits)) * fit.basis(logits)
    scores = np.stack([sampling.totals(weighted.with_censoring(residual)) for residual in residuals])
    effects = fit.inverse_information @ columns
    spread = z * np.sqrt(np.maximum(((scores @ scores.T @ effects) * effects).sum(axis=0), 0))
    return curve.with_columns(lower=expit(fitted - spread), upper=expit(fitted + spread))


def calibration_bins(weighted: Weighted, bins: int = 10) -> pl.DataFrame:
    """Mean prediction and observed risk in groups of about equal weight. Equal predictions are never parted."""
    weighted.sample.need_risks("Calibration")
    middle = np.cumsum(weighted.both) - weighted.both / 2
    place = ((1 - middle) * bins + SLACK).astype(np.intp).clip(0, bins - 1)
    share = np.bincount(place, weighted.both)
    held = share > 0
    return pl.DataFrame(
        {
            "prediction": np.bincount(place, weighted.both * weighted.sample.levels)[held] / share[held],
            "observed": np.bincount(place, weighted.cases)[held] / share[held],
            "share": share[held],
        }
    )


def decision_curve(weighted: Weighted, thresholds: Floats | None = None) -> pl.DataFrame:
    """Net benefit of the model and of the two plain policies; by default up to about ten times the observed risk."""
    weighted.sample.need_risks("A decision curve")
    if thresholds is None:
        reach = next(end for end in DECISION_RANGES if end >= min(10 * weighted.prevalence, 1))
        thresholds = np.array([round(step * reach / 100, 4) for step in range(1, 100)])
    flagged, odds = weighted.sample.flagged(thresholds), thresholds / (1 - thresholds)
    found, mistaken = (
        sums[flagged - 1] * (flagged > 0) for sums in (weighted.true_positives, weighted.false_positives)
    )
    return pl.DataFrame(
        {
            "threshold": thresholds,
            "net_benefit": found - odds * mistaken,
            "treat_all": weighted.prevalence - odds * weighted.control_share,
            "treat_none": np.zeros(thresholds.size),
        }
    )


def _corners(weighted: Weighted, max_points: int | None) -> Indices:
    """The levels that have weight, thinned to even steps along the ROC curve."""
    held = np.flatnonzero(weighted.both > 0)
    if max_points is None or held.size <= max_points:
        return held
    path = weighted.true_positives[held] / weighted.prevalence + weighted.false_positives[held] / weighted.control_share
    steps = np.searchsorted(path, np.linspace(0, path[-1], max_points - 1)[:-1])
    return held.take(np.unique(np.append(steps, held.size - 1)))


def _reaching(weighted: Weighted, shares: Floats) -> Indices:
    """The levels at which the mass from the top reaches each share."""
    return np.asarray(np.searchsorted(np.cumsum(weighted.both)[:-1], shares - SLACK))


def _empty(*columns: str) -> pl.DataFrame:
    return pl.DataFrame(schema=dict.fromkeys(columns, pl.Float64))
