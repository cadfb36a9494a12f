"""The section of both reports on how large a validation must be, and on whether it could change the choice."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from elsewhere import constants
from elsewhere.display import as_percent
from elsewhere.metrics.registry import metric_named
from elsewhere.report.advice import Usefulness
from elsewhere.report.page import Block, Cell, Table, Text
from elsewhere.report.wording import HIDDEN, NOT_APPLICABLE_CELL, NOT_JUDGED_CELL

MOST_THRESHOLDS = 2
Row = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """One line of the table. `sizes` are rows of `sample_size` by `metric_key`, and `gains` are at those of the
    `thresholds` that were judged. None stands for one that is withheld."""

    name: Cell
    sizes: Mapping[str, Row | None]
    thresholds: Sequence[float]
    gains: Mapping[float, Usefulness | None]


def metric_key(row: Row) -> str:
    return str(row["metric"] if row["threshold"] is None else f"{row['metric']}@{row['threshold']!r}")


def validation_size(
    plans: Sequence[Plan], confidence_level: float, *, opening: str, subject: str, note: str = ""
) -> Iterator[Block]:
    """The `opening` sentence says what a validation is for, and `subject` heads the plans' names."""
    if not plans:
        return
    thresholds = max((plan.thresholds for plan in plans), key=len)[:MOST_THRESHOLDS]
    known = {key: metric_named(key) for plan in plans for key in plan.sizes}
    metrics = {key: metric for key, metric in known.items() if metric.threshold in (None, *thresholds)}
    rows: list[list[str | Cell]] = [
        [plan.name, *(_size(plan, key) for key in metrics), *(_chance(plan, threshold) for threshold in thresholds)]
        for plan in plans
    ]
    said = (
        f"{opening} The table gives the patients that it needs to measure each figure closely, with the cases to "
        "expect among them. A study needs the largest."
    )
    if thresholds:
        said += (
            " The chance that the model, as it stands, is not the best choice is the chance that treating everyone or "
            "no one does at least as well. Near 0% or 100%, a validation is unlikely to change that choice."
        )
    yield Text(said)
    widths = (
        f"Closely means a {as_percent(confidence_level)} interval that is {constants.AUROC_WIDTH:g} wide for the AUROC"
    )
    if len(metrics) > 1:
        widths += (
            f", {constants.SLOPE_WIDTH:g} for the slope and {constants.RATIO_WIDTH:.0%} of calibration in the large"
        )
    if thresholds:
        widths += f", and {constants.BENEFIT_WIDTH:.0%} of the outcome rate for net benefit"
    widths += "."
    if any(_is_assumed(row) for plan in plans for row in plan.sizes.values() if row):
        widths += " † Rests on an assumed outcome rate, or on the internal rows' censoring."
    header = [subject, *(metric.label for metric in metrics.values()), *(f"At {as_percent(t)}" for t in thresholds)]
    spans = [("Patients needed for", len(metrics))]
    if thresholds:
        spans.append(("Chance that it is not best", len(thresholds)))
    yield Table("The size of a validation", header, rows, note=f"{widths} {note}".strip(), spans=spans)


def _is_assumed(row: Row) -> bool:
    return row.get("basis") == "assumed"


def _size(plan: Plan, key: str) -> str | Cell:
    if key not in plan.sizes:
        return NOT_APPLICABLE_CELL
    if (row := plan.sizes[key]) is None:
        return HIDDEN
    if row["patients"] is None:
        return "–"
    return Cell(f"{row['patients']:,}{'†' if _is_assumed(row) else ''}", f"{row['cases']:,} cases")


def _chance(plan: Plan, threshold: float) -> str | Cell:
    if threshold not in plan.gains:
        return NOT_JUDGED_CELL
    if (gain := plan.gains[threshold]) is None:
        return HIDDEN
    if (chance := gain.chance_not_best) is None:
        return "–"
    return "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"
