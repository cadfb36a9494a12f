"""How far an estimate may be from the truth.

To first order a metric is the mean of its influence values. A regression on the matched statistics splits each into
a part that they explain and a residual. The variance about the figure on the site's own rows is

    internal_sample + site_residual + unseen_shift + statistics,

and that about the figure for the site's patients at large adds `site_explained`: the statistics, and the outcome rate,
are themselves those of a sample. docs/methods.md gives the formula of each part.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from elsewhere.arrays import Bools, Floats
from elsewhere.estimation.fitting import Fit, Solved
from elsewhere.estimation.problems import Target
from elsewhere.metrics.measured import Measured
from elsewhere.metrics.registry import Metric
from elsewhere.weighting.covariance import effective_size
from elsewhere.weighting.logistic import LOG_ODDS_LIMIT, logit

# Fitted together, for coverage on simulated and real sites (docs/accuracy.md).
INTERNAL_INFLATION, BEYOND_EXTREME = 1.5, 0.03
SPLIT_FLOOR, SPLIT_SHARE, SPLIT_APART, SPLIT_SHAPE = 0.008, 0.15, 0.1, 0.03
UNSPLIT_FLOOR, UNSPLIT_SHARE, UNSPLIT_RATE, UNSPLIT_MOST, UNSPLIT_SHAPE = 0.007, 0.6, 0.3, 0.1, 0.3
LARGEST_SHIFT = 2.0  # In standard deviations. One rare statistic is not to speak for all.
HIDDEN_RATE_SPREAD = 0.8  # In log odds: a hidden count may be as low as 1.
UNKNOWN_RATE_SPREAD = 0.4  # In log odds: how much the baseline risk may differ at a site that does not give its rate.


@dataclass(frozen=True)
class Variance:
    """The parts of the metrics' variances, each of shape (metrics,)."""

    internal_sample: Floats
    site_residual: Floats
    site_explained: Floats
    unseen_shift: Floats
    statistics: Floats

    @classmethod
    def unknown(cls, metrics: int) -> "Variance":
        return cls(*np.full((len(fields(cls)), metrics), np.nan))

    @property
    def site_sample(self) -> Floats:
        return self.site_residual + self.site_explained

    @property
    def about_sample(self) -> Floats:
        return self.internal_sample + self.site_residual + self.unseen_shift + self.statistics

    @property
    def about_population(self) -> Floats:
        return self.about_sample + self.site_explained

    def of(self, places: list[int]) -> "Variance":
        return Variance(*(getattr(self, part.name)[places] for part in fields(self)))


@dataclass(frozen=True)
class Explained:
    """One problem's influence values (probe, metrics), regressed on its statistics.

    `weights` (probe,) sum to 1. `influence` and `residuals` are in units of the whole metric: they are multiplied by
    the problem's share of the site. `looseness` is each standardised statistic's own variance.
    """

    part: Solved
    weights: Floats
    cases: Bools
    influence: Floats
    residuals: Floats
    coefficients: Floats
    looseness: Floats

    @property
    def mean_square(self) -> Floats:
        return self.weights @ self.residuals**2


def explain(fit: Fit, measured: Sequence[Measured]) -> list[Explained]:
    shift, found = seen_shift(fit), []
    for part, offset in zip(fit.parts, fit.offsets, strict=True):
        problem, footing = part.problem, part.footing
        weights = part.tilt.weights[footing.probe] * footing.expansion
        weights /= weights.sum()
        influence = problem.mass * np.column_stack([each.influence(footing.probe + offset) for each in measured])
        # A statistic is taken to be uniform over its range. If that is wide beside the noise, it explains little.
        looseness = ((problem.high - problem.low) / footing.start.scale) ** 2 / 12
        noise = 1 / effective_size(part.tilt.weights) + _site_noise(fit, part) + shift
        coefficients = footing.regress(influence, looseness / noise)
        residuals = influence - footing.covariance.predict(coefficients)
        residuals = (residuals - weights @ residuals) * _optimism(part)
        cases = problem.layout.outcome[footing.probe]
        found.append(Explained(part, weights, cases, influence, residuals, coefficients, looseness))
    return found


def variance(fit: Fit, explained: Sequence[Explained], finite_sample: Floats) -> Variance:
    """`finite_sample` (metrics,) is the variance that influence values do not show."""
    residual = site_variance(fit, explained, [each.residuals for each in explained])
    whole = site_variance(fit, explained, [each.influence for each in explained])
    return Variance(
        internal_sample=np.sum([_internal_variance(each) for each in explained], axis=0),
        site_residual=residual + finite_sample,
        site_explained=np.maximum(whole - residual, 0),
        unseen_shift=_unseen_variance(fit, explained) + _overlap_variance(fit, explained),
        statistics=np.sum([_range_variance(each) for each in explained], axis=0) + _rate_variance(fit, explained),
    )


def site_variance(fit: Fit, explained: Sequence[Explained], values: Sequence[Floats]) -> Floats:
    """Of the mean of `values` over a sample like the site's. They are not centred within the classes, so the noise
    in the outcome rate counts too."""
    person = fit.posed.target.person_share(fit.posed.space)
    return np.asarray(
        sum(
            (each.weights * person[each.cases.astype(int)]) @ found**2 / each.part.problem.mass
            for each, found in zip(explained, values, strict=True)
        )
    )


def finite_sample(fit: Fit, metrics: Sequence[Metric], measured: Sequence[Measured]) -> tuple[Floats, Floats]:
    """How far each metric on the site's own rows is expected to lie from the estimate, and the variance of that."""
    size = 1 / fit.posed.target.person_share(fit.posed.space)[1]
    found = [
        metric.finite_sample(fit.weighted, size) if metric.finite_sample and each.value is not None else (0.0, 0.0)
        for metric, each in zip(metrics, measured, strict=True)
    ]
    offsets, variances = np.array(found).T
    return offsets, variances


def seen_shift(fit: Fit) -> float:
    """The mean squared standardised distance from the internal means to the site's, beyond sampling noise: over the
    statistics or, if that is more, over the directions that follow the model. Thousands of small shifts can add up."""
    shifts = []
    for part in fit.parts:
        footing, start = part.footing, part.footing.start
        gaps, varies = part.tilt.aims - start.mean, np.isfinite(start.scale)
        each = np.mean(np.minimum((gaps / start.scale)[varies] ** 2, LARGEST_SHIFT**2)) if varies.any() else 0.0
        size = np.sum(footing.covariance.weights @ footing.covariance.predict(footing.directions) ** 2)
        along = np.sum((gaps @ footing.raw_directions) ** 2) / max(size, 1e-12)
        shifts.append(max(float(max(each, along)) - 1 / start.effective - _site_noise(fit, part), 0.0))
    return float(np.mean(shifts))


def _site_noise(fit: Fit, part: Solved) -> float:
    """One over the effective number of the site's people in this problem."""
    target, space, among = fit.posed.target, fit.posed.space, part.problem.layout.among
    person, rate = target.person_share(space), target.rate(space)
    return float(person @ [1 - rate, rate] if among == "all" else person[int(among == "cases")] / part.problem.mass)


def _optimism(part: Solved) -> float:
    """Residuals look smaller in the rows that were fitted, by the regression here or in making a score."""
    footing = part.footing
    fitted = np.isfinite(footing.start.scale).sum() / effective_size(footing.covariance.weights)
    # Only a model's own score can have been fitted closely enough to it to flatter.
    score = part.problem.layout.space.scores.get(footing.model.name)
    return float(np.sqrt(score.optimism if score else 1.0) / (1 - min(fitted, 0.7)))


def _internal_variance(explained: Explained) -> Floats:
    weights = explained.part.tilt.weights
    own = weights[explained.part.footing.probe]
    by_row = (explained.weights * own) @ explained.residuals**2
    # A few heavy rows may happen to have small residuals, so take the larger of two views.
    residual = np.maximum(by_row, explained.mean_square / effective_size(weights))
    # A regression fits the most extreme rows exactly, and the site has people beyond them.
    extreme = np.abs(own[:, None] * (explained.influence - explained.weights @ explained.influence)).max(axis=0)
    return np.asarray(INTERNAL_INFLATION * residual + (BEYOND_EXTREME * extreme) ** 2)


def _unseen_variance(fit: Fit, explained: Sequence[Explained]) -> Floats:
    """A trait that no statistic reports mostly moves the unexplained part of the model's log odds up or down. Where
    the statistics are split by outcome, it moves that of cases and non-cases alike; where not, each goes its own way.
    """
    moves, spread = [], np.zeros(explained[0].residuals.shape[1])
    for each in explained:
        for members in (each.cases, ~each.cases):
            if (share := each.weights[members].sum()) > 0:
                weights, residuals = each.weights[members] / share, each.residuals[members] * share
                log_odds = each.part.footing.unexplained_log_odds[members]
                log_odds, residuals = log_odds - weights @ log_odds, residuals - weights @ residuals
                moves.append((weights * log_odds) @ residuals / np.sqrt(weights @ log_odds**2 + 1e-300))
                spread += weights @ residuals**2
    together, apart = np.sum(moves, axis=0) ** 2, np.sum(np.square(moves), axis=0)
    shape, shift = np.maximum(spread - apart, 0), seen_shift(fit)
    if_split = (SPLIT_FLOOR + SPLIT_SHARE * shift) * (together + SPLIT_APART * apart + SPLIT_SHAPE * shape)
    size = min(UNSPLIT_FLOOR + UNSPLIT_SHARE * shift + UNSPLIT_RATE * _rate_shift(fit), UNSPLIT_MOST)
    split = fit.posed.target.split_share
    return np.asarray(split * if_split + (1 - split) * size * (apart + UNSPLIT_SHAPE * shape))


def _rate_shift(fit: Fit) -> float:
    """The squared change, in log odds, of the outcome rate beside the mean prediction."""
    space, predictions = fit.posed.space, fit.parts[0].footing.model.predictions
    there = np.array([fit.weighted.prevalence, fit.weighted.mean_prediction])
    here = np.array([space.outcome_rate, space.survey @ predictions / space.survey.sum()])
    observed, predicted = logit(there.clip(0, 1), LOG_ODDS_LIMIT) - logit(here.clip(0, 1), LOG_ODDS_LIMIT)
    return float((observed - predicted) ** 2)


def _overlap_variance(fit: Fit, explained: Sequence[Explained]) -> Floats:
    """People with no like here are explained less well than others, though not wholly unexplained."""
    total = np.zeros(explained[0].residuals.shape[1])
    for each in explained:
        spread = each.weights @ (each.influence - each.weights @ each.influence) ** 2
        for among, share in fit.posed.lacking.items():
            if each.part.problem.layout.among in (among, "all"):
                total += share**2 * np.sqrt(each.mean_square * spread)
    return total


def _range_variance(explained: Explained) -> Floats:
    """From the statistics' ranges, and from what the weights still miss."""
    part = explained.part
    missed = (part.problem.layout.columns.sums(part.tilt.weights) - part.tilt.aims) / part.footing.start.scale
    return explained.looseness @ explained.coefficients**2 + (missed @ explained.coefficients) ** 2


def _rate_variance(fit: Fit, explained: Sequence[Explained]) -> Floats:
    """From an outcome rate that is rounded, hidden or unknown. A metric's slope in the rate's log odds is its
    influence summed over the cases."""
    slope = np.sum([(each.weights * each.cases) @ each.influence for each in explained], axis=0)
    rate = fit.weighted.prevalence
    return np.asarray((slope * (_rate_spread(fit.posed.target, rate) if 0 < rate < 1 else 0)) ** 2)


def _rate_spread(target: Target, rate: float) -> float:
    """The standard deviation of the log odds of the outcome `rate`, where no problem's ranges already count it."""
    known = target.outcome_rate
    if known is None:
        return UNKNOWN_RATE_SPREAD
    if known.low < known.high and (known.low == 0 or known.high == 1):
        return HIDDEN_RATE_SPREAD
    return (known.high - known.low) / 12**0.5 / (rate * (1 - rate)) if target.split or target.separable else 0.0
