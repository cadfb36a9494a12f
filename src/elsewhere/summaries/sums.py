"""What a site adds up for a request: a flat list of figures, and the same few sums for each.

A *population* is the whole site, which is number 0, or one of the request's subgroups. A *group* is a population's
cases or its non-cases or, where they are not split, all of it. A *stratum* is a set of patients who are in the same
subgroups. The sums never leave the site: `summaries.disclosure` says what does.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from elsewhere.arrays import Bools, Floats
from elsewhere.outcomes import Among
from elsewhere.summaries.request import Request
from elsewhere.summaries.terms import Missing, Risk, Term, factors_of, is_indicator

NEGLIGIBLE = 1e-30  # A smaller value counts as zero, since engines differ in where they underflow.
SCORE_STEPS = 100  # A score's values are told apart to a hundredth.


class Kind(IntEnum):
    OUTCOME = 0
    COUNT = 1
    NUMBER = 2
    STEP = 3


@dataclass(frozen=True)
class RequestedMean:
    """The mean of a term, or with no term the outcome rate."""

    term: Term | None

    @property
    def kind(self) -> Kind:
        if self.term is None:
            return Kind.OUTCOME
        if is_indicator(self.term):
            return Kind.COUNT
        return Kind.STEP if all(isinstance(factor, Risk) for factor in factors_of(self.term)) else Kind.NUMBER

    @property
    def can_be_undefined(self) -> bool:
        return self.term is not None and bool(self.term.undefined_without)


def figures_of(request: Request) -> list[RequestedMean]:
    """The outcome rate, the terms that have a spread, and then the counts, with those of every column's gaps."""
    terms = dict.fromkeys([*request.terms, *map(Missing, request.columns)])
    return [RequestedMean(None), *map(RequestedMean, sorted(terms, key=is_indicator))]


# The names of the sums, with how those of two sets of patients are joined. Without survey weights each weight is 1.
OF_PATIENTS = {"patients": "sum", "weight": "sum", "squared_weight": "sum", "heaviest": "max"}
# Over the patients for whom the figure's term is defined. `total` is weighted.
OF_FIGURES = {"defined": "sum", "defined_weight": "sum", "nonzero": "sum", "total": "sum"}
# The same, without weights, and only for a term that is no count. `score_values` is how many different values its
# scores take, in the class of a stratum that has the most.
OF_SPREAD = {"least": "min", "greatest": "max", "score_values": "max"} | {f"power_{n}": "sum" for n in (1, 2, 3, 4)}
JOINED_BY = OF_PATIENTS | OF_FIGURES | OF_SPREAD
# The sums that the rule reads over a whole population, as `all_patients` and so on.
OF_POPULATION = (*OF_PATIENTS, "defined", *OF_SPREAD)
JOIN: Mapping[str, np.ufunc] = {"sum": np.add, "min": np.minimum, "max": np.maximum}
OF_NOBODY = {"sum": 0.0, "min": np.inf, "max": -np.inf}


def no_sums(*shape: int) -> dict[str, Floats]:
    return {name: np.full(shape, OF_NOBODY[how]) for name, how in JOINED_BY.items()}


@dataclass(frozen=True)
class Tallies:
    """Each of `sums` is (strata, 2, figures), for non-cases and cases. `membership` is (strata, subgroups).

    Where the site has no outcome, everyone is tallied as a non-case.
    """

    membership: Bools
    sums: Mapping[str, Floats]
    weighted: bool
    has_outcome: bool

    @property
    def class_sizes(self) -> Floats:
        return np.asarray(self.sums["patients"][:, :, 0].sum(axis=0))

    def groups(self, *, split: bool) -> Iterator[tuple[int, Among, dict[str, Floats]]]:
        """Each population's number, each of its groups, and the sums (figures,) that the rule reads for that group."""
        classes: dict[Among, list[int]] = {"cases": [1], "non_cases": [0]} if split else {"all": [0, 1]}
        for population, members in enumerate([np.ones(len(self.membership), dtype=bool), *self.membership.T]):
            whole = {f"all_{name}": self._joined(name, members, [0, 1]) for name in OF_POPULATION}
            own = {
                among: {name: self._joined(name, members, chosen) for name in (*OF_PATIENTS, *OF_FIGURES)}
                for among, chosen in classes.items()
            }
            whole["smallest_group"] = np.min([sums["patients"] for sums in own.values()], axis=0)
            for among, sums in own.items():
                at_site = np.full_like(sums["patients"], self.class_sizes[classes[among]].sum())
                yield population, among, whole | sums | {"site_patients": at_site}

    def _joined(self, name: str, members: Bools, classes: list[int]) -> Floats:
        how = JOINED_BY[name]
        joined: Floats = JOIN[how].reduce(self.sums[name][members][:, classes], axis=(0, 1), initial=OF_NOBODY[how])
        joined[joined == OF_NOBODY[how]] = 0
        return joined
