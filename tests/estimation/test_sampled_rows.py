"""Very large cohorts, at a smaller scale: the sample is of 2,000 rows, and must leave 300 effective ones."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import elsewhere as ew
from elsewhere import constants
from elsewhere.weighting.logistic import expit
from elsewhere.weighting.sampling import densest_at_the_ends

MODELS = {"outcome": "y", "predictions": ["p", "coarse"]}


@pytest.fixture(autouse=True)
def smaller_scale(monkeypatch):
    monkeypatch.setattr(constants, "SAMPLED_ROWS", 2000)
    monkeypatch.setattr(constants, "SAMPLED_ROWS_PER_TERM", 10)
    monkeypatch.setattr(constants, "ENOUGH_SAMPLED", 300)


def patients(size, *, shift=0.0, rare=0.0, seed=0):
    rng = np.random.default_rng(seed)
    age, smoker = np.round(rng.normal(60 + 5 * shift, 10, size)), rng.random(size) < 0.3 + 0.1 * shift
    ward = rng.choice(["medical", "surgical", "day"], size)
    log_odds = -2 + 0.06 * (age - 60) + 0.8 * smoker + 0.5 * (ward == "day")
    return pl.DataFrame(
        {
            "y": rng.random(size) < expit(log_odds - 0.4 * shift),
            "p": expit(log_odds),
            "coarse": expit(-2 + 0.8 * smoker + (age > 65)),
            "age": age,
            "smoker": smoker,
            "ward": ward,
            "sodium": np.where(rng.random(size) < 0.2, np.nan, np.round(rng.normal(140 - shift, 3, size))),
            "dialysis": rng.random(size) < rare,
        }
    )


def answer(internal, site, name="site", **options):
    asked = ew.request(internal, outcome="y", predictions="p", features=internal.columns[3:], **options)
    return ew.summarize(site, asked, site=name)


def on_all_rows(monkeypatch, *arguments, **options):
    with monkeypatch.context() as patched:
        patched.setattr(constants, "SAMPLED_ROWS", 10**9)
        return ew.estimate(*arguments, **options)


def is_sampled(result):
    return "rows_sampled" in {finding.code for finding in result.findings}


@pytest.fixture(scope="module")
def internal():
    return patients(40_000, rare=0.004)


@pytest.fixture(scope="module")
def summary(internal):
    return answer(internal, patients(8000, shift=1, seed=1))


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=300), st.integers(1, 50))
def test_a_sample_keeps_the_weight_below_every_row_to_within_a_stratum(weights, count):
    drawn = densest_at_the_ends(np.array(weights), count)
    assert np.count_nonzero(drawn) <= count
    assert drawn.sum() == pytest.approx(sum(weights))
    assert np.abs(np.cumsum(drawn) - np.cumsum(weights)).max() <= sum(weights) * np.pi / 4 / count + 1e-9


def test_the_outermost_rows_are_all_kept():
    drawn = densest_at_the_ends(np.ones(2_000_000), 30_000)
    assert drawn[:40].all() and drawn[-40:].all()
    assert drawn.sum() ** 2 / (drawn @ drawn) == pytest.approx(8 / np.pi**2 * 30_000, rel=0.01)


@pytest.mark.parametrize("design", ["tailored", "table1"])
def test_the_figures_are_those_of_all_rows(internal, design, monkeypatch):
    given = answer(internal, patients(8000, shift=1, seed=1), design=design)
    sampled, whole = ew.estimate(internal, given, **MODELS), on_all_rows(monkeypatch, internal, given, **MODELS)
    assert is_sampled(sampled) and not is_sampled(whole)
    one, other = sampled.table(), whole.table()
    assert one["internal"].equals(other["internal"])
    assert ((one["estimate"] - other["estimate"]).abs() / other["standard_error"]).max() < 0.5
    assert (one["standard_error"] / other["standard_error"]).is_between(0.9, 1.25).all()  # A sample this small counts.


@pytest.mark.parametrize("models", [["p", "coarse"], ["coarse"]])
def test_neither_the_order_of_rows_nor_of_models_matters(internal, summary, models):
    first = ew.estimate(internal, summary, outcome="y", predictions=models)
    again = ew.estimate(
        internal.sample(fraction=1, shuffle=True, seed=3), summary, outcome="y", predictions=models[::-1]
    )
    assert is_sampled(first)
    for column in ("estimate", "lower", "upper"):
        one, other = (each.table().sort("model", "metric")[column] for each in (first, again))
        np.testing.assert_allclose(one, other, atol=1e-6)


def test_nor_does_the_order_of_a_sparse_matrix():
    rng = np.random.default_rng(0)
    flags = sparse.csr_array((rng.random((30_000, 12)) < 0.1).astype(float))
    risk = expit(-2 + flags @ np.repeat([1.0, 0.0], [3, 9]))
    y, order = rng.random(30_000) < risk, rng.permutation(30_000)
    cohort = ew.Cohort(flags, outcome=y, predictions={"p": risk})
    site = cohort.take(np.flatnonzero(rng.random(30_000) < 0.2 + 0.3 * flags[:, [0, 5]].sum(axis=1)))
    given = ew.summarize(site, ew.request(cohort, features=cohort.names, design="table1"))
    first, again = ew.estimate(cohort, given), ew.estimate(cohort.take(order), given)
    assert is_sampled(first)
    np.testing.assert_allclose(first.table()["estimate"], again.table()["estimate"], atol=1e-7)


def test_the_weights_are_on_the_rows_as_given_and_give_the_estimate(internal, summary):
    sites = {f"site {at}": summary for at in range(4)}  # The last one's weights are not kept, and are found again.
    result = ew.estimate(internal, sites, outcome="y", predictions="p", metrics="brier")
    weights, risks = result.weights("site 3"), internal["p"]
    assert len(weights) == len(internal) and np.count_nonzero(weights["weight"]) <= 4000
    brier = weights["as_case"].dot((1 - risks) ** 2) + weights["as_non_case"].dot(risks**2)
    assert brier == pytest.approx(result.table()["estimate"][3])


def test_a_site_of_rare_patients_gets_all_rows_and_the_others_do_not(internal, summary, monkeypatch):
    renal = answer(internal, patients(8000, rare=0.3, seed=2), "renal", design="table1")
    result = ew.estimate(internal, [renal, summary], **MODELS)
    whole = on_all_rows(monkeypatch, internal, [renal, summary], **MODELS)
    assert result.table().filter(site="renal").equals(whole.table().filter(site="renal"))
    assert result.table()["estimate"].is_not_null().all()
    assert (result.weights("site", "p")["weight"] > 0).sum() <= 4000
    np.testing.assert_allclose(np.diag(result.covariance("auroc", "p")), np.diag(whole.covariance("auroc", "p")), 0.2)
    assert result.ranking()["model"].to_list() == whole.ranking()["model"].to_list()


def test_patients_whom_all_rows_lack_are_no_reason_to_take_all_rows(internal):
    some = answer(internal, patients(8000, rare=0.03, seed=2), design="table1")
    result = ew.estimate(internal.with_columns(dialysis=False), some, outcome="y", predictions="p")
    assert is_sampled(result) and result.table()["verdict"][0] == "caution"


def test_censoring_and_survey_weights_are_those_of_all_rows(monkeypatch):
    def followed(rows, seed):
        rng = np.random.default_rng(seed)
        event, lost = np.where(rows["y"], rng.random(len(rows)), 2), rng.exponential(2, len(rows))
        survey = np.where(rows["smoker"], 3.0, 1.0)
        return rows.with_columns(time=np.minimum(event, lost), y=pl.Series((event <= 1) & (event <= lost)), w=survey)

    rows, roles = followed(patients(40_000), 0), {"outcome": "y", "time": "time", "horizon": 1, "predictions": "p"}
    asked = ew.request(rows, **roles, features=["age", "ward"], design="table1")
    given = ew.summarize(followed(patients(8000, shift=1, seed=1), 1), asked)
    sampled = ew.estimate(rows, given, **roles, weights="w")
    one, other = sampled.table(), on_all_rows(monkeypatch, rows, given, **roles, weights="w").table()
    assert is_sampled(sampled)
    assert ((one["estimate"] - other["estimate"]).abs() / other["standard_error"]).max() < 0.5


def test_a_points_score_keeps_its_scale(internal, monkeypatch):
    scored = internal.with_columns(score=(pl.col("age") > 65) + 2 * pl.col("smoker").cast(int))
    asked = ew.request(scored, outcome="y", points="score", features=["age", "smoker"])
    given, roles = ew.summarize(patients(8000, shift=1, seed=1), asked), {"outcome": "y", "points": "score"}
    sampled, whole = ew.estimate(scored, given, **roles), on_all_rows(monkeypatch, scored, given, **roles)
    assert is_sampled(sampled)
    np.testing.assert_allclose(sampled.risk_by_score()["observed"], whole.risk_by_score()["observed"], atol=0.003)


def test_the_exact_method_takes_all_rows(internal, summary):
    result = ew.estimate(internal, summary, outcome="y", predictions="p", method="exact")
    assert not is_sampled(result) and (result.weights()["weight"] > 0).all()
