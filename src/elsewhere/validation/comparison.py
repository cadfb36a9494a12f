"""Differences between models' predictions for the same rows."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from elsewhere.arrays import Floats
from elsewhere.data.load import PatientRows, as_cohort
from elsewhere.display import as_percent
from elsewhere.errors import UsageError, check_choice
from elsewhere.files import PathLike
from elsewhere.findings import Finding
from elsewhere.findings.validation import UNDEFINED_METRIC
from elsewhere.inputs import Competing, Event, Frame, MetricNames, Predictions, Role, Thresholds
from elsewhere.metrics.discordance import Discordance
from elsewhere.metrics.intervals import ROUNDING, critical_value, two_sided_p
from elsewhere.metrics.measured import Measured
from elsewhere.metrics.metric_estimate import MetricEstimate
from elsewhere.metrics.registry import Metric, select_metrics
from elsewhere.metrics.sample import Weighted
from elsewhere.metrics.sampling import Sampling
from elsewhere.results import Result
from elsewhere.validation.evaluate import predicted_rows
from elsewhere.validation.follow_up import backwards_findings, cohort_findings, follow_up_note
from elsewhere.validation.remarks import metric_findings, size_findings, undefined_findings

SCHEMA = {
    "model": pl.String,
    "versus": pl.String,
    "metric": pl.String,
    "difference": pl.Float64,
    "lower": pl.Float64,
    "upper": pl.Float64,
    "p_value": pl.Float64,
    "standard_error": pl.Float64,
    "threshold": pl.Float64,
    "test": pl.String,
    "reason": pl.String,
}
MCNEMAR_METRICS = ("error_rate", "sensitivity", "specificity")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """What `compare` and `compare_methods` return: paired differences, with intervals and tests.

    Attributes
    ----------
    findings : tuple of Finding
        What was noticed.
    metrics : tuple of Metric
        What was measured.
    basis : str
        The rows or folds that the differences are over.
    confidence_level : float
        The intervals' coverage.
    note : str
        For a censored outcome, its horizon and what the figures assume.

    Examples
    --------
    >>> import elsewhere as ew
    >>> result = ew.compare("internal.csv", outcome="y", predictions=["p_lr", "p_gbm"], metrics="auroc")
    >>> result.basis
    'the same 20,000 rows of internal.csv'
    """

    rows: tuple[dict[str, object], ...]
    findings: tuple[Finding, ...]
    metrics: tuple[Metric, ...]
    basis: str
    confidence_level: float
    note: str = ""

    def heading(self) -> str:
        """The text above the printed table.

        Returns
        -------
        str
            What the differences are over.
        """
        level = as_percent(self.confidence_level)
        heading = f"Differences (model minus versus) on {self.basis}, with {level} intervals"
        return f"{heading}\n{self.note}".rstrip()

    def table(self) -> pl.DataFrame:
        """One line for each pair of models and metric.

        Returns
        -------
        polars.DataFrame
            `difference` is the `metric` of `model` less that of `versus`. It has `lower`, `upper`, `standard_error`
            and the `p_value` of a `test`, or else the `reason` why not.
        """
        return pl.DataFrame(self.rows, SCHEMA)


def compare(
    data: PatientRows,
    *,
    outcome: Role | None = None,
    predictions: Predictions | None = None,
    points: Predictions | None = None,
    weights: Role | None = None,
    versus: str | None = None,
    cluster: str | None = None,
    metrics: MetricNames | None = None,
    thresholds: Thresholds = (),
    confidence_level: float = 0.95,
    event: Event | None = None,
    time: Role | None = None,
    horizon: float | None = None,
    competing: Competing | None = None,
    long_features: PathLike | Frame | None = None,
) -> Comparison:
    """Tests the differences between models' predictions for the same rows.

    The p-values are two-sided, and not adjusted for the number of comparisons. Each pair gets the metrics that both
    models have, so risks and a points score are compared by AUROC and average precision, and by Harrell's and Uno's C
    if the outcome is censored.

    Parameters
    ----------
    data : path, data frame or Cohort
        The patient rows.
    outcome : str or array, optional
        The outcome's column, or its values. A cohort may have its own.
    predictions : str, list of str, array or mapping, optional
        The columns of predicted risks, or each model's name and values. A cohort may have its own.
    points : str, list of str, array or mapping, optional
        Scores that rank patients and are not risks, such as CURB-65. They get the rank and threshold metrics.
    weights : str or array, optional
        Survey weights, of any scale.
    versus : str, optional
        The model to compare each of the others with. The default is to compare every pair.
    cluster : str, optional
        A column, such as the patient, within which rows are not independent.
    metrics : str or list of str, optional
        Names such as "auroc" and "sensitivity@0.1", or "all". The default is the usual ones.
    thresholds : float or list of float, optional
        Risks, or points, at which to add sensitivity and the other threshold metrics. With both kinds of model, a
        threshold between 0 and 1 is a risk, and any other is in points.
    confidence_level : float, default 0.95
        The intervals' coverage.
    event : str, number or bool, optional
        The outcome's value that marks a case, if it is not 1 or yes.
    time : str or array, optional
        For a censored outcome, each row's follow-up time. `outcome` is then the status at that time: 1 for the event
        and 0 for censored.
    horizon : float, optional
        The time by which the risks are predicted, in the unit of `time`.
    competing : list, optional
        The statuses that are competing events. A patient who has one by the horizon is a non-case.
    long_features : path or data frame, optional
        More features, with one line for each row and feature.

    Returns
    -------
    Comparison
        The differences, with intervals and p-values.

    Examples
    --------
    >>> import elsewhere as ew
    >>> result = ew.compare("internal.csv", outcome="y", predictions=["p_lr", "p_gbm"], metrics="auroc")
    >>> result.table()["model", "versus", "test"].row(0)
    ('p_lr', 'p_gbm', 'DeLong')
    """
    z = critical_value(confidence_level)
    cohort = as_cohort(
        data,
        outcome=outcome,
        predictions=predictions,
        points=points,
        weights=weights,
        event=event,
        time=time,
        horizon=horizon,
        competing=competing,
        long_features=long_features,
        columns=[cluster] if cluster else [],
    )
    sampling = predicted_rows(cohort, cluster)
    pairs = model_pairs(list(cohort.predictions), versus)
    offered = select_metrics(metrics, thresholds, models=cohort.scales, has_times=bool(cohort.follow_up))
    pairs_of = {
        metric: [pair for pair in pairs if all(metric.suits(cohort.scales[name]) for name in pair)]
        for metric in offered
    }
    chosen = [metric for metric in offered if pairs_of[metric]]
    weighted = {
        name: Weighted.of(cohort.classes, prediction, cohort.scales[name])
        for name, prediction in cohort.predictions.items()
    }
    rows: dict[tuple[str, str], list[dict[str, object]]] = {pair: [] for pair in pairs}
    estimates: dict[str, list[MetricEstimate]] = {name: [] for name in weighted}
    for metric in chosen:
        measured = {name: metric.measure(one) for name, one in weighted.items() if metric.suits(one.sample.scale)}
        influence = {name: _influence_by_row(one, weighted[name]) for name, one in measured.items()}
        for name, one in measured.items():
            estimates[name].append(MetricEstimate(metric, one.value, reason=one.reason))
        for model, other in pairs_of[metric]:
            paired = influence[model] - influence[other]
            tested = _test(metric, measured[model], measured[other], paired, sampling, z)
            rows[model, other].append(pair_labels(model, other, metric) | tested)
    findings = [*cohort.findings, *metric_findings(chosen), *size_findings(sampling)]
    findings += [finding for name, found in estimates.items() for finding in undefined_findings(found, name)]
    asked = [metric for metric in offered if metrics is not None or metric.threshold is not None]
    if unshared := [metric.key for metric in asked if not pairs_of[metric]]:
        reason = "risks and points are compared only by their ranking of patients, and share no threshold"
        findings.append(UNDEFINED_METRIC(metrics=", ".join(unshared), reason=reason))
    note = ""
    if cohort.follow_up:
        note = follow_up_note(cohort.follow_up.horizon, sampling.censored, chosen)
        findings += cohort_findings(cohort)
        for name in weighted:
            findings += backwards_findings(weighted[name], sampling.clusters, name)
    basis = f"the same {sampling.size:,} rows of {cohort.source}"
    flat = tuple(row for pair in pairs for row in rows[pair])
    return Comparison(flat, tuple(findings), tuple(chosen), basis, confidence_level, note)


def model_pairs(models: list[str], versus: str | None) -> list[tuple[str, str]]:
    if len(models) < 2:
        raise UsageError(f"A comparison needs two models or more, but has {len(models)}. Name another.")
    if versus is None:
        return list(combinations(models, 2))
    check_choice("model", versus, models)
    return [(model, versus) for model in models if model != versus]


def pair_labels(model: str, versus: str, metric: Metric) -> dict[str, object]:
    return {"model": model, "versus": versus, "metric": metric.name, "threshold": metric.threshold}


def _influence_by_row(measured: Measured, weighted: Weighted) -> Floats:
    """In the rows' own order, which the models share."""
    influence = np.empty(weighted.sample.size)
    influence[weighted.sample.order] = measured.sampled_influence(weighted)
    return influence


def _test(
    metric: Metric, ours: Measured, theirs: Measured, influence: Floats, sampling: Sampling, z: float
) -> dict[str, object]:
    """`influence` is each row's influence on the difference."""
    if ours.value is None or theirs.value is None:
        return {"reason": ours.reason or theirs.reason}
    difference, error = ours.value - theirs.value, sampling.standard_error(metric, influence)
    if error is None or error < ROUNDING < abs(difference):
        return {"difference": difference, "reason": "there are too few rows for an interval"}
    knows_classes = sampling.censoring_weights is None
    if discordance := _discordance(metric, ours, theirs, error, sampling):
        test, p_value, (lower, upper) = "score", discordance.p_value, discordance.limits(z)
    else:
        test = "DeLong" if metric.name == "auroc" and knows_classes else "Wald"
        p_value = 1.0 if error < ROUNDING else two_sided_p(difference / error)
        lower, upper = difference - z * error, difference + z * error
    if metric.name in MCNEMAR_METRICS and knows_classes:
        test, p_value = "McNemar", _mcnemar(metric, difference, influence, ours.share, sampling)
    limits = {"lower": lower, "upper": upper}
    return {"difference": difference, **limits, "p_value": p_value, "standard_error": error, "test": test}


def _discordance(
    metric: Metric, ours: Measured, theirs: Measured, error: float, sampling: Sampling
) -> Discordance | None:
    """None for a metric without `flag_effects`, and for two models that rank and flag every patient alike."""
    if metric.threshold is None or ours.flag_effects is None:
        return None
    by_ours, by_theirs = (each.level < each.flagged(metric.threshold) for each in (ours.sample, theirs.sample))
    if np.array_equal(ours.sample.level, theirs.sample.level) and np.array_equal(by_ours, by_theirs):
        return None
    # Each class has three cells: flagged by their model alone, by both or neither, and by ours alone.
    cells = 3 * sampling.outcome + 1 + by_ours - by_theirs
    weights = np.bincount(cells, sampling.class_shares, minlength=6).astype(float, copy=False).reshape(2, 3)
    values, counted = np.outer(ours.flag_effects, [-1.0, 0.0, 1.0]), np.flatnonzero(ours.flag_effects)
    patients = min(sum(sampling.effective_counts[each] for each in counted), sampling.units)
    return Discordance.of(values[counted].ravel(), weights[counted].ravel(), error, patients)


def _mcnemar(metric: Metric, difference: float, influence: Floats, share: float, sampling: Sampling) -> float:
    """Exact for plain rows; with weights or clusters, the chi-square form on their sums."""
    counted = {"sensitivity": sampling.outcome, "specificity": ~sampling.outcome}.get(metric.name, True)
    # Undoing the influence's centring leaves +1 or -1 where the two rules disagree, and 0 elsewhere.
    discordance = np.rint(influence * share + difference * counted)
    if sampling.weights is not None or sampling.clusters is not None:
        totals = sampling.totals(discordance)
        return two_sided_p(float(totals.sum() / np.linalg.norm(totals))) if totals.any() else 1.0
    from scipy.special import bdtr

    above, below = np.count_nonzero(discordance > 0), np.count_nonzero(discordance < 0)
    return min(2 * float(bdtr(min(above, below), above + below, 0.5)), 1.0)
