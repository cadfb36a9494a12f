"""Which correction a population needs, and the performance to expect there afterwards."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.metrics.calibration import all_points, fit_line
from elsewhere.metrics.choice import gain_metrics, risk_thresholds
from elsewhere.metrics.corrected import Correcting, FittedCoefficient, is_unchanged, optimism
from elsewhere.metrics.evidence import Evidence, MetricFigure, combined
from elsewhere.metrics.intervals import critical_value
from elsewhere.metrics.measured import Undefined
from elsewhere.metrics.recalibration import Recalibration, recalibrate
from elsewhere.metrics.registry import ANY, METRICS, Metric
from elsewhere.metrics.tables import floats_with_limits

ALWAYS_SHOWN = ("calibration_in_the_large", "calibration_slope", "scaled_brier_observed", "log_loss")
RECALIBRATED_COLUMNS: dict[str, type] = {
    "metric": str,
    **floats_with_limits("before", "after", "change"),
    "apparent": float,
    "threshold": float,
    "correction": str,
    "advised": str,
    "reason": str,
}
NONE, INTERCEPT, BOTH = "none", "intercept", "intercept and slope"
LEADS = {
    NONE: "No correction is advised",
    INTERCEPT: "Correct the intercept alone",
    BOTH: "Correct intercept and slope",
}
# A fitted coefficient lowers the expected log loss if it is this many squared standard errors from leaving the model as
# it is: one for the chance that inflates it, and one for the noise that it passes on. This is Akaike's criterion.
WORTH_FITTING = 2.0
NO_CHANGE = MetricFigure(0.0, 0.0, 0.0, 0.0, 0.0)


def recalibrated_metrics(own: Sequence[Metric]) -> list[Metric]:
    """A result's `own` metrics of risks, with those by which any correction is judged."""
    gains = (metric for threshold in risk_thresholds(own) for metric in gain_metrics(threshold))
    metrics = [*own, *(METRICS[name] for name in ALWAYS_SHOWN), *gains]
    return list({metric.key: metric for metric in metrics if metric.suits(None)}.values())


@dataclass(frozen=True, eq=False)
class RecalibrationPlan:
    """For a model of risks. Its `shift` is the intercept with the slope held at 1. The `intercept` and `slope` are
    fitted together, and the `height` of that line at the log odds `centre` is uncorrelated with its slope."""

    evidence: Evidence
    shift: MetricFigure
    intercept: MetricFigure
    slope: MetricFigure
    height: MetricFigure
    centre: float

    @classmethod
    def of(cls, evidence: Evidence) -> "RecalibrationPlan":
        evidence.weighted.sample.need_risks("Recalibration")
        centre = 0.0
        with suppress(Undefined):
            logits, mass = evidence.weighted.shared(all_points)
            risks = evidence.weighted.shared(fit_line).risk(logits)
            centre = float(np.average(logits, weights=mass * risks * (1 - risks)))
        names = "calibration_intercept", "calibration_line_intercept", "calibration_slope"
        shift, intercept, slope, height = evidence.figures([*(METRICS[name] for name in names), _height(centre)])
        return cls(evidence, shift, intercept, slope, height, centre)

    @cached_property
    def advice(self) -> tuple[str, str]:
        """The correction that is expected to serve future patients best, and why."""
        if self.evidence.fewest < constants.MIN_IN_CLASS:
            return NONE, "there are too few cases or non-cases to fit one to"
        if self.slope.upper < 0:
            return NONE, "higher predictions go with lower risks, which no correction should hide"
        against_slope = self._reason_against_slope()
        if against_slope is None:
            return BOTH, "the slope is far enough from 1 to be worth the noise of fitting it"
        if _is_worth_fitting(self.shift, 0.0):
            return INTERCEPT, against_slope
        return NONE, "a correction would be too small, beside its own uncertainty, to be expected to help"

    def _reason_against_slope(self) -> str | None:
        if not self.evidence.tells_slope:
            return "statistics that are not split by outcome do not tell the slope"
        if not self.slope.value > 0:
            return "no positive slope can be fitted"
        if not _is_worth_fitting(self.slope, 1.0):
            return "the slope is too near 1, beside its uncertainty, to be worth the noise of fitting it"
        if self.evidence.fewest < constants.ADVISED_IN_CLASS and self.slope.lower <= 1 <= self.slope.upper:
            return "there are few cases or non-cases, and they do not show that the slope differs from 1"
        return None

    def correction(self, slope: bool | None) -> Recalibration:
        """With `slope` None, the slope is fitted if that is advised."""
        advised, reason = self.advice
        with_slope = advised == BOTH if slope is None else slope
        return replace(
            recalibrate(self.evidence.weighted, slope=with_slope),
            intercept_interval=_limits(self.intercept if with_slope else self.shift),
            slope_interval=_limits(self.slope) if with_slope else None,
            confidence_level=self.evidence.confidence_level,
            advice=f"{LEADS[advised]}: {reason}.",
        )

    def rows(self, metrics: Sequence[Metric], slope: bool | None) -> Iterator[dict[str, object]]:
        """Of `RECALIBRATED_COLUMNS`: the correction's intercept and slope, and then each metric. There are none if no
        correction can be fitted that keeps the order of the patients."""
        advised, reason = self.advice
        with_slope = advised == BOTH if slope is None else slope
        if not (self.slope.value > 0 if with_slope else math.isfinite(self.shift.value)):
            return
        labels = {"correction": BOTH if with_slope else INTERCEPT, "advised": advised, "reason": reason}
        fitted_intercept = _columns("after", self.intercept if with_slope else self.shift)
        fitted_slope = _columns("after", self.slope) if with_slope else {"after": 1.0}
        yield {"metric": "intercept", "before": 0.0, **fitted_intercept, **labels}
        yield {"metric": "slope", "before": 1.0, **fitted_slope, **labels}
        for metric, columns in zip(metrics, self._performance(metrics, with_slope), strict=True):
            yield {"metric": metric.name, "threshold": metric.threshold, **columns, **labels}

    def _performance(self, metrics: Sequence[Metric], with_slope: bool) -> Iterator[dict[str, float]]:
        correction = self.correction(with_slope)
        changed = [metric for metric in metrics if not is_unchanged(metric)]
        corrected = list(map(Correcting(correction).metric, changed))
        differences = [combined(new, old, -1) for new, old in zip(corrected, changed, strict=True)]
        figures = self.evidence.figures([*metrics, *corrected, *differences])  # In one call, which shares the work.
        befores, apparents = figures[: len(metrics)], figures[len(metrics) : len(metrics) + len(changed)]
        parts = optimism(self.evidence.weighted, correction, self._coefficients(with_slope), changed)
        of_changed = zip(apparents, figures[len(metrics) + len(changed) :], parts.T, strict=True)
        z = critical_value(self.evidence.confidence_level)
        for metric, before in zip(metrics, befores, strict=True):
            if is_unchanged(metric):
                apparent, after, change = before, before, NO_CHANGE
            else:
                apparent, change, own_parts = next(of_changed)
                after = _less_optimism(apparent, own_parts, z, metric.range)
                change = _less_optimism(change, own_parts, z, ANY)
            columns = _columns("before", before) | _columns("after", after) | _columns("change", change)
            yield columns | {"apparent": apparent.value}

    def _coefficients(self, with_slope: bool) -> list[FittedCoefficient]:
        if not with_slope:
            return [FittedCoefficient(METRICS["calibration_intercept"], self.shift.chance_error, 1.0, 0.0)]
        return [
            FittedCoefficient(_height(self.centre), self.height.chance_error, 1.0, 0.0),
            FittedCoefficient(METRICS["calibration_slope"], self.slope.chance_error, -self.centre, 1.0),
        ]


def _height(log_odds: float) -> Metric:
    """Of the calibration line at a prediction with these `log_odds`."""
    return combined(METRICS["calibration_line_intercept"], METRICS["calibration_slope"], log_odds)


def _is_worth_fitting(coefficient: MetricFigure, neutral: float) -> bool:
    return (coefficient.value - neutral) ** 2 > WORTH_FITTING * coefficient.standard_error**2


def _less_optimism(apparent: MetricFigure, parts: Floats, z: float, bounds: tuple[float, float]) -> MetricFigure:
    """The figure less the `parts` of its optimism. Each part is the mean of a squared normal error, so its standard
    deviation is root 2 times itself, which widens the interval."""
    value, spread = apparent.value - sum(parts), math.sqrt(2) * math.hypot(*parts)
    lower = value - math.hypot(apparent.value - apparent.lower, z * spread)
    upper = value + math.hypot(apparent.upper - apparent.value, z * spread)
    value, lower, upper = np.clip([value, lower, upper], *bounds).tolist()
    return replace(apparent, value=value, lower=lower, upper=upper)


def _limits(figure: MetricFigure) -> tuple[float, float] | None:
    return None if math.isnan(figure.lower) else (figure.lower, figure.upper)


def _columns(name: str, figure: MetricFigure) -> dict[str, float]:
    return {name: figure.value, f"{name}_lower": figure.lower, f"{name}_upper": figure.upper}
