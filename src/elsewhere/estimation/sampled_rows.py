"""A weighted sample that stands for a very large cohort.

Past some tens of thousands in a class, more rows add next to nothing to an estimate: what the statistics leave
unexplained is by then far less certain than the rows' own means. So the default method solves on a sample first, and
on all rows only at a site for which the sample is not enough.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.data.cohort import Cohort
from elsewhere.estimation.checks import class_weights
from elsewhere.estimation.overlap import Lack
from elsewhere.estimation.site_weights import SiteWeights
from elsewhere.estimation.targets import Target
from elsewhere.findings import is_refusal
from elsewhere.outcomes import CLASSES, Among, Classes
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import columns_of, is_indicator
from elsewhere.weighting.sampling import densest_at_the_ends, ordered


@dataclass(frozen=True, eq=False)
class RowSample:
    """`cohort` holds the `rows` of the `whole`. In the classes that were `sampled`, a row's weight is that of
    all the rows that it stands for. The other class has all its rows that have any weight."""

    cohort: Cohort
    rows: Indices
    whole: Cohort
    sampled: Collection[Among]

    def on_all_rows(self, values: Floats) -> Floats:
        """From (..., sampled rows) to (..., all rows), with 0 for those that were not drawn."""
        spread = np.zeros((*values.shape[:-1], self.whole.size), values.dtype)
        spread[..., self.rows] = values
        return spread

    def is_enough_for(self, found: SiteWeights) -> bool:
        """Not if the site has people of whom the sample has few or none, unless the whole has none either."""
        lacks = [lack for lack in found.site.lacks if lack.share >= constants.NOTABLE_SHARE]
        if not all(map(self._whole_lacks_too, lacks)):
            return False
        if found.is_refused:
            return bool(lacks) or is_refusal(found.site.target.findings)
        sampled = (each for each in class_weights(found) if each.among in self.sampled)
        is_spread_out = all(each.effective >= constants.ENOUGH_SAMPLED for each in sampled)
        return is_spread_out and (bool(lacks) or not found.site.score_alone)

    def _whole_lacks_too(self, lack: Lack) -> bool:
        term = lack.statistic.term
        return is_indicator(term) and not term.scores and not TermCalculator(self.whole, {}).vector(term).any()


@dataclass(frozen=True, eq=False)
class KnownClasses:
    """An outcome whose classes and weights are given. Censoring weights must not be estimated again from a sample."""

    is_case: Bools
    weights: Floats

    def classes(self, survey_weights: Floats | None) -> Classes:
        return Classes(self.is_case, self.weights)

    def take(self, rows: Indices) -> "KnownClasses":
        return KnownClasses(self.is_case[rows], self.weights[rows])


def sample_of(cohort: Cohort, targets: Sequence[Target]) -> RowSample | None:
    """None unless a class has over twice the rows that are needed. The sample follows the models' mean prediction, and
    does not depend on the order of the rows or of the models."""
    terms = max((len(target.terms) for target in targets), default=0)
    count = max(constants.SAMPLED_ROWS, constants.SAMPLED_ROWS_PER_TERM * terms)
    sampled = [among for among in CLASSES if cohort.classes.count(among) > 2 * count]
    if not (sampled and targets):
        return None
    weights = np.ones(cohort.size) if cohort.weights is None else cohort.weights
    models = sorted(cohort.predictions)
    total_risk = np.sum([cohort.predictions[model] for model in models], axis=0)

    @cache
    def fingerprints() -> Floats:
        used = {name for target in targets for name in columns_of(target.terms, target.scores)}
        return cohort.fingerprints([*sorted(used), *models]) + weights

    def by_rising_risk(rows: Indices) -> Indices:
        return rows[ordered(total_risk[rows], lambda: fingerprints()[rows])]

    drawn = np.zeros(cohort.size)
    for among in CLASSES:
        rows = np.flatnonzero(cohort.classes.members(among))
        if among in sampled:
            rows = by_rising_risk(rows)
            drawn[rows] = densest_at_the_ends(weights[rows], count)
        else:
            drawn[rows] = weights[rows]
    rows = np.flatnonzero(drawn)
    part = cohort.take(rows)
    weighted = part.with_outcome(KnownClasses(cohort.outcome[rows], drawn[rows]))
    weighted.predictions, weighted.scales = part.predictions, part.scales  # Points keep the scale of the whole.
    return RowSample(weighted, rows, cohort, sampled)
