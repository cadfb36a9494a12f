"""Corrections of a model's apparent performance, from refits on resamples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.findings import Finding
from elsewhere.findings.validation import OPTIMISM_REMAINS, UNDEFINED_IN_RESAMPLES
from elsewhere.metrics.metric_estimate import MetricEstimate, estimate_metric
from elsewhere.metrics.registry import METRICS, Metric, metric_values
from elsewhere.metrics.sample import Sample, Weighted
from elsewhere.metrics.sampling import Sampling
from elsewhere.validation.designs import Bootstrap, Fold
from elsewhere.validation.fitting import Procedure, mean_of_defined, measure, predict
from elsewhere.validation.rows import ModelRows


@dataclass(frozen=True, eq=False)
class Refit:
    """One resample's model, by metric. `variance` is the out-of-bag variance, scaled down to that of all rows."""

    optimism: Floats
    out_of_bag: Floats
    variance: Floats


def refit(procedure: Procedure, metrics: Sequence[Metric], rows: ModelRows, fold: Fold, seed: int) -> Refit:
    drawn = rows.take(fold.train)
    risks = predict(procedure.fit(drawn, seed), rows)
    sample = Sample(rows.outcome, risks)
    survey = np.ones(risks.size) if rows.survey_weights is None else rows.survey_weights
    copies = np.bincount(fold.train, minlength=risks.size)
    resampled, unseen = (sample.weighted_as(rows.observed.classes(survey * each)) for each in (copies, copies == 0))
    on_resample, on_all = (metric_values(metrics, each) for each in (resampled, sample.weighted_as(rows.classes)))
    sampling = Sampling.ordered(unseen, rows.clusters)
    estimates = [estimate_metric(metric, unseen, sampling) for metric in metrics]
    out_of_bag, errors = np.array([(one.value, one.standard_error) for one in estimates], dtype=np.float64).T
    return Refit(on_resample - on_all, out_of_bag, errors**2 * fold.test.size / risks.size)


def corrections(
    metrics: Sequence[Metric], rows: ModelRows, risks: Floats, refits: Sequence[Refit]
) -> dict[str, Floats]:
    """Each method's estimates, for the model that gives `risks` when fitted on all rows. NaN is undefined."""
    apparent = measure(metrics, rows, risks)
    out_of_bag = mean_of_defined(np.array([one.out_of_bag for one in refits]))
    gap, room = out_of_bag - apparent, _no_information(metrics, rows, risks) - apparent
    overfitting = np.divide(gap, room, out=np.zeros(gap.size), where=np.abs(room) > 1e-12).clip(0, 1)
    extra = constants.OUT_OF_BAG * (1 - constants.OUT_OF_BAG) * overfitting / (1 - constants.OUT_OF_BAG * overfitting)
    return {
        "apparent": apparent,
        "optimism": apparent - mean_of_defined(np.array([one.optimism for one in refits])),
        ".632+": apparent + (1 - constants.OUT_OF_BAG) * gap + extra * overfitting * np.nan_to_num(room),
    }


def watched(metrics: Sequence[Metric]) -> list[Metric]:
    """The metrics to refit with. The AUROC comes last, because it shows whether the model memorises its rows."""
    return [*metrics, METRICS["auroc"]]


def corrected(
    metrics: Sequence[Metric], rows: ModelRows, risks: Floats, refits: Sequence[Refit], design: Bootstrap, model: str
) -> tuple[list[MetricEstimate], list[Finding]]:
    """The estimates of `metrics` by the design's method, from refits that measured `watched(metrics)`."""
    by_method = corrections(watched(metrics), rows, risks, refits)
    findings = []
    by_optimism, by_632_plus = float(by_method["optimism"][-1]), float(by_method[".632+"][-1])
    if design.method == "optimism" and by_optimism - by_632_plus > constants.MEMORISING_GAP:
        fewest = min(rows.sampling().counts)
        findings.append(
            OPTIMISM_REMAINS(
                by_optimism=by_optimism, by_632_plus=by_632_plus, fewest=fewest, statistic="auroc", model=model
            )
        )
    used = np.array([one.optimism if design.method == "optimism" else one.out_of_bag for one in refits])
    for metric, count in zip(metrics, np.isnan(used).sum(axis=0)[:-1].tolist(), strict=True):
        if 0 < count < len(refits):
            findings.append(
                UNDEFINED_IN_RESAMPLES(count=count, resamples=len(refits), statistic=metric.key, model=model)
            )
    errors = np.sqrt(mean_of_defined(np.array([one.variance for one in refits])))
    on_all = Weighted.of(rows.classes, risks)
    estimates = [
        MetricEstimate(metric, None, reason="it is undefined for the model fitted on all rows, or in every resample")
        if np.isnan(value)
        else MetricEstimate(
            metric,
            float(np.clip(value, *metric.range)),
            None if np.isnan(error) else float(error),
            stakes=metric.measure(on_all).stakes if metric.threshold else None,
        )
        for metric, value, error in zip(metrics, by_method[design.method][:-1], errors[:-1], strict=True)
    ]
    return estimates, findings


def _no_information(metrics: Sequence[Metric], rows: ModelRows, risks: Floats) -> Floats:
    """Each metric where outcomes are unrelated to predictions: every row is a case and a non-case in proportion."""
    sampling, risk = rows.sampling(), rows.classes.rate
    weights = np.ones(risks.size) if sampling.weights is None else sampling.weights
    doubled = Sample(np.repeat([True, False], risks.size), np.tile(risks, 2))
    weighted = doubled.weighted(np.concatenate([weights * risk, weights * (1 - risk)]))
    return metric_values(metrics, weighted)
