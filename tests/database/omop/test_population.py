"""The paper's cohort rules at their boundaries."""

import polars as pl
import pytest

import elsewhere as ew
from elsewhere.database import extract
from tests.database.omop import handmade as h
from tests.database.omop.handmade import TREATED, condition, drug, person, visit

OUT = None
DEPRESSED = condition(h.DEPRESSION, 0)
# For each person, whether they are a case of diarrhea and of seizure, or OUT of that population.
PEOPLE = {
    "no event": (person(*TREATED), 0, 0),
    "outcome before the index": (person(*TREATED, condition(h.DIARRHEA, -900), condition(h.DIARRHEA, 5)), OUT, 0),
    "outcome on day 0": (person(*TREATED, condition(h.DIARRHEA, 0)), OUT, 0),
    "outcome on day 1": (person(*TREATED, condition(h.DIARRHEA, 1)), 1, 0),
    "outcome on day 365": (person(*TREATED, condition(h.DIARRHEA, 365)), 1, 0),
    "outcome on day 366": (person(*TREATED, condition(h.DIARRHEA, 366)), 0, 0),
    "outcome twice": (person(*TREATED, condition(h.DIARRHEA, 9), condition(h.DIARRHEA, 9)), 1, 0),
    "outcome on the last day observed": (person(*TREATED, condition(h.DIARRHEA, 40), observed=[(-400, 40)]), 1, 0),
    "outcome after being lost": (person(*TREATED, condition(h.DIARRHEA, 41), observed=[(-400, 40), (41, 99)]), 0, 0),
    "365 days before": (person(*TREATED, observed=[(-365, 30)]), 0, 0),
    "364 days before": (person(*TREATED, observed=[(-364, 400)]), OUT, OUT),
    "29 days after": (person(*TREATED, observed=[(-400, 29)]), OUT, OUT),
    "between periods": (person(*TREATED, observed=[(-900, -1), (1, 900)]), OUT, OUT),
    "overlapping periods": (person(*TREATED, observed=[(-900, 50), (-400, 900)]), 0, 0),
    "an earlier first depression": (person(*TREATED, condition(h.MILD_DEPRESSION, -800)), OUT, OUT),
    "a descendant of depression": (person(condition(h.MILD_DEPRESSION, 0), drug(h.SERTRALINE, 0)), 0, 0),
    "treated on day -31": (person(DEPRESSED, drug(h.SERTRALINE, -31, 10)), OUT, OUT),
    "treated on day -30": (person(DEPRESSED, drug(h.SERTRALINE, -30)), 0, 0),
    "treated on day 30": (person(DEPRESSED, drug(h.SERTRALINE, 30)), 0, 0),
    "treated on day 31": (person(DEPRESSED, drug(h.SERTRALINE, 31)), OUT, OUT),
    "psychosis on day -1": (person(*TREATED, condition(h.PSYCHOSIS, -1)), OUT, OUT),
    "psychosis on day 0": (person(*TREATED, condition(h.PSYCHOSIS, 0)), 0, 0),
    "an excluded descendant": (person(*TREATED, condition(h.UNDER_EXCLUDED, -5)), 0, 0),
    "mania": (person(*TREATED, condition(h.MANIA, -999)), OUT, OUT),
    "dementia": (person(*TREATED, condition(h.DEMENTIA, -5)), OUT, OUT),
    "a descendant that is not asked for": (person(*TREATED, condition(h.UNDER_DEMENTIA, -5)), 0, 0),
    "seizure without a visit": (person(*TREATED, condition(h.SEIZURE, 50)), 0, 0),
    "seizure as an outpatient": (person(*TREATED, condition(h.SEIZURE, 50), visit(h.OUTPATIENT, 50)), 0, 0),
    "seizure on admission": (person(*TREATED, condition(h.SEIZURE, 50), visit(h.INPATIENT, 50, 55)), 0, 1),
    "seizure on discharge": (person(*TREATED, condition(h.SEIZURE, 55), visit(h.INPATIENT, 50, 55)), 0, 1),
    "seizure before admission": (person(*TREATED, condition(h.SEIZURE, 49), visit(h.INPATIENT, 50, 55)), 0, 0),
    "seizure after discharge": (person(*TREATED, condition(h.SEIZURE, 56), visit(h.INPATIENT, 50, 55)), 0, 0),
    "an excluded seizure": (person(*TREATED, condition(h.FEBRILE_SEIZURE, 50), visit(h.INPATIENT, 50)), 0, 0),
    "earlier seizure in hospital": (person(*TREATED, condition(h.SEIZURE, -9), visit(h.INPATIENT, -9)), 0, OUT),
    "earlier seizure at home": (person(*TREATED, condition(h.SEIZURE, -9)), 0, 0),
}


@pytest.fixture(scope="session")
def depression(server, tmp_path_factory):
    people = [(*history[:2], 1900 + 3 * at, 8532) for at, (history, *_) in enumerate(PEOPLE.values())]
    schema = server.load(h.cdm(people))
    return extract(h.EXAMPLES / "depression.toml", server.source, tmp_path_factory.mktemp("out"), schema=schema)


def test_boundaries(depression):
    diarrhea, seizure = (h.outcomes_of(depression.folders[name]) for name in ("diarrhea", "seizure"))
    found = {name: (diarrhea.get(at), seizure.get(at)) for at, name in enumerate(PEOPLE)}
    assert found == {name: tuple(expected) for name, (_, *expected) in PEOPLE.items()}


def test_each_outcome_has_its_own_rows_and_their_features(depression):
    assert list(depression.folders) == ["seizure", "diarrhea", "fracture", "gi_bleed", "insomnia"]
    for folder in depression.folders.values():
        features, people = h.features_of(folder), h.outcomes_of(folder)
        assert pl.read_parquet(folder / "cohort.parquet")["row"].to_list() == list(range(len(people)))
        assert features == {at: {8532001: 1, (115 - 3 * at) // 5 * 1000 + 3: 1} for at in people}


def test_attrition_and_lacking_concepts(depression):
    table = pl.read_csv(depression.folders["diarrhea"] / "attrition.csv")
    assert table["patients"].to_list() == [35, 34, 32, 31, 29, 28, 27, 26, 24, 24]
    assert table.row(-2) == ("No diarrhea before day 1", 24, 4)
    assert any("cohort 'mania': 436665, 437249, 4333677" in finding.message for finding in depression.findings)


PLP = 'defaults = "PatientLevelPrediction"'
FOLLOWED = [
    person(DEPRESSED, observed=[(-9, 365)]),
    person(DEPRESSED, observed=[(-9, 364)]),
    person(DEPRESSED, condition(h.DIARRHEA, 5), observed=[(-9, 30)]),
    person(DEPRESSED, condition(h.DIARRHEA, -10), observed=[(-9, 400)]),
    person(DEPRESSED, condition(h.DIARRHEA, -9), observed=[(-9, 400)]),
]


@pytest.mark.parametrize(
    ("population", "expected"),
    [
        ("", {0: 0, 1: 0, 2: 1}),
        (PLP, {0: 0, 2: 1, 3: 0}),
        (f"{PLP}\nkeep_all_cases = false", {0: 0, 3: 0}),
        (f"{PLP}\ntime_at_risk = {{ to_day = 364 }}", {0: 0, 1: 0, 2: 1, 3: 0}),
        ("min_days_at_risk = 365\nprior_outcomes_from_day = -9", {0: 0, 2: 1, 3: 0}),
    ],
)
def test_short_follow_up_and_prior_outcomes(server, tmp_path, population, expected):
    extract(h.study_file(tmp_path, population=population), server.source, tmp_path, schema=server.load(h.cdm(FOLLOWED)))
    assert h.outcomes_of(tmp_path) == expected


@pytest.mark.parametrize(
    ("population", "message"),
    [
        ("min_days_at_risk = 366", "must be from 1 to 365"),
        ("prior_outcomes_from_day = 365", "must be before the time at risk"),
        ('defaults = "plp"', "population.defaults: Input should be 'PatientLevelPrediction'"),
        (f"{PLP}\ntime_at_risk = 5", "population.time_at_risk"),
    ],
)
def test_rules_that_cannot_be_meant(tmp_path, population, message):
    with pytest.raises(ew.ElsewhereError, match=message):
        extract(h.study_file(tmp_path, population=population), h.EXAMPLES / "omop/cdm", tmp_path)


def test_a_cohort_table_with_every_entry(server, tmp_path):
    people = [person(condition(h.DIARRHEA, 450)), person(observed=[(-9, 0)]), person()]
    entries = [(7, 0, 0), (7, 0, 400), (7, 1, 0), (8, 2, 0), (7, 99, 0)]
    columns = ["COHORT_DEFINITION_ID", "SUBJECT_ID", "COHORT_START_DATE", "COHORT_END_DATE"]
    stored = pl.DataFrame([(c, who, h.day(at), h.day(at)) for c, who, at in entries], columns, orient="row")
    results = server.load({"COHORT": stored})
    study = h.study_file(tmp_path, population="first_only = false", index=f'cohort_table = "{results}.cohort"\nid = 7')
    extract(study, server.source, tmp_path, schema=server.load(h.cdm(people)))
    assert pl.read_parquet(tmp_path / "patients.parquet").rows() == [(0, 0, h.day(0)), (1, 0, h.day(400))]
    assert pl.read_parquet(tmp_path / "cohort.parquet")["y"].to_list() == [0, 1]
