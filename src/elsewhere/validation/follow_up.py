"""What is worth saying about the validation of a censored outcome."""

from collections.abc import Iterable, Iterator

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats, Indices
from elsewhere.censoring import Status
from elsewhere.data.cohort import Cohort
from elsewhere.data.follow_up import longest_horizon
from elsewhere.data.horizon_unit import unit_findings
from elsewhere.findings import Finding
from elsewhere.findings.validation import FEW_FOLLOWED, NOBODY_FOLLOWED, RUNS_BACKWARDS
from elsewhere.metrics.metric_estimate import estimate_metric
from elsewhere.metrics.registry import METRICS, Metric
from elsewhere.metrics.sample import Weighted
from elsewhere.metrics.sampling import Sampling
from elsewhere.outcomes import Classes, Outcome, TimeToEvent


def cohort_findings(cohort: Cohort) -> Iterator[Finding]:
    """On the follow-up of all the rows. A binary outcome has none."""
    yield from follow_up_findings(cohort.observed, cohort.classes)
    yield from unit_findings(cohort)


def follow_up_findings(outcome: Outcome, classes: Classes, subgroup: str | None = None) -> Iterator[Finding]:
    """Those who reach the horizon stand for everyone who was censored on the way, so they must not be few."""
    table = classes.life_table
    if table is None or not isinstance(outcome, TimeToEvent) or (classes.is_followed and not table.has_censored):
        return
    reached = int(np.count_nonzero(classes.members("non_cases") & (table.status != Status.COMPETING)))
    if reached >= constants.MIN_IN_CLASS:
        return
    advice = _advice(outcome.time if table.survey_weights is None else outcome.time[table.survey_weights > 0])
    if reached:
        yield FEW_FOLLOWED(reached=reached, horizon=outcome.horizon, advice=advice, subgroup=subgroup)
    else:
        yield NOBODY_FOLLOWED(horizon=outcome.horizon, advice=advice, subgroup=subgroup)


def unfollowed_counts(classes: Classes) -> tuple[int, int, int]:
    """The rows, the cases and the censored, where nobody reaches the horizon and so no weight tells them apart."""
    table = classes.life_table
    assert table is not None
    status = table.status if table.survey_weights is None else table.status[table.survey_weights > 0]
    return status.size, int(np.sum(status == Status.CASES)), int(np.sum(status == Status.CENSORED))


def follow_up_note(horizon: float, censored: int, metrics: Iterable[Metric]) -> str:
    """A line of a printed result."""
    note = (
        f"At the horizon, {horizon:g}. {censored:,} rows were censored by then, and censoring is assumed to be "
        "independent of risk."
    )
    if any(metric.name == "calibration_slope" for metric in metrics):
        note += "\nThe calibration slope is that of a weighted logistic regression, and not of a Cox model."
    return note


def backwards_findings(weighted: Weighted, clusters: Indices | None, model: str) -> Iterator[Finding]:
    """Survival models usually give the chance of staying free of the event, which ranks patients the wrong way round.

    In few rows, such a ranking may be chance. It then also has to be that one minus the predictions fits better, which
    is when their absolute error is over a half.
    """
    auroc = METRICS["auroc"]
    if (value := auroc.measure(weighted).value) is None or value >= 0.5:
        return
    sampling = Sampling.ordered(weighted, clusters)
    upper = estimate_metric(auroc, weighted, sampling).limits(0.95)[1]
    if (upper is not None and upper < 0.5) or (METRICS["absolute_error"].measure(weighted).value or 0) > 0.5:
        yield RUNS_BACKWARDS(auroc=value, fewest=min(sampling.counts), statistic="auroc", model=model)


def _advice(time: Floats) -> str:
    if longest := longest_horizon(time):
        return f"The longest horizon that these rows can serve is {longest:g}."
    return "These rows are too few for any horizon."
