"""Rows in single or half precision give the figures of the same decimals in double precision."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import sparse

import elsewhere as ew
from elsewhere.data.load import as_cohort
from elsewhere.metrics.sample import Sample
from elsewhere.requests.features import Feature
from elsewhere.summaries.request import Request
from elsewhere.summaries.terms import Band, Level, Value

RANDOM = np.random.default_rng(0)
RISK = RANDOM.choice([0.1, 0.3, 0.7, 0.9], 600)
DOUBLES = pl.DataFrame(
    {
        "y": RANDOM.random(600) < RISK,
        "p": RISK,
        "q": RANDOM.permutation(RISK),
        "lactate": pl.Series(RANDOM.choice([0.3, 0.7, 1.1, 2.2, np.nan], 600), nan_to_null=True),
        "dose": RANDOM.choice([0, 0.7, 1.1], 600, p=[0.8, 0.1, 0.1]),
    }
)
SINGLES = DOUBLES.cast({pl.Float64: pl.Float32})
REQUEST = Request(
    "y",
    (Band("lactate", 0.7, 1.1, "both"), Level("q", "0.7"), Value("lactate"), Band("dose", 0.7), Value("dose")),
    subgroups=(Band("p", 0.7),),
)
COLUMNS = {
    "numpy": lambda x: x,
    "masked": np.ma.masked_invalid,
    "list": list,
    "mixed list": lambda x: [*x[:-1], 1.1],
    "polars": lambda x: pl.Series(x, nan_to_null=True),
    "arrow": lambda x: pa.array(x, from_pandas=True),
    "pandas": pd.Series,
    "pandas arrow": lambda x: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(x, from_pandas=True))),
    "pandas sparse": lambda x: pd.Series(pd.arrays.SparseArray(x, fill_value=0, dtype=pd.SparseDtype(x.dtype, 0))),
    "pandas nullable": lambda x: pd.Series(x, dtype="Float32"),
    "pandas category": lambda x: pd.Series(x, dtype="category"),
}
WITHOUT_HALVES = ("pandas nullable", "pandas category")


@pytest.mark.parametrize(
    ("form", "kind"), [(form, "f4") for form in COLUMNS] + [(f, "f2") for f in COLUMNS if f not in WITHOUT_HALVES]
)
def test_every_kind_of_column(form, kind):
    decimals = np.array([0.7, 0, np.nan, 0.3, 1.1])
    column = COLUMNS[form](decimals.astype(kind))
    known = COLUMNS[form](np.nan_to_num(decimals).astype(kind))
    assert ew.Cohort(np.zeros((5, 1)), weights=known).weights.tolist() == [0.7, 0, 0, 0.3, 1.1]
    if isinstance(column, pd.Series | pl.Series | pa.Array):
        cohort = ew.Cohort((pd.DataFrame if isinstance(column, pd.Series) else pl.DataFrame)({"x": column}))
        np.testing.assert_array_equal(cohort.numbers("x"), decimals)
        np.testing.assert_array_equal(cohort.matrix(["x"])[:, 0], decimals)
        assert cohort.labels("x").to_list() == ["0.7", "0", None, "0.3", "1.1"]


@pytest.mark.parametrize("form", [np.asarray, list, sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("names", [["dose"], ["p", "dose"]])
def test_every_kind_of_matrix(form, names):
    cohort = ew.Cohort(form(SINGLES[names].to_numpy()), names)
    np.testing.assert_array_equal(sparse.csr_array(cohort.matrix(names)).toarray(), DOUBLES[names].to_numpy())
    np.testing.assert_array_equal(cohort.take([5, 1, 9]).numbers("dose"), DOUBLES["dose"][[5, 1, 9]])
    np.testing.assert_array_equal(cohort.numbers("dose"), DOUBLES["dose"])


def test_long_lines():
    lines = SINGLES.with_row_index("row").unpivot(["p", "dose"], index="row", variable_name="feature")
    cohort = as_cohort(DOUBLES.select("y"), long_features=lines, predictions="p")
    np.testing.assert_array_equal(cohort.predictions["p"], RISK)
    np.testing.assert_array_equal(cohort.numbers("dose"), DOUBLES["dose"])


@pytest.mark.parametrize("write", [pl.DataFrame.write_parquet, pl.DataFrame.write_ipc, pl.DataFrame.write_csv])
def test_a_site_counts_the_same_people(write, tmp_path):
    write(SINGLES, tmp_path / "site")
    assert ew.summarize(tmp_path / "site", REQUEST, min_cell=0) == ew.summarize(DOUBLES, REQUEST, min_cell=0)


def test_a_request_has_the_same_cuts():
    single, double = (Feature(ew.Cohort(rows), "lactate") for rows in (SINGLES, DOUBLES))
    assert single.table_terms() == double.table_terms()
    assert single.cuts(np.linspace(0, 1, 9)) == double.cuts(np.linspace(0, 1, 9))


def test_a_risk_is_flagged_at_its_own_threshold():
    roles = {"outcome": "y", "predictions": ["p", "q"], "thresholds": [0.3, 0.7, 0.9]}
    single, double = ew.evaluate(SINGLES, **roles), ew.evaluate(DOUBLES, **roles)
    assert single.confusion_matrix(0.7)["true_positives"][0] == (DOUBLES["y"].to_numpy() & (RISK >= 0.7)).sum()
    assert_frame_equal(single.table(), double.table())
    assert_frame_equal(single.decision_curve(), double.decision_curve())
    assert_frame_equal(ew.compare(SINGLES, **roles).table(), ew.compare(DOUBLES, **roles).table())


@pytest.mark.parametrize("form", [np.asarray, list, pl.Series, pd.Series, pd.Index, pa.array, lambda cuts: cuts[0]])
def test_a_threshold_in_single_precision(form):
    result = ew.evaluate(DOUBLES, outcome="y", predictions="p")
    found = result.decision_curve(form(np.array([0.3], dtype=np.float32)))
    assert_frame_equal(found, result.decision_curve(0.3), check_exact=True)


@given(st.integers(2, 999_998), st.sampled_from([1e6, 1e9]))
def test_a_threshold_parts_a_risk_from_the_single_below_it(numerator, denominator):
    risk = np.float32(numerator / denominator)
    risks = np.array([np.nextafter(risk, np.float32(0)), risk, np.nextafter(risk, np.float32(1))])
    assert Sample(risks > 0, risks).flagged(numerator / denominator) == 2


class Echo:
    """Its one feature is its prediction."""

    def __init__(self, kind):
        self.kind = kind

    def fit(self, features, outcome):
        return self

    def predict_proba(self, features):
        return np.column_stack([1 - features["p"], features["p"]]).astype(self.kind)


def test_a_model_that_predicts_in_single_precision():
    options = {"outcome": "y", "features": "p", "metrics": "sensitivity@0.7", "rng": 0}
    assert_frame_equal(*(ew.assess(Echo(kind), DOUBLES, **options).table() for kind in ("f4", "f8")))
