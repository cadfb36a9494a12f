"""The risk at each score, as a report and a plot show it."""

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import elsewhere as ew
from tests.report.pages import MARKUP, Page, patients


def scored(counts, name="curb", **options):
    """`counts` has each score's cases and non-cases."""
    rows = [(score, kind == 0) for score, both in counts.items() for kind in (0, 1) for _ in range(both[kind])]
    return ew.evaluate(pl.DataFrame(rows, [name, "y"], orient="row"), outcome="y", points=name, **options)


CURB = {0: (0, 400), 1: (7, 300), 2: (40, 200), 3: (50, 100), 4: (30, 20), 5: (6, 3)}


def test_scores_with_small_counts_are_joined(tmp_path):
    page = Page(scored(CURB, thresholds=[3, 5]), tmp_path)
    assert [row[:3] for row in page.rows("Observed risk by curb")] == [
        ["0", "400", "0"],
        ["1 to 2", "547", "47"],
        ["3", "150", "50"],
        ["4 or more", "59", "36"],
    ]
    assert page.row("Observed risk by curb", "3")[2] == "33.3% 26.3% to 41.2%"
    assert page.row("Performance on all", "Sensitivity at a score of 5 or more") == ["withheld"]
    assert "Calibration" not in page.text
    assert len(Page(scored(CURB), tmp_path, min_cell=0).rows("Observed risk by curb")) == 6


def test_too_few_cases_give_no_table(tmp_path):
    result = scored({0: (1, 50), 1: (4, 30)})
    assert "Observed risk by" not in Page(result, tmp_path).text
    for plot in (result.plot_risk_by_score, result.plot_roc):
        assert "Too few" in plot(path=tmp_path / "plot.png").texts[0].get_text()


@given(
    st.lists(st.tuples(st.integers(0, 25), st.integers(0, 25)), min_size=1, max_size=8),
    st.lists(st.integers(2, 16).map(lambda half: half / 2), max_size=4),
)
@example([(30, 30), (30, 30), (3, 30)], [1, 2, 2.5, 3])
def test_no_small_count_follows_from_the_bands_and_thresholds(counts, thresholds):
    counts = dict(enumerate([(10, 10), *counts]))
    view = scored(counts, thresholds=thresholds)._view(10)
    shown = [
        metric.threshold for metric in view.metrics if metric.threshold and metric.key in view.shown["curb"][0].figures
    ]
    cuts = [*view.bands("curb")["score"], *shown, np.inf]
    flagged = np.array(
        [sum((np.array(both) for score, both in counts.items() if score >= cut), np.zeros(2)) for cut in cuts]
    )
    gaps = np.abs(flagged[:, None] - flagged)
    assert not ((gaps > 0) & (gaps < 10)).any()


def test_many_scores_are_cut_at_round_numbers(tmp_path):
    rng = np.random.default_rng(0)
    points = np.append(rng.normal(0, 100, 5000), 1e9)
    rows = {"y": rng.random(points.size) < 0.3, MARKUP: points, "p": rng.random(points.size)}
    result = ew.evaluate(rows, outcome="y", predictions="p", points=MARKUP)
    names = [label.get_text() for label in result.plot_risk_by_score(path=tmp_path / "plot.svg").get_xticklabels()]
    assert "0 to under 20" in names
    assert "." not in "".join(names)
    page = Page(result, tmp_path)
    assert "<script>" not in page.html
    assert page.row("Performance on all", "Brier score")[1] == "not applicable"
    assert len(result.plot_calibration(path=tmp_path / "plot.svg").get_legend().texts) == 1
    with pytest.raises(ew.UsageError, match="needs predicted risks"):
        result.plot_decision(MARKUP)


def test_the_report_of_an_estimate_with_points(tmp_path):
    internal, site = (
        patients(seed=seed, older=4 * seed).with_columns(s=(pl.col("age") // 10 - 5).clip(-2, 3)) for seed in (0, 1)
    )
    summary = ew.summarize(site, ew.request(internal, outcome="y", features=["age", "smoker"], design="table1"))
    options = {"outcome": "y", "points": "s", "metrics": ["auroc", "sensitivity"]}
    result = ew.estimate(internal, summary, predictions="p", thresholds=[0.2, 0], **options)
    page = Page(result, tmp_path)
    assert page.rows("Performance by model")[2][2:4] == [f"{result.table()['internal'][2]:.3f}", "not applicable"]
    risk = result.risk_by_score().filter(site="site", score=1)["observed"].item()
    assert page.row("Risk at each score of s", "1")[1].startswith(f"{risk:.1%}")
    assert len(result.plot_roc(model="s", path=tmp_path / "plot.png").lines) == 3
    assert "score of 0" in result.plot_forest("sensitivity@0", path=tmp_path / "plot.png").get_xlabel()
    assert "ROC curve for s" in Page(ew.estimate(internal, summary, thresholds=0, **options), tmp_path).text
