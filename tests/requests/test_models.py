"""A model that is handed over is copied exactly or nearly so, also beyond the internal range."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import elsewhere as ew
from elsewhere.requests.models import copying
from elsewhere.requests.surrogates.rules import Effort
from tests.requests.wards import FEATURES, UNITS, ask, error_of, score_of, ward

NUMBERS = FEATURES[:4]
TRAINING, INTERNAL, SITE = ward(3000, 1, shift=0.5), ward(800, 2), ward(2000, 3, shift=1.5)


@pytest.fixture(autouse=True)
def few_made_rows(monkeypatch):
    monkeypatch.setattr(copying, "MADE_ROWS", 3000)
    monkeypatch.setattr(copying, "MADE_ROWS_BEYOND", 600)
    monkeypatch.setattr(copying, "FROM_MADE_ROWS", Effort(300, 8))


def as_pandas(rows):
    frame = pd.DataFrame({name: rows[name].to_numpy() for name in rows.columns})
    return frame.assign(unit=pd.Categorical(frame["unit"], UNITS))


FORMS = {
    "pandas": lambda rows: as_pandas(rows.select(FEATURES)),
    "polars": lambda rows: rows.select(FEATURES),
    "array": lambda rows: rows.select(NUMBERS).to_numpy(),
}


def encoded(last, **options):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    levels = OneHotEncoder(sparse_output=bool(options))
    return make_pipeline(make_column_transformer((numbers, NUMBERS), (levels, ["unit"]), **options), last)


def fitted(model, form):
    """The model, and the internal rows and the site's with its predictions."""
    model.fit(FORMS[form](TRAINING), TRAINING["y"].to_numpy())
    return model, *(rows.with_columns(p=model.predict_proba(FORMS[form](rows))[:, 1]) for rows in (INTERNAL, SITE))


def boosting():
    return HistGradientBoostingClassifier(max_iter=25, max_depth=4)


def extreme(**options):
    return xgboost.XGBClassifier(n_estimators=20, max_depth=3, learning_rate=0.1, n_jobs=1, **options)


@pytest.mark.parametrize(
    ("model", "form"),
    [
        (boosting(), "pandas"),
        (boosting(), "array"),
        (extreme(enable_categorical=True), "pandas"),
        (extreme(), "array"),
        (encoded(extreme(), sparse_threshold=1), "pandas"),
        (encoded(GradientBoostingClassifier(n_estimators=20, random_state=0)), "polars"),
        (encoded(DecisionTreeClassifier(min_samples_leaf=200)), "pandas"),
        (encoded(LogisticRegression()), "polars"),
    ],
)
def test_a_model_is_copied_at_a_site_beyond_the_internal_range(model, form):
    model, internal, site = fitted(model, form)
    request = ask(internal, models={"p": model}, features=NUMBERS if form == "array" else None)
    assert error_of(request, site) < 0.015
    assert request.scores["p"].fidelity > 0.9999
    assert request.scores["p"].error_beyond < 0.015


def test_predictions_alone_do_far_worse():
    model, internal, site = fitted(boosting(), "pandas")
    alone = ask(internal)
    assert error_of(alone, site) > 5 * error_of(ask(internal, models={"p": model}), site)
    assert alone.scores["p"].error_beyond is None


@pytest.mark.parametrize("held_as", ["pandas", "file", "cohort"])
def test_the_rows_may_be_held_in_any_form(held_as, tmp_path):
    model, internal, site = fitted(extreme(enable_categorical=True), "pandas")
    internal.write_csv(tmp_path / "rows.csv")
    rows = {"pandas": as_pandas(internal), "file": tmp_path / "rows.csv", "cohort": ew.Cohort(internal)}[held_as]
    assert error_of(ask(rows, models={"p": model}), site) < 0.015


def test_the_trees_are_read_through_a_function_around_them():
    model, internal, site = fitted(boosting(), "array")
    request = ask(internal, models={"p": lambda rows: model.predict_proba(np.asarray(rows[NUMBERS]))}, features=NUMBERS)
    assert error_of(request, site) < 0.015


def test_a_booster_is_read():
    model, internal, site = fitted(extreme(enable_categorical=True), "pandas")
    assert error_of(ask(internal, models={"p": model.get_booster()}), site) < 0.015


def test_a_forest_is_copied_from_made_rows_and_says_how_well():
    model, internal, site = fitted(encoded(RandomForestClassifier(10, max_depth=4, random_state=0)), "pandas")
    request, fresh = ask(internal, models={"p": model}), ward(3000, 4)
    fresh = fresh.with_columns(p=model.predict_proba(FORMS["pandas"](fresh))[:, 1])
    unexplained = error_of(request, fresh) ** 2 / score_of(request, fresh).var()
    assert 1 / 3 < unexplained / (1 - request.scores["p"].fidelity) < 3
    assert error_of(request, site) < error_of(ask(internal), site)


def test_a_function_shows_what_no_internal_row_does():
    def risk(rows):
        age, pressure = rows["age"].fill_null(50).to_numpy(), rows["pressure"].to_numpy()
        return expit(0.03 * np.minimum(age, 125) + 1.5 * rows["child"].to_numpy() - 0.01 * pressure - 2)

    internal = INTERNAL.with_columns(child=0, copy_of_age="age", never=0)
    site = SITE.with_columns(child=pl.col("diabetes"), age=pl.when(pl.col("y") == 0).then(pl.col("age") * 2))
    request = ask(internal.with_columns(p=risk(internal)), models={"p": risk})
    assert set(request.columns) == {"age", "pressure", "child"}
    assert error_of(request, site.with_columns(p=risk(site))) < 0.01


def test_text_that_a_request_takes_for_missing_reaches_the_model_as_it_is():
    def respelt(rows):
        frame = as_pandas(rows)
        return frame.assign(unit=frame["unit"].cat.rename_categories({"burns": "NA", "neuro": " neuro"}))

    model = boosting().fit(respelt(TRAINING)[FEATURES], TRAINING["y"].to_numpy())
    internal = respelt(INTERNAL).assign(p=lambda rows: model.predict_proba(rows[FEATURES])[:, 1])
    assert ask(internal, models={"p": model}).scores["p"].fidelity > 0.9999


def test_a_points_score_may_be_a_function():
    def points(rows):
        return (rows["age"] >= 65).cast(int) + 2 * (rows["pressure"] < 90).cast(int) + rows["diabetes"]

    request = ask(INTERNAL.with_columns(total=points(INTERNAL)), points="total", models={"total": points})
    assert np.corrcoef(score_of(request, SITE, "total"), points(SITE))[0, 1] > 0.9999


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": {"p": lambda rows: np.full(len(rows), 0.5)}}, "does not reproduce"),
        ({"models": {"p": lambda rows: rows["nothing"]}}, "could not be run"),
        ({"models": {"p": lambda rows: 0.5}}, "gave the shape"),
        ({"models": {"p": LogisticRegression()}}, "could not be run"),
        ({"models": {"p": "model.pkl"}}, "cannot predict"),
        ({"models": {"pp": len}}, "Did you mean 'p'"),
        ({"models": LogisticRegression()}, "under the name of its predictions"),
        ({"models": {"p": len}, "design": "table1"}, "Drop models="),
        ({"models": {"p": len}, "site_runs_model": True}, "Drop models="),
    ],
)
def test_a_wrong_model_is_refused_with_the_cause(options, message):
    with pytest.raises(ew.ElsewhereError, match=message):
        ask(INTERNAL.with_columns(p=pl.col("age") / 200), **options)


def test_a_column_that_the_model_takes_must_be_there():
    model, internal, _ = fitted(boosting(), "pandas")
    with pytest.raises(ew.ElsewhereError, match="takes the column 'lactate'"):
        ask(internal.drop("lactate"), models={"p": model})
