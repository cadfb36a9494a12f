"""Small CDMs, written as each person's history in days from an index date."""

from datetime import date, timedelta
from pathlib import Path

import polars as pl

from elsewhere.database.omop.cdm import EVENTS

EXAMPLES = Path(__file__).parents[3] / "examples"
INDEX = date(2015, 6, 15)
DEPRESSION, MILD_DEPRESSION, SERTRALINE, ANTIDEPRESSANTS = 4152280, 1001, 739138, 21604686
PSYCHOSIS, EXCLUDED_PSYCHOSIS, UNDER_EXCLUDED, MANIA, DEMENTIA, UNDER_DEMENTIA = (
    436073,
    434900,
    1002,
    436665,
    374623,
    1003,
)
SEIZURE, FEBRILE_SEIZURE, DIARRHEA, INPATIENT, OUTPATIENT = 377091, 380533, 196523, 9201, 9202
ASTHMA, AIRWAYS, VAGUE, DIABETES, FINDING = 317009, 1004, 1005, 201820, 441840

ATLAS_READS = ("visit_occurrence_id", "days_supply", "quantity", "refills", "drug_source_concept_id")
CONCEPTS = {
    ASTHMA: ("Asthma", "Condition", "SNOMED", "Clinical Finding", "S", "195967001"),
    AIRWAYS: ("Airway disease", "Condition", "SNOMED", "Clinical Finding", "S", "1"),
    VAGUE: ("Disorder of chest", "Condition", "SNOMED", "Clinical Finding", "S", "2"),
    DEPRESSION: ("Major depressive disorder", "Condition", "SNOMED", "Clinical Finding", "S", "370143000"),
    MILD_DEPRESSION: ("Mild depression", "Condition", "SNOMED", "Clinical Finding", "S", "3"),
    DIABETES: ("Diabetes mellitus", "Condition", "SNOMED", "Clinical Finding", "S", "73211009"),
    SERTRALINE: ("sertraline", "Drug", "RxNorm", "Ingredient", "S", "36437"),
    ANTIDEPRESSANTS: ("ANTIDEPRESSANTS", "Drug", "ATC", "ATC 3rd", "C", "N06A"),
    8527: ("White", "Race", "Race", "Race", "S", "5"),
}
BELOW = {
    DEPRESSION: [MILD_DEPRESSION],
    ANTIDEPRESSANTS: [SERTRALINE],
    PSYCHOSIS: [EXCLUDED_PSYCHOSIS, UNDER_EXCLUDED],
    EXCLUDED_PSYCHOSIS: [UNDER_EXCLUDED],
    DEMENTIA: [UNDER_DEMENTIA],
    SEIZURE: [FEBRILE_SEIZURE],
    AIRWAYS: [ASTHMA],
    VAGUE: [ASTHMA],
    FINDING: [ASTHMA, AIRWAYS, VAGUE],
}


def day(offset):
    return INDEX + timedelta(offset)


def event(table):
    return lambda concept, start, end=None: (table, concept, start, start if end is None else end)


condition, drug, visit, era, drug_era = map(
    event, ("condition_occurrence", "drug_exposure", "visit_occurrence", "condition_era", "drug_era")
)
TREATED = (condition(DEPRESSION, 0), drug(SERTRALINE, 0))


def person(*events, observed=((-1000, 1000),), born=1970, sex=8532):
    return events, observed, born, sex


def cdm(people):
    """The tables for `people`, whose ids are their places in the list."""
    tables = {}
    for table in ("condition_occurrence", "drug_exposure", "visit_occurrence", "condition_era", "drug_era"):
        rows = [
            (at, c, day(a), day(b)) for at, (events, *_) in enumerate(people) for t, c, a, b in events if t == table
        ]
        schema = dict(zip(("person_id", *EVENTS[table]), (pl.Int64, pl.Int32, pl.Date, pl.Date), strict=True))
        tables[table] = pl.DataFrame(rows, schema, orient="row").with_columns(
            pl.int_range(pl.len()).alias(f"{table}_id")
        )
    for table in ("condition_occurrence", "drug_exposure"):
        tables[table] = tables[table].with_columns(**dict.fromkeys(ATLAS_READS, 0))
    periods = [(at, day(start), day(end)) for at, (_, observed, *_) in enumerate(people) for start, end in observed]
    pairs = [(above, below, 3) for above, listed in BELOW.items() for below in listed]
    listed = {
        "person": (
            "person_id year_of_birth gender_concept_id race_concept_id",
            [(at, born, sex, 8527) for at, (_, _, born, sex) in enumerate(people)],
        ),
        "observation_period": ("person_id observation_period_start_date observation_period_end_date", periods),
        "concept": (
            "concept_id concept_name domain_id vocabulary_id concept_class_id standard_concept concept_code",
            [(concept, *details) for concept, details in CONCEPTS.items()],
        ),
        "concept_relationship": ("concept_id_1 concept_id_2 relationship_id", [(ASTHMA, ASTHMA, "Maps to")]),
        "concept_ancestor": (
            "ancestor_concept_id descendant_concept_id min_levels_of_separation",
            pairs + [(concept, concept, 0) for concept in CONCEPTS],
        ),
    }
    tables |= {name: pl.DataFrame(rows, columns.split(), orient="row") for name, (columns, rows) in listed.items()}
    tables["concept"] = tables["concept"].with_columns(invalid_reason=pl.lit(None, pl.String))
    return tables


def extended(tables, table, columns, rows):
    """`tables` with more rows in one of them, which may be new."""
    added = pl.DataFrame(rows, columns.split(), orient="row")
    return tables | {table: pl.concat([tables.get(table, added.clear()), added], how="diagonal_relaxed")}


def outcomes_of(folder):
    """For each person in an extract, the outcome."""
    rows = pl.read_parquet(folder / "patients.parquet").join(pl.read_parquet(folder / "cohort.parquet"), on="row")
    return dict(rows.select("person_id", "y").rows())


def features_of(folder):
    """For each person in an extract, the covariates."""
    lines = pl.read_parquet(folder / "features.parquet").join(pl.read_parquet(folder / "patients.parquet"), on="row")
    assert not lines.select("row", "feature").is_duplicated().any()
    found = {}
    for who, feature, value in lines.select("person_id", "feature", "value").rows():
        found.setdefault(who, {})[int(feature)] = value
    return found


def study_file(folder, more="", *, population="", index=f'table = "condition_occurrence"\nconcepts = [{DEPRESSION}]'):
    (folder / "study.toml").write_text(f"""
        version = 1
        name = "A test"
        outcomes = ["diarrhea"]
        [population]
        index = "entry"
        {population}
        [cohorts.entry]
        {index}
        [cohorts.diarrhea]
        table = "condition_occurrence"
        concepts = [{DIARRHEA}]
        [features.all]
        {more or "analyses = [1, 3]"}""")
    return folder / "study.toml"
