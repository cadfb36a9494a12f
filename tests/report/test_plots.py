import warnings
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure

import elsewhere as ew
from tests.report.pages import DOLLARS, SCRIPTS, estimated, patients

CURVES = ["roc", "calibration", "decision"]


@pytest.mark.parametrize("name", ["forest", "balance", "weights", *CURVES, "drivers", "bounds"])
def test_each_plot_of_an_estimate_draws_on_the_axes_given(result, name):
    mine, other = Figure().subplots(1, 2)
    assert getattr(result, f"plot_{name}")(site="north", model="p", ax=mine) is mine
    assert mine.has_data()
    assert not other.has_data()


@pytest.mark.parametrize("name", CURVES)
def test_each_curve_of_an_evaluation_has_every_model(name):
    result = ew.evaluate(patients(), outcome="y", predictions=["p", "q"], metrics="auroc")
    legend = getattr(result, f"plot_{name}")(ax=Figure().subplots()).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["p", "q"]


def test_the_forest_holds_the_tables_figures(result):
    ax = result.plot_forest("brier", ax=Figure().subplots())
    table = result.table().filter(metric="brier", site="north")
    points = {x for line in ax.lines for x in line.get_xdata()}
    assert points == {*table["estimate"], *table["internal"]}
    limits = {x for lines in ax.collections for segment in lines.get_segments() for x in segment.ravel()[::2]}
    assert limits >= {*table["lower"], *table["upper"]}
    assert [text.get_text() for text in ax.get_yticklabels()][:4] == ["p", "Internal", "north", "south"]


def test_borrowing_does_not_make_even_weights_look_uneven():
    result = estimated(patients(300, base=-2.5), {"twin": patients(base=-2.5, seed=1)}, design="tailored")
    assert result.diagnostics()["borrowed"].max() > 0.1
    cases = result.plot_weights(ax=Figure().subplots(), min_cell=0).lines[1]
    assert np.interp(0.25, *cases.get_data()) < 0.6


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")])
def test_it_saves_by_suffix(result, tmp_path, suffix, start):
    result.plot_forest(path=tmp_path / f"forest.{suffix}")
    assert (tmp_path / f"forest.{suffix}").read_bytes().startswith(start)


def test_names_stay_text_in_a_saved_plot(oddly_named, tmp_path):
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", DeprecationWarning)  # An old matplotlib draws some from pyparsing.
        oddly_named.plot_forest(path=tmp_path / "forest.svg")
    assert {DOLLARS, SCRIPTS} <= set(ElementTree.parse(tmp_path / "forest.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("roc", {}, "of one model. Name it"),
        ("forest", {"site": "nroth"}, "Did you mean 'north'"),
        ("forest", {"path": "rows.csv"}, "ends in .png, .svg or .pdf"),
        ("weights", {"site": "south", "model": "p"}, "south was refused"),
        ("drivers", {"site": "south", "model": "p"}, "south was refused"),
    ],
)
def test_what_cannot_be_drawn_is_explained(result, name, options, message):
    with pytest.raises(ew.ElsewhereError, match=message):
        getattr(result, f"plot_{name}")(ax=Figure().subplots(), **options)
