"""The correction that rows advise, and what it gives in other patients."""

import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import elsewhere as ew
from benchmarks.accuracy.simulated import ROLES, SITE, patients
from elsewhere.cli.main import main
from elsewhere.metrics.registry import metric_values, select_metrics
from elsewhere.metrics.sample import Sample

MODEL = {"outcome": "y", "predictions": "p"}
LOG_ODDS = stats.norm.ppf((np.arange(1000) + 0.5) / 1000, -1.5, 1.2)


def drawn(size, intercept=0.0, slope=1.0, seed=0):
    rng = np.random.default_rng(seed)
    log_odds = rng.choice(LOG_ODDS, size)
    is_case = rng.random(size) < special.expit(intercept + slope * log_odds)
    return pl.DataFrame({"y": is_case, "p": special.expit(log_odds)})


@pytest.mark.parametrize("slope", [True, False])
@pytest.mark.parametrize(
    ("data", "roles"),
    [
        (drawn(2000, -1, 0.7), {"outcome": "y"}),
        (drawn(2000, -1, 0.7).with_columns(w=1 + 5 * pl.col("p")), {"outcome": "y", "weights": "w"}),
        (patients(3000, np.random.default_rng(0), **SITE, loss=0.25), ROLES),
    ],
)
def test_apparent_figures_are_an_evaluation_of_the_corrected_predictions(data, roles, slope):
    options = {"predictions": "p", "metrics": "all", "thresholds": 0.2, **roles}
    result = ew.evaluate(data, **options)
    correction, table = result.recalibration(slope=slope), result.recalibrated(slope=slope)
    assert table[:2].select("metric", "after").rows() == [
        ("intercept", correction.intercept),
        ("slope", correction.slope),
    ]
    assert table.select("after_lower", "after_upper")[:2].rows() == [
        correction.intercept_interval,
        correction.slope_interval or (None, None),
    ]
    table = table[2:]
    real = ew.evaluate(data.with_columns(p=correction.apply(data["p"])), **options).table()
    np.testing.assert_array_equal(table["before", "before_lower", "before_upper"], result.table()[:, 2:5])
    np.testing.assert_allclose(table["apparent"], real["estimate"], atol=1e-3 if "time" in roles else 1e-7)
    widths = table["after_upper"] - table["after_lower"], real["upper"] - real["lower"]
    np.testing.assert_allclose(*widths, rtol=0.1)
    np.testing.assert_allclose(table["change"], table["after"] - table["before"], atol=1e-12)


@pytest.mark.parametrize(("slope", "coefficients"), [(True, 2), (False, 1)])
def test_the_optimism_of_log_loss_is_akaikes(slope, coefficients):
    table = ew.evaluate(drawn(10_000, -0.5), **MODEL, metrics="log_loss").recalibrated(slope=slope)
    row = table.filter(metric="log_loss").row(0, named=True)
    assert row["after"] - row["apparent"] == pytest.approx(coefficients / 10_000, rel=0.05)


def test_future_performance_is_unbiased_and_covered():
    names = ["log_loss", "brier", "net_benefit@0.1", "calibration_slope", "calibration_in_the_large"]
    risks, found = special.expit(-1 + 0.7 * LOG_ODDS), []

    def truth(predictions):
        population = Sample(np.repeat([True, False], 1000), np.tile(predictions, 2))
        return metric_values(select_metrics(names), population.weighted(np.concatenate([risks, 1 - risks])))

    before = truth(special.expit(LOG_ODDS))
    for seed in range(120):
        table = ew.evaluate(drawn(500, -1, 0.7, seed), **MODEL, metrics=names).recalibrated(slope=True)
        after = truth(ew.Recalibration(*table["after"][:2]).apply(special.expit(LOG_ODDS)))
        found.append(table[2:7].with_columns(true_after=after, true_change=after - before))
    covered = (pl.col(f"true_{name}").is_between(f"{name}_lower", f"{name}_upper") for name in ("after", "change"))
    shares = pl.concat(found).group_by("metric").agg(each.mean() for each in covered).drop("metric").to_numpy()
    assert shares.min() > 0.88 and shares.mean() < 0.975
    # What the best line would give the sample, less what it gives the population, is noise with a mean of zero.
    best = special.expit(-1 + 0.7 * LOG_ODDS)
    samples = (drawn(500, -1, 0.7, seed) for seed in range(120))
    luck = (
        np.mean([log_loss(each["y"], ew.Recalibration(-1, 0.7).apply(each["p"])) for each in samples]) - truth(best)[0]
    )
    means = pl.concat(found).filter(metric="log_loss").mean().row(0, named=True)
    assert means["apparent"] - luck - means["true_after"] < -0.003
    assert means["after"] - luck == pytest.approx(means["true_after"], abs=0.0008)


def log_loss(is_case, risks):
    return -np.log(np.where(is_case, risks, 1 - risks)).mean()


@pytest.mark.parametrize(
    ("data", "advised", "reason"),
    [
        (drawn(4000, -1, 0.6), "intercept and slope", "far enough from 1"),
        (drawn(4000, -1, 1), "intercept", "too near 1"),
        (drawn(400, -1.3, 0.7, seed=0), "intercept", "few cases"),
        (drawn(4000, -1).with_columns(p=0.3), "intercept", "no positive slope"),
        (drawn(4000), "none", "too small"),
        (drawn(100, -2), "none", "too few cases"),
        (drawn(4000, -3, -0.5), "none", "go with lower risks"),
    ],
)
def test_advice(data, advised, reason):
    result = ew.evaluate(data, **MODEL, metrics="auroc")
    row, correction = result.recalibrated().row(0, named=True), result.recalibration(slope=None)
    assert row["advised"] == advised and reason in row["reason"] and reason in correction.advice
    assert row["correction"] == ("intercept" if advised == "none" else advised)
    assert (correction.slope == 1) == (row["correction"] == "intercept")


def test_no_rows_where_no_correction_keeps_the_order():
    assert ew.evaluate(drawn(4000, -3, -0.5), **MODEL).recalibrated(slope=True).is_empty()
    assert ew.evaluate(drawn(50).with_columns(y=False), **MODEL).recalibrated().is_empty()
    assert ew.evaluate(drawn(500), outcome="y", points="p").recalibrated().is_empty()


def test_a_correction_prints_its_intervals_and_advice():
    correction = ew.Recalibration(-0.5, 0.8, intercept_interval=(-0.7, -0.3), confidence_level=0.9, advice="Wait.")
    assert str(correction).splitlines() == [
        "logit(risk) = -0.5000 + 0.8000 * logit(prediction)",
        "Intercept: 90% interval -0.7000 to -0.3000",
        "Wait.",
    ]
    assert correction == ew.Recalibration(-0.5, 0.8)
    with pytest.raises(ew.UsageError, match="Choose from 'text', 'spreadsheet', 'r'"):
        correction.formula("sas")


@pytest.mark.parametrize("correction", [ew.Recalibration(-0.51234, 0.8), ew.Recalibration(2, -1.5)])
def test_the_spreadsheets_formula_gives_the_corrected_risk(correction):
    formula = correction.formula("spreadsheet", "C7")
    assert formula.startswith("=")
    found = eval(formula[1:], {"EXP": np.exp, "LN": np.log, "C7": 0.07})
    assert found == pytest.approx(correction.apply(0.07), rel=1e-4)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not on PATH")
def test_the_formula_for_r_gives_the_corrected_risks():
    correction = ew.Recalibration(-0.51234, 0.8)
    code = f"prediction <- c(0, 0.07, 1); cat({correction.formula('r')})"
    printed = subprocess.run(["Rscript", "-e", code], capture_output=True, text=True, check=True).stdout
    assert list(map(float, printed.split())) == pytest.approx(correction.apply([0, 0.07, 1]), rel=1e-4)


def test_a_formula_corrects_predictions_of_zero_and_one_as_the_fit_did():
    """Their log odds are infinite, so by itself the formula would leave them at 0 and 1."""
    data = pl.DataFrame({"y": np.repeat([1, 0, 1, 0], [20, 180, 60, 140]), "p": np.repeat([0.0, 1.0], 200)})
    correction = ew.evaluate(data, outcome="y", predictions="p").recalibration()
    names = {"plogis": special.expit, "qlogis": special.logit, "ifelse": np.where, "prediction": np.array([0.0, 1.0])}
    assert eval(correction.formula("r"), names) == pytest.approx([0.1, 0.3], abs=0.001)
    assert "IF(A2 = 1, 36.04, IF(A2 = 0, -36.04, LN(" in correction.formula("spreadsheet")


def test_the_command_gives_that_formula_too(tmp_path, capsys):
    data = pl.DataFrame({"y": np.repeat([1, 0, 1, 0], [40, 360, 120, 280]), "p": np.repeat([0.0, 1.0], 400)})
    data.write_csv(path := tmp_path / "rows.csv")
    assert main(["evaluate", str(path), "--outcome", "y", "--prediction", "p", "--show", "recalibration"]) == 0
    assert "IF(A2 = 0, -36.04, LN(" in capsys.readouterr().out
