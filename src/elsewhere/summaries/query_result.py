"""The saved result of the query that `summarize --show-sql` printed, as a summary."""

import hashlib
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from elsewhere.arrays import Floats
from elsewhere.data.cohort import Cohort
from elsewhere.data.load import read_frame
from elsewhere.data.opening import first_bytes
from elsewhere.errors import DataError, FileError, UsageError
from elsewhere.files import PathLike
from elsewhere.formats import QUERY_RESULT
from elsewhere.outcomes import Among
from elsewhere.summaries.assembly import DIGITS, summary_from_releases
from elsewhere.summaries.disclosure import RISK_ROUNDING, Release
from elsewhere.summaries.documents import plain
from elsewhere.summaries.plan import Plan, plan_cells
from elsewhere.summaries.request import Request, as_request
from elsewhere.summaries.summary import Range, Summary

MARKER = "elsewhere_result"
_TEXT, _NUMBERS = (MARKER, "part", "among", "problem"), ("min_cell", "item", "low", "high", "people", "everyone")
_AGAIN = "Save every row of the query's result as CSV, with its header."


def stamp(request: Request, plan: Plan) -> str:
    """What every line of a result says in the column `MARKER`: its version, and the request that it answers."""
    return f"version {QUERY_RESULT.version} request {_digest(request, plan)}"


def _digest(request: Request, plan: Plan) -> str:
    """Identifies the request and the order of its cells. Saved results hold it, so it must not change."""
    layout = plain(replace(request, findings=())), plain(plan.shares), plain(plan.means), plan.family.tolist()
    # A request that was saved and loaded has 1.0 where it had 1.
    canonical = json.dumps(json.loads(json.dumps(layout), parse_int=float), sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()[:12]


def is_sql_result(path: PathLike) -> bool:
    return Path(path).is_file() and MARKER.encode() in first_bytes(path, 1000).replace(b"\0", b"").lower()


def _lines(path: PathLike) -> pl.DataFrame:
    """The result in the current version's columns. The version comes first, since another may have other columns."""
    frame = read_frame(path)
    cells = Cohort(frame, source=str(path))
    if MARKER in cells and cells.size:
        stated = re.match(r"version (\S+)", (cells.labels(MARKER)[0] or "").lower())
        cells = Cohort(QUERY_RESULT.upgraded(frame, stated[1] if stated else None, path), source=str(path))
    if lacking := [name for name in (*_TEXT, *_NUMBERS) if name not in cells]:
        raise FileError(f"{path} lacks the column {lacking[0]!r}. {_AGAIN}")
    return pl.DataFrame({n: cells.labels(n) for n in _TEXT} | {n: cells.numbers(n) for n in _NUMBERS})


def read_sql_result(path: PathLike, request: Request | PathLike | None, *, site: str | None = None) -> Summary:
    """Reads the result of the query that `summary_query` wrote, as a summary.

    Parameters
    ----------
    path : str or path
        Every row of the result, saved as CSV with its header.
    request : Request, str or path
        The request that the query was made from, or its file.
    site : str, optional
        The site's name. By default it is the file's.

    Returns
    -------
    Summary

    Examples
    --------
    >>> import duckdb
    >>> import elsewhere as ew
    >>> from elsewhere.database import TableRows, read_sql_result, summary_query
    >>> request = ew.request("internal.csv", outcome="y", features=["female"], design="table1")
    >>> query = summary_query(request, TableRows("site"), dialect="duckdb")
    >>> with duckdb.connect() as database:
    ...     database.read_csv("site.csv").create("site")
    ...     database.sql(query).write_csv("result.csv")
    >>> read_sql_result("result.csv", request).size
    20000
    """
    lines = _lines(path)
    if request is None:
        raise UsageError(f"{path} is the result of a query. Give the request that it answers, with --request.")
    asked = as_request(request)
    plan = plan_cells(asked)
    if set(lines[MARKER].str.to_lowercase().str.extract(r"request (\w+)$")) != {_digest(asked, plan)}:
        raise DataError(f"{path} does not answer this request. Give the request that the query was made from.")
    if problems := lines["problem"].drop_nulls().to_list():
        raise DataError(f"The query of {path} released nothing. {problems[0]}. Put that right and run it again.")

    def bounds(among: str, part: str, count: int) -> tuple[Floats, Floats]:
        found = lines.filter(pl.col("among") == among, pl.col("part") == part).sort("item")
        low, high = found["low"].to_numpy(), found["high"].to_numpy()
        if found["item"].to_list() != list(range(count)) or (part != "sum" and not ((low >= 0) & (low <= high)).all()):
            raise FileError(f"{path} has lines missing, repeated or changed; many SQL tools stop at 1,000. {_AGAIN}")
        return low, high

    cells, means = len(plan.family), len(plan.means)
    names: tuple[Among, ...] = ("all",) if "all" in lines["among"] else ("cases", "non_cases")
    releases = dict.fromkeys(names, Release(0, 0, np.zeros(cells), np.zeros(cells), np.zeros(means)))
    cases, min_cell = np.zeros(2), lines["min_cell"].fill_nan(0)[0]
    for among in (name for name in names if name in lines["among"]):
        people = lines.filter(pl.col("among") == among)["people"].fill_nan(0)[0]
        counts, (sums, _) = bounds(among, "count", cells), bounds(among, "sum", means)
        releases[among] = Release(round(people), people, *counts, sums, RISK_ROUNDING if min_cell > 1 else 0)
        cases += [end[1] for end in bounds(among, "class", 2)]
    size = sum(group.people for group in releases.values())
    if set(lines["everyone"]) != {size}:
        raise FileError(f"{path} lacks the lines of the cases or of the non-cases. {_AGAIN}")
    rate = Range(*(float(f"{end:.{DIGITS}g}") for end in cases / size))
    return summary_from_releases(asked, plan, releases, rate, min_cell=round(min_cell), site=site or Path(path).stem)
