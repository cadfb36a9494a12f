"""An estimate's sections on recalibration, and on the size of a real validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from elsewhere import constants
from elsewhere.metrics.recalibration import Recalibration
from elsewhere.metrics.registry import Metric, metric_named
from elsewhere.report.advice import Advice
from elsewhere.report.advice_wording import judged_gains
from elsewhere.report.estimate_view import EstimateView
from elsewhere.report.page import Block, Cell, Table, Text
from elsewhere.report.records import AdviceRecord
from elsewhere.report.validation_size import MOST_THRESHOLDS, Plan, Row, metric_key, validation_size
from elsewhere.report.wording import HIDDEN, measured, number, place, span
from elsewhere.weighting.logistic import expit, logit

MOST_PLANNED, MOST_CORRECTED_IN_FULL = 12, 3
CORRECTED = ("calibration_in_the_large", "calibration_slope", "scaled_brier_observed")
CORRECTED_AT_THRESHOLD = ("sensitivity", "specificity", "net_benefit", "net_benefit_over_all")


@dataclass(frozen=True)
class NextSteps:
    """One model's rows of `recalibrated` and of `sample_size` at one site, by the keys of their metrics. The first are
    there only if its risks are to be corrected."""

    record: AdviceRecord
    corrected: dict[str, Row]
    sizes: dict[str, Row]

    @classmethod
    def of(cls, view: EstimateView, record: AdviceRecord) -> "NextSteps":
        corrected: list[Row] = []
        if _is_corrected(record):
            corrected = view.tables.recalibrated(record.site, record.model).to_dicts()
        sizes = view.tables.sample_size(site=record.site, model=record.model).to_dicts()
        return cls(record, {metric_key(row): row for row in corrected}, {metric_key(row): row for row in sizes})

    @property
    def correction(self) -> Recalibration:
        return Recalibration(self.corrected["intercept"]["after"], self.corrected["slope"]["after"])


def _is_corrected(record: AdviceRecord) -> bool:
    return record.advice.action == "recalibrate" or record.advice is Advice.NOT_MENDED


def _can_be_planned(view: EstimateView, record: AdviceRecord) -> bool:
    """Not on figures that are in doubt, or that describe a few patients."""
    is_sound = record.advice not in (Advice.REFUSED, Advice.SLIP) and record.grounds.fewest >= constants.MIN_IN_CLASS
    return is_sound and view.is_ample(record.site, record.model)


def next_steps(view: EstimateView, first: Sequence[tuple[str, str]]) -> list[NextSteps]:
    """For the `first` sites and models, and then for those that need most attention."""
    records = [record for record in view.wording.wholes if _can_be_planned(view, record)]
    records.sort(key=lambda record: (record.site, record.model) not in first)
    return [NextSteps.of(view, record) for record in records[:MOST_PLANNED]]


def _name(view: EstimateView, record: AdviceRecord) -> Cell:
    return Cell(record.site, view.labels(record.model) if len(view.models) > 1 else "")


def recalibration(view: EstimateView, steps: Sequence[NextSteps]) -> Iterator[Block]:
    corrected = [each for each in steps if each.corrected]
    left_out = sum(map(_is_corrected, view.wording.wholes)) - len(corrected)
    if corrected:
        yield Text(
            "Recalibration moves a model's risks to fit a site, and leaves the order of its patients as it is. Apply "
            "the formula to each prediction before comparing it with a threshold. In it, logit(p) is ln(p / (1 − p))."
        )
        yield _corrections(view, corrected)
    for each in corrected[:MOST_CORRECTED_IN_FULL]:
        subject = f"{view.labels(each.record.model)} at {place(each.record.site)}"
        yield Text(f"The formula for {subject}", "heading")
        yield Text(each.correction.formula(), "formula")
        yield Text("In a spreadsheet, with the prediction in cell A2:", "note")
        yield Text(each.correction.formula("spreadsheet"), "formula")
        yield _before_and_after(view, each, subject)
    if left_out:
        yield Text(
            f"{left_out:,} of the corrections that are advised are left out, for room or because they would describe a "
            "few patients. The run's own table of recalibration has those that can be fitted.",
            "note",
        )


def _corrections(view: EstimateView, steps: Sequence[NextSteps]) -> Table:
    def coefficient(row: Row) -> Cell:
        limits = "" if row["after_lower"] is None else f"{number(row['after_lower'])} to {number(row['after_upper'])}"
        return Cell(number(row["after"]), limits or "not fitted")

    rows = [
        [_name(view, s.record), *(coefficient(s.corrected[name]) for name in ("intercept", "slope"))] for s in steps
    ]
    note = (
        f"The corrected log odds are the intercept, plus the slope times the model's log odds. With each is its "
        f"{view.record.confidence_level * 100:g}% interval. The slope stays at 1 unless the summary tells it well "
        "enough to be worth fitting."
    )
    return Table("Corrections", ["Site", "Intercept", "Slope"], rows, note=note)


def _before_and_after(view: EstimateView, steps: NextSteps, subject: str) -> Table:
    record, correction = steps.record, steps.correction

    def cell(row: Row, when: str, metric: Metric) -> Cell:
        as_predicted = metric
        if metric.threshold is not None and when == "after":  # The correction moves the threshold among the patients.
            moved = expit((logit(np.array([metric.threshold]), np.inf) - correction.intercept) / correction.slope)
            as_predicted = replace(metric, threshold=float(moved[0]))
        if view.withholds(as_predicted, record.site, record.model):
            return HIDDEN
        return Cell(measured(row[when], metric), span(row[f"{when}_lower"], row[f"{when}_upper"], metric))

    keys = [
        *CORRECTED,
        *(f"{n}@{cut!r}" for cut in record.thresholds[:MOST_THRESHOLDS] for n in CORRECTED_AT_THRESHOLD),
    ]
    metrics = {key: metric_named(key) for key in keys if key in steps.corrected}
    rows: list[list[str | Cell]] = [
        [metric.label, *(cell(steps.corrected[key], when, metric) for when in ("before", "after"))]
        for key, metric in metrics.items()
    ]
    note = (
        "The figures afterwards are for future patients: they allow for the correction's being fitted to this summary."
    )
    if not record.grounds.is_split:
        note += " All but calibration in the large assume that the model ranks patients as it does internally."
    return Table(f"What to expect of {subject}", ["", "As it stands", "After recalibration"], rows, note=note)


def validation(view: EstimateView, steps: Sequence[NextSteps]) -> Iterator[Block]:
    def plan(record: AdviceRecord, sizes: dict[str, Row]) -> Plan:
        withheld = [key for key in sizes if view.withholds(metric_named(key), record.site, record.model)]
        return Plan(_name(view, record), sizes | dict.fromkeys(withheld), record.thresholds, judged_gains(record))

    left_out = "Left out are estimates that are refused, in doubt or of a few patients, and any for want of room."
    return validation_size(
        [plan(each.record, each.sizes) for each in steps],
        view.record.confidence_level,
        opening="A validation on the site's own rows would settle what a summary cannot.",
        subject="Site",
        note=left_out if len(steps) < len(view.estimates) else "",
    )
