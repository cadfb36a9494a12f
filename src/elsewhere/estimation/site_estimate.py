"""From one model's weights at one site to its figures, their intervals, and the findings that go with them."""

from dataclasses import dataclass, replace

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.estimation.checks import Balance, ClassWeights, balance_of, check_weights, class_weights
from elsewhere.estimation.doubts import doubts, slips
from elsewhere.estimation.intervals import Variance, intervals
from elsewhere.estimation.site_weights import SiteWeights
from elsewhere.estimation.targets import Target
from elsewhere.estimation.weighing import Method
from elsewhere.findings import Finding
from elsewhere.findings import estimation as entries
from elsewhere.metrics.registry import Metric, metric_values
from elsewhere.outcomes import Among
from elsewhere.summaries.terms import has_risk, is_run_at_site

# What follows from the means of the predictions and of their squares in each class.
FROM_RISKS = ("mean_prediction", "calibration_in_the_large", "brier", "scaled_brier", "scaled_brier_observed")


@dataclass(frozen=True)
class EstimateSettings:
    method: Method
    metrics: tuple[Metric, ...]
    confidence_level: float
    resamples: int
    seed: int


@dataclass(frozen=True, eq=False)
class SiteEstimate:
    """One model at one site, without anything as long as the rows.

    `target` is as it was given; `balance` has the statistics that were matched. `values` (metrics,) and `limits`
    (metrics, 4) are NaN where a metric is undefined or the site is refused.
    """

    target: Target
    model: str
    values: Floats
    variance: Variance
    limits: Floats
    balance: Balance
    classes: list[ClassWeights]
    traces: dict[Among, tuple[float, ...]]
    findings: tuple[Finding, ...]
    slips: tuple[Finding, ...]  # Those of the findings that doubt the site's coding or its model.
    is_on_sample: bool = False  # Whether its weights are on a sample of the internal rows.

    def with_slips_of(self, whole: "SiteEstimate") -> "SiteEstimate":
        """A slip in the whole site's rows is in each subgroup's too, though it may not show there."""
        if whole is self:
            return self
        inherited = (replace(finding, subgroup=self.target.subgroup) for finding in whole.slips)
        return replace(self, findings=tuple(dict.fromkeys([*self.findings, *inherited])))

    def of_metrics(self, places: list[int]) -> "SiteEstimate":
        """As if those were its only metrics."""
        return replace(
            self, values=self.values[places], limits=self.limits[places], variance=self.variance.take(places)
        )

    @property
    def verdict(self) -> str:
        severities = {finding.severity for finding in self.findings}
        return "refused" if "refusal" in severities else "caution" if "caution" in severities else "ok"

    def basis(self, metric: Metric) -> str:
        """Whether the figure is "estimated", "given" by the site, or rests on an "assumed" outcome rate."""
        if self.target.outcome_rate is None:
            return "estimated" if metric.within_class else "assumed"
        score = self.target.scores.get(self.model)
        site_ran_model = score is not None and is_run_at_site(score)
        matched = site_ran_model and self.target.split and any(has_risk(s.term) for s in self.balance.statistics)
        return "given" if metric.name == "observed_risk" or (matched and metric.name in FROM_RISKS) else "estimated"


def estimate_site(target: Target, found: SiteWeights, settings: EstimateSettings) -> SiteEstimate:
    metrics, model = settings.metrics, found.model.name
    values, limits = np.full(len(metrics), np.nan), np.full((len(metrics), 4), np.nan)
    variance = Variance(values, values, values, values, values)
    balance, classes = balance_of(found), list(class_weights(found))

    # Where the models' scores may decide it, even a refusal on sight is one model's alone.
    whose = model if settings.method.by_model and (found.solutions or target.scores) else None
    findings = [replace(finding, model=whose) for finding in found.findings]
    slipped: list[Finding] = []
    if not found.is_refused:
        findings += (replace(finding, model=whose) for finding in check_weights(classes, balance))
        measured = [metric.measure(found.weighted) for metric in metrics]
        values = np.array([each.value for each in measured], dtype=float)
        resampled, failures = _resampled_variance(found, settings)
        variance, limits = intervals(found, metrics, measured, settings.confidence_level, resampled)
        slipped = [replace(each, site=target.site, subgroup=target.subgroup, model=model) for each in slips(found)]
        noticed = *failures, *slipped, *doubts(found, metrics, measured, variance)
        findings += (replace(finding, model=model) for finding in noticed)

    traces = {solution.problem.plan.among: solution.tilt.trace for solution in found.solutions}
    placed = found.site.target.noting(*findings).findings
    return SiteEstimate(target, model, values, variance, limits, balance, classes, traces, placed, tuple(slipped))


def _resampled_variance(found: SiteWeights, settings: EstimateSettings) -> tuple[Floats | None, list[Finding]]:
    """None for a method that does not resample."""
    if (resample := found.solutions[0].resample) is None:
        return None, []
    draws = (weights for weights in resample(settings.resamples, settings.seed) if weights is not None)
    values = [metric_values(settings.metrics, found.weighted.sample.weighted(weights)) for weights in draws]
    variance = np.var(values, axis=0, ddof=1) if len(values) > 1 else np.full(len(settings.metrics), np.nan)
    failed = settings.resamples - len(values)
    return variance, [entries.RESAMPLES_FAILED(failed=failed, resamples=settings.resamples)] if failed else []
