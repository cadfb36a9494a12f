"""A file of records, of whatever type its first bytes show, as a frame."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable, Collection, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from elsewhere.data.delimited import read_delimited
from elsewhere.data.grid import SAMPLE_LINES, Limits, cell_text, sheets
from elsewhere.data.opening import check_size, first_bytes, is_json, is_workbook, reading
from elsewhere.data.r_frames import is_r_file, read_r_file
from elsewhere.data.spellings import decimal_marks, fold, holds, trimmed
from elsewhere.data.stat_files import CPORT_START, read_stat_file, stat_reader
from elsewhere.data.tidying import POINT_IN_DOUBT, Records, find_header, tidy
from elsewhere.errors import FileError

FILE_LIMITS = Limits(size=8 * 2**30, cells=4_000_000_000)
WORKBOOK_LIMITS = Limits(size=2**30, cells=20_000_000)
UNPACKED_LIMIT = 2 * 2**30
STAT_FILE_CELLS = 100_000_000  # In a file of Stata's, SPSS's, SAS's or R's, each cell passes through Python.
UNPACKERS: dict[bytes, Callable[..., Any]] = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY": bz2.open, rb"\xfd7zXZ": lzma.open}
START_BYTES = 64
# A batch of streamed Parquet holds about this many cells.
BATCH_CELLS = 20_000_000


def is_parquet(path: Path) -> bool:
    return first_bytes(path).startswith(b"PAR1")


def read_records(path: Path, *, needed: Collection[str] = (), only: Collection[str] | None = None) -> Records:
    """`needed` columns choose among sheets or data frames. Where the format allows, `only` those are read."""
    start = first_bytes(path, START_BYTES)
    with reading(path):
        if is_parquet(path):
            table = scan_parquet(path, only)
            rows = table.select(pl.len()).collect().item()
            check_size(path, rows * len(table.collect_schema()), FILE_LIMITS.cells, "cells")
            return Records(table.collect())
        if is_workbook(path):
            return _read_workbook(path, needed)
        if is_json(path):
            raise FileError(
                f"{path} is JSON, as requests and summaries are, where a table of rows is needed. "
                "Check the order of the files, or save the rows as CSV, xlsx or Parquet."
            )
        check_size(path, path.stat().st_size, FILE_LIMITS.size)
        if start.startswith(b"ARROW1"):
            return Records(pl.read_ipc(path.read_bytes()))
        data = _unpacked(path, start)
        start = start if isinstance(data, Path) else data[:START_BYTES]
        if (reader := stat_reader(start)) or is_r_file(start):
            content = data.read_bytes() if isinstance(data, Path) else data
            if reader:
                return read_stat_file(content, path, reader, STAT_FILE_CELLS)
            return read_r_file(content, path, needed, STAT_FILE_CELLS)
        if start.startswith(CPORT_START):
            raise FileError(f"{path} was written by SAS's PROC CPORT. Send the sas7bdat file, or use LIBNAME XPORT.")
        return read_delimited(data, str(path))


def scan_parquet(path: Path, only: Collection[str] | None) -> pl.LazyFrame:
    table = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    names = table.collect_schema().names()
    wanted = {fold(name) for name in (names if only is None else only)}
    kept = [place for place, name in enumerate(names) if fold(name) in wanted and not name.startswith("__index_level_")]
    return table.select(pl.nth(kept or [0]))


def parquet_columns(path: Path) -> list[str]:
    """Empty for a file of another type."""
    with reading(path):
        return scan_parquet(path, None).collect_schema().names() if is_parquet(path) else []


def parquet_batches(path: Path, only: Collection[str] | None) -> Iterator[pl.DataFrame]:
    with reading(path):
        table = scan_parquet(path, only)
        # Floats take more room than flags, and are seldom sparse.
        kinds = table.collect_schema().dtypes()
        width = sum(3 if kind.is_float() else 1 for kind in kinds)
        # A batch that is one of the file's row groups is not copied on its way to NumPy. That saves time with floats,
        # but less than it costs to understand columns of text once more.
        follows_groups = pl.Float64 in kinds and pl.String not in kinds
        step = max(1, BATCH_CELLS // max(width, 20))
        # Slices take as long as collect_batches, which reads far ahead of a slow consumer.
        start, size = 0, table.select(pl.len()).collect().item()
        while start < size:
            frame = table.slice(start, step).collect()
            if follows_groups and not start and (group := frame.to_series().chunk_lengths()[0]) >= step // 3:
                frame, step = frame.head(group), group
            yield frame
            start += step


def _unpacked(path: Path, start: bytes) -> Path | bytes:
    """The content of a compressed file. Its size is counted first, so that a file past the limit takes no memory."""
    unpack = next((unpack for pattern, unpack in UNPACKERS.items() if re.match(pattern, start)), None)
    if unpack is None:
        return path
    with unpack(path) as file:
        while file.read(1 << 24):
            check_size(path, file.tell(), UNPACKED_LIMIT, "bytes or more unpacked")
        file.seek(0)
        return bytes(file.read())


def _read_workbook(path: Path, needed: Collection[str]) -> Records:
    tables: dict[str, tuple[list[str], list[list[Any]]]] = {}
    faults = []
    for name, rows in sheets(path, WORKBOOK_LIMITS):
        first = [list(map(cell_text, row)) for row in rows[:SAMPLE_LINES]]
        try:
            place = find_header(first, f"Sheet {name!r} of {path}")
            tables[name] = first[place], rows[place + 1 :]
        except FileError as fault:
            faults.append(fault)
    if not tables:
        raise next(chain(faults, [FileError(f"{path} has no sheet that holds anything. Export or copy it again.")]))
    fitting = [name for name, (header, _) in tables.items() if holds(header, needed)]
    if len(fitting) > 1:
        raise FileError(
            f"{path} has several sheets that may hold the rows: {', '.join(map(repr, fitting))}. "
            "Save the right one as a file of its own."
        )
    header, rows = tables[fitting[0] if fitting else max(tables, key=lambda name: len(tables[name][1]))]
    columns = list(zip(*rows, strict=True)) if rows else [()] * len(header)
    marks = [_marks_in_text(cells) for cells in columns]
    of_sheet = set().union(*marks)
    typed = [_typed(str(place), cells, marks[place] or of_sheet) for place, cells in enumerate(columns)]
    return tidy(pl.DataFrame(typed), header, str(path))


def _marks_in_text(cells: tuple[Any, ...]) -> set[str]:
    return decimal_marks(trimmed(pl.Series([cell for cell in set(cells) if isinstance(cell, str)], dtype=pl.String)))


def _typed(name: str, cells: tuple[Any, ...], marks: set[str]) -> pl.Series:
    """Numbers, or else text, in which the workbook's own numbers have the decimal mark that its text shows."""
    values = [None if cell == "" else cell for cell in cells]
    if set(map(type, values)) <= {float, int, type(None)}:
        return pl.Series(name, values, dtype=pl.Float64)

    def spelled(value: object) -> str:
        if not isinstance(value, float):
            return str(value)
        number = str(value).removesuffix(".0")
        number += "0" if re.match(POINT_IN_DOUBT, number) else ""  # With a fourth decimal, it cannot be thousands.
        return number.replace(".", ",") if marks == {","} else number

    return pl.Series(name, [None if value is None else spelled(value) for value in values], dtype=pl.String)
