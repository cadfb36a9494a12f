"""What holds across one table: what its notes say of its figures, and what its lone numbers are."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from elsewhere.published.labels import NUMERIC_HINTS, hints_in, read_label, split_size, tidy
from elsewhere.published.tables.cell_parsing import Number
from elsewhere.published.tables.counting import level_total, levels_of, percent_fits
from elsewhere.published.tables.layout import TableLayout
from elsewhere.published.tables.measurements import Hints
from elsewhere.published.tables.outline import LabelledCell, OutlineRow
from elsewhere.published.tables.shares import Bare
from elsewhere.summaries.printed import SHARES, Figure

FEWEST_DIGITS = 3  # The fewest significant digits to which packages round by default.
_MARK = re.compile(r"([*†‡§¶]+|[ᵃ-ᵛᶜᶠ]|\^\{[^{}]*\}|\^[a-z]\b)")
# A note speaks of the figures in phrases such as "median (IQR)" and "n (%)", and not in its list of abbreviations.
_PHRASE = re.compile(
    r"\b(?:geometric )?(?:means?|medians?)\b(?: values?)?"
    r"(?: ?[(\[][^)\]]{0,40}[)\]]|(?: ?±| ?\+/-| and| with)(?: (?!or\b)[\w.%-]+|\w+){1,3})?"
    r"|\b(?:n|no\.|n/n|numbers?|counts?|frequenc\w+)(?: of \w+)?(?: ?\( ?(?:%|percent\w*)| and percent\w*)"
    r"|(?:(?<=\bas )|(?<=\bor )|(?<=\bare ))(?:n|numbers?|counts?)\b"
    r"|\bpercent(?:age)?s?\b|(?<![\d ]) ?%",
    re.I,
)


def _hints_in_note(note: str) -> frozenset[str]:
    return hints_in("; ".join(_PHRASE.findall(split_size(tidy(note))[0])))


def _marks(text: str) -> set[str]:
    return {
        mark for found in _MARK.findall(text) for mark in unicodedata.normalize("NFKC", found).strip("^{}").split(",")
    }


class Conventions:
    """`stored` says that the table's numbers are a workbook's, which may be shown in another way."""

    def __init__(self, layout: TableLayout, rows: list[OutlineRow], *, stored: bool) -> None:
        # A footnote speaks of the rows that bear its mark. One whose mark is on no row speaks of them all.
        on_rows, general = set().union(*(_marks(row.label) for row in rows)), []
        self._marked: dict[str, frozenset[str]] = {}
        for note in layout.notes:
            start, *rest = _MARK.split(note)
            general.append(start)
            for marks, text in zip(map(_marks, rest[::2]), rest[1::2], strict=True):
                self._marked |= dict.fromkeys(marks, _hints_in_note(text))
                general += [] if marks & on_rows else [text]
        self._noted = _hints_in_note(". ".join(general))
        self._geometric = " ".join(
            part for part in re.split(r"\. |;", ". ".join(general)) if "geometric" in part.lower()
        )
        headings = " ".join([*layout.notes, *(group.name for group in layout.groups)])
        self.weighted = bool(re.search(r"(?i)\b(?:un)?weighted\b", headings)) or any(
            _is_weighted(row, at, group.size) for row in rows for at, group in enumerate(layout.groups)
        )
        letters = {hit[1] for note in layout.notes for hit in re.finditer(r"(?:^|\. )([a-h])[ .:)]? ?[A-Z]", note)}
        self.letters = "".join(sorted(letters))
        self.bare = _kind_of_lone_numbers(layout, rows)
        self.fractions = self._are_percentages_fractions(rows, stored)

    def hints(self, row: OutlineRow, labelled: LabelledCell) -> Hints:
        label, heading = read_label(row.label), row.parent.label if row.parent else ""
        footnote = frozenset[str]().union(*(self._marked.get(mark, ()) for mark in _marks(f"{row.label} {heading}")))
        if "geometric" in footnote or (
            label.parts and re.search(rf"(?i)\b{re.escape(label.parts[0])}\b", self._geometric)
        ):
            labelled = labelled._replace(hints=labelled.hints | {"geometric"})
        elif footnote & {"mean", "median"}:
            labelled = labelled._replace(column_hints=footnote)
        return Hints.of(labelled, label.hints, footnote, read_label(heading).hints, noted=self._noted)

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


def _is_weighted(heading: OutlineRow, at: int, size: int | None) -> bool:
    """Whether levels add up to everyone both as counts and as percentages, though no percentage is its count's."""
    levels = levels_of(heading)
    percents = [p.cell.second for level in levels for p in level.cells[at][:1] if p.cell and p.cell.second]
    whole = sum(p.low for p in percents) <= 100 <= sum(p.high for p in percents)
    counted = level_total(heading, at) == size
    return (
        whole
        and counted
        and len(percents) == len(levels) > 2
        and not any(percent_fits(level, at, size) for level in levels)
    )


def to_significant_digits(figures: list[Figure]) -> list[Figure]:
    """Where no measurement shows more than three digits, 1570 stands for anything from 1565 to 1575."""
    printed = {f: f"{abs(f.low + f.high) / 2:.10g}" for f in figures if f.low and f.high and f.measure not in SHARES}
    digits = max([FEWEST_DIGITS, *(len(text.replace(".", "").strip("0")) for text in printed.values())])
    widened = {}
    for figure, text in printed.items():
        if figure.ends and text.isdigit() and len(text) > digits and figure.ends[1] - figure.ends[0] == 1:
            more = (10 ** (len(text) - digits) - 1) / 2
            widened[figure] = figure._replace(low=figure.ends[0] - more, high=figure.ends[1] + more)
    return [widened.get(figure, figure) for figure in figures]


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
