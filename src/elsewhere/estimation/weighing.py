"""Weights for each model at each site. The loops are nested so that shared work is done once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from elsewhere import constants
from elsewhere.estimation.base_weights import BaseWeights, shrinkage_for
from elsewhere.estimation.checks import check_collapse
from elsewhere.estimation.designs import ClassDesign, Problem, build_design, problems_of
from elsewhere.estimation.internal_model import InternalModel
from elsewhere.estimation.methods import auto, exact, paper
from elsewhere.estimation.methods.solution import Solution
from elsewhere.estimation.overlap import check_overlap, without_outliers
from elsewhere.estimation.regression import InfluenceRegression
from elsewhere.estimation.site_weights import CheckedSite, SiteWeights
from elsewhere.estimation.slips import suspect_columns
from elsewhere.estimation.stand_ins import Tail, tails, with_stand_ins
from elsewhere.estimation.targets import Target
from elsewhere.estimation.term_matrix import TermMatrix
from elsewhere.findings import is_refusal
from elsewhere.findings.estimation import NO_INTERNAL_VALUE, SCORE_ALONE, SCORES_UNUSED, SHARE_OUT_OF_RANGE
from elsewhere.metrics.sample import Sample


@dataclass(frozen=True)
class Method:
    """`weigh` solves one problem for each of several models. The other fields say what problems it is given.

    A method that is `by_model` gets the statistics of the models' scores, and base weights that are shrunk towards
    each model. One that weights the classes `jointly` gets a single problem. `select` may narrow the statistics.
    One that `samples_rows` tries a sample of a very large cohort first.
    """

    name: str
    weigh: Callable[[Problem, Sequence[InfluenceRegression]], Iterator[Solution]]
    by_model: bool = False
    jointly: bool = False
    select: Callable[[TermMatrix, Target], Target] | None = None
    resamples: bool = False
    samples_rows: bool = False


METHODS = {
    method.name: method
    for method in (
        Method("auto", auto.weigh, by_model=True, samples_rows=True),
        Method("exact", exact.weigh),
        Method("paper", paper.weigh, jointly=True, select=paper.without_wide_ranges, resamples=True),
    )
}


def weigh_sites(
    matrix: TermMatrix, targets: Iterable[Target], names: Iterable[str], method: Method
) -> Iterator[SiteWeights]:
    """Site by site, and model by model. The matrix must have the targets' terms."""
    models = [InternalModel(matrix, name) for name in names]
    sites = (_check(matrix, _with_values(matrix, target), method) for target in targets)
    for found in _weigh(matrix, sites, models, method):
        yield _try_score_alone(_try_without_outliers(found, method), method) if method.by_model else found


def _weigh(
    matrix: TermMatrix, sites: Iterable[CheckedSite], models: Sequence[InternalModel], method: Method
) -> Iterator[SiteWeights]:
    for plans, alike in groupby(sites, key=lambda site: [problem.plan for problem in site.problems]):
        if plans:
            yield from _solve(alike, [_regressions(build_design(matrix, plan), models) for plan in plans], method)
        else:
            yield from (SiteWeights(site, model, (), None, site.refusals) for site in alike for model in models)


def _solve(
    sites: Iterable[CheckedSite], regressions: Sequence[Sequence[InfluenceRegression]], method: Method
) -> Iterator[SiteWeights]:
    """The sites have the same plans. `regressions` are by problem, and then by model."""
    by_model = list(zip(*regressions, strict=True))
    is_case = np.concatenate([each.design.is_case for each in by_model[0]])
    samples = [
        Sample(is_case, np.concatenate([each.predictions() for each in own]), own[0].model.scale) for own in by_model
    ]
    for site in sites:
        by_problem = map(method.weigh, site.problems, regressions)
        for own, sample, solutions in zip(by_model, samples, zip(*by_problem, strict=True), strict=True):
            found = SiteWeights(site, own[0].model, solutions, sample)
            findings = [finding for solution in solutions for finding in solution.findings]
            yield replace(found, findings=findings if is_refusal(findings) else [*findings, *check_collapse(found)])


def _with_values(matrix: TermMatrix, target: Target) -> Target:
    """Without the statistics for which no internal row has a value."""
    empty = [s for s in target.statistics if not matrix.groups[s.among].defined[matrix.position[s.term]]]
    if not empty:
        return target
    kept = tuple(statistic for statistic in target.statistics if statistic not in empty)
    return replace(target, statistics=kept).noting(NO_INTERNAL_VALUE(statistic=empty[0].name))


def _check(matrix: TermMatrix, given: Target, method: Method, matched: Target | None = None) -> CheckedSite:
    """The statistics to be `matched` may be fewer than those `given`."""
    target, shrinkage = matched or given, shrinkage_for(matrix, given) if method.by_model else {}
    findings, lacks = check_overlap(matrix, target, shrinkage)
    site = CheckedSite(target, given.statistics, shrinkage, lacks, suspect_columns(matrix, given))
    if is_refusal(findings):
        return replace(site, refusals=findings)
    target = target.noting(*findings)
    if target.scores and not method.by_model:
        target = target.table1_part().noting(SCORES_UNUSED(method=method.name))
    target = method.select(matrix, target) if method.select else target
    problems = [] if is_refusal(target.findings) else problems_of(matrix, target, shrinkage, jointly=method.jointly)
    return replace(site, target=target, problems=problems)


def _try_without_outliers(first: SiteWeights, method: Method) -> SiteWeights:
    """A spread that rests on a few outliers is no reason to refuse."""
    matrix, given = first.model.matrix, first.site.target
    if not first.is_refused or len((fewer := without_outliers(matrix, given)).statistics) == len(given.statistics):
        return first
    return next(_weigh(matrix, [_check(matrix, given, method, fewer)], [first.model], method))


def _try_score_alone(first: SiteWeights, method: Method) -> SiteWeights:
    """A metric depends on the rows only through the predictions in each class. So given a faithful score, neither a
    lack of overlap in the features nor predictions beyond the internal ones need stop an estimate."""
    if not (first.site.target.split and first.has_faithful_score):
        return first
    reasons = [finding for finding in first.findings if finding.severity == "refusal"]
    if is_refusal(first.site.target.findings) or any(reason.entry == SHARE_OUT_OF_RANGE.name for reason in reasons):
        return first
    found = _on_score_alone(first, [], method) if reasons else first
    if beyond := list(tails(found)):
        found = _on_score_alone(first, beyond, method)
    if found is first or found.is_refused or not _describes_site(found):
        return first
    cautions = (SCORE_ALONE(reason=reason.message, statistic=reason.statistic) for reason in reasons)
    return replace(found, findings=[*cautions, *found.findings])


def _on_score_alone(first: SiteWeights, beyond: Sequence[Tail], method: Method) -> SiteWeights:
    site, model = first.site, first.model
    target = replace(site.target, statistics=first.score_statistics)
    problems = problems_of(model.matrix, target, site.shrinkage, jointly=not site.target.separable)
    designs = (with_stand_ins(build_design(model.matrix, problem.plan), model, beyond) for problem in problems)
    alone = replace(site, target=target, refusals=(), problems=problems, score_alone=True)
    return next(_solve([alone], [_regressions(design, [model]) for design in designs], method))


def _describes_site(found: SiteWeights) -> bool:
    """Where most predictions are far out, the site withholds the score's steps, or stand-ins take the weight."""
    explained = max(solution.regression.explained for solution in found.solutions)
    return explained >= constants.LEAST_EXPLAINED and all(tail.share < constants.MOST_BEYOND for tail in tails(found))


def _regressions(design: ClassDesign, models: Sequence[InternalModel]) -> list[InfluenceRegression]:
    """One for each model. Without shrinkage, they share their base weights."""
    shared = None if design.plan.shrinkage else BaseWeights.of(design, models[0])
    return [InfluenceRegression(design, model, shared or BaseWeights.of(design, model)) for model in models]
