"""Whether to treat by the model, to treat everyone or to treat nobody, and how sure that choice is."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.errors import UsageError
from elsewhere.inputs import Thresholds
from elsewhere.metrics.evidence import Evidence, MetricFigure, combined
from elsewhere.metrics.gain import Gain
from elsewhere.metrics.intervals import ROUNDING, critical_value
from elsewhere.metrics.registry import Metric, Models, check_thresholds, metric_named
from elsewhere.metrics.tables import floats_with_limits

NET_BENEFITS = ("net_benefit", "net_benefit_over_all")
GAINS = ("over_none", "over_all")
CHOICE_COLUMNS: dict[str, type] = {
    "threshold": float,
    "best": str,
    **floats_with_limits(*GAINS),
    "chance_not_best": float,
    "value_of_information": float,
}
NODES = 48  # Of each Gauss-Legendre integral.
REACH = 8.0  # Standard errors, beyond which a normal tail is negligible.


def risk_thresholds(metrics: Sequence[Metric]) -> list[float]:
    """The risks at which any of these metrics is taken."""
    return list(dict.fromkeys(each.threshold for each in metrics if each.threshold is not None and not each.in_points))


def choice_thresholds(given: Thresholds | None, own: Sequence[Metric], models: Models) -> list[float]:
    """Those `given`, or else those of a result's `own` metrics."""
    if None not in models.values():
        raise UsageError(
            "Net benefit needs predicted risks, which points are not. Pass the risk that each score stands for as a "
            "prediction."
        )
    if thresholds := risk_thresholds(own) if given is None else list(dict.fromkeys(check_thresholds(given))):
        return thresholds
    raise UsageError(
        "The choice depends on the risk from which a patient would be treated. Give it, as in thresholds=0.1 "
        "(--threshold 0.1 on the command line)."
    )


def gain_metrics(threshold: float) -> tuple[Metric, Metric]:
    """The model's net benefit less that of treating nobody, and less that of treating everyone."""
    return metric_named(f"net_benefit@{threshold!r}"), metric_named(f"net_benefit_over_all@{threshold!r}")


def choices(evidence: Evidence, thresholds: Sequence[float]) -> Iterator[dict[str, object]]:
    """A row of `CHOICE_COLUMNS` for each threshold."""
    pairs = [gain_metrics(threshold) for threshold in thresholds]
    figures = iter(evidence.figures([metric for pair in pairs for metric in (*pair, combined(*pair, -1))]))
    z = critical_value(evidence.confidence_level)
    for threshold, pair in zip(thresholds, pairs, strict=True):
        of_none, of_all, between = next(figures), next(figures), next(figures)
        row: dict[str, object] = {
            "threshold": threshold,
            "best": _best(of_none.value, of_all.value),
            "over_none": of_none.value,
            "over_all": of_all.value,
        }
        if not math.isnan(between.standard_error):
            gains = [_gain(evidence, *each) for each in zip(pair, (of_none, of_all), strict=True)]
            for name, gain in zip(GAINS, gains, strict=True):
                row[f"{name}_lower"], row[f"{name}_upper"] = gain.limits(z)
            correlation = _correlation(of_none.standard_error, of_all.standard_error, between.standard_error)
            row["chance_not_best"] = 1 - float(chance_of_gaining(gains, correlation))
            row["value_of_information"] = value_of_information(gains, correlation)
        yield row


def _gain(evidence: Evidence, metric: Metric, figure: MetricFigure) -> Gain:
    stakes = metric.measure(evidence.weighted).stakes
    assert stakes is not None
    return Gain.of(figure.value, figure.standard_error, stakes, evidence.patients)


def _best(over_none: float, over_all: float) -> str:
    """A model that flags everyone, or nobody, only ties with the simpler policy, which is then named."""
    if min(over_none, over_all) > ROUNDING:
        return "model"
    return "treat all" if over_all < over_none else "treat none"


def _correlation(first: float, second: float, of_difference: float) -> float:
    """From the standard errors of two figures and of their difference."""
    if min(first, second) < ROUNDING:
        return 0.0
    return float(np.clip((first**2 + second**2 - of_difference**2) / (2 * first * second), -1, 1))


def chance_of_gaining(gains: Sequence[Gain], correlation: float, least: Floats | float = 0.0) -> Floats:
    """That both gains are over each of `least`, by Sheppard's integral for two correlated normal variables."""
    first, second = (_z_above(gain, least) for gain in gains)
    angles, weights = _quadrature(0.0, math.asin(correlation))
    squares, products = np.expand_dims(first**2 + second**2, -1), np.expand_dims(first * second, -1)
    density = np.exp(-(squares - 2 * products * np.sin(angles)) / (2 * np.cos(angles) ** 2)) / (2 * math.pi)
    normal = np.vectorize(NormalDist().cdf)
    return np.asarray(np.clip(normal(first) * normal(second) + density @ weights, 0, 1))


def _z_above(gain: Gain, least: Floats | float) -> Floats:
    """How many of its errors at zero the gain lies above `least`. A gain that is known to equal it lies far below."""
    return np.asarray(np.clip((gain.value - least - ROUNDING) / max(gain.error_at_zero, ROUNDING**2), -REACH, REACH))


def value_of_information(gains: Sequence[Gain], correlation: float) -> float:
    """The net benefit that knowing the truth is expected to add to that of the policy that now seems best.

    The model falls short of the best policy by max(0, -gains), whose mean is the integral of its tail. What it now
    seems to fall short by is taken off, since the other policy would then be chosen.
    """
    seeming = max(0.0, *(-gain.value for gain in gains))
    # The tail falls steeply around each gain, so the integral is cut there.
    cuts = {max(-gain.value + side * REACH * gain.error_at_zero, 0.0) for gain in gains for side in (-1, 0, 1)}
    ends, expected = sorted({0.0, *cuts}), 0.0
    for low, high in pairwise(ends):
        losses, weights = _quadrature(low, high)
        expected += float(weights @ (1 - chance_of_gaining(gains, correlation, -losses)))
    return max(expected - seeming, 0.0)


def _quadrature(low: float, high: float) -> tuple[Floats, Floats]:
    """The points and weights of an integral from `low` to `high`."""
    points, weights = _nodes()
    return low + (high - low) * (points + 1) / 2, weights * (high - low) / 2


@cache
def _nodes() -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(NODES)
