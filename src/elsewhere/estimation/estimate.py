"""The main job: performance at other sites, from their summaries."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice, product

import numpy as np

from elsewhere import constants
from elsewhere.data.cohort import Cohort
from elsewhere.data.horizon_unit import unit_findings
from elsewhere.data.load import PatientRows, as_cohort
from elsewhere.display import progress
from elsewhere.errors import DataError, UsageError, check_choice
from elsewhere.estimation.result import Estimate
from elsewhere.estimation.result_base import KEPT_SITES
from elsewhere.estimation.sampled_rows import RowSample, sample_of
from elsewhere.estimation.site_estimate import EstimateSettings, SiteEstimate, estimate_site
from elsewhere.estimation.site_weights import SiteWeights
from elsewhere.estimation.sites import Summaries, check_dropped, gather, matched_to, targets_of
from elsewhere.estimation.targets import Target
from elsewhere.estimation.term_matrix import TermMatrix
from elsewhere.estimation.weighing import METHODS, Method, weigh_sites
from elsewhere.files import PathLike
from elsewhere.findings.estimation import ROWS_SAMPLED, SUBGROUP_EMPTY
from elsewhere.inputs import Competing, Event, MetricNames, Predictions, Role, Thresholds
from elsewhere.metrics.intervals import critical_value
from elsewhere.metrics.registry import select_metrics
from elsewhere.outcomes import CLASSES
from elsewhere.requests.documenting import labelled
from elsewhere.summaries.dictionary_text import GivenDictionary
from elsewhere.summaries.summary import Summary
from elsewhere.summaries.term_values import TermCalculator


def estimate(
    data: PatientRows,
    summaries: Summaries,
    *,
    outcome: Role | None = None,
    predictions: Predictions | None = None,
    points: Predictions | None = None,
    method: str = "auto",
    drop: Iterable[str] = (),
    metrics: MetricNames | None = None,
    thresholds: Thresholds = (),
    confidence_level: float = 0.95,
    resamples: int | None = None,
    rng: int | np.random.Generator | None = None,
    event: Event | None = None,
    time: Role | None = None,
    horizon: float | None = None,
    competing: Competing | None = None,
    weights: Role | None = None,
    long_features: PathLike | None = None,
    dictionary: GivenDictionary | None = None,
) -> Estimate:
    """Estimate each model's performance at each site, by reweighting the internal rows to match the site's statistics.

    Parameters
    ----------
    data : path, data frame or Cohort
        The internal rows, with the outcome, the predictions and the features. They must not be the rows that the
        models were trained on.
    summaries : Summary or path, several of them, or a mapping from site names to them
        What each site gave: its answer to a request, a published Table 1 or an OHDSI export.
    outcome : str or array
        The outcome's column. A Cohort may bring its own, as it may its predictions and weights.
    predictions : str, list of str or mapping
        The columns of predicted risks, one for each model.
    points : str, list of str or mapping
        The columns of scores that rank patients and are not risks. They get the rank and threshold metrics.
    method : {"auto", "exact", "paper"}
        "exact" matches every statistic or refuses, and "paper" is the published pipeline.
    drop : str or list of str
        Columns or statistics to leave unmatched.
    metrics : str or list of str, optional
        Names such as "auroc" or "sensitivity@0.1", or "all".
    thresholds : float or list of float
        Risks, or points, at which to add sensitivity and the like. With both kinds of model, a threshold between 0
        and 1 is a risk and any other is in points.
    confidence_level : float
        Of the intervals.
    resamples : int, optional
        For the intervals of "paper" alone. The default is 30.
    rng : int or numpy.random.Generator, optional
        The seed of those resamples. The other methods draw no random numbers.
    event : str, number or bool, optional
        The outcome's value that marks a case, if that is not 1 or yes.
    time : str or array, optional
        For a censored outcome, each row's follow-up time. `outcome` is then the status at that time: 1 for the event
        and 0 for censored.
    horizon : float, optional
        The time by which the risks are predicted, in the unit of `time`.
    competing : list, optional
        The statuses that are competing events.
    weights : str or array, optional
        The internal rows' survey weights.
    long_features : path, optional
        More features, as lines of row, feature and value.
    dictionary : mapping, data frame or path, optional
        Each column's label and unit, as for `request`. They name the columns in the report, and help to match a
        published table's rows to them. An answer to a request brings that request's labels.

    Returns
    -------
    Estimate
        The figures with their intervals, verdicts and findings. A site that is refused has null figures.

    Examples
    --------
    >>> import elsewhere as ew
    >>> result = ew.estimate("internal.csv", "site.json", outcome="y", predictions="p_lr", metrics="auroc")
    >>> result.table().select("site", "model", "metric", "verdict").row(0)
    ('Seaview', 'p_lr', 'auroc', 'ok')
    """
    check_choice("method", method, METHODS)
    critical_value(confidence_level)
    if resamples is None:
        resamples = constants.DEFAULT_RESAMPLES if METHODS[method].resamples else 0
    elif not METHODS[method].resamples or resamples < 0:
        raise UsageError("Only the method 'paper' takes resamples, 0 or more. The others' intervals need none.")
    if isinstance(rng, int) and rng < 0:
        raise UsageError(f"The seed is {rng}. Give a whole number from 0.")
    seed = int(rng.integers(2**32)) if isinstance(rng, np.random.Generator) else rng or 0

    given = gather(summaries)
    cohort = as_cohort(
        data,
        outcome=outcome,
        predictions=predictions,
        points=points,
        weights=weights,
        event=event,
        time=time,
        horizon=horizon,
        competing=competing,
        long_features=long_features,
    )
    cohort = labelled(cohort, dictionary)
    if not cohort.predictions:
        raise UsageError(
            "No model is named. Pass predictions= or points= (--prediction or --points on the command line)."
        )
    chosen = tuple(select_metrics(metrics, thresholds, models=cohort.scales))
    settings = EstimateSettings(METHODS[method], chosen, confidence_level, resamples, seed)
    if not _has_both_classes(cohort):
        raise DataError(
            f"{cohort.source} has fewer than {constants.FEWEST_INTERNAL} cases or non-cases. Check the outcome, or use "
            "more rows."
        )
    matched = [matched_to(summary, cohort) for summary in given]
    if dictionary is not None:
        matched = [replace(summary, labels=summary.labels | cohort.labels_of) for summary in matched]
    dropped, subgroups = check_dropped(drop or (), matched), _subgroups(matched, cohort)
    cohorts = {None: cohort} | {name: rows for name, rows in subgroups.items() if _has_both_classes(rows)}
    on_unit = tuple(unit_findings(cohort))  # A horizon in the wrong unit spoils every site's estimate.
    targets = [target.noting(*on_unit) for summary in matched for target in targets_of(summary, cohorts, dropped)]

    first_sites, models = [summary.site for summary in matched[:KEPT_SITES]], list(cohort.predictions)
    found: dict[tuple[Target, str], SiteEstimate] = {}
    kept: dict[tuple[str, str], SiteWeights] = {}
    samples = _samples(cohorts, targets) if settings.method.samples_rows else {}
    all_weighed = _weigh(cohorts, samples, targets, settings.method)
    for target, weighed, on_sample in progress(all_weighed, "Estimating", len(targets) * len(models)):
        found[target, weighed.model.name] = replace(estimate_site(target, weighed, settings), is_on_sample=on_sample)
        if target.subgroup is None and target.site in first_sites:
            kept[target.site, weighed.model.name] = replace(weighed)  # A copy, without its derived arrays.

    wholes = {target.site: target for target in targets if target.subgroup is None}
    estimates = tuple(
        found[t, model].with_slips_of(found[wholes[t.site], model]) for t, model in product(targets, models)
    )
    findings = [*cohort.findings, *(finding for each in estimates for finding in each.findings)]
    for summary in matched:
        names = [str(subgroup.condition) for subgroup in summary.subgroups]
        findings += (
            SUBGROUP_EMPTY(site=summary.site, subgroup=n) for n in names if n in subgroups and n not in cohorts
        )
    if any(each.is_on_sample and each.verdict != "refused" for each in estimates):
        findings.append(ROWS_SAMPLED())
    distinct = tuple(dict.fromkeys(findings))
    return Estimate(settings, tuple(matched), distinct, estimates, cohorts, samples, kept)


def _weigh(
    cohorts: Mapping[str | None, Cohort],
    samples: Mapping[str | None, RowSample],
    targets: Sequence[Target],
    method: Method,
) -> Iterator[tuple[Target, SiteWeights, bool]]:
    """Each target's weights for each model, and whether they are on a sample of the rows.

    Successive sites that answered the same request share one matrix for each subgroup.
    """
    for subgroup, cohort in cohorts.items():
        models = list(cohort.predictions)
        within = (target for target in targets if target.subgroup == subgroup)
        for (terms, scores), group in groupby(within, key=lambda target: (target.terms, target.scores)):
            alike = tuple(group)
            need_all_rows = list(alike)
            if sample := samples.get(subgroup):
                weighed = weigh_sites(TermMatrix(sample.cohort, terms, scores), alike, models, method)
                for target in alike:
                    by_model = list(islice(weighed, len(models)))
                    if all(map(sample.is_enough_for, by_model)):
                        need_all_rows.remove(target)
                        yield from ((target, each, True) for each in by_model)
            if need_all_rows:
                weighed = weigh_sites(TermMatrix(cohort, terms, scores), need_all_rows, models, method)
                yield from ((target, next(weighed), False) for target in need_all_rows for _ in models)


def _samples(cohorts: Mapping[str | None, Cohort], targets: Sequence[Target]) -> dict[str | None, RowSample]:
    """Of the cohorts that are large enough."""
    found = {name: sample_of(rows, [t for t in targets if t.subgroup == name]) for name, rows in cohorts.items()}
    return {name: sample for name, sample in found.items() if sample}


def _has_both_classes(cohort: Cohort) -> bool:
    return all(cohort.classes.count(among) >= constants.FEWEST_INTERNAL for among in CLASSES)


def _subgroups(summaries: Sequence[Summary], cohort: Cohort) -> dict[str, Cohort]:
    """The internal rows in each subgroup that a site describes, where they have its column."""
    conditions = dict.fromkeys(subgroup.condition for summary in summaries for subgroup in summary.subgroups)
    known = (condition for condition in conditions if all(name in cohort for name in condition.columns))
    return {str(condition): cohort.take(TermCalculator(cohort, {}).vector(condition)) for condition in known}
