"""An evaluation's Table 1, and the labels of a dictionary in both reports."""

import pickle
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import elsewhere as ew
from elsewhere.cli.main import main
from elsewhere.report import evaluation_columns
from elsewhere.report.evaluation_table_one import table_one
from tests.report.pages import MARKUP, Page, estimated, patients

ROLES = {"outcome": "y", "predictions": "p"}
ROW = pl.int_range(pl.len())
DICTIONARY = {"y": "Bleeding", "age": {"label": "Age", "unit": "years"}, "smoker": MARKUP}


def described(result, features=None, min_cell=11):
    """The table, and its cells by the name of their row."""
    (table,) = table_one(result._view(min_cell), features)
    return table, {name: [getattr(cell, "text", cell) for cell in cells] for name, *cells in table.rows}


def mean(cell):
    return float(cell.partition(" ")[0])


def with_cases(rows, name, cases, others):
    """A flag that so many cases and so many non-cases have."""
    return rows.with_columns((ROW.over("y") < pl.when("y").then(cases).otherwise(others)).alias(name))


def test_exact_figures_are_those_of_the_rows_that_have_a_value():
    rows = patients().with_columns(
        pl.when(~pl.col("y") | (ROW % 2 == 0)).then("age").alias("age"), stage=ROW % 3 * 5 + 5, ward=ROW % 2
    )
    rows = rows.with_columns(pl.col("ward").replace_strict({0: "north", 1: "South"}))
    table, cells = described(ew.evaluate(rows, **ROLES), min_cell=0)
    groups = [rows, rows.filter("y"), rows.filter(~pl.col("y"))]
    names = ["All patients", "Cases", "Non-cases"]
    assert table.header[1:] == [f"{name} (n = {len(g):,})" for name, g in zip(names, groups, strict=True)]
    assert cells["age, mean (SD)"] == [f"{g['age'].mean():#.3g} ({g['age'].std(ddof=0):#.3g})" for g in groups]
    for name, holds in (("smoker", pl.col("smoker")), ("age: missing", pl.col("age").is_null())):
        assert cells[name] == [f"{len(g.filter(holds)):,} ({len(g.filter(holds)) / len(g):.1%})" for g in groups]
    assert list(cells)[-5:] == ["stage: 5", "stage: 10", "stage: 15", "ward: north", "ward: South"]


def test_columns_are_judged_on_some_rows_and_described_on_all(monkeypatch):
    rows = patients().with_columns(ward=pl.when(ROW % 100 == 1).then(pl.lit("rare")).otherwise(pl.lit("usual")), n=ROW)
    result = ew.evaluate(rows, **ROLES)
    whole = described(result, min_cell=0)[1]
    monkeypatch.setattr(evaluation_columns, "JUDGED_ROWS", 400)
    assert described(result, min_cell=0)[1] == whole
    assert whole["ward: rare"][0] == "40 (1.0%)"


def test_survey_weights_count():
    rows = patients().with_columns(w=1 + 9 * (pl.col("age") > 60))
    cells = described(ew.evaluate(rows, **ROLES, weights="w"))[1]
    assert mean(cells["age, mean (SD)"][0]) == pytest.approx(np.average(rows["age"], weights=rows["w"]), abs=0.2)
    assert list(cells) == ["age, mean (SD)", "smoker"]


@pytest.mark.parametrize("others", [3, 101, 105])
@pytest.mark.parametrize("min_cell", [11, 21])
def test_the_table_is_the_same_whatever_a_small_count_is(others, min_cell):
    """So everyone's figure, too, tells nothing more of it."""
    rows = patients(600)
    tables = [
        described(ew.evaluate(with_cases(rows, "rare", cases, others), **ROLES), ["rare"], min_cell)[1]["rare"]
        for cases in (0, 1, 6, min_cell - 1)
    ]
    assert all(table == tables[0] for table in tables)
    assert tables[0][1].startswith("≤")


def test_a_small_count_in_a_large_class_is_a_bound_and_not_the_middle_of_its_range():
    rows = with_cases(patients(8000), "rare", 10, 300)
    assert described(ew.evaluate(rows, **ROLES), ["rare"])[1]["rare"][1].startswith("≤ 0.")


def test_everyones_share_is_a_range_where_a_class_hides_a_small_count():
    """Its middle, less the non-cases' share, would seem to leave five or six cases."""
    rows = with_cases(patients(8000), "rare", 1, 30)
    everyone, cases, others = described(ew.evaluate(rows, **ROLES), ["rare"])[1]["rare"]
    low, high = map(float, everyone.removesuffix("%").split("–"))
    assert low < 100 * 31 / 8000 < 100 * 40 / 8000 < high
    assert cases.startswith("≤") and "–" not in others


def test_a_few_missing_values_are_not_told_from_none():
    gaps = patients().with_columns(age=pl.when(ROW >= 3).then("age"))
    assert list(described(ew.evaluate(gaps, **ROLES))[1]) == ["age, mean (SD)", "smoker"]


def test_only_characteristics_are_described():
    rng, size = np.random.default_rng(0), 4000
    rows = patients(size).with_columns(
        number=ROW + 10_000,
        patientId=(ROW % 40).cast(pl.String).str.replace("^", "P"),
        household=ROW % 500,
        admitted=pl.Series([date(2020, 1, 1) + timedelta(int(day)) for day in rng.integers(9, size=size)]),
        seen=pl.lit("03/04/2024"),
        month=(ROW % 9 + 1).cast(pl.String).str.replace("^", "2024-0"),
        day=20240101 + ROW % 28,
        sas_date=22000 + ROW % 300,
        notes=pl.when(ROW < 20).then(pl.lit("seen by Dr Who")).otherwise(pl.format("note {}", ROW % 190)),
        predicted_class=pl.col("p") > 0.3,
        old=pl.col("q").round(2),
        risk_percent=100 * pl.col("q"),
        ejection=pl.Series(rng.uniform(0.2, 0.7, size).round(2)),
        blood=pl.when(ROW == 0).then(pl.lit("Bombay")).otherwise(pl.lit("O")),
    )
    table, cells = described(ew.evaluate(rows, **ROLES, cluster="household"))
    assert list(cells) == ["age, mean (SD)", "smoker", "ejection, mean (SD)", "blood: O"]
    assert "Rare levels" in table.note
    assert "Not described: q, number" in table.note


def test_named_features_come_in_their_order_and_none_gives_no_table(tmp_path):
    result = ew.evaluate(patients(), **ROLES)
    assert list(described(result, ["smoker", "Q"])[1]) == ["smoker", "q, mean (SD)"]
    assert not list(table_one(result._view(11), []))
    with pytest.raises(ew.DataError, match="no column 'agee'"):
        result.report(tmp_path / "tables.xlsx", features="agee")
    assert not list(tmp_path.iterdir())


def test_a_column_is_left_out_while_any_of_its_subgroups_counts_are_withheld():
    rows = with_cases(patients(), "rare", 4, 60)
    assert list(described(ew.evaluate(rows, **ROLES, by=["rare", "smoker"]))[1]) == ["age, mean (SD)", "smoker"]


def test_a_small_class_has_no_table_and_an_empty_one_no_column():
    assert not list(table_one(ew.evaluate(patients(200).with_columns(y=ROW < 5), **ROLES)._view(11), None))
    assert described(ew.evaluate(patients(200).with_columns(y=False), **ROLES))[0].header == [
        "",
        "All patients (n = 200)",
    ]


def test_censored_patients_are_described_with_the_non_cases_and_their_time_is_not():
    rows = patients().with_columns(t=pl.when("y").then(0.5).when(pl.col("age") > 60).then(0.2).otherwise(2))
    table, cells = described(ew.evaluate(rows, **ROLES, time="t", horizon=1))
    assert table.header[3] == f"Others (n = {len(rows) - rows['y'].sum():,})"
    assert list(cells) == ["age, mean (SD)", "smoker"]
    assert mean(cells["age, mean (SD)"][2]) == pytest.approx(rows.filter(~pl.col("y"))["age"].mean(), abs=0.1)


def test_a_parquet_file_is_read_again_for_its_other_columns_unless_it_has_changed(tmp_path):
    patients().write_parquet(path := tmp_path / "rows.parquet")
    result = pickle.loads(pickle.dumps(ew.evaluate(path, **ROLES)))
    assert described(result)[1] == described(ew.evaluate(patients(), **ROLES))[1]
    patients(seed=1).write_parquet(path)
    with pytest.raises(ew.DataError, match="has changed since it was evaluated"):
        described(result)


def test_an_evaluations_report_has_the_dictionarys_labels(tmp_path):
    page = Page(ew.evaluate(patients(), **ROLES, by="smoker", dictionary=DICTIONARY), tmp_path)
    assert [row[0] for row in page.rows("Characteristics")] == ["Age (years), mean (SD)", MARKUP]
    assert "“Bleeding”" in page.text
    assert page.rows("Patients and outcomes")[1][0].startswith(f"{MARKUP} = ")
    assert "smoker" not in page.text
    assert "<script>" not in page.html


def test_a_dictionary_leaves_the_users_cohort_as_it_was_and_a_slip_in_it_is_refused():
    cohort = ew.Cohort(patients(), **ROLES)
    ew.evaluate(cohort, dictionary=DICTIONARY)
    assert not cohort.labels_of
    with pytest.raises(ew.DataError, match="'smokr', which is not a column"):
        ew.evaluate(cohort, dictionary={"age": "Age", "smokr": "Smokes"})


def test_an_estimates_dictionary_comes_before_the_requests():
    internal = patients()
    asked = ew.request(internal, outcome="y", features=["age"], design="table1", dictionary={"age": "Old label"})
    result = ew.estimate(internal, ew.summarize(patients(seed=1), asked), **ROLES, dictionary=DICTIONARY)
    assert result.summaries[0].labels["age"] == "Age (years)"
    assert estimated(internal, {"north": patients(seed=1)}).summaries[0].labels == {}


def test_the_command_labels_and_matches_a_published_table_by_the_dictionary(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patients().rename({"age": "v1", "smoker": "v2"}).write_csv("rows.csv")
    (tmp_path / "labels.csv").write_text("column,label,unit\ny,Bleeding,\nv1,Age,years\nv2,Current smoker,\n")
    (tmp_path / "table.csv").write_text(
        "Characteristic,No bleeding (n = 1500),Bleeding (n = 500)\n"
        '"Age, years, mean (SD)",55.0 (9.8),60.1 (9.7)\n"Current smoker, n (%)",390 (26.0),210 (42.0)\n'
    )
    common = ["--outcome", "y", "--prediction", "p", "--dictionary", "labels.csv", "--report"]
    assert main(["estimate", "rows.csv", "table.csv", "--cases", "Bleeding", *common, "estimate.html"]) == 0
    assert main(["evaluate", "rows.csv", "--feature", "v1", *common, "evaluation.html"]) == 0
    estimate, evaluation = ((tmp_path / f"{name}.html").read_text("utf-8") for name in ("estimate", "evaluation"))
    assert "Age (years)" in estimate and "Age (years)" in evaluation
    assert "Current smoker" in estimate and "Current smoker" not in evaluation
