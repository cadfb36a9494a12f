"""The saved result of the query that `summarize --show-sql` printed, as a summary."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from elsewhere.arrays import Floats
from elsewhere.data.load import as_cohort
from elsewhere.data.opening import first_bytes
from elsewhere.errors import DataError, FileError, UsageError
from elsewhere.files import PathLike
from elsewhere.outcomes import Among
from elsewhere.summaries.assembly import DIGITS, summary_from_releases
from elsewhere.summaries.disclosure import RISK_ROUNDING, Release
from elsewhere.summaries.documents import plain
from elsewhere.summaries.plan import Plan, plan_cells
from elsewhere.summaries.request import Request, as_request
from elsewhere.summaries.summary import Range, Summary

MARKER = "elsewhere_result"
VERSION = 1
_TEXT, _NUMBERS = (MARKER, "part", "among", "problem"), ("min_cell", "item", "low", "high", "people", "everyone")
_AGAIN = "Save every row of the query's result as CSV, with its header."


def stamp(request: Request, plan: Plan) -> str:
    """Ties a result to the request that it answers, and to the order of that request's cells."""
    layout = plain(replace(request, findings=())), plain(plan.shares), plain(plan.means), plan.family.tolist()
    # A request that was saved and loaded has 1.0 where it had 1.
    canonical = json.dumps(json.loads(json.dumps(layout), parse_int=float), sort_keys=True)
    return f"version {VERSION} request {hashlib.sha256(canonical.encode()).hexdigest()[:12]}"


def is_sql_result(path: PathLike) -> bool:
    return Path(path).is_file() and MARKER.encode() in first_bytes(path, 1000).replace(b"\0", b"").lower()


def _lines(path: PathLike) -> pl.DataFrame:
    cells = as_cohort(path)
    if lacking := [name for name in (*_TEXT, *_NUMBERS) if name not in cells]:
        raise FileError(f"{path} lacks the column {lacking[0]!r}. {_AGAIN}")
    return pl.DataFrame({n: cells.labels(n) for n in _TEXT} | {n: cells.numbers(n) for n in _NUMBERS})


def read_sql_result(path: PathLike, request: Request | PathLike | None, *, site: str | None = None) -> Summary:
    """`request` is the one that the query was made from."""
    if request is None:
        raise UsageError(f"{path} is the result of a query. Give the request that it answers, with --request.")
    asked = as_request(request)
    plan, lines = plan_cells(asked), _lines(path)
    if set(lines[MARKER].str.to_lowercase()) != {stamp(asked, plan)}:
        raise DataError(
            f"{path} does not answer this request, or its query came from another release of Elsewhere. "
            "Give the request that the query was made from."
        )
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
