"""Each printed row with the term that it stands for, or the reason that it is not used."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from elsewhere import constants
from elsewhere.data.cohort import Cohort
from elsewhere.outcomes import Among
from elsewhere.published.bands import are_disjoint
from elsewhere.published.labels import key, read_label
from elsewhere.published.matching.binding import Binder, Binding
from elsewhere.published.matching.column_index import NoMatch
from elsewhere.published.reasons import Reason, why_unused
from elsewhere.summaries.printed import GROUPS, Figure, Figures, Printed
from elsewhere.summaries.terms import Band, Flag, Level, Value

MOST_NAMED = 2_000  # An export's covariates without a column of their id are matched by name up to this many.


@dataclass(eq=False)
class MatchedRow:
    """`figures` are those of the reading that suits its `binding`. An unused row has a `reason`."""

    figures: list[Figure]
    binding: Binding | None = None
    reason: Reason | None = None
    serious: bool = False
    contradicts: bool = False
    is_outcome: bool = False
    name: str = field(init=False)

    def __post_init__(self) -> None:
        self.name = self.figures[0].row + (" (missing values)" if self.figures[0].measure == "missing" else "")

    def reject(self, reason: Reason, *, contradicts: bool = False) -> None:
        self.reason, self.contradicts = reason, contradicts

    def shares(self, among: Among) -> tuple[float, float] | None:
        usable = (f for f in self.figures if f.among == among and f.measure in ("share", "missing"))
        return next(((f.low, f.high) for f in usable if f.low is not None and f.high is not None), None)

    def scale(self, among: Among, low: float, high: float) -> None:
        self.figures = [
            f._replace(low=min(f.low * low, 1), high=min(f.high * high, 1), people=None)
            if f.among == among and f.low is not None and f.high is not None
            else f
            for f in self.figures
        ]


def candidates(printed: Printed, cohort: Cohort) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The figures that are worth matching one by one, and the covariates of an export that plainly have no column."""
    frame = pl.concat([printed.figures.frame, *_absent(printed, cohort)])
    known = pl.col("id").is_null() | pl.col("id").is_in([*cohort.names, *printed.mapping])
    if frame.filter(~known)["id"].n_unique() > MOST_NAMED:
        names = [name.lower().replace("_", " ") for name in (*cohort.names, *printed.mapping)]
        named = pl.col("label").str.to_lowercase().str.replace(r"^gender = | in years$", "").is_in([*names, "female"])
        return frame.filter(known | named), frame.filter(~(known | named))
    return frame, frame.clear()


def _absent(printed: Printed, cohort: Cohort) -> Iterator[pl.DataFrame]:
    """The shares that a format implies for the covariates that it leaves out."""
    frame, names = printed.figures.frame, pl.Series(cohort.names, dtype=pl.String)
    for rule in printed.absent:
        listed = frame.filter(pl.col("among") == rule.among)["id"].drop_nulls().implode()
        left_out = names.filter(names.str.contains(rule.pattern) & ~names.is_in(listed))
        share = Figure("", rule.among, "share", 0.0, rule.high, hidden=rule.high > 0, text="no row")
        yield Figures([share._replace(label=n, id=n) for n in left_out if cohort.kind(n) == "binary"]).frame


def bind_rows(frame: pl.DataFrame, binder: Binder) -> list[MatchedRow]:
    grouped: dict[tuple[object, ...], list[Figure]] = defaultdict(list)
    siblings: dict[str | None, dict[str, None]] = defaultdict(dict)
    for figure in map(Figure._make, frame.iter_rows()):
        grouped[figure.section, figure.id or figure.label, figure.measure == "missing"].append(figure)
        if figure.id is None:
            siblings[figure.section][figure.label] = None
    series = {section: list(labels)[:200] for section, labels in siblings.items()}
    rows = [MatchedRow(figures) for figures in grouped.values()]
    columns: dict[str, str] = {}
    outcome = key(binder.cohort.outcome_name)
    for row in rows:
        first = row.figures[0]
        try:
            if first.measure == "missing":
                row.binding = Binding(binder.bind_missing(first, columns.get(first.row)))
            elif all(figure.measure is None for figure in row.figures):
                row.reject(why_unused(first))
                continue
            elif first.id is None and outcome in (
                key(read_label(first.label).text),
                key(first.row).removesuffix("yes"),
            ):
                row.is_outcome = True
                raise NoMatch("it is the outcome")
            else:
                row.binding = binder.bind(first, series.get(first.section, []) if first.id is None else [])
                columns[first.row] = row.binding.term.column
            _choose_reading(row, row.binding)
        except NoMatch as failure:
            row.reason, row.serious = failure.reason, failure.serious
    by_section: dict[str | None, list[MatchedRow]] = defaultdict(list)
    for row in rows:
        if row.figures[0].id is None and row.figures[0].measure != "missing":
            by_section[row.figures[0].section].append(row)
    for section, members in by_section.items():
        _check_levels(section, members, binder.cohort)
    for row in rows:
        if row.figures[0].measure == "missing" and row.binding and isinstance(row.binding.term, Flag | Level):
            _count_unknown_as_level(row, by_section.get(row.figures[0].label, []))
    return rows


def _choose_reading(row: MatchedRow, binding: Binding) -> None:
    """Keeps the shares for a yes/no term, and the other figures for a measurement."""
    shares = [figure for figure in row.figures if figure.measure in ("share", "missing")]
    numeric = [figure for figure in row.figures if figure.measure not in ("share", "missing", None)]
    unread = [figure for figure in row.figures if figure.measure is None]
    if isinstance(binding.term, Value):
        chosen, wanted = numeric, "holds measurements, but the row gives a share of people"
    else:
        # The mean of a yes/no column is its share, where the table says that it is a mean.
        averaged = [
            f
            for f in numeric
            if f.measure == "mean"
            and not f.assumed
            and f.low is not None
            and f.high is not None
            and f.low <= 1
            and f.high >= 0
        ]
        means = [f._replace(measure="share", low=max(f.low or 0, 0), high=min(f.high or 0, 1)) for f in averaged]
        chosen, wanted = shares or means, "holds levels or yes/no values, but the row gives no share of people"
    if not chosen:
        raise NoMatch(f"column {binding.term.column!r} {wanted}")
    row.figures = chosen + unread
    spoiled = next((f for f in chosen if f.contradicts and f.measure != "sd"), None)
    if spoiled or all(figure.unused for figure in chosen):
        row.reject(why_unused(spoiled or chosen[0]), contradicts=bool(spoiled))


def _count_unknown_as_level(unknown: MatchedRow, levels: list[MatchedRow]) -> None:
    """Where the internal data count "unknown" as a level, the other levels' shares are of everyone."""
    for among in GROUPS:
        if share := unknown.shares(among):
            for row in levels:
                if row.binding is None or (row.binding.firm and not isinstance(row.binding.term, Band | Value)):
                    row.scale(among, 1 - share[1], 1 - share[0])


def _check_levels(section: str | None, members: list[MatchedRow], cohort: Cohort) -> None:
    variables: dict[str | None, list[MatchedRow]] = defaultdict(list)
    for row in members:
        if row.binding and not row.reason and not isinstance(row.binding.term, Value):
            variables[row.binding.term.column].append(row)
    one_hot = [rows[0] for rows in variables.values() if len(rows) == 1 and _is_one_hot(rows[0])]
    unmatched = [row for row in members if row.binding is None and any(row.shares(among) for among in GROUPS)]
    if section and one_hot and _never_together(one_hot, cohort):
        variables[None] = one_hot
        if len(unmatched) == 1 and _add_up_to_everyone([*one_hot, *unmatched]):
            unmatched[0].reason = Reason.plain("it is the reference level, which the other levels fix")
            unmatched[0].serious = False
    for column, rows in variables.items():
        terms = {row.binding.term for row in rows if row.binding}
        bands = [term for term in terms if isinstance(term, Band)]
        if len(rows) < 2 or len(terms) < len(rows) or not are_disjoint(bands):
            continue
        complete = (
            column
            and not unmatched
            and not bands
            and len(rows) == cohort.labels(column).str.to_lowercase().drop_nulls().n_unique()
        )
        for among in GROUPS:
            shares = [share for row in rows if (share := row.shares(among))]
            low, high = (sum(share[end] for share in shares) for end in (0, 1))
            if low > 1 + constants.LEVELS_EXCESS:
                reason = f"the levels of {section or column!r} add up to {low:.1%}, which exceeds everyone"
                for row in rows:
                    row.reject(Reason.plain(reason), contradicts=True)
            elif (
                complete and len(shares) == len(rows) and 1 - constants.LEVELS_SHORTFALL <= high < 1 - 1e-9 and low > 0
            ):
                for row in rows:
                    row.scale(among, 1 / high, 1 / low)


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
