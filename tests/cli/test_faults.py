"""Careless use: each slip gets a message and exit status 2, and loses nothing."""

import errno
import io
import json
import sys
from pathlib import Path

import polars as pl
import pytest
from scipy import sparse

import elsewhere as ew
from elsewhere.cli.main import main
from elsewhere.errors import DataError, UsageError
from elsewhere.files import write_text, writing
from tests.simulated import rows

ROLES = "--outcome y --prediction p"
ESTIMATE = f"estimate internal.csv north.json {ROLES}"


@pytest.fixture(scope="module")
def job():
    internal, north = rows(600), rows(400, 1).drop("p", "q")
    asked = ew.request(internal, outcome="y", features=["age"], design="table1")
    return internal, north, asked, ew.summarize(north, asked)


@pytest.fixture(autouse=True)
def files(job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    internal, north, asked, summary = job
    internal.write_csv("internal.csv")
    north.write_csv("north.csv")
    asked.save("request.json")
    summary.save("north.json")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def fails(command, capsys):
    before = contents()
    assert main(command.split()) == 2
    assert contents() == before
    return capsys.readouterr().err


@pytest.mark.parametrize(
    "command",
    [
        f"request internal.csv {ROLES} -o internal.csv",
        f"request internal.csv {ROLES} -o linked.csv",
        f"request internal.csv {ROLES} --importance north.csv -o north.csv",
        "summarize north.csv --request request.json -o ./request.json",
        f"{ESTIMATE} --save-weights north.json",
        f"{ESTIMATE} --save-weights internal.csv",
        f"estimate extract north.json {ROLES} --save-weights extract/cohort.parquet",
    ],
)
def test_no_input_is_written_over(job, command, capsys):
    Path("linked.csv").symlink_to("internal.csv")
    Path("extract").mkdir()
    job[0].with_row_index("row").write_parquet("extract/cohort.parquet")
    pl.DataFrame({"row": [0], "feature": ["1001"], "value": [1.0]}).write_parquet("extract/features.parquet")
    pl.DataFrame({"feature": ["1001"], "name": ["x"]}).write_parquet("extract/covariates.parquet")
    assert "is one of the inputs" in fails(command, capsys)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("summarize north.csv --request request.json -o internal.csv", "ends in .json"),
        (f"estimate north.json internal.csv {ROLES}", "Summarize them"),
        (f"estimate internal.csv few.csv {ROLES}", "holds patients' rows"),
        ("summarize request.json --request request.json", "where a table of rows is needed"),
        ("summarize request.json --request north.csv", "is not JSON"),
        ("summarize north.csv --request /dev/zero", "device"),
        (f"request internal.csv {ROLES} --subgroup age=nan -o new.json", "finite"),
    ],
)
def test_slips_are_named(job, command, message, capsys):
    job[1].head(20).write_csv("few.csv")
    assert message in fails(command, capsys)


@pytest.mark.parametrize("first", ["Ann Example,1961-03-04,0.25,never", "Ann Example,0,0,1"])
def test_a_file_without_a_header_shows_no_patient(first, capsys):
    Path("bare.csv").write_text(f"{first}\n" * 3)
    message = fails(f"evaluate bare.csv {ROLES}", capsys)
    assert "first row" in message
    assert "Ann" not in message


def test_a_full_standard_output(monkeypatch, capsys):
    class Full(io.StringIO):
        def flush(self):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", Full())
        assert "No space left" in fails(f"evaluate internal.csv {ROLES}", capsys)


@pytest.mark.parametrize(
    "command",
    [
        f"request internal.csv {ROLES} --design table1 -o request.json",
        f"request internal.csv {ROLES} -o table.xlsx",
        f"{ESTIMATE} --save-weights weights.csv",
        "benchmark sites.csv --model lr_large --method auto_table1 --main-only --jobs 1 --out results",
    ],
)
def test_a_full_disk(job, command, monkeypatch):
    resource = pytest.importorskip("resource")
    job[0].drop("p", "q").with_columns(site=pl.int_range(pl.len()) % 2).write_csv("sites.csv")
    before, limits, errors = contents(), resource.getrlimit(resource.RLIMIT_FSIZE), io.StringIO()
    monkeypatch.setattr(sys, "stderr", errors)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python 3.11 would keep a cached module that was cut short.
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        status = main(command.split())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 2
    assert "Cannot write" in errors.getvalue()
    assert before.items() <= contents().items()
    assert not list(Path().rglob(".*"))


def test_running_out_of_memory(monkeypatch, capsys):
    monkeypatch.setattr("elsewhere.data.load.read_records", lambda *_, **__: bytes(2**60))
    assert "not enough memory" in fails(ESTIMATE, capsys)


def test_an_interrupted_write_leaves_the_earlier_file():
    before = contents()
    with pytest.raises(KeyboardInterrupt), writing("north.json") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert contents() == before


def test_a_private_file_stays_private():
    Path("north.json").chmod(0o600)
    write_text("north.json", Path("north.json").read_text())
    assert Path("north.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_summary_saved_by_another_editor(job, encoding):
    summary = ew.summarize(job[1], job[2], site="Zürich")
    summary.save("north.json")
    Path("north.txt").write_text(Path("north.json").read_text("utf-8"), encoding)
    assert ew.read_summary("north.txt") == summary


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"by_outcom": False}, "by_outcom"),
        ({"terms": [{"kind": "square", "column": "age", "center": 60}]}, r"terms\.0\.Square\.center"),
        ({"terms": [{"kind": "mean", "column": "age"}]}, r"terms\.0: there is no such kind"),
        ({"version": 3}, "Upgrade"),
        ({"scores": {"p": {"intercept": 0, "parts": [], "optimism": -1}}}, "optimism"),
    ],
)
def test_a_request_edited_by_hand(edit, message):
    Path("request.json").write_text(json.dumps(json.loads(Path("request.json").read_text()) | edit))
    with pytest.raises(ew.ElsewhereError, match=message):
        ew.Request.load("request.json")


def test_arguments_of_the_wrong_type(job):
    _, north, asked, summary = job
    with pytest.raises(UsageError, match="order of the arguments"):
        ew.summarize(asked, north)
    with pytest.raises(UsageError, match="order of the arguments"):
        ew.read_summary(summary)
    with pytest.raises(UsageError, match=r"^A DataFrame is not an estimator"):
        ew.assess(north, north, outcome="y")
    with pytest.raises(UsageError, match="A mapping or its file"):
        ew.read_summary("north.json", mapping=["age"])
    for min_cell in ("10", 2.5, float("nan")):
        with pytest.raises(UsageError, match="whole number"):
            ew.summarize(north, asked, min_cell=min_cell)


def test_values_whose_squares_would_overflow(job):
    _, north, asked, _ = job
    huge = north.with_columns(age=pl.col("age") * 1e200)
    wide = ew.Cohort(sparse.csr_array(huge.select("age").to_numpy()), ["age"], huge["y"].to_numpy())
    for data in (huge, wide):
        with pytest.raises(DataError, match=r"'age'.*past 1e\+30"):
            ew.summarize(data, asked)
