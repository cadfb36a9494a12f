"""A plan's tallies, from one scan of the rows.

Sums travel in an array, because PostgreSQL allows a row only 1,664 entries.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from elsewhere.answering.rows import RowsSql, layer, spelled_number
from elsewhere.answering.term_sql import NEVER, TermSql, has_level
from elsewhere.database.engines.base import Engine, Script
from elsewhere.errors import DataError, LimitError
from elsewhere.summaries.assembly import Tallies
from elsewhere.summaries.plan import Plan
from elsewhere.summaries.request import Request
from elsewhere.summaries.terms import Term, is_indicator

MAX_TALLIES = 20_000
ZERO = "CAST(0 AS DOUBLE)"


@dataclass(frozen=True)
class Tallied:
    """`step` has a row for each `y` and set of subgroups, with the tallies in `sums` and, if any, in `weighted`.

    Its `fault` is NULL, or the number in `faults` of something that is wrong with the rows. With weights, the last
    key, `counted`, sets apart the rows that have none, and `squared_weights` is the sum of their squares.
    """

    step: str
    faults: list[str]


def _is_case(rows: RowsSql) -> str:
    if rows.outcome is None:
        return NEVER
    if rows.event is None:
        return f"{rows.outcome.number} = 1"
    named, marker = has_level(rows.outcome, rows.event), spelled_number(rows.event.strip().lower())
    return named if marker is None else f"{named} OR {rows.outcome.number} = {marker}"


def _sums(sql: TermSql, terms: Sequence[Term], weight: str | None) -> str:
    def total(term: Term) -> str:
        if sql.condition(term) == NEVER:
            return ZERO
        if weight is None and is_indicator(term):
            return f"COUNT(CASE WHEN {sql.condition(term)} THEN 1 END)"
        return f"SUM({sql.value(term, *([weight] if weight else []))})"

    # The first entry's type becomes the array's.
    return f"[CAST({f'SUM({weight})' if weight else 'COUNT(*)'} AS DOUBLE), {', '.join(map(total, terms))}]"


def tally_step(script: Script, rows: RowsSql, request: Request, plan: Plan) -> Tallied:
    if len(plan.terms) > MAX_TALLIES:
        raise LimitError(
            f"The request needs {len(plan.terms):,} sums, and a database is asked for at most {MAX_TALLIES:,}. "
            "Ask for fewer statistics, or export the rows and summarize the file."
        )
    used = dict.fromkeys(name for term in plan.terms for name in term.scores)
    scores = {name: f"score_{at}" for at, name in enumerate(used)}
    sql = TermSql(rows.columns, scores)
    tests = {"y": _is_case(rows)} | {f"in_{at}": sql.condition(term) for at, term in enumerate(request.subgroups)}
    if rows.weight:  # Rows without weight are checked like the rest, but must not count as people.
        tests["counted"] = f"{rows.weight} > 0"
    failed = " ".join(f"WHEN {test} THEN {at}" for at, test in enumerate(rows.faults.values()))
    entries = [
        *rows.entries,
        *(f"CASE WHEN {test} THEN 1 ELSE 0 END AS {name}" for name, test in tests.items()),
        *(f"{sql.total(request.scores[name])} AS {entry}" for name, entry in scores.items()),
        f"{f'CASE {failed} END' if failed else 'CAST(NULL AS INT)'} AS row_fault",
    ]
    scored = layer(script, "scored", entries, rows.step)

    faults, fault = list(rows.faults), "MIN(row_fault)"
    if rows.event is not None and rows.outcome is not None:
        value = rows.outcome.label or rows.outcome.number
        fault = f"COALESCE({fault}, CASE WHEN y = 0 AND MIN({value}) <> MAX({value}) THEN {len(faults)} END)"
        faults.append(f"The outcome should hold {rows.event!r} and one other value")
    keys, sums = ", ".join(tests), f"{_sums(sql, plan.terms, None)} AS sums"
    if rows.weight:
        sums += f", {_sums(sql, plan.terms, rows.weight)} AS weighted"
        sums += f", SUM({rows.weight} * {rows.weight}) AS squared_weights"
    return Tallied(
        script.step("tallies", f"SELECT {keys}, {fault} AS fault, {sums} FROM {scored} GROUP BY {keys}"), faults
    )


def fetch_tallies(engine: Engine, rows: RowsSql, request: Request, plan: Plan) -> Tallies:
    tallied, subgroups = tally_step(engine, rows, request, plan), len(request.subgroups)
    found = engine.rows(f"SELECT * FROM {tallied.step}")
    keys = 1 + subgroups + bool(rows.weight)
    if faults := [row[keys] for row in found if row[keys] is not None]:
        raise DataError(
            f"{tallied.faults[min(faults)]}, but does not. Code it as the request expects, in a view if need be."
        )
    found = [row for row in found if not rows.weight or row[keys - 1]]
    strata = sorted({row[1 : 1 + subgroups] for row in found})
    sums = np.zeros((2, len(strata), 2, 1 + len(plan.terms)))
    squares = np.zeros((len(strata), 2))
    for row in found:
        y, stratum, arrays = row[0], strata.index(row[1 : 1 + subgroups]), row[keys + 1 : keys + 3]
        sums[: len(arrays), stratum, y] = [[total or 0 for total in array] for array in arrays]
        if rows.weight:
            squares[stratum, y] = row[-1]
    membership = np.array(strata, dtype=bool).reshape(len(strata), subgroups)
    if not rows.weight:
        return Tallies(membership, sums[0], has_outcome=rows.outcome is not None)
    return Tallies(membership, sums[0], sums[1], squares, rows.outcome is not None)
