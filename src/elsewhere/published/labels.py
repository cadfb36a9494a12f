"""What a printed label says: its words, the statistics that it names and its unit."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

NUMERIC_HINTS = frozenset({"mean", "median", "sd", "se", "iqr", "range", "ci", "q1", "q3", "min", "max", "geometric"})
SHARE_HINTS = frozenset({"count", "percent", "proportion"})
FEMALE = frozenset({"female", "females", "woman", "women", "girl", "girls"})
MALE = frozenset({"male", "males", "man", "men", "boy", "boys"})
SEX = frozenset({"sex", "gender", "biologicalsex", "sexatbirth", "sexassignedatbirth", "patientsex"})
# Printed labels, unlike the cells of data.spellings: here "F" is a sex, and "Positive" is a yes.
YES = frozenset({"yes", "y", "true", "1", "present", "positive"})
NO = frozenset({"no", "n", "false", "0", "absent", "negative", "none"})
MISSING = frozenset({
    "missing", "unknown", "na", "nan", "nmiss", "nmissing", "missingdata", "datamissing", "missingvalues", "ismissing",
    "notrecorded", "notreported", "notavailable", "notknown", "nodata", "noinformation",
    "unknownmissing", "missingunknown",
    "unknownormissing", "missingorunknown",
})  # fmt: skip

LONGEST_PART = 200
SIZE = re.compile(
    r"[,;]? ?[(\[]? ?\b(?:n|no\.) ?[=:] ?(\d{1,3}(?:[,.' ]\d{3}){1,3}(?!\d)|\d{1,12})(?:/\d+)* ?[)\]]?", re.I
)

_HINTS = {
    "geometric": r"geometric\s+means?",
    "iqr": r"inter-?\s?quartile(?:\s+(?:range|interval))?s?|iqrs?|quartiles|"
    r"(?:q1|p25|25(?:th|%)|(?:1st|first|lower)\s+quartile)(?:\s+percentile)?\s*(?:[-,;]|to|and)\s*"
    r"(?:q3|p75|75(?:th|%)|(?:3rd|third|upper)\s+quartile)(?:\s+(?:per)?centiles?)?",
    "ci": r"(?:9\d\s?%\s?)(?:ci|confidence\s+interval)s?|"
    r"(?:p(?:5|10)|(?:2\.5|5|10)th)\s*(?:[-,;]|to|and)\s*p?9[057](?:\.5)?(?:th)?(?:\s+(?:per)?centiles?)?",
    "range": r"ranges?|min(?:imum)?\.?\s*(?:[-,;/]|to)\s*max(?:imum)?",
    "q1": r"q1|p25|25th(?:\s+(?:per)?centile)?|(?:1st|first|lower)\s+quartile",
    "q3": r"q3|p75|75th(?:\s+(?:per)?centile)?|(?:3rd|third|upper)\s+quartile",
    "se": r"sem|s\.?e\.?(?:m\.?)?|standard\s+errors?|std\.?\s?err(?:or)?",
    "sd": r"s\.?d\.?|sds|(?:standard|std\.?|st\.?)\s?dev(?:iations?)?|std",
    "mean": r"means?|average|avg",
    "median": r"medians?|mdn|p50|50th(?:\s+(?:per)?centile)?",
    "min": r"minimum",
    "max": r"maximum|max",
    "count": r"n\s?/\s?n|no\.?\s?/\s?total(?:\s+no\.?)?|n|no\.|no(?=\s*\(%)|numbers?|counts?|freq(?:uency|uencies)?",
    "percent": r"percent(?:age)?s?|per\s+cent|pct|%",
    "proportion": r"proportions?|prop|share|fraction",
}
_HINT = re.compile(
    "|".join(rf"(?<![^\W_])(?P<{name}>{pattern})(?![^\W_])" for name, pattern in _HINTS.items()) + "|(?P<sign>%)", re.I
)
_LEADING = re.compile(
    r"(mean|median|average)[ _](?!arterial|corpuscular|cell|platelet|blood|bp|airway|pulmonary)", re.I
)
_LEADING_SHARE = re.compile(
    r"(?:(?:%|percent(?:age)?(?: of)? |(?:number|no\.) of (?=women|men|males|females))"
    r"(?: ?with )?|with ) ?(?=[a-z])(?!ci\b)",
    re.I,
)
_JOINERS = re.compile(r"\b(?:and|or|of|with|total|patients|participants)\b|[\W_]+", re.I)
_UNIT_SPELLINGS = {
    "years": "years year yrs yr y", "months": "months month mo", "weeks": "weeks week wk wks", "days": "days day d",
    "hours": "hours hour hrs hr h", "min": "min mins minutes minute", "lb": "lb lbs pounds", "kg": "kg kilograms",
    "in": "inches inch", "bpm": "bpm beatsmin beatsminute min1", "c": "c celsius degc", "f": "fahrenheit degf",
}  # fmt: skip
_UNIT_NAMES = {spelling: name for name, spellings in _UNIT_SPELLINGS.items() for spelling in spellings.split()}
_UNIT_WORD = re.compile(
    rf"{'|'.join(_UNIT_NAMES)}|[kmunpμcdf]?(?:g|l|m|mol|eq|iu|u|s)[23]?|mmhg|hg|kpa|cmh2o|beats|breaths|cells|points|"
    r"(?:[munp]?g|[munp]mol|meq)[dm]?l|sec|seconds|degrees|percent|x?10(?:\d|e\d)?|[123]|1\.73(?:m2?)?|\d{1,2}(?=$)|x|per|in|old|of|age"
)
_COMPARISONS = [
    (re.compile(pattern), spelling)
    for pattern, spelling in {
        r"≤|⩽|≦|<\s?/?=|=<|\b(?:less than or equal to|at most|up to|lte|leq)\b": " le ",
        r"≥|⩾|≧|>\s?/?=|=>|\b(?:(?:greater|more) than or equal to|at least|gte|geq)\b": " ge ",
        r"<|\b(?:(?:less|younger|fewer|lower) than|under|below)(?=\s*\d)": " lt ",
        r">|\b(?:(?:more|older|greater|higher) than|over|above)(?=\s*\d)": " gt ",
        r"(?<![\d.])(\d+(?:\.\d+)?)( ?[a-z]+)? ?(?:\+|plus\b|(?:or|and|&) (?:more|older|over|above|higher|greater)\b)":
        r" ge \1 \2",
        r"(?<![\d.])(\d+(?:\.\d+)?)( ?[a-z]+)? (?:or|and|&) (?:less|younger|under|below|lower|fewer)\b": r" le \1 \2",
        r"\+": " plus ",
        r"(?<=[a-z]{2})-(?=\s*$|\s*[,(])": " minus ",
    }.items()
]  # fmt: skip
_WORD = re.compile(r"(?:(?<=^)|(?<=[(\[,])|(?<=[a-z] )|(?<=[a-z]  ))-\d+(?:\.\d+)?|\d+(?:\.\d+)?|[^\W\d_]+")
_ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "v": "5"}
_MARKS = re.compile(
    r"[*†‡§¶‖¹²³⁰-⁹ⁱⁿᵃ-ᵛᶜᶠᶻʰ-ʸˡˢˣª\u00ad\u200b\ufeff]|\|\||\[[a-h\d]\]|#(?=\s*$)|"
    r"\^\{[^{}]{0,8}\}|\^[a-z\d,]{1,5}\^?"
)
_MARKUP = re.compile(r"<sup>[^<]{0,20}</sup>|</?(?:b|i|em|strong)>|__(?=\w)|(?<=\w)__|\\(?=[\[\]<>*_%])")
_PARTING_DASH = re.compile(r"(?<=[^\W\d])—(?=\s?[^\W\d])|–(?=(?:[Mm]ean|[Mm]edian|[Nn]o?\.?) ?[(±])")
_OBSERVED = re.compile(r"(?:n|no|number|count)?(?:nonmissing|notmissing|obs|observed|available|valid|withdata)n?")
_DASHES = dict.fromkeys(map(ord, "‐‑‒–—―−"), "-")
_PARTS = re.compile(r"\s+-+\s+(?!\d)|[()\[\];:]|,(?!\d{1,3}\b)|(?<!\d),|(?<![<>=/])=(?![<>])")


@lru_cache(maxsize=2**14)
def tidy(text: str) -> str:
    """`text` without footnote marks and markup, with plain dashes, digits and spaces."""
    text = re.sub(r"<br\s?/?>|&(?:nbsp|emsp|ensp);", " ", text).replace("&lt;", "<").replace("&gt;", ">")
    text = _MARKS.sub("", _MARKUP.sub("", _PARTING_DASH.sub(" - ", text)))
    return " ".join(unicodedata.normalize("NFKC", text).translate(_DASHES).split())


@lru_cache(maxsize=2**14)
def words(text: str) -> tuple[str, ...]:
    """The words and numbers of a label or a column's name, with comparisons spelled lt, le, gt and ge."""
    text = unicodedata.normalize("NFKD", tidy(text).casefold()).replace("_", " ")
    text = re.sub(r"[\u0300-\u036f]|'s\b|(?<=\d)\.0+\b|(?<=[1-9]),(?=\d{3}\b)|(?<=\d0),(?=000\b)", "", text)
    text = re.sub(r"(?<=\d)·(?=\d)|(?<=\d),(?=\d\d?\b)", ".", text)
    for pattern, spelling in _COMPARISONS:
        text = pattern.sub(spelling, text)
    found = [_ROMAN.get(word, word) for word in _WORD.findall(text)]
    return tuple(word for before, word in pairwise(["", *found]) if not (word == "to" and is_number(before)))


def is_number(word: str) -> bool:
    return word[-1:].isascii() and word[-1:].isdigit()


def joined(parts: Iterable[str]) -> str:
    return "".join(
        f"_{word}" if is_number(before) and is_number(word) else word for before, word in pairwise(["", *parts])
    )


def key(text: str) -> str:
    """The form in which two labels are the same, whatever their case, spacing, punctuation and marks."""
    return joined(words(text))


def hints_in(text: str) -> frozenset[str]:
    """The statistics that a text names, such as mean and sd."""
    return frozenset("percent" if hit.lastgroup == "sign" else str(hit.lastgroup) for hit in _HINT.finditer(text))


def whole_number(text: str) -> int:
    """A count, in which any mark can only part the thousands."""
    return int(re.sub(r"\D", "", re.sub(r"[.,]0{1,2}$", "", text)) or 0)


def split_size(text: str) -> tuple[str, int | None]:
    """`Died (n = 294)` as `Died` and 294."""
    found = SIZE.search(text)
    if not found:
        return text, None
    return f"{text[: found.start()]} {text[found.end() :]}".strip(), whole_number(found[1])


class Label(NamedTuple):
    """`Sex, female, n (%)` has the `parts` Sex and female and the `hints` count and percent."""

    parts: tuple[str, ...]
    hints: frozenset[str]
    unit: str | None

    @property
    def text(self) -> str:
        return ", ".join(self.parts)


@lru_cache(maxsize=2**14)
def read_label(text: str) -> Label:
    text = re.sub(r" %(?= \((?:freq|n)\))", ", %", split_size(tidy(text))[0])
    if re.fullmatch(r"[(\[][-\w.+]+, ?[-\w.+]+[)\]]", text) and any(map(str.isdigit, text)) and not hints_in(text):
        return Label((text,), frozenset(), None)
    if key(text) == "min":
        return Label((), frozenset({"min"}), None)
    if _OBSERVED.fullmatch(key(text)) and (len(words(text)) > 1 or key(text) == "nonmissing"):
        return Label((), frozenset({"count"}), None)
    hints, parts, unit = set[str](), list[str](), None
    text = re.sub(f"(?i)(?<![^\\W_])({_HINTS['iqr']}|{_HINTS['range']}|{_HINTS['ci']})", _without_commas, text)
    for part in filter(None, map(str.strip, _PARTS.split(text))):
        rest, named = _without_hints(part)
        if named in ({"min"}, {"max"}) and (parts or rest):  # The highest value of each patient, as in Lactate (max).
            rest, named = part, frozenset()
        if unit == "min":
            parts.append("min")
            unit = None
        hints |= named
        if parts and key(parts[0]) not in SEX and f"= {part}" not in text and (found := unit_of(rest)):
            unit = found
        elif re.search(r"[^\W_]", rest):
            parts.append(rest)
    if parts and not hints & {"mean", "median"} and (leading := _LEADING.match(parts[0])):
        hints.add("median" if leading[1].lower() == "median" else "mean")
    return Label(tuple(parts), frozenset(hints), unit)


def _without_commas(hit: re.Match[str]) -> str:
    return re.sub("[,;]", "-", hit[0])


def _without_hints(part: str) -> tuple[str, frozenset[str]]:
    """A hint counts where it is the whole part, or ends it: not in `Platelet count` or `Mean arterial pressure`."""
    if leading := _LEADING_SHARE.match(part):
        return part[leading.end() :], hints_in(leading[0])
    if len(part) > LONGEST_PART:
        return part, frozenset()
    for hit in _HINT.finditer(part):
        head, tail = part[: hit.start()], part[hit.start() :]
        in_name = head.strip() and (
            (hit.lastgroup in ("count", "proportion", "max", "min", "range") and hit[0].islower() and hit[0][1:2] > ".")
            or (hit[0] == "%" and is_number(head.strip()))
            or hit[0] in ("Count", "Number", "Frequency", "Fraction", "Range")
        )
        if not in_name and not _JOINERS.sub("", _HINT.sub("", tail)):
            return head.strip(" _-"), hints_in(tail)
    return part, frozenset()


def unit_of(text: str) -> str | None:
    """A plain spelling of `text` if all of it is a unit, such as `beats per min`."""
    found = re.findall(r"[^\W_]+(?:\.73\w*)?", text.casefold().replace("×", "x").replace("°f", "degf"))
    named = [word for word in found if word not in ("per", "in", "old", "of", "age")]
    if not any(word[-1].isalpha() or word[0].isalpha() for word in named) or not all(map(_UNIT_WORD.fullmatch, found)):
        return None
    if found[0] == "age" or (len(text) == 1 and text.isupper()):  # A variable, or a level such as Sex, M.
        return None
    spelled = "".join(named).replace("μ", "u").replace("m2", "m")
    return _UNIT_NAMES.get(spelled, spelled)


def without_unit(found: tuple[str, ...]) -> tuple[tuple[str, ...], str | None]:
    """`age in years` as `age` and `years`. A lone letter is a unit only after a number: not in `vitamin d`."""
    for at in range(max(1, len(found) - 7), len(found)):
        tail = re.sub(r"(?<=m) (?=[23]$)", "", " ".join(found[at:]))
        lone = len(tail) == 1 and not (tail in "ydh" and is_number(found[at - 1]))
        if not (lone or is_number(found[at])) and (unit := unit_of(tail)):
            return found[:at], unit
    return found, None
