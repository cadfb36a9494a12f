import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import elsewhere as ew
from tests.simulated import FEATURES, figure, rows, truth

INTERNAL = rows().with_columns(twin=pl.col("p") * (1 + pl.int_range(6000) % 7 / 100) / 1.07)
SITES = {"north": rows(4000, 1, shift=1), "south": rows(4000, 2, shift=-0.5)}


def run(features=FEATURES, models=("p", "q", "twin"), sites=SITES, internal=INTERNAL):
    request = ew.request(internal, outcome="y", features=features, design="table1")
    summaries = {name: ew.summarize(site, request) for name, site in sites.items()}
    return ew.estimate(internal, summaries, outcome="y", predictions=list(models), thresholds=[0.2])


RESULT = run()
NORTH = {"site": "north", "model": "p"}


def test_the_table_starts_with_the_fixed_columns():
    assert RESULT.table().columns[:8] == [
        "site",
        "model",
        "metric",
        "estimate",
        "lower",
        "upper",
        "internal",
        "verdict",
    ]
    assert "Estimated, not externally validated" in repr(RESULT)
    assert figure(RESULT, "sensitivity", **NORTH)["threshold"] == 0.2


def test_exported_weights_give_the_estimate_back():
    weights = RESULT.weights(**NORTH)
    both = np.concatenate([weights["as_case"], weights["as_non_case"]])
    again = roc_auc_score(np.repeat([1, 0], len(INTERNAL)), np.tile(INTERNAL["p"], 2), sample_weight=both)
    assert again == pytest.approx(figure(RESULT, **NORTH)["estimate"])
    assert weights["as_case"].sum() == pytest.approx(SITES["north"]["y"].mean())
    cases = RESULT.diagnostics().filter(among="cases", **NORTH).row(0, named=True)
    assert cases["effective"] == pytest.approx(weights["as_case"].sum() ** 2 / (weights["as_case"] ** 2).sum())
    assert cases["largest"] == pytest.approx(weights["as_case"].max() / weights["as_case"].sum())
    with pytest.raises(ew.ElsewhereError, match="Name one site and one model"):
        RESULT.weights()


def test_the_sources_of_uncertainty_add_up():
    sources = RESULT.uncertainty().filter(metric="auroc", **NORTH).select(pl.col(pl.Float64)).row(0)
    assert np.linalg.norm(sources) == pytest.approx(figure(RESULT, **NORTH)["standard_error"])


def test_paired_intervals_are_narrow_for_like_models_and_hold_the_truth():
    table = RESULT.differences().filter(metric="auroc", **NORTH)
    found = {row["versus"]: row for row in table.iter_rows(named=True)}
    assert found["twin"]["standard_error"] < figure(RESULT, **NORTH)["standard_error"] / 2
    actual = truth(SITES["north"])["auroc"] - truth(SITES["north"], "q")["auroc"]
    assert found["q"]["lower"] < actual < found["q"]["upper"]


def test_ranking_and_the_covariance_between_sites():
    ranking, covariance = RESULT.ranking(), RESULT.covariance("auroc", "p")
    assert ranking.row(-1, named=True).items() >= {"model": "q", "rank_by_worst": 3, "worst_site": "north"}.items()
    assert np.diag(covariance) ** 0.5 == pytest.approx(
        RESULT.table().filter(metric="auroc", model="p")["standard_error"].to_list()
    )
    parts = RESULT.uncertainty().filter(metric="auroc", model="p")
    most = parts["internal_sample"].product() + parts["unseen_shift"].product()  # The sites' samples are independent.
    assert 0.1 * most < covariance[0, 1] < most


def test_a_change_of_outcome_rate_alone_is_put_down_to_it():
    site = pl.concat([INTERNAL, INTERNAL.filter(y=1)])
    parts = run(models=["p"], sites={"twice": site}).decomposition("brier").row(0, named=True)
    assert parts["internal"] + parts["outcome_rate"] == pytest.approx(truth(site)["brier"])
    assert abs(parts["case_mix"]) < 0.02 * parts["outcome_rate"]


def test_bounds_widen_with_the_stated_shift():
    bounds = RESULT.bounds(shifts=[0, 0.1, 0.2], **NORTH)
    assert bounds["least"][0] == bounds["most"][0] == figure(RESULT, **NORTH)["estimate"]
    assert (bounds["lower"].diff()[1:] < 0).all()
    assert (bounds["upper"] > bounds["most"]).all()


def test_the_next_statistic_is_the_feature_that_was_left_out():
    result = run([name for name in FEATURES if name != "lab"], ["p"])
    best = result.next_statistics(**NORTH).row(0, named=True)
    assert best["statistic"] == "lab among cases"
    assert best["half_width_after"] < 0.85 * best["half_width"]


@pytest.mark.parametrize("design", ["table1", "tailored"])
def test_no_statistic_is_suggested_of_a_column_that_the_model_does_not_use(design):
    rng = np.random.default_rng(0)
    internal = INTERNAL.drop("twin").with_columns(
        record=rng.permutation(len(INTERNAL)),
        year=rng.integers(2010, 2020, len(INTERNAL)),
        admitted=pl.Series(rng.integers(1, 29, len(INTERNAL))).cast(pl.String).str.zfill(2) + "/03/2021",
        unused=pl.col("lab") + pl.col("y") + rng.normal(size=len(INTERNAL)),
    )
    asked = ew.request(internal, outcome="y", predictions="p", features=["age", "female"], design=design)
    result = ew.estimate(internal, ew.summarize(SITES["north"], asked), outcome="y", predictions="p")
    suggested = result.next_statistics(most=500)["statistic"].str.extract(r"([a-z]+)")
    assert {"lab", "stage"} <= set(suggested) <= set(FEATURES)


def test_curves_and_recalibration_are_those_of_the_estimate():
    roc = RESULT.roc_curve(**NORTH).filter(site="north")
    assert np.trapezoid(roc["sensitivity"], roc["false_positive_rate"]) == pytest.approx(
        figure(RESULT, **NORTH)["estimate"], abs=1e-3
    )
    assert RESULT.recalibration(**NORTH).slope == pytest.approx(truth(SITES["north"])["calibration_slope"], abs=0.05)


def test_covariances_are_the_same_whether_worked_out_together_or_one_by_one(monkeypatch):
    internal = rows(3000)
    asked = ew.request(internal, outcome="y", features=FEATURES, design="table1")
    sites = [ew.summarize(rows(2000, seed=seed, shift=0.2 * seed), asked) for seed in (1, 2, 3)]

    def covariances():
        result = ew.estimate(internal, sites, outcome="y", predictions="p", metrics=["auroc", "brier", "log_loss"])
        return [result.covariance(metric, "p") for metric in ("brier", "log_loss", "auroc")]

    together = covariances()
    monkeypatch.setattr("elsewhere.estimation.result_base.MOST_COMPARED", 0)
    np.testing.assert_allclose(together, covariances(), rtol=1e-3)
    assert np.all(np.array(together) > 0)
