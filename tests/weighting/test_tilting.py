import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse

from elsewhere.weighting.columns import Block, Columns
from elsewhere.weighting.covariance import Covariance, moments
from elsewhere.weighting.exponentiated import exponentiated_gradient
from elsewhere.weighting.tilting import tilt


def reachable(seed, height=300, width=5):
    """A matrix of flags and numbers, base weights, and the weights of a known tilt."""
    rng = np.random.default_rng(seed)
    matrix = np.where(np.arange(width) % 2, rng.normal(50, 10, (height, width)), rng.random((height, width)) < 0.2)
    base = rng.uniform(0.5, 2, height)
    weights = base * np.exp((matrix - matrix.mean(0)) @ (rng.normal(0, width**-0.5 / 2, width) / matrix.std(0)))
    return matrix, base / base.sum(), weights / weights.sum()


def mixed(matrix):
    """The flags as a sparse block and the numbers as a dense one."""
    even, odd = np.arange(0, matrix.shape[1], 2), np.arange(1, matrix.shape[1], 2)
    return Columns([Block(sparse.csc_array(matrix[:, even]), even), Block(matrix[:, odd], odd)], *matrix.shape)


def solve(matrix, base, low, high=None, **options):
    return tilt(mixed(matrix), base, low, low if high is None else high, matrix.std(0), **options)


@given(st.integers(0, 1000))
def test_blocks_act_as_the_whole_matrix(seed):
    matrix, base, _ = reachable(seed, 40)
    columns, vector, keep = mixed(matrix), np.arange(5.0), np.arange(40) % 3 > 0
    assert np.allclose(columns.times(vector), matrix @ vector)
    assert np.allclose(columns.power_sums(base), [base @ matrix, base @ matrix**2])
    assert np.allclose(columns.gram(base), matrix.T * base @ matrix)
    assert np.allclose(columns.extremes(keep), [matrix[keep].min(0), matrix[keep].max(0)])
    assert np.array_equal(columns.rows(np.array([5, 2])).select(np.array([3, 0])).dense(), matrix[[5, 2]][:, [3, 0]])
    assert np.array_equal(columns.masked(keep).dense(), matrix * keep[:, None])


@given(st.integers(0, 1000))
def test_a_known_tilt_is_found(seed):
    matrix, base, weights = reachable(seed)
    found = solve(matrix, base, weights @ matrix)
    assert found.status == "converged"
    assert np.allclose(found.weights, weights, rtol=1e-6)


@pytest.mark.parametrize(("height", "width"), [(60_000, 30), (20_000, 1300)])
def test_the_sampled_and_the_diagonal_preconditioner_find_the_same(height, width):
    rng = np.random.default_rng(0)
    matrix = sparse.random_array(
        (height, width), density=6 / width, random_state=rng, format="csr", data_sampler=lambda size: np.ones(size)
    )
    weights, base, columns = np.exp(matrix @ rng.normal(0, 0.2, width)), np.full(height, 1 / height), Columns.of(matrix)
    weights /= weights.sum()
    found = tilt(columns, base, weights @ matrix, weights @ matrix, moments(columns, base)[1])
    assert np.allclose(found.weights, weights, rtol=1e-5)


def test_ranges_agree_with_a_general_solver_on_the_primal():
    matrix, base, weights = reachable(3, 60, 4)
    target, half = weights @ matrix, np.array([0, 0.5, 0.3, 0.1])
    primal = optimize.minimize(
        lambda w: w @ np.log(w / base),
        base,
        jac=lambda w: np.log(w / base) + 1,
        bounds=[(1e-9, 1)] * 60,
        constraints=[
            optimize.LinearConstraint(np.vstack([matrix.T, np.ones(60)]), [*target - half, 1], [*target + half, 1])
        ],
        method="trust-constr",
        options={"gtol": 1e-10},
    )
    assert np.allclose(solve(matrix, base, target - half, target + half).weights, primal.x, atol=2e-5)


def test_collinear_columns_and_a_share_of_zero():
    matrix, base, weights = reachable(1)
    matrix = np.column_stack([matrix, 1 - matrix[:, 0]])
    weights *= matrix[:, 2] == 0
    found = solve(matrix, base, weights @ matrix / weights.sum())
    assert found.status == "converged"
    assert np.allclose(found.weights, weights / weights.sum(), atol=1e-8)


def test_an_unreachable_target_is_proved_so_and_a_ridge_comes_near():
    matrix, base, _ = reachable(1)
    target = base @ matrix
    target[1] = matrix[:, 1].max() + 5
    assert solve(matrix, base, target).status == "unreachable"
    near = solve(matrix, base, target, ridge=0.1)
    assert near.status == "converged"
    assert (near.weights @ matrix)[1] > (base @ matrix)[1] + 15


@given(st.integers(0, 1000))
def test_exponentiated_gradient_reaches_the_same_weights(seed):
    matrix, base, weights = reachable(seed)
    found = exponentiated_gradient(mixed(matrix), base, weights @ matrix, matrix.std(0))
    assert found.status == "converged"
    assert found.trace[-1] < 1e-5
    assert np.allclose(found.weights, weights, rtol=1e-3)


def test_regression_is_least_squares():
    matrix, base, values = reachable(2)
    covariance, centred = Covariance(mixed(matrix), base, matrix.std(0)), values - base @ values
    design = np.column_stack([np.ones(len(base)), matrix])
    expected = design @ np.linalg.lstsq(design * base[:, None] ** 0.5, centred * base**0.5)[0]
    assert np.allclose(covariance.predict(covariance.solve(covariance.against(centred), np.zeros(5), 0)), expected)
