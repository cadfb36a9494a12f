"""Counts and percentages as shares of people, with the denominator that the table really used."""

from dataclasses import dataclass
from typing import Literal

from elsewhere.published.labels import NUMERIC_HINTS, SHARE_HINTS
from elsewhere.published.reasons import NO_DENOMINATOR, WEIGHTED
from elsewhere.published.tables.cell_parsing import Number, ParsedCell
from elsewhere.published.tables.measurements import Hints
from elsewhere.summaries.printed import Figure

Bare = Literal["count", "percent", "proportion"]
# A denominator this far below N, in one column alone, is more likely a slip than missing values.
LONE_SHORTFALL = 0.1


@dataclass(frozen=True)
class Denominators:
    """What a cell's count may be out of.

    `known` is the group less its missing values, and up to `gaps` more may lack a value. A percentage may also be of
    the `others`, such as the row's total or its heading's count. `rest_fit` says that the row's other percentages are
    of their whole groups. Bare percentages are of everyone, of whom the share `answered` have a value.
    `bare` is what the table's lone numbers are, and `fractions` whether 0.28 stands for 28%. In a `weighted` table the
    percentages are a survey's, and need not be those of the counts.
    """

    size: int | None
    known: int | None
    others: tuple[int, ...] = ()
    gaps: int = 0
    rest_fit: bool = False
    answered: tuple[float, float] = (1, 1)
    bare: Bare | None = None
    fractions: bool | None = False
    weighted: bool = False


def fits(count: float, people: int | None, percent: Number, *, loosely: bool = False) -> bool:
    """Whether the percentage is the count's. `loosely` allows for a last digit that was cut off or rounded twice."""
    if not people or count > people:
        return False
    half = max(percent.high - percent.value, 0.01 if percent.value > 1 else 0)
    slack = 1e-9 + (half if loosely and not percent.bound else 0)
    scales = (100,) if percent.percent or percent.whole or percent.value > 1 else (100, 1)
    return any(percent.low - slack <= scale * count / people <= percent.high + slack for scale in scales)


def count_and_percent(cell: ParsedCell, size: int | None) -> tuple[Number | None, Number | None]:
    """A cell of two numbers, whichever comes first."""
    first, second = cell.first, cell.second
    if first and first.percent:
        counted = Number(cell.people, cell.people, cell.people, whole=True) if cell.people else None
        return (second if second and second.whole else counted), first
    if first and second and second.whole and not cell.out_of:
        turned = not first.whole or (fits(second.value, size, first) and not fits(first.value, size, second))
        if turned:
            return second, first
    return first, second


def share_figures(base: Figure, cell: ParsedCell, hints: Hints, among: Denominators) -> list[Figure]:
    """The cell as a share of people. Empty if it cannot be one."""
    base = base._replace(measure=base.measure or "share", people=None if among.known == among.size else among.known)
    numeric = hints.own & NUMERIC_HINTS - {"ci"}
    if cell.first is None or cell.plus_minus or (numeric and not hints.own & {"count", "proportion"}):
        return []
    if cell.pair:
        is_percent = cell.first.percent or hints.nearest(SHARE_HINTS) == {"percent"}
        return [_of_percent(base, cell.first)] if is_percent else []
    if not (cell.second or cell.out_of or cell.people):
        return _of_lone_number(base, cell.first, hints, among)
    count, percent = count_and_percent(cell, among.known)
    if percent and (count is None or (cell.people and not fits(count.value, among.known, percent, loosely=True))):
        return [_of_percent(base, percent)]
    if cell.second and not (cell.first.whole or cell.second.whole) and hints.any == {"percent"}:
        return [_of_percent(base, cell.second)]  # A weighted count.
    if count is None or not count.whole or count.value < 0:
        return []
    if cell.out_of:
        return [_of_fraction(base, count, cell.out_of, percent, among)]
    return [_of_both(base, count, percent, among)] if percent else []


def _contradiction(base: Figure, reason: str) -> Figure:
    return base._replace(unused=reason, contradicts=True)


def _of_percent(base: Figure, number: Number, scale: float = 100) -> Figure:
    if number.low > scale or number.high < 0:
        return _contradiction(base, f"{base.text!r} is not a share from 0 to {scale:g}")
    low, high = max(number.low / scale, 0.0), min(number.high / scale, 1.0)
    return base._replace(low=low, high=high, hidden=bool(number.bound))


def _of_count(base: Figure, count: Number, people: int | None, gaps: int = 0) -> Figure:
    if not people:
        return base._replace(unused=NO_DENOMINATOR)
    low = {"<": 0, "≤": 0, ">": count.value + 1}.get(count.bound, count.value)
    high = {"<": count.value - 1, ">": people, "≥": people}.get(count.bound, count.value)
    if not 0 <= low <= min(people, high):
        return _contradiction(base, f"the count in {base.text!r} is not possible among {people:,} people")
    return base._replace(low=low / people, high=min(high / max(people - gaps, 1), 1.0), hidden=bool(count.bound))


def _of_lone_number(base: Figure, number: Number, hints: Hints, among: Denominators) -> list[Figure]:
    least, most = among.answered
    of_answered = number._replace(low=number.low / most, high=number.high / least)
    if number.percent:
        return [_of_percent(base, of_answered)]
    said = hints.any & SHARE_HINTS
    if hints.any and not said and (hints.any != hints.noted or among.bare != "count"):
        return []
    if number.whole and (
        "count" in said or (not said and (among.bare == "count" or number.bound or number.value > 100))
    ):
        return [_of_count(base, number, among.known, among.gaps)]
    if "proportion" in said or ("percent" in said and among.fractions and not number.bound):
        # A spreadsheet drops the zeros of 30.0%, and those of 0%.
        half = min(number.high - number.value, 0.005 if among.fractions or number.whole else 0.5)
        return [_of_percent(base, number._replace(low=number.value - half, high=number.value + half), 1)]
    if "percent" in said and among.fractions is None and not number.bound:
        return [base._replace(unused=f"it is unclear whether {base.text!r} is a percentage or a proportion")]
    if "percent" in said or among.bare == "percent" or (not number.whole and number.value > 1) or not number.value:
        return [_of_percent(base, of_answered)]
    if among.bare == "proportion" and not number.whole:
        return [_of_percent(base, number, 1)]
    reason = f"it is unclear whether {base.text!r} is a {'count' if number.whole else 'proportion'} or a percentage"
    return [base._replace(unused=reason)]


def _of_fraction(base: Figure, count: Number, out_of: Number, percent: Number | None, among: Denominators) -> Figure:
    people = round(out_of.value)
    if not out_of.whole or out_of.bound or (among.size is not None and people > among.size):
        return _contradiction(base, f"the denominator in {base.text!r} does not fit the group's size")
    if not percent and count.value and count.value + people == among.size:
        return base._replace(unused=f"{base.text!r} may count two levels, and the label does not name them")
    if percent and not count.bound and not fits(count.value, people, percent, loosely=True):
        return _contradiction(base, f"the count in {base.text!r} disagrees with its percentage")
    return _of_count(base._replace(people=None if people == among.size else people), count, people)


def _of_both(base: Figure, count: Number, percent: Number, among: Denominators) -> Figure:
    size, known = among.size, among.known
    if count.bound and known:
        return _of_count(base, count, known, among.gaps)
    if not size or not known:
        of_others = any(fits(count.value, people, percent) for people in among.others)
        return base._replace(unused=NO_DENOMINATOR) if of_others else _of_percent(base, percent)
    denominators = (known, size, *among.others)
    if count.value == percent.value == 0 or any(fits(count.value, n, percent, loosely=True) for n in denominators):
        return _of_count(base, count, known, among.gaps)
    if among.weighted and count.value <= known and percent.value <= 100:
        low, high = min(count.value / known, percent.low / 100), max(count.value / known, percent.high / 100)
        return base._replace(low=max(low, 0), high=min(high, 1), assumed=WEIGHTED)
    implied = round(100 * count.value / percent.value) if 0 < percent.value <= 100 and not percent.bound else 0
    said = f"the count in {base.text!r} disagrees with its percentage: {count.value:,.0f} of {known:,} is "
    said += f"{count.value / known:.1%}"
    if 0 < implied < known and percent.low <= 100 * count.value / max(known - among.gaps, 1):
        return _of_percent(base._replace(people=implied), percent)
    if not 0 < implied < size or (among.rest_fit and implied < (1 - LONE_SHORTFALL) * known):
        return _contradiction(base, said)
    assumed = f"{said}. The percentage is used, as if about {implied:,} people had a value"
    return _of_percent(base._replace(people=implied, assumed=assumed), percent)
