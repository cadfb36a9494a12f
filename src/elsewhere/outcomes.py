"""From the outcome's columns to each row's class and weight.

Every metric, sum and estimate sees an outcome only as `Classes`. So a kind of outcome in which some rows' class is
unknown, as with censoring, needs nothing but its own `Outcome`, which gives those rows' weight to others.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol, TypeAlias

import numpy as np

from elsewhere.arrays import Bools, Floats, Indices

Among: TypeAlias = Literal["cases", "non_cases", "all"]
CLASSES: tuple[Among, Among] = ("cases", "non_cases")


@dataclass(frozen=True, eq=False)
class Classes:
    """Whether each row is a case, and its weight. `weights` is None where all rows count alike."""

    is_case: Bools
    weights: Floats | None

    def members(self, among: Among) -> Bools:
        """The rows of that group. One without weight adds to no sum, and so is in no group."""
        counted = np.ones(len(self.is_case), dtype=bool) if self.weights is None else self.weights > 0
        return counted if among == "all" else counted & (self.is_case == (among == "cases"))

    def count(self, among: Among) -> int:
        return int(np.count_nonzero(self.members(among)))

    @cached_property
    def rate(self) -> float:
        """The cases' share of the weight."""
        return float(np.average(self.is_case, weights=self.weights))


class Outcome(Protocol):
    """The outcome's columns for some rows."""

    def classes(self, survey_weights: Floats | None) -> Classes: ...

    def take(self, rows: Indices) -> "Outcome": ...


@dataclass(frozen=True, eq=False)
class Binary:
    """An outcome that is known for every row."""

    is_case: Bools

    def classes(self, survey_weights: Floats | None) -> Classes:
        return Classes(self.is_case, survey_weights)

    def take(self, rows: Indices) -> "Binary":
        return Binary(self.is_case[rows])
