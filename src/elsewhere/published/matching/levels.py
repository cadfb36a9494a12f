"""Holds one variable's levels against each other and against the internal column."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from elsewhere import constants
from elsewhere.data.cohort import Cohort
from elsewhere.published.bands import are_disjoint
from elsewhere.published.matching.binding import Binding
from elsewhere.published.matching.matched_rows import MatchedRow
from elsewhere.published.matching.moments import Sizes
from elsewhere.published.reasons import HIDDEN_GAPS, SHORT_LEVELS, Reason
from elsewhere.summaries.printed import GROUPS
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Band, Flag, Level, Missing, Value


def settle_levels(rows: list[MatchedRow], cohort: Cohort, sizes: Sizes) -> None:
    """Rejects levels that exceed everyone, and makes the others shares of the people who have a value."""
    by_section: dict[str | None, list[MatchedRow]] = defaultdict(list)
    for row in rows:
        if row.figures[0].id is None and row.figures[0].measure != "missing":
            by_section[row.figures[0].section].append(row)
    hides_gaps, complete = False, set[MatchedRow]()
    for section, members in by_section.items():
        for column, levels in _variables(section, members, cohort):
            if _exceed_everyone(section or column, levels) or column is None:
                continue
            unmatched = [row for row in members if row.binding is None and any(map(row.shares, GROUPS))]
            # Python's tableone prints the missing values as a level None.
            none = [row for row in members if row.figures[0].label == "None" and row not in levels]
            if set(unmatched) <= set(none) and _cover_the_column(levels, cohort):
                hides_gaps |= _share_out(levels, sizes, explained=bool(none))
                complete.update(levels, none)
                for row in none:
                    _count_as_missing(row, column, cohort)
    for row in rows:
        if row.figures[0].measure == "missing" and row.binding and isinstance(row.binding.term, Flag | Level):
            _count_unknown_as_level(row, by_section.get(row.figures[0].label, []))
        elif hides_gaps and not row.reason and row not in complete:
            _allow_for_gaps(row, cohort)


def _variables(
    section: str | None, members: list[MatchedRow], cohort: Cohort
) -> Iterator[tuple[str | None, list[MatchedRow]]]:
    """Rows that exclude each other, with their column. One-hot columns have none."""
    variables: dict[str | None, list[MatchedRow]] = defaultdict(list)
    for row in members:
        if row.binding and not row.reason and not isinstance(row.binding.term, Value):
            variables[row.binding.term.column].append(row)
    one_hot = [rows[0] for rows in variables.values() if len(rows) == 1 and _is_one_hot(rows[0])]
    unmatched = [row for row in members if row.binding is None and any(map(row.shares, GROUPS))]
    if section and one_hot and _never_together(one_hot, cohort):
        variables[None] = one_hot
        if len(unmatched) == 1 and _add_up_to_everyone([*one_hot, *unmatched]):
            unmatched[0].reason = Reason.plain("it is the reference level, which the other levels fix")
            unmatched[0].serious = False
    for column, rows in variables.items():
        if len(rows) > 2 and all(row.binding and isinstance(row.binding.term, Flag) for row in rows):
            rows = [row for row in rows if row.figures[0].label != "None"]
        terms = {row.binding.term for row in rows if row.binding}
        if len(rows) == len(terms) > 1 and are_disjoint(term for term in terms if isinstance(term, Band)):
            yield column, rows


def _exceed_everyone(name: str | None, levels: list[MatchedRow]) -> bool:
    low = max(sum(share[0] for row in levels if (share := row.shares(among))) for among in GROUPS)
    if low > 1 + constants.LEVELS_EXCESS:
        for row in levels:
            row.reject(
                Reason.plain(f"the levels of {name!r} add up to {low:.1%}, which exceeds everyone"), contradicts=True
            )
    return low > 1 + constants.LEVELS_EXCESS


def _cover_the_column(levels: list[MatchedRow], cohort: Cohort) -> bool:
    """Whether every internal row with a value is in one of the levels, and no band leaves room beyond it."""
    terms = [row.binding.term for row in levels if row.binding]
    bands = [term for term in terms if isinstance(term, Band) and term.low != term.high]
    if bands and not (any(band.low is None for band in bands) and any(band.high is None for band in bands)):
        return False
    calculator = TermCalculator(cohort, {})
    outside = sum(calculator.vector(term) for term in terms) == 0
    return not np.any(outside & ~calculator.is_missing(terms[0].column))


def _share_out(levels: list[MatchedRow], sizes: Sizes, *, explained: bool) -> bool:
    """Scales levels that leave no other up to everyone. True if they fell short, and the table does not say why."""
    short = False
    for among in GROUPS:
        shares = [share for row in levels if (share := row.shares(among))]
        low, high = (sum(share[end] for share in shares) for end in (0, 1))
        if len(shares) == len(levels) and low > 0 and high < 1 - 1e-9:
            short = not explained
            for row in levels:
                row.scale(among, 1 / high, 1 / low, round((sizes[among] or 0) * (low + high) / 2) or None)
                if short and high < 1 - constants.LEVELS_SHORTFALL:
                    row.figures = [f._replace(assumed=f.assumed or SHORT_LEVELS) for f in row.figures]
    return short


def _count_as_missing(row: MatchedRow, column: str, cohort: Cohort) -> None:
    if cohort.labels(column).null_count():
        row.binding, row.reason = Binding(Missing(column)), None
    else:
        row.reason = Reason.plain(f"column {column!r} has no missing values to match its count of them")
    row.serious = False


def _allow_for_gaps(row: MatchedRow, cohort: Cohort) -> None:
    """A bare count in a table that drops missing values without a word may be out of fewer than its group."""
    if not row.binding or not isinstance(row.binding.term, Flag | Level | Band):
        return
    known = 1 - cohort.labels(row.binding.term.column).null_count() / cohort.size
    if not 0 < known < 1 or not all((f.text or "").isdigit() and f.people is None for f in row.figures):
        return
    for among in GROUPS:
        row.scale(among, 1, 1 / known)
    row.figures = [figure._replace(assumed=HIDDEN_GAPS) for figure in row.figures]


def _count_unknown_as_level(unknown: MatchedRow, levels: list[MatchedRow]) -> None:
    """Where the internal data count "unknown" as a level, the other levels' shares are of everyone."""
    for among in GROUPS:
        if share := unknown.shares(among):
            for row in levels:
                if row.binding is None or (row.binding.firm and not isinstance(row.binding.term, Band | Value)):
                    row.scale(among, 1 - share[1], 1 - share[0])


def _is_one_hot(row: MatchedRow) -> bool:
    return bool(
        row.binding and row.binding.firm and isinstance(row.binding.term, Flag) and not row.binding.term.negated
    )


def _never_together(rows: list[MatchedRow], cohort: Cohort) -> bool:
    return bool(np.max(sum(cohort.numbers(row.binding.term.column) == 1 for row in rows if row.binding)) <= 1)


def _add_up_to_everyone(rows: list[MatchedRow]) -> bool:
    for among in GROUPS:
        if len(shares := [share for row in rows if (share := row.shares(among))]) == len(rows):
            return (
                sum(low for low, _ in shares) - constants.LEVELS_EXCESS
                <= 1
                <= sum(high for _, high in shares) + constants.LEVELS_EXCESS
            )
    return False
