"""Turns a model's trees into the parts of a score, in terms of the user's own columns.

Imputers, scalers and encoders lie between those columns and the matrix that the trees test. They are not read but
tried: one column at a time takes many values, which shows where each test of the trees changes its answer.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product, starmap

import numpy as np
import polars as pl

from elsewhere.arrays import Bools, Floats
from elsewhere.data.cohort import Cohort
from elsewhere.requests.features import Feature
from elsewhere.requests.models.calling import GivenModel, quietly, where_accepted
from elsewhere.requests.models.made_rows import yes_and_no
from elsewhere.requests.models.trees import Ensemble, Node, Test
from elsewhere.requests.surrogates.splits import Bins, LevelBins, NumberBins, Rule, Split, as_bits, merged, rule_term
from elsewhere.summaries.terms import Term

MOST_SPLITS = 15_000  # Judgement. A larger model would make a request of over 10 MB, and is copied from made rows.
TRIED_VALUES = 64
FAR = 1000.0  # In standard deviations beyond the internal range. No threshold is sought further out.
HALVINGS = 50

Encode = Callable[[pl.DataFrame], Floats]


@dataclass(frozen=True)
class _Trial:
    """The trees' matrix for one row in which a feature takes each of `values`, and in which it is missing."""

    feature: Feature
    values: pl.Series
    encoded: Floats
    missing: Floats


def tree_parts(
    ensemble: Ensemble, model: GivenModel, rows: pl.DataFrame, features: Sequence[Feature]
) -> list[tuple[Term, float]] | None:
    """Parts whose sum is that of the trees, but for a constant. None if the trees are too many, or if they test
    something made of several features."""
    tests = [node.test for tree in ensemble.trees for node in tree if node.test]
    if len(tests) > MOST_SPLITS:
        return None

    def encode(made: pl.DataFrame) -> Floats:
        return np.asarray(quietly(ensemble.encode, model.table(made)))

    base, unchanged = rows[:1], encode(rows[:1])[0]
    trials, owners = list(_trials(encode, rows, features)), dict[int, list[int]]()
    for at, trial in enumerate(trials):
        seen = np.vstack([trial.encoded, trial.missing])
        for column in np.flatnonzero(~np.isclose(seen, unchanged, rtol=1e-12, atol=0, equal_nan=True).all(axis=0)):
            owners.setdefault(int(column), []).append(at)
    if any(len(owners.get(test.column, ())) > 1 for test in tests):
        return None
    own_tests: list[list[Test]] = [[] for _ in trials]
    for test in dict.fromkeys(tests):
        for at in owners.get(test.column, ()):
            own_tests[at].append(test)
    bins, lefts = list[Bins](), dict[Test, Split]()
    for trial, found, changes in zip(trials, own_tests, _changes(encode, base, trials, own_tests), strict=True):
        own, sides = _sides(trial, found, changes)
        lefts |= {test: (len(bins), as_bits(side)) for test, side in zip(found, sides, strict=True)}
        bins.append(own)
    # A test that no value changes, as of a level too rare to name, goes the same way for everyone.
    every_bin = [(1 << each.size) - 1 for each in bins]
    for test in set(tests) - set(lefts):
        lefts[test] = 0, every_bin[0] if test.goes_left(unchanged[test.column]) else 0
    rules: list[tuple[Rule, float]] = []
    for tree in ensemble.trees:
        _add_rules(tree, 0, (), lefts, every_bin, rules)
    return [(rule_term(each, bins), value) for rule, value in rules for each in _as_products(rule, bins)]


def _as_products(rule: Rule, bins: Sequence[Bins]) -> Iterator[Rule]:
    """No product says "one of these levels, or missing", so that takes two rules."""

    def alternatives(feature: int, bits: int) -> list[Split]:
        takes_two = not bins[feature].is_ordered and bits & 0b11 == 0b01 and bits > 1
        return [(feature, bits - 1), (feature, 1)] if takes_two else [(feature, bits)]

    return product(*starmap(alternatives, rule))


def _add_rules(
    tree: Sequence[Node],
    at: int,
    path: Rule,
    lefts: dict[Test, Split],
    every_bin: Sequence[int],
    rules: list[tuple[Rule, float]],
) -> float:
    """The value of the leaf that the larger children lead to. A smaller child gets a rule for the difference."""
    node = tree[at]
    if node.test is None:
        return float(node.value)
    feature, left = lefts[node.test]
    possible = dict(path).get(feature, every_bin[feature])
    sides = [(child, possible & bits) for child, bits in ((node.left, left), (node.right, ~left)) if possible & bits]
    if len(sides) == 1:
        return _add_rules(tree, sides[0][0], path, lefts, every_bin, rules)
    sides.sort(key=lambda side: tree[side[0]].size, reverse=True)
    paths = [merged((*path, (feature, bits))) for _, bits in sides]
    larger, smaller = (_add_rules(tree, sides[k][0], paths[k], lefts, every_bin, rules) for k in (0, 1))
    rules.append((paths[1], smaller - larger))
    return larger


def _trials(encode: Encode, rows: pl.DataFrame, features: Sequence[Feature]) -> Iterator[_Trial]:
    """Where the model rejects a missing value it goes with a usual one, and an unknown level with a missing value."""
    wanted = [_values_to_try(feature, rows[feature.name]) for feature in features]
    groups = [[_with_values(rows[:1], values) for values in each] for each in wanted]
    answers = (where_accepted(encode, kind) for kind in zip(*groups, strict=True))
    for feature, (values, unknown, _), inside, outside, missing in zip(features, wanted, *answers, strict=True):
        if missing is None:
            missing = inside[[len(inside) // 2 if feature.kind == "numeric" else 0]]
        if feature.kind == "categorical":
            inside = np.vstack([missing if outside is None or not len(outside) else outside, inside])
        elif feature.kind == "numeric" and outside is not None:
            values, inside = (
                pl.concat([unknown[:1], values, unknown[1:]]),
                np.vstack([outside[:1], inside, outside[1:]]),
            )
        yield _Trial(feature, values, inside, missing[0])


def _values_to_try(feature: Feature, column: pl.Series) -> tuple[pl.Series, pl.Series, pl.Series]:
    """Values of the internal rows, values that none has, and a missing value."""
    known: Sequence[object]
    unknown: list[object] = []
    missing = column.clear(1)
    if feature.kind == "numeric":
        distinct, far = feature.distinct, FAR * feature.spread
        known = np.unique(distinct[np.linspace(0, len(distinct) - 1, TRIED_VALUES).round().astype(int)]).tolist()
        unknown = [np.floor(distinct[0] - far), np.ceil(distinct[-1] + far)]
    elif feature.kind == "binary":
        spellings = yes_and_no(feature, column)
        known = [spellings.get(meaning, column.drop_nulls().first()) for meaning in (0, 1)]
    else:
        # Such text as "NA" is missing to a request, and a level to the model.
        is_missing = Cohort(column.to_frame()).labels(feature.name).is_null()
        if is_missing.any():
            missing = column.filter(is_missing).mode().sort().head(1)
        counts = column.filter(~is_missing).rename("text").value_counts().sort("count", "text")
        commonest = {str(text).strip().lower(): text for text in counts["text"]}
        known = [commonest.get(level.lower(), level) for level in feature.levels]
        # The commonest of the levels that are too rare to name stands for them all.
        unknown = [text for text in counts["text"] if commonest[str(text).strip().lower()] not in known][-1:]
    return pl.Series(column.name, known, column.dtype), pl.Series(column.name, unknown, column.dtype), missing


def _with_values(row: pl.DataFrame, values: pl.Series) -> pl.DataFrame:
    return row[np.zeros(len(values), dtype=np.intp)].with_columns(values)


@dataclass
class _Change:
    """A test gives one answer at `low`, and the other at `high`."""

    test: Test
    low: float
    high: float
    is_left_at_low: bool


def _changes(
    encode: Encode, row: pl.DataFrame, trials: Sequence[_Trial], tests: Sequence[Sequence[Test]]
) -> list[list[_Change]]:
    """For each number, where its tests change their answer, by halving. One made row serves all features at once."""
    changes: list[list[_Change]] = [[] for _ in trials]
    for trial, own, found in zip(trials, tests, changes, strict=True):
        for test in own if trial.feature.kind == "numeric" else ():
            left = test.goes_left(trial.encoded[:, test.column])
            places = np.flatnonzero(left[1:] != left[:-1]).tolist()
            found += (_Change(test, trial.values[at], trial.values[at + 1], bool(left[at])) for at in places)
    height = max(map(len, changes))
    # A number that the model takes as a code has nothing between its values.
    halved = {t.feature.name: own for t, own in zip(trials, changes, strict=True) if own and _takes_any(encode, row, t)}
    for _ in range(HALVINGS if halved else 0):
        middles = {name: [(change.low + change.high) / 2 for change in own] for name, own in halved.items()}
        columns = [pl.Series(name, np.resize(values, height)) for name, values in middles.items()]
        encoded = encode(row[np.zeros(height, dtype=np.intp)].with_columns(columns))
        for name, found in halved.items():
            for change, middle, values in zip(found, middles[name], encoded, strict=False):
                if change.test.goes_left(values[change.test.column]) == change.is_left_at_low:
                    change.low = middle
                else:
                    change.high = middle
    return changes


def _takes_any(encode: Encode, row: pl.DataFrame, trial: _Trial) -> bool:
    if len(trial.values) >= TRIED_VALUES:
        return True
    between = trial.values.rolling_mean(2).drop_nulls()
    return where_accepted(encode, [_with_values(row, between)])[0] is not None


def _sides(trial: _Trial, tests: Sequence[Test], changes: Sequence[_Change]) -> tuple[Bins, list[Bools]]:
    """The feature's bins, and for each test those that go left."""
    feature, encoded = trial.feature, np.vstack([trial.missing, trial.encoded])
    sides = [test.goes_left(encoded[:, test.column]) for test in tests]
    if feature.kind == "categorical":
        return LevelBins(feature.name, tuple(feature.levels)), sides
    if feature.kind == "binary":
        return NumberBins(feature.name, np.array([0.5]), is_flag=True), sides
    places = {test: list[float]() for test in tests}
    for change in changes:
        places[change.test].append(feature.cut_for(change.low, change.high))
    cuts = np.unique([place for own in places.values() for place in own])
    for at, test in enumerate(tests):
        passed = np.searchsorted(np.sort(places[test]), np.r_[-np.inf, cuts], "right")
        sides[at] = np.r_[sides[at][0], sides[at][1] ^ (passed % 2 == 1)]
    return NumberBins(feature.name, cuts), sides
