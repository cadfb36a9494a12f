"""The benchmark's experiments, which set a model's estimated performance beside the true one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from elsewhere.arrays import Floats
from elsewhere.data.cohort import Cohort
from elsewhere.errors import ElsewhereError
from elsewhere.estimation.estimate import estimate
from elsewhere.metrics.registry import PAPER_METRICS, select_metrics
from elsewhere.metrics.sample import Sample
from elsewhere.requests.design import request
from elsewhere.study.design import Study
from elsewhere.study.models import Model, generator, stratified_sample
from elsewhere.study.settings import Experiment, Method, ModelName
from elsewhere.study.training import split
from elsewhere.summaries.dictionary import Dictionary
from elsewhere.summaries.disclosure import DEFAULT_MIN_CELL
from elsewhere.summaries.summarize import summarize
from elsewhere.summaries.summary import Summary

Row: TypeAlias = dict[str, Any]

MEASURED = (*PAPER_METRICS, "scaled_brier_observed")
KEYS = ("internal_source", "external_source", "outcome", "model", "method", "metric")
CONDITIONS = {"feature_set": pl.String, "sampled": pl.String, "size": pl.Int64, "sampling": pl.String}
SCHEMA = {
    **dict.fromkeys(KEYS, pl.String),
    **CONDITIONS,
    **dict.fromkeys(("internal", "external", "estimate", "lower", "upper"), pl.Float64),
    **dict.fromkeys(("verdict", "reason"), pl.String),
}
# Each design of request, and the methods that answer it. The paper's sites hid no small counts.
DESIGNS: dict[Literal["table1", "tailored"], tuple[Method, ...]] = {
    "table1": ("paper", "auto_table1"),
    "tailored": ("auto_tailored",),
}
MIN_CELL = {"table1": 0, "tailored": DEFAULT_MIN_CELL}
MAX_UNRELATED = 64
PREDICTION = "benchmarked model"
FAILURES = (ElsewhereError, ArithmeticError, np.linalg.LinAlgError)


@dataclass(frozen=True)
class Task:
    experiment: Experiment | Literal["main"]
    source: str
    outcome: str
    model: ModelName


@dataclass(frozen=True)
class ExternalSample:
    """The rows to be summarised, the true figures, and the columns that name this site in the results."""

    cohort: Cohort
    truth: Mapping[str, float | None]
    labels: Row


def plan_tasks(study: Study) -> list[Task]:
    """In order of outcome, so that a worker can keep one outcome's cohorts at a time."""
    tasks = []
    for outcome, source, model in product(study.outcomes, study.internal, study.models):
        tasks.append(Task("main", source, outcome, model))
        if "feature_sets" in study.experiments and model != "xgboost" and study.methods != DESIGNS["tailored"]:
            tasks.append(Task("feature_sets", source, outcome, model))
    if "sample_sizes" in study.experiments:
        model = "lr_large" if "lr_large" in study.models else study.models[-1]
        # The longest tasks go first, so that no core is left alone with one at the end.
        tasks[:0] = [Task("sample_sizes", study.sample_pair[0], outcome, model) for outcome in study.outcomes]
    return tasks


def run_task(study: Study, task: Task, model: Model) -> pl.DataFrame:
    experiment = {"main": _main, "feature_sets": _feature_sets, "sample_sizes": _sample_sizes}[task.experiment]
    labels = {"internal_source": task.source, "outcome": task.outcome, "model": task.model}
    return pl.DataFrame([row | labels for row in experiment(study, task, model)], SCHEMA)


def _main(study: Study, task: Task, model: Model) -> Iterator[Row]:
    internal = _predicted(split(study, task.source, task.outcome)[1], model)
    yield from _compare_methods(internal, _sites(study, task, model), model, model.important, study.methods, study.seed)


def _feature_sets(study: Study, task: Task, model: Model) -> Iterator[Row]:
    """The important features are those of the main experiment, which is not repeated here."""
    sets: dict[str, Sequence[str]] = {"all": list(model.importance)}
    if "medium" not in study.feature_sets:
        important = set(model.important)
        sets["unrelated"] = [name for name in study.feature_sets["large"] if name not in important][:MAX_UNRELATED]
    elif task.model != "lr_medium":
        sets["unrelated"] = study.feature_sets["medium"]
    internal, sites = _predicted(split(study, task.source, task.outcome)[1], model), _sites(study, task, model)
    methods = [method for method in study.methods if method in DESIGNS["table1"]]
    for name, features in sets.items():
        if features or model.failure:
            rows = _compare_methods(internal, sites, model, features, methods, study.seed)
            yield from (row | {"feature_set": name} for row in rows)


def _sample_sizes(study: Study, task: Task, model: Model) -> Iterator[Row]:
    """Each side is sampled in turn, with the other left whole. The truth is always that of the whole external side."""
    other = study.sample_pair[1]
    internal = study.sources[task.source].new_patients(task.outcome) or split(study, task.source, task.outcome)[1]
    external = study.sources[other].new_patients(task.outcome) or study.sources[other].cohort(task.outcome)
    internal, whole = _predicted(internal, model), _site(external, model, other)

    def samples(side: str, cohort: Cohort) -> Iterator[tuple[Cohort, Row]]:
        for size, sampling in product(study.sample_sizes, ("simple", "stratified")):
            if size <= cohort.size:
                rng = generator(study.seed, task.outcome, side, size, sampling)
                strata = cohort.outcome if sampling == "stratified" else np.zeros(cohort.size, bool)
                rows = stratified_sample(strata, size / cohort.size, rng)
                yield cohort.take(rows), {"sampled": side, "size": size, "sampling": sampling}

    for sample, labels in samples("internal", internal):
        rows = _compare_methods(sample, [whole], model, model.important, study.methods, study.seed)
        yield from (row | labels for row in rows)
    sites = [
        ExternalSample(sample, whole.truth, whole.labels | labels) for sample, labels in samples("external", external)
    ]
    yield from _compare_methods(internal, sites, model, model.important, study.methods, study.seed)


def _predicted(cohort: Cohort, model: Model) -> Cohort:
    if model.failure or not cohort.size:
        return cohort
    return cohort.with_roles(predictions={PREDICTION: model.predict(cohort)})


def _sites(study: Study, task: Task, model: Model) -> list[ExternalSample]:
    others = (name for name in study.sources if name != task.source)
    return [_site(study.sources[name].cohort(task.outcome), model, name) for name in others]


def _site(cohort: Cohort, model: Model, name: str) -> ExternalSample:
    return ExternalSample(cohort, _performance(_predicted(cohort, model)), {"external_source": name})


def _performance(cohort: Cohort) -> dict[str, float | None]:
    prediction: Floats | None = cohort.predictions.get(PREDICTION)
    if prediction is None:
        return dict.fromkeys(MEASURED)
    weighted = Sample(cohort.outcome, prediction).weighted(None)
    return {metric.name: metric.measure(weighted).value for metric in select_metrics(MEASURED)}


def _compare_methods(
    internal: Cohort,
    sites: Sequence[ExternalSample],
    model: Model,
    features: Sequence[str],
    methods: Sequence[Method],
    seed: int,
) -> Iterator[Row]:
    """A row for each site, method and metric. Only a site's summary reaches the estimator."""
    own = _performance(internal)
    for design, answering in DESIGNS.items():
        if not (chosen := [method for method in answering if method in methods]):
            continue
        summaries, failures = _summaries(internal, sites, model, features, design)
        for method in chosen:
            answers = _estimates(internal, summaries, method, seed)
            for (place, site), metric in product(enumerate(sites), MEASURED):
                row = answers.get((str(place), metric)) or _failed(failures[place])
                if site.truth[metric] is None and not row["reason"]:
                    row["reason"] = "The true figure is undefined: the site has no cases, or only cases."
                figures = {"internal": own[metric], "external": site.truth[metric]}
                yield row | site.labels | figures | {"method": method, "metric": metric}


def _summaries(
    internal: Cohort,
    sites: Sequence[ExternalSample],
    model: Model,
    features: Sequence[str],
    design: Literal["table1", "tailored"],
) -> tuple[list[Summary], dict[int, str]]:
    """The summaries that could be made, named by their place in `sites`, and the reasons for the rest."""
    if model.failure:
        return [], dict.fromkeys(range(len(sites)), model.failure)
    try:
        if design == "table1":
            asked = request(internal, features=list(features), design=design)
        else:
            asked = request(internal, features=list(model.importance), importance=model.importance)
    except FAILURES as error:
        return [], dict.fromkeys(range(len(sites)), str(error))
    asked = replace(asked, dictionary=Dictionary())  # No analyst is there to read notices of odd columns.
    summaries, failures = [], {}
    for place, site in enumerate(sites):
        try:
            summaries.append(summarize(site.cohort, asked, min_cell=MIN_CELL[design], site=str(place)))
        except FAILURES as error:
            failures[place] = str(error)
    return summaries, failures


def _estimates(internal: Cohort, summaries: Sequence[Summary], method: Method, seed: int) -> dict[tuple[str, str], Row]:
    if not summaries:
        return {}
    options: dict[str, Any] = {"method": "paper", "resamples": 0} if method == "paper" else {}
    try:
        result = estimate(internal, summaries, metrics=MEASURED, rng=seed, **options)
    except FAILURES as error:
        if len(summaries) == 1:
            return {(summaries[0].site, metric): _failed(str(error)) for metric in MEASURED}
        return {key: row for one in summaries for key, row in _estimates(internal, [one], method, seed).items()}
    answers = {}
    for row in result.table().iter_rows(named=True):
        reason = None
        if row["estimate"] is None:
            refusals = (f for f in result.findings if f.severity == "refusal" and f.site in (None, row["site"]))
            reason = next((f"{f.code}: {f.message}" for f in refusals), "The metric is undefined on the weighted rows.")
        # The truth here is the figure on the site's own rows, which the sample interval bounds.
        kept = {
            "estimate": row["estimate"],
            "lower": row["sample_lower"],
            "upper": row["sample_upper"],
            "verdict": row["verdict"],
        }
        answers[row["site"], row["metric"]] = kept | {"reason": reason}
    return answers


def _failed(reason: str) -> Row:
    return {"verdict": "failed", "reason": reason}
