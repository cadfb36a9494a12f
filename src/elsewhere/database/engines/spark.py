"""Spark, over the tables of a session's catalog. Kept steps are checkpoints under temporary views."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet
from py4j.protocol import Py4JError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession, functions

from elsewhere.database.engines.base import DatabaseTable, Engine, Schema, stopped, unreadable_value
from elsewhere.database.engines.settings import SPARK_SETTINGS
from elsewhere.database.sql import identifier
from elsewhere.termination import cleaning_up

ROWS_PER_FETCH = 5_000_000  # Well within the driver's default limit of 1 GB for a result.
DATA_EXCEPTION = "22"  # The class of SQLSTATE.


class Spark(Engine):
    def __init__(self, session: SparkSession, cleanup: ExitStack) -> None:
        super().__init__("spark")
        self.prefix = f"elsewhere_{os.urandom(3).hex()}_"  # The session may be shared with other work.
        self._session, self._cleanup = session, cleanup
        quoting = PySparkLogger.getLogger("SQLQueryContextLogger")  # It repeats errors, with their values.
        cleanup.callback(setattr, quoting, "disabled", quoting.disabled)
        quoting.disabled = True
        for key, value in SPARK_SETTINGS.items():
            cleanup.callback(session.conf.set, key, str(session.conf.get(key)))
            session.conf.set(key, value)

    def table(self, parts: Sequence[str]) -> DatabaseTable | None:
        reference = identifier(*parts)
        try:
            types = self._session.sql(self.whole(f"SELECT * FROM {reference}")).dtypes
        except AnalysisException as error:
            if error.getCondition() == "TABLE_OR_VIEW_NOT_FOUND":
                return None
            raise
        return DatabaseTable.described(".".join(parts), reference, dict(types))

    def _store(self, name: str, statement: str) -> None:
        # A cached view would carry its whole lineage into every later plan.
        self._session.sql(statement).localCheckpoint().createTempView(name)
        self._cleanup.callback(self._drop, name)

    def _drop(self, name: str) -> None:
        self._session.catalog.dropTempView(name)

    def _fetch(self, statement: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self._session.sql(statement).collect()]

    def _export(self, statement: str, schema: Schema, path: Path) -> None:
        rows = self._session.sql(statement).localCheckpoint()
        fetches = rows.count() // ROWS_PER_FETCH + 1
        share = functions.pmod(functions.hash(*rows.columns), functions.lit(fetches))
        layout = pl.DataFrame(schema=dict(schema)).to_arrow().schema
        with pyarrow.parquet.ParquetWriter(path, layout) as writer:
            for fetch in range(fetches):
                writer.write_table(rows.where(share == fetch).toArrow().cast(layout))


def _session(address: str) -> SparkSession:
    builder = SparkSession.builder.appName("Elsewhere")
    if address.startswith("sc://"):
        return builder.remote(address).getOrCreate()
    if address == "spark" and (active := SparkSession.getActiveSession()):
        return active
    # A new session finds no table without the metastore. Its log would quote the values that it cannot read.
    builder = builder.enableHiveSupport().config("spark.log.level", "FATAL")
    return (builder if address == "spark" else builder.master(address)).getOrCreate()


@contextmanager
def open_spark(source: SparkSession | str) -> Iterator[Spark]:
    try:
        with cleaning_up(), ExitStack() as cleanup:
            yield Spark(_session(source) if isinstance(source, str) else source, cleanup)
    except (PySparkException, Py4JError, ConnectionError) as error:
        if isinstance(error, PySparkException) and (error.getSqlState() or "").startswith(DATA_EXCEPTION):
            raise unreadable_value() from None
        raise stopped("Spark", error) from None
