"""Fits a random-effects model to a metric's values at several sites.

A site is weighted by its precision. Where it has few cases, the standard error of a proportion or a net benefit moves
with the estimate's own noise, so weights from it would pull the mean towards the sites that happened to miss no case.
Those two kinds of metric therefore get their variances in other ways.
"""

from dataclasses import dataclass

import numpy as np

from elsewhere.arrays import Bools, Floats
from elsewhere.metrics.choice import NET_BENEFITS
from elsewhere.metrics.intervals import ROUNDING
from elsewhere.metrics.registry import Metric
from elsewhere.metrics.sample import logit
from elsewhere.weighting.logistic import expit

MAX_ITERATIONS = 200


@dataclass(frozen=True)
class RandomEffects:
    """The mean over sites with its standard error, and `tau`, the standard deviation between sites."""

    mean: float
    standard_error: float
    tau: float


@dataclass(frozen=True)
class SiteValues:
    """One metric's `values` (sites,) and the `covariance` of their errors. `sizes` are the numbers of patients that
    they rest on, and NaN where those are unknown."""

    values: Floats
    covariance: Floats
    sizes: Floats

    @property
    def variances(self) -> Floats:
        return np.diag(self.covariance)

    def take(self, kept: Bools) -> "SiteValues":
        return SiteValues(self.values[kept], self.covariance[np.ix_(kept, kept)], self.sizes[kept])

    def covariance_with(self, variances: Floats) -> Floats:
        """The covariance that has these variances, and the sites' own correlations."""
        factors = np.sqrt(variances / np.where(self.variances > 0, self.variances, np.inf))
        covariance: Floats = self.covariance * np.outer(factors, factors)
        np.fill_diagonal(covariance, variances)
        return covariance


def poolable(metric: Metric, sites: SiteValues) -> Bools:
    """The sites whose precision is known, and whose value has a place on the metric's scale."""
    varies = sites.variances > 0
    if metric.name in NET_BENEFITS:
        return (sites.variances >= 0) & varies.any()
    if metric.scale in ("logit", "proportion"):
        return np.where(_is_inside(sites.values), varies, sites.sizes > 0)
    return varies & (sites.values > ROUNDING) if metric.scale == "log" else varies


def fitted(metric: Metric, sites: SiteValues) -> RandomEffects:
    """Fits the model to `poolable` sites, on the scale where their values are closest to normal."""
    values, variances = sites.values, sites.variances
    if metric.name in NET_BENEFITS:
        # Every site gets the same variance for each patient. If any size is unknown, all count as equal.
        sizes = sites.sizes if (sites.sizes > 0).all() else np.ones(len(values))
        variances = np.average(sizes * variances, weights=sizes) / sizes
    elif metric.scale == "proportion":
        return _of_proportions(sites)
    elif metric.scale == "logit":
        # A value of 0 or 1 gains half a row on either side, as leaving it out would bias the mean.
        inside = _is_inside(values)
        values = np.where(inside, values, (values * sites.sizes + 0.5) / (sites.sizes + 1))
        variances = np.where(inside, variances / (values * (1 - values)) ** 2, 2 + 1 / (sites.sizes + 0.5))
        values = logit(values)
    elif metric.scale == "log":
        values, variances = np.log(values), variances / values**2
    return random_effects(values, sites.covariance_with(variances))


def _is_inside(values: Floats) -> Bools:
    return (values > ROUNDING) & (values < 1 - ROUNDING)


def _of_proportions(sites: SiteValues) -> RandomEffects:
    """A binomial model with normal log odds, by penalised quasi-likelihood.

    Each round takes a site's variance at its fitted proportion, which leans on the other sites where it has few rows.
    """
    observed, inside = sites.values, _is_inside(sites.values)
    sizes = np.divide(observed * (1 - observed), sites.variances, out=sites.sizes.copy(), where=inside)
    if not inside.any():  # Then the sites together gain half a row on either side.
        observed = (observed * sizes.sum() + 0.5) / (sizes.sum() + 1)
    log_odds = logit((observed * sizes + 0.5) / (sizes + 1))
    for _ in range(MAX_ITERATIONS):
        expected = expit(log_odds)
        spread = expected * (1 - expected)
        working, covariance = log_odds + (observed - expected) / spread, sites.covariance_with(1 / (sizes * spread))
        fit = random_effects(working, covariance)
        total = covariance + fit.tau**2 * np.eye(len(sizes))
        step = fit.mean + fit.tau**2 * np.linalg.lstsq(total, working - fit.mean)[0] - log_odds
        if np.abs(step).max() < 1e-7:
            break
        log_odds += np.clip(step, -1, 1)
    return fit


def random_effects(values: Floats, covariance: Floats) -> RandomEffects:
    """Fits values ~ Normal(mean, covariance + tau² I) by restricted maximum likelihood.

    The standard error is Hartung and Knapp's, but never less than the plain one.
    """
    from scipy.optimize import brentq

    variances, axes = np.linalg.eigh(covariance)
    variances = np.maximum(variances, 1e-12 * variances[-1])
    rotated, ones = values @ axes, axes.sum(axis=0)

    def fit(between: float) -> tuple[Floats, float, float, Floats]:
        weights = 1 / (variances + between)
        precision = float(weights @ ones**2)
        mean = float(weights @ (ones * rotated)) / precision
        return weights, precision, mean, rotated - mean * ones

    def deviance(between: float) -> float:
        weights, precision, _, residuals = fit(between)
        return float(np.log(precision) - np.log(weights).sum() + weights @ residuals**2)

    def slope(between: float) -> float:
        weights, precision, _, residuals = fit(between)
        return float(weights.sum() - weights**2 @ (ones**2 / precision + residuals**2))

    # The likelihood can have several peaks, so each change of slope on a wide grid is followed up.
    grid = np.append(0, np.geomspace(1e-8, 10, 100) * (np.ptp(values) ** 2 + variances[-1]))
    falling = np.array([slope(between) < 0 for between in grid])
    peaks = [brentq(slope, grid[at], grid[at + 1], xtol=1e-300) for at in np.flatnonzero(falling[:-1] & ~falling[1:])]
    between = min([0.0, *peaks], key=deviance)
    weights, precision, mean, residuals = fit(between)
    inflation = max(float(weights @ residuals**2) / (values.size - 1), 1)
    return RandomEffects(mean, (inflation / precision) ** 0.5, between**0.5)
