import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import elsewhere as ew
from elsewhere.metrics.registry import select_metrics
from elsewhere.validation import bootstrap
from elsewhere.validation.designs import Bootstrap, CrossValidation, Fold, LaterPeriod, LeaveSiteOut, Split
from elsewhere.validation.fitting import FixedSettings
from elsewhere.validation.rows import prepare
from elsewhere.validation.selection import GridSearch

COLUMNS = {"outcome": "y", "features": ["a", "b"]}
LOGISTIC = LogisticRegression(tol=1e-10)
DEPTHS = {"max_depth": [1, 2, 4, 12]}


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.fixture
def noise():
    rng = np.random.default_rng(0)
    return ew.Cohort(rng.normal(size=(400, 3)), outcome=rng.random(400) < 0.4)


def test_leaving_sites_out_agrees_with_scikit_learn_and_pools_them(rows):
    result = ew.assess(LOGISTIC, rows, design=LeaveSiteOut("site"), metrics="auroc", **COLUMNS)
    x, y = rows["a", "b"].to_numpy(), rows["y"].to_numpy()
    expected = cross_val_predict(LOGISTIC, x, y, groups=rows["site"], cv=LeaveOneGroupOut(), method="predict_proba")
    np.testing.assert_allclose(result.held_out().predictions["model"], expected[:, 1], atol=1e-6)
    found, pooled = result.table(), ew.pool(result.evaluation()).table()
    assert found["estimate", "prediction_lower"].row(0) == pooled["estimate", "prediction_lower"].row(0)
    assert found["apparent"][0] == pytest.approx(roc_auc_score(y, result.model.predict_proba(rows["a", "b"])[:, 1]))


def test_a_later_period_is_fitted_on_the_earlier_with_its_weights(rows):
    rows = rows.with_columns(day=pl.Series(["30/06/2023", "01/07/2023"] * 200))
    learner = make_pipeline(StandardScaler(), LOGISTIC)
    result = ew.assess(learner, rows, design=LaterPeriod("day", "2023-07-01"), weights="w", metrics="brier", **COLUMNS)
    early, late = rows[::2], rows[1::2]
    learner.fit(early["a", "b"], early["y"], logisticregression__sample_weight=early["w"] / early["w"].mean())
    expected = brier_score_loss(late["y"], learner.predict_proba(late["a", "b"])[:, 1], sample_weight=late["w"])
    assert result.table()["estimate"][0] == pytest.approx(expected, abs=1e-6)


def test_the_same_seed_gives_the_same_answer_in_any_row_order_and_in_parallel(rows):
    def table(rows, **options):
        forest = RandomForestClassifier(3, min_samples_leaf=20)
        return ew.assess(forest, rows, design=CrossValidation(3), **COLUMNS, **options).table()

    assert_frame_equal(table(rows), table(rows.reverse(), jobs=2))
    assert not table(rows).equals(table(rows, rng=1))


def test_frames_files_and_sparse_cohorts_agree(rows, tmp_path):
    rows = rows["y", "a", "b"]
    rows.write_csv(tmp_path / "rows.csv")
    cohort = ew.Cohort(sparse.csr_array(rows["a", "b"].to_numpy()), ["a", "b"], rows["y"])
    first, *others = (
        ew.assess(LOGISTIC, data, outcome="y", design=Split()).table()
        for data in (rows, rows.to_pandas(), tmp_path / "rows.csv", cohort)
    )
    for other in others:
        assert_frame_equal(first, other, abs_tol=1e-6)


def test_a_pipeline_gets_named_text_columns_but_not_the_designs(rows):
    encode = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    data, design = rows["y", "a", "site", "patient"].to_pandas(), CrossValidation(3, groups="patient")
    result = ew.assess(make_pipeline(encode, LOGISTIC), data, outcome="y", design=design)
    assert result.features == ("a", "site")
    assert result.table()["estimate"][0] > 0.65


def test_grouping_stops_a_patients_copies_from_leaking(noise):
    twice = noise.with_features({"id": np.arange(400)}, source="ids").take(np.tile(np.arange(400), 2))
    leaking, grouped = (
        ew.assess(KNeighborsClassifier(1), twice, features=noise.names, design=design).table()["estimate"][0]
        for design in (CrossValidation(5), CrossValidation(5, groups="id"))
    )
    assert leaking > 0.85 and abs(grouped - 0.5) < 0.08


def test_repeats_do_not_narrow_the_interval(rows):
    once, often = (ew.assess(LOGISTIC, rows, design=CrossValidation(3, repeats=n), **COLUMNS) for n in (1, 4))
    assert often.table()["standard_error"][0] == pytest.approx(once.table()["standard_error"][0], rel=0.05)


def test_optimism_is_the_resamples_figure_less_the_originals(rows):
    prepared = prepare(rows, "y", ["a", "b"], None, None, ()).rows
    drawn = np.random.default_rng(0).integers(400, size=400)
    unseen = np.setdiff1d(np.arange(400), drawn)
    found = bootstrap.refit(FixedSettings(LOGISTIC), select_metrics("auroc"), prepared, Fold(drawn, unseen), 0)
    x, y = prepared.features.to_numpy(), prepared.outcome
    p = LogisticRegression(tol=1e-10).fit(x[drawn], y[drawn]).predict_proba(x)[:, 1]
    assert found.optimism[0] == pytest.approx(roc_auc_score(y[drawn], p[drawn]) - roc_auc_score(y, p))
    assert found.out_of_bag[0] == pytest.approx(roc_auc_score(y[unseen], p[unseen]))


def test_632_plus_follows_efron_and_tibshirani():
    rows = prepare({"y": [0] * 10 + [1] * 10, "x": range(20)}, "y", None, None, None, ()).rows
    risks = np.where(rows.outcome, 0.9, 0.1)
    risks[[rows.outcome.argmin(), rows.outcome.argmax()]] = 0.9, 0.1
    refit = bootstrap.Refit(np.array([-0.05]), np.array([0.3]), np.array([0.01]))
    found = bootstrap.corrections(select_metrics("error_rate@0.5"), rows, risks, [refit])
    weight = 0.632 / (1 - 0.368 * (0.3 - 0.1) / (0.5 - 0.1))
    assert found[".632+"][0] == pytest.approx((1 - weight) * 0.1 + weight * 0.3)
    assert found["optimism"][0] == pytest.approx(0.15)


def test_632_plus_sees_through_a_memorising_model_and_optimism_warns(noise):
    default, optimism = (
        ew.assess(DecisionTreeClassifier(), noise, design=design, metrics="auroc")
        for design in (Bootstrap(15), Bootstrap(15, method="optimism"))
    )
    assert default.table()["apparent"][0] == 1
    assert default.table()["lower"][0] < 0.5 < default.table()["upper"][0]
    assert "optimism_remains" in codes(optimism)
    with pytest.raises(ew.ElsewhereError, match="holds no rows out"):
        default.held_out()


def test_a_resamples_copies_of_a_row_do_not_leak_into_the_selection(noise):
    drawn = prepare(noise, None, None, None, None, ()).rows.take(np.tile(np.arange(400), 2))
    search = GridSearch.over(KNeighborsClassifier(), {"n_neighbors": [1, 150]}, "brier")
    assert search.fit(drawn, 0).n_neighbors == 150


def test_selection_shows_overfitting_and_offers_no_performance(rows):
    selection = ew.select(DecisionTreeClassifier(), rows, grid=DEPTHS, **COLUMNS)
    curve = selection.table()
    assert curve["training"].is_sorted(descending=True)
    assert curve.filter("chosen")["validation"][0] == curve["validation"].min() < curve["validation"][-1]
    assert selection.model.max_depth == selection.best["max_depth"] < 12
    assert "estimate" not in curve.columns and "selection_is_not_performance" in codes(selection)
    assert ew.select(DecisionTreeClassifier(), rows, grid=DEPTHS, metric="auroc", **COLUMNS).best["max_depth"] in (2, 4)


def test_a_selection_or_its_model_is_assessed_by_nesting(rows):
    selection = ew.select(DecisionTreeClassifier(), rows, grid=DEPTHS, **COLUMNS)
    expected = ew.assess(DecisionTreeClassifier(), rows, grid=DEPTHS, design=Split(), **COLUMNS)
    for estimator in (selection, selection.model):
        result = ew.assess(estimator, rows, design=Split(), **COLUMNS)
        assert result.nested
        assert_frame_equal(result.table(), expected.table())


def test_bic_keeps_only_the_real_features(rows):
    data = rows["y", "a", "b"].hstack(pl.DataFrame(np.random.default_rng(0).normal(size=(400, 6))))
    learner = make_pipeline(SelectKBest(), LogisticRegression(C=np.inf))
    selection = ew.select(learner, data, outcome="y", grid={"selectkbest__k": range(1, 9)}, design="bic")
    assert selection.best == {"selectkbest__k": 2}
    assert selection.table()["parameters"].to_list() == list(range(2, 10))


def test_failed_and_unconverged_fits_are_counted(rows):
    one_site_has_cases = rows.with_columns(y=pl.col("y") * (pl.col("site") == "A"))
    result = ew.assess(LogisticRegression(max_iter=1), one_site_has_cases, design=LeaveSiteOut("site"), **COLUMNS)
    messages = {finding.code: finding.message for finding in result.findings}
    assert messages["failed_fits"].startswith("1 of 7 fits failed (the training rows had only one outcome)")
    assert messages["not_converged"].startswith("6 of 7")


def test_a_small_test_set_is_called_too_small(rows):
    assert "test_set_too_small" in codes(ew.assess(LOGISTIC, rows[:54], design=Split(), **COLUMNS))


def test_methods_are_compared_with_the_corrected_variance(rows):
    learners = {"logistic": LOGISTIC, "tree": DecisionTreeClassifier(max_depth=2, random_state=0)}
    found = ew.compare_methods(learners, rows, design=LeaveSiteOut("site"), metrics="auroc", **COLUMNS).table()
    options = {"groups": rows["site"], "cv": LeaveOneGroupOut(), "scoring": "roc_auc"}
    first, second = (
        cross_validate(one, rows["a", "b"], rows["y"], **options)["test_score"] for one in learners.values()
    )
    error = np.sqrt((1 / 6 + 1 / 5) * np.var(first - second, ddof=1))
    mean = np.mean(first - second)
    expected = (mean, mean + stats.t.ppf(0.975, 5) * error, 2 * stats.t.sf(abs(mean) / error, 5))
    assert found["difference", "upper", "p_value"].row(0) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (LinearSVC(), {}, "gives no probabilities"),
        (LogisticRegression, {}, "not an estimator"),
        (KNeighborsClassifier(), {"weights": "w"}, "cannot be fitted with weights"),
        (LOGISTIC, {"features": ["site"]}, "need a pipeline"),
        (LOGISTIC, {"features": ["y", "a"]}, "no column 'y'"),
        (LOGISTIC, {"design": 10}, "not a design"),
        (LOGISTIC, {"design": LaterPeriod("patient", "soon")}, "Give a number"),
        (LOGISTIC, {"grid": {"depth": [1]}}, "grid does not fit"),
        (LOGISTIC, {"grid": {"C": 1}}, "list of values"),
        (LOGISTIC, {"name": "p"}, "already a column"),
        (LOGISTIC, {"jobs": 0}, "number of processes"),
    ],
)
def test_bad_input_names_the_cause(rows, estimator, options, message):
    with pytest.raises(ew.ElsewhereError, match=message):
        ew.assess(estimator, rows, **COLUMNS | options)


def test_held_out_predictions_feed_request_and_estimate(rows):
    assessed = ew.assess(LOGISTIC, rows["y", "a", "b"], outcome="y", design=CrossValidation(5))
    internal = assessed.held_out()
    result = ew.estimate(internal, ew.summarize(rows, ew.request(internal)))
    found = result.table().filter(metric="auroc").row(0, named=True)
    assert found["internal"] == pytest.approx(assessed.table()["estimate"][0])
    assert found["estimate"] == pytest.approx(found["internal"], abs=0.01)
