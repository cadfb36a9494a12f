import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn import model_selection as cv
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import elsewhere as ew
from elsewhere.validation.designs import Bootstrap, CrossValidation

COLUMNS = {"outcome": "y", "features": ["a", "b"]}
LOGISTIC = LogisticRegression(tol=1e-10)
FOREST = RandomForestClassifier(2, min_samples_leaf=10, random_state=0)  # Its fit depends on the order of the rows.
GRID = {"C": [0.003, 0.03, 1]}
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


class Fixed(BaseEstimator):
    """Predicts its one feature whatever it is fitted on, so `evaluate` gives the right figures for the tested rows."""

    def fit(self, features, outcome, sample_weight=None):
        return self

    def predict_proba(self, features):
        risks = np.asarray(features)[:, 0]
        return np.column_stack([1 - risks, risks])


class Listed:
    """A user's own splitter, with fixed row numbers."""

    def __init__(self, *folds):
        self.folds = folds

    def split(self, X, y, groups):
        return iter(self.folds)

    def get_n_splits(self, X, y, groups):
        return len(self.folds)


def predicted(estimator, rows, splitter, **options):
    return cv.cross_val_predict(estimator, rows["a", "b"], rows["y"], cv=splitter, method="predict_proba", **options)[
        :, 1
    ]


def held_out(estimator, rows, splitter, **options):
    return (
        ew.assess(estimator, rows, design=splitter, metrics="brier", **COLUMNS, **options)
        .held_out()
        .predictions["model"]
    )


@pytest.mark.parametrize(
    ("splitter", "groups"),
    [
        (cv.KFold(3), None),
        (cv.KFold(3, shuffle=True, random_state=1), None),
        (cv.StratifiedKFold(3, shuffle=True, random_state=1), None),
        (cv.PredefinedSplit(np.arange(60) % 3), None),
        (cv.LeaveOneOut(), None),
        (cv.GroupKFold(3), "patient"),
        (cv.GroupKFold(3, shuffle=True, random_state=1), "patient"),
        (cv.StratifiedGroupKFold(3), "patient"),
        (cv.LeaveOneGroupOut(), "site"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_held_out_predictions_are_those_of_cross_val_predict(rows, splitter, groups):
    rows = rows.sample(60, seed=0, shuffle=True)
    expected = predicted(FOREST, rows, splitter, groups=groups and rows[groups])
    np.testing.assert_allclose(held_out(FOREST, rows, splitter, groups=groups), expected, atol=1e-12)


@pytest.mark.parametrize("form", ["numbers", "text", "pandas", "file"])
def test_groups_sort_as_the_user_holds_them(rows, form, tmp_path):
    rows = rows.with_columns(patient=pl.int_range(400) // 2)
    if form in ("text", "pandas"):
        rows = rows.cast({"patient": pl.String})
    rows.write_csv(tmp_path / "rows.csv")
    data = {"pandas": rows.to_pandas(), "file": tmp_path / "rows.csv"}.get(form, rows)
    expected = predicted(LOGISTIC, rows, cv.GroupKFold(3), groups=rows["patient"].to_numpy())
    np.testing.assert_allclose(held_out(LOGISTIC, data, cv.GroupKFold(3), groups="patient"), expected, atol=1e-6)


def test_rows_of_weight_zero_are_divided_and_then_dropped(rows):
    rows = rows.with_columns(w=(pl.int_range(400) >= 130).cast(pl.Float64))  # All of the first fold, and some more.
    expected = predicted(LOGISTIC, rows, cv.KFold(4), params={"sample_weight": rows["w"].to_numpy()})
    np.testing.assert_allclose(held_out(LOGISTIC, rows, cv.KFold(4), weights="w"), expected[130:], atol=1e-6)


def test_a_time_series_is_predicted_from_its_past(rows):
    splitter, x, y = cv.TimeSeriesSplit(3, gap=5), rows["a", "b"], rows["y"]
    expected = [clone(FOREST).fit(x[past], y[past]).predict_proba(x[next])[:, 1] for past, next in splitter.split(x)]
    np.testing.assert_allclose(held_out(FOREST, rows, splitter), np.concatenate(expected), atol=1e-12)


def test_repeats_are_averaged(rows):
    splitter = cv.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    folds = list(splitter.split(rows, rows["y"]))
    repeats = {"first": predicted(FOREST, rows, folds[:3]), "second": predicted(FOREST, rows, folds[3:])}
    each = ew.evaluate(rows, outcome="y", predictions=repeats, metrics="auroc").table()
    found = ew.assess(FOREST, rows, design=splitter, metrics="auroc", **COLUMNS).table()
    assert found["estimate"][0] == pytest.approx(each["estimate"].mean())
    assert found["standard_error"][0] ** 2 == pytest.approx((each["standard_error"] ** 2).mean())


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("splitter", "groups"),
    [
        (cv.ShuffleSplit(1, test_size=0.3, random_state=0), None),
        (cv.ShuffleSplit(4, test_size=0.2, random_state=0), None),
        (cv.ShuffleSplit(40, test_size=0.2, random_state=0), None),
        (cv.GroupShuffleSplit(10, test_size=0.2, random_state=0), "patient"),
        (cv.RepeatedKFold(n_splits=2, n_repeats=3, random_state=0), None),
        (cv.TimeSeriesSplit(2), None),
        (cv.PredefinedSplit(np.arange(400) % 3 - 1), None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_intervals_rest_on_the_distinct_rows_that_were_tested(rows, splitter, groups, weights):
    tested = np.unique(np.concatenate([test for _, test in splitter.split(rows, groups=groups and rows[groups])]))
    metrics = ["auroc", "brier", "calibration_slope", "sensitivity@0.3", "sensitivity@0.000001"]
    options = {"outcome": "y", "weights": weights, "metrics": metrics}
    found = ew.assess(Fixed(), rows, features="p", design=splitter, groups=groups, **options)
    expected = ew.evaluate(rows[tested], predictions="p", cluster=groups, **options)
    figures = ["estimate", "lower", "upper"]
    np.testing.assert_allclose(found.table()[figures], expected.table()[figures], atol=0.003)
    np.testing.assert_array_equal(found.held_out().predictions["model"], rows["p"][tested])


@pytest.mark.parametrize(
    "splitter", [cv.KFold(3, shuffle=True), cv.RepeatedKFold(n_splits=2, n_repeats=2), cv.ShuffleSplit(3)], ids=type
)
def test_an_unseeded_splitter_follows_the_calls_seed(rows, splitter):
    first, again, other = (held_out(LOGISTIC, rows, splitter, rng=seed).tolist() for seed in (0, 0, 1))
    assert first == again != other
    assert splitter.random_state is None


@pytest.mark.parametrize("splitter", [cv.KFold(3), cv.TimeSeriesSplit(3), cv.ShuffleSplit(3, random_state=0)], ids=type)
def test_selection_agrees_with_grid_search(rows, splitter):
    expected = cv.GridSearchCV(LOGISTIC, GRID, cv=splitter, scoring="neg_log_loss").fit(rows["a", "b"], rows["y"])
    found = ew.select(LOGISTIC, rows, grid=GRID, design=splitter, **COLUMNS)
    np.testing.assert_allclose(found.table()["validation"], -expected.cv_results_["mean_test_score"], atol=1e-6)
    assert found.best == expected.best_params_


def test_more_overlapping_test_sets_do_not_shrink_a_selections_standard_error(rows):
    options = {"outcome": "y", "features": "p", "grid": {"C": [1]}}
    few, many = (
        ew.select(LOGISTIC, rows, design=cv.ShuffleSplit(count, test_size=0.2), **options).table()["standard_error"][0]
        for count in (20, 80)
    )
    assert many == pytest.approx(few, rel=0.25)
    once, repeated = (
        ew.select(LOGISTIC, rows, design=CrossValidation(20, repeats=count), **options).table()["standard_error"][0]
        for count in (1, 6)
    )
    assert repeated == pytest.approx(once, rel=0.35)


def test_a_nested_selection_agrees_with_nested_grid_search_in_parallel(rows):
    grid, x, y, patient = {"min_samples_leaf": [10, 14, 18, 22]}, rows["a", "b"], rows["y"], rows["patient"]
    inner, outer = cv.GroupKFold(2), cv.GroupKFold(3)
    search = cv.GridSearchCV(FOREST, grid, cv=inner, scoring="neg_brier_score")
    expected = np.empty(400)
    for train, test in outer.split(x, y, patient):
        expected[test] = search.fit(x[train], y[train], groups=patient[train]).predict_proba(x[test])[:, 1]
    selection = ew.select(FOREST, rows, grid=grid, metric="brier", design=inner, groups="patient", **COLUMNS)
    np.testing.assert_allclose(held_out(selection, rows, outer, groups="patient", jobs=2), expected, atol=1e-12)


def test_methods_are_compared_over_a_splitters_folds(rows):
    methods = {"logistic": LOGISTIC, "tree": DecisionTreeClassifier(max_depth=2, random_state=0)}
    splitter = cv.ShuffleSplit(6, test_size=0.25, random_state=0)
    found = ew.compare_methods(methods, rows, design=splitter, metrics="auroc", **COLUMNS).table()
    first, second = (
        cv.cross_val_score(one, rows["a", "b"], rows["y"], cv=splitter, scoring="roc_auc") for one in methods.values()
    )
    mean, error = np.mean(first - second), np.sqrt((1 / 6 + 1 / 3) * np.var(first - second, ddof=1))
    assert found["difference", "p_value"].row(0) == pytest.approx((mean, 2 * stats.t.sf(abs(mean) / error, 5)))


@pytest.mark.parametrize("splitter", [cv.TimeSeriesSplit(), cv.LeaveOneOut(), cv.ShuffleSplit(1)], ids=type)
def test_folds_that_do_not_suit_the_t_test_are_refused(rows, splitter):
    with pytest.raises(ew.UsageError, match=r"Use KFold|Ask for more folds"):
        ew.compare_methods({"one": LOGISTIC, "other": FOREST}, rows, design=splitter, **COLUMNS)


def test_the_calls_groups_are_those_of_a_design(rows):
    on_call = ew.assess(LOGISTIC, rows, design=CrossValidation(3), groups="patient", **COLUMNS)
    on_design = ew.assess(LOGISTIC, rows, design=CrossValidation(3, groups="patient"), **COLUMNS)
    assert_frame_equal(on_call.table(), on_design.table())


def test_a_heading_names_the_splitter_without_listing_rows(rows):
    for splitter, words in ((cv.KFold(2), "by KFold(n_splits=2,"), (cv.PredefinedSplit([0, 1] * 200), "Split; 95%")):
        assert words in ew.assess(LOGISTIC, rows, design=splitter, **COLUMNS).heading()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": cv.KFold(3, shuffle=True), "groups": "patient"}, "on both sides.*use GroupKFold"),
        ({"design": cv.KFold(3, shuffle=True), "groups": "patient", "jobs": 2}, "on both sides"),
        ({"design": Listed((range(300), range(299, 400)))}, "on both sides"),
        ({"design": Listed((range(300), range(300, 401)))}, "does not give row numbers"),
        ({"design": Listed()}, "no rows to fit on"),
        ({"design": cv.GroupKFold()}, "needs groups"),
        ({"design": cv.GroupKFold(), "groups": np.arange(400)}, "name of a column"),
        ({"design": cv.GroupKFold(7), "groups": "site"}, "cannot divide these rows"),
        ({"design": CrossValidation(groups="site"), "groups": "patient"}, "Name one column"),
        ({"design": cv.PredefinedSplit([0, 1] * 100)}, "folds for 200 rows"),
        ({"design": cv.LeavePOut(3)}, "the limit is"),
        ({"design": cv.KFold}, "not a design"),
    ],
)
def test_a_splitter_that_cannot_serve_names_the_remedy(rows, options, message):
    with pytest.raises(ew.ElsewhereError, match=message):
        ew.assess(LOGISTIC, rows, **COLUMNS | options)


@pytest.mark.parametrize(
    ("inner", "outer", "message"),
    [
        (cv.PredefinedSplit([0, 1] * 200), CrossValidation(2), "select with LeaveSiteOut"),
        (Listed((range(300), range(300, 400))), CrossValidation(2), "works on any rows"),
        (cv.KFold(2), Bootstrap(2), "Select with CrossValidation"),
        (cv.KFold(2, shuffle=True), CrossValidation(2, groups="patient"), "use GroupKFold"),
    ],
)
def test_a_splitter_that_cannot_be_nested_names_the_remedy(rows, inner, outer, message):
    selection = ew.select(LOGISTIC, rows, grid=GRID, design=inner, **COLUMNS)
    with pytest.raises(ew.UsageError, match=message):
        ew.assess(selection, rows, design=outer, **COLUMNS)
