"""Findings from an OMOP study."""

from elsewhere.findings.finding import Entry

MEANINGS = {
    "no_vocabulary": "The database has no vocabulary, so concepts are neither checked nor named",
    "unknown_concepts": "The vocabulary lacks some of a cohort's concepts",
    "no_cases": "Nobody has one of the study's outcomes",
    "features_after_index": "Some features reach into the time at risk",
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
NO_CASES = Entry("no_cases", "caution", "Nobody has the outcome {outcome!r}.", "Check its definition.")
FEATURES_AFTER_INDEX = Entry(
    "features_after_index",
    "caution",
    "Some features reach into the time at risk, which starts on day {first_day}.",
    "They can give the outcome away.",
)
