"""Reads a site's statistics from any supported file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from elsewhere.data.grid import Grid, Limits, read_grids
from elsewhere.data.opening import check_size, is_json
from elsewhere.errors import FileError, LimitError, UsageError, suggest
from elsewhere.files import PathLike, as_path
from elsewhere.published.documents import read_document
from elsewhere.published.labels import key
from elsewhere.published.mapping import load_mapping
from elsewhere.published.ohdsi.read import is_export, read_export
from elsewhere.published.sheet import upgraded_rows
from elsewhere.published.tables import maicplus
from elsewhere.published.tables.layout import find_layout
from elsewhere.published.tables.spaced import best_cut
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
    select: Mapping[str, str | int] | None = None,
    request: Request | PathLike | None = None,
) -> Summary:
    r"""Reads one site's statistics from a published table, an OHDSI export or a saved summary.

    Parameters
    ----------
    path : str or path
        A Table 1 (CSV, TSV, xlsx, pasted text, HTML, JATS XML, docx or LaTeX), an OHDSI export (a file, folder or
        zip), a saved summary, or the saved result of a query that `summarize --show-sql` printed.
    cases : str or list of str, optional
        The heading of the column that holds the people with the outcome or, in a table that is not split by outcome,
        the label of the row that counts them. Give a list where sites head that column differently.
    mapping : str, path or dict, optional
        Ties rows to internal columns where their labels do not: a mapping file, or a dictionary such as
        `{"Heart rate": "pulse"}`.
    site : str, optional
        The site, sheet or column to read, where the file holds several.
    select : dict, optional
        Chooses within an OHDSI export that holds several cohorts, outcomes or windows, as in `{"cohort": 1}`, or
        one of a document's tables, as in `{"table": 1}`.
    request : Request, str or path, optional
        The request that a query's result answers. No other file needs one.

    Returns
    -------
    Summary
        The rows of a table or an export stay as printed until `estimate` ties them to the internal columns. Its
        `findings` say what was assumed or left out in reading them.

    Examples
    --------
    >>> from pathlib import Path
    >>> import elsewhere as ew
    >>> _ = Path("leeds.csv").write_text(",Died (n = 100),Alive (n = 900)\nFemale,42 (42%),450 (50%)\n")
    >>> summary = ew.read_summary("leeds.csv", cases="Died")
    >>> summary.site, summary.size
    ('leeds', 1000)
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
    select: Mapping[str, str | int] | None = None,
    request: Request | PathLike | None = None,
) -> list[Summary]:
    r"""Reads the statistics of every site that a file holds.

    Parameters
    ----------
    path : str or path
        Any file that `read_summary` reads. Its sites may be a table's columns, a workbook's sheets or an export's
        databases.
    cases, mapping, site, select, request : optional
        As for `read_summary`. They hold for every site.

    Returns
    -------
    list of Summary
        One for each site, or only the one named as `site`.

    Examples
    --------
    >>> from pathlib import Path
    >>> import elsewhere as ew
    >>> headings = ",Leeds (n = 400),York (n = 200),Hull (n = 300)"
    >>> _ = Path("sites.csv").write_text(f"{headings}\nFemale,180 (45%),100 (50%),120 (40%)\n")
    >>> [(summary.site, summary.size) for summary in ew.read_summaries("sites.csv")]
    [('Leeds', 400), ('York', 200), ('Hull', 300)]
    """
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
            found = _read_tables(path, [str(name) for name in names], site, select or {})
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


def _read_tables(path: Path, cases: list[str], site: str | None, select: Mapping[str, str | int]) -> list[Summary]:
    document = read_document(path, LIMITS, str(select["table"]) if "table" in select else None)
    grids = [document] if document else read_grids(path, LIMITS)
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
    rows = best_cut(grid)
    filled = [cell for row in rows for cell in row if cell]
    check_size(source, len(filled), MOST_CELLS, "filled cells")
    check_size(source, max(map(len, filled), default=0), LONGEST_TEXT, "characters in one cell")
    rows = standard_grid(upgraded_rows(rows, source))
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
