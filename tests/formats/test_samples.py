"""Files that earlier releases wrote still open whole, and give the figures that they gave. See write_samples.py."""

import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import elsewhere as ew
from elsewhere.data.load import as_cohort
from elsewhere.database import extract, predict, read_sql_result
from elsewhere.published.mapping import load_mapping
from elsewhere.study.result import Benchmark, read_results
from elsewhere.study.settings import Settings, read_settings
from elsewhere.summaries.statistics import EffectiveSize
from elsewhere.summaries.terms import Flag, Value

SAMPLES = Path(__file__).parent / "samples"
ESTIMATES = pl.read_csv(SAMPLES / "estimates.csv")


def content(path):
    return json.loads(path.read_text(encoding="utf-8")) | {"version": None}


@pytest.mark.parametrize(
    ("record", "name"),
    [
        (ew.Request, "request-1.json"),
        (ew.Request, "query-request.json"),
        (ew.Request, "request-2.json"),
        (ew.Request, "request-censored-2.json"),
        (ew.Summary, "summary-censored-2.json"),
        (ew.Summary, "summary-1.json"),
        (ew.Summary, "summary-2.json"),
        (ew.Summary, "saved-table-1.json"),
    ],
)
def test_a_json_file_is_saved_again_with_every_value(record, name, tmp_path):
    record.load(SAMPLES / name).save(tmp_path / name)
    assert content(tmp_path / name) == content(SAMPLES / name)


def test_a_request_and_its_summary_have_their_scores_subgroups_and_findings():
    request, summary = ew.Request.load(SAMPLES / "request-1.json"), ew.Summary.load(SAMPLES / "summary-1.json")
    assert (request.design, request.by_outcome) == ("tailored", True)
    assert request.subgroups == (Flag("female"), Flag("female", negated=True))
    assert [finding.code for finding in request.findings] == ["left_out", "fidelity", "fidelity", "over_budget"]
    assert (request.scores["p_gbm"].optimism, request.scores["p_lr"].optimism) == (1.29, 1)
    assert summary.scores == request.scores
    assert (summary.size, summary.outcome_rate.low, summary.effective_size) == (900, 0.29, None)
    assert [(group.condition, group.size) for group in summary.subgroups] == list(
        zip(request.subgroups, (458, 442), strict=True)
    )
    assert [finding.code for finding in summary.findings] == ["hidden"]


def test_only_version_2_of_a_weighted_summary_has_its_effective_size():
    old, new = (ew.Summary.load(SAMPLES / name) for name in ("summary-weighted-1.json", "summary-2.json"))
    assert (old.statistics, old.outcome_rate) == (new.statistics, new.outcome_rate)
    assert (old.effective_size, new.effective_size) == (None, EffectiveSize(887, 258, 630))
    assert [finding.code for finding in old.findings] == ["hidden", "no_effective_size"]
    assert [finding.code for finding in new.findings] == ["hidden"]


def test_a_query_result_is_the_summary_that_it_was():
    summary = read_sql_result(SAMPLES / "query-result-1.csv", SAMPLES / "query-request.json", site="Leeds")
    assert (summary.size, summary.min_cell) == (900, 10)
    assert summary == ew.Summary.load(SAMPLES / "query-summary.json")


def test_a_query_result_of_version_2_has_its_policy_subgroups_and_weights():
    summary = read_sql_result(SAMPLES / "query-result-2.csv", SAMPLES / "request-2.json")
    assert (summary.size, summary.policy, len(summary.subgroups)) == (900, "cms", 1)
    assert summary.outcome_rate.low < 0.3046 < summary.outcome_rate.high
    assert 850 < summary.effective_size.all < 900


def test_a_censored_request_has_its_follow_up_and_dictionary():
    request = ew.Request.load(SAMPLES / "request-censored-2.json")
    assert (request.follow_up.time, request.follow_up.horizon, request.follow_up.competing) == ("months", 24, ("2",))
    assert list(request.dictionary.columns) == ["status", "months", "age", "female", "smoking"]
    assert request.described["age"].other_units["months"].divide == 12


def test_the_lines_that_r_released_are_the_summary_that_python_gave():
    released, summary = (ew.read_summary(SAMPLES / name) for name in ("released-2.json", "summary-censored-2.json"))
    assert (released.size, released.horizon, released.labels["age"]) == (900, 24, "Age (years)")
    assert 600 < released.effective_size.rate < 900
    assert released == summary


def test_a_dictionary_says_what_it_said():
    options = {"outcome": "y", "features": ["age", "female"], "design": "table1"}
    found = ew.request(SAMPLES / "internal.csv", **options, dictionary=SAMPLES / "dictionary-1.csv").dictionary
    assert found.labels == {"age": "Age (years)", "female": "Female sex"}
    assert (found.population, found.columns["age"].definition) == ("Adults seen in the clinic", "At the first visit")


def test_a_sites_mapping_does_what_it_did():
    rows = pl.DataFrame({"Outcome": ["Died", "Alive", "Alive"], "age_months": [600, -1, 840], "Sex": ["F", "M", "F"]})
    request = ew.Request("y", (Value("age"), Flag("female")), by_outcome=False)
    summary = ew.summarize(rows, request, mapping=SAMPLES / "site-mapping-1.csv", min_cell=0)
    assert [summary.outcome_rate.low, *summary.table()["low"][:2]] == pytest.approx([1 / 3, 60, 2 / 3])


def test_a_mapping_says_what_it_said():
    assert load_mapping(SAMPLES / "mapping-1.csv") == {
        "Age, years, mean (SD)": "age",
        "Sex: Women": "female",
        "Sex: Men": "not female",
        "Quetelet index, median (IQR)": "bmi",
        "Dialysis": "dialysis",
        "Ward": "ignore",
    }
    table = ew.read_summary(SAMPLES / "table1.csv", cases="Died", mapping=SAMPLES / "mapping-1.csv")
    assert table == ew.Summary.load(SAMPLES / "saved-table-1.json")


@pytest.mark.parametrize("name", ["sheet-1.csv", "sheet-1.xlsx"])
def test_every_line_of_a_sheet_is_read(name):
    summary = ew.read_summary(SAMPLES / name)
    figures = summary.table()
    assert (summary.size, summary.outcome_rate.low) == (900, 0.29)
    assert (len(figures), figures["hidden"].sum(), figures["unused"].count()) == (2 * 14, 4, 0)
    mean_age = figures.filter(row="age", among="cases", measure="mean").select("low", "high")
    assert mean_age.row(0) == pytest.approx((67.605, 67.615))


@pytest.mark.parametrize("name", ESTIMATES["file"].unique(maintain_order=True))
def test_a_sites_file_gives_the_estimates_that_it_gave(name):
    summary = ew.read_summary(SAMPLES / name, request=SAMPLES / "query-request.json")
    result = ew.estimate(SAMPLES / "internal.csv", summary, outcome="y", predictions=["p_lr", "p_gbm"])
    found = result.table(subgroups=True)
    frozen = ESTIMATES.filter(file=name).drop("file")
    assert frozen["estimate"].count() >= 8
    found = found.filter(pl.col("metric").is_in(frozen["metric"].to_list()))  # Later releases may give more metrics.
    assert_frame_equal(found.select(frozen.columns), frozen, rel_tol=1e-6, abs_tol=1e-8)


def test_an_omop_study_extracts_what_it_extracted(tmp_path):
    extract(SAMPLES / "omop-study-1.toml", SAMPLES / "cdm", tmp_path)
    stored = SAMPLES / "extract-1"
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in stored.iterdir()}
    for path in stored.glob("*.parquet"):
        assert_frame_equal(pl.read_parquet(tmp_path / path.name), pl.read_parquet(path), check_row_order=False)
    assert_frame_equal(pl.read_csv(tmp_path / "attrition.csv"), pl.read_csv(stored / "attrition.csv"))
    assert content(tmp_path / "extract.json") == content(stored / "extract.json")


def test_an_extract_has_its_rows_features_and_predictions():
    folder = SAMPLES / "extract-1"
    cohort = as_cohort(folder, columns=["999102"])  # A condition that was looked for, and that nobody has.
    assert (cohort.size, cohort.outcome.sum(), cohort.numbers("999102").sum()) == (17, 5, 0)
    lines = pl.read_parquet(folder / "features.parquet")
    assert [cohort.numbers(feature)[row] for row, feature, _ in lines.rows()] == lines["value"].to_list()
    assert cohort.labels_of["1002"] == "age in years"
    assert predict(SAMPLES / "model", folder) == pytest.approx(cohort.numbers("p_glm"))


def test_a_benchmarks_study_file_has_its_settings():
    assert read_settings(SAMPLES / "benchmark-study-1.toml", {}) == Settings(
        sources={"York": SAMPLES / "internal.csv", "Leeds": SAMPLES / "site.csv"},
        outcomes=["y"],
        exclude=["p_lr", "p_gbm"],
        features={"small": ["age", "female"]},
        internal=["Leeds"],
        models=["lr_small", "lr_large"],
        methods=["paper", "auto_tailored"],
        experiments=[],
        scale=1,
        seed=3,
    )


def test_a_benchmarks_results_give_the_errors_that_they_gave():
    rows, empty = read_results(SAMPLES / "benchmark-results-1.parquet"), pl.DataFrame()
    errors = Benchmark(rows, empty, empty, empty, simulated=False, scale=1, seed=3, findings=()).errors()
    assert_frame_equal(errors, pl.read_csv(SAMPLES / "benchmark-errors.csv"), check_dtypes=False)
