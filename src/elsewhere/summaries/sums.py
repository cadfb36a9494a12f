"""What a site adds up for a request: a flat list of figures, and the same few sums for each.

A *population* is the whole site, which is number 0, or one of the request's subgroups. A *group* is a population's
cases, its non-cases or all of it. A patient whose weight in a group is 0 is not in it. A *line* is one figure in one
group. The sums never leave the site: `summaries.disclosure` says what does.

With a censored outcome, each population works out `follow_up.site_formulas` on its own patients. In the cases and the
non-cases, the weight is then the survey weight times the censoring weight. "all" has the censored too, and only the
survey weights.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.outcomes import CLASSES, Among
from elsewhere.summaries.request import Request
from elsewhere.summaries.terms import Missing, Risk, Term, factors_of, is_indicator

GROUPS: tuple[Among, ...] = ("non_cases", "cases", "all")
SCORE_STEPS = 100  # A score's values are told apart to a hundredth.
WIDE_RATIO = 2.5  # Fitted. A step is wide if it is over so many times as wide as the narrowest along its score.


class Kind(IntEnum):
    OUTCOME = 0
    COUNT = 1
    NUMBER = 2
    STEP = 3
    WIDE_STEP = 4


@dataclass(frozen=True)
class RequestedMean:
    """The mean of a term, or with no term the outcome rate. `is_wide` marks a step that is wide by `WIDE_RATIO`."""

    term: Term | None
    is_wide: bool = False

    @property
    def kind(self) -> Kind:
        if self.term is None:
            return Kind.OUTCOME
        if is_indicator(self.term):
            return Kind.COUNT
        if all(isinstance(factor, Risk) for factor in factors_of(self.term)):
            return Kind.WIDE_STEP if self.is_wide else Kind.STEP
        return Kind.NUMBER

    @property
    def can_be_undefined(self) -> bool:
        return self.term is not None and bool(self.term.undefined_without)

    @property
    def is_mean_risk(self) -> bool:
        """Whether it is a model's mean prediction, which under censoring is asked of everyone too."""
        return isinstance(self.term, Risk) and self.term == Risk(self.term.score)

    @property
    def described(self) -> dict[str, int]:
        """What the rule reads of the figure itself."""
        flags = {"can_be_undefined": self.can_be_undefined, "is_mean_risk": self.is_mean_risk}
        return {"kind": self.kind.value} | {name: int(flag) for name, flag in flags.items()}


def figures_of(request: Request) -> list[RequestedMean]:
    """The outcome rate, the terms that have a spread, and then the counts, with those of every column's gaps."""
    terms = dict.fromkeys([*request.terms, *map(Missing, request.columns)])
    steps = sorted((term for term in terms if isinstance(term, Risk)), key=lambda step: abs(step.slope))
    steepest = {step.score: abs(step.slope) for step in steps}

    def is_wide(term: Term) -> bool:
        return all(
            isinstance(f, Risk) and WIDE_RATIO * abs(f.slope) < steepest.get(f.score, 0) for f in factors_of(term)
        )

    return [RequestedMean(None), *(RequestedMean(term, is_wide(term)) for term in sorted(terms, key=is_indicator))]


# The names of the sums, with how those of two sets of patients are joined. Without survey weights each weight is 1.
OF_PATIENTS = {"patients": "sum", "weight": "sum", "squared_weight": "sum", "heaviest": "max"}
# Over the patients for whom the figure's term is defined. `total` is weighted.
OF_FIGURES = {"defined": "sum", "defined_weight": "sum", "nonzero": "sum", "total": "sum"}
# The same, without weights, and only for a term that is no count. `score_values` is how many different values its
# scores take, up to one more than `disclosure.FEW_SCORE_VALUES`. Without censoring, that of "all" is the greater of
# the two classes'.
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
    """Each of `sums` is (populations, groups, figures), with the groups in the order of `GROUPS`.

    Where the site has no outcome, everyone is tallied as a non-case. `censoring` is empty unless the outcome is
    censored, and then has each of `follow_up.FOR_THE_RULE` for each population.
    """

    sums: Mapping[str, Floats]
    weighted: bool
    has_outcome: bool
    censoring: Mapping[str, Floats] = field(default_factory=dict)

    def patients(self, among: Among) -> float:
        """At the whole site."""
        return float(self.sums["patients"][0, GROUPS.index(among), 0])

    def lines(self, population: int, among: Among, *, split: bool) -> dict[str, Floats]:
        """The sums (figures,) that the rule reads for one group."""

        def of(group: Among, name: str) -> Floats:
            sums = self.sums[name][population, GROUPS.index(group)]
            return np.where(sums == OF_NOBODY[JOINED_BY[name]], 0, sums)

        compared: tuple[Among, ...] = CLASSES if split or self.censoring else ("all",)
        constant = {"site_patients": self.patients(among)}
        if self.censoring:
            constant |= {"site_everyone": self.patients("all"), "site_in_classes": sum(map(self.patients, CLASSES))}
            constant |= {name: values[population] for name, values in self.censoring.items()}
        return {
            **{name: of(among, name) for name in (*OF_PATIENTS, *OF_FIGURES)},
            **{f"all_{name}": of("all", name) for name in OF_POPULATION},
            "smallest_group": np.min([of(group, "patients") for group in compared], axis=0),
            **{name: np.full(self.sums["patients"].shape[2], value) for name, value in constant.items()},
        }


def join_classes(sums: Mapping[str, Floats]) -> None:
    """Fills in the sums of "all" where they follow from the classes', which is so without censoring."""
    for name, values in sums.items():
        values[:, GROUPS.index("all")] = JOIN[JOINED_BY[name]](values[:, 0], values[:, 1])


def groups_of(request: Request, *, split: bool) -> tuple[Among, ...]:
    """The groups that have lines in an answer."""
    return ("all", *CLASSES) if request.follow_up else CLASSES if split else ("all",)
