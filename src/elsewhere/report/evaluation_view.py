"""What may be shown of an evaluation, and its plots."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from elsewhere.arrays import Bools, Floats
from elsewhere.metrics import curves
from elsewhere.metrics.registry import Metric
from elsewhere.report import charts
from elsewhere.report.charts import Curve, Line
from elsewhere.report.choices import Names, chosen, pick_metric, thresholds_of
from elsewhere.report.records import EvaluationRecord, GroupRecord
from elsewhere.report.style import Plot
from elsewhere.report.withholding import WITHHELD, Steps, beside
from elsewhere.summaries.disclosure import check_min_cell, hide_cells, is_small

WithLimits = tuple[float | None, float | None, float | None]  # An estimate, its lower limit and its upper limit.
# These do not give the number of cases back, so a group keeps them when only its counts are withheld.
WITHOUT_COUNTS = ("auroc", "calibration_slope")


@dataclass(frozen=True)
class Shown:
    """`counted` says whether its numbers of cases and non-cases may be given. `figures` lacks those withheld."""

    group: GroupRecord
    counted: bool
    figures: dict[str, WithLimits]

    @property
    def name(self) -> str:
        return "All patients" if self.group.by is None else f"{self.group.by} = {self.group.subgroup}"


class EvaluationView:
    """`shown` holds each model's groups, all rows first. A subgroup of very few patients is not even named."""

    def __init__(self, record: EvaluationRecord, min_cell: int) -> None:
        check_min_cell(min_cell)
        self.record, self.min_cell, self.metrics = record, min_cell, record.metrics
        self.models = list(dict.fromkeys(group.model for group in record.groups))
        self._cuts = thresholds_of(self.metrics)
        keys = ["model", "by", "subgroup", "metric", "threshold"]
        self._figures = record.table.select(*keys, "estimate", "lower", "upper").rows_by_key(keys, unique=True)
        families: dict[tuple[str, str | None], list[GroupRecord]] = {}
        for group in record.groups:
            families.setdefault((group.model, group.by), []).append(group)
        self.shown: dict[str, list[Shown]] = {model: [] for model in self.models}
        for (model, _), groups in families.items():
            self.shown[model] += self._family(groups)

    def _family(self, groups: Sequence[GroupRecord]) -> list[Shown]:
        """Subgroups add up to the whole, so hiding one small count takes hiding another count as well."""
        classes = np.array([(group.cases, group.size - group.cases) for group in groups])
        small = np.asarray(is_small(classes, self.min_cell).any(axis=1))
        uncounted = np.asarray(self._hidden(classes).any(axis=1))
        if np.count_nonzero(uncounted) == 1 and len(groups) > 1:
            uncounted[np.flatnonzero(~uncounted)[0]] = True
        cells = self._hidden(np.array([self.steps(g).cells(self._cuts) for g in groups])) if len(self._cuts) else None
        found = []
        for at, group in enumerate(groups):
            unsafe = () if cells is None else self._cuts[beside(cells[at])]
            figures = {
                metric.key: self._figures[group.model, group.by, group.subgroup, metric.name, metric.threshold]
                for metric in self.metrics
                if not small[at]
                and metric.threshold not in unsafe
                and (metric.name in WITHOUT_COUNTS or not uncounted[at])
            }
            if group.by is None or group.size >= self.min_cell:
                found.append(Shown(group, not uncounted[at], figures))
        return found

    def _hidden(self, counts: Floats) -> Bools:
        """`counts` has a row for each subgroup."""
        columns = counts.reshape(len(counts), -1).T.astype(float)
        family = np.zeros(len(counts), dtype=np.intp)
        ranges = [hide_cells(column, family, int(counts.sum()) + 1, self.min_cell) for column in columns]
        return np.array([low < high for low, high in ranges]).T.reshape(counts.shape)

    def metric(self, name: str | None) -> Metric:
        return pick_metric(name, self.metrics)

    def steps(self, group: GroupRecord) -> Steps:
        sample, weights = group.weighted.sample, group.weighted.ordered_weights
        rows = slice(None) if weights is None else weights > 0
        return Steps(sample.ordered_outcome[rows], sample.levels[sample.ordered_level[rows]], self.min_cell)

    def forest(self, metric: Metric, models: Names, most: int | None = None) -> Plot:
        """`most` limits the subgroups."""

        def line(label: str, shown: Shown, kind: str) -> Line:
            if metric.key not in shown.figures:
                return Line(label, WITHHELD)
            return Line(label, kind, *shown.figures[metric.key])

        def lines_of(model: str) -> list[Line]:
            whole, *parts = self.shown[model]
            if not parts:
                return [line(model, whole, "ok")]
            lines = [line(part.name, part, "ok") for part in parts[:most]]
            return [Line(model, "heading"), line(whole.name, whole, "internal"), *lines]

        return charts.forest([lines_of(model) for model in chosen("model", models, self.models)], metric)

    def curves(self, kind: str, models: Names) -> list[Curve]:
        """For all rows. `kind` is "roc", "calibration" or "decision"."""

        def curve(group: GroupRecord) -> Curve:
            steps, weighted, level = self.steps(group), group.weighted, self.record.confidence_level
            if kind == "roc":
                return Curve(group.model, steps.stepped(curves.roc_curve(weighted)))
            if kind == "decision":
                return Curve(group.model, steps.decision(curves.decision_curve(weighted, steps.thresholds())))
            return Curve(group.model, steps.trimmed(curves.calibration_curve(weighted, level, group.clusters)))

        return [curve(self.shown[model][0].group) for model in chosen("model", models, self.models)]

    def curve_plot(self, kind: str, models: Names) -> Plot:
        return charts.CURVES[kind](self.curves(kind, models))
