"""What a report may show of the rows at hand: no count from 1 to `min_cell - 1`, even by subtraction.

Two counts give a third. So all that is shown of a model parts the patients at one set of thresholds, its `Steps`, and
`shown_figures` counts no subgroup that nearly coincides with others. The features' means follow the rule of
`summarize`, in `report.statistics`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.constants import FEW_VALUES
from elsewhere.metrics import curves
from elsewhere.metrics.registry import Metric
from elsewhere.metrics.sample import Sample, Weighted
from elsewhere.report.bands import possible_cuts
from elsewhere.report.subgroups import Subgroups
from elsewhere.summaries.disclosure import is_small
from elsewhere.weighting.covariance import effective_size

MOST_POINTS = 120
FEWEST_POINTS = 5  # With fewer, a curve says more about its steps than about the model.
WEIGHT_STEPS = 25
WITHHELD = "withheld"
# Metrics that do not give the number of cases back, and those that do not depend on which patients are the cases.
WITHOUT_COUNTS = ("auroc", "calibration_slope")
FROM_TOTALS = ("observed_risk", "mean_prediction", "calibration_in_the_large", "calibration_intercept")
OF_ONE_PATIENT = ("calibration_error_max",)  # With the calibration curve, it gives that patient's prediction.


def any_small(*counts: float, min_cell: int) -> bool:
    return bool(is_small(np.array(counts), min_cell).any())


class Steps:
    """The thresholds at which one model's figures and curves may be given, as risks or in points.

    Between any two of them, and beyond the outermost, each class has no patients or at least `min_cell`. Those of the
    `metrics` are chosen first, then a decision curve's or a points score's bands', and then any more for a ROC curve.
    """

    def __init__(self, weighted: Weighted, metrics: Sequence[Metric], min_cell: int) -> None:
        self.weighted, self.sample, self.min_cell = weighted, weighted.sample, min_cell
        sample, weights = weighted.sample, weighted.ordered_weights
        classes = [sample.ordered_outcome, ~sample.ordered_outcome]
        if weights is not None:
            classes = [members & (weights > 0) for members in classes]
        at_level = np.zeros((2, len(sample.levels) + 1))  # A class's counts lie together, which makes sums quick.
        for counts, members in zip(at_level, classes, strict=True):
            counts[1:] = np.bincount(sample.ordered_level[members], minlength=len(sample.levels))
        self._at_level, self._above = at_level.T[1:], at_level.cumsum(axis=1).T
        self.sizes = self._above[-1]
        # With survey weights, a figure of many patients can be nearly all one's.
        effective = self.sizes if weights is None else [round(effective_size(weights[c])) for c in classes if c.any()]
        self.has_small_class = any_small(*effective, min_cell=min_cell)
        asked = [metric.threshold for metric in metrics if metric.threshold is not None and metric.suits(sample.scale)]
        self.of_metrics = self._beside(np.unique(asked), np.zeros(0))

    def flagged(self, thresholds: Floats) -> Floats:
        """Shape (thresholds, 2): the cases and the non-cases at or above each."""
        return np.asarray(self._above[self.sample.flagged(thresholds)])

    def allows(self, metric: Metric) -> bool:
        """Whether it may be shown for these rows, if no subgroups are shown beside them."""
        if metric.threshold is not None:
            return metric.threshold in self.of_metrics
        return not (self.has_small_class or _shows_few(metric, self, self.min_cell))

    def leaves_few(self, threshold: float) -> bool:
        """Whether only a few patients, of both classes together, lie on one side of it."""
        above = self.flagged(np.array([threshold])).sum()
        return any_small(above, self.sizes.sum() - above, min_cell=self.min_cell)

    @cached_property
    def values(self) -> int:
        """How many different predictions there are."""
        return int(np.count_nonzero(self._at_level.any(axis=1)))

    @cached_property
    def has_rare_value(self) -> bool:
        """Whether the predictions have so few values that measures of fit could be solved for a small count at one."""
        return self.values <= FEW_VALUES and bool(is_small(self._at_level, self.min_cell).any())

    @cached_property
    def of_decision_curve(self) -> Floats:
        """From a round grid that ends where the model has few cases left to flag."""
        self.sample.need_risks("A decision curve")
        top = self.sample.levels[np.searchsorted(self._above[1:, 0], 0.03 * self.sizes[0])]
        grid = _round_grid(0, np.clip(top, 1e-6, 0.99))[:0:-1]
        return self._if_enough(self._beside(grid, self.of_metrics), grid)[::-1]

    @cached_property
    def of_bands(self) -> Floats:
        """Where each band of a points score but the lowest starts. No band is empty."""
        assert self.sample.scale is not None
        cuts = self._beside(possible_cuts(self.sample.scale), self.of_metrics)
        flagged = self.flagged(cuts).sum(axis=1)
        return np.extract((flagged > 0) & (np.diff(flagged, prepend=self.sizes.sum()) < 0), cuts)

    @cached_property
    def _of_roc_curve(self) -> Floats:
        if self.sample.scale is not None:
            return np.concatenate([self.of_metrics, self.of_bands])
        # If any patient's prediction could be a threshold, a corner would show where the very last case lies.
        patients = self._above[1:].sum(axis=1)
        levels = np.searchsorted(patients, np.arange(self.min_cell, patients[-1], self.min_cell))
        path = (self._above[levels + 1] / self.sizes).sum(axis=1)
        spaced = np.unique(np.searchsorted(path, np.linspace(0, 2, MOST_POINTS)))
        candidates = self.sample.levels[levels[spaced[spaced < len(levels)]]]
        taken = np.concatenate([self.of_metrics, self.of_decision_curve])
        return self._if_enough(np.concatenate([taken, self._beside(candidates, taken)]), candidates)

    def curve(
        self,
        kind: str,
        confidence_level: float | None = None,
        clusters: Indices | None = None,
        *,
        reweighted: Weighted | None = None,
    ) -> pl.DataFrame:
        """The "roc", "calibration" or "decision" curve of the rows themselves, or of them `reweighted` for a site."""
        weighted = reweighted or self.weighted
        if kind == "roc":
            return self._roc(weighted)
        if kind == "calibration":
            return self.calibration(curves.calibration_curve(weighted, confidence_level, clusters))
        return curves.decision_curve(weighted, self.of_decision_curve)

    def _roc(self, weighted: Weighted) -> pl.DataFrame:
        """At the steps and the two ends."""
        if self.min_cell <= 1 or not (weighted.prevalence and weighted.control_share):
            return curves.roc_curve(weighted)
        ends = [0, len(weighted.sample.levels)] if len(self._of_roc_curve) else []
        flagged = np.unique([*ends, *weighted.sample.flagged(self._of_roc_curve)]).astype(np.intp)
        sums = {"false_positive_rate": weighted.false_positives, "sensitivity": weighted.true_positives}
        return pl.DataFrame({name: np.where(flagged, at[flagged - 1], 0) / at[-1] for name, at in sums.items()})

    def calibration(self, curve: pl.DataFrame) -> pl.DataFrame:
        """A smooth curve on a round grid, without the ends that only a few patients reach."""
        if self.min_cell <= 1 or curve.is_empty():
            return curve
        risks = curve["prediction"].to_numpy()
        grid = _round_grid(risks[0], risks[-1])
        above = self.flagged(grid).sum(axis=1)
        grid = grid[np.minimum(above, self.sizes.sum() - above) >= self.min_cell]
        if self.has_small_class or self.has_rare_value:
            grid = grid[:0]
        columns = (name for name in ("prediction", "observed", "lower", "upper") if name in curve)
        return pl.DataFrame({name: np.interp(grid, risks, curve[name].to_numpy()) for name in columns})

    def _beside(self, candidates: Floats, taken: Floats) -> Floats:
        """In turn, each candidate that leaves no small group between it and an end, or a threshold taken before."""
        counts, kept = np.vstack([[0, 0], self.sizes, self.flagged(taken)]), []
        for at, flagged in enumerate(() if self.has_small_class else self.flagged(candidates)):
            if not is_small(np.abs(counts - flagged), self.min_cell).any():
                counts = np.vstack([counts, flagged])
                kept.append(at)
        return candidates[kept]

    def _if_enough(self, steps: Floats, candidates: Floats) -> Floats:
        """None of the steps, if they make too few points. A curve's two ends count as points."""
        points, possible = (
            len(np.unique(np.vstack([[0, 0], self.sizes, self.flagged(each)]), axis=0)) for each in (steps, candidates)
        )
        return steps if points >= min(FEWEST_POINTS, possible) else steps[:0]


def _round_grid(low: float, high: float) -> Floats:
    """From 20 to 200 points."""
    step = 10 ** np.floor(np.log10(max(high - low, 1e-9) / 20))
    return np.asarray(np.arange(np.ceil(low / step), high / step) * step)


@dataclass(frozen=True)
class ShownFigures:
    """Whether a group's numbers of cases and non-cases may be given, and the keys of the metrics that may."""

    counts: bool
    metrics: frozenset[str]


def shown_figures(whole: Steps, subgroups: Sequence[Indices], metrics: Sequence[Metric]) -> list[ShownFigures]:
    """Of one model, for all the rows of `whole`, and then for those of each subgroup."""
    if not subgroups:
        allowed = frozenset(metric.key for metric in metrics if whole.allows(metric))
        return [ShownFigures(not any_small(*whole.sizes, min_cell=whole.min_cell), allowed)]
    weighted, sample, min_cell, weights = whole.weighted, whole.sample, whole.min_cell, None
    if weighted.ordered_weights is not None:
        weights = np.empty(sample.size)
        weights[sample.order] = weighted.ordered_weights
    steps = [whole]
    for rows in subgroups:
        part = Sample(sample.outcome[rows], sample.levels[sample.level[rows]], sample.scale)
        steps.append(Steps(part.weighted(None if weights is None else weights[rows]), (), min_cell))

    groups = Subgroups(subgroups, np.ones(sample.size, dtype=bool) if weights is None else weights > 0, min_cell)
    cells = sample.outcome.astype(np.intp)
    counted: dict[float | None, Bools] = {None: groups.counted(cells)}
    for threshold in steps[0].of_metrics:
        cells = cells + 2 * (sample.level < sample.flagged(threshold))
        counted[threshold] = groups.counted(cells, among=[*counted.values()][-1])

    def is_shown(metric: Metric, at: int) -> bool:
        if steps[at].has_small_class:
            return False
        if metric.threshold is not None:
            return metric.threshold in counted and bool(counted[metric.threshold][at])
        return (counted[None][at] or metric.name in WITHOUT_COUNTS) and not _shows_few(metric, steps[at], min_cell)

    return [
        ShownFigures(bool(has_counts), frozenset(metric.key for metric in metrics if is_shown(metric, at)))
        for at, has_counts in enumerate(counted[None])
    ]


def _shows_few(metric: Metric, steps: Steps, min_cell: int) -> bool:
    if steps.has_rare_value:
        # With two values, any one measure gives a cell of the two-by-two table.
        return steps.values == 2 or metric.name not in ("auroc", *FROM_TOTALS)
    return metric.name in OF_ONE_PATIENT and min_cell > 1


def running_weight(weights: Floats, min_cell: int) -> pl.DataFrame:
    """The share of the weight that the heaviest rows hold, from one group of rows to the next.

    It is rounded, because exact slopes would give the number of rows that have each weight.
    """
    steps = min(WEIGHT_STEPS, len(weights) // max(min_cell, 1))
    rows = np.linspace(0, 1, steps + 1) if steps else np.zeros(0)
    held = np.append(0, np.cumsum(np.sort(weights)[::-1])) / weights.sum()
    return pl.DataFrame({"rows": rows, "weight": np.interp(rows, np.linspace(0, 1, len(held)), held).round(2)})
