"""Every metric, by name. One added here is offered by `evaluate`, `compare`, `estimate` and the resampling designs,
unless it needs follow-up times."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.errors import UsageError, check_choice
from elsewhere.metrics import accuracy, calibration, classification, concordance, discrimination, smooth
from elsewhere.metrics.finite_sample import (
    FiniteSample,
    auroc_in_sample,
    average_precision_in_sample,
    largest_error_in_sample,
)
from elsewhere.metrics.gain import Stakes, gain_interval
from elsewhere.metrics.intervals import Scale, critical_value, interval
from elsewhere.metrics.measured import Measured, Undefined
from elsewhere.metrics.points import PointsScale
from elsewhere.metrics.sample import Weighted
from elsewhere.precision import widen

Models = Mapping[str, PointsScale | None]  # Each model's scale, which is None for one that gives risks.

UNIT, POSITIVE, TO_ONE, ANY = (0.0, 1.0), (0.0, math.inf), (-math.inf, 1.0), (-math.inf, math.inf)


@dataclass(frozen=True)
class Metric:
    """`ideal` is the value to be closest to, or None for a figure of which no value is best.

    A metric that is `within_class` does not change with the outcome's prevalence. `finite_sample` is for a metric whose
    value on a sample depends on that sample's size. `in_points` says that the `threshold` is in points, and not a risk.
    One that `needs_times` is for a censored outcome's own rows, and so only for `evaluate` and `compare`.
    `replaced_by` names the metric that reports show, and that models are ranked by, in place of one that can mislead.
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
    in_points: bool = False
    needs_times: bool = False
    replaced_by: str | None = None

    @property
    def key(self) -> str:
        """The name, with the threshold if there is one, as `select_metrics` reads it: "sensitivity@0.1"."""
        return self.name if self.threshold is None else f"{self.name}@{self.threshold!r}".removesuffix(".0")

    def suits(self, scale: PointsScale | None) -> bool:
        """Whether a points score with this `scale` has the metric or, for None, whether a model of risks has."""
        if scale is None:
            return not self.in_points
        return self.name in POINTS_METRICS and (self.in_points or self.threshold is None)

    def measure(self, weighted: Weighted) -> Measured:
        if not self.suits(weighted.sample.scale):
            return Measured(weighted.sample, None, reason=f"it is for {'points' if self.in_points else 'risks'}")
        try:
            return self.formula(weighted) if self.threshold is None else self.formula(weighted, self.threshold)
        except Undefined as undefined:
            return Measured(weighted.sample, None, reason=str(undefined))

    def interval(
        self,
        value: float,
        standard_error: float,
        confidence_level: float = 0.95,
        size: float | None = None,
        stakes: Stakes | None = None,
    ) -> tuple[float, float]:
        """Holds `value` and stays within the range. `size` is the number of rows that a proportion rests on.
        With its `stakes`, a net benefit gets a score interval."""
        z = critical_value(confidence_level)
        if stakes is None:
            lower, upper = interval(self.scale, value, standard_error, z, size)
        else:
            lower, upper = gain_interval(value, standard_error, stakes, z, size)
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
    Metric(
        accuracy.scaled_brier,
        "scaled_brier",
        "Scaled Brier (El-Hay's definition)",
        None,  # It can rise as a model overpredicts, since its denominator grows with the mean prediction.
        TO_ONE,
        "linear",
        replaced_by="scaled_brier_observed",
    ),
    Metric(accuracy.scaled_brier_observed, "scaled_brier_observed", "Brier skill score", 1, TO_ONE, "linear"),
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
_OF_TIMES = (
    Metric(concordance.harrell_c, "harrell_c", "Harrell's C", 1, UNIT, "logit", needs_times=True),
    Metric(concordance.uno_c, "uno_c", "Uno's C", 1, UNIT, "logit", needs_times=True),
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
METRICS = {metric.name: metric for metric in (*_OVERALL, *_OF_TIMES, *_AT_THRESHOLD)}
TIME_METRICS = tuple(metric.name for metric in _OF_TIMES)
THRESHOLD_METRICS = tuple(metric.name for metric in _AT_THRESHOLD)
# These need only the order of the predictions. Net benefit does not qualify: it weighs harms by the threshold's odds.
POINTS_METRICS = (
    "auroc",
    "average_precision",
    "observed_risk",
    "error_rate",
    "sensitivity",
    "specificity",
    "ppv",
    "npv",
    *TIME_METRICS,
)
PAPER_METRICS = ("auroc", "calibration_in_the_large", "brier", "scaled_brier")
DEFAULT_METRICS = (
    *PAPER_METRICS,
    "calibration_intercept",
    "calibration_slope",
    "log_loss",
    "average_precision",
    "scaled_brier_observed",
)


def select_metrics(
    names: str | Iterable[str] | None = None,
    thresholds: float | Iterable[float] = (),
    *,
    default: Iterable[str] = DEFAULT_METRICS,
    models: Models | None = None,
    has_times: bool = False,
) -> list[Metric]:
    """The metrics of these `names`, which may be "all" or carry a threshold of their own, as "sensitivity@0.1".

    Each of `thresholds` gets the threshold metrics that are named, or all of them if none is. The `models` are taken
    to give risks unless they are passed. Every metric returned `suits` one of them, and every model has a metric.
    If the caller `has_times`, the metrics that need them are among the default ones and "all".
    """
    models = models or {"the model": None}
    cuts = [(cut, _is_in_points(cut, models)) for cut in threshold_numbers(thresholds)]
    named = [] if names is None else [names] if isinstance(names, str) else list(names)
    usual = [metric.name for metric in _OVERALL] if "all" in named else default if names is None else ()
    if has_times and usual:
        usual = [*usual, *TIME_METRICS]
    elif not has_times and (timed := [name for name in named if name in TIME_METRICS]):
        raise UsageError(
            f"The metric {timed[0]!r} needs each patient's follow-up time, so only evaluate and compare give it, with "
            "time= and horizon= (--time and --horizon). Otherwise use 'auroc', which ranks cases against non-cases."
        )
    per_cut = [name for name in named if name in THRESHOLD_METRICS and cuts]
    single = [metric_named(name, models) for name in named if name not in ("all", *per_cut)]
    at_cuts = [_at(METRICS[name], *cut) for cut in cuts for name in per_cut or THRESHOLD_METRICS]
    offered = [*(metric_named(name, models) for name in usual), *single, *at_cuts]
    chosen = {metric.key: metric for metric in offered if any(map(metric.suits, models.values()))}
    given = {*chosen, *(metric.name for metric in chosen.values())}
    if lacking := [key for key in (*(metric.key for metric in single), *per_cut) if key not in given]:
        for_points = [name for name in POINTS_METRICS if has_times or name not in TIME_METRICS]
        raise UsageError(
            f"The metric {lacking[0]!r} needs predicted risks, and points are not risks. For points, choose from "
            f"{', '.join(for_points)}; or pass the risk that each score stands for as a prediction."
        )
    if not chosen:
        raise UsageError("No metric is named. Name at least one, such as 'auroc'.")
    for model, scale in models.items():
        if not any(metric.suits(scale) for metric in chosen.values()):
            raise UsageError(
                f"None of these metrics is for {'risks' if scale is None else 'points'}, which {model!r} gives. "
                "Add one that is, such as 'auroc', or leave that model out."
            )
    return list(chosen.values())


def metric_named(key: str, models: Models | None = None) -> Metric:
    """The metric of this `key`. Without `models`, a threshold that cannot be a risk is in points."""
    name, has_threshold, cut = str(key).partition("@")
    check_choice("metric", name, METRICS)
    example = 3 if models and None not in models.values() else 0.2
    if not has_threshold and name in THRESHOLD_METRICS:
        raise UsageError(f"The metric {name!r} needs a threshold. Give one, as in '{name}@{example}'.")
    if not has_threshold:
        return METRICS[name]
    if name not in THRESHOLD_METRICS:
        raise UsageError(f"The metric {name!r} takes no threshold. Write {name!r} in place of {key!r}.")
    try:
        threshold = _number(float(cut))
    except ValueError:
        raise UsageError(f"The threshold in {key!r} is not a number. Write it as in '{name}@{example}'.") from None
    return _at(METRICS[name], threshold, _is_in_points(threshold, models) if models else not 0 < threshold < 1)


def reported(metrics: Iterable[Metric]) -> list[Metric]:
    """Those that a report shows. A metric gives up its place to the one that it is `replaced_by`, if that is there."""
    known = {metric.key: metric for metric in metrics}
    return list(dict.fromkeys(known.get(metric.replaced_by or key, metric) for key, metric in known.items()))


def name_to_rank_by(name: str) -> str:
    """`name` itself or, with a warning, the name of the metric that it is `replaced_by`."""
    if (metric := METRICS.get(name)) is None or metric.replaced_by is None:
        return name
    warnings.warn(
        f"{name!r} can rise as a model gets worse, so models are ranked by {metric.replaced_by!r} "
        f"({METRICS[metric.replaced_by].label}) in its place.",
        stacklevel=3,
    )
    return metric.replaced_by


def check_thresholds(thresholds: float | Iterable[float] | None) -> list[float]:
    """Thresholds that have to be risks."""
    cuts = threshold_numbers(thresholds)
    for cut in cuts:
        _check_risk(cut)
    return cuts


def threshold_numbers(thresholds: float | Iterable[float] | None) -> list[float]:
    """Thresholds that may be risks or points."""
    several = isinstance(thresholds, Iterable) and not isinstance(thresholds, str)
    given: Any = thresholds if several else () if thresholds is None else [thresholds]
    if hasattr(given, "to_numpy"):  # A series would hand over its float32 values as Python floats.
        given = np.asarray(given)
    return [_number(cut) for cut in given]


def metric_values(metrics: Iterable[Metric], weighted: Weighted) -> Floats:
    """NaN where a metric is undefined."""
    return np.array([metric.measure(weighted).value for metric in metrics], dtype=np.float64)


def _number(cut: object) -> float:
    if not isinstance(cut, Real) or not math.isfinite(cut):
        raise UsageError(f"The threshold {cut!r} is not a risk or a number of points. For 20%, give the number 0.2.")
    return float(widen(cut) if isinstance(cut, np.floating) else cut) + 0.0  # Adding 0 turns -0 into 0.


def _check_risk(cut: float) -> None:
    if not 0 < cut < 1:
        raise UsageError(f"The threshold {cut:g} is not a risk between 0 and 1. For 20%, give the number 0.2.")


def _is_in_points(cut: float, models: Models) -> bool:
    """Where there are both risks and points, a threshold between 0 and 1 is a risk, and any other is in points."""
    scales = [scale for scale in models.values() if scale is not None]
    if not scales:
        _check_risk(cut)
    if not 0 < cut < 1:
        return True
    if len(scales) < len(models):
        return False
    if cut != 0.5 and not any((scale.scores % 0.5).any() for scale in scales):
        raise UsageError(
            f"The threshold {cut:g} looks like a risk, but thresholds for a score are in points. "
            "Give the lowest score that is flagged, such as 3."
        )
    return True


def _at(metric: Metric, threshold: float, in_points: bool) -> Metric:
    where = f"a score of {threshold:g} or more" if in_points else f"{threshold:g}"
    return replace(metric, threshold=threshold, in_points=in_points, label=f"{metric.label} at {where}")
