"""A request as a plan of cells: the disjoint groups of people whose counts its statistics would give away.

The indicators of one variable (levels, bands, missing, and the rest) make a family of cells that add up to the
whole group. A product of indicators joins its variables into one family. Small counts are hidden family by family.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, product
from math import prod

import numpy as np
from scipy import sparse

from elsewhere.arrays import Indices, Matrix
from elsewhere.errors import DataError, LimitError
from elsewhere.summaries.request import Request
from elsewhere.summaries.terms import Band, Category, Factor, Missing, Product, Term, factors_of, is_indicator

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
    indicators: list[Category] = field(default_factory=list)
    family: list["_Variable"] = field(default_factory=list)

    def counts(self) -> list[Count]:
        listed: list[Count] = [{(indicator,): 1} for indicator in self.indicators]
        missing = (Missing(self.column),)
        return [*listed, {(): 1, missing: -1} | {(indicator,): -1 for indicator in self.indicators}, {missing: 1}]

    def cells_of(self, category: Category | Missing) -> list[int]:
        if isinstance(category, Missing):
            return [len(self.indicators) + 1]
        return [at for at, cell in enumerate([*self.indicators, None]) if category.covers(cell)]


def are_disjoint(first: Band, second: Band) -> bool:
    return first.ends[1] <= second.ends[0] or second.ends[1] <= first.ends[0]


def _categories(term: Term) -> list[Category | Missing]:
    """The categories that say who adds to a term's sum."""
    return [category for factor in factors_of(term) for category in factor.support]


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
        self._gather([category for term in request.terms for category in _categories(term)])

    def _home(self, category: Category | Missing) -> _Variable:
        return (self.own if isinstance(category, Missing) else self.host)[category.column]

    def _gather(self, categories: list[Category | Missing]) -> None:
        found: dict[_Variable, list[Category]] = {variable: [] for variable in self.own.values()}
        for category in categories:
            if isinstance(category, Category):
                found[self._home(category)].append(category)
        for variable, asked in found.items():
            if len({category.kind for category in asked}) > 1:
                raise DataError(f"The request treats {variable.column!r} as two kinds of column. Choose one of them.")
            variable.indicators = asked[0].cells(asked) if asked else []
            variable.family = [variable]

    def lay_out(self, terms: tuple[Term, ...]) -> None:
        for term in filter(is_indicator, terms):
            if isinstance(term, Product) or len(term.support) > 1:
                homes = [*map(self._home, _categories(term)), *(self.own[name] for name in term.undefined_without)]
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

    def where(self, categories: Iterable[Category | Missing]) -> set[int]:
        """The cells of the people who are in any of the categories."""
        found = set[int]()
        for category in categories:
            home = self._home(category)
            found.update(self.cells[home].take(home.cells_of(category), axis=home.family.index(home)).ravel().tolist())
        return found

    def share(self, term: Term) -> Share:
        among = set.intersection(*(self.where(factor.support) for factor in factors_of(term)))
        undefined = self.where(map(Missing, term.undefined_without))
        return Share(term, tuple(sorted(among)), tuple(sorted(undefined)))

    def mean(self, term: Term) -> Mean:
        # A sum over some of a variable's cells must not leave a sum over a few people when others are taken from it.
        guards = [cell for category in _categories(term) for cell in self.cells[self._home(category)].ravel().tolist()]
        for factor in factors_of(term):
            for count in _people_with_other_values(factor):
                guards.append(len(self.counts))
                self.counts.append(count)
        undefined = tuple(tuple(sorted(self.where([Missing(column)]))) for column in term.undefined_without)
        return Mean(term, self.tally(factors_of(term)), tuple(guards), undefined)

    def tally(self, factors: tuple[Factor, ...]) -> int:
        return self.tallies.setdefault(factors, len(self.tallies))


def _people_with_other_values(factor: Factor) -> Iterator[Count]:
    """For each choice among the factor's guarded values, the people who have a value that is none of those."""
    for column in factor.columns:
        values = [(Band(column, value, value, "both"),) for value in factor.guarded_values]
        for size in range(1, len(values) + 1):
            for chosen in combinations(values, size):
                yield {(): 1, (Missing(column),): -1} | dict.fromkeys(chosen, -1)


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
