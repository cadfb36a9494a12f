"""From influence values to standard errors, for rows that are a random sample."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.metrics.registry import Metric
from elsewhere.metrics.sample import Weighted
from elsewhere.outcomes import Classes
from elsewhere.weighting.covariance import effective_size

Column = TypeVar("Column", Floats, Indices)


@dataclass(frozen=True, eq=False)
class Sampling:
    """How the rows were drawn: with survey `weights` of any scale, and singly or in numbered `clusters`.

    `censoring_weights` are None if every row's class is known.
    """

    outcome: Bools
    weights: Floats | None = None
    clusters: Indices | None = None
    censoring_weights: Floats | None = None

    @classmethod
    def of(cls, classes: Classes, clusters: Indices | None = None) -> "Sampling":
        """In the rows' own order."""
        if (table := classes.life_table) is None:
            return cls(classes.is_case, classes.weights, clusters)
        return cls(classes.is_case, table.survey_weights, clusters, table.weights if table.has_censored else None)

    @classmethod
    def ordered(cls, weighted: Weighted, clusters: Indices | None = None) -> "Sampling":
        """In the order of `Measured.sampled_influence`."""
        sample, censoring = weighted.sample, weighted.censoring
        outcome, clusters = sample.ordered_outcome, part(clusters, sample.order)
        if censoring is None:
            return cls(outcome, weighted.ordered_weights, clusters)
        return cls(
            outcome, censoring.survey_weights, clusters, censoring.weights if censoring.table.has_censored else None
        )

    @property
    def counts_alike(self) -> bool:
        """Whether every row has the same weight."""
        return self.weights is None and self.censoring_weights is None

    @cached_property
    def size(self) -> int:
        """The rows that have survey weight, censored or not."""
        return self.outcome.size if self.weights is None else int(np.count_nonzero(self.weights))

    @cached_property
    def counts(self) -> tuple[int, int]:
        """The non-cases and cases that have weight."""
        is_whole = self.size == self.outcome.size and self.censoring_weights is None
        outcome = self.outcome if is_whole else self.outcome[self.class_shares > 0]
        cases = int(np.count_nonzero(outcome))
        return outcome.size - cases, cases

    @property
    def censored(self) -> int:
        """The rows whose class is unknown."""
        return self.size - sum(self.counts)

    @cached_property
    def effective_counts(self) -> tuple[float, float]:
        """Kish's effective numbers of non-cases and cases."""
        if self.counts_alike:
            return self.counts
        cases = self.class_shares[self.outcome]
        return _kish(self.class_shares * ~self.outcome), _kish(cases)

    @cached_property
    def effective_size(self) -> float:
        return self.outcome.size if self.counts_alike else _kish(self.class_shares)

    @cached_property
    def units(self) -> int:
        """The independent draws: rows or clusters that have survey weight."""
        return self.size if self.clusters is None else int(np.count_nonzero(self.totals(1.0)))

    def totals(self, influence: Floats | float) -> Floats:
        """Each unit's part in a metric's error."""
        parts = self._shares * influence
        return parts if self.clusters is None else np.bincount(self._cluster_numbers, parts).astype(float, copy=False)

    def standard_error(self, metric: Metric, influence: Floats) -> float | None:
        """None where there is too little to estimate it from.

        The sum of squares is scaled by n / (n - 1), within each class for a metric that is. That makes it DeLong's
        variance for AUROC. With censoring, not every row has a class to be scaled within.
        """
        if self.units < 2 or (metric.within_class and metric.threshold is None and min(self.counts) < 2):
            return None
        if metric.needs_times and self.counts[1] < 2:
            return None
        parts = self.totals(influence)
        squares = float(parts @ parts)
        if metric.within_class and self.clusters is None and self.censoring_weights is None:
            parts = parts[self.outcome]
            of_cases, (controls, cases) = float(parts @ parts), self.counts
            return float(np.sqrt(max(squares - of_cases, 0) * _bessel(controls) + of_cases * _bessel(cases)))
        return float(np.sqrt(squares * _bessel(self.units)))

    @cached_property
    def _shares(self) -> Floats:
        size = self.outcome.size
        return np.broadcast_to(1 / size, size) if self.weights is None else self.weights / self.weights.sum()

    @cached_property
    def class_shares(self) -> Floats:
        """Each row's weight in its class, which is 0 if the class is unknown."""
        return self._shares if self.censoring_weights is None else self._shares * self.censoring_weights

    @cached_property
    def _cluster_numbers(self) -> Indices:
        """Renumbered in a small subgroup, whose sums would otherwise be as long as the whole cohort's."""
        assert self.clusters is not None
        sparse = self.clusters.max() > 4 * self.clusters.size
        return np.unique(self.clusters, return_inverse=True)[1] if sparse else self.clusters


def part(values: Column | None, rows: Indices) -> Column | None:
    return None if values is None else values[rows]


def _kish(weights: Floats) -> float:
    return effective_size(weights) if weights.any() else 0.0


def _bessel(count: int) -> float:
    return count / max(count - 1, 1)
