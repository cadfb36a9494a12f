"""From tallies to a summary: choose the groups that may be described, and turn their releases into statistics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import isnan
from operator import add

import numpy as np

from elsewhere.arrays import Bools, Floats
from elsewhere.errors import DataError
from elsewhere.findings import Finding
from elsewhere.findings.summaries import HIDDEN, NOT_SPLIT, SUBGROUP_WITHHELD
from elsewhere.outcomes import Among
from elsewhere.summaries.disclosure import Release, is_small, release, release_counts
from elsewhere.summaries.plan import Plan
from elsewhere.summaries.request import Request
from elsewhere.summaries.summary import EffectiveSize, Range, Statistic, Subgroup, Summary
from elsewhere.summaries.terms import Missing, Term

DIGITS = 12  # Far more than any estimate needs, and few enough that the order of addition seldom shows.


@dataclass(frozen=True)
class Tallies:
    """A site's sums, which never leave it.

    A stratum is a set of people who are in the same subgroups, as `membership` (strata, subgroups) says.
    `plain` (strata, 2, 1 + terms) holds the plan's tallies for its non-cases and its cases, and `weighted` the same
    with survey weights, whose squares add up to `squared_weights` (strata, 2). Where the site has no outcome,
    everyone is tallied as a non-case.
    """

    membership: Bools
    plain: Floats
    weighted: Floats | None = None
    squared_weights: Floats | None = None
    has_outcome: bool = True


def summary_from_tallies(request: Request, plan: Plan, tallies: Tallies, *, min_cell: int, site: str) -> Summary:
    sizes = tallies.plain[:, :, 0]
    size = round(sizes.sum())
    if size < max(min_cell, 1):
        raise DataError(f"{site} has fewer than {max(min_cell, 1)} rows, too few to describe. Check the data.")

    def released(strata: Sequence[int], classes: list[int]) -> Release:
        plain, weighted = (
            t if t is None else t[strata][:, classes].sum((0, 1)) for t in (tallies.plain, tallies.weighted)
        )
        assert plain is not None
        return release(plan, plain, weighted, min_cell)

    totals = sizes if tallies.weighted is None else tallies.weighted[:, :, 0]
    weighted_classes = None if tallies.weighted is None else totals.sum(0)
    low, high = release_counts(sizes.sum(0), weighted_classes, np.zeros(2, np.intp), size, totals.sum(), min_cell)
    rate = _range(low[1] / totals.sum(), high[1] / totals.sum()) if tallies.has_outcome else None
    split = request.by_outcome and not is_small(sizes.sum(0), min_cell).any()
    groups: dict[Among, list[int]] = {"cases": [1], "non_cases": [0]} if split else {"all": [0, 1]}
    pools = _pooled(sizes, tallies.membership, min_cell)
    releases = [{among: released(pool, classes) for among, classes in groups.items()} for pool in pools]

    def combined(chosen: Sequence[int]) -> dict[Among, Release]:
        return {among: reduce(add, (releases[at][among] for at in chosen)) for among in groups}

    def effective_size(members: Bools) -> EffectiveSize | None:
        if tallies.squared_weights is None:
            return None
        sums, squares = totals[members].sum(0), tallies.squared_weights[members].sum(0)
        everyone = _kish(sums.sum(), squares.sum())
        if not tallies.has_outcome or is_small(sizes[members].sum(0), min_cell).any():
            return EffectiveSize(everyone)
        return EffectiveSize(everyone, cases=_kish(sums[1], squares[1]), non_cases=_kish(sums[0], squares[0]))

    subgroups = []
    for condition, members in zip(request.subgroups, tallies.membership.T, strict=True):
        touched = [at for at, pool in enumerate(pools) if members[pool].any()]
        if (
            touched
            and all(members[pools[at]].all() for at in touched)
            and not is_small(sizes[members].sum(0), min_cell).any()
        ):
            share = totals[members, 1].sum() / totals[members].sum()
            found = statistics_from(request, plan, combined(touched))
            subgroup_rate = _range(share, share) if tallies.has_outcome else None
            people = round(sizes[members].sum())
            subgroups.append(Subgroup(condition, people, subgroup_rate, found, effective_size(members)))
    summary = summary_from_releases(
        request, plan, combined(range(len(pools))), rate, min_cell=min_cell, site=site, subgroups=tuple(subgroups)
    )
    return replace(summary, effective_size=effective_size(np.ones(len(sizes), dtype=bool)))


def _kish(total: float, squares: float) -> int:
    """Rounded, so that the sum of the squared weights does not follow from it."""
    return round(total**2 / squares) if squares else 0


def summary_from_releases(
    request: Request,
    plan: Plan,
    releases: dict[Among, Release],
    outcome_rate: Range | None,
    *,
    min_cell: int,
    site: str,
    subgroups: tuple[Subgroup, ...] = (),
) -> Summary:
    """`releases` describes the cases and the non-cases, or else all people."""
    statistics = statistics_from(request, plan, releases)
    findings = tuple(_findings(request, statistics, subgroups, "all" not in releases, min_cell))
    size = sum(group.people for group in releases.values())
    return Summary(
        site, size, outcome_rate, statistics, request.outcome, min_cell, subgroups, findings, scores=request.scores
    )


def _pooled(sizes: Floats, membership: Bools, min_cell: int) -> list[list[int]]:
    """The strata, each with a small class merged with the one most like it, until none has or all are one."""
    pools = [[at] for at in range(len(sizes))]
    while len(pools) > 1 and (small := [pool for pool in pools if is_small(sizes[pool].sum(0), min_cell).any()]):
        pools.remove(small[0])
        costs = [
            (np.ptp(membership[small[0] + pool].astype(int), axis=0).sum(), pool in small, sizes[pool].sum())
            for pool in pools
        ]
        pools[costs.index(min(costs))] += small[0]
    return pools


def statistics_from(request: Request, plan: Plan, releases: dict[Among, Release]) -> tuple[Statistic, ...]:
    """In the request's order. A column that nobody lacks gets no count of missing values unless it was asked for."""
    order = {term: at for at, term in enumerate(request.terms)}
    found = [s for among, group in releases.items() if group.people for s in _statistics(plan, group, among)]
    kept = [s for s in found if s.term in order or (isinstance(s.term, Missing) and s.high > 0)]
    return tuple(sorted(kept, key=lambda s: order.get(s.term, len(order))))


def _statistics(plan: Plan, group: Release, among: Among) -> Iterator[Statistic]:
    low, high, family, total = group.low.tolist(), group.high.tolist(), plan.family.tolist(), group.total
    # What a family's total leaves for some cells can be tighter than the sum of their own ranges.
    slack = np.bincount(plan.family, group.high - group.low).tolist()
    spare = (total - np.bincount(plan.family, group.low)).tolist()

    def count(cells: Sequence[int]) -> tuple[float, float]:
        least, most = sum(low[at] for at in cells), sum(high[at] for at in cells)
        if least == most:
            return least, most
        home = family[cells[0]]
        return least + max(0, spare[home] - (slack[home] - (most - least))), min(most, least + spare[home])

    def statistic(term: Term, sums: tuple[float, float], absent: tuple[float, float], cap: float) -> Statistic:
        ratios = [part / (total - gone) for part in sums for gone in absent]
        mean = _range(min(ratios), min(max(ratios), cap))
        known = absent[0] == absent[1] > 0 and total == group.people
        people = round(total - absent[0]) if known else None
        return Statistic(
            term,
            among,
            mean.low,
            mean.high,
            people,
            hidden=absent[0] < absent[1] or (cap == 1 and mean.low < mean.high),
        )

    some = total * (1 - 1e-12)
    for share in plan.shares:
        absent = count(share.undefined)
        if absent[1] < some:
            yield statistic(share.term, count(share.among), absent, 1.0)
        elif absent[0] < some:
            yield Statistic(share.term, among, 0.0, 1.0, hidden=True)
    for mean, value in zip(plan.means, group.sums.tolist(), strict=True):
        gaps = [count(cells) for cells in mean.undefined]
        absent = max((gap[0] for gap in gaps), default=0), sum(gap[1] for gap in gaps)
        if absent[1] < some and not isnan(value):
            rounding = group.rounding if mean.term.is_rounded else 0
            yield statistic(mean.term, (value - rounding, value + rounding), absent, np.inf)


def _range(low: float, high: float) -> Range:
    return Range(float(f"{low:.{DIGITS}g}"), float(f"{high:.{DIGITS}g}"))


def _findings(
    request: Request, statistics: Sequence[Statistic], subgroups: Sequence[Subgroup], split: bool, min_cell: int
) -> Iterator[Finding]:
    if request.by_outcome and not split:
        yield NOT_SPLIT(min_cell=min_cell)
    asked = len(request.terms) * len({s.among for s in statistics})
    terms = set(request.terms)
    hidden, absent = sum(s.hidden for s in statistics), asked - sum(s.term in terms for s in statistics)
    if hidden or absent:
        yield HIDDEN(min_cell=min_cell, ranges=hidden, left_out=absent)
    described = {subgroup.condition for subgroup in subgroups}
    for condition in request.subgroups:
        if condition not in described:
            yield SUBGROUP_WITHHELD(condition=str(condition), min_cell=min_cell)
