"""Finds internal columns and their levels by the words of a label."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cached_property
from typing import TypeAlias

from elsewhere.data.cohort import Cohort
from elsewhere.errors import DataError
from elsewhere.findings import Finding
from elsewhere.published.labels import FEMALE, MALE, SEX, Label, is_number, joined, key, read_label, without_unit, words
from elsewhere.published.reasons import Reason
from elsewhere.published.vocabulary import standard_words

Words: TypeAlias = tuple[str, ...]

FILLERS = frozenset({"class", "group", "groups", "category", "categories", "status", "band", "bands", "score", "cat"})
MOST_LEVELS = 3_000
MOST_COMPARED = 100_000  # Pairs of a row and a column that are searched for a near match.


class NoMatch(Exception):
    """Why a row cannot be used. `serious` marks a reason that may bias an estimate.

    A reason that quotes the internal data, such as a column's levels, needs a `discreet` form that does not.
    A `finding` takes the place of the usual one for an unused row.
    """

    def __init__(
        self, reason: str, *, discreet: str | None = None, serious: bool = False, finding: Finding | None = None
    ) -> None:
        self.reason, self.serious, self.finding = Reason(reason, discreet or reason), serious, finding


def sex_of(found: Words, *, letters: bool = False) -> str | None:
    """Female or male, if the words say that and no more. A lone F or M counts only with `letters`."""
    rest = [word for word in found if word not in SEX]
    if len(rest) == 1:
        letter = rest[0] if letters or len(found) > 1 else ""
        if rest[0] in FEMALE or letter == "f":
            return "female"
        if rest[0] in MALE or letter == "m":
            return "male"
    return None


def spellings(label: Label, marks: str = "") -> Iterator[Words]:
    """The ways in which a label may spell a column's name, the most literal first."""
    found = words(label.text)
    yield found
    yield (found := without_unit(found)[0])
    if found[:1] in (("mean",), ("median",), ("average",)) and label.hints:
        yield (found := found[1:])
    if len(label.parts) == 2 and _abbreviates(label.parts[1], label.parts[0]):
        yield from map(words, label.parts)
    if len(found) > 1 and found[-1] in FILLERS:
        yield found[:-1]
    if marks and label.text[-1:] in tuple(marks):
        yield words(label.text[:-1])


def _abbreviates(short: str, long: str) -> bool:
    letters = iter(long.casefold())
    is_acronym = sum(map(str.isupper, short)) > 1 and " " not in short and short[0].casefold() == long[0].casefold()
    return is_acronym and all(letter in letters for letter in short.casefold())


class ColumnIndex:
    def __init__(self, cohort: Cohort, *, described: bool) -> None:
        """With `described`, the columns' descriptions count as names too."""
        self.cohort, self._described = cohort, described
        self._compared = 0
        self._levels: dict[str, list[str]] = {}

    @cached_property
    def _indexes(self) -> list[dict[str, list[str]]]:
        """The columns under their exact keys, then under looser ones."""
        exact: dict[str, list[str]] = {}
        loose: dict[str, list[str]] = {}
        for name in self.cohort.names:
            texts = [] if name.isdigit() else [name]
            if self._described and (description := self.cohort.labels_of.get(name)):
                texts += [description, description.rpartition(": ")[2]]
            for found in map(words, dict.fromkeys(texts)):
                exact.setdefault(joined(found), []).append(name)
                loose.setdefault(_loosely(without_unit(found)[0]), []).append(name)
        return [exact, loose]

    def find(self, found: Words, unit: str | None = None) -> str | None:
        """The column of that name: of several, the one in that unit. A lone one may be in another unit."""
        for index, form in zip(self._indexes, (joined(found), _loosely(found)), strict=True):
            names = list(dict.fromkeys(index.get(form, ()))) if found else []
            in_unit = [name for name in names if unit is None or self.unit(name) in (None, unit)]
            if len(in_unit) == 1:
                return in_unit[0]
            if in_unit:
                raise NoMatch(f"it could be any of the columns {', '.join(map(repr, in_unit[:5]))}")
            if names:
                return names[0]
        return None

    def unit(self, name: str) -> str | None:
        """The unit that a column's name or its description states."""
        return without_unit(words(name))[1] or read_label(self.cohort.labels_of.get(name, "")).unit

    def kind(self, name: str) -> str:
        try:
            return self.cohort.kind(name)
        except DataError as error:
            fault = f"column {name!r} cannot be read"
            raise NoMatch(f"{fault}: {str(error).rstrip('.')}", discreet=fault, serious=True) from error

    def levels(self, name: str) -> list[str]:
        if name not in self._levels:
            found = self.cohort.labels(name).drop_nulls().unique().sort()[:MOST_LEVELS]
            self._levels[name] = list({level.lower(): level for level in found}.values())
        return self._levels[name]

    def level(self, name: str, found: Words) -> str | None:
        """A text column's own spelling of a level."""
        same = [level for level in self.levels(name) if key(level) == joined(found)]
        own = standard_words(words(name))
        if not same and (bare := [word for word in standard_words(found) if word not in own]):
            same = [
                level
                for level in self.levels(name)
                if [w for w in standard_words(words(level)) if w not in own] == bare
            ]
        if not same and key(name) in SEX and (sex := sex_of(found, letters=True)):
            same = [level for level in self.levels(name) if sex_of(words(level), letters=True) == sex]
        if len(same) > 1:
            fault = f"column {name!r} spells it in several ways"
            raise NoMatch(f"{fault}: {', '.join(map(repr, same))}", discreet=fault, serious=True)
        return same[0] if same else None

    def nearest(self, *labels: Words) -> str | None:
        """A column to suggest: one whose name is spelled much like a label, or shares all the words of the shorter."""
        index = self._indexes[0]
        self._compared += len(index)
        if self._compared > MOST_COMPARED:
            return None
        for found in filter(None, labels):
            numbers = set(filter(is_number, found))
            for near in get_close_matches(joined(found), index, cutoff=0.75):
                if set(filter(is_number, words(index[near][0]))) in (set(), numbers):
                    return index[near][0]
            own = {word for word in standard_words(found) if not is_number(word)}
            initials = "".join(word[0] for word in found)
            for names in index.values():
                theirs = set(standard_words(words(names[0])))
                if (own and theirs and (theirs <= own or own | numbers <= theirs)) or (
                    len(found) > 1 and {initials} == theirs
                ):
                    return names[0]
        return None


def _loosely(found: Words) -> str:
    """A key that ignores synonyms, the order of words, and words such as `class`. Numbers keep their order."""
    kept = ["sex" if word == "gender" else word for word in standard_words(found) if word not in FILLERS] or list(found)
    if sex := sex_of(tuple(kept)):
        return sex
    ordered = [word for word in kept if is_number(word) or re.fullmatch("[lg][te]", word)]
    return joined([*sorted(word for word in kept if word not in ordered), *ordered])
