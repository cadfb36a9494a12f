from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse
from scipy.special import logsumexp, softmax
from sklearn.metrics import brier_score_loss, roc_auc_score

import elsewhere as ew
from elsewhere.metrics.registry import PAPER_METRICS
from tests.simulated import FEATURES, codes, figure, rows, truth

INTERNAL, SITE = rows(), rows(4000, seed=1, shift=1)
TABLE1 = ew.request(INTERNAL, outcome="y", features=FEATURES, design="table1")
TAILORED = ew.request(INTERNAL, outcome="y", predictions=["p", "q"])
SUMMARY = ew.summarize(SITE, TABLE1, min_cell=0)


def run(summary=SUMMARY, data=INTERNAL, **options):
    return ew.estimate(data, summary, outcome="y", **{"predictions": "p", **options})


def numbers(result):
    return result.table().sort("site", "model", "metric").select("estimate", "lower", "upper").to_numpy()


def equation_3(data):
    x = data.select(
        "age", pl.col("age").pow(2).alias("a2"), "lab", pl.col("lab").pow(2).alias("l2"), "female", "smoker"
    )
    x = np.column_stack([x.to_numpy(), data["stage"] == "II", data["stage"] == "III"]).astype(float)
    y = data["y"].to_numpy()[:, None]
    return np.hstack([x * y, x * (1 - y), y])


def test_exact_agrees_with_an_independent_solver_and_scikit_learn():
    z = (equation_3(INTERNAL) - equation_3(SITE).mean(0)) / equation_3(INTERNAL).std(0)
    dual = optimize.minimize(
        lambda m: (logsumexp(z @ m), softmax(z @ m) @ z), np.zeros(17), jac=True, options={"gtol": 1e-10}
    )
    weights, result = softmax(z @ dual.x), run(method="exact")
    assert np.allclose(result.weights()["weight"], weights, rtol=1e-4)
    assert figure(result)["estimate"] == pytest.approx(
        roc_auc_score(INTERNAL["y"], INTERNAL["p"], sample_weight=weights), abs=1e-6
    )
    brier = brier_score_loss(INTERNAL["y"], INTERNAL["p"], sample_weight=weights)
    assert figure(result, "brier")["estimate"] == pytest.approx(brier, abs=1e-6)
    assert figure(result)["internal"] == pytest.approx(roc_auc_score(INTERNAL["y"], INTERNAL["p"]))
    assert result.balance()["difference_after"].abs().max() < 1e-7


def test_paper_agrees_with_exact_and_repeats_itself():
    paper = run(method="paper", resamples=8)
    assert np.allclose(numbers(paper)[:, 0], numbers(run(method="exact"))[:, 0], atol=1e-4)
    assert np.allclose(numbers(paper), numbers(run(data=INTERNAL.reverse(), method="paper", resamples=8)), atol=1e-5)
    assert not np.allclose(numbers(paper), numbers(run(method="paper", resamples=8, rng=1)), atol=1e-5)
    assert figure(run(method="paper", resamples=0))["lower"] is None


@pytest.mark.parametrize(
    ("request_", "model", "limit"), [(TABLE1, "p", 0.01), (TAILORED, "p", 0.001), (TAILORED, "q", 0.003)]
)
def test_auto_comes_close_where_the_internal_figure_does_not(request_, model, limit):
    result, actual = run(ew.summarize(SITE, request_), predictions=model), truth(SITE, model)
    assert abs(figure(result)["estimate"] - actual["auroc"]) < limit < abs(figure(result)["internal"] - actual["auroc"])
    for metric in PAPER_METRICS:
        assert figure(result, metric)["sample_lower"] <= actual[metric] <= figure(result, metric)["sample_upper"]


def test_a_site_that_runs_the_model_gives_its_calibration():
    request = ew.request(INTERNAL, outcome="y", predictions="q", site_runs_model=True)
    result = run(ew.summarize(SITE, request), predictions="q")
    assert figure(result, "brier")["estimate"] == pytest.approx(truth(SITE, "q")["brier"], abs=5e-4)
    assert (figure(result, "brier")["basis"], figure(result)["basis"]) == ("given", "estimated")


@settings(max_examples=4)
@given(st.integers(0, 100), st.sampled_from(["auto", "exact"]))
def test_the_order_of_rows_and_columns_does_not_matter(seed, method):
    data = rows(9000, seed)
    shuffled = data.sample(fraction=1, shuffle=True, seed=seed).select(reversed(data.columns))
    assert np.allclose(*(numbers(run(data=d, predictions="q", method=method)) for d in (data, shuffled)), atol=1e-7)


def test_one_call_for_several_sites_and_models_equals_single_calls():
    summaries = {"north": SUMMARY, "south": ew.summarize(rows(900, 2, shift=-1), TAILORED)}
    singles = [run({site: summary}, predictions=model) for site, summary in summaries.items() for model in "pq"]
    assert np.allclose(numbers(run(summaries, predictions=["p", "q"])), np.vstack([numbers(one) for one in singles]))
    assert run([SUMMARY, SUMMARY]).table()["site"].unique().sort().to_list() == ["site (1)", "site (2)"]


def test_whole_survey_weights_equal_repeated_rows():
    times = np.arange(len(INTERNAL)) % 3
    weighted = run(data=INTERNAL.with_columns(w=times), weights="w", method="exact")
    repeated = run(data=INTERNAL[np.repeat(np.arange(len(INTERNAL)), times)], method="exact")
    assert np.allclose(numbers(weighted)[:, 0], numbers(repeated)[:, 0])


@pytest.mark.parametrize("method", ["auto", "exact", "paper"])
def test_means_are_matched_over_the_rows_that_have_a_value(method):
    def gaps(data, every):
        return data.with_columns(lab=pl.when(pl.int_range(len(data)) % every > 0).then("lab"))

    request = ew.request(gaps(INTERNAL, 5), outcome="y", features=["lab", "age"], design="table1")
    result = run(ew.summarize(gaps(SITE, 4), request, min_cell=0), gaps(INTERNAL, 5), method=method)
    after = dict(result.balance().filter(among="cases").select("statistic", "after").rows())
    cases = gaps(SITE, 4).filter(y=1)
    assert after["lab"] == pytest.approx(cases["lab"].mean(), abs=0.003)
    assert after["lab is missing"] == pytest.approx(cases["lab"].is_null().mean(), abs=0.003)


@pytest.mark.parametrize("method", ["auto", "exact", "paper"])
def test_rounded_levels_that_do_not_sum_to_one_are_matched(method):
    rounded, exact = (run(ew.summarize(SITE, TABLE1, min_cell=cell), method=method) for cell in (11, 0))
    assert figure(rounded)["estimate"] == pytest.approx(figure(exact)["estimate"], abs=0.004)


def test_unsplit_statistics_say_what_they_assume():
    summary = ew.summarize(SITE, replace(TABLE1, by_outcome=False))
    result, blind = run(summary), run(replace(summary, outcome_rate=None))
    name = "calibration_in_the_large"
    assert figure(result, name)["estimate"] == pytest.approx(truth(SITE)[name], abs=0.02)
    assert "not_split" in codes(result)
    assert figure(result)["standard_error"] > 2 * figure(run())["standard_error"]
    assert (figure(blind, name)["basis"], "no_outcome_rate" in codes(blind)) == ("assumed", True)
    assert figure(blind, name)["standard_error"] > 5 * figure(result, name)["standard_error"]


def test_a_mixture_of_split_and_unsplit_statistics_is_matched():
    overall = ew.summarize(SITE, replace(TABLE1, by_outcome=False), min_cell=0).statistics
    mixture = [s for s in SUMMARY.statistics if s.term.column == "lab"] + [s for s in overall if s.term.column != "lab"]
    summary = replace(SUMMARY, statistics=tuple(mixture))
    assert run(summary, method="exact").balance()["difference_after"].abs().max() < 1e-6
    assert figure(run(summary))["estimate"] == pytest.approx(truth(SITE)["auroc"], abs=0.02)


def test_subgroups():
    request = ew.request(INTERNAL, outcome="y", predictions="p", subgroups={"female": None, "age": [65]})
    table = run(ew.summarize(SITE, request)).table(subgroups=True).filter(metric="auroc")
    found = dict(table.select("subgroup", "estimate").rows())
    parts = {None: SITE, "not female": SITE.filter(~pl.col("female")), "age >= 65": SITE.filter(pl.col("age") >= 65)}
    assert len(found) == 5
    assert all(found[name] == pytest.approx(truth(part)["auroc"], abs=0.003) for name, part in parts.items())


def test_thousands_of_sparse_features():
    effects = np.random.default_rng(0).normal(0, 0.4, 2000)

    def cohort(seed, strength):
        rng = np.random.default_rng(seed)
        matrix = sparse.random_array(
            (15_000, 2000), density=0.005, random_state=rng, format="csr", data_sampler=lambda size: np.ones(size)
        )
        y = rng.random(15_000) < 1 / (1 + np.exp(2.5 - strength * (matrix @ effects)))
        return ew.Cohort(matrix, outcome=y, predictions={"p": 1 / (1 + np.exp(2.5 - matrix @ effects))})

    internal, site = cohort(1, 1), cohort(2, 0.6)
    summary = ew.summarize(site, ew.request(internal, features=internal.names, design="table1"), min_cell=0)
    assert figure(ew.estimate(internal, summary))["estimate"] == pytest.approx(
        roc_auc_score(site.outcome, site.predictions["p"]), abs=0.015
    )


@pytest.mark.parametrize(("size", "base"), [(3000, -2.2), (2000, -5.8)])
def test_intervals_hold_the_sites_own_figure(size, base):
    """The second setting has about ten internal cases."""
    held = []
    for seed in range(25):
        internal, site = (
            rows(size, seed, base=base),
            rows(12_000 if base < -5 else 1500, 100 + seed, shift=0.7, base=base),
        )
        if internal["y"].sum() >= 5:
            table = (
                run(ew.summarize(site, TABLE1), internal, metrics=PAPER_METRICS)
                .table()
                .filter(pl.col("verdict") != "refused")
            )
            held += [
                low <= truth(site)[metric] <= high
                for metric, low, high in table.select("metric", "sample_lower", "sample_upper").rows()
            ]
    assert len(held) >= 60
    assert np.mean(held) >= 0.9


def test_a_site_without_cases_keeps_what_is_defined():
    result = run(ew.summarize(SITE.filter(y=0), TABLE1, min_cell=0))
    assert figure(result)["estimate"] is None
    assert "undefined" in codes(result)
    assert figure(result, "brier")["estimate"] == pytest.approx(truth(SITE.filter(y=0))["brier"], abs=0.003)


def test_predictions_of_zero_and_one_and_constant_ones():
    data = INTERNAL.with_columns(p=(pl.col("p") * 3).round().clip(0, 1), q=pl.lit(0.2))
    request = ew.request(data, outcome="y", predictions=["p", "q"])
    result = run(ew.summarize(SITE, request), data, predictions=["p", "q"])
    assert figure(result, model="q")["estimate"] == pytest.approx(0.5)
    assert 0.55 < figure(result, model="p")["estimate"] < 0.8


@pytest.mark.parametrize(("name", "actual", "theirs"), [("anchor", 0.742, 0.732), ("binary_anchor", 0.655, 0.638)])
def test_the_authors_examples(shared, name, actual, theirs):
    internal, site = (shared / "authors_examples" / f"{name}_{side}.csv" for side in ("internal", "external"))
    summary = ew.summarize(site, ew.request(internal, outcome="y", predictions="p"))
    assert abs(figure(run(summary, internal))["estimate"] - actual) < abs(theirs - actual)


def test_a_rarer_outcome_does_not_inflate_the_unseen_shift_of_unsplit_statistics():
    def unseen(base):
        summary = ew.summarize(rows(30_000, 1, shift=1, base=base), replace(TABLE1, by_outcome=False))
        return run(summary, rows(30_000, base=base), metrics="auroc").uncertainty()["unseen_shift"].item()

    assert unseen(-5.5) < 1.5 * unseen(-3)
