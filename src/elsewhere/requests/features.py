"""Which columns can be asked about, and the terms that describe each."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.data.cohort import Cohort
from elsewhere.errors import DataError
from elsewhere.summaries.disclosure import DEFAULT_MIN_CELL
from elsewhere.summaries.terms import LOGIT_LIMIT, Band, Flag, Level, Square, Term, Value
from elsewhere.weighting.logistic import logit

MAX_LEVELS = 200  # Text with more different values than this is free text.
MANY_COLUMNS = 100  # Among more columns than this, an empty or constant one is only a rare code.
IDENTIFIER = re.compile(
    r"(^|[\W_])(id|uid|uuid|key|mrn|nhs|ssn)$|^id[\W_]|^(patient|person|subject|record|row|case|pat|subj|usubj)"
    r"[\W_]?(id|no|nr|num|number)?$|^(index|unnamed.*|)$"
)
PREDICTION = re.compile(
    r"^(p|lp|y_?hat|p_?hat|logit)($|[\W_\d])|(^|[\W_])(pred(icted|iction)?s?|prob(a|ability)?)($|[\W_\d])"
)


def short_number(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`."""
    if low < 0 <= high:
        return 0.0
    start = -int(np.floor(np.log10(max(abs(low), abs(high))))) - 1
    rounded = (round(float(low + high) / 2, digits) for digits in range(start, start + 17))
    return next((number for number in rounded if low < number <= high), float(high))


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
        return self.sorted_values[np.diff(self.sorted_values, prepend=-np.inf) > 0]

    @cached_property
    def level_counts(self) -> dict[str, int]:
        """A text column's levels, the commonest first, each in its commonest spelling."""
        labels = self.cohort.labels(self.name).rename("label").drop_nulls()
        counts = labels.value_counts().sort("count", "label", descending=[True, False])
        spellings, found = dict[str, str](), Counter[str]()
        for label, count in counts.head(4 * MAX_LEVELS).iter_rows():
            found[spellings.setdefault(label.lower(), label)] += count
        return dict(found.most_common())

    @property
    def levels(self) -> list[str]:
        """Those that a request may name. A rarer one could be one patient's own text."""
        return [level for level, count in self.level_counts.items() if count >= DEFAULT_MIN_CELL]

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
    def is_identifier(self) -> bool:
        if self.kind == "binary":
            return False
        if IDENTIFIER.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", self.name).casefold()):
            return True
        if self.kind != "numeric" or len(self.sorted_values) < constants.IDENTIFIER_ROWS:
            return False
        return len(self.distinct) > constants.IDENTIFIER_SHARE * len(self.sorted_values) and self.holds_whole_numbers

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
        if len(self.distinct) <= constants.FEW_VALUES:
            steps = [Band(self.name, short_number(*pair)) for pair in pairwise(self.distinct)]
            return [*steps, *self.beyond_range()]
        mean, deviation = self.sorted_values.mean(), self.sorted_values.std()
        centre = short_number(mean - deviation / 4, mean + deviation / 4)
        return [Value(self.name), Square(self.name, centre), *self.beyond_range()]

    def beyond_range(self) -> Iterator[Term]:
        """The shares of people beyond the internal range, whom a mean and a variance would not reveal. The limits are
        round numbers a little outside it, so they are no patient's values."""
        least, greatest = self.sorted_values[0], self.sorted_values[-1]
        gaps = np.diff(self.distinct)
        margin = max(self.sorted_values.std() / 8, gaps.min() / 2 if len(gaps) else abs(least) / 100 or 0.5)
        if least != 0:
            yield Band(self.name, high=short_number(least - margin, least - margin / 4))
        yield Band(self.name, low=short_number(greatest + margin / 4, greatest + margin))

    def cuts(self, shares: Floats) -> list[float]:
        """Round numbers that part the values near each of these quantiles."""
        last = len(self.sorted_values) - 1
        below, above = (
            self.sorted_values[(np.clip(shares + side, 0, 1) * last).astype(int)]
            for side in (-constants.CUT_TOLERANCE, constants.CUT_TOLERANCE)
        )
        after = self.distinct[np.minimum(np.searchsorted(self.distinct, below, "right"), len(self.distinct) - 1)]
        return sorted(
            {short_number(low, high) for low, high in zip(below, np.maximum(above, after), strict=True) if low < high}
        )


def named_features(cohort: Cohort, names: Sequence[str]) -> list[Feature]:
    features = []
    for name in names:
        if name == cohort.outcome_name or name in cohort.predictions:
            raise DataError(f"{name!r} is the outcome or a prediction, and cannot be a feature too. Leave it out.")
        features.append(feature := Feature(cohort, cohort.find(name)))
        if feature.unusable:
            raise DataError(
                f"The feature {name!r} {feature.unusable}. Leave it out, or recode it as numbers or levels."
            )
    return sorted({feature.name: feature for feature in features}.values(), key=lambda feature: feature.name)


def default_features(cohort: Cohort) -> tuple[list[Feature], dict[str, str]]:
    """The columns that look like features, and the reason for leaving out each of the others."""
    kept, left_out = [], {}
    for feature in (Feature(cohort, name) for name in sorted(cohort.names)):
        reason = "looks like an identifier" if feature.is_identifier else feature.unusable
        if not reason and feature.kind == "numeric" and PREDICTION.search(feature.name.casefold()):
            reason = "looks like a prediction" if _could_be_prediction(feature) else None
        if reason:
            left_out[feature.name] = reason
        else:
            kept.append(feature)
    return kept, left_out


def _could_be_prediction(feature: Feature) -> bool:
    return not feature.holds_whole_numbers and np.abs(feature.distinct).max() <= 2 * LOGIT_LIMIT


def as_log_odds(feature: Feature) -> Floats | None:
    """The log odds of a column that could hold probabilities."""
    if feature.kind != "numeric" or len(feature.sorted_values) < feature.cohort.size:
        return None
    inside = feature.sorted_values[0] >= 0 and feature.sorted_values[-1] <= 1
    return logit(feature.cohort.numbers(feature.name), LOGIT_LIMIT) if inside else None
