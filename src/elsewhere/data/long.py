"""Features as (row, feature, value) lines. A feature that has no line for a patient is 0."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from elsewhere.arrays import Floats, Indices, Matrix
from elsewhere.data.cohort import Cohort
from elsewhere.data.column import Values
from elsewhere.data.convert import as_column
from elsewhere.data.spellings import fold
from elsewhere.data.stores import name_column
from elsewhere.errors import DataError, abridged
from elsewhere.findings.rows import ABSENT_FEATURES, UNKNOWN_ROWS

# The second spelling of each is FeatureExtraction's.
FEATURE_NAMES = ("feature", "covariateid")
VALUE_NAMES = ("value", "covariatevalue")


@dataclass(frozen=True)
class Lines:
    """`rows` has the name of the column that tells the patients apart."""

    rows: pl.Series
    features: pl.Series
    values: pl.Series | None
    source: str

    @classmethod
    def of(cls, frame: pl.DataFrame, source: str) -> "Lines | None":
        """None unless `frame` has a feature column, one column for the patient and perhaps a value column."""
        columns = {fold(column.name).replace("_", ""): column for column in frame}
        features = [columns.pop(name) for name in FEATURE_NAMES if name in columns]
        values = [columns.pop(name) for name in VALUE_NAMES if name in columns]
        if len(features) != 1 or len(columns) != 1 or len(values) > 1:
            return None
        return cls(columns.popitem()[1], features[0], values[0] if values else None, source)

    @classmethod
    def required(cls, frame: pl.DataFrame, source: str) -> "Lines":
        if (lines := cls.of(frame, source)) is None:
            raise DataError(
                f"The columns of {source} must be row, feature and value. Rename them, and drop any others."
            )
        return lines

    def coded(self, column: pl.Series) -> tuple[pl.Series, Indices]:
        """The column's distinct labels, and each line's place among them. Only distinct cells are read as text."""
        where = name_column(column.name, self.source)
        distinct = column.unique()
        labels = as_column(distinct, where).labels()
        if labels.has_nulls():
            raise DataError(f"{where} has empty cells. Each line needs a row and a feature: fill in or remove those.")
        if column.dtype == pl.String:
            return labels, column.cast(pl.Enum(distinct)).to_physical().to_numpy()
        places = pl.int_range(len(distinct), dtype=pl.Int32, eager=True)
        return labels, (column.replace_strict(distinct, places) if len(column) else places).to_numpy()

    def numbers(self) -> Floats:
        if self.values is None:
            return np.ones(len(self.rows))
        return as_column(self.values, name_column(self.values.name, self.source)).as_numbers().floats()


def long_cohort(lines: Lines, expected: Collection[str], complete: Collection[str]) -> Cohort:
    """Lines that hold the outcome and predictions too. The `complete` features need a line for every patient."""
    patients = Cohort(lines.rows.unique(maintain_order=True).to_frame(), source=lines.source)
    cohort = add_long_features(patients, lines, expected)
    labels, codes = lines.coded(lines.features)
    for name in complete:
        if lines.rows.filter((labels == cohort.find(name)).to_numpy()[codes]).n_unique() < cohort.size:
            raise DataError(f"{lines.source} has no line of {name!r} for some patients. Add it, or remove them.")
    return cohort


def add_long_features(cohort: Cohort, lines: Lines, expected: Collection[str] = ()) -> Cohort:
    """`expected` features that neither holds become columns of zeros."""
    findings = []
    rows, strangers = _rows(cohort, lines)
    if lines.rows.name in cohort:
        cohort = cohort.without(lines.rows.name)
    labels, label_of_line = lines.coded(lines.features)
    names = sorted(set(labels))
    held = set(map(fold, names))
    if absent := [name for name in dict.fromkeys(expected) if name not in cohort and fold(name) not in held]:
        listed = abridged(map(repr, absent), 5)
        findings.append(ABSENT_FEATURES(source=lines.source, features=len(absent), names=listed))
    place_of = {name: place for place, name in enumerate([*names, *absent])}
    columns = np.array([place_of[label] for label in labels], dtype=np.int32)[label_of_line]
    values = lines.numbers()
    if strangers:
        known = rows >= 0
        rows, columns, values = rows[known], columns[known], values[known]
        findings.append(UNKNOWN_ROWS(patients=strangers, source=lines.source, rows_source=cohort.source))
    matrix = _matrix(rows, columns, values, cohort.size, list(place_of), lines.source)
    return cohort.with_features(matrix, place_of, source=lines.source).with_findings(findings)


def _rows(cohort: Cohort, lines: Lines) -> tuple[Indices, int]:
    """Each line's row, or -1 for a patient who is not in the cohort, and the number of those patients."""
    name = lines.rows.name
    if name not in cohort:
        return _numbered(cohort, lines), 0
    if lines.rows.dtype.is_integer() and not lines.rows.has_nulls() and lines.rows.is_between(0, cohort.size - 1).all():
        with suppress(DataError):
            if np.array_equal(cohort.numbers(name), np.arange(cohort.size)):
                return lines.rows.to_numpy(), 0
    keys, key_of_line = lines.coded(lines.rows)
    row_of_key = _matched(cohort, keys, lines)
    return row_of_key[key_of_line], int(np.count_nonzero(row_of_key < 0))


def _matched(cohort: Cohort, keys: pl.Series, lines: Lines) -> Indices:
    """Each key's row, by the cohort's column of the same name, or -1."""
    own = cohort.labels(lines.rows.name)
    if own.has_nulls() or own.n_unique() < len(own):
        raise DataError(
            f"{name_column(own.name, cohort.source)} has empty or repeated values, so the lines of {lines.source} "
            "cannot be tied to its rows. Give each row a value of its own."
        )
    rows = keys.replace_strict(
        own, pl.int_range(len(own), dtype=pl.Int32, eager=True), default=-1, return_dtype=pl.Int32
    )
    if len(keys) and (rows < 0).all():
        raise DataError(f"No {own.name!r} of {lines.source} is in {cohort.source}. Check that they belong together.")
    return rows.to_numpy()


def _numbered(cohort: Cohort, lines: Lines) -> Indices:
    """Each line's row, where the numbers themselves show whether they count from 0 or from 1."""
    numbers = lines.rows.cast(pl.Int32, strict=False).fill_null(-1).to_numpy()
    low, high = (numbers.min(), numbers.max()) if len(numbers) else (0, 0)
    if low == 0 and high < cohort.size:
        return numbers
    if low > 0 and high == cohort.size:
        return np.asarray(numbers - 1)
    cause = "may count from 0 or from 1" if low > 0 and high < cohort.size else "does not count them"
    raise DataError(
        f"The lines of {lines.source} cannot be tied to the {cohort.size:,} rows of {cohort.source}: "
        f"{lines.rows.name!r} {cause}. Add a column of that name to {cohort.source}."
    )


def _matrix(rows: Indices, columns: Values, values: Floats, size: int, names: list[str], source: str) -> Matrix:
    """A line that is repeated counts once."""
    from scipy import sparse

    matrix = sparse.csc_array((values, (rows, columns)), shape=(size, len(names)))
    matrix.sum_duplicates()  # SciPy 1.13.0 does not do so on its own.
    if matrix.nnz == len(values):
        return matrix
    once = pl.DataFrame({"row": rows, "column": columns, "value": values}).unique()
    if len(once) > matrix.nnz:
        row, column, _ = once.filter(pl.struct("row", "column").is_duplicated()).sort("row", "column").row(0)
        raise DataError(
            f"{source} gives different values of {names[column]!r} for row {row + 1:,} of the cohort. "
            "Keep one line for each row and feature."
        )
    return _matrix(once["row"].to_numpy(), once["column"].to_numpy(), once["value"].to_numpy(), size, names, source)
