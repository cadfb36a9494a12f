"""Chooses the features and terms of a request, within its budget."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from math import inf

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats, Indices
from elsewhere.data.cohort import Cohort
from elsewhere.data.load import PatientRows
from elsewhere.errors import UsageError
from elsewhere.findings import Finding
from elsewhere.findings.requests import FIDELITY, LEFT_OUT, LOW_FIDELITY, OVER_BUDGET, RARE_LEVELS
from elsewhere.requests import tailoring
from elsewhere.requests.features import (
    LIKE_IDENTIFIER,
    LIKE_PREDICTION,
    MANY_COLUMNS,
    Feature,
    default_features,
    named_features,
)
from elsewhere.requests.models.calling import ModelInputs, checked_model
from elsewhere.requests.models.copying import ModelCopier
from elsewhere.requests.surrogates.learning import Surrogate, SurrogateFitter, log_odds_of
from elsewhere.requests.surrogates.scores import unexplained_by
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Flag, Logit, Missing, Part, Risk, Score, Term, Value, columns_of
from elsewhere.weighting.sampling import evenly, fingerprint_factors, ordered

SAMPLE_ROWS, SAMPLE_ROWS_PER_FEATURE = 16_000, 40
MOST_TABLE_TERMS = 600  # Judgement. Where no budget is given, the most terms that describe the features that matter.


class TermChooser:
    """`pool` holds the features to choose from. Choosing adds to `scores` and `findings`."""

    def __init__(self, cohort: Cohort, names: list[str] | None, given: Mapping[str, float] | None) -> None:
        self.cohort, self.named = cohort, names is not None
        self.given = None if given is None else {cohort.find(name): size for name, size in given.items()}
        self.findings: list[Finding] = []
        self.scores: dict[str, Score] = {}
        self.left_out: dict[str, str] = {}
        self._copies: dict[str, Score] = {}
        if names is None and self.given is None:
            self.pool, self.left_out = default_features(cohort)
        else:
            self.pool = named_features(cohort, list(self.given or ()) if names is None else names)

    def copy_models(self, models: Mapping[str, object], data: PatientRows, listed: Sequence[str] | None) -> None:
        """Makes the scores of the models that are at hand. What they use is a feature, whatever it looks like."""
        inputs = ModelInputs(data, self.cohort)
        for name, fitted in models.items():
            self._copies[name] = ModelCopier(name, *checked_model(name, fitted, inputs, listed, self._sampled)).score()

    @cached_property
    def _sampled(self) -> Indices:
        """Rows that are spread evenly over the predictions."""
        if not self.cohort.predictions:
            raise UsageError("Choosing statistics takes a model. Name its predictions, or name features for a table1.")
        cohort, size = self.cohort, max(SAMPLE_ROWS, SAMPLE_ROWS_PER_FEATURE * len(self.pool))
        linear = [term for feature in self.pool for term in feature.linear_terms()]
        risk = np.sum([cohort.predictions[name] for name in sorted(cohort.predictions)], axis=0)
        fingerprint = list(map(Part, fingerprint_factors(len(linear)), linear))
        return evenly(ordered(risk, lambda: TermCalculator(cohort, {}).total(fingerprint)), size)

    def learner(self) -> SurrogateFitter:
        sample = self.cohort.take(self._sampled)
        if not self.named and self.given is None:
            self._screen(sample)
        used = set(columns_of(map(Risk, self._copies), self._copies))
        self._admit(used)
        self.findings += (LEFT_OUT(statistic=name, reason=reason) for name, reason in self.left_out.items())
        return SurrogateFitter(sample, [feature.name for feature in self.pool], self.cohort)

    def _admit(self, names: Collection[str]) -> None:
        self.left_out = {name: reason for name, reason in self.left_out.items() if name not in names}
        pool = {name: Feature(self.cohort, name) for name in names} | {feature.name: feature for feature in self.pool}
        self.pool = [pool[name] for name in sorted(pool) if name not in self.left_out]

    def _screen(self, sample: Cohort) -> None:
        """Leaves out the columns that look like predictions. One that looks like a prediction or an identifier is a
        feature after all if a model is an exact regression on it and others."""
        names = [feature.name for feature in self.pool]
        self.left_out |= dict.fromkeys(SurrogateFitter(sample, names).predictions_in_disguise(), LIKE_PREDICTION)
        self.pool = [feature for feature in self.pool if feature.name not in self.left_out]
        suspects = {name for name, reason in self.left_out.items() if reason in (LIKE_IDENTIFIER, LIKE_PREDICTION)}
        if suspects:
            fitter = SurrogateFitter(sample, sorted({*names, *suspects}))
            for score in (fitter.linear(model).score for model in sample.predictions):
                used = set(columns_of((part.term for part in score.parts), {}))
                if unexplained_by(score) <= constants.UNEXPLAINED_SHARE and used - suspects:
                    self._admit(used)

    def important(self, surrogates: Sequence[Surrogate] | None = None) -> list[Feature]:
        """The features that matter, the most important first."""
        if self.given is not None:
            sizes, least = self.given, constants.MIN_COEFFICIENT
            if abs(sum(sizes.values()) - 1) < 1e-4:
                least = constants.MIN_IMPORTANCE**2  # Shares of a total gain.
        elif not self.cohort.predictions:
            return self.pool
        else:
            if surrogates is None:
                learner = self.learner()
                surrogates = [learner.linear(model) for model in self.cohort.predictions]
            scaled = [(s.importance, np.linalg.norm(list(s.importance.values())) or 1) for s in surrogates]
            sizes = {f.name: max(found[f.name] / whole for found, whole in scaled) for f in self.pool}
            least = constants.MIN_IMPORTANCE
        ranked = sorted(self.pool, key=lambda feature: -round(sizes.get(feature.name, 0), 6))
        return [feature for feature in ranked if sizes.get(feature.name, 0) >= least] or ranked[:1]

    def table(self, features: Sequence[Feature], budget: int | None, count_missing: bool = False) -> list[Term]:
        groups = ([*feature.table_terms(), *[Missing(feature.name)] * count_missing] for feature in features)
        terms, count = _within(groups, budget)
        if count < len(features):
            self.findings.append(OVER_BUDGET(covered=count, features=len(features)))
        for feature in features[:count]:
            if feature.kind == "categorical" and len(feature.levels) < len(feature.level_counts):
                self.findings.append(RARE_LEVELS(statistic=feature.name))
        return terms

    def table1(self, budget: int | None, later: Sequence[Feature]) -> list[Term]:
        """The named features, or those that matter. Where they exceed the budget, the more important ones."""
        if not self.named:
            features, budget = self.important(), budget or default_budget(self.cohort)
        elif budget is not None and sum(len(feature.table_terms()) for feature in self.pool) > budget:
            features = [*self.important(), *self.pool]
        else:
            features = self.pool
        terms = self.table(list({feature.name: feature for feature in (*later, *features)}.values()), budget)
        if not terms:
            raise UsageError(f"The first feature alone takes more terms than the budget. Raise it from {budget}.")
        return terms

    def tailored(self, budget: int | None, site_runs_model: bool, later: Sequence[Feature]) -> list[Term]:
        """The scores' distributions, a Table 1 of what matters, what later models need, and then the scores' other
        features. Without a budget, that Table 1 is whole, since it is what shows a column coded in another way."""
        learner = self.learner()
        surrogates, values, terms = list[Surrogate](), dict[str, Floats](), list[Term]()
        items: list[Term] = []
        for model in sorted(self.cohort.predictions):
            surrogates.append(learner.linear(model) if site_runs_model else self._copy(learner, model))
            score = _own_column(self.cohort, model) if site_runs_model else surrogates[-1].score
            found, own = score.intercept + learner.calculator.total(score.parts), log_odds_of(self.cohort, model)
            asked = tailoring.distribution_terms(model, found)
            room = inf if budget is None else max(len(asked), budget / 2 / len(self.cohort.predictions))
            if tailoring.has_few_values(own) and len(by_value := tailoring.value_terms(model, own)) <= room:
                asked = by_value
                items += tailoring.item_terms(score)
            else:
                values[model] = found
            if asked:
                self.scores[model] = score
                terms += asked
        if budget is not None and len(terms) > budget:
            raise UsageError(f"These models' scores alone take {len(terms)} terms. Raise the budget from {budget}.")
        important = list({feature.name: feature for feature in (*self.important(surrogates), *later)}.values())
        left = max(budget or default_budget(self.cohort), len(terms)) - len(terms)
        share = int(left * constants.TABLE_SHARE)
        table = self.table(important, share if budget else MOST_TABLE_TERMS, count_missing=True)
        left -= min(len(table), share)
        described = set(columns_of(table, {}))
        widest = max(values, key=lambda model: values[model].std(), default=None)
        interactions = (
            None if widest is None else tailoring.ScoreInteractions(widest, values[widest], learner.calculator)
        )

        def for_later_models(feature: Feature) -> list[Term]:
            return (interactions.terms(feature) if interactions else []) + tailoring.quartile_terms(feature)

        later_terms = (for_later_models(feature) for feature in important if feature.name in described)
        extra = _within(chain(([item] for item in items), later_terms), left)[0]
        used = set(columns_of(terms, self.scores))
        others = {f.name: f for f in (*important, *(f for f in self.pool if f.name in used))}
        spare = (feature.table_terms() for name, feature in others.items() if name not in described)
        return terms + table + extra + _within(spare, left - len(extra))[0]

    def _copy(self, learner: SurrogateFitter, model: str) -> Surrogate:
        if model in self._copies:
            found = learner.described(self._copies[model], model)
        else:
            found = learner.surrogate(model)
            found = replace(found, score=learner.with_mean_imputation(found.score))
        fidelity = found.score.fidelity or 0.0
        entry = FIDELITY if fidelity >= constants.MIN_FIDELITY else LOW_FIDELITY
        self.findings.append(entry(parts=len(found.score.parts), internal=fidelity, model=model))
        return found

    def unseen_flags(self) -> list[Term]:
        """Flags that no internal row has. No prediction shows that they matter, but a site with many such people is
        unlike anything here. Among very many columns they are only rare codes, and a model that is at hand has shown
        whether it uses them."""
        if len(self.pool) > MANY_COLUMNS or (self._copies and len(self._copies) == len(self.cohort.predictions)):
            return []
        flags = (feature.name for feature in self.pool if feature.kind == "binary")
        return [Flag(name) for name in flags if not np.any(self.cohort.numbers(name) == 1)]

    def missing_terms(self, terms: Sequence[Term]) -> list[Term]:
        """A count of missing values for each described column that has some."""
        described = set(columns_of(terms, self.scores))
        missing = [Missing(feature.name) for feature in self.pool if feature.name in described]
        counts = TermCalculator(self.cohort, {}).sums(missing, np.ones((self.cohort.size, 1)))
        return [term for term, (count,) in zip(missing, counts, strict=True) if count]


def default_budget(cohort: Cohort) -> int:
    return max(constants.DEFAULT_BUDGET, constants.BUDGET_PER_MODEL * len(cohort.predictions))


def _own_column(cohort: Cohort, model: str) -> Score:
    """The log odds of the site's own predictions or points."""
    if (scale := cohort.scales.get(model)) is None:
        return Score(0.0, (Part(1.0, Logit(model)),), fidelity=1.0, error_beyond=0.0)
    return Score(scale.intercept, (Part(scale.slope, Value(model)),), fidelity=1.0, error_beyond=0.0)


def _within(groups: Iterable[list[Term]], budget: int | None) -> tuple[list[Term], int]:
    """The leading groups of terms that fit the budget, and how many they are."""
    terms, count = list[Term](), 0
    for group in groups:
        if budget is not None and len(terms) + len(group) > budget:
            break
        terms += group
        count += 1
    return terms, count
