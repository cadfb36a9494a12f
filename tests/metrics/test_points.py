"""Points scores: their working scale, and which metrics and thresholds they get."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, recall_score, roc_auc_score, roc_curve

import elsewhere as ew
from elsewhere.metrics import curves
from elsewhere.metrics.points import PointsScale
from elsewhere.metrics.recalibration import recalibrate
from elsewhere.metrics.registry import METRICS, metric_named, metric_values, select_metrics
from elsewhere.metrics.sample import Sample

SCALE = PointsScale.fit(np.arange(6.0), None, None)
POINTS, BOTH = {"curb": SCALE}, {"p": None, "curb": SCALE}
HALVES = st.integers(-600, 600).map(lambda half: half / 2)
SCORES = st.one_of(HALVES, st.sampled_from([-1e29, 1e-9, 2e-9, 1e12, 1e29]))


def weighted(points, outcome, weights=None):
    scale = PointsScale.fit(points, outcome, weights)
    return Sample(outcome, scale.working_risk(points), scale).weighted(weights)


@given(st.lists(st.tuples(SCORES, st.booleans(), st.integers(1, 900)), max_size=40), HALVES)
def test_any_score_agrees_with_scikit_learn(rows, cut):
    points, outcome, weights = map(np.array, zip((0.0, True, 1.0), (1.0, False, 1.0), *rows, strict=True))
    sample = weighted(points, outcome, weights)
    metrics = select_metrics(["auroc", "average_precision", f"sensitivity@{cut}"], models={"s": sample.sample.scale})
    assert metric_values(metrics, sample) == pytest.approx(
        [
            roc_auc_score(outcome, points, sample_weight=weights),
            average_precision_score(outcome, points, sample_weight=weights),
            recall_score(outcome, points >= cut, sample_weight=weights),
        ]
    )
    expected = roc_curve(outcome, points, drop_intermediate=False)[2]
    assert curves.roc_curve(sample)["threshold"].to_list() == pytest.approx(list(expected), rel=1e-11)


def test_the_working_scale_is_the_logistic_fit_in_any_order_of_rows():
    rng = np.random.default_rng(0)
    points = rng.integers(-5, 200, 20_000).astype(float)
    outcome = rng.random(points.size) < 1 / (1 + np.exp(4 - 0.02 * points))
    scale, fit = PointsScale.fit(points, outcome, None), LogisticRegression(C=1e9).fit(points[:, None], outcome)
    assert (scale.intercept, scale.slope) == pytest.approx((fit.intercept_[0], fit.coef_[0, 0]), rel=2e-3)
    assert np.log(scale.risks / (1 - scale.risks)) == pytest.approx(scale.intercept + scale.slope * scale.scores)
    assert (PointsScale.fit(points[::-1], outcome[::-1], None).risks == scale.risks).all()


def test_rounding_noise_does_not_part_equal_scores():
    sample = weighted(np.array([0.1 + 0.2, 0.3, 0.7 - 0.4, 0]), np.array([True, True, True, False]))
    assert sample.sample.stated_levels.tolist() == [0.3, 0]
    assert metric_values(select_metrics("sensitivity@0.3", models={"s": sample.sample.scale}), sample) == [1]


def keys_for(model, *arguments, models):
    return [metric.key for metric in select_metrics(*arguments, models=models) if metric.suits(models[model])]


def test_each_model_gets_the_metrics_and_thresholds_of_its_kind():
    assert keys_for("curb", models=POINTS) == ["auroc", "average_precision"]
    assert keys_for("curb", "all", models=POINTS) == ["auroc", "average_precision", "observed_risk"]
    assert keys_for("curb", "ppv", [-1, 0, 0.5, 1], models=POINTS) == ["ppv@-1", "ppv@0", "ppv@0.5", "ppv@1"]
    asked = ["brier", "ppv", "net_benefit"], [0.5, 3]
    assert keys_for("curb", *asked, models=BOTH) == ["ppv@3"]
    assert keys_for("p", *asked, models=BOTH) == ["brier", "ppv@0.5", "net_benefit@0.5"]
    assert metric_named("ppv@3.0").label == "Positive predictive value at a score of 3 or more"


@pytest.mark.parametrize(
    ("names", "thresholds", "models", "message"),
    [
        (["auroc", "brier"], (), POINTS, "'brier' needs predicted risks"),
        ("net_benefit", 3, POINTS, "'net_benefit' needs predicted risks"),
        (["auroc", "net_benefit@3"], (), BOTH, "'net_benefit@3' needs predicted risks"),
        ("brier", (), BOTH, "None of these metrics is for points, which 'curb' gives"),
        ("ppv@3", (), BOTH, "None of these metrics is for risks, which 'p' gives"),
        (None, 0.2, POINTS, "0.2 looks like a risk"),
        ("ppv", (), POINTS, "as in 'ppv@3'"),
        ("ppv@inf", (), POINTS, "not a risk or a number of points"),
        ("ppv@3", (), None, "not a risk between 0 and 1"),
    ],
)
def test_what_a_model_cannot_have_is_refused(names, thresholds, models, message):
    with pytest.raises(ew.UsageError, match=message):
        select_metrics(names, thresholds, models=models)


def test_no_figure_comes_from_the_working_risks():
    sample = weighted(np.array([0.0, 1, 2, 3]), np.array([False, True, False, True]))
    assert np.isnan(metric_values([METRICS["brier"], metric_named("ppv@0.2")], sample)).all()
    for needs_risks in (curves.calibration_curve, curves.calibration_bins, curves.decision_curve, recalibrate):
        with pytest.raises(ew.UsageError, match="needs predicted risks"):
            needs_risks(sample)
