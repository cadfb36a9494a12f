"""What may be shown of an estimate, and its plots."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from elsewhere.errors import DataError
from elsewhere.findings import Finding
from elsewhere.metrics.registry import Metric
from elsewhere.outcomes import CLASSES
from elsewhere.report import charts
from elsewhere.report.charts import Curve, Line
from elsewhere.report.choices import Names, chosen, only, pick_metric, thresholds_of
from elsewhere.report.findings import shown_findings
from elsewhere.report.records import EstimateRecord, SiteModelRecord
from elsewhere.report.statistics import (
    Key,
    StatisticsByKey,
    class_sizes,
    furthest,
    internal_figures,
    is_informative,
    rare_at_site,
    term_name,
)
from elsewhere.report.style import Plot, short
from elsewhere.report.withholding import WITHHELD, Steps, any_small, beside, running_weight
from elsewhere.report.wording import WHO
from elsewhere.summaries.disclosure import check_min_cell, is_small
from elsewhere.summaries.terms import Risk, has_risk

MOST_BALANCED = 16
SCREENED = 100  # Of the statistics that differ most, so many are looked through for those that may be drawn.
MOST_DRIVERS = 6


class EstimateView:
    """`estimates` and `answered` are by site and model, and `targets` by site. None of them has subgroups."""

    def __init__(self, record: EstimateRecord, min_cell: int) -> None:
        check_min_cell(min_cell)
        self.record, self.min_cell = record, min_cell
        self.metrics, self.tables, self.cohort = record.metrics, record.tables, record.cohorts[None]
        self.sites = [summary.site for summary in record.summaries]
        self.models = list(self.cohort.predictions)
        self.subgroups = [name for name in record.cohorts if name is not None]
        self.targets = {site: record.targets[site, None] for site in self.sites}
        self.estimates = {(found.site, found.model): found for found in record.estimates}
        self.answered = [pair for pair, found in self.estimates.items() if found.verdict != "refused"]

    def steps(self, model: str, subgroup: str | None = None) -> Steps:
        cohort = self.record.cohorts[subgroup]
        rows = cohort.classes.members("all")
        return Steps(cohort.outcome[rows], cohort.predictions[model][rows], self.min_cell)

    def sizes(self, subgroup: str | None = None) -> list[float]:
        """The internal cases and non-cases."""
        return [self.record.cohorts[subgroup].classes.count(among) for among in CLASSES]

    @cached_property
    def figures(self) -> dict[tuple[str, str | None, str, str], dict[str, Any]]:
        """The rows of the result's table by site, subgroup, model and metric. A figure from which a small count would
        follow is WITHHELD."""
        metrics = {(metric.name, metric.threshold): metric for metric in self.metrics}
        hidden = {(model, name): self._hidden(model, name) for model in self.models for name in self.record.cohorts}
        small = {where: self._has_small_class(*where) for where in self.record.targets}
        found = {}
        for row in self.tables.table(subgroups=True).iter_rows(named=True):
            site, subgroup, model = row["site"], row["subgroup"], row["model"]
            metric = metrics[row["metric"], row["threshold"]]
            if metric.key in hidden[model, subgroup]:
                row["internal"] = WITHHELD
            if small[site, subgroup] and not metric.within_class and row["estimate"] is not None:
                row |= {"estimate": WITHHELD, "lower": None, "upper": None}
            found[site, subgroup, model, metric.key] = row
        return found

    @cached_property
    def findings(self) -> list[Finding]:
        faulty = {(finding.site, finding.subgroup) for finding in self.record.findings if finding.statistic}
        statistics = (s for where, target in self.record.targets.items() if where in faulty for s in target.statistics)
        return shown_findings(self.record.findings, self.min_cell, statistics)

    @cached_property
    def class_weights(self) -> pl.DataFrame:
        """The diagnostics of the weights, for the whole sites and models that were answered."""
        answered = pl.DataFrame(self.answered, schema={"site": pl.String, "model": pl.String}, orient="row")
        whole = self.tables.diagnostics().filter(pl.col("subgroup").is_null())
        return whole.join(answered, on=["site", "model"], how="semi", maintain_order="left")

    def _has_small_class(self, site: str, subgroup: str | None = None) -> bool:
        return any_small(*class_sizes(self.record.targets[site, subgroup]).values(), min_cell=self.min_cell)

    def _hidden(self, model: str, subgroup: str | None) -> set[str]:
        """The metrics whose internal figure is withheld."""
        if any_small(*self.sizes(subgroup), min_cell=self.min_cell):
            return {metric.key for metric in self.metrics}
        cuts = thresholds_of(self.metrics)
        if not len(cuts):
            return set()
        unsafe = cuts[beside(is_small(self.steps(model, subgroup).cells(cuts), self.min_cell))]
        return {metric.key for metric in self.metrics if metric.threshold in unsafe}

    def metric(self, name: str | None) -> Metric:
        return pick_metric(name, self.metrics)

    def one(self, site: str | None, model: str | None) -> SiteModelRecord:
        """A name can be left out where there is no other."""
        return self.estimates[only("site", site, self.sites), only("model", model, self.models)]

    def forest(self, metric: Metric, models: Names, sites: Names) -> Plot:
        def line(label: str, kind: str, value: Any, *limits: Any) -> Line:
            return Line(label, WITHHELD) if value == WITHHELD else Line(label, kind, value, *limits)

        def group(model: str) -> list[Line]:
            rows = [self.figures[site, None, model, metric.key] for site in chosen("site", sites, self.sites)]
            estimates = (line(r["site"], r["verdict"], r["estimate"], r["lower"], r["upper"]) for r in rows)
            return [Line(model, "heading"), line("Internal", "internal", rows[0]["internal"]), *estimates]

        return charts.forest([group(model) for model in chosen("model", models, self.models)], metric)

    def screened(self, found: SiteModelRecord) -> dict[Key, int]:
        """The statistics that may be worth drawing, with their places. Other models' scores would crowd them out."""
        statistics, internal = found.statistics, found.internal

        def worth(at: int) -> bool:
            term = statistics[at].term
            if isinstance(term, Risk):
                return term.score == found.model or found.model not in self.targets[found.site].scores
            return not has_risk(term) and is_informative(statistics[at], internal[at])

        places = list(islice(filter(worth, furthest(found)), SCREENED))
        return {(statistics[at].term, statistics[at].among): at for at in places}

    def balance(self, found: SiteModelRecord, released: StatisticsByKey | None = None) -> Plot:
        """The statistics in which the site differs most. A distance would give a withheld share back."""
        screened = self.screened(found)
        if released is None:
            released = internal_figures(self.cohort, screened, self.min_cell)
        rare = rare_at_site(self.targets[found.site], self.min_cell)
        before, after = found.difference_before, found.difference_after
        ample = not any_small(*self.sizes(), min_cell=self.min_cell)
        shown: dict[tuple[str, str], int] = {}
        for (term, among), at in screened.items():
            safe = (term, among) in released or (isinstance(term, Risk) and ample)
            if safe and (term, among) not in rare and np.isfinite(before[at]) and len(shown) < MOST_BALANCED:
                shown.setdefault((term_name(term, self.cohort.labels_of), among), at)
        places = list(shown.values())
        names = [short(name, 34) if among == "all" else f"{short(name, 34)}, {WHO[among]}" for name, among in shown]
        return charts.balance(names, before[places].tolist(), after[places].tolist())

    def weights(self, found: SiteModelRecord) -> Plot:
        """Of each class's own rows only. The small weights that it borrows would make even weights look uneven."""
        weights, cases = self.tables.weights(found.site, found.model), self.cohort.outcome
        own = {"cases": weights["as_case"].to_numpy()[cases], "non-cases": weights["as_non_case"].to_numpy()[~cases]}
        return charts.concentration([Curve(who, running_weight(held, self.min_cell)) for who, held in own.items()])

    def curves(self, kind: str, model: str | None, sites: Sequence[str]) -> list[Curve]:
        """`kind` is "roc", "calibration" or "decision". A refused site has no curve."""
        model = only("model", model, self.models)
        steps = self.steps(model)
        found: list[Curve] = []
        for site in sites:
            if kind == "roc":
                points, coarsened = self.tables.roc_curve(site, model), steps.stepped
            elif kind == "calibration":
                points, coarsened = self.tables.calibration_curve(site, model), steps.trimmed
            else:
                points = self.tables.decision_curve(site, model, thresholds=steps.thresholds())
                coarsened = steps.decision
            if not found:
                found.append(Curve("Internal", coarsened(points.filter(pl.col("site").is_null())), internal=True))
            if (site, model) in self.answered:
                estimated = coarsened(points.drop_nulls("site"))
                if kind == "decision" and self._has_small_class(site):
                    estimated = estimated.clear()
                found.append(Curve(f"{short(site, 20)}, estimated", estimated))
        return found

    def curve_plot(self, kind: str, model: str | None, sites: Names) -> Plot:
        return charts.CURVES[kind](self.curves(kind, model, chosen("site", sites, self.sites)))

    def drivers(self, found: SiteModelRecord, metric: Metric) -> Plot:
        _check_answered(found)
        table = self.tables.drivers(metric.key, site=found.site, model=found.model, most=MOST_DRIVERS)
        table = table.drop_nulls("effect")
        labels = {f"score {name}": f"risk score for {name}" for name in self.targets[found.site].scores}
        labels |= self.cohort.labels_of
        names = [labels.get(name, name) for name in table["variable"]]
        error = self.figures[found.site, None, found.model, metric.key]["standard_error"]
        return charts.drivers(names, table["effect"].to_list(), metric, error or 0)

    def bounds(self, found: SiteModelRecord, metric: Metric) -> Plot:
        _check_answered(found)
        return charts.bounds(self.tables.bounds(metric.key, site=found.site, model=found.model), metric)


def _check_answered(found: SiteModelRecord) -> None:
    if found.verdict == "refused":
        raise DataError(f"{found.site} was refused for {found.model}. The findings say why.")
