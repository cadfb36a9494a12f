"""Findings from an OMOP study, and from Characterization's risk factors."""

from dataclasses import replace

from elsewhere.findings.finding import Entry

MEANINGS = {
    "no_vocabulary": "The database has no vocabulary, so concepts are neither checked nor named",
    "unknown_concepts": "The vocabulary lacks some of a cohort's concepts",
    "score_without_concepts": "The vocabulary has none of the conditions that a comorbidity score counts",
    "no_cases": "Nobody has one of the study's outcomes",
    "features_after_index": "Some features reach into the time at risk",
    "population_differs": "A saved model was developed on another population or time at risk than the study's",
    "non_cases_assumed": "A Characterization export does not say whether its non-cases include the cases",
    "only_differing_covariates": "A Characterization export splits only the covariates that differ by outcome",
}

NO_VOCABULARY = Entry(
    "no_vocabulary",
    "caution",
    "The vocabulary table concept is missing or empty, so concepts are neither checked nor named.",
    "Load the OMOP vocabulary.",
)
UNKNOWN_CONCEPTS = Entry(
    "unknown_concepts",
    "caution",
    "The vocabulary lacks {lacking} of the {listed} concepts of the cohort {cohort!r}: {concepts}.",
    "Their descendants cannot be found. Check the ids and the vocabulary's version.",
)
SCORE_WITHOUT_CONCEPTS = Entry(
    "score_without_concepts",
    "caution",
    "The vocabulary has none of the conditions of the score {score!r}, so no condition adds to it.",
    "Load a vocabulary with SNOMED and, for the DCSI, ICD9CM, or leave the score out.",
)
NO_CASES = Entry("no_cases", "caution", "Nobody has the outcome {outcome!r}.", "Check its definition.")
FEATURES_AFTER_INDEX = Entry(
    "features_after_index",
    "caution",
    "Some features reach into the time at risk, which starts on day {first_day}.",
    "They can give the outcome away.",
)
POPULATION_DIFFERS = Entry(
    "population_differs",
    "caution",
    "The model {name!r} was developed on a population with {model_rules}. The study has {study_rules}.",
    "To judge it on the task that it was made for, put its settings under [population] in the study file.",
)
POPULATION_DIFFERS_SLIGHTLY = replace(POPULATION_DIFFERS, name="population_differs.slightly", severity="note")
POPULATION_UNMATCHABLE = Entry(
    "population_differs.cohort_end",
    "caution",
    "The time at risk of the model {name!r} depends on when a patient leaves the cohort. The study's does not.",
    "The two outcomes differ, so read the calibration with care.",
)
NON_CASES_ASSUMED = Entry(
    "non_cases_assumed",
    "caution",
    "The export does not give its mode, so its columns for non-cases are taken to hold no cases. In the mode Efficient "
    "they hold everyone.",
    "Keep execution_settings.csv beside the risk factors.",
)
ONLY_DIFFERING_COVARIATES = Entry(
    "only_differing_covariates",
    "note",
    "The export gives a covariate by outcome only where the standardised difference is at least {difference:g}.",
    "For all of them, ask the site to run Characterization with minSMD = 0.",
)
