"""Curves in steps of several patients. A finer step would show where one patient lies."""

import numpy as np
import polars as pl

from elsewhere.arrays import Bools, Floats
from elsewhere.metrics.sample import lowest_equal
from elsewhere.summaries.disclosure import is_small

MOST_POINTS = 120
FEWEST_POINTS = 5  # With fewer, a curve says more about its steps than about the model.
WITHHELD = "withheld"


def any_small(*counts: float, min_cell: int) -> bool:
    return bool(is_small(np.array(counts), min_cell).any())


class Steps:
    """One model's predictions for the patients that a curve is drawn from, whatever weights it gives them."""

    def __init__(self, outcome: Bools, predictions: Floats, min_cell: int) -> None:
        self._classes = [np.sort(predictions[outcome == kind]) for kind in (True, False)]
        self._sizes, self._min_cell = np.array([len(found) for found in self._classes]), min_cell

    def flagged(self, thresholds: Floats) -> Floats:
        """Shape (thresholds, 2): the cases and the non-cases at or above each."""
        return np.column_stack(
            [len(found) - np.searchsorted(found, lowest_equal(thresholds)) for found in self._classes]
        )

    def stepped(self, curve: pl.DataFrame) -> pl.DataFrame:
        """The points that leave no small group of either class between them, or beyond them."""
        curve = curve.sort("threshold", descending=True)
        flagged, last, kept = self.flagged(curve["threshold"].to_numpy()), np.zeros(2), []
        for at in np.flatnonzero(~is_small(self._sizes - flagged, self._min_cell).any(axis=1)):
            if not is_small(flagged[at] - last, self._min_cell).any():
                kept.append(at)
                last = flagged[at]
        if self._min_cell > 1:
            points, possible = len(np.unique(flagged[kept], axis=0)), len(np.unique(flagged, axis=0))
            if points < min(FEWEST_POINTS, possible):
                return curve.clear()
            if len(kept) > MOST_POINTS:
                kept = [kept[at] for at in np.linspace(0, len(kept) - 1, MOST_POINTS).astype(int)]
        return curve.select(pl.all().gather(pl.Series(kept, dtype=pl.Int64)))

    def thresholds(self) -> Floats:
        """A round grid for a decision curve, up to where the model has few cases left to flag."""
        top = min(np.quantile(self._classes[0], 0.97) if self._sizes[0] else 1, 0.99)
        return _round_grid(0, max(top, 1e-6))[1:]

    def decision(self, curve: pl.DataFrame) -> pl.DataFrame:
        """Only the thresholds at which the model flags somebody."""
        return self.stepped(curve.filter(self.flagged(curve["threshold"].to_numpy()).sum(axis=1) > 0))

    def trimmed(self, curve: pl.DataFrame) -> pl.DataFrame:
        """A smooth curve on a round grid, without the ends that only a few patients reach."""
        if self._min_cell <= 1 or curve.is_empty():
            return curve
        risks = curve["prediction"].to_numpy()
        grid = _round_grid(risks[0], risks[-1])
        above = self.flagged(grid).sum(axis=1)
        grid = grid[np.minimum(above, self._sizes.sum() - above) >= self._min_cell]
        if self._sizes.min() < self._min_cell:
            grid = grid[:0]
        columns = (name for name in ("prediction", "observed", "lower", "upper") if name in curve)
        return pl.DataFrame({name: np.interp(grid, risks, curve[name].to_numpy()) for name in columns})

    def cells(self, thresholds: Floats) -> Floats:
        """Shape (thresholds + 1, 2): the cases and non-cases below, between and above the rising `thresholds`."""
        return -np.diff(np.vstack([self._sizes, self.flagged(thresholds), np.zeros(2)]), axis=0)


def _round_grid(low: float, high: float) -> Floats:
    """From 20 to 200 points."""
    step = 10 ** np.floor(np.log10(max(high - low, 1e-9) / 20))
    return np.asarray(np.arange(np.ceil(low / step), high / step) * step)


def beside(hidden: Bools) -> Bools:
    """For each threshold, whether one of the `Steps.cells` on either side of it is `hidden`."""
    either = hidden[:, 0] | hidden[:, 1]
    return np.asarray(either[1:] | either[:-1])


def running_weight(weights: Floats, min_cell: int) -> pl.DataFrame:
    """The share of the weight that the heaviest rows hold, from one group of rows to the next."""
    held = np.sort(weights[weights > 0])[::-1]
    steps = min(MOST_POINTS, len(held) // max(min_cell, 1))
    ends = np.linspace(0, len(held), steps + 1).astype(int) if steps else np.zeros(0, dtype=int)
    return pl.DataFrame({"rows": ends / len(held), "weight": np.append(0, np.cumsum(held))[ends] / held.sum()})
