"""Chooses the features and terms of a request, within its budget."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from elsewhere.data.cohort import Cohort
from elsewhere.errors import UsageError
from elsewhere.findings import Finding
from elsewhere.requests import tailoring
from elsewhere.requests.features import MOST_WATCHED, Feature, default_features, named_features
from elsewhere.requests.surrogates.learning import Learner, Mimic
from elsewhere.summaries.term_values import Evaluator
from elsewhere.summaries.terms import Flag, Logit, Missing, Part, Score, Term, columns_of
from elsewhere.weighting.sampling import evenly, fingerprints, ordered

MIN_COEFFICIENT = 0.1  # The paper's line between important features and others.
MIN_IMPORTANCE = 0.02  # As a share of the log odds' standard deviation.
MIN_FIDELITY = 0.9
SAMPLE_ROWS, SAMPLE_ROWS_PER_FEATURE = 16_000, 40


class Chooser:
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

    def learner(self) -> Learner:
        """On a sample that is spread evenly over the predictions."""
        if not self.cohort.predictions:
            raise UsageError("Choosing statistics takes a model. Name its predictions, or name features for a table1.")
        cohort, size = self.cohort, max(SAMPLE_ROWS, SAMPLE_ROWS_PER_FEATURE * len(self.pool))
        linear = [term for feature in self.pool for term in feature.linear_terms()]
        risk = np.sum([cohort.predictions[name] for name in sorted(cohort.predictions)], axis=0)
        order = ordered(risk, lambda: fingerprints(Evaluator(cohort, {}).values(linear).values))
        sample = cohort.take(evenly(order, size))
        learner = Learner(sample, [feature.name for feature in self.pool])
        if not self.named and self.given is None and (disguised := learner.predictions_in_disguise()):
            self.left_out |= dict.fromkeys(disguised, "looks like a prediction")
            self.pool = [feature for feature in self.pool if feature.name not in disguised]
            learner = Learner(sample, [feature.name for feature in self.pool])
        for name, reason in self.left_out.items():
            message = f"The column {name!r} {reason}, and is left out."
            self.findings.append(Finding("left_out", "note", message, "Name it as a feature to use it.", name))
        return learner

    def important(self, mimics: Sequence[Mimic] | None = None) -> list[Feature]:
        """The features that matter, the most important first."""
        if self.given is not None:
            sizes, least = self.given, MIN_COEFFICIENT
            if abs(sum(sizes.values()) - 1) < 1e-4:
                least = MIN_IMPORTANCE**2  # Shares of a total gain.
        elif not self.cohort.predictions:
            return self.pool
        else:
            if mimics is None:
                learner = self.learner()
                mimics = [learner.linear(model) for model in self.cohort.predictions]
            scaled = [(m.importance, np.linalg.norm(list(m.importance.values())) or 1) for m in mimics]
            sizes = {f.name: max(found[f.name] / whole for found, whole in scaled) for f in self.pool}
            least = MIN_IMPORTANCE
        ranked = sorted(self.pool, key=lambda feature: -round(sizes.get(feature.name, 0), 6))
        return [feature for feature in ranked if sizes.get(feature.name, 0) >= least] or ranked[:1]

    def table(self, features: Sequence[Feature], budget: int | None) -> list[Term]:
        terms, count = _within((feature.table_terms() for feature in features), budget)
        if count < len(features):
            message = f"The budget covers {count} of the {len(features)} features that matter."
            self.findings.append(Finding("over_budget", "note", message, "Raise it to ask about more of them."))
        for feature in features[:count]:
            if feature.kind == "categorical" and len(feature.levels) < len(feature.level_counts):
                message = f"The rarest levels of {feature.name!r} are not named, and count together as the rest."
                self.findings.append(Finding("rare_levels", "note", message, statistic=feature.name))
        return terms

    def tailored(self, budget: int, site_runs_model: bool) -> list[Term]:
        """First the scores' shapes, then a Table 1 of what matters, what later models need, and the other features."""
        learner = self.learner()
        models = sorted(self.cohort.predictions)
        mimics = [learner.linear(model) if site_runs_model else learner.mimic(model) for model in models]
        values = {}
        for model, mimic in zip(models, mimics, strict=True):
            self.findings += () if site_runs_model else _fidelity(model, mimic)
            score = Score(0.0, (Part(1.0, Logit(model)),)) if site_runs_model else learner.forgiving(mimic.score)
            if tailoring.has_shape(found := score.intercept + learner.evaluator.total(score.parts)):
                self.scores[model], values[model] = score, found
            else:
                message = "The model gives so few different predictions that their shape would show small counts."
                self.findings.append(Finding("no_score", "note", message, "Its features stand in.", model=model))
        terms = [term for model, found in values.items() for term in tailoring.shape_terms(model, found)]
        if len(terms) > budget:
            raise UsageError(f"These models' scores alone take {len(terms)} terms. Raise the budget from {budget}.")
        important, used = self.important(mimics), set(columns_of(terms, self.scores))
        table = self.table(important, (budget - len(terms)) * 2 // 3)
        terms, described = terms + table, set(columns_of(table, {}))
        best = max(values, key=lambda model: values[model].std(), default=None)
        leaning = None if best is None else tailoring.Leaning(best, values[best], learner.evaluator)

        def for_later(feature: Feature) -> list[Term]:
            return (leaning.terms(feature) if leaning else []) + tailoring.bend_terms(feature)

        terms += _within((for_later(f) for f in important if f.name in described), budget - len(terms))[0]
        others = {f.name: f for f in (*important, *(f for f in self.pool if self.named or f.name in used))}
        spare = (feature.table_terms() for name, feature in others.items() if name not in described)
        return terms + _within(spare, budget - len(terms))[0]

    def never_seen(self) -> list[Term]:
        """Flags that no internal row has. No prediction shows that they matter, but a site with many such people is
        unlike anything here. Among very many columns they are only rare codes."""
        if len(self.pool) > MOST_WATCHED:
            return []
        flags = (feature.name for feature in self.pool if feature.kind == "binary")
        return [Flag(name) for name in flags if not np.any(self.cohort.numbers(name) == 1)]

    def missing(self, terms: Sequence[Term]) -> list[Term]:
        """A count of missing values for each described column that has some."""
        described = set(columns_of(terms, self.scores))
        first = [feature.linear_terms()[:1] for feature in self.pool if feature.name in described]
        heads = [term for found in first for term in found]
        absent = Evaluator(self.cohort, {}).values(heads).undefined.sums(np.ones(self.cohort.size))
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


def _fidelity(model: str, mimic: Mimic) -> Iterator[Finding]:
    message = f"A score of {len(mimic.score.parts)} parts explains {mimic.fidelity:.2%} of the model's log odds."
    if mimic.fidelity >= MIN_FIDELITY:
        yield Finding("fidelity", "note", message, internal=mimic.fidelity, model=model)
    else:
        remedy = "Check that all its features are in the data, or ask the site to run the model."
        yield Finding("fidelity", "caution", message, remedy, internal=mimic.fidelity, model=model)
