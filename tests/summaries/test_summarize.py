import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import elsewhere as ew
from elsewhere.findings.catalogue import discreet
from elsewhere.summaries.terms import Band, Flag, Hinge, Level, Missing, Part, Product, Risk, Score, Square, Value
from tests.simulated import rows

SAMPLES = Path(__file__).parent / "samples"
SCORE = Score(-1, (Part(0.02, Value("age")), Part(0.5, Product((Band("lab", 0), Flag("female", negated=True))))))
RULE = ((pl.col("lab") >= 0) & ~pl.col("female")).fill_null(False)
TERMS = {
    Flag("female"): pl.col("female"),
    Flag("smoker", negated=True): 1 - pl.col("smoker"),
    Level("stage", " iii"): pl.col("stage") == "III",
    Band("age", 50, 70, "right"): pl.col("age").is_between(50, 70, "right"),
    Band("age", high=50): pl.col("age") < 50,
    Missing("lab"): pl.col("lab").is_null(),
    Value("lab"): pl.col("lab"),
    Square("lab", 1): (pl.col("lab") - 1) ** 2,
    Hinge("age", 60): (pl.col("age") - 60).clip(0),
    Product((Flag("female"), Band("lab", 0))): pl.col("female").cast(int) * (pl.col("lab") >= 0).cast(int),
    Product((Value("age"), Value("lab"))): pl.col("age") * pl.col("lab"),
    Risk("s", 0.5, 2): 1 / (1 + (-2 * (-1.5 + 0.02 * pl.col("age") + 0.5 * RULE.cast(float))).exp()),
}
REQUEST = ew.Request("y", tuple(TERMS), scores={"s": SCORE})


def with_gaps(size):
    return rows(size).with_columns(lab=pl.when(pl.int_range(size) % 7 > 0).then("lab"))


@pytest.mark.parametrize("min_cell", [0, 11])
def test_every_kind_of_term_has_its_plain_meaning(min_cell):
    data = with_gaps(3000 if min_cell == 0 else 500)
    summary = ew.summarize(data, REQUEST, min_cell=min_cell)
    assert len(summary.statistics) >= 2 * len(TERMS) - 2
    for s in summary.statistics:
        expected = data.filter(y=int(s.among == "cases")).select(TERMS[s.term].mean()).item()
        assert s.low - 1e-9 <= expected <= s.high + 1e-9
        assert min_cell or s.low == s.high


def test_every_kind_of_input_gives_one_summary(tmp_path):
    data = with_gaps(800)
    data.write_csv(tmp_path / "site.csv")
    data.write_parquet(tmp_path / "site.parquet", row_group_size=100)
    data.write_excel(tmp_path / "site.xlsx")
    expected = ew.summarize(data, REQUEST).table()
    for given in (data.to_pandas(), data.to_arrow(), data.reverse(), *tmp_path.iterdir()):
        found = ew.summarize(given, REQUEST).table()
        assert np.allclose(found.select("low", "high"), expected.select("low", "high"), rtol=1e-10)


def test_sparse_features_with_gaps():
    matrix = np.array([[1, 0], [0, 2.5], [np.nan, 0], [1, np.nan]] * 30)
    cohort = ew.Cohort(sparse.csr_array(matrix), ["a", "b"], outcome=np.arange(120) < 60)
    summary = ew.summarize(cohort, ew.Request("y", (Flag("a"), Value("b"))), min_cell=0)
    found = {str(s.term): s.low for s in summary.statistics if s.among == "cases"}
    assert found == pytest.approx({"a": 2 / 3, "b": 2.5 / 3, "a is missing": 0.25, "b is missing": 0.25})


def test_a_site_without_the_outcome_answers_an_unsplit_request():
    summary = ew.summarize(rows().drop("y"), ew.Request("y", (Value("age"),), by_outcome=False), min_cell=0)
    assert summary.outcome_rate is None
    assert summary.statistics[0].low == pytest.approx(rows()["age"].mean())


@pytest.mark.parametrize(
    ("change", "message"),
    [({"female": pl.col("female") + 1}, "'female'.*yes/no"), ({"age": pl.col("stage")}, "'age'.*numbers")],
)
def test_a_column_coded_otherwise_is_named(change, message):
    with pytest.raises(ew.ElsewhereError, match=message):
        ew.summarize(rows().with_columns(**change), REQUEST)


@pytest.mark.parametrize("min_cell", [0, 11])
def test_findings_from_reading_leave_the_site_without_its_paths_lines_or_counts(tmp_path, min_cell):
    lines = ["y,grade,age", *(f"{at % 2},{at % 3},{40 + at % 37}" for at in range(200)), "0,2", "1,severe,50", "0,1,60"]
    (tmp_path / "private.csv").write_text("\n".join(lines))
    asked = ew.Request("y", (Level("grade", "1"), Value("age")))
    summary = ew.summarize(tmp_path / "private.csv", asked, min_cell=min_cell, site="Leeds")
    noticed = [finding for finding in summary.findings if finding.code != "hidden"]
    assert [finding.code for finding in noticed] == ["short_lines", "mixed_column"]
    assert not re.search(r"\d|private|severe", str([vars(finding) for finding in noticed]))
    assert [discreet(finding, 10).code for finding in noticed] == ["short_lines", "mixed_column"]  # As a report does.


def test_what_several_batches_notice_is_said_once(monkeypatch):
    clean, mixed = ({"y": [0, 1] * 40, "grade": ["0", "1", "2", highest] * 20} for highest in ("3", "3+"))
    batches = [ew.Cohort(batch, outcome="y", source=f"batch {at}") for at, batch in enumerate([clean, mixed, mixed])]
    monkeypatch.setattr("elsewhere.summaries.summarize.cohort_batches", lambda data, **options: batches)
    summary = ew.summarize("site.parquet", ew.Request("y", (Level("grade", "1"),)), min_cell=0)
    assert [finding.code for finding in summary.findings] == ["mixed_column"]


def test_a_finding_about_a_column_that_was_not_asked_for_stays_at_the_site():
    cohort = ew.Cohort(rows(400).with_columns(grade=pl.Series(["0", "1", "2", "3+"] * 100)), outcome="y")
    assert ew.summarize(cohort, ew.Request("y", (Level("Grade", "1"),))).findings[0].code == "mixed_column"
    assert ew.summarize(cohort, ew.Request("y", (Value("age"),))).findings == ()


def test_stored_files_of_version_1_open_whole(tmp_path):
    assert ew.Request.load(SAMPLES / "request.json") == REQUEST
    stored, fresh = ew.read_summary(SAMPLES / "summary.json"), ew.summarize(with_gaps(3000), REQUEST, min_cell=0)
    assert (stored.size, stored.outcome_rate, stored.scores) == (3000, fresh.outcome_rate, {"s": SCORE})
    assert [s.low for s in stored.statistics] == pytest.approx([s.low for s in fresh.statistics], abs=1e-4)
    stored.save(tmp_path / "again.json")
    assert ew.read_summary(tmp_path / "again.json") == stored


def test_a_weighted_summary_of_version_1_says_that_it_has_no_effective_size():
    old, new = (ew.read_summary(SAMPLES / f"summary-weighted-{version}.json") for version in (1, 2))
    assert (old.statistics, old.outcome_rate) == (new.statistics, new.outcome_rate)
    assert (old.effective_size, [finding.code for finding in old.findings]) == (None, ["no_effective_size"])
    assert (new.effective_size.all, new.findings) == (2400, ())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "Upgrade"),
        ({"format": "elsewhere-summary"}, "is an elsewhere summary"),
        ({"terms": [{"kind": "code", "column": "__import__('os')"}]}, "damaged at terms.0"),
        ({"scores": {}}, "score 's', which is not defined"),
        ({"terms": [{"kind": "band", "column": "age"}]}, "no ends"),
        ({"terms": [{"kind": "hinge", "column": "age", "knot": float("nan")}]}, "not whole, valid JSON"),
    ],
)
def test_a_bad_request_is_refused_with_the_cause(tmp_path, change, message):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads((SAMPLES / "request.json").read_text()) | change))
    with pytest.raises(ew.ElsewhereError, match=message):
        ew.Request.load(tmp_path / "bad.json")


def test_naming_the_usual_event_does_not_let_a_site_give_one_for_censored():
    internal = pl.DataFrame({"status": [0, 1] * 100, "days": range(1, 201), "age": [50, 60, 70, 80, 90] * 40})
    asked = ew.request(internal, outcome="status", event=1, time="days", horizon=100, design="table1")
    as_in_r = internal.with_columns(pl.col("status") + 1)
    with pytest.raises(ew.DataError, match="If 1 is censored and 2 is the event"):
        ew.summarize(as_in_r, asked)
    assert ew.summarize(as_in_r, asked, event=2) == ew.summarize(internal, asked)
    assert "status_one_two" in [finding.code for finding in ew.summarize(as_in_r, asked, event=1).findings]
