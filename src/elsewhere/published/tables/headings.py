"""Reads the headings over a table's figures, and gathers its columns into groups of people."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from elsewhere.published.labels import MISSING, key, read_label, split_size, tidy
from elsewhere.published.tables.cell_parsing import is_blank, is_figure, is_p_value, read_cell, shape_of
from elsewhere.published.tables.standard_grid import LABEL_HEADINGS, TESTS, GridRows

MOST_CODES = 9  # A larger number under a heading is its size, and no code for a group.
SECONDS = frozenset({"percent", "sd", "se", "iqr", "range", "ci"})


@dataclass
class ColumnGroup:
    """The people whom some adjacent columns describe. `path` holds their headings from the top down."""

    path: tuple[str, ...]
    size: int | None
    columns: dict[int, frozenset[str]]
    missing_column: int | None = None

    @property
    def name(self) -> str:
        return ", ".join(self.path)


def find_groups(header: GridRows, body: GridRows, labels: int) -> tuple[list[ColumnGroup], int | None]:
    """The groups, and the column that counts missing values over all of them."""
    groups: list[ColumnGroup] = []
    missing_column, last = None, None
    # A heading that spans the groups may start over the column of levels.
    stack = [tidy(row[labels - 1]) if labels > 1 and row is not header[-1] else "" for row in header]
    stack = ["" if LABEL_HEADINGS.fullmatch(key(text)) else text for text in stack]
    for at in range(labels, len(body[0])):
        own = [tidy(row[at]) for row in header]
        # A merged heading stands in its first column only, and holds until a heading above it or beside it changes.
        changed = next((depth for depth, text in enumerate(own) if text and text != stack[depth]), len(own))
        stack = stack[:changed] + own[changed:]
        cells = [row[at] for row in body if not is_blank(row[at])]
        path, size, hints = _read_heading(stack)
        leaf = next((text for text in reversed(stack) if text), "")
        if is_test(leaf) or not any(cell.strip() == "±" or is_figure(cell) for cell in cells):
            continue
        previous: ColumnGroup | None = groups[-1] if groups and last == at - 1 else None
        if size is None and path and key(path[-1]) in MISSING:
            if previous and path[:-1] == previous.path:
                previous.missing_column = at
            else:
                missing_column = at
        elif not any(own) and groups:
            if previous and _is_half(body, at - 1):
                previous.columns[at] = frozenset()
            elif header:
                continue
            else:
                groups.append(ColumnGroup((), None, {at: hints}))
        elif previous and _continues(previous, path, size, hints, changed == len(own) and _is_half(body, at - 1)):
            previous.columns[at] = hints
            previous.size = previous.size or size
        else:
            groups.append(ColumnGroup(path, size, {at: hints}))
        last = at
    single = [at for group in groups if len(group.columns) == 1 for at in group.columns]
    unlike = set(single) - like_groups(body, single) if len(single) > 2 else set()
    sized = sum(group.size is not None for group in groups) > 1
    groups = [group for group in groups if not _is_aside(group, body, unlike, sized)] or groups
    if sum(not group.path for group in groups) > 1:
        groups = [replace(group, path=group.path or (f"column {at + 1}",)) for at, group in enumerate(groups)]
    return groups, missing_column


def is_test(heading: str) -> bool:
    return any(TESTS.fullmatch(key(text)) for text in (heading, heading.partition("(")[0]))


def like_groups(body: GridRows, columns: Sequence[int]) -> set[int]:
    """Those of `columns` that mostly have the shape which two of them share in each row, and hold no p-values."""
    alike, judged = Counter[int](), 0
    for row in body:
        shapes = Counter(filter(None, (shape_of(row[at]) for at in columns if not is_p_value(row[at]))))
        if usual := max((shape for shape, times in shapes.items() if times > 1), key=len, default=None):
            judged += 1
            withheld = {at for at in columns if (cell := row[at].strip()) and (is_blank(cell) or cell[0] in "<≤")}
            alike.update(at for at in columns if at in withheld or shape_of(row[at]) == usual)
    tests = {at for at in columns if all(is_p_value(row[at]) or is_blank(row[at]) for row in body)}
    return {at for at in columns if 4 * alike[at] >= 3 * judged} - tests


def _is_aside(group: ColumnGroup, body: GridRows, unlike: set[int], others_sized: bool) -> bool:
    """Whether a column holds something other than a group: the numbers observed, or a test that we do not know."""
    if group.size is not None or len(group.columns) > 1:
        return False
    [(at, hints)] = group.columns.items()
    lone = all(shape_of(row[at]) in ("#", None) for row in body)
    return at in unlike or (not group.path and hints == {"count"}) or (others_sized and lone)


def _read_heading(stack: list[str]) -> tuple[tuple[str, ...], int | None, frozenset[str]]:
    path, size, hints = list[str](), None, frozenset[str]()
    for text in filter(None, stack):
        name, found = split_size(text)
        cell = (
            read_cell(name) if found is None and path and not re.match("(?:Stratified|Grouped) by", path[-1]) else None
        )
        if cell and cell.first and cell.first.whole and cell.first.value > (1 if cell.second else MOST_CODES):
            name, found = "", round(cell.first.value)
        elif found is None and (bracketed := re.fullmatch(r"(.*\D) ?\((\d[\d, ]{0,12})\)", name)):
            name, found = split_size(f"{bracketed[1]} n={bracketed[2]}")
        if found is not None:
            name = re.sub(r"[,;(]? ?\(?[\d.,]+ ?%\)*", "", name)
        label = read_label(name)
        size, hints = size if found is None else found, label.hints or hints
        if label.parts and key(label.text) not in ("value", "values") and label.text not in path:
            path.append(label.text)
    return tuple(path), size, hints


def _is_half(body: GridRows, at: int) -> bool:
    """Whether a column holds single numbers, which the next column may complete."""
    cells = [cell for row in body if (cell := read_cell(row[at]))]
    return 2 * sum(bool(cell.second or cell.pair) for cell in cells) <= len(cells)


def _continues(
    group: ColumnGroup, path: tuple[str, ...], size: int | None, hints: frozenset[str], merged: bool
) -> bool:
    if path != group.path and not (not path and hints and hints <= SECONDS):
        return False
    if None not in (size, group.size) and size != group.size:
        return False
    return merged or (bool(hints) and (bool(path) or hints not in group.columns.values()))
