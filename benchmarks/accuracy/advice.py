"""Counts how often the advice is contradicted by a site's own rows or, in a simulation, by its population.

python -m benchmarks.accuracy.advice [FOLDER ...]
"""

import argparse
import sys
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import elsewhere as ew
from benchmarks.accuracy.arms import ARMS
from benchmarks.accuracy.scoring import Trial, trials
from benchmarks.accuracy.studies import Site, Study, read_studies
from elsewhere.display import progress, text_table
from elsewhere.report.advice import ACTIONS
from elsewhere.weighting.logistic import expit

THRESHOLD_FACTORS = (1, 3)  # Of the internal odds. The advice is sought at each by itself.
# For each kind of simulated site, the true log odds are an intercept plus a slope times the model's.
KINDS = {
    "calibrated": (0.0, 1.0),
    "overpredicted": (-0.9, 1.0),
    "underpredicted": (0.9, 1.0),
    "too extreme": (-0.8, 0.5),
    "unrelated": (-1.9, 0.0),
}
SIZES, INTERNAL, POPULATION = (200, 1000, 5000), 5000, 100_000
Row = dict[str, object]


def simulated(repeats: int) -> Iterator[Study]:
    """A study for each kind of site, with so many sites of each size."""
    rng = np.random.default_rng(0)

    def patients(size: int, intercept: float, slope: float, older: float = 0.3) -> pl.DataFrame:
        age, lab, smoker = rng.normal(older, 1, size), rng.normal(0, 1, size), rng.random(size) < 0.3
        log_odds = -2.5 + 0.7 * age + 0.6 * lab + 0.6 * smoker
        is_case = rng.random(size) < expit(intercept + slope * log_odds)
        return pl.DataFrame({"y": is_case.astype(int), "p": expit(log_odds), "age": age, "lab": lab, "smoker": smoker})

    features = ("age", "lab", "smoker")
    for kind, line in KINDS.items():
        everyone = Site("population", patients(POPULATION, *line))
        sites = (Site(f"{size}, {at}", patients(size, *line), everyone) for size in SIZES for at in range(repeats))
        internal = patients(INTERNAL, 0, 1, older=0)
        yield Study(kind, internal, tuple(sites), {"outcome": "y"}, ("p",), features, {"p": list(features)})


def _measured(study: Study, site: Site, predictions: object, threshold: float) -> dict[str, float]:
    """On those rows: the log loss, and the net benefit over the better of treating all and none."""
    metrics = ["log_loss", "net_benefit", "net_benefit_over_all"]
    rows = site.rows.select(study.outcome_columns)
    table = ew.evaluate(rows, **study.roles, predictions={"p": predictions}, metrics=metrics, thresholds=threshold)
    loss, *gains = table.table()["estimate"]
    return {"log_loss": loss, "gain": min(gains)}


def judged(trial: Trial) -> Iterator[Row]:
    """Each piece of advice. "use" is contradicted if the model gains nothing, "do not use" if it gains something, and
    "recalibrate" if the correction does not lower the log loss."""
    study, sites = trial.study, {site.name: site.population or site for site in trial.study.sites}
    as_it_stands = cache(lambda site, model, threshold: _measured(study, site, site.rows[model], threshold))
    for factor in THRESHOLD_FACTORS:
        threshold = round(float(expit(np.log(factor * study.threshold / (1 - study.threshold)))), 4)
        for models, summaries in trial.answers:
            for summary in summaries:
                result = ew.estimate(study.internal, summary, **study.naming(models), thresholds=threshold)
                for row in result.advice().iter_rows(named=True):
                    site, model = sites[summary.site], row["model"]
                    actual = as_it_stands(site, model, threshold)
                    wrong = {"use": actual["gain"] <= 0, "do not use": actual["gain"] > 0}.get(row["advice"])
                    if row["advice"] == "recalibrate":
                        corrected = result.recalibration(model=model, slope=None).apply(site.rows[model])
                        wrong = _measured(study, site, corrected, threshold)["log_loss"] >= actual["log_loss"]
                    where = {"arm": trial.arm.name, "study": study.name, "patients": summary.size}
                    yield where | row | {"contradicted": wrong, "harmful": actual["gain"] < 0, "gain": actual["gain"]}


def counted(rows: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """`harmful` counts the models that, as they stand, truly do worse than treating all or none."""
    table = rows.group_by(*by, "advice").agg(
        given=pl.len(),
        contradicted=pl.when(pl.col("contradicted").count() > 0).then(pl.col("contradicted").sum()),
        harmful=pl.col("harmful").sum(),
    )
    return table.sort(*by, pl.col("advice").cast(pl.Enum(ACTIONS)))


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy.advice", description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", type=Path, help="laid out as docs/accuracy.md says; default: simulated")
    parser.add_argument("--arm", choices=["tailored", "table1", "unsplit", "miscoded"], default="tailored")
    parser.add_argument("--repeats", type=int, default=10, help="simulated sites of each kind and size; default: 10")
    parser.add_argument("--out", type=Path, help="a CSV file for every piece of advice")
    args = parser.parse_args(arguments)
    if args.repeats < 1:
        parser.error("Give --repeats from 1.")
    try:
        studies = [study for folder in args.folders for study in read_studies(folder)] or list(simulated(args.repeats))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # Notices about columns are for a site's analyst.
            found = [row for trial in trials(progress(studies, "Studies"), [ARMS[args.arm]]) for row in judged(trial)]
    except ew.ElsewhereError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    rows = pl.DataFrame(found, infer_schema_length=None)
    for by in (["arm"],) if args.folders else (["study", "patients"], ["arm"]):
        print(text_table(counted(rows, by)), end="\n\n")
    if args.out:
        rows.write_csv(args.out)
    return 0


if __name__ == "__main__":
    sys.exit(main())
