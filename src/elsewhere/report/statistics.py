"""The sites' statistics beside the internal ones: which to show, under what names, and which to withhold."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import sqrt

import numpy as np

from elsewhere.data.cohort import Cohort
from elsewhere.outcomes import CLASSES, Among
from elsewhere.report.page import Cell, Table
from elsewhere.report.records import SiteModelRecord
from elsewhere.report.style import short
from elsewhere.report.withholding import any_small
from elsewhere.report.wording import HIDDEN, WHO, percent
from elsewhere.summaries.disclosure import CELL
from elsewhere.summaries.follow_up import FollowUp
from elsewhere.summaries.request import Request
from elsewhere.summaries.statistics import Statistic
from elsewhere.summaries.summarize import summarize
from elsewhere.summaries.summary import Summary
from elsewhere.summaries.terms import (
    Band,
    Flag,
    Indicator,
    Level,
    Logit,
    Missing,
    Product,
    Risk,
    Scores,
    Square,
    Term,
    Value,
    is_indicator,
)

Key = tuple[Term, Among]
StatisticsByKey = Mapping[Key, Statistic]
TABLE_ORDER = (Value, Flag, Level, Band, Missing, Indicator)  # The kinds of term in a Table 1, within one column.


def term_name(term: Term, descriptions: Mapping[str, str]) -> str:
    """All the statistics of one score share a name."""
    if isinstance(term, Product):
        return " × ".join(term_name(factor, descriptions) for factor in term.factors)
    if isinstance(term, Risk):
        return f"risk score for {descriptions.get(term.score, term.score)}"
    column = descriptions.get(term.column, term.column)
    if isinstance(term, Square | Logit):
        return f"spread of {column}" if isinstance(term, Square) else f"log odds of {column}"
    if isinstance(term, Band):
        before, _, after = str(replace(term, column="\0")).replace(">=", "≥").replace("<=", "≤").partition("\0")
        return before + column + after
    return str(replace(term, column=column))


def furthest(estimate: SiteModelRecord) -> list[int]:
    """The places of its statistics, from that in which the site differs most."""
    gaps = np.nan_to_num(np.abs(estimate.difference_before), nan=np.inf)
    places: list[int] = np.argsort(-gaps, kind="stable").tolist()
    return places


def is_informative(statistic: Statistic, internal: float) -> bool:
    """Not a share that may be nil on both sides, nor the lower of the two bounds that stand for a quantile."""
    term = statistic.term
    if not is_indicator(term) or statistic.low > 0:
        return True
    lower_bound = isinstance(term, Band) and term.low is None and not term.holds_high and statistic.high > 0
    return internal > 0 and not lower_bound


def internal_figures(
    cohort: Cohort, keys: Iterable[Key], min_cell: int, scores: Scores | None = None
) -> StatisticsByKey:
    """What the internal rows could release of these statistics, were they a site. One that is not here is withheld."""
    wanted, found = dict.fromkeys(keys), dict[Key, Statistic]()
    follow_up = FollowUp(cohort.time_name, cohort.follow_up.horizon, cohort.competing) if cohort.follow_up else None
    for by_outcome in (True, False):
        terms = tuple(dict.fromkeys(term for term, among in wanted if (among != "all") == by_outcome))
        if terms and cohort.classes.count("all") >= min_cell:
            request = Request(
                cohort.outcome_name, terms, by_outcome=by_outcome, scores=dict(scores or {}), follow_up=follow_up
            )
            found |= {(s.term, s.among): s for s in summarize(cohort, request, min_cell=min_cell).statistics}
    return {key: found[key] for key in wanted if key in found and not found[key].hidden}


def with_rounded_shares(target: Summary) -> Summary:
    """A site may have given exact counts, of which two could differ by a few patients."""
    sizes = class_sizes(target)

    def rounded(s: Statistic) -> Statistic:
        people = s.people or sizes.get(s.among)
        if not (people and is_indicator(s.term) and s.low == s.high) or s.low in (0, 1):
            return s
        # The cells start at 1, so that a small count stays one.
        least = (round(s.low * people) - 1) // CELL * CELL + 1
        return replace(s, low=max(least, 0) / people, high=min((least + CELL - 1) / people, 1))

    return replace(target, statistics=tuple(map(rounded, target.statistics)))


def standardised(estimate: SiteModelRecord, at: int, internal: Statistic, site: Statistic) -> float:
    """The `difference_before` of the statistic at that place, from these two ranges and a rounded deviation."""
    middle, exact, given = (internal.low + internal.high) / 2, estimate.internal[at], estimate.statistics[at]
    if not (difference := estimate.difference_before[at]):
        return 0.0
    deviation = (exact - np.clip(exact, given.low, given.high)) / difference
    deviation = sqrt(middle * (1 - middle)) if is_indicator(internal.term) else float(f"{deviation:.2g}")
    return float(middle - np.clip(middle, site.low, site.high)) / deviation


def is_split(target: Summary) -> bool:
    return any(statistic.among != "all" for statistic in target.statistics)


def class_sizes(target: Summary) -> dict[Among, float]:
    """Those that the site gave. With censoring, the classes' are their effective sizes."""
    if target.size is None:
        return {}
    if target.outcome_rate is None:
        return {"all": target.size}
    effective = target.effective_size
    if effective and effective.is_of_censored and effective.cases and effective.non_cases:
        return {"all": target.size, "cases": effective.cases, "non_cases": effective.non_cases}
    cases = round(target.size * target.outcome_rate.middle)
    return {"all": target.size, "cases": cases, "non_cases": target.size - cases}


def rare_at_site(target: Summary, min_cell: int) -> set[Key]:
    """A published table may print small counts. Where one does, all of that column goes, in every group. Of the
    ranges that a site gave in place of hidden figures, only those of the small counts themselves do."""
    sizes, rare = class_sizes(target), set[str]()
    for s in target.statistics:
        if (people := s.people or sizes.get(s.among)) and not s.hidden:
            counts = [people]
            low, high = round(s.low * people), round(s.high * people)
            if is_indicator(s.term) and high - low < min_cell:
                counts += [low, high, people - low, people - high]
            if any_small(*counts, min_cell=min_cell):
                rare.update(s.term.columns)
    printed = [s for s in target.statistics if rare.intersection(s.term.columns)]
    ranges = [s for s in target.statistics if s.hidden and is_indicator(s.term) and (s.low == 0 or s.high == 1)]
    return {(s.term, s.among) for s in printed + ranges}


def table_terms(estimates: Sequence[SiteModelRecord], most: int) -> tuple[list[Term], int]:
    """Column by column, those that differ most at any of them, and how many there were to choose from."""
    rank: dict[Term, int] = {}
    for estimate in estimates:
        places = np.argsort(furthest(estimate))
        for s, internal, place in zip(estimate.statistics, estimate.internal, places, strict=True):
            if isinstance(s.term, TABLE_ORDER) and is_informative(s, internal):
                rank[s.term] = min(rank.get(s.term, place), place)
    chosen = set(sorted(rank, key=rank.__getitem__)[:most])
    columns = list(dict.fromkeys(term.columns[0] for term in rank if term in chosen))

    def order(term: Term) -> tuple[int, int, float]:
        cut = (term.high if term.low is None else term.low) if isinstance(term, Band) else 0
        kind = next(at for at, each in enumerate(TABLE_ORDER) if isinstance(term, each))
        return columns.index(term.columns[0]), kind, cut or 0

    return sorted((term for term in rank if term in chosen), key=order), len(rank)


def table_keys(terms: Iterable[Term], targets: Iterable[Summary], cohort: Cohort) -> Iterator[Key]:
    """The internal figures that a table of these terms and sites has a place for."""
    chosen = set(terms)
    # A variance follows from rounded means only if the square is taken about a centre near the mean.
    centres = {term: float(np.nanmean(cohort.numbers(term.column))) for term in chosen if isinstance(term, Value)}
    for s in (s for target in targets for s in target.statistics if s.term in chosen):
        yield s.term, s.among
        if isinstance(s.term, Value):
            yield Square(s.term.column, centres[s.term]), s.among


def table_one(
    terms: Sequence[Term],
    internal: StatisticsByKey,
    targets: Sequence[Summary],
    names: Mapping[str, str],
    min_cell: int,
) -> Table:
    """Internal figures and the sites', for each group that any of these sites describes."""
    columns: list[tuple[str, list[str | Cell]]] = []
    spans = []
    given = [{(s.term, s.among): s for s in target.statistics} for target in targets]
    rare = [rare_at_site(target, min_cell) for target in targets]
    terms = [term for term in terms if any((term, among) in figures for figures in given for among in WHO)]
    among: Among
    for among in ("all", *CLASSES):
        sites = [at for at, figures in enumerate(given) if any((term, among) in figures for term in terms)]
        if sites:
            spans.append((WHO[among].capitalize(), 1 + len(sites)))
            asked = {term for term in terms if any((term, among) in figures for figures in given)}
            cells = [statistic_cell(t, among, internal, HIDDEN) if t in asked else "–" for t in terms]
            columns.append(("Internal", cells))
        for at in sites:
            cells = [HIDDEN if (t, among) in rare[at] else statistic_cell(t, among, given[at], "–") for t in terms]
            columns.append((short(targets[at].site), cells))
    rows = [[term_name(term, names), *(cells[at] for _, cells in columns)] for at, term in enumerate(terms)]
    return Table("", ["", *(name for name, _ in columns)], rows, spans=spans)


def statistic_cell(term: Term, among: Among, figures: StatisticsByKey, absent: str | Cell) -> str | Cell:
    if (s := figures.get((term, among))) is None:
        return absent
    middle = (s.low + s.high) / 2
    if is_indicator(term):
        # The middle of a range that hides a small count would seem to give that count, if only by subtraction.
        if s.high - s.low <= 0.011 and not s.hidden:
            return percent(middle)
        low, high = percent(s.low), percent(s.high)
        if s.low == 0:
            return f"≤ {high}"
        if s.high == 1:
            return f"≥ {low}"
        return high if low == high else f"{low[:-1]}–{high}"
    if s.hidden and _rounded(s.low) != _rounded(s.high):
        return f"{_rounded(s.low)}–{_rounded(s.high)}"
    if isinstance(term, Value):
        for (other, group), square in figures.items():
            if isinstance(other, Square) and (other.column, group) == (term.column, among):
                variance = (square.low + square.high) / 2 - (middle - other.centre) ** 2
                return f"{_rounded(middle)} ({_rounded(sqrt(max(variance, 0)))})"
    return _rounded(middle)


def _rounded(value: float) -> str:
    return (f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}").replace("-", "−")
