"""What a table's counts say when taken together: its groups' sizes, and each count's denominator."""

from functools import cached_property
from math import ceil, floor

from elsewhere.published.bands import are_disjoint, split_band
from elsewhere.published.labels import FEMALE, MALE, NO, YES, key, read_label, split_size, tidy
from elsewhere.published.tables.headings import ColumnGroup
from elsewhere.published.tables.outcome_groups import is_overall
from elsewhere.published.tables.outline import MOST_LEVELS, OutlineRow, count_in
from elsewhere.published.tables.shares import Denominators, count_and_percent, fits


def percent_fits(row: OutlineRow, group: int, people: int | None) -> bool | None:
    """Whether a cell's percentage is of so many people. None if it has no count and percentage."""
    for labelled in row.cells[group]:
        count, percent = count_and_percent(labelled.cell, people) if labelled.cell else (None, None)
        if count and percent and count.whole and not count.bound:
            return fits(count.value, people, percent, loosely=True)
    return None


def levels_of(heading: OutlineRow | None) -> list[OutlineRow]:
    """The rows under a heading, if they are few and many enough to be one variable's levels."""
    if heading is None or len(heading.children) > MOST_LEVELS:
        return []
    levels = [child for child in heading.children if child.has_figures]
    return levels if len(levels) > 1 else []


def own_total(heading: OutlineRow | None, group: int) -> int | None:
    """The sum of a heading's levels, if their percentages are of that sum."""
    levels = levels_of(heading)
    total = sum(level.count(group) or 0 for level in levels)
    return total if total and all(percent_fits(level, group, total) for level in levels) else None


def infer_size(groups: list[ColumnGroup], at: int, rows: list[OutlineRow], notes: list[str]) -> int | None:
    """A size that no heading gives: from the title, the denominators of n/N, or the sums of levels."""
    titled = {size for note in notes if (size := split_size(tidy(note))[1])}
    if len(titled) == 1 and (is_overall(groups[at]) or len(groups) == 1):
        return titled.pop()
    cells = (labelled.cell for row in rows for labelled in row.cells[at])
    totals = [round(cell.out_of.value) for cell in cells if cell and cell.out_of and cell.out_of.whole]
    return max(filter(None, (*totals, *(own_total(row, at) for row in rows))), default=None) or _only_size(rows, at)


def _only_size(rows: list[OutlineRow], at: int) -> int | None:
    """The one number of people, if there is only one, of whom each percentage can be."""
    cells = (p.cell for row in rows for p in row.cells[at] if p.cell and p.cell.second and count_in(p))
    pairs = [(cell.first.value, cell.second) for cell in cells if cell.first and cell.second and cell.second.low > 0]
    least = max((ceil(100 * count / percent.high) for count, percent in pairs), default=0)
    most = min((floor(100 * count / percent.low) for count, percent in pairs), default=-1)
    return least if least == most and len(pairs) > 1 else None


def excess(heading: OutlineRow | None, at: int, size: int | None, *, lone_counts: bool) -> str | None:
    """Why rows that can only be levels of one variable cannot all be right."""
    levels = levels_of(heading)
    total = sum(level.count(at) or 0 for level in levels)
    if heading is None or not size or total <= size or (percent_fits(levels[0], at, size) is None and not lone_counts):
        return None
    names = [read_label(level.label).text for level in levels]
    bands = [found[1] for name in names if (found := split_band(name)) and not found[0]]
    keys = set(map(key, names))
    if (len(bands) == len(names) and are_disjoint(bands)) or keys <= YES | NO or keys <= MALE | FEMALE:
        return f"the levels of {heading.label!r} add up to {total:,}, which exceeds the group's {size:,} people"
    return None


class RowCounts:
    """One row's counts across all of a table's groups."""

    def __init__(self, row: OutlineRow, groups: list[ColumnGroup]) -> None:
        self.row, self.groups = row, groups

    def denominators(self, at: int, peers: list[int]) -> Denominators:
        """`peers` are the groups of the same site."""
        row, size = self.row, self.groups[at].size
        rest = [percent_fits(row, place, self.groups[place].size) for place in peers if place != at]
        others = (*self._row_totals, row.parent.count(at) if row.parent else None)
        return Denominators(
            size,
            self._with_a_value(at, size),
            tuple(filter(None, others)),
            rest_fit=True in rest and False not in rest,
            answered=self._answered(at),
        )

    def _with_a_value(self, at: int, size: int | None) -> int | None:
        row, places = self.row, (at, None) if is_overall(self.groups[at]) else (at,)
        for owner in filter(None, (row, row.parent)):
            if (people := owner.people.get(at)) and people <= (size or people):
                return people
            for gap in (count_in(owner.missing[place]) for place in places if place in owner.missing):
                if size and gap is not None and gap < size:
                    return size - gap
        total = own_total(row.parent, at) if row.parent and not row.parent.count(at) else None
        return total if total and size and total < size else size

    def _answered(self, at: int) -> tuple[float, float]:
        """The share of people with a value, where a heading's bare percentages count the missing as a level."""
        heading = self.row.parent
        if heading is None or at not in heading.missing or not (levels := levels_of(heading)):
            return 1, 1
        cells = [labelled.cell for labelled in (heading.missing[at], *(p for row in levels for p in row.cells[at][:1]))]
        numbers = [cell.first for cell in cells if cell and cell.first and not cell.second]
        low, high = sum(number.low for number in numbers), sum(number.high for number in numbers)
        if (
            len(numbers) <= len(levels)
            or not low <= 100 <= high
            or high - numbers[0].high >= 100
            or numbers[0].high > 99
        ):
            return 1, 1
        return 1 - numbers[0].high / 100, 1 - max(numbers[0].low, 0) / 100

    @cached_property
    def _row_totals(self) -> list[int]:
        """The row's own total, if its percentages run across the groups and not down them."""
        counts = {at: count for at in range(len(self.groups)) if (count := self.row.count(at)) is not None}
        parts = [at for at in counts if not is_overall(self.groups[at])]
        totals = {sum(counts[at] for at in parts), *(count for at, count in counts.items() if at not in parts)}
        return [n for n in totals if len(counts) > 1 and parts and all(percent_fits(self.row, at, n) for at in parts)]
