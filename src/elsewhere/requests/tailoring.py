"""The terms of a tailored request: the shape of each model's score, and how the features lean within it.

Nearly every metric depends on the rows only through the distribution of the prediction among cases and non-cases.
Smooth thresholds on a score trace that distribution without counting anyone, so none of them has to be hidden.
"""

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.requests.features import FEW_VALUES, Feature
from elsewhere.summaries.term_values import Evaluator
from elsewhere.summaries.terms import Band, Product, Risk, Term, factors_of
from elsewhere.weighting.logistic import expit

STEPS = 9
FEWEST_ON_A_SIDE = 20
FEW_SCORES = 24  # With no more values than this, the means of a score's steps could be solved for the count of each.
CUTS = np.array([0.25, 0.5, 0.75])


def _quantiles(score: Floats, shares: Floats) -> Floats:
    """Of the score in a population with as many likely cases as likely non-cases."""
    rising = np.sort(score)
    risk = expit(np.clip(rising, -30, 30))
    mass = np.cumsum(risk / risk.sum() + (1 - risk) / (1 - risk).sum()) / 2
    return np.interp(shares, mass, rising)


def _step(name: str, centre: float, width: float) -> Risk:
    slope = float(f"{1 / width:.2g}")
    return Risk(name, round(float(centre), max(1, 2 + int(np.log10(slope)))), slope)


def has_shape(score: Floats) -> bool:
    return len(np.unique(score.round(3))) > FEW_SCORES


def shape_terms(name: str, score: Floats) -> list[Term]:
    """The risk and its square, which give calibration in the large and the Brier score, then steps along the score."""
    places = _quantiles(score, (np.arange(STEPS) + 0.5) / STEPS)
    spread = max(float(score.std()), 1e-3)
    widths = np.maximum(np.gradient(places) / 1.5, spread / 10)
    steps = [_step(name, centre, width) for centre, width in zip(places, widths, strict=True)]
    tails = [_step(name, centre, spread) for centre in _quantiles(score, np.array([0.002, 0.998]))]
    return [Risk(name), Product((Risk(name), Risk(name))), *steps, *tails]


def bend_terms(feature: Feature) -> list[Term]:
    """Thresholds, for later models that use the feature in another shape."""
    if feature.kind != "numeric" or len(feature.distinct) <= FEW_VALUES:
        return []
    return [Band(feature.name, cut) for cut in feature.cuts(CUTS)]


class Leaning:
    """Features among the people with a high score. A later model differs from this one by some function of the
    features, and what that does to a metric depends on where along the score it happens."""

    def __init__(self, name: str, score: Floats, evaluator: Evaluator) -> None:
        self._high = _step(name, _quantiles(score, np.array([0.5]))[0], max(float(score.std()), 1e-3) / 2.5)
        side, self._evaluator = self._high.slope * (score - self._high.centre), evaluator
        self._sides = side > 0.5, side < -0.5

    def terms(self, feature: Feature) -> list[Term]:
        return [Product((self._high, *factors_of(t))) for t in feature.linear_terms()[:3] if self._on_both_sides(t)]

    def _on_both_sides(self, term: Term) -> bool:
        """Otherwise the internal rows could match the product only by distorting the feature itself."""
        present = self._evaluator.vector(term) != 0
        return all(np.count_nonzero(present & side) >= FEWEST_ON_A_SIDE for side in self._sides)
