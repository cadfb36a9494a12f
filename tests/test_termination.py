"""Real processes, stopped by real signals, leave no scratch file and no child."""

import os
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import duckdb
import polars as pl
import psutil
import pytest

import elsewhere as ew
from tests.simulated import rows
from tests.waiting import wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")

# The signal comes at the worst moment: when a scratch file is whole, and about to take its place.
BEFORE_A_RENAME = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell starts a job in the background without it.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
def stop(event, arguments):
    if event == "os.rename" and os.path.basename(arguments[0]).startswith("."):
        signal.raise_signal(signal.{name})
sys.addaudithook(stop)
"""
COMMAND = "from elsewhere.cli.main import main; sys.exit(main({arguments}))"
ROLES = "--outcome y --prediction p"


@pytest.fixture
def folder(tmp_path):
    internal, north = rows(600), rows(400, 1)
    asked = ew.request(internal, outcome="y", features=["age"], design="table1")
    internal.write_csv(tmp_path / "internal.csv")
    internal.drop("p", "q").with_columns(site=pl.int_range(pl.len()) % 2).write_csv(tmp_path / "sites.csv")
    asked.save(tmp_path / "request.json")
    ew.summarize(north, asked).save(tmp_path / "north.json")
    shutil.copytree(Path(__file__).parents[1] / "examples" / "omop", tmp_path / "omop")
    (tmp_path / "temporary").mkdir()
    return tmp_path


def in_session(leader):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == leader and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def stopped(folder, code, *, when=None):
    """The exit status, once every process that the code started has gone. It gets SIGTERM `when` that file is there."""
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    scratch = dict.fromkeys(("TMPDIR", "JOBLIB_TEMP_FOLDER"), str(folder / "temporary"))
    options = {"cwd": folder, "env": os.environ | scratch, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", code], **options) as process:
        try:
            if when:
                wait_until(lambda: when.exists() or process.poll() is not None)
                process.terminate()
                when.unlink()
            wait_until(lambda: not in_session(process.pid))
        finally:
            for left in in_session(process.pid):
                left.kill()
    assert not [*folder.rglob(".*"), *(folder / "temporary").iterdir()]
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before
    return process.returncode


@pytest.mark.parametrize(
    ("name", "status", "command"),
    [
        ("SIGTERM", 143, f"request internal.csv {ROLES} --design table1 -o request.json"),
        ("SIGHUP", 129, "summarize internal.csv --request request.json -o north.json"),
        ("SIGINT", 130, f"estimate internal.csv north.json {ROLES} --save-weights weights.csv"),
        ("SIGTERM", 143, "omop extract omop/study.toml --cdm omop/cdm --out out"),
        ("SIGINT", 130, "omop extract omop/study.toml --cdm omop/cdm --out out"),
        ("SIGTERM", 143, "benchmark sites.csv --model lr_large --method auto_table1 --main-only --jobs 2 --out out"),
    ],
)
def test_a_command(folder, name, status, command):
    assert stopped(folder, BEFORE_A_RENAME.format(name=name) + COMMAND.format(arguments=command.split())) == status


@pytest.mark.parametrize(
    "call",
    [
        "import elsewhere as ew; ew.Request.load('request.json').save('table.xlsx')",
        "from elsewhere.database import extract; extract('omop/study.toml', 'omop/cdm', 'out')",
    ],
)
def test_a_script_that_is_writing(folder, call):
    assert stopped(folder, BEFORE_A_RENAME.format(name="SIGTERM") + call) == -signal.SIGTERM


def test_a_script_that_has_unpacked_an_export(folder):
    duckdb.connect(folder / "covariates.duckdb").execute("CREATE TABLE covariates AS SELECT 1 AS covariateId").close()
    with zipfile.ZipFile(folder / "export.zip", "w") as export:
        export.write(folder / "covariates.duckdb", "covariates.duckdb")
    code = """
import signal, duckdb, elsewhere as ew
duckdb.connect = lambda *_, **__: signal.raise_signal(signal.SIGTERM)
ew.read_summary("export.zip")"""
    assert stopped(folder, code) == -signal.SIGTERM


def test_a_script_in_a_long_query(folder):
    code = """
import threading
from pathlib import Path
from elsewhere.database.engines.connect import connect
with connect(".") as engine:
    threading.Timer(0.5, Path("started").touch).start()
    engine.rows("SELECT SUM(SQRT(i)) FROM RANGE(1000000000000) AS t(i)")"""
    assert stopped(folder, code, when=folder / "started") == -signal.SIGTERM


def test_a_script_whose_workers_are_fitting(folder):
    code = """
import time
from pathlib import Path
import numpy as np
from elsewhere.validation.fitting import run
def fit(rows, is_first):
    if is_first:
        Path("started").touch()
    time.sleep(1000)
run(fit, [(np.zeros(1_000_000), True), (np.zeros(1_000_000), False)], 2, 2, None)"""
    assert stopped(folder, code, when=folder / "started") == -signal.SIGTERM


def test_a_script_whose_reader_is_a_program_of_its_own(folder):
    (slow := folder / "slow").write_text("#!/bin/sh\ntouch started\nexec sleep 1000\n")
    slow.chmod(0o700)
    shutil.copy(Path(__file__).parent / "data/saved/labelled.sav", folder)
    code = "import sys, elsewhere as ew; sys.executable = './slow'; ew.summarize('labelled.sav', 'request.json')"
    assert stopped(folder, code, when=folder / "started") == -signal.SIGTERM


def test_a_second_signal_does_not_cut_the_cleaning_short(folder):
    code = """
import signal
from pathlib import Path
from elsewhere.termination import cleaning_up
with cleaning_up():
    try:
        Path(".scratch").touch()
        signal.raise_signal(signal.SIGTERM)
    finally:
        signal.raise_signal(signal.SIGTERM)
        Path(".scratch").unlink()"""
    assert stopped(folder, code) == -signal.SIGTERM


def test_a_signal_that_the_program_ignores_stays_ignored(folder):
    """As under nohup. The request is saved again as it was."""
    call = "signal.signal(signal.SIGHUP, signal.SIG_IGN); ew.Request.load('request.json').save('request.json')"
    assert stopped(folder, f"{BEFORE_A_RENAME.format(name='SIGHUP')}import elsewhere as ew; {call}") == 0
