"""Error and coverage on simulated sites where events are scarce: python -m benchmarks.accuracy [REPEATS]"""

import sys

import numpy as np
import polars as pl

import elsewhere as ew
from benchmarks.generators import features, frame
from elsewhere.display import text_table
from elsewhere.metrics.registry import PAPER_METRICS

RATE, SITE_ROWS = 0.005, 100_000
ARMS = (
    ("auto", "table1", 2000),
    ("auto", "table1", 8000),
    ("auto", "tailored", 2000),
    ("auto", "tailored", 8000),
    ("paper", "table1", 8000),
    ("paper", "table1", 32_000),
)


def cases(repeats):
    for seed in range(repeats):
        # Each width is another world, of flags or of numbers.
        world = {"width": 8 + seed % 13, "dense": bool(seed % 2), "rate": RATE}
        site = frame(SITE_ROWS, **world, shift=1, seed=10_000 + seed)
        truth = ew.evaluate(site, outcome="y", predictions="p", metrics=PAPER_METRICS).table()
        for method, design, size in ARMS:
            internal, table = frame(size, **world, seed=seed), truth.select("metric", estimate=None)
            roles = {"outcome": "y", "predictions": "p"}
            if internal["y"].sum() >= 5:
                summary = ew.summarize(site, ew.request(internal, **roles, features=features(internal), design=design))
                options = {"resamples": 0} if method == "paper" else {}
                table = ew.estimate(internal, summary, **roles, method=method, metrics=PAPER_METRICS, **options).table()
            for row, actual in zip(table.iter_rows(named=True), truth["estimate"], strict=True):
                answered, bounded = row["estimate"] is not None, row.get("sample_lower") is not None
                yield {
                    "method": method,
                    "design": design,
                    "rows": size,
                    "metric": row["metric"],
                    "error": abs(row["estimate"] - actual) if answered else None,
                    "covered": float(row["sample_lower"] <= actual <= row["sample_upper"]) if bounded else np.nan,
                }


def main():
    rows = pl.DataFrame(list(cases(int(sys.argv[1]) if sys.argv[1:] else 200)), infer_schema_length=None).fill_nan(None)
    auroc = pl.col("error").filter(pl.col("metric") == "auroc")
    table = rows.group_by("method", "design", "rows", maintain_order=True).agg(
        answered=auroc.is_not_null().mean(),
        auroc_error=auroc.mean(),
        **{f"{name} coverage": pl.col("covered").filter(pl.col("metric") == name).mean() for name in PAPER_METRICS},
    )
    print(f"Simulated, with an outcome rate of about {RATE:.1%}. Errors are means over the answered cases.")
    print(text_table(table))


if __name__ == "__main__":
    main()
