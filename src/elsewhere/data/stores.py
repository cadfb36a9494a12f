"""Where a cohort keeps its columns: one by one, as frames do, or together in a sparse matrix."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from elsewhere.arrays import Floats, Indices, Matrix
from elsewhere.data.column import (
    SPARSE_DENSITY,
    Column,
    Kind,
    Nonzeros,
    NumberColumn,
    TextColumn,
    Values,
    infinite_error,
    is_infinite,
)
from elsewhere.data.convert import as_column
from elsewhere.findings import Finding
from elsewhere.findings.rows import MIXED_COLUMN
from elsewhere.precision import widen

# A few columns of a CSR matrix are searched for. Past this many, a copy by columns is the cheaper way.
SEARCHES_BEFORE_TURNING = 8
# Stored values are checked in runs of this length, which keeps the temporary arrays in the cache.
RUN = 1 << 18


def name_column(name: str, source: str) -> str:
    return f"Column {name!r} of {source}"


def _assignable(values: Values) -> Values:
    """Ready to be copied into float64. Flags and integers need no copy of their own first."""
    return widen(values) if values.dtype.kind == "f" else values


def _with_a_number_for_missing(values: Values) -> Values:
    """One that no column is likely to hold."""
    return np.where(gaps, -np.pi, values) if values.dtype.kind == "f" and (gaps := np.isnan(values)).any() else values


class FrameStore:
    """The columns of a polars or pandas frame or of a NumPy matrix, or some `rows` of another such store."""

    def __init__(self, table: Any, names: Sequence[str], source: str, rows: Indices | None = None) -> None:
        self._table, self.names, self._source, self._rows = table, names, source, rows
        self.size: int = len(table) if rows is None else len(rows)
        self._columns: dict[int, Column] = {}
        self._kinds: dict[int, Kind] = {}

    @classmethod
    def of_columns(cls, columns: Mapping[str, Column], size: int, source: str) -> "FrameStore":
        store = cls(range(size), list(columns), source)
        store._columns = dict(enumerate(columns.values()))
        return store

    def column(self, position: int) -> Column:
        if position not in self._columns:
            self._columns[position] = self._fetch(position)
        return self._columns[position]

    def _column_for_one_use(self, position: int) -> Column:
        """Numbers are often a copy, and are not kept: that would double the memory of a job on a few of the rows."""
        column = self._columns.get(position) or self._fetch(position)
        if not isinstance(column, NumberColumn):
            self._columns[position] = column
        return column

    def _fetch(self, position: int) -> Column:
        table, where = self._table, name_column(self.names[position], self._source)
        if isinstance(table, FrameStore):
            assert self._rows is not None
            return table._column_for_one_use(position).take(self._rows)
        if isinstance(table, pl.DataFrame):
            return as_column(table.to_series(position), where)
        return as_column(table[:, position] if isinstance(table, np.ndarray) else table.iloc[:, position], where)

    def kind(self, position: int) -> Kind:
        """Some rows of a column are of the kind of the whole."""
        if not isinstance(self._table, FrameStore):
            return self.column(position).kind
        whole = self._table
        while isinstance(whole._table, FrameStore):
            whole = whole._table
        if position not in whole._kinds:
            whole._kinds[position] = whole._column_for_one_use(position).kind
        return whole._kinds[position]

    def findings(self) -> list[Finding]:
        if isinstance(self._table, FrameStore):
            return self._table.findings()
        return [
            MIXED_COLUMN(column=self.names[position], source=self._source, row=column.first_word_row)
            for position, column in self._columns.items()
            if isinstance(column, TextColumn) and column.is_mixed
        ]

    def matrix(self, positions: Sequence[int]) -> Matrix:
        columns = [self.column(position).as_numbers() for position in positions]
        ends = np.cumsum([0, *(column.nonzero_count for column in columns)])
        if not columns or ends[-1] > SPARSE_DENSITY * self.size * len(columns):
            dense = np.empty((self.size, len(columns)), order="F")
            for place, column in enumerate(columns):
                dense[:, place] = _assignable(column.values())
            return dense
        from scipy import sparse

        index_type = np.int32 if ends[-1] <= np.iinfo(np.int32).max else np.int64
        rows, values = np.empty(ends[-1], index_type), np.empty(ends[-1])
        for column, start, end in zip(columns, ends, ends[1:], strict=False):
            nonzeros = column.nonzeros()
            rows[start:end], values[start:end] = nonzeros.rows, _assignable(nonzeros.values)
        return sparse.csc_array((values, rows, ends.astype(index_type)), shape=(self.size, len(columns)))

    def weighted_sum(self, positions: Sequence[int], factors: Floats) -> Floats:
        """Of the columns' values. Text counts as its place among the column's levels."""
        total = np.zeros(self.size)
        for position, factor in zip(positions, factors, strict=True):
            column = self._column_for_one_use(position)
            if isinstance(column, NumberColumn) or self.kind(position) in ("binary", "numeric"):
                values = column.as_numbers().values()
            else:
                labels = column.labels()
                values = labels.cast(pl.Enum(labels.unique().drop_nulls().sort())).to_physical().to_numpy()
            total += factor * _with_a_number_for_missing(values)
        return total

    def take(self, rows: Indices) -> "FrameStore":
        return FrameStore(self, self.names, self._source, rows)


class SparseStore:
    """A SciPy matrix. One in CSR or CSC form is shared with its owner, and never changed."""

    def __init__(self, matrix: Matrix, names: Sequence[str], source: str) -> None:
        from scipy import sparse

        self._matrix = sparse.csr_array(matrix) if matrix.format == "csr" else sparse.csc_array(matrix)
        if not self._matrix.has_canonical_format:
            self._matrix = self._matrix.copy()
            self._matrix.sum_duplicates()
        self.names, self._source = names, source
        self.size: int = matrix.shape[0]
        self._searches = 0

    @cached_property
    def _checked(self) -> tuple[set[int], set[int]]:
        """The columns that hold more than 0 and 1, and those that hold something infinite."""
        matrix = self._matrix
        numeric, infinite = np.zeros((2, matrix.shape[1]), dtype=np.bool_)
        for start in range(0, matrix.nnz, RUN):
            places = np.flatnonzero(matrix.data[start : start + RUN] != 1) + start
            values = matrix.data[places]
            by_row = matrix.format == "csr"
            owners = matrix.indices[places] if by_row else np.searchsorted(matrix.indptr, places, "right") - 1
            numeric[owners[(values != 0) & ~np.isnan(values)]] = True
            infinite[owners[is_infinite(values)]] = True
        return set(np.flatnonzero(numeric).tolist()), set(np.flatnonzero(infinite).tolist())

    def _check(self, positions: Sequence[int]) -> None:
        if infinite := self._checked[1].intersection(positions):
            raise infinite_error(name_column(self.names[min(infinite)], self._source))

    @cached_property
    def _by_column(self) -> Matrix:
        return self._matrix.tocsc()

    def column(self, position: int) -> Column:
        self._searches += 1
        if self._matrix.format == "csr" and self._searches <= SEARCHES_BEFORE_TURNING:
            matrix = self._matrix
            places = np.flatnonzero(matrix.indices == position)
            rows, values = np.searchsorted(matrix.indptr, places, "right") - 1, matrix.data[places]
        else:
            span = slice(*self._by_column.indptr[position : position + 2])
            rows, values = self._by_column.indices[span], self._by_column.data[span]
        kept = values != 0
        where = name_column(self.names[position], self._source)
        return NumberColumn(Nonzeros(self.size, rows[kept], values[kept]), where)

    def kind(self, position: int) -> Kind:
        self._check([position])
        return "numeric" if position in self._checked[0] else "binary"

    def findings(self) -> list[Finding]:
        return []

    def matrix(self, positions: Sequence[int]) -> Matrix:
        self._check(positions)
        chosen = self._matrix if list(positions) == list(range(len(self.names))) else self._matrix[:, positions]
        values = widen(chosen.data)
        return type(chosen)((values, chosen.indices, chosen.indptr), shape=chosen.shape)

    def weighted_sum(self, positions: Sequence[int], factors: Floats) -> Floats:
        order = np.argsort(positions)  # In its own order, the matrix need not be copied.
        matrix = self.matrix([positions[at] for at in order])
        values = _with_a_number_for_missing(matrix.data)
        return np.asarray(type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape) @ factors[order])

    def take(self, rows: Indices) -> "SparseStore":
        part = SparseStore(self._matrix[rows], self.names, self._source)
        part._checked = self._checked
        return part


Store: TypeAlias = FrameStore | SparseStore
