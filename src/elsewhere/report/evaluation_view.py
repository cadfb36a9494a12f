"""What may be shown of an evaluation, and its plots."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from elsewhere.arrays import Bools, Floats
from elsewhere.errors import UsageError
from elsewhere.metrics import curves
from elsewhere.metrics.by_score import risk_by_score
from elsewhere.metrics.registry import Metric
from elsewhere.report import charts
from elsewhere.report.charts import Curve, Line
from elsewhere.report.choices import Names, chosen, only, pick_metric
from elsewhere.report.evaluation_bands import band_cuts, band_names
from elsewhere.report.records import EvaluationRecord, GroupRecord
from elsewhere.report.style import Plot
from elsewhere.report.withholding import WITHHELD, Steps
from elsewhere.summaries.disclosure import check_min_cell, hide_cells, is_small

WithLimits = tuple[float | None, float | None, float | None]  # An estimate, its lower limit and its upper limit.
# These do not give the number of cases back, so a group keeps them when only its counts are withheld.
WITHOUT_COUNTS = ("auroc", "calibration_slope")
NOT_APPLICABLE = "not applicable"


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
        self.points = list(dict.fromkeys(group.model for group in record.groups if group.scale is not None))
        self.risks = [model for model in self.models if model not in self.points]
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
        metrics = self.metrics_of(groups[0])
        unsafe = self._unsafe_thresholds(groups)
        found = []
        for at, group in enumerate(groups):
            figures = {
                metric.key: self._figures[group.model, group.by, group.subgroup, metric.name, metric.threshold]
                for metric in metrics
                if not small[at]
                and metric.threshold not in unsafe[at]
                and (metric.name in WITHOUT_COUNTS or not uncounted[at])
            }
            if group.by is None or group.size >= self.min_cell:
                found.append(Shown(group, not uncounted[at], figures))
        return found

    def _thresholds(self, group: GroupRecord) -> tuple[Floats, Floats]:
        """The model's thresholds, rising: as they were given, and on the scale of its `steps`."""
        given = np.unique([metric.threshold for metric in self.metrics_of(group) if metric.threshold is not None])
        return given, given if group.scale is None else group.scale.working_risk(given)

    def _unsafe_thresholds(self, groups: Sequence[GroupRecord]) -> list[set[float]]:
        """For each group, those next to a hidden count, or with no one of its class between them and it."""
        given, cuts = self._thresholds(groups[0])
        if not len(cuts):
            return [set() for _ in groups]
        cells = np.array([self.steps(group).cells(cuts) for group in groups])
        hidden = self._hidden(cells)
        below, beside = np.cumsum(cells, axis=1)[:, :-1], hidden[:, 1:] | hidden[:, :-1]
        return [
            {cut for kind in (0, 1) for cut in given[np.isin(counts[:, kind], counts[touching[:, kind], kind])]}
            for counts, touching in zip(below, beside, strict=True)
        ]

    def _hidden(self, counts: Floats) -> Bools:
        """`counts` has a row for each subgroup."""
        columns = counts.reshape(len(counts), -1).T.astype(float)
        family = np.zeros(len(counts), dtype=np.intp)
        ranges = [hide_cells(column, family, int(counts.sum()) + 1, self.min_cell) for column in columns]
        return np.array([low < high for low, high in ranges]).T.reshape(counts.shape)

    def metric(self, name: str | None) -> Metric:
        return pick_metric(name, self.metrics)

    def metrics_of(self, group: GroupRecord) -> list[Metric]:
        return [metric for metric in self.metrics if metric.suits(group.scale)]

    def steps(self, group: GroupRecord) -> Steps:
        sample, weights = group.weighted.sample, group.weighted.ordered_weights
        rows = slice(None) if weights is None else weights > 0
        return Steps(sample.ordered_outcome[rows], sample.levels[sample.ordered_level[rows]], self.min_cell)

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
                return [line(model, whole, "ok")]
            lines = [line(part.name, part, "ok") for part in parts[:most]]
            return [Line(model, "heading"), line(whole.name, whole, "internal"), *lines]

        return charts.forest([lines_of(model) for model in chosen("model", models, self.models)], metric)

    def curves(self, kind: str, models: Names) -> list[Curve]:
        """For all rows. `kind` is "roc", "calibration" or "decision"."""

        def curve(group: GroupRecord) -> Curve:
            steps, weighted, level = self.steps(group), group.weighted, self.record.confidence_level
            if kind == "roc" and group.scale is not None:
                return Curve(group.model, self._roc_by_band(group.model))
            if kind == "roc":
                return Curve(group.model, steps.stepped(curves.roc_curve(weighted)))
            if kind == "decision":
                return Curve(group.model, steps.decision(curves.decision_curve(weighted, steps.thresholds())))
            return Curve(group.model, steps.trimmed(curves.calibration_curve(weighted, level, group.clusters)))

        usual = self.models if kind == "roc" else self.risks
        return [curve(self.shown[model][0].group) for model in chosen("model", models or usual, self.models)]

    def curve_plot(self, kind: str, models: Names) -> Plot:
        return charts.CURVES[kind](self.curves(kind, models))

    def bands(self, model: str) -> pl.DataFrame:
        """A points score's `risk_by_score` on all rows, with each `band` named. It is empty if the rows are too few."""
        whole = self.shown[model][0]
        group, scale = whole.group, whole.group.scale
        assert scale is not None
        cuts = band_cuts(scale, self.steps(group), self._thresholds(group)[1], self.min_cell)
        table = risk_by_score(group.weighted, self.record.confidence_level, group.clusters, cuts)
        return table.with_columns(band=pl.Series(band_names(scale, cuts))).filter(whole.counted)

    def _roc_by_band(self, model: str) -> pl.DataFrame:
        """On the table's own bands, since the difference between two sets of steps could be a small count."""
        bands = self.bands(model).reverse()
        cases, others = ((bands["share"] * part).to_numpy() for part in (bands["observed"], 1 - bands["observed"]))
        if not (cases.any() and others.any()):
            return pl.DataFrame()
        rates = {"false_positive_rate": others, "sensitivity": cases}
        return pl.DataFrame({name: np.append(0, np.cumsum(part) / part.sum()) for name, part in rates.items()})

    def score_plot(self, model: str | None) -> Plot:
        if not self.points:
            raise UsageError("The risk by score is for a points score. Name one with points=.")
        model = only("model", model, self.points)
        return charts.risk_by_score(self.bands(model), model)
