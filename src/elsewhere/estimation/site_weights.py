"""Weights for each model at each site. The loops are nested so that shared work is done once."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, groupby

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.estimation.base_weights import BaseWeights, InternalModel, shrinkage_for
from elsewhere.estimation.designs import DesignPlan, Problem, build_design, problems_of
from elsewhere.estimation.methods import auto, exact, paper
from elsewhere.estimation.methods.solution import Solution
from elsewhere.estimation.overlap import check_overlap
from elsewhere.estimation.regression import InfluenceRegression
from elsewhere.estimation.targets import Target
from elsewhere.estimation.term_matrix import TermMatrix
from elsewhere.findings import is_refusal
from elsewhere.findings.estimation import NO_INTERNAL_VALUE, SCORES_UNUSED
from elsewhere.metrics.sample import Sample, Weighted
from elsewhere.outcomes import Among


@dataclass(frozen=True)
class Method:
    """`weigh` solves one problem for each of several models. The other fields say what problems it is given.

    A method that is `by_model` gets the statistics of the models' scores, and base weights that are shrunk towards
    each model. One that weights the classes `jointly` gets a single problem. `select` may narrow the statistics.
    """

    name: str
    weigh: Callable[[Problem, Sequence[InfluenceRegression]], Iterator[Solution]]
    by_model: bool = False
    jointly: bool = False
    select: Callable[[TermMatrix, Target], Target] | None = None
    resamples: bool = False


METHODS = {
    method.name: method
    for method in (
        Method("auto", auto.weigh, by_model=True),
        Method("exact", exact.weigh),
        Method("paper", paper.weigh, jointly=True, select=paper.single_values, resamples=True),
    )
}


@dataclass(frozen=True, eq=False)
class CheckedSite:
    """The `target` as the method will match it. It has no `problems` if it was refused on sight.

    `unlike` is, for each group, the largest share of the site that has no like among the internal rows.
    """

    target: Target
    shrinkage: Mapping[Among, float]
    unlike: Mapping[Among, float]
    problems: list[Problem]


@dataclass(frozen=True, eq=False)
class SiteWeights:
    """One model at one site. `sample` holds the points of all the solutions, one after the other."""

    site: CheckedSite
    model: InternalModel
    solutions: Sequence[Solution]
    sample: Sample | None

    @cached_property
    def weights(self) -> Floats:
        return np.concatenate([each.tilt.weights * each.problem.mass for each in self.solutions])

    @property
    def offsets(self) -> list[int]:
        """Where each solution's points begin."""
        return list(accumulate((len(each.tilt.weights) for each in self.solutions[:-1]), initial=0))

    @cached_property
    def weighted(self) -> Weighted:
        assert self.sample is not None
        return self.sample.weighted(self.weights)

    def by_row(self, values: Floats) -> Floats:
        """Values on the points, as (2, rows): for each row as a non-case and as a case."""
        found = np.zeros((2, self.model.matrix.cohort.size))
        for each, offset in zip(self.solutions, self.offsets, strict=True):
            design = each.regression.design
            cases, points = np.count_nonzero(design.is_case), values[offset : offset + len(design.rows)]
            found[1, design.rows[:cases]] = points[:cases]
            if cases < len(points):  # The cases come first, and the non-cases' points are all the rows, in order.
                found[0] = points[cases:]
        return found


def weigh_sites(
    matrix: TermMatrix, targets: Iterable[Target], names: Iterable[str], method: Method
) -> Iterator[SiteWeights]:
    """Site by site, and model by model. The matrix must have the targets' terms."""
    models = [InternalModel(matrix, name) for name in names]
    sites = (_check(matrix, target, method) for target in targets)
    for plans, alike in groupby(sites, key=lambda site: [problem.plan for problem in site.problems]):
        if not plans:
            yield from (SiteWeights(site, model, (), None) for site in alike for model in models)
            continue
        regressions = [_regressions(matrix, plan, models) for plan in plans]
        rows = np.concatenate([each[0].design.rows for each in regressions])
        is_case = np.concatenate([each[0].design.is_case for each in regressions])
        samples = [Sample(is_case, model.predictions[rows]) for model in models]
        for site in alike:
            by_problem = map(method.weigh, site.problems, regressions)
            for model, sample, solutions in zip(models, samples, zip(*by_problem, strict=True), strict=True):
                yield SiteWeights(site, model, solutions, sample)


def _check(matrix: TermMatrix, target: Target, method: Method) -> CheckedSite:
    empty = [s for s in target.statistics if not matrix.groups[s.among].defined[matrix.position[s.term]]]
    if empty:
        kept = tuple(statistic for statistic in target.statistics if statistic not in empty)
        target = replace(target, statistics=kept).noting(NO_INTERNAL_VALUE(statistic=empty[0].name))
    shrinkage = shrinkage_for(matrix, target) if method.by_model else {}
    findings, unlike = check_overlap(matrix, target, shrinkage)
    target = target.noting(*findings)
    if not is_refusal(findings):
        if target.scores and not method.by_model:
            target = target.table1_part().noting(SCORES_UNUSED(method=method.name))
        target = method.select(matrix, target) if method.select else target
    problems = [] if is_refusal(target.findings) else problems_of(matrix, target, shrinkage, jointly=method.jointly)
    return CheckedSite(target, shrinkage, unlike, problems)


def _regressions(matrix: TermMatrix, plan: DesignPlan, models: Sequence[InternalModel]) -> list[InfluenceRegression]:
    """One for each model. Without shrinkage, they share their base weights."""
    design = build_design(matrix, plan)
    shared = None if plan.shrinkage else BaseWeights.of(design, models[0])
    return [InfluenceRegression(design, model, shared or BaseWeights.of(design, model)) for model in models]
