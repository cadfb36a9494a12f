"""Scores recalibration, planned sample sizes and the choice of policy on multi-site studies, real or simulated.

python -m benchmarks.accuracy.planning [FOLDER ...]
"""

import argparse
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

import elsewhere as ew
from benchmarks.accuracy import simulated
from benchmarks.accuracy.arms import ARMS
from benchmarks.accuracy.scoring import Trial, trials
from benchmarks.accuracy.studies import Site, Study, read_studies, with_draws
from elsewhere.display import progress, text_table
from elsewhere.metrics.recalibration_plan import BOTH, INTERCEPT, NONE

METRICS = ("auroc", "calibration_in_the_large", "calibration_slope", "brier", "log_loss", "net_benefit")
THRESHOLD_FACTORS = (0.25, 0.5, 1, 2, 4)  # Of the internal odds, at which the choice is scored.
BANDS = (0.025, 0.2, 0.5, 0.8, 0.975, 1.0)  # The upper ends of bands of the chance that the model is not best.
SIMULATED_POPULATION = 100_000
TOLERANCE = 0.12  # By which a validation's width may differ from the planned one.
Row = dict[str, object]


@dataclass(frozen=True)
class Case:
    """One model at one site, with its estimate."""

    study: Study
    site: Site
    model: str
    estimate: ew.Estimate

    @cached_property
    def recalibrated(self) -> pl.DataFrame:
        return self.estimate.recalibrated(model=self.model)

    def validated(self, site: Site, correction: ew.Recalibration | None = None, metrics=METRICS) -> dict[str, Row]:
        """Each metric on the site's rows, after any correction."""
        predictions = site.rows[self.model] if correction is None else correction.apply(site.rows[self.model])
        result = ew.evaluate(
            site.rows.select(*self.study.outcome_columns, *filter(None, [site.weights])),
            **self.study.roles,
            predictions={self.model: predictions},
            weights=site.weights,
            metrics=metrics,
            thresholds=self.study.threshold if "net_benefit" in metrics else (),
        )
        return {row["metric"]: row for row in result.table().iter_rows(named=True)}


def cases_of(trial: Trial) -> Iterator[Case]:
    """Those that are not refused."""
    study, sites = trial.study, {site.name: site for site in trial.study.sites}
    for models, summaries in trial.answers:
        for summary in summaries:
            options = {"metrics": METRICS, "thresholds": study.threshold, "method": trial.arm.method}
            estimate = ew.estimate(study.internal, summary, **study.naming(models), **options)
            answered = estimate.table().filter(pl.col("verdict") != "refused")["model"].unique(maintain_order=True)
            yield from (Case(study, sites[summary.site], model, estimate) for model in answered)


def recalibration_scores(case: Case) -> Iterator[Row]:
    """Errors in standard errors of a validation on the summarised rows. The truth is those rows or, for a site that
    was drawn from a population, that population."""
    table = case.recalibrated
    if table.is_empty():
        return
    correction = ew.Recalibration(*table["after"][:2])
    own_before, own_after = before, after = case.validated(case.site), case.validated(case.site, correction)
    if population := case.site.population:
        before, after = case.validated(population), case.validated(population, correction)
    for row in table.filter(pl.col("metric").is_in(METRICS)).iter_rows(named=True):
        name = row["metric"]
        was, now = before[name]["estimate"], after[name]["estimate"]
        if None in (row["after_lower"], was, now) or not own_after[name]["standard_error"]:
            continue
        yield {
            "truth": "population" if case.site.population else "rows",
            "metric": name,
            "before": (row["before"] - was) / (own_before[name]["standard_error"] or np.nan),
            "apparent": (row["apparent"] - now) / own_after[name]["standard_error"],
            "after": (row["after"] - now) / own_after[name]["standard_error"],
            "before_covered": row["before_lower"] <= was <= row["before_upper"],
            "after_covered": row["after_lower"] <= now <= row["after_upper"],
            "change_covered": row["change_lower"] - 1e-9 <= now - was <= row["change_upper"] + 1e-9,
        }


def advice_scores(case: Case) -> Iterator[Row]:
    """What each correction does to the log loss in the population, summed over as many patients as the site has."""
    try:
        corrections = {INTERCEPT: case.estimate.recalibration(model=case.model, slope=False), NONE: None}
        corrections[BOTH] = case.estimate.recalibration(model=case.model)
    except ew.DataError:
        return
    losses = {
        name: case.validated(case.site.population, correction, ["log_loss"])["log_loss"]["estimate"]
        for name, correction in corrections.items()
    }
    changes = {name: (loss - losses[NONE]) * len(case.site.rows) for name, loss in losses.items()}
    advised = case.recalibrated["advised"][0]
    yield {"advised": advised, INTERCEPT: changes[INTERCEPT], BOTH: changes[BOTH], "as advised": changes[advised]}


def size_scores(case: Case, validations: int) -> Iterator[Row]:
    """The median width in validations of the planned size, drawn from the site's rows, over the planned width."""
    rows = case.site.rows.select(*case.study.outcome_columns, case.model)
    rng = np.random.default_rng(0)
    for plan in case.estimate.sample_size(model=case.model).drop_nulls("patients").iter_rows(named=True):
        name, widths = plan["metric"], []
        for _ in range(validations):
            drawn = Site("validation", rows[rng.integers(len(rows), size=plan["patients"])])
            found = case.validated(drawn, metrics=[name])[name]
            widths.append(np.nan if found["lower"] is None else found["upper"] - found["lower"])
        yield {"metric": name, "patients": plan["patients"], "ratio": float(np.nanmedian(widths)) / plan["width"]}


def choice_scores(case: Case) -> Iterator[Row]:
    """The chance that the model is not best in the population that the site was drawn from, and whether it is not."""
    odds = np.array(THRESHOLD_FACTORS) * case.study.threshold / (1 - case.study.threshold)
    thresholds = odds / (1 + odds)
    population = ew.evaluate(case.site.population.rows, **case.study.naming([case.model]), metrics="observed_risk")
    truths = population.decision_curve(thresholds).iter_rows(named=True)
    found = case.estimate.choices(model=case.model, thresholds=thresholds)
    for row, truth in zip(found.iter_rows(named=True), truths, strict=True):
        gains = {"over_none": truth["net_benefit"], "over_all": truth["net_benefit"] - truth["treat_all"]}
        covered = {
            f"{name}_covered": row[f"{name}_lower"] - 1e-9 <= gain <= row[f"{name}_upper"] + 1e-9
            for name, gain in gains.items()
        }
        yield {"chance": row["chance_not_best"], "not_best": min(gains.values()) < 1e-9, **covered}


def tables(cases: Iterable[Case], validations: int) -> dict[str, pl.DataFrame]:
    """Each table under its title."""
    corrected, advised, sized, chosen = [], [], [], []
    for case in cases:
        outcome = {"outcome": "censored" if case.study.is_censored else "binary"}
        corrected += (outcome | row for row in recalibration_scores(case))
        if case.site.population:
            advised += advice_scores(case)
            chosen += choice_scores(case)
        elif validations:
            sized += (outcome | row for row in size_scores(case, validations))

    found, by = {}, ("outcome", "metric")
    errors, ratio = pl.col("before", "apparent", "after").fill_nan(None), pl.col("ratio")
    if rows := [row for row in corrected if row["truth"] == "rows"]:
        title = "Recalibration: the mean absolute error against each site's rows, in standard errors"
        found[title] = pl.DataFrame(rows).group_by(by).agg(pl.len(), errors.abs().mean()).sort(by)
    if rows := [row for row in corrected if row["truth"] == "population"]:
        title = "Recalibration: the bias, in standard errors, and the coverage, against the populations of small sites"
        found[title] = (
            pl.DataFrame(rows).group_by(by).agg(pl.len(), errors.mean(), pl.col("^.*_covered$").mean()).sort(by)
        )
    if advised:
        title = "Advice: the mean change in those populations' log loss, times the site's size, under each correction"
        found[title] = pl.DataFrame(advised).group_by("advised").agg(pl.len(), pl.all().mean()).sort("advised")
    if sized:
        figures = {"median": ratio.median(), "least": ratio.min(), "most": ratio.max()}
        within = ((ratio - 1).abs() <= TOLERANCE).mean()
        title = "Sample size: the width in validations of the planned size, over the planned width"
        found[title] = pl.DataFrame(sized).group_by(by).agg(pl.len(), **figures, within=within).sort(by)
    if chosen:
        bands = pl.Series("up_to", BANDS).gather(np.searchsorted(BANDS, [row["chance"] for row in chosen]))
        title = "Choice: the chance that the model is not best, and how often it was not, in those populations"
        found[title] = pl.DataFrame(chosen).group_by(bands).agg(pl.len(), pl.all().mean()).sort("chance")
    return found


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy.planning", description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", type=Path, help="laid out as docs/accuracy.md says; default: simulated")
    parser.add_argument("--arm", choices=["tailored", "table1", "unsplit"], default="tailored", help="what is asked")
    parser.add_argument("--repeats", type=int, default=50, help="simulated sites of each kind, without a folder")
    parser.add_argument("--draws", type=int, default=12, help="small samples from each study's two largest sites")
    parser.add_argument("--validations", type=int, default=20, help="of each planned size")
    args = parser.parse_args(arguments)
    if min(args.draws, args.validations, args.repeats) < 0:
        parser.error("Give --draws, --validations and --repeats from 0.")
    try:
        studies = [with_draws(study, args.draws) for folder in args.folders for study in read_studies(folder)]
        studies = studies or list(simulated.censored(args.repeats, population=SIMULATED_POPULATION))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # Notices about columns are for a site's analyst.
            cases = (case for each in trials(progress(studies, "Studies"), [ARMS[args.arm]]) for case in cases_of(each))
            for title, table in tables(cases, args.validations).items():
                print(f"{title}:\n{text_table(table)}\n")
    except ew.ElsewhereError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
