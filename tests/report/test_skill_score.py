"""The paper's scaled Brier score rises as a model overpredicts, so the Brier skill score stands in for it."""

import polars as pl
import pytest
from sklearn.dummy import DummyClassifier

import elsewhere as ew
from tests.simulated import FEATURES, rows

MODELS = ["p", "too_high"]
BOTH = ["scaled_brier", "scaled_brier_observed"]


@pytest.fixture(scope="module")
def internal():
    return rows(4000, base=-3.5).with_columns(too_high=(3 * pl.col("p")).clip(upper_bound=0.99))


@pytest.fixture(scope="module")
def estimated(internal):
    request = ew.request(internal, outcome="y", features=FEATURES, design="table1")
    return ew.estimate(internal, ew.summarize(rows(4000, seed=1, base=-3.5), request), outcome="y", predictions=MODELS)


@pytest.fixture(scope="module")
def evaluated(internal):
    return ew.evaluate(internal, outcome="y", predictions=MODELS)


@pytest.mark.parametrize("result", ["estimated", "evaluated"])
def test_the_table_has_both_scores_and_the_report_only_the_skill_score(result, request, tmp_path):
    result = request.getfixturevalue(result)
    assert set(BOTH) <= set(result.table()["metric"])
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Brier skill score" in page
    assert "Scaled Brier" not in page


def test_a_plot_of_the_papers_score_names_its_definition_and_no_direction(evaluated, tmp_path):
    labels = [evaluated.plot_forest(name, path=tmp_path / "plot.svg").get_xlabel() for name in BOTH]
    assert labels == ["Scaled Brier (El-Hay's definition)", "Brier skill score\n(higher is better)"]


def test_a_ranking_does_not_reward_overprediction(estimated):
    papers = dict(estimated.table().filter(metric="scaled_brier")["model", "estimate"].iter_rows())
    assert papers["too_high"] > papers["p"]
    with pytest.warns(UserWarning, match="Brier skill score"):
        ranking = estimated.ranking("scaled_brier")
    assert ranking["model"].to_list() == MODELS
    assert ranking.equals(estimated.ranking("scaled_brier_observed"))


def test_a_selection_does_not_reward_overprediction(internal):
    with pytest.warns(UserWarning, match="Brier skill score"):
        selection = ew.select(
            DummyClassifier(),
            internal,
            grid={"strategy": ["uniform", "prior"]},
            outcome="y",
            features=["age"],
            metric="scaled_brier",
        )
    assert selection.best == {"strategy": "prior"}
    assert "scaled_brier_observed" in selection.heading()
