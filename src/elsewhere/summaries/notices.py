"""The checks of `column_checks`, on rows in memory."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from elsewhere.arrays import Floats
from elsewhere.data.cohort import Cohort
from elsewhere.data.column import numbers_of
from elsewhere.display import printable
from elsewhere.errors import DataError, abridged
from elsewhere.formulas import Formulas
from elsewhere.summaries.column_checks import (
    CODE_CHECKS,
    CODE_REACH,
    COLUMN_CHECKS,
    NOTICES,
    UNIT_CHECKS,
    expectation_of,
)
from elsewhere.summaries.dictionary import CONVERSION, USUAL_SHARES, Conversion, Description
from elsewhere.summaries.site_mapping import SiteMapping, cell_key
from elsewhere.summaries.value_labels import as_described

# The checks read a random sample of a large site's rows: so many, or fewer where there are very many columns.
MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 30_000, 2_000, 2_000_000
MOST_VALUES = 30  # A column with more different values may hold patients' own text, and none of it is quoted.
FEWEST_QUOTED = 3  # Nor is a value that fewer patients have, since a message may be kept in a log.


class ColumnWarning(UserWarning):
    """A site's column looks unlike the request's dictionary."""


@dataclass(frozen=True)
class Notice:
    """A `column`, by the request's name, that a `check` picks out. `subject` is the code or the unit, if it has one."""

    column: str
    check: str
    message: str
    subject: str | None = None

    def __str__(self) -> str:
        return f"{self.column}: {self.message}"


def notices_text(notices: Iterable[Notice]) -> str:
    lead = (
        "Check these columns before you send the summary. They look unlike the evaluator's, which may well be true of "
        "your patients. If not, correct them with a mapping. None of this is in the summary."
    )
    return printable("\n- ".join([lead, *map(str, notices)]))


class ColumnSample:
    """Gathers a sample of the `described` columns from batches of rows, for `notices`. The rows have been through the
    `mapping`."""

    def __init__(self, described: Mapping[str, Description], time: str | None, mapping: SiteMapping) -> None:
        self._described, self._time = described, time
        self._conversions = {name: steps.conversion for name, steps in mapping.items()}
        self._size = min(max(MOST_CELLS // max(len(described), 1), FEWEST_ROWS), MOST_ROWS)
        self._rng = np.random.default_rng(0)
        self._ranks, self._is_kept = np.empty(0), np.empty(0, dtype=bool)
        self._pieces: dict[str, list[Floats | pl.Series]] = {}

    def add(self, rows: Cohort, places: Mapping[str, str]) -> None:
        """`places` are the columns' names in `rows`. The sample is the rows with the lowest random ranks, so a batch
        keeps those that are among the lowest so far."""
        ranks = self._rng.random(rows.size)
        new = np.flatnonzero(ranks <= self._highest_kept(np.concatenate([self._ranks, ranks])))
        part = rows if len(new) == rows.size else rows.take(new)
        for name, place in places.items():
            self._pieces.setdefault(name, []).append(_values(part, place, self._described[name]))
        self._ranks = np.concatenate([self._ranks, ranks[new]])
        self._is_kept = self._ranks <= self._highest_kept(self._ranks)

    def _highest_kept(self, ranks: Floats) -> float:
        return 1.0 if len(ranks) <= self._size else float(np.partition(ranks, self._size - 1)[self._size - 1])

    def column(self, name: str) -> pl.Series:
        """It is numbers only if every batch was."""
        pieces = self._pieces[name]
        if all(isinstance(piece, np.ndarray) for piece in pieces):
            pieces = [np.concatenate(pieces)]
        frames = [pl.Series("value", piece, nan_to_null=True).to_frame() for piece in pieces]
        values = pl.concat(frames, how="vertical_relaxed").to_series()
        return values.filter(self._is_kept[: len(values)])

    def notices(self) -> Iterator[Notice]:
        columns = [
            _SampledColumn(name, self.column(name), self._described[name], is_time=name == self._time)
            for name in self._pieces
        ]
        # The formulas are worked out for all columns at once, since there may be thousands.
        for column, checks in zip(columns, _failed(COLUMN_CHECKS, [c.figures for c in columns]), strict=True):
            yield from column.notices(checks, self._conversions.get(column.name))


class _SampledColumn:
    def __init__(self, name: str, values: pl.Series, description: Description, *, is_time: bool) -> None:
        self.name, self._values, self._description = name, values, description
        self._expectation = expectation_of(description, is_time=is_time)
        self._numbers = values.drop_nulls().to_numpy() if values.dtype.is_numeric() else np.empty(0)
        self.figures = self._statistics() | self._expectation.figures

    def _statistics(self) -> dict[str, float]:
        rows, levels = len(self._values), list(map(cell_key, self._expectation.levels))
        known = rows - self._values.null_count()
        found = {"rows": rows, "known": known, "first": 0, "stray": 0, "low": 0.0, "median": 0.0, "high": 0.0}
        if levels:
            counts = self._counts_by_key()
            found |= {"first": counts[levels[0]], "stray": known - sum(counts[level] for level in set(levels))}
        if len(self._numbers) and self._description.holds == "number":
            ordered = np.quantile(self._numbers, USUAL_SHARES, method="lower")
            found |= zip(("low", "median", "high"), ordered, strict=True)
        return found

    def _counts_by_key(self) -> Counter[float | str]:
        if len(self._numbers):
            return Counter(dict(zip(*np.unique(self._numbers, return_counts=True), strict=True)))
        counts = Counter[float | str]()
        for value, count in _counts(self._values).items():
            counts[cell_key(value)] += count
        return counts

    def _codes(self, conversion: Conversion | None) -> Iterator[tuple[str, str]]:
        """The numbers have been converted, so each code and its reach are converted too."""
        way = asdict(conversion or Conversion())
        for code in self._expectation.codes:
            value = CONVERSION.worked_out({"value": np.array(code), **way})["converted"] if conversion else code
            if count := int(np.sum(self._numbers == value)):
                line = {name: np.array(figure) for name, figure in (self.figures | way | {"code": code}).items()}
                reach = float(CODE_REACH.worked_out(line)["reach"])
                distances = np.abs((self._numbers - value) * way["divide"] / way["multiply"])
                near = int(np.sum(distances < reach)) - count
                (checks,) = _failed(CODE_CHECKS, [{"count": count, "near": near, "reach": reach}])
                yield from ((check, f"{code:g}") for check in checks)

    def _units(self) -> Iterator[tuple[str, str]]:
        units = self._expectation.units
        for unit, checks in zip(
            units, _failed(UNIT_CHECKS, [self.figures | way for way in units.values()]), strict=True
        ):
            yield from ((check, unit) for check in checks)

    def notices(self, of_column: list[str], conversion: Conversion | None) -> Iterator[Notice]:
        """`of_column` are the `COLUMN_CHECKS` that it fails. A unit that fits says more than that the scale differs."""
        units = list(self._units())
        plain = [(check, None) for check in of_column if not (units and check == "is_on_other_scale")]
        for check, subject in (*plain, *self._codes(conversion), *units):
            ends = {end: f"{float(f'{self.figures[end]:.2g}'):g}" for end in ("low", "high")}
            strays = quoted(stray_values(self._values, self._expectation.levels)) if check == "has_stray_levels" else ""
            expected = self._description.expected
            message = NOTICES[check].format(expected=expected, code=subject, unit=subject, strays=strays, **ends)
            yield Notice(self.name, check, message, subject)


def _failed(checks: Formulas, lines: Sequence[Mapping[str, float]]) -> list[list[str]]:
    """For each line, the checks that draw a notice."""
    if not lines:
        return []
    found = checks.worked_out({key: np.array([line[key] for line in lines], float) for key in lines[0]})
    worded = [check for check in checks if check in NOTICES]
    return [[check for check in worded if found[check][at]] for at in range(len(lines))]


def _values(rows: Cohort, name: str, column: Description) -> Floats | pl.Series:
    """Numbers where they are expected and found, and else text."""
    found = as_described(rows.column(name), column)
    if column.holds != "category":
        with suppress(DataError):
            return numbers_of(found)
    try:
        return found.labels().rename("value")
    except DataError:
        return pl.Series("value", [None] * rows.size, pl.String)


def stray_values(values: pl.Series, levels: Iterable[str]) -> dict[str, int]:
    """How many hold each value that is none of the `levels`, the commonest first."""
    known = set(map(cell_key, levels))
    return {value: count for value, count in _counts(values).items() if cell_key(value) not in known}


def quoted(counts: Mapping[str, int]) -> str:
    """A sentence, after a space, that names the values which are no patient's own. Empty if there are none."""
    common = [repr(value[:40]) for value, count in counts.items() if count >= FEWEST_QUOTED]
    return f" They include {abridged(common, 8, '.')}" if common and len(counts) <= MOST_VALUES else ""


def _counts(values: pl.Series) -> dict[str, int]:
    counts = values.rename("value").drop_nulls().value_counts().sort("count", "value", descending=[True, False])
    return {value if isinstance(value, str) else f"{value:.15g}": count for value, count in counts.iter_rows()}
