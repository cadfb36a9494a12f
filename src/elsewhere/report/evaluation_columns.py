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
from elsewhere.weighting.sampling import evenly

MOST_COLUMNS, MOST_LEVELS = 40, 12
JUDGED_ROWS = 50_000  # What a column holds is judged from so many rows. Its figures are of them all.
ROUNDED_RISKS = 101  # As many values as a fraction with two decimals can have, such as an ejection fraction.
LEAST_NAMED = 0.5  # Text is free text if its common values are less than this share of it.
PERSONAL = re.compile(r"(^|[\W_])(date|datetime|timestamp|dob|dod|(first|last|sur)?name|zip|postcode|phone)($|[\W_])")
RISK = re.compile(r"(^|[\W_])risk($|[\W_\d])")
MONTH = re.compile(r"\d{4}[-/.]\d\d?|\d\d?[-/.]\d{4}")
DAYS_AS_NUMBERS = (1800_01_01, 2200_01_01)


@dataclass(frozen=True)
class Characteristics:
    """The `terms` of the table's rows, the columns that were passed over, and how many more there was no room for."""

    terms: Sequence[Term]
    omits_levels: bool
    left_out: Sequence[str]
    beyond_room: int


def characteristics(
    cohort: Cohort, names: Sequence[str] | None, barred: Collection[str], min_cell: int
) -> Characteristics:
    """Of the columns that are named or else, in their order and those with labels first, of all that seem to be any."""
    sample = cohort if cohort.size <= JUDGED_ROWS else cohort.take(evenly(np.arange(cohort.size), JUDGED_ROWS))
    if names is None:
        candidates = sorted(cohort.names, key=lambda name: name not in cohort.labels_of)
    else:
        named_features(cohort, names)  # It refuses one that cannot be described, and says why.
        candidates = list(dict.fromkeys(map(cohort.find, names)))
    chosen, left_out = list[Feature](), list[str]()
    for feature in (Feature(sample, name) for name in candidates):
        if names is None and len(chosen) == MOST_COLUMNS:
            break
        if feature.name not in barred and (names is not None or _is_characteristic(feature)):
            chosen.append(feature)
        else:
            left_out.append(feature.name)
    terms, omits_levels = list[Term](), False
    for feature in chosen:
        if feature.kind == "binary":
            terms.append(Flag(feature.name))
        elif feature.is_continuous:
            terms += Value(feature.name), Square(feature.name, feature.centre)
        else:
            whole = Feature(cohort, feature.name)
            terms += (levels := _levels(whole, min_cell))
            omits_levels |= len(levels) < len(whole.level_counts)
        if _has_gaps(cohort, feature.name):
            terms.append(Missing(feature.name))
    return Characteristics(terms, omits_levels, left_out, len(candidates) - len(chosen) - len(left_out))


def _levels(feature: Feature, min_cell: int) -> list[Term]:
    """The commonest. The name of a rare one could be one patient's own text."""
    common = [level for level, count in feature.level_counts.items() if count >= max(min_cell, FEWEST_PATIENTS)]
    in_order = sorted(common[:MOST_LEVELS], key=float if feature.kind == "numeric" else str.lower)
    return [Level(feature.name, level) for level in in_order]


def _has_gaps(cohort: Cohort, name: str) -> bool:
    if cohort.kind(name) == "categorical":
        return cohort.labels(name).has_nulls()
    return bool(np.isnan(cohort.numbers(name)).any())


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
