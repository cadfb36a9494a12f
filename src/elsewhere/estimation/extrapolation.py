"""What the people whom the internal rows lack could do to the figures of a model whose score the site reported.

They matter in two ways. The score may copy the model badly for them, and their predictions may lie beyond all internal
ones. Either way, some of the weighted rows have the wrong log odds by a large amount. So those rows are moved, and the
metrics are taken again.
"""

from collections.abc import Sequence

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.estimation.overlap import Lack, largest_shares
from elsewhere.estimation.site_weights import SiteWeights
from elsewhere.estimation.stand_ins import tails
from elsewhere.metrics.binning import binned
from elsewhere.metrics.registry import Metric, metric_values
from elsewhere.metrics.sample import Sample
from elsewhere.summaries.terms import Value, is_run_at_site
from elsewhere.weighting.logistic import expit, logit


def extrapolation_variance(found: SiteWeights, metrics: Sequence[Metric]) -> Floats:
    """Of shape (metrics,). It is zero where the site lacks nobody, or reported no faithful score."""
    variance, beyond = np.zeros(len(metrics)), list(tails(found))
    unseen = [lack for lack in found.site.lacks if lack.is_unseen and lack.statistic.term.columns]
    error = _error_beyond(found, unseen) if unseen and found.has_faithful_score else 0.0
    if not (beyond or error):
        return variance
    levels, mass = binned(found.weighted)
    log_odds = logit(levels, constants.LOG_ODDS_LIMIT)

    def values(moved: Floats, moves: Sequence[float]) -> Floats:
        """The metrics after the `moved` part of the mass is shared out among these `moves` of its log odds."""
        predictions = np.concatenate([levels, *(expit(log_odds + move) for move in moves)])
        weights = np.hstack([np.maximum(mass - moved, 0), *(moved / len(moves) for _ in moves)])
        is_case = np.repeat([False, True], len(predictions))
        sample = Sample(is_case, np.tile(predictions, 2), found.weighted.sample.scale)
        return metric_values(metrics, sample.weighted(weights.ravel()))

    unmoved = values(np.zeros_like(mass), [])

    def squared_change(moved: Floats, moves: Sequence[float]) -> Floats:
        return np.nan_to_num(values(moved, moves) - unmoved) ** 2

    for tail in beyond:
        row, moved = int(tail.among == "cases"), np.zeros_like(mass)
        inward = slice(None) if tail.is_high else slice(None, None, -1)
        outer_mass = np.minimum(np.cumsum(mass[row, inward]), tail.share * mass[row].sum())
        moved[row, inward] = np.diff(outer_mass, prepend=0)
        move = constants.TAIL_ERROR * found.model.spread
        variance += squared_change(moved, [move if tail.is_high else -move])
    if error:
        shares = largest_shares(unseen)
        moved = mass * np.array([[shares.get(among, shares.get("all", 0.0))] for among in ("non_cases", "cases")])
        variance += (squared_change(moved, [error]) + squared_change(moved, [-error])) / 2
        variance += squared_change(moved, [error / 2, -error / 2])  # They also differ among themselves.
    return variance


def _error_beyond(found: SiteWeights, unseen: Sequence[Lack]) -> float:
    """The score's error in log odds for these people, taken as one group with the largest of their shares."""
    copy, share = found.model.copy, max(lack.share for lack in unseen)
    assert copy is not None
    if is_run_at_site(copy.score) or copy.score.error_beyond is not None:
        return copy.score.error_beyond or 0.0
    by_column: dict[str, float] = {}
    for lack in unseen:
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
