"""What may be shown of an estimate, and its plots."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from elsewhere.errors import DataError
from elsewhere.findings import Finding
from elsewhere.metrics.distribution import distribution
from elsewhere.metrics.intervals import ROUNDING
from elsewhere.metrics.registry import Metric, metric_named
from elsewhere.metrics.sample import Weighted
from elsewhere.report import charts
from elsewhere.report.advice_wording import AdviceWording
from elsewhere.report.charts import Curve, Line
from elsewhere.report.distribution import Bars, distribution_plot
from elsewhere.report.findings import shown_findings
from elsewhere.report.labels import Labels
from elsewhere.report.picking import Names, chosen, only, pick_metric
from elsewhere.report.records import AdviceRecord, EstimateRecord, SiteModelRecord
from elsewhere.report.statistics import (
    Key,
    class_sizes,
    furthest,
    internal_figures,
    is_informative,
    rare_at_site,
    standardised,
    term_name,
    with_rounded_shares,
)
from elsewhere.report.style import Plot, short
from elsewhere.report.withholding import OF_ONE_PATIENT, WITHHELD, Steps, any_small, running_weight, shown_figures
from elsewhere.report.wording import NOT_APPLICABLE, WHO, by_horizon
from elsewhere.summaries.policies import check_min_cell
from elsewhere.summaries.summary import Summary
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Risk, has_risk

MOST_BALANCED = 12
SCREENED = 60  # Of the statistics that differ most, so many are looked through for those that may be drawn.
MOST_DRIVERS = 6


class EstimateView:
    """`estimates` and `answered` are by site and model, and `targets` by site. None of them has subgroups."""

    def __init__(self, record: EstimateRecord, min_cell: int) -> None:
        check_min_cell(min_cell)
        self.record, self.min_cell = record, min_cell
        self.metrics, self.tables, self.cohort = record.metrics, record.tables, record.cohorts[None]
        self.sites = [summary.site for summary in record.summaries]
        self.labels = Labels.of(self.cohort, record.summaries)
        self.outcome = self.labels(self.cohort.outcome_name)
        self.by_horizon = ""
        if follow_up := self.cohort.follow_up:
            self.by_horizon = by_horizon(follow_up.horizon, self.labels(self.cohort.time_name))
        self.models = list(self.cohort.predictions)
        self.subgroups = [name for name in record.cohorts if name is not None]
        self.targets = {site: record.targets[site, None] for site in self.sites}
        self.estimates = {(found.site, found.model): found for found in record.estimates}
        self.answered = [pair for pair, found in self.estimates.items() if found.verdict != "refused"]
        self.steps = cache(self._steps)  # Each sorts the internal rows.

    def characteristics(self, site: str) -> Summary:
        """The site's statistics as they may be shown. Published ones are public, and stay as they were printed."""
        is_published = self.record.summaries[self.sites.index(site)].min_cell is None
        return self.targets[site] if is_published or self.min_cell <= 1 else with_rounded_shares(self.targets[site])

    def _steps(self, model: str, subgroup: str | None = None) -> Steps:
        cohort = self.record.cohorts[subgroup]
        internal = Weighted.of(cohort.classes, cohort.predictions[model], cohort.scales[model])
        return Steps(internal, self.metrics, self.min_cell)

    def sizes(self) -> tuple[int, int]:
        """The internal cases and non-cases. Those who are censored are neither."""
        classes = self.cohort.classes
        return classes.count("cases"), classes.count("non_cases")

    @cached_property
    def figures(self) -> dict[tuple[str, str | None, str, str], dict[str, Any]]:
        """The rows of the result's table by site, subgroup, model and metric. In place of a figure there may be
        WITHHELD, or NOT_APPLICABLE for a points score."""
        keys = ["site", "subgroup", "model", "metric", "threshold"]
        rows = self.tables.table(subgroups=True).rows_by_key(keys, named=True, include_key=True, unique=True)
        verdicts = {key[:3]: row["verdict"] for key, row in rows.items()}
        found = {}
        for (site, subgroup, model), verdict in verdicts.items():
            for metric in self.metrics:
                if (row := rows.get((site, subgroup, model, metric.name, metric.threshold))) is None:
                    row = {"site": site, "subgroup": subgroup, "verdict": verdict, "basis": None, "lower": None}
                    row |= {"upper": None, "estimate": NOT_APPLICABLE, "internal": NOT_APPLICABLE}
                elif metric.key not in self._internal_metrics[model][subgroup]:
                    row["internal"] = WITHHELD
                if isinstance(row["estimate"], float) and self.withholds(metric, site, model, subgroup):
                    row |= {"estimate": WITHHELD, "lower": None, "upper": None}
                found[site, subgroup, model, metric.key] = row
        return found

    def withholds(self, metric: Metric, site: str, model: str, subgroup: str | None = None) -> bool:
        """Whether an estimate would describe a few patients: the site's, or internal ones under any weights."""
        if self.min_cell <= 1:
            return False
        if metric.name in OF_ONE_PATIENT or (site, subgroup, model) in self._on_few_rows:
            return True
        if not metric.within_class and self._has_small_class(site, subgroup):
            return True
        if metric.threshold is None:
            return False
        return (self.steps(model, subgroup) if subgroup else self.steps(model)).leaves_few(metric.threshold)

    @cached_property
    def wording(self) -> AdviceWording:
        """The advice is the same as in a terminal, but some of the figures behind it may be withheld."""
        return AdviceWording([self._as_shown(record) for record in self.record.advice()], self.labels)

    def _as_shown(self, record: AdviceRecord) -> AdviceRecord:
        if record.subgroup:  # The advice quotes none of a subgroup's figures.
            return record

        def shows(key: str) -> bool:
            return not self.withholds(metric_named(key), record.site, record.model)

        given = record.grounds
        grounds = replace(
            given,
            auroc=given.auroc if shows("auroc") else None,
            ratio=given.ratio if shows("calibration_in_the_large") else None,
            slope=given.slope if shows("calibration_slope") else None,
            gains=tuple(gain for gain in given.gains if shows(f"net_benefit@{gain.threshold!r}")),
        )
        findings = shown_findings(record.findings, self.min_cell, self.targets[record.site].statistics)
        internal = record.internal_auroc if "auroc" in self._internal_metrics[record.model][None] else None
        flagged = [each for each in record.flagged if shows(f"sensitivity@{each[0]!r}")]
        return replace(record, grounds=grounds, findings=findings, internal_auroc=internal, flagged=flagged)

    @cached_property
    def findings(self) -> list[Finding]:
        """What a subgroup has in common with its whole site is said once, of the site."""
        of_wholes = {(f.site, f.model, f.code) for f in self.record.findings if f.subgroup is None}
        own = [f for f in self.record.findings if f.subgroup is None or (f.site, f.model, f.code) not in of_wholes]
        faulty = {(finding.site, finding.subgroup) for finding in own if finding.statistic}
        statistics = (s for where, target in self.record.targets.items() if where in faulty for s in target.statistics)
        return list(map(self.labels.finding, shown_findings(own, self.min_cell, statistics)))

    @cached_property
    def class_weights(self) -> pl.DataFrame:
        """The diagnostics of the weights, for the whole sites and models that were answered."""
        answered = pl.DataFrame(self.answered, schema={"site": pl.String, "model": pl.String}, orient="row")
        whole = self.tables.diagnostics().filter(pl.col("subgroup").is_null())
        return whole.join(answered, on=["site", "model"], how="semi", maintain_order="left")

    def is_ample(self, site: str, model: str) -> bool:
        """Whether the site's outcome rate, and the weights, each rest on more than a few patients."""
        return not (self._has_small_class(site) or (site, None, model) in self._on_few_rows)

    def _has_small_class(self, site: str, subgroup: str | None = None) -> bool:
        return any_small(*class_sizes(self.record.targets[site, subgroup]).values(), min_cell=self.min_cell)

    @cached_property
    def _internal_metrics(self) -> dict[str, dict[str | None, frozenset[str]]]:
        """By model and subgroup, the metrics whose internal figure may be shown. The advice always has the AUROC."""
        conditions = {str(each.condition): each.condition for s in self.record.summaries for each in s.subgroups}
        calculator = TermCalculator(self.cohort, {})
        rows = [np.flatnonzero(calculator.vector(conditions[name])) for name in self.subgroups]
        metrics, found = [*self.metrics, metric_named("auroc")], {}
        for model in self.models:
            shown = shown_figures(self.steps(model), rows, metrics)
            found[model] = {name: each.metrics for name, each in zip([None, *self.subgroups], shown, strict=True)}
        return found

    @cached_property
    def _on_few_rows(self) -> set[tuple[str, str | None, str]]:
        """The sites, subgroups and models for which a class's weight falls on a few rows."""
        few = self.tables.diagnostics().filter(pl.col("effective").round() < self.min_cell)
        return set(few.select("site", "subgroup", "model").iter_rows())

    def metric(self, name: str | None) -> Metric:
        return pick_metric(name, self.metrics)

    def one(self, site: str | None, model: str | None) -> SiteModelRecord:
        """A name can be left out where there is no other."""
        return self.estimates[only("site", site, self.sites), only("model", model, self.models)]

    def forest(self, metric: Metric, models: Names, sites: Names) -> Plot:
        def line(label: str, kind: str, value: Any, *limits: Any) -> Line:
            return Line(label, value) if isinstance(value, str) else Line(label, kind, value, *limits)

        def group(model: str) -> list[Line]:
            rows = [self.figures[site, None, model, metric.key] for site in chosen("site", sites, self.sites)]
            estimates = (line(r["site"], r["verdict"], r["estimate"], r["lower"], r["upper"]) for r in rows)
            return [Line(self.labels(model), "heading"), line("Internal", "internal", rows[0]["internal"]), *estimates]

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

    def balance(self, found: SiteModelRecord) -> Plot:
        """The statistics in which the site differs most. An exact distance would give the exact figures back, so it is
        taken between those that may be shown."""
        screened, target = self.screened(found), self.characteristics(found.site)
        internal = internal_figures(found.rows, screened, self.min_cell, target.scores)
        there, rare = {(s.term, s.among): s for s in target.statistics}, rare_at_site(target, self.min_cell)
        shown: dict[str, tuple[float, float]] = {}
        for key, at in screened.items():
            if key in internal and key not in rare and np.isfinite(found.difference_before[at]):
                name = short(term_name(key[0], self.labels.columns), 34)
                before, after = found.difference_before[at], found.difference_after[at]
                if self.min_cell > 1:
                    before, after = standardised(found, at, internal[key], there[key]), round(after, 2)
                shown.setdefault(name if key[1] == "all" else f"{name}, {WHO[key[1]]}", (before, after))
        names = list(shown)[:MOST_BALANCED]
        return charts.balance(names, [shown[name][0] for name in names], [shown[name][1] for name in names])

    def weights(self, found: SiteModelRecord) -> Plot:
        """Of each class's own rows only. The small weights that it borrows would make even weights look uneven."""
        weights, members = self.tables.weights(found.site, found.model), self.cohort.classes.members
        own = {
            "cases": weights["as_case"].to_numpy()[members("cases")],
            "non-cases": weights["as_non_case"].to_numpy()[members("non_cases")],
        }
        if found.rows is not self.cohort:  # The rows that were not drawn have none.
            own = {who: held[held > 0] for who, held in own.items()}
        return charts.concentration([Curve(who, running_weight(held, self.min_cell)) for who, held in own.items()])

    def curves(self, kind: str, model: str | None, sites: Sequence[str]) -> list[Curve]:
        """`kind` is "roc", "calibration" or "decision". A refused site has no curve."""
        model = only("model", model, self.models)
        steps = self.steps(model)

        def estimated(site: str) -> pl.DataFrame:
            if (site, None, model) in self._on_few_rows or (kind == "decision" and self._has_small_class(site)):
                return pl.DataFrame()
            return steps.curve(kind, reweighted=self.record.weighted(site, model))

        answered = (site for site in sites if (site, model) in self.answered)
        return [
            Curve("Internal", steps.curve(kind), internal=True),
            *(Curve(f"{short(site, 20)}, estimated", estimated(site)) for site in answered),
        ]

    def curve_plot(self, kind: str, model: str | None, sites: Names) -> Plot:
        return charts.CURVES[kind](self.curves(kind, model, chosen("site", sites, self.sites)))

    def distribution(self, model: str | None, sites: Names) -> Plot:
        """The predictions by outcome. A site whose weight falls on a few rows is left out."""
        model = only("model", model, self.models)
        bars = Bars.of(self.steps(model), self.metrics)
        curves = [Curve("Internal", distribution(self.steps(model).weighted, bars.cuts), internal=True)]
        for site in chosen("site", sites, self.sites):
            if (site, model) in self.answered and (site, None, model) not in self._on_few_rows:
                shares = distribution(self.record.weighted(site, model), bars.cuts)
                curves.append(Curve(f"{short(site, 20)}, estimated", shares))
        return distribution_plot(bars, curves, self.labels(model))

    def drivers(self, found: SiteModelRecord, metric: Metric) -> Plot:
        """The effects add up to the change, so they would give back an internal figure that is withheld."""
        self._check_shown(found, metric, "internal")
        table = self.tables.drivers(metric.key, site=found.site, model=found.model, most=MOST_DRIVERS)
        table = table.filter(pl.col("effect").abs() > ROUNDING)
        names = [self.labels(name) for name in table["variable"]]
        error = self.figures[found.site, None, found.model, metric.key]["standard_error"]
        return charts.drivers(names, table["effect"].to_list(), metric, error or 0)

    def bounds(self, found: SiteModelRecord, metric: Metric) -> pl.DataFrame:
        self._check_shown(found, metric)
        return self.tables.bounds(metric.key, site=found.site, model=found.model)

    def bounds_plot(self, found: SiteModelRecord, metric: Metric) -> Plot:
        return charts.bounds(self.bounds(found, metric), metric)

    def _check_shown(self, found: SiteModelRecord, metric: Metric, *others: str) -> None:
        """`others` are columns of `figures` that must be shown, besides the estimate."""
        if found.verdict == "refused":
            raise DataError(f"{found.site} was refused for {found.model}. The findings say why.")
        row = self.figures[found.site, None, found.model, metric.key]
        if WITHHELD in (row[name] for name in ("estimate", *others)):
            raise DataError(
                f"The {metric.label} of {found.model} at {found.site} describes fewer than {self.min_cell} patients, "
                "and is withheld. For a plot that stays with you, pass min_cell=0."
            )
