"""Differences between models, and models ranked over sites.

Estimates that rest on the same rows, internal or the site's, err together. Their correlations come from the influence
values of every point, so a difference gets a far narrower interval than its two sides.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby, product
from math import comb, sqrt

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.estimation.assessment import Assessment, Settings
from elsewhere.estimation.fitting import Fitter
from elsewhere.estimation.intervals import Variance, explain
from elsewhere.metrics.intervals import ROUNDING, critical_value, two_sided_p

# How much of the unseen shift two sites share. All that is peculiar to the internal source is common to them.
SHARED_SHIFT = 0.5


@dataclass(frozen=True)
class _Errors:
    """One estimate's errors, metric by metric.

    `influence` (points, metrics) is on the points of the site's problems, where `noise` (points,) is the variance
    that a value of 1 brings to the site's sample. `internal` and `unseen` (metrics, 2 * rows) are unit vectors, whose
    inner products with another estimate's are the correlations of those two parts.
    """

    variance: Variance
    influence: Floats
    noise: Floats
    internal: Floats
    unseen: Floats


def _errors(fitter: Fitter, assessment: Assessment, settings: Settings) -> _Errors:
    fit = fitter.fit(fitter.pose(assessment.target), assessment.model)
    measured = [metric.measure(fit.weighted) for metric in settings.metrics]
    influence = np.column_stack([each.influence() for each in measured])
    residuals = influence.copy()
    for each, offset in zip(explain(fit, measured), fit.offsets, strict=True):
        part = each.part
        block = residuals[offset : offset + len(part.tilt.weights)]
        block -= (
            part.problem.layout.columns.times(each.coefficients / part.footing.start.scale[:, None]) / part.problem.mass
        )
        block -= part.tilt.weights @ block

    def unit(weights: Floats) -> Floats:
        vectors = np.array([fit.by_row(weights * column).ravel() for column in residuals.T])
        return np.asarray((vectors / np.maximum(np.linalg.norm(vectors, axis=1), 1e-300)[:, None]).astype(np.float32))

    noise = fit.weights * fit.posed.target.person_share(fit.posed.space)[fit.sample.outcome.astype(int)]
    return _Errors(assessment.variance, influence, noise, unit(fit.weights), unit(np.sqrt(fit.weights)))


def _within_site(one: _Errors, other: _Errors) -> Floats:
    """The covariance of two models' errors at one site, less what they share with other sites."""
    if one is other:
        return one.variance.site_sample + (1 - SHARED_SHIFT) * one.variance.unseen_shift + one.variance.statistics
    noise = one.noise + other.noise
    sizes = np.sqrt((noise @ one.influence**2) * (noise @ other.influence**2))
    sampled = noise @ (one.influence * other.influence) / np.maximum(sizes, 1e-300)
    unseen = np.einsum("ij,ij->i", one.unseen, other.unseen, dtype=float)
    return np.asarray(
        np.sqrt(one.variance.site_sample * other.variance.site_sample) * sampled
        + np.sqrt(one.variance.unseen_shift * other.variance.unseen_shift) * unseen * (1 - SHARED_SHIFT)
        # Doubt about the statistics themselves, such as the outcome rate, moves all models the same way.
        + np.sqrt(one.variance.statistics * other.variance.statistics) * np.maximum(unseen, 0)
    )


def covariance(
    fitter: Fitter, assessments: Sequence[Assessment], settings: Settings, sums: Floats | None = None
) -> Floats:
    """Of weighted sums of the estimates, one for each row of `sums` (k, assessments), or else of the estimates
    themselves. The shape is (metrics, k, k). The assessments of a site must stand together."""
    sums = np.eye(len(assessments)) if sums is None else sums
    found = np.zeros((len(settings.metrics), len(sums), len(sums)))
    shared = np.zeros((2, len(settings.metrics), len(sums), 2 * fitter.cohort.size), dtype=np.float32)
    for _, places in groupby(range(len(assessments)), key=lambda at: assessments[at].target.site):
        errors = {at: _errors(fitter, assessments[at], settings) for at in places}
        for one, other in product(errors, repeat=2):
            if one <= other:
                pair = np.outer(sums[:, one], sums[:, other])
                found += np.multiply.outer(
                    _within_site(errors[one], errors[other]), pair if one == other else pair + pair.T
                )
        for at, each in errors.items():
            internal, unseen = each.variance.internal_sample, SHARED_SHIFT * each.variance.unseen_shift
            for row in np.flatnonzero(sums[:, at]):
                shared[0, :, row] += sums[row, at] * np.sqrt(internal)[:, None] * each.internal
                shared[1, :, row] += sums[row, at] * np.sqrt(unseen)[:, None] * each.unseen
    return np.asarray(found + (shared @ shared.swapaxes(2, 3)).sum(axis=0))


def _contrast(matrices: Floats, one: int, other: int) -> Floats:
    """The standard error of a difference."""
    variance = matrices[..., one, one] + matrices[..., other, other] - 2 * matrices[..., one, other]
    return np.asarray(np.sqrt(np.maximum(variance, 0)))


def differences(fitter: Fitter, assessments: Sequence[Assessment], settings: Settings) -> Iterator[dict[str, object]]:
    """For each pair of the answered `assessments` of one site."""
    z, matrices = critical_value(settings.confidence_level), covariance(fitter, assessments, settings)
    for (one, model), (other, versus) in combinations(enumerate(assessments), 2):
        errors = _contrast(matrices, one, other)
        for metric, gap, error in zip(settings.metrics, model.values - versus.values, errors, strict=True):
            yield {
                "site": model.target.site,
                "model": model.model,
                "versus": versus.model,
                "metric": metric.name,
                "difference": gap,
                "lower": gap - z * error,
                "upper": gap + z * error,
                "p_value": two_sided_p(gap / max(error, ROUNDING)),
                "standard_error": error,
                "threshold": metric.threshold,
            }


def ranking(fitter: Fitter, assessments: Sequence[Assessment], settings: Settings) -> Iterator[dict[str, object]]:
    """Each model's mean and worst figure over sites, for the one metric in `settings`.

    A metric whose ideal is not at the end of its range, such as the calibration slope, is ranked by distance from it.
    Two models are tied unless a paired test of that mean distance parts them, with Bonferroni's correction.
    """
    (metric,) = settings.metrics
    assert metric.ideal is not None
    models = list(dict.fromkeys(each.model for each in assessments))
    if not models:
        return
    values = np.array([each.values[0] for each in assessments])
    losses = np.abs(values - metric.ideal) if np.isfinite(metric.ideal) else -values
    member = np.array([[each.model == model for each in assessments] for model in models])
    means = member / member.sum(axis=1, keepdims=True)
    signs = np.where(values > metric.ideal, 1, -1)
    (matrix,) = covariance(fitter, assessments, settings, np.vstack([means, means * signs]))
    of_losses, mean_losses = matrix[len(models) :, len(models) :], means @ losses
    z = critical_value(1 - (1 - settings.confidence_level) / max(comb(len(models), 2), 1))

    def differ(one: int, other: int) -> bool:
        return bool(abs(mean_losses[one] - mean_losses[other]) > z * _contrast(of_losses, one, other) + ROUNDING)

    for at, model in enumerate(models):
        mean, error = float(means[at] @ values), sqrt(max(matrix[at, at], 0))
        lower, upper = (
            (None, None) if np.isnan(matrix[at, at]) else metric.interval(mean, error, settings.confidence_level)
        )
        worst = assessments[int(np.argmax(np.where(member[at], losses, -np.inf)))]
        tied = [
            models[other] for other in np.argsort(mean_losses, kind="stable") if other != at and not differ(at, other)
        ]
        yield {
            "model": model,
            "mean": mean,
            "lower": lower,
            "upper": upper,
            "worst": worst.values[0],
            "worst_site": worst.target.site,
            "sites": int(member[at].sum()),
            "rank_by_mean": mean_losses[at],
            "rank_by_worst": losses[member[at]].max(),
            "tied_with": ", ".join(tied) or None,
        }
