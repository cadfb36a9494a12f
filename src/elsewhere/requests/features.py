"""Which columns can be asked about, and the terms that describe each."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from elsewhere import constants
from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.data.cohort import Cohort
from elsewhere.data.column import coded_labels
from elsewhere.errors import DataError
from elsewhere.summaries.column_checks import MISSING_CODES
from elsewhere.summaries.terms import LOGIT_LIMIT, Band, Flag, Level, Square, Term, Value, caseless
from elsewhere.weighting.logistic import logit

FEWEST_PATIENTS = 11  # Source: the CMS cell size policy. A request names no value or level that fewer patients have.
OUTER_DISTANCE = 0.02  # Judgement. In standard deviations: how far a cut keeps from each of the outermost few values.
NEARNESS = 5e-4 * 3.0 ** np.arange(14)  # In standard deviations: how far a model's own number is moved, in turn.
EVENLY_SPREAD = 0.99  # Theory. Evenly spread values correlate with their ranks more than this. Normal ones reach 0.977.
LIKE_IDENTIFIER, LIKE_PREDICTION = "looks like an identifier", "looks like a prediction"
MAX_LEVELS = 200  # Text with more different values than this is free text.
MANY_COLUMNS = 100  # Among more columns than this, an empty or constant one is only a rare code.
IDENTIFIER = re.compile(
    r"(^|[\W_])(id|uid|uuid|key|mrn|nhs|ssn)$|^id[\W_]|^(patient|person|subject|record|row|case|pat|subj|usubj)"
    r"[\W_]?(id|no|nr|num|number)?$|^(index|unnamed.*|)$"
)
PREDICTION = re.compile(
    r"^(p|lp|y_?hat|p_?hat|logit)($|[\W_\d])|(^|[\W_])(pred(icted|iction)?s?|prob(a|ability)?)($|[\W_\d])"
)


@dataclass(frozen=True)
class Feature:
    """One column of the internal rows."""

    cohort: Cohort
    name: str

    @property
    def kind(self) -> str:
        return self.cohort.kind(self.name)

    @cached_property
    def sorted_values(self) -> Floats:
        """A numeric column's known values, in order."""
        values = np.sort(self.cohort.numbers(self.name))
        return values[: np.searchsorted(values, np.nan)]

    @cached_property
    def distinct(self) -> Floats:
        values = self.sorted_values
        return np.append(values[:1], values[1:][values[1:] > values[:-1]])

    @cached_property
    def spread(self) -> float:
        """The standard deviation, or for a constant its size."""
        return float(self.sorted_values.std() if len(self.distinct) > 1 else abs(self.distinct[0]) or 1)

    @cached_property
    def level_counts(self) -> dict[str, int]:
        """A text column's levels, the commonest first, each in its commonest spelling."""
        labels, places = coded_labels(self.cohort.column(self.name))
        counts = pl.DataFrame({"label": labels, "count": np.bincount(places, minlength=len(labels))}).drop_nulls()
        counts = counts.group_by("label").sum().filter(pl.col("count") > 0)
        counts = counts.sort("count", "label", descending=[True, False])
        spellings, found = dict[str, str](), Counter[str]()
        for label, count in counts.head(4 * MAX_LEVELS).iter_rows():
            found[spellings.setdefault(caseless(label), label)] += count
        return dict(found.most_common())

    @property
    def levels(self) -> list[str]:
        """Those that a request may name. A rarer one could be one patient's own text."""
        return [level for level, count in self.level_counts.items() if count >= FEWEST_PATIENTS]

    @property
    def unusable(self) -> str | None:
        """Why no statistic can describe the column, if none can."""
        if self.kind == "other":
            return "holds dates or nested values"
        if self.kind == "categorical":
            return None if self.levels and len(self.level_counts) <= MAX_LEVELS else "holds free text or identifiers"
        if self.kind == "binary":
            is_empty = len(self.cohort.names) <= MANY_COLUMNS and np.isnan(self.cohort.numbers(self.name)).all()
            return "is empty" if is_empty else None
        return None if len(self.sorted_values) else "is empty"

    @property
    def is_continuous(self) -> bool:
        return self.kind == "numeric" and len(self.distinct) > constants.FEW_VALUES

    @property
    def is_serial_number(self) -> bool:
        """Whole numbers, nearly all distinct, and spread evenly as no measurement is."""
        if self.kind != "numeric" or len(values := self.sorted_values) < constants.IDENTIFIER_ROWS:
            return False
        if len(self.distinct) <= constants.IDENTIFIER_SHARE * len(values) or not self.holds_whole_numbers:
            return False
        return bool(np.corrcoef(values, np.arange(len(values)))[0, 1] > EVENLY_SPREAD)

    @property
    def holds_whole_numbers(self) -> bool:
        return bool(np.all(self.distinct == np.floor(self.distinct)))

    def linear_terms(self) -> list[Term]:
        """What a regression would make of the column."""
        if self.kind == "categorical":
            return [Level(self.name, level) for level in self.levels]
        return [Flag(self.name) if self.kind == "binary" else Value(self.name)]

    def table_terms(self) -> list[Term]:
        """What a Table 1 would say of the column."""
        if self.kind != "numeric":
            return self.linear_terms()
        if not self.is_continuous:
            common = self.distinct[self.count(self.distinct) >= FEWEST_PATIENTS]
            if len(common) > 1 or len(self.distinct) == 1:
                steps = self.round_numbers(common[:-1], common[1:])
                return [*(Band(self.name, step) for step in steps[~np.isnan(steps)].tolist()), *self.beyond_range()]
        return [Value(self.name), Square(self.name, self.centre), *self.beyond_range()]

    @property
    def centre(self) -> float:
        mean, deviation = self.sorted_values.mean(), self.sorted_values.std()
        return float(np.nan_to_num(self.round_numbers(mean - deviation / 4, mean + deviation / 4)[0]))

    def beyond_range(self) -> tuple[Band, Band]:
        """The shares of people below and above the internal range, whom a mean and a variance would not reveal.

        Each limit is a round number outside the range, by a margin as wide as the spread of the outermost patients, so
        that it does not tell the most extreme value. It stops short where that catches a usual code for missing.
        """
        values, gaps = self.sorted_values, np.diff(self.distinct)
        least, greatest = values[0], values[-1]
        margin = max(values.std() / 8, gaps.min() / 2 if len(gaps) else abs(least) / 100 or 0.5)
        if len(values) < FEWEST_PATIENTS:
            below = above = max(margin, 2 * abs(least), 2 * abs(greatest))
        else:
            below = max(margin, values[FEWEST_PATIENTS - 1] - least)
            above = max(margin, greatest - values[-FEWEST_PATIENTS])
        low, high = _round_numbers(
            np.r_[least - below, greatest + above / 4], np.r_[least - below / 4, greatest + above]
        )
        high = min([high, *(code for code in MISSING_CODES if 0 < code > greatest)])
        code = max((code for code in MISSING_CODES if low <= code < least and code <= 0), default=None)
        if least == 0 or code is None:
            return Band(self.name, high=float(low) if least else 0.0), Band(self.name, float(high))
        return Band(self.name, high=code, closed="right"), Band(self.name, float(high))

    def cuts(self, shares: Floats) -> list[float]:
        """Round numbers that part the values near each of these quantiles."""
        last = len(self.sorted_values) - 1
        below, above = (
            self.sorted_values[(np.clip(shares + side, 0, 1) * last).astype(int)]
            for side in (-constants.CUT_TOLERANCE, constants.CUT_TOLERANCE)
        )
        after = self.distinct[np.minimum(np.searchsorted(self.distinct, below, "right"), len(self.distinct) - 1)]
        found = self.round_numbers(below, np.maximum(above, after))
        return np.unique(found[~np.isnan(found)]).tolist()  # type: ignore[no-any-return]

    def round_numbers(self, low: ArrayLike, high: ArrayLike) -> Floats:
        """A number of few digits above each `low` and at most its `high`, that gives no patient's value away. NaN where
        there is none. Every cut, knot and centre in a request comes from here."""
        lows, highs = np.broadcast_arrays(np.atleast_1d(low), high)
        return _round_numbers(lows, highs, self.gives_away)

    def number_near(self, number: float) -> float:
        """The nearest round number that gives no patient's value away."""
        distances = self.spread * NEARNESS
        found = self.round_numbers(number - distances, number + distances)
        return float(found[~np.isnan(found)][0])

    def cut_for(self, low: float, high: float) -> float:
        """A cut that stands for a model's own threshold, which parts `low` from `high`.

        A threshold is often a value of the training rows. So the cut is moved a little off it, without passing an
        internal value, to the side that leaves that value where the model has it.
        """
        after = int(np.searchsorted(self.distinct, high))
        below, above = np.r_[-np.inf, self.distinct, np.inf][after : after + 2]
        distances = self.spread * NEARNESS[NEARNESS < 0.2]
        rounding = max(high - low, 1e-6 * abs(high), 1e-6 * self.spread)
        value = next((own for own in (above, below) if abs(own - high) <= rounding), None)
        if value is None:
            value = _round_numbers(np.r_[high - rounding], np.r_[high + rounding])[0]
        elif self.gives_away(np.r_[value])[0]:  # A little off would still tell it.
            distances = np.minimum(above - below, distances[-2:])
        elif value == above:
            return float(value)
        if value >= high:
            found = self.round_numbers(np.maximum(value - distances, below), value - rounding)
        else:
            found = self.round_numbers(value + rounding, np.minimum(value + distances, above))
        # Among close values of the outermost patients no cut will do, and a row or two must change sides.
        return float(found[~np.isnan(found)][0]) if not np.isnan(found).all() else self.number_near(high)

    def gives_away(self, numbers: Floats) -> Bools:
        """Whether each is a value that only a few patients have, or is close to one of the outermost few. Zero is
        the first choice wherever it will do, so it tells nothing."""
        values, counts = self.sorted_values, self.count(numbers, 1e-5 * self.spread)
        inner = min(FEWEST_PATIENTS, len(values)) - 1
        is_outer = (numbers < values[inner]) | (numbers > values[-1 - inner])
        nearby = self.count(numbers, OUTER_DISTANCE * self.spread)
        is_close: Bools = (counts > 0) | (is_outer & (nearby > 0) & (nearby < FEWEST_PATIENTS))
        return np.where(numbers == 0, False, is_close & (counts < FEWEST_PATIENTS))

    def count(self, numbers: Floats, distance: float = 0.0) -> Indices:
        """How many values lie within `distance` of each number."""
        values = self.sorted_values
        return np.searchsorted(values, numbers + distance, "right") - np.searchsorted(values, numbers - distance)


def _round_numbers(low: Floats, high: Floats, is_barred: Callable[[Floats], Bools] | None = None) -> Floats:
    """Numbers of few digits, each above its `low`, at most its `high`, near their middle, and not barred."""
    found, open_places = np.full(len(low), np.nan), np.flatnonzero(low < high)
    start = -int(np.log10(np.abs(np.r_[low, high, 1e-200]).max())) - 2
    for digits, place in product(range(start, start + 30), (0.5, 0.3, 0.7)):
        if not len(open_places):
            break
        lows, highs, unit = low[open_places], high[open_places], 10.0 ** abs(digits)
        middle = lows + place * (highs - lows)
        numbers = np.floor(middle * unit + 0.5) / unit if digits > 0 else np.floor(middle / unit + 0.5) * unit
        fits = (lows < numbers) & (numbers <= highs)
        if is_barred and fits.any():
            fits &= ~is_barred(numbers)
        found[open_places[fits]] = numbers[fits]
        open_places = open_places[~fits]
    return found


def named_features(cohort: Cohort, names: Sequence[str]) -> list[Feature]:
    features = []
    for name in names:
        if name == cohort.outcome_name or name in cohort.predictions:
            raise DataError(f"{name!r} is the outcome or a prediction, and cannot be a feature too. Leave it out.")
        if cohort.follow_up and name == cohort.time_name:
            raise DataError(f"{name!r} is the outcome's follow-up time, and cannot be a feature too. Leave it out.")
        features.append(feature := Feature(cohort, cohort.find(name)))
        if feature.unusable:
            raise DataError(
                f"The feature {name!r} {feature.unusable}. Leave it out, or recode it as numbers or levels."
            )
    return sorted({feature.name: feature for feature in features}.values(), key=lambda feature: feature.name)


def default_features(cohort: Cohort) -> tuple[list[Feature], dict[str, str]]:
    """The columns that look like features, and the reason for leaving out each of the others.

    Predictions show which columns a model uses. Only without them does a name count, and then not on its own.
    """
    kept, left_out = [], {}
    for feature in (Feature(cohort, name) for name in sorted(cohort.names)):
        reason = feature.unusable
        if not reason and feature.is_serial_number:
            reason = LIKE_IDENTIFIER
        if not reason and feature.kind == "numeric" and not cohort.predictions:
            reason = _named_as_no_feature(feature)
        if reason:
            left_out[feature.name] = reason
        else:
            kept.append(feature)
    return kept, left_out


def _named_as_no_feature(feature: Feature) -> str | None:
    words, values = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", feature.name).casefold(), feature.sorted_values
    if feature.holds_whole_numbers:
        is_sparse = len(feature.distinct) > len(values) / FEWEST_PATIENTS
        return LIKE_IDENTIFIER if is_sparse and IDENTIFIER.search(words) else None
    like_risks, like_log_odds = values[0] >= 0 and values[-1] <= 1, -2 * LOGIT_LIMIT <= values[0] < 0
    return LIKE_PREDICTION if (like_risks or like_log_odds) and PREDICTION.search(feature.name.casefold()) else None


def as_log_odds(feature: Feature) -> Floats | None:
    """The log odds of a column that could hold probabilities."""
    if feature.kind != "numeric" or len(feature.sorted_values) < feature.cohort.size:
        return None
    inside = feature.sorted_values[0] >= 0 and feature.sorted_values[-1] <= 1
    return logit(feature.cohort.numbers(feature.name), LOGIT_LIMIT) if inside else None
