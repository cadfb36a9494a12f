"""Approximates a function of the rows, such as a tree model's log odds, by a sum of rules and smooth terms.

Each round proposes rules, adds those that pay by exact least squares, and removes those that no longer do. Because
the target has no noise and all coefficients are refitted together, this recovers much of a boosted model's own trees.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from elsewhere.arrays import Bools, Floats
from elsewhere.requests.features import FEWEST_PATIENTS
from elsewhere.requests.surrogates.search import SplitSearch
from elsewhere.requests.surrogates.splits import Rule
from elsewhere.requests.surrogates.stepwise import Floats32, Stepwise

# Gains are in mean squared residuals.
RULE_GAIN = 3.0  # Fitted. What a part must gain to be added. With the ridge, many weak parts beat a few strong ones.
KEPT_GAIN = 0.8  # Judgement. The share of that which it must be worth to stay.
ENTRY_GAIN = 10.0  # Fitted. In those of held-out rows: what the first part that reads a column must gain.
COLUMN_GAIN = 12.0  # Fitted. What the column must be worth in the end,
COLUMN_GAIN_PER_PART = 1.0  # Fitted. and so much more for each part that reads it.
MOST_OPTIMISM = 100.0  # Judgement. A held-out error beyond this many times the fitted one comes from a few rare rows.
RULE_RIDGE = 400.0  # Fitted. In rows: this times the share of the target's variance that is unexplained,
MOST_RULE_RIDGE = 15.0  # Fitted. up to this.
HELD_OUT_EVERY = 10  # Judgement. One row in so many measures the score before it has a say in it.
FOLDS = (5, 2, 8, 0, 3)  # Which of those it is, in each fit.
UNEXPLAINED_PER_FIT = 0.01  # Judgement. For each such share of the variance that the first fit leaves, another is made.

# The work of one round.
PARENTS, SPLITS, RULES_MOVED, MOVES, SHORTER_RULES = 200, 150, 300, 150, 100
SMOOTH_PASSES = 4


@dataclass(frozen=True)
class Effort:
    """How far to go. A part must take `least_share` of the target's variance, and two rounds that each take less
    than `least_progress` of what is left are the last."""

    parts: int
    rounds: int
    depth: int = 4
    fits: int = 1
    least_share: float = 1e-6
    least_progress: float = 0.03
    most_ridge: float = MOST_RULE_RIDGE  # Where an exact fit is expected, a ridge only stands in its way.


@dataclass(frozen=True)
class Smooth:
    """Candidates other than rules: their `values` (k, rows), and the features that each reads."""

    values: Floats32
    features: Sequence[Sequence[int]]


@dataclass(frozen=True)
class RuleFit:
    """target ~ `intercept` + each smooth candidate, by its position, and each rule, times its coefficient."""

    intercept: float
    smooth: dict[int, float]
    rules: list[tuple[Rule, float]]
    error: float  # The mean squared error in rows that had no say in the fit.
    optimism: float  # Their weighted squared error, over that of the final fit in all rows.


def fit_rules(target: Floats, weights: Floats, smooth: Smooth, search: SplitSearch, effort: Effort) -> RuleFit:
    """Fits `target` (rows,) under whole-number `weights`. A greedy search goes another way when other rows are held
    out, so where it leaves much unexplained, the mean of several fits errs less than any of them."""
    folds = (np.arange(len(target)) % HELD_OUT_EVERY == fold for fold in FOLDS[: effort.fits])
    fitters = (_Fitter(target, weights, held, smooth, search, effort) for held in folds)
    fits = [_fitted(next(fitters), target, weights)]
    more = int(fits[0].error / (UNEXPLAINED_PER_FIT * target.var() or np.inf))
    fits += (_fitted(fitter, target, weights) for fitter in islice(fitters, more))
    slopes = defaultdict[int, float](float)
    for at, slope in (pair for fit in fits for pair in fit.smooth.items()):
        slopes[at] += slope / len(fits)
    rules = [(rule, coefficient / len(fits)) for fit in fits for rule, coefficient in fit.rules]
    intercept, error, optimism = np.mean([(fit.intercept, fit.error, fit.optimism) for fit in fits], axis=0).tolist()
    return RuleFit(intercept, slopes, rules, error, optimism)


def _fitted(fitter: "_Fitter", target: Floats, weights: Floats) -> RuleFit:
    effort = fitter.effort
    last_rounds, held = max(effort.rounds // 5, 1), fitter.held
    fitter.improve(effort.rounds - last_rounds)
    fitter.drop_weak_features()
    unseen = fitter.fit.residual[held] ** 2
    fitter.fit.reweigh(weights)
    fitter.improve(last_rounds)
    fitter.drop_weak_features()
    negligible = 1e-9 * target.var()
    seen = np.average(fitter.fit.residual**2, weights=weights)
    optimism = np.clip((np.average(unseen, weights=weights[held]) + negligible) / (seen + negligible), 1, MOST_OPTIMISM)
    error = max(unseen.mean(), np.mean(fitter.fit.residual**2))
    found = zip(fitter.fit.keys, fitter.fit.coefficients.tolist(), strict=True)
    slopes = {key: coefficient for key, coefficient in found if isinstance(key, int)}
    rules = [(fitter.rows.simplest(rule), coefficient) for rule, coefficient in fitter.rules.items()]
    return RuleFit(float(fitter.fit.coefficients[0]), slopes, rules, float(error), float(optimism))


class _Fitter:
    """The fit so far, and where it is worth looking next."""

    def __init__(
        self, target: Floats, weights: Floats, held: Bools, smooth: Smooth, search: SplitSearch, effort: Effort
    ) -> None:
        self.smooth, self.search, self.rows, self.effort = smooth, search, search.rows, effort
        self.held, self._weights = held, weights
        self.fit = Stepwise[Rule | int](target, weights * ~self.held, (), effort.parts + SPLITS + MOVES)
        self._total, self._round = self.fit.loss, 0
        self._promise: dict[Rule, float] = {(): np.inf}  # Of each rule as a place to split.
        self._last_moved: dict[Rule, int] = {}
        self._last_offered: dict[Rule, int] = {}
        self._held_out_noise = np.inf
        self._add_smooth()

    @property
    def rules(self) -> dict[Rule, float]:
        found = zip(self.fit.keys, self.fit.coefficients.tolist(), strict=True)
        return {key: coefficient for key, coefficient in found if key and not isinstance(key, int)}

    def improve(self, rounds: int) -> None:
        """A rule grows by one split in a round, so the first rounds may gain little."""
        weak_rounds = 0
        for _ in range(rounds):
            before = self.fit.loss
            self._step()
            weak_rounds = weak_rounds + 1 if self.fit.loss > (1 - self.effort.least_progress) * before else 0
            if (weak_rounds >= 2 and self._round > self.effort.depth) or self.fit.loss < 1e-9 * self._total:
                break

    def drop_weak_features(self) -> None:
        """Takes out of every part the features that do no better than a column that the model never saw."""
        readers: dict[int, list[int]] = {}
        for place, key in enumerate(self.fit.keys):
            for feature in self._features(key):
                readers.setdefault(feature, []).append(place)
        noise, weak = self._unseen_noise(), set[int]()
        for feature, places in readers.items():
            others = self._without({feature}, places)
            cost = self.fit.cost_of_replacing(places, self._values(others))
            if cost < max(noise * (COLUMN_GAIN + COLUMN_GAIN_PER_PART * len(places)), self._least_gain()):
                weak.add(feature)
        places = sorted({place for feature in weak for place in readers[feature]})
        others = self._without(weak, places)
        self.fit.remove(places)
        self.fit.add(others, self._values(others), self._least_gain())
        self._promise = {rule: gain for rule, gain in self._promise.items() if weak.isdisjoint(self._features(rule))}

    def _step(self) -> None:
        self._round += 1
        before, rules = self.fit.loss, self.rules
        unexplained = self._noise() * np.count_nonzero(self.fit.weights) / self._total
        self.fit.ridge = min(RULE_RIDGE * unexplained, self.effort.most_ridge) * float(self.fit.weights.mean())
        proposed = dict.fromkeys([*self._shorter(rules), *self._moves(rules), *self._splits()])
        fresh = [rule for rule in sorted(proposed, key=len) if rule and rule not in rules and self._is_broad(rule)]
        added = self.fit.add(fresh, self._values(fresh), self._least_gain())
        gained = before - self.fit.loss
        for place, rule in enumerate(fresh[at] for at in added):
            for neighbour in self._neighbours(rule):
                self._promise.setdefault(neighbour, gained / (place + 2))
        if self.fit.loss < before / 4:  # What was lost in the noise may now stand out.
            self._add_smooth()
        self.fit.prune(KEPT_GAIN * self._least_gain(), self.effort.parts)

    def _add_smooth(self) -> None:
        """Again and again, since each addition lowers the gain that the next must have."""
        for _ in range(SMOOTH_PASSES):
            taken, used = set(self.fit.keys), self._used()
            fresh = [at for at in range(len(self.smooth.features)) if at not in taken]
            known = [at for at in fresh if used >= self._features(at)]
            added = self.fit.add(known, self.smooth.values[known], self._least_gain())
            new = [at for at in fresh if not used >= self._features(at)]
            if not (self.fit.add(new, self.smooth.values[new], self._entry_gain()) or added):
                break

    def _unseen_noise(self) -> float:
        """What a useless column would gain in the held-out rows, when they were last held out."""
        if not self.fit.weights[self.held].any():
            weights = self._weights[self.held]
            self._held_out_noise = float(np.sum((weights * self.fit.residual[self.held]) ** 2) / weights.sum())
        return float(np.clip(self._held_out_noise, self._noise(), MOST_OPTIMISM * self._noise()))

    def _entry_gain(self) -> float:
        return max(ENTRY_GAIN * self._unseen_noise(), self._least_gain())

    def _noise(self) -> float:
        """What a useless column would gain."""
        weights = self.fit.weights
        free = max(1 - len(self.fit.keys) / np.count_nonzero(weights), 0.2)
        return float(np.sum((weights * self.fit.residual) ** 2) / weights.sum() / free)

    def _least_gain(self) -> float:
        return max(RULE_GAIN * self._noise(), self.effort.least_share * self._total)

    def _values(self, rules: Sequence[Rule]) -> Floats32:
        return np.array([self.rows.holds(rule) for rule in rules], dtype=np.float32).reshape(-1, self.rows.size)

    def _features(self, key: Rule | int) -> set[int]:
        return set(self.smooth.features[key]) if isinstance(key, int) else {feature for feature, _ in key}

    def _is_broad(self, rule: Rule) -> bool:
        """A rule of several splits would describe particular patients if few met it, or few failed one of them."""
        if len(rule) == 1:
            return True
        sides = (rule, *((self.rows.opposite(split),) for split in rule))
        return all(np.count_nonzero(self.rows.holds(side)) >= FEWEST_PATIENTS for side in sides)

    def _used(self) -> set[int]:
        return {feature for key in self.fit.keys for feature in self._features(key)}

    def _without(self, features: set[int], places: Sequence[int]) -> list[Rule]:
        """The rules at these places of the fit, without their splits of these features."""
        rules = (key for key in map(self.fit.keys.__getitem__, places) if not isinstance(key, int))
        shorter = (tuple(split for split in rule if split[0] not in features) for rule in rules)
        return list(dict.fromkeys(filter(None, shorter)))

    def _neighbours(self, rule: Rule) -> list[Rule]:
        """Where a tree that holds this rule may have gone on to split: inside it, its siblings and its ancestors."""
        siblings = [tuple(sorted((*rule[:at], self.rows.opposite(s), *rule[at + 1 :]))) for at, s in enumerate(rule)]
        return [each for each in (rule, *siblings, *combinations(rule, len(rule) - 1)) if len(each) < self.effort.depth]

    def _shorter(self, rules: dict[Rule, float]) -> list[Rule]:
        """Rules less one of their splits, in turn."""
        found = dict.fromkeys(each for rule in rules for each in combinations(rule, len(rule) - 1) if each not in rules)
        due = sorted(found, key=lambda rule: self._last_offered.get(rule, 0))[:SHORTER_RULES]
        self._last_offered |= dict.fromkeys(due, self._round)
        return due

    def _moves(self, rules: dict[Rule, float]) -> list[Rule]:
        """Rules with one split moved. It was placed when more was unexplained, so it may be a little off."""
        due = sorted(rules, key=lambda rule: (self._last_moved.get(rule, 0), -abs(rules[rule])))[:RULES_MOVED]
        self._last_moved |= dict.fromkeys(due, self._round)
        weights, least = self.fit.weights.astype(float), self._least_gain() / 4
        found = [
            self.search.moved(rule, at, rules[rule], weights, self.fit.residual)
            for rule in due
            for at in range(len(rule))
        ]
        return [rule for gain, rule in sorted(found, key=lambda pair: -pair[0])[:MOVES] if gain > least]

    def _splits(self) -> Iterator[Rule]:
        """Both sides of the best new splits inside the most promising rules."""
        parents = sorted(self._promise, key=lambda rule: -self._promise[rule])[:PARENTS]
        weights = self.fit.weights.astype(float)
        gains = self.search.gains(parents, weights, self.fit.residual)
        is_used = np.isin(np.arange(len(gains)), list(self._used()))
        gains[~is_used[:, None] & (gains < self._entry_gain())] = 0
        self._promise |= dict(zip(parents, gains.max(axis=0) / 2, strict=True)) | {(): np.inf}
        for at in np.argsort(-gains, axis=None, kind="stable")[: min(np.count_nonzero(gains), SPLITS)].tolist():
            feature, parent = at // len(parents), parents[at % len(parents)]
            split = self.search.best_split(parent, feature, weights, self.fit.residual)
            yield self.rows.joined(parent, split)
            if parent:
                yield self.rows.joined(parent, self.rows.opposite(split))
