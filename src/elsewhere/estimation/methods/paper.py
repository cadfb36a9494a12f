"""The published pipeline: El-Hay, Reps and Yanover (2025), "Estimation pipeline" in the Methods."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.errors import abridged
from elsewhere.estimation.designs import Problem
from elsewhere.estimation.methods.solution import MOST_NAMED, Solution, explain_failure
from elsewhere.estimation.regression import InfluenceRegression
from elsewhere.estimation.targets import Target
from elsewhere.estimation.term_matrix import TermMatrix
from elsewhere.findings import Finding, is_refusal
from elsewhere.findings import estimation as entries
from elsewhere.weighting.columns import Columns
from elsewhere.weighting.covariance import moments, scale_of
from elsewhere.weighting.exponentiated import exponentiated_gradient
from elsewhere.weighting.sampling import fingerprints
from elsewhere.weighting.tilting import Tilt, tilt

PATIENCE = 100  # Iterations, after which the solver checks that it can succeed at all.


def weigh(problem: Problem, models: Sequence[InfluenceRegression]) -> Iterator[Solution]:
    """The weights are the same for every model."""
    first = models[0]
    problem = _with_single_values(problem, first)
    start, findings = _check_positivity(problem, first)
    if is_refusal(findings):
        found = Tilt(first.base.weights, problem.low, "unreachable", ())
    elif (found := _match(problem, first.design.columns, start)).status == "converged":
        findings += _check_difference(problem, first, found)
    else:
        found, refusals = explain_failure(problem, first, found)
        findings += refusals
    return (Solution(problem, each, found, findings, partial(_resample, problem, each, start)) for each in models)


def without_wide_ranges(matrix: TermMatrix, target: Target) -> Target:
    """Test 1: every statistic that goes on is known closely enough to be taken as one value."""
    kept, wide = [], []
    for s in target.statistics:
        sd = matrix.groups["all"].sd[matrix.position[s.term]]
        if s.high - s.low <= constants.WIDEST_RANGE * sd:
            kept.append(s)
        elif sd:
            wide.append(s.name)
    if wide:
        target = target.noting(entries.RANGE_UNUSED(names=abridged(map(repr, wide), 3), statistic=wide[0]))
    rate = target.outcome_rate
    if rate is not None and rate.high - rate.low > constants.WIDEST_RATE * min(rate.middle, 1 - rate.middle):
        target = target.noting(entries.RATE_NOT_EXACT(rate=str(rate), statistic="outcome rate"))
    return replace(target, statistics=tuple(kept))


def _with_single_values(problem: Problem, regression: InfluenceRegression) -> Problem:
    """The middles of the ranges, moved just enough to agree. Those of a variable's rounded levels need not sum to 1."""
    base, values = regression.base, (problem.low + problem.high) / 2
    if np.any(problem.low < problem.high):
        found = tilt(regression.design.columns, base.weights, problem.low, problem.high, base.scale, sharpness=1.0)
        values = found.target_means if found.status == "converged" else values
        values = np.where(np.isfinite(base.scale), values, np.clip(base.mean, problem.low, problem.high))
    return replace(problem, low=values, high=values)


def _check_positivity(problem: Problem, regression: InfluenceRegression) -> tuple[Floats, list[Finding]]:
    """Tests 2 to 4, and the weights to start from: zero outside the sub-population that the site belongs to."""
    columns, base, names = regression.design.columns, regression.base, problem.names
    target, findings = problem.low, []
    least, greatest = columns.extremes(base.weights > 0)
    span, sd = greatest - least, np.where(np.isfinite(base.scale), base.scale, 0)
    # Only a column of two values has this variance.
    binary = (span > 0) & np.isclose(sd**2, (base.mean - least) * (greatest - base.mean), rtol=1e-7, atol=0)
    pinned = np.where(binary & (target == least), 1.0, 0.0) - np.where(binary & (target == greatest), 1.0, 0.0)
    away = columns.times(pinned / np.where(binary, span, 1)) - pinned @ (target / np.where(binary, span, 1))
    start = base.weights * (away < 0.5)
    if pinned.any():
        entry = entries.SUB_POPULATION if start.any() else entries.NO_SUB_POPULATION
        findings.append(entry(alike=int(np.count_nonzero(pinned)), statistic=names[np.flatnonzero(pinned)[0]]))
        if not start.any():
            return start, findings
        least, greatest = columns.extremes(start > 0)
    start /= start.sum()
    mean, rows, varies = columns.sums(start), np.count_nonzero(start), greatest > least
    with np.errstate(divide="ignore", invalid="ignore"):
        inside, outside = ((value - least) / (greatest - least) for value in (mean, target))
        variance = (outside**2 / inside + (1 - outside) ** 2 / (1 - inside)) / rows
    most_variance = constants.VARIANCE_LIMIT if rows > constants.SMALL_COHORT else 2 / rows
    tests = {
        entries.CONSTANT_HERE: ~varies & (np.abs(target - least) >= constants.CONSTANT_LIMIT),
        entries.SKEWED_FLAG: binary & varies & (variance > most_variance),
        entries.BEYOND_RANGE: varies & (np.maximum(least - target, target - greatest) > constants.RANGE_SLACK),
    }
    for entry, failed in tests.items():
        for at in np.flatnonzero(failed)[:MOST_NAMED]:
            findings.append(entry(statistic=names[at], internal=float(mean[at]), external=float(target[at])))
    return start, findings


def _match(problem: Problem, columns: Columns, start: Floats) -> Tilt:
    target, scale = problem.low, scale_of(moments(columns, start)[1])
    found = exponentiated_gradient(columns, start, target, scale, PATIENCE)
    if found.status != "out_of_iterations":
        return found
    # Newton's method shows in a few steps whether the remaining iterations could end in anything but a refusal.
    quick = tilt(columns, start, target, target, scale)
    return quick if quick.status == "unreachable" else exponentiated_gradient(columns, start, target, scale)


def _check_difference(problem: Problem, regression: InfluenceRegression, found: Tilt) -> list[Finding]:
    """The last test. It catches a statistic that the sub-population or a resample could not move."""
    means, target = regression.design.columns.sums(found.weights), problem.low
    gaps = np.abs(means - target) / regression.base.scale
    if gaps.max(initial=0) < constants.MAX_DIFFERENCE:
        return []
    at = int(np.argmax(gaps))
    here, there = float(means[at]), float(target[at])
    return [entries.STILL_DIFFERS(gap=float(gaps[at]), statistic=problem.names[at], internal=here, external=there)]


def _resample(
    problem: Problem, regression: InfluenceRegression, start: Floats, count: int, seed: int
) -> Iterator[Floats | None]:
    """The bootstrap over the internal rows."""
    design, rng = regression.design, np.random.default_rng(seed)
    points = np.flatnonzero(design.own_weights)
    keys = (
        fingerprints(design.columns) + regression.model.predictions[design.rows] * np.pi + design.own_weights * 2**0.5
    )
    points = points[np.argsort(keys[points])]  # So that the draws do not depend on the order of the rows.
    for _ in range(count):
        drawn = start * np.bincount(rng.choice(points, len(points)), minlength=len(start))
        found = _match(problem, design.columns, drawn / drawn.sum()) if drawn.any() else None
        if found is None or found.status != "converged" or _check_difference(problem, regression, found):
            yield None
        else:
            yield found.weights
