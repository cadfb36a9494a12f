"""The internal rows, worked out on a list of terms once for all the sites and models that use it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.data.cohort import Cohort
from elsewhere.outcomes import Among
from elsewhere.requests.exclusive import exclusive_sets
from elsewhere.summaries.term_values import TermCalculator, TermValues
from elsewhere.summaries.terms import Flag, Scores, Term, is_indicator
from elsewhere.weighting.columns import Columns
from elsewhere.weighting.covariance import effective_size, spread_of
from elsewhere.weighting.sampling import fingerprints


@dataclass(frozen=True, eq=False)
class InternalGroup:
    """The internal cases, non-cases or all rows, which are the `members` of `values`.

    `mean` and `sd` (terms,) are over the rows where a term is defined, which are the share `defined` of the group.
    Both are 0 where there are none.
    """

    values: TermValues
    members: Bools
    indicator: Bools
    count: int
    effective: float
    mean: Floats
    sd: Floats
    defined: Floats

    @classmethod
    def of(cls, values: TermValues, weights: Floats, indicator: Bools) -> "InternalGroup":
        weights = weights / weights.sum()
        defined = np.round(1 - values.undefined.sums(weights), 12)
        mean, square = (
            np.divide(sums, defined, out=np.zeros(len(defined)), where=defined > 0)
            for sums in values.values.power_sums(weights)
        )
        sizes = int(np.count_nonzero(weights)), effective_size(weights)
        return cls(values, weights > 0, indicator, *sizes, mean, spread_of(mean, square), defined)

    @cached_property
    def extremes(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each term. They take a pass over the rows, and are seldom needed."""
        least, greatest = np.where(self.sd > 0, 0, self.mean), np.where(self.sd > 0, 1, self.mean)
        if len(numeric := np.flatnonzero(~self.indicator)):
            least[numeric], greatest[numeric] = filled(self.values, numeric, self.mean[numeric]).extremes(self.members)
        return least, greatest


class TermMatrix:
    """`values` has a row for each of the cohort's, and a column for each term, at its `position`."""

    def __init__(self, cohort: Cohort, terms: Sequence[Term], scores: Scores) -> None:
        self.cohort, self.terms, self.scores = cohort, tuple(terms), scores
        self.position = {term: at for at, term in enumerate(self.terms)}
        self.indicator = np.array([is_indicator(term) for term in self.terms], dtype=bool)
        calculator = TermCalculator(cohort, scores)
        self.values = calculator.values(self.terms)
        self.score_values = {name: calculator.score(name) for term in self.terms for name in term.scores}
        self.has_gaps = self.values.undefined.sums(np.ones(cohort.size)) > 0
        self.weights = np.ones(cohort.size) if cohort.weights is None else cohort.weights
        self.case_rows = np.flatnonzero(cohort.outcome)
        self.case_values = self.values.rows(self.case_rows)
        self.groups: dict[Among, InternalGroup] = {
            "cases": InternalGroup.of(self.case_values, self.weights[self.case_rows], self.indicator),
            "non_cases": InternalGroup.of(self.values, self.weights * ~cohort.outcome, self.indicator),
            "all": InternalGroup.of(self.values, self.weights, self.indicator),
        }

    @cached_property
    def fingerprints(self) -> Floats:
        """To order rows whose predictions tie."""
        return fingerprints(self.values.values) + self.weights

    @cached_property
    def exclusive(self) -> list[list[Term]]:
        """The sets of flags that are levels of one variable."""
        flags = sorted((term for term in self.terms if isinstance(term, Flag) and not term.negated), key=str)
        positions = {flag.column: self.position[flag] for flag in flags}
        found = exclusive_sets(self.values.values, positions, self.case_values.values) if flags else []
        return [[Flag(name) for name in names] for names in found]


def filled_with_means(values: TermValues, weights: Floats) -> Columns:
    """All the terms, each with its weighted mean where it is undefined."""
    means = values.values.sums(weights) / np.maximum(weights.sum() - values.undefined.sums(weights), 1e-12)
    return filled(values, np.arange(len(means)), means)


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
