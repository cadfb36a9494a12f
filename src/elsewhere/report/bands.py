"""A points score's scores, joined into bands where they are too many to show or too few patients have them."""

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.metrics.points import PointsScale

MOST_BANDS = 30
TAIL = 0.005  # Round cuts span all but this share of the distinct scores at each end, so that outliers do not set them.


def possible_cuts(scale: PointsScale) -> Floats:
    """Where a band other than the lowest may start: at any score or, if they are many, at a round number."""
    from matplotlib.ticker import MaxNLocator

    if len(scale.scores) <= MOST_BANDS:
        return scale.scores[1:]
    grid = MaxNLocator(MOST_BANDS - 1, steps=[1, 2, 5, 10], integer=_is_whole(scale))
    return np.array([float(f"{cut:.10g}") for cut in grid.tick_values(*np.quantile(scale.scores, [TAIL, 1 - TAIL]))])


def band_names(scale: PointsScale, cuts: Floats) -> list[str]:
    """The outer bands are open, since the lowest or highest score may be one patient's."""

    def name(low: float, high: float) -> str:
        within = scale.scores[(scale.scores >= low) & (scale.scores < high)]
        if len(within) == 1:
            return f"{within[0]:.10g}"
        if np.isinf(high):
            return "any" if np.isinf(low) else f"{low:.10g} or more"
        if np.isinf(low):
            return f"under {high:.10g}"
        return f"{low:.10g} to {high - 1:.10g}" if _is_whole(scale) else f"{low:.10g} to under {high:.10g}"

    return [name(low, high).replace("-", "−") for low, high in zip([-np.inf, *cuts], [*cuts, np.inf], strict=True)]


def _is_whole(scale: PointsScale) -> bool:
    return not (scale.scores % 1).any()
