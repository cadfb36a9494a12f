"""From what a user calls a database to an open engine."""

import os
import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Union, cast
from urllib.parse import unquote

from elsewhere.database.engines.base import Engine
from elsewhere.errors import UsageError, needs_extra
from elsewhere.files import PathLike

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

DatabaseSource: TypeAlias = Union[PathLike, "SparkSession"]

DEFAULT_MEMORY_GB = 2.0
_SECRET = re.compile(r"://[^/]*:.*@|(password|pwd|token|secret)\s*=", re.IGNORECASE | re.DOTALL)


def connect(source: DatabaseSource, memory_gb: float | None = None) -> AbstractContextManager[Engine]:
    """Opens a folder, a DuckDB file, a PostgreSQL or Spark URL, "spark", or a SparkSession."""
    address = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    if address is not None and _SECRET.search(unquote(address)):
        raise UsageError(
            "The database's address holds a password or token, where the shell's history and other users can see it. "
            "Leave it out, and use PGPASSWORD or ~/.pgpass (for Spark Connect, SPARK_REMOTE and the source 'spark')."
        )
    if address is not None and address != "spark" and "://" not in address:
        from elsewhere.database.engines.duckdb import open_duckdb

        return open_duckdb(Path(address), DEFAULT_MEMORY_GB if memory_gb is None else memory_gb)
    if memory_gb is not None:
        raise UsageError("The limit of memory is for DuckDB. Leave it out: a server has its own settings.")
    scheme = (address or type(source).__name__).partition("://")[0]
    if scheme in ("postgresql", "postgres"):
        with needs_extra("postgres", "PostgreSQL"):
            from elsewhere.database.engines.postgres import open_postgres
        return open_postgres(str(address))
    if scheme in ("spark", "sc", "SparkSession"):
        with needs_extra("spark", "Spark"):
            from elsewhere.database.engines.spark import open_spark
        return open_spark(address or cast("SparkSession", source))
    raise UsageError(
        f"A {scheme!r} source is not supported. Give a folder, a DuckDB file, postgresql://user@host/database, "
        "spark, spark://host:port or sc://host:port."
    )
