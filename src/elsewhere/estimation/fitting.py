"""Weights for one model at one site, by any of the methods, with all that several fits can share kept."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Literal, TypeAlias

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.data.cohort import Cohort
from elsewhere.estimation import auto, exact, paper
from elsewhere.estimation.footing import Footing, Model, Start, base_weights, borrowed_share
from elsewhere.estimation.overlap import check_overlap
from elsewhere.estimation.problems import Layout, Problem, Target, pose
from elsewhere.estimation.space import Memo, Space
from elsewhere.findings import Finding, is_refusal
from elsewhere.metrics.sample import Sample, Weighted
from elsewhere.outcomes import CLASSES, Among
from elsewhere.weighting.tilting import Tilt

Method: TypeAlias = Literal["auto", "exact", "paper"]


@dataclass(frozen=True, eq=False)
class Posed:
    """One site, checked and set out as problems. It has none if it was refused on sight."""

    space: Space
    target: Target
    problems: list[Problem]
    shares: dict[Among, float]
    lacking: dict[Among, float]
    findings: list[Finding]


@dataclass(frozen=True, eq=False)
class Solved:
    """`base` is where the solver started, which for the published method may be a sub-population of the start."""

    problem: Problem
    footing: Footing
    tilt: Tilt
    base: Floats
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Fit:
    """The points of all the problems, one after the other, and their weights."""

    posed: Posed
    model: str
    parts: list[Solved]
    sample: Sample

    @cached_property
    def weights(self) -> Floats:
        return np.concatenate([part.tilt.weights * part.problem.mass for part in self.parts])

    @property
    def offsets(self) -> list[int]:
        return list(accumulate((len(part.tilt.weights) for part in self.parts[:-1]), initial=0))

    @cached_property
    def weighted(self) -> Weighted:
        return self.sample.weighted(self.weights)

    def by_row(self, values: Floats) -> Floats:
        """Values on the points, as (2, rows): for each row as a non-case and as a case."""
        found, start = np.zeros((2, self.posed.space.cohort.size)), 0
        for among, rows in (role for part in self.parts for role in part.problem.layout.roles):
            count = found.shape[1] if rows is None else len(rows)
            found[int(among == "cases"), slice(None) if rows is None else rows] = values[start : start + count]
            start += count
        return found


class Fitter:
    """Fits on one cohort. Ask site by site, and models within a site, to make the most of what it keeps."""

    def __init__(self, cohort: Cohort, method: Method) -> None:
        self.cohort, self.method = cohort, method
        models = len(cohort.predictions)
        self._spaces, self._posed, self._solved = Memo(1), Memo(2), Memo(2)
        self._models, self._samples, self._footings, self._starts = (
            Memo(models),
            Memo(models),
            Memo(2 * models),
            Memo(2),
        )

    def space(self, target: Target) -> Space:
        terms = tuple(dict.fromkeys(statistic.term for statistic in target.statistics))
        return self._spaces((terms, frozenset(target.scores.items())), lambda: Space(self.cohort, terms, target.scores))

    def pose(self, target: Target, space: Space | None = None) -> Posed:
        """A target with fewer statistics than another can be posed on the other's `space`."""
        return self._posed(target, lambda: self._pose(target, space or self.space(target)))

    def _pose(self, target: Target, space: Space) -> Posed:
        target, findings = target.observed_in(space)
        shares = {}
        # Only statistics split by outcome can correct what a loan takes on the model's word.
        if self.method == "auto" and target.split:
            widths = {among: sum(s.among in (among, "all") for s in target.statistics) for among in CLASSES}
            shares = {among: share for among in CLASSES if (share := borrowed_share(space, among, widths[among]))}
        overlap = check_overlap(space, target, frozenset(shares))
        findings += overlap.findings
        if is_refusal(findings):
            return Posed(space, target, [], shares, {}, findings)
        if self.method != "auto" and target.scores:
            target = target.table1_part()
            message = f"The method {self.method!r} matches the features' means and spreads, and not the models' scores."
            findings.append(Finding("scores_unused", "note", message, "The method 'auto' gains much from them."))
        if self.method == "paper":
            target, unused = paper.complete_statistics(space, target)
            findings += unused
        problems = pose(space, target, frozenset(shares), jointly=self.method == "paper")
        return Posed(space, target, problems, shares, overlap.lacking, findings)

    def fit(self, posed: Posed, name: str) -> Fit:
        model = self._models((posed.space, name), lambda: Model(posed.space, name))
        parts = [self._solve(problem, self._footing(problem.layout, model, posed.shares)) for problem in posed.problems]
        layouts = [problem.layout for problem in posed.problems]

        def sample() -> Sample:
            rows = np.concatenate([layout.rows for layout in layouts])
            return Sample(np.concatenate([layout.outcome for layout in layouts]), model.predictions[rows])

        return Fit(posed, name, parts, self._samples((name, *((at.among, at.lenders) for at in layouts)), sample))

    def _footing(self, layout: Layout, model: Model, all_shares: dict[Among, float]) -> Footing:
        shares = {among: all_shares[among] for among in layout.lenders}

        def start() -> Start:
            return Start(layout, base_weights(layout, model, shares))

        # Without a loan the start is the same for every model, and so is everything solved from it.
        return self._footings(
            (layout, model), lambda: Footing(model, start() if shares else self._starts(layout, start), shares)
        )

    def _solve(self, problem: Problem, footing: Footing) -> Solved:
        start = footing.start
        found, base, findings = self._solved((problem, start), lambda: self._match(problem, start))
        if self.method == "auto":
            found = auto.match_tightly(problem, footing, found)
        return Solved(problem, footing, found, base, findings)

    def _match(self, problem: Problem, start: Start) -> tuple[Tilt, Floats, list[Finding]]:
        base, findings = start.weights, list[Finding]()
        if self.method == "auto":
            found = auto.match_softly(problem, start)
            return found, base, auto.check_reach(problem, start, found)
        if self.method == "exact":
            found = exact.match_exactly(problem, start)
        else:
            positivity = paper.check_positivity(problem, start)
            base, findings = positivity.base, positivity.findings
            if is_refusal(findings):
                return Tilt(start.weights, problem.low, "unreachable", ()), base, findings
            found = paper.match_as_published(problem, base)
        if found.status != "converged":
            found, finding = exact.failure(problem, start, found)
            return found, base, [*findings, finding]
        return found, base, findings + (paper.check_difference(problem, start, found) if self.method == "paper" else [])
