"""Performance of given predictions on rows whose outcomes are known."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import get_args

from elsewhere.arrays import Indices
from elsewhere.data.cohort import Cohort
from elsewhere.data.load import PatientRows, as_cohort
from elsewhere.display import progress
from elsewhere.errors import UsageError, check_choice
from elsewhere.files import PathLike
from elsewhere.findings import Finding
from elsewhere.findings.validation import WORSE_THAN_CHANCE
from elsewhere.inputs import Competing, Event, Frame, MetricNames, Predictions, Role, Thresholds
from elsewhere.metrics.intervals import critical_value
from elsewhere.metrics.metric_estimate import Intervals, MetricEstimate, estimate_metric
from elsewhere.metrics.registry import DEFAULT_METRICS, Metric, select_metrics
from elsewhere.metrics.sample import Weighted
from elsewhere.metrics.sampling import Sampling, part
from elsewhere.requests.documenting import labelled
from elsewhere.summaries.dictionary_text import GivenDictionary
from elsewhere.validation.evaluated_rows import EvaluatedRows, reader_of_unread_columns
from elsewhere.validation.evaluation import UNFOLLOWED, EvaluatedGroup, Evaluation
from elsewhere.validation.follow_up import backwards_findings, cohort_findings, follow_up_findings, unfollowed_counts
from elsewhere.validation.groups import Grouping, cluster_numbers, subgroups
from elsewhere.validation.remarks import metric_findings, prediction_findings, size_findings, undefined_findings

EVALUATION_METRICS = (
    *DEFAULT_METRICS,
    "calibration_line_intercept",
    "calibration_error_mean",
    "calibration_error_p90",
    "calibration_error_max",
    "observed_risk",
    "mean_prediction",
)


def evaluate(
    data: PatientRows,
    *,
    outcome: Role | None = None,
    predictions: Predictions | None = None,
    points: Predictions | None = None,
    weights: Role | None = None,
    by: str | Sequence[str] | None = None,
    period: str | None = None,
    cluster: str | None = None,
    metrics: MetricNames | None = None,
    thresholds: Thresholds = (),
    confidence_level: float = 0.95,
    intervals: Intervals = "scaled",
    event: Event | None = None,
    time: Role | None = None,
    horizon: float | None = None,
    competing: Competing | None = None,
    long_features: PathLike | Frame | None = None,
    dictionary: GivenDictionary | None = None,
) -> Evaluation:
    """Measures each model's predictions against the outcome, with intervals.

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
    by : str or list of str, optional
        Columns of subgroups. Each adds one set of figures for each of its values.
    period : {"year", "quarter", "month"}, optional
        Groups the dates in a `by` column into periods.
    cluster : str, optional
        A column, such as the patient, within which rows are not independent.
    metrics : str or list of str, optional
        Names such as "auroc" and "sensitivity@0.1", or "all". The default is the usual ones.
    thresholds : float or list of float, optional
        Risks, or points, at which to add sensitivity and the other threshold metrics. With both kinds of model, a
        threshold between 0 and 1 is a risk, and any other is in points.
    confidence_level : float, default 0.95
        The intervals' coverage.
    intervals : {"scaled", "wald"}, default "scaled"
        Intervals on a scale that suits each metric, or the textbook's symmetric ones.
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
    dictionary : mapping, data frame or path, optional
        Each column's label and unit, as for `request`. They name the columns in the report and the plots.

    Returns
    -------
    Evaluation
        The figures, curves and findings.

    Examples
    --------
    >>> import elsewhere as ew
    >>> result = ew.evaluate("internal.csv", outcome="y", predictions="p_lr", metrics="ppv", thresholds=0.05)
    >>> result.table()["model", "metric", "threshold"].row(0)
    ('p_lr', 'ppv', 0.05)
    """
    critical_value(confidence_level)
    check_choice("intervals", intervals, get_args(Intervals))
    columns = list(dict.fromkeys([by] if isinstance(by, str) else by or ()))
    if period is not None and not columns:
        raise UsageError("A period needs a column of dates. Name it with by= (--by on the command line).")
    read = partial(
        as_cohort,
        outcome=outcome,
        predictions=predictions,
        points=points,
        weights=weights,
        event=event,
        time=time,
        horizon=horizon,
        competing=competing,
        long_features=long_features,
    )
    needed = [*columns, cluster] if cluster else columns
    cohort = labelled(read(data, columns=needed if dictionary is None else None), dictionary)
    sampling = predicted_rows(cohort, cluster)
    has_times = cohort.follow_up is not None
    chosen = select_metrics(metrics, thresholds, default=EVALUATION_METRICS, models=cohort.scales, has_times=has_times)
    dated = [column for column in columns if cohort.kind(column) == "other"] or columns
    groupings = [subgroups(cohort, column, period if column in dated else None) for column in columns]
    groups, findings = [], [*metric_findings(chosen), *cohort_findings(cohort)]
    for model in cohort.predictions:
        for group, noticed in _groups(cohort, model, sampling.clusters, groupings, chosen):
            groups.append(group)
            findings += noticed
    return Evaluation(
        tuple(groups),
        tuple(dict.fromkeys([*cohort.findings, *findings])),
        tuple(chosen),
        cohort.source,
        cohort.outcome_name,
        sampling.weights is not None,
        confidence_level,
        intervals,
        cohort.follow_up.horizon if cohort.follow_up else None,
        cohort.time_name if cohort.follow_up else None,
        cohort.competing,
        EvaluatedRows(cohort, cluster and cohort.find(cluster), reader_of_unread_columns(data, cohort, read)),
    )


def predicted_rows(cohort: Cohort, cluster: str | None) -> Sampling:
    """How the rows were drawn. They must have an outcome and predictions."""
    sampling = Sampling.of(cohort.classes, cluster_numbers(cohort, cluster) if cluster else None)
    if not cohort.predictions:
        raise UsageError(
            f"No prediction is named for {cohort.source}. Pass predictions= for risks or points= for a score "
            "(--prediction or --points on the command line)."
        )
    return sampling


def _groups(
    cohort: Cohort, model: str, clusters: Indices | None, groupings: Sequence[Grouping], metrics: Sequence[Metric]
) -> Iterator[tuple[EvaluatedGroup, list[Finding]]]:
    prediction, scale = cohort.predictions[model], cohort.scales[model]
    suited = [metric for metric in metrics if metric.suits(scale)]

    def group(
        weighted: Weighted, clusters: Indices | None, rows: Indices, by: str | None, label: str | None
    ) -> tuple[EvaluatedGroup, list[Finding]]:
        ordered, where = Sampling.ordered(weighted, clusters), by and f"{by} = {label}"
        estimates = tuple(estimate_metric(metric, weighted, ordered) for metric in suited)
        findings = [*size_findings(ordered, where), *undefined_findings(estimates, model, where)]
        if by is None:
            findings += prediction_findings(weighted, model)
            if cohort.follow_up:
                findings += backwards_findings(weighted, clusters, model)
            else:
                findings += _worse_than_chance(estimates, min(ordered.counts), model)
        counts = ordered.size, ordered.counts[1], ordered.censored
        return EvaluatedGroup(model, scale, by, label, *counts, estimates, weighted, clusters, rows), findings

    def subgroup(rows: Indices, by: str, label: str) -> tuple[EvaluatedGroup, list[Finding]]:
        outcome = cohort.observed.take(rows)
        classes = outcome.classes(part(cohort.survey_weights, rows))
        noticed = list(follow_up_findings(outcome, classes, f"{by} = {label}"))
        if classes.is_followed:
            found, more = group(Weighted.of(classes, prediction[rows], scale), part(clusters, rows), rows, by, label)
            return found, noticed + more
        estimates = tuple(MetricEstimate(metric, None, reason=UNFOLLOWED) for metric in suited)
        counts = unfollowed_counts(classes)
        return EvaluatedGroup(model, scale, by, label, *counts, estimates, None, None, rows), noticed

    whole = Weighted.of(cohort.classes, prediction, scale)
    order, survey = whole.sample.order, cohort.survey_weights
    yield group(whole, clusters, order, None, None)
    for grouping in groupings:
        for label, rows in progress(grouping.parts(order), f"{model} by {grouping.column}", len(grouping.labels)):
            if survey is None or survey[rows].any():
                yield subgroup(rows, grouping.column, label)


def _worse_than_chance(estimates: Iterable[MetricEstimate], fewest: int, model: str) -> Iterator[Finding]:
    """`fewest` is the number of rows in the smaller class."""
    for one in estimates:
        if one.metric.name == "auroc" and (upper := one.limits(0.95)[1]) is not None and upper < 0.5:
            yield WORSE_THAN_CHANCE(auroc=one.value, fewest=fewest, statistic="auroc", model=model)
