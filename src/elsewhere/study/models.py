"""The paper's four prediction models, and the features of each that a site is asked about."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.data.cohort import Cohort
from elsewhere.study import learners
from elsewhere.study.encoding import Input, encode, plan_inputs
from elsewhere.weighting.logistic import expit

TEST_SHARE = 0.25
IMPORTANT_COEFFICIENT = 0.1  # The paper's threshold, on inputs that run from 0 to 1.
IMPORTANT_BY_GAIN = 30


@dataclass(frozen=True)
class Model:
    """A logistic regression, or XGBoost if it has `trees`, or else the `failure` that prevented either.

    `importance` holds the absolute coefficient or the share of the gain of each feature in use, the largest first.
    """

    inputs: tuple[Input, ...] = ()
    intercept: float = 0.0
    coefficients: tuple[float, ...] = ()
    trees: str | None = None
    importance: dict[str, float] = field(default_factory=dict)
    failure: str | None = None

    def predict(self, cohort: Cohort) -> Floats:
        matrix = encode(cohort, self.inputs)
        if self.trees:
            return learners.predict_trees(self.trees, matrix)
        return expit(matrix @ np.array(self.coefficients) + self.intercept)

    @property
    def important(self) -> list[str]:
        """The features that pass the paper's rule, or the strongest one if none does."""
        ranked = list(self.importance)
        if self.trees:
            return ranked[:IMPORTANT_BY_GAIN]
        return [name for name in ranked if self.importance[name] >= IMPORTANT_COEFFICIENT] or ranked[:1]


def fit_model(training: Cohort, features: Sequence[str], *, trees: bool, seed: int) -> Model:
    cases = int(training.outcome.sum())
    if min(cases, training.size - cases) < learners.FOLDS:
        return Model(failure=f"The training rows have fewer than {learners.FOLDS} cases or non-cases.")
    inputs = plan_inputs(training, features)
    if not inputs:
        return Model(failure="No feature varies in the training rows.")
    matrix = encode(training, inputs)
    if trees:
        booster, weights = learners.fit_trees(matrix, training.outcome, seed)
    else:
        intercept, weights = learners.fit_logistic(matrix, training.outcome, seed)
    used = np.flatnonzero(weights)
    if not len(used):
        return Model(failure="The model kept no feature, so it predicts the same risk for everyone.")
    totals: dict[str, float] = defaultdict(float)
    for place in used:
        totals[inputs[place].term.column] += abs(float(weights[place]))
    importance = dict(sorted(totals.items(), key=lambda item: -item[1]))
    if trees:
        return Model(inputs, trees=booster, importance=importance)
    return Model(tuple(inputs[place] for place in used), intercept, tuple(weights[used].tolist()), None, importance)


def generator(seed: int, *names: object) -> np.random.Generator:
    """Random numbers that depend on the piece of work, and not on where or when it runs."""
    return np.random.default_rng([seed, *(zlib.crc32(str(name).encode()) for name in names)])


def stratified_sample(outcome: Bools, share: float, rng: np.random.Generator) -> Indices:
    """That share of the rows, with the same proportion of cases."""
    cases, others = np.flatnonzero(outcome), np.flatnonzero(~outcome)
    wanted = round(share * len(cases))
    rest = min(round(share * len(outcome)) - wanted, len(others))
    return np.sort(np.concatenate([rng.permutation(cases)[:wanted], rng.permutation(others)[:rest]]))


def held_out(outcome: Bools, rng: np.random.Generator) -> Bools:
    """The test rows of the stratified split."""
    test = np.zeros(len(outcome), bool)
    test[stratified_sample(outcome, TEST_SHARE, rng)] = True
    return test
