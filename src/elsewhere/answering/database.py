"""A site answers a request inside its database. Only aggregates come out of it."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from elsewhere.answering.reading import as_created
from elsewhere.answering.released import released_query
from elsewhere.answering.rows import RowsSql, table_rows
from elsewhere.answering.study_rows import study_rows
from elsewhere.answering.tallies import fetch_tallies, refuse_columns
from elsewhere.answering.value_counts import sorted_columns, table_notices
from elsewhere.data.cohort import Cohort
from elsewhere.data.follow_up import competing_codes
from elsewhere.database.dialects import DIALECTS, dialect_named
from elsewhere.database.engines.base import DatabaseTable, Engine, Script
from elsewhere.database.engines.connect import DatabaseSource, connect
from elsewhere.database.engines.settings import set_statements
from elsewhere.database.omop.cdm import Cdm
from elsewhere.database.omop.run import Choices, StudyRun
from elsewhere.database.sql import name_parts
from elsewhere.errors import DatabaseError, DataError, UsageError
from elsewhere.files import PathLike
from elsewhere.inputs import Competing
from elsewhere.summaries.assembly import fields_from_tallies
from elsewhere.summaries.earlier import EarlierAnswers, check_against
from elsewhere.summaries.follow_up import check_site_follow_up
from elsewhere.summaries.notices import ColumnWarning, Notice, notices_text
from elsewhere.summaries.policies import policy_of
from elsewhere.summaries.request import Request, as_request
from elsewhere.summaries.site_columns import SiteColumns
from elsewhere.summaries.site_mapping import GivenMapping
from elsewhere.summaries.starting_mapping import suggest_mapping
from elsewhere.summaries.summary import Summary


@dataclass(frozen=True)
class TableRows:
    """A site's patients in any table or view that has a row for each.

    Parameters
    ----------
    table : str
        Its name, as `table` or `schema.table`.
    outcome : str, optional
        The outcome's column, if the site's name for it is not the request's.
    event : str, optional
        The outcome's value that marks a case, if it is not the request's.
    weights : str, optional
        A column of survey weights.
    time : str, optional
        For a censored outcome, the column of the follow-up time, if the site's name for it is not the request's.
    competing : list, optional
        The statuses that are competing events, if they are not the request's.
    mapping : mapping or path, optional
        How the site's columns become the request's, as in `summarize`.

    Examples
    --------
    >>> from elsewhere.database import TableRows
    >>> TableRows("research.admissions", outcome="status", event="died").table
    'research.admissions'
    """

    table: str
    outcome: str | None = None
    event: str | None = None
    weights: str | None = None
    time: str | None = None
    competing: Competing | None = None
    mapping: GivenMapping | None = None


@dataclass(frozen=True)
class StudyRows:
    """A site's patients as an OMOP study file defines them.

    Parameters
    ----------
    study : str or path
        The study file that the evaluator used.
    outcome : str, optional
        One of the study's outcomes. It is needed if there are several.
    features : list of str
        The study's sets of features to build, as in `extract`.
    models : list of paths
        PatientLevelPrediction models to run, as in `extract`.
    schema, vocabulary_schema : str, optional
        Where the patients' tables and the vocabulary's tables are.

    Examples
    --------
    >>> from elsewhere.database import StudyRows
    >>> StudyRows("study.toml", schema="cdm").schema
    'cdm'
    """

    study: PathLike
    outcome: str | None = None
    features: Sequence[str] = ()
    models: Sequence[PathLike] = ()
    schema: str | None = None
    vocabulary_schema: str | None = None


def _table(script: Script, name: str) -> DatabaseTable:
    table = script.table([as_created(part, script) for part in name_parts(name)])
    if table is None:
        raise DatabaseError(f"The database has no table {name}. Give it as table or schema.table.")
    return table


@dataclass(frozen=True)
class _MappedTable:
    """A table's description and its mapping, each read once."""

    rows: TableRows
    request: Request
    table: DatabaseTable
    columns: SiteColumns

    @classmethod
    def of(cls, script: Script, rows: TableRows, request: Request) -> "_MappedTable":
        check_site_follow_up(request.follow_up, rows.time, None, rows.competing)
        table = _table(script, rows.table)
        columns = SiteColumns.of(request, rows.mapping, outcome=rows.outcome, time=rows.time, weights=rows.weights)
        return cls(rows, request, table, columns)

    def sql(self, script: Script) -> RowsSql:
        rows, follow_up = self.rows, self.request.follow_up
        if follow_up and rows.competing is not None:
            follow_up = replace(follow_up, competing=competing_codes(rows.competing))
        event = self.request.event if rows.event is None else str(rows.event)
        as_coded = replace(self.request, event=event, follow_up=follow_up)
        return table_rows(script, self.table, as_coded, self.columns.mapping)

    def notices(self, engine: Engine) -> tuple[Notice, ...]:
        has_own_codes = self.rows.event is not None or self.rows.competing is not None
        return table_notices(engine, self.table, self.request, self.columns, has_own_codes=has_own_codes)


def _rows(script: Script, rows: TableRows | StudyRows, request: Request) -> tuple[RowsSql, _MappedTable | StudyRun]:
    """The rows as SQL, and what they were made from."""
    if isinstance(rows, TableRows):
        table = _MappedTable.of(script, rows, request)
        return table.sql(script), table
    if not DIALECTS[script.dialect].runs_studies:
        able = ", ".join(name for name, dialect in DIALECTS.items() if dialect.runs_studies)
        raise UsageError(
            f"A study's query is written only for {able}. For {DIALECTS[script.dialect].title}, make a table with a "
            "row for each patient and a column for each covariate of the request, and name it with --table."
        )
    choices = Choices(
        [rows.outcome] if rows.outcome else (),
        rows.features,
        rows.models,
        censored=request.follow_up is not None,
        competing_death=bool(request.follow_up and request.follow_up.competing),
    )
    run = StudyRun(Cdm(script, rows.schema, rows.vocabulary_schema), rows.study, choices)
    if run.outcomes[1:]:
        raise UsageError(f"The study has several outcomes. Name one with --outcome: {', '.join(run.outcomes)}.")
    return study_rows(run, request), run


def summarize_database(
    source: DatabaseSource,
    request: Request | PathLike,
    rows: TableRows | StudyRows,
    *,
    policy: str | None = None,
    min_cell: int | None = None,
    earlier: EarlierAnswers = (),
    site: str | None = None,
    memory_gb: float | None = None,
) -> Summary:
    """What `summarize` would give for the same rows, worked out inside the database.

    Parameters
    ----------
    source : path, str or SparkSession
        A folder of CSV or Parquet tables, a DuckDB file, a PostgreSQL or Spark URL, or a session.
    request : Request or path
        What the evaluator asks for.
    rows : TableRows or StudyRows
        Where the patients are.
    policy, min_cell : optional
        The rules for what may leave the site, as in `summarize`.
    earlier : Summary or path, or a list of them
        What the site has released before, as in `summarize`.
    site : str, optional
        The site's name in the summary. The default is the folder's or file's name, and "site" for a server.
    memory_gb : float, optional
        The most memory that DuckDB may use.

    Returns
    -------
    Summary
        A table's columns that look unlike the request's dictionary draw a warning, and are its `notices`.

    Examples
    --------
    >>> from elsewhere.database import TableRows, summarize_database
    >>> summarize_database(".", "request.json", TableRows("site"), site="Leeds").site
    'Leeds'
    """
    rules, asked = policy_of(policy, min_cell), as_request(request)
    with connect(source, memory_gb) as engine:
        found, origin = _rows(engine, rows, asked)
        # A study's columns are built as the evaluator's were, so there is nothing to compare.
        notices = origin.notices(engine) if isinstance(origin, _MappedTable) else ()
        try:
            tallies = fetch_tallies(engine, found, asked, rules)
        except DataError as error:
            raise DataError(f"{error}\n{notices_text(notices)}") if notices else error from None
        findings = origin.findings(engine) if isinstance(origin, StudyRun) else []
    # A server's address is not the site's to send out by default.
    name = site or (Path(str(source)).resolve().stem if engine.dialect == "duckdb" else "site")
    summary = Summary(**fields_from_tallies(asked, tallies, rules, name))
    check_against(earlier, summary)
    if notices:
        warnings.warn(notices_text(notices), ColumnWarning, stacklevel=2)
    return replace(summary, findings=(*summary.findings, *findings), notices=notices)


def suggest_table_mapping(
    source: DatabaseSource, request: Request | PathLike, table: str, path: PathLike, *, force: bool = False
) -> None:
    """What `suggest_mapping` would write for the same rows, from a table in a database.

    Parameters
    ----------
    source : path, str or SparkSession
        A folder of CSV or Parquet tables, a DuckDB file, a PostgreSQL or Spark URL, or a session.
    request : Request or path
        What the evaluator asks for.
    table : str
        A table or view that has a row for each patient, as `table` or `schema.table`.
    path : str or path
        The CSV file to write. It may name the site's levels, so it stays at the site.
    force : bool
        Replace a file that is there, even one that was filled in.

    Examples
    --------
    >>> from elsewhere.database import TableRows, suggest_table_mapping, summarize_database
    >>> suggest_table_mapping(".", "request.json", "site", "table-columns.csv")
    >>> summarize_database(".", "request.json", TableRows("site", mapping="table-columns.csv")).size
    20000
    """
    asked = as_request(request)
    with connect(source) as engine:
        found = _table(engine, table)
        heading = Cohort(pl.DataFrame({name: [None] for name in found.columns or ()}))
        guesses = SiteColumns.of(asked, None).suggested_names(heading).values()
        columns = sorted_columns(engine, found, [*asked.described, *filter(None, guesses)])
    suggest_mapping(heading if columns is None else columns, asked, path, force=force)


def summary_query(
    request: Request | PathLike,
    rows: TableRows | StudyRows,
    *,
    dialect: str | None = None,
    source: DatabaseSource | None = None,
    policy: str | None = None,
    min_cell: int | None = None,
) -> str:
    """One SELECT that answers a request and hides small cells itself. `read_sql_result` reads what it gives.

    Parameters
    ----------
    request : Request or path
        What the evaluator asks for.
    rows : TableRows or StudyRows
        Where the patients are.
    dialect : str, optional
        The site's SQL: "bigquery", "databricks", "duckdb", "oracle", "postgres", "redshift", "snowflake", "spark",
        "sqlite", or "tsql" for SQL Server. Give this or `source`.
    source : path, str or SparkSession, optional
        The site's database, whose names and types the query then follows.
    policy, min_cell : optional
        The rules for what may leave the site, as in `summarize`.

    Returns
    -------
    str
        The query, for the site to run with its own tools.

    Examples
    --------
    >>> from elsewhere.database import TableRows, summary_query
    >>> query = summary_query("request.json", TableRows("patients"), dialect="postgres")
    >>> print(query.splitlines()[0])
    -- Elsewhere's query for PostgreSQL. It only reads. Save all of its result as CSV. No count from 1 to 10 is in it.
    """
    rules, asked = policy_of(policy, min_cell), as_request(request)
    if (dialect is None) == (source is None):
        raise UsageError(f"Give either the database or its --dialect ({', '.join(DIALECTS)}), and not both.")
    if dialect is not None:
        dialect = dialect_named(dialect)
    with nullcontext(Script(str(dialect))) if source is None else connect(source) as script:
        if isinstance(script, Engine):
            script.keeps = False
        found, _ = _rows(script, rows, asked)
        refuse_columns(found)
        if found.outcome is None:
            raise UsageError(f"A printed query needs the outcome {asked.outcome!r}. Name the column with --outcome.")
        query = script.printed(released_query(script, found, asked, rules))
        statements = [*set_statements(script.dialect, one_query=True), query]
    hides = "Small counts are NOT hidden." if rules.is_exact else f"No count from 1 to {rules.min_cell - 1} is in it."
    product = DIALECTS[script.dialect]
    head = [f"Elsewhere's query for {product.title}. It only reads. Save all of its result as CSV. {hides}"]
    if product.fence:
        head.append("An OFFSET, LIMIT or TOP below drops no row. It has its step worked out once, which saves time.")
    if product.advice:
        head.append(product.advice)
    return "\n".join([*(f"-- {line}" for line in head), *(f"{statement};" for statement in statements), ""])
