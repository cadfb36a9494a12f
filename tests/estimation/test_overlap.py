"""Sites with people whom the internal rows lack: answered from a faithful score, and otherwise refused."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import elsewhere as ew
from tests.simulated import codes, figure, rows, truth

ROW = pl.int_range(pl.len())
METRICS = ["auroc", "calibration_in_the_large", "brier", "calibration_slope"]


def patients(size, seed, *, children=0.0, risk_in_children=0.0, other_form=0.0, sicker=0.0):
    """`p` is linear, but for what it adds in children. `r` does not use calcium, and `noisy` uses an absent column."""
    rng = np.random.default_rng(seed)
    age = np.where(
        rng.random(size) < children, rng.integers(1, 15, size), rng.normal(60, 13, size).clip(20, 95).round()
    )
    calcium, lab = rng.normal(8.6, 0.6, size).round(1), rng.normal(sicker, 1, size).round(2)
    others = -2 + 0.04 * (age - 60) + 0.8 * lab
    y = rng.random(size) < expit(others - 0.3 * (calcium - 8.6))
    calcium = np.where(rng.random(size) < other_form, (calcium / 7).round(1), calcium)
    log_odds = {"p": others - 0.3 * (calcium - 8.6) + risk_in_children * (age < 18), "r": others}
    log_odds["noisy"] = others + rng.normal(0, 1, size)
    columns = {"y": y.astype(int), "age": age, "calcium": calcium, "lab": lab}
    return pl.DataFrame(columns | {name: expit(values) for name, values in log_odds.items()})


INTERNAL = patients(8000, 0)
ASKED = ew.request(INTERNAL, outcome="y", predictions=["p", "r", "noisy"], features=["age", "calcium", "lab"])


def run(site, model="p", asked=ASKED, **options):
    return ew.estimate(INTERNAL, ew.summarize(site, asked), outcome="y", predictions=model, metrics=METRICS, **options)


def assert_covers(result, site, model="p"):
    true = truth(site, model)
    for row in result.table().iter_rows(named=True):
        assert row["sample_lower"] <= true[row["metric"]] <= row["sample_upper"], row


def width(result, metric="calibration_in_the_large"):
    return figure(result, metric)["sample_upper"] - figure(result, metric)["sample_lower"]


def test_a_feature_out_of_range_is_a_caution_that_names_it():
    site = patients(6000, 1, other_form=0.2)
    result = run(site)
    assert figure(result)["verdict"] == "caution"
    assert any("calcium" in finding.message for finding in result.findings if finding.code == "score_alone")
    assert figure(result)["estimate"] == pytest.approx(truth(site)["auroc"], abs=0.003)
    assert abs(figure(result)["internal"] - truth(site)["auroc"]) > 0.04
    assert_covers(result, site)


def test_the_interval_grows_by_what_the_feature_could_do_to_this_model():
    site = patients(6000, 1, other_form=0.2)
    assert width(run(site, "p")) > 10 * width(run(site, "r"))


def test_a_score_that_was_checked_beyond_the_range_needs_no_allowance():
    site, checked = (
        patients(6000, 1, other_form=0.2),
        {n: replace(s, error_beyond=0.0) for n, s in ASKED.scores.items()},
    )
    assert width(run(site, asked=replace(ASKED, scores=checked))) < width(run(site)) / 3


def test_each_model_is_judged_alone():
    site = patients(6000, 1, other_form=0.2)
    together = run(site, ["p", "noisy"])
    assert dict(together.table().select("model", "verdict").rows()) == {"p": "caution", "noisy": "refused"}
    assert {finding.model for finding in together.findings if finding.severity == "refusal"} == {"noisy"}
    assert together.table().filter(model="p").equals(run(site).table())


def test_models_that_rest_on_scores_alone_can_be_compared():
    site = patients(6000, 1, other_form=0.2)
    difference = run(site, ["p", "r"]).differences().row(0, named=True)
    assert difference["lower"] < truth(site)["auroc"] - truth(site, "r")["auroc"] < difference["upper"]


@pytest.mark.parametrize("risk_in_children", [0.0, 1.5])
def test_children_never_get_a_confident_wrong_answer(risk_in_children):
    site = patients(6000, 1, children=0.15, risk_in_children=risk_in_children)
    result = run(site)
    assert figure(result)["verdict"] == "caution"
    assert_covers(result, site)


@pytest.mark.parametrize("method", ["exact", "paper"])
def test_methods_that_match_no_score_still_refuse(method):
    result = run(patients(6000, 1, children=0.15), method=method)
    assert (figure(result)["verdict"], "no_overlap" in codes(result)) == ("refused", True)


def test_scores_beyond_the_internal_ones_are_reached_by_stand_ins():
    internal, site = INTERNAL.filter(pl.col("p") < 0.4), patients(6000, 1, sicker=0.5)
    asked = ew.request(internal.drop("r", "noisy"), outcome="y", predictions="p")
    result = ew.estimate(internal, ew.summarize(site, asked), outcome="y", predictions="p", metrics=METRICS)
    assert "scores_beyond" in codes(result)
    assert figure(result)["estimate"] == pytest.approx(truth(site)["auroc"], abs=0.003)
    assert figure(result, "brier")["estimate"] == pytest.approx(truth(site)["brier"], abs=0.0002)
    assert width(result) > 0.03
    assert_covers(result, site)
    assert result.weights()["weight"].sum() == pytest.approx(1)
    assert result.balance()["difference_after"].abs().max() < 0.02


def test_a_score_that_is_not_split_by_outcome_does_not_lift_a_refusal():
    assert figure(run(patients(6000, 1, children=0.15), asked=replace(ASKED, by_outcome=False)))["verdict"] == "refused"


def test_another_models_score_does_not_lift_a_refusal():
    asked = ew.request(INTERNAL, outcome="y", predictions="r", features=["age", "lab"])
    site = patients(6000, 1, children=0.15)
    assert figure(run(site, "p", asked))["verdict"] == "refused"
    assert figure(run(site, {"renamed": "r"}, asked))["verdict"] == "caution"


def test_a_site_that_lies_wholly_beyond_the_internal_scores_is_refused():
    result = run(patients(6000, 1).with_columns(pl.col("age") * 12))
    assert figure(result)["verdict"] == "refused"
    assert "same unit" in " ".join(map(str, result.findings))


def test_a_site_that_lies_mostly_beyond_them_is_refused_too():
    assert figure(run(patients(6000, 1, sicker=5)))["verdict"] == "refused"


def skewed(size, seed):
    rng = np.random.default_rng(seed)
    age, troponin = rng.normal(62, 14, size).round(), rng.lognormal(2.5, 1.8, size).round(1)
    p = expit(0.04 * (age - 62) + 0.35 * np.log1p(troponin) - 3.2)
    return pl.DataFrame({"y": (rng.random(size) < p).astype(int), "p": p, "age": age, "troponin": troponin})


@pytest.mark.parametrize(("here", "there"), [(600, 8000), (3000, 150)])
def test_a_site_of_the_same_population_is_not_refused(here, there):
    for seed in range(25):
        internal = skewed(here, seed)
        asked = ew.request(internal, outcome="y", features=["age", "troponin"], design="table1")
        summary = ew.summarize(skewed(there, 100 + seed), asked, min_cell=0)
        result = ew.estimate(internal, summary, outcome="y", predictions="p", metrics="auroc")
        assert figure(result)["verdict"] != "refused", result.findings


def test_one_unusual_case_at_a_small_site_is_no_reason_to_refuse():
    internal = rows(500).with_columns(device=False)
    site = rows(120, seed=1).with_columns(device=(pl.col("y") == 1) & (pl.col("y").cum_sum() == 1))
    asked = ew.request(internal, outcome="y", features=["age", "lab", "device"], design="table1")
    result = ew.estimate(internal, ew.summarize(site, asked, min_cell=0), outcome="y", predictions="p")
    assert (figure(result)["verdict"], "thin_overlap" in codes(result)) == ("caution", True)
