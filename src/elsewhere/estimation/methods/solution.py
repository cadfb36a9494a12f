"""What a method gives for one problem and model, and why it could give no more."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats, Indices
from elsewhere.estimation.designs import Problem
from elsewhere.estimation.regression import InfluenceRegression
from elsewhere.findings import Finding
from elsewhere.findings.estimation import OUT_OF_ITERATIONS, UNREACHABLE
from elsewhere.weighting.tilting import Tilt, tilt

MOST_NAMED = 5


@dataclass(frozen=True, eq=False)
class Solution:
    """A method whose intervals come from resampling gives `resample`. From a number of resamples and a seed, it yields
    each one's weights, or None where they could not be matched. One that takes back part of what matching did
    gives the weights `as_matched`."""

    problem: Problem
    regression: InfluenceRegression
    tilt: Tilt
    findings: list[Finding]
    resample: Callable[[int, int], Iterator[Floats | None]] | None = None
    as_matched: Floats | None = None

    @cached_property
    def means(self) -> Floats:
        """Of the design's columns, under the weights."""
        return self.regression.design.columns.sums(self.tilt.weights)


def match_exactly(problem: Problem, regression: InfluenceRegression) -> Tilt:
    """Within their ranges, rounded means are drawn towards the middle, unless only the very ends can be reached."""
    solve = partial(tilt, regression.design.columns, regression.base.weights, problem.low, problem.high)
    found = solve(regression.base.scale, sharpness=constants.RANGE_SHARPNESS)
    return found if found.status == "converged" or np.all(problem.low == problem.high) else solve(regression.base.scale)


def closest_balance(problem: Problem, regression: InfluenceRegression, chosen: Indices) -> tuple[Tilt, Finding, float]:
    """About the best balance on the `chosen` columns that any weights reach, a refusal that names the statistics that
    it misses most, and by how many standard deviations at worst."""
    columns, base = regression.design.columns.select(chosen), regression.base
    low, high, scale = problem.low[chosen], problem.high[chosen], base.scale[chosen]
    closest = tilt(
        columns, base.weights, low, high, scale, ridge=constants.CLOSEST_RIDGE, sharpness=1e3, tolerance=1e-5
    )
    means = columns.sums(closest.weights)
    wanted = np.clip(means, low, high)
    gaps = np.abs(means - wanted) / scale
    worst = [at for at in np.argsort(-gaps, kind="stable")[:MOST_NAMED] if gaps[at] >= gaps.max() / 4]
    names = np.array(problem.names)[chosen].tolist()
    refusal = UNREACHABLE(
        misses="; ".join(f"'{names[at]}' is {wanted[at]:.4g} at the site and {means[at]:.4g} at best" for at in worst),
        names="; ".join(f"'{names[at]}'" for at in worst),
        statistic=names[worst[0]],
        internal=float(means[worst[0]]),
        external=float(wanted[worst[0]]),
    )
    return closest, refusal, float(gaps.max())


def explain_failure(problem: Problem, regression: InfluenceRegression, stopped: Tilt) -> tuple[Tilt, list[Finding]]:
    """Why a solver stopped short, with the closest weights: an unreachable target is told apart from a slow solve."""
    if stopped.status == "out_of_iterations" and match_exactly(problem, regression).status == "converged":
        return stopped, [OUT_OF_ITERATIONS(iterations=len(stopped.trace) - 1)]
    closest, refusal, _ = closest_balance(problem, regression, np.arange(len(problem.low)))
    return closest, [refusal]
