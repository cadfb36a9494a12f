"""Features in bins, and rules as sets of bins.

A *split* is a feature with some of its bins, and a *rule* holds where all of its splits do. Bin 0 is for a missing
value, so one form serves for thresholds with missing values on either side, and for sets of levels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

import numpy as np

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Band, Factor, Flag, Level, Levels, Missing, Not, Product, Term

Split: TypeAlias = tuple[int, int]  # A feature's position, and a number whose bit b says whether bin b is chosen.
Rule: TypeAlias = tuple[Split, ...]


def as_bits(chosen: Bools) -> int:
    return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")


def from_bits(bits: int, size: int) -> Bools:
    packed = np.frombuffer(bits.to_bytes(size // 8 + 1, "little"), dtype=np.uint8)
    return np.unpackbits(packed, count=size, bitorder="little").view(bool)


@dataclass(frozen=True)
class NumberBins:
    """Bin 1 is below the first of the `cuts`, bin 2 from there to the second, and so on. A flag has one cut."""

    column: str
    cuts: Floats
    is_flag: bool = False
    is_ordered = True

    @property
    def size(self) -> int:
        return len(self.cuts) + 2

    def of(self, calculator: TermCalculator) -> Indices:
        values = calculator.number(self.column)
        return np.where(np.isnan(values), 0, np.searchsorted(self.cuts, values, "right") + 1)

    def factors(self, bits: int) -> Iterator[Factor]:
        """Factors whose product is 1 in the chosen bins."""
        chosen = from_bits(bits, self.size)
        if not chosen[1:].any():
            yield Missing(self.column)
        elif not chosen[0] and chosen[1:].all():
            yield Not(Missing(self.column))
        elif not chosen[0] and len(inside := self._runs(chosen)) == 1:
            yield inside[0]
        else:
            yield from map(Not, self._runs(~chosen))
            if not chosen[0]:
                yield Not(Missing(self.column))

    def _runs(self, chosen: Bools) -> list[Band | Flag]:
        """A term for each run of chosen bins, leaving aside the one for missing values."""
        edges = np.flatnonzero(np.diff(np.r_[False, chosen[1:], False])).reshape(-1, 2).tolist()
        if self.is_flag:
            return [Flag(self.column, negated=start == 0) for start, _ in edges]
        return [Band(self.column, self._cut(start), self._cut(end)) for start, end in edges]

    def _cut(self, edge: int) -> float | None:
        return float(self.cuts[edge - 1]) if 0 < edge <= len(self.cuts) else None


@dataclass(frozen=True)
class LevelBins:
    """Bin 1 is for any level that has no name here, and each of the `levels` has one of the later bins."""

    column: str
    levels: tuple[str, ...]
    is_ordered = False

    @property
    def size(self) -> int:
        return len(self.levels) + 2

    def of(self, calculator: TermCalculator) -> Indices:
        bins = np.where(calculator.is_missing(self.column), 0, 1)
        for at, level in enumerate(self.levels):
            bins[calculator.has_level(self.column, level)] = at + 2
        return bins

    def factors(self, bits: int) -> Iterator[Factor]:
        """Factors whose product is 1 in the chosen bins."""
        chosen = from_bits(bits, self.size)
        missing, unnamed, named = chosen[0], chosen[1], chosen[2:]
        if not (unnamed or named.any()):
            yield Missing(self.column)
        elif not (missing or unnamed):
            yield self._any_of(named)
        else:
            # A product cannot say "these levels, or missing", so there the unnamed levels go with the missing values.
            if not named.all():
                yield Not(self._any_of(~named))
            if not missing:
                yield Not(Missing(self.column))

    def _any_of(self, chosen: Bools) -> Level | Levels:
        levels = tuple(level for level, wanted in zip(self.levels, chosen, strict=True) if wanted)
        return Level(self.column, levels[0]) if len(levels) == 1 else Levels(self.column, levels)


Bins: TypeAlias = NumberBins | LevelBins


def merged(rule: Rule) -> Rule:
    """The same rule with one split for each feature."""
    chosen: dict[int, int] = {}
    for feature, bits in rule:
        chosen[feature] = chosen.get(feature, bits) & bits
    return tuple(sorted(chosen.items()))


def rule_term(rule: Rule, features: Sequence[Bins]) -> Term:
    factors = tuple(factor for feature, bits in merged(rule) for factor in features[feature].factors(bits))
    return factors[0] if len(factors) == 1 else Product(factors)


class BinnedRows:
    """Works out rules on some rows."""

    def __init__(self, features: Sequence[Bins], calculator: TermCalculator) -> None:
        self.features, self.size = features, calculator.cohort.size
        self.bins = [feature.of(calculator) for feature in features]
        self.every_bin = [(1 << feature.size) - 1 for feature in features]
        self._counts = [np.bincount(b, minlength=f.size) for b, f in zip(self.bins, features, strict=True)]
        self._typical = [self._typical_bin(at) for at in range(len(features))]
        self._rows: dict[Split, Bools] = {}

    def holds(self, rule: Rule) -> Bools:
        for split in rule:
            if split not in self._rows:
                feature, bits = split
                self._rows[split] = from_bits(bits, self.features[feature].size).take(self.bins[feature])
        return reduce(np.logical_and, map(self._rows.__getitem__, rule)) if rule else np.ones(self.size, dtype=bool)

    def split(self, feature: int, chosen: Bools) -> Split:
        """Where the rows have no missing value, one goes with the median or the commonest level. An unnamed level goes
        with the missing values."""
        if not self._counts[feature][0]:
            chosen[0] = chosen[self._typical[feature]]
        if not self.features[feature].is_ordered:
            chosen[1] = chosen[0] = chosen[int(self._counts[feature][1] > self._counts[feature][0])]
        return feature, as_bits(chosen)

    def opposite(self, split: Split) -> Split:
        return split[0], split[1] ^ self.every_bin[split[0]]

    def joined(self, rule: Rule, split: Split) -> Rule:
        """The rule with one more split, and without any split that another makes needless."""
        feature, bits = split
        if bits == self.every_bin[feature] or any(f == feature and old & bits == old for f, old in rule):
            return rule
        return tuple(sorted([*((f, old) for f, old in rule if f != feature or old & bits != bits), split]))

    def simplest(self, rule: Rule) -> Rule:
        """Without the splits that make no difference in these rows. At a site they could."""
        count = np.count_nonzero(self.holds(rule))
        for split in rule:
            shorter = tuple(other for other in rule if other != split)
            if shorter and np.count_nonzero(self.holds(shorter)) == count:
                rule = shorter
        return rule

    def _typical_bin(self, feature: int) -> int:
        counts = self._counts[feature][1:]
        ordered = self.features[feature].is_ordered
        return 1 + int(np.searchsorted(np.cumsum(counts), counts.sum() / 2) if ordered else np.argmax(counts))
