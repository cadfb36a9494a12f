"""An evaluation's Table 1: the patients' characteristics, in all and by outcome.

The classes' figures are those that `summarize` would release. Everyone's are worked out from them, and not released
anew, since a third rounded figure could narrow the other two down to a count.
"""

from collections.abc import Iterator, Mapping, Sequence

from elsewhere.data.cohort import Cohort
from elsewhere.outcomes import CLASSES, Among, Binary
from elsewhere.report.evaluation_columns import MOST_LEVELS, Characteristics, characteristics
from elsewhere.report.evaluation_view import EvaluationView
from elsewhere.report.page import Cell, Table
from elsewhere.report.statistics import Key, StatisticsByKey, statistic_cell, term_name
from elsewhere.report.wording import HIDDEN, listed, plural
from elsewhere.summaries.request import Request
from elsewhere.summaries.statistics import Statistic
from elsewhere.summaries.summarize import summarize
from elsewhere.summaries.terms import Level, Missing, Square, Term, Value, is_indicator


def table_one(view: EvaluationView, features: Sequence[str] | None) -> Iterator[Table]:
    """Of these `features`, or by default of all the columns that look like characteristics."""
    if not view.whole.counted or (features is not None and not features):
        return
    cohort = view.record.all_columns()
    barred = [*view.uncounted_columns, *filter(None, [view.record.cluster])]
    chosen = characteristics(cohort, features, barred, view.min_cell)
    if not (terms := chosen.terms):
        return
    group = view.whole.group
    sizes: dict[Among, int] = {"all": group.size, "cases": group.cases, "non_cases": group.size - group.cases}
    groups = list(sizes) if all(sizes.values()) else list(sizes)[:1]
    figures = _figures(cohort, terms, view.min_cell, by_outcome=len(groups) > 1)
    spreads = {term.column: term for term in terms if isinstance(term, Square)}
    are_counts = view.min_cell <= 1 and not view.record.has_weights

    def cell(term: Term, among: Among) -> str | Cell:
        found = figures.get((term, among))
        if found is None or (is_indicator(term) and (found.low, found.high) == (0, 1)):
            return HIDDEN
        shown = statistic_cell(term, among, figures, HIDDEN)
        if isinstance(term, Value) and (spreads[term.column], among) not in figures:
            return f"{shown} ({HIDDEN.text})"
        if are_counts and is_indicator(term):
            return f"{found.low * sizes[among] * _known(term, among, figures):,.0f} ({shown})"
        return shown

    names = {"all": "All patients", "cases": "Cases", "non_cases": "Others" if view.record.follow_up else "Non-cases"}
    header = ["", *(f"{names[among]} (n = {sizes[among]:,})" for among in groups)]
    rows = [
        [_row_name(term, view.labels.columns), *(cell(term, among) for among in groups)]
        for term in terms
        if not (isinstance(term, Square) or _is_seldom_missing(term, figures))
    ]
    yield Table("Characteristics by outcome (TRIPOD+AI 20b)", header, rows, note=_note(view, chosen))


def _figures(cohort: Cohort, terms: Sequence[Term], min_cell: int, *, by_outcome: bool) -> StatisticsByKey:
    """Without censoring weights: a Table 1 describes the patients as they were seen."""
    seen = cohort.with_outcome(Binary(cohort.outcome)) if cohort.follow_up else cohort
    request = Request(seen.outcome_name, tuple(terms), by_outcome=by_outcome)
    figures: dict[Key, Statistic] = {
        (s.term, s.among): s for s in summarize(seen, request, min_cell=min_cell).statistics
    }
    shares: dict[Among, float] = {"cases": seen.classes.rate, "non_cases": 1 - seen.classes.rate}
    for term in terms:
        if all((term, among) in figures for among in CLASSES):
            weights = [shares[among] * _known(term, among, figures) for among in CLASSES]
            parts = [
                (weight / sum(weights), figures[term, among]) for weight, among in zip(weights, CLASSES, strict=True)
            ]
            low, high = sum(share * s.low for share, s in parts), sum(share * s.high for share, s in parts)
            figures[term, "all"] = Statistic(term, "all", low, high, hidden=any(s.hidden for _, s in parts))
    return figures


def _known(term: Term, among: Among, figures: StatisticsByKey) -> float:
    """The share of the group that the term's mean is over."""
    missing = None if isinstance(term, Missing) else figures.get((Missing(term.columns[0]), among))
    return 1.0 if missing is None else 1 - (missing.low + missing.high) / 2


def _is_seldom_missing(term: Term, figures: StatisticsByKey) -> bool:
    """Whether it counts a column's gaps, and the release does not tell those from none."""
    everyone = figures.get((term, "all"))
    return isinstance(term, Missing) and everyone is not None and everyone.low == 0


def _row_name(term: Term, labels: Mapping[str, str]) -> str:
    column = labels.get(term.columns[0], term.columns[0])
    if isinstance(term, Value):
        return f"{column}, mean (SD)"
    if isinstance(term, Level | Missing):
        return f"{column}: {term.level if isinstance(term, Level) else 'missing'}"
    return term_name(term, labels)


def _note(view: EvaluationView, chosen: Characteristics) -> str:
    said = ["Means and shares are among the patients who have a value."]
    if view.record.follow_up:
        said.append("The others are non-cases or censored.")
    if view.record.has_weights:
        said.append("They are under the survey weights, and each n is of rows.")
    if view.min_cell > 1:
        said.append(
            "They are rounded to a few patients, and shown as ranges where those are wide. A figure that could show "
            f"fewer than {view.min_cell} patients is withheld or given as a bound. "
            "Missing values are listed unless they are that few."
        )
    if chosen.omits_levels:
        said.append(f"Rare levels, and any past the {MOST_LEVELS} commonest, are not shown.")
    if chosen.left_out:
        said.append(
            f"Not described: {listed(chosen.left_out)}. Identifiers, dates, free text and predictions are left out, "
            "and so is a column whose subgroups are not all counted above."
        )
    if chosen.beyond_room:
        said.append(f"There is no room for {plural(chosen.beyond_room, 'more column')}.")
    return " ".join(said)
