"""The terms of a tailored request: the distribution of each model's score, and its interactions with the features.

Nearly every metric depends on the rows only through the distribution of the prediction among cases and non-cases.
Smooth thresholds on a score trace that distribution without counting anyone, so none of them has to be hidden.
"""

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.requests.features import FEW_VALUES, Feature
from elsewhere.summaries.term_values import Evaluator
from elsewhere.summaries.terms import Band, Product, Risk, Term, factors_of
from elsewhere.weighting.logistic import expit

STEPS = 9  # Smooth thresholds on each score, at evenly spaced quantiles.
STEPS_PER_GAP = 1.5  # A step's width is the gap to its neighbours over this.
STEPS_PER_DEVIATION = 10  # No step is narrower than the score's standard deviation over this.
TAILS = np.array([0.002, 0.998])  # The quantiles of two more steps, each a standard deviation wide.
LEAST_DEVIATION = 1e-3  # Log odds.
SCORE_LIMIT = 30  # Log odds. It keeps the risks from all being exactly 0 or 1.
FEW_SCORES = 24  # With no more values than this, the means of a score's steps could be solved for the count of each.
QUARTILES = np.array([0.25, 0.5, 0.75])
INTERACTION_SLOPE = 2.5  # Of the step that features are multiplied by, per standard deviation of the score.
INTERACTION_MARGIN = 0.5  # How many of that step's widths from its centre a row must be to count as on one side.
FEWEST_ON_A_SIDE = 20
INTERACTION_LEVELS = 3  # A text feature's commonest levels.


def _quantiles(score: Floats, shares: Floats) -> Floats:
    """Of the score in a population with as many likely cases as likely non-cases."""
    ordered = np.sort(score)
    risk = expit(np.clip(ordered, -SCORE_LIMIT, SCORE_LIMIT))
    mass = np.cumsum(risk / risk.sum() + (1 - risk) / (1 - risk).sum()) / 2
    return np.interp(shares, mass, ordered)


def _step(name: str, centre: float, width: float) -> Risk:
    slope = float(f"{1 / width:.2g}")
    return Risk(name, round(float(centre), max(1, 2 + int(np.log10(slope)))), slope)


def has_many_values(score: Floats) -> bool:
    return len(np.unique(score.round(3))) > FEW_SCORES


def distribution_terms(name: str, score: Floats) -> list[Term]:
    """The risk and its square, which give calibration in the large and the Brier score, then steps along the score."""
    places = _quantiles(score, (np.arange(STEPS) + 0.5) / STEPS)
    deviation = max(float(score.std()), LEAST_DEVIATION)
    widths = np.maximum(np.gradient(places) / STEPS_PER_GAP, deviation / STEPS_PER_DEVIATION)
    steps = [_step(name, centre, width) for centre, width in zip(places, widths, strict=True)]
    tails = [_step(name, centre, deviation) for centre in _quantiles(score, TAILS)]
    return [Risk(name), Product((Risk(name), Risk(name))), *steps, *tails]


def quartile_terms(feature: Feature) -> list[Term]:
    """Thresholds, for later models that use the feature in another shape."""
    if feature.kind != "numeric" or len(feature.distinct) <= FEW_VALUES:
        return []
    return [Band(feature.name, cut) for cut in feature.cuts(QUARTILES)]


class ScoreInteractions:
    """Features among the people with a high score. A later model differs from this one by some function of the
    features, and what that does to a metric depends on where along the score it happens."""

    def __init__(self, name: str, score: Floats, calculator: Evaluator) -> None:
        width = max(float(score.std()), LEAST_DEVIATION) / INTERACTION_SLOPE
        self._high, self._calculator = _step(name, _quantiles(score, np.array([0.5]))[0], width), calculator
        side = self._high.slope * (score - self._high.centre)
        self._sides = side > INTERACTION_MARGIN, side < -INTERACTION_MARGIN

    def terms(self, feature: Feature) -> list[Term]:
        linear = feature.linear_terms()[:INTERACTION_LEVELS]
        return [Product((self._high, *factors_of(term))) for term in linear if self._on_both_sides(term)]

    def _on_both_sides(self, term: Term) -> bool:
        """Otherwise the internal rows could match the product only by distorting the feature itself."""
        present = self._calculator.vector(term) != 0
        return all(np.count_nonzero(present & side) >= FEWEST_ON_A_SIDE for side in self._sides)
