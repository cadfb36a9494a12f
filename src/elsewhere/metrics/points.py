"""Points scores, such as CURB-65, which rank patients and are not risks.

Metrics and weights are worked out on the risk scale, so each score is given a working risk that rises strictly with
it. Any such scale gives the same rank and threshold metrics. This one is a logistic fit, so that it can also stand in
for a model's predictions where weights are found. A working risk is never reported.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from elsewhere import constants
from elsewhere.arrays import Bools, Floats
from elsewhere.weighting.logistic import expit

DIGITS = 12  # Scores that agree to so many significant digits are equal, as 0.1 + 0.2 and 0.3 are.
LEAST_GAP = 1e-8  # In log odds, between two scores. It is ten times the widest gap that a `Sample` takes for a tie.
# The fit leans on log odds of 1 for each standard deviation, an AUROC near 0.75, as if it had seen so many more rows.
PRIOR_ROWS = 2.0
LEAST_SLOPE = 0.1  # In log odds for each standard deviation: an AUROC of 0.53, for a score that is no better.
NEWTON_STEPS = 50


@dataclass(frozen=True, eq=False)
class PointsScale:
    """The distinct `scores` in rising order, and their working `risks`.

    The log odds of those are `intercept + slope * score`, except where that would be extreme or make a tie.
    """

    scores: Floats
    risks: Floats
    intercept: float
    slope: float

    @classmethod
    def fit(cls, points: Floats, outcome: Bools | None, weights: Floats | None) -> "PointsScale":
        """Each argument has one entry a row."""
        scores, place = np.unique(_rounded(points), return_inverse=True)
        weights = np.ones(points.size) if weights is None or not weights.any() else weights / weights.mean()
        rows = np.bincount(place, weights).astype(float)
        cases = rows / 2 if outcome is None else np.bincount(place, weights * outcome).astype(float)
        centre = np.average(scores, weights=rows)
        spread = np.sqrt(np.average((scores - centre) ** 2, weights=rows)) or 1.0
        intercept, slope = _logistic_line((scores - centre) / spread, rows, cases)
        limit = constants.LOG_ODDS_LIMIT - 1
        log_odds = np.clip(intercept + slope * (scores - centre) / spread, -limit, limit)
        log_odds[1:] += np.cumsum(np.maximum(LEAST_GAP - np.diff(log_odds), 0))
        return cls(scores, expit(log_odds), float(intercept - slope * centre / spread), float(slope / spread))

    def working_risk(self, points: float | Floats) -> Floats:
        """That of the lowest score at or above each of `points`, or 1 where there is none."""
        place = np.searchsorted(self.scores, _rounded(np.ravel(points)))
        return np.append(self.risks, 1.0)[place].reshape(np.shape(points))

    def score(self, working_risks: Floats) -> Floats:
        """The scores that have these working risks."""
        return self.scores[np.searchsorted(self.risks, working_risks)]


def _rounded(points: Floats) -> Floats:
    rounded = pl.Series(points, dtype=pl.Float64).round_sig_figs(DIGITS).to_numpy()
    return np.asarray(rounded + 0.0)  # Adding 0 turns -0 into 0.


def _logistic_line(standardised: Floats, rows: Floats, cases: Floats) -> tuple[float, float]:
    """The intercept and the positive slope, from the weight of the `rows` and `cases` at each standardised score."""
    rate = (cases.sum() + 0.5) / (rows.sum() + 1)
    prior = np.array([np.log(rate / (1 - rate)), 1.0])
    columns = np.stack([np.ones(rows.size), standardised])
    line, penalty = prior * [1, 0], PRIOR_ROWS * rate * (1 - rate)
    for _ in range(NEWTON_STEPS):
        risk = expit(line @ columns)
        gradient = columns @ (cases - rows * risk) - penalty * (line - prior)
        information = (columns * (rows * risk * (1 - risk))) @ columns.T + penalty * np.eye(2)
        step = np.linalg.solve(information, gradient)
        line += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < 1e-10:
            break
    return (float(line[0]), float(line[1])) if line[1] > LEAST_SLOPE else (float(prior[0]), LEAST_SLOPE)
