"""A request gives away no internal patient's value."""

import json

import numpy as np
import polars as pl
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import elsewhere as ew
from elsewhere.requests.features import Feature
from tests.requests.wards import ask, ward, with_risk

COLUMNS = {
    "measured": lambda rng, size: rng.normal(50, 10, size).round(1),
    "skewed": lambda rng, size: np.exp(rng.normal(2, 1.5, size)).round(),
    "precise": lambda rng, size: rng.normal(0, 1e-3, size),
    "few values": lambda rng, size: np.r_[37.0, 5.0, 2.0, rng.choice([1.0, 3.0], size - 3)],
    "nearly constant": lambda rng, size: np.r_[18.5, np.full(size - 1, 4.0)],
    "seldom measured": lambda rng, size: np.r_[rng.integers(10, 99, rng.integers(1, 6)), np.full(size, np.nan)][:size],
}
SHAPES = {
    "line": lambda x: x,
    "limit at the third highest": lambda x: np.minimum(x, np.sort(x)[-3]),
    "step below the highest": lambda x: (x >= x.max()) + 0.5 * (x >= np.median(x)),
    "waves": lambda x: np.sin(3 * x).round(1),
}


def numbers_about(column, stored):
    """Every number in a stored request's terms of the column."""
    if isinstance(stored, dict) and stored.get("column") == column:
        return [value for value in stored.values() if isinstance(value, float)]
    children = stored.values() if isinstance(stored, dict) else stored if isinstance(stored, list) else ()
    return [number for child in children for number in numbers_about(column, child)]


def assert_no_value_is_given_away(request, values, folder):
    request.save(folder / "request.json")
    numbers = np.array([n for n in numbers_about("x", json.loads((folder / "request.json").read_text())) if n])
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    assert not np.isclose(numbers[:, None], distinct[counts < 11], rtol=1e-7, atol=0).any()
    for end in (0, -1):
        if np.sum(np.abs(values - distinct[end]) < 0.04 * np.nanstd(values) + 1e-12) < 11:
            assert np.all(np.abs(numbers - distinct[end]) > 0.015 * np.nanstd(values))


@settings(max_examples=30, deadline=None)
@given(
    st.sampled_from(list(COLUMNS)), st.sampled_from(list(SHAPES)), st.sampled_from([40, 150, 400]), st.integers(0, 99)
)
def test_no_cut_limit_or_centre_is_a_value_of_few_patients(tmp_path_factory, column, shape, size, seed):
    rng = np.random.default_rng(seed)
    x, other = COLUMNS[column](rng, size), rng.normal(size=size)
    standard = np.nan_to_num(x - np.nanmean(x)) / (np.nanstd(x) or 1)
    rows = pl.DataFrame(
        {"y": np.arange(size) % 2, "x": x, "other": other, "p": expit(SHAPES[shape](standard) / 2 + other)}
    )
    for options in ({"later_features": "x"}, {"design": "table1", "features": ["x"]}):
        assert_no_value_is_given_away(ask(rows, **options), x, tmp_path_factory.mktemp("request"))


@settings(max_examples=6, deadline=None)
@given(st.sampled_from(["measured", "skewed", "precise", "few values"]), st.integers(0, 99))
def test_nor_is_a_threshold_of_a_model_trained_on_these_rows(tmp_path_factory, column, seed):
    rng = np.random.default_rng(seed)
    x, y = COLUMNS[column](rng, 300), np.r_[1, rng.random(299) < 0.3]
    model = xgboost.XGBClassifier(n_estimators=5, max_depth=3, min_child_weight=0, n_jobs=1).fit(x[:, None], y)
    rows = pl.DataFrame({"y": y, "x": x, "p": model.predict_proba(x[:, None])[:, 1]})
    assert_no_value_is_given_away(ask(rows, models={"p": model}), x, tmp_path_factory.mktemp("request"))


def test_the_limit_above_the_range_does_not_tell_the_highest_value():
    usual = np.random.default_rng(0).normal(50, 10, 3000).round()
    limits = {Feature(ew.Cohort({"x": np.r_[usual, high]}), "x").beyond_range()[1].low for high in range(130, 150)}
    assert len(limits) <= 4


def test_no_rare_level_path_or_row_number_is_saved(tmp_path):
    rows = with_risk(ward(), pl.col("age") / 50 - 2 * (pl.col("unit") == "neuro"))
    rows = rows.with_columns(grade=pl.Series(["1", "2", "3"] * 1000).scatter(1234, "ask Dr Who"))
    rows.write_csv(tmp_path / "secret.csv")
    ask(tmp_path / "secret.csv", later_features="grade").save(tmp_path / "request.json")
    saved = (tmp_path / "request.json").read_text()
    assert "mixed_column" in saved
    assert not any(secret in saved for secret in ("Dr Who", "secret.csv", "1,235"))
