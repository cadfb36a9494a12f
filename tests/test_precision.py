import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from elsewhere.precision import widen


def printed(values):
    return np.array([float(str(value)) for value in values])


@given(st.lists(st.floats(width=32) | st.floats(-64, 64, width=32), max_size=30))
def test_a_single_becomes_the_decimal_that_it_prints_as(numbers):
    singles = np.array(numbers, dtype=np.float32)
    np.testing.assert_array_equal(widen(singles), printed(singles))


def test_neighbours_stay_apart_and_in_order_at_every_exponent():
    around_powers = (np.arange(1, 255)[:, None] << 23) + np.arange(-20, 20)
    anywhere = np.random.default_rng(0).integers(0, 0x7F7FFFFF, 10_000)[:, None] + np.arange(2)
    singles = np.unique(np.r_[np.arange(20), around_powers.ravel(), anywhere.ravel()]).astype(np.uint32).view("f4")
    wide = widen(singles)
    assert (np.diff(wide) > 0).all()
    np.testing.assert_array_equal(wide, printed(singles))
    np.testing.assert_array_equal(widen(-singles), -wide)


def test_every_half_keeps_its_place():
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16)
    assert (np.diff(widen(halves)) > 0).all()
    np.testing.assert_array_equal(widen(halves).astype(np.float16), halves)


@pytest.mark.parametrize(("kind", "digits", "exponents"), [("f4", 6, (-36, 30)), ("f2", 3, (-4, 1))])
@given(data=st.data())
def test_a_short_decimal_comes_back(kind, digits, exponents, data):
    decimal = float(f"{data.draw(st.integers(1 - 10**digits, 10**digits - 1))}e{data.draw(st.integers(*exponents))}")
    assert widen(np.array([decimal], dtype=kind)) == decimal


def test_doubles_are_left_alone():
    doubles = np.array([0.7], dtype=np.float32).astype(np.float64)
    assert widen(doubles) is doubles
    assert widen([2**24 + 1, doubles[0]]).tolist() == [2**24 + 1, doubles[0]]


@pytest.mark.parametrize("kind", ["<f4", ">f4", "<f2", ">f2"])
def test_any_shape_and_layout(kind):
    doubles = np.array([[0.7, np.nan, 1], [-np.inf, 0, 36.6]])
    for part in (np.s_[:], np.s_[:, ::2], np.s_[0, 0], np.s_[:0]):
        np.testing.assert_array_equal(widen(doubles.astype(kind).T[part]), doubles.T[part], strict=True)
