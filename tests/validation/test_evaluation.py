import subprocess
import sys
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import chdtrc

import elsewhere as ew
from elsewhere.findings.catalogue import discreet
from elsewhere.metrics import sample

CURVES = ("roc_curve", "precision_recall_curve", "calibration_curve", "calibration_bins", "decision_curve")


def evaluate(rows, predictions="p", **options):
    return ew.evaluate(rows, outcome="y", predictions=predictions, **options)


def codes(result):
    return {finding.code for finding in result.findings}


def test_the_table_starts_with_the_fixed_columns(rows):
    assert evaluate(rows).table().columns[:5] == ["model", "metric", "estimate", "lower", "upper"]
    compared = ew.compare(rows, outcome="y", predictions=["p", "q"]).table()
    assert compared.columns[:7] == ["model", "versus", "metric", "difference", "lower", "upper", "p_value"]


def test_a_subgroup_equals_its_rows_alone(rows):
    options = {"weights": "w", "cluster": "patient", "thresholds": 0.3}
    grouped, alone = evaluate(rows, by="site", **options), evaluate(rows.filter(site="C"), **options)
    for method in ("table", *CURVES):
        ours, expected = getattr(grouped, method)().filter(subgroup="C"), getattr(alone, method)()
        assert_frame_equal(ours.drop("by", "subgroup"), expected.drop("by", "subgroup"))


def test_row_order_and_the_kind_of_frame_change_nothing(rows):
    options = {"predictions": ["p", "q"], "weights": "w", "by": "site", "thresholds": 0.3}
    shuffled = rows.sample(fraction=1, shuffle=True, seed=1).to_pandas()
    assert_frame_equal(evaluate(rows, **options).table(), evaluate(shuffled, **options).table())


def test_rows_without_weight_do_not_count(rows):
    rows = rows.with_columns(w=pl.col("w") * (pl.col("site") != "A"))
    zeroed, removed = (evaluate(part, weights="w", by="site") for part in (rows, rows.filter(pl.col("w") > 0)))
    assert_frame_equal(zeroed.table(), removed.table())
    assert_frame_equal(zeroed.sizes(), removed.sizes())


def test_the_whole_table_sorts_once(rows, monkeypatch):
    descending, unsorted = sample._descending, []
    monkeypatch.setattr(sample, "_descending", lambda p: unsorted.append((np.diff(p) > 0).any()) or descending(p))
    result = evaluate(rows, weights="w", by="site", metrics="all", thresholds=[0.1, 0.3])
    for curve in CURVES:
        getattr(result, curve)()
    assert sum(unsorted) == 1


def test_a_subgroup_without_cases_keeps_what_is_defined(rows):
    result = evaluate(rows.with_columns(y=pl.col("y") * (pl.col("site") != "A")), by="site")
    found = result.table().filter(subgroup="A").rows_by_key("metric", named=True, unique=True)
    assert (found["auroc"]["estimate"], found["auroc"]["reason"]) == (None, "there are no cases")
    assert found["brier"]["estimate"] > 0
    assert found["observed_risk"]["lower"] == 0 < found["observed_risk"]["upper"]
    assert result.table().filter(subgroup="B")["estimate"].null_count() == 0
    assert result.roc_curve().filter(subgroup="A").is_empty()
    assert {f.code for f in result.findings if f.subgroup == "site = A"} == {"undefined_metric", "test_set_too_small"}


def test_auroc_is_never_flipped(rows):
    result = evaluate(rows.with_columns(p=1 - pl.col("p")), metrics="auroc")
    assert result.table()["estimate"][0] == pytest.approx(1 - evaluate(rows).table()["estimate"][0])
    assert "worse_than_chance" in codes(result)


def test_a_perfect_score_on_few_rows_has_a_wide_interval():
    table = evaluate({"y": [0, 0, 0, 1, 1, 1], "p": [0.1, 0.2, 0.3, 0.7, 0.8, 0.9]}, thresholds=0.5).table()
    perfect = table.filter(pl.col("metric").is_in(["auroc", "average_precision", "sensitivity", "ppv"]))
    assert perfect["estimate"].to_list() == pytest.approx([1] * 4)
    assert perfect["lower"].to_list() == pytest.approx([3 / (3 + 1.959964**2)] * 4)


def test_one_row_gives_values_without_intervals():
    result = evaluate({"y": [1], "p": [0.3]}, thresholds=0.5)
    assert result.table().filter(metric="brier")["estimate", "lower"].row(0) == (pytest.approx(0.49), None)
    assert "too small" in str(result)


def test_certain_and_wrong_predictions_are_pointed_out(rows):
    assert "certain_and_wrong" in codes(evaluate(rows.with_columns(pl.col("p").round(0))))
    assert not codes(evaluate(rows))


def test_copies_of_a_patient_do_not_narrow_a_clustered_interval(rows):
    rows = rows.with_row_index("id")
    once, thrice = (evaluate(part, cluster="id").table() for part in (rows, pl.concat([rows] * 3)))
    assert_frame_equal(once, thrice)


def test_subgroups_sort_as_numbers_and_keep_missing_values(rows):
    result = evaluate(rows.with_columns(band=pl.Series([10, 2, None, 1] * 100)), by="band")
    assert result.sizes()["subgroup", "size"].rows() == [
        (None, 400),
        ("1", 100),
        ("2", 100),
        ("10", 100),
        ("(missing)", 100),
    ]


@pytest.mark.parametrize(
    "days",
    [
        [date(2023, 12, 31), date(2024, 4, 2)],
        ["2023-12-31 23:10", "2024-04-02T08:00:00"],
        ["31/12/2023", "2/4/2024"],
        ["12/31/23", "4/2/24"],
        ["31 Dec 2023", "02-APR-2024"],
        ["31.12.2023", "02.04.2024"],
        [20231231, 20240402],
    ],
)
def test_periods_from_dates_as_people_write_them(rows, days):
    result = evaluate(rows.with_columns(day=pl.Series(days * 200)), by="day", period="quarter", metrics="brier")
    assert result.sizes()["subgroup"].to_list() == [None, "2023-Q4", "2024-Q2"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictions": "a"}, "logits"),
        ({"predictions": None}, "No prediction"),
        ({"by": "sight"}, "Did you mean 'site'"),
        ({"by": "a"}, "too many for subgroups"),
        ({"period": "year"}, "needs a column of dates"),
        ({"by": "site", "period": "year"}, "does not hold dates"),
        ({"by": "day", "period": "month"}, "before or after the month"),
        ({"confidence_level": 95}, "such as 0.95"),
        ({"intervals": "exact"}, "Unknown intervals"),
        ({"weights": "nothing"}, "all 0"),
    ],
)
def test_bad_input_names_the_cause(rows, options, message):
    with pytest.raises(ew.ElsewhereError, match=message):
        evaluate(rows.with_columns(day=pl.lit("03/04/2024"), nothing=0), **options)


def test_an_outcome_coded_1_and_2_needs_its_event(rows):
    recoded = rows.with_columns(pl.col("y") + 1)
    with pytest.raises(ew.ElsewhereError, match="which value is the event"):
        evaluate(recoded)
    assert_frame_equal(evaluate(recoded, event=2).table(), evaluate(rows).table())


def test_names_stay_text_when_shown(rows):
    name = "<script>\x1b[2J"
    result = evaluate(rows.rename({"p": name}), name)
    assert "<script>" not in result._repr_html_() and "&lt;script&gt;" in result._repr_html_()
    assert "\x1b" not in repr(result)


def test_recalibration_is_the_calibration_line(rows):
    result = evaluate(rows, ["p", "q"], metrics=["calibration_line_intercept", "calibration_slope"])
    fitted = result.recalibration("q")
    assert [fitted.intercept, fitted.slope] == result.table().filter(model="q")["estimate"].to_list()
    with pytest.raises(ew.ElsewhereError, match="Name the model"):
        result.recalibration()


def test_a_model_does_not_differ_from_itself(rows):
    table = ew.compare(rows.with_columns(same="p"), outcome="y", predictions=["p", "same"], thresholds=0.3).table()
    assert set(table["difference"]) == {0} and set(table["p_value"]) == {1}


def test_differences_are_model_minus_versus(rows):
    options = {"outcome": "y", "predictions": ["p", "q", "r"], "weights": "w", "metrics": "brier"}
    rows = rows.with_columns(r=0.3)
    p, q, r = ew.evaluate(rows, **options).table()["estimate"]
    table = ew.compare(rows, versus="p", **options).table()
    assert table["model", "versus", "difference"].rows() == [("q", "p", q - p), ("r", "p", r - p)]


def test_weighted_mcnemar_is_the_chi_square_form(rows):
    cases = rows.filter(y=1)
    signed = cases["w"].to_numpy() * ((cases["p"] >= 0.3).cast(int) - (cases["q"] >= 0.3).cast(int)).to_numpy()
    table = ew.compare(rows, outcome="y", predictions=["p", "q"], weights="w", metrics="sensitivity@0.3").table()
    assert table["p_value"][0] == pytest.approx(chdtrc(1, signed.sum() ** 2 / (signed @ signed)))


def test_evaluating_needs_no_scikit_learn():
    code = (
        "import sys, elsewhere as ew; rows = {'y': [0, 1, 0, 1], 'p': [.1, .4, .5, .8], 'q': [.2, .3, .3, .1]}\n"
        "for job in ew.evaluate, ew.compare: job(rows, outcome='y', predictions=['p', 'q'], thresholds=.3).table()\n"
        "assert not {'sklearn', 'scipy.stats', 'pandas', 'joblib', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_report_does_not_quote_the_auroc_of_a_few_cases(rows):
    def shown(cases):
        few = pl.concat([rows.filter(y=1).head(cases), rows.filter(y=0)])
        result = ew.evaluate(
            few, outcome="y", predictions={"p": (1 - few["y"] + few["p"] * 1.5) / 2.5}, metrics="auroc"
        )
        (finding,) = (one for one in result.findings if one.code == "worse_than_chance")
        return discreet(finding, 11).message

    assert shown(8).startswith("The AUROC is under 0.5")
    assert shown(40).startswith("The AUROC is 0.")
