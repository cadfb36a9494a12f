"""The data dictionary of a request: what each column means, and how it usually looks in the evaluator's rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import isfinite
from typing import Literal, TypeAlias

from elsewhere.errors import DataError
from elsewhere.expressions import Expression, floor, number
from elsewhere.formulas import Formulas
from elsewhere.summaries.terms import Factor, Level, Levels, Not, Scores, Term, all_factors

Holds: TypeAlias = Literal["number", "yes/no", "category"]
USUAL_SHARES = (0.05, 0.5, 0.95)  # The quantiles of a usual range, and of its middle.
CONVERTED_STEPS = 1e9  # A converted value keeps nine decimals, so that 98.6 °F falls on a cut at 37 °C.
_ENDS = {0.0: "seldom", 1.0: "nearly always"}  # These shares stand for a few patients too.
_HOLDS: dict[str, Holds] = {"yes/no": "yes/no", "number": "number", "probability": "number", "label": "category"}


@dataclass(frozen=True)
class Conversion:
    """A site's value, times `multiply`, over `divide`, plus `add`, is in the evaluator's unit."""

    multiply: float = 1.0
    divide: float = 1.0
    add: float = 0.0

    def __post_init__(self) -> None:
        if not (all(map(isfinite, (self.multiply, self.divide, self.add))) and self.multiply and self.divide):
            raise DataError("A conversion multiplies or divides by 0, or is not finite. Correct its numbers.")


def converted(
    value: Expression, multiply: Expression | float, divide: Expression | float, add: Expression | float
) -> Expression:
    """The arithmetic of a `Conversion`. A column that has none is left as it is, and is not rounded."""
    return floor((value * multiply / divide + add) * CONVERTED_STEPS + 0.5) / CONVERTED_STEPS


CONVERSION = Formulas(converted=converted(*map(number, ("value", "multiply", "divide", "add"))))


@dataclass(frozen=True)
class Description:
    """One column. The evaluator gives its `label`, `unit` and `definition`, and the rest is inferred.

    Attributes
    ----------
    holds : {"number", "yes/no", "category"}
        What the request needs of it.
    usual : tuple of three floats, optional
        Round numbers near a number's quantiles at `USUAL_SHARES`.
    share : float, optional
        The share of yes, among the known values of a yes/no column.
    levels : dict
        The levels of a category, or the values of a number that has few, each with its share of the known values if
        that can be told. No rare level is named.
    other_levels : float
        The share of the known values that `levels` may leave out. It is 1 where that is not known.
    missing : float, optional
        The share of the rows that have no value.
    common_codes : tuple of float
        The numbers that often stand for missing, such as 0 or 999, but which the evaluator's rows hold as values.
    synonyms : tuple of str
        Other names that a site may have for it.
    other_units : dict
        Other units that a site may have it in, each with the way from that unit to the evaluator's.
    """

    holds: Holds
    label: str | None = None
    unit: str | None = None
    definition: str | None = None
    usual: tuple[float, float, float] | None = None
    share: float | None = None
    levels: dict[str, float | None] = field(default_factory=dict)
    other_levels: float = 0.0
    missing: float | None = None
    common_codes: tuple[float, ...] = ()
    synonyms: tuple[str, ...] = ()
    other_units: dict[str, Conversion] = field(default_factory=dict)

    def __post_init__(self) -> None:
        shares = (self.share, self.missing, self.other_levels, *self.levels.values())
        low, middle, high = self.usual or (0, 0, 0)
        is_finite = all(map(isfinite, (low, high, *self.common_codes)))
        if not (is_finite and low <= middle <= high and all(0 <= (share or 0) <= 1 for share in shares)):
            raise DataError("A share or a usual range in the data dictionary is out of range. Make the request again.")

    @property
    def shares(self) -> dict[str, float | None]:
        """`levels`, which for a yes/no column are 1 and 0."""
        if self.holds != "yes/no":
            return self.levels
        return {"1": self.share, "0": None if self.share is None else 1 - self.share}

    @property
    def expected(self) -> str:
        """What the column holds, in a few words for the site's analyst."""
        if self.holds == "yes/no":
            if self.share is None:
                return "yes/no"
            return f"yes/no, {_ENDS.get(self.share, f'about {100 * self.share:.3g}%')} yes"
        if self.levels:
            return ", ".join(self.levels) + (" or others" if self.other_levels else "")
        if self.holds == "category":
            return "categories"
        unit = "inches" if self.unit == "in" else self.unit
        numbers = f"numbers in {unit}" if unit else "numbers"
        if self.usual is None:
            return numbers
        low, _, high = self.usual
        return f"{numbers}, usually {low:g}" + (f" to {high:g}" if high > low else "")

    def title(self, name: str) -> str:
        """The label, or else the column's `name`, with the unit: "Creatinine (mg/dL)"."""
        return (self.label or name) + (f" ({self.unit})" if self.unit else "")


@dataclass(frozen=True)
class Dictionary:
    """The `columns` by name, the outcome and its time among them, and who belongs to the `population`.
    `models` has the labels of the predictions, which a site need not hold."""

    columns: dict[str, Description] = field(default_factory=dict)
    population: str | None = None
    models: dict[str, str] = field(default_factory=dict)

    @property
    def labels(self) -> dict[str, str]:
        """The title of each column that has a label or a unit, and of each model that has a label."""
        titles = {name: column.title(name) for name, column in self.columns.items() if column.label or column.unit}
        return titles | self.models


def described_by_terms(terms: Iterable[Term], scores: Scores) -> dict[str, Description]:
    """What the terms alone say of each column that they read."""
    factors: dict[str, list[Factor]] = {}
    for factor in all_factors(terms, scores):
        for column in factor.columns:
            factors.setdefault(column, []).append(factor.term if isinstance(factor, Not) else factor)
    return {column: _described_by(found) for column, found in factors.items()}


def _described_by(factors: list[Factor]) -> Description:
    needs = {factor.needs for factor in factors}
    holds: Holds = next((kind for need, kind in _HOLDS.items() if need in needs), "category")
    if holds != "category":
        return Description(holds)
    levels = [level.level for factor in factors if isinstance(factor, Level | Levels) for level in factor.support]
    return Description(holds, levels=dict.fromkeys(levels), other_levels=1.0)
