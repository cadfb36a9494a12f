"""The mapping file: which internal column each row of a table stands for."""

from collections.abc import Iterable

import polars as pl

from elsewhere.data.grid import read_grids
from elsewhere.display import csv_text
from elsewhere.errors import FileError
from elsewhere.files import PathLike, as_path, write_text
from elsewhere.formats import MAPPING, titled_version
from elsewhere.summaries.terms import Band, Term

TITLE = "Elsewhere mapping"
IGNORE = "ignore"


def term_text(term: Term) -> str:
    """A term as a mapping file and the plain table spell it."""
    if isinstance(term, Band) and term.low == term.high:
        return f"{term.column} = {term.low:g}"
    return str(term)


def write_mapping(entries: Iterable[tuple[str, str, str]], path: PathLike) -> None:
    """Each entry is a row's name, what it stands for (empty if unknown) and a note."""
    frame = pl.DataFrame(list(entries), {"row": str, "column": str, "note": str}, orient="row")
    text = f"\ufeff{TITLE} version {MAPPING.version},,\n{csv_text(frame)}"  # Excel needs the BOM.
    write_text(path, text, updating=True)


def load_mapping(path: PathLike) -> dict[str, str]:
    path = as_path(path, "A mapping or its file")
    rows = [[cell.strip() for cell in row] for grid in read_grids(path)[:1] for row in grid.rows]
    stated = titled_version(rows, TITLE)
    rows = MAPPING.upgraded(rows, 1 if stated is None else stated, path)  # One written by hand may have no title.
    for at, row in enumerate(rows):
        header = [cell.casefold() for cell in row]
        if "row" in header and "column" in header:
            entries: dict[str, str] = {}
            for line in rows[at + 1 :]:
                name, target = (line[header.index(part)].removeprefix("'") for part in ("row", "column"))
                if name and target and entries.setdefault(name, target) != target:
                    raise FileError(f"{path} maps {name!r} to both {entries[name]!r} and {target!r}. Keep one line.")
            return entries
    raise FileError(
        f"{path} is not a mapping: it has no headings 'row' and 'column'. Start from the file that "
        "'elsewhere inspect --write-mapping' writes."
    )
