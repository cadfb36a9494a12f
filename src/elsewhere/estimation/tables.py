"""The tables that follow from the estimates alone, without their weights."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from math import isnan

import polars as pl

from elsewhere.arrays import Floats
from elsewhere.estimation.designs import ranges
from elsewhere.estimation.site_estimate import SiteEstimate
from elsewhere.metrics.registry import Metric, Models
from elsewhere.metrics.tables import floats, table_of

KEYS = {"site": str, "model": str, "subgroup": str}
SOURCES = ("internal_sample", "site_sample", "unseen_shift", "statistics")


def keys(estimate: SiteEstimate) -> dict[str, object]:
    return {"site": estimate.target.site, "model": estimate.model, "subgroup": estimate.target.subgroup}


def estimates_table(
    estimates: Iterable[SiteEstimate],
    metrics: Sequence[Metric],
    models: Models,
    internal: Mapping[tuple[str | None, str], Floats],
) -> pl.DataFrame:
    """`internal` has each model's own figures, by subgroup and model."""
    rows = (
        keys(each)
        | dict(zip(("lower", "upper", "sample_lower", "sample_upper"), each.limits[at], strict=True))
        | {
            "metric": metric.name,
            "estimate": each.values[at],
            "internal": internal[each.target.subgroup, each.model][at],
            "verdict": each.verdict,
            "standard_error": each.variance.about_population[at] ** 0.5,
            "basis": None if isnan(each.values[at]) else each.basis(metric),
            "threshold": metric.threshold,
        }
        for each in estimates
        for at, metric in enumerate(metrics)
        if metric.suits(models[each.model])
    )
    first = {
        "site": str,
        "model": str,
        "metric": str,
        **floats("estimate", "lower", "upper", "internal"),
        "verdict": str,
    }
    details = {"standard_error": float, "basis": str, "threshold": float, "subgroup": str}
    return table_of(rows, first | details | floats("sample_lower", "sample_upper"))


def balance_table(estimates: Iterable[SiteEstimate], descriptions: Mapping[str, str]) -> pl.DataFrame:
    def one(estimate: SiteEstimate) -> pl.DataFrame:
        balance, (low, high) = estimate.balance, ranges(estimate.balance.statistics)
        terms = [str(statistic.term) for statistic in balance.statistics]
        text = {name: [value] * len(terms) for name, value in keys(estimate).items()} | {
            "statistic": terms,
            "among": [statistic.among for statistic in balance.statistics],
            "label": [s.label or descriptions.get(term) for s, term in zip(balance.statistics, terms, strict=True)],
        }
        numbers = {
            "external_low": low,
            "external_high": high,
            "before": balance.before,
            "after": balance.after,
            "difference_before": balance.differences(balance.before),
            "difference_after": balance.differences(balance.after),
        }
        return pl.DataFrame(text, dict.fromkeys(text, str)).hstack(pl.DataFrame(numbers))

    return pl.concat(map(one, estimates)).fill_nan(None)


def weights_table(estimates: Iterable[SiteEstimate]) -> pl.DataFrame:
    rows = (keys(each) | asdict(weights) for each in estimates for weights in each.classes)
    numbers = floats("effective_before", "effective", "largest", "divergence", "borrowed")
    return table_of(rows, KEYS | {"among": str, "rows": int} | numbers)


def trace_table(estimates: Iterable[SiteEstimate]) -> pl.DataFrame:
    rows = (
        keys(each) | {"among": among, "iteration": iteration, "residual": residual}
        for each in estimates
        for among, trace in each.traces.items()
        for iteration, residual in enumerate(trace)
    )
    return table_of(rows, KEYS | {"among": str, "iteration": int, "residual": float})


def uncertainty_table(estimates: Iterable[SiteEstimate], metrics: Sequence[Metric], models: Models) -> pl.DataFrame:
    rows = (
        keys(each) | {"metric": metric.key} | {name: getattr(each.variance, name)[at] ** 0.5 for name in SOURCES}
        for each in estimates
        for at, metric in enumerate(metrics)
        if metric.suits(models[each.model])
    )
    return table_of(rows, KEYS | {"metric": str} | floats(*SOURCES))
