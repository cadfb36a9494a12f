"""Which correction a population needs, and the performance to expect there afterwards."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.errors import DataError
from elsewhere.metrics.calibration import all_points, fit_line
from elsewhere.metrics.choice import gain_metrics, risk_thresholds
from elsewhere.metrics.corrected import Correcting, FittedCoefficient, is_unchanged, optimism
from elsewhere.metrics.evidence import Evidence, MetricFigure, combined
from elsewhere.metrics.intervals import critical_value
from elsewhere.metrics.measured import Undefined
from elsewhere.metrics.recalibration import Recalibration, recalibrate
from elsewhere.metrics.registry import METRICS, Metric

ALWAYS_SHOWN = ("calibration_in_the_large", "calibration_slope", "scaled_brier_observed", "log_loss")
RECALIBRATED_COLUMNS: dict[str, type] = {
    "metric": str,
    **{f"{name}{end}": float for name in ("before", "after", "change") for end in ("", "_lower", "_upper")},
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
            return NONE, f"there are fewer than {constants.MIN_IN_CLASS} cases or non-cases to fit one to"
        if self.slope.upper < 0:
            return NONE, "higher predictions go with lower risks, which no correction should hide"
        against_slope = self._reason_against_slope()
        if against_slope is None:
            return BOTH, "the slope is far enough from 1 to be worth the noise of fitting it"
        if _is_worth_fitting(self.shift, 0.0):
            return INTERCEPT, against_slope
        return NONE, "the model is so nearly calibrated that a fit would add more noise than it removes"

    def _reason_against_slope(self) -> str | None:
        if not self.evidence.tells_slope:
            return "statistics that are not split by outcome do not tell the slope"
        if not self.slope.value > 0:
            return "no positive slope can be fitted"
        if not _is_worth_fitting(self.slope, 1.0):
            return "the slope is too near 1, for the number of cases, to be worth the noise of fitting it"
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
        try:
            correction = self.correction(with_slope)
        except DataError:
            return
        if correction.slope <= 0:
            return
        shared: dict[str, object] = {
            "correction": BOTH if with_slope else INTERCEPT,
            "advised": advised,
            "reason": reason,
        }
        intercept = _columns("after", self.intercept if with_slope else self.shift)
        yield shared | {"metric": "intercept", "before": 0.0} | intercept
        yield (
            shared
            | {"metric": "slope", "before": 1.0}
            | (_columns("after", self.slope) if with_slope else {"after": 1.0})
        )
        for metric, columns in zip(metrics, self._performance(correction, with_slope, metrics), strict=True):
            yield shared | {"metric": metric.name, "threshold": metric.threshold} | columns

    def _performance(
        self, correction: Recalibration, with_slope: bool, metrics: Sequence[Metric]
    ) -> Iterator[dict[str, float]]:
        changed, correcting = [metric for metric in metrics if not is_unchanged(metric)], Correcting(correction)
        after = [correcting.metric(metric) for metric in changed]
        changes = [combined(new, old, -1) for new, old in zip(after, changed, strict=True)]
        figures = self.evidence.figures([*metrics, *after, *changes])
        parts = optimism(self.evidence.weighted, correction, self._coefficients(with_slope), changed)
        z = critical_value(self.evidence.confidence_level)
        for metric, before in zip(metrics, figures, strict=False):
            if metric in changed:
                at = changed.index(metric)
                apparent, change = figures[len(metrics) + at], figures[len(metrics) + len(changed) + at]
                expected, change = (
                    _for_others(apparent, parts[:, at], z, metric.range),
                    _for_others(change, parts[:, at], z),
                )
            else:
                apparent, expected, change = before, before, MetricFigure(*[0.0 * before.value] * 4)
            columns = _columns("before", before) | _columns("after", expected) | _columns("change", change)
            yield columns | {"apparent": apparent.value}

    def _coefficients(self, with_slope: bool) -> list[FittedCoefficient]:
        if not with_slope:
            return [FittedCoefficient(METRICS["calibration_intercept"], self.shift.standard_error, 1.0, 0.0)]
        return [
            FittedCoefficient(_height(self.centre), self.height.standard_error, 1.0, 0.0),
            FittedCoefficient(METRICS["calibration_slope"], self.slope.standard_error, -self.centre, 1.0),
        ]


def _height(log_odds: float) -> Metric:
    """Of the calibration line at a prediction with these `log_odds`."""
    return combined(METRICS["calibration_line_intercept"], METRICS["calibration_slope"], log_odds)


def _is_worth_fitting(coefficient: MetricFigure, neutral: float) -> bool:
    return (coefficient.value - neutral) ** 2 > WORTH_FITTING * coefficient.standard_error**2


def _for_others(
    apparent: MetricFigure, parts: Floats, z: float, bounds: tuple[float, float] = (-math.inf, math.inf)
) -> MetricFigure:
    """The figure less the `parts` of its optimism. Each part is the mean of a squared normal error, so its standard
    deviation is root 2 times itself, which widens the interval."""
    value, spread = apparent.value - sum(parts), math.sqrt(2) * math.hypot(*parts)
    lower = value - math.hypot(apparent.value - apparent.lower, z * spread)
    upper = value + math.hypot(apparent.upper - apparent.value, z * spread)
    value, lower, upper = np.clip([value, lower, upper], *bounds).tolist()
    return MetricFigure(value, math.hypot(apparent.standard_error, spread), lower, upper)


def _limits(figure: MetricFigure) -> tuple[float, float] | None:
    return None if math.isnan(figure.lower) else (figure.lower, figure.upper)


def _columns(name: str, figure: MetricFigure) -> dict[str, float]:
    return {name: figure.value, f"{name}_lower": figure.lower, f"{name}_upper": figure.upper}
