"""The smooth terms that are tried beside rules."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np

from elsewhere import constants
from elsewhere.requests.features import Feature
from elsewhere.summaries.terms import Clipped, Factor, Flag, Hinge, Product, Square, Term, Value

CURVED_FEATURES = 30  # Judgement. The leading numbers, which may get curves.
RAMP_QUANTILES = np.array([0.03, 0.33, 0.67, 0.97])  # Judgement. Where ramps start and end.


def open_ended_terms(features: Sequence[Feature]) -> Iterator[Term]:
    """Lines, squares, hinges and products, as in a regression. They run on beyond the internal range."""
    for feature in _curved(features):
        yield Value(feature.name)
        yield Square(feature.name, feature.centre)
        yield from (Hinge(feature.name, knot) for knot in feature.cuts(constants.HINGE_QUANTILES))
    leading = features[: constants.SMOOTH_FEATURES]
    yield from _products(
        [Flag(f.name) if f.kind == "binary" else Value(f.name) for f in leading if f.kind != "categorical"]
    )


def flat_ended_terms(features: Sequence[Feature]) -> Iterator[Term]:
    """Ramps and their products. Like a tree, they are flat beyond the internal range."""
    knots = {feature.name: feature.cuts(RAMP_QUANTILES) for feature in _curved(features)}
    for name, own in knots.items():
        yield from (Clipped(name, low, high) for low, high in pairwise(own))
    factors: list[Factor] = []
    for feature in features[: constants.SMOOTH_FEATURES]:
        if feature.kind == "binary":
            factors.append(Flag(feature.name))
        elif len(own := knots.get(feature.name, [])) > 1:
            factors.append(Clipped(feature.name, own[0], own[-1]))
    yield from _products(factors)


def _curved(features: Sequence[Feature]) -> list[Feature]:
    return [feature for feature in features if feature.is_continuous][:CURVED_FEATURES]


def _products(factors: Sequence[Factor]) -> Iterator[Term]:
    """Two flags make a rule."""
    return (Product(pair) for pair in combinations(factors, 2) if not all(isinstance(f, Flag) for f in pair))
