"""Simulated sites that differ from the internal rows in one stated way."""

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

FEATURES = ["age", "lab", "pressure", "smoker", "female"]
EFFECTS = {"age": 0.8, "lab": 0.6, "pressure": 0.4, "smoker": 0.9, "female": -0.3}


def patients(size, seed, *, correlation=0.0, base=-2.5, age=(0, 1), smokers=0.3, **effects):
    """`age` is its mean and standard deviation, and `effects` replace log odds ratios."""
    rng = np.random.default_rng(seed)
    x = np.sqrt(1 - correlation) * rng.normal(size=(3, size)) + np.sqrt(correlation) * rng.normal(size=size)
    columns = {"age": age[0] + age[1] * x[0], "lab": x[1], "pressure": x[2]}
    columns |= {"smoker": (rng.random(size) < smokers).astype(int), "female": (rng.random(size) < 0.5).astype(int)}
    log_odds = base + sum(effects.get(f"{name}_effect", size) * columns[name] for name, size in EFFECTS.items())
    return pl.DataFrame({"y": (rng.random(size) < 1 / (1 + np.exp(-log_odds))).astype(int), **columns})


def fitted(training):
    """A function that adds a logistic and a boosted model's predictions to rows."""
    boosted = HistGradientBoostingClassifier(max_iter=25, learning_rate=0.25, max_depth=2, max_bins=16)
    models = {"logistic": LogisticRegression(), "boosted": boosted.set_params(early_stopping=False)}
    for model in models.values():
        model.fit(training[FEATURES].to_numpy(), training["y"].to_numpy())

    def predict(rows):
        features = rows[FEATURES].to_numpy()
        return rows.with_columns(**{name: model.predict_proba(features)[:, 1] for name, model in models.items()})

    return predict
