"""Covariates as queries of (row_id, covariate_id, amount), with the meaning that FeatureExtraction gives them.

Each analysis reads its table once, however many covariates it makes.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cache

from elsewhere.database.engines.base import Engine
from elsewhere.database.omop.analyses import DEMOGRAPHICS, DOMAINS, Analysis, CohortFeature, Features, pair_key_sql
from elsewhere.database.omop.cdm import ANCESTRY, Cdm
from elsewhere.database.omop.cohorts import Cohorts
from elsewhere.database.omop.population import within
from elsewhere.database.omop.scores import SCORES, scored_concepts
from elsewhere.database.sql import integers, rows_of, text
from elsewhere.findings import Finding
from elsewhere.findings.omop import SCORE_WITHOUT_CONCEPTS

# The concept ids and names in this file are those of FeatureExtraction 3.14 (OHDSI, Apache-2.0).
CLINICAL_FINDING = 441840
BROAD_CONDITION_GROUPS = (
    433736, 433595, 441408, 72404, 192671, 137977, 434621, 437312, 439847, 4171917,
    438555, 4299449, 375258, 76784, 40483532, 4145627, 434157, 433778, 258449, 313878,
)  # fmt: skip
VAGUE_GROUP_NAMES = (
    "%finding", "Disorder of%", "Finding of%", "Disease of%", "Injury of%", "%by site", "%by body site",
    "%by mechanism", "%of body region", "%of anatomical site", "%of specific body structure%",
)  # fmt: skip


class Covariates:
    """The covariates of the rows in the step `patients`."""

    def __init__(self, cdm: Cdm, cohorts: Cohorts, patients: str) -> None:
        self._cdm, self._cohorts, self._patients = cdm, cohorts, patients
        self._groups, self._pairs = cache(self._find_groups), cache(self._find_pairs)
        self._scored: dict[int, str] = {}  # For each score built so far, the step of its concepts.

    def query(self, features: Features, wanted: Collection[int] | None = None, *, repeats: bool = False) -> str:
        """All of `features`, or only those `wanted`. With `repeats`, a row may have a yes/no covariate many times."""
        nothing = rows_of(["row_id", "covariate_id", "amount"], [])
        return " UNION ALL ".join(self.parts(features, wanted, repeats=repeats)) or nothing

    def parts(self, features: Features, wanted: Collection[int] | None, *, repeats: bool) -> Iterator[str]:
        for analysis in features.analyses.values():
            keys = None if wanted is None else tuple(c // 1000 for c in wanted if features.source_of(c) == analysis)
            if keys == ():
                continue
            found = f"SELECT row_id, code, amount FROM ({self._analysis(analysis, keys)}) AS found WHERE "
            found += "code IS NOT NULL" if keys is None else f"code IN {integers(keys)}"
            grouping = "" if repeats else "GROUP BY row_id, code"
            amount = "1" if analysis.is_binary else "amount" if repeats else "MAX(amount)"
            yield f"""
                SELECT row_id, CAST(code AS BIGINT) * 1000 + {analysis.id} AS covariate_id, {amount} AS amount
                FROM ({found} AND amount IS NOT NULL) AS coded {grouping}"""
        yield from (
            self._cohort(feature) for feature in features.cohorts.values() if wanted is None or feature.id in wanted
        )

    def concepts(self, engine: Engine, analysis: Analysis, keys: Collection[int]) -> dict[int, tuple[int, ...]]:
        """For each of an analysis's `keys`, the concept or the pair of concepts that its name is made from."""
        if analysis.keyed == "pair":
            found = engine.rows(f"SELECT DISTINCT code, concept_id, value_as_concept_id FROM {self._pairs(analysis)}")
            return {code: (concept, value) for code, concept, value in found}
        return {key: (key // 10 if analysis.keyed == "range" else key,) for key in keys}

    def findings(self, engine: Engine) -> list[Finding]:
        return [
            SCORE_WITHOUT_CONCEPTS(score=SCORES[number].label)
            for number, step in self._scored.items()
            if not engine.rows(f"SELECT COUNT(*) FROM {step}")[0][0]
        ]

    def _analysis(self, analysis: Analysis, keys: tuple[int, ...] | None) -> str:
        """A query of (row_id, code, amount), where `code` is the key of the covariate's id."""
        if analysis.id in DEMOGRAPHICS:
            return self._demographic(analysis)
        if analysis.id in SCORES:
            return self._score(analysis)
        domain = DOMAINS[analysis.id]
        if domain.keyed == "pair":
            return f"SELECT row_id, code, 1 AS amount FROM {self._pairs(analysis)}"
        if domain.keyed == "range":
            return self._ranges(analysis)
        records = self._records(domain.table, analysis, "start_date" if domain.starts else "end_date")
        if domain.keyed == "concept":
            return f"SELECT row_id, concept_id AS code, 1 AS amount FROM ({records}) AS records"
        return f"""
            SELECT row_id, ancestor_concept_id AS code, 1 AS amount FROM ({records}) AS records
            JOIN {self._groups(domain.table, keys)} AS tree ON descendant_concept_id = concept_id"""

    def _records(self, table: str, analysis: Analysis, end: str = "start_date", more: Sequence[str] = ()) -> str:
        return f"""
            SELECT {", ".join(["row_id", "concept_id", *more])} FROM {self._patients} AS entry
            JOIN {self._cdm.events(table, _purpose(analysis), more)} AS event ON event.person_id = entry.person_id
            WHERE concept_id <> 0 AND {within(analysis.from_day, analysis.to_day, end)}"""

    def _ranges(self, analysis: Analysis) -> str:
        """As in FeatureExtraction, a measurement that has a normal range but no value counts as within it."""
        records = self._records("measurement", analysis, more=("value_as_number", "range_low", "range_high"))
        place = "CASE WHEN value_as_number < range_low THEN 1 WHEN value_as_number > range_high THEN 3 ELSE 2 END"
        return f"""
            SELECT row_id, CAST(concept_id AS BIGINT) * 10 + {place} AS code, 1 AS amount FROM ({records}) AS records
            WHERE range_low IS NOT NULL AND range_high IS NOT NULL"""

    def _find_pairs(self, analysis: Analysis) -> str:
        """A step of (row_id, code, concept_id, value_as_concept_id).

        Where the patients' pairs share a key, FeatureExtraction keeps only the least concept with the least value.
        """
        records = self._records(DOMAINS[analysis.id].table, analysis, more=["value_as_concept_id"])
        return self._cdm.script.keep(
            "pairs",
            f"""SELECT row_id, code, concept_id, value_as_concept_id FROM (
                SELECT *, MIN(concept_id) OVER (PARTITION BY code) AS least_concept,
                    MIN(value_as_concept_id) OVER (PARTITION BY code) AS least_value
                FROM (
                    SELECT DISTINCT *, {pair_key_sql("concept_id", "value_as_concept_id")} AS code
                    FROM ({records}) AS records WHERE value_as_concept_id <> 0
                ) AS hashed
            ) AS compared WHERE concept_id = least_concept AND value_as_concept_id = least_value""",
        )

    def _score(self, analysis: Analysis) -> str:
        score = SCORES[analysis.id]
        if analysis.id not in self._scored:
            self._scored[analysis.id] = self._cdm.script.keep("scored", scored_concepts(self._cdm, score))
        points = f"""
            SELECT row_id, MAX(weight) AS points FROM ({self._records("condition_era", analysis)}) AS records
            JOIN {self._scored[analysis.id]} AS scored ON scored.concept_id = records.concept_id
            GROUP BY row_id, category"""
        if score.points:
            people = self._people(score.points, analysis)
            points += f" UNION ALL SELECT row_id, {score.points} AS points FROM {people}"
        return f"SELECT row_id, 1 AS code, SUM(points) AS amount FROM ({points}) AS earned GROUP BY row_id"

    def _people(self, reading: str, analysis: Analysis) -> str:
        """What follows FROM, for the patients with those columns of `person` that the SQL in `reading` names."""
        own = ("year_of_birth", "gender_concept_id", "race_concept_id", "ethnicity_concept_id")
        columns = " ".join(["person_id", *(column for column in own if column in reading)])
        return f"""(
                SELECT row_id, person_id, days_before, CAST(EXTRACT(YEAR FROM index_date) AS INT) AS index_year,
                    CAST(EXTRACT(MONTH FROM index_date) AS INT) AS index_month
                FROM {self._patients}
            ) AS entry
            JOIN {self._cdm.read("person", columns, _purpose(analysis))} AS person
                ON person.person_id = entry.person_id"""

    def _demographic(self, analysis: Analysis) -> str:
        kind = DEMOGRAPHICS[analysis.id]
        people = self._people(f"{kind.key} {kind.value}", analysis)
        query = f"SELECT row_id, {kind.key} AS code, {kind.value or 1} AS amount FROM {people}"
        if kind.concept_class is None:
            return query
        concepts = self._cdm.read("concept", "concept_id concept_class_id", _purpose(analysis))
        return f"""{query} WHERE {kind.key} IN (
            SELECT concept_id FROM {concepts} AS concept WHERE LOWER(concept_class_id) = {text(kind.concept_class)})"""

    def _find_groups(self, table: str, keys: tuple[int, ...] | None) -> str:
        """A step of the (ancestor, descendant) pairs whose ancestor counts as a group."""
        purpose = f"the groups of {table}"
        tree = self._cdm.read("concept_ancestor", ANCESTRY, purpose)
        if table == "drug_era":
            columns = "vocabulary_id concept_code standard_concept concept_class_id"
            test = """concept_id <> 0 AND (vocabulary_id = 'ATC' AND LENGTH(concept_code) IN (1, 3, 4, 5)
                OR domain_id = 'Drug' AND concept_class_id = 'Ingredient' AND standard_concept = 'S')"""
        else:
            columns = "concept_name"
            levels = self._cdm.read("concept_ancestor", f"{ANCESTRY} min_levels_of_separation", purpose)
            specific = " AND ".join(f"concept_name NOT LIKE {text(pattern)}" for pattern in VAGUE_GROUP_NAMES)
            test = f"""domain_id = 'Condition' AND {specific} AND concept_id IN (
                SELECT descendant_concept_id FROM {levels} AS levels WHERE ancestor_concept_id = {CLINICAL_FINDING}
                    AND (min_levels_of_separation > 2
                        OR descendant_concept_id IN {integers(BROAD_CONDITION_GROUPS)}))"""
        concepts = self._cdm.read("concept", f"concept_id domain_id {columns}", purpose)
        chosen = "" if keys is None else f" AND concept_id IN {integers(keys)}"
        return self._cdm.script.keep(
            "groups",
            f"""SELECT DISTINCT ancestor_concept_id, descendant_concept_id FROM {tree} AS tree
            WHERE ancestor_concept_id IN (SELECT concept_id FROM {concepts} AS concept WHERE {test}{chosen})""",
        )

    def _cohort(self, feature: CohortFeature) -> str:
        return f"""
            SELECT DISTINCT row_id, CAST({feature.id} AS BIGINT) AS covariate_id, 1 AS amount
            FROM {self._patients} AS entry
            JOIN {self._cohorts.step(feature.cohort)} AS event ON event.person_id = entry.person_id
            WHERE {within(feature.from_day, feature.to_day, "end_date")}"""


def _purpose(analysis: Analysis) -> str:
    return f"the features of analysis {analysis.id}"
