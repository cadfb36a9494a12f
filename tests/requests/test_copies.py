"""What a score learns from predictions alone, and which columns a request then needs."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier

import elsewhere as ew
from elsewhere.data.load import as_cohort
from elsewhere.requests.surrogates.splits import BinnedRows, LevelBins, NumberBins, rule_term
from elsewhere.requests.surrogates.stepwise import Stepwise
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Band, Missing, Risk, Value
from tests.requests.wards import FEATURES, UNITS, ask, error_of, score_of, ward, with_risk

AGE, LACTATE, PRESSURE, DIABETES, UNIT = map(pl.col, FEATURES)
LINEAR = 0.03 * AGE - 0.02 * PRESSURE + 0.5 * DIABETES - 1
CURB = sum(
    item.cast(int) for item in (AGE >= 65, PRESSURE < 90, (LACTATE >= 4).fill_null(False), DIABETES == 1, AGE >= 75)
)


def with_junk(rows):
    """Columns that no model saw, though some follow the outcome or a feature."""
    rng = np.random.default_rng(5)
    return rows.with_columns(
        *(pl.Series(f"other_{k}", rng.normal(size=len(rows)).round(2)) for k in range(10)),
        admitted=20200101 + rng.integers(28, size=len(rows)),
        hospital=rng.integers(40, size=len(rows)),
        day_of_death=pl.when(pl.col("y") == 1).then(pl.Series(rng.integers(30, size=len(rows)))),
        frailty=(AGE / 20 + pl.Series(rng.normal(size=len(rows)))).round(),
    )


@pytest.fixture(scope="module")
def boosted():
    """A request for a boosted model, and a function that adds its predictions to rows."""

    def matrix(rows):
        return rows.select(*FEATURES[:4], UNIT.cast(pl.Enum(UNITS)).to_physical()).to_numpy()

    model = HistGradientBoostingClassifier(max_iter=40, max_depth=3, categorical_features=[4])
    model.fit(matrix(ward(seed=1)), ward(seed=1)["y"].to_numpy())

    def predicted(rows):
        return rows.with_columns(p=model.predict_proba(matrix(rows))[:, 1])

    return ask(with_junk(predicted(ward(2000)))), predicted


def test_a_boosted_model_with_gaps_and_levels_is_copied_as_well_as_the_score_says(boosted):
    request, predicted = boosted
    fresh = predicted(ward(5000, 2))
    unexplained = error_of(request, fresh) ** 2 / score_of(request, fresh).var()
    assert unexplained < 0.015
    assert 1 / 2 < unexplained / (1 - request.scores["p"].fidelity) < 2
    by_optimism = request.scores["p"].optimism * error_of(request, predicted(ward(2000))) ** 2
    assert 1 / 2.5 < error_of(request, fresh) ** 2 / by_optimism < 2.5


def test_the_copy_of_a_stepped_model_is_flat_beyond_the_range(boosted):
    far, farther = (
        ward(300).with_columns(age=AGE + by, lactate=LACTATE + by, pressure=PRESSURE - by) for by in (200, 900)
    )
    assert np.array_equal(score_of(boosted[0], far), score_of(boosted[0], farther))


def test_a_boosted_model_needs_only_its_own_columns(boosted):
    assert set(boosted[0].columns) == set(FEATURES)


@pytest.mark.parametrize(
    "log_odds",
    [
        LINEAR + 0.7 * LACTATE.fill_null(1.6).log(),
        LINEAR + 0.9 * LACTATE.log1p().fill_null(0),
        0.04 * AGE.clip(40, 85) + 0.3 * LACTATE.clip(None, 5).fill_null(2) - 0.02 * PRESSURE.clip(90) - 2,
        0.03 * AGE + LACTATE.clip(0.8, 4).log().fill_null(0.3) + (UNIT == "neuro") - 4,
        LINEAR + 0.0005 * (AGE - 60) ** 2 + 0.01 * AGE * DIABETES,
        LINEAR + 0.8 * (LACTATE >= 2).fill_null(True) * UNIT.is_in(["neuro", "burns"]),
    ],
    ids=["logarithm", "of one more", "limits", "both", "square and product", "threshold"],
)
def test_the_copy_of_a_regression_is_exact_also_beyond_the_range(log_odds):
    site = ward(2000, 1, shift=2).with_columns(pressure=2 * PRESSURE - 120)
    assert error_of(ask(with_risk(ward(), log_odds)), with_risk(site, log_odds)) < 0.01


def test_rounded_predictions_of_a_regression_start_no_search_for_rules(monkeypatch):
    monkeypatch.delattr("elsewhere.requests.surrogates.learning.RuleScores")
    assert len(ask(with_risk(ward(), LINEAR).with_columns(pl.col("p").round(3))).scores["p"].parts) <= 6


@pytest.mark.parametrize("decimals", [3, 15])
@pytest.mark.parametrize("pool", [False, True])
def test_a_regression_needs_only_its_own_columns(decimals, pool):
    rows = with_junk(with_risk(ward(), LINEAR)).with_columns(pl.col("p").round(decimals))
    request = ask(rows, features=rows.drop("y", "p").columns if pool else None)
    assert set(request.columns) == {"age", "pressure", "diabetes"}


@pytest.mark.parametrize("design", ["tailored", "table1"])
def test_columns_can_be_named_for_later_models(design):
    assert Value("lactate") in ask(with_risk(ward(), LINEAR), later_features="lactate", design=design).terms


@pytest.mark.parametrize("name", ["p_lactate", "lp_a", "patient_id", "key", "predicted"])
def test_no_feature_is_dropped_for_its_name(name):
    assert name in ask(with_risk(ward(), LINEAR + LACTATE.fill_null(1) / 3).rename({"lactate": name})).columns


@pytest.mark.parametrize(
    "values", [pl.int_range(3000).shuffle(0) * 7, (AGE / 130 + pl.int_range(3000) % 7 / 50).clip(0.01, 0.99)]
)
def test_a_feature_is_kept_though_its_values_are_like_an_identifier_or_a_risk(values):
    rows = ward().with_columns(x=values)
    assert "x" in ask(with_risk(rows, LINEAR + (pl.col("x") - pl.col("x").mean()) / pl.col("x").std())).columns


def test_a_table1_of_named_features_keeps_to_its_budget():
    rows = with_risk(ward(), LINEAR)
    request = ask(rows, design="table1", features=["lactate", "unit", "age", "pressure"], budget=9)
    assert set(request.columns) == {"age", "pressure"}
    assert [finding.code for finding in request.findings] == ["over_budget"]
    with pytest.raises(ew.ElsewhereError, match="Raise it from 2"):
        ask(rows, design="table1", features=["age"], budget=2)


def test_every_feature_that_matters_is_described_and_catches_a_code_for_missing():
    rng = np.random.default_rng(0)
    columns = {f"x{k}": np.exp(rng.normal(3, 1, 2000)).clip(0, 900).round(1) - (k % 2 == 0) * 10 for k in range(50)}
    rows = pl.DataFrame(columns).with_columns(pl.all().clip(0), y=rng.integers(2, size=2000))
    request = ask(with_risk(rows, pl.sum_horizontal(pl.exclude("y")) / 400 - 4))
    codes = TermCalculator(as_cohort({name: [-1 if rows[name].min() == 0 else 0, 999] for name in columns}), {})
    internal = TermCalculator(as_cohort(rows), {})
    for name in columns:
        assert {Value(name), Missing(name)} <= set(request.terms)
        beyond = [t for t in request.terms if isinstance(t, Band) and t.column == name and not internal.vector(t).any()]
        assert sum(codes.vector(band) for band in beyond).tolist() == [1, 1]


@pytest.mark.parametrize("site_runs_model", [False, True])
@pytest.mark.parametrize("role", ["points", "predictions"])
def test_a_points_score_is_estimated_from_its_distribution(role, site_runs_model):
    risks = CURB.replace_strict(dict(enumerate([0.01, 0.03, 0.13, 0.17, 0.42, 0.57])))
    internal, site = (rows.with_columns(p=CURB if role == "points" else risks) for rows in (ward(), ward(3000, 1, 0.7)))
    options = {"outcome": "y", role: "p"}
    request = ew.request(internal, **options, site_runs_model=site_runs_model)
    assert sum(isinstance(term, Risk) for term in request.terms) == 4
    metrics = ["auroc", "sensitivity@3" if role == "points" else "sensitivity@0.15"]
    estimated = ew.estimate(internal, ew.summarize(site, request), **options, metrics=metrics).table()["estimate"]
    errors = (estimated - ew.evaluate(site, **options, metrics=metrics).table()["estimate"]).abs()
    assert errors[0] < 0.005 and errors[1] < 0.015


def test_an_item_that_few_patients_have_is_found():
    total = CURB + 3 * (PRESSURE >= 180).cast(int)
    internal, site = (
        rows.with_columns(p=total) for rows in (ward(), ward(3000, 1).with_columns(pressure=PRESSURE * 2))
    )
    assert 0 < (internal["pressure"] >= 180).sum() < 11
    site = site.filter(~PRESSURE.is_between(170, 190))
    assert np.corrcoef(score_of(ask(internal, points="p"), site), site["p"])[0, 1] > 0.9999


ROWS = as_cohort(
    ward(300).with_columns(unit=pl.when(AGE % 7 > 0).then(UNIT), diabetes=pl.when(AGE % 5 > 0).then(DIABETES))
)
BINS = [
    NumberBins("lactate", np.array([1, 1.5, 2, 3])),
    NumberBins("diabetes", np.array([0.5]), True),
    LevelBins("unit", tuple(UNITS[:4])),
]


@given(st.tuples(*(st.integers(1, 2**bins.size - 2) for bins in BINS)).filter(lambda bits: bits[2] % 4 != 1))
def test_a_rule_and_its_term_hold_for_the_same_rows(bits):
    rule, calculator = tuple(enumerate(bits)), TermCalculator(ROWS, {})
    assert np.array_equal(calculator.vector(rule_term(rule, BINS)), BinnedRows(BINS, calculator).holds(rule))


@given(st.integers(0, 1000))
def test_stepwise_regression_agrees_with_plain_least_squares(seed):
    rng = np.random.default_rng(seed)
    columns, weights = (rng.random((12, 200)) < 0.4).astype(np.float32), rng.integers(1, 5, 200).astype(float)
    target = np.array([3, -2, 2, 4]) @ columns[:4] + rng.normal(0, 0.1, 200)

    def loss(chosen):
        design = np.vstack([np.ones(200), columns[chosen]]).T * np.sqrt(weights)[:, None]
        return np.linalg.lstsq(design, target * np.sqrt(weights))[1][0]

    fit = Stepwise(target, weights, -1, 12)
    fit.add(range(10), columns[:10], 0)
    fit.prune(5, 10)
    assert sorted(fit.keys) == [-1, 0, 1, 2, 3]
    assert fit.loss == pytest.approx(loss([0, 1, 2, 3]), rel=1e-3)
    replaced = fit.cost_of_replacing([fit.keys.index(3)], columns[10:])
    assert replaced == pytest.approx(loss([0, 1, 2, 10, 11]) - fit.loss, rel=1e-3)
