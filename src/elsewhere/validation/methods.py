"""Differences between learning methods, over the folds of one cross-validation."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.data.load import PatientRows
from elsewhere.errors import UsageError, check_choice
from elsewhere.findings.validation import UNDEFINED_IN_FOLDS
from elsewhere.inputs import Event, MetricNames, Role, Thresholds
from elsewhere.metrics.intervals import ROUNDING, critical_value
from elsewhere.metrics.registry import Metric, select_metrics
from elsewhere.validation.comparison import Comparison, model_pairs, pair_labels
from elsewhere.validation.designs import CrossValidation, Design, Fold, LeaveSiteOut
from elsewhere.validation.fitting import (
    Classifier,
    Procedure,
    Rng,
    fit_findings,
    generator,
    measure,
    predict,
    run,
    seeded,
    successes,
)
from elsewhere.validation.follow_up import follow_up_findings
from elsewhere.validation.remarks import metric_findings, size_findings
from elsewhere.validation.rows import ModelRows, prepare
from elsewhere.validation.selection import Grid, Selection, as_procedure, designs_of
from elsewhere.validation.splitters import Splitter, SplitterDesign, as_design

METHOD_METRICS = ("auroc", "brier", "log_loss")
METHOD_DESIGN = CrossValidation(10, repeats=3)


def compare_methods(
    estimators: Mapping[str, Classifier | Selection],
    data: PatientRows,
    *,
    outcome: Role | None = None,
    features: str | Iterable[str] | None = None,
    weights: Role | None = None,
    design: Design | Splitter = METHOD_DESIGN,
    groups: str | None = None,
    grids: Mapping[str, Grid] | None = None,
    versus: str | None = None,
    metrics: MetricNames | None = None,
    thresholds: Thresholds = (),
    confidence_level: float = 0.95,
    rng: Rng = 0,
    jobs: int = 1,
    event: Event | None = None,
) -> Comparison:
    """Fits several estimators on the same folds, and tests their mean differences.

    Folds share training rows, so the t-test has Nadeau and Bengio's corrected variance.

    Parameters
    ----------
    estimators : mapping of str to classifier or Selection
        The methods, by name.
    data : path, data frame or Cohort
        The patient rows.
    outcome : str or array, optional
        The outcome's column, or its values. A cohort may have its own.
    features : str or list of str, optional
        The columns to fit on. The default is every column that has no other role.
    weights : str or array, optional
        Survey weights, of any scale.
    design : CrossValidation, LeaveSiteOut or scikit-learn splitter, default CrossValidation(10, repeats=3)
        The folds. TimeSeriesSplit, LeaveOneOut and LeavePOut do not suit the test, and are refused.
    groups : str, optional
        A column, such as the patient, whose rows must stay on one side of every division.
    grids : mapping of str to grid, optional
        For any of the methods, the settings to choose among inside each fold.
    versus : str, optional
        The model to compare each of the others with. The default is to compare every pair.
    metrics : str or list of str, optional
        The default is AUROC, Brier score and log loss.
    thresholds : float or list of float, optional
        Risks at which to add sensitivity, net benefit and the other threshold metrics.
    confidence_level : float, default 0.95
        The intervals' coverage.
    rng : int, numpy.random.Generator or None, default 0
        Seeds the folds, and every `random_state` that is None in the estimator or the splitter.
    jobs : int, default 1
        The number of processes, or -1 for one on each core. It does not change the result.
    event : str, number or bool, optional
        The outcome's value that marks a case, if it is not 1 or yes.

    Returns
    -------
    Comparison
        The mean differences over folds, with intervals and p-values.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> import elsewhere as ew
    >>> methods = {"logistic": LogisticRegression(), "tree": DecisionTreeClassifier(max_depth=2)}
    >>> result = ew.compare_methods(methods, "internal.csv", outcome="y", features="age", metrics="auroc")
    >>> result.table()["model", "versus", "test"].row(0)
    ('logistic', 'tree', 'corrected t')
    """
    design = as_design(design, groups, (CrossValidation, LeaveSiteOut), "comparing methods")
    if isinstance(design, SplitterDesign) and design.is_a("TimeSeriesSplit", "LeaveOneOut", "LeavePOut"):
        raise UsageError(
            f"The corrected t-test needs folds that are alike and hold enough rows to measure, which those of "
            f"{design.name} are not. Use KFold, or assess each method and pass their held-out predictions to compare."
        )
    if not isinstance(estimators, Mapping):
        raise UsageError("Give each estimator a name, as in {'lasso': lasso, 'forest': forest}.")
    chosen, pairs = select_metrics(metrics, thresholds, default=METHOD_METRICS), model_pairs(list(estimators), versus)
    critical_value(confidence_level)
    for name in grids or ():
        check_choice("model", name, estimators)
    procedures = {name: as_procedure(estimator, (grids or {}).get(name)) for name, estimator in estimators.items()}
    inner = [one for procedure in procedures.values() for one in designs_of(procedure)]
    prepared, random = prepare(data, outcome, features, weights, event, [design, *inner]), generator(rng)
    rows = prepared.rows
    folds = list(seeded(prepared.folds(design, random), random))
    if len(folds) < 2:
        raise UsageError(f"Methods are compared over two folds or more, and {design} gives one. Ask for more folds.")
    findings = [*prepared.cohort.findings, *metric_findings(chosen), *size_findings(rows.sampling())]
    findings += follow_up_findings(rows.observed, rows.classes)
    by_fold = {}
    for name, procedure in procedures.items():
        attempts = run(_values, ((procedure, chosen, rows, *fold) for fold in folds), len(folds), jobs, name)
        successes(attempts)
        findings += fit_findings(attempts, name)
        by_fold[name] = np.array([np.full(len(chosen), np.nan) if a.value is None else a.value for a in attempts])
    test_ratio = sum(fold.test.size for fold, _ in folds) / sum(fold.train.size for fold, _ in folds)
    table = []
    for model, other in pairs:
        for metric, differences in zip(chosen, (by_fold[model] - by_fold[other]).T, strict=True):
            defined = differences[~np.isnan(differences)]
            table.append(pair_labels(model, other, metric) | corrected_t_test(defined, test_ratio, confidence_level))
            if defined.size < len(folds):
                findings.append(
                    UNDEFINED_IN_FOLDS(
                        versus=other, metric=metric.key, count=defined.size, folds=len(folds), model=model
                    )
                )
    return Comparison(tuple(table), tuple(findings), tuple(chosen), f"the folds of {design}", confidence_level)


def corrected_t_test(differences: Floats, test_ratio: float, confidence_level: float) -> dict[str, object]:
    """`test_ratio` is the ratio of test rows to training rows."""
    from scipy.special import stdtr, stdtrit

    folds = differences.size
    if folds < 2:
        return {"reason": "it has a value in fewer than two folds"}
    mean, error = float(differences.mean()), float(np.sqrt((1 / folds + test_ratio) * differences.var(ddof=1)))
    half = float(stdtrit(folds - 1, (1 + confidence_level) / 2)) * error
    p_value = 1.0 if abs(mean) < ROUNDING else 2 * float(stdtr(folds - 1, -abs(mean) / max(error, ROUNDING)))
    limits = {"lower": mean - half, "upper": mean + half}
    return {"difference": mean, **limits, "p_value": p_value, "standard_error": error, "test": "corrected t"}


def _values(procedure: Procedure, metrics: Sequence[Metric], rows: ModelRows, fold: Fold, seed: int) -> Floats:
    tested = rows.take(fold.test)
    return measure(metrics, tested, predict(procedure.fit(rows.take(fold.train), seed), tested))
