"""Ridge regression whose columns come and go in batches, by forward selection and backward elimination."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from elsewhere.arrays import Floats

Floats32: TypeAlias = NDArray[np.float32]
Key = TypeVar("Key", bound=Hashable)

LEAST_RIDGE = 1e-4  # In rows. It keeps the equations solvable when two columns are equal.
LEAST_NEW = 2e-5  # The share of a candidate's sum of squares that must be new, for single precision to tell.


class Stepwise(Generic[Key]):
    """Fits `target` (rows,) under `weights`. The first column is the intercept, and stays.

    With whole-number weights, the sums of products of yes/no columns are exact in single precision.
    """

    def __init__(self, target: Floats, weights: Floats, intercept: Key, capacity: int) -> None:
        self.target, self.keys, self.ridge = target, [intercept], LEAST_RIDGE
        self._store: Floats32 = np.empty((capacity + 1, len(target)), dtype=np.float32)
        self._store[0] = 1
        self.coefficients = np.zeros(1)
        self.reweigh(weights)

    @property
    def columns(self) -> Floats32:
        return self._store[: len(self.keys)]

    @property
    def room(self) -> int:
        return len(self._store) - len(self.keys)

    @property
    def loss(self) -> float:
        """The weighted sum of squared residuals."""
        return float(self.weights @ self.residual**2)

    def reweigh(self, weights: Floats) -> None:
        self.weights = weights.astype(np.float32)
        self._gram = ((self.columns * self.weights) @ self.columns.T).astype(float)
        self.refit()

    def refit(self) -> None:
        """Takes a Newton step from the true residual, so that rounding errors do not build up."""
        penalty = np.r_[0, np.full(len(self.keys) - 1, max(self.ridge, LEAST_RIDGE))]
        self._inverse = _inverse(self._gram + np.diag(penalty))
        slope = self._against(self.columns, self._residual()) - penalty * self.coefficients
        self.coefficients = self.coefficients + self._inverse @ slope
        self.residual = self._residual()

    def add(self, keys: Sequence[Key], candidates: Floats32, least_gain: float) -> list[int]:
        """Adds the best of the `candidates` (k, rows) one by one, while each takes `least_gain` from the loss.

        Returns their positions among the candidates.
        """
        weighted = candidates * self.weights
        overlap, own = (weighted @ self.columns.T).astype(float), (weighted @ candidates.T).astype(float)
        unexplained = own - overlap @ self._inverse @ overlap.T + max(self.ridge, LEAST_RIDGE) * np.eye(len(keys))

        def best(gains: Floats, lengths: Floats) -> int | None:
            gains = np.where(lengths > LEAST_NEW * np.diag(own), gains, 0)
            at = int(np.argmax(gains >= gains.max() * (1 - 1e-5)))  # Of equal candidates, the first.
            return at if gains[at] > least_gain else None

        chosen = _eliminate(unexplained, self._against(candidates, self.residual), best, self.room)
        if chosen:
            self._store[len(self.keys) : len(self.keys) + len(chosen)] = candidates[chosen]
            self._gram = np.block([[self._gram, overlap[chosen].T], [overlap[chosen], own[np.ix_(chosen, chosen)]]])
            self.keys += [keys[at] for at in chosen]
            self.coefficients = np.r_[self.coefficients, np.zeros(len(chosen))]
            self.refit()
        return chosen

    def prune(self, least_gain: float, most: int) -> None:
        """Removes the least useful column while that adds less than `least_gain` to the loss, or more than `most`
        columns remain."""
        excess = len(self.keys) - 1 - most

        def worst(costs: Floats, lengths: Floats) -> int | None:
            nonlocal excess
            at = int(np.argmin(np.where(lengths[1:] > 0, costs[1:], np.inf))) + 1
            excess -= 1
            return at if costs[at] < least_gain or excess >= 0 else None

        self.remove(_eliminate(self._inverse, self.coefficients, worst, len(self.keys) - 1))

    def remove(self, places: Sequence[int]) -> None:
        if not len(places):
            return
        order = list(range(len(self.keys)))
        for place in sorted(places, reverse=True):  # The last column fills each hole, which saves moving the others.
            self._store[place], order[place] = self._store[len(order) - 1], order[-1]
            order.pop()
        self.keys = [self.keys[at] for at in order]
        self._gram, self.coefficients = self._gram[np.ix_(order, order)], self.coefficients[order]
        self.refit()

    def cost_of_replacing(self, places: Sequence[int], others: Floats32) -> float:
        """What the loss would gain if the columns at `places` gave way to `others` (k, rows)."""
        weighted, own = others * self.weights, self._inverse[np.ix_(places, places)]
        overlap = (weighted @ self.columns.T).astype(float)
        projected = overlap @ self._inverse
        moved = np.linalg.solve(own, np.c_[self.coefficients[places], projected[:, places].T])
        products = self._against(others, self.residual) + projected[:, places] @ moved[:, 0]
        whole = (weighted @ others.T).astype(float)
        unexplained = whole - projected @ overlap.T + projected[:, places] @ moved[:, 1:]
        unexplained += np.diag(self.ridge + LEAST_NEW * np.diag(whole))
        return float(self.coefficients[places] @ moved[:, 0] - products @ np.linalg.solve(unexplained, products))

    def _residual(self) -> Floats:
        return self.target - self.coefficients.astype(np.float32) @ self.columns

    def _against(self, columns: Floats32, residual: Floats) -> Floats:
        return (columns @ (self.weights * residual).astype(np.float32)).astype(float)


def _inverse(matrix: Floats) -> Floats:
    lower = lapack.dpotri(lapack.dpotrf(matrix, lower=True)[0], lower=True)[0]
    return np.asarray(lower + np.tril(lower, -1).T)


def _eliminate(
    matrix: Floats, products: Floats, choose: Callable[[Floats, Floats], int | None], most: int
) -> list[int]:
    """Gaussian elimination on the pivots that `choose` picks, given each one's `products ** 2 / length` and length.

    On sums of products that is forward selection, and on their inverse, with the coefficients, backward elimination.
    A pivot that has been taken has length 0.
    """
    products, lengths = products.copy(), np.diag(matrix).copy()
    factor, chosen = np.empty((min(most, len(matrix)), len(matrix))), list[int]()
    while len(chosen) < len(factor):
        at = choose(np.divide(products**2, lengths, out=np.zeros(len(lengths)), where=lengths > 0), lengths)
        if at is None or lengths[at] <= 0:
            break
        done = factor[: len(chosen)]
        factor[len(chosen)] = column = (matrix[at] - done[:, at] @ done) / np.sqrt(lengths[at])
        products -= column * (products[at] / np.sqrt(lengths[at]))
        lengths -= column**2
        lengths[at] = 0
        chosen.append(at)
    return chosen
