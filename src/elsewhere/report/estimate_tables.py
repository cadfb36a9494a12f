"""An estimate's tables of counts and of figures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from elsewhere.display import as_percent
from elsewhere.metrics.registry import Metric, reported
from elsewhere.outcomes import CLASSES
from elsewhere.report.bands import MOST_BANDS
from elsewhere.report.estimate_view import EstimateView
from elsewhere.report.page import Cell, Table
from elsewhere.report.statistics import class_sizes
from elsewhere.report.withholding import WITHHELD, any_small
from elsewhere.report.wording import (
    HIDDEN,
    batches,
    count,
    counts_row,
    counts_table,
    cut_short,
    leading,
    listed,
    measured,
    number,
    percent,
    share_up_to,
    span,
)

METRICS_IN_TABLE = 5
MOST_ROWS = 80  # Past this many, a table gives the leading metrics only, or the first rows.
MOST_COMPARED = 5  # Models. Their pairs grow as the square.

# Nothing stands beside an estimate that passed, where it could be read as a judgement of the model.
CHECKS = {"caution": "see the caution", "refused": "refused"}


def participants(view: EstimateView) -> Table:
    table = _censored_participants(view) if view.cohort.follow_up else _participants(view)
    note = f"A case is a patient with the outcome “{view.outcome}”{view.by_horizon}. {table.note}".strip()
    if view.cohort.survey_weights is not None:
        note += " Internal counts are of rows, without their survey weights."
    return replace(table, note=note)


def _participants(view: EstimateView) -> Table:
    cases, non_cases = view.sizes()
    rows = [["Internal", *counts_row(cases, non_cases, view.min_cell), ""]]
    for site, target in view.targets.items():
        sizes, rate = class_sizes(target), target.outcome_rate
        cells: list[str | Cell] = ["not given" if target.size is None else count(target.size, view.min_cell), "–", "–"]
        cells.append("not given" if rate is None else percent(rate.middle))
        if rate is not None and "cases" in sizes:
            about = "about " if (rate.high - rate.low) * sizes["all"] >= 1 else ""
            cells = counts_row(sizes["cases"], sizes["non_cases"], view.min_cell, about)
        rows.append([site, *cells, f"{len(target.statistics):,}"])
    return counts_table(rows, "", "Statistics")


def _censored_participants(view: EstimateView) -> Table:
    """It leaves out the non-cases, whose number would give that of the censored."""

    def cells(cases: float, non_cases: float, risk: float, about: str = "") -> list[str | Cell]:
        is_small = any_small(cases, non_cases, min_cell=view.min_cell)
        return [HIDDEN] * 2 if is_small else [f"{about}{cases:,.0f}", percent(risk)]

    rows = [["Internal", count(view.cohort.size, view.min_cell), *cells(*view.sizes(), view.cohort.classes.rate), ""]]
    for site, target in view.targets.items():
        sizes, figures = class_sizes(target), list[str | Cell](["–", "not given"])
        if target.outcome_rate is not None and "cases" in sizes:
            figures = cells(sizes["cases"], sizes["non_cases"], target.outcome_rate.middle, "about ")
        size = "not given" if target.size is None else count(target.size, view.min_cell)
        rows.append([site, size, *figures, f"{len(target.statistics):,}"])
    note = "The risk allows for the censoring. A site's cases are an effective number, which its weights make smaller."
    return replace(counts_table(rows, note), header=["", "Patients", "Cases", "Risk by the horizon", "Statistics"])


def effective_sizes(view: EstimateView) -> Table:
    """For each site, the least favourable over its models."""
    too_few = any_small(*view.sizes(), min_cell=view.min_cell)

    def cells(weights: pl.DataFrame) -> list[str | Cell]:
        if weights.is_empty():
            return ["–"] * 4
        if too_few:
            return [HIDDEN] * 4
        worst = min(weights.iter_rows(named=True), key=lambda row: row["effective"])
        sizes = (count(worst[name], view.min_cell) for name in ("effective_before", "effective"))
        return [*sizes, share_up_to(max(weights["largest"])), f"{worst['borrowed']:.0%}"]

    rows: list[list[str | Cell]] = []
    for site in dict(view.answered):
        cases, non_cases = (view.class_weights.filter(site=site, among=among) for among in CLASSES)
        rows.append([site, *cells(cases), *cells(non_cases)])
    note = (
        "Heaviest bounds one row's share of the class's weight. Borrowed is the share of the starting weight that is "
        "spread over all rows by their predicted risk; it can make the effective size larger than the class."
    )
    if len(view.models) > 1:
        note += " Where models differ, the least favourable is shown."
    header = ["Site", *["Before", "After", "Heaviest", "Borrowed"] * 2]
    return Table("Effective sizes", header, rows, note=note, spans=[("Cases", 4), ("Non-cases", 4)])


def _estimate_cell(row: dict[str, Any], metric: Metric) -> Cell:
    if isinstance(row["estimate"], str):
        return Cell(row["estimate"], mark="quiet")
    mark = {"assumed": "†", "given": "‡"}.get(row["basis"], "")
    return Cell(measured(row["estimate"], metric) + mark, span(row["lower"], row["upper"], metric))


def _internal_cell(row: dict[str, Any], metric: Metric) -> Cell:
    value = row["internal"]
    return Cell(value, mark="quiet") if isinstance(value, str) else Cell(measured(value, metric))


def _marks_note(view: EstimateView) -> str:
    bases = {row["basis"] for row in view.figures.values()}
    sentences = []
    if any(row["lower"] is not None for row in view.figures.values()):
        sentences.append(f"With each estimate is its {as_percent(view.record.confidence_level)} interval.")
    if "assumed" in bases:
        sentences.append("† Rests on an assumed outcome rate.")
    if "given" in bases:
        sentences.append("‡ Follows from figures that the site gave.")
    return " ".join(sentences)


def performance(view: EstimateView) -> Iterator[Table]:
    if not view.answered:
        return
    metrics = leading(view.metrics) if len(view.estimates) > MOST_ROWS else reported(view.metrics)
    item = "23a" if len(view.sites) == 1 else "23a and 23b"
    note = _marks_note(view)
    if len(metrics) < len(reported(view.metrics)):
        note += " The other measures are in the run's own table."
    for at, group in enumerate(batches(metrics, METRICS_IN_TABLE)):
        rows = [row for model in view.models for row in _rows(view, model, None, group)]
        caption = "Performance, continued" if at else f"Performance by model and site (TRIPOD+AI {item})"
        yield Table(caption, ["Model", "Site", *(metric.label for metric in group)], rows, 2, note)


def _rows(view: EstimateView, model: str, subgroup: str | None, metrics: Sequence[Metric]) -> list[list[str | Cell]]:
    rows: list[list[str | Cell]] = []
    label, within = view.labels(model), view.labels.subgroups[subgroup] if subgroup else ""
    for site in view.sites:
        if (site, subgroup, model, metrics[0].key) in view.figures:
            found = [view.figures[site, subgroup, model, metric.key] for metric in metrics]
            if not rows:
                rows.append([Cell(label, within), "Internal", *map(_internal_cell, found, metrics)])
            name = Cell(label, mark="quiet") if len(view.sites) > 8 else ""  # Its first row may be on another page.
            rows.append([name, Cell(site, CHECKS.get(found[0]["verdict"], "")), *map(_estimate_cell, found, metrics)])
    return rows


def subgroups(view: EstimateView) -> Iterator[Table]:
    metrics = leading(view.metrics)
    rows = [row for model in view.models for name in view.subgroups for row in _rows(view, model, name, metrics)]
    header = ["Model and subgroup", "Site", *(metric.label for metric in metrics)]
    note = _marks_note(view) + cut_short(len(rows), MOST_ROWS)
    if rows:
        yield Table("Performance in subgroups (TRIPOD+AI 23a)", header, rows[:MOST_ROWS], 2, note)


def risks_by_score(view: EstimateView, model: str, sites: Sequence[str]) -> Iterator[Table]:
    """A risk with its interval gives the counts back, so an internal one is shown only for a band of one score."""
    scale, steps = view.cohort.scales[model], view.steps(model)
    if scale is None or len(scale.scores) > MOST_BANDS:
        return
    figures = {}
    for site in sites:
        for row in view.tables.risk_by_score(site, model).iter_rows(named=True):
            limits = "" if row["lower"] is None else f"{percent(row['lower'])} to {percent(row['upper'])}"
            figures[row["site"], row["score"]] = Cell(percent(row["observed"]), limits)
    band = np.searchsorted(steps.of_bands, scale.scores, side="right")
    is_alone = (np.bincount(band)[band] == 1) & (not steps.has_small_class)
    counts = -np.diff(steps.flagged(scale.scores), axis=0, append=[[0, 0]])
    rows: list[list[str | Cell]] = []
    for score, alone, classes in zip(scale.scores, is_alone, counts, strict=True):
        if classes.sum() >= max(view.min_cell, 1):
            is_ample = not any_small(*classes, min_cell=view.min_cell)
            shown = {None: alone} | {site: is_ample and view.is_ample(site, model) for site in sites}
            rows.append([f"{score:.10g}", *(figures.get((at, score), "–") if shown[at] else HIDDEN for at in shown)])
    note = f"With each risk is its {as_percent(view.record.confidence_level)} interval."
    if len(rows) < len(counts):
        note += " Scores that few internal patients have are left out."
    if rows:
        header = ["Points", "Internal", *(f"{site}, estimated" for site in sites)]
        yield Table(f"Risk at each score of {view.labels(model)}", header, rows, note=note)


def differences(view: EstimateView, sites: Sequence[str]) -> Iterator[Table]:
    metric, label = view.metric(None), view.labels
    if not 2 <= len(view.models) <= MOST_COMPARED or not metric.within_class:
        return
    rows: list[list[str | Cell]] = [
        [site, f"{label(r['model'])} minus {label(r['versus'])}", number(r["difference"], signed=True), _limits(r)]
        for site in sites
        for r in view.tables.differences(site, metric=metric.key).iter_rows(named=True)
        if all(view.figures[site, None, r[which], metric.key]["estimate"] != WITHHELD for which in ("model", "versus"))
    ]
    note = "An interval that holds 0 does not tell the two models apart."
    if len(sites) < len(dict(view.answered)):
        note += f" Shown for {listed(sites)}."
    if rows:
        header = ["Site", "Models", "Difference", f"{as_percent(view.record.confidence_level)} interval"]
        yield Table(f"Differences between models in {metric.label}", header, rows, 2, note)


def _limits(row: dict[str, float | None]) -> str:
    return "–" if row["lower"] is None else f"{number(row['lower'])} to {number(row['upper'])}"
