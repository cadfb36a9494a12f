"""Tables and progress, as people and spreadsheets read them."""

import sys
from collections.abc import Iterable
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")


def printable(text: str) -> str:
    """`text` without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() or character == "\n" else " " for character in text)


def as_percent(share: float) -> str:
    """A threshold or a confidence level as a user would write it: "95%" or "7.5%"."""
    return f"{100 * share:g}%"


def text_table(frame: pl.DataFrame, rows: int = -1) -> str:
    """`frame` aligned for a terminal: all of it, or so many `rows` from its two ends."""
    with pl.Config(
        tbl_rows=rows,
        tbl_cols=-1,
        tbl_width_chars=-1,
        fmt_str_lengths=100,
        float_precision=4,
        tbl_formatting="NOTHING",
        tbl_cell_numeric_alignment="RIGHT",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
    ):
        return printable("\n".join(line.rstrip() for line in str(frame).splitlines()))


def csv_text(frame: pl.DataFrame) -> str:
    """`frame` as CSV, with an apostrophe before any text that a spreadsheet would run as a formula."""
    formula, quoted = r"^([=+\-@\t\r])", "'${1}"
    header = pl.Series(frame.columns, dtype=pl.String).str.replace(formula, quoted)
    cells = frame.with_columns(pl.col(pl.String).str.replace(formula, quoted))
    return cells.rename(dict(zip(frame.columns, header, strict=True))).write_csv()


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """`items`, with a bar on standard error if that is a terminal and the work takes over a second."""
    if not (sys.stderr and sys.stderr.isatty()):
        return items  # Even a disabled bar costs an import and a thread.
    from tqdm import tqdm

    shown: Iterable[Item] = tqdm(items, desc=description, total=total, delay=1, leave=False)
    return shown
