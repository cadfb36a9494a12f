"""Exponentiated gradient: equations 6 to 8 of El-Hay, Reps and Yanover (2025).

Each update multiplies the weights by `exp(-rate * Z @ direction)` and renormalises them, where Z is standardised and
the direction is the residual `Z.T @ weights - target` of equation 6. At a fixed rate that seldom converges within the
published limit, so the direction carries Polak-Ribiere momentum and the rate is searched for at each step.
"""

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.weighting.columns import Columns
from elsewhere.weighting.tilting import MAX_STRETCH, Tilt, dual_floor, status_of


def exponentiated_gradient(
    columns: Columns, base: Floats, target: Floats, scale: Floats, iterations: int = constants.PAPER_ITERATIONS
) -> Tilt:
    """`base` (rows,) sums to 1 and may hold zeros; `target` and the positive `scale` are (width,)."""
    weights, direction = base, np.zeros(columns.width)
    previous: Floats | None = None
    trace, objective = list[float](), 0.0
    floor = dual_floor(base)
    while True:
        means = columns.sums(weights)
        residual = (means - target) / scale
        trace.append(float(np.linalg.norm(residual)))
        if trace[-1] < constants.PAPER_TOLERANCE or objective < floor or len(trace) > iterations:
            break
        momentum = (
            0.0 if previous is None else max(0.0, float(residual @ (residual - previous) / (previous @ previous)))
        )
        direction, previous = momentum * direction - residual, residual
        if direction @ residual >= 0:
            direction = -residual
        change = columns.times(direction / scale) - target @ (direction / scale)
        weights, gain = _search(weights, change)
        objective += gain
    return Tilt(weights, target, status_of(trace[-1] < constants.PAPER_TOLERANCE, objective < floor), tuple(trace))


def _search(weights: Floats, change: Floats) -> tuple[Floats, float]:
    """The weights at a rate near the minimum of `log(sum(weights * exp(rate * change)))`, and that logarithm."""
    slope = float(weights @ change)
    longest = MAX_STRETCH / max(np.abs(change).max(where=weights > 0, initial=0), 1e-300)
    rate = min(-slope / max(float(weights @ np.square(change - slope)), 1e-300), longest)
    for _ in range(60):
        moved = weights * np.exp(np.minimum(rate * change, MAX_STRETCH))
        total = moved.sum()
        if np.log(total) <= 0.3 * rate * slope + 1e-15:
            break
        rate /= 2
    return moved / total, float(np.log(total))
