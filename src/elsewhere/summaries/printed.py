"""Figures as a published table or an export prints them, before their labels are tied to internal columns."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import polars as pl

from elsewhere.display import text_table
from elsewhere.outcomes import Among

Measure: TypeAlias = Literal["share", "mean", "sd", "square", "quantile", "missing"]

SHARES = ("share", "missing")
MOST_SHOWN = 400


class Figure(NamedTuple):
    """One printed figure: its `measure`, among a group, lies between `low` and `high`.

    | measure  | what lies in the range                                           |
    |----------|------------------------------------------------------------------|
    | share    | the share of people with the feature, from 0 to 1                |
    | mean     | the mean                                                         |
    | sd       | the SD that divides by n - 1; it needs the mean of the same row  |
    | square   | the mean of `(x - at) ** 2`                                      |
    | quantile | the value below which the share `at` of the people lie           |
    | missing  | the share of people with no value                                |

    Figures with the same `section`, `label` and `id` make one row. `id` is a column's exact name, such as a covariate
    id. A cell such as `63 (12)` gives the figures of each reading that it allows, and the column's type chooses.
    `people` is the denominator, where that is not the whole group. `assumed` says what a reading assumes.
    A figure with an `unused` reason is only listed; it `contradicts` if the table is at odds with itself.
    """

    label: str
    among: Among = "all"
    measure: Measure | None = None
    low: float | None = None
    high: float | None = None
    at: float | None = None
    people: int | None = None
    hidden: bool = False
    section: str | None = None
    id: str | None = None
    text: str | None = None
    unused: str | None = None
    contradicts: bool = False
    assumed: str | None = None

    @property
    def ends(self) -> tuple[float, float] | None:
        return None if self.low is None or self.high is None else (self.low, self.high)

    @property
    def row(self) -> str:
        """The row's name in messages and in a mapping file."""
        return self.id or (f"{self.section}: {self.label}" if self.section else self.label)


_TYPES: dict[str, Any] = dict.fromkeys(Figure._fields, pl.String) | {"people": pl.Int64}
_TYPES |= dict.fromkeys(("low", "high", "at"), pl.Float64) | dict.fromkeys(("hidden", "contradicts"), pl.Boolean)
SCHEMA = pl.Schema(_TYPES)


class Figures:
    """Many figures in a frame with the fields of `Figure` as its columns. Columns left out take their defaults."""

    def __init__(self, figures: pl.DataFrame | list[Figure]) -> None:
        given = figures if isinstance(figures, pl.DataFrame) else pl.DataFrame(figures, schema=SCHEMA, orient="row")
        self.frame = given.select(
            (pl.col(name) if name in given else pl.lit(Figure._field_defaults.get(name))).cast(kind).alias(name)
            for name, kind in SCHEMA.items()
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Figures) and self.frame.equals(other.frame)

    def table(self) -> pl.DataFrame:
        """One line for each figure, under its row's name. A quantile's measure says which it is."""
        row = pl.coalesce("id", pl.concat_str("section", "label", separator=": ", ignore_nulls=True))
        at = pl.format("{} at {}", "measure", "at")
        described = ["label"] if self.frame["id"].null_count() < self.frame.height else []
        return self.frame.select(
            row.alias("row"),
            *described,
            "among",
            pl.col("text").alias("printed"),
            pl.coalesce(at, "measure").alias("measure"),
            "low",
            "high",
            "people",
            "hidden",
            "unused",
        )

    def records(self) -> list[dict[str, object]]:
        """For a saved summary: each figure without the fields that hold their defaults."""
        defaults = Figure._field_defaults
        return [{k: v for k, v in row.items() if v != defaults.get(k)} for row in self.frame.iter_rows(named=True)]

    @classmethod
    def __get_pydantic_core_schema__(cls, _: object, handler: Any) -> object:
        from pydantic_core import core_schema

        return core_schema.no_info_after_validator_function(cls, handler.generate_schema(list[Figure]))


@dataclass(frozen=True)
class Absent:
    """In some formats, a yes/no column whose name fits `pattern`, and that has no row, has a share up to `high`."""

    pattern: str
    among: Among
    high: float


@dataclass(frozen=True)
class Printed:
    """What a reader found. `mapping` holds the columns that the user has named for some rows.

    `marks` are the letters of the table's footnotes, which may cling to its labels.
    """

    figures: Figures
    absent: tuple[Absent, ...] = ()
    mapping: dict[str, str] = field(default_factory=dict)
    marks: str = ""


GROUPS: tuple[Among, ...] = get_args(Among)


def lines_text(lines: pl.DataFrame) -> str:
    """Lines of figures for a terminal, without the columns that say nothing."""
    kept = [name for name in lines.columns if lines[name].null_count() < lines.height]
    lines = lines.select(name for name in kept if name != "hidden" or lines[name].any())
    return text_table(lines.cast({pl.Int64: pl.String}).with_columns(pl.col(pl.String).fill_null("")), rows=MOST_SHOWN)
