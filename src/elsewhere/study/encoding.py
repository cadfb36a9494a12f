"""A cohort's features as the sparse matrix that the learners take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from elsewhere.arrays import Matrix
from elsewhere.data.cohort import Cohort
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Level, Missing, Value
from elsewhere.weighting.columns import Columns

RAREST = 0.001  # PatientLevelPrediction, which fitted the paper's models, leaves out features rarer than this.


@dataclass(frozen=True)
class Input:
    """`(term - low) / span`, which runs from 0 to 1 on the training rows. `fill` stands in for a missing value."""

    term: Level | Missing | Value
    low: float = 0.0
    span: float = 1.0
    fill: float = 0.0


def plan_inputs(training: Cohort, features: Sequence[str]) -> tuple[Input, ...]:
    """An input for each number, yes/no column and level, and for each column's gaps, unless it is rare or constant."""
    calculator, everyone = TermCalculator(training, {}), np.ones(training.size)
    terms = list(_terms(training, features))
    found = calculator.values(terms)
    gaps = found.undefined.sums(everyone)
    means = found.values.sums(everyone) / np.maximum(training.size - gaps, 1)
    lows, highs = found.values.extremes(everyone > 0)
    inputs = []
    for term, gap, mean, low, high in zip(terms, gaps, means, lows, highs, strict=True):
        numeric = training.kind(term.column) == "numeric"
        if numeric and 0 < gap < training.size:
            numbers = training.numbers(term.column)
            low, high = np.nanmin(numbers), np.nanmax(numbers)
        if high > low and (numeric or mean >= RAREST):
            inputs.append(Input(term, float(low), float(high - low), float(mean)))
    gappy = (term.column for term, gap in zip(terms, gaps, strict=True) if RAREST <= gap / training.size < 1)
    return (*inputs, *(Input(Missing(column)) for column in dict.fromkeys(gappy)))


def encode(cohort: Cohort, inputs: Sequence[Input]) -> Matrix:
    """CSR (rows, inputs), with no stored zeros: XGBoost would tell them from absent ones."""
    found = TermCalculator(cohort, {}).values([each.term for each in inputs])
    low, span, fill = np.array([(each.low, each.span, each.fill) for each in inputs]).reshape(-1, 3).T
    matrix = _joined(found.values)
    if found.undefined.blocks:
        matrix = matrix + _joined(found.undefined) @ sparse.diags_array(fill)
    if low.any():
        matrix = matrix - sparse.csr_array(np.ones((cohort.size, 1))) @ sparse.csr_array(low[None])
    matrix.data /= span[matrix.indices]
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix


def _terms(cohort: Cohort, features: Sequence[str]) -> Iterator[Level | Value]:
    for name in features:
        if cohort.kind(name) == "categorical":
            yield from (
                Level(name, level) for level, count in level_counts(cohort, name) if count >= RAREST * cohort.size
            )
        else:
            yield Value(name)


def _joined(columns: Columns) -> Matrix:
    shape = columns.height, columns.width
    if not columns.blocks:
        return sparse.csr_array(shape)
    joined = sparse.hstack([sparse.csr_array(block.values) for block in columns.blocks], format="csr", dtype=float)
    order = np.concatenate([block.positions for block in columns.blocks], dtype=joined.indices.dtype)
    return sparse.csr_array((joined.data, order[joined.indices], joined.indptr), shape=shape)


def level_counts(cohort: Cohort, name: str) -> list[tuple[str, int]]:
    """A text column's levels in lower case and in order, each with its number of rows."""
    return cohort.labels(name).drop_nulls().str.to_lowercase().rename("level").value_counts().sort("level").rows()
