"""One column of a cohort, understood on first use."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.data import spellings
from elsewhere.errors import DataError
from elsewhere.precision import widen

Kind: TypeAlias = Literal["binary", "numeric", "categorical", "other"]
Values: TypeAlias = NDArray[Any]  # Of any boolean, integer or float type.

# At 12 bytes a stored value against 8, sparse products stop being quicker than dense ones near this density.
SPARSE_DENSITY = 0.25
# A graded scale such as 0, 1, 2, "3+" has at most this many steps, and a typist leaves at most this many kinds of word.
FEW_VALUES = 12
# No measurement is larger, and the variance of a product of such numbers still fits in a float.
LARGEST = np.float64(1e30)


@dataclass(frozen=True)
class Nonzeros:
    """The rows of a column that are not zero, missing ones included, and their values."""

    size: int
    rows: Values
    values: Values

    @classmethod
    def of(cls, values: Values) -> "Nonzeros":
        rows = np.flatnonzero(values if values.dtype == np.bool_ else values != 0)
        return cls(len(values), rows.astype(np.int32), values[rows])

    def dense(self) -> Values:
        values = np.zeros(self.size, self.values.dtype)
        values[self.rows] = self.values
        return values


def is_infinite(values: Values) -> Bools:
    return np.abs(values) > LARGEST


def infinite_error(where: str) -> DataError:
    return DataError(
        f"{where} holds infinite values, or ones past {LARGEST:g}. Correct them, or leave those cells empty to mark "
        "them missing."
    )


class NumberColumn:
    """Booleans, integers or floats, kept in their own type. NaN is missing."""

    def __init__(self, values: Values | Nonzeros, where: str) -> None:
        self._values, self.where, self.is_sparse = values, where, isinstance(values, Nonzeros)

    @property
    def _held(self) -> Values:
        """The values that are stored: all of them, or those that are not 0."""
        return self._values.values if isinstance(self._values, Nonzeros) else self._values

    @cached_property
    def kind(self) -> Kind:
        held = self._held
        if held.dtype == np.bool_:
            return "binary"
        least, greatest = np.fmin.reduce(held, initial=0), np.fmax.reduce(held, initial=0)  # They pass over NaN.
        if least < -LARGEST or greatest > LARGEST:
            raise infinite_error(self.where)
        has_fractions = held.dtype.kind == "f" and least == 0 and greatest <= 1 and ((held > 0) & (held < 1)).any()
        return "numeric" if least < 0 or greatest > 1 or has_fractions else "binary"

    @cached_property
    def nonzero_count(self) -> int:
        """Where they are few, the column keeps only them from then on: its dense form may be a copy."""
        _ = self.kind  # It refuses an infinite value.
        if isinstance(self._values, Nonzeros):
            return len(self._values.rows)
        marks = self._values if self._values.dtype == np.bool_ else self._values != 0
        if (count := int(np.count_nonzero(marks))) <= SPARSE_DENSITY * len(marks):
            rows = np.flatnonzero(marks)
            self._values = Nonzeros(len(marks), rows.astype(np.int32), self._values[rows])
        return count

    def gaps(self) -> Bools | None:
        """The rows that are missing, or None if there are none."""
        held = self._held
        return np.isnan(self.values()) if held.dtype.kind == "f" and np.isnan(held.max(initial=0)) else None

    def values(self) -> Values:
        """The column in its own type, unchecked."""
        return self._values.dense() if isinstance(self._values, Nonzeros) else self._values

    def floats(self) -> Floats:
        """The column as float64, unchecked."""
        if isinstance(self._values, Nonzeros):
            return replace(self._values, values=widen(self._values.values)).dense()
        return widen(self._values)

    def nonzeros(self) -> Nonzeros:
        _ = self.nonzero_count  # It may leave only the non-zeros stored.
        return self._values if isinstance(self._values, Nonzeros) else Nonzeros.of(self._values)

    def as_numbers(self) -> "NumberColumn":
        return self

    def labels(self) -> pl.Series:
        values = self.values()
        values = widen(values) if values.dtype.kind == "f" else values
        return spellings.number_labels(pl.Series(values.view(np.uint8) if values.dtype == np.bool_ else values))

    def take(self, rows: Indices) -> "NumberColumn":
        return NumberColumn(self.values()[rows], self.where)


class TextColumn:
    """Text, which may spell numbers or yes and no. Each distinct cell is read once.

    A `declared` category is never taken for a measurement. Once `kind` has been read, `is_mixed` says whether the
    column was taken as categories although most of its cells are numbers.
    """

    is_mixed = False

    def __init__(self, text: pl.Series, where: str, *, declared: bool = False) -> None:
        self._text, self.where, self._declared = text, where, declared

    @cached_property
    def _coded(self) -> tuple[pl.Series, Values]:
        return _coded(self._text)

    @cached_property
    def _distinct(self) -> pl.DataFrame:
        """For each distinct `text`: its `count`, its trimmed `label` and the `number` that it spells."""
        texts, places = self._coded
        table = pl.DataFrame({"text": texts, "count": np.bincount(places, minlength=len(texts))}).drop_nulls()
        label = spellings.trimmed(table["text"])
        number = label.cast(pl.Float64, strict=False)
        if number.null_count() > label.null_count():
            number = self._spelled_numbers(label)
        return table.with_columns(label=label, number=number).drop_nulls("label")

    def _spelled_numbers(self, label: pl.Series) -> pl.Series:
        if not spellings.any_number_like(label):
            return spellings.yes_no(label)
        marks = spellings.decimal_marks(label)
        number = spellings.read_numbers(label, decimal_comma=marks == {","})
        if not marks:
            number = number.set(label.str.contains(",", literal=True).fill_null(False), None)
        elif len(marks) == 2:
            either = spellings.read_numbers(label, decimal_comma=True)
            number = number.fill_null(either).set((number != either).fill_null(False), None)
        if not number.drop_nulls().is_in([0.0, 1.0]).all():
            return number
        return number.fill_null(spellings.yes_no(label.set(number.is_not_null(), None)))

    @cached_property
    def _words(self) -> pl.DataFrame:
        """The distinct cells that spell no number, the commonest first."""
        words = self._distinct.filter(pl.col("number").is_null())
        if len(words) < len(self._distinct):
            words = words.filter(~pl.col("label").str.to_lowercase().is_in(spellings.MISSING_AMONG_NUMBERS))
        return words.sort("count", "text", descending=[True, False])

    @cached_property
    def kind(self) -> Kind:
        numbers = self._distinct["number"].drop_nulls()
        if self._words.is_empty():
            if numbers.is_in([0.0, 1.0]).all():
                return "binary"
            return "categorical" if self._declared else self.as_numbers().kind
        if self._declared:
            return "categorical"
        words = self._words["label"]
        unclear = (
            spellings.any_number_like(words) and not spellings.read_numbers(words, decimal_comma=False).has_nulls()
        )
        counts = self._distinct["count"]
        infinite = counts.filter(self._distinct["number"].is_infinite())  # Among words, "INF" is one more.
        mostly = 2 * pl.concat([self._words["count"], infinite]).sum() < counts.sum()
        measured = len(numbers) > FEW_VALUES or (mostly and (numbers != numbers.round()).any())
        if unclear or (measured and len(self._words) <= FEW_VALUES):
            raise self._not_numbers()
        self.is_mixed = mostly
        return "other" if words.str.contains(spellings.DATE).all() else "categorical"

    @cached_property
    def first_word_row(self) -> int:
        return (self._text.index_of(self._words["text"][0]) or 0) + 1

    def _not_numbers(self) -> DataError:
        word = self._words["label"][0]
        found = f"{self.where} holds {word[:40]!r} in row {self.first_word_row:,}"
        if spellings.read_numbers(pl.Series([word]), decimal_comma=False)[0] is not None:
            return DataError(
                f"{found}, whose mark may stand before the decimals or between the thousands. "
                "Save the numbers with a decimal point and no thousands separator."
            )
        return DataError(
            f"{found}, where a number or a yes/no answer is needed ({self._words['count'].sum():,} such cells in all). "
            "Correct them, or leave them empty to mark them missing."
        )

    def _by_place(self, answers: pl.Series) -> pl.Series:
        """From an answer for each of `_distinct`, one for each place in `_coded`."""
        return self._coded[0].replace_strict(self._distinct["text"], answers, default=None, return_dtype=answers.dtype)

    @cached_property
    def _numbers(self) -> NumberColumn:
        if not self._words.is_empty():
            raise self._not_numbers()
        return NumberColumn(self._by_place(self._distinct["number"]).to_numpy()[self._coded[1]], self.where)

    def as_numbers(self) -> NumberColumn:
        return self._numbers

    def as_category(self) -> "TextColumn":
        """For a column that is known to hold levels. A word among many numbers is then one more level, and no error."""
        try:
            _ = self.kind
        except DataError:
            return TextColumn(self._text, self.where, declared=True)
        return self

    def labels(self) -> pl.Series:
        labels, places = self.coded_labels()
        return labels.gather(places)

    def coded_labels(self) -> tuple[pl.Series, Values]:
        label = self._distinct["label"]
        if self._words.is_empty():
            # A leading zero or a great length marks a code. Yes and no stay as spelled; true and false are booleans.
            spelled = label.str.contains(r"(?i)^([+\-−]?([1-9]|0?[.,]|0$)|true|false)")
            measured = spelled & ~label.str.contains(spellings.CODE)
            label = spellings.number_labels(self._distinct["number"]).zip_with(measured, label)
        return self._by_place(label), self._coded[1]

    def take(self, rows: Indices) -> "TextColumn":
        part = TextColumn(self._text.gather(rows), self.where, declared=self._declared)
        if self._words.is_empty():
            part._distinct = self._distinct
        return part


class LabelledColumn:
    """Codes, as text, with the value labels that Stata, SPSS, SAS or R give to some or all of them.

    Its numbers are the labels if they all spell numbers or yes and no, and else the codes. A label such as "Refused" is
    missing among numbers, and a level of a category.
    """

    def __init__(self, codes: pl.Series, labels: pl.Series, where: str) -> None:
        self.where, self._cells = where, pl.DataFrame({"code": codes, "label": labels})

    @cached_property
    def _distinct(self) -> pl.DataFrame:
        is_answer = ~pl.col("label").str.to_lowercase().str.contains(spellings.UNANSWERED_LABEL).fill_null(False)
        return self._cells.drop_nulls("code").unique("code").with_columns(is_answer=is_answer)

    @cached_property
    def _answers(self) -> pl.DataFrame:
        return self._distinct.filter("is_answer")

    @cached_property
    def _has_numbers_as_labels(self) -> bool:
        numbers = numbers_if_any(TextColumn(self._answers["label"], self.where))
        return numbers is not None and not np.isnan(numbers).any()

    @cached_property
    def kind(self) -> Kind:
        """Codes that mostly have labels are a category, unless they are 0 and 1 and the label of 0 is a denial."""
        if numbers_if_any(self) is None:
            return "categorical"
        kind = self.as_numbers().kind
        if self._has_numbers_as_labels or 2 * self._answers["label"].count() <= len(self._answers):
            return kind
        of_zero = self._answers.filter(code="0")["label"].str.to_lowercase()
        return "binary" if kind == "binary" and of_zero.str.contains(spellings.DENIAL_LABEL).any() else "categorical"

    def spelled(self, wanted: Iterable[str], *, as_numbers: bool) -> TextColumn:
        """Each value by its label or its code, whichever is `wanted` first. The others are numbers, or else labels.

        A number never means a code where it could mean a label: 1 is yes, whatever the code of "Yes" is.
        """
        named = [spellings.fold(TextColumn(pl.Series([each]), self.where).labels()[0] or "") for each in wanted]
        has_number_label = self._distinct["label"].cast(pl.Float64, strict=False).is_not_null().any()
        prefers_labels = self._has_numbers_as_labels or not as_numbers

        def spelling(code: str, label: str, is_answer: bool) -> str | None:
            could_mean_label = has_number_label or (self._has_numbers_as_labels and code in ("0", "1"))
            own = {spellings.fold(each): each for each in ([label] if could_mean_label else [code, label])}
            if found := next((own[name] for name in named if name in own), None):
                return found
            if as_numbers and not is_answer:
                return None
            return label if prefers_labels else code

        labelled = self._distinct.drop_nulls("label")
        found = pl.Series([spelling(*row) for row in labelled.iter_rows()], dtype=pl.String)
        return TextColumn(self._cells["code"].replace(labelled["code"], found), self.where, declared=not as_numbers)

    @cached_property
    def _numbers(self) -> NumberColumn:
        return self.spelled((), as_numbers=True).as_numbers()

    def as_numbers(self) -> NumberColumn:
        return self._numbers

    def labels(self) -> pl.Series:
        labels = self._cells["label"].fill_null(self._cells["code"])
        return labels if self.kind == "categorical" else labels.set(pl.Series(np.isnan(numbers_of(self))), None)

    def take(self, rows: Indices) -> "LabelledColumn":
        part = LabelledColumn(self._cells["code"][rows], self._cells["label"][rows], self.where)
        part._distinct, part.kind = self._distinct, self.kind
        return part


class OtherColumn:
    """Dates, times, lists and the like: they can name groups at most."""

    kind: Kind = "other"

    def __init__(self, series: pl.Series, where: str) -> None:
        self._series, self.where = series, where

    def as_numbers(self) -> NumberColumn:
        raise DataError(f"{self.where} holds {self._series.dtype} values. Turn them into numbers, or leave it out.")

    def labels(self) -> pl.Series:
        if not isinstance(self._series.dtype, pl.Date | pl.Datetime | pl.Time):
            raise DataError(f"{self.where} holds {self._series.dtype} values. Turn them into text, or leave it out.")
        return self._series.cast(pl.String)

    def take(self, rows: Indices) -> "OtherColumn":
        return OtherColumn(self._series.gather(rows), self.where)


Column: TypeAlias = NumberColumn | TextColumn | LabelledColumn | OtherColumn


def _coded(text: pl.Series) -> tuple[pl.Series, Values]:
    """The distinct cells, with null last, and each row's place among them."""
    distinct = text.unique().drop_nulls()
    places = text.cast(pl.Enum(distinct)).to_physical().fill_null(len(distinct))
    return distinct.extend_constant(None, 1), places.to_numpy()


def coded_labels(column: Column) -> tuple[pl.Series, Values]:
    """The column's `labels` as a short list, which may have repeats and nulls, and each row's place in it."""
    if isinstance(column, TextColumn):
        return column.coded_labels()
    if isinstance(column, NumberColumn):
        distinct = np.unique(column.values())
        return NumberColumn(distinct, column.where).labels(), np.searchsorted(distinct, column.values())
    return _coded(column.labels())


def numbers_of(column: Column) -> Floats:
    """The column as read-only floats, checked to hold nothing infinite."""
    numbers = column.as_numbers()
    _ = numbers.kind
    values = numbers.floats().view()
    values.flags.writeable = False
    return values


def numbers_if_any(column: Column) -> Floats | None:
    try:
        return numbers_of(column)
    except DataError:
        return None


def is_zero_one(column: Column) -> bool:
    return numbers_if_any(column) is not None and column.as_numbers().kind == "binary"
