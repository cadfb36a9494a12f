"""The main job: performance at other sites, from their summaries."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from elsewhere.data.cohort import Cohort
from elsewhere.data.load import as_cohort
from elsewhere.display import progress
from elsewhere.errors import DataError, UsageError, check_choice
from elsewhere.estimation.assessment import Assessment, Settings, assess
from elsewhere.estimation.fitting import Fitter, Method
from elsewhere.estimation.paper import DEFAULT_RESAMPLES
from elsewhere.estimation.population import Population
from elsewhere.estimation.result import Estimate
from elsewhere.estimation.targets import Site, assumptions, gather, prepare, size_findings
from elsewhere.files import PathLike
from elsewhere.findings import Finding, is_refusal
from elsewhere.metrics.intervals import critical_value
from elsewhere.metrics.registry import select_metrics
from elsewhere.summaries.term_values import Evaluator

FEWEST_IN_CLASS = 5


def estimate(
    data: object,
    summaries: object,
    *,
    outcome: Any = None,
    predictions: Any = None,
    method: Method = "auto",
    drop: Iterable[str] = (),
    metrics: str | Iterable[str] | None = None,
    thresholds: float | Iterable[float] = (),
    confidence_level: float = 0.95,
    resamples: int | None = None,
    rng: int | np.random.Generator | None = None,
    event: object = None,
    weights: Any = None,
    long_features: PathLike | None = None,
) -> Estimate:
    """Each model's performance at each site, by reweighting the rows of `data` to match the site's statistics.

    `summaries` is a summary or a file of statistics, several of them, or a mapping from site names to them. `drop`
    names columns or statistics to leave unmatched. The `method` "exact" matches every statistic or refuses, and
    "paper" is the published pipeline; only that one draws random numbers, from `rng`, for its `resamples`.
    The rows must not be those that the models were trained on.
    """
    check_choice("method", method, ("auto", "exact", "paper"))
    critical_value(confidence_level)
    if resamples is not None and (method != "paper" or resamples < 0):
        raise UsageError("Only the method 'paper' takes resamples, 0 or more. The others' intervals need none.")
    if isinstance(rng, int) and rng < 0:
        raise UsageError(f"The seed is {rng}. Give a whole number from 0.")
    seed = int(rng.integers(2**32)) if isinstance(rng, np.random.Generator) else rng or 0
    count = (DEFAULT_RESAMPLES if resamples is None else resamples) if method == "paper" else 0
    settings = Settings(method, tuple(select_metrics(metrics, thresholds)), confidence_level, count, seed)
    given = gather(summaries)
    cohort = as_cohort(
        data, outcome=outcome, predictions=predictions, weights=weights, event=event, long_features=long_features
    )
    if not cohort.predictions:
        raise UsageError("No model is named. Pass predictions= (--prediction on the command line).")
    if not _has_both_classes(cohort):
        raise DataError(
            f"{cohort.source} has fewer than {FEWEST_IN_CLASS} cases or non-cases. Check the outcome, or use more rows."
        )
    sites = prepare(given, cohort, drop or ())
    populations = {None: Population(Fitter(cohort, method), settings.metrics)} | _subgroups(sites, cohort, settings)
    targets = [(site, target) for site in sites for target in (site.whole, *site.subgroups.values())]
    assessments: list[Assessment] = []
    findings: list[Finding] = []
    for site, target in progress(targets, "Estimating"):
        if target.subgroup not in populations:
            message = "The internal rows have too few cases or non-cases in this subgroup to estimate from."
            findings.append(Finding("subgroup_empty", "caution", message, site=target.site, subgroup=target.subgroup))
            continue
        shared = [*site.findings, *(() if is_refusal(site.findings) else assumptions(target))]
        findings += (replace(finding, site=target.site) for finding in shared if target is site.whole)
        if not is_refusal(shared):
            sized = list(size_findings(target))
            findings += (replace(finding, site=target.site) for finding in sized)
            shared += sized
        for model in cohort.predictions:
            found = assess(populations[target.subgroup].fitter, target, model, settings, shared)
            own = found.findings[len(shared) :]
            findings += (replace(finding, site=target.site, subgroup=target.subgroup) for finding in own)
            assessments.append(found)
    unique = tuple(dict.fromkeys([*cohort.findings, *findings]))
    return Estimate(settings, tuple(site.summary for site in sites), unique, tuple(assessments), populations)


def _has_both_classes(cohort: Cohort) -> bool:
    outcome = cohort.outcome if cohort.weights is None else cohort.outcome[cohort.weights > 0]
    return FEWEST_IN_CLASS <= int(np.count_nonzero(outcome)) <= len(outcome) - FEWEST_IN_CLASS


def _subgroups(sites: list[Site], cohort: Cohort, settings: Settings) -> dict[str | None, Population]:
    conditions = dict.fromkeys(condition for site in sites for condition in site.subgroups)
    cohorts = {str(condition): cohort.take(Evaluator(cohort, {}).vector(condition)) for condition in conditions}
    return {
        name: Population(Fitter(part, settings.method), settings.metrics)
        for name, part in cohorts.items()
        if _has_both_classes(part)
    }
