"""What holds across one table: what its notes say of its figures, and what its lone numbers are."""

import re
from collections import Counter
from collections.abc import Iterator

from elsewhere.published.labels import NUMERIC_HINTS, hints_in, read_label, split_size, tidy
from elsewhere.published.tables.cell_parsing import Number
from elsewhere.published.tables.counting import levels_of, percent_fits
from elsewhere.published.tables.layout import TableLayout
from elsewhere.published.tables.measurements import Hints
from elsewhere.published.tables.outline import LabelledCell, OutlineRow
from elsewhere.published.tables.shares import Bare

_MARK = r"[*†‡§¶]+|[ᵃ-ᵛᶜᶠ]"
# A note speaks of the figures in phrases such as "median (IQR)" and "n (%)", and not in its list of abbreviations.
_PHRASE = re.compile(
    r"\b(?:means?|medians?)\b(?: values?)?(?: ?[(\[][^)\]]{0,40}[)\]]|(?: ?±| ?\+/-| and| with)(?: [\w.%-]+|\w+){1,3})?"
    r"|\b(?:n|no\.|n/n|numbers?|counts?|frequenc\w+)(?: of \w+)?(?: ?\( ?(?:%|percent\w*)| and percent\w*)"
    r"|\bpercent(?:age)?s?\b|(?<![\d ]) ?%",
    re.I,
)


def _hints_in_note(note: str) -> frozenset[str]:
    return hints_in("; ".join(_PHRASE.findall(split_size(tidy(note))[0])))


class Conventions:
    """`stored` says that the table's numbers are a workbook's, which may be shown in another way."""

    def __init__(self, layout: TableLayout, rows: list[OutlineRow], *, stored: bool) -> None:
        self._noted = _hints_in_note(". ".join(layout.notes))
        marked = (hit for note in layout.notes for hit in re.finditer(f"({_MARK})([^*†‡§¶ᵃ-ᵛᶜᶠ]*)", note))
        self._marked = {hit[1]: _hints_in_note(hit[2]) for hit in marked}
        letters = {hit[1] for note in layout.notes for hit in re.finditer(r"(?:^|\. )([a-h])[ .:)]? ?[A-Z]", note)}
        self.letters = "".join(sorted(letters))
        self.bare = _kind_of_lone_numbers(layout, rows)
        self.fractions = self._are_percentages_fractions(rows, stored)

    def hints(self, row: OutlineRow, labelled: LabelledCell) -> Hints:
        footnotes = (self._marked.get(mark, frozenset()) for mark in re.findall(_MARK, row.label))
        heading = read_label(row.parent.label).hints if row.parent else frozenset()
        return Hints.of(labelled, read_label(row.label).hints, *footnotes, heading, self._noted)

    def _are_percentages_fractions(self, rows: list[OutlineRow], stored: bool) -> bool | None:
        """A spreadsheet stores 28% as 0.28. None where every percentage is under 1 and nothing tells which."""
        numbers = []
        for row in rows:
            for labelled in (labelled for found in row.cells for labelled in found):
                number, said = _lone(labelled), self.hints(row, labelled).any
                if number and "percent" in said and not said & NUMERIC_HINTS and not ("count" in said and number.whole):
                    numbers.append(number)
        if not numbers or any(number.value > 1 for number in numbers):
            return False
        return True if stored or any(number.high - number.low < 0.002 for number in numbers) else None


def _lone(labelled: LabelledCell) -> Number | None:
    cell = labelled.cell
    if not cell or not cell.first or cell.second or cell.pair or cell.out_of or labelled.hints & NUMERIC_HINTS:
        return None
    return None if cell.first.percent or cell.first.bound else cell.first


def _lone_values(rows: list[OutlineRow], at: int) -> Iterator[float]:
    return (number.value for row in rows for labelled in row.cells[at][:1] if (number := _lone(labelled)))


def _kind_of_lone_numbers(layout: TableLayout, rows: list[OutlineRow]) -> Bare | None:
    """Counts add up across the groups, and over levels to N. Percentages add up over levels to 100."""
    votes: Counter[Bare] = Counter()
    paired = False
    for row in rows:
        across = sorted(value for at in range(len(layout.groups)) for value in _lone_values([row], at))
        if len(across) > 2 and across[0] > 0 and sum(across[:-1]) == across[-1]:
            votes["count"] += 1
        if across and across[0] > 0 and across[-1] < 1:
            votes["proportion"] += 1
        for at, group in enumerate(layout.groups):
            paired = paired or any(percent_fits(row, at, people) for people in (group.size, *map(round, across[-1:])))
            if len(levels := list(_lone_values(levels_of(row), at))) > 1:
                if sum(levels) == group.size:
                    votes["count"] += 1
                if abs(sum(levels) - 100) <= len(levels) / 2 and group.size != 100:
                    votes["percent"] += 1
    if votes["percent"] > votes["count"]:
        return "percent"
    if votes["count"] or paired:
        return "count"
    return "proportion" if votes["proportion"] > 1 else None
