"""Checks before weighting: does the site have people of a kind that the internal rows lack?

Shares are judged within each outcome class, because a kind that is rare overall can be common among cases.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from elsewhere.errors import abridged
from elsewhere.estimation.problems import Target
from elsewhere.estimation.space import Space
from elsewhere.findings import Finding, is_refusal
from elsewhere.outcomes import Among
from elsewhere.summaries.plan import are_disjoint
from elsewhere.summaries.summary import Range, Statistic
from elsewhere.summaries.terms import Band, Flag, Level, Missing, Square, Term, Value, has_risk

MATERIAL_SHARE = 0.05  # The paper's sources with children have 8% or more of them.
NOTABLE_SHARE = 0.01
MATERIAL_WITH_LENDERS = 0.25  # Where events are scarce, and rows of the other class can stand in.
LENDERS = 10
MATERIAL_MISSING = 0.5  # Below this, the site's people with a gap are taken to be like those without.
UNIT_RATIO = 4.0
# A site that reports the models' scores shows how they treat people with a flag that no internal row has.
MATERIAL_WITH_SCORES = 0.25
CHANCE = 1e-3  # A lack that is likelier than this, were the site's share true here too, says nothing about overlap.
THINNEST = 50.0  # The effective rows that must remain after matching any one share.
RANGE_SLACK = 0.01  # In standard deviations, as in the paper.
MOST_FINDINGS = 4  # One fault, such as another unit, shows in many statistics.
WHO = {"cases": "cases", "non_cases": "non-cases", "all": "people"}
ELSEWHERE = "Use internal rows that include such people, or ask the site to leave them out of its summary."


@dataclass(frozen=True)
class Overlap:
    """`lacking` is, for each group, the largest share of the site that has no like among the internal rows."""

    findings: list[Finding]
    lacking: dict[Among, float]


@dataclass(frozen=True)
class _Kind:
    """A kind of person: its least share at the site, and its shares in the internal class and in all internal rows."""

    statistic: Statistic
    description: str
    external: float
    internal: float
    anywhere: float
    whole: bool = False  # It is all whom the statistic counts, and not a remainder.


def check_overlap(space: Space, target: Target, lenders: frozenset[Among]) -> Overlap:
    plainest_first = sorted(target.statistics, key=lambda s: (has_risk(s.term), not isinstance(s.term, Value)))
    findings = [found for s in plainest_first if (found := _out_of_range(space, s, lenders))]
    lacking: dict[Among, float] = {}
    notable: list[_Kind] = []
    for kind in () if findings else _kinds(space, target.statistics):
        among = kind.statistic.among
        group, lends = space.group(among), among in lenders
        others = kind.anywhere * space.group("all").count
        count = others if lends else kind.internal * group.count
        unlikely = (1 - kind.external) ** group.effective < CHANCE
        material = MATERIAL_WITH_LENDERS if lends and others >= LENDERS else MATERIAL_SHARE
        if target.scores and kind.anywhere == 0 and isinstance(kind.statistic.term, Flag) and kind.whole:
            material = MATERIAL_WITH_SCORES
        if isinstance(kind.statistic.term, Missing) and kind.whole:
            material = MATERIAL_MISSING
        if kind.external >= material and (kind.anywhere == 0 or (kind.internal == 0 and unlikely)):
            findings.append(_refusal(kind, f"no internal {'row' if kind.anywhere == 0 else WHO[among][:-1]} does"))
        elif (
            count > 0
            and kind.external >= material
            and kind.external**2 / count > 1 / THINNEST
            and kind.external > 4 * kind.anywhere
        ):
            findings.append(_refusal(kind, "too few internal rows do to stand for them"))
        elif count == 0:
            lacking[among] = max(lacking.get(among, 0.0), kind.external)
            notable += [kind] * (kind.external >= NOTABLE_SHARE)
    if not findings:
        findings += filter(None, (_other_unit(space, s) for s in target.statistics if isinstance(s.term, Value)))
    if notable and not is_refusal(findings):
        worst = max(notable, key=lambda kind: kind.external)
        more = f" The same holds for {len(notable) - 1} rarer kinds." if len(notable) > 1 else ""
        message = f"{_said(worst)}, and no internal one does. The interval is wider for it.{more}"
        findings.append(
            Finding("thin_overlap", "caution", message, ELSEWHERE, worst.statistic.name, 0.0, worst.external)
        )
    return Overlap(findings[:MOST_FINDINGS], lacking)


def _said(kind: _Kind) -> str:
    return f"At the site {kind.external:.0%} of {WHO[kind.statistic.among]} have {kind.description}"


def _refusal(kind: _Kind, lack: str) -> Finding:
    message = f"{_said(kind)}, but {lack}."
    remedy = ELSEWHERE
    if isinstance(kind.statistic.term, Missing):
        remedy = "Ask the site to fill in missing values as the model's own pipeline does, and to answer again."
    return Finding("no_overlap", "refusal", message, remedy, kind.statistic.name, kind.internal, kind.external)


def _kinds(space: Space, statistics: Sequence[Statistic]) -> Iterator[_Kind]:
    """Those whom each indicator counts, those whom it does not, and those in none of a variable's listed levels.
    Only kinds that are commoner at the site are given."""
    everyone = space.group("all").mean.tolist()
    for among in WHO:
        shares = {s.term: s for s in statistics if s.among == among and space.indicator[space.position[s.term]]}
        means = space.group(among).mean.tolist() if shares else []  # type: ignore[arg-type]
        for term, statistic in shares.items():
            at = space.position[term]
            if statistic.low > means[at]:
                yield _Kind(statistic, f"'{term}'", statistic.low, means[at], everyone[at], whole=True)
            if statistic.high < means[at]:
                yield _rest([statistic], f"the opposite of '{term}'", means[at], everyone[at])
        for members in _variables(space, list(shares)):
            places = [space.position[term] for term in members]
            listed = abridged((f"'{term}'" for term in members), 8)
            description = f"none of {listed} (the reference level, or one that is not listed)"
            sums = sum(means[at] for at in places), sum(everyone[at] for at in places)
            if (kind := _rest([shares[term] for term in members], description, *sums)).external > kind.internal:
                yield kind


def _rest(statistics: list[Statistic], description: str, internal: float, anywhere: float) -> _Kind:
    external, internal, anywhere = (
        max(round(1 - share, 9), 0.0) for share in (sum(s.high for s in statistics), internal, anywhere)
    )
    return _Kind(statistics[0], description, external, internal, anywhere)


def _variables(space: Space, terms: Sequence[Term]) -> Iterator[list[Term]]:
    """Sets of two or more of the terms of which nobody can have more than one."""
    by_column: dict[tuple[str, str], list[Term]] = {}
    for term in terms:
        if isinstance(term, Level | Band):
            by_column.setdefault((term.kind, term.column), []).append(term)
    given = set(terms)
    flags = (
        [[t for t in found if t in given] for found in space.exclusive]
        if any(isinstance(t, Flag) for t in terms)
        else []
    )
    for members in (*by_column.values(), *flags):
        bands = [term for term in members if isinstance(term, Band)]
        if len(members) > 1 and all(are_disjoint(*pair) for pair in combinations(bands, 2)):
            yield members


def _out_of_range(space: Space, statistic: Statistic, lenders: frozenset[Among]) -> Finding | None:
    at, among = space.position[statistic.term], statistic.among
    if space.indicator[at]:
        least, greatest, slack, hint = 0.0, 1.0, 1e-9, "Give shares as proportions, not as percentages."
    else:
        # A mean within the internal mean's own reach needs no look at the extremes.
        if statistic.low <= space.group(among).mean[at] <= statistic.high:
            return None
        least, greatest = (ends[at] for ends in space.extremes("all" if among in lenders else among))
        slack = RANGE_SLACK * space.group("all").spread[at] + 1e-9 * abs(greatest)
        hint = (
            "Check that both places use the same unit and definition. If they do, the site's people have no like here."
        )
    if statistic.low <= greatest + slack and statistic.high >= least - slack:
        return None
    external = Range(statistic.low, statistic.high)
    what = f"The spread of {statistic.term.column}" if isinstance(statistic.term, Square) else f"'{statistic.name}'"
    message = (
        f"{what} cannot be matched: the site's mean of '{statistic.term}' is {external}, and the internal values run "
        f"from about {_roughly(least):g} to {_roughly(greatest):g}."
    )
    return Finding(
        "out_of_range", "refusal", message, hint, statistic.name, float(space.group(among).mean[at]), external.middle
    )


def _other_unit(space: Space, statistic: Statistic) -> Finding | None:
    """A skewed measurement in another unit can still fall inside the internal range."""
    at = space.position[statistic.term]
    here, there = float(space.group(statistic.among).mean[at]), (statistic.low + statistic.high) / 2
    if min(here, there) <= 0 or 1 / UNIT_RATIO < there / here < UNIT_RATIO or space.extremes("all")[0][at] <= 0:
        return None
    message = f"'{statistic.name}' averages {there:.4g} at the site and {here:.4g} here."
    remedy = "Check that both places use the same unit: if they do not, the estimate is wrong."
    return Finding("other_unit", "caution", message, remedy, statistic.name, here, there)


def _roughly(value: float) -> float:
    """An extreme is one patient's value."""
    return float(np.format_float_positional(value, precision=2, fractional=False))
