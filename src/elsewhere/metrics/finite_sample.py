"""Metrics whose value on a sample depends on the sample's size, which influence values do not show.

Each function takes weighted rows that stand for a sample of `size` people. It gives how far the metric on that sample
is expected to lie from the metric on the weighted rows, and the variance that this adds.
"""

from collections.abc import Callable

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.metrics.discrimination import TINY, auroc
from elsewhere.metrics.sample import Weighted
from elsewhere.metrics.smooth import calibration_errors
from elsewhere.weighting.covariance import effective_size

FiniteSample = Callable[[Weighted, float], tuple[float, float]]


def auroc_in_sample(weighted: Weighted, size: float) -> tuple[float, float]:
    """Statistics do not say how neighbouring cases and non-cases interleave."""
    value, pairs = auroc(weighted).value, size**2 * weighted.prevalence * weighted.control_share
    assert value is not None
    return 0.0, constants.PAIRS_LEFT * value * (1 - value) / max(pairs, 1)


def average_precision_in_sample(weighted: Weighted, size: float) -> tuple[float, float]:
    """A case counts towards its own precision, which raises average precision most where few people are flagged."""
    assert weighted.ordered_weights is not None
    sample, levels = weighted.sample, np.flatnonzero(weighted.cases)
    cases, mistaken = weighted.cases[levels], weighted.false_positives[levels]
    flagged = weighted.true_positives[levels] + mistaken

    def excess(one_case: Floats | float) -> float:
        """The bias where a case has this share of the weight. With a Poisson number of others flagged, of mean m, a
        case's precision exceeds the true one, p, by (1 - p) (1 - exp(-m)) / m."""
        others = flagged / (one_case + TINY)
        return float(cases @ (mistaken / flagged * -np.expm1(-others) / others)) / weighted.prevalence

    rows = np.flatnonzero(sample.ordered_outcome)
    squares = np.bincount(sample.ordered_level[rows], (weighted.ordered_weights[rows] / weighted.total) ** 2)
    in_sample, in_rows = excess(1 / size), excess(squares[levels] / cases)
    return constants.EXCESS_LEFT * (in_sample - in_rows), (constants.EXCESS_SPREAD * in_sample) ** 2


def largest_error_in_sample(weighted: Weighted, size: float) -> tuple[float, float]:
    """The largest calibration error is that of one extreme person, whom a sample may lack or go beyond."""
    assert weighted.ordered_weights is not None
    errors = weighted.shared(calibration_errors)
    order = np.argsort(errors)
    rising, below = errors[order], np.minimum(np.cumsum(weighted.both[order]), 1)
    largest = rising[weighted.both[order] > 0][-1]

    def shortfall(people: float) -> tuple[float, float]:
        """The mean and mean square of the greatest error among so many people, less the greatest of all."""
        chances = np.diff(below**people, prepend=0)
        return float(chances @ (rising - largest)), float(chances @ (rising - largest) ** 2)

    in_sample, in_rows = shortfall(size), shortfall(effective_size(weighted.ordered_weights))
    return in_sample[0] - in_rows[0], in_sample[1] + in_rows[1]
