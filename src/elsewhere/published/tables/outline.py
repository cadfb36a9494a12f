"""Arranges a table's lines into rows: which heading each stands under, and which lines only add to another."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from elsewhere.published.bands import split_band
from elsewhere.published.labels import (
    FEMALE,
    MALE,
    MISSING,
    NO,
    NUMERIC_HINTS,
    YES,
    key,
    read_label,
    whole_number,
)
from elsewhere.published.tables.cell_parsing import ParsedCell, read_cell
from elsewhere.published.tables.layout import COLUMN_INDENT, BodyLine, TableLayout

_SIZE_LABEL = re.compile(
    r"(?:total|all|overall)?(?:n|no|number|count|size)?(?:of)?(?:total|all)?"
    r"(?:patients|participants|subjects|people|persons|individuals|observations|admissions|samplesize|cohortsize)?"
)


MOST_LEVELS = 60


class LabelledCell(NamedTuple):
    """A cell, with the statistics that its own label names, and those that its column's heading names."""

    text: str
    cell: ParsedCell | None
    hints: frozenset[str]
    column_hints: frozenset[str]


@dataclass(eq=False)
class OutlineRow:
    """`cells` holds each group's cells, and `missing` each group's count of missing values (None: everyone's).

    `people` is how many of each group have a value, where the row says so.
    """

    label: str
    indent: int
    parent: "OutlineRow | None"
    cells: list[list[LabelledCell]]
    children: list["OutlineRow"] = field(default_factory=list)
    missing: dict[int | None, LabelledCell] = field(default_factory=dict)
    people: dict[int, int] = field(default_factory=dict)

    @property
    def has_figures(self) -> bool:
        return any(self.cells)

    @property
    def is_level(self) -> bool:
        """Whether the label can only name a kind of people, and no measurement."""
        return _is_bare_band(self.label) or key(read_label(self.label).text) in YES | NO | MALE | FEMALE

    def count(self, group: int) -> int | None:
        """The count that a group's cell starts with, if it can be one."""
        return next((count for found in self.cells[group] if (count := count_in(found)) is not None), None)


def count_in(labelled: LabelledCell) -> int | None:
    cell = labelled.cell
    if not cell or not cell.first or cell.pair or cell.plus_minus or labelled.hints & NUMERIC_HINTS:
        return None
    if not (cell.second or cell.out_of) and (labelled.hints or labelled.column_hints) & {"count", "percent"} == {
        "percent"
    }:
        return None
    return round(cell.first.value) if cell.first.whole and not cell.first.bound and cell.first.value >= 0 else None


def outline(layout: TableLayout) -> list[OutlineRow]:
    """The rows in their order. A line that counts the people sets its groups' sizes instead."""
    rows: list[OutlineRow] = []
    open_rows: list[OutlineRow] = []
    lines = layout.lines
    for at, line in enumerate(lines):
        label = read_label(line.label)
        cells = [
            [
                LabelledCell(text, _read(text, label.hints or hints, layout), label.hints, hints)
                for text, hints in entries
            ]
            for entries in line.entries or [[] for _ in layout.groups]
        ]
        last = rows[-1] if rows else None
        is_level = key(line.label) == "n" and any(key(other.label) == "y" for other in lines[max(at - 1, 0) : at + 2])
        if is_level:
            line.label = "No"
            cells = [[labelled._replace(hints=frozenset()) for labelled in found] for found in cells]
        elif any(cells) and _counts_the_people(line, rows, layout):
            _set_sizes(layout, cells)
            if last and not last.has_figures and _SIZE_LABEL.fullmatch(key(last.label)):
                open_rows.remove(rows.pop())
            continue
        if last and not label.parts and label.hints and not is_level:
            owner = _owner(line, last, statistic=True)
            for own, more in zip(owner.cells, cells, strict=True):
                own += more
        elif last and any(cells) and _counts_the_missing(line, last):
            owner = _owner(
                line, last, statistic=False, filled=_fills(last.parent, layout, cells) or _is_level(last, cells)
            )
            owner.missing |= {group: found[0] for group, found in enumerate(cells) if found}
            continue
        else:
            people = {
                g: c.people
                for g, found in enumerate(cells)
                for c in (p.cell for p in found)
                if c and c.people and not (c.first or c.pair)
            }
            cells = [[] if group in people else found for group, found in enumerate(cells)]
            while open_rows and _ends(open_rows[-1], line, any(cells), layout):
                open_rows.pop()
            owner = OutlineRow(line.label, line.indent, open_rows[-1] if open_rows else None, cells, people=people)
            if owner.parent:
                owner.parent.children.append(owner)
            rows += _split_levels(owner)
            open_rows.append(owner)
        variable = owner.parent if owner.parent and line.indent >= COLUMN_INDENT and label.parts else owner
        for group, text in line.missing.items():
            if cell := _read(text, frozenset(), layout):
                variable.missing[group] = LabelledCell(text, cell, frozenset(), frozenset())
    return rows


def _split_levels(row: OutlineRow) -> list[OutlineRow]:
    """`Sex, male/female` with `120/80` as a heading and two levels. Any other row stays as it is."""
    label = read_label(row.label)
    names = label.parts[-1].split("/") if label.parts else []
    keys, cells = set(map(key, names)), [labelled.cell for found in row.cells for labelled in found]
    are_levels = keys <= MALE | FEMALE | {"m", "f"} or keys <= YES | NO or any(c and c.two_levels for c in cells)
    if (
        not len(names) == len(keys) == 2
        or not are_levels
        or not cells
        or not all(cell and cell.out_of for cell in cells)
    ):
        return [row]
    percentages = label.hints == {"percent"} and not any(cell and cell.two_levels for cell in cells)
    hints = label.hints if percentages else frozenset({"count"})
    for side, name in enumerate(names):
        halves = [
            [p._replace(cell=ParsedCell(p.cell.out_of if side else p.cell.first), hints=hints) for p in found if p.cell]
            for found in row.cells
        ]
        row.children.append(OutlineRow(name.strip(), row.indent + 1, row, halves))
    row.label, row.cells = (
        ", ".join(label.parts[:-1]) or ("Sex" if keys <= MALE | FEMALE | {"m", "f"} else row.label),
        [[] for _ in row.cells],
    )
    return [row, *row.children]


def _is_level(last: OutlineRow, missing: list[list[LabelledCell]]) -> bool:
    """Whether a count of missing values is printed as one more of several levels, with its percentage."""
    cells = [labelled.cell for found in missing for labelled in found if labelled.cell]
    as_level = any(cell.second or (cell.first and not cell.first.whole) for cell in cells)
    return as_level and last.parent is not None and len(last.parent.children) > 1 and not _is_numeric(last)


def _is_numeric(row: OutlineRow) -> bool:
    labelled_cells = (labelled for found in row.cells for labelled in found)
    return any(p.hints & NUMERIC_HINTS or (p.cell and (p.cell.pair or p.cell.plus_minus)) for p in labelled_cells)


def _read(text: str, hints: frozenset[str], layout: TableLayout) -> ParsedCell | None:
    return read_cell(text, decimal_comma=layout.decimal_comma, spread_only="sd" in hints and "median" not in hints)


def _counts_the_people(line: BodyLine, rows: list[OutlineRow], layout: TableLayout) -> bool:
    label, last = read_label(line.label), rows[-1] if rows else None
    if label.hints & NUMERIC_HINTS:
        return False
    if key(label.text) == "no":
        return last is None
    if not _SIZE_LABEL.fullmatch(key(label.text)) or not (label.parts or "count" in label.hints):
        return False
    if label.parts:
        return True
    if last is None or _SIZE_LABEL.fullmatch(key(last.label)):
        return True
    unknown = all(group.size is None for group in layout.groups)
    return line.indent <= last.indent and (unknown or (last.has_figures and last.parent is None))


def _set_sizes(layout: TableLayout, cells: list[list[LabelledCell]]) -> None:
    for group, found in zip(layout.groups, cells, strict=True):
        if group.size is None and found and (cell := found[0].cell):
            digits = re.match(r"\d{1,3}(?:[.,]\d{3})+(?![\d.,])", found[0].text)
            if digits:
                group.size = whole_number(digits[0])
            elif cell.first is None:
                group.size = cell.people
            elif not (cell.first.bound or cell.first.percent) and cell.first.value.is_integer():
                group.size = round(cell.first.value) if cell.first.value >= 0 else None


def _counts_the_missing(line: BodyLine, last: OutlineRow) -> bool:
    """Python's tableone calls the missing values None, and then leaves its Missing column empty."""
    uncounted = line.missing.get(None) == "" and last.parent is not None and not last.parent.missing
    return key(read_label(line.label).text) in MISSING or (line.label == "None" and uncounted)


def _owner(line: BodyLine, last: OutlineRow, *, statistic: bool, filled: bool = False) -> OutlineRow:
    """The row that a line such as `Median` or `Unknown` belongs to: the one above it, or that one's heading."""
    if line.indent > last.indent or not last.has_figures or last.parent is None:
        return last
    if last.parent.indent < last.indent:
        return last if _is_numeric(last) else last.parent
    return last.parent if filled or (statistic and _is_bare_band(last.label)) else last


def _fills(heading: OutlineRow | None, layout: TableLayout, more: list[list[LabelledCell]] | None = None) -> bool:
    """Whether the rows under a heading, with its missing values, account for everyone."""
    if heading is None or not 0 < len(heading.children) <= MOST_LEVELS:
        return False
    filled = []
    for at, group in enumerate(layout.groups):
        extra = more[at][:1] if more else [heading.missing[at]] if at in heading.missing else []
        counts = [*(child.count(at) for child in heading.children), *map(count_in, extra)]
        if None not in counts and group.size:
            filled.append(sum(filter(None, counts)) == group.size)
    return bool(filled) and all(filled)


def _ends(row: OutlineRow, line: BodyLine, has_figures: bool, layout: TableLayout) -> bool:
    """Whether `line` lies outside `row`. Where indents are lost, a heading holds until its levels add up."""
    if line.indent != row.indent:
        return line.indent < row.indent
    if row.children and row.children[0].indent > row.indent:
        return True
    if row.has_figures:
        return not (has_figures and _is_bare_band(line.label) and not _is_bare_band(row.label))
    return not has_figures or (_fills(row, layout) and not _may_be_zero(line))


def _is_bare_band(label: str) -> bool:
    band = split_band(read_label(label).text)
    return bool(band and not band[0])


def _may_be_zero(line: BodyLine) -> bool:
    cells = [read_cell(entry.text) for entries in line.entries for entry in entries]
    return any(cell and cell.first and cell.first.low <= 0 <= cell.first.high for cell in cells)
