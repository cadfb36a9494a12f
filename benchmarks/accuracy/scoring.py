"""Estimates beside the truth. Only a site's summary reaches `estimate`; its rows serve for a real validation."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

import elsewhere as ew
from benchmarks.accuracy.arms import Arm
from benchmarks.accuracy.studies import Site, Study
from elsewhere import constants
from elsewhere.metrics.registry import PAPER_METRICS, POINTS_METRICS

METRICS = (*PAPER_METRICS, "scaled_brier_observed", "calibration_slope", "average_precision")
METRICS += ("sensitivity", "net_benefit")
DIFFERENCE = "auroc_difference"  # Between the first two models.
KEYS = ["site", "model", "metric"]
ESTIMATED = dict.fromkeys([*KEYS, "verdict"], pl.String)
ESTIMATED |= dict.fromkeys(["estimate", "lower", "upper", "sample_lower", "sample_upper"], pl.Float64)

_validations: WeakKeyDictionary[Site, dict[object, pl.DataFrame]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Trial:
    """One arm on one study, up to the point of estimating, so that it can be scored under other constants.

    Each of the `answers` is some models, and the summaries of sites from which to estimate for them in one call.
    `truth` has a line for each site, model and metric.
    """

    study: Study
    arm: Arm
    answers: Sequence[tuple[Sequence[str], Sequence[ew.Summary]]]
    truth: pl.DataFrame


def trials(studies: Iterable[Study], arms: Sequence[Arm]) -> Iterator[Trial]:
    """An arm is passed over for a study that it does not suit."""
    for whole in studies:
        for arm in arms:
            study = arm.variant(whole)
            if study is None or not study.sites or (arm.name == "reference" and study.reference is None):
                continue
            if arm.rows:
                chosen = np.random.default_rng(0).permutation(len(study.internal))[: arm.rows]
                study = replace(study, internal=study.internal[chosen])
            try:
                yield Trial(study, arm, list(_answers(study, arm)), _truth(study, arm))
            except ew.ElsewhereError as error:
                raise type(error)(f"In the study {study.name!r}, for the arm {arm.name!r}: {error}") from error


def score(trial: Trial) -> pl.DataFrame:
    """The trial's `truth` with the estimates beside it. They are null where a site is refused."""
    tables = [table for models, summaries in trial.answers for table in _estimates(trial, models, summaries)]
    truth = trial.truth
    if trial.arm.name == "reference":
        tables, truth = [trial.study.reference], truth.filter(pl.col("metric").is_in(PAPER_METRICS))
    found = pl.concat([pl.DataFrame(schema=ESTIMATED), *tables], how="diagonal_relaxed").select(*ESTIMATED)
    return truth.join(found, on=KEYS, how="left", maintain_order="left")


def _measuring(study: Study, models: Sequence[str]) -> dict[str, object]:
    metrics = [name for name in METRICS if name in POINTS_METRICS or not study.in_points]
    return {**study.naming(models), "metrics": metrics, "thresholds": [study.threshold]}


def _answers(study: Study, arm: Arm) -> Iterator[tuple[Sequence[str], list[ew.Summary]]]:
    if arm.design is None or study.cases(study.internal).sum() < constants.FEWEST_INTERNAL:
        return
    for asked_for, features in _questions(study, arm):
        request = ew.request(
            study.internal.select(*study.outcome_columns, *asked_for, *study.features),
            **study.naming(asked_for),
            features=features,
            design=arm.design,
            by_outcome=arm.by_outcome,
            models=study.fitted if arm.gives_model else None,
        )
        for _, sites in groupby(study.sites, key=lambda site: site.population):
            summaries = [summary for site in sites for summary in _summary(study, site, request, arm)]
            yield study.later if arm.for_later_models else asked_for, summaries


def _questions(study: Study, arm: Arm) -> list[tuple[Sequence[str], Sequence[str] | None]]:
    """The models and the features of each request. Models with the same important features share a Table 1."""
    if arm.design == "tailored":
        return [(study.models, study.features)]
    if arm.for_later_models:
        return [(study.models, study.all_important)]
    return [(list(models), features) for features, models in groupby(study.models, key=study.important.get)]


def _summary(study: Study, site: Site, request: ew.Request, arm: Arm) -> Iterator[ew.Summary]:
    rows = site.rows.select(*study.outcome_columns, *study.features, *filter(None, [site.weights]))
    options = {"site": site.name, "min_cell": arm.min_cell, "weights": site.weights}
    if site.miscoded is None:
        yield ew.summarize(rows, request, **options)
    else:
        with suppress(ew.DataError):  # A slip that stops the site from answering counts as a refusal.
            yield ew.summarize(rows.with_columns(site.miscoded), request, **options)


def _estimates(trial: Trial, models: Sequence[str], summaries: Sequence[ew.Summary]) -> Iterator[pl.DataFrame]:
    if not summaries:
        return
    study, method = trial.study, trial.arm.method
    resamples = 0 if method == "paper" else None
    result = ew.estimate(study.internal, summaries, **_measuring(study, models), method=method, resamples=resamples)
    table = _without_thresholds(result.table()).filter(pl.col("verdict") != "refused")
    yield table
    if trial.truth.filter(metric=DIFFERENCE, site=summaries[0].site).is_empty():
        return
    for site, rows in table.filter(metric="auroc").group_by("site"):
        if set(models[:2]) <= set(rows["model"]):
            yield _difference(result.differences(*site))


def _without_thresholds(table: pl.DataFrame) -> pl.DataFrame:
    """Each study has its own threshold, so 'sensitivity@0.1' is counted as 'sensitivity'."""
    return table.with_columns(pl.col("metric").str.replace("@.*", ""))


def _difference(table: pl.DataFrame) -> pl.DataFrame:
    first = table.filter(metric="auroc").head(1)
    return first.with_columns(model=pl.lit("both"), metric=pl.lit(DIFFERENCE), estimate="difference")


def _truth(study: Study, arm: Arm) -> pl.DataFrame:
    """A real validation at each site, the figure of its population if that is known, and the internal figure."""
    models = study.later if arm.for_later_models else study.models
    is_paired = arm.design is not None and arm.method != "paper" and len(_questions(study, arm)) == 1

    def beside(table: pl.DataFrame, site: Site, name: str) -> pl.DataFrame:
        figures = _validation(study, site, models).select("model", "metric", pl.col("estimate").alias(name))
        return table.join(figures, on=["model", "metric"], how="left", maintain_order="left")

    tables = []
    for site in study.sites:
        table = _validation(study, site, models).select(
            site=pl.lit(site.name),
            model="model",
            metric="metric",
            truth="estimate",
            validation_error="standard_error",
            validation_lower="lower",
            validation_upper="upper",
            population=pl.lit(None, pl.Float64),
        )
        if site.population is not None:
            table = beside(table.drop("population"), site.population, "population")
        tables.append(table if site.population and is_paired else table.remove(metric=DIFFERENCE))
    table = pl.concat(tables).drop_nulls("truth")
    has_both_classes = study.cases(study.internal).n_unique() == 2
    table = beside(table, Site("internal", study.internal), "internal") if has_both_classes else table.clear()
    labels = {"study": study.name, "outcome": "censored" if study.is_censored else "binary", "arm": arm.name}
    return table.select(*(pl.lit(value).alias(name) for name, value in labels.items()), pl.all())


def _validation(study: Study, site: Site, models: Sequence[str]) -> pl.DataFrame:
    """It is worked out once for all the arms."""
    known, key = _validations.setdefault(site, {}), (tuple(models), study.threshold)
    if key not in known:
        rows = site.rows.select(*study.outcome_columns, *models, *filter(None, [site.weights]))
        tables = [_without_thresholds(ew.evaluate(rows, **_measuring(study, models), weights=site.weights).table())]
        if len(models) > 1:
            paired = ew.compare(rows, **study.naming(models[:2]), metrics="auroc", weights=site.weights)
            tables.append(_difference(paired.table()))
        known[key] = pl.concat(tables, how="diagonal_relaxed")
    return known[key]
