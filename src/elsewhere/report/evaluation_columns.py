"""Which columns an evaluation's Table 1 describes, and by what terms. Nobody has chosen them for a request, so a
column is left out wherever there is doubt that it is a characteristic of the patients."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from elsewhere import constants
from elsewhere.data.cohort import Cohort
from elsewhere.errors import DataError
from elsewhere.requests.features import FEWEST_PATIENTS, IDENTIFIER, PREDICTION, Feature, as_log_odds, named_features
from elsewhere.requests.surrogates.learning import log_odds_of
from elsewhere.summaries.terms import Flag, Level, Missing, Square, Term, Value

MOST_COLUMNS, MOST_LEVELS = 40, 12
ROUNDED_RISKS = 101  # As many values as a fraction with two decimals can have, such as an ejection fraction.
LEAST_NAMED = 0.5  # Text is free text if its common values are less than this share of it.
PERSONAL = re.compile(r"(^|[\W_])(date|datetime|timestamp|dob|dod|(first|last|sur)?name|zip|postcode|phone)($|[\W_])")
RISK = re.compile(r"(^|[\W_])risk($|[\W_\d])")
MONTH = re.compile(r"\d{4}[-/.]\d\d?|\d\d?[-/.]\d{4}")
DAYS_AS_NUMBERS = (1800_01_01, 2200_01_01)


@dataclass(frozen=True)
class Characteristics:
    """The columns to describe, those that were passed over, and how many were not looked at for lack of room."""

    features: Sequence[Feature]
    left_out: Sequence[str] = ()
    beyond_room: int = 0


def characteristics(cohort: Cohort, names: Sequence[str] | None, barred: Collection[str]) -> Characteristics:
    """Those that are named or else, in the rows' order and those with labels first, all that seem to be any."""
    if names is not None:
        usable = {feature.name: feature for feature in named_features(cohort, names)}
        asked = list(dict.fromkeys(map(cohort.find, names)))
        return Characteristics([usable[n] for n in asked if n not in barred], [n for n in asked if n in barred])
    features, left_out = list[Feature](), list[str]()
    for name in sorted(cohort.names, key=lambda name: name not in cohort.labels_of):
        if len(features) == MOST_COLUMNS:
            break
        feature = Feature(cohort, name)
        if name not in barred and _is_characteristic(feature):
            features.append(feature)
        else:
            left_out.append(name)
    return Characteristics(features, left_out, len(cohort.names) - len(features) - len(left_out))


def terms_of(feature: Feature, min_cell: int) -> list[Term]:
    """A flag's share, a measurement's mean and spread, or the commonest levels' shares; and the share missing."""
    name, cohort = feature.name, feature.cohort
    terms: list[Term]
    if feature.kind == "binary":
        terms = [Flag(name)]
    elif feature.is_continuous:
        terms = [Value(name), Square(name, feature.centre)]
    else:
        fewest = max(min_cell, FEWEST_PATIENTS)  # The name of a rarer level could be one patient's own text.
        levels = [level for level, count in feature.level_counts.items() if count >= fewest][:MOST_LEVELS]
        terms = [Level(name, level) for level in sorted(levels, key=float if feature.kind == "numeric" else str.lower)]
    has_gaps = (
        cohort.labels(name).has_nulls() if feature.kind == "categorical" else np.isnan(cohort.numbers(name)).any()
    )
    return [*terms, Missing(name)] if has_gaps and terms else terms


def _is_characteristic(feature: Feature) -> bool:
    try:
        if feature.unusable:
            return False
    except DataError:  # A column that the evaluation did not need may hold anything.
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", feature.name).casefold()
    if feature.kind == "binary":
        return not PREDICTION.search(words)
    if IDENTIFIER.search(words) or PERSONAL.search(words):
        return False
    if feature.kind == "categorical":
        counts, levels = feature.level_counts, feature.levels
        is_free_text = sum(counts[level] for level in levels[:MOST_LEVELS]) < LEAST_NAMED * sum(counts.values())
        return not (is_free_text or all(map(MONTH.fullmatch, levels)) or PREDICTION.search(words))
    values = feature.sorted_values
    is_date = DAYS_AS_NUMBERS[0] <= values[0] and values[-1] <= DAYS_AS_NUMBERS[1]
    return not (is_date or feature.is_serial_number or _is_prediction(feature, words))


def _is_prediction(feature: Feature, words: str) -> bool:
    """That of a model which is not being evaluated."""
    if PREDICTION.search(words) or (RISK.search(words) and not feature.holds_whole_numbers):
        return True
    if not feature.is_continuous or (log_odds := as_log_odds(feature)) is None:
        return False
    if len(feature.distinct) > ROUNDED_RISKS:
        return True
    others = (log_odds_of(feature.cohort, model) for model in feature.cohort.predictions)
    with np.errstate(invalid="ignore", divide="ignore"):  # A model may be constant.
        return any(np.corrcoef(log_odds, other)[0, 1] > constants.LIKE_PROBABILITIES for other in others)
