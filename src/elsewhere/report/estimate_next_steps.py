"""An estimate's sections on recalibration, and on the size of a real validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from elsewhere import constants
from elsewhere.display import as_percent
from elsewhere.metrics.choice import NET_BENEFITS
from elsewhere.metrics.recalibration import Recalibration
from elsewhere.metrics.registry import Metric, metric_named
from elsewhere.report.advice import Advice, IntervalEstimate
from elsewhere.report.advice_wording import judged_gains
from elsewhere.report.estimate_opening import name_cell
from elsewhere.report.estimate_view import EstimateView
from elsewhere.report.figure_wording import gain_decimals, with_limits
from elsewhere.report.page import Block, Cell, Table, Text
from elsewhere.report.records import AdviceRecord
from elsewhere.report.validation_size import MOST_THRESHOLDS, Plan, Row, metric_key, validation_size
from elsewhere.report.wording import HIDDEN, listed, measured, number, place, plural, sites_first, span
from elsewhere.weighting.logistic import expit, logit

MOST_PLANNED, MOST_BEFORE_AND_AFTER = 12, 3
CORRECTED = ("calibration_in_the_large", "calibration_slope", "scaled_brier_observed")
CORRECTED_AT_THRESHOLD = ("sensitivity", "specificity", *NET_BENEFITS)


@dataclass(frozen=True)
class NextSteps:
    """One model's rows of `recalibrated` and of `sample_size` at one site, by the keys of their metrics. The first are
    there only if its risks are to be corrected."""

    record: AdviceRecord
    corrected: dict[str, Row]
    sizes: dict[str, Row]
    correction: Recalibration

    @classmethod
    def of(cls, view: EstimateView, record: AdviceRecord) -> "NextSteps":
        corrected, correction = list[Row](), Recalibration(0.0, 1.0)
        if _is_corrected(record):
            corrected = view.tables.recalibrated(record.site, record.model).to_dicts()
        if corrected:
            correction = view.tables.recalibration(record.site, record.model, slope=None)
        sizes = view.tables.sample_size(site=record.site, model=record.model).to_dicts()
        after, planned = ({metric_key(row): row for row in rows} for rows in (corrected, sizes))
        return cls(record, after, planned, correction)


def _is_corrected(record: AdviceRecord) -> bool:
    return record.advice.action == "recalibrate" or record.advice is Advice.NOT_MENDED


def _can_be_planned(view: EstimateView, record: AdviceRecord) -> bool:
    """Not on figures that are in doubt, or that describe a few patients."""
    grounds = record.grounds
    is_sound = not (grounds.is_refused or grounds.has_slip) and grounds.fewest >= constants.MIN_IN_CLASS
    return is_sound and view.is_ample(record.site, record.model)


def next_steps(view: EstimateView, first: Sequence[tuple[str, str]]) -> list[NextSteps]:
    """For the `first` sites and models, and then for those that need most attention."""
    records = [record for record in view.wording.wholes if _can_be_planned(view, record)]
    records.sort(key=lambda record: (record.site, record.model) not in first)
    return [NextSteps.of(view, record) for record in records[:MOST_PLANNED]]


def recalibration(view: EstimateView, steps: Sequence[NextSteps]) -> Iterator[Block]:
    corrected = [each for each in steps if each.corrected]
    if corrected:
        yield Text(
            "Recalibration moves a model's risks to fit a site, and leaves the order of its patients as it is. Apply "
            "the formula to each prediction before comparing it with a threshold."
        )
        yield _corrections(view, corrected)
        yield _before_and_after(view, sites_first(corrected, lambda each: each.record.site)[:MOST_BEFORE_AND_AFTER])
    if left_out := sum(map(_is_corrected, view.wording.wholes)) - len(corrected):
        yield Text(
            f"Left out: {plural(left_out, 'correction')}, for want of room or because too few patients stand behind "
            "them. The run's own table of recalibration has all that can be fitted.",
            "note",
        )


def _corrections(view: EstimateView, steps: Sequence[NextSteps]) -> Table:
    def coefficient(row: Row) -> Cell:
        limits = "" if row["after_lower"] is None else f"{number(row['after_lower'])} to {number(row['after_upper'])}"
        return Cell(number(row["after"]), limits or "not fitted")

    rows = [
        [
            name_cell(view, each.record),
            Cell(each.correction.formula(), each.correction.formula("spreadsheet"), "formula"),
            *(coefficient(each.corrected[name]) for name in ("intercept", "slope")),
        ]
        for each in steps
    ]
    note = (
        "logit(p) is ln(p / (1 − p)). Each formula is given again for a spreadsheet, with the prediction in cell A2. "
        f"With each coefficient is its {as_percent(view.record.confidence_level)} interval. The slope stays at 1 "
        "unless the summary tells it well enough to be worth fitting."
    )
    return Table("Corrections", ["Site", "Formula", "Intercept", "Slope"], rows, 2, note)


def _before_and_after(view: EstimateView, steps: Sequence[NextSteps]) -> Table:
    thresholds = steps[0].record.thresholds[:MOST_THRESHOLDS]
    keys = [*CORRECTED, *(f"{name}@{cut!r}" for cut in thresholds for name in CORRECTED_AT_THRESHOLD)]
    metrics = [metric_named(key) for key in keys if all(key in each.corrected for each in steps)]
    rows: list[list[str | Cell]] = [
        [
            f"{metric.label}, per 100 patients" if metric.name in NET_BENEFITS else metric.label,
            *(_figure(view, each, metric, when) for each in steps for when in ("before", "after")),
        ]
        for metric in metrics
    ]
    names = (name_cell(view, each.record) for each in steps)
    spans = [(", ".join(filter(None, [name.text, name.detail])), 2) for name in names]
    note = "The figures afterwards are for future patients: they allow for the correction's being fitted to a summary."
    if unsplit := [each.record.site for each in steps if not each.record.grounds.is_split]:
        note += (
            f" At {listed(map(place, dict.fromkeys(unsplit)))}, all but calibration in the large assume that the model "
            "ranks patients as it does internally."
        )
    header = ["", *["As it stands", "Recalibrated"] * len(steps)]
    return Table("What to expect after recalibration", header, rows, note=note, spans=spans)


def _figure(view: EstimateView, steps: NextSteps, metric: Metric, when: str) -> Cell:
    """`when` is "before" or "after". A correction moves a threshold to another place among the patients."""
    row, correction, as_predicted = steps.corrected[metric.key], steps.correction, metric
    if metric.threshold is not None and when == "after":
        moved = expit((logit(np.array([metric.threshold]), np.inf) - correction.intercept) / correction.slope)
        as_predicted = replace(metric, threshold=float(moved[0]))
    if view.withholds(as_predicted, steps.record.site, steps.record.model):
        return HIDDEN
    if metric.name in NET_BENEFITS:
        figure = IntervalEstimate.in_row(row, when)
        return Cell(*with_limits(figure, gain_decimals(figure), 100))
    return Cell(measured(row[when], metric), span(row[f"{when}_lower"], row[f"{when}_upper"], metric))


def validation(view: EstimateView, steps: Sequence[NextSteps]) -> Iterator[Block]:
    def plan(record: AdviceRecord, sizes: dict[str, Row]) -> Plan:
        withheld = [key for key in sizes if view.withholds(metric_named(key), record.site, record.model)]
        return Plan(name_cell(view, record), sizes | dict.fromkeys(withheld), record.thresholds, judged_gains(record))

    left_out = "Left out are estimates that are refused, in doubt or of a few patients, and any for want of room."
    return validation_size(
        [plan(each.record, each.sizes) for each in steps],
        view.record.confidence_level,
        opening="A validation on the site's own rows would settle what a summary cannot.",
        subject="Site",
        note=left_out if len(steps) < len(view.estimates) else "",
    )
