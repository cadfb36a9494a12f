"""Approximates a function of the rows, such as a tree model's log odds, by a short sum of rules.

A rule is a product of thresholds. Each round tries every threshold inside the most promising of the rules so far,
by histograms of the residual, and then keeps the best of those candidates by exact least squares. Because the target
has no noise and all coefficients are refitted together, a few hundred rules can stand for a whole boosted ensemble.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, islice
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from elsewhere import constants
from elsewhere.arrays import Bools, Floats, Indices

# A feature, one of its bins, and whether the threshold holds from that bin up or below it.
Threshold: TypeAlias = tuple[int, int, bool]
Rule: TypeAlias = tuple[Threshold, ...]
Floats32: TypeAlias = NDArray[np.float32]

PARENTS_PER_ROUND = 160
CANDIDATES_PER_ROUND = 200
MAX_ROUNDS = 16


@dataclass(frozen=True)
class RuleFit:
    """target ~ `intercept` + the smooth columns @ `smooth` + the sum of each rule times its coefficient."""

    intercept: float
    smooth: Floats
    rules: dict[Rule, float]
    optimism: float  # The squared error in rows that had no say in the choice of rules, over that in all rows.


class _Basis:
    """Least squares that grows by whole batches. `vectors` (chosen, rows) spans what has been chosen, orthonormally."""

    def __init__(self, target: Floats, capacity: int) -> None:
        self.vectors: Floats32 = np.empty((capacity, len(target)), dtype=np.float32)
        self.size = 0
        self.residual = target.copy()

    def extend(self, candidates: Floats32, enough: float) -> list[int]:
        """Adds the best of the `candidates` (k, rows) one at a time, while they gain enough, and says which."""
        known = self.vectors[: self.size]
        overlap = candidates @ known.T
        gram = (candidates @ candidates.T).astype(float)
        whole = np.diag(gram).copy()
        gram -= overlap.astype(float) @ overlap.T.astype(float)
        products = (candidates @ self.residual.astype(np.float32)).astype(float)
        length, left = np.diag(gram).copy(), float(self.residual @ self.residual)
        factor, chosen = np.empty((len(gram), len(gram))), list[int]()
        while self.size + len(chosen) < len(self.vectors) and left > enough:
            # Single precision cannot tell a candidate that is nearly spanned from one that is wholly so.
            gains = np.divide(
                products**2, length, out=np.zeros(len(products)), where=length > constants.LEAST_NEW * whole
            )
            best = int(np.argmax(np.round(gains / left, 7)))
            if gains[best] < constants.RULE_GAIN * left / len(self.residual):
                break
            done = factor[: len(chosen)]
            factor[len(chosen)] = column = (gram[best] - done[:, best] @ done) / np.sqrt(length[best])
            products -= column * (products[best] / column[best])
            length -= column**2
            left -= gains[best]
            chosen.append(best)
        if chosen:
            inverse = np.linalg.inv(factor[: len(chosen)][:, chosen].T).astype(np.float32)
            fresh = inverse @ (candidates[chosen] - overlap[chosen] @ known)
            self.vectors[self.size : self.size + len(chosen)] = fresh
            self.size += len(chosen)
            self.residual -= (fresh @ self.residual.astype(np.float32)) @ fresh
        return chosen


class _Binned:
    """Works out rules on binned features."""

    def __init__(self, bins: Sequence[Indices]) -> None:
        self.bins = bins
        self._thresholds: dict[Threshold, Bools] = {}

    def holds(self, rule: Rule) -> Bools:
        for threshold in rule:
            if threshold not in self._thresholds:
                column = self.bins[threshold[0]]
                self._thresholds[threshold] = (
                    column >= threshold[1] if threshold[2] else (column < threshold[1]) & (column >= 0)
                )
        return reduce(
            np.logical_and, (self._thresholds[threshold] for threshold in rule), np.ones(len(self.bins[0]), dtype=bool)
        )


class _Splitter(_Binned):
    """Finds the best threshold of each feature inside given rules."""

    def __init__(self, bins: Sequence[Indices], weights: Floats) -> None:
        super().__init__(bins)
        self.weights = weights.astype(np.float32)
        self.starts = np.cumsum([0, *(max(int(column.max()), 0) for column in bins)])
        rows = [np.flatnonzero(column > 0) for column in bins]
        slots = [column[at] - 1 + start for column, at, start in zip(bins, rows, self.starts, strict=False)]
        entries = np.ones(sum(map(len, rows)), dtype=np.float32), (np.concatenate(slots), np.concatenate(rows))
        self.membership = sparse.csc_array(entries, shape=(self.starts[-1], len(weights)))

    def can_split(self, rule: Rule) -> bool:
        return bool(np.count_nonzero(self.holds(rule)) >= 2 * constants.RULE_SUPPORT)

    def gains(self, parents: Sequence[Rule], residual: Floats) -> tuple[Floats, Indices]:
        """For each feature and parent, the most that one threshold takes from the squared residual, and its bin."""
        inside = np.ascontiguousarray(np.array([self.holds(rule) for rule in parents]).T)
        weighted = inside * self.weights[:, None]
        mass, all_mass = self.membership @ weighted, weighted.sum(axis=0)
        weighted *= residual.astype(np.float32)[:, None]
        sums, mean = self.membership @ weighted, weighted.sum(axis=0) / all_mass
        gains, places = np.zeros((len(self.bins), len(parents))), np.zeros((len(self.bins), len(parents)), np.intp)
        for feature, (start, end) in enumerate(zip(self.starts, self.starts[1:], strict=False)):
            if end > start:
                above, sum_above = (np.cumsum(each[start:end][::-1], axis=0)[::-1] for each in (mass, sums))
                variance = above * (all_mass - above) / all_mass
                found = (sum_above - above * mean) ** 2 / np.where(
                    variance > constants.RULE_SUPPORT / 4, variance, np.inf
                )
                gains[feature], places[feature] = found.max(axis=0), found.argmax(axis=0) + 1
        return gains, places


def _joined(rule: Rule, threshold: Threshold) -> Rule:
    """The rule with one more threshold, which takes the place of a looser one on the same feature and side."""
    return tuple(sorted([*(old for old in rule if (old[0], old[2]) != (threshold[0], threshold[2])), threshold]))


def _neighbours(rule: Rule, one_sided: Container[int]) -> Iterable[Rule]:
    """Where a tree that holds this rule may have gone on to split: inside it, its siblings and its ancestors."""
    flipped = [
        (*rule[:at], (f, b, not up), *rule[at + 1 :]) for at, (f, b, up) in enumerate(rule) if f not in one_sided
    ]
    return [
        found for found in (rule, *flipped, *combinations(rule, len(rule) - 1)) if len(found) < constants.RULE_DEPTH
    ]


def _select(
    target: Floats, weights: Floats, smooth: Floats, splitter: _Splitter, one_sided: Container[int], most_parts: int
) -> tuple[list[int], list[Rule]]:
    """Which of the standardised `smooth` columns (k, rows) and which rules to keep."""
    root = np.sqrt(weights).astype(np.float32)
    centred = (target - np.average(target, weights=weights)) * root
    basis, enough = _Basis(centred, most_parts + 1), constants.UNEXPLAINED_SHARE * float(centred @ centred)
    basis.vectors[0], basis.size = root / np.linalg.norm(root), 1
    kept = basis.extend(smooth.astype(np.float32) * root, enough) if len(smooth) else []
    # The smooth columns may have taken every main effect, so each feature's halves are there from the start.
    middles = [max(int(np.median(column)), 1) for column in splitter.bins]
    halves = [((f, b, up),) for f, b in enumerate(middles) for up in (True, False) if up or f not in one_sided]
    priority: dict[Rule, float] = {rule: np.inf for rule in [(), *halves] if splitter.can_split(rule)}
    rules: list[Rule] = []
    for _ in range(MAX_ROUNDS):
        before = float(basis.residual @ basis.residual)
        if before <= enough or basis.size > most_parts:
            break
        parents = sorted(priority, key=lambda rule: -priority[rule])[:PARENTS_PER_ROUND]
        gains, places = splitter.gains(parents, basis.residual / root)
        priority |= {rule: gain / 2 for rule, gain in zip(parents, gains.max(axis=0), strict=True)} | {(): np.inf}
        candidates = dict(islice(_candidates(splitter, parents, gains, places, one_sided), CANDIDATES_PER_ROUND))
        if not candidates:
            break
        names = list(candidates)
        added = [names[at] for at in basis.extend(np.array(list(candidates.values())) * root, enough)]
        rules += added
        for place, rule in enumerate(added):
            for neighbour in _neighbours(rule, one_sided):
                if neighbour not in priority and splitter.can_split(neighbour):
                    priority[neighbour] = (before - float(basis.residual @ basis.residual)) / (place + 2)
    return kept, rules


def _candidates(
    splitter: _Splitter, parents: Sequence[Rule], gains: Floats, places: Indices, one_sided: Container[int]
) -> Iterator[tuple[Rule, Bools]]:
    """New rules with the rows that they hold, the most promising first."""
    for at in np.argsort(-gains, axis=None, kind="stable")[: np.count_nonzero(gains)].tolist():
        feature, parent = divmod(at, len(parents))
        for up in (True, False) if parents[parent] and feature not in one_sided else (True,):
            holds = splitter.holds(rule := _joined(parents[parent], (feature, int(places[feature, parent]), up)))
            if constants.RULE_SUPPORT <= np.count_nonzero(holds) <= len(holds) - constants.RULE_SUPPORT:
                yield rule, holds


def fit_rules(
    target: Floats, weights: Floats, smooth: Floats, bins: Sequence[Indices], one_sided: Container[int], most_parts: int
) -> RuleFit:
    """Fits `target` (rows,) under `weights` of mean 1, from some `smooth` columns (rows, k) and rules on `bins`.

    Each feature's `bins` (rows,) rise from 0 with its value, and are -1 where it is missing. Rules use the
    `one_sided` features only from a bin upward.
    """
    centre, deviation = smooth.mean(axis=0), smooth.std(axis=0) + 1e-300
    standard = ((smooth - centre) / deviation).T
    held = np.arange(len(target)) % constants.HELD_OUT_EVERY == constants.HELD_OUT_EVERY // 2
    splitter = _Splitter([column[~held] for column in bins], weights[~held])
    kept, rules = _select(target[~held], weights[~held], standard[:, ~held], splitter, one_sided, most_parts)
    root, whole = np.sqrt(weights), _Binned(bins)
    columns = np.vstack([np.ones(len(target)), standard[kept], *map(whole.holds, rules)]) * root
    wanted, gram = target * root, columns @ columns.T
    solved = np.linalg.solve(gram, columns @ wanted)
    held_out = columns[:, held]
    without_held_out = np.linalg.solve(gram - held_out @ held_out.T, columns @ wanted - held_out @ wanted[held])
    optimism = np.mean((wanted[held] - without_held_out @ held_out) ** 2) / (
        np.mean((wanted - solved @ columns) ** 2) + 1e-300
    )
    slopes = np.zeros(smooth.shape[1])
    slopes[kept] = solved[1 : 1 + len(kept)] / deviation[kept]
    coefficients = dict(zip(rules, solved[1 + len(kept) :].tolist(), strict=True))
    return RuleFit(float(solved[0] - slopes @ centre), slopes, coefficients, max(float(optimism), 1.0))
