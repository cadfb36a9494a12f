"""Choosing a model's settings, such as its complexity."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from elsewhere.arrays import Floats
from elsewhere.data.load import PatientRows
from elsewhere.errors import DataError, LimitError, UsageError
from elsewhere.findings import Finding
from elsewhere.findings.validation import SELECTION_IS_NOT_PERFORMANCE
from elsewhere.inputs import Event, Role
from elsewhere.metrics.registry import Metric, name_to_rank_by, select_metrics
from elsewhere.results import Result
from elsewhere.validation.designs import SEEDS, CrossValidation, Design, Fold, LaterPeriod, LeaveSiteOut, Split
from elsewhere.validation.fitting import (
    Attempt,
    Classifier,
    FixedSettings,
    Rng,
    attempt,
    fit_findings,
    generator,
    mean_of_defined,
    measure,
    predict,
    run,
    seeded,
    successes,
)
from elsewhere.validation.follow_up import follow_up_findings
from elsewhere.validation.likelihood import fitted_criteria
from elsewhere.validation.remarks import metric_findings
from elsewhere.validation.rows import ModelRows, PreparedRows, prepare
from elsewhere.validation.splitters import Splitter, as_design

Grid = Mapping[str, Iterable[object]]

CRITERIA = ("aic", "bic")
MAX_CANDIDATES = 10_000
SELECTION_DESIGN = CrossValidation(5)

# The models that `select` has chosen, so that assessing one repeats the choice and does not reuse it.
_CHOSEN_BY: WeakKeyDictionary[Classifier, "GridSearch"] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class GridSearch:
    """A procedure that fits the best of `candidates`, by `metric` under `design` or else by "aic" or "bic"."""

    candidates: tuple[FixedSettings, ...]
    metric: Metric
    design: Design | str

    @classmethod
    def over(
        cls,
        estimator: Classifier,
        grid: Grid,
        metric: str = "log_loss",
        design: Design | Splitter | str = SELECTION_DESIGN,
        groups: str | None = None,
    ) -> "GridSearch":
        chosen, *more = select_metrics(name_to_rank_by(metric))
        if more or chosen.ideal is None:
            raise UsageError(f"Models cannot be ranked by {metric!r}. Name one metric, such as 'log_loss' or 'auroc'.")
        if not isinstance(design, str):
            design = as_design(design, groups, (CrossValidation, Split, LaterPeriod, LeaveSiteOut), "selection")
        elif design not in CRITERIA:
            raise UsageError(f"{design!r} is not a design for selection. Pass 'aic', 'bic' or CrossValidation(...).")
        elif groups is not None:
            raise UsageError(f"{design} holds for independent rows, not groups. Use cross-validation.")
        elif chosen.name != "log_loss":
            raise UsageError(f"{design} rests on the likelihood, so it cannot rank by {metric!r}. Leave out metric=.")
        candidates = tuple(FixedSettings(estimator, settings) for settings in _combinations(grid))
        candidates[0].fresh(0)
        return cls(candidates, chosen, design)

    def search(
        self, data: PreparedRows | ModelRows, rng: np.random.Generator, jobs: int = 1, label: str | None = None
    ) -> "SearchResult":
        """`data` is all the user's rows or, in a nested selection, a resample's training rows."""
        rows = data.rows if isinstance(data, PreparedRows) else data
        if isinstance(self.design, str):
            return self._by_criterion(rows, int(rng.integers(SEEDS)), jobs, label)
        folds = list(seeded(data.folds(self.design, rng), rng))
        tasks = ((one, self.metric, rows, *fold) for fold in folds for one in self.candidates)
        attempts = run(_errors, tasks, len(folds) * len(self.candidates), jobs, label)
        successes(attempts)
        table = np.array([np.full(2, np.nan) if one.value is None else one.value for one in attempts])
        table = table.reshape(len(folds), len(self.candidates), 2)
        # Candidates are ranked on the same folds: those where any has a value. One that lacks any of them is out.
        table = table[~np.isnan(table[:, :, 1]).all(axis=1)]
        if not table.size:
            raise DataError(f"{self.metric.key} is undefined in every fold. Use fewer folds, or another metric.")
        validation = table[:, :, 1].mean(axis=0)
        tested = np.concatenate([fold.test for fold, _ in folds])
        independent = len(table) * np.unique(tested).size / tested.size  # Testing a row again adds no information.
        error = table[:, :, 1].std(axis=0, ddof=1) / math.sqrt(independent) if len(table) > 1 else validation * np.nan
        curve = {"training": mean_of_defined(table[:, :, 0]), "validation": validation, "standard_error": error}
        ideal = self.metric.ideal or 0
        return SearchResult(curve, _least(-validation if math.isinf(ideal) else np.abs(validation - ideal)), attempts)

    def fit(self, rows: ModelRows, seed: int) -> Classifier:
        searched = self.search(rows, np.random.default_rng(seed))
        if any(one.error for one in searched.attempts):
            warnings.warn("A candidate could not be fitted.", FailedCandidateWarning, stacklevel=1)
        if any("ConvergenceWarning" in one.warned for one in searched.attempts):
            from sklearn.exceptions import ConvergenceWarning

            warnings.warn("A candidate did not converge.", ConvergenceWarning, stacklevel=1)
        return self.candidates[searched.best].fit(rows, seed)

    def _by_criterion(self, rows: ModelRows, seed: int, jobs: int, label: str | None) -> "SearchResult":
        attempts = run(
            fitted_criteria, ((one, rows, seed) for one in self.candidates), len(self.candidates), jobs, label
        )
        successes(attempts)
        names = ("log_likelihood", "parameters", *CRITERIA)
        curve = {name: np.array([getattr(one.value, name, np.nan) for one in attempts], float) for name in names}
        ranked = curve[str(self.design)]
        # Half the criterion for each row is on the scale of log loss.
        errors = {"training": -curve.pop("log_likelihood"), "validation": ranked / 2}
        return SearchResult(
            {name: total / rows.outcome.size for name, total in errors.items()} | curve, _least(ranked), attempts
        )


class FailedCandidateWarning(UserWarning):
    """Within one resample, a candidate of the grid could not be fitted, and the choice was among the others."""


@dataclass(frozen=True, eq=False)
class SearchResult:
    """Columns with one value for each candidate, and the place of the best."""

    curve: dict[str, Floats]
    best: int
    attempts: Sequence[Attempt[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Result):
    """What `select` returns. For the chosen model's performance, pass it to `assess`.

    Attributes
    ----------
    best : dict
        The chosen settings.
    model : classifier
        The estimator with those settings, fitted on all rows.
    features : tuple of str
        The columns that it was fitted on.
    findings : tuple of Finding
        What was noticed.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> import elsewhere as ew
    >>> columns = {"outcome": "y", "features": ["age", "reflux"]}
    >>> selection = ew.select(DecisionTreeClassifier(), "internal.csv", grid={"max_depth": [2, 20]}, **columns)
    >>> selection.table()["chosen"].to_list()
    [True, False]
    """

    best: dict[str, object]
    model: Classifier
    features: tuple[str, ...]
    findings: tuple[Finding, ...]
    search: GridSearch
    _curve: pl.DataFrame

    def heading(self) -> str:
        """The text above the printed table.

        Returns
        -------
        str
            The chosen settings, and how they were chosen.
        """
        design = self.search.design
        way = design.upper() if isinstance(design, str) else f"{self.search.metric.key} in {design}"
        return f"Chose {', '.join(f'{name}={value!r}' for name, value in self.best.items())} by {way}"

    def table(self) -> pl.DataFrame:
        """Each candidate's training and validation error: the curve over complexity.

        Returns
        -------
        polars.DataFrame
            A column for each setting, then `training`, `validation` and `chosen`. Resampling adds the validation
            figure's `standard_error`; a criterion adds `parameters`, `aic` and `bic`.
        """
        return self._curve


def select(
    estimator: Classifier,
    data: PatientRows,
    *,
    grid: Grid,
    outcome: Role | None = None,
    features: str | Iterable[str] | None = None,
    weights: Role | None = None,
    metric: str = "log_loss",
    design: Design | Splitter | str = SELECTION_DESIGN,
    groups: str | None = None,
    rng: Rng = 0,
    jobs: int = 1,
    event: Event | None = None,
) -> Selection:
    """Chooses an estimator's settings. Of equally good candidates, the first is chosen.

    Parameters
    ----------
    estimator : classifier
        An estimator or pipeline with `fit` and `predict_proba`.
    data : path, data frame or Cohort
        The patient rows.
    grid : mapping of str to list
        Each setting's values, such as {"max_depth": [1, 2, 4, 8]}. Every combination is a candidate.
    outcome : str or array, optional
        The outcome's column, or its values. A cohort may have its own.
    features : str or list of str, optional
        The columns to fit on. The default is every column that has no other role.
    weights : str or array, optional
        Survey weights, of any scale.
    metric : str, default "log_loss"
        What to rank the candidates by, as its mean over folds.
    design : Design, scikit-learn splitter, "aic" or "bic", default CrossValidation(5)
        Any design but the bootstrap, or a criterion that needs no resampling.
    groups : str, optional
        A column, such as the patient, whose rows must stay on one side of every division.
    rng : int, numpy.random.Generator or None, default 0
        Seeds the folds, and every `random_state` that is None in the estimator or the splitter.
    jobs : int, default 1
        The number of processes, or -1 for one on each core. It does not change the result.
    event : str, number or bool, optional
        The outcome's value that marks a case, if it is not 1 or yes.

    Returns
    -------
    Selection
        The best settings, the model with them, and every candidate's error.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> import elsewhere as ew
    >>> columns = {"outcome": "y", "features": ["age", "reflux"]}
    >>> selection = ew.select(DecisionTreeClassifier(), "internal.csv", grid={"max_depth": [2, 20]}, **columns)
    >>> selection.best
    {'max_depth': 2}
    """
    search, random = GridSearch.over(estimator, grid, metric, design, groups), generator(rng)
    prepared = prepare(data, outcome, features, weights, event, designs_of(search))
    searched = search.search(prepared, random, jobs, "Selecting")
    winner = search.candidates[searched.best]
    final = attempt(winner.fit, prepared.rows, int(random.integers(SEEDS)))
    (model,) = successes([final])
    with suppress(TypeError):  # Not every estimator can be a key.
        _CHOSEN_BY[model] = search
    settings = {name: _column([one.settings[name] for one in search.candidates]) for name in winner.settings}
    chosen = np.arange(len(search.candidates)) == searched.best
    curve = pl.DataFrame({**settings, **searched.curve, "chosen": chosen}, nan_to_null=True)
    noticed = (
        *prepared.cohort.findings,
        *metric_findings([search.metric]),
        *follow_up_findings(prepared.rows.observed, prepared.rows.classes),
        *fit_findings([*searched.attempts, final], None),
    )
    return Selection(
        dict(winner.settings), model, prepared.features, (*noticed, SELECTION_IS_NOT_PERFORMANCE()), search, curve
    )


def as_procedure(estimator: Classifier | Selection, grid: Grid | None = None) -> FixedSettings | GridSearch:
    """A selection, or the model that one chose, stands for the whole search."""
    search: GridSearch | None = None
    if isinstance(estimator, Selection):
        search, estimator = estimator.search, estimator.model
    with suppress(TypeError):
        search = search or _CHOSEN_BY.get(estimator)
    if search is not None and grid is not None:
        raise UsageError("This model comes from a selection, which has its own grid. Leave out grid=.")
    if grid is not None:
        return GridSearch.over(estimator, grid)
    if search is None:
        FixedSettings(estimator).fresh(0)
    return search or FixedSettings(estimator)


def designs_of(procedure: FixedSettings | GridSearch) -> list[Design]:
    return [procedure.design] if isinstance(procedure, GridSearch) and isinstance(procedure.design, Design) else []


def _errors(procedure: FixedSettings, metric: Metric, rows: ModelRows, fold: Fold, seed: int) -> Floats:
    sides = rows.take(fold.train), rows.take(fold.test)
    model = procedure.fit(sides[0], seed)
    return np.concatenate([measure([metric], side, predict(model, side)) for side in sides])


def _least(losses: Floats) -> int:
    if np.isnan(losses).all():
        raise DataError("No candidate has a value in every fold. Use fewer folds, or another metric.")
    return int(np.nanargmin(losses))


def _combinations(grid: Grid) -> list[dict[str, object]]:
    listed = isinstance(grid, Mapping) and all(
        isinstance(v, Iterable) and not isinstance(v, str) for v in grid.values()
    )
    options = [list(given) for given in grid.values()] if listed else []
    if not options or not all(options):
        raise UsageError("The grid must give a list of values for each setting, as in {'max_depth': [1, 2, 4, 8]}.")
    if (count := math.prod(map(len, options))) > MAX_CANDIDATES:
        raise LimitError(f"The grid has {count:,} combinations, and the limit is {MAX_CANDIDATES:,}. List fewer.")
    return [dict(zip(grid, combination, strict=True)) for combination in product(*options)]


def _column(settings: list[object]) -> pl.Series:
    """Numbers as numbers, so that they can be an axis; anything else as text."""
    numbers = all(value is None or isinstance(value, int | float | np.number) for value in settings)
    return pl.Series(settings if numbers else list(map(str, settings)), strict=False)
