"""The kinds of covariate that we build, under FeatureExtraction's numbers and names.

A covariate's id is `1000 * key + analysis`, where the key is mostly a concept. The id does not say where its window
ends, so windows travel with it.
"""

from dataclasses import dataclass
from typing import Literal

from elsewhere.database.omop.scores import AGE, SCORES

Lookback = Literal["any", "long", "medium", "short", "last"]  # FeatureExtraction's windows, such as "long term".
DEFAULT_FROM_DAYS: dict[Lookback, int] = {"long": -365, "medium": -180, "short": -30}
# What tells an analysis's covariates apart: a record's concept, a group above it, the concept with the place of its
# value in the normal range, or the pair of its concept and the concept of its value.
Keyed = Literal["concept", "group", "range", "pair"]
RANGES = {1: "below", 2: "within", 3: "above"}  # The last digit of a key of that kind.
# A pair's key is two multiplicative hashes side by side: the top 20 of 32 bits for its concept, and 22 for its value.
_MULTIPLIER, _CONCEPT_BITS, _VALUE_BITS = 2654435769, 20, 22


def pair_key(concept: int, value: int) -> int:
    """As on the engines whose division of whole numbers rounds down. FeatureExtraction's key differs on the others."""

    def hashed(number: int, bits: int) -> int:
        return (number * _MULTIPLIER >> (32 - bits)) % (1 << bits)

    return (hashed(concept, _CONCEPT_BITS) << _VALUE_BITS) + hashed(value, _VALUE_BITS)


def pair_key_sql(concept: str, value: str) -> str:
    def hashed(column: str, bits: int) -> str:
        return f"(((CAST({column} AS BIGINT) * {_MULTIPLIER}) >> {32 - bits}) % {2**bits})"

    return f"{hashed(concept, _CONCEPT_BITS)} * {2**_VALUE_BITS} + {hashed(value, _VALUE_BITS)}"


@dataclass(frozen=True)
class Demographic:
    """`key` is SQL for the id's first part. A number has a `value`, and the key 1."""

    name: str
    label: str
    key: str = "1"
    value: str | None = None
    concept_class: str | None = None


@dataclass(frozen=True)
class Domain:
    """Whether a patient has a record that overlaps the window or, if `starts`, begins in it."""

    name: str
    table: str
    lookback: Lookback
    starts: bool
    keyed: Keyed


DEMOGRAPHICS = {
    1: Demographic("DemographicsGender", "gender = {concept}", "NULLIF(gender_concept_id, 0)"),
    2: Demographic("DemographicsAge", "age in years", value=AGE),
    3: Demographic("DemographicsAgeGroup", "age group: {low:3} - {high:3}", f"FLOOR(({AGE}) / 5.0)"),
    4: Demographic("DemographicsRace", "race = {concept}", "race_concept_id", concept_class="race"),
    5: Demographic("DemographicsEthnicity", "ethnicity = {concept}", "ethnicity_concept_id", concept_class="ethnicity"),
    6: Demographic("DemographicsIndexYear", "index year: {key}", "index_year"),
    7: Demographic("DemographicsIndexMonth", "index month: {key}", "index_month"),
    8: Demographic("DemographicsPriorObservationTime", "observation time (days) prior to index", value="days_before"),
    11: Demographic("DemographicsIndexYearMonth", "index year and month: {key}", "index_year * 100 + index_month"),
}


def _domains() -> dict[int, Domain]:
    windows: list[tuple[str, Lookback]] = [
        ("AnyTimePrior", "any"),
        ("LongTerm", "long"),
        ("MediumTerm", "medium"),
        ("ShortTerm", "short"),
    ]
    records: dict[int, tuple[str, str, Keyed]] = {
        101: ("ConditionOccurrence", "condition_occurrence", "concept"),
        301: ("DrugExposure", "drug_exposure", "concept"),
        501: ("ProcedureOccurrence", "procedure_occurrence", "concept"),
        601: ("DeviceExposure", "device_exposure", "concept"),
        701: ("Measurement", "measurement", "concept"),
        709: ("MeasurementRangeGroup", "measurement", "range"),
        713: ("MeasurementValueAsConcept", "measurement", "pair"),
        801: ("Observation", "observation", "concept"),
        805: ("ObservationValueAsConcept", "observation", "pair"),
    }
    found = {}
    for first, (stem, table, keyed) in records.items():
        for number, (suffix, lookback) in enumerate(windows, first):
            found[number] = Domain(stem + suffix, table, lookback, starts=True, keyed=keyed)
    eras: list[tuple[str, Lookback]] = [*windows, ("Overlapping", "last"), *((f"Start{s}", t) for s, t in windows[1:])]
    for first, stem in {201: "Condition", 209: "ConditionGroup", 401: "Drug", 409: "DrugGroup"}.items():
        table = f"{stem.removesuffix('Group').lower()}_era"
        keyed = "group" if "Group" in stem else "concept"
        for number, (suffix, lookback) in enumerate(eras, first):
            found[number] = Domain(f"{stem}Era{suffix}", table, lookback, suffix.startswith("Start"), keyed)
    return found


DOMAINS = _domains()
NAMES = {number: kind.name for number, kind in (DEMOGRAPHICS | DOMAINS | SCORES).items()}


@dataclass(frozen=True)
class Analysis:
    """Days count from the index, both ends included. `from_day` is None for any time before."""

    id: int
    from_day: int | None = None
    to_day: int | None = None

    @classmethod
    def over(cls, number: int, from_days: dict[Lookback, int], to_day: int) -> "Analysis":
        if number in DEMOGRAPHICS:
            return cls(number)
        lookback = DOMAINS[number].lookback if number in DOMAINS else "any"
        return cls(number, to_day if lookback == "last" else from_days.get(lookback), to_day)

    @property
    def is_binary(self) -> bool:
        return self.id in DOMAINS or (self.id in DEMOGRAPHICS and DEMOGRAPHICS[self.id].value is None)

    @property
    def keyed(self) -> Keyed | None:
        return DOMAINS[self.id].keyed if self.id in DOMAINS else None

    def label(self, key: int, concept: str) -> str:
        """`concept` is the name of the key's concept, or the two names of its pair."""
        if self.id in SCORES:
            return SCORES[self.id].label
        if self.id in DEMOGRAPHICS:
            return DEMOGRAPHICS[self.id].label.format(key=key, concept=concept, low=5 * key, high=5 * key + 4)
        domain, kind = DOMAINS[self.id], ""
        if domain.keyed == "group":
            kind = f" group ({domain.name})"
        elif domain.keyed == "range":
            kind = f" {RANGES[key % 10]} normal range{' during' if self.from_day is None else ''}"
        return f"{domain.table}{kind} {_window(self.from_day, self.to_day)}: {concept}"


@dataclass(frozen=True)
class CohortFeature:
    """Whether a patient was in the study's cohort of the name `cohort` on some day of the window."""

    id: int
    cohort: str
    from_day: int | None = None
    to_day: int = -1

    def label(self) -> str:
        return f"Cohort_covariate {_window(self.from_day, self.to_day)}: {self.cohort}"


def _window(from_day: int | None, to_day: int | None) -> str:
    start = "any time prior" if from_day is None else f"during day {from_day}"
    return f"{start} through {to_day} days relative to index"


@dataclass(frozen=True)
class Features:
    """The covariates to build, by analysis id and by covariate id."""

    analyses: dict[int, Analysis]
    cohorts: dict[int, CohortFeature]

    def source_of(self, covariate: int) -> Analysis | CohortFeature | None:
        return self.cohorts.get(covariate) or self.analyses.get(covariate % 1000)

    @property
    def sources(self) -> list[Analysis | CohortFeature]:
        return [*self.analyses.values(), *self.cohorts.values()]
