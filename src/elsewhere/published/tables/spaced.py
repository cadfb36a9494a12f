"""Tables whose cells are parted by nothing but spaces: a console's output, or text copied from a PDF."""

import re
from itertools import pairwise

from elsewhere.published.labels import SIZE, tidy
from elsewhere.published.tables.cell_parsing import read_cell

LONGEST_LINE = 2_000
_AFTER_A_GAP = re.compile(r"[^\s,] {2,}[-<(]?\d")
_LABEL = re.compile(r"\S+(?: \S+|(?<=[(\[±]) {2,3}\S+)*")
_CELL = re.compile(r"[^\s(\[±]+(?: ?± ?[^\s(\[]+)?(?: {0,3}[(\[][^()\[\]]{0,40}[)\]]\S?)?")
_P_VALUE = re.compile(r" [<>]? ?(?:0?[.·]\d+|1[.·]0+)$")


def cut_at_spaces(rows: list[list[str]]) -> list[list[str]] | None:
    """None if the rows have cells already. Any commas of a spaced table were taken for separators."""
    parted = [row for row in rows if "  " not in row[0].strip() and any(map(read_cell, row[1:]))]
    lines = [re.sub(r"^#[#>]?", "", ",".join(row).rstrip(", ")) for row in rows]
    if not lines or 2 * len(parted) >= len(lines) or max(map(len, lines)) > LONGEST_LINE:
        return None
    if 2 * sum(bool(_AFTER_A_GAP.search(line)) for line in lines) > len(lines):
        return _cut_at_gaps(lines)
    sizes_among_labels = any(SIZE.search(row[0]) for row in rows)
    whole_cells = any(read_cell(row[1]) and not row[0][-1:].isdigit() for row in parted)
    return _cut_from_the_right(lines) if sizes_among_labels and not whole_cells else None


def _cut_at_gaps(lines: list[str]) -> list[list[str]]:
    """Cuts where every line of figures has a space outside brackets. Other words go to the column nearest to them."""
    width = max(map(len, lines))
    filled = [False] * width
    for line in filter(_AFTER_A_GAP.search, lines):
        label = _LABEL.search(line)
        start = label.end() if label and label.start() < width / 4 else 0
        for first, last in [(0, start), *(cell.span() for cell in _CELL.finditer(line, start))]:
            filled[first:last] = [True] * (last - first)
    spans = [hit.span() for hit in re.finditer("1+", "".join("01"[mark] for mark in filled))]
    rows = []
    for line in lines:
        cells: list[list[int]] = [[] for _ in spans]
        for word in re.finditer(r"(?:Stratified|Grouped) by .*|\S+", line):
            overlaps = [min(word.end(), last) - max(word.start(), first) for first, last in spans]
            cells[min(1, len(spans) - 1) if " " in word[0] else overlaps.index(max(overlaps))] += word.span()
        rows.append([line[ends[0] if at else 0 : ends[-1]] if ends else "" for at, ends in enumerate(cells)])
    return rows


def _cut_from_the_right(lines: list[str]) -> list[list[str]] | None:
    """Under one line of headings that each end in a size, the last figures of a line are those groups' cells."""
    tops = [at for at, line in enumerate(lines) if SIZE.search(line) and not re.match(r"\s*table", line, re.I)]
    if not tops:
        return None
    heading = tidy(lines[tops[0]])
    ends = [0, *(size.end() for size in SIZE.finditer(heading))]
    names = [heading[start:end].strip() for start, end in pairwise(ends)]
    names[0] = re.sub(r"(?i)^(?:\w+ )?(?:characteristic|variable|parameter)s? ", "", names[0])
    has_test = bool(heading[ends[-1] :].strip())
    rows = [[line, *[""] * len(names)] for line in lines[: tops[0]]] + [["", *names]]
    for line in lines[tops[0] + 1 :]:
        line = _P_VALUE.sub("", line) if has_test else line
        cells = list(_CELL.finditer(line))[-len(names) :]
        if len(cells) == len(names) and cells[0].start() and all(read_cell(cell[0]) for cell in cells):
            rows.append([line[: cells[0].start()], *(cell[0] for cell in cells)])
        else:
            rows.append([line, *[""] * len(names)])
    return rows
