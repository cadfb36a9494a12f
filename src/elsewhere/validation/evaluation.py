"""What `evaluate` returns. Curves and the tables for decisions are worked out when they are asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from elsewhere.arrays import Indices
from elsewhere.display import as_percent
from elsewhere.errors import UsageError, check_choice
from elsewhere.findings import Finding
from elsewhere.inputs import Thresholds
from elsewhere.metrics import curves
from elsewhere.metrics.by_score import NEEDS_POINTS, risk_by_score
from elsewhere.metrics.choice import CHOICE_COLUMNS, choice_thresholds, choices
from elsewhere.metrics.classification import confusion_matrix
from elsewhere.metrics.distribution import distribution
from elsewhere.metrics.evidence import Evidence
from elsewhere.metrics.metric_estimate import Intervals, MetricEstimate
from elsewhere.metrics.planned_size import SIZE_COLUMNS, planned_sizes, unplanned_sizes, width_goals
from elsewhere.metrics.points import PointsScale
from elsewhere.metrics.recalibration import Recalibration
from elsewhere.metrics.recalibration_plan import RECALIBRATED_COLUMNS, RecalibrationPlan, recalibrated_metrics
from elsewhere.metrics.registry import (
    Metric,
    check_thresholds,
    metric_named,
    threshold_numbers,
)
from elsewhere.metrics.sample import Weighted
from elsewhere.metrics.tables import table_of
from elsewhere.report.evaluation_plots import EvaluationPlots
from elsewhere.report.records import EvaluationRecord, FollowUpRecord, GroupRecord
from elsewhere.results import Result
from elsewhere.validation.evaluated_rows import EvaluatedRows
from elsewhere.validation.follow_up import (
    follow_up_note,
)
from elsewhere.validation.planning import rows_evidence, rows_pilot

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
class EvaluatedGroup:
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
    estimates: tuple[MetricEstimate, ...]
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

    groups: tuple[EvaluatedGroup, ...]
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
        return tuple(dict.fromkeys(group.model for group in self.groups))

    def heading(self) -> str:
        """The text above the printed table.

        Returns
        -------
        str
            The rows and cases that were used and, for a censored outcome, what the figures assume.
        """
        whole = self.groups[0]
        rows = "weighted rows" if self.has_weights else "rows"
        heading = (
            f"Performance on {whole.size:,} {rows} of {self.source} "
            f"({whole.cases:,} cases), with {as_percent(self.confidence_level)} intervals"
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
        table = pl.DataFrame([g.labels | one.row(level, intervals) for g in self.groups for one in g.estimates], SCHEMA)
        return table if self.horizon is None else table.with_columns(horizon=self.horizon)

    def sizes(self) -> pl.DataFrame:
        """The numbers of rows and cases, in all and in each subgroup.

        Returns
        -------
        polars.DataFrame
            `by`, `subgroup`, `size` and `cases`, for all models alike. Rows of weight 0 are not counted. A censored
            outcome adds `censored`, the rows whose class at the horizon is unknown.
        """
        groups = [group for group in self.groups if group.model == self.groups[0].model]
        schema = {"by": pl.String, "subgroup": pl.String, "size": pl.Int64, "cases": pl.Int64}
        table = pl.DataFrame([(g.by, g.subgroup, g.size, g.cases) for g in groups], schema, orient="row")
        return table if self.horizon is None else table.with_columns(censored=pl.Series(g.censored for g in groups))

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
        groups = [group for group in self.groups if group.scale is not None]
        if not groups:
            raise UsageError(NEEDS_POINTS)
        return self._stacked(
            lambda weighted, clusters: risk_by_score(weighted, self.confidence_level, clusters), groups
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

        are_counts = not self.has_weights and not self.groups[0].censored

        def cells(weighted: Weighted, _: Indices | None) -> pl.DataFrame:
            sums = confusion_matrix(weighted, cut).ravel()[[3, 1, 2, 0]] * weighted.total
            names = ["true_positives", "false_positives", "false_negatives", "true_negatives"]
            return pl.DataFrame([np.rint(sums).astype(np.int64) if are_counts else sums], names, orient="row")

        return self._stacked(cells, [group for group in self.groups if rule.suits(group.scale)])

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
        whole = next(group for group in self.groups if model in (None, group.model))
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
        for group in self.groups:
            if group.by is None and group.scale is None:
                rows += (group.labels | row for row in RecalibrationPlan.of(self._evidence(group)).rows(metrics, slope))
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
        for group in self.groups:
            if group.weighted is None:
                planned = unplanned_sizes(goals, group.scale, UNFOLLOWED)
            else:
                pilot = rows_pilot(group.weighted, group.clusters)
                planned = planned_sizes(pilot, goals, self.confidence_level, self.intervals)
            rows += (group.labels | row for row in planned)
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
        groups = (group for group in self._of_risks() if group.weighted)
        rows = (group.labels | row for group in groups for row in choices(self._evidence(group), cuts))
        return table_of(rows, LABELS | CHOICE_COLUMNS)

    @property
    def _scales(self) -> dict[str, PointsScale | None]:
        return {group.model: group.scale for group in self.groups}

    def _evidence(self, group: EvaluatedGroup) -> Evidence:
        assert group.weighted is not None
        return rows_evidence(group.weighted, group.clusters, self.confidence_level, self.intervals)

    def _record(self) -> EvaluationRecord:
        follow_up = None
        if self.horizon is not None and self.time is not None:
            unfollowed = {(str(g.by), str(g.subgroup)): g.size for g in self.groups if g.weighted is None}
            follow_up = FollowUpRecord(self.time, self.horizon, self.competing, self.groups[0].censored, unfollowed)
        return EvaluationRecord(
            table=self.table(),
            groups=[
                GroupRecord(g.model, g.by, g.subgroup, g.size, g.cases, g.weighted, g.clusters, g.rows)
                for g in self.groups
                if g.weighted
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
            tables=replace(self, groups=tuple(group for group in self.groups if group.by is None)),
        )

    def _shown(self) -> pl.DataFrame:
        return super()._shown().drop("horizon", strict=False)

    def _of_risks(self) -> Sequence[EvaluatedGroup]:
        """If no model gives risks, all of them, so that what needs risks says so."""
        return [group for group in self.groups if group.scale is None] or self.groups

    def _stacked(
        self, table: Callable[[Weighted, Indices | None], pl.DataFrame], groups: Sequence[EvaluatedGroup] = ()
    ) -> pl.DataFrame:
        return pl.concat(
            pl.DataFrame([g.labels], LABELS).join(table(g.weighted, g.clusters), how="cross", maintain_order="right")
            for g in groups or self.groups
            if g.weighted
        )
