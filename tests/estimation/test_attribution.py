from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import elsewhere as ew
from elsewhere import constants
from tests import simulated
from tests.estimation.shifted_variable import FEATURES, fitted, patients

SIZE = 30_000
MODELS = {"outcome": "y", "predictions": ["logistic", "boosted"]}
DESIGNS = {"tailored": {}, "site runs model": {"site_runs_model": True}, "table1": {"design": "table1"}}
REST = ["(other variables)", "(baseline risk)", "(not attributable)"]


@cache
def setting(design, correlation=0.0):
    predict = fitted(patients(10_000, 0, correlation=correlation))
    internal = predict(patients(SIZE, 1, correlation=correlation))
    return predict, internal, ew.request(internal, **MODELS, **DESIGNS[design])


def estimated(design, metric="auroc", correlation=0.0, **differences):
    predict, internal, asked = setting(design, correlation)
    site = predict(patients(SIZE, 2, correlation=correlation, **differences))
    return ew.estimate(internal, ew.summarize(site, asked), **MODELS, metrics=metric)


def assert_explained_by(variable, table, part="effect", within=0.25):
    """For each model, that row has about all of the change, and no other row has much."""
    assert len(table)
    for _, own in table.group_by("model"):
        change = own["estimate"][0] - own["internal"][0]
        assert own.filter(variable=variable)[part].item() / change == pytest.approx(1, abs=within)
        assert (own.filter(pl.col("variable") != variable)["effect"] / change).abs().max() < within


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    ("differences", "metric", "variable", "part"),
    [
        ({"age": (0, 0.4)}, "auroc", "age", "distribution"),
        ({"age": (1, 1)}, "brier", "age", "distribution"),
        ({"smokers": 0.6}, "brier", "smoker", "distribution"),
        ({"lab_effect": 0}, "auroc", "lab", "association"),
        ({"lab_effect": 0}, "calibration_slope", "lab", "association"),
        ({"smoker_effect": -0.5}, "auroc", "smoker", "association"),
        ({"base": -3.5}, "calibration_in_the_large", "(baseline risk)", "effect"),
    ],
)
def test_the_one_thing_that_differs_gets_the_change(design, differences, metric, variable, part):
    assert_explained_by(variable, estimated(design, metric, **differences).drivers(metric), part)


@pytest.mark.parametrize(
    ("differences", "variable", "part"),
    [({"age": (0, 0.4)}, "age", "distribution"), ({"lab_effect": 0}, "lab", "association")],
)
def test_a_correlated_variable_takes_little_blame(differences, variable, part):
    """A narrower age also changes its covariances, which belong to no one variable."""
    table = estimated("site runs model", correlation=0.4, **differences).drivers()
    assert_explained_by(variable, table.filter(pl.col("variable") != "(not attributable)"), part)


def test_a_large_shift_is_followed_from_a_mean_and_a_variance():
    assert_explained_by("age", estimated("table1", age=(1.2, 0.6)).drivers(model="logistic"), within=0.17)


def test_a_distribution_gets_what_it_would_do_alone_and_an_association_the_rest():
    alone = estimated("tailored", age=(0, 0.6)).drivers(model="logistic")["effect"].sum()
    both = estimated("tailored", age=(0, 0.6), lab_effect=0.2).drivers(model="logistic")
    assert both.filter(variable="age")["effect"].item() == pytest.approx(alone, rel=0.25)
    assert both.filter(variable="lab")["effect"].item() == pytest.approx(both["effect"].sum() - alone, rel=0.25)


def test_age_is_not_blamed_where_older_patients_all_have_a_lower_risk():
    metric = "calibration_in_the_large"
    table = estimated("tailored", metric, age=(1.2, 0.6), base=-3.5).drivers(metric, model="logistic")
    assert_explained_by("(baseline risk)", table, within=0.1)


def test_a_site_with_no_cases_and_no_variable_is_still_explained():
    predict, internal, asked = setting("site runs model")
    summary = ew.summarize(predict(patients(3000, 2, base=-30)), asked, min_cell=0)
    for dropped in ([], FEATURES):
        table = ew.estimate(internal, summary, **MODELS, drop=dropped, metrics="brier").drivers("brier")
        assert_explained_by("(baseline risk)", table)


def test_a_published_table_is_explained_too(tmp_path):
    site = patients(SIZE, 2, lab_effect=0)
    groups = [site.filter(y=0), site.filter(y=1)]
    lines = [",".join(["Characteristic", f"Alive (n = {len(groups[0])})", f"Died (n = {len(groups[1])})"])]
    for name in FEATURES[:3]:
        lines.append(",".join([f"{name} mean (SD)", *(f"{g[name].mean():.2f} ({g[name].std():.2f})" for g in groups)]))
    for name in FEATURES[3:]:
        lines.append(",".join([name, *(f"{g[name].sum()} ({g[name].mean():.1%})" for g in groups)]))
    (tmp_path / "table.csv").write_text("\n".join(lines))
    summary = ew.read_summary(tmp_path / "table.csv", cases="Died")
    assert_explained_by("lab", ew.estimate(setting("table1")[1], summary, **MODELS).drivers(), "association")


def test_weights_on_the_score_alone_are_explained_by_the_statistics_that_were_set_aside():
    predict, internal, _ = setting("table1")
    internal = internal.with_columns(rare=0)
    asked = ew.request(internal, outcome="y", predictions="logistic")
    site = predict(patients(SIZE, 2, lab_effect=0)).with_columns(rare=pl.int_range(SIZE) % 2)
    result = ew.estimate(internal, ew.summarize(site, asked), outcome="y", predictions="logistic")
    assert "score_alone" in simulated.codes(result)
    assert_explained_by("lab", result.drivers(), "association")


def test_a_variable_in_another_unit_gets_no_made_up_effect():
    predict, internal, asked = setting("site runs model")
    site = predict(patients(SIZE, 2, lab_effect=0)).with_columns(pl.col("pressure") * 20 + 130)
    table = ew.estimate(internal, ew.summarize(site, asked), **MODELS).drivers()
    assert "pressure" not in table["variable"]
    assert_explained_by("lab", table, "association")


def test_a_variable_that_the_site_did_not_describe_leaves_its_change_unattributed():
    predict, internal, asked = setting("tailored")
    summary = ew.summarize(predict(patients(SIZE, 2, age=(0, 0.4))), asked)
    table = ew.estimate(internal, summary, **MODELS, drop="age").drivers(model="logistic")
    assert "age" not in table["variable"]
    assert table.sort(pl.col("effect").abs())["variable"][-1] == "(not attributable)"


def test_missing_values_and_a_sample_of_the_rows_do_not_mislead(monkeypatch):
    monkeypatch.setattr(constants, "SAMPLED_ROWS", 8000)
    predict, internal, _ = setting("table1")
    gaps = pl.when(pl.int_range(SIZE) % 5 > 0).then(pl.col("pressure"))
    internal, site = internal.with_columns(gaps), predict(patients(SIZE, 2, lab_effect=0)).with_columns(gaps)
    asked = ew.request(internal, **MODELS, site_runs_model=True)
    result = ew.estimate(internal, ew.summarize(site, asked), **MODELS, metrics="auroc")
    assert None in result.row_samples
    assert_explained_by("lab", result.drivers(), "association")
    assert result.drivers()["internal"].unique(maintain_order=True).to_list() == result.table()["internal"].to_list()


def test_one_of_many_sparse_codes_is_found():
    def cohort(seed, first_effect):
        rng = np.random.default_rng(seed)
        codes = sparse.csr_array(rng.random((20_000, 60)) < np.r_[0.12, np.full(59, 0.03)])
        effects = np.r_[2.5, np.full(59, 0.4)]
        risk, true = (1 / (1 + np.exp(3 - codes @ np.r_[first, effects[1:]])) for first in (2.5, first_effect))
        names = [f"code_{number}" for number in range(60)]
        return ew.Cohort(features=codes, names=names, outcome=rng.random(20_000) < true, predictions={"p": risk})

    internal = cohort(0, 2.5)
    result = ew.estimate(internal, ew.summarize(cohort(1, 0.5), ew.request(internal)))
    assert_explained_by("code_0", result.drivers(), "association")


def censored(rows):
    lost = np.random.default_rng(0).exponential(4, len(rows))
    ends = np.where(rows["y"], np.random.default_rng(1).random(len(rows)), 2)
    return rows.with_columns(time=np.minimum(lost, ends), y=rows["y"] * (ends < lost))


@pytest.mark.parametrize(
    ("prepare", "roles", "asking", "method"),
    [
        (None, {"predictions": ["p", "q"]}, {}, "auto"),
        (None, {"predictions": "p"}, {"design": "table1"}, "exact"),
        (None, {"predictions": "p"}, {"design": "table1", "by_outcome": False}, "auto"),
        (censored, {"predictions": "p", "time": "time", "horizon": 1}, {}, "auto"),
        (lambda rows: rows.with_columns(n=pl.col("smoker") + (pl.col("lab") > 0)), {"points": "n"}, {}, "auto"),
    ],
)
def test_the_effects_add_up_to_the_change_in_every_metric(prepare, roles, asking, method):
    internal, site = map(prepare or pl.DataFrame, (simulated.rows(3000), simulated.rows(3000, 1, shift=0.7)))
    summary = ew.summarize(site, ew.request(internal, outcome="y", features=simulated.FEATURES, **roles, **asking))
    metrics = ["all", "sensitivity@1" if "points" in roles else "net_benefit@0.2"]
    result = ew.estimate(internal, summary, outcome="y", **roles, method=method, metrics=metrics)
    for row in result.table().filter(model=result.table()["model"][-1]).iter_rows(named=True):
        metric = row["metric"] + ("" if row["threshold"] is None else f"@{row['threshold']}")
        table = result.drivers(metric, model=row["model"], most=1)
        assert table["variable"].to_list()[1:] == REST
        assert table["effect"].null_count() == 0
        assert table["effect"].sum() == pytest.approx(row["estimate"] - row["internal"], abs=1e-12)
        assert table["without"].to_numpy() == pytest.approx(row["estimate"] - table["effect"].to_numpy())
        assert table["effect"][0] == pytest.approx(table["distribution"][0] + table["association"][0])
        assert asking.get("by_outcome", True) or (table["association"][:2] == 0).all()


def test_the_order_of_the_rows_does_not_matter():
    _, internal, asked = setting("table1")
    summary = ew.summarize(patients(SIZE, 2, lab_effect=0), asked)
    first, second = (ew.estimate(rows, summary, **MODELS).drivers() for rows in (internal, internal.reverse()))
    assert first["effect"].to_list() == pytest.approx(second["effect"].to_list(), abs=1e-5)


@pytest.mark.parametrize("most", [-1, 2.5, "3"])
def test_most_has_to_be_a_count(most):
    with pytest.raises(ew.UsageError, match="whole number"):
        estimated("table1").drivers(most=most)
