"""The performance of a way of building a model, on rows that took no part in building it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from elsewhere.arrays import Floats, Indices
from elsewhere.data.cohort import Cohort
from elsewhere.data.load import PatientRows
from elsewhere.display import as_percent
from elsewhere.errors import UsageError
from elsewhere.findings import Finding
from elsewhere.inputs import Event, MetricNames, Role, Thresholds
from elsewhere.metrics.intervals import critical_value
from elsewhere.metrics.metric_estimate import MetricEstimate, estimate_metric
from elsewhere.metrics.registry import Metric, select_metrics
from elsewhere.metrics.sample import Weighted
from elsewhere.metrics.sampling import Sampling, part
from elsewhere.results import Result
from elsewhere.validation import bootstrap
from elsewhere.validation.designs import (
    SEEDS,
    Bootstrap,
    CrossValidation,
    Design,
    Fold,
    LaterPeriod,
    LeaveSiteOut,
    Split,
)
from elsewhere.validation.evaluate import evaluate
from elsewhere.validation.evaluation import Evaluation
from elsewhere.validation.fitting import (
    Attempt,
    Classifier,
    Procedure,
    Rng,
    attempt,
    fit_findings,
    generator,
    measure,
    predict,
    run,
    seeded,
    successes,
)
from elsewhere.validation.follow_up import follow_up_findings
from elsewhere.validation.pooling import pool
from elsewhere.validation.remarks import metric_findings, size_findings, undefined_findings
from elsewhere.validation.rows import ModelRows, PreparedRows, prepare
from elsewhere.validation.selection import Grid, GridSearch, Selection, as_procedure, designs_of
from elsewhere.validation.splitters import Splitter, SplitterDesign, as_design

SCHEMA = {
    "model": pl.String,
    "metric": pl.String,
    "estimate": pl.Float64,
    "lower": pl.Float64,
    "upper": pl.Float64,
    "apparent": pl.Float64,
    "prediction_lower": pl.Float64,
    "prediction_upper": pl.Float64,
    "standard_error": pl.Float64,
    "threshold": pl.Float64,
    "reason": pl.String,
}
ASSESSMENT_DESIGN = CrossValidation(10)
FEATURES_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Result):
    """What `assess` returns: a fitted model, and the performance to expect of it on new rows.

    Attributes
    ----------
    name : str
        The model's name in tables.
    model : classifier
        The estimator, fitted on all rows.
    design : Design
        How the rows were divided.
    features : tuple of str
        The columns that it was fitted on.
    nested : bool
        Whether a choice of settings was repeated in each resample.
    metrics : tuple of Metric
        What was measured.
    confidence_level : float
        The intervals' coverage.
    findings : tuple of Finding
        What was noticed.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> import elsewhere as ew
    >>> assessed = ew.assess(LogisticRegression(), "internal.csv", outcome="y", features="age", name="by_age")
    >>> list(assessed.held_out().predictions)
    ['by_age']
    """

    name: str
    model: Classifier
    design: Design
    features: tuple[str, ...]
    nested: bool
    metrics: tuple[Metric, ...]
    confidence_level: float
    rows: tuple[dict[str, object], ...]
    findings: tuple[Finding, ...]
    _held_out: Cohort | None = field(repr=False)

    def heading(self) -> str:
        """The text above the printed table.

        Returns
        -------
        str
            The design and the features.
        """
        shown = ", ".join(self.features[:FEATURES_SHOWN])
        if len(self.features) > FEATURES_SHOWN:
            shown += f" and {len(self.features) - FEATURES_SHOWN:,} more"
        nested = ", with the selection repeated in each resample" if self.nested else ""
        return f"Performance by {self.design}{nested}; {as_percent(self.confidence_level)} intervals\nFeatures: {shown}"

    def table(self) -> pl.DataFrame:
        """Each metric with its interval.

        Returns
        -------
        polars.DataFrame
            `estimate`, `lower`, `upper` and `standard_error`, beside the `apparent` value on the model's own rows.
            With `LeaveSiteOut` the estimate is the mean over sites, and `prediction_lower` and `prediction_upper` bound
            a new site's value.
        """
        return pl.DataFrame(self.rows, SCHEMA)

    def held_out(self) -> Cohort:
        """The tested rows, each with its prediction from a fit that did not see it.

        A row that was tested several times has its first prediction: an average would be a better model than the one
        assessed. The bootstrap holds no rows out.

        Returns
        -------
        Cohort
            The rows in the user's order, ready for `request` and `estimate`.
        """
        if self._held_out is None:
            raise UsageError("The bootstrap holds no rows out. Assess with CrossValidation to get such predictions.")
        return self._held_out

    def evaluation(self) -> Evaluation:
        """Evaluates the held-out predictions.

        Returns
        -------
        Evaluation
            Their curves and, with `LeaveSiteOut`, each site's figures.
        """
        return _evaluation(self.held_out(), self.design, self.metrics, self.confidence_level)


def assess(
    estimator: Classifier | Selection,
    data: PatientRows,
    *,
    outcome: Role | None = None,
    features: str | Iterable[str] | None = None,
    weights: Role | None = None,
    design: Design | Splitter = ASSESSMENT_DESIGN,
    groups: str | None = None,
    grid: Grid | None = None,
    metrics: MetricNames | None = None,
    thresholds: Thresholds = (),
    confidence_level: float = 0.95,
    name: str = "model",
    rng: Rng = 0,
    jobs: int = 1,
    event: Event | None = None,
) -> Assessment:
    """Estimates how well an estimator's model will do on new rows, by fitting it afresh in each resample.

    Parameters
    ----------
    estimator : classifier or Selection
        An estimator or pipeline with `fit` and `predict_proba`. For a selection, or the model that one chose, the
        choice of settings is repeated in each resample.
    data : path, data frame or Cohort
        The patient rows.
    outcome : str or array, optional
        The outcome's column, or its values. A cohort may have its own.
    features : str or list of str, optional
        The columns to fit on. The default is every column that has no other role.
    weights : str or array, optional
        Survey weights, of any scale.
    design : Design or scikit-learn splitter, default CrossValidation(10)
        How to divide the rows: a design from `elsewhere.validation.designs`, or a splitter such as `KFold(5)`.
    groups : str, optional
        A column, such as the patient, whose rows must stay on one side of every division.
    grid : mapping of str to list, optional
        Settings to choose among inside each resample, by log loss in 5-fold cross-validation.
    metrics : str or list of str, optional
        Names such as "auroc" and "sensitivity@0.1", or "all". The default is the usual ones.
    thresholds : float or list of float, optional
        Risks at which to add sensitivity, net benefit and the other threshold metrics.
    confidence_level : float, default 0.95
        The intervals' coverage.
    name : str, default "model"
        The model's name in tables, and the column of its held-out predictions.
    rng : int, numpy.random.Generator or None, default 0
        Seeds the folds, and every `random_state` that is None in the estimator or the splitter.
    jobs : int, default 1
        The number of processes, or -1 for one on each core. It does not change the result.
    event : str, number or bool, optional
        The outcome's value that marks a case, if it is not 1 or yes.

    Returns
    -------
    Assessment
        The performance with intervals, the model fitted on all rows, and the held-out predictions.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.model_selection import KFold
    >>> import elsewhere as ew
    >>> columns = {"outcome": "y", "features": ["age", "reflux"]}
    >>> assessed = ew.assess(LogisticRegression(), "internal.csv", design=KFold(5), metrics="auroc", **columns)
    >>> assessed.table()["estimate"][0] > 0.5
    True
    """
    design = as_design(design, groups, (CrossValidation, Split, LaterPeriod, LeaveSiteOut, Bootstrap), "assessment")
    chosen, procedure, random = select_metrics(metrics, thresholds), as_procedure(estimator, grid), generator(rng)
    critical_value(confidence_level)
    if features is None and isinstance(estimator, Selection):
        features = estimator.features
    prepared = prepare(data, outcome, features, weights, event, [design, *designs_of(procedure)])
    if name in prepared.cohort.names:
        raise UsageError(f"{name!r} is already a column of {prepared.cohort.source}. Give the model another name=.")
    rows = prepared.rows
    final = attempt(_fitted, procedure, rows, int(random.integers(SEEDS)))
    ((model, risks),) = successes([final])
    folds = seeded(prepared.folds(design, random), random)
    attempts: Sequence[Attempt[Any]]
    if isinstance(design, Bootstrap):
        watched = bootstrap.watched(chosen)
        attempts = run(bootstrap.refit, ((procedure, watched, rows, *fold) for fold in folds), design.count, jobs, name)
        estimates, findings = bootstrap.corrected(chosen, rows, risks, successes(attempts), design, name)
        held_out, tested = None, rows
    else:
        attempts = run(_tested, ((procedure, rows, *fold) for fold in folds), design.count, jobs, name)
        repeats = _by_repeat(successes(attempts))
        findings, (first_tested, first_risks) = [], repeats[0]
        if isinstance(design, SplitterDesign) and not _test_the_same_rows(repeats):
            every_tested, every_risk = (np.concatenate(parts) for parts in zip(*repeats, strict=True))
            estimates = _measured_together(chosen, rows, every_tested, every_risk)
            first_tested, first = np.unique(every_tested, return_index=True)
            first_risks = every_risk[first]
        else:
            estimates = _averaged(chosen, rows, repeats)
        held_out, tested = _cohort(prepared, first_tested, first_risks, name), rows.take(first_tested)
    table = [one.row(confidence_level) for one in estimates]
    if isinstance(design, LeaveSiteOut) and held_out is not None:
        pooled = pool(_evaluation(held_out, design, chosen, confidence_level))
        table, findings = list(pooled.rows), list(pooled.findings)
    else:
        findings += undefined_findings(estimates, name)
    for row, apparent in zip(table, measure(chosen, rows, risks), strict=True):
        row |= {"model": name, "apparent": None if np.isnan(apparent) else apparent}
    findings += [*metric_findings(chosen), *size_findings(tested.sampling())]
    findings += [*follow_up_findings(tested.observed, tested.classes), *fit_findings([final, *attempts], name)]
    return Assessment(
        name,
        model,
        design,
        prepared.features,
        isinstance(procedure, GridSearch),
        tuple(chosen),
        confidence_level,
        tuple(table),
        (*prepared.cohort.findings, *findings),
        held_out,
    )


def _fitted(procedure: Procedure, rows: ModelRows, seed: int) -> tuple[Classifier, Floats]:
    model = procedure.fit(rows, seed)
    return model, predict(model, rows)


def _tested(procedure: Procedure, rows: ModelRows, fold: Fold, seed: int) -> tuple[int, Indices, Floats]:
    return fold.repeat, fold.test, predict(procedure.fit(rows.take(fold.train), seed), rows.take(fold.test))


def _by_repeat(folds: Iterable[tuple[int, Indices, Floats]]) -> list[tuple[Indices, Floats]]:
    """Each repeat's tested rows and their predictions."""
    repeats: dict[int, list[tuple[Indices, Floats]]] = {}
    for repeat, tested, risks in folds:
        repeats.setdefault(repeat, []).append((tested, risks))
    return [
        (np.concatenate([t for t, _ in parts]), np.concatenate([r for _, r in parts])) for parts in repeats.values()
    ]


def _averaged(
    metrics: Sequence[Metric], rows: ModelRows, repeats: Sequence[tuple[Indices, Floats]]
) -> list[MetricEstimate]:
    """Each repeat's held-out predictions are measured together. Repeats reuse the rows, so errors do not shrink."""
    by_repeat = []
    for tested, risks in repeats:
        weighted = Weighted.of(rows.classes_of(tested), risks)
        sampling = Sampling.ordered(weighted, part(rows.clusters, tested))
        by_repeat.append([estimate_metric(metric, weighted, sampling) for metric in metrics])
    averaged = []
    for estimates in zip(*by_repeat, strict=True):
        if whole := [one for one in estimates if one.standard_error is not None]:
            value, variance = np.mean([(one.value, one.standard_error**2) for one in whole], axis=0)
            averaged.append(replace(whole[0], value=float(value), standard_error=float(np.sqrt(variance))))
        else:
            averaged.append(estimates[0])
    return averaged


def _test_the_same_rows(repeats: Sequence[tuple[Indices, Floats]]) -> bool:
    first = np.sort(repeats[0][0])
    return all(np.array_equal(np.sort(tested), first) for tested, _ in repeats[1:])


def _measured_together(
    metrics: Sequence[Metric], rows: ModelRows, tested: Indices, risks: Floats
) -> list[MetricEstimate]:
    """For test sets that overlap in part. A row that was tested k times gives each of its predictions 1/k of its
    weight, and they form one cluster, so the interval rests on the distinct rows that were tested."""
    weights = 1 / np.bincount(tested)[tested]
    if rows.survey_weights is not None:
        weights *= rows.survey_weights[tested]
    weighted = Weighted.of(rows.observed.take(tested).classes(weights), risks)
    sampling = Sampling.ordered(weighted, rows.unit[tested])
    distinct = Sampling.of(rows.classes_of(np.unique(tested)))
    return [estimate_metric(metric, weighted, sampling, distinct.effective_size) for metric in metrics]


def _cohort(prepared: PreparedRows, tested: Indices, risks: Floats, name: str) -> Cohort:
    """In the order that the rows came in."""
    original = prepared.rows.position[tested]
    order = np.argsort(original)
    return prepared.cohort.take(original[order]).with_roles(predictions={name: risks[order]})


def _evaluation(held_out: Cohort, design: Design, metrics: Sequence[Metric], confidence_level: float) -> Evaluation:
    return evaluate(
        held_out,
        by=design.site if isinstance(design, LeaveSiteOut) else None,
        cluster=design.groups,
        metrics=[metric.key for metric in metrics],
        confidence_level=confidence_level,
    )
