"""Fitting an estimator afresh in each resample, in parallel and from a seed."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Generic, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from elsewhere.arrays import Floats
from elsewhere.display import progress
from elsewhere.errors import DataError, ElsewhereError, UsageError, needs_extra
from elsewhere.findings import Finding
from elsewhere.findings.validation import FAILED_FITS, FIT_WARNING, NOT_CONVERGED
from elsewhere.metrics.registry import Metric, metric_values
from elsewhere.metrics.sample import Weighted
from elsewhere.metrics.sampling import part
from elsewhere.precision import widen
from elsewhere.termination import cleaning_up
from elsewhere.validation.designs import SEEDS, Features, Fold
from elsewhere.validation.rows import ModelRows

Value = TypeVar("Value")
Rng = int | np.random.Generator | None


class Classifier(Protocol):
    """An estimator or pipeline in scikit-learn's style."""

    def fit(self, X: Features, y: ArrayLike, /) -> object: ...

    def predict_proba(self, X: Features, /) -> ArrayLike: ...


class Procedure(Protocol):
    """Everything that is learnt from data, choice of settings included."""

    def fit(self, rows: ModelRows, seed: int) -> Classifier: ...


@dataclass(frozen=True, eq=False)
class FixedSettings:
    """An estimator with fixed settings."""

    estimator: Classifier
    settings: Mapping[str, object] = field(default_factory=dict)

    def fresh(self, seed: int) -> Classifier:
        """An unfitted copy, with `seed` for each source of randomness that the user has left open."""
        with needs_extra("study", "Fitting models"):
            from sklearn.base import clone

        if isinstance(self.estimator, type) or not hasattr(self.estimator, "fit"):
            # Never the object itself: with the arguments swapped, it is the patients' rows.
            given = "A class" if isinstance(self.estimator, type) else f"A {type(self.estimator).__name__}"
            raise UsageError(f"{given} is not an estimator. Pass one such as LogisticRegression(), before the data.")
        model = clone(self.estimator, safe=False)
        try:
            if self.settings:
                model.set_params(**clone(dict(self.settings), safe=False))
        except (ValueError, AttributeError) as error:
            raise UsageError(f"The grid does not fit the estimator: {error}") from error
        if not hasattr(model, "predict_proba"):
            raise UsageError(
                f"{type(model).__name__} gives no probabilities, as it has no predict_proba. "
                "Wrap it in sklearn.calibration.CalibratedClassifierCV."
            )
        settings = model.get_params() if hasattr(model, "get_params") else {}
        unseeded = [name for name, value in settings.items() if name.endswith("random_state") and value is None]
        if unseeded:
            model.set_params(**dict.fromkeys(unseeded, seed))
        return cast(Classifier, model)

    def fit(self, rows: ModelRows, seed: int) -> Classifier:
        model = self.fresh(seed)
        if not rows.classes.is_followed:
            raise FitFailure("nobody in the training rows was followed as far as the horizon")
        known = np.flatnonzero(rows.classes.members("all"))
        outcome, weights = rows.outcome[known], part(rows.classes.weights, known)
        if outcome.all() or not outcome.any():
            raise FitFailure("the training rows had only one outcome")
        features = rows.features if known.size == rows.outcome.size else rows.features_of(known)
        weighting = {} if weights is None else {_weight_argument(model): weights / weights.mean()}
        model.fit(features, outcome.astype(np.int64), **weighting)
        return model


class FitFailure(Exception):
    """One resample gave no usable model, for a reason that quotes no data."""


@dataclass(frozen=True)
class Attempt(Generic[Value]):
    """What a piece of work gave, or the error that it raised, and the kinds of warning along the way."""

    value: Value | None
    error: Exception | None
    warned: frozenset[str]


def generator(rng: Rng) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise UsageError(f"rng is {rng!r}. Give a whole number from 0, or a NumPy Generator.") from None


def predict(model: Classifier, rows: ModelRows) -> Floats:
    risks = np.asarray(model.predict_proba(rows.features))
    if risks.shape != (rows.outcome.size, 2) or not (risks.min() >= 0 and risks.max() <= 1):
        raise FitFailure("predict_proba did not give two columns of probabilities")
    return widen(risks[:, 1])


def measure(metrics: Sequence[Metric], rows: ModelRows, risks: Floats) -> Floats:
    """NaN where a metric is undefined."""
    if not rows.classes.is_followed:
        return np.full(len(metrics), np.nan)
    return metric_values(metrics, Weighted.of(rows.classes, risks))


def mean_of_defined(table: Floats) -> Floats:
    """Over the first axis, without NaN; NaN where there is nothing else."""
    counts = np.count_nonzero(~np.isnan(table), axis=0)
    return np.where(counts > 0, np.nansum(table, axis=0) / np.maximum(counts, 1), np.nan)


def seeded(folds: Iterable[Fold], rng: np.random.Generator) -> Iterator[tuple[Fold, int]]:
    """Each fold with a seed for its fits. Only a later bootstrap resample may have no rows to test."""
    no_rows = DataError("The design leaves no rows to fit on or none to test on. Choose another, or add rows.")
    fold = None
    for fold in folds:
        if not (fold.train.size and (fold.test.size or fold.repeat)):
            raise no_rows
        yield fold, int(rng.integers(SEEDS))
    if fold is None:
        raise no_rows


def attempt(work: Callable[..., Value], *arguments: Any) -> Attempt[Value]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            value, failure = work(*arguments), None
        except (UsageError, MemoryError):
            raise
        except Exception as error:  # An estimator may raise anything; the other resamples go on.
            value, failure = None, error
    return Attempt(value, failure, frozenset(warning.category.__name__ for warning in caught))


def run(
    work: Callable[..., Value], tasks: Iterable[tuple[Any, ...]], count: int | None, jobs: int, label: str | None
) -> list[Attempt[Value]]:
    """`work` on each task's arguments, in order. Progress is shown if there is a `label`."""
    from joblib import Parallel, delayed

    if not isinstance(jobs, Integral) or jobs == 0:
        raise UsageError(f"jobs is {jobs!r}. Give a number of processes, or -1 for one on each core.")
    with cleaning_up():
        done = Parallel(n_jobs=jobs, return_as="generator")(delayed(attempt)(work, *task) for task in tasks)
        return list(progress(done, label, count) if label else done)


def successes(attempts: Sequence[Attempt[Value]]) -> list[Value]:
    """The values of the attempts that have one. If none has, the first one's error is raised."""
    if found := [one.value for one in attempts if one.value is not None]:
        return found
    error = attempts[0].error
    if isinstance(error, ElsewhereError):
        raise error
    raise DataError(
        f"The model could not be fitted and applied: {type(error).__name__}: {str(error).partition(chr(10))[0]} "
        "Check that the estimator takes these features; text and missing values need a pipeline that handles them."
    ) from error


def fit_findings(attempts: Sequence[Attempt[Any]], model: str | None) -> Iterator[Finding]:
    """Counts failures and warnings by kind. Their own words are left out, as they may quote a patient's values."""
    errors = (one.error for one in attempts if one.error is not None)
    causes = Counter(str(error) if isinstance(error, FitFailure) else type(error).__name__ for error in errors)
    for cause, count in causes.items():
        yield FAILED_FITS(count=count, fits=len(attempts), cause=cause, model=model)
    for kind, count in sorted(Counter(kind for one in attempts for kind in one.warned).items()):
        if kind == "ConvergenceWarning":
            yield NOT_CONVERGED(count=count, fits=len(attempts), model=model)
        else:
            yield FIT_WARNING(count=count, fits=len(attempts), kind=kind, model=model)


def _weight_argument(model: Any) -> str:
    """The name under which a pipeline's last step, or the estimator itself, takes weights."""
    from inspect import signature

    if hasattr(model, "steps"):
        name, last = model.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    if hasattr(model, "param_grid") or hasattr(model, "param_distributions"):
        return _weight_argument(model.estimator)
    if "sample_weight" not in signature(model.fit).parameters:
        raise UsageError(
            f"{type(model).__name__} cannot be fitted with weights, which a survey or censoring needs. "
            "Choose another model."
        )
    return "sample_weight"
