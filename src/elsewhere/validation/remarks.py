"""What is worth saying about a model's figures, and about the rows that they rest on."""

from collections.abc import Iterable, Iterator

from elsewhere.findings import Finding
from elsewhere.findings.validation import CERTAIN_AND_WRONG, IMPROPER_METRIC, UNDEFINED_METRIC
from elsewhere.metrics.metric_estimate import MetricEstimate
from elsewhere.metrics.registry import Metric
from elsewhere.metrics.sample import Weighted
from elsewhere.metrics.sampling import Sampling
from elsewhere.metrics.size_check import check_size


def size_findings(sampling: Sampling, subgroup: str | None = None) -> Iterator[Finding]:
    controls, cases = sampling.effective_counts
    fewest, rarer = min((cases, "cases"), (controls, "non-cases"))
    held = f"{fewest:,.0f} {rarer} in {sampling.size:,} rows"
    causes = {"weights": sampling.weights, "censoring": sampling.censoring_weights}
    if given := [cause for cause, weights in causes.items() if weights is not None]:
        held = f"the equivalent of {held}, given the {' and the '.join(given)}"
    if sampling.clusters is not None:
        held += f", from {sampling.units:,} clusters"
    return check_size("The test set", held, fewest, sampling.units, subgroup)


def undefined_findings(
    estimates: Iterable[MetricEstimate], model: str, subgroup: str | None = None
) -> Iterator[Finding]:
    by_reason: dict[str | None, list[str]] = {}
    for one in estimates:
        if one.value is None:
            by_reason.setdefault(one.reason, []).append(one.metric.key)
    for reason, keys in by_reason.items():
        yield UNDEFINED_METRIC(metrics=", ".join(keys), reason=reason, model=model, subgroup=subgroup)


def metric_findings(metrics: Iterable[Metric]) -> Iterator[Finding]:
    if any(metric.name == "absolute_error" for metric in metrics):
        yield IMPROPER_METRIC(statistic="absolute_error")


def prediction_findings(weighted: Weighted, model: str) -> Iterator[Finding]:
    levels = weighted.sample.levels
    if (levels[0] == 1 and weighted.controls[0] > 0) or (levels[-1] == 0 and weighted.cases[-1] > 0):
        yield CERTAIN_AND_WRONG(model=model)
