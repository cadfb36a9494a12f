"""The weights that matching starts from.

A class with few rows is shrunk towards the model: a share of its weight goes to all rows, by their risk of being in it.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats, Indices
from elsewhere.estimation.designs import ClassDesign
from elsewhere.estimation.targets import Target
from elsewhere.estimation.term_matrix import TermMatrix
from elsewhere.metrics.calibration import fit_line
from elsewhere.metrics.measured import Undefined
from elsewhere.metrics.sample import Sample
from elsewhere.metrics.smooth import fit_curve
from elsewhere.outcomes import CLASSES, Among
from elsewhere.weighting.covariance import effective_size, moments, scale_of
from elsewhere.weighting.logistic import expit, logit
from elsewhere.weighting.sampling import evenly, fingerprints, ordered


class InternalModel:
    """One model's predictions on the internal rows, and the subsample of them that regressions use.

    The subsample is even along the predictions in each class. `expansion` is how many rows each of its rows stands
    for, and 0 for the others. `rising` has each class's subsample, by rising prediction.
    """

    def __init__(self, matrix: TermMatrix, name: str) -> None:
        self.matrix, self.name, self.predictions = matrix, name, matrix.cohort.predictions[name]
        self.expansion = np.zeros(matrix.cohort.size)
        self.rising: dict[Among, Indices] = {}
        for among in CLASSES:
            rows = np.flatnonzero(matrix.cohort.classes.members(among))
            chosen = self.rising[among] = self._subsample(rows)
            self.expansion[chosen] = len(rows) / len(chosen)

    def _subsample(self, rows: Indices) -> Indices:
        matrix = self.matrix
        count = max(constants.SUBSAMPLE_ROWS, constants.SUBSAMPLE_ROWS_PER_TERM * len(matrix.terms))
        if len(rows) <= count:
            return rows[np.argsort(self.predictions[rows])]
        rising = ordered(self.predictions[rows], lambda: (fingerprints(matrix.values.values) + matrix.weights)[rows])
        return rows[evenly(rising, count)]

    @cached_property
    def risk(self) -> Floats:
        """The predictions, recalibrated on the internal rows: by an intercept, then a line, then a smooth curve. Each
        fit is to labels that lie between the outcomes and the fit before, so few cases move it little."""
        rows = np.flatnonzero(self.expansion)
        weights = (self.expansion * self.matrix.weights)[rows]
        weights /= weights.sum()
        outcome, log_odds = self.matrix.cohort.outcome[rows], logit(self.predictions, constants.LOG_ODDS_LIMIT)
        rate, intercept = weights @ outcome, 0.0
        for _ in range(10):
            mean = weights @ expit(log_odds[rows] + intercept)
            intercept += float(np.log(rate / (1 - rate) * (1 - mean) / mean))
        risk, fewest = expit(log_odds + intercept), min(self.matrix.groups[among].effective for among in CLASSES)
        doubled = Sample(np.repeat([True, False], len(rows)), np.tile(expit(log_odds[rows]), 2))
        for fit, prior in ((fit_line, constants.SLOPE_PRIOR_CASES), (fit_curve, constants.LINE_PRIOR_CASES)):
            labels = (fewest * outcome + prior * risk[rows]) / (fewest + prior)
            with suppress(Undefined):
                risk = fit(doubled.weighted(np.concatenate([labels * weights, (1 - labels) * weights]))).risk(log_odds)
        return risk


@dataclass(frozen=True, eq=False)
class BaseWeights:
    """`weights` on a design's points, which sum to 1, with the columns' means and scales under them."""

    weights: Floats
    mean: Floats
    scale: Floats
    effective: float

    @classmethod
    def of(cls, design: ClassDesign, model: InternalModel) -> "BaseWeights":
        weights = shrunk_weights(design, model, design.plan.shrinkage)
        mean, sd = moments(design.columns, weights)
        return cls(weights, mean, scale_of(sd), effective_size(weights))


def shrinkage_for(matrix: TermMatrix, target: Target) -> dict[Among, float]:
    """The share of each scarce class's base weights that comes from the model. Only statistics that are split by
    outcome can correct the model where it is wrong, so without them nothing is shrunk."""
    found: dict[Among, float] = {}
    for among in CLASSES if target.split else ():
        rows = matrix.groups[among].effective
        statistics = sum(statistic.among in (among, "all") for statistic in target.statistics)
        share = 1 / (1 + (rows / (constants.SHRINKAGE_ROWS + constants.SHRINKAGE_ROWS_PER_STATISTIC * statistics)) ** 2)
        if share >= constants.LEAST_SHRINKAGE and rows < constants.AMPLE_ROWS:
            found[among] = share
    return found


def shrunk_weights(design: ClassDesign, model: InternalModel, shrinkage: Mapping[Among, float]) -> Floats:
    """Each class keeps its internal mass."""
    weights = design.own_weights.copy()
    for among, share in shrinkage.items():
        at = design.is_case == (among == "cases")
        by_risk = model.matrix.weights * (model.risk if among == "cases" else 1 - model.risk)
        weights[at] = (1 - share) * weights[at] + share * weights[at].sum() / by_risk.sum() * by_risk
    return np.asarray(weights / weights.sum())
