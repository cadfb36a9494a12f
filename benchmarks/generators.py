"""Simulated cohorts for timing. A site differs from the internal rows in its features and in their effects."""

from functools import cache

import numpy as np
import polars as pl
from scipy import sparse

import elsewhere as ew
from elsewhere.weighting.logistic import expit

HORIZON = 1826  # Five years, in days.


def _outcome(rng, score, rate, shift):
    centre = np.log(rate / (1 - rate)) - 0.4
    return rng.random(len(score)) < expit(centre + (1 - 0.2 * shift) * score), expit(centre + score)


def frame(size, width, *, dense=False, rate=0.02, shift=0.0, seed=0, models=1):
    """Correlated numbers, or flags that 1 to 20% of people have. `p` is a logistic model; `p1` and on are noisier."""
    world, rng = np.random.default_rng(width), np.random.default_rng(seed)
    shares, effects, lean = np.geomspace(0.01, 0.2, width), world.normal(size=width), world.normal(size=width)
    common, columns = rng.normal(size=size), {}
    frailty = np.exp(0.4 * common - 0.08)
    for at in range(width):
        if dense:
            columns[f"x{at}"] = rng.normal(0.1 * shift * lean[at], 1, size) + 0.5 * common
        else:
            columns[f"x{at}"] = (rng.random(size) < shares[at] * np.exp(0.2 * shift * lean[at]) * frailty).astype(
                np.int8
            )
    effects -= np.average(effects, weights=None if dense else shares)
    effects /= np.sqrt(effects**2 @ (np.ones(width) if dense else shares))
    score = sum(effect * column for effect, column in zip(effects, columns.values(), strict=True))
    y, p = _outcome(rng, score, rate, shift)
    others = {f"p{at}": expit(np.log(p / (1 - p)) + 0.1 * at * columns[f"x{at}"]) for at in range(1, models)}
    return pl.DataFrame({"y": y, "p": p, **others, **columns})


def followed(data, seed=0):
    """With a `time` and a `status` for a `frame`'s outcome by the horizon. About 40% are censored before it."""
    rng = np.random.default_rng([seed, 1])
    event = HORIZON * np.where(data["y"], rng.random(len(data)), 1 + rng.exponential(3, len(data)))
    censoring = rng.exponential(1.7 * HORIZON, len(data))
    return data.with_columns(time=np.minimum(event, censoring), status=(event <= censoring).astype(np.int8))


def features(data):
    return [name for name in data.columns if name.startswith("x")]


def codes(size, width, *, per_row=30, rate=0.02, shift=0.0, seed=0):
    """Sparse codes whose frequencies fall off as in claims, with more of them in some people than in others."""
    world, rng = np.random.default_rng(width), np.random.default_rng(seed)
    frequency = np.exp(0.2 * shift * world.normal(size=width)) / (np.arange(width) + 30)
    counts = rng.poisson(per_row * rng.gamma(6, 1 / 6, size))
    table = np.repeat(np.arange(width, dtype=np.int32), np.ceil(frequency / frequency.sum() * 100 * width).astype(int))
    drawn = table[rng.integers(len(table), size=counts.sum(), dtype=np.int32)]
    starts = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
    matrix = sparse.csr_array((np.ones(len(drawn)), drawn, starts), shape=(size, width))
    matrix.sum_duplicates()
    matrix.data[:] = 1
    y, p = _outcome(rng, matrix @ (world.normal(0, 0.45, width) * (world.random(width) < 0.15)), rate, shift)
    return ew.Cohort(matrix, outcome=y, predictions={"p": p}), matrix


def mixed(size, *, rate=0.05, shift=0.0, seed=0):
    """40 features as a hospital records them: 18 measurements, of which half are skewed and a third have gaps, 18
    flags, and 4 columns of text. It has the outcome and no model."""
    world, rng = np.random.default_rng(40), np.random.default_rng(seed)
    common, score, columns = rng.normal(size=size), np.zeros(size), {}
    for at in range(18):
        values = rng.normal(0.15 * shift * world.normal(), 1, size) + 0.5 * common
        score += 0.2 * world.normal() * values + 0.1 * (at < 3) * values * common
        recorded = pl.Series((np.exp(0.5 * values + 2) if at % 2 else 50 + 10 * values).round(1))
        columns[f"x{at}"] = recorded.set(pl.Series(rng.random(size) < 0.15), None) if at % 3 == 0 else recorded
    for at, share in enumerate(np.geomspace(0.02, 0.5, 18), 18):
        columns[f"x{at}"] = (rng.random(size) < share * np.exp(0.2 * shift * world.normal())).astype(np.int8)
        score += 0.35 * world.normal() * (columns[f"x{at}"] - share)
    for at, count in enumerate((3, 4, 5, 8), 36):
        shares = np.exp(world.normal(size=count) + 0.3 * shift * world.normal(size=count))
        levels, effects = rng.choice(count, size, p=shares / shares.sum()), 0.25 * world.normal(size=count)
        columns[f"x{at}"] = pl.Series([f"level {level}" for level in range(count)]).gather(levels)
        score += effects[levels] - effects.mean()
    return pl.DataFrame({"y": _outcome(rng, score, rate, shift)[0], **columns})


@cache
def _fitted_to_mixed():
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    train = mixed(50_000, seed=99)
    logistic = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
    models = {"logistic": logistic, "boosted": HistGradientBoostingClassifier(max_depth=3, random_state=0)}
    return {name: model.fit(_encoded(train), train["y"]) for name, model in models.items()}


def _encoded(data):
    text = [name for name in features(data) if data[name].dtype == pl.String]
    levels = [(pl.col(name) == f"level {level}").alias(f"{name} {level}") for name in text for level in range(1, 8)]
    return data.select(features(data)).with_columns(levels).drop(text).cast(pl.Float32).to_numpy()


def predicted(data):
    """`mixed` rows with the predictions of a `logistic` and a `boosted` model, which were fitted to other rows."""
    encoded = _encoded(data)
    return data.with_columns(
        **{name: model.predict_proba(encoded)[:, 1].astype(float) for name, model in _fitted_to_mixed().items()}
    )
