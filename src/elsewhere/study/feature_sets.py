"""Which of the user's columns the models learn from."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from elsewhere.data import extract
from elsewhere.data.cohort import Cohort
from elsewhere.data.spellings import fold
from elsewhere.errors import DataError, abridged
from elsewhere.findings import Finding
from elsewhere.findings.study import FEATURES, LEFT_OUT
from elsewhere.requests.features import Feature, default_features, named_features
from elsewhere.study.settings import FeatureSet, Settings

SPLIT_NAME = re.compile(r"(is[\W_])?(role|split|fold|partition|subset|set|train(ing)?|test|holdout|validation)")
SPLIT_LEVEL = re.compile(r"(train(ing)?|test(ing)?|val(id(ation)?)?|dev(elopment)?|derivation|hold-?out|(in|ex)ternal)")
SCORE_NAME = re.compile(r"risk|score|model")
DEMOGRAPHIC = re.compile(r"(age|sex|gender)([\W_].*|\d.*|group|band)?|(is[\W_])?(fe)?male")
# The last three digits of an OMOP covariate's id name its analysis: sex, age group and phenotypes.
SET_ANALYSES: dict[FeatureSet, tuple[int, ...]] = {"small": (1, 3), "medium": (1, 3, 765)}
MOST_LISTED = 30


def choose_features(
    cohorts: Mapping[str, Cohort], outcomes: Sequence[str], settings: Settings, findings: list[Finding]
) -> dict[FeatureSet, tuple[str, ...]]:
    """The large set, and the small and medium ones where they are named or can be told. `cohorts` are by source."""
    largest = max(cohorts.values(), key=lambda cohort: cohort.size)
    barred = {fold(name) for name in (*outcomes, *settings.exclude)}
    for name in settings.exclude:
        if not any(name in cohort for cohort in cohorts.values()):
            largest.find(name)
    sets: dict[FeatureSet, tuple[str, ...]] = {}
    for size, names in settings.features.items():
        if clash := [name for name in names if fold(name) in barred]:
            raise DataError(f"{clash[0]!r} is an outcome or is excluded, so it cannot be among the {size} features.")
        sets[size] = tuple(feature.name for feature in named_features(largest, names))
    if "large" not in sets:
        sets["large"] = _usable(largest, cohorts, barred, findings)
    for size, names in _usual_sets(largest, sets["large"]).items():
        if size not in settings.features and names:
            sets[size] = names
    for name in dict.fromkeys(name for names in sets.values() for name in names):
        _check_alike(name, cohorts)
    for size, names in sorted(sets.items(), key=lambda item: len(item[1])):
        findings.append(FEATURES(size=size, count=len(names), columns=abridged(names, MOST_LISTED, ".")))
    return sets


def _usable(
    largest: Cohort, cohorts: Mapping[str, Cohort], barred: set[str], findings: list[Finding]
) -> tuple[str, ...]:
    for name in largest.names:
        if fold(name) in barred:
            largest = largest.without(name)
    features, left_out = default_features(largest)
    for feature in features:
        if not all(feature.name in cohort for cohort in cohorts.values()):
            left_out[feature.name] = "is not in every source"
        elif _is_split(feature):
            left_out[feature.name] = "looks like a split into training and test rows"
        elif _is_prediction(feature):
            left_out[feature.name] = "looks like a prediction"
    for reason in dict.fromkeys(left_out.values()):
        names = [name for name, why in left_out.items() if why == reason]
        findings.append(LEFT_OUT(reason=reason, columns=abridged(names, MOST_LISTED)))
    if not (kept := tuple(feature.name for feature in features if feature.name not in left_out)):
        raise DataError("The sources share no column that can be a feature. Give the same columns in each.")
    return kept


def _is_split(feature: Feature) -> bool:
    levels = feature.levels if feature.kind == "categorical" else []
    return bool(
        SPLIT_NAME.fullmatch(fold(feature.name)) or (levels and all(SPLIT_LEVEL.fullmatch(fold(x)) for x in levels))
    )


def _is_prediction(feature: Feature) -> bool:
    """Probabilities that are named like a model's, or that rise with the outcome and lie near its rate."""
    if feature.kind != "numeric" or feature.sorted_values[0] < 0 or feature.sorted_values[-1] > 1:
        return False
    values, cases = np.nan_to_num(feature.cohort.numbers(feature.name)), feature.cohort.outcome
    mean, rate = values.mean(), cases.mean()
    return bool(SCORE_NAME.search(fold(feature.name)) or (rate / 3 < mean < 3 * rate and values[cases].mean() > mean))


def _usual_sets(cohort: Cohort, large: Sequence[str]) -> dict[FeatureSet, tuple[str, ...]]:
    """Age and sex, and in an OMOP extract the phenotypes too, where that leaves something for the next set to add."""
    analysis = {name: int(name) % extract.ANALYSES for name in large if name in cohort.labels_of and name.isdecimal()}
    if analysis:
        small, medium = (tuple(name for name in analysis if analysis[name] in ids) for ids in SET_ANALYSES.values())
    else:
        small = medium = tuple(name for name in large if DEMOGRAPHIC.fullmatch(fold(name)))
    return {
        "small": small if len(small) < len(large) else (),
        "medium": medium if len(small) < len(medium) < len(large) else (),
    }


def _check_alike(name: str, cohorts: Mapping[str, Cohort]) -> None:
    kinds = {cohort.kind(name).replace("binary", "numeric"): source for source, cohort in cohorts.items()}
    if len(kinds) > 1:
        found = " and ".join(f"{kind} in {source}" for kind, source in kinds.items())
        raise DataError(f"The column {name!r} is {found}. Code it the same way everywhere, or exclude it.")
