"""A metric's value, with the influence that each row has on it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.metrics.gain import Stakes
from elsewhere.metrics.sample import Sample, Weighted

Influence = Callable[[Indices, Bools], Floats]  # Of rows with these levels and outcomes.

BLOCK = 1 << 15  # Rows at a time, so that a formula's intermediate arrays stay in the processor's cache.


class Undefined(Exception):
    """A metric has no value on this sample, for the reason given."""


@dataclass(frozen=True)
class Measured:
    """`value` is None where the metric is undefined, and `reason` then says why.

    `share` is the part of the sample that a proportion rests on, such as the cases for sensitivity. `mean_slope` is
    the metric's derivative in the mean prediction. So `mean_slope * (prediction - mean prediction)` is the part of a
    row's influence that is known even if the row is censored. A net benefit has `stakes`, for its interval.
    `flag_effects` say how much a threshold metric's numerator changes when a non-case is flagged, and when a case is.
    They give the interval for a difference between two models. A metric whose denominator depends on who is flagged,
    such as the PPV, has none.

    A metric of the follow-up times has no `formula`. It gives its `sampled_influence` outright, as `of_rows`.
    """

    sample: Sample = field(repr=False)
    value: float | None
    formula: Influence | None = field(default=None, repr=False)
    share: float = 1.0
    reason: str | None = None
    mean_slope: float = 0.0
    of_rows: Floats | None = field(default=None, repr=False)
    stakes: Stakes | None = None
    flag_effects: tuple[float, float] | None = None

    def influence(self, rows: Indices | Bools | slice | None = None) -> Floats:
        """One value for each of `rows`, or for every row; zeros if the metric is undefined.

        For weights w that sum to 1, value(w + dw) - value(w) is about dw @ influence, and w @ influence is 0.
        """
        rows = slice(None) if rows is None else rows
        return self._evaluated(self.sample.level[rows], self.sample.outcome[rows])

    def ordered_influence(self) -> Floats:
        """`influence(sample.order)`, which is quicker than any other order."""
        return self._evaluated(self.sample.ordered_level, self.sample.ordered_outcome)

    def sampled_influence(self, weighted: Weighted) -> Floats:
        """`Weighted.with_censoring` of the ordered influence, for the `weighted` rows that were measured."""
        if self.of_rows is not None:
            return self.of_rows
        if weighted.censoring is None or not self.mean_slope:
            return weighted.with_censoring(self.ordered_influence())
        predictions = self.sample.levels.take(self.sample.ordered_level)
        of_everyone = self.mean_slope * (predictions - weighted.mean_prediction)
        return of_everyone + weighted.with_censoring(self.ordered_influence() - of_everyone)

    def _evaluated(self, level: Indices, outcome: Bools) -> Floats:
        values = np.zeros(level.size)
        if self.formula is not None:
            for start in range(0, level.size, BLOCK):
                block = slice(start, start + BLOCK)
                values[block] = self.formula(level[block], outcome[block])
        return values


def need_cases(weighted: Weighted) -> None:
    if weighted.prevalence == 0:
        raise Undefined("there are no cases")


def need_controls(weighted: Weighted) -> None:
    if weighted.control_share == 0:
        raise Undefined("every row is a case")


def need_both_classes(weighted: Weighted) -> None:
    need_cases(weighted)
    need_controls(weighted)
