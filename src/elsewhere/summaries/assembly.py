"""From a site's sums to what is released, and from that alone to a summary."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from elsewhere.errors import DataError
from elsewhere.findings import Finding
from elsewhere.findings.summaries import HIDDEN, NOT_SPLIT, SUBGROUP_WITHHELD, UNEQUAL_WEIGHTS
from elsewhere.outcomes import Among
from elsewhere.summaries.disclosure import CELL, RELEASED, rule_for
from elsewhere.summaries.policies import Policy
from elsewhere.summaries.request import Request
from elsewhere.summaries.summary import EffectiveSize, Range, Statistic, Subgroup, Summary
from elsewhere.summaries.sums import Kind, RequestedMean, Tallies, figures_of, no_sums

DIGITS = 12  # Far more than any estimate needs, and few enough that the order of addition seldom shows.


class Released(NamedTuple):
    """One figure in one group, as `disclosure.RELEASED` describes it."""

    shown: float
    pooled: float
    low: float
    high: float
    fewest: float
    most: float
    design_effect: float


Groups = Mapping[Among, Sequence[Released]]  # A population's groups, each with the request's figures in order.


def summary_from_tallies(request: Request, tallies: Tallies, policy: Policy, site: str) -> Summary:
    sizes, fewest = tallies.class_sizes, max(policy.min_cell, 1)
    if sizes.sum() < fewest:
        raise DataError(f"{site} has fewer than {fewest} rows, too few to describe. Check the data.")
    split = request.by_outcome and bool(sizes.min() >= fewest)
    figures, rule = figures_of(request), rule_for(policy, weighted=tallies.weighted)
    described = {
        "kind": np.array([figure.kind for figure in figures], dtype=float),
        "can_be_undefined": np.array([figure.can_be_undefined for figure in figures], dtype=float),
        "split": np.full(len(figures), float(split)),
    }
    populations: list[dict[Among, list[Released]]] = [{} for _ in range(1 + len(request.subgroups))]
    for population, among, sums in tallies.groups(split=split):
        found = rule.worked_out(sums | described | {"population": np.full(len(figures), float(population))})
        populations[population][among] = list(map(Released, *(found[name].tolist() for name in RELEASED)))
    return summary_from_released(request, populations, policy, site, has_outcome=tallies.has_outcome)


def released_counts(counts: Sequence[int], size: int, policy: Policy) -> list[Range | None]:
    """Counts among `size` patients as the rule releases them, with None for those in a cell at either end."""
    sums = no_sums(1, 2, len(counts))
    for name in ("patients", "weight", "defined", "defined_weight"):
        sums[name][0, 0] = size
    sums["nonzero"][0, 0] = sums["total"][0, 0] = counts
    tallies = Tallies(np.zeros((1, 0), dtype=bool), sums, weighted=False, has_outcome=False)
    ((_, _, group),) = tallies.groups(split=False)
    described = {"kind": Kind.COUNT, "can_be_undefined": 0, "split": 0, "population": 0}
    rule = rule_for(policy, weighted=False)
    cells = rule.worked_out(group | {name: np.full(len(counts), float(value)) for name, value in described.items()})
    low, high = np.ceil(cells["low"] * size - 1e-6), np.floor(cells["high"] * size + 1e-6)
    is_told = (cells["shown"] > 0) & (cells["pooled"] == 0)
    return [Range(*ends) if told else None for told, *ends in zip(is_told, low.tolist(), high.tolist(), strict=True)]


def summary_from_released(
    request: Request, populations: Sequence[Groups], policy: Policy, site: str, *, has_outcome: bool = True
) -> Summary:
    whole, *parts = (_Population(request, policy, groups, populations[0], has_outcome) for groups in populations)
    subgroups = tuple(
        Subgroup(condition, part.size, part.outcome_rate(), part.statistics(), part.effective_size())
        for condition, part in zip(request.subgroups, parts, strict=True)
        if part.is_described
    )
    statistics, rate, effective = whole.statistics(), whole.outcome_rate(), whole.effective_size()
    findings = list(findings_of(request, statistics, subgroups, "all" not in whole.groups, policy.min_cell))
    if effective and not policy.is_exact and effective.all < min(whole.size / CELL, 3 * policy.min_cell):
        findings.append(UNEQUAL_WEIGHTS())
    return Summary(
        site,
        whole.size,
        rate,
        statistics,
        request.outcome,
        policy.min_cell,
        subgroups,
        tuple(findings),
        scores=request.scores,
        effective_size=effective,
        policy=policy.name,
    )


@dataclass(frozen=True)
class _Population:
    """What was released of the whole site or a subgroup. Each group's first figure is of all its patients."""

    request: Request
    policy: Policy
    groups: Groups
    site: Groups
    has_outcome: bool

    @property
    def is_described(self) -> bool:
        known = [figures[0].fewest > 0 for figures in self.groups.values()]
        return any(known) if self.policy.is_exact else all(known)

    @property
    def size(self) -> int:
        return sum(self._people(among, figures[0]) for among, figures in self.groups.items())

    def _people(self, among: Among, figure: Released) -> int:
        """The middle of a count's cell. For the highest cell it is everyone, and not a few less."""
        everyone = self.site[among][0]
        cell = everyone if figure.most >= everyone.most else figure
        step = CELL if self.policy.rounds_totals else 1
        return step * round((cell.fewest + cell.most) / 2 / step)

    def outcome_rate(self) -> Range | None:
        rate = self.groups.get("all", self.groups.get("cases", ()))[0]
        if not self.has_outcome:
            return None
        if rate.shown:
            return rounded_range(rate.low, rate.high)
        if "all" in self.groups or rate.design_effect:
            return None
        others = self.groups["non_cases"][0]
        return rounded_range(rate.fewest / (rate.fewest + others.most), rate.most / (rate.most + others.fewest))

    def effective_size(self) -> EffectiveSize | None:
        firsts = {among: figures[0] for among, figures in self.groups.items() if figures[0].design_effect}
        sizes = {among: self._people(among, first) / first.design_effect for among, first in firsts.items()}
        if len(sizes) < 2:
            return next((EffectiveSize(max(round(size), 1)) for size in sizes.values()), None)
        cases, others, rate = sizes["cases"], sizes["non_cases"], self.outcome_rate()
        share = rate.middle if rate else cases / (cases + others)
        everyone = 1 / (share**2 / cases + (1 - share) ** 2 / others)
        return EffectiveSize(*(max(round(size), 1) for size in (everyone, cases, others)))

    def statistics(self) -> tuple[Statistic, ...]:
        """In the request's order. The gaps of a column are left out if they are few and were not asked about."""
        order = {term: at for at, term in enumerate(self.request.terms)}
        figures = figures_of(self.request)
        found = (
            self._statistic(figure, among, released)
            for among, group in self.groups.items()
            for figure, released in zip(figures, group, strict=True)
        )
        kept = [s for s in found if s and (s.term in order or s.low > 0)]
        return tuple(sorted(kept, key=lambda s: order.get(s.term, len(order))))

    def _statistic(self, figure: RequestedMean, among: Among, released: Released) -> Statistic | None:
        if figure.term is None:
            return None
        if not released.shown:
            has_bounds = figure.kind == Kind.COUNT and not self.policy.is_exact
            return Statistic(figure.term, among, 0.0, 1.0, hidden=True) if has_bounds else None
        mean, first = rounded_range(released.low, released.high), self.groups[among][0]
        people = self._people(among, released) if released.most < first.fewest and not first.design_effect else None
        return Statistic(figure.term, among, mean.low, mean.high, people, hidden=bool(released.pooled))


def rounded_range(low: float, high: float) -> Range:
    return Range(float(f"{low:.{DIGITS}g}"), float(f"{high:.{DIGITS}g}"))


def findings_of(
    request: Request, statistics: Sequence[Statistic], subgroups: Sequence[Subgroup], split: bool, min_cell: int
) -> Iterator[Finding]:
    """They say nothing that the statistics do not."""
    if request.by_outcome and not split:
        yield NOT_SPLIT(min_cell=max(min_cell, 1))
    asked = len(request.terms) * len({s.among for s in statistics})
    terms = set(request.terms)
    hidden, absent = sum(s.hidden for s in statistics), asked - sum(s.term in terms for s in statistics)
    if hidden or absent:
        yield HIDDEN(min_cell=min_cell, ranges=hidden, left_out=absent)
    described = {subgroup.condition for subgroup in subgroups}
    for condition in request.subgroups:
        if condition not in described:
            yield SUBGROUP_WITHHELD(condition=str(condition), min_cell=min_cell)
