"""Terms worked out on a cohort's rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from elsewhere.arrays import Bools, Floats, Indices, Matrix
from elsewhere.data.cohort import Cohort
from elsewhere.data.column import Nonzeros, coded_labels
from elsewhere.errors import DataError
from elsewhere.expressions import interpret
from elsewhere.formulas import NUMPY
from elsewhere.summaries.terms import (
    ColumnTerm,
    Factor,
    Indicator,
    Part,
    Scores,
    Term,
    caseless,
    factors_of,
    is_indicator,
)
from elsewhere.weighting.columns import Block, Columns

SPARSE_BELOW = 0.15  # The share of non-zeros under which a sparse column is the quicker one to multiply.
KEPT_CELLS = 1 << 26  # Rules share their conditions, and the latest ones are kept up to this many values in all.
# For what a term needs, the kinds of column that will do, and its words in an error.
_ACCEPTED = {"yes/no": (("binary",), "yes/no values (1/0, true/false)"), "number": (("binary", "numeric"), "numbers")}
_BITS = (np.arange(256)[:, None] >> np.arange(7, -1, -1)) & 1


@dataclass(frozen=True)
class TermValues:
    """`values` (rows, terms) is 0 where a term is undefined, and `undefined` is 1 there."""

    values: Columns
    undefined: Columns

    def rows(self, chosen: Indices) -> "TermValues":
        return TermValues(self.values.rows(chosen), self.undefined.rows(chosen))


class TermCalculator:
    """Works out terms on one cohort, and keeps the columns and scores that they share.

    It is the `Language` in which an expression means an array with a value for each row.
    """

    operations = NUMPY

    def __init__(self, cohort: Cohort, scores: Scores) -> None:
        self.cohort = cohort
        self._definitions = scores
        self._scores: dict[str, Floats] = {}
        self._last_of_score: dict[Factor, Floats] = {}
        self._numbers: dict[str, Floats] = {}
        self._missing: dict[str, Bools | None] = {}
        self._levels: dict[str, tuple[dict[str, int], NDArray[np.signedinteger]]] = {}

    def values(self, terms: Sequence[Term]) -> TermValues:
        height, width = self.cohort.size, len(terms)
        values, undefined, others = self._whole_columns(terms)
        dense, dense_at = np.empty((height, len(others)), order="F"), list[int]()
        scattered, gaps = dict[int, Nonzeros](), dict[int, Nonzeros]()
        for at in others:
            vector, absent = self.vector(terms[at]), self.undefined(terms[at])
            if absent is not None:
                gaps[at] = Nonzeros.of(absent)
            if np.count_nonzero(vector != 0) < SPARSE_BELOW * height:
                scattered[at] = Nonzeros.of(vector)
            else:
                dense[:, len(dense_at)] = vector
                dense_at.append(at)
        if dense_at:
            values.append(Block(dense[:, : len(dense_at)], np.array(dense_at)))
        return TermValues(
            Columns(values + _sparse_block(scattered, height), height, width),
            Columns(undefined + _sparse_block(gaps, height), height, width),
        )

    def sums(self, terms: Sequence[Term], groups: Floats) -> Floats:
        """Each term's sum (terms, k) under each column of `groups` (rows, k), holding few terms at a time."""
        values, _, others = self._whole_columns(terms, only_sparse=True)
        total = Columns(values, self.cohort.size, len(terms)).sums(groups)
        for at in others:
            vector = self.vector(terms[at])
            count = np.count_nonzero(vector) if vector.dtype == bool else len(vector)
            if count:
                total[at] = groups[np.flatnonzero(vector)].sum(axis=0) if count < len(vector) // 50 else vector @ groups
        return total

    def vector(self, term: Term) -> NDArray[Any]:
        """One term on every row, 0 where it is undefined. An indicator comes as booleans."""
        return reduce(np.multiply, map(self._factor, factors_of(term)))

    def undefined(self, term: Term) -> Bools | None:
        """The rows on which the term is undefined, or None if there are none."""
        found = [gaps for gaps in map(self._gaps, term.undefined_without) if gaps is not None]
        return reduce(np.logical_or, found) if found else None

    def constant(self, value: float) -> Any:
        return value

    def number(self, column: str) -> Floats:
        if column not in self._numbers:
            self._numbers[column] = self.cohort.numbers(column)
        return self._numbers[column]

    def has_level(self, column: str, level: str) -> Bools:
        codes, rows = self._codes(column)
        return np.asarray(rows == codes.get(caseless(level), -2))

    def is_missing(self, column: str) -> Bools:
        gaps = self._gaps(column)
        return np.zeros(self.cohort.size, dtype=bool) if gaps is None else gaps

    def score(self, name: str) -> Floats:
        if name not in self._scores:
            definition = self._definitions[name]
            self._scores[name] = definition.intercept + self.total(definition.parts)
        return self._scores[name]

    def total(self, parts: Sequence[Part]) -> Floats:
        """The sum of the parts on every row."""
        values, _, others = self._whole_columns([part.term for part in parts], only_sparse=True)
        total = Columns(values, self.cohort.size, len(parts)).times(np.array([part.coefficient for part in parts]))
        rules = [parts[at] for at in others if is_indicator(parts[at].term)]
        for part in (parts[at] for at in others if not is_indicator(parts[at].term)):
            total += part.coefficient * self.vector(part.term)
        # Eight rules make a byte, and one look-up of its sum does the work of eight multiplications.
        factor = lru_cache(KEPT_CELLS // len(total))(self._factor)
        for start in range(0, len(rules), 8):
            eight, byte = rules[start : start + 8], np.zeros(len(total), dtype=np.uint8)
            for part in eight:
                byte += byte
                byte += reduce(np.logical_and, map(factor, factors_of(part.term))).view(np.uint8)
            total += (_BITS[:, -len(eight) :] @ [part.coefficient for part in eight])[byte]
        return total

    def _whole_columns(
        self, terms: Sequence[Term], *, only_sparse: bool = False
    ) -> tuple[list[Block], list[Block], list[int]]:
        """In one step, the terms that are whole columns or count those columns' gaps. Then where those terms are
        undefined, and the positions of the other terms."""
        plain, counted = dict[str, int](), dict[str, int]()
        for at, term in enumerate(terms):
            if not isinstance(term, ColumnTerm) or (only_sparse and not self.cohort.is_sparse(term.column)):
                continue
            if term.is_whole_column:
                self._check(term)
                plain.setdefault(term.column, at)
            elif term.expression.operation == "is_missing" and self._holds_numbers(term.column):
                counted.setdefault(term.column, at)
        values, undefined = list[Block](), list[Block]()
        for wanted in filter(None, (plain, {name: at for name, at in counted.items() if name not in plain})):
            names = sorted(wanted, key=lambda name: self._order.get(name, -1))
            matrix, gaps = _without_gaps(self.cohort.matrix(names))
            if wanted is plain:
                positions = np.array([plain[name] for name in names])
                values.append(Block(matrix, positions))
                if gaps is not None:
                    undefined.append(Block(gaps, positions))
            if gaps is not None and (found := [index for index, name in enumerate(names) if name in counted]):
                values.append(Block(gaps[:, found], np.array([counted[names[index]] for index in found])))
        done = {*plain.values(), *counted.values()}
        return values, undefined, [at for at in range(len(terms)) if at not in done]

    @cached_property
    def _order(self) -> dict[str, int]:
        """A sparse matrix gives its columns most cheaply in its own order."""
        return {name: at for at, name in enumerate(self.cohort.names)}

    def _holds_numbers(self, name: str) -> bool:
        return self.cohort.kind(name) in ("binary", "numeric")

    def _check(self, factor: Factor) -> None:
        """Raises an error unless the factor's columns hold what it needs."""
        for name in factor.columns:
            if factor.needs == "probability":
                if np.any((self.number(name) < 0) | (self.number(name) > 1)):
                    raise DataError(
                        f"Column {name!r} of {self.cohort.source} has values outside 0 to 1. Give the model's "
                        "probabilities, not percentages or log odds."
                    )
            elif factor.needs in _ACCEPTED and name not in self.cohort.predictions:
                kinds, wanted = _ACCEPTED[factor.needs]
                if self.cohort.kind(name) not in kinds:
                    raise DataError(
                        f"Column {name!r} of {self.cohort.source} should hold {wanted}, as it does where the "
                        "statistic was defined, but holds other values. Code it the same way in both places."
                    )

    def _codes(self, name: str) -> tuple[dict[str, int], NDArray[np.signedinteger]]:
        """A number for each level, and each row's number, which is -1 where it has no level."""
        if name not in self._levels:
            labels, places = coded_labels(self.cohort.column(name))
            codes = {level: at for at, level in enumerate(set(map(caseless, labels.drop_nulls())))}
            of_label = [-1 if label is None else codes[caseless(label)] for label in labels]
            self._levels[name] = codes, np.array(of_label, np.min_scalar_type(-1 - len(codes)))[places]
        return self._levels[name]

    def _gaps(self, name: str) -> Bools | None:
        if name not in self._missing:
            if self._holds_numbers(name):
                self._missing[name] = self.cohort.column(name).as_numbers().gaps()
            else:
                gaps = self._codes(name)[1] < 0
                self._missing[name] = gaps if gaps.any() else None
        return self._missing[name]

    def _factor(self, factor: Factor) -> NDArray[Any]:
        if factor.scores and factor in self._last_of_score:
            return self._last_of_score[factor]
        self._check(factor)
        if isinstance(factor, Indicator) and factor.is_whole_column:  # A flag needs no copy as floats.
            return np.asarray(self.cohort.column(factor.column).as_numbers().values() == 1)
        values: NDArray[Any] = interpret(factor.expression, self)
        if not isinstance(factor, Indicator) and (gaps := self.undefined(factor)) is not None:
            values = values.copy()
            values[np.flatnonzero(gaps)] = 0
        if factor.scores:  # Products of one risk with many features come together.
            self._last_of_score = {factor: values}
        return values


def _without_gaps(matrix: Matrix) -> tuple[Matrix, Matrix | None]:
    """`matrix` with 0 for NaN, and a sparse one with 1 in those places if there are any."""
    if not sparse.issparse(matrix):
        if not np.isnan(matrix.sum()):
            return matrix, None
        gaps = np.isnan(matrix)
        return np.where(gaps, 0.0, matrix), sparse.csc_array(gaps, dtype=float)
    if not np.isnan(matrix.data.sum()):
        return matrix, None
    filled, gaps = matrix.copy(), matrix.copy()
    filled.data, gaps.data = np.nan_to_num(matrix.data), np.isnan(matrix.data).astype(float)
    gaps.eliminate_zeros()
    return filled, gaps


def _sparse_block(columns: dict[int, Nonzeros], height: int) -> list[Block]:
    if not columns:
        return []
    rows = np.concatenate([column.rows for column in columns.values()])
    values = np.concatenate([column.values for column in columns.values()], dtype=np.float64)
    starts = np.cumsum([0, *(len(column.rows) for column in columns.values())])
    return [Block(sparse.csc_array((values, rows, starts), (height, len(columns))), np.array(list(columns)))]
