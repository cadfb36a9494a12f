"""The terms of a tailored request: the distribution of each model's score, and its interactions with the features.

Nearly every metric depends on the rows only through the distribution of the prediction among cases and non-cases.
Smooth thresholds on a score trace that distribution without counting anyone, so they need little rounding.
"""

from itertools import pairwise

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Bools, Floats
from elsewhere.requests.features import FEWEST_PATIENTS, Feature
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Band, Not, Product, Risk, Score, Term, factors_of
from elsewhere.weighting.logistic import expit

FEW_PREDICTIONS = 40  # Judgement. A model with no more different predictions is asked about value by value.
SHARPNESS = 50  # Theory. Widths of a step between two values. At either it is then within 1e-10 of 0 or 1.
LEAST_DEVIATION = 1e-3  # Log odds.
SCORE_LIMIT = 30  # Log odds. It keeps the risks from all being exactly 0 or 1.
QUARTILES = np.array([0.25, 0.5, 0.75])


def _quantiles(score: Floats, shares: Floats) -> Floats:
    """Of the score in a population with as many likely cases as likely non-cases."""
    ordered = np.sort(score)
    risk = expit(np.clip(ordered, -SCORE_LIMIT, SCORE_LIMIT))
    mass = np.cumsum(risk / risk.sum() + (1 - risk) / (1 - risk).sum()) / 2
    return np.interp(shares, mass, ordered)


def _step(name: str, centre: float, width: float) -> Risk:
    slope = float(f"{1 / width:.2g}")
    return Risk(name, round(float(centre), max(1, 2 + int(np.log10(slope)))), slope)


def _distinct(log_odds: Floats) -> Floats:
    """Values that differ only by rounding errors are one."""
    ordered = np.sort(log_odds)
    is_new: Bools = np.diff(ordered, prepend=-np.inf) > 1e-6 * (ordered[-1] - ordered[0])
    return ordered[is_new]


def has_few_values(log_odds: Floats) -> bool:
    """In a small sample any model has few values, but not tied ones."""
    return len(_distinct(log_odds)) <= min(FEW_PREDICTIONS, len(log_odds) / 2)


def value_terms(name: str, log_odds: Floats) -> list[Term]:
    """For a model with few values, a sharp step between each and the next. Together they count the people at each.

    Outermost values that few internal rows have are counted with their neighbours, since so few cannot stand for many.
    """
    steps = [_step(name, (low + high) / 2, (high - low) / SHARPNESS) for low, high in pairwise(_distinct(log_odds))]
    below = np.searchsorted(np.sort(log_odds), [step.centre for step in steps])
    return [
        step for step, count in zip(steps, below, strict=True) if min(count, len(log_odds) - count) >= FEWEST_PATIENTS
    ]


def item_terms(score: Score) -> list[Term]:
    """The thresholds that a points score adds up. Their counts are rounded apart from those of its values, so the two
    together give the mean score more closely than either."""
    items = (part.term.term if isinstance(part.term, Not) else part.term for part in score.parts)
    return [item for item in dict.fromkeys(items) if isinstance(item, Band)]


def distribution_terms(name: str, score: Floats) -> list[Term]:
    """The risk and its square, which give calibration in the large and the Brier score, then steps along the score."""
    places = _quantiles(score, (np.arange(constants.STEPS) + 0.5) / constants.STEPS)
    deviation = max(float(score.std()), LEAST_DEVIATION)
    widths = np.maximum(np.gradient(places) / constants.STEPS_PER_GAP, deviation / constants.STEPS_PER_DEVIATION)
    steps = [_step(name, centre, width) for centre, width in zip(places, widths, strict=True)]
    tails = [_step(name, centre, deviation) for centre in _quantiles(score, constants.TAIL_STEPS)]
    return [Risk(name), Product((Risk(name), Risk(name))), *steps, *tails]


def quartile_terms(feature: Feature) -> list[Term]:
    """Thresholds, for later models that use the feature in another shape."""
    if not feature.is_continuous:
        return []
    return [Band(feature.name, cut) for cut in feature.cuts(QUARTILES)]


class ScoreInteractions:
    """Features among the people with a high score. A later model differs from this one by some function of the
    features, and what that does to a metric depends on where along the score it happens."""

    def __init__(self, name: str, score: Floats, calculator: TermCalculator) -> None:
        width = max(float(score.std()), LEAST_DEVIATION) / constants.INTERACTION_SLOPE
        self._high, self._calculator = _step(name, _quantiles(score, np.array([0.5]))[0], width), calculator
        side = self._high.slope * (score - self._high.centre)
        self._sides = side > constants.INTERACTION_MARGIN, side < -constants.INTERACTION_MARGIN

    def terms(self, feature: Feature) -> list[Term]:
        linear = feature.linear_terms()[: constants.INTERACTION_LEVELS]
        return [Product((self._high, *factors_of(term))) for term in linear if self._on_both_sides(term)]

    def _on_both_sides(self, term: Term) -> bool:
        """Otherwise the internal rows could match the product only by distorting the feature itself."""
        present = self._calculator.vector(term) != 0
        return all(np.count_nonzero(present & side) >= constants.FEWEST_ON_A_SIDE for side in self._sides)
