"""The plain table: a request as an empty Table 1 that a collaborator fills in by hand."""

from pathlib import Path

import polars as pl

from elsewhere.display import csv_text
from elsewhere.errors import UsageError
from elsewhere.files import PathLike, buffering, write_text
from elsewhere.formats import PLAIN_TABLE, CellRows, titled_version
from elsewhere.published.mapping import term_text
from elsewhere.summaries.request import Request
from elsewhere.summaries.terms import Indicator, Square, Term, Value

TITLE = "Elsewhere table"
SUFFIXES = (".xlsx", ".csv")
GUIDE = (
    "Fill in the empty cells, and leave empty what you do not know.",
    "Write <10 in place of a figure from 1 to 9 people, or use your own threshold.",
    "Give measurements to three digits or more, in the units of the people who asked.",
)


def write_blank(request: Request, path: PathLike) -> None:
    """Writes the table to a workbook or a CSV file, by the suffix of `path`."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise UsageError(f"Cannot write a table to fill in as {path}. End its name with {' or '.join(SUFFIXES)}.")
    if request.subgroups:
        raise UsageError("A table to fill in has no subgroups. Leave them out, or save the request as JSON.")
    groups = ["cases", "non-cases"] if request.by_outcome else ["all"]
    order = {name: at for at, name in enumerate(request.columns)}
    asked = sorted((line for term in request.terms for line in _lines(term)), key=lambda line: order[line[0]])
    lines, notes = [("N", "count")], list(GUIDE)
    if request.by_outcome:
        event = f"{request.outcome} = {request.event}" if request.event else request.outcome
        notes.append(f"The cases are the people with the outcome {event}.")
    else:
        lines.append((request.outcome, "count"))
    lines += dict.fromkeys(line[1:] for line in asked)
    rows = [
        [f"{TITLE}, version {PLAIN_TABLE.version}"],
        ["feature", "statistic", *groups],
        *map(list, lines),
    ]
    rows += [[], *([note] for note in notes)]
    rows = [row + [""] * (2 + len(groups) - len(row)) for row in rows]
    if Path(path).suffix.lower() == ".csv":
        write_text(path, csv_text(pl.DataFrame(rows, orient="row")).split("\n", 1)[1])
    else:
        _write_workbook(rows, path)


def _lines(term: Term) -> list[tuple[str, str, str]]:
    """The column, label and statistic of each line that a term needs."""
    if isinstance(term, Indicator):
        return [(term.column, term_text(term), "count")]
    if isinstance(term, Value):
        return [(term.column, term.column, "mean")]
    if isinstance(term, Square):
        return [(term.column, term.column, "mean"), (term.column, term.column, "sd")]
    raise UsageError(
        f"The statistic {str(term)!r} cannot be filled in by hand. Use design='table1' (--design table1), or save the "
        "request as JSON."
    )


def _write_workbook(rows: CellRows, path: PathLike) -> None:
    from xlsxwriter import Workbook

    with buffering(path) as content, Workbook(content, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet("Table")
        bold, text = workbook.add_format({"bold": True}), workbook.add_format({"num_format": "@"})
        sheet.set_column(0, 0, 40)
        sheet.set_column(1, 3, 14, text)  # As text, 61.0 keeps the digit that says how precise it is.
        sheet.freeze_panes(2, 0)
        for at, row in enumerate(rows):
            for place, cell in enumerate(row):
                if cell:
                    sheet.write_string(at, place, cell, bold if at < 2 else None)


def upgraded_rows(rows: CellRows, source: str) -> CellRows:
    """A plain table's rows as the current version has them. A table without its title is left as it is."""
    stated = titled_version(rows, TITLE)
    return rows if stated is None else PLAIN_TABLE.upgraded(rows, stated, source)
