"""scikit-learn's splitters as designs, and the checks on what a user passes as `design`."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from elsewhere.arrays import Indices
from elsewhere.errors import DataError, LimitError, UsageError
from elsewhere.validation.designs import MAX_RESAMPLES, SEEDS, Bootstrap, Design, Features, Fold, RowLabels


@runtime_checkable
class Splitter(Protocol):
    """What scikit-learn takes as `cv`, such as `KFold(5)`."""

    def split(self, X: Features, y: ArrayLike, groups: ArrayLike | None) -> Iterable[tuple[Indices, Indices]]: ...

    def get_n_splits(self, X: Features, y: ArrayLike, groups: ArrayLike | None) -> int: ...


@dataclass(frozen=True)
class SplitterDesign(Design):
    """The folds of a splitter. Unlike other designs, it must be given the rows in the user's order."""

    splitter: Splitter

    def __hash__(self) -> int:
        return id(self.splitter)  # A user's own splitter need not be hashable.

    @property
    def name(self) -> str:
        return type(self.splitter).__name__

    @property
    def count(self) -> None:
        return None

    def is_a(self, *names: str) -> bool:
        """Whether the splitter is of a class with one of these names, without importing scikit-learn."""
        return any(kind.__name__ in names for kind in type(self.splitter).__mro__)

    def split(self, labels: RowLabels, rng: np.random.Generator) -> Iterator[Fold]:
        """A new repeat starts with each fold that tests a row which the current repeat has tested."""
        size = labels.outcome.size
        repeat, tested = 0, np.zeros(size, dtype=bool)
        for train, test in self._divisions(labels, int(rng.integers(SEEDS))):
            both = np.concatenate([train, test])
            if both.dtype.kind not in "iu" or ((both < 0) | (both >= size)).any():
                raise UsageError(
                    f"{self.name} does not give row numbers among the {size:,} rows that it is asked to divide. "
                    "Use a splitter that works on any rows, as a selection inside a resample has only some of them."
                )
            if np.isin(labels.unit[test], labels.unit[train]).any():
                raise UsageError(
                    f"{self.name} puts a row, or rows of one group, on both sides of a division, so the model would "
                    "be tested on patients that it has seen. With groups=, use GroupKFold, StratifiedGroupKFold, "
                    "GroupShuffleSplit or CrossValidation or, for rows in time, LaterPeriod."
                )
            if tested[test].any():
                repeat, tested = repeat + 1, np.zeros(size, dtype=bool)
            tested[test] = True
            yield Fold(train, test, repeat)

    def describe(self) -> str:
        if self._is_built_in and not self.is_a("PredefinedSplit"):  # That one would print every row's fold.
            return " ".join(repr(self.splitter).split())
        return self.name

    @property
    def _is_built_in(self) -> bool:
        return type(self.splitter).__module__.startswith("sklearn.")

    def _divisions(self, labels: RowLabels, seed: int) -> Iterator[tuple[Indices, Indices]]:
        """The splitter's own training and test rows. `seed` stands in for a `random_state` of None."""
        splitter: Any = deepcopy(self.splitter)
        if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
            splitter.random_state = seed
        if self.is_a("PredefinedSplit") and len(splitter.test_fold) != labels.outcome.size:
            raise UsageError(
                f"PredefinedSplit has folds for {len(splitter.test_fold):,} rows, but there are "
                f"{labels.outcome.size:,}. Give one for each row, those of weight 0 included."
            )
        # scikit-learn's other splitters warn when they are given groups.
        takes_groups = "Group" in self.name or not self._is_built_in
        groups = labels.key.astype(np.intp) if self.groups and takes_groups else None
        arguments = labels.features, labels.outcome.astype(np.int64), groups
        try:
            count = splitter.get_n_splits(*arguments)
            if count <= MAX_RESAMPLES:
                for train, test in splitter.split(*arguments):
                    yield np.asarray(train), np.asarray(test)
                return
        except ValueError as error:
            raise DataError(
                f"{self.name} cannot divide these rows. Change its settings, as it says: {error}"
            ) from error
        raise LimitError(f"{self.name} makes {count:,} folds, and the limit is {MAX_RESAMPLES:,}. Use KFold.")


def as_design(design: Design | Splitter, groups: str | None, allowed: tuple[type[Design], ...], purpose: str) -> Design:
    """A splitter or one of the `allowed` designs, grouped by the call's `groups`."""
    if groups is not None and not isinstance(groups, str):
        raise UsageError("groups= takes the name of a column, such as 'patient'. Put the values in the data.")
    if isinstance(design, Splitter) and not isinstance(design, type):
        design = SplitterDesign(design)
    if not isinstance(design, Design) or not isinstance(design, (*allowed, SplitterDesign)):
        raise UsageError(
            f"{design!r} is not a design for {purpose}. Pass one of "
            f"{', '.join(f'{kind.__name__}(...)' for kind in allowed)}, from elsewhere.validation.designs, or a "
            "scikit-learn splitter such as KFold(5)."
        )
    if groups and design.groups not in (None, groups):
        raise UsageError(f"The design is grouped by {design.groups!r}, and the call by {groups!r}. Name one column.")
    design = replace(design, groups=groups or design.groups)
    if isinstance(design, SplitterDesign) and design.is_a("GroupsConsumerMixin") and not design.groups:
        raise UsageError(f"{design.name} needs groups. Name their column, as in groups='patient'.")
    return design


def check_nesting(outer: Design, inner: Design) -> None:
    """Refuses a selection's design that cannot be repeated on the training rows of each fold of `outer`."""
    if not isinstance(inner, SplitterDesign):
        return
    if inner.is_a("PredefinedSplit"):
        raise UsageError(
            "This selection used PredefinedSplit, which is for all rows, so it cannot be repeated inside a resample. "
            "Put the folds in a column and select with LeaveSiteOut(<that column>), or with KFold."
        )
    if isinstance(outer, Bootstrap) and not inner.groups:
        raise UsageError(
            f"This selection used {inner.name}, which would put a bootstrap sample's copies of a row on both sides. "
            "Select with CrossValidation, which keeps them together, or assess without the bootstrap."
        )
