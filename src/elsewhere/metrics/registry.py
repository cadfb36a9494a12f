"""Every metric, by name. One added here is offered by `evaluate`, `compare`, `estimate` and the resampling designs."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.errors import UsageError, check_choice
from elsewhere.metrics import accuracy, calibration, classification, discrimination, smooth
from elsewhere.metrics.finite_sample import (
    FiniteSample,
    auroc_in_sample,
    average_precision_in_sample,
    largest_error_in_sample,
)
from elsewhere.metrics.intervals import Scale, critical_value, interval
from elsewhere.metrics.measured import Measured, Undefined
from elsewhere.metrics.sample import Weighted
from elsewhere.precision import widen

UNIT, POSITIVE, TO_ONE, ANY = (0.0, 1.0), (0.0, math.inf), (-math.inf, 1.0), (-math.inf, math.inf)


@dataclass(frozen=True)
class Metric:
    """`ideal` is the value to be closest to, or None for a figure that only describes the sample.

    A metric that is `within_class` does not change with the outcome's prevalence. `finite_sample` is for a metric whose
    value on a sample depends on that sample's size.
    """

    formula: Callable[..., Measured] = field(repr=False)
    name: str
    label: str
    ideal: float | None
    range: tuple[float, float]
    scale: Scale
    within_class: bool = False
    threshold: float | None = None
    finite_sample: FiniteSample | None = field(default=None, repr=False)

    @property
    def key(self) -> str:
        """The name, with the threshold if there is one, as `select_metrics` reads it: "sensitivity@0.1"."""
        return self.name if self.threshold is None else f"{self.name}@{self.threshold!r}"

    def measure(self, weighted: Weighted) -> Measured:
        try:
            return self.formula(weighted) if self.threshold is None else self.formula(weighted, self.threshold)
        except Undefined as undefined:
            return Measured(weighted.sample, None, reason=str(undefined))

    def interval(
        self, value: float, standard_error: float, confidence_level: float = 0.95, size: float | None = None
    ) -> tuple[float, float]:
        """Holds `value` and stays within the range. `size` is the number of rows that a proportion rests on."""
        lower, upper = interval(self.scale, value, standard_error, critical_value(confidence_level), size)
        return min(max(lower, self.range[0]), value), max(min(upper, self.range[1]), value)


_OVERALL = (
    Metric(discrimination.auroc, "auroc", "AUROC", 1, UNIT, "logit", within_class=True, finite_sample=auroc_in_sample),
    Metric(
        discrimination.average_precision,
        "average_precision",
        "Average precision",
        1,
        UNIT,
        "logit",
        finite_sample=average_precision_in_sample,
    ),
    Metric(accuracy.brier, "brier", "Brier score", 0, UNIT, "logit"),
    Metric(accuracy.scaled_brier, "scaled_brier", "Scaled Brier (on mean prediction)", 1, TO_ONE, "linear"),
    Metric(
        accuracy.scaled_brier_observed, "scaled_brier_observed", "Scaled Brier (on observed risk)", 1, TO_ONE, "linear"
    ),
    Metric(accuracy.log_loss, "log_loss", "Log loss", 0, POSITIVE, "log"),
    Metric(accuracy.absolute_error, "absolute_error", "Absolute error", 0, UNIT, "logit"),
    Metric(accuracy.observed_risk, "observed_risk", "Observed risk", None, UNIT, "proportion"),
    Metric(accuracy.mean_prediction, "mean_prediction", "Mean prediction", None, UNIT, "logit"),
    Metric(
        accuracy.calibration_in_the_large, "calibration_in_the_large", "Calibration in the large", 1, POSITIVE, "log"
    ),
    Metric(
        calibration.calibration_intercept,
        "calibration_intercept",
        "Calibration intercept (slope fixed at 1)",
        0,
        ANY,
        "linear",
    ),
    Metric(calibration.calibration_slope, "calibration_slope", "Calibration slope", 1, ANY, "linear"),
    Metric(
        calibration.calibration_line_intercept,
        "calibration_line_intercept",
        "Calibration intercept (slope fitted)",
        0,
        ANY,
        "linear",
    ),
    Metric(smooth.calibration_error_mean, "calibration_error_mean", "Mean calibration error", 0, UNIT, "distance"),
    Metric(
        smooth.calibration_error_p90, "calibration_error_p90", "Calibration error, 90th percentile", 0, UNIT, "distance"
    ),
    Metric(
        smooth.calibration_error_max,
        "calibration_error_max",
        "Largest calibration error",
        0,
        UNIT,
        "distance",
        finite_sample=largest_error_in_sample,
    ),
)
_AT_THRESHOLD = (
    Metric(classification.error_rate, "error_rate", "Error rate", 0, UNIT, "proportion"),
    Metric(classification.sensitivity, "sensitivity", "Sensitivity", 1, UNIT, "proportion", within_class=True),
    Metric(classification.specificity, "specificity", "Specificity", 1, UNIT, "proportion", within_class=True),
    Metric(classification.positive_predictive_value, "ppv", "Positive predictive value", 1, UNIT, "proportion"),
    Metric(classification.negative_predictive_value, "npv", "Negative predictive value", 1, UNIT, "proportion"),
    Metric(classification.net_benefit, "net_benefit", "Net benefit over treating none", 1, TO_ONE, "linear"),
    Metric(
        classification.net_benefit_over_all,
        "net_benefit_over_all",
        "Net benefit over treating all",
        math.inf,
        ANY,
        "linear",
    ),
)
METRICS = {metric.name: metric for metric in (*_OVERALL, *_AT_THRESHOLD)}
THRESHOLD_METRICS = tuple(metric.name for metric in _AT_THRESHOLD)
PAPER_METRICS = ("auroc", "calibration_in_the_large", "brier", "scaled_brier")
DEFAULT_METRICS = (*PAPER_METRICS, "calibration_intercept", "calibration_slope", "log_loss", "average_precision")


def select_metrics(
    names: str | Iterable[str] | None = None,
    thresholds: float | Iterable[float] = (),
    *,
    default: Iterable[str] = DEFAULT_METRICS,
) -> list[Metric]:
    """The metrics of these `names`, which may be "all" or carry a threshold of their own, as "sensitivity@0.1".

    Each of `thresholds` gets the threshold metrics that are named, or all of them if none is.
    """
    cuts = check_thresholds(thresholds)
    wanted = list(default if names is None else [names] if isinstance(names, str) else names)
    if "all" in wanted:
        wanted = [*(metric.name for metric in _OVERALL), *(name for name in wanted if name != "all")]
    per_cut = [name for name in wanted if name in THRESHOLD_METRICS]
    if per_cut and not cuts:
        raise UsageError(f"The metric {per_cut[0]!r} needs a threshold. Give one, as in '{per_cut[0]}@0.2'.")
    chosen = [_named(name) for name in wanted if name not in THRESHOLD_METRICS]
    chosen += [_at(METRICS[name], cut) for cut in cuts for name in per_cut or THRESHOLD_METRICS]
    if not chosen:
        raise UsageError("No metric is named. Name at least one, such as 'auroc'.")
    return list({metric.key: metric for metric in chosen}.values())


def check_thresholds(thresholds: float | Iterable[float] | None) -> list[float]:
    several = isinstance(thresholds, Iterable) and not isinstance(thresholds, str)
    given: Any = thresholds if several else () if thresholds is None else [thresholds]
    if hasattr(given, "to_numpy"):  # A series would hand over its float32 values as Python floats.
        given = np.asarray(given)
    return [_threshold(cut) for cut in given]


def metric_values(metrics: Iterable[Metric], weighted: Weighted) -> Floats:
    """NaN where a metric is undefined."""
    return np.array([metric.measure(weighted).value for metric in metrics], dtype=np.float64)


def _named(key: str) -> Metric:
    name, has_threshold, cut = str(key).partition("@")
    check_choice("metric", name, METRICS)
    if not has_threshold:
        return METRICS[name]
    if name not in THRESHOLD_METRICS:
        raise UsageError(f"The metric {name!r} takes no threshold. Write {name!r} in place of {key!r}.")
    try:
        return _at(METRICS[name], _threshold(float(cut)))
    except ValueError:
        raise UsageError(f"The threshold in {key!r} is not a number. Write it as in '{name}@0.2'.") from None


def _threshold(cut: object) -> float:
    if not isinstance(cut, Real) or not 0 < float(cut) < 1:
        raise UsageError(f"The threshold {cut!r} is not a risk between 0 and 1. For 20%, give the number 0.2.")
    return float(widen(cut) if isinstance(cut, np.floating) else cut)


def _at(metric: Metric, threshold: float) -> Metric:
    return replace(metric, threshold=threshold, label=f"{metric.label} at {threshold:g}")
