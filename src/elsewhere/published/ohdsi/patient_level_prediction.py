"""PatientLevelPrediction's covariate summary, from a results database or a shareable result."""

import polars as pl

from elsewhere.errors import DataError
from elsewhere.findings.published import EXPORT_WITHOUT_SIZES
from elsewhere.outcomes import Among
from elsewhere.published.ohdsi.export import Export
from elsewhere.published.ohdsi.export_selection import ExportSelection, described, ids, where
from elsewhere.published.ohdsi.sites import ExportGroup, ExportSite, check_rows, figure, rounding, share_of, spread

PREFIXES: dict[Among, str] = {"cases": "withoutcomecovariate", "non_cases": "withnooutcomecovariate"}
# The columns of `performances` that a user can select by.
KEYS = {"cohort": "targetid", "outcome": "outcomeid", "database": "validationdatabaseid"}
# savePlpShareable's default for the smallest count shown.
MIN_CELL = 10
TOLERANCE = 1e-6


def read_patient_level_prediction(export: Export, selection: ExportSelection) -> list[ExportSite]:
    needed = [f"{prefix}{column}" for prefix in PREFIXES.values() for column in ("count", "mean")]
    rows = export.table("covariatesummary", ("covariateid", *needed))
    assert rows is not None
    performance = _performance(export, rows, selection)
    rows = where(rows, performanceid=performance)
    sizes = _sizes(export, rows, performance)
    for among, prefix in PREFIXES.items():
        rows = check_rows(rows, f"{prefix}count", sizes[among], export.path)
    findings = [EXPORT_WITHOUT_SIZES()] if None in sizes.values() else []
    return [ExportSite(export.title, export.path, _groups(rows, sizes), findings=findings)]


def _performance(export: Export, rows: pl.DataFrame, selection: ExportSelection) -> str:
    if "performanceid" not in rows:
        selection.allow("a shareable PatientLevelPrediction result")
        return ""
    runs = export.table("performances", others=("performanceid",))
    runs = export.table("attrition", others=("performanceid",)) if runs is None else runs
    keys = {key: column for key, column in KEYS.items() if runs is not None and column in runs}
    selection.allow("a PatientLevelPrediction export", "performance", *keys)
    held = ids(rows["performanceid"])
    values = {key: described(runs, "performanceid", column) for key, column in keys.items()}
    for key in [key for key in keys if key in selection.wanted]:
        chosen = selection.one(key, pl.Series([values[key].get(run) for run in held], dtype=pl.String))
        held = [run for run in held if values[key].get(run) == chosen]
    about = {run: ", ".join(f"{key} {found[run]}" for key, found in values.items() if run in found) for run in held}
    return selection.one("performance", pl.Series(held, dtype=pl.String), {k: v for k, v in about.items() if v})


def _sizes(export: Export, rows: pl.DataFrame, performance: str) -> dict[Among, int | None]:
    """The size of each group, from the last step of the attrition, the evaluation, or else the means themselves."""
    stated = None
    attrition = export.table("attrition", ("targetcount", "outcomes")) if performance else None
    if attrition is not None and len(steps := where(attrition, performanceid=performance).drop_nulls("targetcount")):
        # Each step can only remove people, whatever order a database returns them in.
        stated = steps.sort("targetcount", "outcomes", nulls_last=True).select("targetcount", "outcomes").row(0)
    elif (statistics := export.table("evaluationstatistics", others=("evaluation", "metric", "value"))) is not None:
        # Cross-validation counts the training set again.
        parts = where(statistics, performanceid=performance).filter(pl.col("evaluation").cast(pl.String) != "CV")
        values = (where(parts, metric=metric)["value"] for metric in ("populationSize", "outcomeCount"))
        stated = tuple(value.cast(pl.Float64, strict=False).sum() for value in values)
    sizes = {among: _implied_size(rows, prefix) for among, prefix in PREFIXES.items()}
    if stated is None or None in stated or not 0 < stated[1] < stated[0] < 1e12:
        return sizes
    told: dict[Among, int | None] = {"cases": round(stated[1]), "non_cases": round(stated[0] - stated[1])}
    if any(size not in (None, told[among]) for among, size in sizes.items()) and performance:
        raise DataError(
            f"{export.path} states {told['cases']:,} cases among {stated[0]:,.0f} people, which its covariates' counts "
            "and means contradict. Check that its files are from one and the same export."
        )
    return {among: size or told[among] for among, size in sizes.items()}


def _implied_size(rows: pl.DataFrame, prefix: str) -> int | None:
    """A yes/no covariate's count over its mean is the size, if most rows agree on one whole number."""
    count, mean = pl.col(f"{prefix}count"), pl.col(f"{prefix}mean")
    ratios = rows.select(count, mean).filter(count > 0, mean > 0, mean <= 1).head(1000).select(count / mean).to_series()
    whole = ratios.round().filter((ratios - ratios.round()).abs() < 1e-3)
    if whole.is_empty():
        return None
    size, agreeing = whole.value_counts(sort=True).row(0)
    return int(size) if 2 * agreeing > len(ratios) and size < 1e12 else None


def _groups(rows: pl.DataFrame, sizes: dict[Among, int | None]) -> list[ExportGroup]:
    """No row says nothing: a results database keeps only the covariates that a model uses."""
    rows = rows.with_columns(
        (pl.col(name).cast(pl.Float64, strict=False) if name in rows else pl.lit(None, pl.Float64)).alias(name)
        for name in (*(f"{prefix}stdev" for prefix in PREFIXES.values()), "standardizedmeandiff")
    )
    half = rounding(rows, *(f"{prefix}mean" for prefix in PREFIXES.values()))
    blank = pl.all_horizontal(pl.col(f"{prefix}mean").is_null() for prefix in PREFIXES.values())
    binary = pl.all_horizontal(
        _is_binary(prefix, sizes[among], half[f"{prefix}mean"]) for among, prefix in PREFIXES.items()
    )
    rows = rows.with_columns(blank=blank, binary=binary.fill_null(False))
    shares, scores, hidden = (
        rows.filter("binary"),
        rows.filter(~pl.col("binary"), ~pl.col("blank")),
        rows.filter("blank"),
    )
    smallest = rows.select(pl.min_horizontal(pl.col(f"{prefix}count").min() for prefix in PREFIXES.values())).item()
    groups = []
    for among, prefix in PREFIXES.items():
        size, count, mean, sd = sizes[among], *(pl.col(prefix + name) for name in ("count", "mean", "stdev"))
        low, high = mean - half[f"{prefix}mean"], mean + half[f"{prefix}mean"]
        # A results database hides small counts as -1, but leaves their means.
        exact = pl.when(count >= 0).then(share_of(count, size)) if size else pl.lit(None)
        half_sd = rounding(scores, f"{prefix}stdev")[f"{prefix}stdev"]
        parts = [
            figure(shares, "share", pl.coalesce(exact, low.clip(0, 1)), pl.coalesce(exact, high.clip(0, 1))),
            figure(scores, "mean", low, high),
            spread(scores, (sd - half_sd).clip(0) ** 2, (sd + half_sd) ** 2, size),
        ]
        if len(hidden):
            most = _hidden_share(
                among, sizes, MIN_CELL if smallest is None else smallest, rows["standardizedmeandiff"].count() > 0
            )
            parts.append(figure(hidden, "share", pl.lit(0.0), most, hidden=pl.lit(True)))
        groups.append(ExportGroup(among, size, parts))
    return groups


def _is_binary(prefix: str, size: int | None, half: pl.Expr) -> pl.Expr:
    count, mean, sd = (pl.col(prefix + name) for name in ("count", "mean", "stdev"))
    by_spread = (sd**2 - mean * (1 - mean)).abs() <= 3 * half + TOLERANCE * mean
    by_count = (mean - count / size).abs() <= half + TOLERANCE * mean if size else pl.lit(None)
    return mean.is_between(0, 1) & pl.coalesce(pl.when(count >= 0).then(by_count), by_spread)


def _hidden_share(among: Among, sizes: dict[Among, int | None], smallest: float, has_differences: bool) -> pl.Expr:
    """The most that a blanked share can be.

    A shareable result blanks both groups when either count is under the threshold, which is no more than the
    `smallest` count shown. So this group's count may be large, if the other's is small. The standardised
    difference is left in, and says how large: it is a quadratic in this share, given the other at its most.
    """
    size, other_size = sizes[among], sizes["non_cases" if among == "cases" else "cases"]
    if not (size and other_size and has_differences):
        return pl.lit(1.0)
    own, other = (min(max(smallest - 1, 0) / people, 1) for people in (size, other_size))
    difference = pl.col("standardizedmeandiff").fill_nan(None) * (1 if among == "cases" else -1)
    k, variance = difference**2 / 2, other * (1 - other)
    root = (2 * other + k + difference.sign() * (k**2 + 4 * k * variance * (2 + k)).sqrt()) / (2 * (1 + k))
    return pl.max_horizontal(own, root.fill_nan(1.0) * (1 + TOLERANCE)).clip(0, 1)
