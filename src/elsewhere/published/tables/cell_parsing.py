"""The cells of a published table, such as `682 (37.2%)` or `56·0 (46·0–67·0)`, as numbers with their rounding."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from elsewhere.data.spellings import DIGITS
from elsewhere.errors import DataError
from elsewhere.published.labels import SIZE, hints_in, split_size, tidy

LONGEST_CELL = 120
STORED_DIGITS = 13  # Digits past these are a spreadsheet's binary noise.
_BLANK = re.compile(
    r"[-.·…_/ ]*|n\.?/?[ard]\.?|nan|null|ref\.?|not (?:applicable|available|reported)|<na>|"
    r"suppressed|redacted|masked|censored|hidden|withheld|\[?[xs]\]?",
    re.I,
)

_WORDS = re.compile(r"\b(?:sd|sem?|iqr|range|mean|median|95 ?% ?ci)\b[:=,]? ?", re.I)
_TRAILING = re.compile(
    r"(?<=[\d)\]%]) ?(?:[a-z](?:,[a-z])*|years?|yrs|days|kg|cm|mm ?hg|bpm|[a-zμ]+/[A-Za-z]+\d?)(?= ?[(\[]|$)"
)


class Number(NamedTuple):
    """A printed number, and the range that its digits stand for. A `bound` is one such as `<11`."""

    value: float
    low: float
    high: float
    whole: bool = False
    percent: bool = False
    bound: str = ""


class ParsedCell(NamedTuple):
    """`first`, then any of `/ out_of`, `(second)` or `± second`, `(pair)` and `(n = people)`."""

    first: Number | None = None
    out_of: Number | None = None
    second: Number | None = None
    plus_minus: bool = False
    pair: tuple[Number, Number] | None = None
    people: int | None = None
    hints: frozenset[str] = frozenset()


def is_blank(text: str) -> bool:
    """Whether a cell gives nothing. A dash may mean none or withheld, so it is never zero."""
    return bool(_BLANK.fullmatch(tidy(text)))


def uses_decimal_comma(cells: Iterable[str], headers: Iterable[str], source: str) -> bool:
    """A cell that makes sense under only one mark votes for it. `1,197` has no vote, and nor has `80 [70,90]`."""
    texts = [tidy(cell) for cell in cells if len(cell) <= LONGEST_CELL]
    votes = [_makes_sense(_parsed(text, ",")) - _makes_sense(_parsed(text, ".")) for text in texts]
    votes += [1 for text in headers if (size := SIZE.search(text)) and re.search(r"\.\d{3}", size[1])]
    # With nothing else to go by, 27 (19.708) is a count and its percentage.
    proven = any(votes) or any(re.fullmatch(r"\d+ ?\(\d\d?\.\d{3}\)", text) for text in texts)
    if not proven and (unclear := next((text for text in texts if re.search(r"\d\.\d{3}", text)), None)):
        raise DataError(
            f"It is unclear whether the point in {unclear!r} in {source} marks decimals or thousands. Write thousands "
            "without a point, or give one figure a different number of decimals."
        )
    return sum(votes) > 0


def _makes_sense(cell: ParsedCell | None) -> bool:
    """Whether numbers that should be in order are so, counts are whole, and no percentage of a count passes 100."""
    if cell is None or cell.first is None:
        return False
    if cell.pair:
        return cell.pair[0].low <= cell.first.value <= cell.pair[1].high
    if cell.second and cell.second.percent and not (cell.first.percent or cell.plus_minus):
        return cell.first.whole and cell.second.low <= 100
    return cell.out_of is None or cell.out_of.whole


def shape_of(text: str) -> str | None:
    """`#`, `#(#)` or `#(#-#)`, for a cell of one number, of two, or with a pair. The cells of a row share theirs."""
    cell = read_cell(text)
    return cell and ("#(#-#)" if cell.pair else "#(#)" if cell.second or cell.out_of else "#")


def is_p_value(text: str) -> bool:
    return bool(re.fullmatch(r"(?:p ?)?[<>=≤]? ?(?:0?[.,·]\d+|1[.,·]0+)|ns", tidy(text), re.I))


def is_figure(text: str) -> bool:
    """Whether a cell holds a figure, even in a spelling that we cannot read."""
    return bool(read_cell(text) or re.fullmatch(r"\W*\d[\d.,·]*[^\w.,·]+\d[\d\W]*", text[:LONGEST_CELL]))


def read_cell(text: str, *, decimal_comma: bool = False, spread_only: bool = False) -> ParsedCell | None:
    """None if the cell holds no figure that we know. With `spread_only`, `250 (1,300)` is not 250 from 1 to 300."""
    if len(text) > LONGEST_CELL:
        return None
    mark, other = ",." if decimal_comma else ".,"
    return _parsed(tidy(text), mark, spread_only) or _parsed(tidy(text), other, spread_only)


@lru_cache(maxsize=2**16)
def _parsed(text: str, mark: str, spread_only: bool = False) -> ParsedCell | None:
    if mark == "," and "·" in text:
        return None
    text = re.sub(r"\+ ?/? ?-", "±", text).replace("·", ".").replace("⁄", "/").replace("<=", "≤").replace(">=", "≥")
    hints = hints_in(" ".join(_WORDS.findall(text)))
    text, people = split_size(_WORDS.sub("", text.lstrip("'")))
    text = _TRAILING.sub("", text).replace("[", "(").replace("]", ")").replace("{", "(").replace("}", ")").strip()
    if not text:
        return None if people is None else ParsedCell(people=people)
    cell = _shaped(text, mark)
    if mark == "." and not spread_only and (tight := re.search(r"(?<=\d),(?=\d{3}(?! ?%))(?=[^(]*\))", text)):
        parted = _shaped(f"{text[: tight.start()]}; {text[tight.end() :]}", mark)
        cell = parted if parted and parted.pair and _makes_sense(parted) else cell
    return cell and cell._replace(people=people or cell.people, hints=hints)


def _shaped(text: str, mark: str) -> ParsedCell | None:
    numbers: list[Number] = []

    def take(hit: re.Match[str]) -> str:
        numbers.append(_number(hit, mark))
        return "#"

    # A dash straight after a number parts a pair. Anywhere else it is a minus sign.
    number = rf"([<>≤≥]?) ?((?<![\d%])(?<![\d%] )-)?({DIGITS[mark]})([eE][-+]?\d\d?)?( ?%)?"
    shape = re.sub(number, take, text.replace("#", "")).replace(" ", "")
    shape = re.sub(r"#(?:-|~|to|[,;:])#", "=", shape.replace("of", "/"))
    match shape, numbers:
        case "#" | "(#)", [first]:
            return ParsedCell(first)
        case "#(=)", [_, low, high] if high.percent > low.percent and re.search(r"\d,\d+ ?%", text):
            return None  # The comma of 4 (36,4%) marks decimals.
        case "=" | "##", [first, second] if second.percent and not first.percent and "-" not in text:
            return ParsedCell(first, second=second)
        case "=" | "(=)", [low, high]:
            return ParsedCell(pair=(low, high))
        case "#(#)" | "#±#" | "#(±#)" | "(#±#)", [first, second]:
            return ParsedCell(first, second=second, plus_minus="±" in shape)
        case "#/#", [first, out_of]:
            return ParsedCell(first, out_of)
        case "#/#(#)", [first, out_of, second]:
            return ParsedCell(first, out_of, second)
        case "#(#/#)", [second, first, out_of]:
            return ParsedCell(first, out_of, second._replace(percent=True))
        case "#(=)", [first, low, high]:
            return ParsedCell(first, pair=(low, high))
        case "#±#(=)" | "#(#)(=)" | "#(=-#)" | "#(#),=" | "#(#);=" | "#(#)=", [first, second, _, _]:
            return ParsedCell(first, second=second, plus_minus="±" in shape)
        case "#(=)(=)", [first, low, high, other_low, other_high]:
            return ParsedCell(first, pair=(low, high) if high.value <= other_high.value else (other_low, other_high))
        case "#±#(#)", [first, second, people] if people.whole:
            return ParsedCell(first, second=second, plus_minus=True, people=round(people.value))
    return None


def _number(hit: re.Match[str], mark: str) -> Number:
    bound, minus, digits, exponent, percent = hit.groups("")
    whole, _, decimals = digits.partition(mark)
    value = float(f"{minus}{re.sub(r'[^0-9]', '', whole) or 0}.{decimals or 0}{exponent}")
    half = max(0.5 * 10.0 ** (int(exponent[1:] or 0) - len(decimals)), abs(value) * 10.0**-STORED_DIGITS)
    is_whole = not exponent and not percent and not decimals
    slack = half if bound in ("≤", "≥") or decimals else 0.0
    if bound in ("<", "≤"):
        return Number(value, 0.0, value + slack, is_whole, bool(percent), bound)
    if bound:
        return Number(value, value - slack, float("inf"), is_whole, bool(percent), bound)
    return Number(value, value - half, value + half, is_whole, bool(percent))
