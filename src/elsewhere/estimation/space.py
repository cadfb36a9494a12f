"""The internal rows, worked out on a list of terms once for all the sites and models that use it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.data.cohort import Cohort
from elsewhere.outcomes import Among
from elsewhere.requests.exclusive import exclusive_sets
from elsewhere.summaries.term_values import Evaluator, TermValues
from elsewhere.summaries.terms import Flag, Scores, Term, is_indicator
from elsewhere.weighting.columns import Columns
from elsewhere.weighting.covariance import effective_size, spread_of

Kept = TypeVar("Kept")


class Memo:
    """Keeps what its owner has worked out, by key, and forgets the oldest past `capacity` entries."""

    def __init__(self, capacity: int) -> None:
        self._kept: dict[Hashable, Any] = {}
        self._capacity = capacity

    def __call__(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        found: Kept = self._kept.pop(key) if key in self._kept else make()
        self._kept[key] = found
        if len(self._kept) > self._capacity:
            del self._kept[next(iter(self._kept))]
        return found


@dataclass(frozen=True)
class Group:
    """The internal cases, non-cases or all rows. `mean` and `spread` (terms,) are over the rows where a term is
    defined, which are the share `defined` of the group; both are 0 where there are none."""

    count: int
    effective: float
    mean: Floats
    spread: Floats
    defined: Floats


class Space:
    def __init__(self, cohort: Cohort, terms: Sequence[Term], scores: Scores) -> None:
        self.cohort, self.terms, self.scores = cohort, tuple(terms), scores
        self.position = {term: at for at, term in enumerate(self.terms)}
        self.values = Evaluator(cohort, scores).values(self.terms)
        self.indicator = np.array([is_indicator(term) for term in self.terms], dtype=bool)
        self.survey = np.ones(cohort.size) if cohort.weights is None else cohort.weights
        self.case_rows = np.flatnonzero(cohort.outcome)
        self._memo, self.layouts = Memo(16), Memo(4)

    def members(self, among: Among) -> Bools:
        outcome = self.cohort.outcome
        return (self.survey > 0) & (True if among == "all" else outcome if among == "cases" else ~outcome)

    @cached_property
    def outcome_rate(self) -> float:
        return float(self.survey[self.case_rows].sum() / self.survey.sum())

    @cached_property
    def case_values(self) -> TermValues:
        return self.values.rows(self.case_rows)

    @cached_property
    def has_gaps(self) -> Bools:
        return self.values.undefined.sums(np.ones(self.cohort.size)) > 0

    def group(self, among: Among) -> Group:
        return self._memo(("group", among), lambda: self._group(among))

    def _group(self, among: Among) -> Group:
        values, weights = self.values, self.survey * self.members(among)
        if among == "cases":
            values, weights = self.case_values, weights[self.case_rows]
        weights = weights / weights.sum()
        defined = np.round(1 - values.undefined.sums(weights), 12)
        mean, square = (
            np.divide(sums, defined, out=np.zeros(len(defined)), where=defined > 0)
            for sums in values.values.power_sums(weights)
        )
        return Group(int(np.count_nonzero(weights)), effective_size(weights), mean, spread_of(mean, square), defined)

    def extremes(self, among: Among) -> tuple[Floats, Floats]:
        """The least and greatest value of each term in the group."""
        return self._memo(("extremes", among), lambda: self._extremes(among))

    def _extremes(self, among: Among) -> tuple[Floats, Floats]:
        group, numeric = self.group(among), np.flatnonzero(~self.indicator)
        least, greatest = np.where(group.spread > 0, 0, group.mean), np.where(group.spread > 0, 1, group.mean)
        if len(numeric):
            columns = filled(self.values, numeric, group.mean[numeric])
            least[numeric], greatest[numeric] = columns.extremes(self.members(among))
        return least, greatest

    @cached_property
    def exclusive(self) -> list[list[Term]]:
        """The sets of flags that are levels of one variable."""
        flags = sorted((term for term in self.terms if isinstance(term, Flag) and not term.negated), key=str)
        found = exclusive_sets(
            self.values.values, {flag.column: self.position[flag] for flag in flags}, self.case_values.values
        )
        return [[Flag(name) for name in names] for names in found]


def filled(values: TermValues, positions: Indices, fills: Floats) -> Columns:
    """Those terms, each with its fill where it is undefined. If the fill is the target, such rows pull neither way,
    and matching the mean over all rows matches it over those where the term is defined."""
    columns, gaps = values.values.select(positions), values.undefined.select(positions)
    gappy = np.flatnonzero(gaps.sums(np.ones(gaps.height)))
    if not len(gappy):
        return columns
    whole = np.setdiff1d(np.arange(len(positions)), gappy)
    mended = columns.select(gappy).dense() + gaps.select(gappy).dense() * fills[gappy]
    joined = columns.select(whole).beside(Columns.of(mended))
    return joined.select(np.argsort(np.concatenate([whole, gappy])))
