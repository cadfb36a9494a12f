"""Learns from a model's predictions alone which features it uses, and a score in plain arithmetic that copies it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats, Indices
from elsewhere.data.cohort import Cohort
from elsewhere.requests.features import Feature, as_log_odds, short_number
from elsewhere.requests.surrogates.rules import fit_rules
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import (
    Band,
    Factor,
    Flag,
    Hinge,
    Missing,
    Part,
    Product,
    Score,
    Square,
    Term,
    Value,
    columns_of,
)
from elsewhere.weighting.columns import Columns
from elsewhere.weighting.covariance import Covariance, moments, scale_of
from elsewhere.weighting.logistic import expit, logit

RULE_ROWS = 16_000
RULE_FEATURES = 80
RULE_BINS = 512
DIGITS = 5


@dataclass(frozen=True)
class Surrogate:
    """A score that copies a model's log odds.

    `importance` is each feature's standard deviation in the log odds, and `fidelity` the share of their variance
    that the score is expected to explain in new rows.
    """

    score: Score
    importance: dict[str, float]
    fidelity: float


class SurrogateFitter:
    """Fits scores to the predictions of one sample of the internal rows."""

    def __init__(self, sample: Cohort, names: Sequence[str]) -> None:
        self.sample, self.calculator = sample, TermCalculator(sample, {})
        self.features = {name: Feature(sample, name) for name in names}
        terms = [term for feature in self.features.values() for term in feature.linear_terms()]
        absent = self.calculator.values(terms).undefined.sums(np.ones(sample.size))
        gaps = dict.fromkeys(columns_of((term for term, count in zip(terms, absent, strict=True) if count), {}))
        self.terms: list[Term] = [*terms, *map(Missing, gaps)]
        self.column_of_term = np.array(list(columns_of(self.terms, {})))

    @cached_property
    def _covariance(self) -> Covariance:
        return _standardised(self.calculator.values(self.terms).values)

    def predictions_in_disguise(self) -> list[str]:
        """Columns that follow a model's predictions closely and are themselves explained by the other features."""
        suspects = {}
        for name, feature in self.features.items():
            if feature.kind == "numeric" and len(feature.distinct) > 4 * constants.FEW_VALUES:
                log_odds = as_log_odds(feature)
                values = np.nan_to_num(self.sample.numbers(name)) if log_odds is None else log_odds
                correlation = max(
                    (abs(_correlation(values, self._target(m))) for m in self.sample.predictions), default=0
                )
                if correlation > (constants.LIKE_LOG_ODDS if log_odds is None else constants.LIKE_PROBABILITIES):
                    suspects[name] = values - values.mean()
        others = np.flatnonzero(~np.isin(self.column_of_term, list(suspects)))
        if not suspects or not len(others):
            return []
        covariance = _standardised(self._covariance.columns.select(others))
        fits = {name: covariance.predict(_regress(covariance, values)) for name, values in suspects.items()}
        return [
            name for name, fit in fits.items() if fit.var() > constants.EXPLAINED_BY_FEATURES * suspects[name].var()
        ]

    def linear(self, model: str) -> Surrogate:
        """The least-squares regression of the model's log odds on the features."""
        target, covariance = self._target(model), self._covariance
        standard = _regress(covariance, target - target.mean())
        standard[np.abs(standard) < constants.NEGLIGIBLE_COEFFICIENT * target.std()] = 0
        raw = standard / covariance.scale
        importance = dict.fromkeys(self.features, 0.0)
        # A flag that is rare here may be common at the site, so it counts as if at least RARE_FLAG of the rows had it.
        rare = np.array([isinstance(term, Flag) for term in self.terms]) & (covariance.scale**2 < constants.RARE_FLAG)
        for name, size in zip(
            self.column_of_term, np.where(rare, raw * np.sqrt(constants.RARE_FLAG), standard), strict=True
        ):
            importance[name] = float(np.hypot(importance[name], size))
        for name in self.column_of_term[[isinstance(term, Missing) for term in self.terms]]:
            # A missing value counts as zero, so its indicator's coefficient may only be undoing that.
            importance[name] = float(covariance.predict(standard * (self.column_of_term == name)).std())
        score = _score(target.mean() - covariance.mean @ raw, zip(self.terms, raw, strict=True))
        return Surrogate(score, importance, _explained(target, covariance.predict(standard)))

    def surrogate(self, model: str) -> Surrogate:
        """The linear score if that is all but exact, or else one with rules."""
        linear = self.linear(model)
        if linear.fidelity >= 1 - constants.UNEXPLAINED_SHARE or self.sample.size < constants.FEWEST_RULE_ROWS:
            return linear
        target, risk = self._target(model), expit(self._target(model))
        residual = target - self.calculator.total(linear.score.parts)
        residual -= residual.mean()
        # A feature that acts only through curves or interactions shows in the size of the residual.
        nonlinearity = np.hypot(
            *(self._covariance.against(v - v.mean()) for v in (np.abs(residual), residual**3 / residual.var()))
        )
        priority = {
            name: size + nonlinearity[self.column_of_term == name].sum() for name, size in linear.importance.items()
        }
        leading = sorted(self.features, key=lambda name: -priority[name])[:RULE_FEATURES]
        rest = [part for part in linear.score.parts if next(columns_of([part.term], {})) not in leading]
        # The other features keep their linear parts, unless those were mostly fitted to noise.
        if self.calculator.total(rest).var() <= residual.var():
            rest = []
        rows = np.unique(np.linspace(0, self.sample.size - 1, min(RULE_ROWS, self.sample.size)).astype(np.intp))
        smooth = list(self._smooth_terms(leading))
        splits = [split for name in leading for split in self._splits(self.features[name], rows)]
        # Cases and non-cases count alike in most metrics, so the rows that look like the rarer class weigh more.
        weights = (risk / risk.mean() + (1 - risk) / (1 - risk.mean()))[rows]
        weights = np.minimum(weights, np.quantile(weights, constants.WEIGHT_CAP))
        found = fit_rules(
            (target - self.calculator.total(rest))[rows],
            weights / weights.mean(),
            self.calculator.values(smooth).values.rows(rows).dense(),
            [bins for bins, _ in splits],
            {at for at, (_, above) in enumerate(splits) if not all(isinstance(f, Band | Flag) for f in above)},
            min(constants.MOST_PARTS, len(rows) // constants.ROWS_PER_PART),
        )
        parts = [*((part.term, part.coefficient) for part in rest), *zip(smooth, found.smooth, strict=True)]
        for rule, coefficient in found.rules.items():
            factors = tuple(_above_or_below(splits[feature][1][at - 1], up) for feature, at, up in rule)
            parts.append((factors[0] if len(factors) == 1 else Product(factors), coefficient))
        score = replace(_score(found.intercept, iter(parts)), optimism=round(found.optimism, 2))
        fidelity = 1 - score.optimism * (1 - _explained(target, self.calculator.total(score.parts)))
        return Surrogate(score, self._importance(score, linear), fidelity) if fidelity > linear.fidelity else linear

    def with_mean_imputation(self, score: Score) -> Score:
        """The score with a part that gives each column's average effect where its value is missing. Otherwise a site's
        gaps in a column that has none here would count as zeros."""
        effects = self._effects(score)
        incomplete = {term.column for term in self.terms if isinstance(term, Missing)}
        means = {name: round(mean, DIGITS) for name, (mean, _) in effects.items() if name not in incomplete}
        extra = (Part(mean, Missing(name)) for name, mean in means.items() if abs(mean) > constants.LEAST_IMPUTED)
        return replace(score, parts=(*score.parts, *extra))

    def _target(self, model: str) -> Floats:
        return logit(self.sample.predictions[model], constants.LOG_ODDS_LIMIT)

    def _effects(self, score: Score) -> dict[str, tuple[float, float]]:
        """For each column, the mean and standard deviation of the sum of the parts that read it."""
        used: dict[str, list[Part]] = {}
        for part in score.parts:
            for name in dict.fromkeys(columns_of([part.term], {})):
                used.setdefault(name, []).append(part)
        known = dict(zip(self.terms, zip(self._covariance.mean, self._covariance.scale, strict=True), strict=True))

        def effect(parts: list[Part]) -> tuple[float, float]:
            if len(parts) == 1 and parts[0].term in known:  # Saves a pass for each of thousands of linear parts.
                mean, deviation = known[parts[0].term]
                return float(parts[0].coefficient * mean), float(abs(parts[0].coefficient) * deviation)
            total = self.calculator.total(parts)
            return float(total.mean()), float(total.std())

        return {name: effect(parts) for name, parts in used.items()}

    def _importance(self, score: Score, linear: Surrogate) -> dict[str, float]:
        """A feature that the score leaves out has none; a curve or an interaction counts beside its linear effect."""
        effects = self._effects(score)
        return {
            name: max(size, effects[name][1] * constants.NONLINEAR_IMPORTANCE) if name in effects else 0.0
            for name, size in linear.importance.items()
        }

    def _smooth_terms(self, names: Sequence[str]) -> Iterator[Term]:
        """Linear terms, with squares, hinges and products for models that are curved but not stepped."""
        linear = [term for term, column in zip(self.terms, self.column_of_term, strict=True) if column in names]
        yield from linear
        for feature in (self.features[name] for name in names):
            if feature.kind == "numeric" and len(feature.distinct) > constants.FEW_VALUES:
                yield Square(feature.name, next(iter(feature.cuts(np.array([0.5]))), 0.0))
                yield from (Hinge(feature.name, knot) for knot in feature.cuts(constants.HINGE_QUANTILES))
        leading = [t for name in names[: constants.SMOOTH_FEATURES] for t in linear if t in (Value(name), Flag(name))]
        for pair in combinations(leading, 2):
            if any(isinstance(term, Value) for term in pair):
                yield Product(pair)

    def _splits(self, feature: Feature, rows: Indices) -> Iterator[tuple[Indices, list[Factor]]]:
        """Each way to split on a feature: the rows' bins, and for each bin from 1 the indicator of reaching it."""
        gaps = self.calculator.undefined(Value(feature.name))
        if gaps is not None:
            yield gaps[rows].astype(np.intp), [Missing(feature.name)]
        if feature.kind == "numeric":
            at = np.searchsorted(
                feature.distinct, feature.sorted_values[:: max(len(feature.sorted_values) // RULE_BINS, 1)]
            )
            at = np.arange(len(feature.distinct)) if len(feature.distinct) <= RULE_BINS else np.unique(at)
            cuts = [short_number(*feature.distinct[place - 1 : place + 1]) for place in at if place]
            values = self.sample.numbers(feature.name)[rows]
            yield (
                np.where(np.isnan(values), -1, np.searchsorted(cuts, values, "right")),
                [Band(feature.name, c) for c in cuts],
            )
        else:
            for term in feature.linear_terms()[:RULE_FEATURES]:
                bins = self.calculator.vector(term).astype(np.intp) - (0 if gaps is None else gaps)
                yield bins[rows], [term]  # type: ignore[list-item]


def _above_or_below(factor: Factor, up: bool) -> Factor:
    if up or not isinstance(factor, Band | Flag):
        return factor
    return Band(factor.column, high=factor.low) if isinstance(factor, Band) else Flag(factor.column, negated=True)


def _standardised(columns: Columns) -> Covariance:
    weights = np.full(columns.height, 1 / columns.height)
    deviation = moments(columns, weights)[1]
    return Covariance(columns, weights, scale_of(deviation))


def _regress(covariance: Covariance, centred: Floats) -> Floats:
    return covariance.solve(
        covariance.against(centred), np.full(covariance.columns.width, constants.SURROGATE_RIDGE), tolerance=1e-5
    )


def _correlation(first: Floats, second: Floats) -> float:
    scale = first.std() * second.std()
    return float(np.mean((first - first.mean()) * second) / scale) if scale else 0.0


def _explained(target: Floats, fitted: Floats) -> float:
    return float(1 - np.var(target - fitted) / target.var()) if target.var() > 1e-20 else 1.0


def _score(intercept: float, parts: Iterator[tuple[Term, float]]) -> Score:
    kept = tuple(Part(float(f"{coefficient:.{DIGITS + 2}g}"), term) for term, coefficient in parts if coefficient)
    return Score(round(float(intercept), DIGITS), kept)
