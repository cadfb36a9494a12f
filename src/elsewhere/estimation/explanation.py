"""Why one estimate is what it is, how far it could move, and what would make it surer."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.estimation.assessment import Assessment, Measures
from elsewhere.estimation.fitting import Fitter
from elsewhere.estimation.intervals import Explained
from elsewhere.estimation.targets import variables_of
from elsewhere.metrics.intervals import critical_value
from elsewhere.metrics.registry import Metric
from elsewhere.metrics.sample import Weighted
from elsewhere.outcomes import CLASSES
from elsewhere.requests.features import default_features
from elsewhere.requests.surrogates.learning import Learner
from elsewhere.summaries.summary import Statistic
from elsewhere.summaries.term_values import Evaluator
from elsewhere.summaries.terms import Band, Term
from elsewhere.weighting.columns import Columns
from elsewhere.weighting.covariance import moments

SCREENED = 60  # Of the candidates for one more statistic, so many are looked at closely.


@dataclass(frozen=True, eq=False)
class Explanation:
    """For an answered `assessment` of the one `metric`."""

    fitter: Fitter
    assessment: Assessment
    metric: Metric
    confidence_level: float

    @cached_property
    def _measures(self) -> Measures:
        fit = self.fitter.fit(self.fitter.pose(self.assessment.target), self.assessment.model)
        return Measures(fit, [self.metric])

    @property
    def _value(self) -> float:
        return float(self.assessment.values[0])

    def drivers(self, most: int) -> Iterator[dict[str, object]]:
        """The estimate again without each of the variables that a linear reckoning puts first."""
        posed, pulls = self._measures.fit.posed, defaultdict[str, float](float)
        for part in self._measures.explained:
            start, problem = part.part.footing.start, part.part.problem
            shifts = (np.clip(start.mean, problem.low, problem.high) - start.mean) / start.scale
            for statistic, pull in zip(problem.statistics, shifts * part.coefficients[:, 0], strict=False):
                for variable in set(variables_of(statistic)):
                    pulls[variable] += pull
        for variable in sorted(pulls, key=lambda name: -abs(pulls[name]))[:most]:
            kept = tuple(s for s in posed.target.statistics if variable not in variables_of(s))
            lesser = self.fitter.pose(replace(posed.target, statistics=kept), posed.space)
            fit = self.fitter.fit(lesser, self.assessment.model) if lesser.problems else None
            solved = fit is not None and all(part.tilt.status == "converged" for part in fit.parts)
            without = Measures(fit, [self.metric]).values[0] if fit and solved else np.nan
            yield {"variable": variable, "without": without, "effect": self._value - without}

    def decomposition(self, internal: Weighted) -> Iterator[dict[str, object]]:
        """The internal rows are first given the site's outcome rate, and then its mix of people within each class."""
        rate = self._measures.fit.weighted.prevalence
        space = self._measures.fit.posed.space
        factors = np.where(space.cohort.outcome, rate / internal.prevalence, (1 - rate) / internal.control_share)
        before, between = (
            np.nan if (value := self.metric.measure(weighted).value) is None else value
            for weighted in (internal, internal.sample.weighted(space.survey * factors))
        )
        yield {"internal": before, "outcome_rate": between - before, "case_mix": self._value - between}

    def bounds(self, shifts: Floats) -> Iterator[dict[str, object]]:
        """If, in each class, some unreported trait differed by `shift` standard deviations, in the worst direction."""
        variance = self.assessment.variance
        reach = sum(np.sqrt(part.mean_square[0]) for part in self._measures.explained)
        error = np.sqrt((variance.about_population - variance.unseen_shift)[0])
        for shift in shifts:
            ends = np.clip([self._value - shift * reach, self._value + shift * reach], *self.metric.range)
            lower, upper = (
                self.metric.interval(end, error, self.confidence_level)[side] for side, end in enumerate(ends)
            )
            yield {"shift": shift, "least": ends[0], "most": ends[1], "lower": lower, "upper": upper}

    def next_statistics(self, most: int) -> Iterator[dict[str, object]]:
        """The new statistics that would explain most of what is left, with the half-width that would remain."""
        variance, z = float(self.assessment.errors[0] ** 2), critical_value(self.confidence_level)
        gains = sorted((found for part in self._measures.explained for found in self._gains(part)), key=lambda f: -f[0])
        for gain, statistic in gains[:most]:
            narrowed = z * np.sqrt(max(variance - gain, 0))
            yield {"statistic": statistic.name, "half_width": z * np.sqrt(variance), "half_width_after": narrowed}

    def _gains(self, part: Explained) -> Iterator[tuple[float, Statistic]]:
        footing, layout = part.part.footing, part.part.problem.layout
        rows, place = np.unique(layout.rows[footing.probe], return_inverse=True)
        sample = self.fitter.cohort.take(rows)
        terms: list[Term] = []
        features = default_features(sample)[0]
        disguised = (
            Learner(sample, [feature.name for feature in features]).predictions_in_disguise() if features else []
        )
        for feature in (feature for feature in features if feature.name not in disguised):
            terms += feature.table_terms()
            if feature.kind == "numeric":
                terms += (Band(feature.name, cut) for cut in feature.cuts(np.linspace(0.1, 0.9, 5)))
        values = Evaluator(sample, {}).values(terms).values.rows(place)
        weights, residuals = part.weights, part.residuals[:, 0]
        # One more statistic leaves the site's own sampling as it is.
        variance, left = self.assessment.variance, sum(each.mean_square[0] for each in self._measures.explained)
        reducible = (variance.internal_sample + variance.unseen_shift)[0] * part.mean_square[0] / (left + 1e-300)
        given = {(statistic.term, statistic.among) for statistic in part.part.problem.statistics}
        for among in CLASSES if layout.among == "all" else (layout.among,):
            columns = values.masked(layout.outcome[footing.probe] == (among == "cases"))
            spread = moments(columns, weights)[1]
            fresh = np.array([(term, among) not in given for term in terms], dtype=bool) & (spread > 0)
            promise = np.abs(columns.sums(weights * residuals)) / np.where(fresh, spread, np.inf)
            chosen = np.argsort(-promise, kind="stable")[: min(SCREENED, np.count_nonzero(fresh))]
            shares = self._explained(part, columns.select(chosen))
            for at, share in zip(chosen, shares, strict=True):
                yield float(share * reducible), Statistic(terms[at], among, 0, 0)

    def _explained(self, part: Explained, candidates: Columns) -> Floats:
        """The share of the residual variance that each would explain, beyond what the given statistics do."""
        values, weights, residuals = candidates.dense(), part.weights, part.residuals[:, 0]
        whole = weights @ (values - weights @ values) ** 2
        values -= part.part.footing.covariance.predict(part.part.footing.regress(values))
        values -= weights @ values
        return ((weights * residuals) @ values) ** 2 / (
            (weights @ values**2 + 1e-3 * whole) * (weights @ residuals**2) + 1e-300
        )
