"""The user's choice where an export holds several cohorts, outcomes, databases or analyses."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from elsewhere.data.spellings import fold, number_labels
from elsewhere.errors import DataError, UsageError

LISTED = 20


@dataclass(frozen=True)
class ExportSelection:
    source: Path
    wanted: Mapping[str, str]

    def allow(self, kind: str, *keys: str) -> None:
        for key in self.wanted:
            if key not in keys:
                offer = f"Select by {', '.join(keys)}." if keys else "It holds only one analysis: select nothing."
                raise UsageError(f"{self.source} is {kind}, which has no choice of {key!r}. {offer}")

    def each(self, key: str, column: pl.Series, about: Mapping[str, str] | None = None) -> list[str]:
        """The value of `column` that was selected, or all of them. `about` describes each, and may name it too."""
        found, about = ids(column), about or {}
        if key not in self.wanted:
            return found
        chosen = [name for name in found if fold(self.wanted[key]) in (fold(name), fold(about.get(name, name)))]
        if len(chosen) != 1:
            raise UsageError(f"{self.source} has no {key} {self.wanted[key]!r}. It holds: {listed(found, about)}.")
        return chosen

    def one(self, key: str, column: pl.Series, about: Mapping[str, str] | None = None) -> str:
        found = self.each(key, column, about)
        if not found:
            raise DataError(f"{self.source} holds no covariates from before the index. Check the export.")
        if len(found) > 1:
            raise UsageError(
                f"{self.source} holds more than one {key}: {listed(found, about or {})}. Choose one, as in "
                f"select={{{key!r}: {found[0]!r}}} (--select {key}={found[0]} on the command line)."
            )
        return found[0]


def ids(column: pl.Series) -> list[str]:
    """A column's distinct values as text, in order."""
    return sorted(number_labels(column.drop_nulls().unique()).drop_nulls(), key=lambda name: (len(name), name))


def where(frame: pl.DataFrame, **values: str) -> pl.DataFrame:
    """The rows whose columns, where the frame has them, hold those ids."""
    for name, value in values.items():
        if name in frame:
            distinct = frame[name].unique()
            same = distinct.filter(number_labels(distinct) == value)
            if len(same) < len(distinct):
                frame = frame.filter(frame[name] == same[0]) if len(same) else frame.clear()
    return frame


def described(frame: pl.DataFrame | None, key: str, name: str) -> dict[str, str]:
    """What a table of names, if the export has it, calls each id."""
    if frame is None or key not in frame or name not in frame:
        return {}
    pairs = frame.select(key=key, name=name).drop_nulls()
    return dict(zip(number_labels(pairs["key"]), number_labels(pairs["name"]), strict=True))


def listed(found: list[str], about: Mapping[str, str]) -> str:
    names = [f"{name} ({about[name]})" if name in about else name for name in found[:LISTED]]
    return ", ".join(names) + (f" and {len(found) - LISTED:,} more" if len(found) > LISTED else "") or "none"
