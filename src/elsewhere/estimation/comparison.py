"""Differences between models, and models ranked over sites.

Estimates that rest on the same rows, internal or the site's, err together. Their correlations come from the influence
values of every point, so a difference gets a far narrower interval than its two sides.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement, groupby
from math import comb

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.estimation.intervals import Variance, regress_influence
from elsewhere.estimation.site_estimate import SiteEstimate
from elsewhere.estimation.site_weights import SiteWeights
from elsewhere.metrics.intervals import ROUNDING, critical_value, two_sided_p
from elsewhere.metrics.registry import Metric, Models


@dataclass(frozen=True)
class Errors:
    """One estimate's errors, metric by metric.

    `influence` (points, metrics) is on the points that all models share at the site, where `noise` (points,) is the
    variance that a value of 1 brings to the site's sample. `internal` and `unseen` (metrics, 2 * rows) are unit
    vectors, whose inner products with another estimate's are the correlations of those two parts.
    """

    site: str
    variance: Variance
    influence: Floats
    noise: Floats
    internal: Floats
    unseen: Floats


def errors_of(
    estimate: SiteEstimate, found: SiteWeights, metrics: Sequence[Metric], by_row: Callable[[Floats], Floats]
) -> Errors:
    """`by_row` carries values from the points to the rows that all the estimates in a comparison share."""
    measured = [metric.measure(found.weighted) for metric in metrics]
    influence = np.column_stack([each.influence() for each in measured])
    residuals = np.column_stack([found.to_explain(each, slice(None)) for each in measured])
    for each, block in zip(regress_influence(found, measured), np.split(residuals, found.offsets[1:]), strict=True):
        solution, scale = each.solution, each.solution.regression.base.scale[:, None]
        block -= solution.regression.design.columns.times(each.coefficients / scale / solution.problem.mass)
        block -= solution.tilt.weights @ block

    def unit(weights: Floats) -> Floats:
        vectors = np.array([by_row(weights * column).ravel() for column in residuals.T])
        return np.asarray((vectors / np.maximum(np.linalg.norm(vectors, axis=1), 1e-300)[:, None]).astype(np.float32))

    noise = found.weights * estimate.target.person_share[found.weighted.sample.outcome.astype(int)]
    internal, unseen = unit(found.weights), unit(np.sqrt(found.weights))
    return Errors(
        estimate.target.site, estimate.variance, influence[found.is_row], noise[found.is_row], internal, unseen
    )


def covariance(errors: Iterable[Errors], sums: Floats) -> Floats:
    """Of weighted sums of the estimates, one for each row of `sums` (k, estimates), with the shape (metrics, k, k).

    A site's errors must stand together. Only one site's are held at a time.
    """
    found, shared = np.zeros(()), None
    for _, group in groupby(enumerate(errors), key=lambda numbered: numbered[1].site):
        at_site = dict(group)
        for one, other in combinations_with_replacement(at_site, 2):
            pair = np.outer(sums[:, one], sums[:, other])
            found = found + np.multiply.outer(
                _within_site(at_site[one], at_site[other]), pair if one == other else pair + pair.T
            )
        for at, each in at_site.items():
            sizes = np.sqrt([each.variance.internal_sample, constants.SHARED_SHIFT * each.variance.unseen_shift])
            loadings = sizes[:, :, None].astype(np.float32) * [each.internal, each.unseen]
            if shared is None:
                shared = np.zeros((2, len(each.internal), len(sums), each.internal.shape[1]), dtype=np.float32)
            for row in np.flatnonzero(sums[:, at]):
                shared[:, :, row] += float(sums[row, at]) * loadings
    return np.zeros((1, 0, 0)) if shared is None else np.asarray(found + (shared @ shared.swapaxes(2, 3)).sum(axis=0))


def _within_site(one: Errors, other: Errors) -> Floats:
    """The covariance of two models' errors at one site, less what they share with other sites."""
    first, second, noise = one.variance, other.variance, one.noise + other.noise
    sizes = np.sqrt((noise @ one.influence**2) * (noise @ other.influence**2))
    sampled = 1.0 if one is other else noise @ (one.influence * other.influence) / np.maximum(sizes, 1e-300)
    unseen = 1.0 if one is other else np.einsum("ij,ij->i", one.unseen, other.unseen, dtype=float)
    return np.asarray(
        np.sqrt(first.site_sample * second.site_sample) * sampled
        + np.sqrt(first.unseen_shift * second.unseen_shift) * unseen * (1 - constants.SHARED_SHIFT)
        # Rounded figures are taken to move two models alike only as far as their residuals agree.
        + np.sqrt(first.statistics * second.statistics) * np.maximum(unseen, 0)
    )


def _error_of_difference(matrices: Floats, one: int, other: int) -> Floats:
    variance = matrices[..., one, one] + matrices[..., other, other] - 2 * matrices[..., one, other]
    return np.asarray(np.sqrt(np.maximum(variance, 0)))


def differences(
    estimates: Sequence[SiteEstimate],
    errors: Iterable[Errors],
    metrics: Sequence[Metric],
    models: Models,
    confidence_level: float,
) -> Iterator[dict[str, object]]:
    """For each pair of one site's estimates."""
    z, matrices = critical_value(confidence_level), covariance(errors, np.eye(len(estimates)))
    for (one, model), (other, versus) in combinations(enumerate(estimates), 2):
        gaps = model.values - versus.values
        for metric, gap, error in zip(metrics, gaps, _error_of_difference(matrices, one, other), strict=True):
            if not (metric.suits(models[model.model]) and metric.suits(models[versus.model])):
                continue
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


def ranking(
    estimates: Sequence[SiteEstimate], errors: Iterable[Errors], metric: Metric, confidence_level: float
) -> Iterator[dict[str, object]]:
    """Each model's mean and worst figure over sites, for estimates of the one `metric`.

    A metric whose ideal is not at the end of its range, such as the calibration slope, is ranked by distance from it.
    Two models are tied unless a paired test of that mean distance parts them, with Bonferroni's correction.
    """
    assert metric.ideal is not None
    models = list(dict.fromkeys(each.model for each in estimates))
    values = np.array([each.values[0] for each in estimates])
    losses = np.abs(values - metric.ideal) if np.isfinite(metric.ideal) else -values
    member = np.array([[each.model == model for each in estimates] for model in models])
    averaging = member / member.sum(axis=1, keepdims=True)
    (matrix,) = covariance(errors, np.vstack([averaging, averaging * np.where(values > metric.ideal, 1, -1)]))
    of_losses, mean_losses = matrix[len(models) :, len(models) :], averaging @ losses
    z = critical_value(1 - (1 - confidence_level) / max(comb(len(models), 2), 1))
    for at, model in enumerate(models):
        mean, error = float(averaging[at] @ values), float(np.sqrt(np.maximum(matrix[at, at], 0)))
        lower, upper = (None, None) if np.isnan(error) else metric.interval(mean, error, confidence_level)
        worst = estimates[int(np.argmax(np.where(member[at], losses, -np.inf)))]
        tied = [
            models[other]
            for other in np.argsort(mean_losses, kind="stable")
            if other != at
            and not abs(mean_losses[at] - mean_losses[other])
            > z * _error_of_difference(of_losses, at, other) + ROUNDING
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
