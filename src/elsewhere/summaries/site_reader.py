"""Takes a site's rows through its mapping, and finds at once everything that keeps them from answering a request."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from elsewhere.data.cohort import Cohort
from elsewhere.data.column import Column
from elsewhere.data.follow_up import read_endings, read_time
from elsewhere.data.roles import read_outcome, read_weights
from elsewhere.errors import DataError, listing
from elsewhere.summaries.notices import ColumnSample, notices_text, quoted, stray_values
from elsewhere.summaries.request import Request
from elsewhere.summaries.site_columns import SiteColumns
from elsewhere.summaries.site_mapping import WEIGHTS, cell_key
from elsewhere.summaries.terms import Needs

REMEDY = (
    "A mapping (mapping=, --mapping) renames, recodes and converts columns. "
    "elsewhere.suggest_mapping, or --write-mapping, writes one to correct."
)


class SiteReader:
    """`coding` has the `event`, and the `competing` events of a censored outcome. If they are the site's own, its
    outcome is not compared with the dictionary."""

    def __init__(
        self,
        request: Request,
        columns: SiteColumns,
        coding: Mapping[str, Any],
        *,
        outcome_optional: bool,
        has_own_codes: bool,
    ) -> None:
        self._request, self._columns, self._outcome_optional = request, columns, outcome_optional
        self._is_first = True
        time = request.follow_up.time if request.follow_up else None
        self._readers: dict[str, Callable[[Column], object]] = {WEIGHTS: read_weights}
        if time:
            self._readers[request.outcome] = partial(read_endings, event=coding["event"], competing=coding["competing"])
            self._readers[time] = read_time
        else:
            self._readers[request.outcome] = partial(read_outcome, event=coding["event"])
        self._compared = columns.compared(request, has_own_codes=has_own_codes)
        self.sample = ColumnSample(self._compared, time, columns.mapping)

    def prepared(self, rows: Cohort) -> Cohort:
        """One batch, before its columns get their roles."""
        columns, problems = self._needed(rows), dict[str, str]()
        mapped = columns.mapped(rows, problems)
        if self._is_first:
            problems |= self._misfits(mapped, columns, problems)
            self._is_first = False
        readable = (name for name in self._compared if name in columns.wanted and name not in problems)
        self.sample.add(mapped, {name: columns.place(name) for name in readable})
        self._refuse(rows, problems)
        return mapped

    def prepared_in_part(self, names: Collection[str], rows: Cohort) -> Cohort:
        """Rows that were read for those of the request's columns alone. They do not join the sample."""
        problems = dict[str, str]()
        mapped = self._columns.mapped(rows, problems)
        self._refuse(rows, {name: problem for name, problem in problems.items() if name in names})
        return mapped

    def _refuse(self, rows: Cohort, problems: Mapping[str, str]) -> None:
        if problems:
            in_order = [problems[name] for name in self._columns.wanted if name in problems]
            parts = [listing(f"The rows of {rows.source} do not fit the request", in_order)]
            if notices := list(self.sample.notices()):
                parts.append(notices_text(notices))
            raise DataError("\n".join([*parts, REMEDY]))

    def _needed(self, rows: Cohort) -> SiteColumns:
        """A cohort may have its outcome already."""
        columns, outcome = self._columns, self._request.outcome
        if columns.source(outcome) in rows or not (rows.has_outcome or self._outcome_optional):
            return columns
        spared = set(columns.roles) - {WEIGHTS}
        if changed := [name for name in spared if name in columns.mapping and columns.mapping[name].changes_values]:
            raise DataError(f"The mapping changes {changed[0]!r}, which is not a column of {rows.source}. Give it one.")
        return replace(columns, wanted={name: found for name, found in columns.wanted.items() if name not in spared})

    def _misfits(self, rows: Cohort, columns: SiteColumns, lacking: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        needs = self._request.needs
        for name in [name for name in columns.wanted if name not in lacking]:
            try:
                if name in columns.roles:
                    self._readers[name](rows.column(columns.place(name)))
                else:
                    _check_holds(rows, name, needs[name])
            except DataError as error:
                yield name, str(error)


def _check_holds(rows: Cohort, name: str, needs: set[Needs]) -> None:
    kind = rows.kind(name)
    if "yes/no" in needs and kind != "binary" and name not in rows.predictions:
        others = quoted(stray_values(rows.labels(name), ("1", "0"))) if kind != "other" else ""
        raise DataError(
            f"Column {name!r} should hold yes/no values (1/0, true/false), but holds others.{others} Recode them."
        )
    if needs & {"number", "probability"} and kind not in ("binary", "numeric"):
        cells = stray_values(rows.labels(name), ()) if kind != "other" else {}
        words = quoted(
            {cell: count for cell, count in cells.items() if isinstance(cell_key(cell.replace(",", "")), str)}
        )
        raise DataError(
            f"Column {name!r} should hold numbers, but holds other values.{words} Recode them, or declare them missing."
        )
