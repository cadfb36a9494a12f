"""Confidence intervals from a value and its standard error, on a scale that suits the metric."""

import math
from statistics import NormalDist
from typing import Literal, TypeVar

from elsewhere.arrays import Floats
from elsewhere.errors import UsageError

Scale = Literal["linear", "log", "logit", "proportion", "distance"]
Numbers = TypeVar("Numbers", float, Floats)

CURVE_TERMS = 4  # Coefficients of the smooth calibration curve.
ROUNDING = 1e-12


def critical_value(confidence_level: float) -> float:
    if isinstance(confidence_level, str | None) or not 0 < confidence_level < 1:
        raise UsageError(f"The confidence level is {confidence_level!r}. Give a number between 0 and 1, such as 0.95.")
    return NormalDist().inv_cdf((1 + confidence_level) / 2)


def two_sided_p(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


def interval(scale: Scale, value: float, error: float, z: float, size: float | None = None) -> tuple[float, float]:
    """`z` standard errors to either side on `scale`.

    A proportion of 0 or 1 has no standard error; it gets Wilson's interval if the `size` that it rests on is given.
    """
    inside = ROUNDING < value < 1 - ROUNDING
    if scale in ("logit", "proportion") and not inside and size and error < ROUNDING:
        return wilson(value, size, z)
    if error > 0:
        if scale == "proportion" and inside:
            return wilson(value, value * (1 - value) / max(error, ROUNDING) ** 2, z)
        if scale == "logit" and inside:
            factor = math.exp(min(z * error / (value * (1 - value)), 50))
            return value / (value + (1 - value) * factor), value / (value + (1 - value) / factor)
        if scale == "log" and value > 0:
            factor = math.exp(min(z * error / value, 50))
            return value / factor, value * factor
        if scale == "distance":
            return error * _least_distance(value / error, z), value + z * error
    return value - z * error, value + z * error


def wilson(value: Numbers, size: Numbers, z: float) -> tuple[Numbers, Numbers]:
    """The limits for a proportion of so many rows."""
    added = z * z / size
    centre, half = value + added / 2, (added * abs(value * (1 - value)) + added**2 / 4) ** 0.5
    return (centre - half) / (1 + added), (centre + half) / (1 + added)


def _least_distance(observed: float, z: float) -> float:
    """A lower limit, in standard errors, for the length of a vector that was measured with noise.

    Noise in every direction adds to a length, so even a perfect model shows some calibration error. The squared length
    is about noncentral chi-square, whose noncentrality is solved for here.
    """
    if observed > 100:
        return observed - z
    from scipy.special import chdtr, chndtrinc

    tail = NormalDist().cdf(z)
    if chdtr(CURVE_TERMS, observed**2) <= tail:
        return 0.0
    return math.sqrt(chndtrinc(observed**2, CURVE_TERMS, tail))
