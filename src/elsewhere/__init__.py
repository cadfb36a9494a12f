"""Estimate how a prediction model will perform at another site, from that site's summary statistics."""

from typing import TYPE_CHECKING

from elsewhere.exports import load

__version__ = "0.1.0"

if TYPE_CHECKING:
    from elsewhere.data.cohort import Cohort as Cohort
    from elsewhere.errors import DatabaseError as DatabaseError
    from elsewhere.errors import DataError as DataError
    from elsewhere.errors import ElsewhereError as ElsewhereError
    from elsewhere.errors import FileError as FileError
    from elsewhere.errors import LimitError as LimitError
    from elsewhere.errors import UsageError as UsageError
    from elsewhere.errors import WorkerError as WorkerError
    from elsewhere.estimation.estimate import estimate as estimate
    from elsewhere.estimation.result import Estimate as Estimate
    from elsewhere.files import overwriting as overwriting
    from elsewhere.findings import Finding as Finding
    from elsewhere.metrics.recalibration import Recalibration as Recalibration
    from elsewhere.published.read import read_summaries as read_summaries
    from elsewhere.published.read import read_summary as read_summary
    from elsewhere.requests.design import request as request
    from elsewhere.study.benchmark import benchmark as benchmark
    from elsewhere.study.result import Benchmark as Benchmark
    from elsewhere.summaries.request import Request as Request
    from elsewhere.summaries.starting_mapping import suggest_mapping as suggest_mapping
    from elsewhere.summaries.summarize import summarize as summarize
    from elsewhere.summaries.summary import Summary as Summary
    from elsewhere.validation.assessment import Assessment as Assessment
    from elsewhere.validation.assessment import assess as assess
    from elsewhere.validation.comparison import Comparison as Comparison
    from elsewhere.validation.comparison import compare as compare
    from elsewhere.validation.evaluate import evaluate as evaluate
    from elsewhere.validation.evaluation import Evaluation as Evaluation
    from elsewhere.validation.methods import compare_methods as compare_methods
    from elsewhere.validation.pooling import Pooled as Pooled
    from elsewhere.validation.pooling import pool as pool
    from elsewhere.validation.selection import Selection as Selection
    from elsewhere.validation.selection import select as select

_HOMES = {
    "Assessment": "validation.assessment",
    "Benchmark": "study.result",
    "Cohort": "data.cohort",
    "Comparison": "validation.comparison",
    "DataError": "errors",
    "DatabaseError": "errors",
    "ElsewhereError": "errors",
    "Estimate": "estimation.result",
    "Evaluation": "validation.evaluation",
    "FileError": "errors",
    "Finding": "findings",
    "LimitError": "errors",
    "Pooled": "validation.pooling",
    "Recalibration": "metrics.recalibration",
    "Request": "summaries.request",
    "Selection": "validation.selection",
    "Summary": "summaries.summary",
    "UsageError": "errors",
    "WorkerError": "errors",
    "assess": "validation.assessment",
    "benchmark": "study.benchmark",
    "compare": "validation.comparison",
    "compare_methods": "validation.methods",
    "estimate": "estimation.estimate",
    "evaluate": "validation.evaluate",
    "overwriting": "files",
    "pool": "validation.pooling",
    "read_summaries": "published.read",
    "read_summary": "published.read",
    "request": "requests.design",
    "select": "validation.selection",
    "suggest_mapping": "summaries.starting_mapping",
    "summarize": "summaries.summarize",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    return load(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
