"""What is known of one model in one population, whether from that population's rows or from its summary.

Recalibration and the choice of a policy are worked out from this alone, and so serve evaluations and estimates alike.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from elsewhere.metrics.measured import Measured, Undefined
from elsewhere.metrics.registry import ANY, Metric
from elsewhere.metrics.sample import Weighted


@dataclass(frozen=True)
class MetricFigure:
    """A metric in the population. Whatever is undefined is NaN.

    `chance_error` is the part of the standard error that comes from sampling and rounding, and not from the ways in
    which a site may differ unseen.
    """

    value: float
    standard_error: float
    lower: float
    upper: float
    chance_error: float


@dataclass(frozen=True, eq=False)
class Evidence:
    """The `weighted` rows stand for the population, and `figures` gives any metrics of them with their intervals.

    `patients` is the effective number that it rests on, and `fewest` that in the smaller class. Statistics that are not
    split by outcome do not tell the calibration slope.
    """

    weighted: Weighted
    figures: Callable[[Sequence[Metric]], list[MetricFigure]]
    confidence_level: float
    patients: float
    fewest: float
    tells_slope: bool = True


def combined(first: Metric, second: Metric, factor: float) -> Metric:
    """`first` plus `factor` times `second`, as a metric of its own, whose interval is therefore a paired one."""

    def formula(weighted: Weighted) -> Measured:
        one, other = first.measure(weighted), second.measure(weighted)
        if one.value is None or other.value is None:
            raise Undefined(one.reason or other.reason)
        of_one, of_other = one.formula, other.formula
        assert of_one is not None and of_other is not None
        return Measured(
            weighted.sample,
            one.value + factor * other.value,
            lambda level, outcome: of_one(level, outcome) + factor * of_other(level, outcome),
            mean_slope=one.mean_slope + factor * other.mean_slope,
        )

    return replace(with_formula(first, formula), ideal=None, range=ANY, scale="linear", within_class=False)


def with_formula(metric: Metric, formula: Callable[[Weighted], Measured]) -> Metric:
    """`metric`, measured by a `formula` that has any threshold built in."""
    return replace(metric, formula=lambda weighted, *_: formula(weighted), finite_sample=None)
