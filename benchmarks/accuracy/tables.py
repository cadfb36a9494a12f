"""The lines of `scoring.score`, summed up."""

from collections.abc import Sequence

import polars as pl

# A refusal leaves the user with the internal figure, so it is charged that figure's error.
ERROR = (pl.coalesce("estimate", "internal") - pl.col("truth")).abs()
STANDARD_ERROR = pl.when(pl.col("validation_error") > 0).then("validation_error")
_COUNTED = {"estimates": pl.len(), "answered": pl.col("estimate").is_not_null().mean()}


def _holds(figure: str, interval: str = "") -> pl.Expr:
    return pl.col(figure).is_between(f"{interval}lower", f"{interval}upper")


def against_rows(scores: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """For sites as they stand. The truth is a real validation on the rows that were summarised."""
    is_outside = ~_holds("truth")
    figures = {
        "error": ERROR.mean(),
        "error_p95": ERROR.quantile(0.95, "linear"),
        "in_se": (ERROR / STANDARD_ERROR).mean(),
        "sample_coverage": _holds("truth", "sample_").mean(),
        "half_width": ((pl.col("sample_upper") - pl.col("sample_lower")) / 2).median(),
        "ok": (pl.col("verdict") == "ok").sum(),
        "outside": is_outside.sum(),
        "outside_ok": (is_outside & (pl.col("verdict") == "ok")).sum(),
    }
    return _summed(scores.filter(pl.col("population").is_null()), by, figures)


def against_populations(scores: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """For samples of a known population. `width` is a ratio to that of a real validation's interval on the sample."""
    real_width = pl.col("validation_upper") - pl.col("validation_lower")
    figures = {
        "in_se": (ERROR / STANDARD_ERROR).mean(),
        "sample_coverage": _holds("truth", "sample_").mean(),
        "coverage": _holds("population").mean(),
        "validation_coverage": _holds("population", "validation_").mean(),
        "width": ((pl.col("upper") - pl.col("lower")) / pl.when(real_width > 0).then(real_width)).median(),
    }
    return _summed(scores.drop_nulls("population").remove(arm="reference"), by, figures)


def _summed(scores: pl.DataFrame, by: Sequence[str], figures: dict[str, pl.Expr]) -> pl.DataFrame:
    """In the order in which each key first appears."""
    table = scores.group_by(by, maintain_order=True).agg(**_COUNTED, **figures)
    return table.with_row_index().sort(pl.col("index").min().over(key) for key in by).drop("index")
