"""How often the 95% intervals of `evaluate`, `compare` and `assess` hold the truth, on simulated data.

python -m benchmarks.evaluation_coverage
"""

import numpy as np
import polars as pl
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import elsewhere as ew
from elsewhere.display import text_table
from elsewhere.metrics.registry import select_metrics
from elsewhere.metrics.sample import Sample
from elsewhere.validation.designs import Bootstrap, CrossValidation, Split
from elsewhere.weighting.logistic import expit

GRID = (np.arange(200_000) + 0.5) / 200_000
COMMON = {"horizon": 1, "competing": [2], "metrics": "all", "thresholds": 0.3}
CENSORED = {"outcome": "status", "time": "time", **COMMON}
UNCENSORED = {"outcome": "uncensored_status", "time": "uncensored_time", **COMMON}


def true_values(prediction, risk, metrics):
    """Each metric in a population where rows with these predictions have these risks."""
    sample = Sample(np.repeat([True, False], risk.size), np.tile(prediction, 2))
    weighted = sample.weighted(np.concatenate([risk, 1 - risk]))
    return np.array([metric.measure(weighted).value for metric in metrics])


def covered(table, truth):
    return (table["lower"].to_numpy() <= truth + 1e-6) & (truth - 1e-6 <= table["upper"].to_numpy())


def drawn_places(size, rng, weighted):
    """Each patient's quantile of risk. If `weighted`, high risks are sampled three times as often as low ones."""
    place = rng.random(size)
    return np.sqrt(0.25 + 2 * place) - 0.5 if weighted else place


def metric_coverage(size, runs, *, weighted=False, calibrated=False):
    """By metric. Predictions have logits spread evenly from -4.5 to 1.5; about a quarter of the rows are cases."""

    def model(place):
        logits = 6 * place - 4.5
        return expit(logits), expit(logits if calibrated else 0.6 * logits - 0.3)

    metrics, rng = select_metrics("all", 0.2), np.random.default_rng(0)
    truth, hits = true_values(*model(GRID), metrics), []
    for _ in range(runs):
        place = drawn_places(size, rng, weighted)
        prediction, risk = model(place)
        rows = pl.DataFrame({"y": rng.random(size) < risk, "p": prediction, "w": 1 / (0.5 + place)})
        options = {"weights": "w" if weighted else None, "metrics": "all", "thresholds": 0.2}
        hits.append(covered(ew.evaluate(rows, outcome="y", predictions="p", **options).table(), truth))
    return dict(zip([metric.name for metric in metrics], np.mean(hits, axis=0), strict=True))


def followed_rows(size, rng, *, weighted=False, tied=False, clustered=False):
    """By the horizon, 31% have the event and 23% a competing one, but 46% are censored before anything is seen.

    `p` is an overconfident model, and `q` a noisier one. With `tied`, times are in twelfths of the horizon and `p` has
    nine values, as a points score would. With `clustered`, each patient is there twice.
    """
    place = drawn_places(size // 2 if clustered else size, rng, weighted)
    hazards = [np.ones(place.size), 0.1 * np.exp(2.7 * place), 0.2 * np.exp(place)]  # Censoring, event, competing.
    ends, logits = rng.exponential(1 / np.array(hazards)), 4 * place - 3
    cause = ends[1:].argmin(axis=0) + 1
    if tied:
        ends, logits = np.ceil(ends * 12) / 12, np.round(logits * 2) / 2
    rows = pl.DataFrame(
        {
            "time": ends.min(axis=0),
            "status": np.where(ends[0] < ends[1:].min(axis=0), 0, cause),
            "uncensored_time": ends[1:].min(axis=0),
            "uncensored_status": cause,
            "p": expit(logits),
            "q": expit(logits + rng.normal(0, 0.7, place.size)),
            "w": 1 / (0.5 + place),
        }
    ).with_row_index("patient")
    return pl.concat([rows, rows]) if clustered else rows


def figures(rows, **options):
    """Those of `p`, and then its differences from `q`. Both have the same observed risk."""
    own = ew.evaluate(rows, predictions="p", **options).table()
    differences = ew.compare(rows, predictions=["p", "q"], **options).table().remove(metric="observed_risk")
    differences = differences.with_columns(pl.col("metric") + " difference", estimate="difference")
    return pl.concat([own, differences], how="diagonal")


def censored_coverage(size, runs, population=1_000_000, *, weighted=False, tied=False, clustered=False):
    """By metric and difference. The truth is that of a large population without censoring.

    Harrell's C depends on the censoring, so its truth is that of the population with it.
    """
    rng = np.random.default_rng(0)
    everyone = followed_rows(population, rng, tied=tied)
    truth = dict(figures(everyone, **UNCENSORED)["metric", "estimate"].rows())
    harrell = figures(everyone, **CENSORED | {"metrics": "harrell_c", "thresholds": ()})
    truth |= dict(harrell["metric", "estimate"].rows())
    design = {"weights": "w" if weighted else None, "cluster": "patient" if clustered else None}
    hits = []
    for _ in range(runs):
        rows = followed_rows(size, rng, weighted=weighted, tied=tied, clustered=clustered)
        hits.append(covered(figures(rows, **CENSORED, **design), np.array(list(truth.values()))))
    return dict(zip(truth, np.mean(hits, axis=0), strict=True))


def design_coverage(design, runs, size=600):
    """For the performance, on new rows, of a logistic model of 8 features that is fitted on all rows."""
    metrics, rng = select_metrics(["auroc", "brier", "calibration_slope"]), np.random.default_rng(0)
    effects, names = np.linspace(0.7, 0, 8), [metric.name for metric in metrics]
    population, hits, errors = rng.normal(size=(50_000, 8)), [], []
    for run in range(runs):
        features = rng.normal(size=(size, 8))
        cohort = ew.Cohort(features, outcome=rng.random(size) < expit(features @ effects - 1.3))
        result = ew.assess(LogisticRegression(), cohort, design=design, metrics=names, rng=run)
        truth = true_values(result.model.predict_proba(population)[:, 1], expit(population @ effects - 1.3), metrics)
        hits.append(covered(result.table(), truth))
        errors.append(result.table()["estimate"][0] - truth[0])
    return dict(zip(names, np.mean(hits, axis=0), strict=True)) | {"auroc_bias": np.mean(errors)}


def auroc_on_noise(runs, size=100, width=300):
    """Features are screened and their number tuned: on all rows first (naive), or inside each fold (nested)."""
    rng, design, found = np.random.default_rng(0), CrossValidation(5), []
    learner, grid = make_pipeline(SelectKBest(), LogisticRegression()), {"selectkbest__k": [2, 20]}
    for _ in range(runs):
        features, outcome = rng.normal(size=(size, width)), np.arange(size) % 2
        screened = ew.Cohort(SelectKBest(k=20).fit_transform(features, outcome), outcome=outcome)
        naive = ew.select(learner, screened, grid=grid, metric="auroc").table()["validation"].max()
        nested = ew.assess(learner, ew.Cohort(features, outcome=outcome), grid=grid, design=design, metrics="auroc")
        found.append((naive, nested.table()["estimate"][0]))
    return dict(zip(["naive", "nested"], np.mean(found, axis=0), strict=True))


def print_coverage(studies):
    columns = {name: list(study.values()) for name, study in studies.items()}
    print(text_table(pl.DataFrame({"metric": list(studies["weighted"]), **columns})), flush=True)


if __name__ == "__main__":
    binary = {"200 rows": metric_coverage(200, 2000), "2,000 rows": metric_coverage(2000, 2000)}
    print_coverage(binary | {kind: metric_coverage(2000, 2000, **{kind: True}) for kind in ("weighted", "calibrated")})
    censored = {"censored, 400 rows": censored_coverage(400, 1000), "2,000 rows": censored_coverage(2000, 1000)}
    kinds = ("weighted", "tied", "clustered")
    print_coverage(censored | {kind: censored_coverage(2000, 1000, **{kind: True}) for kind in kinds})
    designs = (Split(), CrossValidation(), Bootstrap(50), Bootstrap(50, method="optimism"))
    print(text_table(pl.DataFrame([{"design": str(one), **design_coverage(one, 1000)} for one in designs])))
    print(text_table(pl.DataFrame([auroc_on_noise(50)])))
