"""One model's weights at one site, as the evidence for a decision and as the pilot of a validation there."""

from collections.abc import Sequence

import numpy as np

from elsewhere.estimation import censoring
from elsewhere.estimation.intervals import intervals
from elsewhere.estimation.site_weights import SiteWeights
from elsewhere.estimation.targets import Target
from elsewhere.findings.published import CASE_CONTROL
from elsewhere.metrics.evidence import Evidence, MetricFigure
from elsewhere.metrics.intervals import ROUNDING
from elsewhere.metrics.measured import Measured
from elsewhere.metrics.metric_estimate import MetricEstimate, estimate_metric
from elsewhere.metrics.planned_size import Pilot
from elsewhere.metrics.registry import Metric
from elsewhere.metrics.sample import Weighted
from elsewhere.metrics.sampling import Sampling
from elsewhere.weighting.covariance import effective_size


def site_evidence(found: SiteWeights, confidence_level: float) -> Evidence:
    """Its intervals are those for the site's patients at large."""

    def figures(metrics: Sequence[Metric]) -> list[MetricFigure]:
        measured = [metric.measure(found.weighted) for metric in metrics]
        variance, limits = intervals(found, metrics, measured, confidence_level)
        values = np.array([each.value for each in measured], dtype=float)
        by_chance = variance.site_sample + variance.internal_sample + variance.statistics
        columns = np.column_stack([values, np.sqrt(variance.about_population), limits[:, :2], np.sqrt(by_chance)])
        return [MetricFigure(*row) for row in columns.tolist()]

    target = found.site.target
    fewest = fewest_in_class(target) if knows_rate(target) else 0.0
    return Evidence(found.weighted, figures, confidence_level, _effective_patients(target), fewest, target.split)


def site_pilot(found: SiteWeights, followed_like: Weighted | None = None) -> Pilot:
    """The validation that the site's summarised rows would give, with their survey weights and censoring.

    Where the site says nothing of its censoring, its patients are taken to be `followed_like` other rows.
    """
    target, weighted = found.site.target, found.weighted
    effective_patients = _effective_patients(target)
    patients, seen = target.size or effective_patients, 1.0  # The share of the cases that are seen before censoring.
    if (sizes := target.effective_size) and target.is_censored:
        seen = target.share_of_one / float(target.person_share[1])
        patients = target.size or sizes.all
    elif followed_like is not None:
        assert followed_like.censoring is not None
        cases = followed_like.sample.ordered_outcome
        seen = float(followed_like.censoring.shares @ cases) / followed_like.prevalence

    def estimate(metric: Metric) -> MetricEstimate:
        measured = metric.measure(weighted)
        if measured.value is None:
            return MetricEstimate(metric, None, reason=measured.reason)
        error = _sampling_variance(found, measured) ** 0.5
        if followed_like is not None:
            error *= _censoring_effect(metric, followed_like) ** 0.5
        size = measured.share * effective_patients if error < ROUNDING else None
        return MetricEstimate(metric, measured.value, error, size, stakes=measured.stakes)

    fewest = fewest_in_class(target) * (1.0 if followed_like is None else seen)
    return Pilot(weighted, estimate, patients, patients * weighted.prevalence * seen, fewest)


def gives_rate(target: Target) -> bool:
    """Whether the site gave an outcome rate, and not as cases beside a sample of controls."""
    return target.outcome_rate is not None and all(finding.code != CASE_CONTROL.code for finding in target.findings)


def knows_rate(target: Target) -> bool:
    """Whether it also did not hide that rate as a small count."""
    rate = target.outcome_rate if gives_rate(target) else None
    return rate is not None and (rate.low == rate.high or 0 < rate.low <= rate.high < 1)


def _effective_patients(target: Target) -> float:
    return 1 / float(target.person_share @ [1 - target.rate, target.rate])


def fewest_in_class(target: Target) -> float:
    """The effective number of patients in the site's smaller class."""
    if not 0 < target.rate < 1:
        return 0.0
    return float(np.min([1 - target.rate, target.rate] / target.person_share))


def _sampling_variance(found: SiteWeights, measured: Measured) -> float:
    """Of a metric over samples like the site's."""
    target, weights, is_case = found.site.target, found.weights, found.weighted.sample.outcome
    influence = measured.influence()
    influence -= weights @ influence
    if not target.is_censored:
        return float((weights * target.person_share[is_case.astype(np.intp)]) @ influence**2)
    of_everyone = measured.mean_slope * (found.predictions - weights @ found.predictions)
    return float(censoring.site_variance(target, weights, is_case, influence[:, None], of_everyone[:, None])[0])


def _censoring_effect(metric: Metric, rows: Weighted) -> float:
    """The factor by which censoring multiplies a metric's variance in these rows."""
    sampling, influence = Sampling.ordered(rows), metric.measure(rows).ordered_influence()
    size = sampling.size if sampling.weights is None else effective_size(sampling.weights)
    uncensored = float(np.average(influence**2, weights=rows.ordered_weights)) / size
    error = estimate_metric(metric, rows, sampling).standard_error
    return max(error**2 / uncensored, 1.0) if error and uncensored else 1.0
