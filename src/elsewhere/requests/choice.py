"""Chooses the features and terms of a request, within its budget."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from elsewhere import constants
from elsewhere.data.cohort import Cohort
from elsewhere.errors import UsageError
from elsewhere.findings import Finding
from elsewhere.findings.requests import FIDELITY, LEFT_OUT, LOW_FIDELITY, NO_SCORE, OVER_BUDGET, RARE_LEVELS
from elsewhere.requests import tailoring
from elsewhere.requests.features import MANY_COLUMNS, Feature, default_features, named_features
from elsewhere.requests.surrogates.learning import Surrogate, SurrogateFitter
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Flag, Logit, Missing, Part, Score, Term, columns_of
from elsewhere.weighting.sampling import evenly, fingerprints, ordered

SAMPLE_ROWS, SAMPLE_ROWS_PER_FEATURE = 16_000, 40


class TermChooser:
    """`pool` holds the features to choose from. Choosing adds to `scores` and `findings`."""

    def __init__(self, cohort: Cohort, names: list[str] | None, given: Mapping[str, float] | None) -> None:
        self.cohort, self.named = cohort, names is not None
        self.given = None if given is None else {cohort.find(name): size for name, size in given.items()}
        self.findings: list[Finding] = []
        self.scores: dict[str, Score] = {}
        self.left_out: dict[str, str] = {}
        if names is None and self.given is None:
            self.pool, self.left_out = default_features(cohort)
        else:
            self.pool = named_features(cohort, list(self.given or ()) if names is None else names)

    def learner(self) -> SurrogateFitter:
        """On a sample that is spread evenly over the predictions."""
        if not self.cohort.predictions:
            raise UsageError("Choosing statistics takes a model. Name its predictions, or name features for a table1.")
        cohort, size = self.cohort, max(SAMPLE_ROWS, SAMPLE_ROWS_PER_FEATURE * len(self.pool))
        linear = [term for feature in self.pool for term in feature.linear_terms()]
        risk = np.sum([cohort.predictions[name] for name in sorted(cohort.predictions)], axis=0)
        order = ordered(risk, lambda: fingerprints(TermCalculator(cohort, {}).values(linear).values))
        sample = cohort.take(evenly(order, size))
        learner = SurrogateFitter(sample, [feature.name for feature in self.pool])
        if not self.named and self.given is None and (suspects := learner.predictions_in_disguise()):
            self.left_out |= dict.fromkeys(suspects, "looks like a prediction")
            self.pool = [feature for feature in self.pool if feature.name not in suspects]
            learner = SurrogateFitter(sample, [feature.name for feature in self.pool])
        self.findings += (LEFT_OUT(statistic=name, reason=reason) for name, reason in self.left_out.items())
        return learner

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

    def table(self, features: Sequence[Feature], budget: int | None) -> list[Term]:
        terms, count = _within((feature.table_terms() for feature in features), budget)
        if count < len(features):
            self.findings.append(OVER_BUDGET(covered=count, features=len(features)))
        for feature in features[:count]:
            if feature.kind == "categorical" and len(feature.levels) < len(feature.level_counts):
                self.findings.append(RARE_LEVELS(statistic=feature.name))
        return terms

    def tailored(self, budget: int, site_runs_model: bool) -> list[Term]:
        """The scores' distributions, a Table 1 of what matters, what later models need, and then the other features."""
        learner = self.learner()
        models = sorted(self.cohort.predictions)
        surrogates = [learner.linear(model) if site_runs_model else learner.surrogate(model) for model in models]
        values = {}
        for model, surrogate in zip(models, surrogates, strict=True):
            if site_runs_model:
                score = Score(0.0, (Part(1.0, Logit(model)),))
            else:
                entry = FIDELITY if surrogate.fidelity >= constants.MIN_FIDELITY else LOW_FIDELITY
                self.findings.append(entry(parts=len(surrogate.score.parts), internal=surrogate.fidelity, model=model))
                score = learner.with_mean_imputation(surrogate.score)
            found = score.intercept + learner.calculator.total(score.parts)
            if tailoring.has_many_values(found):
                self.scores[model], values[model] = score, found
            else:
                self.findings.append(NO_SCORE(model=model))
        terms = [term for model, found in values.items() for term in tailoring.distribution_terms(model, found)]
        if len(terms) > budget:
            raise UsageError(f"These models' scores alone take {len(terms)} terms. Raise the budget from {budget}.")
        important, used = self.important(surrogates), set(columns_of(terms, self.scores))
        table = self.table(important, int((budget - len(terms)) * constants.TABLE_SHARE))
        terms, described = terms + table, set(columns_of(table, {}))
        widest = max(values, key=lambda model: values[model].std(), default=None)
        interactions = (
            None if widest is None else tailoring.ScoreInteractions(widest, values[widest], learner.calculator)
        )

        def for_later_models(feature: Feature) -> list[Term]:
            return (interactions.terms(feature) if interactions else []) + tailoring.quartile_terms(feature)

        terms += _within((for_later_models(f) for f in important if f.name in described), budget - len(terms))[0]
        others = {f.name: f for f in (*important, *(f for f in self.pool if self.named or f.name in used))}
        spare = (feature.table_terms() for name, feature in others.items() if name not in described)
        return terms + _within(spare, budget - len(terms))[0]

    def unseen_flags(self) -> list[Term]:
        """Flags that no internal row has. No prediction shows that they matter, but a site with many such people is
        unlike anything here. Among very many columns they are only rare codes."""
        if len(self.pool) > MANY_COLUMNS:
            return []
        flags = (feature.name for feature in self.pool if feature.kind == "binary")
        return [Flag(name) for name in flags if not np.any(self.cohort.numbers(name) == 1)]

    def missing_terms(self, terms: Sequence[Term]) -> list[Term]:
        """A count of missing values for each described column that has some."""
        described = set(columns_of(terms, self.scores))
        first = [feature.linear_terms()[:1] for feature in self.pool if feature.name in described]
        heads = [term for found in first for term in found]
        absent = TermCalculator(self.cohort, {}).values(heads).undefined.sums(np.ones(self.cohort.size))
        return [Missing(name) for name, count in zip(columns_of(heads, {}), absent, strict=True) if count]


def _within(groups: Iterable[list[Term]], budget: int | None) -> tuple[list[Term], int]:
    """The leading groups of terms that fit the budget, and how many they are."""
    terms, count = list[Term](), 0
    for group in groups:
        if budget is not None and len(terms) + len(group) > budget:
            break
        terms += group
        count += 1
    return terms, count
