"""One metric of one model with its interval, as a validation on rows gives it."""

from dataclasses import dataclass, replace
from typing import Literal

from elsewhere.metrics.gain import Stakes
from elsewhere.metrics.intervals import ROUNDING, critical_value
from elsewhere.metrics.registry import Metric
from elsewhere.metrics.sample import Weighted
from elsewhere.metrics.sampling import Sampling

Intervals = Literal["scaled", "wald"]


@dataclass(frozen=True)
class MetricEstimate:
    """`value` is None where the metric is undefined, for `reason`.

    `size` is the number of rows that a proportion rests on, where they are plain rows or the standard error is zero.
    """

    metric: Metric
    value: float | None
    standard_error: float | None = None
    size: float | None = None
    reason: str | None = None
    stakes: Stakes | None = None

    def limits(self, confidence_level: float, intervals: Intervals = "scaled") -> tuple[float | None, float | None]:
        if self.value is None or self.standard_error is None:
            return None, None
        if intervals == "scaled":
            error = self.standard_error
            if self.size and self.metric.scale == "proportion":  # Wilson's interval is on n, not n - 1.
                error = (self.value * (1 - self.value) / self.size) ** 0.5
            return self.metric.interval(self.value, error, confidence_level, self.size, self.stakes)
        half = critical_value(confidence_level) * self.standard_error
        return max(self.value - half, self.metric.range[0]), min(self.value + half, self.metric.range[1])

    def width(self, confidence_level: float, intervals: Intervals) -> float:
        lower, upper = self.limits(confidence_level, intervals)
        assert lower is not None and upper is not None
        return upper - lower

    def enlarged(self, factor: float) -> "MetricEstimate":
        """As it would be from `factor` times as many rows of the same kind."""
        assert self.standard_error is not None
        return replace(self, standard_error=self.standard_error / factor**0.5, size=self.size and self.size * factor)

    def row(self, confidence_level: float, intervals: Intervals = "scaled") -> dict[str, object]:
        lower, upper = self.limits(confidence_level, intervals)
        return {
            "metric": self.metric.name,
            "estimate": self.value,
            "lower": lower,
            "upper": upper,
            "standard_error": self.standard_error,
            "threshold": self.metric.threshold,
            "reason": self.reason,
        }


def estimate_metric(
    metric: Metric, weighted: Weighted, sampling: Sampling, effective_size: float | None = None
) -> MetricEstimate:
    """`sampling` is in the sample's sorted order. Where it holds a row more than once, pass the `effective_size` of
    the distinct rows."""
    measured = metric.measure(weighted)
    if measured.value is None:
        return MetricEstimate(metric, None, reason=measured.reason)
    error = sampling.standard_error(metric, measured.sampled_influence(weighted))
    if error is None:
        return MetricEstimate(metric, measured.value, reason="there are too few rows for an interval")
    counted = error < ROUNDING or (sampling.counts_alike and sampling.clusters is None)
    size = min(measured.share * (effective_size or sampling.effective_size), sampling.units) if counted else None
    return MetricEstimate(metric, measured.value, error, size, stakes=measured.stakes)
