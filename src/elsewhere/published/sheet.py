"""The plain table: a request as an empty Table 1 that a collaborator fills in by hand."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import polars as pl

from elsewhere.data.grid import read_grids
from elsewhere.data.spellings import fold
from elsewhere.display import csv_text
from elsewhere.errors import UsageError
from elsewhere.files import PathLike, buffering, write_text
from elsewhere.formats import PLAIN_TABLE, CellRows, titled_version
from elsewhere.published.mapping import term_text
from elsewhere.summaries.dictionary import Description
from elsewhere.summaries.request import Request
from elsewhere.summaries.terms import Band, Indicator, Square, Term, Value

TITLE = "Elsewhere table"
NOTES = "notes"  # The last column, where the dictionary has anything to say.
GUIDE = (
    "Fill in the empty cells, and leave empty what you do not know.",
    "Write <10 in place of a figure from 1 to 9 people, or use your own threshold.",
    "Give measurements to three digits or more, in the units of the people who asked.",
)
# How the lines begin that pass on the dictionary. They are not read back, as a paper's footnotes would be.
UNIT_HINT, WHO, CASES = "In those units,", "The people to describe:", "The cases are the people with the outcome"


def write_blank(request: Request, path: PathLike) -> None:
    """Writes the table to a CSV file or a workbook, by the suffix of `path`."""
    if request.subgroups:
        raise UsageError("A table to fill in has no subgroups. Leave them out, or send a page (request.html).")
    # A person would split a censored outcome by the event at any time, which is not the split at the horizon.
    is_split = request.by_outcome and not request.follow_up
    groups = ["cases", "non-cases"] if is_split else ["all"]
    order = {name: at for at, name in enumerate(request.columns)}
    asked = sorted((line for term in _by_hand(request) for line in _lines(term)), key=lambda line: order[line[0]])
    lines = [("", "N", "count")]
    if not (is_split or request.follow_up):
        lines.append((request.outcome, request.outcome, "count"))
    meanings = {name: _meaning(column) for name, column in request.dictionary.columns.items()}
    rows = [[f"{TITLE}, version {PLAIN_TABLE.version}"], ["feature", "statistic", *groups]]
    rows += (
        [label, statistic, *[""] * len(groups), meanings.get(column, "")]
        for column, label, statistic in dict.fromkeys([*lines, *asked])
    )
    if any(row[-1] for row in rows[2:]):
        rows[1].append(NOTES)
    rows += [[], *([note] for note in _guide(request, is_split))]
    rows = [(row + [""] * len(rows[1]))[: len(rows[1])] for row in rows]
    if Path(path).suffix.lower() == ".csv":
        text = csv_text(pl.DataFrame(rows, orient="row")).split("\n", 1)[1]
        mark = "" if text.isascii() else "\ufeff"  # Excel needs it to read UTF-8.
        write_text(path, mark + text, is_filled_in=_is_filled_in)
    else:
        _write_workbook(rows, path)


def _by_hand(request: Request) -> list[Term]:
    """Without the pairs of bands that count who lies beyond the internal range, such as `bilirubin < -0.3`."""
    beyond: set[Term] = set()
    described = request.described
    for pair in pairwise(request.terms):
        match pair:
            case Band(column, None, float(below)), Band(same, float(above), None) if column == same and below < above:
                low, _, high = described[column].usual or (below, 0, below)
                if below <= low and high < above:
                    beyond.update(pair)
    return [term for term in request.terms if term not in beyond]


def _meaning(column: Description) -> str:
    title = " ".join(filter(None, [column.label, column.unit and f"in {column.unit}"]))
    return ". ".join(filter(None, [title, column.definition]))


def _guide(request: Request, is_split: bool) -> Iterator[str]:
    yield from GUIDE
    for name in request.columns:
        if (column := request.dictionary.columns.get(name)) and column.usual and not (column.unit or column.levels):
            yield f"{UNIT_HINT} {name} is usually {column.usual[0]:g} to {column.usual[2]:g}."
    if request.dictionary.population:
        yield f"{WHO} {request.dictionary.population}"
    if request.follow_up:
        yield "Describe everyone together, whatever their outcome and however long they were followed."
    elif is_split:
        event = f"{request.outcome} = {request.event}" if request.event else request.outcome
        meaning = _meaning(request.described[request.outcome])
        yield f"{CASES} {event}. {meaning}".strip()


def _is_filled_in(path: Path) -> bool:
    first, *others = read_grids(path)
    return bool(others) or any(cell.strip() for row in _without_notes(first.rows)[2:] for cell in row[2:])


def _without_notes(rows: CellRows) -> CellRows:
    """Without the lines and the column that only explain the sheet, and with the columns of labels first."""
    rows = [row for row in rows if not row[0].startswith((UNIT_HINT, WHO, CASES))]
    for start, row in enumerate(rows):
        header = list(map(fold, row))
        if {"feature", "statistic"} <= set(header):
            # A person may have moved the columns about. The labels have to come first.
            first = [header.index("feature"), header.index("statistic")]
            order = first + [at for at, heading in enumerate(header) if at not in first and heading != NOTES]
            return [
                [line[at] for at in order] if place >= start and any(line[1:]) else line[: len(order)]
                for place, line in enumerate(rows)
            ]
    return rows


def _lines(term: Term) -> list[tuple[str, str, str]]:
    """The column, label and statistic of each line that a term needs."""
    if isinstance(term, Indicator):
        return [(term.column, term_text(term), "count")]
    if isinstance(term, Value):
        return [(term.column, term.column, "mean")]
    if isinstance(term, Square):
        return [(term.column, term.column, "mean"), (term.column, term.column, "sd")]
    raise UsageError(
        f"The statistic {str(term)!r} cannot be filled in by hand. Use design='table1' (--design table1), or send a "
        "page (request.html)."
    )


def _write_workbook(rows: CellRows, path: PathLike) -> None:
    from xlsxwriter import Workbook

    with buffering(path, is_filled_in=_is_filled_in) as content, Workbook(content, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet("Table")
        bold, text = workbook.add_format({"bold": True}), workbook.add_format({"num_format": "@"})
        sheet.set_column(0, 0, 40)
        # As text, 61.0 keeps the digit that says how precise it is.
        sheet.set_column(1, len(rows[1]) - 1 - (NOTES in rows[1]), 14, text)
        if NOTES in rows[1]:
            sheet.set_column(len(rows[1]) - 1, len(rows[1]) - 1, 60)
        sheet.freeze_panes(2, 0)
        for at, row in enumerate(rows):
            for place, cell in enumerate(row):
                if cell:
                    sheet.write_string(at, place, cell, bold if at < 2 else None)


def upgraded_rows(rows: CellRows, source: str) -> CellRows:
    """A plain table's rows as the current version has them. A table without its title is left as it is."""
    stated = titled_version(rows, TITLE)
    return rows if stated is None else _without_notes(PLAIN_TABLE.upgraded(rows, stated, source))
