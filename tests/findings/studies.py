"""Findings from extracting an OMOP study and from the benchmark."""

from functools import cache
from tempfile import TemporaryDirectory

import polars as pl

import elsewhere as ew
from elsewhere.database import extract
from tests.database.omop import handmade as h
from tests.database.omop.saved_models import DEFAULT_POPULATION, saved
from tests.findings.scenario import Scenarios
from tests.published.ohdsi import exports
from tests.simulated import rows

SCENARIOS = Scenarios()
gives = SCENARIOS.gives

ROW = pl.int_range(pl.len())


# OMOP


def extracted(folder, *, outcome_day=100, known=(h.DEPRESSION, h.DIARRHEA), to_day=-1, analysis=102, **more):
    """Two people with depression, of whom one has diarrhea later. The vocabulary holds the `known` concepts."""
    tables = h.cdm([h.person(*h.TREATED, h.condition(h.DIARRHEA, outcome_day)), h.person(*h.TREATED)])
    tables["concept"] = tables["concept"].head(len(known)).with_columns(concept_id=pl.Series(known, dtype=pl.Int64))
    (cdm := folder / "cdm").mkdir()
    for name, table in tables.items():
        table.write_parquet(cdm / f"{name}.parquet")
    features = f"analyses = [1, {analysis}]\nto_day = {to_day}"
    study = h.study_file(folder, features, population=more.pop("population", ""))
    return extract(study, cdm, folder / "out", **more)


@gives("no_vocabulary", "caution", "concept is missing or empty", faulty=[], clean=[h.DEPRESSION])
@gives(
    "unknown_concepts",
    "caution",
    f"lacks 1 of the 1 concepts of the cohort 'diarrhea': {h.DIARRHEA}",
    faulty=[h.DEPRESSION],
    clean=[h.DEPRESSION, h.DIARRHEA],
)
def a_vocabulary_with_gaps(folder, known):
    return extracted(folder, known=known)


@gives("no_cases", "caution", "Nobody has the outcome 'diarrhea'", faulty=400, clean=100)
def an_outcome_after_the_time_at_risk(folder, day):
    return extracted(folder, outcome_day=day)


@gives("features_after_index", "caution", "the time at risk, which starts on day 1", faulty=1, clean=0)
def a_window_that_ends_after_the_index(folder, day):
    return extracted(folder, to_day=day)


@gives("score_without_concepts", "caution", "of the score 'Diabetes Comorbidity", faulty=902, clean=901)
def a_score_on_a_vocabulary(folder, analysis):
    return extracted(folder, analysis=analysis)


@gives("population_differs", "caution", "when a patient leaves", faulty={"endAnchor": "cohort end"}, clean={})
@gives(
    "population_differs",
    "caution",
    "with washout_days = 30. The study has washout_days = 0.",
    faulty={"washoutPeriod": 30},
    clean={},
)
def a_model_of_another_population(folder, change):
    model = saved(folder, design={"populationSettings": DEFAULT_POPULATION | change})
    return extracted(folder, population='defaults = "PatientLevelPrediction"', models=[model])


@gives("population_differs", "note", "prior_outcomes_observed_only = true", faulty="false", clean="true")
def prior_outcomes_outside_observation(folder, observed_only):
    model = saved(folder, design={"populationSettings": DEFAULT_POPULATION})
    rules = f'defaults = "PatientLevelPrediction"\nprior_outcomes_observed_only = {observed_only}'
    return extracted(folder, population=rules, models=[model])


@gives("non_cases_assumed", "caution", "taken to hold no cases", faulty=["c_execution_settings"], clean=[])
def risk_factors_without_their_mode(folder, lacking):
    tables = exports.risk_factors(*exports.patients(0))
    kept = {name: table for name, table in tables.items() if name not in lacking and "target_cov" not in name}
    return ew.read_summary(exports.write(folder, **kept))


@gives("only_differing_covariates", "note", "is at least 0.1", faulty=0.1, clean=0)
def risk_factors_cut_by_their_difference(folder, min_smd):
    return ew.read_summary(exports.write(folder, **exports.risk_factors(*exports.patients(0), min_smd=min_smd)))


# benchmark


@cache
def benchmark(untidy):
    """The scenarios share two runs, since each run draws its figures. The untidy table has every fault at once."""
    table = rows(4000).select(
        "y", "age", "female", "lab", site=pl.when(ROW < 2800).then(pl.lit("a")).otherwise(pl.lit("b"))
    )
    if untidy:
        table = table.with_row_index("patient_id").with_columns(
            y=pl.when(ROW >= 7).then("y"),
            site=pl.when(ROW < 3995).then("site"),
            age=pl.when(site="b").then(pl.col("age") * 12).otherwise("age"),
        )
    with TemporaryDirectory() as out:
        return ew.benchmark(
            table, out=out, jobs=1, internal="a", models="lr_small", methods="auto_table1", experiments=[]
        )


@gives("no_answers", "refusal", "No configuration was answered")
@gives("left_out", "note", "patient_id")
@gives("no_site", "caution", "5 rows have no 'site'")
@gives("no_outcome", "note", "7 rows of the data have no 'y'")
@gives("features", "note", "The small set has 2 features: age, female", faulty=False, clean=None)
def a_table_of_two_sites(folder, untidy):
    return benchmark(untidy)
