"""What a table's counts say when taken together: its groups' sizes, and each count's denominator."""

from functools import lru_cache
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


@lru_cache(maxsize=2**10)
def _level_counts(heading: OutlineRow | None, group: int) -> list[int | None]:
    return [level.count(group) for level in levels_of(heading)]


@lru_cache(maxsize=2**10)
def _levels_fit(heading: OutlineRow | None, group: int, people: int) -> bool:
    return all(percent_fits(level, group, people) for level in levels_of(heading))


def level_total(heading: OutlineRow | None, group: int) -> int:
    return sum(filter(None, _level_counts(heading, group)))


def own_total(heading: OutlineRow | None, group: int) -> int | None:
    """The sum of a heading's levels, if their percentages are of that sum."""
    total = level_total(heading, group)
    return total if total and _levels_fit(heading, group, total) else None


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
    levels, total = levels_of(heading), level_total(heading, at)
    if heading is None or not size or total <= size or (percent_fits(levels[0], at, size) is None and not lone_counts):
        return None
    names = [read_label(level.label).text for level in levels]
    bands = [found[1] for name in names if (found := split_band(name)) and not found[0]]
    keys = set(map(key, names))
    if (len(bands) == len(names) and are_disjoint(bands)) or keys <= YES | NO or keys <= MALE | FEMALE:
        return f"the levels of {heading.label!r} add up to {total:,}, which exceeds the group's {size:,} people"
    return None


def denominators(row: OutlineRow, groups: list[ColumnGroup]) -> list[Denominators]:
    """For each group, all that the row's count may be out of."""
    places, sizes = range(len(groups)), [group.size or 0 for group in groups]
    totals = [at for at in places if is_overall(groups[at]) or (len(groups) > 2 and 0 < 2 * sizes[at] == sum(sizes))]
    parts = [at for at in places if at not in totals]
    # Levels whose percentages add up in one column hold everyone with a value in each.
    complete = any(own_total(row.parent, at) and row.parent and not row.parent.count(at) for at in places)
    known = [_with_a_value(row, at, sizes[at], complete=complete) for at in places]
    # Percentages may run across the row, or be of all the groups together.
    counts, summed = [row.count(at) or 0 for at in places], [level_total(row.parent, at) for at in places]
    sums = [sum(people[at] for at in parts) for people in (counts, known, sizes, summed)]
    across = {n for n in (*sums, *(counts[at] for at in totals)) if all(percent_fits(row, at, n) for at in parts)}
    gaps = _gaps_in_all_groups(row, sums[0], sizes[totals[0]] if totals else sum(sizes))
    return [
        Denominators(
            groups[at].size,
            (known[at] - gaps if at in totals and gaps < known[at] == sizes[at] else known[at]) or None,
            tuple(
                filter(
                    None,
                    (
                        *(across if parts[1:] or (parts and totals) else ()),
                        row.parent.count(at) if row.parent else None,
                    ),
                )
            ),
            gaps=gaps if at in parts and known[at] == sizes[at] else 0,
            answered=_answered(row.parent, at),
        )
        for at in places
    ]


def _with_a_value(row: OutlineRow, at: int, size: int, *, complete: bool) -> int:
    for owner in filter(None, (row, row.parent)):
        if (people := owner.people.get(at)) and people <= (size or people):
            return people
        if at in owner.missing and (gap := count_in(owner.missing[at])) is not None and gap < size:
            return size - gap
    if not complete or None in _level_counts(row.parent, at):
        return size
    of_group = _levels_fit(row.parent, at, size) and not own_total(row.parent, at)
    return size if of_group else min(level_total(row.parent, at) or size, size)


def _gaps_in_all_groups(row: OutlineRow, counted: int, total: int) -> int:
    """How many have no value, by a column `Missing` or a label's `(n = 194)`, which do not say in which group."""
    for owner in filter(None, (row, row.parent)):
        if None in owner.missing and (cell := owner.missing[None].cell) and (gap := cell.first):
            return round(gap.value if gap.whole else gap.value * total / 100)
        if (people := split_size(tidy(owner.label))[1]) and counted < people < total:
            return total - people
    return 0


def _answered(heading: OutlineRow | None, at: int) -> tuple[float, float]:
    """The share of people with a value, where a heading's bare percentages count the missing as a level."""
    if heading is None or at not in heading.missing or not (levels := levels_of(heading)):
        return 1, 1
    cells = [labelled.cell for labelled in (heading.missing[at], *(p for row in levels for p in row.cells[at][:1]))]
    numbers = [cell.first for cell in cells if cell and cell.first and not cell.second]
    low, high = sum(number.low for number in numbers), sum(number.high for number in numbers)
    if len(numbers) <= len(levels) or not low <= 100 <= high or high - numbers[0].high >= 100 or numbers[0].high > 99:
        return 1, 1
    return 1 - numbers[0].high / 100, 1 - max(numbers[0].low, 0) / 100
