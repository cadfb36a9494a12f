"""Databases are only read, secrets stay unsaid, and a job that breaks off leaves nothing."""

import _thread
import signal
import subprocess
import sys
from threading import Timer

import pytest

import elsewhere as ew
from elsewhere.database import extract
from elsewhere.database.engines.connect import connect
from elsewhere.database.engines.settings import SPARK_SETTINGS
from elsewhere.database.omop import extract as extraction
from tests.database.omop import handmade as h
from tests.waiting import wait_until

TABLES = h.cdm([h.person(*h.TREATED)])


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://me:hunter2@db.invalid/cdm",
        "postgresql://me:hun/ter2@db.invalid/cdm",
        "postgresql://db.invalid/cdm?p%61ssword=hunter2",
        "host=db.invalid password = hunter2",
        "sc://db.invalid/;token=hunter2",
        "postgresql://me%40corp:hunter2@db.invalid/cdm",
        "mysql://me:hunter2@db.invalid",
    ],
)
def test_a_password_in_the_address_is_refused_unsaid(address):
    with pytest.raises(ew.ElsewhereError, match="PGPASSWORD") as caught:
        connect(address)
    assert "ter2" not in str(caught.value)


def test_a_duckdb_file_is_left_as_it_was(duckdb_server, tmp_path):
    schema = duckdb_server.load(TABLES)
    before = duckdb_server.source.read_bytes()
    extract(h.study_file(tmp_path), duckdb_server.source, tmp_path, schema=schema)
    assert duckdb_server.source.read_bytes() == before
    assert list(duckdb_server.source.parent.iterdir()) == [duckdb_server.source]


def test_ctrl_c_stops_a_query(tmp_path, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with pytest.raises(KeyboardInterrupt), connect(tmp_path) as engine:
        Timer(0.05, _thread.interrupt_main).start()
        engine.rows("SELECT MAX(hash(i)) FROM range(1000000000000) AS t(i)")


def test_a_file_that_is_no_database(tmp_path):
    with pytest.raises(ew.ElsewhereError, match="not a valid DuckDB database"):
        extract(h.study_file(tmp_path), tmp_path / "study.toml", tmp_path)


def test_a_wrong_password_is_not_repeated(postgres_server, tmp_path, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "hunter2")
    with pytest.raises(ew.ElsewhereError, match="authentication failed") as caught:
        extract(h.study_file(tmp_path), postgres_server.source, tmp_path)
    assert "hunter2" not in str(caught.value)


def test_a_read_only_session_needs_no_temporary_table(postgres_server, tmp_path, monkeypatch):
    schema = postgres_server.load(TABLES)
    monkeypatch.setenv("PGOPTIONS", "-c default_transaction_read_only=on")
    extract(h.study_file(tmp_path), postgres_server.source, tmp_path, schema=schema)
    assert h.features_of(tmp_path) == {0: {8532001: 1, 9003: 1}}


def test_a_lost_connection_leaves_no_file_and_no_table(postgres_server, tmp_path, monkeypatch):
    schema, names = postgres_server.load(TABLES), extraction._names

    def cut_off(*arguments):
        postgres_server.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'reader'")
        return names(*arguments)

    monkeypatch.setattr(extraction, "_names", cut_off)
    with pytest.raises(ew.ElsewhereError, match="PostgreSQL stopped"):
        extract(h.study_file(tmp_path), postgres_server.source, tmp_path / "out", schema=schema)
    assert not list(tmp_path.glob("out/*"))
    assert postgres_server.execute("SELECT relname FROM pg_class WHERE relname LIKE 'elsewhere%'") == []


def test_a_spark_session_is_left_as_it_was(spark_server, tmp_path):
    session, schema = spark_server.source, spark_server.load(TABLES)
    before = {key: session.conf.get(key) for key in SPARK_SETTINGS}
    with pytest.raises(ew.ElsewhereError, match="no table measurement"):
        extract(h.study_file(tmp_path, "analyses = [702]"), "spark", tmp_path, schema=schema)
    assert session.catalog.listTables() == []
    assert {key: session.conf.get(key) for key in SPARK_SETTINGS} == before


def test_a_terminated_run_cancels_its_query_on_the_server(postgres_server):
    def is_running():
        return postgres_server.execute("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'")

    code = f"""from elsewhere.database.engines.connect import connect
with connect({postgres_server.source!r}) as engine: engine.rows('SELECT PG_SLEEP(1000)')"""
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        wait_until(lambda: is_running() or process.poll() is not None)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    wait_until(lambda: not is_running())
