"""What a page or a plot is made from. A result fills in these records, and the report sees nothing else of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from elsewhere.arrays import Floats, Indices
from elsewhere.data.cohort import Cohort
from elsewhere.findings import Finding
from elsewhere.metrics.points import PointsScale
from elsewhere.metrics.recalibration import Recalibration
from elsewhere.metrics.registry import Metric
from elsewhere.metrics.sample import Weighted
from elsewhere.report.advice import Advice, Grounds
from elsewhere.summaries.statistics import Statistic
from elsewhere.summaries.summary import Summary


class EstimateTables(Protocol):
    """The public tables of an estimate. Some are costly, so each is asked for only when it is to be shown."""

    def table(self, *, subgroups: bool) -> pl.DataFrame: ...

    def diagnostics(self) -> pl.DataFrame: ...

    def weights(self, site: str, model: str) -> pl.DataFrame: ...

    def risk_by_score(self, site: str, model: str) -> pl.DataFrame: ...

    def recalibration(self, site: str, model: str, *, slope: bool | None) -> Recalibration: ...

    def recalibrated(self, site: str, model: str) -> pl.DataFrame: ...

    def sample_size(self, *, site: str, model: str) -> pl.DataFrame: ...

    def differences(self, site: str, *, metric: str) -> pl.DataFrame: ...

    def drivers(self, metric: str, *, site: str, model: str, most: int) -> pl.DataFrame: ...

    def bounds(self, metric: str, *, site: str, model: str) -> pl.DataFrame: ...


@dataclass(frozen=True, eq=False)
class SiteModelRecord:
    """One model at one whole site: its verdict, and the balance of the `statistics` that were matched.

    `rows` are the internal rows that were weighted: all of them, or a sample of very many. Each array has a value for
    each statistic. `internal` is its mean in those rows. The differences are from the site's range, in standard
    deviations, before and after weighting.
    """

    site: str
    model: str
    verdict: str
    rows: Cohort
    statistics: Sequence[Statistic]
    internal: Floats
    difference_before: Floats
    difference_after: Floats


@dataclass(frozen=True, eq=False)
class AdviceRecord:
    """One model at one site, or in one `subgroup` there. `verdict` is that of the checks on the method, and
    `findings` are the cautions and refusals. `thresholds` are the user's, as risks. `flagged` has
    each of a points score's, with its sensitivity and specificity."""

    site: str
    model: str
    subgroup: str | None
    verdict: str
    findings: Sequence[Finding]
    internal_auroc: float | None
    thresholds: Sequence[float]
    grounds: Grounds
    advice: Advice
    flagged: Sequence[tuple[float, float, float]] = ()

    @property
    def is_in_doubt(self) -> bool:
        return self.grounds.has_slip or self.advice is Advice.TOO_SMALL

    @property
    def is_harmed(self) -> bool:
        """Whether the model does harm, by figures that are fit to judge by."""
        return self.grounds.does_harm and not self.is_in_doubt


@dataclass(frozen=True, eq=False)
class EstimateRecord:
    """`summaries` are as the sites gave them. `targets` hold what was usable of each, by site and subgroup, and
    `cohorts` the internal rows by subgroup; the subgroup None is everyone. The rows serve only to decide what to
    withhold and to give the internal Table 1. `weighted` gives them as they are weighted for a site and a model.
    `advice` is worked out only for a page."""

    method: str
    metrics: Sequence[Metric]
    confidence_level: float
    resamples: int
    seed: int
    findings: Sequence[Finding]
    summaries: Sequence[Summary]
    targets: Mapping[tuple[str, str | None], Summary]
    cohorts: Mapping[str | None, Cohort]
    estimates: Sequence[SiteModelRecord]
    tables: EstimateTables
    weighted: Callable[[str, str], Weighted]
    advice: Callable[[], Sequence[AdviceRecord]]


@dataclass(frozen=True, eq=False)
class GroupRecord:
    """One model's predictions for all rows, or for those whose column `by` is `subgroup`. `rows` numbers them."""

    model: str
    by: str | None
    subgroup: str | None
    size: int
    cases: int
    weighted: Weighted
    clusters: Indices | None
    rows: Indices

    @property
    def scale(self) -> PointsScale | None:
        return self.weighted.sample.scale

    @property
    def fewest(self) -> int:
        """The cases or the other rows, whichever are fewer."""
        return min(self.cases, self.size - self.cases)


@dataclass(frozen=True, eq=False)
class FollowUpRecord:
    """Of an evaluation's censored outcome, whose follow-up is in the column `time`. `unfollowed` has the size of each
    subgroup in which nobody reaches the horizon, by its column and level. Those are not among the `groups`."""

    time: str
    horizon: float
    competing: Sequence[str]
    censored: int
    unfollowed: Mapping[tuple[str, str], int]


class EvaluationTables(Protocol):
    """The public tables of an evaluation that are asked for only when they are to be shown."""

    def sample_size(self) -> pl.DataFrame: ...

    def choices(self) -> pl.DataFrame: ...

    def recalibration(self, model: str, *, slope: bool | None) -> Recalibration: ...


@dataclass(frozen=True, eq=False)
class EvaluationRecord:
    """`table` is the evaluation's public table. Of each model's `groups`, that of all rows comes first. The `cohort`
    serves for the columns' labels, and `all_columns` for the Table 1. The `tables` leave out the subgroups."""

    table: pl.DataFrame
    groups: Sequence[GroupRecord]
    findings: Sequence[Finding]
    metrics: Sequence[Metric]
    source: str
    outcome: str
    has_weights: bool
    confidence_level: float
    intervals: str
    follow_up: FollowUpRecord | None
    cohort: Cohort
    cluster: str | None
    all_columns: Callable[[], Cohort]
    tables: EvaluationTables
