"""Arranges a table's lines into rows: which heading each stands under, and which lines only add to another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from elsewhere.published.bands import split_band
from elsewhere.published.labels import (
    FEMALE,
    MALE,
    MISSING,
    NO,
    NUMERIC_HINTS,
    SIZE,
    YES,
    key,
    read_label,
    tidy,
    whole_number,
)
from elsewhere.published.tables.cell_parsing import ParsedCell, read_cell, shape_of
from elsewhere.published.tables.layout import COLUMN_INDENT, BodyLine, CellText, TableLayout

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
    beside_yes = {id(line) for pair in pairwise(layout.lines) for line in pair if "y" in (key(p.label) for p in pair)}
    for line in _uncrammed(layout):
        label = read_label(line.label)
        cells = [
            [
                LabelledCell(text, _read(text, label.hints or hints, layout), label.hints, hints)
                for text, hints in entries
            ]
            for entries in line.entries or [[] for _ in layout.groups]
        ]
        last = rows[-1] if rows else None
        is_level = key(line.label) == "n" and id(line) in beside_yes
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
            # Straight under a heading, a line N that counts most of a group is of the people with a value.
            leads = label.hints == {"count"} and not owner.has_figures and line.indent < COLUMN_INDENT
            for at, (more, size) in enumerate(zip(cells, (group.size for group in layout.groups), strict=True)):
                if leads and more and size and size / 2 < (counted := count_in(more[0]) or 0) <= size:
                    owner.people[at] = counted
                else:
                    owner.cells[at] += more
        elif last and any(cells) and key(label.text) in MISSING:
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
            if last and not line.label and sum(row.count(0) or 0 for row in (last, owner)) == layout.groups[0].size:
                last.label = ""  # The two rows are levels whose names are lost, so the first may be the no.
            if owner.parent:
                owner.parent.children.append(owner)
            rows.append(owner)
            open_rows.append(owner)
        variable = owner.parent if owner.parent and line.indent >= COLUMN_INDENT and label.parts else owner
        for group, text in line.missing.items():
            if cell := _read(text, frozenset(), layout):
                variable.missing[group] = LabelledCell(text, cell, frozenset(), frozenset())
    return rows


def _uncrammed(layout: TableLayout) -> Iterator[BodyLine]:
    """The lines, with one such as `Sex, male/female` and `120/80` as a heading and its levels."""
    for line in layout.lines:
        label = read_label(line.label)
        names = [name.strip() for name in label.parts[-1].split("/")] if label.parts else []
        cells = [[(_levels_in(text), hints) for text, hints in entries] for entries in line.entries]
        parts = [texts for found in cells for texts, _ in found]
        shapes, keys = {shape_of(text) for texts in parts for text in texts}, set(map(key, names))
        sexes, sizes = keys <= MALE | FEMALE | {"m", "f"}, [group.size for group in layout.groups]
        fills = sizes == [sum(map(whole_number, texts)) for texts in parts]
        alike = len(keys) > 1 and len(shapes) == 1 and None not in shapes and {len(p) for p in parts} == {len(names)}
        if not alike or not (sexes or keys <= YES | NO or len(names) > 2 or shapes != {"#"} or fills):
            yield line
            continue
        heading = ", ".join(label.parts[:-1]) or ("Sex" if sexes else line.label)
        yield BodyLine(heading, line.indent, missing=line.missing)
        said = label.hints if label.hints == {"percent"} or shapes != {"#"} else frozenset({"count"})
        for at, name in enumerate(names):
            yield BodyLine(
                name, line.indent + 1, [[CellText(texts[at], said) for texts, _ in found] for found in cells]
            )


def _levels_in(text: str) -> list[str]:
    """`85/73 (53.8/46.2)` as `85 (53.8)` and `73 (46.2)`."""
    counts, bracket, rest = text.partition("(")
    if bracket and counts.count("/") == rest.count("/") > 0:
        return [f"{a} ({b})" for a, b in zip(counts.split("/"), rest.rstrip(") ").split("/"), strict=True)]
    return text.split("/")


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
    if label.hints & NUMERIC_HINTS or SIZE.fullmatch(tidy(line.label)):
        return not label.hints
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
            elif not (cell.first.bound or cell.first.percent) and cell.first.value >= 0:
                group.size = round(cell.first.value)  # A survey's weights add up to a number that is not whole.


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
        is_measured = row.parent is None or _is_numeric(row) or row.count(0) is None
        return not (has_figures and is_measured and _is_bare_band(line.label) and not _is_bare_band(row.label))
    return not has_figures or (_fills(row, layout) and not _may_be_zero(line))


def _is_bare_band(label: str) -> bool:
    band = split_band(read_label(label).text)
    return bool(band and not band[0])


def _may_be_zero(line: BodyLine) -> bool:
    cells = [read_cell(entry.text) for entries in line.entries for entry in entries]
    return any(cell and cell.first and cell.first.low <= 0 <= cell.first.high for cell in cells)
