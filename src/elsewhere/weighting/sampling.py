"""Samples of rows that do not depend on the order in which the rows came."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from elsewhere.arrays import Floats, Indices

if TYPE_CHECKING:  # Reading rows should not have to import SciPy.
    from elsewhere.weighting.columns import Columns


def fingerprint_factors(count: int) -> Floats:
    """A row's fingerprint is the sum of its values times these. It is the same for equal rows, and almost never for
    others."""
    return np.random.default_rng(0).uniform(1, 2, count)


def fingerprints(columns: "Columns") -> Floats:
    return columns.times(fingerprint_factors(columns.width))


def ordered(values: Floats, tie_breaker: Callable[[], Floats]) -> Indices:
    """The rows by rising `values`. The tie-breaker is worked out only if some are equal."""
    order = np.argsort(values)
    rising = values[order]
    steps = rising[1:] != rising[:-1]
    if steps.all():
        return order
    tied = np.flatnonzero(np.append(~steps, False) | np.append(False, ~steps))
    rank = np.cumsum(np.append(False, steps)[tied])
    # The sine scatters similar rows, so that a regular sample of the tied ones is as good as a random one.
    order[tied] = order[tied][np.argsort(rank + 0.4 * np.sin(997 * tie_breaker()[order[tied]]))]
    return order


def evenly(rows: Indices, count: int) -> Indices:
    """`count` of the `rows` at equal steps, or all if there are no more."""
    return rows if len(rows) <= count else rows[((np.arange(count) + 0.5) * (len(rows) / count)).astype(np.intp)]


def densest_at_the_ends(weights: Floats, count: int) -> Floats:
    """New weights, with the same total, of which at most `count` are not zero.

    The rows, in their order, are cut into `count` strata at the quantiles sin(x)^2 of their weight, for evenly spaced
    x. The row at each stratum's middle takes its weight. So the tails are kept almost whole, and the effective size is
    8 / pi^2 of `count`.
    """
    cumulative = np.cumsum(weights)
    edges = cumulative[-1] * np.sin(np.linspace(0, np.pi / 2, count + 1)) ** 2
    middles = np.searchsorted(cumulative, (edges[:-1] + edges[1:]) / 2)
    return np.bincount(middles, np.diff(edges), len(weights)).astype(float, copy=False)
