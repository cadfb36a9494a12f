"""An estimate's tables for a terminal. Those that hold sentences are set out by site and model."""

import polars as pl

from elsewhere.display import text_table
from elsewhere.metrics.recalibration import Recalibration

NO_CORRECTION = "No correction can be given. One needs a model of risks, and an answered site with an outcome rate."


def as_text(name: str, table: pl.DataFrame) -> str:
    """`name` is the one that `--show` takes."""
    if name == "advice":
        return "\n\n".join(map(_advice, table.iter_rows(named=True)))
    if name == "recalibration":
        return "\n\n".join(map(_correction, table.partition_by("site", "model"))) or NO_CORRECTION
    return text_table(table)


def _advice(row: dict[str, str]) -> str:
    within = f", in patients with {row['subgroup']}" if row["subgroup"] else ""
    lines = [f"{row['model']} at {row['site']}{within}: {row['advice']}.", row["evidence"], row["reason"]]
    return "\n  ".join(filter(None, lines))


def _correction(rows: pl.DataFrame) -> str:
    """Of one site and model. Its first two rows are the intercept and the slope."""
    first, correction = rows.row(0, named=True), Recalibration(*rows["after"][:2])
    figures = rows.select("metric", pl.col("threshold").cast(pl.String).fill_null(""), "before", "^after.*$")
    return "\n".join(
        [
            f"{first['model']} at {first['site']}. Correction advised: {first['advised']} ({first['reason']}).",
            f"  {correction.formula()}",
            f"  In a spreadsheet: {correction.formula('spreadsheet')}",
            text_table(figures),
        ]
    )
