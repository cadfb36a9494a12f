"""Finds the parts of a published table: its headings, its groups of people, its lines and its notes."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from elsewhere.errors import FileError
from elsewhere.published.labels import SIZE, hints_in, key, read_label, split_size, tidy, unit_of
from elsewhere.published.tables.cell_parsing import is_blank, is_figure, read_cell, uses_decimal_comma
from elsewhere.published.tables.headings import SECONDS, ColumnGroup, find_groups, is_test, like_groups
from elsewhere.published.tables.standard_grid import LABEL_HEADINGS, TESTS, GridRows, is_title

COLUMN_INDENT = 1000  # A label in the next column is indented further than any spaces can.


class CellText(NamedTuple):
    """A figure's text, and the statistics that its column's heading names."""

    text: str
    hints: frozenset[str]


@dataclass
class BodyLine:
    """A label and, for each group, its entries and the cell that counts its missing values."""

    label: str
    indent: int
    entries: list[list[CellText]] = field(default_factory=list)
    missing: dict[int | None, str] = field(default_factory=dict)


@dataclass
class TableLayout:
    groups: list[ColumnGroup]
    lines: list[BodyLine]
    notes: list[str]
    decimal_comma: bool


def find_layout(rows: GridRows, source: str) -> TableLayout | None:
    """None where the grid holds no labelled figures."""
    rows = _slid_back(rows, 0)
    start = next((at for at, row in enumerate(rows) if _starts_body(row, at, rows)), None)
    if start is None:
        return None
    end = max(at for at, row in enumerate(rows) if any(map(is_figure, row[1:])) or (row[0] and _has_blanks(row)))
    headings = [at for at in range(start) if any(map(str.strip, rows[at][1:])) and not is_title(rows[at])]
    headings = [at for at in headings if not _has_blanks(rows[at]) and not _is_section(rows, at, headings[0])]
    first = headings[-1] + 1 if headings else start
    notes = [" ".join(filter(None, row)) for at, row in enumerate(rows[:first]) if at not in headings]
    notes += [rows[at][0] for at in headings] + [" ".join(filter(None, row)) for row in rows[end + 1 :]]
    body = rows[first : end + 1]
    header = _aligned([rows[at] for at in headings], body, source)
    labels = _count_label_columns(header, body)
    body = _slid_back(body, labels - 1)
    for at, heading in ((at, cell) for row in header for at, cell in enumerate(row) if key(cell) in ("p", "pvalue")):
        if 2 * sum(_is_no_p_value(row[at]) for row in body) > sum(not is_blank(row[at]) for row in body):
            raise FileError(f"The heading {heading!r} in {source} stands over a group. Put each above its own figures.")
    _check_one_table(header, body, labels, source)
    groups, missing_column = find_groups(header, body, labels)
    if not groups:
        return None
    cells = (row[at] for row in body for group in groups for at in group.columns)
    comma = uses_decimal_comma(cells, (cell for row in header for cell in row), source)
    return TableLayout(groups, _lines(body, header, labels, groups, missing_column), notes, comma)


def _slid_back(rows: GridRows, labels_end: int) -> GridRows:
    """Copying drops an empty first cell, or one under a tall label. The row's figures then slide among the labels."""
    slid = [(cell := read_cell(row[labels_end])) and cell.second and not row[-1].strip() for row in rows]
    return [["", *row[:-1]] if has_slid else row for row, has_slid in zip(rows, slid, strict=True)]


def _is_no_p_value(text: str) -> bool:
    return bool((cell := read_cell(text)) and cell.first and cell.first.value > 1)


def _has_blanks(row: list[str]) -> bool:
    """Whether the cells after the label are all dashes or dots, or empty."""
    return any(map(str.strip, row[1:])) and all(map(is_blank, row[1:]))


def _is_section(rows: GridRows, at: int, top: int) -> bool:
    """Whether a row beneath the first heading names a variable, with at most a p-value or its own sizes."""
    filled = [place for place, cell in enumerate(rows[at]) if place and cell.strip()]
    tests = all(any(TESTS.fullmatch(key(row[place])) for row in rows[top:at]) for place in filled)
    sized = all(
        any(split_size(row[place])[1] for row in rows[top:at]) and read_cell(rows[at][place]) for place in filled
    )
    return at > top and bool(rows[at][0].strip()) and (tests or sized)


def _starts_body(row: list[str], at: int, rows: GridRows) -> bool:
    cells = [cell for cell in row[1:] if not is_blank(cell)]
    figures = [cell for text in cells if (cell := read_cell(text)) and cell.first]
    named = row[0].strip() or (len(row) > 2 and row[1].strip() and not read_cell(row[1]) and at > 0)
    count = len(figures) + sum(is_figure(text) and not read_cell(text) for text in cells if at)
    if not named or not count or is_title(row) or 2 * count < len(cells) - 1:
        return False
    if row[0].strip() and (LABEL_HEADINGS.fullmatch(key(read_label(row[0]).text)) and read_label(row[0]).parts):
        return False
    if any(cell.people and not (cell.first.percent or cell.second) for cell in figures if cell.first) and at < 2:
        return False
    if {key(cell) for cell in cells} >= {"0", "1"} and not any(any(other[1:]) for other in rows[:at]):
        return False
    # Lines such as "Exported, 2024" stand above the headings, and are narrower than they are.
    below = next((other for other in rows[at + 1 :] if any(map(str.strip, other[2:]))), None)
    return not (len(cells) == 1 and below and not any(any(other[2:]) for other in rows[: at + 1]) and _is_wordy(below))


def _is_wordy(row: list[str]) -> bool:
    return sum(not is_blank(cell) and not read_cell(cell) for cell in row[1:]) > 1


def _aligned(header: GridRows, body: GridRows, source: str) -> GridRows:
    """The headings over their own columns. Copying drops the empty corner, and the cells under tall headings."""
    header = [list(row) for row in header]
    width = len(body[0])
    while len(header) > 1 and not any(header[0][2:]) and header[0][0].strip() and width > 3 and any(header[1][2:]):
        if LABEL_HEADINGS.fullmatch(key(header[0][0])):
            break
        del header[0]
    for at, row in enumerate(header):
        name, size = split_size(tidy(row[0]))
        counted = size is not None and not LABEL_HEADINGS.fullmatch(key(read_label(name).text))
        counted = counted or (size is not None and not name and bool(SIZE.search(row[1])))
        headed = any(other[-1].strip() for other in header[:at] if not is_test(other[-1]))
        if row[-1].strip() or (headed and not counted):
            continue
        if not at and any(line[-1].strip() for line in body) and (counted or _lost_its_corner(header, body)):
            header[at] = ["", *row[:-1]]
        elif at and (counted or (name and key(name) in ("no", "yes", "n") and _is_wordy(["", *row]))):
            cells = [cell for cell in row if cell.strip()]
            places = [p for p in range(1, width) if not TESTS.fullmatch(key(header[at - 1][p]))]
            open_places = [p for p in places if split_size(tidy(header[at - 1][p]))[1] is None]
            fitting = next((found for found in (places, open_places) if len(found) == len(cells)), None)
            if fitting is None:
                raise FileError(
                    f"The headings {', '.join(map(repr, cells))} in {source} do not stand over their columns, as "
                    "happens when merged cells are pasted. Put each heading above its figures."
                )
            placed = dict(zip(fitting, cells, strict=True))
            header[at] = [placed.get(place, "") for place in range(width)]
    return header


def _lost_its_corner(header: GridRows, body: GridRows) -> bool:
    """Whether the last heading suits the last column, which has none, better than it suits its own."""
    top, last = [cell.strip() for cell in header[0]], len(body[0]) - 1
    if key(read_label(top[0]).text) in ("overall", "total", "0"):
        return True
    if not all(top[:-1]) or LABEL_HEADINGS.fullmatch(key(top[0])):
        return False
    groups = like_groups(body, range(1, last + 1))
    if tests := [at for at in range(1, last) if is_test(top[at])]:
        return tests[0] + 1 not in groups and tests[0] in groups
    return last in groups and not any(row[-1].strip() for row in header)


def _check_one_table(header: GridRows, body: GridRows, labels: int, source: str) -> None:
    """Figures beneath a second set of headings would be taken for those of the first."""
    above = [
        {key(part) for row in header for part in (row[at], split_size(tidy(row[at]))[0])} for at in range(len(body[0]))
    ]
    known, sized = set().union(*above), [row[0] for row in body if SIZE.fullmatch(tidy(row[0])) and any(row[labels:])]
    for row in body:
        words = [
            (at, tidy(cell)) for at, cell in enumerate(row) if at >= labels and not (is_blank(cell) or read_cell(cell))
        ]
        strange = [cell for at, cell in words if key(cell) not in above[at]]
        if other := sized[1:] or [
            cell for cell in strange if split_size(cell)[1] is not None or (key(cell) in known and not hints_in(cell))
        ]:
            raise FileError(
                f"{source} seems to hold a second table, headed {other[0]!r}. Keep one table in a file, or one on "
                "each sheet."
            )


def _count_label_columns(header: GridRows, body: GridRows) -> int:
    for at in range(1, len(body[0]) - 1):
        cells = [row[at] for row in body if not is_blank(row[at])]
        wordy = 2 * sum(not read_cell(cell) for cell in cells) > len(cells)
        named = [row[at] for row in header if not LABEL_HEADINGS.fullmatch(key(row[at]))]
        spanned = all(row[at + 1].strip() in ("", row[at].strip()) for row in header[:-1] if row[at] in named)
        if named and spanned and header[-1][at] not in named and at not in like_groups(body, range(1, len(body[0]))):
            named = []
        headed_later = any(cell.strip() for row in header for cell in row[at + 1 :])
        if (named and not (wordy and at < 3 and not any(map(hints_in, named)))) or not (wordy or headed_later):
            return at
    return len(body[0]) - 1


def _lines(
    body: GridRows, header: GridRows, labels: int, groups: list[ColumnGroup], missing_column: int | None
) -> list[BodyLine]:
    lines: list[BodyLine] = []
    above: list[str] = []
    heading_keys = {key(row[0]) for row in header} - {""}
    plain = False
    for row in body:
        if key(row[0]) in heading_keys or any(row[labels:] == other[labels:] for other in header):
            # The headings again. After "Value", the columns' percent sign no longer holds.
            plain = plain or any(key(cell) == "value" for cell in row[labels:])
            if not any(map(read_cell, row[labels:])) or any(row[labels:] == other[labels:] for other in header):
                continue
        texts = [text if tidy(text).strip("-.") else "" for text in row[:labels]]
        depths = [depth for depth, text in enumerate(texts) if text] or [0]
        for depth in depths:
            text = texts[depth]
            if depth != depths[0] and lines and unit_of(tidy(text)) and len(text) > 1:
                lines[-1].label += f", {text.strip()}"
            elif depth == depths[-1] or above[depth : depth + 1] != [text]:
                lines.append(BodyLine(_without_bullet(text), depth * COLUMN_INDENT + _indent(text)))
                above = [*(above + [""] * depth)[:depth], text]
        lines[-1].entries = [_entries(row, group, plain) for group in groups]
        places = {None: missing_column} | {at: group.missing_column for at, group in enumerate(groups)}
        lines[-1].missing = {at: row[place].strip() for at, place in places.items() if place is not None}
    return lines


def _indent(text: str) -> int:
    start = re.match(r"(?:\s|&(?:nbsp|emsp|ensp);|[-–•·] )*", text)
    return start.end() if start else 0


def _without_bullet(text: str) -> str:
    return " ".join(text[_indent(text) :].split())


def _entries(row: list[str], group: ColumnGroup, plain: bool) -> list[CellText]:
    """A group's cells on one line. A count and its percentage, or a mean and its SD, in two columns are joined."""
    entries: list[CellText] = []
    for at, hints in group.columns.items():
        text, hints = " ".join(row[at].split()), frozenset() if plain else hints
        if is_blank(text):
            continue
        last = entries[-1] if entries else None
        cell = last and read_cell(last.text.removesuffix("±"))
        both = None if read_cell(text) else re.fullmatch(r"([^;/]{3,40}[)\]\d]) ?[;/]? (-?[\d.,·]+ ?[(\[][^;/]*)", text)
        if both and all(map(read_cell, both.groups())):
            entries += [CellText(half, hints) for half in both.groups()]
        elif last is None or cell is None or cell.second or cell.pair:
            entries.append(CellText(text, hints))
        elif text == "±" or last.text.endswith("±"):
            entries[-1] = CellText(f"{last.text} {text}", last.hints | hints)
        elif hints == last.hints == {"count"} and (other := read_cell(text)) and other.first and cell.first:
            ordered = (text, last.text) if other.first.value <= cell.first.value else (last.text, text)
            entries[-1] = CellText("/".join(ordered), hints)
        elif hints <= SECONDS and not (hints and last.hints == {"count"} and "percent" not in hints):
            # A spreadsheet takes (68.6) for a negative number.
            second = text.strip("()[]").lstrip("-") if re.fullmatch(r"-[\d.,]+", text) else text.strip("()[]")
            entries[-1] = CellText(f"{last.text} ({second})", last.hints | hints)
        else:
            entries.append(CellText(text, hints))
    return entries
