"""How people spell numbers, yes and no, and missing values in a column of text."""

from collections.abc import Iterable
from unicodedata import normalize

import polars as pl

SPREADSHEET_ERRORS = ("#n/a", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?")
MISSING = ("", "na", "n/a", "n.a.", "nan", "null", "<na>", "\\n", ".", "?", "-", "--", "–", "—", *SPREADSHEET_ERRORS)
# "None" is a common level of a category, so it is missing only among numbers and yes/no values.
MISSING_AMONG_NUMBERS = ("none",)
# Value labels, in small letters. The first kind is missing anywhere, and the second among numbers and yes/no values.
MISSING_LABEL = r"^(n/?a|n\.a\.|\.|((system|user)[ -])?missing( (value|data))?)$"
UNANSWERED_LABEL = (
    r"^(unknown|refus(ed|al)|declined|do(n.?t| not) know|no (answer|response|data)|"
    r"not (known|applicable|available|answered|asked|ascertained|assessed|done|measured|recorded|reported|stated))$"
)
DENIAL_LABEL = r"^(no|not|non|none|never|without|absent|neg|negative)\b"  # Of the code 0: "No stroke", "Non-smoker".
YES = ("true", "yes", "y", "t", "wahr", "vrai")
NO = ("false", "no", "n", "f", "falsch", "faux")
INITIALS = ({"y", "n"}, {"t", "f"})
CODE = r"^(0\d+|\d{16,})$"
DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|\p{L}{3,9})[-/. ]\d\d(\d\d)?)([ T]\d\d?:.*)?$"

_SPACE = "[ \u00a0\u202f\u2009'’]"
# A number without its sign, under each decimal mark. Columns of rows and the cells of published tables share it.
DIGITS = {
    ".": rf"(?:[1-9]\d{{0,2}}(?:(?:,|{_SPACE})\d{{3}})+\b|\d+)(?:\.\d+)?|\.\d+",
    ",": rf"(?:[1-9]\d{{0,2}}(?:(?:\.|{_SPACE})\d{{3}})+\b|\d+)(?:,\d+)?|,\d+",
}


def fold(name: str) -> str:
    """The form in which two names count as the same: without letter case or stray spaces, and accents joined."""
    return normalize("NFC", " ".join(name.split())).casefold()


def holds(names: Iterable[str], wanted: Iterable[str]) -> bool:
    return set(map(fold, wanted)) <= set(map(fold, names))


def trimmed(text: pl.Series) -> pl.Series:
    """Cells without their outer spaces, and null where they spell a missing value."""
    cell = pl.first().str.strip_chars()
    return text.to_frame().select(pl.when(~cell.str.to_lowercase().is_in(MISSING)).then(cell)).to_series()


def yes_no(cells: pl.Series) -> pl.Series:
    """1 or 0 where a column's trimmed cells spell yes or no, else null.

    Some such cells are levels of a category: F beside M, N beside T, and "No" beside "Former" and "Current".
    """
    folded = cells.str.to_lowercase()
    words = set(folded.drop_nulls()) - set(MISSING_AMONG_NUMBERS)
    letters, answers = {word for word in words if len(word) == 1}, words & {*YES, *NO}
    if not any(letters <= pair for pair in INITIALS) and letters != set().union(*INITIALS):
        answers -= letters
    if answers != words and not (answers & set(YES) and answers & set(NO)):
        answers = set()
    meanings = {answer: float(answer in YES) for answer in answers}
    return folded.replace_strict(meanings, default=None, return_dtype=pl.Float64)


def any_number_like(cells: pl.Series) -> bool:
    """Whether any trimmed cell starts as a number does. A column of words is spared the slower tests."""
    return bool(cells.str.contains(r"^[+\-−]?([.,]?\d|(?i:inf))").any())


def read_numbers(cells: pl.Series, *, decimal_comma: bool) -> pl.Series:
    """The number that each trimmed cell spells with that decimal mark, else null. `12%` is no number."""
    cell = pl.first().str.replace("−", "-", literal=True)
    mark, thousands = (",", r"\.") if decimal_comma else (".", ",")
    plain = pl.first().str.replace_all(f"{thousands}|{_SPACE}", "").str.replace(",", ".")
    spelled = pl.first().str.contains(rf"^[+-]?((?:{DIGITS[mark]})[{mark}]?([eE][+-]?\d+)?|(?i:inf|infinity))$")
    return cells.to_frame().select(cell).select(pl.when(spelled).then(plain.cast(pl.Float64, strict=False))).to_series()


def decimal_marks(cells: pl.Series) -> set[str]:
    """The decimal marks that some cell proves: `0,5` proves the comma and `1,234.5` the point, `1,234` neither."""
    point, comma = (read_numbers(cells, decimal_comma=choice).is_not_null() for choice in (False, True))
    return {mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any()}


def number_labels(numbers: pl.Series) -> pl.Series:
    """Numbers as text, whole ones without a decimal part."""
    if numbers.dtype.is_float():
        # polars skips adding 0, which would otherwise turn -0 into 0.
        return numbers.fill_nan(None).cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    return numbers.cast(pl.String)
