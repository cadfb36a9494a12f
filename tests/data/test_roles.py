import numpy as np
import polars as pl
import pytest

import elsewhere as ew
from elsewhere.data.load import as_cohort
from elsewhere.errors import DataError


def cohort(y=(0, 1, 1), p=(0.1, 0.2, 0.3), w=(1, 1, 1), **keywords):
    frame = pl.DataFrame({"y": y, "p": p, "w": w}, strict=False)
    return as_cohort(frame, outcome="y", predictions="p", weights="w", **keywords)


@pytest.mark.parametrize(
    ("outcome", "event"),
    [
        ([0.0, 1.0, 1.0], None),
        ([False, True, True], None),
        (["No", "YES", " yes"], None),
        (["FALSE", "TRUE", "1"], None),
        ([1, 2, 2], 2),
        ([1.0, 2.0, 2.0], "2"),
        ([2, 1, 1], "1"),
        ([1, 0, 0], 0),
        (["Yes", "No", "No"], "no"),
        ([False, True, True], "1"),
        (["Alive", "Dead", "dead "], "DEAD"),
    ],
)
def test_spellings_of_the_outcome(outcome, event):
    assert cohort(y=outcome, event=event).outcome.tolist() == [False, True, True]


def test_a_site_may_have_no_cases():
    assert not cohort(y=["Alive"] * 3, event="Dead").outcome.any()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"y": [1, 2, 2]}, "'1' and '2', so it is not clear which value is the event"),
        ({"y": ["Alive", "Dead", "Dead"]}, "--event"),
        ({"y": ["Alive", "Dead", "Dead"], "event": "Died"}, "the event is given as 'Died'"),
        ({"y": [0, 1, 1], "event": 2}, "the event is given as 2"),
        ({"y": [0, 0, 0], "event": "Dead"}, "the event is given as 'Dead'"),
        ({"y": [0, 1, 2], "event": 1}, "3 different values"),
        ({"y": [0, None, 1]}, "no outcome in 1 of its 3 rows, first in row 2"),
        ({"y": ["Dead", "Alive", "NA"], "event": "Dead"}, "no outcome in 1"),
        ({"p": [-2.0, 0.5, 1.5]}, "Column 'p' of the data runs from -2 to 1.5.*logits"),
        ({"p": [2, 50, 99]}, "percentages, divide them by 100"),
        ({"p": [0.1, 0.5, np.inf]}, "to inf"),
        ({"p": [0.1, np.nan, None]}, "no prediction in 2 of its 3 rows"),
        ({"p": ["0.1", "high", "0.2"]}, "'high' in row 2"),
        ({"p": ["10%", "0.5", "20%"]}, "'10%' in row 1"),
        ({"w": [1, -1, 1]}, "negative weight in row 2"),
        ({"w": [1, None, 1]}, "no weight in 1"),
        ({"w": [1, np.inf, 1]}, "infinite"),
        ({"w": [0, 0, 0]}, "all 0"),
    ],
)
def test_bad_roles_are_refused_with_their_cause(keywords, message):
    with pytest.raises(DataError, match=message):
        cohort(**keywords)


def test_predictions_at_the_ends_and_with_percent_signs():
    assert cohort(p=[0, 1, 1 + 1e-7]).predictions["p"].tolist() == [0, 1, 1]
    assert cohort(p=["12,5 %", "50%", "100%"]).predictions["p"].tolist() == [0.125, 0.5, 1]


@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.lazy, pl.DataFrame.to_arrow])
def test_predictions_may_be_a_table_of_any_library(convert):
    risks = {"lasso": [0.1, 0.2], "forest": [0.3, 0.4]}
    cohort = as_cohort({"y": [0, 1]}, outcome="y", predictions=convert(pl.DataFrame(risks)))
    assert {name: values.tolist() for name, values in cohort.predictions.items()} == risks


def test_points_stay_as_given_and_beside_the_predictions():
    rows = {"y": [0, 1, 0, 1], "p": [0.1, 0.4, 0.2, 0.3], "curb": [-1, 300, 0.5, 0.5], "age": [60, 70, 80, 90]}
    cohort = ew.Cohort(rows, outcome="y", predictions="p").with_roles(points="CURB")
    assert repr(cohort) == "Cohort of 4 rows, 2 cases, 1 features, predictions p, points curb"
    assert cohort.numbers("curb").tolist() == cohort.matrix(["curb"]).ravel().tolist() == rows["curb"]
    assert np.argsort(cohort.predictions["curb"], kind="stable").tolist() == [0, 2, 3, 1]
    part = cohort.take([1, 2]).with_roles()
    assert part.points["curb"].tolist() == [300, 0.5]
    assert part.scales == {"p": None, "curb": cohort.scales["curb"]}
    assert list(cohort.with_roles(predictions={"q": rows["p"]}).predictions) == ["q", "curb"]
    assert repr(cohort.with_roles(points="p")).endswith("features, points p")


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"predictions": [0, 3, 5]}, "name them with points="),
        ({"predictions": [-2, 3, 500]}, "name them with points="),
        ({"points": [1, None, 2]}, "has no score in 1 of its 3 rows"),
        ({"points": [1, np.inf, 2]}, "infinite"),
        ({"points": {"m": ["low", "high", "low"]}}, "where a number"),
        ({"points": "x", "predictions": "x"}, "both the prediction and the points"),
        ({"points": {"m": [1, 2, 3]}, "predictions": {"m": "x"}}, "both a prediction and points"),
    ],
)
def test_points_that_cannot_be_used(roles, message):
    with pytest.raises(ew.ElsewhereError, match=message):
        ew.Cohort({"x": [0, 1, 0]}, **roles)
