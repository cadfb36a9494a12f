"""PostgreSQL. A job is one transaction that is never committed, so it sees one state of the data and leaves nothing."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import psycopg

from elsewhere.database.engines.base import DatabaseTable, Engine, Schema, same_name, stopped, unreadable_value
from elsewhere.database.engines.settings import set_statements
from elsewhere.database.sql import identifier
from elsewhere.termination import cleaning_up

CONNECT_SECONDS = 20

_TABLES = """
    SELECT n.nspname || '.' || c.relname, c.relname, n.nspname, c.oid, pg_table_is_visible(c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE lower(c.relname) = lower(%s) AND c.relkind IN ('r', 'v', 'm', 'f', 'p')"""
# A domain has the type that it was made from, which may be another domain.
_COLUMNS = """
    WITH RECURSIVE typed AS (
        SELECT attnum, attname, atttypid AS type FROM pg_attribute
        WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped
        UNION ALL SELECT attnum, attname, typbasetype FROM typed JOIN pg_type ON oid = type WHERE typtype = 'd')
    SELECT attname, format_type(type, NULL) FROM typed JOIN pg_type ON oid = type WHERE typtype <> 'd'
    ORDER BY attnum"""


class Postgres(Engine):
    def __init__(self, connection: psycopg.Connection[tuple[Any, ...]]) -> None:
        super().__init__("postgres")
        self._connection = connection
        # A standby, or a role without temporary tables, gets each job as one query.
        ((self.keeps,),) = self._fetch(
            "SELECT has_database_privilege(current_database(), 'TEMP') "
            "AND current_setting('transaction_read_only') = 'off'"
        )
        for setting in set_statements(self.dialect, one_query=not self.keeps):
            connection.execute(setting)

    def table(self, parts: Sequence[str]) -> DatabaseTable | None:
        found = self._connection.execute(_TABLES, [parts[-1]]).fetchall()
        named = {row[0]: row for row in found} if len(parts) > 1 else {row[1]: row for row in found if row[4]}
        name = same_name(".".join(parts), named, "The database")
        if name is None:
            return None
        _, table, schema, number, _ = named[name]
        types = dict(self._connection.execute(_COLUMNS, [number]).fetchall())
        return DatabaseTable.described(name, identifier(schema, table), types)

    def _store(self, name: str, statement: str) -> None:
        self._connection.execute(f"CREATE TEMPORARY TABLE {name} AS {statement}")
        self._connection.execute(f"ANALYZE pg_temp.{name}")

    def _drop(self, name: str) -> None:
        self._connection.execute(f"DROP TABLE pg_temp.{name}")

    def _fetch(self, statement: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(statement).fetchall()

    def _export(self, statement: str, schema: Schema, path: Path) -> None:
        with TemporaryDirectory(prefix=".", dir=path.parent) as folder:
            lines = Path(folder, "rows.csv")
            command = f"COPY ({statement}) TO STDOUT (FORMAT csv, HEADER)"
            with lines.open("wb") as file, self._connection.cursor().copy(command) as copy:
                file.writelines(copy)
            pl.scan_csv(lines, schema=dict(schema), glob=False).sink_parquet(path)


@contextmanager
def open_postgres(url: str) -> Iterator[Postgres]:
    try:
        connection = psycopg.connect(url, connect_timeout=CONNECT_SECONDS, client_encoding="utf8")
        with cleaning_up(), closing(connection):
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            yield Postgres(connection)
    except psycopg.DataError:
        raise unreadable_value() from None
    except psycopg.Error as error:
        raise stopped("PostgreSQL", error) from None
