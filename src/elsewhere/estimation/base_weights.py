"""The weights that matching starts from.

A class with few rows is shrunk towards the model: a share of its weight goes to all rows, by their risk of being in it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.estimation.designs import ClassDesign
from elsewhere.estimation.internal_model import InternalModel
from elsewhere.estimation.targets import Target
from elsewhere.estimation.term_matrix import TermMatrix
from elsewhere.outcomes import CLASSES, Among
from elsewhere.weighting.covariance import effective_size, moments, scale_of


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
        at = np.flatnonzero(design.is_case[: design.real_points] == (among == "cases"))
        by_risk = model.matrix.weights * (model.risk if among == "cases" else 1 - model.risk)
        weights[at] = (1 - share) * weights[at] + share * weights[at].sum() / by_risk.sum() * by_risk
    return np.asarray(weights / weights.sum())
