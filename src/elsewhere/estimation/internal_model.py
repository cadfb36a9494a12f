"""One model as the internal rows show it: its calibration, its copy, and the features that it depends on."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from elsewhere import constants
from elsewhere.arrays import Floats, Indices
from elsewhere.estimation.term_matrix import TermMatrix, filled_with_means
from elsewhere.metrics.calibration import fit_line
from elsewhere.metrics.measured import Undefined
from elsewhere.metrics.sample import Sample
from elsewhere.metrics.smooth import fit_curve
from elsewhere.outcomes import CLASSES, Among
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Band, Score, Value
from elsewhere.weighting.covariance import Covariance, moments, scale_of
from elsewhere.weighting.logistic import expit, logit
from elsewhere.weighting.sampling import evenly, ordered


@dataclass(frozen=True)
class Copy:
    """A score beside a model. `unexplained` is the share of the variance of the model's log odds that the score leaves
    in the internal rows. It is measured on them, since the predictions may have changed since the request."""

    name: str
    score: Score
    unexplained: float

    @property
    def optimism(self) -> float:
        """The score's own, or less if these rows are not all among those that it was fitted to."""
        if self.score.fidelity is None:
            return self.score.optimism
        return min(self.score.optimism, max((1 - self.score.fidelity) / (self.unexplained + 1e-300), 1.0))

    @property
    def fidelity(self) -> float:
        """The share that it is expected to explain in new rows."""
        return max(1 - self.optimism * self.unexplained, 0.0)

    @property
    def is_poor(self) -> bool:
        """Whether it follows the model loosely, or left so much even in its own rows that a feature seems absent."""
        left_in_own_rows = (1 - self.fidelity) / (self.score.optimism or 1)
        return self.fidelity < constants.MIN_FIDELITY or left_in_own_rows > constants.NOISE_FLOOR

    @property
    def is_of_another_model(self) -> bool:
        """Whether it leaves far more unexplained than the request expected."""
        if self.score.fidelity is None:
            return False
        return self.unexplained > constants.CHANGED_MODEL * (1 - self.score.fidelity) + constants.LEAST_UNEXPLAINED


class InternalModel:
    """One model's predictions on the internal rows, and the subsample of them that regressions use.

    The subsample is even along the predictions in each class. `expansion` is how many rows each of its rows stands
    for, and 0 for the others. `rising` has each class's subsample, by rising prediction.
    """

    def __init__(self, matrix: TermMatrix, name: str) -> None:
        self.matrix, self.name, self.predictions = matrix, name, matrix.cohort.predictions[name]
        self.scale = matrix.cohort.scales[name]
        self.expansion = np.zeros(matrix.cohort.size)
        self.rising: dict[Among, Indices] = {}
        for among in CLASSES:
            rows = np.flatnonzero(matrix.cohort.classes.members(among))
            chosen = self.rising[among] = self._evenly(rows)
            self.expansion[chosen] = len(rows) / len(chosen)

    def _evenly(self, rows: Indices) -> Indices:
        matrix = self.matrix
        count = max(constants.SUBSAMPLE_ROWS, constants.SUBSAMPLE_ROWS_PER_TERM * len(matrix.terms))
        if len(rows) <= count:
            return rows[np.argsort(self.predictions[rows])]
        rising = ordered(self.predictions[rows], lambda: matrix.fingerprints[rows])
        return rows[evenly(rising, count)]

    @cached_property
    def risk(self) -> Floats:
        """The predictions, recalibrated on the internal rows: by an intercept, then a line, then a smooth curve. Each
        fit is to labels that lie between the outcomes and the fit before, so few cases move it little."""
        rows, weights, _ = self.subsample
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

    @cached_property
    def subsample(self) -> tuple[Indices, Floats, Floats]:
        """The subsample's rows, their weights, which sum to 1, and their centred log odds."""
        rows = np.flatnonzero(self.expansion)
        weights = (self.expansion * self.matrix.weights)[rows]
        weights /= weights.sum()
        log_odds = logit(self.predictions[rows], constants.LOG_ODDS_LIMIT)
        return rows, weights, log_odds - weights @ log_odds

    @cached_property
    def spread(self) -> float:
        """The standard deviation of the log odds."""
        _, weights, log_odds = self.subsample
        return float(np.sqrt(weights @ log_odds**2))

    @cached_property
    def copy(self) -> Copy | None:
        """The score of the model's own name or, for a model that has been renamed, one that is all but exact."""
        if self.name in self.matrix.score_values:
            return self._compared_with(self.name)
        others = map(self._compared_with, self.matrix.score_values)
        return next((copy for copy in others if copy.unexplained < constants.LEAST_UNEXPLAINED), None)

    def _compared_with(self, score: str) -> Copy:
        """By a regression of the log odds on the score, so that the score's scale does not count."""
        rows, weights, log_odds = self.subsample
        values = np.clip(self.matrix.score_values[score][rows], -constants.LOG_ODDS_LIMIT, constants.LOG_ODDS_LIMIT)
        values -= weights @ values
        residuals = log_odds - values * (weights @ (values * log_odds)) / (weights @ values**2 + 1e-300)
        return Copy(score, self.matrix.scores[score], float(weights @ residuals**2) / (self.spread**2 + 1e-18))

    def effect(self, column: str) -> float:
        """The standard deviation that a column gives the log odds, by their regression on the terms of all columns."""
        covariance, coefficients, columns = self._regression
        at = np.flatnonzero(columns == column)
        own = Covariance(covariance.columns.select(at), covariance.weights, covariance.scale[at])
        return float(np.sqrt(covariance.weights @ own.predict(coefficients[at]) ** 2)) if len(at) else 0.0

    @cached_property
    def _regression(self) -> tuple[Covariance, Floats, NDArray[np.str_]]:
        """Its covariance, its standardised coefficients, and each term's column."""
        matrix, (rows, weights, log_odds) = self.matrix, self.subsample
        terms = [term for term in matrix.terms if len(term.columns) == 1 and not term.scores]
        # A site may have withheld a number's mean, and given only its bands.
        terms = list(dict.fromkeys([*terms, *(Value(term.column) for term in terms if isinstance(term, Band))]))
        values = filled_with_means(TermCalculator(matrix.cohort.take(rows), {}).values(terms), weights)
        covariance = Covariance(values, weights, scale_of(moments(values, weights)[1]))
        ridge = np.full(len(terms), constants.REGRESSION_RIDGE)
        coefficients = covariance.solve(covariance.against(log_odds), ridge, tolerance=1e-3)
        return covariance, coefficients, np.array([term.columns[0] for term in terms], dtype=str)
