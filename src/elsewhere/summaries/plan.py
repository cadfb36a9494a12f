"""A request as a plan of cells: the disjoint groups of people whose counts its statistics would give away.

The indicators of one variable (levels, bands, missing, and the rest) make a family of cells that add up to the
whole group. A product of indicators joins its variables into one family. Small counts are hidden family by family.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise, product
from math import prod

import numpy as np
from scipy import sparse

from elsewhere.arrays import Indices, Matrix
from elsewhere.errors import DataError, LimitError
from elsewhere.summaries.request import Request
from elsewhere.summaries.terms import (
    Band,
    Factor,
    Flag,
    Hinge,
    Level,
    Missing,
    Product,
    Risk,
    Square,
    Term,
    Value,
    factors_of,
    is_indicator,
)

MAX_FAMILY_CELLS = 20_000

# A count is a signed sum of tallies. Each key lists the factors of a tallied product; () counts the people.
Count = dict[tuple[Factor, ...], int]


@dataclass(frozen=True)
class Share:
    """An indicator's mean: the people in the cells `among`, over the people outside the cells `undefined`."""

    term: Term
    among: tuple[int, ...]
    undefined: tuple[int, ...]


@dataclass(frozen=True)
class Mean:
    """Any other term's mean. Its sum is tally number `tally`, and is released unless one of the counts `guards` is
    small. `undefined` lists, for each column that it reads, the cells in which that column is missing."""

    term: Term
    tally: int
    guards: tuple[int, ...]
    undefined: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Plan:
    """A group's tallies are its number of people and then the sum of each of `terms`, where it is defined.

    `counts @ tallies` gives the counts. The first `len(family)` are cells, each family's side by side, and
    `family` numbers their families from 0. The others only guard sums, and are never released.
    """

    terms: tuple[Term, ...]
    counts: Matrix
    family: Indices
    shares: tuple[Share, ...]
    means: tuple[Mean, ...]


@dataclass(eq=False)
class _Variable:
    """One column, or a set of exclusive flags. Its cells are `indicators`, the rest, and then missing."""

    column: str
    indicators: list[Factor] = field(default_factory=list)
    family: list["_Variable"] = field(default_factory=list)

    def counts(self) -> list[Count]:
        listed: list[Count] = [{(indicator,): 1} for indicator in self.indicators]
        missing = (Missing(self.column),)
        return [*listed, {(): 1, missing: -1} | {(indicator,): -1 for indicator in self.indicators}, {missing: 1}]

    def cells_of(self, factor: Factor) -> list[int]:
        rest = len(self.indicators)
        if isinstance(factor, Missing):
            return [rest + 1]
        if isinstance(factor, Band):
            return [at for at, cell in enumerate(self.indicators) if isinstance(cell, Band) and _inside(cell, factor)]
        if isinstance(factor, Flag) and factor.negated:
            return [at for at in range(rest + 1) if at != self.indicators.index(Flag(factor.column))]
        return [self.indicators.index(_folded(factor))]


def _folded(factor: Factor) -> Factor:
    if isinstance(factor, Level):
        return Level(factor.column, factor.level.strip().lower())
    return Flag(factor.column) if isinstance(factor, Flag) else factor


def _ends(band: Band) -> tuple[tuple[float, bool], tuple[float, bool]]:
    """Each end as a place on the line: a number, and whether the place is just after it."""
    low = (-np.inf, False) if band.low is None else (band.low, not band.holds_low)
    return low, (np.inf, False) if band.high is None else (band.high, band.holds_high)


def _inside(cell: Band, band: Band) -> bool:
    return _ends(band)[0] <= _ends(cell)[0] and _ends(cell)[1] <= _ends(band)[1]


def are_disjoint(first: Band, second: Band) -> bool:
    return _ends(first)[1] <= _ends(second)[0] or _ends(second)[1] <= _ends(first)[0]


def _disjoint(column: str, bands: list[Band]) -> Iterator[Band]:
    """The bands between neighbouring ends, over the whole line."""
    places = sorted({(-np.inf, False), (np.inf, False), *(end for band in bands for end in _ends(band))})
    for (low, after_low), (high, after_high) in pairwise(places):
        closed = ("right" if after_high else "none") if after_low else ("both" if after_high else "left")
        yield Band(column, None if low == -np.inf else low, None if high == np.inf else high, closed)  # type: ignore[arg-type]


def _selectors(term: Term) -> list[Factor]:
    """The indicators that say who adds to a term's sum."""
    factors = (Band(f.column, f.knot, closed="none") if isinstance(f, Hinge) else f for f in factors_of(term))
    return [factor for factor in factors if is_indicator(factor)]


def _columns(term: Term) -> list[str]:
    """The columns whose missing values leave a term undefined."""
    return list(dict.fromkeys(f.column for f in factors_of(term) if not isinstance(f, Risk | Missing)))


class _Planner:
    def __init__(self, request: Request) -> None:
        self.tallies: dict[tuple[Factor, ...], int] = {(): 0}
        self.counts: list[Count] = []
        self.family: list[int] = []
        self.cells: dict[_Variable, Indices] = {}  # A family's cell numbers, with an axis for each of its variables.
        self.own = {column: _Variable(column) for column in request.columns}
        self.host = dict(self.own)  # The variable that holds a column's indicators.
        for columns in request.exclusive:
            asked = [column for column in columns if column in self.own]
            self.host |= dict.fromkeys(asked, self.own[asked[0]])
        self._gather([_selectors(term) for term in request.terms])

    def _home(self, factor: Factor) -> _Variable:
        assert not isinstance(factor, Risk)
        return (self.own if isinstance(factor, Missing) else self.host)[factor.column]

    def _gather(self, selectors: list[list[Factor]]) -> None:
        found: dict[_Variable, dict[Factor, None]] = {variable: {} for variable in self.own.values()}
        for variable in found:
            variable.family = [variable]
        for factor in (factor for factors in selectors for factor in factors if not isinstance(factor, Missing)):
            found[self._home(factor)][_folded(factor)] = None
        for variable, factors in found.items():
            if len({factor.kind for factor in factors}) > 1:
                raise DataError(f"The request treats {variable.column!r} as two kinds of column. Choose one of them.")
            bands = [factor for factor in factors if isinstance(factor, Band)]
            variable.indicators = list(_disjoint(variable.column, bands) if bands else factors)

    def lay_out(self, terms: tuple[Term, ...]) -> None:
        for term in filter(is_indicator, terms):
            if isinstance(term, Product):
                homes = [*map(self._home, term.factors), *(self.own[column] for column in _columns(term))]
                joined = list(dict.fromkeys(member for home in homes for member in home.family))
                for member in joined:
                    member.family = joined
        for number, family in enumerate(v.family for v in self.own.values() if v is v.family[0]):
            parts = [variable.counts() for variable in family]
            size = prod(map(len, parts))
            if size > MAX_FAMILY_CELLS:
                raise LimitError(
                    f"The levels and products of {', '.join(v.column for v in family[:5])} make {size:,} cells, and "
                    f"small counts can be hidden among at most {MAX_FAMILY_CELLS:,}. Ask for fewer."
                )
            numbers = len(self.counts) + np.arange(size).reshape([len(part) for part in parts])
            self.cells |= dict.fromkeys(family, numbers)
            self.counts += map(_multiplied, product(*parts))
            self.family += [number] * size

    def where(self, factor: Factor) -> set[int]:
        home = self._home(factor)
        return set(self.cells[home].take(home.cells_of(factor), axis=home.family.index(home)).ravel().tolist())

    def share(self, term: Term) -> Share:
        undefined = set[int]().union(*(self.where(Missing(column)) for column in _columns(term)))
        return Share(
            term, tuple(sorted(set.intersection(*map(self.where, factors_of(term))))), tuple(sorted(undefined))
        )

    def mean(self, term: Term) -> Mean:
        # A sum over some of a variable's cells must not leave a sum over a few people when others are taken from it.
        guards = [cell for factor in _selectors(term) for cell in self.cells[self._home(factor)].ravel().tolist()]
        for factor in factors_of(term):
            if isinstance(factor, Value | Square):
                # The sum of a column that is nearly all zeros and ones is a count.
                zero, one = ((Band(factor.column, value, value, "both"),) for value in (0.0, 1.0))
                for anchors in ([zero], [one], [zero, one]):
                    guards.append(len(self.counts))
                    self.counts.append({(): 1, (Missing(factor.column),): -1} | dict.fromkeys(anchors, -1))
        undefined = tuple(tuple(sorted(self.where(Missing(column)))) for column in _columns(term))
        return Mean(term, self.tally(factors_of(term)), tuple(guards), undefined)

    def tally(self, factors: tuple[Factor, ...]) -> int:
        return self.tallies.setdefault(factors, len(self.tallies))


def _multiplied(counts: tuple[Count, ...]) -> Count:
    if len(counts) == 1:
        return counts[0]
    picks = product(*(count.items() for count in counts))
    return {tuple(factor for key, _ in pick for factor in key): prod(sign for _, sign in pick) for pick in picks}


def plan_cells(request: Request) -> Plan:
    """What to tally for `request`. Missing values are counted in every column that it reads."""
    planner = _Planner(request)
    planner.lay_out(request.terms)
    terms = dict.fromkeys([*request.terms, *map(Missing, request.columns)])
    shares = tuple(planner.share(term) for term in terms if is_indicator(term))
    means = tuple(planner.mean(term) for term in terms if not is_indicator(term))
    entries = [(sign, at, planner.tally(key)) for at, count in enumerate(planner.counts) for key, sign in count.items()]
    signs, rows, columns = np.array(entries, dtype=np.intp).reshape(-1, 3).T
    counts = sparse.csr_array((signs, (rows, columns)), shape=(len(planner.counts), len(planner.tallies)))
    tallied = tuple(factors[0] if len(factors) == 1 else Product(factors) for factors in planner.tallies if factors)
    return Plan(tallied, counts, np.array(planner.family, dtype=np.intp), shares, means)
