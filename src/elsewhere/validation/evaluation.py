"""Performance of given predictions on rows whose outcomes are known."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

import numpy as np
import polars as pl

from elsewhere.arrays import Indices
from elsewhere.data.cohort import Cohort
from elsewhere.data.load import PatientRows, as_cohort
from elsewhere.display import progress
from elsewhere.errors import UsageError, check_choice
from elsewhere.files import PathLike
from elsewhere.findings import Finding
from elsewhere.findings.validation import WORSE_THAN_CHANCE
from elsewhere.inputs import Competing, Event, Frame, MetricNames, Predictions, Role, Thresholds
from elsewhere.metrics import curves
from elsewhere.metrics.by_score import NEEDS_POINTS, risk_by_score
from elsewhere.metrics.choice import CHOICE_COLUMNS, choice_thresholds, choices
from elsewhere.metrics.classification import confusion_matrix
from elsewhere.metrics.distribution import distribution
from elsewhere.metrics.evidence import Evidence
from elsewhere.metrics.intervals import critical_value
from elsewhere.metrics.metric_estimate import Intervals, MetricEstimate, estimate_metric
from elsewhere.metrics.planned_size import SIZE_COLUMNS, planned_sizes, unplanned_sizes, width_goals
from elsewhere.metrics.points import PointsScale
from elsewhere.metrics.recalibration import Recalibration
from elsewhere.metrics.recalibration_plan import RECALIBRATED_COLUMNS, RecalibrationPlan, recalibrated_metrics
from elsewhere.metrics.registry import (
    DEFAULT_METRICS,
    Metric,
    check_thresholds,
    metric_named,
    select_metrics,
    threshold_numbers,
)
from elsewhere.metrics.sample import Weighted
from elsewhere.metrics.sampling import Sampling, part
from elsewhere.metrics.tables import table_of
from elsewhere.report.evaluation_plots import EvaluationPlots
from elsewhere.report.records import EvaluationRecord, FollowUpRecord, GroupRecord
from elsewhere.requests.documenting import labelled
from elsewhere.results import Result
from elsewhere.summaries.dictionary_text import GivenDictionary
from elsewhere.validation.evaluated_rows import EvaluatedRows, reader_of_unread_columns
from elsewhere.validation.follow_up import (
    backwards_findings,
    cohort_findings,
    follow_up_findings,
    follow_up_note,
    unfollowed_counts,
)
from elsewhere.validation.groups import Grouping, cluster_numbers, subgroups
from elsewhere.validation.planning import rows_evidence, rows_pilot
from elsewhere.validation.scores import metric_findings, prediction_findings, size_findings, undefined_findings

EVALUATION_METRICS = (
    *DEFAULT_METRICS,
    "calibration_line_intercept",
    "calibration_error_mean",
    "calibration_error_p90",
    "calibration_error_max",
    "observed_risk",
    "mean_prediction",
)
LABELS: dict[str, type] = {"model": str, "by": str, "subgroup": str}
UNFOLLOWED = "nobody is followed to the horizon"
SCHEMA = {
    "model": pl.String,
    "metric": pl.String,
    "estimate": pl.Float64,
    "lower": pl.Float64,
    "upper": pl.Float64,
    "standard_error": pl.Float64,
    "threshold": pl.Float64,
    "by": pl.String,
    "subgroup": pl.String,
    "reason": pl.String,
}


@dataclass(frozen=True, eq=False)
class Panel:
    """One model on all rows, or on those whose column `by` is `subgroup`.

    `size`, `cases` and `censored` count rows with survey weight. `weighted` is None if nobody reaches the horizon.
    """

    model: str
    scale: PointsScale | None
    by: str | None
    subgroup: str | None
    size: int
    cases: int
    censored: int
    scores: tuple[MetricEstimate, ...]
    weighted: Weighted | None
    clusters: Indices | None
    rows: Indices

    @property
    def labels(self) -> dict[str, object]:
        return {"model": self.model, "by": self.by, "subgroup": self.subgroup}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result, EvaluationPlots):
    """What `evaluate` returns: each model's performance on all rows and in each subgroup.

    Every table is long, and has the columns `model`, `by` and `subgroup`. The last two are null for all rows.
    Calibration and decision curves need risks, so they leave out points scores, which have `risk_by_score`.

    Attributes
    ----------
    models : tuple of str
        The models' names.
    findings : tuple of Finding
        What was noticed.
    metrics : tuple of Metric
        What was measured.
    source, outcome : str
        The names of the data and of their outcome.
    has_weights : bool
        Whether the rows have survey weights.
    confidence_level : float
        The intervals' coverage.
    intervals : {"scaled", "wald"}
        How the intervals are built.
    horizon : float or None
        That of a censored outcome.
    time : str or None
        The name of its follow-up time.
    competing : tuple of str
        The statuses that are competing events.

    Examples
    --------
    >>> import elsewhere as ew
    >>> result = ew.evaluate("internal.csv", outcome="y", predictions="p_lr", by="female", metrics="auroc")
    >>> result.sizes()["subgroup"].to_list()
    [None, '0', '1']
    """

    panels: tuple[Panel, ...]
    findings: tuple[Finding, ...]
    metrics: tuple[Metric, ...]
    source: str
    outcome: str
    has_weights: bool
    confidence_level: float
    intervals: Intervals
    horizon: float | None
    time: str | None
    competing: tuple[str, ...]
    _rows: EvaluatedRows

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(panel.model for panel in self.panels))

    def heading(self) -> str:
        """The text above the printed table.

        Returns
        -------
        str
            The rows and cases that were used and, for a censored outcome, what the figures assume.
        """
        whole = self.panels[0]
        rows = "weighted rows" if self.has_weights else "rows"
        heading = (
            f"Performance on {whole.size:,} {rows} of {self.source} "
            f"({whole.cases:,} cases), with {self.confidence_level * 100:g}% intervals"
        )
        if self.horizon is None:
            return heading
        return f"{heading}\n{follow_up_note(self.horizon, whole.censored, self.metrics)}"

    def table(self) -> pl.DataFrame:
        """Each metric with its interval.

        Returns
        -------
        polars.DataFrame
            `metric`, `estimate`, `lower`, `upper`, `standard_error` and `threshold`. An undefined metric is null,
            with its `reason`. A censored outcome adds its `horizon`.
        """
        level, intervals = self.confidence_level, self.intervals
        table = pl.DataFrame([p.labels | one.row(level, intervals) for p in self.panels for one in p.scores], SCHEMA)
        return table if self.horizon is None else table.with_columns(horizon=self.horizon)

    def sizes(self) -> pl.DataFrame:
        """The numbers of rows and cases, in all and in each subgroup.

        Returns
        -------
        polars.DataFrame
            `by`, `subgroup`, `size` and `cases`, for all models alike. Rows of weight 0 are not counted. A censored
            outcome adds `censored`, the rows whose class at the horizon is unknown.
        """
        panels = [panel for panel in self.panels if panel.model == self.panels[0].model]
        schema = {"by": pl.String, "subgroup": pl.String, "size": pl.Int64, "cases": pl.Int64}
        table = pl.DataFrame([(p.by, p.subgroup, p.size, p.cases) for p in panels], schema, orient="row")
        return table if self.horizon is None else table.with_columns(censored=pl.Series(p.censored for p in panels))

    def roc_curve(self, max_points: int | None = curves.MAX_POINTS) -> pl.DataFrame:
        """The ROC curves.

        Parameters
        ----------
        max_points : int or None, default 1000
            The most points on a curve. None gives one for every distinct prediction.

        Returns
        -------
        polars.DataFrame
            `threshold`, `false_positive_rate` and `sensitivity`.
        """
        return self._stacked(lambda weighted, _: curves.roc_curve(weighted, max_points))

    def precision_recall_curve(self, max_points: int | None = curves.MAX_POINTS) -> pl.DataFrame:
        """The precision-recall curves.

        Parameters
        ----------
        max_points : int or None, default 1000
            The most points on a curve. None gives one for every distinct prediction.

        Returns
        -------
        polars.DataFrame
            `threshold`, `recall` and `precision`.
        """
        return self._stacked(lambda weighted, _: curves.precision_recall_curve(weighted, max_points))

    def calibration_curve(self) -> pl.DataFrame:
        """Smoothed observed risk against prediction.

        Returns
        -------
        polars.DataFrame
            `prediction` and `observed`, with a pointwise band from `lower` to `upper`.
        """
        return self._stacked(
            lambda weighted, clusters: curves.calibration_curve(weighted, self.confidence_level, clusters),
            self._of_risks(),
        )

    def calibration_bins(self, bins: int = 10) -> pl.DataFrame:
        """Mean prediction and observed risk in groups of about equal weight.

        Parameters
        ----------
        bins : int, default 10
            The number of groups. Tied predictions may leave fewer.

        Returns
        -------
        polars.DataFrame
            `prediction`, `observed` and each group's `share` of the weight.
        """
        return self._stacked(lambda weighted, _: curves.calibration_bins(weighted, bins), self._of_risks())

    def distribution(self, cuts: Thresholds | None = None) -> pl.DataFrame:
        """The predictions among the cases and among the non-cases.

        Parameters
        ----------
        cuts : list of float, optional
            The risks, or points, at which bands start. By default a band is 5% of risk, or one score.

        Returns
        -------
        polars.DataFrame
            The shares of the `cases` and of the `non_cases` from each band's `start` to just below its `end`.
        """
        return self._stacked(lambda weighted, _: distribution(weighted, cuts))

    def risk_by_score(self) -> pl.DataFrame:
        """The observed risk at each score, for each points score.

        Returns
        -------
        polars.DataFrame
            Each `score` that someone has, its `size` and `cases` in rows, its `share` of the weight, and the
            `observed` risk with an interval from `lower` to `upper`.
        """
        panels = [panel for panel in self.panels if panel.scale is not None]
        if not panels:
            raise UsageError(NEEDS_POINTS)
        return self._stacked(
            lambda weighted, clusters: risk_by_score(weighted, self.confidence_level, clusters), panels
        )

    def decision_curve(self, thresholds: Thresholds | None = None) -> pl.DataFrame:
        """Net benefit beside that of treating all and none.

        Parameters
        ----------
        thresholds : float or list of float, optional
            The risks at which to treat. By default they run up to about ten times the observed risk.

        Returns
        -------
        polars.DataFrame
            `threshold`, `net_benefit`, `treat_all` and `treat_none`.
        """
        cuts = None if thresholds is None else np.array(check_thresholds(thresholds))
        return self._stacked(lambda weighted, _: curves.decision_curve(weighted, cuts), self._of_risks())

    def confusion_matrix(self, threshold: float) -> pl.DataFrame:
        """Counts, or sums of survey and censoring weights, by outcome and by whether a row is flagged.

        Parameters
        ----------
        threshold : float
            A prediction at or above this risk, or a score of at least so many points, is flagged. With both kinds of
            model, a threshold between 0 and 1 is for the risks, and any other for the points.

        Returns
        -------
        polars.DataFrame
            `true_positives`, `false_positives`, `false_negatives` and `true_negatives`.
        """
        (cut,) = threshold_numbers([threshold])
        rule = metric_named(f"error_rate@{cut!r}", self._scales)

        are_counts = not self.has_weights and not self.panels[0].censored

        def cells(weighted: Weighted, _: Indices | None) -> pl.DataFrame:
            sums = confusion_matrix(weighted, cut).ravel()[[3, 1, 2, 0]] * weighted.total
            names = ["true_positives", "false_positives", "false_negatives", "true_negatives"]
            return pl.DataFrame([np.rint(sums).astype(np.int64) if are_counts else sums], names, orient="row")

        return self._stacked(cells, [panel for panel in self.panels if rule.suits(panel.scale)])

    def recalibration(self, model: str | None = None, *, slope: bool | None = True) -> Recalibration:
        """The correction that fits a model to all of these rows.

        Parameters
        ----------
        model : str, optional
            The model's name, if there are several.
        slope : bool or None, default True
            Whether to correct the slope as well as the intercept. With None, it is corrected if that is advised.

        Returns
        -------
        Recalibration
            Its coefficients with their intervals, its `advice`, and its `formula`. Its `apply` corrects predictions.
        """
        if model is None and len(self.models) > 1:
            raise UsageError(f"Name the model to recalibrate: one of {', '.join(map(repr, self.models))}.")
        check_choice("model", model or self.models[0], self.models)
        whole = next(panel for panel in self.panels if model in (None, panel.model))
        return RecalibrationPlan.of(self._evidence(whole)).correction(slope)

    def recalibrated(self, *, slope: bool | None = None) -> pl.DataFrame:
        """Each model's correction, fitted to all rows, and the performance to expect in other such patients afterwards.

        Parameters
        ----------
        slope : bool, optional
            Whether to correct the slope as well as the intercept. By default it is corrected where that is advised.

        Returns
        -------
        polars.DataFrame
            Each `metric` `before` and `after` the `correction`, and the `change`, with intervals. The first two rows
            are the correction's own "intercept" and "slope". `after` allows for the noise in those, and `apparent` is
            for these rows themselves. `advised` is "none", "intercept" or "intercept and slope", for a `reason`.
        """
        metrics = recalibrated_metrics(self.metrics)
        rows: list[dict[str, object]] = []
        for panel in self.panels:
            if panel.by is None and panel.scale is None:
                rows += (panel.labels | row for row in RecalibrationPlan.of(self._evidence(panel)).rows(metrics, slope))
        return table_of(rows, LABELS | RECALIBRATED_COLUMNS)

    def sample_size(self, widths: Mapping[str, float] | None = None) -> pl.DataFrame:
        """How many patients a validation needs, if they are sampled, clustered and followed as these rows were.

        Parameters
        ----------
        widths : mapping, optional
            Any metrics, each with the full width that its interval is to have, as in {"net_benefit@0.1": 0.02}. The
            default is 0.1 for the AUROC, 0.2 for the calibration slope, a fifth of calibration in the large, and a
            fifth of the outcome rate for net benefit at each threshold.

        Returns
        -------
        polars.DataFrame
            For each `metric`, the `patients` and the `cases` to expect among them, for an interval of that `width`
            about its `estimate`. Each row of the data counts as a patient, and a subgroup's are of that subgroup
            alone. A `reason` says why there is no size, or why it is more than the width needs.
        """
        goals = width_goals(widths, self.metrics, self._scales, has_times=self.horizon is not None)
        rows: list[dict[str, object]] = []
        for panel in self.panels:
            if panel.weighted is None:
                planned = unplanned_sizes(goals, panel.scale, UNFOLLOWED)
            else:
                pilot = rows_pilot(panel.weighted, panel.clusters)
                planned = planned_sizes(pilot, goals, self.confidence_level, self.intervals)
            rows += (panel.labels | row for row in planned)
        return table_of(rows, LABELS | SIZE_COLUMNS)

    def choices(self, thresholds: Thresholds | None = None) -> pl.DataFrame:
        """Whether to treat by the model, to treat all or to treat none, and how sure that is.

        Parameters
        ----------
        thresholds : float or list of float, optional
            The risks from which a patient would be treated. The default is those of the evaluation.

        Returns
        -------
        polars.DataFrame
            At each `threshold`, the policy that seems `best`, and the model's net benefit `over_none` and `over_all`
            with intervals. `chance_not_best` is the chance that the model fails to beat both. `value_of_information`
            is the net benefit that a validation of unlimited size is expected to add, by changing the choice.
        """
        cuts = choice_thresholds(thresholds, self.metrics, self._scales)
        panels = (panel for panel in self._of_risks() if panel.weighted)
        rows = (panel.labels | row for panel in panels for row in choices(self._evidence(panel), cuts))
        return table_of(rows, LABELS | CHOICE_COLUMNS)

    @property
    def _scales(self) -> dict[str, PointsScale | None]:
        return {panel.model: panel.scale for panel in self.panels}

    def _evidence(self, panel: Panel) -> Evidence:
        assert panel.weighted is not None
        return rows_evidence(panel.weighted, panel.clusters, self.confidence_level, self.intervals)

    def _record(self) -> EvaluationRecord:
        follow_up = None
        if self.horizon is not None and self.time is not None:
            unfollowed = {(str(p.by), str(p.subgroup)): p.size for p in self.panels if p.weighted is None}
            follow_up = FollowUpRecord(self.time, self.horizon, self.competing, self.panels[0].censored, unfollowed)
        return EvaluationRecord(
            table=self.table(),
            groups=[
                GroupRecord(p.model, p.by, p.subgroup, p.size, p.cases, p.weighted, p.clusters, p.rows)
                for p in self.panels
                if p.weighted
            ],
            findings=self.findings,
            metrics=self.metrics,
            source=self.source,
            outcome=self.outcome,
            has_weights=self.has_weights,
            confidence_level=self.confidence_level,
            intervals=self.intervals,
            follow_up=follow_up,
            cohort=self._rows.cohort,
            cluster=self._rows.cluster,
            all_columns=self._rows.all_columns,
            tables=replace(self, panels=tuple(panel for panel in self.panels if panel.by is None)),
        )

    def _shown(self) -> pl.DataFrame:
        return super()._shown().drop("horizon", strict=False)

    def _of_risks(self) -> Sequence[Panel]:
        """If no model gives risks, all of them, so that what needs risks says so."""
        return [panel for panel in self.panels if panel.scale is None] or self.panels

    def _stacked(
        self, table: Callable[[Weighted, Indices | None], pl.DataFrame], panels: Sequence[Panel] = ()
    ) -> pl.DataFrame:
        return pl.concat(
            pl.DataFrame([p.labels], LABELS).join(table(p.weighted, p.clusters), how="cross", maintain_order="right")
            for p in panels or self.panels
            if p.weighted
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
    panels, findings = [], [*metric_findings(chosen), *cohort_findings(cohort)]
    for model in cohort.predictions:
        for panel, noticed in _panels(cohort, model, sampling.clusters, groupings, chosen):
            panels.append(panel)
            findings += noticed
    return Evaluation(
        tuple(panels),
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


def _panels(
    cohort: Cohort, model: str, clusters: Indices | None, groupings: Sequence[Grouping], metrics: Sequence[Metric]
) -> Iterator[tuple[Panel, list[Finding]]]:
    prediction, scale = cohort.predictions[model], cohort.scales[model]
    suited = [metric for metric in metrics if metric.suits(scale)]

    def panel(
        weighted: Weighted, clusters: Indices | None, rows: Indices, by: str | None, label: str | None
    ) -> tuple[Panel, list[Finding]]:
        ordered, where = Sampling.ordered(weighted, clusters), by and f"{by} = {label}"
        scores = tuple(estimate_metric(metric, weighted, ordered) for metric in suited)
        findings = [*size_findings(ordered, where), *undefined_findings(scores, model, where)]
        if by is None:
            findings += prediction_findings(weighted, model)
            if cohort.follow_up:
                findings += backwards_findings(weighted, clusters, model)
            else:
                findings += _worse_than_chance(scores, min(ordered.counts), model)
        counts = ordered.size, ordered.counts[1], ordered.censored
        return Panel(model, scale, by, label, *counts, scores, weighted, clusters, rows), findings

    def subgroup(rows: Indices, by: str, label: str) -> tuple[Panel, list[Finding]]:
        outcome = cohort.observed.take(rows)
        classes = outcome.classes(part(cohort.survey_weights, rows))
        noticed = list(follow_up_findings(outcome, classes, f"{by} = {label}"))
        if classes.is_followed:
            found, more = panel(Weighted.of(classes, prediction[rows], scale), part(clusters, rows), rows, by, label)
            return found, noticed + more
        scores = tuple(MetricEstimate(metric, None, reason=UNFOLLOWED) for metric in suited)
        return Panel(model, scale, by, label, *unfollowed_counts(classes), scores, None, None, rows), noticed

    whole = Weighted.of(cohort.classes, prediction, scale)
    order, survey = whole.sample.order, cohort.survey_weights
    yield panel(whole, clusters, order, None, None)
    for grouping in groupings:
        for label, rows in progress(grouping.parts(order), f"{model} by {grouping.column}", len(grouping.labels)):
            if survey is None or survey[rows].any():
                yield subgroup(rows, grouping.column, label)


def _worse_than_chance(scores: Iterable[MetricEstimate], fewest: int, model: str) -> Iterator[Finding]:
    """`fewest` is the number of rows in the smaller class."""
    for one in scores:
        if one.metric.name == "auroc" and (upper := one.limits(0.95)[1]) is not None and upper < 0.5:
            yield WORSE_THAN_CHANCE(auroc=one.value, fewest=fewest, statistic="auroc", model=model)
