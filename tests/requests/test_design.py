import numpy as np
import polars as pl
import pytest
from threadpoolctl import threadpool_limits

import elsewhere as ew
from elsewhere.data.load import as_cohort
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Flag, Missing, Square, Value, has_risk
from tests.simulated import FEATURES, rows


def ask(data, **options):
    return ew.request(data, outcome="y", **{"predictions": ["p"], **options})


def fidelity(request, site, model):
    log_odds = np.log(site[model].to_numpy() / (1 - site[model].to_numpy()))
    return 1 - np.var(log_odds - TermCalculator(as_cohort(site), request.scores).score(model)) / log_odds.var()


@pytest.mark.parametrize("design", ["table1", "tailored"])
def test_the_default_takes_what_matters_and_no_identifier_or_prediction(design):
    data = rows().sort("p").with_row_index("number")
    noise = np.random.default_rng(1).normal(size=len(data))
    data = data.with_columns(
        noise=noise, other=pl.col("p") ** 1.2, name=pl.format("P{}", "number"), visit_id=pl.col("age") // 2
    )
    assert set(ask(data, design=design).columns) == set(FEATURES)


def test_named_features_are_all_in_a_table1():
    terms = ask(rows().with_columns(noise=pl.int_range(6000) % 2), design="table1", features=["AGE", "noise"]).terms
    assert {Value("age"), Flag("noise")} <= set(terms)
    assert [term.column for term in terms if isinstance(term, Square)] == ["age"]


def test_given_coefficients_choose_as_the_paper_does():
    importance = {"(Intercept)": -3, "smoker": 0.5, "female": -0.1, "lab": 0.05}
    assert set(ask(rows(), design="table1", importance=importance).columns) == {"smoker", "female"}


def test_scores_mimic_linear_and_stepped_models_at_another_site():
    request = ask(rows(), predictions=["p", "q"])
    assert fidelity(request, rows(seed=1, shift=1), "p") > 0.99999
    assert fidelity(request, rows(seed=1, shift=1), "q") > 0.995


def test_a_boosted_model_of_flags_gets_far_more_than_an_additive_score():
    from sklearn.ensemble import HistGradientBoostingClassifier

    rng = np.random.default_rng(0)
    flags = rng.random((12_000, 12)) < 0.3
    y = rng.random(12_000) < 0.05 + 0.4 * (flags[:, 0] ^ flags[:, 1]) * flags[:, 2] + 0.2 * flags[:, 3]
    p = HistGradientBoostingClassifier(max_depth=3, max_iter=40).fit(flags[:4000], y[:4000]).predict_proba(flags)[:, 1]
    data = pl.DataFrame(flags).with_columns(y=y, p=p)
    assert fidelity(ask(data[4000:8000]), data[8000:], "p") > 0.99


def test_missing_values_are_counted_and_learnt():
    data = rows().with_columns(lab=pl.when(pl.int_range(6000) % 5 > 0).then("lab"))
    data = data.with_columns(p=1 / (1 + (2 - pl.col("lab").fill_null(0.7) - pl.col("age") / 100).exp()))
    request = ask(data)
    assert Missing("lab") in request.terms
    assert fidelity(request, data, "p") > 0.9999


def test_a_model_of_few_values_gets_a_step_between_each():
    request = ask(rows().with_columns(p=0.1 + 0.1 * pl.col("smoker") + 0.05 * pl.col("female")))
    assert sum(map(has_risk, request.terms)) == 3
    assert set(request.columns) == {"smoker", "female"}


def test_the_budget_holds_and_the_order_of_rows_and_columns_does_not_matter():
    data = rows()
    request = ask(data, predictions=["p", "q"], budget=40)
    assert len(request.terms) <= 40
    assert ask(data.reverse().select(reversed(data.columns)), predictions=["q", "p"], budget=40) == request


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["agee"]}, "Did you mean 'age'"),
        ({"features": ["y"]}, "outcome or a prediction"),
        ({"design": "table"}, "Did you mean 'table1'"),
        ({"design": "table1", "site_runs_model": True}, "no predictions"),
        ({"budget": 5}, "Raise the budget"),
        ({"subgroups": ["age"]}, "need cuts"),
        ({"predictions": None}, "takes a model"),
    ],
)
def test_bad_options_name_the_remedy(options, message):
    with pytest.raises(ew.ElsewhereError, match=message):
        ask(rows(), **options)


def test_the_number_of_threads_does_not_matter():
    data = rows(1500).with_columns(p=(pl.col("p") * (1 + (pl.col("age") * pl.col("lab") / 30).sin()) / 2).clip(0.01))
    with threadpool_limits(1):
        alone = ask(data)
    with threadpool_limits(2):
        assert ask(data) == alone
