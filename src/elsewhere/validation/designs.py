"""Ways to divide rows into those that a model is fitted on and those that it is tested on."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from datetime import date
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.data.cohort import Cohort
from elsewhere.errors import DataError, UsageError, check_choice
from elsewhere.validation.groups import cluster_numbers, complete, dates

Features: TypeAlias = Any  # A pandas or polars frame, or a dense or sparse matrix. pandas and SciPy ship no types.

MAX_RESAMPLES = 100_000
SEEDS = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Fold:
    """Row numbers. Within one `repeat`, no row is tested twice."""

    train: Indices
    test: Indices
    repeat: int = 0

    @classmethod
    def testing(cls, tested: Bools, repeat: int = 0) -> "Fold":
        return cls(np.flatnonzero(~tested), np.flatnonzero(tested), repeat)


@dataclass(frozen=True, eq=False)
class RowLabels:
    """What a design sees of each row. Rows of one `unit` stay together; `key` is their time, site or group."""

    outcome: Bools
    unit: Indices
    key: Floats
    features: Features = None


@dataclass(frozen=True, kw_only=True)
class Design(ABC):
    """`groups` names a column, such as the patient, whose rows are never on both sides of a division."""

    groups: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the design reads, which are not features by default."""
        return (self.groups,) if self.groups else ()

    @property
    def count(self) -> int | None:
        """The number of folds, if the data do not decide it."""
        return 1

    def key(self, cohort: Cohort) -> Floats:
        return np.zeros(cohort.size)

    @abstractmethod
    def split(self, labels: RowLabels, rng: np.random.Generator) -> Iterator[Fold]: ...

    @abstractmethod
    def describe(self) -> str: ...

    def __str__(self) -> str:
        return self.describe() + (f", grouped by {self.groups}" if self.groups else "")


@dataclass(frozen=True)
class Split(Design):
    """One random division, stratified by outcome.

    Parameters
    ----------
    test_share : float, default 1/3
        The share of rows, or of groups, to test on.
    groups : str, optional
        A column, such as the patient, whose rows must stay on one side of every division.

    Examples
    --------
    >>> from elsewhere.validation.designs import Split
    >>> print(Split(0.25))
    a split sample with 25% held out
    """

    test_share: float = 1 / 3

    def __post_init__(self) -> None:
        _check_share(self.test_share)

    def split(self, labels: RowLabels, rng: np.random.Generator) -> Iterator[Fold]:
        place = _places(labels, rng)
        yield Fold.testing(np.floor((place + 1) * self.test_share + 0.5) > np.floor(place * self.test_share + 0.5))

    def describe(self) -> str:
        return f"a split sample with {self.test_share:.0%} held out"


@dataclass(frozen=True)
class CrossValidation(Design):
    """Random folds, stratified by outcome, each tested in turn.

    Parameters
    ----------
    folds : int, default 10
        The number of folds.
    repeats : int, default 1
        How many times to do it all, with new folds.
    groups : str, optional
        A column, such as the patient, whose rows must stay on one side of every division.

    Examples
    --------
    >>> from elsewhere.validation.designs import CrossValidation
    >>> print(CrossValidation(5, repeats=2, groups="patient"))
    5-fold cross-validation, repeated 2 times, grouped by patient
    """

    folds: int = 10
    _: KW_ONLY
    repeats: int = 1

    def __post_init__(self) -> None:
        _check_count("folds", self.folds, 2)
        _check_count("repeats", self.repeats, 1)
        _check_count("folds times repeats", self.count, 2)

    @property
    def count(self) -> int:
        return self.folds * self.repeats

    def split(self, labels: RowLabels, rng: np.random.Generator) -> Iterator[Fold]:
        for repeat in range(self.repeats):
            place = _places(labels, rng)
            if (units := place.max() + 1) < self.folds:
                raise DataError(f"{self.folds} folds cannot be made from {units} rows or groups. Ask for fewer folds.")
            yield from (Fold.testing(place % self.folds == fold, repeat) for fold in range(self.folds))

    def describe(self) -> str:
        repeated = f", repeated {self.repeats} times" if self.repeats > 1 else ""
        return f"{self.folds}-fold cross-validation{repeated}"


@dataclass(frozen=True)
class LaterPeriod(Design):
    """Fits on earlier rows and tests on later ones: prospective performance.

    Parameters
    ----------
    time : str
        A column of dates or numbers.
    start : date, str or float, optional
        The first time that is tested. By default about the last third of the rows is.
    groups : str, optional
        A column, such as the patient. A later row is left out if its group was seen earlier.

    Examples
    --------
    >>> from elsewhere.validation.designs import LaterPeriod
    >>> print(LaterPeriod("admitted", "2024-01-01"))
    testing on 2024-01-01 onward of admitted
    """

    time: str
    start: date | str | float | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return (*super().columns, self.time)

    def key(self, cohort: Cohort) -> Floats:
        """Days or numbers, counted from `start`."""
        dated = cohort.kind(self.time) not in ("binary", "numeric")
        values = dates(cohort, self.time) if dated else pl.Series(cohort.numbers(self.time), nan_to_null=True)
        times: Floats = complete(values.rename(self.time), cohort).to_physical().cast(pl.Float64).to_numpy()
        if self.start is None:
            return times
        try:
            origin = date.fromisoformat(str(self.start)[:10]) - date(1970, 1, 1) if dated else None
            return times - (float(str(self.start)) if origin is None else origin.days)
        except ValueError:
            wanted = "a date such as '2024-03-31'" if dated else "a number"
            raise UsageError(
                f"The start {self.start!r} does not fit the column {self.time!r}. Give {wanted}."
            ) from None

    def split(self, labels: RowLabels, rng: np.random.Generator) -> Iterator[Fold]:
        start = 0
        if self.start is None:
            times, counts = np.unique(labels.key, return_counts=True)
            before = np.cumsum(counts)[:-1]
            start = times[np.abs(before - 2 / 3 * labels.key.size).argmin() + 1] if before.size else times[0]
        earlier = labels.key < start
        later = ~earlier & ~np.isin(labels.unit, labels.unit[earlier])
        if not (earlier.any() and later.any()):
            raise DataError(
                f"Column {self.time!r} leaves no rows {'after' if earlier.any() else 'before'} the start of the later "
                "period. Choose a start within its range."
            )
        yield Fold(np.flatnonzero(earlier), np.flatnonzero(later))

    def describe(self) -> str:
        return f"testing on {'the last third' if self.start is None else f'{self.start} onward'} of {self.time}"


@dataclass(frozen=True)
class LeaveSiteOut(Design):
    """Tests on each site in turn, fitting on all the others: external performance.

    Parameters
    ----------
    site : str
        The column that names each row's site.
    groups : str, optional
        A column, such as the patient. A group that is seen at the tested site is left out of the fit.

    Examples
    --------
    >>> from elsewhere.validation.designs import LeaveSiteOut
    >>> print(LeaveSiteOut("hospital"))
    leaving out each hospital in turn
    """

    site: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (*super().columns, self.site)

    @property
    def count(self) -> None:
        return None

    def key(self, cohort: Cohort) -> Floats:
        return cluster_numbers(cohort, self.site).astype(np.float64)

    def split(self, labels: RowLabels, rng: np.random.Generator) -> Iterator[Fold]:
        sites = np.unique(labels.key)
        if sites.size < 2:
            raise DataError(f"Column {self.site!r} leaves one site to divide. Use CrossValidation, or add sites.")
        for site in sites:
            tested = labels.key == site
            yield Fold(np.flatnonzero(~np.isin(labels.unit, labels.unit[tested])), np.flatnonzero(tested))

    def describe(self) -> str:
        return f"leaving out each {self.site} in turn"


@dataclass(frozen=True)
class Bootstrap(Design):
    """Corrects the performance of the model fitted on all rows, by refitting on resamples of them.

    Parameters
    ----------
    resamples : int, default 200
        The number of resamples.
    method : {".632+", "optimism"}, default ".632+"
        Harrell's correction for optimism suits regression. Efron and Tibshirani's .632+ also suits models that can
        memorise rows.
    groups : str, optional
        A column, such as the patient, whose groups are drawn whole.

    Examples
    --------
    >>> from elsewhere.validation.designs import Bootstrap
    >>> print(Bootstrap(100, method="optimism"))
    the optimism bootstrap with 100 resamples
    """

    resamples: int = 200
    _: KW_ONLY
    method: Literal["optimism", ".632+"] = ".632+"

    def __post_init__(self) -> None:
        _check_count("resamples", self.resamples, 2)
        check_choice("method", self.method, ("optimism", ".632+"))

    @property
    def count(self) -> int:
        return self.resamples

    def split(self, labels: RowLabels, rng: np.random.Generator) -> Iterator[Fold]:
        units, unit = np.unique(labels.unit, return_inverse=True)
        for repeat in range(self.resamples):
            copies = np.bincount(rng.integers(units.size, size=units.size), minlength=units.size)[unit]
            yield Fold(np.repeat(np.arange(unit.size), copies), np.flatnonzero(copies == 0), repeat)

    def describe(self) -> str:
        return f"the {self.method} bootstrap with {self.resamples} resamples"


def _places(labels: RowLabels, rng: np.random.Generator) -> Indices:
    """The place of each row's unit in an order by cases, then by size, then at random. Every kth unit in that order
    makes a stratified sample.

    scikit-learn has no single split that is both stratified and grouped, and its StratifiedGroupKFold loops over the
    groups in Python.
    """
    unit = np.unique(labels.unit, return_inverse=True)[1]
    sizes, cases = np.bincount(unit), np.bincount(unit, labels.outcome)
    place = np.empty(sizes.size, dtype=np.intp)
    place[np.lexsort((rng.random(sizes.size), sizes, cases))] = np.arange(sizes.size)
    return place[unit]


def _check_count(name: str, count: object, least: int) -> None:
    if not isinstance(count, Integral) or not least <= int(count) <= MAX_RESAMPLES:
        raise UsageError(f"The number of {name} is {count!r}. Give a whole number from {least} to {MAX_RESAMPLES:,}.")


def _check_share(share: float) -> None:
    if not 0 < share < 1:
        raise UsageError(f"The test share is {share!r}. Give a number between 0 and 1, such as 0.3.")
