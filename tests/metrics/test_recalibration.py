"""Predictions near 0 and 1 keep their order and their log odds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special
from sklearn.metrics import roc_auc_score

from elsewhere.metrics.curves import calibration_curve
from elsewhere.metrics.recalibration import Recalibration, recalibrate
from elsewhere.metrics.registry import metric_values, select_metrics
from elsewhere.metrics.sample import Sample, logit

STEP = 2.0**-53
EXTREMES = np.array([0, 5e-324, 1e-300, 1e-40, 1e-20, 1e-17, 1e-9, 0.5, 1 - 1e-9, 1 - 2 * STEP, 1 - STEP, 1])
risks = st.sampled_from(EXTREMES.tolist()) | st.floats(0, 1) | st.floats(-700, 37).map(special.expit)


def figures(outcome, prediction, *names):
    return metric_values(select_metrics(names), Sample(outcome, prediction).weighted())


def overconfident(centre, spread, size=2000):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=size)
    return rng.random(size) < special.expit(truth - 1), special.expit(centre + spread * truth)


@pytest.mark.parametrize("slope", [0.05, 1, 3, 200])
@pytest.mark.parametrize("intercept", [-30, 0, 30])
@pytest.mark.parametrize("ends", [(-np.inf, np.inf), (-36.0, 36.0)])
def test_extreme_predictions_stay_distinct(intercept, slope, ends):
    corrected = Recalibration(intercept, slope, ends).apply(EXTREMES)
    assert Sample(EXTREMES > 0.1, corrected).levels.tolist() == corrected[::-1].tolist()


@given(st.lists(risks, min_size=1, max_size=30), st.floats(-40, 40), st.floats(0.01, 100), st.booleans())
def test_the_order_is_kept_and_the_formula_holds(predictions, intercept, slope, falling):
    p, slope = np.sort(predictions), -slope if falling else slope
    corrected = Recalibration(intercept, slope).apply(p)
    assert (np.diff(corrected) * np.sign(slope) >= 0).all()
    assert (np.diff(corrected)[np.diff(p) == 0] == 0).all()
    assert (np.diff(corrected)[np.diff(p) > 1e-9 * p[1:]] != 0).all()
    np.testing.assert_allclose(corrected, special.expit(intercept + slope * special.logit(p)), rtol=1e-10, atol=1e-300)


def test_the_identity_changes_nothing_even_at_the_ends():
    corrected = Recalibration(0, 1).apply(EXTREMES)
    np.testing.assert_allclose(corrected, EXTREMES, rtol=1e-12)
    np.testing.assert_allclose(1 - corrected, 1 - EXTREMES, rtol=1e-12)


def test_shapes_gaps_singles_and_a_flat_line():
    np.testing.assert_array_equal(Recalibration(0, 2).apply([[0, np.nan], [1, 0.5]]), [[0, np.nan], [1, 0.5]])
    np.testing.assert_array_equal(Recalibration(0, 0).apply([0, np.nan, 1]), [0.5, np.nan, 0.5])
    assert Recalibration(1, 2).apply(np.float32(0.7)) == Recalibration(1, 2).apply(0.7)
    assert Recalibration(1, 2).apply([]).size == 0


@pytest.mark.parametrize(("centre", "spread"), [(-60, 3), (-30, 15), (-300, 80), (0, 30), (-500, 250), (0, 400)])
def test_recalibration_keeps_the_auroc_and_removes_what_it_fits(centre, spread):
    y, p = overconfident(centre, spread)
    corrected = recalibrate(Sample(y, p).weighted()).apply(p)
    found = figures(y, corrected, "auroc", "calibration_line_intercept", "calibration_slope")
    assert found[0] == pytest.approx(roc_auc_score(y, p), abs=1e-12)
    assert found[1:] == pytest.approx([0, 1], abs=1e-6)


@pytest.mark.parametrize(("centre", "spread"), [(-60, 3), (-30, 15), (-300, 80)])
def test_the_calibration_line_rests_on_the_true_log_odds(centre, spread):
    y, p = overconfident(centre, spread)
    x = special.logit(p)
    columns = np.stack([np.ones(y.size), (x - centre) / spread])
    line = optimize.root(lambda at: columns @ (y - special.expit(at @ columns)), [0, 0]).x
    shift = optimize.brentq(lambda at: (y - special.expit(at + x)).sum(), -1000, 1000)
    assert figures(y, p, "calibration_slope", "calibration_intercept") == pytest.approx([line[1] / spread, shift])


def test_a_zero_that_the_fit_met_gets_a_risk_below_all_others():
    y, p = overconfident(-1, 2)
    p = p.round(1)
    correction = recalibrate(Sample(y, p).weighted())
    corrected = correction.apply(EXTREMES)
    assert 0 < corrected[0] < corrected[-1] < 1
    assert (np.diff(corrected) > 0).all()
    assert [correction.apply(one) for one in EXTREMES] == pytest.approx(corrected, rel=1e-12)
    assert correction.apply(p).mean() == pytest.approx(y.mean())


@given(st.lists(risks, min_size=1, max_size=30))
def test_log_odds_are_finite_and_the_ends_lie_outermost(predictions):
    p = np.unique([0, *predictions, 1])
    log_odds = logit(p)
    assert np.isfinite(log_odds).all()
    assert log_odds[0] < log_odds[1] and log_odds[-2] < log_odds[-1]
    np.testing.assert_allclose(log_odds[1:-1], special.logit(p[1:-1]), atol=1e-12)


def test_risks_near_one_do_not_tie():
    y, p = overconfident(32, 1.5)
    assert figures(y, p, "auroc")[0] == pytest.approx(roc_auc_score(y, p), abs=1e-12)
    cut = float(np.median(p))
    assert figures(y, p, f"sensitivity@{cut!r}")[0] == pytest.approx((p[y] >= cut).mean())


def test_the_calibration_curve_starts_at_the_fitted_risk_of_zero():
    y, p = overconfident(-500, 250)
    assert calibration_curve(Sample(y, p).weighted())["observed"][0] == pytest.approx(y[p == 0].mean(), abs=0.03)
