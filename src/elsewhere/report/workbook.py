"""A report's tables as an Excel workbook, for a manuscript: a sheet of contents, and then a sheet for each table.

They are the page's own `Table` blocks, so the workbook withholds whatever the page does.
"""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cache
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.utility import quote_sheetname

from elsewhere import __version__
from elsewhere.display import printable
from elsewhere.files import PathLike, buffering
from elsewhere.report.page import Block, Card, Cell, Listing, Table, Text

CONTINUED = ", continued"  # Ends the caption of a table that is the rest of the one before it.
# Widths are in characters, and heights in points.
NARROWEST, WIDEST, CONTENTS_WIDTH, NARROWEST_NOTE, LANDSCAPE_FROM = 9, 50, 75, 70, 90
UNBROKEN_HEADING = 28
LINE_HEIGHT = 15
LONGEST_SHEET_NAME = 31
PLAIN_NUMBER = re.compile(r"−?\d{1,3}(,\d{3})*(?P<decimals>\.\d+)?(?P<percent>%?)")


def write_workbook(path: PathLike, title: str, standing: str, sections: Mapping[str, Sequence[Block]]) -> None:
    tables = [table for name, blocks in sections.items() for table in _tables(name, blocks)]
    names = [_sheet_name(number, table.caption) for number, table in enumerate(tables, 1)]
    opening = [block.text for block in next(iter(sections.values())) if isinstance(block, Text | Listing | Card)]
    with buffering(path) as content, Workbook(content, {"in_memory": True}) as workbook:
        contents = _Sheet(workbook, "Contents", standing, [CONTENTS_WIDTH])
        # `files.writing` knows such a workbook by its first two words.
        contents.paragraph(f"Tables from a report made on {date.today().isoformat()} by Elsewhere {__version__}")
        contents.paragraph(title, bold=True, font_size=13)
        for text in (standing, "", *opening, ""):
            contents.paragraph(text)
        for number, (name, table) in enumerate(zip(names, tables, strict=True), 1):
            contents.link(name, f"{number}. {table.caption}")
            _Sheet(workbook, name, standing, _widths(table)).table(table)


def _tables(section: str, blocks: Sequence[Block]) -> Iterator[Table]:
    """A section's tables, each whole and with a caption. A note that follows some tables goes under each of them."""
    run: list[Table] = []
    for block in blocks:
        if isinstance(block, Table):
            if run and _continues(run[-1], block):
                run[-1] = _joined(run[-1], block)
            else:
                run.append(replace(block, caption=block.caption or section))
        elif block.kind == "note" and isinstance(block, Text):
            run = [replace(table, note=f"{table.note} {block.text}".strip()) for table in run]
        else:
            yield from run
            run = []
    yield from run


def _continues(table: Table, rest: Table) -> bool:
    """Whether `rest` holds more columns for the same rows, which a page was too narrow for."""
    row_names = [[row[: each.words] for row in each.rows] for each in (table, rest)]
    return rest.caption.endswith(CONTINUED) and row_names[0] == row_names[1] and not (table.spans or rest.spans)


def _joined(table: Table, rest: Table) -> Table:
    rows = [[*row, *more[rest.words :]] for row, more in zip(table.rows, rest.rows, strict=True)]
    return replace(table, header=[*table.header, *rest.header[rest.words :]], rows=rows)


def _sheet_name(number: int, caption: str) -> str:
    """Excel allows few characters, and counts one beyond U+FFFF as two."""
    words = re.sub(r"\(TRIPOD.*|[^\w,]|[^\0-\uffff]", " ", caption)
    return textwrap.shorten(f"{number} {words}", LONGEST_SHEET_NAME, placeholder="…")


def _text(cell: str | Cell) -> str:
    """On one line, as a manuscript has it: "0.812 (0.790 to 0.833)"."""
    if isinstance(cell, str):
        return cell
    return f"{cell.text} ({cell.detail})" if cell.detail else cell.text


def _widths(table: Table) -> list[int]:
    """Each column fits its cells, up to a limit, and its heading: a long one on about two lines."""
    widths = [max(len(_text(cell)) for cell in column) for column in zip(*table.rows, strict=True)]
    widths = widths or [0] * len(table.header)
    for at, name in enumerate(table.header):
        line = len(name) if len(name) <= UNBROKEN_HEADING else len(name) // 2
        widths[at] = max(widths[at], line + 2, *map(len, name.split()))
    return [min(max(width + 2, NARROWEST), WIDEST) for width in widths]


def _lines(text: str, width: int) -> int:
    return max(len(textwrap.wrap(text, width)), 1)


class _Sheet:
    """A worksheet that is filled from the top down."""

    def __init__(self, workbook: Workbook, name: str, standing: str, widths: Sequence[int]) -> None:
        self._sheet, self._row, self._widths = workbook.add_worksheet(name), 0, list(widths)
        self._standing = standing
        self._style = cache(lambda **style: workbook.add_format({"valign": "top", "text_wrap": True} | style))
        if sum(widths) < NARROWEST_NOTE:  # An empty column gives the caption and the note room.
            self._widths.append(NARROWEST_NOTE - sum(widths))
        for at, width in enumerate(self._widths):
            self._sheet.set_column(at, at, width)
        self._sheet.hide_gridlines(2)
        self._sheet.fit_to_pages(1, 0)
        self._sheet.set_footer(f"&L{standing}&R&P of &N")
        if len(widths) > 1 and sum(widths) > LANDSCAPE_FROM:
            self._sheet.set_landscape()

    def table(self, table: Table) -> None:
        """Ruled as in a journal. The note begins with what kind of evidence it is."""
        self.paragraph(table.caption, bold=True)
        if table.spans:
            start = len(table.header) - sum(width for _, width in table.spans)
            self._put_across(0, start, "", top=1)
            lines = 1
            for name, width in table.spans:
                self._put_across(start, width, name, bold=True, top=1, align="center")
                lines = max(lines, _lines(name, sum(self._widths[start : start + width]) - 2))
                start += width
            self._end_row(lines)
        if table.header:
            self._cells(
                table.header, table.words, False, bold=True, top=int(not table.spans), bottom=1, valign="bottom"
            )
            self._sheet.freeze_panes(self._row, 0)
            self._sheet.repeat_rows(0, self._row - 1)
        for number, row in enumerate(table.rows, 1):
            self._cells([_text(cell) for cell in row], table.words, True, bottom=int(number == len(table.rows)))
        self.paragraph(f"{self._standing}. {table.note.strip()}".strip(), font_size=9)

    def paragraph(self, text: str, **style: Any) -> None:
        self._put_across(0, len(self._widths), text, **style)
        self._end_row(_lines(text, sum(self._widths)), style.get("font_size", 11))

    def link(self, sheet: str, text: str) -> None:
        self._sheet.write_url(self._row, 0, f"internal:{quote_sheetname(sheet)}!A1")
        self.paragraph(text, font_color="#005a8d", underline=1)

    def _cells(self, texts: Sequence[str], words: int, has_figures: bool, **style: Any) -> None:
        """The first `words` cells are text whatever they hold. Of the others, a lone figure is stored as a number."""
        for at, text in enumerate(texts):
            if at >= words and has_figures and (number := PLAIN_NUMBER.fullmatch(text)):
                value = float(text.replace("−", "-").replace(",", "").replace("%", "e-2"))
                shown = "#,##0" + re.sub(r"\d", "0", number["decimals"] or "") + number["percent"]
                self._sheet.write_number(self._row, at, value, self._style(num_format=shown, **style))
            else:
                self._put_across(at, 1, text, align="left" if at < words else "right", **style)
        self._end_row(max(map(_lines, texts, self._widths)))

    def _put_across(self, column: int, columns: int, text: str, **style: Any) -> None:
        """Always as text: the quote prefix keeps it so when the cell is edited."""
        cell_style, text = self._style(quote_prefix=True, **style), printable(text)
        if columns > 1:
            self._sheet.merge_range(self._row, column, self._row, column + columns - 1, "", cell_style)
        if text.startswith("<r>"):  # XlsxWriter would take it for Excel's own markup.
            text = f" {text}"
        if text:
            self._sheet.write_string(self._row, column, text, cell_style)
        else:
            self._sheet.write_blank(self._row, column, None, cell_style)

    def _end_row(self, lines: int, font_size: float = 11) -> None:
        """Excel does not fit the height of a row with merged cells."""
        self._sheet.set_row(self._row, lines * LINE_HEIGHT * font_size / 11 + 2)
        self._row += 1
