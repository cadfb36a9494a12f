"""What may be shown of an evaluation, and its plots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from elsewhere.errors import UsageError
from elsewhere.findings import Finding
from elsewhere.findings.validation import TEST_SET_SMALL, TEST_SET_TOO_SMALL
from elsewhere.metrics.by_score import risk_by_score
from elsewhere.metrics.choice import risk_thresholds
from elsewhere.metrics.distribution import distribution
from elsewhere.metrics.registry import Metric
from elsewhere.report import charts
from elsewhere.report.advice import Usefulness
from elsewhere.report.bands import band_names
from elsewhere.report.charts import Curve, Line
from elsewhere.report.distribution import Bars, distribution_plot
from elsewhere.report.findings import shown_findings
from elsewhere.report.labels import Labels
from elsewhere.report.picking import Names, chosen, only, pick_metric
from elsewhere.report.records import EvaluationRecord, GroupRecord
from elsewhere.report.style import Plot
from elsewhere.report.subgroups import Subgroups
from elsewhere.report.withholding import WITHHELD, ShownFigures, Steps, shown_figures
from elsewhere.report.wording import NOT_APPLICABLE, by_horizon, count
from elsewhere.summaries.policies import check_min_cell

WithLimits = tuple[float | None, float | None, float | None]  # An estimate, its lower limit and its upper limit.
YES_NO = {"1": "yes", "true": "yes", "0": "no", "false": "no"}
ON_SIZE = (TEST_SET_SMALL.code, TEST_SET_TOO_SMALL.code)


@dataclass(frozen=True)
class Shown:
    """`counted` says whether its numbers of cases and non-cases may be given. `figures` lacks those withheld."""

    group: GroupRecord
    counted: bool
    figures: dict[str, WithLimits]
    name: str


class EvaluationView:
    """`shown` holds each model's groups, all rows first. A subgroup of very few patients is not even named."""

    def __init__(self, record: EvaluationRecord, min_cell: int) -> None:
        check_min_cell(min_cell)
        self.record, self.min_cell, self.metrics = record, min_cell, record.metrics
        self.labels, self.thresholds = _labels(record), sorted(risk_thresholds(record.metrics))
        self.outcome, self.by_horizon = self.labels(record.outcome), ""
        if follow_up := record.follow_up:
            self.by_horizon = by_horizon(follow_up.horizon, self.labels(follow_up.time))
        self._steps: dict[GroupRecord, Steps] = {}
        self.models = list(dict.fromkeys(group.model for group in record.groups))
        self.points = list(dict.fromkeys(group.model for group in record.groups if group.scale is not None))
        self.risks = [model for model in self.models if model not in self.points]
        keys = ["model", "by", "subgroup", "metric", "threshold"]
        self._figures = record.table.select(*keys, "estimate", "lower", "upper").rows_by_key(keys, unique=True)
        self.shown = {model: list(self._shown(model)) for model in self.models}
        self.whole = self.shown[self.models[0]][0]

    def _shown(self, model: str) -> Iterator[Shown]:
        whole, *parts = [group for group in self.record.groups if group.model == model]
        metrics = self.metrics_of(whole)
        if whole.weighted.censoring is None:
            allowed = shown_figures(self.steps(whole), [part.rows for part in parts], metrics)
        else:
            allowed = self._allowed_if_censored(whole, parts)
        for group, shown in zip([whole, *parts], allowed, strict=True):
            figures = {
                metric.key: self._figures[model, group.by, group.subgroup, metric.name, metric.threshold]
                for metric in metrics
                if metric.key in shown.metrics
            }
            if group is whole or group.size >= self.min_cell:
                name = self.labels.subgroups[f"{group.by} = {group.subgroup}"] if group.by else "All patients"
                yield Shown(group, shown.counts, figures, name)

    def allowed(self, model: str, metrics: Sequence[Metric]) -> set[str]:
        """Which of these may be shown for all rows. They need not be the evaluation's own, but their thresholds are."""
        steps = self.steps(self.shown[model][0].group)
        return {metric.key for metric in metrics if steps.allows(metric)}

    def gains(self, model: str) -> dict[float, Usefulness | None]:
        """The net benefit on all rows at each of the user's thresholds, or None where it is withheld."""
        if model in self.points or not self.thresholds:
            return {}
        group = self.shown[model][0].group
        rows = {row["threshold"]: row for row in self._choices.filter(model=model).iter_rows(named=True)}
        allowed, rate = self.steps(group).of_metrics, group.weighted.prevalence
        return {cut: Usefulness.of(rows[cut], rate) if cut in allowed else None for cut in self.thresholds}

    @cached_property
    def _choices(self) -> pl.DataFrame:
        return self.record.tables.choices()

    @property
    def censored(self) -> str:
        """How many are. With the patients and the cases, that gives the non-cases."""
        assert self.record.follow_up is not None
        return count(self.record.follow_up.censored, self.min_cell) if self.whole.counted else "some"

    @property
    def uncounted_columns(self) -> set[str]:
        """Those with a subgroup whose counts are withheld. The others' exact counts would sharpen rounded ones."""
        counted = {each.group for each in self.shown[self.models[0]] if each.counted}
        groups = (group for group in self.record.groups if group.model == self.models[0])
        unfollowed = self.record.follow_up.unfollowed if self.record.follow_up else ()
        return {group.by for group in groups if group.by and group not in counted} | {by for by, _ in unfollowed}

    def _allowed_if_censored(self, whole: GroupRecord, parts: Sequence[GroupRecord]) -> list[ShownFigures]:
        """The figures rest on the patients whose class is known, under each subgroup's own weights. But a subgroup's
        size takes in the censored too, so it must not give a small count either."""
        assert whole.weighted.censoring is not None
        table, rows = whole.weighted.censoring.table, [part.rows for part in parts]
        patients = np.ones(table.line.size, dtype=bool) if table.survey_weights is None else table.survey_weights > 0
        known = patients & (table.weights > 0)
        judged = [part for part in parts if known[part.rows].any()]
        found = shown_figures(self.steps(whole), [part.rows for part in judged], self.metrics_of(whole))
        safe = {g: one for g, one in zip([whole, *judged], found, strict=True) if not self.steps(g).has_small_class}
        allowed = [safe.get(group, ShownFigures(False, frozenset())) for group in (whole, *parts)]
        cells, among = whole.weighted.sample.outcome.astype(np.intp), np.array([one.counts for one in allowed])
        counted = Subgroups(rows, patients, self.min_cell).counted(cells, among)
        return [ShownFigures(bool(counts), one.metrics) for one, counts in zip(allowed, counted, strict=True)]

    def findings(self) -> list[Finding]:
        """A finding on a group's size would narrow down counts that are withheld, if only by its severity."""
        shown = self.shown[self.models[0]]
        counted = {each.group.by and f"{each.group.by} = {each.group.subgroup}": each.counted for each in shown}
        if follow_up := self.record.follow_up:
            counted |= {
                f"{by} = {level}": False for (by, level), size in follow_up.unfollowed.items() if size >= self.min_cell
            }
        named = [finding for finding in self.record.findings if finding.subgroup in counted]
        found = shown_findings([f for f in named if counted[f.subgroup] or f.code not in ON_SIZE], self.min_cell)
        return list(map(self.labels.finding, found))

    def metric(self, name: str | None) -> Metric:
        return pick_metric(name, self.metrics)

    def metrics_of(self, group: GroupRecord) -> list[Metric]:
        return [metric for metric in self.metrics if metric.suits(group.scale)]

    def steps(self, group: GroupRecord) -> Steps:
        if group not in self._steps:
            self._steps[group] = Steps(group.weighted, self.metrics, self.min_cell)
        return self._steps[group]

    def forest(self, metric: Metric, models: Names, most: int | None = None) -> Plot:
        """`most` limits the subgroups."""

        def line(label: str, shown: Shown, kind: str) -> Line:
            if not metric.suits(shown.group.scale):
                return Line(label, NOT_APPLICABLE)
            if metric.key not in shown.figures:
                return Line(label, WITHHELD)
            return Line(label, kind, *shown.figures[metric.key])

        def lines_of(model: str) -> list[Line]:
            whole, *parts = self.shown[model]
            if not parts:
                return [line(self.labels(model), whole, "ok")]
            lines = [line(part.name, part, "ok") for part in parts[:most]]
            return [Line(self.labels(model), "heading"), line(whole.name, whole, "internal"), *lines]

        return charts.forest([lines_of(model) for model in chosen("model", models, self.models)], metric)

    def curves(self, kind: str, models: Names) -> list[Curve]:
        """For all rows. `kind` is "roc", "calibration" or "decision"."""
        usual = self.models if kind == "roc" else self.risks
        groups = (self.shown[model][0].group for model in chosen("model", models or usual, self.models))
        level = self.record.confidence_level
        return [
            Curve(self.labels(group.model), self.steps(group).curve(kind, level, group.clusters)) for group in groups
        ]

    def curve_plot(self, kind: str, models: Names) -> Plot:
        return charts.CURVES[kind](self.curves(kind, models))

    def distribution(self, model: str | None) -> Plot:
        """The predictions by outcome, for all rows."""
        group = self.shown[only("model", model, self.models)][0].group
        bars = Bars.of(self.steps(group), self.metrics)
        name = self.labels(group.model)
        return distribution_plot(bars, [Curve(name, distribution(group.weighted, bars.cuts))], name)

    def bands(self, model: str) -> pl.DataFrame:
        """A points score's `risk_by_score` on all rows, with each `band` named. It is empty if the rows are too few."""
        group = self.shown[model][0].group
        scale, steps = group.scale, self.steps(group)
        assert scale is not None
        cuts = steps.of_bands
        table = risk_by_score(group.weighted, self.record.confidence_level, group.clusters, cuts)
        return table.with_columns(band=pl.Series(band_names(scale, cuts))).filter(not steps.has_small_class)

    def score_plot(self, model: str | None) -> Plot:
        if not self.points:
            raise UsageError("The risk by score is for a points score. Name one with points=.")
        model = only("model", model, self.points)
        return charts.risk_by_score(self.bands(model), self.labels(model))


def _labels(record: EvaluationRecord) -> Labels:
    """Under its label, a yes/no column's values are words."""
    labels = Labels.of(record.cohort, ())
    levels = [(group.by, group.subgroup) for group in record.groups if group.by]
    subgroups = {}
    for by, level in (*levels, *(record.follow_up.unfollowed if record.follow_up else ())):
        in_words = by in labels.columns and record.cohort.kind(by) == "binary"
        subgroups[f"{by} = {level}"] = f"{labels(by)} = {YES_NO.get(str(level), level) if in_words else level}"
    return replace(labels, subgroups=subgroups)
