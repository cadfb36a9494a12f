"""The score that copies a fitted model, and how close it comes inside the internal range and beyond it."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.data.cohort import Cohort
from elsewhere.errors import DataError
from elsewhere.requests.features import Feature
from elsewhere.requests.models import made_rows
from elsewhere.requests.models.calling import GivenModel, named_columns, ways_to_call, where_accepted
from elsewhere.requests.models.tree_parts import tree_parts
from elsewhere.requests.models.trees import read_ensemble
from elsewhere.requests.surrogates.learning import SurrogateFitter
from elsewhere.requests.surrogates.rules import Effort
from elsewhere.requests.surrogates.scores import as_score, unexplained_by
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Part, Score, columns_of
from elsewhere.weighting.logistic import expit, logit

FROM_MADE_ROWS = Effort(parts=1600, rounds=18, least_share=5e-7)  # Judgement. More still helps, but slowly.
MADE_ROWS, MADE_ROWS_BEYOND = 18_000, 2000  # Judgement.
FEWEST_BEYOND = 4  # Judgement. Made rows for each way in which a feature can be outside the internal range.
MOST_MADE_VALUES = 20_000_000
HELD_OUT_EVERY = 5  # Judgement. No row is made from one internal row in so many, and those measure the copy.
TREES_UNEXPLAINED = 0.01  # Judgement. If the trees as read leave more of the variance, made rows are tried too.


class ModelCopier:
    """For the model behind the predictions `name`, and some internal `rows` as it takes them."""

    def __init__(self, name: str, model: GivenModel, rows: pl.DataFrame) -> None:
        self._name, self._model, self._rows, self._cohort = name, model, rows, model.inputs.cohort
        columns = (Feature(self._cohort, column) for column in sorted(model.columns))
        self._features = [feature for feature in columns if not feature.unusable]
        self._rng = np.random.default_rng(0)
        self._target = self._log_odds(rows)
        if not self._features:
            raise DataError(f"No column that the model {name!r} takes can be asked about. Recode them as numbers.")

    def score(self) -> Score:
        found = self._from_trees()
        if found is None or unexplained_by(found) > TREES_UNEXPLAINED:
            found = min(filter(None, (found, self._from_made_rows())), key=unexplained_by)
        used = set(columns_of((part.term for part in found.parts), {}))
        rows, target = self._beyond([feature for feature in self._features if feature.name in used])
        if not len(target):
            return found
        return replace(found, error_beyond=round(float(np.sqrt(np.mean((target - self._of(found, rows)) ** 2))), 4))

    def _from_trees(self) -> Score | None:
        """The trees' sum, scaled and shifted to the model's own log odds."""
        for fitted in _estimators(self._model.fitted):
            for way in ways_to_call(fitted, self._model.inputs, named_columns(fitted) or self._model.columns):
                try:
                    ensemble = read_ensemble(fitted)
                    features = [feature for feature in self._features if feature.name in way.columns]
                    if ensemble is None or not (parts := tree_parts(ensemble, way, self._rows, features)):
                        break
                except Exception:  # The wrong form of table, or a release whose trees are stored in another way.
                    continue
                total = self._of(Score(0.0, tuple(Part(value, term) for term, value in parts)), self._rows)
                inside = np.abs(self._target) < constants.LOG_ODDS_LIMIT
                slope, intercept = np.linalg.lstsq(np.c_[total, np.ones(len(total))][inside], self._target[inside])[0]
                unexplained = np.mean(_error(self._target, intercept + slope * total) ** 2) / self._variance
                return as_score(intercept, ((term, slope * value) for term, value in parts), unexplained)
        return None

    def _from_made_rows(self) -> Score:
        held = np.arange(self._rows.height) % HELD_OUT_EVERY == HELD_OUT_EVERY // 2
        sources = self._rows.filter(~held)
        size = max(min(MADE_ROWS, MOST_MADE_VALUES // self._rows.width) - sources.height, sources.height // 2)
        # A model may reject a combination that no patient has, so the rows are offered in several groups.
        groups = [made_rows.crossed(sources, self._features, size // 4 + 1, self._rng) for _ in range(4)]
        answered = self._answered([sources, *groups]), self._beyond(self._features)
        rows, target = pl.concat([each for each, _ in answered]), np.concatenate([each for _, each in answered])
        sample = Cohort(rows, predictions={self._name: expit(target)})
        fitter = SurrogateFitter(sample, [feature.name for feature in self._features], self._cohort)
        score = fitter.with_mean_imputation(fitter.surrogate(self._name, FROM_MADE_ROWS).score)
        errors = _error(self._target, self._of(score, self._rows)) ** 2 / self._variance + 1e-10
        unseen = max(errors[held].mean() if held.any() else 0, errors.mean())
        return as_score(score.intercept, ((p.term, p.coefficient) for p in score.parts), unseen, unseen / errors.mean())

    @property
    def _variance(self) -> float:
        return max(float(self._target.var()), 1e-12)

    def _beyond(self, features: Sequence[Feature]) -> tuple[pl.DataFrame, Floats]:
        size = max(MADE_ROWS_BEYOND // (3 * len(features) + 1), FEWEST_BEYOND)
        return self._answered(list(made_rows.beyond(self._rows, features, size, self._rng)))

    def _answered(self, groups: Sequence[pl.DataFrame]) -> tuple[pl.DataFrame, Floats]:
        """The rows for which the model gives a risk that is not all but 0 or 1, and their log odds."""
        answers = where_accepted(self._log_odds, groups) if groups else []
        accepted = [(group, answer) for group, answer in zip(groups, answers, strict=True) if answer is not None]
        rows = pl.concat([self._rows.clear(), *(group for group, _ in accepted)])
        target = np.concatenate([[], *(answer for _, answer in accepted)])
        usable = np.abs(target) < constants.LOG_ODDS_LIMIT
        if np.mean(np.abs(self._target) >= constants.LOG_ODDS_LIMIT) > 0.01:  # As in a tree with pure leaves.
            usable = ~np.isnan(target)
        return rows.filter(usable), target[usable]

    def _log_odds(self, rows: pl.DataFrame) -> Floats:
        answer, scale = self._model.predict(rows), self._cohort.scales[self._name]
        if scale is not None:
            return scale.intercept + scale.slope * answer
        return np.where(np.isnan(answer), np.nan, logit(np.clip(np.nan_to_num(answer), 0, 1), constants.LOG_ODDS_LIMIT))

    def _of(self, score: Score, rows: pl.DataFrame) -> Floats:
        return score.intercept + TermCalculator(Cohort(rows), {}).total(score.parts)


def _error(target: Floats, score: Floats) -> Floats:
    limit = constants.LOG_ODDS_LIMIT
    return np.clip(target, -limit, limit) - np.clip(score, -limit, limit)


def _estimators(fitted: Any) -> Iterator[Any]:
    """The model and, if it is a function, the models that it refers to. A function is often one line around a model
    whose trees can be read. Whatever is read is then judged against the function's own answers."""
    yield fitted
    referred: list[object] = []
    if inspect.ismethod(fitted):
        referred = [fitted.__self__]
    elif inspect.isfunction(fitted):
        names = inspect.getclosurevars(fitted)
        referred = [*names.nonlocals.values(), *names.globals.values(), *(fitted.__defaults__ or ())]
    elif isinstance(fitted, partial):
        referred = [*fitted.args, *fitted.keywords.values()]
    yield from (each for each in referred if hasattr(each, "predict") and not isinstance(each, type))
