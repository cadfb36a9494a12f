import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from elsewhere.errors import UsageError
from elsewhere.study import paper
from elsewhere.study import simulator_parameters as parameters
from elsewhere.study.simulator import simulate

SIZE = 30_000


def assert_share(flags, expected):
    assert abs(flags.mean() - expected) <= 4 * np.sqrt(expected * (1 - expected) / len(flags))


@pytest.mark.parametrize("source", parameters.PROFILES)
def test_a_source_follows_its_column_of_table_1(source):
    patients, table = simulate(source, SIZE), parameters.PROFILES[source].table
    assert_share(patients.features[:, [0]].toarray().ravel(), table.female / table.size)
    for (low, high), count in zip(paper.AGE_BANDS, table.ages, strict=True):
        assert_share((low <= patients.age) & (patients.age <= high), count / table.size)
    for outcome, cases, rate in zip(paper.OUTCOMES, table.cases, table.rates, strict=True):
        assert_share(patients.outcomes[outcome], cases / table.size)
        assert_share(patients.cohort(outcome).outcome, rate)


def test_the_retirees_have_nobody_under_20():
    assert simulate("MDCR-like", SIZE).age.min() >= 20


def test_the_excluded_patients_are_the_sicker_ones():
    patients = simulate("MDCD-like", SIZE)
    records, eligible = patients.features.sum(axis=1), patients.eligible["gi_bleed"]
    assert records[~eligible].mean() > 1.1 * records[eligible].mean()


def test_there_are_64_phenotypes_and_thousands_of_sparse_correlated_codes():
    patients = simulate("Clinformatics-like", SIZE)
    codes = patients.features[:, -len(parameters.CODES) :]
    assert len(set(parameters.PHENOTYPES)) == 64
    assert np.count_nonzero(codes.sum(axis=0)) > 2500
    assert codes.nnz < 0.01 * np.prod(codes.shape)
    assert np.corrcoef(codes[:, [0, 1]].toarray().T)[0, 1] > 0.15


@settings(max_examples=15)
@given(st.sampled_from(list(parameters.PROFILES)), st.integers(1, 300), st.integers(0, 2**31))
def test_any_draw_is_repeatable_and_consistent(source, size, seed):
    first, second = simulate(source, size, seed=seed), simulate(source, size, seed=seed)
    assert (first.features != second.features).nnz == 0
    groups = first.features[:, 1 : 1 + len(parameters.AGE_GROUPS)].toarray()
    assert np.array_equal(groups, np.eye(len(parameters.AGE_GROUPS))[first.age // 5])
    for outcome in paper.OUTCOMES:
        assert np.array_equal(first.outcomes[outcome], second.outcomes[outcome])
        assert not (first.outcomes[outcome] & ~first.eligible[outcome]).any()


def test_another_seed_or_draw_gives_other_patients():
    ages = [simulate("CCAE-like", 50, **options).age.tobytes() for options in ({}, {"seed": 1}, {"draw": 1})]
    assert len(set(ages)) == 3


@pytest.mark.parametrize(("source", "size", "message"), [("MDCR", 5, "Did you mean"), ("MDCR-like", 0, "positive")])
def test_bad_arguments_are_named(source, size, message):
    with pytest.raises(UsageError, match=message):
        simulate(source, size)
