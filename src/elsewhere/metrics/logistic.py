"""Logistic regression of the outcome on functions of the prediction's logit."""

from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.metrics.measured import Undefined
from elsewhere.metrics.sample import Sample
from elsewhere.weighting.logistic import expit

Basis = Callable[[Floats], Floats]  # Logits, shape (m,), to columns, shape (terms, m).
Points = tuple[Floats, Floats]  # Logits and their mass.

CONDENSE_ABOVE = 20_000  # Levels; with fewer, condensing saves nothing.
BIN_WIDTH = 1 / 256  # Logits.
MAX_ITERATIONS = 60
MAX_STEP = 10.0  # Root mean square change of the fitted logits in one iteration.
CONVERGED = 1e-7  # Newton's error after a step this small is about its square.
MIN_INFORMATION = 1e-11  # As a share of the smaller class; below it, fitted risks are 0 or 1 to within rounding.

_BINS: WeakKeyDictionary[Sample, tuple[Indices, Floats]] = WeakKeyDictionary()


@dataclass(frozen=True)
class LogisticFit:
    """Fitted logit = `coefficients` @ `basis`(logit), plus the logit itself if `offset`."""

    basis: Basis
    coefficients: Floats
    inverse_information: Floats
    offset: bool

    def risk(self, logits: Floats) -> Floats:
        return expit(self.coefficients @ self.basis(logits) + self.offset * logits)

    def influence(self, gradient: Floats, logits: Floats, outcome: Bools) -> Floats:
        """Of rows on `gradient` @ `coefficients`."""
        columns = self.basis(logits)
        residual = outcome - expit(self.coefficients @ columns + self.offset * logits)
        return (gradient @ self.inverse_information @ columns) * residual


def exact_points(sample: Sample, mass: Floats) -> Points:
    held = mass > 0
    return sample.logits[held], mass[held]


def condensed_points(sample: Sample, mass: Floats) -> Points:
    """A few thousand points that stand in for millions of levels.

    Each narrow bin of logits becomes two points with its mass, mean and variance. The sum of a function that is smooth
    across a bin then errs by the cube of the bin's width: about 1e-10 for a calibration slope near 1.
    """
    if sample.levels.size <= CONDENSE_ABOVE:
        return exact_points(sample, mass)
    if sample not in _BINS:
        rising = sample.logits[::-1]
        edges = np.arange(rising[0], rising[-1], BIN_WIDTH)
        starts = np.unique(np.append(rising.size - np.searchsorted(rising, edges[1:]), 0))
        starts = starts[starts < rising.size]
        _BINS[sample] = starts, sample.logits - np.repeat(sample.logits[starts], np.diff(starts, append=rising.size))
    starts, within = _BINS[sample]
    total = np.add.reduceat(mass, starts)
    held = total > 0
    moment = mass * within
    mean = np.add.reduceat(moment, starts)[held] / total[held]
    moment *= within
    spread = np.sqrt(np.maximum(np.add.reduceat(moment, starts)[held] / total[held] - mean**2, 0))
    centre = sample.logits[starts[held]] + mean
    return np.concatenate([centre - spread, centre + spread]), np.tile(total[held] / 2, 2)


def fit_logistic(basis: Basis, points: Points, case_sums: Floats, *, offset: bool = False) -> LogisticFit:
    """Maximum likelihood by damped Newton steps.

    `points` holds all rows, with a mass of 1. Cases enter only through `case_sums`, their weighted sum of each of the
    basis's columns, of which the first is the constant.
    """
    logits, mass = points
    columns = basis(logits)
    prevalence = float(case_sums[0])
    failed = Undefined("the calibration model has no finite fit, as when predictions separate the classes")
    scales, axes = np.linalg.eigh((columns * mass) @ columns.T)
    if scales[0] < 1e-12 * scales[-1] or not 0 < prevalence < 1:
        raise failed
    whiten = (axes / np.sqrt(scales)).T
    columns, target = whiten @ columns, whiten @ case_sums
    base = offset * logits

    def loss(at: Floats) -> tuple[float, Floats, Floats]:
        fitted = at @ columns + base
        odds = np.exp(-np.abs(fitted))
        likelier = 1 / (1 + odds)
        rarer = odds * likelier
        value = float(mass @ (np.maximum(fitted, 0) + np.log1p(odds)) - at @ target)
        return value, np.where(fitted > 0, likelier, rarer), likelier * rarer

    shift = np.log(prevalence / (1 - prevalence)) - mass @ base
    position = columns @ mass * shift
    current, risk, variance = loss(position)
    for _ in range(MAX_ITERATIONS):
        curvature, directions = np.linalg.eigh((columns * (mass * variance)) @ columns.T)
        floor = MIN_INFORMATION * min(prevalence, 1 - prevalence)
        inverse = (directions / np.maximum(curvature, floor)) @ directions.T
        step = inverse @ (target - columns @ (mass * risk))
        length = float(np.linalg.norm(step))
        if length < CONVERGED:
            if curvature[0] < floor:
                break
            return LogisticFit(basis, (position + step) @ whiten, whiten.T @ inverse @ whiten, offset)
        step *= min(1.0, MAX_STEP / length)
        while (tried := loss(position + step))[0] > current + 1e-12 * (1 + abs(current)):
            step /= 2
        position += step
        current, risk, variance = tried
    raise failed
