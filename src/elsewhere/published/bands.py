"""Bands as tables print them: `≤19`, `20–64`, `65+`, `30 to <35`, `(20,30]`."""

import re
from collections.abc import Iterable
from itertools import pairwise

from elsewhere.published.labels import is_number, without_unit, words
from elsewhere.summaries.terms import Band


def split_band(text: str) -> tuple[tuple[str, ...], Band] | None:
    """The words before a band and the band itself, on no column yet: `Age ≥75 years` is `age` and `>= 75`."""
    if interval := re.fullmatch(r"([(\[])(-?[\d.]+|-Inf), ?(-?[\d.]+|\+?Inf)([)\]])", text, re.I):
        try:
            low, high = (None if "f" in end.lower() else float(end) for end in interval.group(2, 3))
        except ValueError:
            return None
        return None if low is high is None else ((), band_of(low, high, interval[1] == "[", interval[4] == "]"))
    found = without_unit(words(text))[0]
    shape = "".join("#" if is_number(w) else {"lt": "<", "le": "l", "gt": ">", "ge": "g"}.get(w, "w") for w in found)
    numbers = [float(word) for word in found if is_number(word)]
    if between := re.fullmatch(r"#([<l])(.+)([<l])#", shape):
        return found[2:-2], band_of(numbers[0], numbers[-1], between[1] == "l", between[3] == "l")
    if (two := re.search(r"([>g]?)#([<l]?)#$", shape)) and numbers[-2] < numbers[-1]:
        return found[: two.start()], band_of(numbers[-2], numbers[-1], two[1] != ">", two[2] != "<")
    if one := re.search(r"([<l>g]?)#$", shape):
        low, high = (None if one[1] in ("<", "l") else numbers[-1]), (None if one[1] in (">", "g") else numbers[-1])
        return found[: one.start()], band_of(low, high, one[1] in ("g", ""), one[1] in ("l", ""))
    return None


def band_of(low: float | None, high: float | None, holds_low: bool, holds_high: bool) -> Band:
    holds_low, holds_high = holds_low and low is not None, holds_high and high is not None
    if holds_low:
        return Band("", low, high, "both" if holds_high else "left")
    return Band("", low, high, "right" if holds_high else "none")


def tile(band: Band, series: list[Band], *, completed: bool) -> Band:
    """`band` stretched or trimmed so that a printed series leaves no gap and no overlap on a continuous scale.

    `20-64` before `65+` reaches up to 65, and `51-60` after `≤50` and before `>60` down to 50. With `completed`, as
    for age in years, a lone `20-64` also reaches up to 65.
    """
    if band.low == band.high:
        return band
    others = [other for other in series if other != band]
    open_ended = {(other.high is None, other.closed != "none") for other in series if None in (other.low, other.high)}
    from_above = bool(open_ended) and open_ended <= {(False, True), (True, False)} and not (
        completed and (True, False) not in open_ended
    )  # fmt: skip
    two_ended = band.low is not None and band.high is not None
    if band.high is not None and band.holds_high and not from_above:
        starts = [o.low for o in others if o.low is not None and o.holds_low and _adjoins(band.high, o.low)]
        if starts or (completed and two_ended and band.high % 10 in (4, 9)):
            return band_of(band.low, min(starts, default=band.high + 1), band.holds_low, False)
    if band.low is not None and band.holds_low and two_ended:
        ends = [o.high for o in others if o.high is not None and o.holds_high and _adjoins(o.high, band.low)]
        if ends and from_above:
            return band_of(max(ends), band.high, False, band.holds_high)
    return band


def _adjoins(end: float, start: float) -> bool:
    """Whether `start` is `end` or the next number in the digits that are printed."""
    digits = max(len(f"{number:f}".rstrip("0").split(".")[1]) for number in (end, start))
    return 0 <= start - end <= 1.001 * 10.0**-digits


def are_disjoint(bands: Iterable[Band]) -> bool:
    """Whether no two bands share more than an end."""
    ends = sorted((-1e300 if b.low is None else b.low, 1e300 if b.high is None else b.high) for b in bands)
    return all(first[1] <= second[0] and first != second for first, second in pairwise(ends))
