"""The sums of `summaries.sums`, from rows in memory."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.data.cohort import Cohort
from elsewhere.summaries.disclosure import FEW_SCORE_VALUES
from elsewhere.summaries.request import Request
from elsewhere.summaries.sums import JOIN, JOINED_BY, NEGLIGIBLE, SCORE_STEPS, Kind, Tallies, figures_of, no_sums
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Missing, Term

BATCHES_AT_ONCE = 3
FIRST_ROWS = 1000  # Enough to see that most scores have many values.


@dataclass
class _Stratum:
    """`sums` are (2, figures). `score_values` has, for each score and class, its values until they are many."""

    sums: dict[str, Floats]
    score_values: dict[tuple[str, int], set[float]]

    def add(self, other: "_Stratum") -> None:
        self.sums = {name: JOIN[how](self.sums[name], other.sums[name]) for name, how in JOINED_BY.items()}
        self.score_values = {key: values | other.score_values[key] for key, values in self.score_values.items()}


Strata = dict[tuple[bool, ...], _Stratum]  # By whether the stratum is in each subgroup.


class Tallier:
    """Adds up batches of rows. `with_spread` is false where the policy is exact, and so needs only the totals."""

    def __init__(self, request: Request, *, with_spread: bool) -> None:
        self._request, self._with_spread, self._figures = request, with_spread, figures_of(request)
        terms = [(at, figure.term, figure.kind) for at, figure in enumerate(self._figures) if figure.term is not None]
        self._places = {term: at for at, term, _ in terms}
        self._counts = [term for _, term, kind in terms if kind == Kind.COUNT]
        self._numbers = [term for _, term, kind in terms if kind != Kind.COUNT]
        self._scores = list(dict.fromkeys(name for term in self._numbers for name in term.scores))
        self._strata: Strata = {}
        self._weighted = self._has_outcome = False

    def add(self, batches: Iterable[Cohort]) -> Iterator[Cohort]:
        """Yields each batch when it has been added. Some are tallied while the next is read."""
        waiting: deque[tuple[Cohort, Future[Strata]]] = deque()
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(BATCHES_AT_ONCE) as pool:
            for cohort in chain(batches, [None]):
                if cohort is not None:
                    self._has_outcome = cohort.has_outcome or self._request.by_outcome
                    self._weighted = cohort.weights is not None
                    outcome = cohort.outcome if self._has_outcome else np.zeros(cohort.size, dtype=bool)
                    waiting.append((cohort, pool.submit(self._batch, cohort, outcome)))
                while len(waiting) > (0 if cohort is None else BATCHES_AT_ONCE - 1):
                    done, found = waiting.popleft()
                    for key, stratum in found.result().items():
                        if self._strata.setdefault(key, stratum) is not stratum:
                            self._strata[key].add(stratum)
                    yield done

    def tallies(self) -> Tallies:
        keys = sorted(self._strata)
        sums = no_sums(len(keys), 2, len(self._figures))
        for at, stratum in enumerate(self._strata[key] for key in keys):
            for name, values in stratum.sums.items():
                sums[name][at] = values
            for term in self._numbers:
                for y in (0, 1):
                    counts = [len(stratum.score_values.get((name, y), ())) for name in term.scores]
                    sums["score_values"][at, y, self._places[term]] = min([*counts, FEW_SCORE_VALUES + 1])
        membership = np.array(keys, dtype=bool).reshape(len(keys), len(self._request.subgroups))
        return Tallies(membership, sums, self._weighted, self._has_outcome)

    def _batch(self, cohort: Cohort, outcome: Bools) -> Strata:
        calculator = TermCalculator(cohort, self._request.scores)
        weights = np.ones(cohort.size) if cohort.weights is None else cohort.weights
        strata: Strata = {}
        classes: list[tuple[dict[str, Floats], Indices, Floats | None]] = []
        for key, members in calculator.strata(self._request.subgroups):
            # A row without weight adds to no sum, so it must not make a group look large enough to describe.
            masks = [members & (weights > 0) & (outcome == y) for y in (False, True)]
            strata[key] = stratum = _Stratum(self._of_counts(calculator, masks, weights), {})
            for y, rows in enumerate(map(np.flatnonzero, masks)):
                views = {name: values[y] for name, values in stratum.sums.items()}
                classes.append((views, rows, None if cohort.weights is None else weights[rows]))
                for name in self._scores if self._with_spread else ():
                    stratum.score_values[name, y] = _some_values(calculator.score(name), rows)
        for term in self._numbers:
            values, undefined = calculator.vector(term), calculator.undefined(term)
            for sums, rows, held in classes:
                known = slice(None) if undefined is None else ~undefined[rows]
                found = _of_number(values.take(rows)[known], held if held is None else held[known], self._with_spread)
                for name, value in found.items():
                    sums[name][self._places[term]] = value
        return strata

    def _of_counts(self, calculator: TermCalculator, masks: Sequence[Bools], weights: Floats) -> dict[str, Floats]:
        """One stratum's sums, for all but the terms that have a spread."""
        groups = np.array(masks, dtype=np.float64)
        groups = (groups if calculator.cohort.weights is None else np.vstack([groups, groups * weights])).T
        everyone, first = groups.sum(axis=0), len(self._figures) - len(self._counts)
        totals, defined = np.zeros((len(self._figures), len(everyone))), np.tile(everyone, (len(self._figures), 1))
        totals[0, 1::2], totals[first:] = everyone[1::2], calculator.sums(self._counts, groups)
        for at, term in enumerate(self._counts, first):
            defined[at] -= self._undefined(calculator, term, totals, groups)

        sums = no_sums(2, len(self._figures))
        sums |= {"defined": defined.T[:2], "nonzero": totals.T[:2]}
        sums |= {"defined_weight": defined.T[-2:].copy(), "total": totals.T[-2:].copy()}
        for y, held in enumerate(weights[mask] for mask in masks):
            sums["patients"][y], sums["weight"][y] = len(held), held.sum()
            sums["squared_weight"][y], sums["heaviest"][y] = held @ held, held.max(initial=0)
        return sums

    def _undefined(self, calculator: TermCalculator, term: Term, totals: Floats, groups: Floats) -> Floats | float:
        if len(term.undefined_without) == 1:
            counted: Floats = totals[self._places[Missing(*term.undefined_without)]]
            return counted
        rows = calculator.undefined(term)
        return 0.0 if rows is None else rows @ groups


def _of_number(values: Floats, weights: Floats | None, with_spread: bool) -> dict[str, Any]:
    count, plain = len(values), values.sum()
    total, weight = (plain, count) if weights is None else (values @ weights, weights.sum())
    sums: dict[str, Any] = {"defined": count, "defined_weight": weight, "total": total}
    if not (with_spread and count):
        return sums
    least, greatest = values.min(), values.max()
    with np.errstate(all="ignore"):  # The rule withholds a term that is so large.
        squares = values * values
        powers = plain, squares.sum(), squares @ values, squares @ squares
    nonzero = count if least > NEGLIGIBLE else np.count_nonzero(squares > NEGLIGIBLE**2)
    sums |= {"nonzero": nonzero, "least": least, "greatest": greatest}
    return sums | {f"power_{n}": power for n, power in enumerate(powers, 1)}


def _some_values(score: Floats, rows: Indices) -> set[float]:
    """The score's different values in those rows, or else enough of them to show that they are many."""
    for chosen in (rows[:FIRST_ROWS], rows):
        values = np.unique(np.floor(score[chosen] * SCORE_STEPS + 0.5))
        if len(values) > FEW_SCORE_VALUES:
            break
    return set(values[: FEW_SCORE_VALUES + 1].tolist())
