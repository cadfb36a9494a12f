"""The rows that a request is answered from: their columns, outcome and weight as SQL, and the checks on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from elsewhere.answering.aggregates import count
from elsewhere.answering.columns import ColumnSql, is_code
from elsewhere.answering.reading import NO_NUMBER, ColumnReader
from elsewhere.data.column import LARGEST
from elsewhere.data.follow_up import code_of_event, status_code
from elsewhere.database.engines.base import DatabaseTable, Script, same_name
from elsewhere.database.sql import NEVER, chained, one_if, real
from elsewhere.errors import DataError
from elsewhere.summaries.request import Request
from elsewhere.summaries.site_mapping import WEIGHTS, ColumnMapping, SiteMapping
from elsewhere.summaries.terms import Level, Needs, Not, all_factors

_LARGEST = real(float(LARGEST))
# What a column must hold, and the test that a value fails it.
_FAULTS = {
    "yes/no values": "{x} NOT IN (0, 1)",
    "probabilities": "{x} NOT BETWEEN 0 AND 1",
    "numbers": f"ABS({{x}}) > {_LARGEST}",
    "yes/no values, none missing (or name the event)": "COALESCE({x}, 2) NOT IN (0, 1)",
    "weights of 0 or more, none missing": f"COALESCE({{x}}, -1) NOT BETWEEN 0 AND {_LARGEST}",
    "follow-up times of 0 or more, none missing": f"COALESCE({{x}}, -1) NOT BETWEEN 0 AND {_LARGEST}",
}
_YES_NO, _PROBABILITIES, _NUMBERS, _OUTCOMES, _WEIGHTS, _TIMES = _FAULTS
_STRICTEST_FIRST: dict[Needs, str] = {"yes/no": _YES_NO, "probability": _PROBABILITIES, "number": _NUMBERS}
_UNREAD = ColumnSql("CAST(NULL AS DOUBLE)")  # Stands for a column with a problem, so that the others can be checked.


@dataclass(frozen=True)
class OutcomeSql:
    """The tests that a row ends with the event or with a competing one, and under censoring its follow-up `time`."""

    is_event: str
    is_competing: str = NEVER
    time: str | None = None


@dataclass(frozen=True)
class RowsSql:
    """`step` has one row a patient, and `width` entries, which the `columns`, `outcome` and `weight` read.

    `faults` has, for each message, an aggregate test that is true of the rows, or of a class of them, if it applies.
    `problems` are known already, from the table's description.
    """

    step: str
    width: int
    columns: dict[str, ColumnSql]
    outcome: OutcomeSql | None
    weight: str | None = None
    faults: dict[str, str] = field(default_factory=dict)
    problems: Sequence[str] = ()


def _must_hold(needs: set[Needs]) -> str | None:
    """What a column with those needs must hold, if it is read as a number."""
    return next((demand for need, demand in _STRICTEST_FIRST.items() if need in needs), None)


def _levels(request: Request) -> dict[str, list[str]]:
    """The levels that are looked for in each column."""
    levels = dict[str, list[str]]()
    for factor in all_factors((*request.terms, *request.subgroups), request.scores):
        if factor.needs == "label":
            named = (factor.term if isinstance(factor, Not) else factor).support
            for column in factor.columns:
                levels.setdefault(column, []).extend(each.level for each in named if isinstance(each, Level))
    return levels


def _any_row(test: str) -> str:
    return f"{count(test)} > 0"


class _Checks:
    """Reads columns, and gathers their `faults` and `problems`, as in `RowsSql`."""

    def __init__(self, reader: ColumnReader, mapping: SiteMapping) -> None:
        self._reader, self._mapping = reader, mapping
        self.faults: dict[str, str] = {}
        self.problems: list[str] = []

    def column(self, name: str, must_hold: str | None, levels: Sequence[str] = ()) -> ColumnSql:
        column = self._read(name, as_number=must_hold is not None, levels=levels)
        if must_hold and column is not _UNREAD:
            self._add(name, f"should hold {must_hold}", _any_row(_FAULTS[must_hold].format(x=column.number)))
        return column

    def outcome(self, name: str, request: Request) -> OutcomeSql:
        """As in `data.follow_up.read_endings`: the one value that is not declared means no event."""
        time = self.column(request.follow_up.time, _TIMES).number if request.follow_up else None
        if request.event is None and time is None:
            return OutcomeSql(f"{self.column(name, _OUTCOMES).number} = 1")
        competing = [*map(status_code, request.follow_up.competing)] if request.follow_up else []
        event = code_of_event(request.event, competing)
        # A label, even where all the codes are numbers, tells "none" from a missing value.
        status = self._read(
            name, as_number=True, levels=[code for code in (event, *competing, "none") if not is_code(code)]
        )
        tests = [
            f"{status.number} = {code}" if is_code(code) else status.has_label(code) for code in (event, *competing)
        ]
        if status is not _UNREAD:
            self._add(name, "should have no missing outcome", _any_row(f"{status.label or status.number} IS NULL"))
            declared = ", ".join(map(repr, (request.event or event, *competing)))
            is_other = f"{one_if(chained('OR', tests))} = 0"
            if request.event is None:
                is_stray = (
                    f"{is_other} AND {status.label or status.number} IS NOT NULL AND COALESCE({status.number}, 1) <> 0"
                )
                self._add(name, f"should hold {declared} and 0 for censored (or name the events)", _any_row(is_stray))
            else:
                self._add(name, f"should hold {declared} and one other value", _has_several(status, is_other))
        return OutcomeSql(tests[0], chained("OR", tests[1:] or [NEVER]), time)

    def _read(self, name: str, *, as_number: bool, levels: Sequence[str]) -> ColumnSql:
        try:
            return self._reader.read(name, self._mapping.get(name, ColumnMapping()), as_number=as_number, levels=levels)
        except DataError as error:
            self.problems.append(str(error))
            return _UNREAD

    def _add(self, name: str, demand: str, fault: str) -> None:
        self.faults[f"Column {self._mapping.get(name, ColumnMapping()).name or name!r} {demand}"] = fault


def _has_several(status: ColumnSql, among: str) -> str:
    """Whether the rows hold several values. 0, 0.0 and no are one value."""
    if status.label is None:
        value = f"CASE WHEN {among} THEN {status.number} END"
        return f"MIN({value}) <> MAX({value})"
    value = f"CASE WHEN {among} AND {status.label} IS NOT NULL THEN COALESCE({status.number}, {NO_NUMBER}) END"
    word = f"CASE WHEN {value} = {NO_NUMBER} THEN {status.label} END"
    return f"(MIN({value}) <> MAX({value}) OR MIN({word}) <> MAX({word}))"


def table_rows(script: Script, table: DatabaseTable, request: Request, mapping: SiteMapping) -> RowsSql:
    """Any table with a row for each patient. The `mapping` has the site's own names, and names the weights if any."""
    reader, levels = ColumnReader(script, table), _levels(request)
    checks = _Checks(reader, mapping)
    columns = {
        name: checks.column(name, _must_hold(needs), levels.get(name, ())) for name, needs in request.needs.items()
    }
    is_needed = request.by_outcome or request.follow_up or request.outcome in mapping or table.columns is None
    has_outcome = is_needed or same_name(request.outcome, table.columns or (), table.name)
    outcome = checks.outcome(request.outcome, request) if has_outcome else None
    weight = checks.column(WEIGHTS, _WEIGHTS).number if WEIGHTS in mapping else None
    if table.columns is None and not "".join([*chain(*levels.values()), request.event or ""]).isascii():
        checks.faults["The query's file should be read as UTF-8"] = "LENGTH('é') <> 1"
    return RowsSql(reader.step(), reader.width, columns, outcome, weight, checks.faults, checks.problems)
