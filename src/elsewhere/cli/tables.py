"""The tables of `--show`, for a terminal. Those that hold sentences are set out model by model."""

from collections.abc import Callable

import polars as pl

from elsewhere.display import text_table
from elsewhere.metrics.recalibration import Recalibration

NO_CORRECTION = "No correction can be given. One needs a model of risks, and a known outcome rate."


def as_text(name: str, table: pl.DataFrame, recalibration: Callable[..., Recalibration]) -> str:
    """`name` is the one that `--show` takes, and `recalibration` is the result's method of that name."""
    if name == "advice":
        return "\n\n".join(map(_advice, table.iter_rows(named=True)))
    if name == "recalibration":
        keys = [key for key in ("site", "model") if key in table.columns]
        said = (
            _correction(rows, recalibration(**rows.select(keys).row(0, named=True), slope=None))
            for rows in table.partition_by(keys)
        )
        return "\n\n".join(said) or NO_CORRECTION
    return text_table(without_gaps(table) if name in ("sample-size", "choices") and len(table) else table)


def without_gaps(table: pl.DataFrame) -> pl.DataFrame:
    """Without its empty columns, and with a blank for a name or a threshold that a row lacks."""
    shown = table.select(column for column in table if column.null_count() < len(column))
    return shown.with_columns(pl.col("^threshold$").cast(pl.String)).with_columns(pl.col(pl.String).fill_null(""))


def _advice(row: dict[str, str]) -> str:
    within = f", in patients with {row['subgroup']}" if row["subgroup"] else ""
    lines = [f"{row['model']} at {row['site']}{within}: {row['advice']}.", row["evidence"], row["reason"]]
    return "\n  ".join(filter(None, lines))


def _correction(rows: pl.DataFrame, correction: Recalibration) -> str:
    """Of one model, at a site or on rows."""
    first = rows.row(0, named=True)
    figures = rows.select("metric", pl.col("threshold").cast(pl.String).fill_null(""), "before", "^after.*$")
    where = f" at {first['site']}" if "site" in first else ""
    return "\n".join(
        [
            f"{first['model']}{where}. Correction advised: {first['advised']} ({first['reason']}).",
            f"  {correction.formula()}",
            f"  In a spreadsheet: {correction.formula('spreadsheet')}",
            text_table(figures),
        ]
    )
