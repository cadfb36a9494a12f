"""Why one estimate is what it is, how far it could move, and what would make it surer."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.data.cohort import Cohort
from elsewhere.estimation.attribution import attribute
from elsewhere.estimation.intervals import Influence, regress_influence
from elsewhere.estimation.site_estimate import SiteEstimate
from elsewhere.estimation.site_weights import SiteWeights
from elsewhere.metrics.intervals import critical_value
from elsewhere.metrics.registry import Metric, metric_values
from elsewhere.metrics.sample import Sample
from elsewhere.outcomes import CLASSES
from elsewhere.summaries.statistics import Statistic
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Band, Term, columns_of
from elsewhere.weighting.covariance import moments

SCREENED = 60  # Of the candidates for one more statistic, so many are looked at closely.
OTHER_VARIABLES, BASELINE_RISK, NOT_ATTRIBUTABLE = "(other variables)", "(baseline risk)", "(not attributable)"


class Explanation:
    """Of an answered `estimate` of one `metric`, whose figure on all the internal rows is `internal`. Each method
    yields the rows of a table."""

    def __init__(
        self, estimate: SiteEstimate, found: SiteWeights, metric: Metric, internal: float, confidence_level: float
    ) -> None:
        self.found, self.metric, self.internal, self.confidence_level = found, metric, internal, confidence_level
        self.value, self.variance = float(estimate.values[0]), estimate.variance

    @cached_property
    def influences(self) -> list[Influence]:
        return regress_influence(self.found, [self.metric.measure(self.found.weighted)])

    def drivers(self, most: int) -> Iterator[dict[str, object]]:
        """The variables with the largest effects, and then the three rows that make up the rest of the change."""
        shares = attribute(self.found, self.metric)
        effects = {name: share + shares.association[name] for name, share in shares.distribution.items()}
        ranked = sorted(effects, key=lambda name: (-abs(effects[name]), name))
        for label, names in [*((name, [name]) for name in ranked[:most]), (OTHER_VARIABLES, ranked[most:])]:
            distribution = sum(shares.distribution[name] for name in names)
            association = sum(shares.association[name] for name in names)
            parts = {"distribution": distribution, "association": association}
            yield self._driver(label, distribution + association) | parts
        yield self._driver(BASELINE_RISK, shares.baseline_risk)
        yield self._driver(NOT_ATTRIBUTABLE, self.value - self.internal - sum(effects.values()) - shares.baseline_risk)

    def _driver(self, variable: str, effect: float) -> dict[str, object]:
        return {"variable": variable, "without": self.value - effect, "effect": effect, "internal": self.internal}

    def decomposition(self) -> Iterator[dict[str, object]]:
        """The internal rows are first given the site's outcome rate, and then its mix of people within each class."""
        matrix, rate = self.found.model.matrix, self.found.weighted.prevalence
        sample = Sample(matrix.cohort.outcome, self.found.model.predictions, self.found.weighted.sample.scale)
        here = matrix.cohort.classes.rate
        at_site_rate = matrix.weights * np.where(matrix.cohort.outcome, rate / here, (1 - rate) / (1 - here))
        before, between = (
            metric_values([self.metric], each)[0]
            for each in (sample.weighted_as(matrix.cohort.classes), sample.weighted(at_site_rate))
        )
        by_rate = between - before
        yield {"internal": self.internal, "outcome_rate": by_rate, "case_mix": self.value - self.internal - by_rate}

    def bounds(self, shifts: Floats) -> Iterator[dict[str, object]]:
        """If, in each class, some unreported trait differed by `shift` standard deviations, in the worst direction."""
        reach = sum(np.sqrt(each.residual_variance[0]) for each in self.influences)
        error = np.sqrt(self.variance.about_population - self.variance.unseen_shift)[0]
        stakes = self.metric.measure(self.found.weighted).stakes
        for shift in shifts:
            least, most = np.clip([self.value - shift * reach, self.value + shift * reach], *self.metric.range)
            lower = self.metric.interval(least, error, self.confidence_level, stakes=stakes)[0]
            upper = self.metric.interval(most, error, self.confidence_level, stakes=stakes)[1]
            yield {"shift": shift, "least": least, "most": most, "lower": lower, "upper": upper}

    def next_statistics(self, most: int) -> Iterator[dict[str, object]]:
        """The new statistics that would explain most of what is left, with the half-width that would remain. The
        site's own sampling stays as it is."""
        variance, z = self.variance.about_population[0], critical_value(self.confidence_level)
        reducible = (self.variance.internal_sample + self.variance.unseen_shift)[0]
        left = sum(each.residual_variance[0] for each in self.influences) + 1e-300
        terms = _terms_to_ask_for(self.found)
        gains = [
            (share * reducible * each.residual_variance[0] / left, statistic)
            for each in self.influences
            for share, statistic in _candidates(self.found.model.matrix.cohort, terms, each)
        ]
        for gain, statistic in sorted(gains, key=lambda pair: -pair[0])[:most]:
            narrowed = z * np.sqrt(max(variance - gain, 0))
            yield {"statistic": statistic.name, "half_width": z * np.sqrt(variance), "half_width_after": narrowed}


def _terms_to_ask_for(found: SiteWeights) -> list[Term]:
    """Of the columns that the model uses: those of its copy and, unless that is close, those on which its log odds
    depend by more than chance. Dates, identifiers and other predictions are never among them."""
    from elsewhere.requests.features import default_features
    from elsewhere.requests.surrogates.learning import SurrogateFitter

    model = found.model
    terms: list[Term] = []
    sample = model.matrix.cohort.take(model.subsample[0])
    features = {feature.name: feature for feature in default_features(sample)[0]}
    copied = set(columns_of((part.term for part in model.copy.score.parts), {})) if model.copy else set()
    used = copied & set(features)
    if features and not (model.copy and used and not model.copy.is_poor):
        predictions = SurrogateFitter(sample, list(features)).predictions_in_disguise()
        fitter = SurrogateFitter(sample, [name for name in features if name not in predictions])
        used |= {name for name, size in fitter.linear(model.name).importance.items() if size > 0}
    for feature in (features[name] for name in sorted(used)):
        terms += feature.table_terms()
        if feature.kind == "numeric":
            terms += (Band(feature.name, cut) for cut in feature.cuts(np.linspace(0.1, 0.9, 5)))
    return terms


def _candidates(cohort: Cohort, terms: list[Term], influence: Influence) -> Iterator[tuple[float, Statistic]]:
    """Statistics that the site has not given, each with the share of the residual variance that it would explain."""
    regression, problem = influence.solution.regression, influence.solution.problem
    rows, place = np.unique(regression.design.rows[regression.subsample], return_inverse=True)
    values = TermCalculator(cohort.take(rows), {}).values(terms).values.rows(place)
    weights, residuals = influence.weights, influence.residuals[:, 0]
    given = {(statistic.term, statistic.among) for statistic in problem.statistics}
    for among in CLASSES if problem.plan.among == "all" else (problem.plan.among,):
        columns = values.masked(regression.is_case == (among == "cases"))
        sd = moments(columns, weights)[1]
        fresh = np.array([(term, among) not in given for term in terms], dtype=bool) & (sd > 0)
        promise = np.abs(columns.sums(weights * residuals)) / np.where(fresh, sd, np.inf)
        chosen = np.argsort(-promise, kind="stable")[: min(SCREENED, np.count_nonzero(fresh))]
        new = columns.select(chosen).dense()
        new -= regression.covariance.predict(regression.coefficients(new))
        new -= weights @ new
        sizes = (weights @ new**2 + 1e-3 * sd[chosen] ** 2) * (weights @ residuals**2)
        shares = ((weights * residuals) @ new) ** 2 / (sizes + 1e-300)
        yield from ((float(share), Statistic(terms[at], among, 0, 0)) for at, share in zip(chosen, shares, strict=True))
