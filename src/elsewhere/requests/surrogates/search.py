"""Proposes rules that would explain a residual: a new split inside a known rule, or one of a rule's splits moved."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from elsewhere.arrays import Floats, Indices
from elsewhere.requests.surrogates.splits import BinnedRows, Rule, Split, from_bits

COARSE_BINS = 16
TAIL_SHARES = np.array([0.004, 0.012, 0.03])
LEAST_MASS = 2.0  # The weighted variance that a split must have inside its rule.


class SplitSearch:
    """Searches every feature at once on a few coarse bins, and then one feature on all of its bins."""

    def __init__(self, rows: BinnedRows) -> None:
        self.rows = rows
        coarse = [self._coarse(at) for at in range(len(rows.features))]
        sizes = np.array([int(bins.max()) + 1 for bins in coarse])
        # Features with the same number of bins lie together, so that each such group is one block of the histogram.
        kinds = [(int(size), feature.is_ordered) for size, feature in zip(sizes, rows.features, strict=True)]
        self._groups = {kind: [at for at, own in enumerate(kinds) if own == kind] for kind in sorted(set(kinds))}
        order = [at for group in self._groups.values() for at in group]
        starts = np.empty(len(sizes), dtype=np.intp)
        starts[order] = np.cumsum(sizes[order]) - sizes[order]
        # Each feature's commonest bin is left out, and found by subtraction.
        commonest = np.array([np.bincount(bins).argmax() for bins in coarse])
        members = [np.flatnonzero(bins != skipped) for bins, skipped in zip(coarse, commonest, strict=True)]
        slots = np.concatenate([bins[at] + start for bins, at, start in zip(coarse, members, starts, strict=True)])
        entries = np.ones(len(slots), dtype=np.float32), (slots, np.concatenate(members))
        self._membership = sparse.csc_array(entries, shape=(sizes.sum(), rows.size))
        self._starts, self._skipped = starts[order], (starts + commonest)[order]

    def gains(self, parents: Sequence[Rule], weights: Floats, residual: Floats) -> Floats:
        """For each feature and parent, about the most that one split takes from the weighted squared residual."""
        inside = np.ascontiguousarray(np.array([self.rows.holds(rule) for rule in parents]).T)
        mass, all_mass = self._histogram(inside * weights.astype(np.float32)[:, None])
        sums, all_sums = self._histogram(inside * (weights * residual).astype(np.float32)[:, None])
        sums -= mass * (all_sums / np.maximum(all_mass, 1))
        gains, start = np.zeros((len(self.rows.features), len(parents))), 0
        for (size, is_ordered), group in self._groups.items():
            block = slice(start, start := start + size * len(group))
            m, s = (each[block].reshape(len(group), size, -1).swapaxes(0, 1) for each in (mass, sums))
            gains[group] = _split_gains(m, s, all_mass, is_ordered)[0].max(axis=(0, 1))
        return gains

    def best_split(self, parent: Rule, feature: int, weights: Floats, residual: Floats) -> Split:
        mass, sums = self._fine_histogram(np.flatnonzero(self.rows.holds(parent)), feature, weights, residual)
        sums -= mass * sums.sum() / mass.sum()
        gains, order = _split_gains(mass, sums, mass.sum(), self.rows.features[feature].is_ordered)
        with_missing = int(gains[1].max() > gains[0].max())
        chosen = np.zeros(len(mass), dtype=bool)
        chosen[order[: _middle_of_best(gains[with_missing]) + 1]] = True
        chosen[0] = with_missing
        return self.rows.split(feature, chosen)

    def moved(self, rule: Rule, at: int, coefficient: float, weights: Floats, residual: Floats) -> tuple[float, Rule]:
        """The best place for one of the rule's splits if its coefficient stays, and what the move would gain."""
        (feature, bits), parent = rule[at], (*rule[:at], *rule[at + 1 :])
        mass, sums = self._fine_histogram(np.flatnonzero(self.rows.holds(parent)), feature, weights, residual)
        now = from_bits(bits, len(mass))
        worth = coefficient * (2 * sums + coefficient * mass * np.where(now, 1, -1))  # Of having each bin in the rule.
        chosen = np.where(mass > 0, worth > 0, now)
        if self.rows.features[feature].is_ordered:
            below = np.r_[0, np.cumsum(worth[1:])]
            is_below = below.max() >= below[-1] - below.min()
            chosen[1:] = (np.arange(len(mass) - 1) < _middle_of_best(below if is_below else -below)) == is_below
        gain = float(worth[chosen].sum() - worth[now].sum())
        return (gain, self.rows.joined(parent, self.rows.split(feature, chosen))) if gain > 0 else (0.0, rule)

    def _coarse(self, feature: int) -> Indices:
        bins = self.rows.bins[feature]
        known = bins[bins > 0]
        if (
            not self.rows.features[feature].is_ordered
            or self.rows.features[feature].size <= COARSE_BINS
            or not len(known)
        ):
            return bins
        shares = np.r_[TAIL_SHARES, np.arange(1, COARSE_BINS) / COARSE_BINS, 1 - TAIL_SHARES]
        ends = np.unique(np.r_[0, np.quantile(known, shares, method="lower")])
        return np.searchsorted(ends, bins)

    def _histogram(self, values: Floats) -> tuple[Floats, Floats]:
        """The sums of `values` (rows, parents) in each coarse bin, and in all."""
        sums, total = self._membership @ values, np.ones(len(values), dtype=np.float32) @ values
        sums[self._skipped] = total - np.add.reduceat(sums, self._starts)
        return sums, total

    def _fine_histogram(self, rows: Indices, feature: int, weights: Floats, residual: Floats) -> tuple[Floats, Floats]:
        bins, size, mass = self.rows.bins[feature].take(rows), self.rows.features[feature].size, weights.take(rows)
        return np.bincount(bins, mass, size), np.bincount(bins, mass * residual.take(rows), size)  # type: ignore[return-value]


def _split_gains(mass: Floats, sums: Floats, total: Floats, is_ordered: bool) -> tuple[Floats, Indices]:
    """The gains (2, bins, ...) of splitting after each bin, with the missing values on the far side and on the near.

    `mass` and the centred `sums` have the bins first. Levels are taken in the order of their mean, which is returned.
    """
    order = np.arange(len(mass))
    if not is_ordered:
        means = sums / np.maximum(mass, 0.5)
        means[0] = -np.inf
        order = np.argsort(means, axis=0, kind="stable")
        mass, sums = np.take_along_axis(mass, order, 0), np.take_along_axis(sums, order, 0)
    below, sum_below = np.cumsum(mass, axis=0), np.cumsum(sums, axis=0)
    below, sum_below = np.stack([below - mass[0], below]), np.stack([sum_below - sums[0], sum_below])
    variance = below * (total - below) / np.maximum(total, 1)
    return sum_below**2 / np.where(variance > LEAST_MASS, variance, np.inf), order


def _middle_of_best(values: Floats) -> int:
    """Empty bins leave a run of equally good places."""
    best = np.flatnonzero(values == values.max())
    return int(best[len(best) // 2])
