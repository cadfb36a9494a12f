"""Which sites, models and metric a user asked to see."""

from collections.abc import Sequence

from elsewhere.errors import UsageError, check_choice
from elsewhere.metrics.registry import Metric, metric_named, reported

Names = str | Sequence[str] | None


def only(what: str, name: str | None, known: Sequence[str]) -> str:
    if name is None and len(known) > 1:
        raise UsageError(f"This plot is of one {what}. Name it, as in {what}={known[0]!r}.")
    return chosen(what, name, known)[0]


def chosen(what: str, names: Names, known: Sequence[str]) -> list[str]:
    """Those named, or else all."""
    found = [names] if isinstance(names, str) else list(dict.fromkeys(names or known))
    for name in found:
        check_choice(what, name, known)
    return found


def pick_metric(name: str | None, metrics: Sequence[Metric]) -> Metric:
    """By default AUROC, or else the first."""
    known = {metric.key: metric for metric in metrics}
    if name is None:
        return known.get("auroc", reported(metrics)[0])
    check_choice("metric of this result", key := metric_named(name).key, known)
    return known[key]
