"""The diagnostics of an estimate, as tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

import polars as pl

from elsewhere.estimation.assessment import Assessment
from elsewhere.estimation.problems import ranges
from elsewhere.metrics.registry import Metric
from elsewhere.results import frame

KEYS = "site$ model$ subgroup$"
SOURCES = ("internal_sample", "site_sample", "unseen_shift", "statistics")


def labels(assessment: Assessment) -> dict[str, object]:
    return {"site": assessment.target.site, "model": assessment.model, "subgroup": assessment.target.subgroup}


def labelled(assessment: Assessment, table: pl.DataFrame) -> pl.DataFrame:
    return frame([labels(assessment)], KEYS).join(table, how="cross", maintain_order="right")


def balance_table(assessments: Iterable[Assessment], descriptions: Mapping[str, str]) -> pl.DataFrame:
    def one(assessment: Assessment) -> pl.DataFrame:
        balance, (low, high) = assessment.balance, ranges(assessment.balance.statistics)
        terms = [str(statistic.term) for statistic in balance.statistics]
        text = {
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
        return pl.DataFrame(text, dict.fromkeys(text, pl.String)).hstack(pl.DataFrame(numbers))

    return pl.concat(labelled(assessment, one(assessment)) for assessment in assessments).fill_nan(None)


def weights_table(assessments: Iterable[Assessment]) -> pl.DataFrame:
    rows = [labels(assessment) | asdict(found) for assessment in assessments for found in assessment.classes]
    return frame(rows, f"{KEYS} among$ rows# effective_before effective largest divergence borrowed")


def trace_table(assessments: Iterable[Assessment]) -> pl.DataFrame:
    rows = [
        labels(assessment) | {"among": among, "iteration": iteration, "residual": residual}
        for assessment in assessments
        for among, trace in assessment.traces.items()
        for iteration, residual in enumerate(trace)
    ]
    return frame(rows, f"{KEYS} among$ iteration# residual")


def uncertainty_table(assessments: Iterable[Assessment], metrics: Sequence[Metric]) -> pl.DataFrame:
    rows = [
        labels(assessment)
        | {"metric": metric.key}
        | {name: getattr(assessment.variance, name)[at] ** 0.5 for name in SOURCES}
        for assessment in assessments
        for at, metric in enumerate(metrics)
    ]
    return frame(rows, f"{KEYS} metric$ {' '.join(SOURCES)}").fill_nan(None)
