"""Columns that divide the rows: subgroups, periods and clusters."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from elsewhere.arrays import Indices
from elsewhere.data.cohort import Cohort
from elsewhere.errors import DataError, LimitError, check_choice

MAX_SUBGROUPS = 2000
MISSING = "(missing)"
PERIODS = {"year": "%Y", "quarter": "%Y-Q%q", "month": "%Y-%m"}
DATE_ORDERS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%B-%Y", "%d-%m-%y", "%m-%d-%y", "%d-%B-%y")
EARLIEST_YEAR = 1800  # %Y also accepts a day, or a year of two digits.


@dataclass(frozen=True, eq=False)
class Grouping:
    """`codes` holds each row's place among `labels`."""

    column: str
    labels: list[str]
    codes: Indices

    def parts(self, order: Indices) -> Iterator[tuple[str, Indices]]:
        """Each label with its rows, which keep the `order` that they are given in."""
        codes = self.codes.astype(np.uint16)[order]  # NumPy sorts 16-bit keys in linear time.
        ends = np.cumsum(np.bincount(codes, minlength=len(self.labels)))
        return zip(self.labels, np.split(order[np.argsort(codes, kind="stable")], ends[:-1]), strict=True)


def subgroups(cohort: Cohort, column: str, period: str | None = None) -> Grouping:
    """One group for each value of `column`, or for each `period` of its dates, and one for missing values."""
    column = cohort.find(column)
    if period is None:
        values = cohort.labels(column)
    else:
        check_choice("period", period, PERIODS)
        values = dates(cohort, column).dt.strftime(PERIODS[period])
    distinct = values.drop_nulls().unique().sort()
    if len(distinct) > min(MAX_SUBGROUPS, max(cohort.size // 2, 20)):
        raise LimitError(
            f"Column {column!r} of {cohort.source} has {len(distinct):,} different values in {cohort.size:,} rows, "
            "too many for subgroups. Band it first or, for dates, give a period (year, quarter or month)."
        )
    if not (numbers := distinct.cast(pl.Float64, strict=False)).has_nulls():
        distinct = distinct.gather(numbers.arg_sort())
    codes = values.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(len(distinct))
    labels = [*distinct, MISSING] if values.has_nulls() else list(distinct)
    return Grouping(column, labels, codes.to_numpy())


def cluster_numbers(cohort: Cohort, column: str) -> Indices:
    """A number from 0 for each value of `column`."""
    return (complete(cohort.labels(column), cohort).rank("dense").cast(pl.Int64) - 1).to_numpy()


def complete(values: pl.Series, cohort: Cohort) -> pl.Series:
    if missing := values.null_count():
        raise DataError(
            f"Column {values.name!r} of {cohort.source} is empty in {missing:,} rows, which therefore belong nowhere. "
            "Fill them in, or remove those rows."
        )
    return values


def dates(cohort: Cohort, column: str) -> pl.Series:
    """A column's calendar days, in whichever order of day, month and year fits all of them."""
    labels = cohort.labels(column)
    days = labels.str.replace(r"[ T]\d\d?:.*$", "").str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3")
    days = days.str.replace_all(r"[/. ]", "-")
    distinct = days.drop_nulls().unique()
    readings = [distinct.str.to_date(order, strict=False) for order in DATE_ORDERS]
    readings = [read for read in readings if (read.dt.year() >= EARLIEST_YEAR).fill_null(False).all()]
    where = f"Column {labels.name!r} of {cohort.source}"
    if not readings:
        raise DataError(f"{where} does not hold dates of one spelling throughout. Write them as 2024-03-31.")
    if not all(read.equals(readings[0]) for read in readings):
        raise DataError(f"{where} holds dates whose day may come before or after the month. Write them as 2024-03-31.")
    return days.replace_strict(distinct, readings[0], default=None, return_dtype=pl.Date)
