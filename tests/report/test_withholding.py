"""No patient's row and no small count, from either side."""

import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import elsewhere as ew
from elsewhere.metrics.curves import decision_curve, roc_curve
from elsewhere.metrics.sample import Sample
from elsewhere.report.findings import shown_findings
from elsewhere.report.statistics import internal_figures
from elsewhere.report.withholding import Steps, running_weight
from elsewhere.summaries.terms import Band, Flag
from tests.report.pages import Page, estimated, patients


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


def test_no_small_count_follows_by_subtraction():
    rows = flagged(patients(), 7, 200).with_columns(order=pl.int_range(pl.len()).over("y"))
    cohort = ew.Cohort(rows, outcome="y")
    both = internal_figures(cohort, [(Flag("rare"), "all"), (Flag("rare"), "non_cases")], 10)
    assert list(both) == [(Flag("rare"), "non_cases")]
    assert len(internal_figures(cohort, [(Band("order", cut), "cases") for cut in (100, 103)], 10)) < 2
    assert len(internal_figures(cohort, [(Band("order", cut), "cases") for cut in (100, 130)], 10)) == 2


def test_a_handful_of_cases_is_never_counted(tmp_path):
    few = patients(600).filter(~pl.col("y") | (pl.int_range(pl.len()).over("y") < 7))
    for result in (estimated(few, {"north": patients(seed=1)}), ew.evaluate(few, outcome="y", predictions="p")):
        page = Page(result, tmp_path)
        assert page.rows("Patients and outcomes")[0][1:5] == [f"{len(few)}", "fewer than 10", "withheld", "withheld"]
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
    high = float(rows.filter("y")["p"].sort()[-3])
    options = {"metrics": ["sensitivity"], "thresholds": [0.2, high]}
    page = Page(ew.evaluate(rows, outcome="y", predictions="p", **options), tmp_path)
    assert [row[1] == "withheld" for row in page.rows("Performance on all")] == [False, True]
    page = Page(estimated(rows, {"north": patients(seed=1)}, **options), tmp_path)
    assert [cell == "withheld" for cell in page.rows("Performance by model")[0][3:]] == [False, True]


@given(st.integers(12, 600), st.integers(0, 100), st.sampled_from([1, 2, 8]), st.sampled_from([3, 10]))
def test_curves_never_step_by_a_few_patients(size, seed, decimals, min_cell):
    rows = patients(size, seed=seed)
    outcome, risks = rows["y"].to_numpy(), rows["p"].to_numpy().round(decimals)
    steps, weighted = Steps(outcome, risks, min_cell), Sample(outcome, risks).weighted()
    for curve in (steps.stepped(roc_curve(weighted)), steps.decision(decision_curve(weighted, steps.thresholds()))):
        for members in (outcome, ~outcome) if len(curve) else ():
            above = [(risks[members] >= cut * (1 - 1e-9)).sum() for cut in curve["threshold"]]
            assert not set(np.diff([0, *above, members.sum()])) & set(range(1, min_cell))
    assert (np.diff(running_weight(risks + 0.01, min_cell)["rows"]) * size >= min_cell - 1e-6).all()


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
    internal = patients(1000).with_columns(age=pl.col("age").clip(31, 87))
    sites = {"months": internal.with_columns(pl.col("age") * 12), "old": patients(older=29, seed=1)}
    result = estimated(internal, sites, method=method)
    assert {f.site for f in result.findings if f.severity == "refusal"} == set(sites)
    revealing = re.compile(r"\b(31|87)\b(?![.%']\d?)|\b87\.(?!\d)|\b[1-9] effective|at best|over all rows is")
    assert revealing.search(Page(result, tmp_path, min_cell=0).section("Findings"))
    page = Page(result, tmp_path)
    assert not revealing.search(page.section("Findings") + page.section("Verdict"))


def test_findings_quote_no_mean_over_six_patients(tmp_path):
    def measured(rows, unit):
        return rows.with_columns(creatinine=unit * np.random.default_rng(3).lognormal(4, 0.8, len(rows)))

    internal = measured(patients().filter(~pl.col("y") | (pl.int_range(pl.len()).over("y") < 6)), 1)
    result = estimated(internal, {"north": measured(patients(seed=1), 0.15)}, metrics="auroc")
    mean = f"{internal.filter('y')['creatinine'].mean():.4g}"
    assert any(f.code == "other_unit" and mean in f.message for f in result.findings)
    assert mean in Page(result, tmp_path, min_cell=0).section("Findings")
    page = Page(result, tmp_path)
    assert "use the same unit" in page.section("Findings")
    assert mean not in page.text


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
