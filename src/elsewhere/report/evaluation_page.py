"""The report of an evaluation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from elsewhere.censoring import Status
from elsewhere.files import PathLike
from elsewhere.metrics.registry import Metric, reported
from elsewhere.report.charts import FOREST_LINES
from elsewhere.report.choices import pick_metric
from elsewhere.report.curves import HOW_TO_READ, curves_picture
from elsewhere.report.distribution import distribution_pictures
from elsewhere.report.evaluation_table_one import table_one
from elsewhere.report.evaluation_view import EvaluationView, Shown
from elsewhere.report.findings import findings_tables
from elsewhere.report.page import Block, Cell, Picture, Table, Text, run_table
from elsewhere.report.records import FollowUpRecord
from elsewhere.report.saving import save_report
from elsewhere.report.style import side_by_side
from elsewhere.report.withholding import any_small
from elsewhere.report.wording import (
    HIDDEN,
    NOT_APPLICABLE,
    batches,
    by_horizon,
    count,
    counts_row,
    counts_table,
    file_name,
    leading,
    listed,
    meanings,
    measured,
    named_or_counted,
    percent,
    plural,
    privacy,
    risk_in_words,
    span,
    total,
)

STANDING = "Measured on patient rows"
MODELS_TOGETHER, MOST_DRAWN = 4, 12
MOST_ROWS = 120


def write_report(view: EvaluationView, path: PathLike, title: str | None, features: Sequence[str] | None) -> None:
    what = named_or_counted(view.models, "model")
    sections = {
        "Verdict": _verdict(view),
        "Performance": _pictures(view),
        "Risk at each score": _scores(view),
        "Findings": list(findings_tables(view.findings())) or [Text("The checks found nothing to report.")],
        "Patients": [_participants(view), *table_one(view, features)],
        "Methods": _methods(view),
        "All figures": _tables(view),
    }
    save_report(path, title or f"Performance of {what}", STANDING, sections)


def _cell(shown: Shown, metric: Metric) -> Cell:
    if not metric.suits(shown.group.scale):
        return Cell(NOT_APPLICABLE, mark="quiet")
    if metric.key not in shown.figures:
        return HIDDEN
    value, lower, upper = shown.figures[metric.key]
    return Cell(measured(value, metric), span(lower, upper, metric))


def _interval_note(view: EvaluationView) -> str:
    return f"Under each figure is its {view.record.confidence_level * 100:g}% interval. A dash is an undefined figure."


def _by_horizon(view: EvaluationView) -> str:
    follow_up = view.record.follow_up
    return by_horizon(follow_up.horizon, view.label(follow_up.time)) if follow_up else ""


def _censored(view: EvaluationView, follow_up: FollowUpRecord) -> str:
    """With the patients and the cases, this count gives the non-cases."""
    return count(follow_up.censored, view.min_cell) if view.shown[view.models[0]][0].counted else "some"


def _competing(view: EvaluationView) -> str:
    """Those with a competing event by the horizon. The other non-cases follow by subtraction, so must not be few."""
    censoring = view.record.groups[0].weighted.censoring
    assert censoring is not None
    table = censoring.table
    known = table.status[(table.weights if table.survey_weights is None else table.weights * table.survey_weights) > 0]
    competing, cases = (int(np.sum(known == status)) for status in (Status.COMPETING, Status.CASES))
    if any_small(known.size - cases - competing, min_cell=view.min_cell):
        return "some"
    return count(competing, view.min_cell)


def _verdict(view: EvaluationView) -> Iterator[Block]:
    wholes = [groups[0] for groups in view.shown.values()]
    if not wholes[0].counted:
        yield Text(f"There are fewer than {view.min_cell} cases or non-cases: too few to judge by, or to report on.")
        return
    yield Text(
        f"Predictions of “{view.label(view.record.outcome)}” were checked against what happened to "
        f"{wholes[0].group.size:,} patients, of whom {wholes[0].group.cases:,} had the outcome{_by_horizon(view)}."
    )
    if follow_up := view.record.follow_up:
        yield Text(
            f"Follow-up ended too soon to tell for {_censored(view, follow_up)} of them, who are censored. The figures "
            "assume that censoring is independent: that those patients had the same risks as others who were still "
            "followed."
        )
        if follow_up.competing:
            yield Text(f"A competing event ruled out the outcome for {_competing(view)}, who count as non-cases.")
    if len(wholes) <= MODELS_TOGETHER:
        for shown in wholes:
            lead = pick_metric(None, view.metrics_of(shown.group))
            said = f"For {shown.group.model}, the {lead.label} is {_cell(shown, lead).text}"
            ratio, lower, upper = shown.figures.get("calibration_in_the_large", (None, None, None))
            if ratio is not None:
                said += f", and {risk_in_words(ratio, lower, upper)}"
            yield Text(f"{said}.")
    if any(finding.severity != "note" for finding in view.record.findings):
        yield Text("Some figures need caution. The reasons are under Findings.")
    yield Text(
        "These figures describe these patients only. They are an external validation only if the patients come from "
        "another place or time than those on whom the models were developed, and are too good if they are the same "
        "ones."
    )
    metrics = leading(view.metrics)
    rows: list[list[str | Cell]] = [[shown.group.model, *(_cell(shown, m) for m in metrics)] for shown in wholes]
    yield Table("", ["Model", *(m.label for m in metrics)], rows, note=f"{_interval_note(view)} {meanings(metrics)}")


def _pictures(view: EvaluationView) -> Iterator[Block]:
    whole, *parts = view.shown[view.models[0]]
    if not whole.counted:
        return
    together = max(FOREST_LINES // (len(parts) + 2 if parts else 1), 1)
    forests = list(batches(view.models, together))
    title, caption = "Performance by model", f"Lines are {view.record.confidence_level * 100:g}% intervals."
    if parts:
        title += " and subgroup"
        caption += " Diamonds and grey lines are for all patients."
    if len(parts) > FOREST_LINES:
        caption += f" The first {FOREST_LINES} subgroups are drawn."
    for models in forests[:MODELS_TOGETHER]:
        plots = [view.forest(metric, models, FOREST_LINES) for metric in leading(view.metrics)]
        yield Picture.of(side_by_side(plots, same_rows=True), title, caption)
        title, caption = "Performance, continued", ""
    if view.risks:
        yield Text("Curves", "heading")
        yield Text(f"{HOW_TO_READ} The band around a calibration curve is its pointwise interval.")
    for models in batches(view.risks[:MOST_DRAWN], MODELS_TOGETHER):
        yield curves_picture(partial(view.curves, models=models), f"Curves for {listed(models)}, on all patients")
    drawn = [*view.risks[:MOST_DRAWN], *view.points[:MOST_DRAWN]]
    yield from distribution_pictures({model: view.distribution(model) for model in drawn}, "Predictions by outcome")
    if len(forests) > MODELS_TOGETHER or max(len(view.risks), len(view.points)) > MOST_DRAWN:
        yield Text("The models that are not drawn are under All figures.", "note")


def _scores(view: EvaluationView) -> Iterator[Block]:
    if not (view.points and view.shown[view.points[0]][0].counted):
        return
    yield Text(
        "A points score ranks patients but states no risk, so it has no calibration or net benefit. The observed risk "
        "shows what each score meant for these patients. The nearer the ROC curve lies to the top left corner, the "
        "better the ranking."
    )
    level = f"{view.record.confidence_level * 100:g}%"
    note = f"Under each risk is its {level} interval, by Wilson's method. Scores are joined where they are many"
    note += f", or have fewer than {view.min_cell} cases or non-cases." if view.min_cell > 1 else "."
    if view.record.has_weights or view.record.follow_up:
        note += " Risks are weighted, and counts are not."
    for model in view.points[:MOST_DRAWN]:
        figure = side_by_side([view.score_plot(model), view.curve_plot("roc", model)], 3.2)
        yield Picture.of(figure, f"Observed risk and ROC curve for {model}", f"Lines are {level} intervals.")
        bands = view.bands(model).select("band", "size", "cases", "observed", "lower", "upper")
        # A band with cases and no known non-cases may hold a few who are censored.
        has_sizes = not any_small(*(bands["size"] - bands["cases"]), min_cell=view.min_cell)
        rows: list[list[str | Cell]] = [
            [
                band,
                f"{size:,}" if has_sizes else HIDDEN,
                f"{cases:,}",
                Cell(percent(risk), f"{percent(lower)} to {percent(upper)}"),
            ]
            for band, size, cases, risk, lower, upper in bands.iter_rows()
        ]
        yield Table(f"Observed risk by {model}", ["Points", "Patients", "Cases", "Observed risk"], rows, note=note)


def _participants(view: EvaluationView) -> Table:
    shown = view.shown[view.models[0]]
    rows: list[list[str | Cell]] = []
    for each in shown[:MOST_ROWS]:
        rows.append([each.name, *_counts(view, each)])
    note = "Counts are of rows, without their survey weights." if view.record.has_weights else ""
    if len(shown) < len(view.record.groups) // len(view.models):
        note += f" Subgroups of fewer than {view.min_cell} patients are left out of this page."
    if len(shown) > MOST_ROWS:
        note += f" These are the first {MOST_ROWS} of {len(shown):,} rows."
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


def _censoring_methods(view: EvaluationView, follow_up: FollowUpRecord) -> str:
    said = (
        f"A case had the event{_by_horizon(view)}. Of the patients, {_censored(view, follow_up)} were censored by "
        "then. The others were weighted by one over their Kaplan-Meier chance of being uncensored, estimated afresh "
        "in each subgroup, and the intervals allow for that estimation. This assumes that censoring is independent of "
        "the outcome and the predictions. The mean prediction is over everyone, censored or not."
    )
    if follow_up.competing:
        said += f" A patient with a competing event (status {listed(follow_up.competing)}) is a non-case."
    if view.risks:
        said += " A calibration slope is that of a weighted logistic regression at the horizon, and not of a Cox model."
    if any(metric.needs_times for metric in view.metrics):
        said += " Harrell's and Uno's C compare each case with those known not to have had the event by the same time."
    return said


def _methods(view: EvaluationView) -> Iterator[Block]:
    record, whole = view.record, view.record.groups[0]
    said = (
        f"The predictions of {plural(len(view.models), 'model')} ({listed(view.models)}) were compared with the "
        f"outcome “{view.label(record.outcome)}” in {total(whole.cases, whole.size - whole.cases, view.min_cell)} rows"
    )
    if columns := list(dict.fromkeys(group.by for group in record.groups if group.by)):
        said += f", overall and by {listed(map(view.label, columns))}"
    if record.has_weights:
        said += ". Rows counted by their survey weights"
    scale = "symmetric" if record.intervals == "wald" else "formed on a scale that suits each measure"
    clustering = "treat rows as independent" if whole.clusters is None else "allow for the clustering of rows"
    yield Text(
        f"{said}. The {record.confidence_level * 100:g}% intervals come from influence functions, and are {scale}. "
        f"They {clustering}."
    )
    if record.follow_up:
        yield Text(_censoring_methods(view, record.follow_up))
    yield Text(privacy(view.min_cell))
    yield run_table([["Rows", file_name(record.source)]], None)
    yield Text(
        "For TRIPOD+AI, the tables under Patients serve items 20 and 21, and those under All figures item 23. The "
        "authors must add the flow of participants, dates, follow-up, and a comparison with the development data.",
        "note",
    )


def _tables(view: EvaluationView) -> Iterator[Table]:
    for at, models in enumerate(batches(view.models, MODELS_TOGETHER + 1)):
        rows: list[list[str | Cell]] = [
            [metric.label, *(_cell(view.shown[model][0], metric) for model in models)]
            for metric in reported(view.metrics)
        ]
        caption = "Performance, continued" if at else "Performance on all patients (TRIPOD+AI 23a)"
        yield Table(caption, ["", *models], rows, note=_interval_note(view))
    metrics = leading(view.metrics)
    parts = [shown for groups in view.shown.values() for shown in groups[1:]]
    if parts:
        rows = [[s.group.model, s.name, *(_cell(s, metric) for metric in metrics)] for s in parts[:MOST_ROWS]]
        note = _interval_note(view)
        if len(parts) > MOST_ROWS:
            note += f" These are the first {MOST_ROWS} of {len(parts):,} rows."
        header = ["Model", "Subgroup", *(metric.label for metric in metrics)]
        yield Table("Performance in subgroups (TRIPOD+AI 23a and 23b)", header, rows, 2, note)
