"""The tables of an export, wherever they lie: CSV files in a folder or a zip, or a database in a zip."""

import re
import shutil
import zipfile
from collections.abc import Mapping
from contextlib import closing
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO

import polars as pl

from elsewhere.data.delimited import read_delimited
from elsewhere.data.opening import check_size, damaged, first_bytes, reading
from elsewhere.errors import FileError
from elsewhere.files import note_input
from elsewhere.published.ohdsi.export_selection import ExportSelection, described
from elsewhere.termination import cleaning_up

TABLE_BYTES = 2 * 2**30
DATABASE_ROWS = 30_000_000
# Real exports pack about 10 to 1. Only a small database, which is mostly empty pages, packs better than this.
PACKING, SMALL_BYTES = 200, 64 * 2**20
DATABASE_TABLES = ("covariates", "covariatescontinuous", "covariateref", "analysisref", "timeref")


def plain(name: str) -> str:
    """One spelling for snake_case, camelCase and upper case."""
    return re.sub("[^a-z0-9]", "", name.lower())


class Export:
    """`path` is a zip, a folder, or one file in a folder. Tables and their columns go by their `plain` names.

    Results databases put one `prefix`, such as `c_`, before the name of every table.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.prefix = path, ""
        self.zipped = not path.is_dir() and first_bytes(path).startswith(b"PK")
        self.folder = path if path.is_dir() or self.zipped else path.parent
        self.given: dict[str, str] = {}  # A table whose file has been renamed.

    @cached_property
    def files(self) -> list[str]:
        with reading(self.path):
            if self.zipped:
                with zipfile.ZipFile(self.path) as archive:
                    names = archive.namelist()
            else:
                # A shareable PatientLevelPrediction result keeps its sizes in this folder.
                found = [*self.folder.iterdir(), *self.folder.glob("performanceEvaluation/*")]
                names = [file.relative_to(self.folder).as_posix() for file in found if file.is_file()]
        return sorted(name for name in names if not PurePosixPath(name).name.startswith("."))

    @property
    def title(self) -> str:
        """A name for the site, where the export has none."""
        named_file = self.zipped or (
            self.path.is_file() and not re.search("covariate|attrition|evaluation", self.path.stem, re.I)
        )
        return self.path.stem if named_file else self.folder.resolve().name

    def databases(self, held: pl.Series, selection: ExportSelection) -> dict[str, str]:
        """The id and name of the database selected, or of each one."""
        names = described(self.table("database"), "databaseid", "databasename")
        names |= described(self.table("databasemetadata", prefixed=False), "databaseid", "cdmsourceabbreviation")
        chosen = {database: names.get(database, database) for database in selection.each("database", held, names)}
        distinct = len(set(chosen.values())) == len(chosen)
        return (chosen if distinct else {database: database for database in chosen}) or {"": self.title}

    def ending(self, *suffixes: str) -> list[str]:
        return [name for name in self.files if name.lower().endswith(suffixes)]

    def open(self, name: str) -> IO[bytes]:
        if not self.zipped:
            note_input(self.folder / name)
            check_size(self.folder / name, (self.folder / name).stat().st_size, TABLE_BYTES)
            return (self.folder / name).open("rb")
        with zipfile.ZipFile(self.path) as archive:
            member = archive.getinfo(name)
            limit = min(TABLE_BYTES, max(SMALL_BYTES, PACKING * member.compress_size))
            check_size(f"{name} in {self.path}", member.file_size, limit, "bytes unpacked")
            return archive.open(member)

    def header(self, name: str) -> set[str]:
        """The words at the start of a file, among which are its columns."""
        with reading(self.path), self.open(name) if self.zipped else (self.folder / name).open("rb") as file:
            start = file.read(2048).replace(b"\0", b"").decode("ascii", "ignore")
        return set(map(plain, re.split(r"[,;\t|\r\n]", start)))

    @cached_property
    def database(self) -> dict[str, pl.DataFrame]:
        """The tables of an Andromeda zip's database."""
        names = self.ending(".duckdb", ".sqlite") if self.zipped else []
        if not names:
            return {}
        with cleaning_up(), reading(self.path), TemporaryDirectory() as scratch:
            copy = Path(scratch, "export.db")
            with self.open(names[0]) as packed, copy.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
            read = _read_sqlite if first_bytes(copy).startswith(b"SQLite") else _read_duckdb
            return read(copy, self.path)

    def table(
        self, name: str, numbers: tuple[str, ...] = (), others: tuple[str, ...] = (), *, prefixed: bool = True
    ) -> pl.DataFrame | None:
        """A table that has the columns named, with the `numbers` as floats, or None if there is no such table."""
        stem = self.prefix + name if prefixed else name
        files = [file for file in self.ending(".csv") if plain(PurePosixPath(file).stem) == stem]
        files = [self.given[name]] if name in self.given else files
        if len(files) > 1:
            raise FileError(f"{self.path} holds several exports ({', '.join(files[:4])}). Give each on its own.")
        if files:
            source = f"{files[0]} in {self.path}" if self.zipped else str(self.folder / files[0])
            with reading(source), self.open(files[0]) as file:
                if not file.read(1):
                    return None
                file.seek(0)
                frame = read_delimited(file.read() if self.zipped else self.folder / files[0], source).frame
        elif name in self.database:
            source, frame = f"Table {name!r} of {self.path}", self.database[name]
        else:
            return None
        return _typed(frame, numbers, others, source)


def _typed(frame: pl.DataFrame, numbers: tuple[str, ...], others: tuple[str, ...], source: str) -> pl.DataFrame:
    columns = {plain(column.name): column for column in frame}
    if lacking := [name for name in (*numbers, *others) if name not in columns]:
        raise FileError(f"{source} lacks the column {lacking[0]!r}. Export it again, with all its columns.")
    for name in numbers:
        columns[name] = _numbers(columns[name], source)
    return pl.DataFrame(columns)


def _numbers(column: pl.Series, source: str) -> pl.Series:
    numbers = column.cast(pl.Float64, strict=False)
    stray = column.filter((numbers.is_null() & column.is_not_null()) | (numbers.fill_nan(None).abs() >= 2.0**63))
    if len(stray):
        raise FileError(
            f"Column {column.name!r} of {source} holds {stray[0]!r}, which is no number that fits it. Export it again."
        )
    return numbers.fill_nan(None)


def _wanted(names: list[tuple[str]]) -> Mapping[str, str]:
    """Each table that is read, with its quoted name. The file's own spelling is checked, so it is safe in SQL."""
    return {name.lower(): f'"{name}"' for (name,) in names if name.lower() in DATABASE_TABLES}


def _read_sqlite(path: Path, source: Path) -> dict[str, pl.DataFrame]:
    import sqlite3

    tables = {}
    try:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA trusted_schema = OFF")
            names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            for name, quoted in _wanted(names).items():
                check_size(
                    source, connection.execute(f"SELECT COUNT(*) FROM {quoted}").fetchone()[0], DATABASE_ROWS, "rows"
                )
                cursor = connection.execute(f"SELECT * FROM {quoted}")
                columns = [column[0] for column in cursor.description]
                tables[name] = pl.DataFrame(cursor.fetchall(), columns, orient="row", infer_schema_length=None)
    except sqlite3.Error as error:
        raise damaged(source, error) from error
    return tables


def _read_duckdb(path: Path, source: Path) -> dict[str, pl.DataFrame]:
    """Only stored tables are read, never views, and the database can reach no file, extension or network."""
    import duckdb

    tables = {}
    try:
        with duckdb.connect(path, read_only=True, config={"enable_external_access": False}) as connection:
            for name, quoted in _wanted(connection.sql("SELECT table_name FROM duckdb_tables()").fetchall()).items():
                rows = connection.sql(f"SELECT * FROM {quoted}")
                check_size(source, len(rows), DATABASE_ROWS, "rows")
                tables[name] = pl.DataFrame(rows)
    except duckdb.Error as error:
        raise damaged(source, error) from error
    return tables
