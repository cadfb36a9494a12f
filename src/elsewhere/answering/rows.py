"""The rows that a request is answered from, with each column as SQL that means what it would in memory."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

from elsewhere.data.column import LARGEST
from elsewhere.data.spellings import MISSING, MISSING_AMONG_NUMBERS, NO, YES
from elsewhere.database.engines.base import DatabaseTable, Script, same_name
from elsewhere.database.sql import text
from elsewhere.errors import DataError, LimitError
from elsewhere.summaries.request import Request
from elsewhere.summaries.terms import Level, Not, caseless, caseless_letter, factors_of

POSTGRES_COLUMNS = 1600  # A row has at most 1,664 entries, and scores need some.
INFINITY = "CAST('Infinity' AS DOUBLE)"
_NUMBER = "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[+-]?[0-9]+)?$"
_WIDE_SPACES = "".join(space for space in map(chr, range(0xA0, 0x3001)) if space.isspace())
_SPACES = f"CHR(9) || CHR(10) || CHR(11) || CHR(12) || CHR(13) || CHR(133) || {text(' ' + _WIDE_SPACES)}"
_LAST_CASED = 0x1E943  # No letter after this one has a case.
# What a column must hold, and the test that a value fails it. Text that spells no number is read as infinite.
_FAULTS = {
    "yes/no values": "{x} NOT IN (0, 1)",
    "probabilities": "{x} NOT BETWEEN 0 AND 1",
    "numbers": f"ABS({{x}}) > {LARGEST:.0e}",
    "yes/no values, none missing (or name the event)": "COALESCE({x}, 2) NOT IN (0, 1)",
    "weights of 0 or more, none missing": f"COALESCE({{x}}, -1) < 0 OR {{x}} > {LARGEST:.0e}",
}
_YES_NO, _PROBABILITIES, _NUMBERS, _OUTCOMES, _WEIGHTS = _FAULTS
_STRICTER_THAN_NUMBERS = {"yes/no": _YES_NO, "probability": _PROBABILITIES}


@dataclass(frozen=True)
class ColumnSql:
    """A column as a `number`, or as a caseless `label`, or both. Each is NULL where it is missing."""

    number: str | None = None
    label: str | None = None
    complete: bool = False


@dataclass(frozen=True)
class RowsSql:
    """`step` has one row a patient, and the entries that `columns` read. It has all of them as `entries`.

    The outcome is a case where it is 1, or else where it is `event`. `faults` has a test of a row for each message.
    """

    step: str
    entries: list[str]
    columns: dict[str, ColumnSql]
    outcome: ColumnSql | None
    event: str | None = None
    weight: str | None = None
    faults: dict[str, str] = field(default_factory=dict)


def layer(script: Script, label: str, entries: Iterable[str], source: str) -> str:
    """A step whose entries are computed once a row. PostgreSQL would paste them in wherever they are read."""
    fence = " OFFSET 0" if script.dialect == "postgres" else ""
    return script.step(label, f"SELECT {', '.join(entries) or '1 AS one'} FROM {source}{fence}")


def _among(x: str, *words: str) -> str:
    """DuckDB would plan a join for each long IN or list, which takes minutes over a wide table."""
    pattern = "|".join(map(re.escape, words))
    return f"REGEXP_MATCHES({x}, {text(f'^({pattern})$')})"


def _without_nan(x: str) -> str:
    """PostgreSQL has no ISNAN, and DuckDB folds it to false from Parquet's statistics, which leave NaN out."""
    return f"CASE WHEN {x} - {x} = 0 OR ABS({x}) = {INFINITY} THEN {x} END"


@cache
def _capitals() -> dict[str, str]:
    """What `terms.caseless` makes of the letters on which engines differ: those outside ASCII and, in Turkish, I."""
    letters = ("I", *map(chr, range(128, _LAST_CASED + 1)))
    return {letter: small for letter in letters if (small := caseless_letter(letter)) != letter}


def _caseless(x: str, levels: Iterable[str]) -> str:
    """Text that equals one of the `levels`, without its case, just where it would in memory."""
    wanted = set(caseless("".join(levels)))
    if letters := {big: small for big, small in _capitals().items() if small in wanted}:
        x = f"TRANSLATE({x}, {text(''.join(letters))}, {text(''.join(letters.values()))})"
    return f"LOWER({x})"


def spelled_number(word: str) -> int | None:
    return 1 if word in ("1", *YES) else 0 if word in ("0", *NO) else None


def _needs(request: Request) -> tuple[dict[str, str], dict[str, list[str]]]:
    """What each column that is read as a number must hold, and the levels that are looked for in each."""
    terms = [*request.terms, *request.subgroups, *(p.term for score in request.scores.values() for p in score.parts)]
    numbers, levels = dict[str, str](), dict[str, list[str]]()
    for factor in (factor for term in terms for factor in factors_of(term)):
        for column in factor.columns:
            if factor.needs == "label":
                named = (factor.term if isinstance(factor, Not) else factor).support
                levels.setdefault(column, []).extend(each.level for each in named if isinstance(each, Level))
            elif factor.needs == "number":
                numbers.setdefault(column, _NUMBERS)
            elif factor.needs in _STRICTER_THAN_NUMBERS:
                numbers[column] = _STRICTER_THAN_NUMBERS[factor.needs]
    return numbers, levels


class _Reader:
    """Gathers two layers of entries: text folded, and then text understood."""

    def __init__(self, table: DatabaseTable) -> None:
        self.table = table
        self.folded: list[str] = []
        self.entries: dict[str, str] = {}
        self.faults: dict[str, str] = {}

    def read(self, name: str, must_hold: str | None, levels: Sequence[str]) -> ColumnSql:
        stored, kind = self.table.column(name)
        at = len(self.folded)
        raw, number, label = f"raw_{at}", f"number_{at}", f"label_{at}"
        if kind in ("integer", "number", "boolean"):
            self.folded.append(f"{self.table.double(name)} AS {raw}")
            self.entries[number] = _without_nan(raw) if kind == "number" else raw
            column = ColumnSql(number)
        elif must_hold and kind in ("date", "other") and not levels:
            raise DataError(f"Column {name!r} of {self.table.name} should hold {must_hold}, but is of another type.")
        else:
            self.folded.append(f"{_caseless(f'TRIM(CAST({stored} AS TEXT), {_SPACES})', levels)} AS {raw}")
            column = ColumnSql(number if must_hold else None, label if levels or not must_hold else None)
            if column.label:
                self.entries[label] = f"CASE WHEN NOT {_among(raw, *MISSING)} THEN {raw} END"
            if column.number:
                self.entries[number] = f"""CASE
                    WHEN {raw} = '0' THEN 0 WHEN {raw} = '1' THEN 1
                    WHEN REGEXP_MATCHES({raw}, '{_NUMBER}') THEN CAST({raw} AS DOUBLE)
                    WHEN {_among(raw, *NO)} THEN 0 WHEN {_among(raw, *YES)} THEN 1
                    WHEN NOT {_among(raw, *MISSING, *MISSING_AMONG_NUMBERS)} THEN {INFINITY} END"""
        return column

    def checked(self, name: str, must_hold: str | None, levels: Sequence[str] = ()) -> ColumnSql:
        column = self.read(name, must_hold, levels)
        if must_hold:
            self.faults[f"Column {name!r} should hold {must_hold}"] = _FAULTS[must_hold].format(x=column.number)
        return column


def table_rows(
    script: Script, table: DatabaseTable, request: Request, outcome: str, event: str | None, weights: str | None
) -> RowsSql:
    """Any table with a row for each patient. Columns of unknown type are read through their text."""
    reader, (numbers, levels) = _Reader(table), _needs(request)
    columns = {name: reader.checked(name, numbers.get(name), levels.get(name, ())) for name in request.columns}
    if not request.by_outcome and table.columns is not None and not same_name(outcome, table.columns, table.name):
        observed = None
    elif event is None:
        observed = reader.checked(outcome, _OUTCOMES)
    else:
        observed = reader.read(outcome, _NUMBERS, [event])
        reader.faults[f"Column {outcome!r} should have no missing outcome"] = f"{observed.number} IS NULL"
    weight = reader.checked(weights, _WEIGHTS).number if weights else None
    if script.dialect == "postgres" and len(reader.entries) > POSTGRES_COLUMNS:
        raise LimitError(f"PostgreSQL can answer for at most {POSTGRES_COLUMNS:,} columns of a table. Ask for fewer.")
    stored = layer(script, "stored", reader.folded, table.reference)
    step = layer(script, "rows", (f"{sql} AS {name}" for name, sql in reader.entries.items()), stored)
    return RowsSql(step, list(reader.entries), columns, observed, event, weight, reader.faults)
