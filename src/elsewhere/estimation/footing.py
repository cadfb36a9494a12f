"""One model on one layout, before any site is looked at: its base weights, and a sample for regressions."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elsewhere.arrays import Floats, Indices
from elsewhere.estimation.problems import Layout
from elsewhere.estimation.space import Space
from elsewhere.metrics.calibration import fit_line
from elsewhere.metrics.measured import Undefined
from elsewhere.metrics.sample import Sample
from elsewhere.metrics.smooth import fit_curve
from elsewhere.outcomes import CLASSES, Among
from elsewhere.weighting.columns import Columns
from elsewhere.weighting.covariance import Covariance, effective_size, moments, scale_of
from elsewhere.weighting.logistic import LOG_ODDS_LIMIT, expit, logit
from elsewhere.weighting.sampling import evenly, fingerprints, ordered

# A class with this many rows borrows half of its base weights from the model, and one with more borrows ever less.
LOAN_ROWS, LOAN_ROWS_PER_STATISTIC = 150.0, 3.0
LEAST_BORROWED = 0.02
AMPLE_ROWS = 5000  # A class of this many needs no loan, however many statistics there are.
# The recalibration starts from so many cases' worth of belief in the model's own slope, and then in a straight line.
PRIOR_CASES = ((fit_line, 30.0), (fit_curve, 300.0))
PROBE_ROWS, PROBE_ROWS_PER_TERM = 6000, 12  # In each class.
REGRESSION_BORROWED = 0.8
# Where a score and the features could both explain something, the score is the one that holds at the site too.
SCORE_RIDGE, REGRESSION_RIDGE = 1e-4, 3e-3


def borrowed_share(space: Space, among: Among, width: int) -> float:
    rows = space.group(among).effective
    worth = LOAN_ROWS + LOAN_ROWS_PER_STATISTIC * width
    share = 1 / (1 + (rows / worth) ** 2)
    return share if share >= LEAST_BORROWED and rows < AMPLE_ROWS else 0.0


@dataclass(frozen=True, eq=False)
class Model:
    """One model's predictions on a space."""

    space: Space
    name: str

    @property
    def predictions(self) -> Floats:
        return self.space.cohort.predictions[self.name]

    @cached_property
    def expansion(self) -> Floats:
        """For the rows of the probe, how many rows each stands for; 0 for the others. The probe is an even sample
        along the predictions in each class."""
        space, expansion = self.space, np.zeros(self.space.cohort.size)
        count = max(PROBE_ROWS, PROBE_ROWS_PER_TERM * len(space.terms))
        for among in CLASSES:
            rows = np.flatnonzero(space.members(among))
            chosen = rows
            if len(rows) > count:
                chosen = rows[evenly(self._ordered(rows), count)]
            expansion[chosen] = len(rows) / len(chosen)
        return expansion

    def _ordered(self, rows: Indices) -> Indices:
        space = self.space
        return ordered(self.predictions[rows], lambda: (fingerprints(space.values.values) + space.survey)[rows])

    @cached_property
    def risk(self) -> Floats:
        """The predictions, recalibrated on the internal rows."""
        rows = np.flatnonzero(self.expansion)
        weights = (self.expansion * self.space.survey)[rows]
        weights /= weights.sum()
        outcome, log_odds = self.space.cohort.outcome[rows], logit(self.predictions, LOG_ODDS_LIMIT)
        rate, shift = weights @ outcome, 0.0
        for _ in range(10):
            mean = weights @ expit(log_odds[rows] + shift)
            shift += float(np.log(rate / (1 - rate) * (1 - mean) / mean))
        risk, fewest = expit(log_odds + shift), min(self.space.group(among).effective for among in CLASSES)
        doubled = Sample(np.repeat([True, False], len(rows)), np.tile(expit(log_odds[rows]), 2))
        for fit, prior in PRIOR_CASES:
            labels = (fewest * outcome + prior * risk[rows]) / (fewest + prior)
            with suppress(Undefined):
                risk = fit(doubled.weighted(np.concatenate([labels * weights, (1 - labels) * weights]))).risk(log_odds)
        return risk


@dataclass(frozen=True, eq=False)
class Start:
    """Base weights on a layout's points, which sum to 1, with the columns' means and scales under them."""

    layout: Layout
    weights: Floats

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return moments(self.layout.columns, self.weights)

    @property
    def mean(self) -> Floats:
        return self._moments[0]

    @cached_property
    def scale(self) -> Floats:
        return scale_of(self._moments[1])

    @cached_property
    def effective(self) -> float:
        return effective_size(self.weights)


def base_weights(layout: Layout, model: Model, shares: dict[Among, float]) -> Floats:
    """Each class keeps its internal mass. Of that, its share in `shares` goes to all rows by their risk of being in
    the class, and the rest to the class's own rows."""
    weights = layout.own.copy()
    for among in layout.lenders:
        at = layout.outcome == (among == "cases")
        lent = layout.space.survey * (model.risk if among == "cases" else 1 - model.risk)
        weights[at] = (1 - shares[among]) * weights[at] + shares[among] * weights[at].sum() / lent.sum() * lent
    return np.asarray(weights / weights.sum())


@dataclass(frozen=True, eq=False)
class Footing:
    """`shares` is how much each lending class borrows."""

    model: Model
    start: Start
    shares: dict[Among, float]

    @cached_property
    def probe(self) -> Indices:
        """The points that regressions use."""
        return np.flatnonzero((self.model.expansion[self.start.layout.rows] > 0) & (self.start.weights > 0))

    @cached_property
    def expansion(self) -> Floats:
        return self.model.expansion[self.start.layout.rows[self.probe]]

    @cached_property
    def probe_columns(self) -> Columns:
        return self.start.layout.columns.rows(self.probe)

    @cached_property
    def covariance(self) -> Covariance:
        """A function of the prediction has no noise, so its regression can lean on the borrowed rows more than the
        weights dare to."""
        layout = self.start.layout
        shares = {among: max(share, REGRESSION_BORROWED) for among, share in self.shares.items()}
        weights = base_weights(layout, self.model, shares)[self.probe] * self.expansion
        return Covariance(self.probe_columns, weights / weights.sum(), self.start.scale)

    def regress(self, values: Floats, ridge: Floats | float = 0.0) -> Floats:
        """Standardised coefficients (width, k) for `values` (probe, k)."""
        covariance = self.covariance
        penalty = np.where(self.start.layout.on_scores, SCORE_RIDGE, REGRESSION_RIDGE) + ridge
        return covariance.solve(covariance.against(values - covariance.weights @ values), penalty, tolerance=1e-3)

    @cached_property
    def _followed(self) -> tuple[Floats, Floats]:
        """Functions (probe, 4) of the predictions at unit variance, and their regressions' coefficients (width, 4)."""
        layout, weights = self.start.layout, self.covariance.weights
        predictions, outcome = self.model.predictions[layout.rows[self.probe]], layout.outcome[self.probe]
        ranks = np.empty(len(outcome))
        ranks[outcome], ranks[~outcome] = (
            self._rank("non_cases", predictions[outcome]),
            1 - self._rank("cases", predictions[~outcome]),
        )
        values = np.column_stack([logit(predictions, LOG_ODDS_LIMIT), predictions, (outcome - predictions) ** 2, ranks])
        values -= weights @ values
        values /= np.sqrt(weights @ values**2) + 1e-9
        return values, self.regress(values)

    @cached_property
    def unexplained_log_odds(self) -> Floats:
        values, coefficients = self._followed
        return np.asarray(values[:, 0] - self.covariance.predict(coefficients[:, 0]))

    @cached_property
    def explained(self) -> float:
        """The share of the variance of the model's log odds that the columns explain."""
        return 1 - float(self.covariance.weights @ self.unexplained_log_odds**2)

    @cached_property
    def directions(self) -> Floats:
        """Uncorrelated combinations (width, k) of the standardised columns that best follow the model's predictions:
        their log odds, their rank, themselves, and their squared error. Each of those has unit variance, so
        a combination in which they hardly differ is small, and is matched less tightly."""
        coefficients = self._followed[1]
        fitted = self.covariance.predict(coefficients)
        sizes, axes = np.linalg.eigh((fitted.T * self.covariance.weights) @ fitted)
        return np.asarray(coefficients @ axes[:, sizes > 1e-8])

    def _rank(self, among: Among, predictions: Floats) -> Floats:
        """The share of a class that lies below each prediction, ties counting half."""
        model = self.model
        rows = np.flatnonzero((model.expansion > 0) & model.space.members(among))
        order = rows[np.argsort(model.predictions[rows])]
        below = np.concatenate([[0], np.cumsum(model.space.survey[order])])
        ends = (np.searchsorted(model.predictions[order], predictions, side) for side in ("left", "right"))
        return np.asarray(sum(below[end] for end in ends) / (2 * below[-1]))

    @cached_property
    def direction_columns(self) -> Columns:
        """The directions on every point."""
        return Columns.of(np.asfortranarray(self.start.layout.columns.times(self.raw_directions)))

    @property
    def raw_directions(self) -> Floats:
        return self.directions / self.start.scale[:, None]
