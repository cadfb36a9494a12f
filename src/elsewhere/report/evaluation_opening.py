"""How an evaluation's report opens: who was studied, and how each model did, in the words of an estimate's report."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from elsewhere import constants
from elsewhere.censoring import Status
from elsewhere.errors import DataError
from elsewhere.report.advice import Grounds, IntervalEstimate
from elsewhere.report.evaluation_tables import figure_cell, interval_note
from elsewhere.report.evaluation_view import EvaluationView, Shown
from elsewhere.report.figure_wording import (
    NO_THRESHOLD,
    flagged_said,
    ranking_said,
    risks_said,
    subgroups_said,
    usefulness_said,
)
from elsewhere.report.page import Block, Card, Cell, Table, Text
from elsewhere.report.withholding import any_small
from elsewhere.report.wording import NET_BENEFIT, count, leading, meanings

MOST_CARDS = 6
RECALIBRATE = "Its risks need recalibration. This formula fits these patients, with logit(p) = ln(p / (1 − p)):"
TOO_FEW = f"There are under {constants.CASES_TO_JUDGE} cases or non-cases, which is too few to judge a model by."


def opening(view: EvaluationView) -> Iterator[Block]:
    if not view.whole.counted:
        yield Text(f"There are fewer than {view.min_cell} cases or non-cases: too few to judge by, or to report on.")
        return
    group, wholes = view.whole.group, [groups[0] for groups in view.shown.values()]
    said = (
        f"Predictions of “{view.outcome}” were checked against what happened to {group.size:,} patients, of whom "
        f"{group.cases:,} had the outcome{view.by_horizon}."
    )
    yield Text(f"{said} {TOO_FEW}" if group.fewest < constants.CASES_TO_JUDGE else said)
    if view.risks and not view.thresholds:
        yield Text(NO_THRESHOLD)
    for model in view.models[:MOST_CARDS]:
        yield from _model(view, model)
    if any(finding.severity != "note" for finding in view.record.findings):
        yield Text("Some figures need caution. The reasons are under Findings.")
    metrics = leading(view.metrics)
    rows: list[list[str | Cell]] = [
        [view.labels(shown.group.model), *(figure_cell(shown, metric) for metric in metrics)] for shown in wholes
    ]
    note = " ".join(filter(None, [interval_note(view), meanings(metrics), NET_BENEFIT if view.thresholds else ""]))
    yield Table("Main figures", ["Model", *(metric.label for metric in metrics)], rows, note=note)
    yield Text(
        "These figures describe these patients only. They are an external validation only if the patients come from "
        "another place or time than those on whom the models were developed, and are too good if they are the same "
        "ones."
    )
    if follow_up := view.record.follow_up:
        said = (
            f"Follow-up ended too soon to tell for {view.censored} of the patients, who are censored. The figures "
            "assume that censoring is independent: that those patients had the same risks as others who were still "
            "followed."
        )
        if follow_up.competing:
            said += f" A competing event ruled out the outcome for {_competing(view)}, who count as non-cases."
        yield Text(said)


def _grounds(shown: Shown) -> Grounds:
    """From the figures that the user asked for, and that may be shown."""

    def figure(key: str) -> IntervalEstimate | None:
        value, lower, upper = shown.figures.get(key, (None, None, None))
        return None if value is None else IntervalEstimate.of(value, lower, upper)

    return Grounds(shown.group.fewest, figure("auroc"), figure("calibration_in_the_large"), figure("calibration_slope"))


def _model(view: EvaluationView, model: str) -> Iterator[Block]:
    """Nothing is said of a metric that the user did not ask for."""
    whole, *parts = view.shown[model]
    asked, gains = {metric.key for metric in view.metrics_of(whole.group)}, view.gains(model)
    grounds = replace(_grounds(whole), gains=tuple(filter(None, gains.values())))
    sentences = [ranking_said(grounds, None)] if "auroc" in asked else []
    if "calibration_in_the_large" in asked:
        sentences += risks_said(grounds)
    sentences += [*usefulness_said(gains), *_flagged(view, whole)]
    if not grounds.needs_recalibration:
        judged = (part for part in parts if part.group.fewest >= constants.CASES_TO_JUDGE)
        sentences += subgroups_said((), [part.name for part in judged if _grounds(part).needs_recalibration])
    formula = _formula(view, model, grounds)
    if sentences:
        yield Card(view.labels(model), None, sentences, RECALIBRATE if formula else "")
    if formula:
        yield Text(formula, "formula")


def _formula(view: EvaluationView, model: str, grounds: Grounds) -> str | None:
    """The correction, if one is needed and the model ranks well enough to be worth it. It would tell the slope, so
    that must be among the figures shown."""
    if not (
        grounds.needs_recalibration and grounds.ranks and grounds.slope and grounds.fewest >= constants.CASES_TO_JUDGE
    ):
        return None
    try:
        return view.record.tables.recalibration(model, slope=None).formula()
    except DataError:
        return None


def _flagged(view: EvaluationView, shown: Shown) -> Iterator[str]:
    for metric in view.metrics_of(shown.group):
        if metric.in_points and metric.name == "sensitivity":
            keys = metric.key, metric.key.replace("sensitivity", "specificity")
            found, spared = (shown.figures.get(key, (None,))[0] for key in keys)
            if found is not None and spared is not None and metric.threshold is not None:
                yield flagged_said(metric.threshold, found, spared)


def _competing(view: EvaluationView) -> str:
    """Those with a competing event by the horizon. The other non-cases follow by subtraction, so must not be few."""
    censoring = view.whole.group.weighted.censoring
    assert censoring is not None
    table = censoring.table
    known = table.status[(table.weights if table.survey_weights is None else table.weights * table.survey_weights) > 0]
    competing, cases = (int(np.sum(known == status)) for status in (Status.COMPETING, Status.CASES))
    if any_small(known.size - cases - competing, min_cell=view.min_cell):
        return "some"
    return count(competing, view.min_cell)
