"""The tables of a CDM, with lower-case names and proper types however they are stored."""

from collections.abc import Iterable
from functools import cache

from elsewhere.database.engines.base import DatabaseTable, Engine, Script
from elsewhere.database.sql import identifier, name_parts
from elsewhere.errors import DatabaseError

VOCABULARY = ("concept", "concept_ancestor", "concept_relationship")
ANCESTRY = "ancestor_concept_id descendant_concept_id"
# For each table of events: its concept, first day and last day. They are the same in CDM 5.3 and 5.4.
EVENTS = {
    "condition_occurrence": ("condition_concept_id", "condition_start_date", "condition_end_date"),
    "condition_era": ("condition_concept_id", "condition_era_start_date", "condition_era_end_date"),
    "drug_exposure": ("drug_concept_id", "drug_exposure_start_date", "drug_exposure_end_date"),
    "drug_era": ("drug_concept_id", "drug_era_start_date", "drug_era_end_date"),
    "procedure_occurrence": ("procedure_concept_id", "procedure_date", "procedure_date"),
    "device_exposure": ("device_concept_id", "device_exposure_start_date", "device_exposure_end_date"),
    "measurement": ("measurement_concept_id", "measurement_date", "measurement_date"),
    "observation": ("observation_concept_id", "observation_date", "observation_date"),
    "visit_occurrence": ("visit_concept_id", "visit_start_date", "visit_end_date"),
}
_TEXT_IDS = ("domain_id", "vocabulary_id", "concept_class_id", "relationship_id", "unique_device_id", "production_id")
_WHOLE = ("_id", "_id_1", "_id_2", "_of_birth", "_of_separation", "_count", "gap_days", "days_supply", "refills")
_REAL = ("value_as_number", "range_low", "range_high", "quantity", "dose_value")


def _typed(table: DatabaseTable, name: str) -> str:
    """A column is cast only where its type is wrong, since a cast would hide its indexes and statistics."""
    column, kind = table.column(name)
    if name.endswith("_date"):
        target, right = "DATE", kind == "date"
    elif name.endswith(_WHOLE) and name not in _TEXT_IDS and not name.endswith("_source_id"):
        target, right = "BIGINT", kind in ("integer", "unknown")
    elif name in _REAL:
        if table.is_single(name):
            return table.double(name)
        target, right = "DOUBLE", kind in ("integer", "number", "unknown")
    else:
        target, right = "TEXT", kind in ("text", "unknown")
    if right:
        return column
    return f"CAST(NULLIF({column}, '') AS {target})" if kind == "text" else f"CAST({column} AS {target})"


class Cdm:
    def __init__(self, script: Script, schema: str | None = None, vocabulary_schema: str | None = None) -> None:
        self.script = script
        self._schema, self._vocabulary_schema = schema, vocabulary_schema or schema
        self.faults: dict[str, str] = {}  # What a printed query has to check for itself, as in `Rows.faults`.
        self.find = cache(self._find)

    def _find(self, name: str) -> DatabaseTable | None:
        """None for a missing table, and for an empty vocabulary, with which no descendant would be found."""
        schema = self._vocabulary_schema if name in VOCABULARY else self._schema
        table = self.script.table([*(name_parts(schema) if schema else ()), name])
        if table and name in VOCABULARY:
            empty = f"(SELECT COUNT(*) FROM (SELECT 1 AS one FROM {table.reference} LIMIT 1) AS sampled) = 0"
            if not isinstance(self.script, Engine):
                self.faults[f"The vocabulary table {name} should not be empty"] = empty
            elif self.script.rows(f"SELECT {empty}")[0][0]:
                return None
        return table

    def need(self, name: str, purpose: str) -> DatabaseTable:
        if table := self.find(name):
            return table
        if name in VOCABULARY:
            raise DatabaseError(
                f"The vocabulary table {name} is missing or empty, and is needed for {purpose}. Load the OMOP "
                "vocabulary, name its schema with --vocabulary-schema, or use concepts and features that need none."
            )
        raise DatabaseError(
            f"The database has no table {name}, which is needed for {purpose}. Check the source and its --schema."
        )

    def read(self, name: str, columns: str, purpose: str) -> str:
        """A subquery for a CDM table's `columns`, which are given with spaces between them."""
        return selected(self.need(name, purpose), columns.split())

    def events(self, name: str, purpose: str, more: Iterable[str] = ()) -> str:
        """A subquery of (person_id, concept_id, start_date, end_date) and `more`. No end means the first day."""
        table = self.need(name, purpose)
        person, concept, start, end = (_typed(table, column) for column in ("person_id", *EVENTS[name]))
        others = "".join(f", {_typed(table, column)} AS {column}" for column in more)
        return (
            f"(SELECT {person} AS person_id, {concept} AS concept_id, {start} AS start_date, "
            f"COALESCE({end}, {start}) AS end_date{others} FROM {table.reference})"
        )


def selected(table: DatabaseTable, columns: Iterable[str]) -> str:
    return f"(SELECT {', '.join(f'{_typed(table, c)} AS {identifier(c)}' for c in columns)} FROM {table.reference})"
