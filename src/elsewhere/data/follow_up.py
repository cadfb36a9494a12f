"""The checks on a censored outcome: its time, its status and its horizon."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from numbers import Real

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.censoring import Status
from elsewhere.data.column import Column, coded_labels, numbers_of
from elsewhere.data.convert import as_column
from elsewhere.data.roles import refuse_missing, with_statuses_spelled
from elsewhere.data.spellings import NO, YES
from elsewhere.errors import DataError, UsageError, abridged
from elsewhere.inputs import Competing, Event
from elsewhere.outcomes import Classes, TimeToEvent

MOST_STATUSES = 50  # A column with more values is no status, and its values must not be listed.


def check_options(time: object, horizon: object, competing: Competing | None) -> None:
    if time is None and (horizon is not None or competing_codes(competing)):
        raise UsageError(
            "A horizon or a competing event needs the follow-up time. Name its column with time= (--time)."
        )
    if time is not None and horizon is None:
        raise UsageError(
            "A follow-up time needs the horizon by which the risks are predicted. Give it in the same unit, with "
            "horizon= (--horizon)."
        )


def read_horizon(horizon: object) -> float:
    if isinstance(horizon, bool) or not isinstance(horizon, Real) or not 0 < float(horizon) < math.inf:
        raise UsageError(f"The horizon is {horizon!r}. Give one positive number, in the unit of the follow-up time.")
    return float(horizon)


def read_time(column: Column) -> Floats:
    if column.kind == "other":
        raise DataError(
            f"{column.where} holds dates or durations, but a follow-up time is a number. Give the days, months or "
            "years from the prediction to the event or to the last contact."
        )
    values = numbers_of(column)
    refuse_missing(np.isnan(values), column.where, "follow-up time")
    if (negative := values < 0).any():
        raise DataError(
            f"{column.where} holds a negative time in row {negative.argmax() + 1:,}. Count the time from the "
            "prediction, and leave out whoever had the event before it."
        )
    return values


def status_code(value: object) -> str:
    """One spelling for each status: without letter case, with 2 for 2.0, and with 1 and 0 for yes and no."""
    column = as_column([value], "The status")
    label = (column.labels().str.normalize("NFC")[0] or "").lower()
    if label in (*YES, *NO):
        return "1" if label in YES else "0"
    return str(column.as_numbers().labels()[0]) if column.kind in ("binary", "numeric") else label


def competing_codes(competing: Competing | None) -> tuple[str, ...]:
    several = isinstance(competing, Iterable) and not isinstance(competing, str)
    given = () if competing is None else competing if several else [competing]
    return tuple(dict.fromkeys(map(status_code, given)))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Endings:
    """Each row's `Status` at the end of its follow-up, and the codes of the event and, if anyone is, of censored."""

    statuses: Indices
    event: str
    censored: str | None

    @property
    def are_coded_as_usual(self) -> bool:
        return (self.event, self.censored) == ("1", "0")

    @property
    def may_be_reversed(self) -> bool:
        """R's survival package has 1 for censored and 2 for the event."""
        return (self.event, self.censored) == ("1", "2")


def code_of_event(event: Event | None, competing: Competing | None) -> str:
    """It is 1 unless the event is named, and must not be a competing event's too."""
    code = "1" if event is None else status_code(event)
    if code in competing_codes(competing):
        raise UsageError(f"The status {code} is given as both the event and a competing event. Name it once.")
    return code


def read_endings(column: Column, event: Event | None, competing: Competing | None) -> Endings:
    """The one value that is not declared means censored, and without `event` that value has to be 0."""
    event_code = code_of_event(event, competing)
    declared = {event_code: Status.CASES} | dict.fromkeys(competing_codes(competing), Status.COMPETING)
    rows = _rows_by_code(with_statuses_spelled(column, event, competing_codes(competing)))
    others = sorted(set(rows) - set(declared))
    if len(others) > 1 or (event is None and others not in ([], ["0"])):
        raise DataError(f"{column.where} holds {abridged(sorted(rows), 8)}. {_undeclared(set(rows), declared, event)}")
    ending = np.full(len(next(iter(rows.values()))), Status.CENSORED, dtype=np.intp)
    for code in set(rows) & set(declared):
        ending[rows[code]] = declared[code]
    return Endings(ending, event_code, others[0] if others else None)


def _undeclared(codes: set[str], declared: Mapping[str, Status], event: Event | None) -> str:
    """Why a status with these `codes` cannot be read, and the remedy."""
    if event is None and codes == {"1", "2"}:
        return (
            "If 1 is censored and 2 is the event, as in R's survival package, pass event=2 (--event 2). If nobody is "
            "censored and 2 is a competing event, pass competing=[2] (--competing 2)."
        )
    if event is None and "0" not in codes:
        return (
            "Without 0 for censored, it is not clear which is the event. Name it with event= (--event), and any "
            "competing events with competing= (--competing). The one value left means censored."
        )
    return (
        f"The status is declared for {', '.join(declared)}, which leaves {abridged(sorted(codes - set(declared)), 8)}, "
        "but only one value can mean censored. Name any competing events with competing= (--competing), and the event "
        "with event= (--event) if it is not 1."
    )


def _rows_by_code(column: Column) -> Mapping[str, Bools]:
    is_number = column.kind in ("binary", "numeric")
    values, places = coded_labels(column.as_numbers() if is_number else column)
    refuse_missing(values.is_null().to_numpy()[places], column.where, "status")
    if len(distinct := values.drop_nulls().unique()) > MOST_STATUSES:
        raise DataError(
            f"{column.where} holds {len(distinct):,} different values, but a status has few. Give the status as the "
            "outcome, and the follow-up time as time= (--time)."
        )
    rows: dict[str, Bools] = {}
    for value in distinct:
        code, holds = status_code(value), values.eq_missing(value).to_numpy()[places]
        rows[code] = rows[code] | holds if code in rows else holds
    return rows


def longest_horizon(time: Floats) -> float:
    """The longest time past which enough patients are followed, rounded down to two digits. Where follow-up is cut at
    one time for all of them, it is that time, rounded down to the six digits that a message shows."""
    if len(time) <= constants.MIN_IN_CLASS or (last := float(np.sort(time)[-constants.MIN_IN_CLASS - 1])) == 0:
        return 0.0
    if last == time.max():
        return float(Context(prec=6, rounding=ROUND_FLOOR).create_decimal(repr(last)))
    step = 10.0 ** (math.floor(math.log10(last)) - 1)
    return float(f"{(math.ceil(last / step - 1e-9) - 1) * step:.2g}")


def check_horizon(outcome: TimeToEvent, classes: Classes, risks: Mapping[str, Floats], source: str) -> None:
    """Refuses a horizon that nobody reaches, or one that is so early as to be in another unit."""
    horizon = outcome.horizon
    if not classes.count("all"):
        longest = longest_horizon(outcome.time)
        raise DataError(
            f"Nobody in {source} is followed as far as the horizon, {horizon:g}. Check that the times are in the "
            f"horizon's unit.{f' The longest horizon that these rows can serve is {longest:g}.' if longest else ''}"
        )
    if risks and outcome.time.mean() > constants.OTHER_UNIT_TIME * horizon:
        expected = min(float(values.mean()) for values in risks.values())
        if expected > constants.OTHER_UNIT_TIME * classes.rate:
            raise DataError(
                f"The horizon, {horizon:g}, is early in the follow-up of {source}, and the risk by then is far under "
                "the predictions. Give the horizon in the unit of the times. If it is, cut the follow-up there."
            )
