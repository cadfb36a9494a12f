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
from elsewhere.weighting.logistic import expit, logit

FiniteSample = Callable[[Weighted, float], tuple[float, float]]

MOST_RANKED = 100_000  # Of the people whom one row stands for.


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
    bias, variance = _order_at_the_top(weighted, size)
    return constants.EXCESS_LEFT * (in_sample - in_rows) + bias, (constants.EXCESS_SPREAD * in_sample) ** 2 + variance


def _order_at_the_top(weighted: Weighted, size: float) -> tuple[float, float]:
    """In a sample far larger than the rows, the highest row stands for many people, whom it makes tie. Really they
    come in an order, with an exponential tail of log odds, and average precision rests heavily on the first few.

    A prediction that several rows share is taken to be a true tie. One row may be there as a case and as a non-case.
    """
    sample, top = weighted.sample, int(np.argmax(weighted.both > 0))
    people = min(int(weighted.both[top] * size), MOST_RANKED)
    precision = weighted.cases[top] / weighted.both[top]
    if people < 2 or not 0 < precision < 1 or np.count_nonzero(sample.ordered_level == top) > 2:
        return 0.0, 0.0
    spread = np.sqrt(weighted.both @ (sample.logits - weighted.both @ sample.logits) ** 2)
    ranks = np.arange(1, people + 1)
    beyond = np.log(people / ranks)
    risks = expit(
        logit(precision, constants.LOG_ODDS_LIMIT) + constants.TAIL_EXCESS * spread * (beyond - beyond.mean())
    )
    risks *= min(precision / risks.mean(), 1)  # The statistics give their number of cases.
    if_case = (1 + np.cumsum(risks) - risks) / ranks  # Each one's precision.
    to_those_below = np.cumsum((risks / ranks)[::-1])[::-1] - risks / ranks
    noise, effects = risks * (1 - risks), if_case + to_those_below
    effects -= np.average(effects, weights=noise)
    as_tied = risks.sum() * (precision + (1 - precision) / people)
    cases = size * weighted.prevalence
    return float(risks @ if_case - as_tied) / cases, float(noise @ effects**2) / cases**2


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
