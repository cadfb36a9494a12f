"""What the people whom the internal rows lack could do to the figures of a model whose score the site reported.

They matter in two ways. The score may copy the model badly for them, and their predictions may lie beyond all internal
ones. Either way, some of the weighted rows have the wrong log odds by a large amount. So those rows are moved, and the
metrics are taken again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.estimation.overlap import Lack, largest_shares
from elsewhere.estimation.site_weights import SiteWeights
from elsewhere.metrics.registry import Metric, metric_values
from elsewhere.metrics.sample import Sample
from elsewhere.outcomes import CLASSES, Among
from elsewhere.summaries.terms import Value
from elsewhere.weighting.logistic import expit, logit

BINS_PER_LOG_ODDS = 200  # Predictions that are closer than this are merged, so that the cost does not grow with rows.


@dataclass(frozen=True)
class Pile:
    """The `share` of a class's weight that its outermost rows have gained, at its high end or at its low one."""

    among: Among
    is_high: bool
    share: float


def piles(found: SiteWeights) -> Iterator[Pile]:
    """Weights cannot reach predictions beyond the internal ones, and pile up on the nearest rows instead."""
    if not found.model.has_faithful_score(found.site.target):
        return
    sample = found.weighted.sample
    base = np.concatenate([each.regression.base.weights for each in found.solutions])
    for among in CLASSES:
        members = sample.order[(sample.ordered_outcome == (among == "cases")) & (base[sample.order] > 0)]
        weights, before = found.weights[members], base[members]
        if not weights.any():
            continue
        for is_high, end in ((True, slice(constants.OUTERMOST_ROWS)), (False, slice(-constants.OUTERMOST_ROWS, None))):
            share, usual = weights[end].sum() / weights.sum(), before[end].sum() / before.sum()
            if share >= max(constants.PILED_SHARE, constants.THIN_RATIO * usual):
                yield Pile(among, is_high, float(share - usual))


def extrapolation_variance(found: SiteWeights, metrics: Sequence[Metric]) -> Floats:
    """Of shape (metrics,). It is zero where the site lacks nobody, or reported no faithful score."""
    variance, piled = np.zeros(len(metrics)), list(piles(found))
    if not piled and not (found.site.lacks and found.model.has_faithful_score(found.site.target)):
        return variance
    levels, mass = _binned(found)
    unmoved = _values(metrics, levels, mass, np.zeros_like(mass), [0.0])

    def squared_change(moved: Floats, moves: Sequence[float]) -> Floats:
        return np.nan_to_num(_values(metrics, levels, mass, moved, moves) - unmoved) ** 2

    for pile in piled:
        row, moved = int(pile.among == "cases"), np.zeros_like(mass)
        inward = slice(None) if pile.is_high else slice(None, None, -1)
        outer_mass = np.minimum(np.cumsum(mass[row, inward]), pile.share * mass[row].sum())
        moved[row, inward] = np.diff(outer_mass, prepend=0)
        variance += squared_change(moved, [found.model.spread if pile.is_high else -found.model.spread])
    shares = largest_shares(found.site.lacks)
    if shares and (error := _error_beyond(found, max(shares.values()))):
        moved = mass * np.array([[shares.get(among, shares.get("all", 0.0))] for among in ("non_cases", "cases")])
        # They may all be off in one direction, or each in their own.
        variance += (squared_change(moved, [error]) + squared_change(moved, [-error])) / 2
        variance += squared_change(moved, [error, -error])
    return variance


def _error_beyond(found: SiteWeights, share: float) -> float:
    """The score's error in log odds for the people who have no like here, taken as one group of this share."""
    copy = found.model.copy
    assert copy is not None
    if copy.is_the_model or copy.score.error_beyond is not None:
        return copy.score.error_beyond or 0.0
    by_column: dict[str, float] = {}
    for lack in found.site.lacks:
        for column in lack.statistic.term.columns:
            by_column[column] = max(by_column.get(column, 0.0), lack.share * _error_from(found, lack, column) / share)
    return min(float(np.linalg.norm(list(by_column.values()))), constants.MOST_ERROR_BEYOND * found.model.spread)


def _error_from(found: SiteWeights, lack: Lack, column: str) -> float:
    """A copy says nothing of a flag or level that it never saw. For a number, it may be wrong by part of what the
    column does to the log odds over the distance at which those people lie."""
    matrix, among = found.model.matrix, lack.statistic.among
    if matrix.cohort.kind(column) != "numeric":
        return max(constants.UNSEEN_EFFECT, constants.LEAST_REACH * found.model.effect(column))
    reach = constants.LEAST_REACH
    for statistic in found.site.given:
        if isinstance(statistic.term, Value) and (statistic.term.column, statistic.among) == (column, among):
            at = matrix.position[statistic.term]
            shift = abs((statistic.low + statistic.high) / 2 - matrix.groups[among].mean[at])
            distance = shift / lack.share / (matrix.groups["all"].sd[at] or np.inf)
            reach = max(reach, constants.REACH_SHARE * distance)
    return reach * found.model.effect(column)


def _binned(found: SiteWeights) -> tuple[Floats, Floats]:
    """Predictions from highest to lowest, and the non-cases' and cases' mass (2, levels) at each."""
    levels = found.weighted.sample.levels
    bins = np.round(BINS_PER_LOG_ODDS * logit(levels, constants.LOG_ODDS_LIMIT))
    starts = np.flatnonzero(np.diff(bins, prepend=np.inf))
    return levels[starts], np.add.reduceat(found.weighted.mass, starts, axis=1)


def _values(metrics: Sequence[Metric], levels: Floats, mass: Floats, moved: Floats, moves: Sequence[float]) -> Floats:
    """The metrics after the `moved` part of the `mass` is shared out among these `moves` of its log odds."""
    log_odds = logit(levels, constants.LOG_ODDS_LIMIT)
    predictions = np.concatenate([levels, *(expit(log_odds + move) for move in moves)])
    weights = np.hstack([np.maximum(mass - moved, 0), *(moved / len(moves) for _ in moves)])
    sample = Sample(np.repeat([False, True], len(predictions)), np.tile(predictions, 2))
    return metric_values(metrics, sample.weighted(weights.ravel()))
