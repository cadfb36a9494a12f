"""FeatureExtraction's aggregated covariates, which Characterization and CohortDiagnostics pass on."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from elsewhere.data.extract import ANALYSES
from elsewhere.data.spellings import number_labels
from elsewhere.outcomes import Among
from elsewhere.published.ohdsi.export import Export
from elsewhere.published.ohdsi.export_selection import where
from elsewhere.published.ohdsi.sites import ExportGroup, check_rows, figure, rounding, share_of, spread
from elsewhere.published.reasons import MEASURED_ONLY

QUANTILES = {"p10value": 0.1, "p25value": 0.25, "medianvalue": 0.5, "p75value": 0.75, "p90value": 0.9}
# The measurement and observation values of FeatureExtraction's list of analyses.
VALUE_ANALYSES = (705, 706, 707, 708, 809, 810, 811, 812)
# For CHADS2VASc and the counts of concepts and visits, FeatureExtraction's SQL takes a cohort's percentiles from the
# values of every cohort that it was run on. An export does not show which those were.
MIXED_QUANTILE_ANALYSES = range(904, 923)
# By default, Characterization and CohortDiagnostics write no row for a yes/no covariate under this share.
DEFAULT_FLOOR = 0.01


@dataclass(frozen=True)
class Aggregates:
    """`counts` has `sumvalue` for each yes/no covariate; `scores` has `countvalue`, `mean` and `sd` for the others.

    A negative count stands for one below that many. `measured` analyses have no value for most people.
    """

    counts: pl.DataFrame
    scores: pl.DataFrame
    source: Path
    measured: tuple[int, ...] = VALUE_ANALYSES

    @classmethod
    def read(cls, export: Export, counts: str, scores: str, mean: str, sd: str, keys: tuple[str, ...]) -> "Aggregates":
        """The tables of those names, either of which may be missing. Both have the columns `keys`."""
        return cls.read_groups(export, counts, scores, mean, sd, keys, ("",))[0]

    @classmethod
    def read_groups(
        cls,
        export: Export,
        counts: str,
        scores: str,
        mean: str,
        sd: str,
        keys: tuple[str, ...],
        groups: tuple[str, ...],
    ) -> list["Aggregates"]:
        """From tables that have several `groups` side by side, each with its name before those of its columns."""
        tables = []
        for name, columns in ((counts, ("sumvalue", mean)), (scores, ("countvalue", mean, sd))):
            numbers = ("covariateid", *(group + column for group in groups for column in columns))
            table = export.table(name, numbers, keys)
            tables.append(pl.DataFrame(schema=dict.fromkeys((*numbers, *keys), pl.Float64)) if table is None else table)
        plain = {"sumvalue": "sumvalue", "countvalue": "countvalue", mean: "mean", sd: "sd"} | {q: q for q in QUANTILES}

        def of(group: str, table: pl.DataFrame) -> pl.DataFrame:
            return table.rename({group + column: name for column, name in plain.items()}, strict=False)

        return [cls(of(group, tables[0]), of(group, tables[1]), export.path) for group in groups]

    def where(self, **values: str) -> "Aggregates":
        return replace(self, counts=where(self.counts, **values), scores=where(self.scores, **values))

    def without(self, other: "Aggregates") -> "Aggregates":
        """The covariates for which `other` has no row."""
        counts = self.counts.join(other.counts, "covariateid", "anti", maintain_order="left")
        scores = self.scores.join(other.scores, "covariateid", "anti", maintain_order="left")
        return replace(self, counts=counts, scores=scores)

    def named(self, names: pl.DataFrame | None) -> "Aggregates":
        """With the first `covariatename` that `names` gives each id."""
        if names is None:
            return self
        names = names.select("covariateid", pl.col("covariatename").cast(pl.String))
        names = names if names["covariateid"].n_unique() == len(names) else names.unique("covariateid", keep="first")
        counts, scores = (
            table.join(names, "covariateid", "left", maintain_order="left") for table in (self.counts, self.scores)
        )
        return replace(self, counts=counts, scores=scores)

    def column(self, name: str) -> pl.Series:
        """The distinct values of a column, as text, over both tables."""
        found = [number_labels(table[name].unique()) for table in (self.counts, self.scores) if name in table]
        return pl.concat([pl.Series(dtype=pl.String), *found])

    def implied_size(self) -> float | None:
        """The number of people, as near as the means tell it: exactly, unless they were rounded."""
        shown = self.counts.filter(pl.col("sumvalue") > 0, pl.col("mean") > 0).top_k(1, by="sumvalue")
        size = shown["sumvalue"][0] / shown["mean"][0] if len(shown) else self.scores["countvalue"].max()
        return size if isinstance(size, float) and size > 0 else None

    def count_ranges(self, size: int) -> pl.DataFrame:
        """`low` and `high` counts. A hidden one is at least 1, since a covariate that nobody has gets no row."""
        count = pl.col("sumvalue")
        return check_rows(self.counts, "sumvalue", size, self.source).with_columns(
            low=pl.when(count < 0).then(1.0).otherwise(count),
            high=pl.when(count < -1).then((-count - 1).clip(1, size)).when(count >= 0).then(count),
            hidden=count < 0,
        )

    def moments(self, size: int) -> pl.DataFrame:
        """The ranges of each score's mean and variance over everyone.

        The SQL takes the mean over everyone, but the SD over the `countvalue` people who have a value, with n - 1.
        """
        rows = check_rows(self.scores, "countvalue", size, self.source)
        half = rounding(rows, "mean", "sd")
        mean, sd = pl.col("mean"), pl.col("sd")
        having = pl.when(pl.col("countvalue") > 0).then("countvalue")

        def variance(sign: int) -> pl.Expr:
            within, centre = (sd + sign * half["sd"]).clip(0), (mean.abs() + sign * half["mean"]).clip(0)
            return (having - 1) / size * within**2 + (size / having - 1) * centre**2

        return rows.with_columns(
            low=mean - half["mean"], high=mean + half["mean"], variance_low=variance(-1), variance_high=variance(1)
        )

    def group(self, among: Among, size: int, floor: float | None) -> ExportGroup:
        return self.group_from(among, size, floor, self.count_ranges(size), self.moments(size))

    def group_from(
        self, among: Among, size: int, floor: float | None, counts: pl.DataFrame, moments: pl.DataFrame
    ) -> ExportGroup:
        low, high = pl.col("low"), pl.col("high")
        analysis = (pl.col("covariateid") % ANALYSES).cast(pl.Int64)
        partial = analysis.is_in(self.measured)
        scores = moments.filter(~partial)
        # All that is known of a hidden score is that few people have one, so that nearly everyone's is 0.
        few = scores.filter(low.is_null(), pl.col("countvalue") < 0)
        parts = [
            figure(counts, "share", share_of(low, size), share_of(high, size), hidden=pl.col("hidden")),
            figure(scores, "mean", low, high),
            spread(scores, pl.col("variance_low"), pl.col("variance_high"), size),
            figure(moments.filter(partial), "mean", low, high, unused=pl.lit(MEASURED_ONLY)),
            figure(
                few.filter(-2 * pl.col("countvalue") < size),
                "quantile",
                pl.lit(0.0),
                pl.lit(0.0),
                at=1 + (pl.col("countvalue") + 1) / size,
                hidden=pl.lit(True),
            ),
        ]
        ranked = scores.filter(~analysis.is_in(list(MIXED_QUANTILE_ANALYSES)))
        for name, share in QUANTILES.items():
            if name in scores:
                value = pl.col(name).cast(pl.Float64, strict=False)
                parts.append(figure(ranked, "quantile", value, value, at=pl.lit(share)))
        return ExportGroup(among, size, parts, floor)


def analyses_where(analyses: pl.DataFrame | None, column: str, test: pl.Expr) -> tuple[int, ...]:
    """The ids in a table of analyses, if there is one with that column, that pass a test."""
    if analyses is None or column not in analyses:
        return ()
    return tuple(analyses.filter(test)["analysisid"].drop_nulls().cast(pl.Int64))


def later_analyses(analyses: pl.DataFrame | None) -> tuple[int, ...]:
    return analyses_where(analyses, "endday", pl.col("endday").cast(pl.Float64, strict=False) > 0)


def measured_analyses(analyses: pl.DataFrame | None) -> tuple[int, ...]:
    flag = pl.col("missingmeanszero").cast(pl.String)
    return (*VALUE_ANALYSES, *analyses_where(analyses, "missingmeanszero", flag == "N"))
