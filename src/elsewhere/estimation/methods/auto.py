"""The default method: match every statistic softly, and then match tightly what follows the model's predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.estimation.designs import Problem
from elsewhere.estimation.methods.solution import MOST_NAMED, Solution, closest_balance
from elsewhere.estimation.regression import InfluenceRegression
from elsewhere.findings import Finding
from elsewhere.metrics.discrimination import auroc
from elsewhere.metrics.sample import Sample
from elsewhere.summaries.terms import has_risk
from elsewhere.weighting.columns import Columns
from elsewhere.weighting.covariance import WIDEST_FACTORED, effective_size
from elsewhere.weighting.tilting import Tilt, tilt

DISCRIMINATION_STEPS = 3  # The AUROC is nearly linear in the weights, so each step gains two digits or so.


def weigh(problem: Problem, models: Sequence[InfluenceRegression]) -> Iterator[Solution]:
    """Without shrinkage the models have the same base weights, and so share one soft match."""
    for regression in models:
        if regression is models[0] or problem.plan.shrinkage:
            soft = _match_softly(problem, regression)
            findings = _check_reach(problem, regression, soft)
        found = _match_tightly(regression, soft)
        if all(statistic.among == "all" for statistic in problem.statistics) and problem.plan.among == "all":
            kept = _keep_discrimination(regression, found)
            yield Solution(problem, regression, kept, findings, as_matched=found.weights)
        else:
            yield Solution(problem, regression, found, findings)


def _match_softly(problem: Problem, regression: InfluenceRegression) -> Tilt:
    design, base, width = regression.design, regression.base, regression.design.columns.width
    enough = min(constants.ROWS_PER_STATISTIC * width, constants.KEPT_SHARE * base.effective)
    ridge = constants.SOFTNESS * max(width, 1) / base.effective
    # Wide problems iterate in a way that no order of the rows can change, so they need not converge to the last digit.
    tolerance = 1e-8 if width <= WIDEST_FACTORED else 1e-5

    def solve(ridge: float, score_ridge: float) -> Tilt:
        ridges = np.where(design.on_scores, score_ridge, ridge)
        if design.plan.with_outcome:
            ridges[-1] = 0
        statistics = problem.low, problem.high, base.scale
        sharpness = constants.RANGE_SHARPNESS
        return tilt(design.columns, base.weights, *statistics, ridge=ridges, sharpness=sharpness, tolerance=tolerance)

    found = solve(ridge, constants.SCORE_SOFTNESS * ridge)
    while effective_size(found.weights) < enough and ridge < constants.MOST_RIDGE:
        ridge *= 4
        found = solve(ridge, constants.SCORE_SOFTNESS * ridge)
    scores = np.flatnonzero(design.on_scores)
    if 0 < len(scores) < width and _gaps(regression, found)[scores].max() > constants.SCORE_MISSED:
        # The features have pulled the scores away, so these get the ridge that they would have by themselves.
        found = solve(ridge, constants.SCORE_SOFTNESS * constants.SOFTNESS * len(scores) / base.effective)
    return found


def _gaps(regression: InfluenceRegression, found: Tilt) -> Floats:
    """How far each column's mean is from its target, in standard deviations."""
    return np.abs(regression.design.columns.sums(found.weights) - found.target_means) / regression.base.scale


def _check_reach(problem: Problem, regression: InfluenceRegression, soft: Tilt) -> list[Finding]:
    """Softness must not hide a site that no weights could reach. Many statistics together may be out of reach only
    for want of rows, but if a handful are, the internal rows lack some kind of person."""
    gaps = _gaps(regression, soft)
    gaps[[at for at, statistic in enumerate(problem.statistics) if has_risk(statistic.term)]] = 0
    if gaps.max(initial=0) < constants.OUT_OF_REACH:
        return []
    worst = np.argsort(-gaps, kind="stable")[: min(MOST_NAMED, np.count_nonzero(gaps))]
    _, refusal, gap = closest_balance(problem, regression, worst)
    return [refusal] if gap >= constants.OUT_OF_REACH else []


def _match_tightly(regression: InfluenceRegression, soft: Tilt) -> Tilt:
    columns, means = regression.direction_columns, soft.target_means @ regression.raw_directions
    scale, ridge = np.ones(columns.width), np.full(columns.width, constants.TIGHT_RIDGE)
    if regression.design.plan.with_outcome:
        columns = columns.beside(Columns.of(regression.design.is_case[:, None].astype(float)))
        means, scale = np.append(means, soft.target_means[-1]), np.append(scale, regression.base.scale[-1])
        ridge = np.append(ridge, 0)
    tight = tilt(columns, soft.weights, means, means, scale, ridge=ridge)
    status = soft.status if soft.status != "converged" else tight.status
    return replace(soft, weights=tight.weights, status=status, trace=soft.trace + tight.trace)


def _keep_discrimination(regression: InfluenceRegression, matched: Tilt) -> Tilt:
    """Statistics that are not split by outcome do not say how far apart the classes lie. Matching them still changes
    the AUROC, and on real sites a small or noisy change makes it worse. So the weights are tilted back until only the
    part of the change that stands clear of noise is left, while what follows the predictions stays matched."""
    design, base, weights = regression.design, regression.base.weights, matched.weights
    if not 0 < weights @ design.is_case < 1 - 1e-12:
        return matched
    sample = Sample(design.is_case, regression.predictions())
    before, after = (auroc(sample.weighted(each)) for each in (base, weights))
    assert before.value is not None and after.value is not None
    change = after.value - before.value
    variance = np.sum((weights * after.influence() - base * before.influence()) ** 2)
    noise = constants.UNSPLIT_NOISE**2 + constants.UNSPLIT_Z**2 * variance
    wanted = before.value + change * (1 - noise / max(change**2, noise))
    held = np.column_stack([regression.direction_columns.dense(), design.is_case])
    for _ in range(DISCRIMINATION_STEPS):
        now = auroc(sample.weighted(weights))
        assert now.value is not None
        columns = Columns.of(np.column_stack([held, now.influence()]))
        means = np.append(matched.weights @ held, wanted - now.value)
        tilted = tilt(columns, weights, means, means, np.ones(columns.width))
        if tilted.status != "converged":
            break
        weights = tilted.weights
    return replace(matched, weights=weights)
