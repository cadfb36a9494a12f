"""Comorbidity scores, as FeatureExtraction 3.14 (OHDSI, Apache-2.0) defines them. The concepts and codes are its own.

A score adds up, over its categories, the greatest weight among a patient's condition eras in that category.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from elsewhere.database.omop.cdm import ANCESTRY, Cdm
from elsewhere.database.sql import rows_of, text

AGE = "index_year - year_of_birth"


@dataclass(frozen=True)
class ScoreItem:
    """Conditions that carry one `weight` in a `category`.

    They are the descendants of `ancestors` but for those of `excluded`, the valid concepts among `listed`, and the
    SNOMED concepts that the `icd9` codes map to. Spaces part the codes, and `%` stands for any ending.
    """

    category: str
    weight: int
    ancestors: tuple[int, ...] = ()
    excluded: tuple[int, ...] = ()
    listed: tuple[int, ...] = ()
    icd9: str = ""


@dataclass(frozen=True)
class ComorbidityScore:
    """`points` is SQL for what age and sex add. With it everyone has a value, if only 0."""

    name: str
    label: str
    conditions: tuple[ScoreItem, ...]
    points: str | None = None


_CHARLSON = (
    ScoreItem("myocardial infarction", 1, (4329847,)),
    ScoreItem("heart failure", 1, (316139,)),
    ScoreItem("peripheral vascular disease", 1, (321052,)),
    ScoreItem("cerebrovascular disease", 1, (381591, 434056)),
    ScoreItem("dementia", 1, (4182210,)),
    ScoreItem("chronic pulmonary disease", 1, (4063381,)),
    ScoreItem("rheumatic disease", 1, (257628, 134442, 80800, 80809, 256197, 255348)),
    ScoreItem("peptic ulcer", 1, (4247120,)),
    ScoreItem("mild liver disease", 1, (4064161, 4212540)),
    ScoreItem("diabetes", 1, (201820,)),
    ScoreItem("diabetes with complications", 2, (443767, 442793)),
    ScoreItem("hemiplegia or paraplegia", 2, (192606, 374022)),
    ScoreItem("renal disease", 2, (4030518,)),
    ScoreItem("malignancy", 2, (443392,)),
    ScoreItem("severe liver disease", 3, (4245975, 4029488, 192680, 24966)),
    ScoreItem("metastatic tumour", 6, (432851,)),
    ScoreItem("AIDS", 6, (439727,)),
)
_NEUROPATHY = (
    "250.6% 337.0% 337.1% 354.% 355% 356.9% 357.2% 358.1% 458.0% 536.3% 564.5% 596.54 713.5% 951.0% 951.1% 951.3%"
)
_DCSI = (
    ScoreItem("retinopathy", 1, icd9="250.5% 362.01 362.1 362.53 362.81 362.82 362.83"),
    ScoreItem("retinopathy", 2, icd9="361% 362.02 369% 379.23"),
    ScoreItem("nephropathy", 1, icd9="250.4 580% 581% 582% 583%"),
    ScoreItem("nephropathy", 2, icd9="585% 586% 593.9%"),
    ScoreItem("neuropathy", 1, icd9=_NEUROPATHY),
    ScoreItem("cerebrovascular", 1, icd9="435%"),
    ScoreItem("cerebrovascular", 2, icd9="431% 433% 434% 436%"),
    ScoreItem("cardiovascular", 1, icd9="411% 413% 414% 429.2% 440%"),
    ScoreItem("cardiovascular", 2, icd9="410% 412% 427.1% 427.3% 427.4% 427.5% 428% 440.23 440.24 441%"),
    ScoreItem("peripheral vascular", 1, icd9="250.7% 442.3% 443.81 443.9% 892.1%"),
    ScoreItem("peripheral vascular", 2, icd9="040.0% 444.22 707.1% 785.4%"),
    ScoreItem("metabolic", 2, icd9="250.1% 250.2% 250.3%"),
)
_CHADS2 = (
    ScoreItem("heart failure", 1, (316139,)),
    ScoreItem("hypertension", 1, (316866,)),
    ScoreItem("diabetes", 1, (201820,)),
    ScoreItem("stroke", 2, (381591, 434056)),
)
_VASCULAR = (
    312327, 43020432, 314962, 312939, 315288, 317309, 134380, 196438, 200138, 194393, 319047, 40486130, 317003,
    4313767, 321596,
)  # fmt: skip
_CHADS2_VASC = (
    ScoreItem("heart failure", 1, (316139, 314378), listed=(316139, 314378, 318773, 321319)),
    ScoreItem("hypertension", 1, (320128, 442604, 201313), excluded=(197930,)),
    ScoreItem("diabetes", 1, (201820, 442793), excluded=(195771, 376112, 4174977, 4058243, 193323, 376979)),
    ScoreItem("stroke", 2, (4043731, 4110192, 375557, 4108356, 373503, 434656, 433505, 376714, 312337)),
    ScoreItem("vascular disease", 1, _VASCULAR, listed=(*_VASCULAR, 317305, 321886, 314659, 321887, 437312, 134057)),
)
_AGE_AND_SEX = f"""CASE WHEN {AGE} >= 75 THEN 2 WHEN {AGE} >= 65 THEN 1 ELSE 0 END
    + CASE WHEN gender_concept_id = 8532 THEN 1 ELSE 0 END"""
SCORES = {
    901: ComorbidityScore("CharlsonIndex", "Charlson index - Romano adaptation", _CHARLSON),
    902: ComorbidityScore("Dcsi", "Diabetes Comorbidity Severity Index (DCSI)", _DCSI),
    903: ComorbidityScore("Chads2", "CHADS2", _CHADS2, f"CASE WHEN {AGE} >= 75 THEN 1 ELSE 0 END"),
    904: ComorbidityScore("Chads2Vasc", "CHADS2VASc", _CHADS2_VASC, _AGE_AND_SEX),
}


def scored_concepts(cdm: Cdm, score: ComorbidityScore) -> str:
    """A query of (category, weight, concept_id)."""
    purpose, queries = f"the score {score.label!r}", []

    def table(codes: Callable[[ScoreItem], Iterable[int | str]]) -> str | None:
        rows = [(text(each.category), each.weight, code) for each in score.conditions for code in codes(each)]
        return f"({rows_of(['category', 'weight', 'code'], rows)}) AS scored" if rows else None

    if ancestors := table(lambda conditions: conditions.ancestors):
        below = f"""
            SELECT category, weight, descendant_concept_id AS concept_id
            FROM {cdm.read("concept_ancestor", ANCESTRY, purpose)} AS tree JOIN"""
        query = f"{below} {ancestors} ON code = ancestor_concept_id"
        if excluded := table(lambda conditions: conditions.excluded):
            query = f"SELECT * FROM ({query} EXCEPT {below} {excluded} ON code = ancestor_concept_id) AS kept"
        queries.append(query)
    if listed := table(lambda conditions: conditions.listed):
        concepts = cdm.read("concept", "concept_id invalid_reason", purpose)
        queries.append(f"""
            SELECT category, weight, concept_id FROM {concepts} AS concept JOIN {listed} ON code = concept_id
            WHERE COALESCE(invalid_reason, '') = ''""")
    if patterns := table(lambda conditions: map(text, conditions.icd9.split())):
        concepts = cdm.read("concept", "concept_id vocabulary_id concept_code", purpose)
        links = cdm.read("concept_relationship", "concept_id_1 concept_id_2 relationship_id", purpose)
        queries.append(f"""
            SELECT category, weight, snomed.concept_id FROM {concepts} AS icd9
            JOIN {patterns} ON icd9.concept_code LIKE code
            JOIN {links} AS link ON concept_id_1 = icd9.concept_id
            JOIN {concepts} AS snomed ON snomed.concept_id = concept_id_2
            WHERE icd9.vocabulary_id = 'ICD9CM' AND relationship_id = 'Maps to' AND snomed.vocabulary_id = 'SNOMED'""")
    return " UNION ALL ".join(queries)
