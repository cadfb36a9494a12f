"""Each printed row with the term that it stands for, or the reason that it is not used."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from elsewhere.data.cohort import Cohort
from elsewhere.findings import Finding
from elsewhere.outcomes import Among
from elsewhere.published.labels import key, read_label
from elsewhere.published.matching.binding import Binder, Binding
from elsewhere.published.matching.column_index import NoMatch
from elsewhere.published.reasons import Reason, why_unused
from elsewhere.summaries.printed import Figure, Figures, Printed
from elsewhere.summaries.terms import Value

MOST_NAMED = 2_000  # An export's covariates without a column of their id are matched by name up to this many.


@dataclass(eq=False)
class MatchedRow:
    """`figures` are those of the reading that suits its `binding`. An unused row has a `reason`."""

    figures: list[Figure]
    binding: Binding | None = None
    reason: Reason | None = None
    finding: Finding | None = None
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

    def scale(self, among: Among, low: float, high: float, people: int | None = None) -> None:
        self.figures = [
            f._replace(low=min(f.low * low, 1), high=min(f.high * high, 1), people=people)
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
            row.reason, row.serious, row.finding = failure.reason, failure.serious, failure.finding
    return rows


def _choose_reading(row: MatchedRow, binding: Binding) -> None:
    """Keeps the shares for a yes/no term, and the other figures for a measurement."""
    shares = [figure for figure in row.figures if figure.measure in ("share", "missing")]
    numeric = [figure for figure in row.figures if figure.measure not in ("share", "missing", None)]
    unread = [figure for figure in row.figures if figure.measure is None]
    if isinstance(binding.term, Value):
        # One mean and SD can pass for a count and its percentage by chance, but not those of every group.
        counted = len(shares) > 1 and all(f.ends and f.low == f.high and "(" in (f.text or "") for f in shares)
        chosen, wanted = [] if counted else numeric, "holds measurements, but the row gives a share of people"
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
        means = means if len(means) == sum(f.measure == "mean" for f in numeric) else []
        chosen, wanted = shares or means, "holds levels or yes/no values, but the row gives no share of people"
    if not chosen:
        raise NoMatch(f"column {binding.term.column!r} {wanted}")
    row.figures = chosen + unread
    spoiled = next((f for f in chosen if f.contradicts and f.measure != "sd"), None)
    if spoiled or all(figure.unused for figure in chosen):
        row.reject(why_unused(spoiled or chosen[0]), contradicts=bool(spoiled))
