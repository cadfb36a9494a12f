"""A matrix kept as sparse and dense blocks of columns, so that one solver serves both."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from elsewhere.arrays import Bools, Floats, Indices, Matrix

CHUNK_CELLS = 1 << 22  # Temporaries of this many numbers stay small beside any matrix for which it matters.
SPARSE_GRAM_DENSITY = 0.04  # Above this, a dense product of the same rows is faster than SciPy's sparse one.


@dataclass(frozen=True)
class Block:
    """`values` (rows, k) are the columns `positions` (k,) of the whole. Sparse values are CSR or CSC."""

    values: Matrix
    positions: Indices

    @cached_property
    def transposed(self) -> Matrix:
        return self.values.T

    @cached_property
    def only_ones(self) -> bool:
        """Whether the block is sparse and all that it stores is 1, so that it is its own square."""
        stored = self.values.data if sparse.issparse(self.values) else None
        return stored is not None and (not stored.size or bool(stored.min() == 1 == stored.max()))


@dataclass(frozen=True)
class Columns:
    """Z, of shape (height, width). A column that is in no block is zero."""

    blocks: Sequence[Block]
    height: int
    width: int

    @classmethod
    def of(cls, values: Matrix) -> "Columns":
        return cls([Block(values, np.arange(values.shape[1]))], *values.shape)

    def times(self, vector: Floats) -> Floats:
        """Z @ vector, for a vector (width,) or a matrix (width, k)."""
        products = (block.values @ vector[block.positions] for block in self.blocks)
        total: Floats = next(products) if self.blocks else np.zeros((self.height, *vector.shape[1:]))
        for product in products:
            total += product
        return total

    def sums(self, weights: Floats) -> Floats:
        """Z.T @ weights, for weights (height,) or (height, k)."""
        total = np.zeros((self.width, *weights.shape[1:]))
        for block in self.blocks:
            total[block.positions] += block.transposed @ weights
        return total

    def power_sums(self, weights: Floats) -> tuple[Floats, Floats]:
        """Z.T @ weights and (Z * Z).T @ weights."""
        sums = self.sums(weights)
        return sums, self.square_sums(weights, sums)

    def square_sums(self, weights: Floats, sums: Floats) -> Floats:
        """(Z * Z).T @ weights, given Z.T @ weights."""
        squares = sums.copy()
        for block in self.blocks:
            values = block.values
            if not sparse.issparse(values):
                squares[block.positions] = [column @ (column * weights) for column in values.T]
            elif not block.only_ones:
                squared = type(values)((values.data**2, values.indices, values.indptr), shape=values.shape)
                squares[block.positions] = squared.T @ weights
        return squares

    def extremes(self, keep: Bools) -> tuple[Floats, Floats]:
        """The least and the greatest value of each column, in the rows that are kept."""
        least, greatest, rows = np.zeros(self.width), np.zeros(self.width), np.flatnonzero(keep)
        for block in self.blocks:
            if sparse.issparse(block.values):
                kept = block.values[rows]
                ends = np.array([kept.min(axis=0).toarray(), kept.max(axis=0).toarray()])
            else:
                ends = np.array([(kept.min(), kept.max()) for kept in (column[rows] for column in block.values.T)]).T
            least[block.positions], greatest[block.positions] = ends
        return least, greatest

    def gram(self, weights: Floats) -> Floats:
        """Z.T @ diag(weights) @ Z, for weights that are not negative."""
        total, root = np.zeros((self.width, self.width)), np.sqrt(weights)
        if not self.blocks:
            return total
        order = np.concatenate([block.positions for block in self.blocks])
        if self._very_sparse:
            joined = sparse.hstack([sparse.csr_array(block.values) for block in self.blocks], format="csr")
            joined.data = joined.data * np.repeat(root, np.diff(joined.indptr))
            product = (joined.T.tocsr() @ joined).toarray()
        else:
            product, step = np.zeros((len(order), len(order))), max(256, CHUNK_CELLS // len(order))
            for rows in (slice(start, start + step) for start in range(0, self.height, step)):
                parts = [_scaled(b.values if step >= self.height else b.values[rows], root[rows]) for b in self.blocks]
                chunk = parts[0] if len(parts) == 1 else np.hstack(parts)
                product += chunk.T @ chunk
        total[np.ix_(order, order)] = product
        return total

    @property
    def _very_sparse(self) -> bool:
        cells = self.height * sum(len(block.positions) for block in self.blocks)
        return bool(sum(block.values.size for block in self.blocks) < SPARSE_GRAM_DENSITY * cells)

    def for_grams(self) -> "Columns":
        """The same columns, dense if `gram` would make them so each time and they are few enough."""
        if self._very_sparse or self.height * self.width > CHUNK_CELLS:
            return self
        blocks = [Block(_scaled(block.values, np.ones(self.height)), block.positions) for block in self.blocks]
        return Columns(blocks, self.height, self.width)

    def dense(self) -> Floats:
        whole = np.zeros((self.height, self.width), order="F")
        for block in self.blocks:
            whole[:, block.positions] = block.values.toarray() if sparse.issparse(block.values) else block.values
        return whole

    def rows(self, chosen: Indices | slice) -> "Columns":
        height = len(range(self.height)[chosen]) if isinstance(chosen, slice) else len(chosen)
        return Columns([Block(_rows(b.values, chosen), b.positions) for b in self.blocks], height, self.width)

    def select(self, chosen: Indices) -> "Columns":
        """The columns `chosen`, which holds no repeats, in that order."""
        if np.array_equal(chosen, np.arange(self.width)):
            return self
        moved = np.full(self.width, -1)
        moved[chosen] = np.arange(len(chosen))
        blocks = []
        for block in self.blocks:
            kept = np.flatnonzero(moved[block.positions] >= 0)
            if len(kept):
                values = block.values if len(kept) == len(block.positions) else block.values[:, kept]
                blocks.append(Block(values, moved[block.positions[kept]]))
        return Columns(blocks, self.height, len(chosen))

    def masked(self, keep: Bools) -> "Columns":
        """Zero in the rows that are not kept."""
        return self.scaled(keep.astype(float))

    def scaled(self, factors: Floats) -> "Columns":
        """Each row times its factor."""
        scaled = (
            sparse.diags_array(factors) @ b.values if sparse.issparse(b.values) else b.values * factors[:, None]
            for b in self.blocks
        )
        return Columns(
            [Block(v, b.positions) for v, b in zip(scaled, self.blocks, strict=True)], self.height, self.width
        )

    def beside(self, other: "Columns") -> "Columns":
        shifted = [Block(block.values, block.positions + self.width) for block in other.blocks]
        return Columns([*self.blocks, *shifted], self.height, self.width + other.width)


def _rows(values: Matrix, chosen: Indices | slice) -> Matrix:
    if isinstance(values, np.ndarray) and not isinstance(chosen, slice) and values.flags.f_contiguous:
        return np.take(values.T, chosen, axis=1).T
    return values[chosen]


def _scaled(values: Matrix, factors: Floats) -> Floats:
    """A dense copy, with each row times its factor."""
    if not sparse.issparse(values):
        return np.asarray(values * factors[:, None])
    dense: Floats = values.toarray()
    dense *= factors[:, None]
    return dense
