"""The score interval of a net benefit, which is like Wilson's for a proportion.

A model differs from treating nobody only in the patients whom it flags, and from treating everyone only in the others.
Each gain therefore rests on one group, which may hold few cases or none. A standard error is then far too small.
"""

import math
from dataclasses import dataclass

from elsewhere.metrics.intervals import ROUNDING


@dataclass(frozen=True)
class Stakes:
    """For each patient of a group with this `share`, a model either gains `if_right` or loses `if_wrong`."""

    share: float
    if_right: float
    if_wrong: float


@dataclass(frozen=True)
class Gain:
    """The mean of a score for each patient, which is one of two numbers in one group of patients and 0 in the others.

    Were the gain g, with the group's share of the patients as it is, the score's mean square would be
    `square_at_zero + square_slope * g`. `size` is the number of patients who would give the gain's standard error.
    """

    value: float
    square_at_zero: float
    square_slope: float
    size: float

    @classmethod
    def of(cls, value: float, standard_error: float, stakes: Stakes, patients: float | None) -> "Gain":
        """Where all the `patients` have the same score there is no standard error, and the size is their number."""
        at_zero, slope = stakes.share * stakes.if_right * stakes.if_wrong, stakes.if_right - stakes.if_wrong
        variance = at_zero + slope * value - value**2
        varies = standard_error > ROUNDING and variance > ROUNDING
        return cls(value, at_zero, slope, variance / standard_error**2 if varies else patients or math.inf)

    @property
    def error_at_zero(self) -> float:
        """The standard error that the gain would have if it were truly zero."""
        return math.sqrt(self.square_at_zero / self.size)

    def limits(self, z: float) -> tuple[float, float]:
        """The gains from which the value lies `z` of their own standard errors away."""
        if not self.square_at_zero:  # The group is empty, so the two policies are the same.
            return self.value, self.value
        added = z * z / self.size
        centre = (self.value + added * self.square_slope / 2) / (1 + added)
        half = math.sqrt(max(centre**2 - (self.value**2 - added * self.square_at_zero) / (1 + added), 0.0))
        return min(centre - half, self.value), max(centre + half, self.value)


def gain_interval(value: float, error: float, stakes: Stakes, z: float, patients: float | None) -> tuple[float, float]:
    """The score interval. A value that was moved, as by a correction for optimism, may be at or past what the `stakes`
    allow. Unless the number of `patients` is known, it then gets `z` standard errors to either side."""
    gain = Gain.of(value, error, stakes, patients)
    return gain.limits(z) if gain.size < math.inf else (value - z * error, value + z * error)
