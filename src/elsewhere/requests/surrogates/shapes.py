"""Finds how a regression model treats a number: as it stands or by its logarithm, and between which limits."""

from dataclasses import dataclass, replace

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.requests.features import Feature
from elsewhere.summaries.terms import Clipped, Log, Value

SHIFTS = (0.0, 1.0, 0.5, 0.1, 0.01)  # Judgement. What analysts add before they take a logarithm.


@dataclass(frozen=True)
class Shape:
    """A number kept between `low` and `high`, and then, unless `shift` is None, the logarithm of it plus `shift`."""

    shift: float | None = None
    low: float = -np.inf
    high: float = np.inf

    def of(self, values: Floats) -> Floats:
        kept = np.clip(values, self.low, self.high)
        return kept if self.shift is None else np.log(kept + self.shift)

    def inverse(self, shaped: float) -> float:
        return shaped if self.shift is None else float(np.exp(shaped) - self.shift)


class ShapeSearch:
    """For one column's `values` (rows,), which may be missing."""

    def __init__(self, feature: Feature, values: Floats) -> None:
        self.feature, self._known = feature, ~np.isnan(values)
        self._distinct, self._place = np.unique(values[self._known], return_inverse=True)
        self._counts = np.bincount(self._place).astype(float)

    def best(self, effect: Floats, now: Shape, least_gain: float) -> Shape:
        """The shape that best follows `effect` (rows,). A logarithm, and each limit, must gain `least_gain`."""
        known = effect[self._known]
        sums = np.bincount(self._place, known - known.mean()).astype(float)

        def worth(shape: Shape) -> float:
            choices = int(shape.shift is not None) + int(shape.low > -np.inf) + int(shape.high < np.inf)
            shaped = shape.of(self._distinct)
            shaped = shaped - np.average(shaped, weights=self._counts)
            return float((shaped @ sums) ** 2 / (self._counts @ shaped**2 + 1e-300) - choices * least_gain)

        def limited(shape: Shape) -> Shape:
            for is_upper in (True, False):
                shape = max(shape, *self._with_limit(shape, sums, is_upper), key=worth)
            return shape

        starts = [replace(now, shift=None)]
        logarithms = [replace(start, shift=shift) for start in (Shape(), now) for shift in SHIFTS]
        if possible := [shape for shape in dict.fromkeys(logarithms) if self._is_possible(shape)]:
            starts.append(max(possible, key=worth))
        return max(map(limited, starts), key=worth)

    def _is_possible(self, shape: Shape) -> bool:
        return shape.shift is None or min(max(self._distinct[0], shape.low), shape.high) + shape.shift > 0

    def term(self, shape: Shape) -> Value | Clipped | Log:
        """With round limits that are no patient's values."""
        name = self.feature.name
        low, high = (self.feature.number_near(end) if np.isfinite(end) else None for end in (shape.low, shape.high))
        if shape.shift is None:
            return Value(name) if low is None and high is None else Clipped(name, low, high)
        if low is None or low + shape.shift <= 0:
            least = self._distinct[self._distinct + shape.shift > 0][0]
            below = 10 ** (np.floor(np.log10(least + shape.shift)) - 2) - shape.shift
            low = 0.0 if shape.shift and least >= 0 else float(below)
        return Log(name, low, high if high is None or high > low else None, shape.shift)

    def _with_limit(self, shape: Shape, sums: Floats, is_upper: bool) -> list[Shape]:
        """The shape without one of its limits, and with that limit at its best place."""
        free = replace(shape, high=np.inf) if is_upper else replace(shape, low=-np.inf)
        if not self._is_possible(free):
            return [shape]
        order = slice(None, None, 1 if is_upper else -1)
        shaped, counts, sums = free.of(self._distinct)[order], self._counts[order], sums[order]
        centre, size = np.average(shaped, weights=counts), counts.sum()
        shaped = shaped - centre
        # With the limit between two neighbouring values, those up to the first stay, and the others take the limit.
        first, second, product = (np.cumsum(each)[:-1] for each in (counts * shaped, counts * shaped**2, sums * shaped))
        moved, moved_sum = size - np.cumsum(counts)[:-1], -np.cumsum(sums)[:-1]
        constant, linear, square = second - first**2 / size, -first * moved / size, moved - moved**2 / size
        with np.errstate(divide="ignore", invalid="ignore"):
            limits = (product * linear - moved_sum * constant) / (moved_sum * linear - product * square)
        limits = np.clip(np.nan_to_num(limits), *np.sort([shaped[:-1], shaped[1:]], axis=0))
        spread = constant + 2 * linear * limits + square * limits**2
        explained = (product + moved_sum * limits) ** 2 / np.where(spread > 1e-9 * second[-1], spread, np.inf)
        limit = free.inverse(limits[np.argmax(explained)] + centre)
        return [free, replace(free, high=limit) if is_upper else replace(free, low=limit)]
