from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit

from elsewhere import Cohort
from elsewhere.study.cache import Cache
from elsewhere.study.encoding import encode, plan_inputs
from elsewhere.study.lasso import Lasso
from elsewhere.study.models import Model, fit_model, held_out, stratified_sample

NAMES = ["strong", "protective", *(f"noise_{number}" for number in range(6))]


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    features = rng.random((6000, len(NAMES))) < 0.3
    risk = expit(-2 + 1.5 * features[:, 0] - features[:, 1])
    return Cohort(sparse.csr_array(features), NAMES, rng.random(6000) < risk), risk


@pytest.mark.parametrize("trees", [False, True])
def test_a_model_finds_the_true_risk_and_survives_the_cache(rows, trees, tmp_path):
    cohort, risk = rows
    model = fit_model(cohort, NAMES, trees=trees, seed=0)
    assert model.important[:2] == NAMES[:2]
    assert np.abs(model.predict(cohort) - risk).mean() < np.abs(risk.mean() - risk).mean() / 4
    Cache(tmp_path).keep_model("key", model)
    assert Cache(tmp_path).model("key") == model


@pytest.mark.parametrize("penalty", [2, 40, 5000])
def test_the_lasso_meets_the_conditions_for_a_minimum(rows, penalty):
    """The log likelihood's slope is the penalty for a coefficient in use, no more for any other, and 0 for the
    intercept. A copy of a column, and a constant one, make the problem singular."""
    flags, outcome = rows[0].matrix(NAMES), rows[0].outcome
    features = sparse.csr_matrix(sparse.hstack([flags, flags[:, [0]], np.ones((len(outcome), 1))]))
    intercept, coefficients = Lasso(features, outcome).fit(penalty)
    residuals = outcome - expit(intercept + features @ coefficients)
    slopes, used = features.T @ residuals, coefficients != 0
    assert residuals.sum() == pytest.approx(0, abs=0.5)
    assert slopes[used] == pytest.approx(penalty * np.sign(coefficients[used]), abs=0.5)
    assert (np.abs(slopes[~used]) <= penalty + 0.5).all()
    assert used[2:8].any() == (penalty == 2)  # The columns of noise.


def test_the_stored_sample_of_a_model_still_predicts():
    model = Cache(Path(__file__).parent / "samples").model("sample")
    cohort = Cohort(pl.DataFrame({"age": [20, 70, None], "ward": ["ICU", "day", "icu"]}))
    assert model.predict(cohort) == pytest.approx(expit(np.array([-3 + 0.5, -3 + 1, -3 + 0.5 + 0.5])))


def test_fits_in_threads_are_repeatable(rows):
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: fit_model(rows[0], NAMES, trees=False, seed=0), range(3))
    assert others == [first, first]


def test_important_features_follow_the_papers_threshold():
    assert Model(importance={"a": 0.5, "b": 0.1, "c": 0.099}).important == ["a", "b"]
    assert Model(importance={"a": 0.05, "b": 0.01}).important == ["a"]
    assert len(Model(trees="x", importance={f"f{n}": 0.01 for n in range(100)}).important) == 30


def test_a_model_that_cannot_be_fitted_says_why():
    outcome = np.arange(100) < 20
    assert (
        "fewer than 3" in fit_model(Cohort(np.eye(100), None, np.arange(100) < 2), ["x0"], trees=True, seed=0).failure
    )
    assert "varies" in fit_model(Cohort(np.ones((100, 1)), None, outcome), ["x0"], trees=False, seed=0).failure


def test_numbers_levels_and_gaps_are_encoded_from_the_training_rows():
    training = Cohort(pl.DataFrame({"year": [2000, 2010, None, 2020], "ward": ["A", "a", "b", None], "one": [1] * 4}))
    inputs = plan_inputs(training, training.names)
    assert [str(each.term) for each in inputs] == ["year", "ward = a", "ward = b", "year is missing", "ward is missing"]
    other = Cohort(pl.DataFrame({"year": [2030, None], "ward": ["new", "B"]}))
    assert encode(other, inputs).toarray().tolist() == [[1.5, 0, 0, 0, 0], [0.5, 0, 1, 1, 0]]


@given(st.lists(st.booleans(), min_size=1, max_size=200), st.floats(0, 1))
def test_a_stratified_sample_keeps_the_size_and_the_rate(outcome, share):
    outcome = np.array(outcome)
    chosen = stratified_sample(outcome, share, np.random.default_rng(0))
    assert len(set(chosen)) == len(chosen)
    assert abs(len(chosen) - share * len(outcome)) <= 1
    assert abs(outcome[chosen].sum() - share * outcome.sum()) <= 0.5


def test_a_quarter_of_each_class_is_held_out():
    outcome = np.arange(1000) < 8
    test = held_out(outcome, np.random.default_rng(0))
    assert (test.sum(), (test & outcome).sum()) == (250, 2)
