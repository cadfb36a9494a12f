"""Frozen answers from R (see reference/generate.R), and the worked examples of Peek's lecture."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import elsewhere as ew
from elsewhere.validation.likelihood import information_criteria
from elsewhere.validation.random_effects import random_effects

R = json.loads((Path(__file__).parent / "reference" / "answers.json").read_text())


def close(expected):
    return pytest.approx(expected, abs=1e-6)


def table(rows, metrics, predictions="p", **options):
    return ew.evaluate(rows, outcome="y", predictions=predictions, metrics=metrics, **options).table()


@pytest.mark.parametrize("model", ["p", "q"])
def test_auroc_and_delong_interval(rows, model):
    assert table(rows, "auroc", model, intervals="wald")["lower", "estimate", "upper"].row(0) == close(
        R["auroc"][model]
    )


def test_paired_tests(rows):
    found = ew.compare(rows, outcome="y", predictions=["p", "q"], metrics=["auroc", "error_rate@0.3"]).table()
    assert found["lower", "upper"].row(0) == close(R["delong"]["interval"])
    assert found["p_value"].to_list() == pytest.approx([R["delong"]["p_value"], R["mcnemar"]], rel=1e-6)
    assert found["test"].to_list() == ["DeLong", "McNemar"]


def test_threshold_metrics(rows):
    found = table(rows, ["sensitivity", "specificity", "ppv", "npv", "error_rate"], thresholds=0.3)
    *proportions, accuracy = R["at_threshold"].values()
    assert found["estimate"].to_list() == close([*proportions, 1 - accuracy])
    assert found["lower", "upper"].row(-1) == close(R["wilson"])


def test_val_prob(rows):
    found = table(rows, ["brier", "calibration_line_intercept", "calibration_slope"])
    assert found["estimate"].to_list() == close(list(R["val_prob"].values()))


@pytest.mark.parametrize(
    ("kind", "options"), [("plain", {}), ("weighted", {"weights": "w"}), ("clustered", {"cluster": "patient"})]
)
def test_glm_with_sandwich_errors(rows, kind, options):
    found = table(rows, ["calibration_intercept", "calibration_line_intercept", "calibration_slope"], **options)
    for column, expected in R["calibration"][kind].items():
        assert found[column].to_list() == close(expected)


def test_smooth_calibration(rows):
    metrics = ["calibration_error_mean", "calibration_error_p90", "calibration_error_max"]
    result = ew.evaluate(rows, outcome="y", predictions="p", metrics=metrics)
    assert result.table()["estimate"].to_list() == close(R["smooth"]["errors"])
    for column in ("prediction", "observed", "upper"):
        assert result.calibration_curve()[column].gather([0, 25, 50, 100]).to_list() == close(R["smooth"][column])


def test_aic_and_bic(rows):
    found = information_criteria(LogisticRegression(C=np.inf, tol=1e-10), rows, outcome="y", features=["a", "b"])
    assert [found.aic, found.bic] == close(R["criteria"])


def test_random_effects():
    values, errors = np.array(R["pooling"]["values"]), np.array(R["pooling"]["errors"])
    sites = pl.DataFrame({"site": range(6), "model": "m", "metric": "calibration_slope"})
    found = ew.pool(sites.with_columns(estimate=values, standard_error=errors)).table()
    columns = ["estimate", "lower", "upper", "prediction_lower", "prediction_upper", "tau"]
    assert found[columns].row(0) == close(R["pooling"]["independent"])
    shared = random_effects(values, np.diag(errors**2) + 0.3 * np.outer(errors, errors))
    assert [shared.mean, shared.tau] == close(R["pooling"]["correlated"])


def test_the_lectures_12_errors_in_40():
    rows = {"y": [1] * 20 + [0] * 20, "p": [0] * 12 + [1] * 8 + [0] * 20}
    found = table(rows, "error_rate@0.5", intervals="wald").row(0, named=True)
    assert [round(found[column], 2) for column in ("estimate", "lower", "upper")] == [0.30, 0.16, 0.44]
    assert found["standard_error"] == pytest.approx((0.3 * 0.7 / 39) ** 0.5)


def test_the_lectures_confusion_matrix():
    rows = {"y": [0, 1, 0, 1, 0, 1], "p": [0, 0, 0, 0, 0, 1]}
    result = ew.evaluate(rows, outcome="y", predictions="p", metrics=["sensitivity", "specificity"], thresholds=0.5)
    assert result.confusion_matrix(0.5).row(0)[3:] == (1, 0, 2, 3)
    assert result.table()["estimate"].to_list() == close([1 / 3, 1])


def test_specificity_is_not_precision_though_the_lecture_says_so():
    rows = {"y": [1, 0, 0, 0, 0], "p": [1, 1, 0, 0, 0]}
    assert table(rows, ["specificity", "ppv"], thresholds=0.5)["estimate"].to_list() == close([0.75, 0.5])


def test_the_lectures_auroc_ignores_the_scale_of_predictions(rows):
    assert table(rows.with_columns(pl.col("p") * 1e-250), "auroc")["estimate"][0] == close(R["auroc"]["p"][1])


def test_the_lectures_caution_that_absolute_error_rewards_the_wrong_mean():
    rows = {"y": [1, 0, 0, 0], "true": [0.25] * 4, "sure": [0.0] * 4}
    result = ew.compare(rows, outcome="y", predictions=["true", "sure"], metrics=["absolute_error", "brier"])
    assert result.table()["difference"].to_list() == close([0.125, -0.0625])
    assert "improper_metric" in [finding.code for finding in result.findings]
