"""The paper's two learners, on plain matrices, each tuned by cross-validation of the log loss."""

from base64 import b64decode, b64encode
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_matrix

from elsewhere.arrays import Bools, Floats, Indices, Matrix
from elsewhere.errors import needs_extra
from elsewhere.study.lasso import Lasso, log_loss
from elsewhere.weighting.logistic import expit

with needs_extra("study", "The benchmark"):
    import sklearn
    import xgboost
    from sklearn.model_selection import StratifiedKFold

VERSIONS = (sklearn.__version__, xgboost.__version__)
FOLDS = 3
# Divisors of the weakest penalty that keeps no feature. The search stops when the loss stops falling.
PENALTY_STEPS = 2.0 ** np.arange(1, 11)
NEGLIGIBLE_GAIN = 0.5  # In log likelihood, over all the held-out rows.
TREE_DEPTHS = (2, 4, 6)
MAX_TREES = 300
PATIENCE = 10  # Trees without a better loss, after which boosting stops.
LEARNING_RATE = 0.15
LEAF_PENALTY = 10  # XGBoost's lambda.


def fit_logistic(features: Matrix, outcome: Bools, seed: int) -> tuple[float, Floats]:
    """The intercept and coefficients of an L1-penalised logistic regression."""
    features = csr_matrix(features)
    folds = [(Lasso(features[fit], outcome[fit]), features[held], outcome[held]) for fit, held in _folds(outcome, seed)]
    steepest = np.abs(features.T @ (outcome - outcome.mean())).max()
    penalties = max(steepest, 1.0) / PENALTY_STEPS
    best, least = penalties[0], np.inf
    for penalty in penalties:
        loss = 0.0
        for lasso, held_features, held_outcome in folds:
            intercept, coefficients = lasso.fit(penalty)
            loss += log_loss(held_features @ coefficients + intercept, held_outcome)
        if loss > least - NEGLIGIBLE_GAIN:
            break
        best, least = penalty, loss
    return Lasso(features, outcome).fit(best)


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
