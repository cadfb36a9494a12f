"""The weights nearest to `base`, in Kullback-Leibler divergence, whose column means lie in given ranges.

They are proportional to `base * exp(Z @ multipliers)`, and Newton's method finds the multipliers that minimise the dual

    log(sum(base * exp(Z @ m))) - middle @ m + sum(half_width * |m|) + sum(ridge * (scale * m) ** 2) / 2.

A ridge lets a mean miss its range, at a price. The absolute value is smoothed as a uniform prior over the range would
smooth it, which keeps each mean strictly inside its range and favours the middle the less, the larger `sharpness` is.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from elsewhere.arrays import Floats, Indices
from elsewhere.weighting.columns import Columns
from elsewhere.weighting.covariance import WIDEST_FACTORED, Covariance

Status = Literal["converged", "unreachable", "out_of_iterations"]

MAX_ITERATIONS = 100
DAMPING = 1e-11  # Collinear columns are normal, and leave the Hessian singular without it.
GUIDE_ROWS_PER_COLUMN = 40
DIRECT_CELLS = 200_000  # With fewer cells than this, the whole Hessian costs less than iterating does.
NARROWEST_GUIDED = 8
MAX_STRETCH = 30.0  # The most that one step may add to a row's log weight.


@dataclass(frozen=True)
class Tilt:
    """`weights` sum to 1. `target_means` is the point of each range that its mean is drawn to, and `trace` holds the
    size of the standardised residual after each iteration."""

    weights: Floats
    target_means: Floats
    status: Status
    trace: tuple[float, ...]


def dual_floor(base: Floats) -> float:
    """No weights are further than this from the base, so a dual below it proves that none reach the target."""
    return float(np.log(base.min(where=base > 0, initial=1)) - 1)


def status_of(converged: bool, below_floor: bool) -> Status:
    return "converged" if converged else "unreachable" if below_floor else "out_of_iterations"


def tilt(
    columns: Columns,
    base: Floats,
    low: Floats,
    high: Floats,
    scale: Floats,
    *,
    ridge: Floats | float = 0.0,
    sharpness: float = 1e6,
    tolerance: float = 1e-8,
) -> Tilt:
    """`base` (rows,) sums to 1 and may hold zeros. `low`, `high` and the positive `scale` are (width,)."""
    middle, half = (low + high) / 2 / scale, (high - low) / 2 / scale
    multipliers, weights, objective = np.zeros(columns.width), base, 0.0
    floor = -np.inf if np.any(ridge) else dual_floor(base)
    sample = _Guide.of(columns, base)
    trace: list[float] = []

    def price(at: Floats) -> float:
        return float(np.sum(_log_sinhc(sharpness * half * at) / sharpness + ridge * at**2 / 2))

    while True:
        covariance = Covariance(columns, weights, scale)
        slope, curvature = _langevin(sharpness * half * multipliers)
        gradient = covariance.mean / scale - middle + half * slope + ridge * multipliers
        trace.append(float(np.abs(gradient).max(initial=0)))
        if trace[-1] < tolerance or objective < floor or len(trace) > MAX_ITERATIONS:
            break
        guide = sample.covariance(weights, scale) if sample else None
        accuracy = max(min(0.1, np.sqrt(trace[-1])), tolerance / trace[-1] / 2)
        step = covariance.solve(-gradient, ridge + sharpness * half**2 * curvature + DAMPING, accuracy, guide)
        change = covariance.predict(step)
        drift, descent = (covariance.mean / scale - middle) @ step, gradient @ step
        length = min(1.0, MAX_STRETCH / max(change.max(where=weights > 0, initial=0), 1e-300))
        for _ in range(60):
            moved = np.multiply(change, length)
            np.exp(np.clip(moved, -700, MAX_STRETCH, out=moved), out=moved)
            moved *= weights
            total = moved.sum()
            gain = np.log(total) + length * drift + price(multipliers + length * step) - price(multipliers)
            if gain <= 1e-4 * length * descent + 1e-13 * (1 + abs(objective)):
                break
            length /= 2
        moved /= total
        multipliers, weights, objective = multipliers + length * step, moved, objective + gain
    target_means = (low + high) / 2 - (high - low) / 2 * slope
    return Tilt(weights, target_means, status_of(trace[-1] < tolerance, objective < floor), tuple(trace))


@dataclass(frozen=True)
class _Guide:
    """Rows drawn in proportion to the base weights, whose Hessian steers the iterations on all rows."""

    rows: Indices
    expansion: Floats
    columns: Columns

    @classmethod
    def of(cls, columns: Columns, base: Floats) -> "_Guide | None":
        count = GUIDE_ROWS_PER_COLUMN * columns.width
        if not NARROWEST_GUIDED <= columns.width <= WIDEST_FACTORED or columns.height < max(
            3 * count, DIRECT_CELLS / columns.width
        ):
            return None
        rows, draws = np.unique(np.searchsorted(np.cumsum(base), (np.arange(count) + 0.5) / count), return_counts=True)
        return cls(rows, draws / base[rows], columns.rows(rows).for_grams())

    def covariance(self, weights: Floats, scale: Floats) -> Covariance:
        sampled = weights[self.rows] * self.expansion + 1e-300
        return Covariance(self.columns, sampled / sampled.sum(), scale)


def _log_sinhc(x: Floats) -> Floats:
    """log(sinh(x) / x)."""
    size = np.maximum(np.abs(x), 1e-2)
    return np.where(size > 1e-2, size + np.log(-np.expm1(-2 * size) / (2 * size)), x**2 / 6 - x**4 / 180)


def _langevin(x: Floats) -> tuple[Floats, Floats]:
    """The first two derivatives of `_log_sinhc`."""
    near = np.abs(x) <= 1e-2
    safe = np.where(near, 1, x)
    coth = 1 / np.tanh(safe)
    return np.where(near, x / 3 - x**3 / 45, coth - 1 / safe), np.where(near, 1 / 3, 1 - coth**2 + 1 / safe**2)
