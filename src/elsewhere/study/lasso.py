"""Logistic regression with an L1 penalty on all but the intercept.

No fast solver of it is in every version of scikit-learn that we support: 1.10 retires liblinear, and earlier ones lack
its successor. So SciPy minimises it. Each coefficient is the difference of two parts that cannot be negative, which
makes the penalty linear and leaves the coefficients that are not needed at exactly 0.
"""

import numpy as np
from scipy.optimize import Bounds, minimize

from elsewhere.arrays import Bools, Floats, Matrix
from elsewhere.weighting.logistic import expit

TOLERANCE = 0.01  # The largest gradient that may remain, in standard errors of a coefficient.
MAX_ITERATIONS = 2000


def log_loss(log_odds: Floats, outcome: Bools) -> float:
    """Summed over the rows."""
    return float(np.logaddexp(0, np.where(outcome, -log_odds, log_odds)).sum())


class Lasso:
    """`features` is sparse, with a row for each `outcome`. Each fit starts from the one before."""

    def __init__(self, features: Matrix, outcome: Bools) -> None:
        self._features, self._outcome = features, outcome
        rate, size = (outcome.sum() + 0.5) / (len(outcome) + 1), len(outcome)
        # The solver works on centred columns, in units of about one standard error, where it needs few steps.
        self._means = np.asarray(features.mean(axis=0)).ravel()
        variances = np.asarray(features.power(2).mean(axis=0)).ravel() - self._means**2
        self._units = 1 / np.sqrt(size * rate * (1 - rate) * np.append(1, np.maximum(variances, 1 / size)))
        self._point = np.zeros(1 + 2 * features.shape[1])
        self._point[0] = np.log(rate / (1 - rate)) / self._units[0]

    def fit(self, penalty: float) -> tuple[float, Floats]:
        """The intercept and coefficients that minimise the summed log loss plus `penalty` times their absolute sum."""
        costs = np.r_[0, np.tile(penalty * self._units[1:], 2)]

        def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
            intercept, coefficients = self._model(point)
            log_odds = self._features @ coefficients + intercept
            residuals = expit(log_odds) - self._outcome
            slopes = (self._features.T @ residuals - self._means * residuals.sum()) * self._units[1:]
            gradient = np.r_[residuals.sum() * self._units[0], slopes, -slopes]
            return log_loss(log_odds, self._outcome) + float((costs * point).sum()), gradient + costs

        bounds = Bounds(np.r_[-np.inf, np.zeros(len(costs) - 1)], np.inf)
        options = {"gtol": TOLERANCE, "ftol": 0, "maxiter": MAX_ITERATIONS}
        self._point = minimize(
            loss_and_gradient, self._point, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x
        return self._model(self._point)

    def _model(self, point: Floats) -> tuple[float, Floats]:
        """`point` holds the centred intercept, the positive parts and the negative parts."""
        positive, negative = np.split(point[1:], 2)
        coefficients = (positive - negative) * self._units[1:]
        return float(point[0] * self._units[0] - (self._means * coefficients).sum()), coefficients
