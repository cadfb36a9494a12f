"""How many patients a validation needs for intervals of given widths.

Every standard error falls with the root of the number of patients. So one validation, real or expected, gives the
interval at any size, by the very rule that `evaluate` applies. The size is the least at which that is narrow enough.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from numbers import Real

import numpy as np

from elsewhere import constants
from elsewhere.errors import UsageError, check_choice
from elsewhere.metrics.binning import binned_rows, row_shares
from elsewhere.metrics.choice import gain_metrics, risk_thresholds
from elsewhere.metrics.measured import Measured, Undefined, need_cases
from elsewhere.metrics.metric_estimate import Intervals, MetricEstimate
from elsewhere.metrics.points import PointsScale
from elsewhere.metrics.registry import METRICS, POSITIVE, THRESHOLD_METRICS, Metric, Models, metric_named
from elsewhere.metrics.sample import Weighted

MOST_PATIENTS = 10**10
VALIDATIONS = 60  # Simulated for a calibration error,
ADJUSTMENTS = 3  # at each of so many sizes in turn.
SIZE_COLUMNS: dict[str, type] = {
    "metric": str,
    "patients": int,
    "cases": int,
    "width": float,
    "estimate": float,
    "threshold": float,
    "reason": str,
}


def _observed_over_expected(weighted: Weighted) -> Measured:
    need_cases(weighted)
    observed, expected = weighted.prevalence, weighted.mean_prediction
    if expected == 0:
        raise Undefined("the predictions are all 0")
    return Measured(weighted.sample, observed / expected, lambda _, outcome: (outcome - observed) / expected)


# As Riley and others (2021) plan for it, with the expected cases held fixed. `calibration_in_the_large` is its
# reciprocal, but has a narrower interval: a sample that happens to have high risks has more cases too.
OBSERVED_OVER_EXPECTED = Metric(
    _observed_over_expected, "observed_over_expected", "Observed over expected cases", 1, POSITIVE, "log"
)


@dataclass(frozen=True)
class WidthGoal:
    """The `width` that a metric's interval is to have. It may be given as a share of another metric, `unit`."""

    metric: Metric
    width: float
    unit: Metric | None = None


@dataclass(frozen=True, eq=False)
class Pilot:
    """A validation on so many `patients`, with so many `cases` to be seen among them.

    `estimate` gives any metric as that validation would. `fewest` is the effective number in its smaller class, and
    `clusters` the number of independent groups, if the patients come in groups.
    """

    weighted: Weighted
    estimate: Callable[[Metric], MetricEstimate]
    patients: float
    cases: float
    fewest: float
    clusters: int | None = None


def width_goals(
    widths: Mapping[str, float] | None, own: Sequence[Metric], models: Models, *, has_times: bool = False
) -> list[WidthGoal]:
    """The `widths` that a user gave, or the usual ones. A result's `own` metrics supply the thresholds."""
    if widths is None:
        ratio, rate = METRICS["calibration_in_the_large"], METRICS["observed_risk"]
        return [
            WidthGoal(METRICS["auroc"], constants.AUROC_WIDTH),
            WidthGoal(ratio, constants.RATIO_WIDTH, ratio),
            WidthGoal(METRICS["calibration_slope"], constants.SLOPE_WIDTH),
            *(WidthGoal(gain_metrics(cut)[0], constants.BENEFIT_WIDTH, rate) for cut in risk_thresholds(own)),
        ]
    if not isinstance(widths, Mapping) or not widths:
        raise UsageError("Give each metric with the full width of its interval, as in widths={'auroc': 0.1}.")
    goals = []
    for key, width in widths.items():
        for metric in _named(key, own, models):
            _check_metric(metric, models, has_times)
            goals.append(WidthGoal(metric, _checked_width(metric, width)))
    return goals


def planned_sizes(
    pilot: Pilot, goals: Sequence[WidthGoal], confidence_level: float, intervals: Intervals = "scaled"
) -> Iterator[dict[str, object]]:
    """A row of `SIZE_COLUMNS` for each goal that suits the model."""
    for goal in goals:
        if goal.metric.suits(pilot.weighted.sample.scale):
            yield _labels(goal) | _planned_size(pilot, goal, confidence_level, intervals)


def unplanned_sizes(goals: Sequence[WidthGoal], scale: PointsScale | None, reason: str) -> Iterator[dict[str, object]]:
    """The same rows without figures."""
    return (_labels(goal) | {"reason": reason} for goal in goals if goal.metric.suits(scale))


def _labels(goal: WidthGoal) -> dict[str, object]:
    return {"metric": goal.metric.name, "threshold": goal.metric.threshold}


def _planned_size(pilot: Pilot, goal: WidthGoal, confidence_level: float, intervals: Intervals) -> dict[str, object]:
    found = pilot.estimate(goal.metric)
    if found.value is None or found.standard_error is None:
        return {"estimate": found.value, "reason": found.reason}
    if pilot.fewest == 0:
        return {"estimate": found.value, "reason": "a plan needs both cases and non-cases"}
    width = goal.width * ((goal.unit.measure(pilot.weighted).value or 0.0) if goal.unit else 1.0)

    least, reason = _least_patients(pilot)
    width_with: Callable[[int], float] = partial(_width, pilot, found, confidence_level, intervals)
    patients = bisect_left(range(MOST_PATIENTS), True, least, key=lambda size: width_with(size) <= width)
    if goal.metric.scale == "distance":
        width_with = cache(partial(_simulated_width, pilot, found, confidence_level, intervals))
        for _ in range(ADJUSTMENTS):
            if patients < MOST_PATIENTS:
                patients = max(math.ceil(patients * (width_with(patients) / width) ** 2), least)
    if patients >= MOST_PATIENTS:
        return {"estimate": found.value, "width": width, "reason": f"it would take over {MOST_PATIENTS:,} patients"}
    return {
        "patients": patients,
        "cases": round(patients * pilot.cases / pilot.patients),
        "width": width if patients > least else width_with(least),
        "estimate": found.value,
        "reason": None if patients > least else reason,
    }


def _width(pilot: Pilot, found: MetricEstimate, confidence_level: float, intervals: Intervals, patients: int) -> float:
    """Of the interval that was `found` in the pilot, with so many `patients` instead."""
    return found.enlarged(patients / pilot.patients).width(confidence_level, intervals)


def _simulated_width(
    pilot: Pilot, found: MetricEstimate, confidence_level: float, intervals: Intervals, patients: int
) -> float:
    """The median over validations drawn from the weighted rows.

    Noise in the calibration curve adds to its distance from the diagonal, and so changes both that figure and its
    standard error. Weights, clusters and censoring are allowed for by drawing fewer patients.
    """
    metric, rows, rng = found.metric, binned_rows(pilot.weighted), np.random.default_rng(0)

    def estimate(weighted: Weighted, size: float) -> MetricEstimate:
        measured = metric.measure(weighted)
        variance = np.average(measured.ordered_influence() ** 2, weights=weighted.ordered_weights)
        return MetricEstimate(metric, measured.value, math.sqrt(variance / size))

    plain_error = estimate(rows, pilot.patients).standard_error
    efficiency = (plain_error / found.standard_error) ** 2 if plain_error and found.standard_error else 1.0
    size, shares = math.ceil(patients * min(efficiency, 1.0)), row_shares(rows)
    draws = (
        estimate(rows.sample.weighted(rng.multinomial(size, shares).astype(float)), size) for _ in range(VALIDATIONS)
    )
    widths = [each.width(confidence_level, intervals) for each in draws if each.value is not None]
    return float(np.median(widths)) if widths else _width(pilot, found, confidence_level, intervals, patients)


def _least_patients(pilot: Pilot) -> tuple[int, str]:
    """The size under which standard errors are no guide, and what sets it."""
    floors = [(constants.PLANNED_IN_CLASS / pilot.fewest, f"{constants.PLANNED_IN_CLASS} cases and as many non-cases")]
    if pilot.clusters is not None:
        floors.append((constants.MIN_ROWS / pilot.clusters, f"{constants.MIN_ROWS} clusters"))
    factor, needed = max(floors)
    return math.ceil(factor * pilot.patients), f"fewer would give the width, but a sound interval needs {needed}"


def _named(key: str, own: Sequence[Metric], models: Models) -> list[Metric]:
    """A threshold metric that is named without a threshold is taken at each of the result's own that it suits."""
    check_choice("metric", str(key).partition("@")[0], [*METRICS, OBSERVED_OVER_EXPECTED.name])
    if key == OBSERVED_OVER_EXPECTED.name:
        return [OBSERVED_OVER_EXPECTED]
    cuts = dict.fromkeys(each.threshold for each in own if each.threshold is not None and key in THRESHOLD_METRICS)
    at_cuts = (metric_named(f"{key}@{cut!r}", models) for cut in cuts)
    return [each for each in at_cuts if any(map(each.suits, models.values()))] or [metric_named(key, models)]


def _check_metric(metric: Metric, models: Models, has_times: bool) -> None:
    if metric.needs_times and not has_times:
        raise UsageError(
            f"A plan for {metric.name!r} needs each patient's follow-up time, which only an evaluation with time= and "
            "horizon= has. Otherwise plan for 'auroc'."
        )
    if not any(map(metric.suits, models.values())):
        raise UsageError(
            f"The metric {metric.key!r} needs predicted risks, and points are not risks. Plan for 'auroc', or for a "
            "metric at a score, such as 'sensitivity@3'."
        )


def _checked_width(metric: Metric, width: object) -> float:
    if isinstance(width, bool | np.bool_) or not isinstance(width, Real) or not 0 < float(width) < math.inf:
        raise UsageError(
            f"The width for {metric.key!r} is {width!r}. Give the full width of its interval as a number above 0: "
            "0.1 for an interval from 0.70 to 0.80."
        )
    if float(width) >= metric.range[1] - metric.range[0]:
        raise UsageError(
            f"The width for {metric.key!r} is {float(width):g}, but the metric only runs from {metric.range[0]:g} to "
            f"{metric.range[1]:g}. For 10 percentage points, give 0.1."
        )
    return float(width)
