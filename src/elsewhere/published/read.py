"""Reads a site's statistics from any supported file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from elsewhere.data.grid import Grid, Limits, read_grids
from elsewhere.data.opening import check_size, is_json
from elsewhere.errors import FileError, LimitError, UsageError, suggest
from elsewhere.files import PathLike, as_path
from elsewhere.published.labels import key
from elsewhere.published.mapping import load_mapping
from elsewhere.published.ohdsi.read import is_export, read_export
from elsewhere.published.sheet import check_title
from elsewhere.published.tables import maicplus
from elsewhere.published.tables.layout import find_layout
from elsewhere.published.tables.standard_grid import lies_on_its_side, standard_grid, transposed
from elsewhere.published.tables.table import PublishedTable
from elsewhere.summaries.query_result import is_sql_result, read_sql_result
from elsewhere.summaries.request import Request
from elsewhere.summaries.summary import Summary

# A long Table 1 has some hundreds of cells with text in them.
LIMITS = Limits(size=20 * 2**20, cells=2_000_000)
MOST_CELLS, MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT = 50_000, 5_000, 200, 2_000
FEWEST_PATIENTS = 10


def read_summary(
    path: PathLike,
    *,
    cases: str | Sequence[str] | None = None,
    mapping: PathLike | Mapping[str, str] | None = None,
    site: str | None = None,
    select: Mapping[str, object] | None = None,
    request: Request | PathLike | None = None,
) -> Summary:
    """One site's statistics from a Table 1 (CSV, TSV, xlsx, pasted text), an OHDSI export or a saved summary.

    `cases` is the heading of the column that holds the people with the outcome or, in a table that is not split by
    outcome, the label of the row that counts them. `mapping` ties rows to internal columns where their labels do
    not: a mapping file, or a dictionary such as `{"Heart rate": "pulse"}`. Where the file holds several sites, `site`
    names one. `select` chooses within an OHDSI export, as in `{"cohort": 1}`. `request` is needed only for the
    saved result of a query that `summarize --show-sql` printed.
    """
    found = read_summaries(path, cases=cases, mapping=mapping, site=site, select=select, request=request)
    if len(found) > 1:
        raise UsageError(
            f"{path} holds several sites or groups: {', '.join(repr(summary.site) for summary in found)}. Choose one "
            "with site=, read them all with read_summaries, or name the outcome's column with cases=."
        )
    return found[0]


def read_summaries(
    path: PathLike,
    *,
    cases: str | Sequence[str] | None = None,
    mapping: PathLike | Mapping[str, str] | None = None,
    site: str | None = None,
    select: Mapping[str, object] | None = None,
    request: Request | PathLike | None = None,
) -> list[Summary]:
    """Every site that a file holds. The arguments are those of `read_summary`."""
    path = as_path(path, "A file of statistics")
    if not os.path.isdir(path) and (is_json(path) or path.suffix == ".json"):  # noqa: PTH112 (never raises)
        found = [Summary.load(path)]
    elif is_sql_result(path):
        found = [read_sql_result(path, request)]
    elif is_export(path):
        found = read_export(path, select)
    else:
        names = [] if cases is None else cases if isinstance(cases, list | tuple) else [cases]
        try:
            found = _read_tables(path, [str(name) for name in names], site)
        except LimitError as error:
            raise LimitError(f"{error} If it holds patients' rows, summarize them first.") from error
    if site is not None:
        found = [_chosen(found, site, path)]
    if mapping is None:
        return found
    entries = dict(mapping) if isinstance(mapping, Mapping) else load_mapping(mapping)
    return [replace(s, printed=replace(s.printed, mapping=entries)) if s.printed else s for s in found]


def _chosen(found: list[Summary], site: str, path: Path) -> Summary:
    named = [summary for summary in found if key(summary.site) == key(site)]
    if len(found) > 1 and len(named) != 1:
        raise UsageError(f"{path} has no single site {site!r}. {suggest(site, (summary.site for summary in found))}")
    return (named or found)[0]


def _read_tables(path: Path, cases: list[str], site: str | None) -> list[Summary]:
    grids = read_grids(path, LIMITS)
    tables = {grid.sheet: table for grid in grids if (table := _table(grid, path))}
    if len(tables) > 1 and site is not None:
        tables = {sheet: table for sheet, table in tables.items() if key(str(sheet)) == key(site)} or tables
    found = []
    for sheet, table in tables.items():
        summaries = table.summaries(
            str(sheet) if len(tables) > 1 else path.stem, cases, None if site == sheet else site
        )
        found += [summary for summary in summaries if summary.printed and summary.printed.figures.frame.height]
    if not found:
        raise FileError(
            f"No statistics were found in {path}. A table needs labels in its first column, and figures such as "
            "'134 (45.6%)' or '61.1 ± 12.0' beside them, parted by tabs, commas or semicolons."
        )
    return found


def _refuse_patients(grid: Grid, source: str) -> None:
    """Patients' rows look like a table of many sites on its side, but no statistic is only ever 0 or 1."""
    records = [row for row in grid.rows if all(row)][1:]
    if len(records) >= FEWEST_PATIENTS and {"0", "1"} in map(set, zip(*records, strict=True)):
        raise FileError(f"{source} holds patients' rows, not statistics. Summarize them, and pass that summary.")


def _table(grid: Grid, path: Path) -> PublishedTable | None:
    source = f"sheet {grid.sheet!r} of {path}" if grid.sheet else str(path)
    filled = [cell for row in grid.rows for cell in row if cell]
    check_size(source, len(filled), MOST_CELLS, "filled cells")
    check_size(source, max(map(len, filled), default=0), LONGEST_TEXT, "characters in one cell")
    check_title(grid.rows, source)
    rows = standard_grid(grid.rows)
    if maicplus.is_maicplus(rows):
        rows = maicplus.as_table(rows)
    elif lies_on_its_side(rows):
        _refuse_patients(grid, source)
        rows = transposed(rows)
    check_size(source, len(rows), MOST_ROWS, "rows")
    check_size(source, len(rows[0]) if rows else 0, MOST_COLUMNS, "columns")
    layout = find_layout(rows, source)
    table = layout and PublishedTable(layout, source, stored=grid.sheet is not None)
    return table if table and table.holds_statistics else None
