"""The paper's two learners, on plain matrices, each tuned by cross-validation of the log loss."""

import threading
from base64 import b64decode, b64encode
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_matrix

from elsewhere.arrays import Bools, Floats, Indices, Matrix
from elsewhere.errors import needs_extra
from elsewhere.weighting.logistic import expit

with needs_extra("study", "The benchmark"):
    import sklearn
    import xgboost
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold

VERSIONS = (sklearn.__version__, xgboost.__version__)
FOLDS = 3
# Multiples of the weakest inverse penalty that keeps no feature. The search stops when the loss stops falling.
PENALTY_STEPS = 2.0 ** np.arange(1, 11)
NEGLIGIBLE_GAIN = 0.5  # In log likelihood, over all the held-out rows.
TREE_DEPTHS = (2, 4, 6)
MAX_TREES = 300
PATIENCE = 10  # Trees without a better loss, after which boosting stops.
LEARNING_RATE = 0.15
LEAF_PENALTY = 10  # XGBoost's lambda.

# liblinear draws from one generator per process, so two threads would make each other's fits unrepeatable.
_liblinear = threading.Lock()


def fit_logistic(features: Matrix, outcome: Bools, seed: int) -> tuple[float, Floats]:
    """The intercept and coefficients of an L1-penalised logistic regression."""
    # liblinear takes only 32-bit indices, which this constructor chooses wherever they suffice.
    features = csr_matrix((features.data, features.indices, features.indptr), shape=features.shape)
    folds = [(features[fit], outcome[fit], features[held], outcome[held]) for fit, held in _folds(outcome, seed)]
    steepest = np.abs(features.T @ (outcome - outcome.mean())).max()
    candidates = PENALTY_STEPS / max(steepest, 1.0)
    best, least = candidates[0], np.inf
    for inverse_penalty in candidates:
        loss = 0.0
        for fit_features, fit_outcome, held_features, held_outcome in folds:
            intercept, coefficients = _lasso(fit_features, fit_outcome, inverse_penalty, seed)
            odds = held_features @ coefficients + intercept
            loss += np.logaddexp(0, np.where(held_outcome, -odds, odds)).sum()
        if loss > least - NEGLIGIBLE_GAIN:
            break
        best, least = inverse_penalty, loss
    return _lasso(features, outcome, best, seed)


def _lasso(features: Matrix, outcome: Bools, inverse_penalty: float, seed: int) -> tuple[float, Floats]:
    # liblinear penalises the intercept too, which the scaling makes negligible.
    learner = LogisticRegression(
        l1_ratio=1, C=inverse_penalty, solver="liblinear", intercept_scaling=100, max_iter=1000, random_state=seed
    )
    with _liblinear:
        learner.fit(features, outcome)
    return float(learner.intercept_[0]), learner.coef_[0]


def fit_trees(features: Matrix, outcome: Bools, seed: int) -> tuple[str, Floats]:
    """An XGBoost model as text, and each column's share of its total gain."""
    rows = xgboost.DMatrix(csr_matrix(features), label=outcome, nthread=1)
    folds = [(rows.slice(fit), rows.slice(held)) for fit, held in _folds(outcome, seed)]
    settings = {
        "objective": "binary:logistic",
        "eta": LEARNING_RATE,
        "lambda": LEAF_PENALTY,
        "nthread": 1,
        "seed": seed,
    }
    least, best_depth, best_trees = np.inf, TREE_DEPTHS[0], 1
    for depth in TREE_DEPTHS:
        boosters = [xgboost.Booster({**settings, "max_depth": depth}, fold) for fold in folds]
        losses: list[float] = []
        while len(losses) < MAX_TREES and (not losses or len(losses) - np.argmin(losses) <= PATIENCE):
            for booster, (fit, _) in zip(boosters, folds, strict=True):
                booster.update(fit, len(losses))
            losses.append(sum(float(b.eval(held).split(":")[-1]) for b, (_, held) in zip(boosters, folds, strict=True)))
        if min(losses) >= least:
            break
        least, best_depth, best_trees = min(losses), depth, 1 + int(np.argmin(losses))
    booster = xgboost.train({**settings, "max_depth": best_depth}, rows, best_trees)
    scores = booster.get_score(importance_type="total_gain")
    gains = np.array([scores.get(f"f{column}", 0.0) for column in range(features.shape[1])])
    return b64encode(booster.save_raw()).decode(), gains / (gains.sum() or 1)


def predict_trees(trees: str, features: Matrix) -> Floats:
    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(b64decode(trees)))
    odds = booster.inplace_predict(csr_matrix(features), predict_type="margin")
    return expit(odds.astype(np.float64))


def _folds(outcome: Bools, seed: int) -> Iterator[tuple[Indices, Indices]]:
    yield from StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(outcome, outcome)
