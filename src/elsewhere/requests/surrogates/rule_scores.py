"""Turns features into bins and smooth candidates for the search of rules, and what it finds into a score."""

from collections.abc import Iterable, Sequence

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.data.cohort import Cohort
from elsewhere.requests.features import Feature
from elsewhere.requests.surrogates.rules import Effort, Smooth, fit_rules
from elsewhere.requests.surrogates.scores import as_score
from elsewhere.requests.surrogates.search import SplitSearch
from elsewhere.requests.surrogates.splits import BinnedRows, Bins, LevelBins, NumberBins, rule_term
from elsewhere.requests.tailoring import has_few_values
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Missing, Part, Score, Term
from elsewhere.weighting.logistic import expit

MOST_WEIGHT = 8  # Judgement. The most that a likely case counts for, beside a likely non-case.
RAMP_DEVIATION = 1 / 3  # Fitted. That of a smooth term under the ridge, which is about that of a rule.
RULE_ROWS, RULE_BINS = 40_000, 2048


class RuleScores:
    """Fits scores of rules and smooth terms, beside some `fixed` parts."""

    def __init__(self, sample: Cohort, features: Sequence[Feature], target: Floats, fixed: Sequence[Part]) -> None:
        chosen = np.unique(np.linspace(0, sample.size - 1, min(RULE_ROWS, sample.size)).astype(np.intp))
        self._calculator, target = TermCalculator(sample.take(chosen), {}), target[chosen]
        # A points score's thresholds are round numbers, at which a site may have many patients, so none may be missed.
        most_bins = len(chosen) if has_few_values(target) else RULE_BINS
        self.rows = BinnedRows([self._bins(feature, most_bins) for feature in features], self._calculator)
        self._sampled = min(len(chosen) / features[0].cohort.size, 1)
        self._search, self._place = SplitSearch(self.rows), {f.name: at for at, f in enumerate(features)}
        self._fixed, self._target, self._variance = fixed, target - self._calculator.total(fixed), float(target.var())
        # Cases and non-cases count alike in most metrics, so the rows that look like the rarer class weigh more.
        risk = expit(target)
        weights = risk / risk.mean() + (1 - risk) / (1 - risk.mean())
        self._weights = np.round(2 * np.minimum(weights / weights.min(), MOST_WEIGHT))

    def fit(self, candidates: Iterable[Term], effort: Effort) -> Score:
        # Where a product is undefined, the gap in either column would have to make up for it.
        terms = [
            term
            for term in dict.fromkeys(candidates)
            if len(term.columns) == 1 or self._calculator.undefined(term) is None
        ]
        values, means, scales = np.empty((len(terms), self.rows.size), np.float32), list[float](), list[float]()
        for at, term in enumerate(terms):
            vector, gaps = self._calculator.vector(term).astype(float), self._calculator.undefined(term)
            known = np.ones(len(vector), dtype=bool) if gaps is None else ~gaps
            means.append(vector.sum() / max(known.sum(), 1))
            centred = (vector - means[at]) * known
            scales.append(centred.std() / RAMP_DEVIATION or np.inf)
            values[at] = centred / scales[at]
        smooth = Smooth(values, [[self._place[name] for name in term.columns] for term in terms])
        found = fit_rules(self._target, self._weights, smooth, self._search, effort)
        parts, intercept = [(part.term, part.coefficient) for part in self._fixed], found.intercept
        for at, coefficient in found.smooth.items():
            slope = coefficient / scales[at]
            parts.append((terms[at], slope))
            intercept -= slope * means[at]
            if self._calculator.undefined(terms[at]) is not None:
                parts.append((Missing(terms[at].columns[0]), slope * means[at]))
        parts += ((rule_term(rule, self.rows.features), coefficient) for rule, coefficient in found.rules)
        # The internal rows that were not sampled already show the error in new rows.
        optimism = 1 / (self._sampled / found.optimism + 1 - self._sampled)
        return as_score(intercept, parts, found.error / self._variance, optimism)

    def _bins(self, feature: Feature, most: int) -> Bins:
        if feature.kind == "categorical":
            return LevelBins(feature.name, tuple(feature.levels))
        if feature.kind == "binary":
            return NumberBins(feature.name, np.array([0.5]), is_flag=True)
        sampled = Feature(self._calculator.cohort, feature.name)
        places = np.arange(1, len(sampled.distinct))
        if len(places) > most:
            spaced = sampled.sorted_values[:: len(sampled.sorted_values) // most]
            places = np.setdiff1d(np.searchsorted(sampled.distinct, spaced), [0])
        cuts = feature.round_numbers(sampled.distinct[places - 1], sampled.distinct[places])
        return NumberBins(feature.name, cuts[~np.isnan(cuts)])
