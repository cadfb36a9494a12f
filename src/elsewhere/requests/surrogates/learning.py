"""Learns from a model's predictions which features it uses, and a score in plain arithmetic that copies it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Bools, Floats
from elsewhere.data.cohort import Cohort
from elsewhere.requests.features import Feature, as_log_odds
from elsewhere.requests.surrogates.curves import flat_ended_terms, open_ended_terms
from elsewhere.requests.surrogates.rule_scores import RuleScores
from elsewhere.requests.surrogates.rules import Effort
from elsewhere.requests.surrogates.scores import as_score, unexplained_by
from elsewhere.requests.surrogates.shapes import Shape, ShapeSearch
from elsewhere.requests.tailoring import has_few_values
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Flag, Missing, Part, Score, Term, Value, columns_of, is_indicator
from elsewhere.weighting.columns import Columns
from elsewhere.weighting.covariance import Covariance, moments, scale_of
from elsewhere.weighting.logistic import logit

FROM_PREDICTIONS = Effort(parts=1200, rounds=15, fits=5)  # Fitted. More rounds or fits help only slowly.
ROWS_PER_PART = 2  # Fitted. A score has at least so many rows for each part.
# Judgement. For a regression with curves and some thresholds. Its parts are besides its lines.
FOR_A_REGRESSION = Effort(parts=120, rounds=15, depth=3, least_progress=0.4, most_ridge=0)
REGRESSION_ADVANTAGE = 2.0  # Judgement. How many times smaller its squared error must be, for lines to run on.
# Judgement. A points score is a sum of thresholds or of pairs of them. A table of its risks makes all items interact.
FEW_VALUES_DEPTHS = (1, 2, 8)
EXACT_SHARE = 1e-6  # Judgement. A copy that leaves this share of the variance unexplained is exact.
LINEAR_GAIN = 12.0  # Theory. In mean squared residuals. A useless column gains as much once in 2,000 tries.
SHAPE_PROGRESS = 0.7  # Judgement. Shapes are sought while each pass leaves less than this share of the squared error.
RULE_FEATURES = 300


@dataclass(frozen=True)
class Surrogate:
    """A score that copies a model's log odds. `importance` is each feature's standard deviation in them."""

    score: Score
    importance: dict[str, float]


def log_odds_of(cohort: Cohort, model: str) -> Floats:
    """A points score's are a straight line in the points."""
    if (scale := cohort.scales.get(model)) is not None:
        return scale.intercept + scale.slope * cohort.points[model]
    return logit(cohort.predictions[model], constants.LOG_ODDS_LIMIT)


class SurrogateFitter:
    """Fits scores to the predictions of a `sample`. The cuts and levels of `internal`, which by default is the sample
    itself, are those that a score may name."""

    def __init__(self, sample: Cohort, names: Sequence[str], internal: Cohort | None = None) -> None:
        self.sample, self.calculator = sample, TermCalculator(sample, {})
        self.features = {name: Feature(internal or sample, name) for name in names}
        terms = [term for feature in self.features.values() for term in feature.linear_terms()]
        absent = self.calculator.values(terms).undefined.sums(np.ones(sample.size))
        self._incomplete = dict.fromkeys(columns_of((t for t, count in zip(terms, absent, strict=True) if count), {}))
        self.terms: list[Term] = [*terms, *map(Missing, self._incomplete)]
        self.column_of_term = np.array(list(columns_of(self.terms, {})))

    @cached_property
    def _covariance(self) -> Covariance:
        return _standardised(self.calculator.values(self.terms).values)

    def predictions_in_disguise(self) -> list[str]:
        """Columns that follow a model's predictions closely and are themselves explained by the other features."""
        suspects, targets = {}, [log_odds_of(self.sample, model) for model in self.sample.predictions]
        for feature in (Feature(self.sample, name) for name in self.features):
            if feature.kind == "numeric" and len(feature.distinct) > 4 * constants.FEW_VALUES:
                log_odds = as_log_odds(feature)
                values = np.nan_to_num(self.sample.numbers(feature.name)) if log_odds is None else log_odds
                correlation = max((abs(_correlation(values, target)) for target in targets), default=0)
                if correlation > (constants.LIKE_LOG_ODDS if log_odds is None else constants.LIKE_PROBABILITIES):
                    suspects[feature.name] = values - values.mean()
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
        target, covariance = log_odds_of(self.sample, model), self._covariance
        standard = _regress_sparingly(covariance, target)
        importance = dict.fromkeys(self.features, 0.0)
        # A flag that is rare here may be common at the site, so it counts as if at least RARE_FLAG of the rows had it.
        rare = np.array([isinstance(term, Flag) for term in self.terms]) & (covariance.scale**2 < constants.RARE_FLAG)
        sizes = np.where(rare, standard / covariance.scale * np.sqrt(constants.RARE_FLAG), standard)
        for name, size in zip(self.column_of_term, sizes, strict=True):
            importance[name] = float(np.hypot(importance[name], size))
        for name in self._incomplete:
            # A missing value counts as zero, so its indicator's coefficient may only be undoing that.
            importance[name] = float(covariance.predict(standard * (self.column_of_term == name)).std())
        return Surrogate(_regression_score(self.terms, covariance, standard, target), importance)

    def surrogate(self, model: str, effort: Effort = FROM_PREDICTIONS) -> Surrogate:
        """The simplest score that is exact, or else the best: a regression, one with a few thresholds, or rules."""
        linear, target = self.linear(model), log_odds_of(self.sample, model)
        score, exact = linear.score, EXACT_SHARE + 2 * self._lost_to_rounding(model)
        if unexplained_by(score) > exact and self.sample.size >= constants.FEWEST_RULE_ROWS:
            score = score if has_few_values(target) else self._with_shapes(score, target)
            if unexplained_by(score) > exact:
                score = self._with_rules(linear, score, target, effort, 10 * EXACT_SHARE + exact)
        return self.described(score, model)

    def _lost_to_rounding(self, model: str) -> float:
        """The share of the log odds' variance that comes from predictions stored with few decimals."""
        risks, target = self.sample.predictions[model], log_odds_of(self.sample, model)
        decimals = next((count for count in range(3, 7) if np.array_equal(risks.round(count), risks)), None)
        if decimals is None or has_few_values(target) or not target.var():
            return 0.0
        step = 10.0**-decimals
        risks = np.clip(risks, step, 1 - step)
        return float(np.mean((step / (risks * (1 - risks))) ** 2) / 12 / target.var())

    def described(self, score: Score, model: str) -> Surrogate:
        """A feature that the score leaves out has no importance. A curve or an interaction counts beside a line."""
        used: dict[str, list[Part]] = {}
        for part in score.parts:
            for name in dict.fromkeys(columns_of([part.term], {})):
                used.setdefault(name, []).append(part)
        linear, lines = self.linear(model).importance, set(self.terms)
        importance = dict.fromkeys(self.features, 0.0)
        for name, parts in used.items():
            is_line = all(part.term in lines for part in parts)  # Saves a pass for each of thousands of features.
            spread = 0.0 if is_line and linear[name] else float(self.calculator.total(parts).std())
            importance[name] = max(linear[name], spread * constants.NONLINEAR_IMPORTANCE)
        return Surrogate(score, importance)

    def with_mean_imputation(self, score: Score) -> Score:
        """The score with a part for a missing value in each column that has none here, which gives its smooth parts'
        average. Otherwise a site's gaps would count as zeros. The rules have their own side for them."""
        known, means = dict(zip(self.terms, self._covariance.mean, strict=True)), dict[str, float]()
        for part in score.parts:
            if part.term in known or not is_indicator(part.term):
                mean = known[part.term] if part.term in known else self.calculator.vector(part.term).mean()
                for name in dict.fromkeys(part.term.undefined_without):
                    means[name] = means.get(name, 0.0) + part.coefficient * mean
        extra = (
            Part(round(float(mean), 3), Missing(name))
            for name, mean in means.items()
            if name not in self._incomplete and abs(mean) > constants.LEAST_IMPUTED
        )
        return replace(score, parts=(*score.parts, *extra))

    def _with_shapes(self, score: Score, target: Floats) -> Score:
        """The regression with the logarithm and the limits that suit each number, found for one after another."""
        numbers = [name for name, feature in self.features.items() if feature.is_continuous][:RULE_FEATURES]
        searches = {name: ShapeSearch(self.features[name], self.sample.numbers(name)) for name in numbers}
        shapes, terms = dict.fromkeys(numbers, Shape()), {name: Value(name) for name in numbers}
        while searches and unexplained_by(score) > EXACT_SHARE / 100:
            residual = target - score.intercept - self.calculator.total(score.parts)
            least_gain = 2 * LINEAR_GAIN * max(residual.var(), EXACT_SHARE * target.var() / 100)
            slopes = {part.term: part.coefficient for part in score.parts}
            for name, search in searches.items():
                effect = residual + slopes.get(terms[name], 0.0) * self.calculator.vector(terms[name])
                shapes[name] = search.best(effect, shapes[name], least_gain)
                terms[name] = search.term(shapes[name])  # type: ignore[assignment]
                residual = _less_line(effect, self.calculator.vector(terms[name]), self.calculator.is_missing(name))
            shaped = [terms.get(term.column, term) if isinstance(term, Value) else term for term in self.terms]
            covariance = _standardised(self.calculator.values(shaped).values)
            before, found = score, _regression_score(shaped, covariance, _regress_sparingly(covariance, target), target)
            score = min(score, found, key=unexplained_by)
            if unexplained_by(score) > SHAPE_PROGRESS * unexplained_by(before):
                break
        return score

    def _with_rules(self, linear: Surrogate, shaped: Score, target: Floats, effort: Effort, exact: float) -> Score:
        def fits_exactly(score: Score) -> bool:
            """In these rows. Held-out rows can fall between a threshold and the cut that was found for it."""
            return bool(np.var(target - self.calculator.total(score.parts)) <= exact * target.var())

        residual = target - self.calculator.total(linear.score.parts)
        leading = self._leading(linear.importance, residual - residual.mean())
        names = {feature.name for feature in leading}
        rest = [part for part in linear.score.parts if not names.issuperset(part.term.columns)]
        # The other features keep their linear parts, unless those were mostly fitted to noise.
        if self.calculator.total(rest).var() <= residual.var():
            rest = []
        fitter = RuleScores(self.sample, leading, target, rest)
        effort = replace(effort, parts=min(effort.parts, fitter.rows.size // ROWS_PER_PART))
        if has_few_values(target):
            for depth in FEW_VALUES_DEPTHS:
                if fits_exactly(found := fitter.fit([], replace(effort, depth=depth, fits=1, most_ridge=0))):
                    break
            return min(shaped, found, key=unexplained_by)
        lines = [part.term for part in shaped.parts if names.issuperset(part.term.columns)]
        brief = replace(FOR_A_REGRESSION, parts=min(effort.parts, len(lines) + FOR_A_REGRESSION.parts))
        regression = min(shaped, fitter.fit([*lines, *open_ended_terms(leading)], brief), key=unexplained_by)
        if fits_exactly(regression):
            return regression
        stepped = fitter.fit(flat_ended_terms(leading), effort)
        return regression if REGRESSION_ADVANTAGE * unexplained_by(regression) < unexplained_by(stepped) else stepped

    def _leading(self, importance: dict[str, float], residual: Floats) -> list[Feature]:
        """A feature that acts only through curves or interactions shows in the size of the linear residual."""
        signs = (np.abs(residual), residual**3 / residual.var())
        nonlinearity = np.hypot(*(self._covariance.against(sign - sign.mean()) for sign in signs))
        priority = {name: size + nonlinearity[self.column_of_term == name].sum() for name, size in importance.items()}
        return sorted(self.features.values(), key=lambda feature: -priority[feature.name])[:RULE_FEATURES]


def _standardised(columns: Columns) -> Covariance:
    weights = np.full(columns.height, 1 / columns.height)
    deviation = moments(columns, weights)[1]
    return Covariance(columns, weights, scale_of(deviation))


def _regress(covariance: Covariance, centred: Floats) -> Floats:
    return covariance.solve(
        covariance.against(centred), np.full(covariance.columns.width, constants.SURROGATE_RIDGE), tolerance=1e-5
    )


def _regress_sparingly(covariance: Covariance, target: Floats) -> Floats:
    """Standardised coefficients, with 0 for each column that is negligible or that chance would explain."""
    centred, negligible = target - target.mean(), constants.NEGLIGIBLE_COEFFICIENT * target.std()
    standard = _regress(covariance, centred)
    while True:
        free = max(len(target) - np.count_nonzero(standard), 1)
        chance = np.sqrt(LINEAR_GAIN * np.var(centred - covariance.predict(standard)) / free)
        kept = np.abs(standard) > max(chance, negligible)
        if chance < negligible / 10 or not kept.any() or np.count_nonzero(standard) == kept.sum():
            return np.where(kept, standard, 0)
        standard = np.zeros(len(kept))
        standard[kept] = _regress(_standardised(covariance.columns.select(np.flatnonzero(kept))), centred)


def _regression_score(terms: Sequence[Term], covariance: Covariance, standard: Floats, target: Floats) -> Score:
    raw, rows, fitted = standard / covariance.scale, len(target), int(np.count_nonzero(standard)) + 1
    unexplained = np.var(target - covariance.predict(standard)) / target.var() if target.var() > 1e-20 else 0.0
    optimism = (rows + fitted) / max(rows - fitted, 1) if unexplained > EXACT_SHARE else 1.0
    intercept = target.mean() - covariance.mean @ raw
    return as_score(intercept, zip(terms, raw, strict=True), unexplained * optimism, optimism)


def _less_line(effect: Floats, values: Floats, missing: Bools) -> Floats:
    """The residual of a regression on the known `values`, with a mean of its own where they are `missing`."""
    residual, centred = effect - effect[~missing].mean(), (values - values[~missing].mean()) * ~missing
    if missing.any():
        residual[missing] -= residual[missing].mean()
    residual -= centred * (centred @ residual) / (centred @ centred + 1e-300)
    return np.asarray(residual)


def _correlation(first: Floats, second: Floats) -> float:
    scale = first.std() * second.std()
    return float(np.mean((first - first.mean()) * second) / scale) if scale else 0.0
