"""A site's statistics as weighting problems.

Statistics that are all split by outcome make two independent problems, one a class. Any other mixture makes one
problem over both classes. A problem weights *points*: internal rows, each in the role of a case or of a non-case.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.estimation.space import Space, filled
from elsewhere.findings import Finding
from elsewhere.outcomes import CLASSES, Among
from elsewhere.summaries.summary import EffectiveSize, Range, Statistic
from elsewhere.summaries.terms import Band, Risk, Scores, Square, factors_of, has_risk
from elsewhere.weighting.columns import Columns

ASSUMED_IN_CLASS = 50  # In the smaller class of a site whose size is unknown: half the usual minimum for a validation.


@dataclass(frozen=True, eq=False)
class Layout:
    """A problem's points and columns. Sites that answered the same request share one.

    Columns are the terms at `positions`, each zero outside the class `amongs` says, and then the outcome if
    `with_outcome`. Every row can take the role of a class in `lenders`; the others have only their own rows.
    """

    space: Space
    among: Among
    positions: Indices
    amongs: tuple[Among, ...]
    fills: Floats
    with_outcome: bool
    lenders: frozenset[Among]

    @cached_property
    def roles(self) -> list[tuple[Among, Indices | None]]:
        """For each class, its rows; None for all of them, which saves a copy when it has nearly all anyway."""
        classes = CLASSES if self.among == "all" else (self.among,)
        return [(c, self.space.case_rows if c == "cases" and c not in self.lenders else None) for c in classes]

    @cached_property
    def rows(self) -> Indices:
        return np.concatenate([np.arange(self.space.cohort.size) if rows is None else rows for _, rows in self.roles])

    @cached_property
    def outcome(self) -> Bools:
        """Each point's role."""
        size = self.space.cohort.size
        return np.concatenate([np.full(size if rows is None else len(rows), c == "cases") for c, rows in self.roles])

    @cached_property
    def on_scores(self) -> Bools:
        """The columns that are functions of scores alone."""
        terms = (factors_of(self.space.terms[at]) for at in self.positions)
        return np.array(
            [all(isinstance(f, Risk) for f in factors) for factors in terms] + [False] * self.with_outcome, dtype=bool
        )

    @cached_property
    def own(self) -> Floats:
        """The survey weight of each point whose role is its row's real outcome, and 0 for the others."""
        return np.asarray(self.space.survey[self.rows] * (self.space.cohort.outcome[self.rows] == self.outcome))

    @cached_property
    def columns(self) -> Columns:
        space = self.space
        if self.among != "all":
            return filled(space.values if self.roles[0][1] is None else space.case_values, self.positions, self.fills)
        values, amongs = space.values.rows(self.rows), np.array(self.amongs, dtype=str)
        joined, order = Columns([], len(self.rows), 0), []
        for among in ("all", *CLASSES):
            if len(at := np.flatnonzero(amongs == among)):
                part = filled(values, self.positions[at], self.fills[at])
                joined = joined.beside(part if among == "all" else part.masked(self.outcome == (among == "cases")))
                order += at.tolist()
        joined = joined.select(np.argsort(order))
        return joined.beside(Columns.of(self.outcome[:, None].astype(float))) if self.with_outcome else joined


@dataclass(frozen=True, eq=False)
class Problem:
    """The layout's column means are to lie in [low, high]. Its points share `mass` of the site."""

    layout: Layout
    statistics: tuple[Statistic, ...]
    low: Floats
    high: Floats
    mass: float

    @property
    def names(self) -> list[str]:
        return [statistic.name for statistic in self.statistics] + ["outcome rate"] * self.layout.with_outcome


@dataclass(frozen=True, eq=False)
class Target:
    """What is known of one site or of one subgroup there, ready to be matched."""

    site: str
    subgroup: str | None
    size: int | None
    outcome_rate: Range | None
    statistics: tuple[Statistic, ...]
    scores: Scores
    effective_size: EffectiveSize | None

    def observed_in(self, space: Space) -> tuple["Target", list[Finding]]:
        """Without the statistics of columns that are missing throughout their internal group."""
        unknown = (
            [s for s in self.statistics if not space.group(s.among).defined[space.position[s.term]]]
            if space.has_gaps.any()
            else []
        )
        if not unknown:
            return self, []
        message = f"'{unknown[0].name}' is not used, because no such internal row has a value."
        finding = Finding("unused", "caution", message, "Fill in the column.", unknown[0].name)
        return replace(self, statistics=tuple(s for s in self.statistics if s not in unknown)), [finding]

    def table1_part(self) -> "Target":
        """Without the statistics that only a tailored request adds."""
        squared = {s.term.column for s in self.statistics if isinstance(s.term, Square)}
        kept = (
            s
            for s in self.statistics
            if not (has_risk(s.term) or (isinstance(s.term, Band) and s.term.column in squared))
        )
        return replace(self, statistics=tuple(kept), scores={})

    @property
    def split(self) -> bool:
        return any(statistic.among != "all" for statistic in self.statistics)

    @property
    def split_share(self) -> float:
        """The share of the terms that have a statistic within a class."""
        terms = {statistic.term for statistic in self.statistics}
        return len({statistic.term for statistic in self.statistics if statistic.among != "all"}) / max(len(terms), 1)

    @property
    def separable(self) -> bool:
        return all(statistic.among != "all" for statistic in self.statistics) and (
            self.split or bool(self.outcome_rate)
        )

    def rate(self, space: Space) -> float:
        """The site's outcome rate, or else the internal one."""
        return space.outcome_rate if self.outcome_rate is None else self.outcome_rate.middle

    def share(self, among: Among, space: Space) -> float:
        return 1.0 if among == "all" else self.rate(space) if among == "cases" else 1 - self.rate(space)

    def person_share(self, space: Space) -> Floats:
        """The share of the site that one effective non-case stands for, and one effective case."""
        rate, effective = self.rate(space), self.effective_size
        if effective is not None and effective.cases and effective.non_cases:
            return np.array([(1 - rate) / effective.non_cases, rate / effective.cases])
        size = self.size if effective is None else effective.all
        return np.full(2, 1 / size if size else (min(rate, 1 - rate) or 1) / ASSUMED_IN_CLASS)


def ranges(statistics: Sequence[Statistic]) -> tuple[Floats, Floats]:
    return np.array([s.low for s in statistics], dtype=float), np.array([s.high for s in statistics], dtype=float)


def pose(space: Space, target: Target, lenders: frozenset[Among], *, jointly: bool = False) -> list[Problem]:
    """The target's problems: one for each class that the site has, or a single one if `jointly` or if it must be."""
    if target.separable and not jointly:
        present = [among for among in CLASSES if target.share(among, space) > 0]
        return [_problem(space, target, among, lenders & {among}) for among in present]
    return [_problem(space, target, "all", lenders)]


def _problem(space: Space, target: Target, among: Among, lenders: frozenset[Among]) -> Problem:
    # Any order will do, and this one lets the layout use the space's matrix as it stands.
    placed = sorted((space.position[s.term], at) for at, s in enumerate(target.statistics) if among in ("all", s.among))
    statistics = tuple(target.statistics[at] for _, at in placed)
    positions, amongs = np.array([place for place, _ in placed], dtype=np.intp), tuple(s.among for s in statistics)
    low, high = ranges(statistics)
    middle, half = (low + high) / 2, (high - low) / 2
    fills, shares = middle.copy(), np.ones(len(statistics))
    for group in set(amongs):
        at = np.array(amongs) == group
        half[at] *= space.group(group).defined[positions[at]]
        shares[at] = target.share(group, space) if among == "all" else 1
        # A constant term must stay constant, or the solver would chase it through the rows where it is undefined.
        rows = space.group("all" if group in lenders else group)
        fills[at] = np.where(rows.spread[positions[at]] > 0, middle[at], rows.mean[positions[at]])
    fills = np.where(space.has_gaps[positions], fills, 0)
    low, high = (middle - half) * shares, (middle + half) * shares
    with_outcome = among == "all" and (target.outcome_rate is not None or target.split)
    if with_outcome:
        rate = target.rate(space)
        ends = Range(rate, rate) if target.split or target.outcome_rate is None else target.outcome_rate
        low, high = np.append(low, ends.low), np.append(high, ends.high)
    key = among, positions.tobytes(), amongs, fills.tobytes(), with_outcome, lenders
    layout = space.layouts(key, lambda: Layout(space, among, positions, amongs, fills, with_outcome, lenders))
    return Problem(layout, statistics, low, high, target.share(among, space))
