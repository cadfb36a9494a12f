"""The one reader of grids of cells: CSV, TSV, pasted text and workbooks."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from elsewhere.data.opening import (
    check_size,
    decode,
    first_bytes,
    is_workbook,
    reading,
)
from elsewhere.errors import FileError
from elsewhere.files import PathLike

SEPARATORS = ("\t", ";", ",", "|")
# The separator and the header are judged from this many lines.
SAMPLE_LINES = 200
FILLED_CELL = re.compile(rb'c (?:[^>]{0,80} )?r="([A-Z]{1,3})(\d{1,9})"[^>/]{0,80}>')


@dataclass(frozen=True)
class Limits:
    """The most that is read: a file's bytes (a workbook's, unpacked), and the cells of its grids."""

    size: int
    cells: int


TABLE_LIMITS = Limits(size=100 * 2**20, cells=2_000_000)


@dataclass(frozen=True)
class Grid:
    """Rows of equal length, as they stand in the file. An empty cell is "", and spaces (an indent) are kept.

    `text` is what they were cut from, where the file is text.
    """

    rows: list[list[str]]
    sheet: str | None = None
    text: str = ""


def split_lines(text: str, separator: str, **dialect: Any) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, **dialect)


def find_separator(text: str) -> str:
    """The separator that cuts the most lines into one same number of cells. Tabs win ties, then semicolons."""
    if text[:4].lower() == "sep=" and text[4:5] in SEPARATORS:
        return text[4]

    def agreement(separator: str) -> float:
        try:
            widths = Counter(len(row) for row in islice(split_lines(text, separator), SAMPLE_LINES) if len(row) > 1)
        except csv.Error:
            return -1
        # Commas stand inside figures and labels too, so other separators need less support.
        return (max(widths.values(), default=0) + widths.total()) * (0.6 if separator == "," else 1)

    return max(SEPARATORS, key=agreement)


def text_grid(text: str, source: PathLike = "the text", limits: Limits = TABLE_LIMITS) -> Grid:
    """Delimited or pasted text. Without any separator, each line is one cell."""
    separator = find_separator(text)
    rows: list[list[str]] = []
    width = 0
    with reading(source):
        for row in split_lines(text, separator):
            rows.append(row)
            width = max(width, len(row), 1)
            check_size(source, len(rows) * width, limits.cells, "cells or more")
    if text[:4].lower() == "sep=":
        rows[0] = []
    return Grid([row + [""] * (width - len(row)) for row in rows], text=text)


def _check_extent(path: PathLike, limits: Limits) -> None:
    """Counts the cells from A1 to the last row and column in use, without laying any sheet out.

    One stray cell in the far corner of a tiny file would otherwise take all the memory there is.
    """
    cells = 0
    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(part.file_size for part in archive.infolist()), limits.size, "bytes unpacked")
        if "xl/workbook.xml" not in archive.namelist():
            raise FileError(f"{path} is a zip file, but no xlsx workbook. Unpack it, or save it as xlsx or CSV.")
        for part in archive.infolist():
            with archive.open(part) as file:
                height = width = 0
                tail = b""
                while chunk := file.read(1 << 22):
                    if found := FILLED_CELL.findall(tail + chunk):
                        height = max(height, *(int(row) for row in {row for _, row in found}))
                        width = max(width, *(_column_number(letters) for letters in {letters for letters, _ in found}))
                        check_size(path, cells + height * width, limits.cells, "cells or more")
                    tail = chunk[-200:]
            cells += height * width


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * int(26**place) for place, letter in enumerate(reversed(letters)))


def sheets(path: PathLike, limits: Limits) -> Iterator[tuple[str, list[list[Any]]]]:
    """The name and the typed cells of each visible sheet that holds any. An empty cell is ""."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with reading(path), Path(path).open("rb") as file:
        check_size(path, Path(path).stat().st_size, limits.size)
        if first_bytes(path).startswith(b"PK"):
            _check_extent(path, limits)
        try:
            workbook = CalamineWorkbook.from_filelike(file)
            for about in workbook.sheets_metadata:
                if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
                    sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
                    if sheet.end is not None:
                        check_size(path, (sheet.end[0] + 1) * (sheet.end[1] + 1), limits.cells, "cells")
                        yield about.name, sheet.to_python(skip_empty_area=False)
        except CalamineError as error:
            raise FileError(
                f"Cannot read {path} as a workbook ({error}). Remove any password, and save it as xlsx or CSV."
            ) from error


def cell_text(value: object) -> str:
    """A workbook's cell as text. Spreadsheets keep 15 digits."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def read_grids(path: PathLike, limits: Limits = TABLE_LIMITS) -> list[Grid]:
    """One grid for a text file, and one for each visible sheet of a workbook."""
    if is_workbook(path):
        return [Grid([list(map(cell_text, row)) for row in rows], name) for name, rows in sheets(path, limits)]
    with reading(path):
        check_size(path, Path(path).stat().st_size, limits.size)
        return [text_grid(decode(Path(path).read_bytes(), path), path, limits)]
