"""Figures, lists and terms of art as a reader meets them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import floor, isfinite, log10
from pathlib import Path
from typing import TypeVar

from elsewhere.metrics.registry import Metric, reported
from elsewhere.report.page import Cell, Table
from elsewhere.report.withholding import WITHHELD, any_small

Item = TypeVar("Item")
WHO = {"all": "everyone", "cases": "cases", "non_cases": "non-cases"}
HIDDEN = Cell(WITHHELD, mark="quiet")
NOT_APPLICABLE = "not applicable"
NOT_APPLICABLE_CELL = Cell(NOT_APPLICABLE, mark="quiet")
NOT_JUDGED_CELL = Cell("not judged", mark="quiet")
NET_BENEFIT = (
    "Net benefit counts the cases that are treated, less the non-cases that are, weighted by the odds of the threshold."
)
MEANINGS = {
    "auroc": "AUROC is the chance that a case gets a higher risk than a non-case: 0.5 is a coin toss, 1 is perfect.",
    "calibration_in_the_large": "Calibration in the large is the mean predicted risk divided by the observed risk.",
    "scaled_brier_observed": "The Brier skill score is 1 if perfect, and 0 for giving everyone the observed risk.",
}
AT_A_SCORE = ("sensitivity", "specificity")  # They follow the AUROC of a points score.


def number(value: float | None, decimals: int = 3, *, signed: bool = False) -> str:
    if value is None or not isfinite(value):
        return "–"
    sign = "+" if signed else "-"
    return f"{value:{sign}z,.{decimals}f}".replace("-", "−")


def measured(value: float | None, metric: Metric) -> str:
    """Three decimals, or more for the errors and risks of a rare outcome."""
    if value is not None and 0 < value < 0.1 and metric.range[0] == 0:
        return number(value, min(2 - floor(log10(value)), 6))
    return number(value)


def span(lower: float | None, upper: float | None, metric: Metric) -> str:
    return "" if lower is None or upper is None else f"{measured(lower, metric)} to {measured(upper, metric)}"


def percent(share: float) -> str:
    return f"{share:.1%}" if share == 0 or share >= 0.01 else f"{100 * share:.2g}%"


def share_up_to(share: float) -> str:
    """A round bound, for a share that is one patient's."""
    return next(f"≤ {bound:g}%" for bound in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100) if 100 * share <= bound + 1e-9)


def count(people: float, min_cell: int) -> str:
    return f"fewer than {min_cell}" if 0 < people < min_cell else f"{people:,.0f}"


def total(cases: float, non_cases: float, min_cell: int) -> str:
    """The number of patients, unless it would leave little doubt about a small class."""
    if any_small(cases, non_cases, min_cell=min_cell):
        return count(cases + non_cases, 2 * min_cell)
    return f"{cases + non_cases:,.0f}"


def counts_row(cases: float, non_cases: float, min_cell: int, about: str = "") -> list[str | Cell]:
    """Patients, cases, non-cases and the outcome rate."""
    size = cases + non_cases
    if any_small(cases, non_cases, min_cell=min_cell):
        classes = (count(people, min_cell) if people < min_cell else HIDDEN for people in (cases, non_cases))
        return [total(cases, non_cases, min_cell), *classes, HIDDEN]
    return [f"{size:,.0f}", f"{about}{cases:,.0f}", f"{about}{non_cases:,.0f}", percent(cases / size)]


def counts_table(rows: Sequence[Sequence[str | Cell]], note: str, *more_columns: str) -> Table:
    """Each row is a name, a `counts_row` and any more cells."""
    header = ["", "Patients", "Cases", "Non-cases", "Outcome rate", *more_columns]
    return Table("Patients and outcomes (TRIPOD+AI 20a and 21)", header, rows, note=note)


def cut_short(rows: int, most: int) -> str:
    """A sentence for a table's note, if only the first `most` of its `rows` are shown."""
    return f" These are the first {most} of {rows:,} rows." if rows > most else ""


def plural(amount: int, noun: str) -> str:
    return f"1 {noun}" if amount == 1 else f"{amount:,} {noun}s"


def named_or_counted(names: Sequence[str], noun: str) -> str:
    return names[0] if len(names) == 1 else plural(len(names), noun)


def listed(names: Iterable[str], most: int = 6) -> str:
    found = list(names)
    if len(found) > most:
        found[most - 1 :] = [f"{len(found) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(found[:-1]), *found[-1:]]))


def place(site: str) -> str:
    """A site's name in a sentence. A summary that was given none is called "site"."""
    return "the site" if site == "site" else site


def by_horizon(horizon: float, time: str) -> str:
    """It follows "the outcome" or "the risk". `time` names the follow-up's column."""
    return f" by the horizon, a follow-up of {horizon:g} as counted in “{time}”"


def file_name(source: str) -> str:
    """Without the folders, which are no reader's business."""
    return "A table in memory" if source == "the data" else Path(source).name


def batches(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def sites_first(items: Sequence[Item], site: Callable[[Item], str]) -> list[Item]:
    """In their order, except that each site's first comes before any site's second."""
    sites = list(map(site, items))
    return [items[at] for at in sorted(range(len(items)), key=lambda at: sites.index(sites[at]) < at)]


def leading(metrics: Sequence[Metric]) -> list[Metric]:
    """The three that a page draws and puts in words."""
    return sorted(
        reported(metrics), key=lambda m: (m.name not in MEANINGS, m.name not in AT_A_SCORE or not m.in_points)
    )[:3]


def meanings(metrics: Iterable[Metric]) -> str:
    return " ".join(MEANINGS[metric.name] for metric in metrics if metric.name in MEANINGS)


def privacy(min_cell: int) -> str:
    if min_cell <= 1:
        return "Small counts were not withheld from this page. Check it before you pass it on."
    return (
        f"This page holds no patient's row. Counts from 1 to {min_cell - 1} are withheld, with the figures beside "
        f"them that would give them back and those that describe so few patients. Curves move in steps of at least "
        f"{min_cell} patients."
    )
