"""Writes the sample files from simulated rows, with whichever release of Elsewhere is on the path.

    PYTHONPATH=<a checkout of the release>/src python tests/formats/write_samples.py <an empty folder>

Commit c356daa wrote those in samples/. A sample stands for the files that users hold, so it is never written again:
when a format gets a new version, add that version's sample beside the old one.
"""

import os
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

import elsewhere as ew
from elsewhere.summaries.terms import Band, Flag, Hinge, Level, Logit, Missing, Product, Square, Value


def command(line):
    subprocess.run([sys.executable, "-m", "elsewhere", *line.split()], check=True, stdout=subprocess.DEVNULL)


def patients(size, mean_age, seed):
    """`p_lr` is a logistic model, and `p_gbm` a sum of steps and interactions, as boosted trees give."""
    rng = np.random.default_rng(seed)
    age, bmi = rng.normal(mean_age, 12, size).round(), rng.normal(27, 4, size).round(1)
    female, dialysis, measured = (rng.random(size) < share for share in (0.5, 0.02, 0.9))
    smoking = rng.choice(["never", "former", "current"], size, p=[0.5, 0.3, 0.2])
    smoker, obese = smoking == "current", measured & (bmi >= 30)
    linear = -1.2 + 0.05 * (age - 60) - 0.4 * female + 0.7 * smoker + dialysis
    steps = -2 + 0.8 * (age >= 55) + 0.7 * (age >= 70) + 0.9 * (smoker & ~female) + 0.8 * (obese & (age >= 55))
    for cut in range(30, 90, 4):
        steps += 0.05 * (age >= cut) - 0.03 * ((age >= cut) & female) + 0.02 * (measured & (bmi >= cut / 2)) - 0.03
    y = rng.random(size) < 1 / (1 + np.exp(-(linear + steps) / 2))
    columns = {"y": y, "age": age, "female": female, "bmi": np.where(measured, bmi, np.nan), "smoking": smoking}
    risks = {name: (1 / (1 + np.exp(-odds))).round(5) for name, odds in (("p_lr", linear), ("p_gbm", steps))}
    rows = pl.DataFrame(columns | {"dialysis": dialysis} | risks).fill_nan(None)
    return rows.cast(dict.fromkeys(["y", "age", "female", "dialysis"], pl.Int64))


def write_requests_and_answers(internal, site):
    every_kind = [
        Flag("female", negated=True),
        Level("smoking", "former"),
        Band("age", 40, 65, "both"),
        Missing("bmi"),
        Value("bmi"),
        Square("age", 60),
        Hinge("age", 70),
        Logit("p_lr"),
        Product((Flag("female"), Band("age", low=65))),
    ]
    roles = {"outcome": "y", "predictions": ["p_lr", "p_gbm"]}
    request = ew.request(internal, **roles, subgroups={"female": None}, budget=40)
    request.save("request-1.json")
    ew.summarize(site, request, site="Leeds").save("summary-2.json")

    # A printed query cannot serve subgroups, so it has a request of its own.
    ew.request(internal, **roles, terms=every_kind, budget=40).save("query-request.json")
    command("summarize --table site --request query-request.json --show-sql --dialect duckdb -o query.sql")
    site.write_csv("site.csv")
    duckdb.sql("CREATE TABLE site AS FROM 'site.csv'")
    duckdb.sql(Path("query.sql").read_text(encoding="utf-8")).write_csv("query-result-1.csv")
    command("summarize query-result-1.csv --request query-request.json --site Leeds -o query-summary.json")


def main():
    os.chdir(sys.argv[1])
    internal, site = patients(600, 58, seed=1), patients(900, 63, seed=2)
    internal = internal.with_columns(notes=pl.format("visit {}", pl.int_range(pl.len())))  # It draws a finding.
    internal.drop("notes").write_csv("internal.csv")
    write_requests_and_answers(internal, site)
    for scratch in ("query.sql", "site.csv"):
        Path(scratch).unlink()


if __name__ == "__main__":
    main()
