"""DuckDB, over its own file (opened read-only) or a folder with a CSV or Parquet file for each table."""

import glob
import gzip
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from elsewhere.data.grid import find_separator, split_lines
from elsewhere.data.opening import decode, first_bytes, reading
from elsewhere.database.engines.base import DatabaseTable, Engine, Schema, stopped, unreadable_value
from elsewhere.database.sql import identifier, text
from elsewhere.errors import DatabaseError, FileError, UsageError
from elsewhere.termination import cleaning_up

THREADS_PER_GB = 2  # Each thread of a large join or aggregate holds buffers that cannot be spilled.
POLL_SECONDS = 0.1  # On Windows, Ctrl-C does not end a wait.
HEADER_BYTES = 1_000_000
SQLITE_START = b"SQLite format 3"
SUFFIXES = ("", ".parquet", ".csv", ".tsv", ".csv.gz", ".tsv.gz")


class DuckDB(Engine):
    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path | None) -> None:
        super().__init__("duckdb")
        self._connection, self._folder = connection, folder

    def table(self, parts: Sequence[str]) -> DatabaseTable | None:
        reference = identifier(*parts) if self._folder is None else _reader(self._folder, parts)
        if reference is None:
            return None
        try:
            described = self._fetch(f"DESCRIBE SELECT * FROM {reference}")
        except duckdb.CatalogException:
            return None
        return DatabaseTable.described(
            ".".join(parts), reference, {name: type_name for name, type_name, *_ in described}
        )

    def _store(self, name: str, statement: str) -> None:
        self._fetch(f"CREATE TEMPORARY TABLE {name} AS {statement}")

    def _drop(self, name: str) -> None:
        self._fetch(f"DROP TABLE temp.{name}")

    def _fetch(self, statement: str) -> list[tuple[Any, ...]]:
        """DuckDB can run for minutes without looking for Ctrl-C, so it runs in a thread while this one waits."""
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(lambda: self._connection.execute(statement).fetchall())
            try:
                while wait([running], POLL_SECONDS).not_done:
                    pass
            finally:
                while not running.done():
                    self._connection.interrupt()
                    wait([running], POLL_SECONDS)
        return running.result()

    def _export(self, statement: str, schema: Schema, path: Path) -> None:
        self._fetch(f"COPY ({statement}) TO {text(str(path))} (FORMAT parquet)")


def _reader(folder: Path, parts: Sequence[str]) -> str | None:
    """The call that reads a table's file. A schema is a subfolder, and so is a table in several Parquet parts."""
    path = folder
    for part in parts:
        names = {part.casefold() + suffix for suffix in SUFFIXES}
        found = sorted(child for child in (path.iterdir() if path.is_dir() else ()) if child.name.casefold() in names)
        if len(found) > 1:
            raise FileError(f"{path} has both {found[0].name} and {found[1].name}. Keep one file for each table.")
        if not found:
            return None
        path = found[0]
    pattern = glob.escape(str(path.resolve()))
    if path.is_dir() or path.suffix.lower() == ".parquet":
        return f"read_parquet({text(pattern + ('/**/*.parquet' if path.is_dir() else ''))})"
    with reading(path), (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        header = decode(file.readline(HEADER_BYTES), path)
    separator = find_separator(header)
    headings = (
        name.strip() or f"column {at}" for at, name in enumerate(next(split_lines(header, separator), [""]) or [""])
    )
    # Athena's vocabulary files are separated by tabs, and the quotation marks in their names are plain text.
    quote = "" if separator == "\t" and '"' not in header else '"'
    # Nothing is guessed from a sample of lines: a guess could skip some, or swap day and month, without a word.
    columns = ", ".join(f"{text(name)}: 'VARCHAR'" for name in headings)
    return (
        f"read_csv({text(pattern)}, auto_detect = false, header = true, columns = {{{columns}}}, "
        f"delim = {text(separator)}, quote = '{quote}', escape = '{quote}', nullstr = ['', 'NA', 'NULL', '\\N'])"
    )


@contextmanager
def open_duckdb(path: Path, memory_gb: float) -> Iterator[DuckDB]:
    if not path.exists():
        raise FileError(f"There is no file or folder {path}. Give a folder of tables, a DuckDB file or a URL.")
    if not 0 < memory_gb < 1e6:
        raise UsageError(f"{memory_gb} GB is no limit for memory. Give a positive number.")
    folder = path if path.is_dir() else None
    if folder is None and first_bytes(path, len(SQLITE_START)) == SQLITE_START:
        raise UsageError(f"{path} is an SQLite database. Write a query to run on it, with --show-sql --dialect sqlite.")
    with cleaning_up(), TemporaryDirectory(prefix="elsewhere-") as spill:
        settings: dict[str, Any] = {
            "memory_limit": f"{memory_gb * 1000:.0f}MB",
            "threads": max(1, min(os.cpu_count() or 1, int(memory_gb * THREADS_PER_GB))),
            "temp_directory": spill,
            "preserve_insertion_order": False,
            "autoinstall_known_extensions": False,
        }
        try:
            with duckdb.connect(config=settings) as connection:
                connection.execute("SET enable_progress_bar = false")
                if folder is None:
                    connection.execute(f"ATTACH {text(str(path.resolve()))} AS source (TYPE duckdb, READ_ONLY)")
                    connection.execute("USE source")
                yield DuckDB(connection, folder)
        except duckdb.ConversionException as error:
            column = re.search(r"from source column (\w+)", str(error))
            raise unreadable_value(f" in the column {column[1]}" if column else "") from None
        except duckdb.OutOfMemoryException:
            raise DatabaseError(f"DuckDB ran out of its {memory_gb:g} GB. Allow it more with --memory.") from None
        except duckdb.Error as error:
            if file := re.search(r"^ +file = (.*)", str(error), re.MULTILINE):
                line = re.search(r"on Line: (\d+)", str(error))
                raise FileError(
                    f"{file[1]} cannot be read{f' at line {line[1]}' if line else ''}. A table's file must be UTF-8, "
                    "start with its header, end every line the same way, and have as many cells in each line."
                ) from None
            raise stopped("DuckDB", error) from None
        except OSError as error:
            raise FileError(f"Cannot use {error.filename or path}: {error.strerror or error}. Check it.") from error
