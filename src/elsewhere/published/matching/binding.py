"""Says which term of the internal data a printed row stands for. A near match is suggested, never assumed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isclose

import numpy as np

from elsewhere.data.cohort import Cohort
from elsewhere.errors import DataError, suggest
from elsewhere.findings.published import STATED_UNIT_DIFFERS
from elsewhere.published.bands import band_of, split_band, tile
from elsewhere.published.labels import MISSING, NO, SEX, YES, Label, joined, key, read_label, without_unit, words
from elsewhere.published.mapping import IGNORE, term_text
from elsewhere.published.matching.column_index import ColumnIndex, NoMatch, sex_of, spellings
from elsewhere.published.matching.label_splits import splits
from elsewhere.published.vocabulary import measurement_in
from elsewhere.summaries.printed import Figure, Printed
from elsewhere.summaries.terms import Band, Flag, Level, Missing, Value

LEFT_OUT_BY_MAPPING = "the mapping leaves it out"
# Under these headings "Diabetes" is not the patient's own diabetes at baseline.
_OTHER_MEANING = re.compile(
    r"\b(?:family|familial|parental|maternal|paternal|outcomes?|complications?|follow|discharge|cause|adverse|"
    r"incident|postoperative|after|among|subgroup|subset|donor|women|men|males?|females?)\b"
)
_WINDOW = re.compile(r"day -?\d+ through -?\d+")
_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"


@dataclass(frozen=True)
class Binding:
    """The row's printed values are `factor * term + shift`. It is not `firm` where its heading had to be left out."""

    term: Flag | Level | Band | Missing | Value
    factor: float = 1.0
    shift: float = 0.0
    firm: bool = True

    def __str__(self) -> str:
        inverse = float(f"{1 / self.factor:.4g}")
        factor = f" / {inverse:g}" if inverse > 1 and isclose(inverse * self.factor, 1, rel_tol=1e-9) else ""
        factor = factor or (f" * {self.factor:.10g}" if self.factor != 1 else "")
        shift = f" {'+' if self.shift > 0 else '-'} {abs(self.shift):.10g}" if self.shift else ""
        return f"{term_text(self.term)}{factor}{shift}"


class Binder:
    def __init__(self, cohort: Cohort, printed: Printed, *, described: bool) -> None:
        self.cohort, self.columns, self.marks = cohort, ColumnIndex(cohort, described=described), printed.marks
        self.mapping = {key(name): str(binding).strip() for name, binding in printed.mapping.items() if binding}
        self.unmet = {key(name): name for name in printed.mapping if key(name) in self.mapping}

    def bind(self, row: Figure, siblings: Sequence[str]) -> Binding:
        """`siblings` are the labels of the rows under the same heading."""
        if written := self._mapped(row.row, row.label):
            if binding := self._written(written):
                return self._in_unit(binding, row) if written in self.cohort else binding
            raise self._unknown(written, row.row)
        if row.id is not None and row.id in self.cohort:
            windows = differing_windows(row, self.cohort)
            if windows and len({re.sub(" (0|-1)$", "", window) for window in windows}) > 1:
                raise NoMatch(f"it covers {windows[0]}, but its column covers {windows[1]}", serious=True)
            return Binding(self._whole(self.cohort.find(row.id)))
        label, series = read_label(row.label), [read_label(text).text for text in siblings]
        failure = None
        if row.section is not None:
            try:
                if level := self._under(row.section, label, series):
                    return self._in_unit(Binding(level), row)
            except NoMatch as reason:
                failure = reason
        try:
            binding = self._written(row.label, exactly=True)
            term = binding.term if binding else self._alone(row.label, label, series)
        except NoMatch as reason:
            raise failure or reason from None
        if term is None:
            raise failure or self._no_column(label, row.section)
        if row.section and _OTHER_MEANING.search(" ".join(words(row.section))) and not sex_of(words(label.text)):
            raise NoMatch(f"under that heading it may not mean column {term.column!r}")
        return self._in_unit(Binding(term, firm=row.section is None), row)

    def _in_unit(self, binding: Binding, row: Figure) -> Binding:
        """Converts where the row and the column both state their units. Values alone only suggest a conversion."""
        term, name = binding.term, binding.term.column
        labels = [read_label(text) for text in (row.label, row.section if isinstance(term, Band) else None) if text]
        theirs = next(filter(None, (label.unit or without_unit(words(label.text))[1] for label in labels)), None)
        if theirs is None or row.id is not None or not isinstance(term, Value | Band):
            return binding
        measurement, stated = measurement_in(without_unit(words(name))[0]), self.columns.unit(name)
        values = self.cohort.numbers(name)
        known = values[~np.isnan(values)]
        ours = stated or (measurement.apparent_unit(float(np.median(known))) if len(known) else None)
        if ours is None or ours == theirs:
            return binding
        conversion = measurement.conversion(ours, theirs)
        if conversion is None:
            if stated:
                raise NoMatch(f"it is in {theirs}, but column {name!r} is in {stated}", serious=True)
            return binding
        if isinstance(term, Band):
            low, high = (
                end and float(f"{(end - conversion.shift) / conversion.factor:.4g}") for end in (term.low, term.high)
            )
            converted = replace(binding, term=replace(term, low=low, high=high))
        else:
            converted = replace(binding, factor=conversion.factor, shift=conversion.shift)
        if stated or conversion.factor == 1:
            return converted
        finding = STATED_UNIT_DIFFERS(
            statistic=row.row, column=name, mapped=str(converted), theirs=conversion.target, ours=conversion.source
        )
        raise NoMatch(
            f"it is in {conversion.target}, and its column seems not to be: try '{converted}'", finding=finding
        )

    def bind_missing(self, row: Figure, column: str | None) -> Flag | Level | Missing:
        """The term for the people who lack a value of this row's variable, whose `column` may be known."""
        names = [words(column)] if column else list(spellings(read_label(row.label), self.marks))
        for found in names:
            for suffix in ("missing", "unknown"):
                if (flag := self.columns.find((*found, suffix))) and self.columns.kind(flag) == "binary":
                    return Flag(flag)
        column = column or self._variable(row.label)
        if column is None:
            raise self._no_column(read_label(row.label), None)
        if self.columns.kind(column) == "categorical":
            for level in self.columns.levels(column):
                if key(level) in MISSING:
                    return Level(column, level)
        if not self.cohort.labels(column).null_count():
            raise NoMatch(f"column {column!r} has no missing values to match its count of them")
        return Missing(column)

    def _mapped(self, *names: str) -> str | None:
        if not self.mapping:
            return None
        forms = [key(text) for name in names for text in (name, read_label(name).text)]
        for form in forms:
            self.unmet.pop(form, None)
        written = next((self.mapping[form] for form in forms if form in self.mapping), None)
        if written is not None and written.casefold() == IGNORE:
            raise NoMatch(LEFT_OUT_BY_MAPPING)
        return written

    def _unknown(self, written: str, row: str) -> DataError:
        return DataError(
            f"The mapping ties {row!r} to {written!r}, which is no column of {self.cohort.source}, nor a level or band "
            f"of one. {suggest(written, self.cohort.names)}"
        )

    def _written(self, text: str, *, exactly: bool = False) -> Binding | None:
        """A term in the mapping's own spelling. With `exactly`, a label counts only if we would spell it just so."""
        if exactly and read_label(text).hints:
            return None
        binding = self._parsed(text)
        if exactly and binding and (str(binding) != text or binding.factor != 1 or binding.shift):
            return None
        return binding

    def _parsed(self, text: str) -> Binding | None:
        def column(name: str) -> str | None:
            return self.cohort.find(name.strip()) if name.strip() in self.cohort else None

        if name := column(text):
            return Binding(self._whole(name)) if self.columns.kind(name) != "categorical" else None
        if text.startswith("not ") and (name := column(text[4:])) and self.columns.kind(name) == "binary":
            return Binding(Flag(name, negated=True))
        if text.endswith(" is missing") and (name := column(text.removesuffix(" is missing"))):
            return Binding(Missing(name))
        band = re.fullmatch(rf"(?:({_NUMBER}) ?(<=?) ?)?([^<>]+)(<=?|>=?) ?({_NUMBER})", text)
        if band and (name := column(band[3])) and self.columns.kind(name) in ("numeric", "binary"):
            above, end = band[4][0] == ">", float(band[5])
            low, high = (end, None) if above else (float(band[1]) if band[1] else None, end)
            return Binding(
                replace(band_of(low, high, band[4] == ">=" or band[2] == "<=", band[4] == "<="), column=name)
            )
        if "=" in text and (name := column(text.partition("=")[0])):
            return Binding(self._level(name, text.partition("=")[2].strip(), []))
        scaled = re.fullmatch(rf"(.+?)(?: ?([*/]) ?({_NUMBER}))?(?: ([-+]) ?({_NUMBER}))?", text)
        if scaled and (name := column(scaled[1])) and float(scaled[3] or 1) > 0:
            factor = float(scaled[3] or 1) ** (-1 if scaled[2] == "/" else 1)
            return Binding(Value(name), factor, float(f"{scaled[4]}{scaled[5]}") if scaled[4] else 0.0)
        return None

    def _variable(self, text: str) -> str | None:
        """The column that a heading names."""
        if written := self._mapped(text):
            return self.columns.find(words(written))
        return self._named(read_label(text))

    def _named(self, label: Label) -> str | None:
        unit = label.unit or without_unit(words(label.text))[1]
        return next(filter(None, (self.columns.find(found, unit) for found in spellings(label, self.marks))), None)

    def _whole(self, name: str) -> Flag | Value:
        kind = self.columns.kind(name)
        if kind not in ("binary", "numeric"):
            raise NoMatch(
                f"column {name!r} holds {'levels, and the row names none' if kind == 'categorical' else 'no numbers'}"
            )
        return Flag(name) if kind == "binary" else Value(name)

    def _under(self, section: str, label: Label, series: list[str]) -> Flag | Level | Band | Value | None:
        written = self._mapped(section)
        heading = Label((written,), frozenset(), None) if written else read_label(section)
        return self._as_level(heading, label, series)

    def _as_level(self, heading: Label, label: Label, series: list[str]) -> Flag | Level | Band | Value | None:
        """`label` as a level of `heading`: a one-hot column of both names, or a level or band of the heading's."""
        unit = heading.unit or label.unit or without_unit(words(label.text))[1]
        for variable in spellings(heading, self.marks):
            for level in spellings(label, self.marks):
                level = level if level[: len(variable)] != variable else level[len(variable) :]
                if variable and level and (name := self.columns.find((*variable, *level))):
                    return self._whole(name)
        if key(heading.text) in SEX and (sex := sex_of(words(label.text), letters=True)):
            return self._sex(sex)
        if name := self._named(heading._replace(unit=unit)):
            return self._level(name, label.text, series)
        term = self._alone(heading.text, heading, []) if key(label.text) in YES | NO else None
        if not isinstance(term, Flag | Level | Band):
            return None
        return term if self._answer(label.text, series) else _opposite(term)

    def _alone(self, text: str, label: Label, series: list[str]) -> Flag | Level | Band | Value | None:
        found = words(label.text)
        if name := self.columns.find(words(text)) or self._named(label):
            return self._whole(name)
        if sex := sex_of(found):
            return self._sex(sex)
        if found[:1] in (("no",), ("non",), ("not",)) and (name := self.columns.find(found[1:])):
            return Flag(name, negated=True) if self.columns.kind(name) == "binary" else None
        failure = None
        for heading, level, clear in splits(label):
            others = (split for other in series if clear for split in splits(read_label(other)))
            own = [rest.text for head, rest, marked in others if marked and head.parts == heading.parts]
            try:
                if term := self._as_level(heading, level, own):
                    return term
            except NoMatch as reason:
                failure = failure or (reason if clear else None)
        if failure:
            raise failure
        return None

    def _sex(self, sex: str) -> Flag | Level | None:
        other = "male" if sex == "female" else "female"
        for word in (sex, other):
            name = self.columns.find((word,)) or self.columns.find(("is", word))
            if name and self.columns.kind(name) == "binary":
                return Flag(name, negated=word == other)
        if not (name := self.columns.find(("sex",))):
            return None
        if self.columns.kind(name) != "categorical":
            raise NoMatch(f"column {name!r} does not say which value is {sex}; map it, as in '{name} = 1'")
        if level := self.columns.level(name, (sex,)):
            return Level(name, level)
        raise self._no_level(name, sex)

    def _answer(self, text: str, series: list[str]) -> bool:
        if key(text) in ("0", "1") and any(key(other).isdigit() and key(other) not in ("0", "1") for other in series):
            raise NoMatch("its levels are numbered in another way than the column's 0 and 1")
        return key(text) in YES

    def _level(self, name: str, text: str, series: list[str]) -> Flag | Level | Band:
        kind = self.columns.kind(name)
        if kind == "binary" and key(text) in YES | NO:
            return Flag(name, negated=not self._answer(text, series))
        if kind == "categorical":
            exact = [level for level in self.columns.levels(name) if level.casefold() == text.casefold()]
            forms = [
                found[len(words(name)) :] if found[: len(words(name))] == words(name) else found
                for found in spellings(read_label(text), self.marks)
            ]
            if level := next(filter(None, (*exact, *(self.columns.level(name, form) for form in forms))), None):
                return Level(name, level)
            raise self._no_level(name, text)
        band = split_band(text)
        if kind != "numeric" or band is None or joined(band[0]) not in ("", "class", "grade", "stage", key(name)):
            raise NoMatch(f"{text!r} is not a level or a band of column {name!r}")
        if (
            band[1].low == band[1].high
            and np.any(self.cohort.numbers(name) % 1 > 0)
            and float(band[1].low or 0).is_integer()
        ):
            raise NoMatch(f"{text!r} is not a band of column {name!r}")
        others = [found[1] for other in series if (found := split_band(other)) and found[0] == band[0]]
        return replace(tile(band[1], others, completed="age" in words(name)), column=name)

    def _no_level(self, name: str, text: str) -> NoMatch:
        advice = suggest(text, self.columns.levels(name)) if len(self.columns.levels(name)) <= 30 else ""
        fault = f"column {name!r} has no level {text!r}"
        return NoMatch(f"{fault}. {advice}".rstrip(". "), discreet=fault, serious=True)

    def _no_column(self, label: Label, section: str | None) -> NoMatch:
        found = without_unit(words(label.text))[0]
        heading = words(read_label(section).text) if section else ()
        near = self.columns.nearest(found, (*heading, *found) if heading else ())
        return NoMatch("no internal column has its name" + (f". Did you mean {near!r}?" if near else ""))


def differing_windows(row: Figure, cohort: Cohort) -> tuple[str, str] | None:
    """A covariate's window at the site and internally, if they differ. Its id does not hold the window."""
    ours = _WINDOW.search(cohort.labels_of.get(row.id or "", ""))
    theirs = ours and _WINDOW.search(row.label)
    return (theirs[0], ours[0]) if ours and theirs and ours[0] != theirs[0] else None


def _opposite(term: Flag | Level | Band) -> Flag | Band:
    if isinstance(term, Flag):
        return replace(term, negated=not term.negated)
    if isinstance(term, Level) or None not in (term.low, term.high):
        raise NoMatch(f"it is the opposite of {term_text(term)!r}, which a row for yes would give")
    return replace(band_of(term.high, term.low, not term.holds_high, not term.holds_low), column=term.column)
