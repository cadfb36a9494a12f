"""A study's cohorts, each as a step of (person_id, start_date, end_date)."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from elsewhere.database.engines.base import Engine
from elsewhere.database.omop.atlas import atlas_concepts, atlas_step, read_atlas
from elsewhere.database.omop.cdm import ANCESTRY, Cdm, selected
from elsewhere.database.omop.study import Concepts, Definition
from elsewhere.database.sql import integers, name_parts, rows_of
from elsewhere.errors import DatabaseError, FileError
from elsewhere.findings import Finding
from elsewhere.findings.omop import NO_VOCABULARY, UNKNOWN_CONCEPTS

LISTED_IDS = 20


class Cohorts:
    """Builds each cohort once, when it is first asked for. `folder` is where the definitions' files are."""

    def __init__(self, cdm: Cdm, definitions: dict[str, Definition], folder: Path) -> None:
        self.definitions = dict(definitions)
        self.atlas_file = cache(lambda name: read_atlas(folder / name))
        self.step: Callable[[str], str] = cache(self._build)
        self._cdm = cdm
        self._concepts: dict[str, set[int]] = {}

    def _build(self, name: str) -> str:
        definition, purpose = self.definitions[name], f"the cohort {name!r}"
        if definition.atlas is not None:
            expression = self._expression(definition.atlas, definition.id)
            self._concepts[name] = atlas_concepts(expression)
            return atlas_step(self._cdm, expression, purpose)
        if definition.cohort_table is not None:
            return self._cdm.script.keep("cohort", self._stored(definition.cohort_table, definition.id, purpose))
        assert definition.table is not None
        self._concepts[name] = {concept.id for concept in (*definition.concepts, *definition.during_visits)}
        query = self._records(definition.table, definition.concepts, purpose)
        if definition.during_visits:
            query += f"""
                AND EXISTS (
                    SELECT 1 FROM ({self._records("visit_occurrence", definition.during_visits, purpose)}) AS visit
                    WHERE visit.person_id = event.person_id
                        AND event.start_date BETWEEN visit.start_date AND visit.end_date)"""
        return self._cdm.script.keep("cohort", query)

    def _expression(self, file: str, number: int | None) -> str:
        found = self.atlas_file(file)
        chosen = [cohort for cohort in found if number in (None, cohort.id)]
        if len(chosen) != 1:
            ids = ", ".join(str(cohort.id) for cohort in found[:LISTED_IDS] if cohort.id is not None)
            raise FileError(f"{file} has no single cohort with the id {number}. Its ids are: {ids or 'none'}.")
        return chosen[0].expression

    def _stored(self, name: str, number: int | None, purpose: str) -> str:
        table = self._cdm.script.table(name_parts(name))
        if table is None:
            raise DatabaseError(f"The database has no table {name}, which holds {purpose}. Give it as schema.table.")
        columns = ["cohort_definition_id", "subject_id", "cohort_start_date", "cohort_end_date"]
        return f"""
            SELECT subject_id AS person_id, cohort_start_date AS start_date,
                COALESCE(cohort_end_date, cohort_start_date) AS end_date
            FROM {selected(table, columns)} AS stored WHERE cohort_definition_id = {number}"""

    def _records(self, table: str, concepts: Concepts, purpose: str) -> str:
        def listed(excluded: bool) -> str:
            chosen = [concept for concept in concepts if concept.excluded == excluded]
            query = rows_of(["concept_id"], [[concept.id] for concept in chosen])
            if roots := [concept.id for concept in chosen if concept.descendants]:
                tree = self._cdm.read("concept_ancestor", ANCESTRY, f"the descendants in {purpose}")
                query += f" UNION SELECT descendant_concept_id FROM {tree} AS tree"
                query += f" WHERE ancestor_concept_id IN {integers(roots)}"
            return query

        members = self._cdm.script.keep("concepts", f"({listed(False)}) EXCEPT ({listed(True)})")
        return f"""
            SELECT person_id, start_date, end_date FROM {self._cdm.events(table, purpose)} AS event
            WHERE concept_id IN (SELECT concept_id FROM {members})"""

    def findings(self, engine: Engine) -> list[Finding]:
        """Names the concepts, of the cohorts built so far, that the local vocabulary lacks."""
        if self._cdm.find("concept") is None:
            return [NO_VOCABULARY()]
        asked = integers(sorted(set[int]().union(*self._concepts.values())))
        concepts = self._cdm.read("concept", "concept_id", "")
        known = {row[0] for row in engine.rows(f"SELECT concept_id FROM {concepts} AS c WHERE concept_id IN {asked}")}
        return [
            UNKNOWN_CONCEPTS(
                cohort=name, listed=len(listed), lacking=len(lacking), concepts=", ".join(map(str, lacking))
            )
            for name, listed in self._concepts.items()
            if (lacking := sorted(listed - known))
        ]
