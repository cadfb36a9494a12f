"""The kinds of covariate that we build, under FeatureExtraction's numbers and names.

A covariate's id is `1000 * concept + analysis`. It does not say where its window ends, so windows travel with it.
"""

from dataclasses import dataclass
from typing import Literal

Lookback = Literal["any", "long", "medium", "short", "last"]  # FeatureExtraction's windows, such as "long term".
DEFAULT_FROM_DAYS: dict[Lookback, int] = {"long": -365, "medium": -180, "short": -30}
CHARLSON = 901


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
    grouped: bool = False


_AGE = "index_year - year_of_birth"
DEMOGRAPHICS = {
    1: Demographic("DemographicsGender", "gender = {concept}", "NULLIF(gender_concept_id, 0)"),
    2: Demographic("DemographicsAge", "age in years", value=_AGE),
    3: Demographic("DemographicsAgeGroup", "age group: {low:3} - {high:3}", f"FLOOR(({_AGE}) / 5.0)"),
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
    found = {}
    for first, table in {
        101: "condition_occurrence",
        301: "drug_exposure",
        501: "procedure_occurrence",
        601: "device_exposure",
        701: "measurement",
        801: "observation",
    }.items():
        for number, (suffix, lookback) in enumerate(windows, first):
            found[number] = Domain(table.title().replace("_", "") + suffix, table, lookback, starts=True)
    eras: list[tuple[str, Lookback]] = [*windows, ("Overlapping", "last"), *((f"Start{s}", t) for s, t in windows[1:])]
    for first, stem in {201: "Condition", 209: "ConditionGroup", 401: "Drug", 409: "DrugGroup"}.items():
        table = f"{stem.removesuffix('Group').lower()}_era"
        for number, (suffix, lookback) in enumerate(eras, first):
            found[number] = Domain(f"{stem}Era{suffix}", table, lookback, suffix.startswith("Start"), "Group" in stem)
    return found


DOMAINS = _domains()
NAMES = {number: kind.name for number, kind in (DEMOGRAPHICS | DOMAINS).items()} | {CHARLSON: "CharlsonIndex"}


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

    def label(self, key: int, concept: str) -> str:
        if self.id == CHARLSON:
            return "Charlson index - Romano adaptation"
        if self.id in DEMOGRAPHICS:
            return DEMOGRAPHICS[self.id].label.format(key=key, concept=concept, low=5 * key, high=5 * key + 4)
        domain = DOMAINS[self.id]
        group = f" group ({domain.name})" if domain.grouped else ""
        return f"{domain.table}{group} {_window(self.from_day, self.to_day)}: {concept}"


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
