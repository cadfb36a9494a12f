"""The sums of `summaries.sums`, from rows in memory."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.data.cohort import Cohort
from elsewhere.errors import UsageError
from elsewhere.expressions import NEGLIGIBLE
from elsewhere.summaries.disclosure import FEW_SCORE_VALUES
from elsewhere.summaries.follow_up import FOR_THE_RULE, refuse_faults, site_values
from elsewhere.summaries.request import Request
from elsewhere.summaries.sums import (
    GROUPS,
    JOIN,
    JOINED_BY,
    OF_FIGURES,
    OF_PATIENTS,
    SCORE_STEPS,
    Kind,
    Tallies,
    figures_of,
    join_classes,
    no_sums,
)
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Missing, Term, factors_of, is_indicator

BATCHES_AT_ONCE = 3
RARE = 0.2  # Under this share of the rows, it is quicker to pick them out than to multiply the others by 0.
FIRST_ROWS = 1000  # Enough to see that most scores have many values.


@dataclass(frozen=True)
class _Group:
    """Each row's weight in one group. It is 0 outside the group, and True or False if there are no weights."""

    weights: Floats | Bools

    @cached_property
    def members(self) -> Bools:
        return self.weights.astype(bool, copy=False)

    @cached_property
    def rows(self) -> Indices:
        return np.flatnonzero(self.members)

    @cached_property
    def _size(self) -> int:
        return int(np.count_nonzero(self.members))

    @cached_property
    def _floats(self) -> Floats:
        return self.weights.astype(np.float64, copy=False)

    @cached_property
    def _own_weights(self) -> Floats:
        return self.weights.take(self.rows).astype(np.float64, copy=False)

    @cached_property
    def of_patients(self) -> dict[str, float]:
        size, weights = self._size, self.weights
        if weights.dtype == np.bool_:
            return {"patients": size, "weight": size, "squared_weight": size, "heaviest": min(size, 1)}
        return {
            "patients": size,
            "weight": weights.sum(),
            "squared_weight": weights @ weights,
            "heaviest": weights.max(),
        }

    def count(self, marks: Bools) -> int:
        return int(np.count_nonzero(marks & self.members))

    def total(self, values: Floats | Bools) -> float:
        if self._size < RARE * len(values):
            return float(values.take(self.rows) @ self._own_weights)
        return float(values @ self._floats)

    def count_and_weight(self, marks: Bools) -> tuple[float, float]:
        count = self.count(marks)
        return count, count if self.weights.dtype == np.bool_ or not count else self.total(marks)


@dataclass(frozen=True)
class _PopulationRows:
    """Its `groups` are in the order of `GROUPS`. Without censoring, the last one's sums follow from the classes'."""

    groups: tuple[_Group, ...]

    @classmethod
    def of(cls, *weights: Floats | Bools) -> "_PopulationRows":
        return cls(tuple(map(_Group, weights)))

    def part(self, rows: slice | Indices) -> "_PopulationRows":
        return _PopulationRows.of(*(group.weights[rows] for group in self.groups))

    @cached_property
    def members(self) -> Bools:
        return reduce(np.logical_or, (group.members for group in self.groups))


@dataclass
class _Sums:
    """`sums` are as in `Tallies`. `score_values` has each score's values in each group, until they are many."""

    sums: dict[str, Floats]
    score_values: dict[tuple[int, int, str], set[float]]

    def add(self, other: "_Sums") -> None:
        self.sums = {name: JOIN[how](self.sums[name], other.sums[name]) for name, how in JOINED_BY.items()}
        for key, values in other.score_values.items():
            self.score_values.setdefault(key, set()).update(values)


class Tallier:
    """Adds up batches of rows. `with_spread` is false where the policy is exact, and so needs only the totals."""

    def __init__(self, request: Request, *, with_spread: bool) -> None:
        self._request, self._with_spread, self._figures = request, with_spread, figures_of(request)
        terms = [(at, figure.term, figure.kind) for at, figure in enumerate(self._figures) if figure.term is not None]
        self._places = {term: at for at, term, _ in terms}
        self._counts = [term for _, term, kind in terms if kind == Kind.COUNT]
        self._numbers = [term for _, term, kind in terms if kind != Kind.COUNT]
        self._scores = list(dict.fromkeys(name for term in self._numbers for name in term.scores))
        self._shape = 1 + len(request.subgroups), len(GROUPS), len(self._figures)
        self._total = _Sums(no_sums(*self._shape), {})
        self._censoring: list[dict[str, float]] = []
        self._weighted = self._has_outcome = False

    def add(self, batches: Iterable[Cohort], everyone: Cohort | None = None) -> Iterator[Cohort]:
        """Yields each batch when it has been added. Some are tallied while the next is read.

        With censoring, a row's weight depends on all the others. So the rows must come in one batch, or else
        `everyone` must have the outcome, the weights and the subgroups' columns of all the batches together.
        """
        waiting: deque[tuple[Cohort, Future[_Sums]]] = deque()
        of_everyone, start = None if everyone is None else self._populations(everyone), 0
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(BATCHES_AT_ONCE) as pool:
            for cohort in batches:
                outcome, populations = of_everyone or self._populations(cohort)
                rows = slice(start, start + cohort.size) if of_everyone else slice(None)
                parts = [population.part(rows) for population in populations]
                waiting.append((cohort, pool.submit(self._batch, cohort, outcome[rows], parts)))
                start += cohort.size
                if len(waiting) >= BATCHES_AT_ONCE:
                    yield self._added(*waiting.popleft())
            while waiting:
                yield self._added(*waiting.popleft())

    def _added(self, batch: Cohort, sums: Future[_Sums]) -> Cohort:
        """The batch, once its sums are in the total."""
        self._total.add(sums.result())
        return batch

    def tallies(self) -> Tallies:
        sums, values = self._total.sums, self._total.score_values
        for population, group, term in product(range(self._shape[0]), range(len(GROUPS)), self._numbers):
            counts = [len(values.get((population, group, name), ())) for name in term.scores]
            sums["score_values"][population, group, self._places[term]] = min([*counts, FEW_SCORE_VALUES + 1])
        if not self._censoring:
            join_classes({name: sums[name] for name in (*OF_PATIENTS, *OF_FIGURES, "score_values")})
            return Tallies(sums, self._weighted, self._has_outcome)
        censoring = {name: np.array([each[name] for each in self._censoring]) for name in FOR_THE_RULE}
        return Tallies(sums, weighted=True, has_outcome=True, censoring=censoring)

    def _populations(self, cohort: Cohort) -> tuple[Bools, list[_PopulationRows]]:
        """Who is a case, and the whole site and its subgroups."""
        self._has_outcome, self._weighted = cohort.has_outcome or self._request.by_outcome, cohort.weights is not None
        outcome = cohort.outcome if self._has_outcome else np.zeros(cohort.size, dtype=bool)
        subgroups = map(TermCalculator(cohort, {}).vector, self._request.subgroups)
        return outcome, [self._population(cohort, outcome, each) for each in (np.ones(cohort.size, bool), *subgroups)]

    def _population(self, cohort: Cohort, outcome: Bools, members: Bools) -> _PopulationRows:
        survey = cohort.survey_weights
        if self._request.follow_up is None:
            weights = members if cohort.weights is None else members * cohort.weights
            return _PopulationRows.of(weights * ~outcome, weights * outcome)
        if cohort.follow_up is None:
            raise UsageError("The request is for a censored outcome. Give these rows their time= and horizon=.")
        rows = np.flatnonzero(members)
        follow_up, own_survey = cohort.follow_up.take(rows), None if survey is None else survey[rows]
        classes = cohort.classes if members.all() else follow_up.classes(own_survey)
        assert classes.life_table is not None
        self._censoring.append(site_values(self._request.follow_up, follow_up, classes.life_table, own_survey))
        refuse_faults(self._censoring[0], cohort.source)
        weights = np.zeros(cohort.size)
        weights[rows] = classes.weights
        return _PopulationRows.of(
            weights * ~outcome, weights * outcome, members if survey is None else members * survey
        )

    def _batch(self, cohort: Cohort, outcome: Bools, populations: Sequence[_PopulationRows]) -> _Sums:
        calculator, found = TermCalculator(cohort, self._request.scores), _Sums(no_sums(*self._shape), {})
        groups = {(of, at): group for of, each in enumerate(populations) for at, group in enumerate(each.groups)}
        self._add_counts(found.sums, calculator, groups, outcome)
        self._add_numbers(found.sums, calculator, populations)
        for (place, group), name in product(groups.items(), self._scores if self._with_spread else ()):
            found.score_values[*place, name] = _some_values(calculator.score(name), group.rows)
        return found

    def _add_counts(
        self, sums: dict[str, Floats], calculator: TermCalculator, groups: dict[tuple[int, int], _Group], outcome: Bools
    ) -> None:
        """The sums of the patients, of those for whom each figure is defined, and of the figures that are counts."""
        counted = np.zeros((len(self._figures), len(groups), 2))  # The number of patients, and their weight.

        def count(marks: Bools) -> list[tuple[float, float]]:
            return [group.count_and_weight(marks) for group in groups.values()]

        counted[0] = count(outcome)
        is_sparse = cache(calculator.cohort.is_sparse)
        of_matrix = [term for term in self._counts if all(map(is_sparse, term.columns))]
        places = [self._places[term] for term in of_matrix]
        if of_matrix:
            counted[places] = _matrix_counts(calculator, of_matrix, list(groups.values()))
        for term in self._counts:
            if not all(map(is_sparse, term.columns)):
                counted[self._places[term]] = count(calculator.vector(term))

        undefined = np.zeros_like(counted)
        for term, at in self._places.items():
            if len(term.undefined_without) == 1:
                undefined[at] = counted[self._places[Missing(*term.undefined_without)]]
            elif (rows := calculator.undefined(term)) is not None:
                undefined[at] = count(rows)
        for at, (place, group) in enumerate(groups.items()):
            for name, value in group.of_patients.items():
                sums[name][place] = value
            defined = [group.of_patients["patients"], group.of_patients["weight"]] - undefined[:, at]
            sums["defined"][place], sums["defined_weight"][place] = defined.T
            sums["nonzero"][place], sums["total"][place] = counted[:, at].T

    def _add_numbers(
        self, sums: dict[str, Floats], calculator: TermCalculator, populations: Sequence[_PopulationRows]
    ) -> None:
        """The rule reads a number's spread only over a whole population, so it is not taken in each class."""
        for term in self._numbers:
            (rows, values), place = _leaving_out_zeros(calculator, term), self._places[term]
            undefined, is_nonzero = calculator.undefined(term), np.abs(values) > NEGLIGIBLE
            for of, whole in enumerate(populations):
                population = whole if rows is None else whole.part(rows)
                for at, group in enumerate(population.groups):
                    sums["total"][of, at, place] = group.total(values)
                    sums["nonzero"][of, at, place] = group.count(is_nonzero)
                if self._with_spread:
                    known = population.members if undefined is None else population.members & ~_at(undefined, rows)
                    taken = values if known.all() else values[known]
                    defined = sums["defined"][of, :, place]
                    has_more_zeros = len(taken) < max(defined[:2].sum(), defined[2])
                    for name, value in _spread(np.append(taken, 0) if has_more_zeros else taken).items():
                        sums[name][of, GROUPS.index("all"), place] = value


def _leaving_out_zeros(calculator: TermCalculator, term: Term) -> tuple[Indices | None, Floats]:
    """The rows outside which the term is 0, or None for all rows, and its values in them.

    A product with a rare flag is worked out only for those who have the flag.
    """
    flags = [calculator.vector(factor) for factor in factors_of(term) if is_indicator(factor)]
    if not flags or np.count_nonzero(marks := reduce(np.logical_and, flags)) > RARE * len(marks):
        return None, calculator.vector(term)
    rows = np.flatnonzero(marks)
    others = (calculator.vector(factor).take(rows) for factor in factors_of(term) if not is_indicator(factor))
    return rows, reduce(np.multiply, others)


def _at(marks: Bools, rows: Indices | None) -> Bools:
    return marks if rows is None else marks.take(rows)


def _matrix_counts(calculator: TermCalculator, terms: Sequence[Term], groups: Sequence[_Group]) -> Floats:
    """`count_and_weight` (terms, groups, 2), as products with the sparse matrix that holds the terms' columns."""
    found = []
    for start in range(0, len(groups), len(GROUPS)):  # A few at a time, since each takes a number for every row.
        some = groups[start : start + len(GROUPS)]
        is_weighted = any(group.weights.dtype != np.bool_ for group in some)
        columns = [group.members for group in some] + [group.weights for group in some if is_weighted]
        sums = calculator.sums(terms, np.array(columns, dtype=np.float64).T)
        found.append(np.stack([sums[:, : len(some)], sums[:, -len(some) :]], axis=2))
    return np.concatenate(found, axis=1)


def _spread(values: Floats) -> dict[str, float]:
    if not len(values):
        return {}
    with np.errstate(all="ignore"):  # The rule withholds a term that is so large.
        squares = values * values
        powers = values.sum(), values @ values, squares @ values, squares @ squares
    ends = {"least": float(values.min()), "greatest": float(values.max())}
    return ends | {f"power_{n}": float(power) for n, power in enumerate(powers, 1)}


def _some_values(score: Floats, rows: Indices) -> set[float]:
    """The score's different values in those rows, or else enough of them to show that they are many."""
    for chosen in (rows[:FIRST_ROWS], rows):
        values = np.unique(np.floor(score[chosen] * SCORE_STEPS + 0.5))
        if len(values) > FEW_SCORE_VALUES:
            break
    return set(values[: FEW_SCORE_VALUES + 1].tolist())
