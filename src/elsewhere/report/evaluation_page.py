"""The report of an evaluation."""

from collections.abc import Iterator, Sequence
from functools import partial

from elsewhere import constants
from elsewhere.display import as_percent
from elsewhere.files import PathLike
from elsewhere.metrics.registry import metric_named
from elsewhere.report.charts import FOREST_LINES
from elsewhere.report.curves import HOW_TO_READ, curves_picture
from elsewhere.report.distribution import distribution_pictures
from elsewhere.report.evaluation_opening import opening
from elsewhere.report.evaluation_table_one import table_one
from elsewhere.report.evaluation_tables import all_figures, participants
from elsewhere.report.evaluation_view import EvaluationView
from elsewhere.report.findings import findings_tables
from elsewhere.report.page import Block, Cell, Picture, Table, Text, run_table
from elsewhere.report.records import FollowUpRecord
from elsewhere.report.saving import save_report
from elsewhere.report.style import side_by_side
from elsewhere.report.validation_size import Plan, metric_key, validation_size
from elsewhere.report.withholding import any_small
from elsewhere.report.wording import (
    HIDDEN,
    batches,
    file_name,
    leading,
    listed,
    named_or_counted,
    percent,
    plural,
    privacy,
    total,
)

STANDING = "Measured on patient rows"
MODELS_TOGETHER, MOST_DRAWN = 4, 12


def write_report(view: EvaluationView, path: PathLike, title: str | None, features: Sequence[str] | None) -> None:
    what = named_or_counted([view.labels(model) for model in view.models], "model")
    sections = {
        "Verdict": opening(view),
        "Performance": _pictures(view),
        "Risk at each score": _scores(view),
        "Findings": list(findings_tables(view.findings())) or [Text("The checks found nothing to report.")],
        "Patients": [participants(view), *table_one(view, features)],
        "Sample size": _validation(view),
        "Methods": _methods(view),
        "All figures": all_figures(view),
    }
    save_report(path, title or f"Performance of {what}", STANDING, sections)


def _pictures(view: EvaluationView) -> Iterator[Block]:
    whole, *parts = view.shown[view.models[0]]
    if not whole.counted:
        return
    together = max(FOREST_LINES // (len(parts) + 2 if parts else 1), 1)
    forests = list(batches(view.models, together))
    title, caption = "Performance by model", f"Lines are {as_percent(view.record.confidence_level)} intervals."
    if parts:
        title += " and subgroup"
        caption += " Diamonds and grey lines are for all patients."
    if len(parts) > FOREST_LINES:
        caption += f" The first {FOREST_LINES} subgroups are drawn."
    has_comparison = parts or len(view.models) > 1  # A lone line would only repeat the main figures.
    for models in forests[:MODELS_TOGETHER] if has_comparison else ():
        plots = [view.forest(metric, models, FOREST_LINES) for metric in leading(view.metrics)]
        yield Picture(side_by_side(plots, same_rows=True), title, caption)
        title, caption = "Performance, continued", ""
    if view.risks:
        yield Text("Curves", "heading")
        yield Text(f"{HOW_TO_READ} The band around a calibration curve is its pointwise interval.")
    for models in batches(view.risks[:MOST_DRAWN], MODELS_TOGETHER):
        yield curves_picture(
            partial(view.curves, models=models), f"Curves for {listed(map(view.labels, models))}, on all patients"
        )
    drawn = [*view.risks[:MOST_DRAWN], *view.points[:MOST_DRAWN]]
    yield from distribution_pictures(
        {view.labels(model): view.distribution(model) for model in drawn}, "Predictions by outcome"
    )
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
    level = as_percent(view.record.confidence_level)
    note = f"With each risk is its {level} interval, by Wilson's method. Scores are joined where they are many"
    note += f", or have fewer than {view.min_cell} cases or non-cases." if view.min_cell > 1 else "."
    if view.record.has_weights or view.record.follow_up:
        note += " Risks are weighted, and counts are not."
    for model in view.points[:MOST_DRAWN]:
        figure = side_by_side([view.score_plot(model), view.curve_plot("roc", model)], 3.2)
        yield Picture(figure, f"Observed risk and ROC curve for {view.labels(model)}", f"Lines are {level} intervals.")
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
        yield Table(
            f"Observed risk by {view.labels(model)}", ["Points", "Patients", "Cases", "Observed risk"], rows, note=note
        )


def _validation(view: EvaluationView) -> Iterator[Block]:
    """Not on a handful of cases, which tell little of what a larger study would find."""
    group = view.whole.group
    if not view.whole.counted or group.fewest < constants.MIN_IN_CLASS:
        return
    sizes, plans = view.record.tables.sample_size(), []
    for model in view.models[:MOST_DRAWN]:
        rows = {metric_key(row): row for row in sizes.filter(model=model).iter_rows(named=True)}
        allowed = view.allowed(model, [metric_named(key) for key in rows])
        shown = {key: row if key in allowed else None for key, row in rows.items()}
        plans.append(Plan(Cell(view.labels(model)), shown, view.thresholds, view.gains(model)))
    yield from validation_size(
        plans,
        view.record.confidence_level,
        opening=f"A validation on patients like these may need more of them than the {group.size:,} here, or fewer.",
        subject="Model",
        note=f"These are the first {MOST_DRAWN} models." if len(view.models) > MOST_DRAWN else "",
    )


def _censoring_methods(view: EvaluationView, follow_up: FollowUpRecord) -> str:
    said = (
        f"A case had the event{view.by_horizon}. Of the patients, {view.censored} were censored by "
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
    rows = total(whole.cases, whole.size - whole.cases, view.min_cell)
    said = (
        f"The predictions of {plural(len(view.models), 'model')} ({listed(map(view.labels, view.models))}) were "
        f"compared with the outcome “{view.outcome}” in {rows} rows"
    )
    if columns := list(dict.fromkeys(group.by for group in record.groups if group.by)):
        said += f", overall and by {listed(map(view.labels, columns))}"
    if record.has_weights:
        said += ". Rows counted by their survey weights"
    scale = "symmetric" if record.intervals == "wald" else "formed on a scale that suits each measure"
    clustering = "treat rows as independent" if whole.clusters is None else "allow for the clustering of rows"
    yield Text(
        f"{said}. The {as_percent(record.confidence_level)} intervals come from influence functions, and are {scale}. "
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
