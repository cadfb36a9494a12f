"""Reading patient rows and OHDSI exports, beside what polars or SciPy takes for the bare data. All are simulated."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

import elsewhere as ew
from benchmarks.generators import HORIZON, features, followed, frame, mixed, predicted
from benchmarks.harness import Comparison, measure
from elsewhere.data.load import as_cohort
from elsewhere.published.ohdsi.read import read_export

EXPORT_TARGET = "at most 5 times"


def rows(scale: float) -> Iterator[Comparison]:
    with TemporaryDirectory() as scratch:
        yield from _patient_rows(Path(scratch), max(int(500_000 * scale), 1000))
        yield from summarizing(Path(scratch), max(int(2_000_000 * scale), 5000))
        yield from _exports(Path(scratch), max(int(100_000 * scale), 1000))


def _features(data: object, **keywords: object) -> object:
    cohort = as_cohort(data, outcome="y", predictions="p", **keywords)
    return cohort.matrix(cohort.names)


def _patient_rows(folder: Path, size: int) -> Iterator[Comparison]:
    rng = np.random.default_rng(0)
    flags = {f"x{place}": (rng.random(size) < 0.05).astype(np.int8) for place in range(100)}
    roles = {"y": (rng.random(size) < 0.02).astype(np.int8), "p": rng.random(size).round(6)}
    wide, shape = pl.DataFrame(flags | roles), f"{size:,} x 100"
    for library, table in (("polars", wide), ("pandas", pd.DataFrame(flags | roles))):
        bare = measure(lambda: sparse.csc_array(wide.drop("y", "p").to_numpy(), dtype=float))
        yield Comparison(f"{library} frame to matrix, {shape}", measure(partial(_features, table)), "SciPy", bare)

    clean, untidy = folder / "clean.csv", folder / "untidy.csv"
    wide.write_csv(clean)
    text = wide.write_csv(separator=";", decimal_comma=True)
    untidy.write_bytes(f"Zürich\n\n{text}".encode("cp1252"))
    bare = measure(lambda: pl.read_csv(clean))
    for name, path in (("clean CSV", clean), ("Windows-1252 CSV with decimal commas", untidy)):
        ours = measure(partial(as_cohort, path, outcome="y", predictions="p"))
        yield Comparison(f"{name}, {shape}", ours, "polars, clean", bare)

    long = folder / "long.parquet"
    lines = wide.drop("y", "p").with_row_index("row").unpivot(index="row", variable_name="feature")
    lines.filter(pl.col("value") > 0).write_parquet(long)
    ours = measure(partial(_features, pl.DataFrame(roles).with_row_index("row"), long_features=long))
    yield Comparison(f"long file to matrix, {shape}", ours, "polars' load", measure(lambda: pl.read_parquet(long)))


def summarizing(folder: Path, size: int) -> Iterator[Comparison]:
    binary, censored = {"outcome": "y"}, {"outcome": "status", "time": "time", "horizon": HORIZON}
    numbers = partial(frame, width=30, dense=True)
    sites = {
        "100 flags": (partial(frame, width=100), binary),
        "30 numbers": (numbers, binary),
        "30 numbers, censored": (lambda size, seed: followed(numbers(size, seed=seed), seed), censored),
        "40 mixed features": (mixed, binary),
    }
    for columns, (simulate, roles) in sites.items():
        path, internal = folder / "site.parquet", simulate(20_000, seed=1)
        names = features(internal)
        kept = [*names, *(roles[role] for role in ("outcome", "time") if role in roles)]
        simulate(size, seed=0).select(kept).write_parquet(path)
        designs = {"Table 1": ("table1", None), "tailored": ("tailored", "p")}
        if simulate is mixed:
            internal = predicted(internal)
            designs |= {"tailored": ("tailored", "logistic"), "a boosted model's copy": ("tailored", "boosted")}
        scan = measure(partial(pl.read_parquet, path))
        for label, (design, model) in designs.items():
            request = ew.request(internal, **roles, predictions=model, features=names, design=design)
            work = f"`summarize` from Parquet, {label}, {size:,} rows by {columns}"
            target = "at most twice" if design == "table1" else "at most 3 times"
            yield Comparison(work, measure(partial(ew.summarize, path, request)), "polars reads it", scan, target)


def _exports(folder: Path, size: int) -> Iterator[Comparison]:
    rng = np.random.default_rng(0)
    people, cases = 1_000_000, 20_000
    ids = (rng.choice(40_000_000, size, replace=False) + 1) * 1000 + 210
    names = [f"condition_era group during day -365 through 0 days relative to index: Condition {id}" for id in ids]
    summary = {"performance_id": 1, "covariate_id": ids, "covariate_name": names}
    for group, count in (("with_outcome", cases), ("with_no_outcome", people - cases)):
        having = rng.integers(1, count // 10, size)
        mean = having / count
        columns = {"count": having, "mean": mean, "st_dev": np.sqrt(mean * (1 - mean))}
        summary |= {f"{group}_covariate_{name}": values for name, values in columns.items()}
    counts = rng.integers(5, cases // 2, size)
    share = counts / people
    common = {"database_id": "a", "setting_id": "2" * 26, "target_cohort_id": 1, "outcome_cohort_id": 0}
    counted = {"covariate_id": ids, "sum_value": counts}
    named = {"covariate_id": ids, "covariate_name": names}
    exports = {
        "PatientLevelPrediction": {"covariate_summary": summary},
        "Characterization": {
            "covariates": common | {"cohort_type": "Target"} | counted | {"average_value": share},
            "covariate_ref": {"database_id": "a", "setting_id": "2" * 26} | named,
            "cohort_counts": common | {"cohort_type": "Target", "row_count": people},
        },
        "CohortDiagnostics": {
            "temporal_covariate_value": counted
            | {"covariate_id": ids - 6, "cohort_id": 1, "time_id": 1, "mean": share.round(4)}
            | {"sd": np.sqrt(share * (1 - share)).round(4), "database_id": "a"},
            "temporal_covariate_ref": named | {"covariate_id": ids - 6, "analysis_id": 204, "concept_id": ids // 1000},
            "temporal_time_ref": {"time_id": 1, "start_day": -365, "end_day": 0},
            "cohort_count": {"cohort_id": 1, "cohort_entries": people},
        },
    }
    for tool, tables in exports.items():
        (folder / tool).mkdir()
        paths = [folder / tool / f"{name}.csv" for name in tables]
        for path, columns in zip(paths, tables.values(), strict=True):
            pl.DataFrame(columns).write_csv(path)
        bare = measure(lambda paths=paths: [pl.read_csv(path) for path in paths], repeats=7)
        ours = measure(partial(read_export, folder / tool), repeats=7)
        yield Comparison(f"{tool} export, {size:,} rows", ours, "polars' load", bare, EXPORT_TARGET)
