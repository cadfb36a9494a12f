"""Rows with known outcomes, as the evidence for a decision and as the pilot of a larger validation."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from elsewhere.arrays import Indices
from elsewhere.metrics.evidence import Evidence, MetricFigure
from elsewhere.metrics.metric_estimate import Intervals, estimate_metric
from elsewhere.metrics.planned_size import Pilot
from elsewhere.metrics.registry import Metric
from elsewhere.metrics.sample import Weighted
from elsewhere.metrics.sampling import Sampling


def rows_evidence(
    weighted: Weighted, clusters: Indices | None, confidence_level: float, intervals: Intervals
) -> Evidence:
    sampling = Sampling.ordered(weighted, clusters)

    def figures(metrics: Sequence[Metric]) -> list[MetricFigure]:
        estimates = (estimate_metric(metric, weighted, sampling) for metric in metrics)
        rows = [(each.value, each.standard_error, *each.limits(confidence_level, intervals)) for each in estimates]
        numbers = np.array(rows, dtype=float).tolist()  # None becomes NaN.
        return [MetricFigure(value, error, lower, upper, error) for value, error, lower, upper in numbers]

    return Evidence(weighted, figures, confidence_level, sampling.effective_size, min(sampling.effective_counts))


def rows_pilot(weighted: Weighted, clusters: Indices | None) -> Pilot:
    sampling = Sampling.ordered(weighted, clusters)
    return Pilot(
        weighted,
        partial(estimate_metric, weighted=weighted, sampling=sampling),
        patients=sampling.size,
        cases=sampling.counts[1],
        fewest=min(sampling.effective_counts),
        clusters=None if clusters is None else sampling.units,
    )
