"""Metrics of the rule that flags every row whose prediction is at or above a threshold.

Each is a ratio of two sums over the confusion matrix, given as coefficients of its cells:
[[true negatives, false positives], [false negatives, true positives]].
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.metrics.gain import Stakes
from elsewhere.metrics.measured import Measured, Undefined
from elsewhere.metrics.sample import Weighted

Cells = list[list[float]]

EVERYONE: Cells = [[1, 1], [1, 1]]


def confusion_matrix(weighted: Weighted, threshold: float) -> Floats:
    """Shares of the weight, by outcome (rows) and flag (columns)."""
    flagged = weighted.sample.flagged(threshold)
    return np.stack([weighted.mass[:, flagged:].sum(axis=1), weighted.mass[:, :flagged].sum(axis=1)], axis=1)


def _ratio(weighted: Weighted, threshold: float, numerator: Cells, denominator: Cells, empty: str = "") -> Measured:
    cells, flagged = confusion_matrix(weighted, threshold), weighted.sample.flagged(threshold)
    base = float((cells * denominator).sum())
    if base == 0:
        raise Undefined(empty)
    value = float((cells * numerator).sum()) / base
    effect = (np.array(numerator) - value * np.array(denominator)) / base
    of_non_case, of_case = (if_flagged - if_not for if_not, if_flagged in numerator)
    has_fixed_denominator = all(if_flagged == if_not for if_not, if_flagged in denominator)
    return Measured(
        weighted.sample,
        value,
        lambda level, outcome: effect.take(2 * outcome + (level < flagged)),
        base,
        flag_effects=(of_non_case, of_case) if has_fixed_denominator else None,
    )


def _proportion(numerator: Cells, denominator: Cells, empty: str = "") -> Callable[[Weighted, float], Measured]:
    return lambda weighted, threshold: _ratio(weighted, threshold, numerator, denominator, empty)


error_rate = _proportion([[0, 1], [1, 0]], EVERYONE)
sensitivity = _proportion([[0, 0], [0, 1]], [[0, 0], [1, 1]], "there are no cases")
specificity = _proportion([[1, 0], [0, 0]], [[1, 1], [0, 0]], "every row is a case")
positive_predictive_value = _proportion([[0, 0], [0, 1]], [[0, 1], [0, 1]], "no prediction reaches the threshold")
negative_predictive_value = _proportion([[1, 0], [0, 0]], [[1, 0], [1, 0]], "every prediction reaches the threshold")


def net_benefit(weighted: Weighted, threshold: float) -> Measured:
    """True positives less false positives at the threshold's odds, per row: the gain over treating no one."""
    odds, flagged = threshold / (1 - threshold), float(confusion_matrix(weighted, threshold)[:, 1].sum())
    measured = _ratio(weighted, threshold, [[0, -odds], [0, 1]], EVERYONE)
    return replace(measured, stakes=Stakes(flagged, if_right=1.0, if_wrong=odds))


def net_benefit_over_all(weighted: Weighted, threshold: float) -> Measured:
    """Net benefit less that of treating everyone."""
    odds, spared = threshold / (1 - threshold), float(confusion_matrix(weighted, threshold)[:, 0].sum())
    measured = _ratio(weighted, threshold, [[odds, 0], [-1, 0]], EVERYONE)
    return replace(measured, stakes=Stakes(spared, if_right=odds, if_wrong=1.0))
