"""The score interval and test for a difference between two rules that flag some of the same patients.

The difference rests on the patients whom only one rule flags, who may include few cases or none. A standard error is
then far too small. For two proportions the interval here is Tango's, and the test is McNemar's in its chi-square form.
"""

import math
from dataclasses import dataclass

from elsewhere.arrays import Floats
from elsewhere.metrics.intervals import ROUNDING, two_sided_p

INSIDE = 1 - 1e-10  # Roots are sought this much within the ends of their ranges, at which a formula divides by zero.


@dataclass(frozen=True)
class Discordance:
    """Each patient adds one of a few `values` to the difference, which is their mean.

    `values` has all that could occur, so some of their `shares` may be 0. `size` is the effective number of patients.
    """

    values: Floats
    shares: Floats
    size: float

    @classmethod
    def of(cls, values: Floats, weights: Floats, standard_error: float, patients: float) -> "Discordance":
        """The size is that which gives the `standard_error`, or that of the `patients` if they all add the same."""
        shares = weights / weights.sum()
        variance = float(shares @ (values - shares @ values) ** 2)
        return cls(values, shares, variance / standard_error**2 if standard_error > ROUNDING else patients)

    @property
    def mean(self) -> float:
        return float(self.shares @ self.values)

    def statistic(self, difference: float) -> float:
        """How far the mean lies from a true `difference`, in the standard errors that it would then have.

        The likeliest shares with that mean are `shares / (1 + m * (values - difference))`, where any share that is left
        over goes to an extreme value that nobody has. Their variance is `(mean - difference) / m`.
        """
        from scipy.optimize import brentq

        gaps = self.values - difference

        def mean_gap(multiplier: float) -> float:
            return float(self.shares @ (gaps / (1 + multiplier * gaps)))

        # The multiplier has the sign of the mean's gap, and leaves no share negative.
        observed = mean_gap(0.0)
        furthest = -INSIDE / (gaps.min() if observed > 0 else gaps.max())
        multiplier = furthest if observed * mean_gap(furthest) >= 0 else brentq(mean_gap, 0, furthest)
        return math.sqrt(self.size * abs(multiplier * observed))

    @property
    def p_value(self) -> float:
        return two_sided_p(self.statistic(0.0))

    def limits(self, z: float) -> tuple[float, float]:
        """The true differences at which the `statistic` is `z`."""
        from scipy.optimize import brentq

        def limit(extreme: float) -> float:
            if self.statistic(INSIDE * extreme) <= z:
                return extreme
            return float(brentq(lambda each: self.statistic(each) - z, self.mean, INSIDE * extreme))

        return limit(float(self.values.min())), limit(float(self.values.max()))
