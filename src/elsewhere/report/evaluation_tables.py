"""An evaluation's tables of counts and of figures."""

from collections.abc import Iterator
from dataclasses import replace

from elsewhere.display import as_percent
from elsewhere.metrics.registry import Metric, reported
from elsewhere.report.evaluation_view import EvaluationView, Shown
from elsewhere.report.page import Cell, Table
from elsewhere.report.wording import (
    HIDDEN,
    NOT_APPLICABLE_CELL,
    batches,
    counts_row,
    counts_table,
    cut_short,
    leading,
    measured,
    percent,
    span,
)

MODELS_IN_TABLE, MOST_ROWS = 5, 120


def figure_cell(shown: Shown, metric: Metric) -> Cell:
    if not metric.suits(shown.group.scale):
        return NOT_APPLICABLE_CELL
    if metric.key not in shown.figures:
        return HIDDEN
    value, lower, upper = shown.figures[metric.key]
    return Cell(measured(value, metric), span(lower, upper, metric))


def interval_note(view: EvaluationView) -> str:
    level = as_percent(view.record.confidence_level)
    return f"With each figure is its {level} interval. A dash is an undefined figure."


def participants(view: EvaluationView) -> Table:
    shown = view.shown[view.models[0]]
    rows: list[list[str | Cell]] = []
    for each in shown[:MOST_ROWS]:
        rows.append([each.name, *_counts(view, each)])
    note = "Counts are of rows, without their survey weights." if view.record.has_weights else ""
    if len(shown) < len(view.record.groups) // len(view.models):
        note += f" Subgroups of fewer than {view.min_cell} patients are left out of this page."
    note += cut_short(len(shown), MOST_ROWS)
    table = counts_table(rows, note)
    if view.record.follow_up is None:
        return table
    note += " The others are non-cases or censored. The risk by the horizon allows for the censoring."
    return replace(table, header=["", "Patients", "Cases", "Others", "Risk by the horizon"], note=note)


def _counts(view: EvaluationView, shown: Shown) -> list[str | Cell]:
    group = shown.group
    if view.record.follow_up is None and (shown.counted or group.by is None):
        return counts_row(group.cases, group.size - group.cases, view.min_cell)
    if not shown.counted:
        return [HIDDEN] * 4
    return [f"{group.size:,}", f"{group.cases:,}", f"{group.size - group.cases:,}", percent(group.weighted.prevalence)]


def all_figures(view: EvaluationView) -> Iterator[Table]:
    for at, models in enumerate(batches(view.models, MODELS_IN_TABLE)):
        rows: list[list[str | Cell]] = [
            [metric.label, *(figure_cell(view.shown[model][0], metric) for model in models)]
            for metric in reported(view.metrics)
        ]
        caption = "Performance, continued" if at else "Performance on all patients (TRIPOD+AI 23a)"
        yield Table(caption, ["", *map(view.labels, models)], rows, note=interval_note(view))
    metrics = leading(view.metrics)
    parts = [shown for groups in view.shown.values() for shown in groups[1:]]
    if parts:
        rows = [
            [view.labels(s.group.model), s.name, *(figure_cell(s, metric) for metric in metrics)]
            for s in parts[:MOST_ROWS]
        ]
        note = interval_note(view) + cut_short(len(parts), MOST_ROWS)
        header = ["Model", "Subgroup", *(metric.label for metric in metrics)]
        yield Table("Performance in subgroups (TRIPOD+AI 23a and 23b)", header, rows, 2, note)
