"""The tables of figures that evaluations and estimates return, and the types of their columns."""

from collections.abc import Iterable, Mapping

import polars as pl


def table_of(rows: Iterable[Mapping[str, object]], schema: Mapping[str, type]) -> pl.DataFrame:
    """NaN becomes null."""
    return pl.DataFrame(list(rows), schema).fill_nan(None)


def floats(*names: str) -> dict[str, type]:
    return dict.fromkeys(names, float)


def floats_with_limits(*names: str) -> dict[str, type]:
    """For each name, the columns of a figure and of its lower and upper limits."""
    return floats(*(f"{name}{end}" for name in names for end in ("", "_lower", "_upper")))
