"""No patient's row and no small count, from either side."""

import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import elsewhere as ew
from elsewhere.findings.estimation import OTHER_UNIT
from elsewhere.report.estimate_page import _Page
from elsewhere.report.findings import shown_findings
from elsewhere.report.withholding import running_weight
from tests.report.pages import Page, estimated, patients

CURVES = ("roc", "calibration", "decision")


def flagged(rows, cases, non_cases):
    """With a column `rare` that so many cases and non-cases have."""
    return rows.with_columns(rare=pl.int_range(pl.len()).over("y") < pl.when("y").then(cases).otherwise(non_cases))


def test_rare_statistics_are_withheld_on_both_sides(tmp_path):
    internal, north = flagged(patients(), 7, 200), flagged(patients(seed=1), 12, 150)
    result = estimated(internal, {"north": north, "south": flagged(patients(seed=2), 4, 100)}, min_cell=0)
    page = Page(result, tmp_path)
    shares = [f"{n / (~rows['y']).sum():.1%}" for n, rows in ((200, internal), (150, north))]
    assert page.row("Characteristics", "rare")[::2] == ["withheld", "withheld", shares[1]]
    assert page.row("Characteristics", "rare")[3] == shares[0]
    assert "rare, non-cases" in " ".join(page.figures)
    assert "rare, cases" not in " ".join(page.figures)
    assert "withheld" not in Page(result, tmp_path, min_cell=0).row("Characteristics", "rare")


def nested(rows, others):
    """So many of the 100 cases who have diabetes have another type than 2."""
    place = pl.int_range(pl.len()).over("y")
    return rows.with_columns(diabetes=place < 100, type2=place < 100 - pl.when("y").then(others).otherwise(40))


def test_nested_columns_look_the_same_for_several_small_differences():
    """In the table, on both sides, and to the last digit of the balance plot."""
    seen = set()
    for others in range(1, 8):
        site = nested(patients(800, seed=1), others)
        result = estimated(nested(patients(1500), others), {"north": site}, min_cell=0, metrics="auroc")
        _, table, _ = _Page(result._view(11), None, None).patients()
        ax = result.plot_balance(ax=Figure().subplots())
        before = dict(zip((text.get_text() for text in ax.get_yticklabels()), ax.lines[1].get_xdata(), strict=True))
        seen.add((*next(row for row in table.rows if row[0] == "type2"), before["type2, cases"]))
    assert len(seen) <= 4


def test_a_rounded_table_still_gives_the_spread(tmp_path):
    internal = patients(1000)
    ages = internal.filter("y")["age"]
    cell = Page(estimated(internal, {"north": patients(seed=1)}), tmp_path).row("Characteristics", "age")[0]
    assert [float(x) for x in re.findall(r"[\d.]+", cell)] == pytest.approx([ages.mean(), ages.std()], abs=0.4)


@pytest.mark.parametrize("usual", [15.0, None])
def test_a_column_that_few_patients_carry_is_neither_tabled_nor_drawn(usual, tmp_path):
    """It is nearly constant, or nearly always missing."""

    def coma(rows, carriers):
        place = pl.int_range(pl.len()).over("y")
        return rows.with_columns(coma=pl.when(place < carriers).then(3.0 + place % 12).otherwise(usual))

    asked = ew.request(coma(patients(), 300), outcome="y", features=["age", "coma"], design="table1")
    result = ew.estimate(
        coma(patients(), 4), ew.summarize(coma(patients(seed=1), 300), asked), outcome="y", predictions="p"
    )
    assert Page(result, tmp_path).row("Characteristics", "coma")[::2] == ["withheld"] * 2
    names = {text.get_text() for text in result.plot_balance(ax=Figure().subplots()).get_yticklabels()}
    assert names.isdisjoint({"coma, cases", "spread of coma, cases"})


def test_a_handful_of_cases_is_never_counted(tmp_path):
    few = patients(600).filter(~pl.col("y") | (pl.int_range(pl.len()).over("y") < 7))
    for result in (estimated(few, {"north": patients(seed=1)}), ew.evaluate(few, outcome="y", predictions="p")):
        page = Page(result, tmp_path)
        assert page.rows("Patients and outcomes")[0][1:5] == [f"{len(few)}", "fewer than 11", "withheld", "withheld"]
        assert not re.search(rf"\b7 (effective )?cases|\b{len(few) - 7}\b", page.text)
        ratio = few["p"].mean() / few["y"].mean()
        assert f"{ratio:.3f}" not in page.text


def test_small_subgroups_are_left_out_and_cannot_be_worked_out(tmp_path):
    place = pl.int_range(pl.len()).over("y")
    ward = pl.when(place < 2).then(pl.lit("Mr Smith")).when(place < 102).then(pl.lit("east"))
    rows = patients().with_columns(ward=ward.when(place < 302).then(pl.lit("north")).otherwise(pl.lit("west")))
    page = Page(
        ew.evaluate(rows, outcome="y", predictions="p", by="ward", metrics=["auroc", "observed_risk"]), tmp_path
    )
    assert "Smith" not in page.html
    assert page.row("Patients and outcomes", "ward = east") == ["withheld"] * 4
    assert page.row("Patients and outcomes", "ward = north") == ["400", "200", "200", "50.0%"]
    east = next(row for row in page.rows("Performance in subgroups") if row[1] == "ward = east")
    assert (east[2][:2], east[3]) == ("0.", "withheld")


def test_a_threshold_that_few_patients_pass_is_withheld(tmp_path):
    rows = patients()
    high = float(rows["p"].sort()[-5])
    options = {"metrics": ["sensitivity"], "thresholds": [0.2, high]}
    page = Page(ew.evaluate(rows, outcome="y", predictions="p", **options), tmp_path)
    assert [row[1] == "withheld" for row in page.rows("Performance on all")] == [False, True]
    page = Page(estimated(rows, {"north": patients(seed=1)}, **options), tmp_path)
    for row in page.rows("Performance by model"):
        assert [cell == "withheld" for cell in row[2:]] == [False, True]


def test_thresholds_with_no_one_between_them_are_all_withheld(tmp_path):
    rows = patients().with_columns(
        p=pl.when(pl.int_range(pl.len()).over("y") < 3).then(0.95).otherwise(pl.col("p") / 2)
    )
    result = ew.evaluate(rows, outcome="y", predictions="p", metrics="sensitivity", thresholds=[0.1, 0.7, 0.8, 0.9])
    assert [row[1] == "withheld" for row in Page(result, tmp_path).rows("Performance on all")] == [False, *[True] * 3]


@given(st.integers(12, 3000), st.integers(0, 100), st.sampled_from([1, 2, 8]), st.sampled_from([3, 11]))
def test_no_two_points_of_a_models_curves_or_thresholds_are_a_few_patients_apart(size, seed, decimals, min_cell):
    rows = patients(size, seed=seed).with_columns(pl.col("p").round(decimals))
    view = ew.evaluate(rows, outcome="y", predictions="p", metrics="ppv", thresholds=[0.105, 0.11, 0.3])._view(min_cell)
    cuts = [metric.threshold for metric in view.metrics if metric.key in view.shown["p"][0].figures]
    (roc,), (decision,) = view.curves("roc", None), view.curves("decision", None)
    for is_case, rate in ((True, "sensitivity"), (False, "false_positive_rate")):
        risks = rows.filter(y=is_case)["p"].to_numpy()
        counts = [(risks >= cut * (1 - 1e-9)).sum() for cut in (*cuts, *decision.points["threshold"])]
        counts += (roc.points[rate] * len(risks)).round().to_list()
        if counts:
            assert not set(np.diff(np.unique([0, *counts, len(risks)]))) & set(range(1, min_cell))


def test_no_corner_of_a_roc_curve_marks_the_last_case():
    """With 15 cases, the curve goes from none to all in one step, which must not end just at the fifteenth."""
    ends = set()
    for last in range(300, 306):
        is_case = np.isin(np.arange(600), [*range(100, 114), last])
        result = ew.evaluate({"y": is_case, "p": np.linspace(0.507, 0.503, 600)}, outcome="y", predictions="p")
        (curve,) = result._view(11).curves("roc", None)
        ends.add(curve.points.filter(sensitivity=1)["false_positive_rate"].min())
    assert len(ends) <= 2


def test_the_curve_of_the_weights_does_not_count_the_heavy_rows():
    three, four = (np.repeat([0.2 / heavy, 0.8 / (500 - heavy)], [heavy, 500 - heavy]) for heavy in (3, 4))
    assert (running_weight(three, 11) - running_weight(four, 11))["weight"].abs().max() in (0, pytest.approx(0.01))
    assert running_weight(three, 11)["weight"].equals(running_weight(three, 11)["weight"].round(2))
    assert running_weight(three[:30], 11)["rows"].to_list() == [0, 0.5, 1]
    assert running_weight(three[:10], 11).is_empty()


def test_a_class_whose_weight_is_one_patients_has_no_figures(tmp_path):
    rows = patients().with_columns(w=pl.when(pl.int_range(pl.len()).over("y") == 0).then(1e5).otherwise(1))
    result = ew.evaluate(rows, outcome="y", predictions="p", weights="w", metrics="mean_prediction")
    assert Page(result, tmp_path).rows("Performance on all") == [["Mean prediction", "withheld"]]
    assert all(curve.points.is_empty() for kind in CURVES for curve in result._view(11).curves(kind, None))


@pytest.mark.parametrize(
    ("cases", "shown"), [([3, 40], set()), ([3, 40, 40], {"auroc"}), ([11, 40], {"auroc", "brier"})]
)
def test_a_model_of_few_values_is_not_solved_for_a_small_count(cases, shown):
    rows = [(0.1 + 0.2 * at, row < count) for at, count in enumerate(cases) for row in range(200)]
    result = ew.evaluate(
        pl.DataFrame(rows, ["p", "y"], orient="row"), outcome="y", predictions="p", metrics=["auroc", "brier"]
    )
    view = result._view(11)
    assert set(view.shown["p"][0].figures) == shown
    assert view.curves("calibration", None)[0].points.is_empty() == (cases[0] < 11)


def test_the_largest_calibration_error_is_one_patients(tmp_path):
    result = ew.evaluate(patients(), outcome="y", predictions="p", metrics="calibration_error_max")
    assert ["calibration_error_max" in result._view(n).shown["p"][0].figures for n in (11, 0)] == [False, True]


def test_a_total_does_not_give_a_small_class_back(tmp_path):
    rows = pl.DataFrame({"y": [True] + [False] * 11, "p": np.linspace(0.1, 0.9, 12)})
    page = Page(ew.evaluate(rows, outcome="y", predictions="p"), tmp_path)
    assert page.row("Patients and outcomes", "All patients")[0] == "fewer than 22"
    assert not re.search(r"\b12 (rows|patients)", page.text)


def test_the_severity_of_a_finding_does_not_tell_ten_cases_from_nine():
    few = (patients(600).filter(~pl.col("y") | (pl.int_range(pl.len()).over("y") < cases)) for cases in (9, 10))
    nine, ten = (ew.evaluate(rows, outcome="y", predictions="p", metrics="brier") for rows in few)
    assert [f.code for f in nine.findings] != [f.code for f in ten.findings]
    assert nine._view(11).findings() == ten._view(11).findings()


def test_an_estimate_that_rests_on_a_few_rows_is_withheld(tmp_path):
    internal = patients().filter(~pl.col("y") | (pl.int_range(pl.len()).over("y") < 8))
    result = estimated(internal, {"twin": pl.concat([internal] * 20)}, ["p", "q"], method="exact", metrics="auroc")
    page = Page(result, tmp_path)
    assert [row[2] for row in page.rows("Performance by model")] == ["withheld"] * 4
    assert not page.rows("Differences between models")
    with pytest.raises(ew.DataError, match="pass min_cell=0"):
        result.plot_bounds(model="p", ax=Figure().subplots())


def test_the_drawn_curves_are_the_coarse_ones():
    rows = patients(500)
    result = ew.evaluate(rows, outcome="y", predictions="p")
    cases = np.diff(result.plot_roc(ax=Figure().subplots()).lines[1].get_ydata()) * rows["y"].sum()
    assert len(cases) > 4
    assert not set(cases.round()) & set(range(1, 10))
    risks = result.plot_calibration(ax=Figure().subplots()).lines[0].get_xdata()
    assert min((rows["p"] >= risks[-1]).sum(), (rows["p"] < risks[0]).sum()) >= 10


@pytest.mark.parametrize("method", ["auto", "exact", "paper"])
def test_findings_quote_no_extreme_and_no_handful(method, tmp_path):
    internal = patients(1000)
    sites = {"months": internal.with_columns(pl.col("age") * 12), "old": patients(older=29, seed=1)}
    result = estimated(internal, sites, method=method)
    assert {f.site for f in result.findings if f.severity == "refusal"} == set(sites)
    revealing = re.compile(r"run from about|\b[1-9] effective|at best|over all rows is")
    assert revealing.search(Page(result, tmp_path, min_cell=0).section("Findings"))
    page = Page(result, tmp_path)
    assert not revealing.search(page.section("Findings") + page.section("Advice"))


def test_no_mean_is_over_six_patients(tmp_path):
    internal = patients().filter(~pl.col("y") | (pl.int_range(pl.len()).over("y") < 6))
    result = estimated(internal, {"north": patients(seed=1)}, metrics="auroc")
    assert Page(result, tmp_path).row("Characteristics", "age")[0] == "withheld"
    names = [text.get_text() for text in result.plot_balance(ax=Figure().subplots()).get_yticklabels()]
    assert not any(name.endswith(", cases") for name in names)
    finding = OTHER_UNIT(statistic="age among cases", internal=61.83, external=742.0, people=900, rows=6)
    assert ["61.83" in shown_findings([finding], min_cell)[0].message for min_cell in (0, 11)] == [True, False]


def test_findings_quote_no_small_share_of_a_site(tmp_path):
    north = flagged(patients(100, seed=1), 7, 0)
    result = estimated(flagged(patients(), 0, 200), {"north": north}, min_cell=0, metrics="auroc")
    share = f"{7 / north['y'].sum():.0%} of cases"
    assert share in Page(result, tmp_path, min_cell=0).section("Findings")
    page = Page(result, tmp_path)
    assert "some cases have" in page.section("Findings")
    assert share not in page.text


def test_findings_quote_no_cell():
    rows = patients(300).with_columns(ward=pl.Series(["1", "2", "Mr Smith"] * 100))
    cohort = ew.Cohort(rows, outcome="y")
    cohort.kind("ward")
    assert "row 3" in cohort.findings[0].message
    (shown,) = shown_findings(cohort.findings, 10)
    assert "'ward'" in shown.message
    assert "Smith" not in shown.message
