"""A table's columns are compared with the request's dictionary as a file's are."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import elsewhere as ew
from elsewhere.answering.value_counts import sorted_columns
from elsewhere.cli.main import main
from elsewhere.database import TableRows, summarize_database
from elsewhere.database.engines.connect import connect
from elsewhere.summaries.dictionary import Description, Dictionary
from elsewhere.summaries.notices import ColumnWarning
from elsewhere.summaries.terms import Missing
from tests.answering.random_sites import assert_same
from tests.database.cases import answered_in_sql


def simulated(seed, size=600):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "y": rng.random(size) < 0.3,
            "age": rng.integers(40, 90, size),
            "creatinine": rng.lognormal(0, 0.3, size).round(2),
            "smoker": (rng.random(size) < 0.15).astype(int),
            "ward": rng.choice(["ICU", "Surgery", "Medicine"], size),
        }
    )


REQUEST = ew.request(simulated(0), outcome="y", features=["age", "creatinine", "smoker", "ward"], design="table1")
ODD = simulated(1).with_columns(
    age=pl.when(pl.int_range(pl.len()) % 20 == 0).then(999).otherwise("age"),
    creatinine=pl.col("creatinine") * 88.4,
    smoker=1 - pl.col("smoker"),
    ward=pl.col("ward").replace("ICU", "Intensive care"),
)
MENDED = {
    "age": {"missing": 999},
    "creatinine": {"divide": 88.4},
    "smoker": {"recode": {0: 1, 1: 0}},
    "ward": {"recode": {"Intensive care": "ICU"}},
}


def test_the_notices_are_those_of_a_file(server):
    table = f"{server.load({'odd': ODD})}.odd"
    with pytest.warns(ColumnWarning):
        found = summarize_database(server.source, REQUEST, TableRows(table)).notices
    with pytest.warns(ColumnWarning):
        assert found == ew.summarize(ODD, REQUEST).notices
    assert {notice.column for notice in found} == set(MENDED)


def test_a_word_in_a_measurement_is_refused_though_only_gaps_are_counted(server, tmp_path):
    described = Dictionary({"lactate": Description("number", usual=(1, 2, 3))})
    request = ew.Request("y", (Missing("lactate"),), dictionary=described)
    rows = pl.DataFrame({"y": [0, 1] * 100, "lactate": ["1", "1.5", "2", "3", "not taken"] * 40})
    table = TableRows(f"{server.load({'words': rows})}.words")
    with pytest.raises(ew.DataError, match="'lactate' should hold numbers"):
        summarize_database(server.source, request, table)
    mended = replace(table, mapping={"lactate": {"missing": "not taken"}})
    expected = ew.summarize(rows, request, mapping=mended.mapping)
    assert_same(summarize_database(server.source, request, mended), expected)
    for blind in (False, True):
        with pytest.raises(ew.DataError, match="'lactate' should hold numbers"):
            answered_in_sql(server, request, table, tmp_path, blind=blind)
        assert_same(answered_in_sql(server, request, mended, tmp_path, blind=blind), expected)


def test_a_code_for_missing_is_noticed_in_a_converted_column(tmp_path):
    ODD.with_columns(age=pl.when(age=999).then(999).otherwise(7 * pl.col("age"))).write_csv(tmp_path / "odd.csv")
    (notice,) = summarize_database(tmp_path, REQUEST, TableRows("odd", mapping=MENDED | {"age": {"divide": 7}})).notices
    assert (notice.column, notice.subject) == ("age", "999")


def test_a_mapping_ends_them(tmp_path):
    ODD.write_csv(tmp_path / "odd.csv")
    assert summarize_database(tmp_path, REQUEST, TableRows("odd", mapping=MENDED)).notices == ()


def test_they_come_with_a_refusal(tmp_path):
    ODD.drop("ward").write_csv(tmp_path / "odd.csv")
    with pytest.raises(ew.DataError, match=r"(?s)no column 'ward'.*age: It holds 999"):
        summarize_database(tmp_path, REQUEST, TableRows("odd"))


def test_no_row_leaves_the_database(tmp_path):
    pl.DataFrame({"a": [1, 2, 2], "b": [9, 8, 7], "name": ["Ann", "Bo", "Cy"]}).write_parquet(tmp_path / "t.parquet")
    with connect(tmp_path) as engine:
        columns = sorted_columns(engine, engine.table(["t"]), ["a", "B", "absent"])
    assert [columns.labels(name).to_list() for name in columns.names] == [list("122"), list("789"), [None] * 3]


def test_the_command_writes_the_mapping_of_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ODD.rename({"age": "Age_years"}).write_parquet("odd.parquet")
    REQUEST.save("request.json")
    for source, name in ((["odd.parquet"], "file.csv"), ([".", "--table", "odd"], "table.csv")):
        assert main(["summarize", *source, "--request", "request.json", "--write-mapping", name]) == 0
    assert "Age_years" in (tmp_path / "table.csv").read_text()
    assert (tmp_path / "table.csv").read_text() == (tmp_path / "file.csv").read_text()
