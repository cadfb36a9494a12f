"""How far an estimate may be from the truth.

To first order a metric is the mean of its influence values f. A regression on the matched statistics leaves a residual
r. With weights w that sum to 1, at a site of n people, the variance has these parts:

    internal_sample  sum(w^2 r^2), inflated
    site_residual    sum(w r^2) / n
    site_explained   sum(w f^2) / n, less site_residual: the statistics and the outcome rate are those of a sample
    unseen_shift     from the populations' differing in ways that no statistic shows
    statistics       from figures that are rounded, hidden, unknown, or missed by the weights

The interval for the site's patients at large has all five. The sample interval, for its summarised rows, leaves out
`site_explained`. docs/methods.md gives each part in full.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.estimation import censoring
from elsewhere.estimation.extrapolation import extrapolation_variance
from elsewhere.estimation.methods.solution import Solution
from elsewhere.estimation.overlap import largest_shares
from elsewhere.estimation.site_weights import SiteWeights
from elsewhere.estimation.targets import Target
from elsewhere.metrics.measured import Measured
from elsewhere.metrics.registry import Metric
from elsewhere.weighting.covariance import effective_size
from elsewhere.weighting.logistic import logit


@dataclass(frozen=True)
class Variance:
    """The parts of the metrics' variances, each of shape (metrics,)."""

    internal_sample: Floats
    site_residual: Floats
    site_explained: Floats
    unseen_shift: Floats
    statistics: Floats

    @property
    def site_sample(self) -> Floats:
        return self.site_residual + self.site_explained

    @property
    def about_sample(self) -> Floats:
        return self.internal_sample + self.site_residual + self.unseen_shift + self.statistics

    @property
    def about_population(self) -> Floats:
        return self.about_sample + self.site_explained

    def take(self, metrics: list[int]) -> "Variance":
        return Variance(*(part[metrics] for part in vars(self).values()))


@dataclass(frozen=True)
class Influence:
    """One solution's influence `values` (subsample, metrics), regressed on its statistics.

    `weights` (subsample,) sum to 1. The values are in units of the whole metric: they are multiplied by the problem's
    share of the site. `range_variance` is that of each standardised statistic, taken as uniform over its range.
    """

    solution: Solution
    weights: Floats
    values: Floats
    residuals: Floats
    coefficients: Floats
    range_variance: Floats

    @property
    def residual_variance(self) -> Floats:
        return self.weights @ self.residuals**2


def regress_influence(found: SiteWeights, measured: Sequence[Measured]) -> list[Influence]:
    shift, regressed = _seen_shift(found), []
    for solution, offset in zip(found.solutions, found.offsets, strict=True):
        problem, regression = solution.problem, solution.regression
        weights = solution.tilt.weights[regression.subsample] * regression.expansion
        weights /= weights.sum()
        points = regression.subsample + offset
        values = problem.mass * np.column_stack([found.to_explain(each, points) for each in measured])
        # A statistic whose range is wide beside the noise explains little.
        range_variance = ((problem.high - problem.low) / regression.base.scale) ** 2 / 12
        noise = 1 / effective_size(solution.tilt.weights) + _site_noise(found.site.target, solution) + shift
        coefficients = regression.coefficients(values, range_variance / noise)
        residuals = values - regression.covariance.predict(coefficients)
        residuals = (residuals - weights @ residuals) * _optimism(solution)
        regressed.append(Influence(solution, weights, values, residuals, coefficients, range_variance))
    return regressed


def intervals(
    found: SiteWeights,
    metrics: Sequence[Metric],
    measured: Sequence[Measured],
    confidence_level: float,
    resampled: Floats | None = None,
) -> tuple[Variance, Floats]:
    """The variance, and the limits (metrics, 4): lower, upper, sample_lower and sample_upper.

    `resampled` is the variance over resamples, for a method that has them. It is then all of the sample interval's.
    """
    target, influences = found.site.target, regress_influence(found, measured)
    bias, beyond_first_order = np.zeros((2, len(metrics)))
    for at, metric in enumerate(metrics):
        if metric.finite_sample and measured[at].value is not None:
            bias[at], beyond_first_order[at] = metric.finite_sample(found.weighted, 1 / target.person_share[1])
    bias += sum(map(_change_not_made, influences))
    whole, zero = _whole_variance(found, measured, influences), np.zeros(len(metrics))
    if resampled is None:
        residual = sum(_site_variance(target, each, each.residuals) for each in influences)
        variance = Variance(
            internal_sample=np.sum([_internal_variance(each) for each in influences], axis=0),
            site_residual=residual + beyond_first_order,
            site_explained=np.maximum(whole - residual, zero),
            unseen_shift=_unseen_variance(found, influences)
            + sum(_overlap_variance(found, each) for each in influences)
            + extrapolation_variance(found, metrics),
            statistics=sum(map(_range_variance, influences))
            + _rate_variance(found, influences)
            + _mean_variance(found, measured),
        )
    else:
        bias = zero
        variance = Variance(
            internal_sample=resampled,
            site_residual=zero,
            site_explained=whole + beyond_first_order,
            unseen_shift=zero,
            statistics=zero,
        )
    undefined = [each.value is None for each in measured]
    variance = Variance(**{name: np.where(undefined, np.nan, part) for name, part in vars(variance).items()})

    limits = np.full((len(metrics), 4), np.nan)
    errors, sample_errors = np.sqrt(variance.about_population), np.sqrt(variance.about_sample)
    for at, (metric, each) in enumerate(zip(metrics, measured, strict=True)):
        if each.value is None or np.isnan(errors[at]):
            continue
        # The sample interval is centred on the figure to expect on the site's rows, and is stretched to the estimate.
        expected = float(np.clip(each.value + bias[at], *metric.range))
        low, high = metric.interval(expected, sample_errors[at], confidence_level, stakes=each.stakes)
        sample_lower, sample_upper = min(low, each.value), max(high, each.value)
        # The population interval is never the narrower one.
        size = each.share / target.person_share.max()
        low, high = metric.interval(each.value, errors[at], confidence_level, size, each.stakes)
        limits[at] = min(low, sample_lower), max(high, sample_upper), sample_lower, sample_upper
    return variance, limits


def _change_not_made(influence: Influence) -> Floats:
    """Half of the change that a method took back as noise. It may have been real, so the interval leans its way."""
    solution, regression = influence.solution, influence.solution.regression
    if solution.as_matched is None:
        return np.zeros(influence.values.shape[1])
    change = (solution.as_matched - solution.tilt.weights)[regression.subsample] * regression.expansion
    return np.asarray(change @ influence.values / 2)


def _whole_variance(found: SiteWeights, measured: Sequence[Measured], influences: Sequence[Influence]) -> Floats:
    """Of the metrics themselves, over samples like the site's."""
    target = found.site.target
    if not target.is_censored:
        return np.asarray(sum(_site_variance(target, each, each.values) for each in influences))
    regressions = [each.solution.regression for each in influences]
    points = np.concatenate([each.subsample + offset for each, offset in zip(regressions, found.offsets, strict=True)])
    weights = np.concatenate([each.weights * each.solution.problem.mass for each in influences])
    values = np.column_stack([each.influence(points) for each in measured])
    centred = found.predictions[points] - weights @ found.predictions[points]
    of_everyone = np.outer(centred, [each.mean_slope for each in measured])
    is_case = np.concatenate([each.is_case for each in regressions])
    return censoring.site_variance(target, weights, is_case, values - weights @ values, of_everyone)


def _mean_variance(found: SiteWeights, measured: Sequence[Measured]) -> Floats:
    """With censoring, from what is not known of everyone's mean prediction."""
    variance = found.mean_prediction.variance if found.mean_prediction else 0.0
    return np.array([each.mean_slope**2 * variance for each in measured])


def _site_variance(target: Target, influence: Influence, values: Floats) -> Floats:
    """Of the mean of `values` over a sample like the site's. Influence values are not centred within the classes, so
    the noise in the outcome rate counts too."""
    person_share = target.person_share[influence.solution.regression.is_case.astype(int)]
    return np.asarray((influence.weights * person_share) @ values**2 / influence.solution.problem.mass)


def _site_noise(target: Target, solution: Solution) -> float:
    """One over the effective number of the site's people in this problem."""
    among = solution.problem.plan.among
    if among == "all":
        return float(target.person_share @ [1 - target.rate, target.rate])
    return float(target.person_share[int(among == "cases")] / solution.problem.mass)


def _optimism(solution: Solution) -> float:
    """Residuals look smaller in the rows that were fitted, by the regression here or in making a score."""
    regression = solution.regression
    fitted = np.isfinite(regression.base.scale).sum() / effective_size(regression.covariance.weights)
    copy = regression.model.copy
    return float(np.sqrt(copy.optimism if copy else 1.0) / (1 - min(fitted, constants.MOST_FITTED)))


def _internal_variance(influence: Influence) -> Floats:
    weights = influence.solution.tilt.weights
    own = weights[influence.solution.regression.subsample]
    # A few heavy rows may happen to have small residuals, so take the larger of two views.
    by_row = (influence.weights * own) @ influence.residuals**2
    residual = np.maximum(by_row, influence.residual_variance / effective_size(weights))
    # A regression fits the most extreme rows exactly, and the site has people beyond them.
    extreme = np.abs(own[:, None] * (influence.values - influence.weights @ influence.values)).max(axis=0)
    return np.asarray(constants.INTERNAL_INFLATION * residual + (constants.BEYOND_EXTREME * extreme) ** 2)


def _unseen_variance(found: SiteWeights, influences: Sequence[Influence]) -> Floats:
    """A trait that no statistic reports mostly moves the unexplained part of the model's log odds up or down. Where
    the statistics are split by outcome, it moves that of cases and non-cases alike; where not, each goes its own way.
    """
    moves, within_classes = [], []
    for each in influences:
        regression = each.solution.regression
        for members in (regression.is_case, ~regression.is_case):
            if (share := each.weights[members].sum()) > 0:
                weights, residuals = each.weights[members] / share, each.residuals[members] * share
                log_odds = regression.unexplained_log_odds[members]
                log_odds, residuals = log_odds - weights @ log_odds, residuals - weights @ residuals
                moves.append((weights * log_odds) @ residuals / np.sqrt(weights @ log_odds**2 + 1e-300))
                within_classes.append(weights @ residuals**2)
    together, apart = np.sum(moves, axis=0) ** 2, np.sum(np.square(moves), axis=0)
    shape, seen = np.maximum(np.sum(within_classes, axis=0) - apart, 0), _seen_shift(found)

    size = constants.SPLIT_FLOOR + constants.SPLIT_SHARE * seen
    if_split = size * (together + constants.SPLIT_APART * apart + constants.SPLIT_SHAPE * shape)
    target = found.site.target
    split_terms = {statistic.term for statistic in target.statistics if statistic.among != "all"}
    split = len(split_terms) / max(len(target.terms), 1)
    if split == 1:
        return np.asarray(if_split)
    size = constants.UNSPLIT_FLOOR + constants.UNSPLIT_SHARE * seen + constants.UNSPLIT_RATE * _rate_shift(found)
    if_unsplit = min(size, constants.UNSPLIT_MOST) * (apart + constants.UNSPLIT_SHAPE * shape)
    return np.asarray(split * if_split + (1 - split) * if_unsplit)


def _seen_shift(found: SiteWeights) -> float:
    """The mean squared standardised distance from the internal means to the site's, beyond sampling noise: over the
    statistics or, if that is more, over the directions that follow the model. Thousands of small shifts can add up."""
    shifts = []
    for solution in found.solutions:
        regression, base = solution.regression, solution.regression.base
        gaps, varies = solution.tilt.target_means - base.mean, np.isfinite(base.scale)
        each = np.minimum((gaps / base.scale)[varies] ** 2, constants.LARGEST_SHIFT**2).sum() / max(varies.sum(), 1)
        along = np.sum((gaps @ regression.raw_directions) ** 2) / max(regression.direction_variance, 1e-12)
        shifts.append(max(float(max(each, along)) - 1 / base.effective - _site_noise(found.site.target, solution), 0.0))
    return float(np.mean(shifts))


def _rate_shift(found: SiteWeights) -> float:
    """The squared change, in log odds, of the outcome rate beside the mean prediction."""
    matrix, weighted = found.model.matrix, found.weighted
    here = np.array([matrix.cohort.classes.rate, matrix.weights @ found.model.predictions / matrix.weights.sum()])
    there = np.array([weighted.prevalence, weighted.mean_prediction])
    observed, predicted = np.diff(logit(np.clip([here, there], 0, 1), constants.LOG_ODDS_LIMIT), axis=0)[0]
    return float((observed - predicted) ** 2)


def _overlap_variance(found: SiteWeights, influence: Influence) -> Floats:
    """People with no like here are explained less well than others, though not wholly unexplained."""
    own = influence.solution.problem.plan.among
    shares = largest_shares(found.site.lacks)
    squared_share = sum(share**2 for among, share in shares.items() if own in (among, "all"))
    if found.has_faithful_score:  # What the score does not know of them is in `extrapolation_variance`.
        return np.asarray(squared_share * constants.LACK_SHIFT**2 * influence.residual_variance)
    whole = influence.weights @ (influence.values - influence.weights @ influence.values) ** 2
    return np.asarray(squared_share * np.sqrt(influence.residual_variance * whole))


def _range_variance(influence: Influence) -> Floats:
    """From the statistics' ranges, and from what the weights still miss."""
    solution = influence.solution
    missed = (solution.means - solution.tilt.target_means) / solution.regression.base.scale
    return influence.range_variance @ influence.coefficients**2 + (missed @ influence.coefficients) ** 2


def _rate_variance(found: SiteWeights, influences: Sequence[Influence]) -> Floats:
    """From an outcome rate that is rounded, hidden or unknown. A metric's slope in the rate's log odds is its
    influence summed over the cases."""
    slope = np.sum([(each.weights * each.solution.regression.is_case) @ each.values for each in influences], axis=0)
    return np.asarray((slope * _rate_sd(found.site.target, found.weighted.prevalence)) ** 2)


def _rate_sd(target: Target, rate: float) -> float:
    """The standard deviation of the log odds of the outcome `rate`."""
    known = target.outcome_rate
    if not 0 < rate < 1:
        return 0.0
    if known is None:
        return constants.UNKNOWN_RATE_SPREAD
    if known.low < known.high and (known.low == 0 or known.high == 1):
        return constants.HIDDEN_RATE_SPREAD
    if target.split or target.separable:
        return float((known.high - known.low) / 12**0.5 / (rate * (1 - rate)))
    return 0.0  # The rate is one of the problem's ranges, and is counted there.
