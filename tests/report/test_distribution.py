"""The plot of predictions by outcome, read back from what is drawn."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.patches import StepPatch

import elsewhere as ew
from tests.report.pages import Page, estimated, patients

ROLES = {"outcome": "y", "predictions": "p"}


def drawn(plot, *names, **options):
    return plot(*names, ax=Figure().subplots(), **options)


def outlines(axes):
    """Each series' edges and shares. For each curve, the non-cases come before the cases."""
    found = [patch.get_data() for patch in axes.patches if isinstance(patch, StepPatch)]
    areas = [np.abs(heights) * np.diff(edges) for heights, edges, _ in found]
    return [(edges, area / area.sum()) for (_, edges, _), area in zip(found, areas, strict=True)]


def marked(axes):
    return [line.get_xdata()[0] for line in axes.lines if line.get_linestyle() == "--"]


def scored(rows):
    return rows.with_columns(s=((pl.col("age") - 20) // 10).clip(0) + 2 * pl.col("smoker"))


def test_the_table_is_each_classs_weighted_histogram():
    rows = patients().with_columns(w=1 + pl.int_range(pl.len()) % 3)
    table = ew.evaluate(rows, **ROLES, weights="w").distribution([0.3, 0.1])
    assert table["start", "end"].rows() == [(0, 0.1), (0.1, 0.3), (0.3, 1)]
    for column, members in (("cases", rows.filter("y")), ("non_cases", rows.filter(~pl.col("y")))):
        sums, _ = np.histogram(members["p"], [0, 0.1, 0.3, 1], weights=members["w"])
        assert table[column].to_list() == pytest.approx(sums / sums.sum())


def test_the_bars_areas_are_the_shares_and_the_threshold_is_an_edge():
    rows = patients()
    axes = drawn(ew.evaluate(rows, **ROLES, thresholds=0.125).plot_distribution)
    for (edges, shares), is_case in zip(outlines(axes), (False, True), strict=True):
        counts, _ = np.histogram(rows.filter(y=is_case)["p"], [*edges[:-1], 1])
        assert shares == pytest.approx(counts / counts.sum())
        assert 0.125 in edges
    assert marked(axes) == [0.125]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(size=st.integers(300, 3000), seed=st.integers(0, 99), threshold=st.sampled_from([0.03, 0.151, 0.4, 0.8]))
def test_no_small_count_follows_from_the_bars_and_the_curves_together(size, seed, threshold):
    rows = patients(size, seed=seed)
    result = ew.evaluate(rows, **ROLES, thresholds=threshold)
    roc = drawn(result.plot_roc).lines[-1]
    bars = outlines(drawn(result.plot_distribution))
    for (_, shares), rates, is_case in zip(bars, roc.get_data(), (False, True), strict=False):
        above = np.rint(np.r_[0, np.cumsum(shares[::-1]), rates] * len(rows.filter(y=is_case)))
        assert np.diff(np.unique(above)).min() >= 11


def test_a_small_class_is_not_drawn_unless_nothing_is_withheld():
    rows = patients(300).with_columns(y=pl.int_range(pl.len()) < 7)
    plot = ew.evaluate(rows, **ROLES).plot_distribution
    assert not outlines(drawn(plot))
    assert "Too few" in drawn(plot).texts[0].get_text()
    assert len(outlines(drawn(plot, min_cell=0))) == 2


def test_a_points_score_has_the_bands_of_its_table_and_its_threshold_between_two(tmp_path):
    result = ew.evaluate(scored(patients()), outcome="y", points="s", thresholds=4)
    axes, page = drawn(result.plot_distribution), Page(result, tmp_path)
    names = [label.get_text() for label in axes.get_xticklabels()]
    table = page.rows("Observed risk by s")
    assert names == [row[0] for row in table]
    cases = np.array([int(row[2].replace(",", "")) for row in table])
    assert outlines(axes)[1][1] == pytest.approx(cases / cases.sum())
    assert marked(axes) == [names.index("4")]
    assert "Predictions by outcome" in page.section("Performance")


def test_censored_patients_are_stood_for_by_the_others():
    """Those at high risk are censored no sooner, but the late cases, who are at low risk here, are often missed."""
    rng, rows = np.random.default_rng(0), patients(20_000)
    event = np.where(rows["y"], np.where(rows["p"] > 0.25, 0.1, 0.9), 2)
    lost = rng.exponential(1, len(rows))
    followed = rows.with_columns(t=np.minimum(event, lost), status=(event <= lost) & rows["y"].to_numpy())
    result = ew.evaluate(followed, outcome="status", time="t", horizon=1, predictions="p", thresholds=0.25)
    edges, shares = outlines(drawn(result.plot_distribution))[1]
    assert shares[edges[:-1] >= 0.25].sum() == pytest.approx((rows.filter("y")["p"] > 0.25).mean(), abs=0.02)


def test_an_estimate_draws_the_sites_distribution_beside_the_internal_one():
    internal, site = patients(8000), patients(8000, older=8, seed=1)
    axes = drawn(estimated(internal, {"north": site}).plot_distribution)
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["Internal", "north, estimated"]
    (edges, own), _, (same, there), _ = outlines(axes)
    counts, _ = np.histogram(site.filter(~pl.col("y"))["p"], [*edges[:-1], 1])
    assert np.array_equal(edges, same)
    assert np.abs(there - counts / counts.sum()).sum() < 0.1 < 0.4 < np.abs(own - counts / counts.sum()).sum()


def test_a_refused_site_is_left_out(result):
    assert len(outlines(drawn(result.plot_distribution, None, "p"))) == 4
