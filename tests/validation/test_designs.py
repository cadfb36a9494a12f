import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import elsewhere as ew
from elsewhere.validation.designs import Bootstrap, CrossValidation, LaterPeriod, LeaveSiteOut, RowLabels, Split


def folds(design, outcome, unit=None, key=None):
    rows = np.arange(len(outcome))
    layout = RowLabels(
        np.array(outcome), rows if unit is None else np.array(unit), rows if key is None else np.array(key)
    )
    return list(design.split(layout, np.random.default_rng(0)))


@given(st.lists(st.booleans(), min_size=5, max_size=80), st.integers(2, 5))
def test_each_repeat_tests_each_row_once_in_stratified_folds(outcome, count):
    made = folds(CrossValidation(count, repeats=2), outcome)
    for repeat in (made[:count], made[count:]):
        assert sorted(np.concatenate([fold.test for fold in repeat])) == list(range(len(outcome)))
        assert np.ptp([np.array(outcome)[fold.test].sum() for fold in repeat]) <= 1


@pytest.mark.parametrize("design", [Split(), CrossValidation(4), LaterPeriod("t"), LeaveSiteOut("s"), Bootstrap(5)])
def test_no_group_is_on_both_sides(design):
    rng = np.random.default_rng(0)
    unit = rng.integers(100, size=200)
    for fold in folds(design, rng.random(200) < 0.3, unit, rng.integers(6, size=200)):
        assert fold.test.size and fold.train.size
        assert not set(unit[fold.train]) & set(unit[fold.test])


def test_a_split_holds_out_its_share_of_each_class():
    outcome = np.arange(120) < 30
    (fold,) = folds(Split(), outcome)
    assert (fold.train.size, fold.test.size, outcome[fold.test].sum()) == (80, 40, 10)


def test_a_later_period_never_parts_one_day():
    (fold,) = folds(LaterPeriod("t"), [True, False] * 3, key=[1, 2, 2, 3, 3, 3])
    assert fold.test.tolist() == [3, 4, 5]


@pytest.mark.parametrize(
    "make",
    [
        lambda: Split(30),
        lambda: CrossValidation(1),
        lambda: CrossValidation(2.5),
        lambda: Bootstrap(10**9),
        lambda: Bootstrap(method=".632"),
        lambda: folds(CrossValidation(5), [True, False]),
        lambda: folds(LeaveSiteOut("s"), [True, False], key=[0, 0]),
        lambda: folds(LaterPeriod("t"), [True, False], key=[0, 0]),
    ],
)
def test_impossible_designs_are_refused(make):
    with pytest.raises(ew.ElsewhereError):
        make()
