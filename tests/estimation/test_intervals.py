"""Intervals are about the site's patients at large, and sample intervals about its summarised rows."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import elsewhere as ew
from elsewhere.summaries.statistics import EffectiveSize
from elsewhere.summaries.terms import Flag
from tests.simulated import FEATURES, codes, figure, rows

ROLES = {"outcome": "y", "predictions": "p"}
INTERNAL, SITE = rows(), rows(1500, seed=1, shift=0.5)
REQUESTS = {
    "tailored": ew.request(INTERNAL.drop("q"), **ROLES),
    "table1": ew.request(INTERNAL, outcome="y", features=FEATURES, design="table1"),
    "unsplit": ew.request(INTERNAL, outcome="y", features=FEATURES, design="table1", by_outcome=False),
}
METRICS = ["auroc", "average_precision", "brier", "calibration_in_the_large", "calibration_slope", "net_benefit@0.2"]
SURVEY = pl.Series("w", np.random.default_rng(0).lognormal(0, 0.8, len(SITE)))


def run(summaries, internal=INTERNAL, **options):
    return ew.estimate(internal, summaries, **ROLES | {"metrics": METRICS} | options)


def validation(site, **options):
    return ew.evaluate(site, **ROLES | {"metrics": METRICS} | options).table()


@cache
def repeated(design):
    """Samples of one population, each estimated from its own internal rows, with both truths."""
    population = validation(rows(300_000, 999, shift=0.2))["estimate"]
    tables = []
    for source in range(20):
        sites = [rows(500, 100 + 5 * source + at, shift=0.2) for at in range(5)]
        result = run([ew.summarize(site, REQUESTS[design]) for site in sites], rows(4000, 10 + source))
        on_rows = pl.concat(validation(site)["estimate"] for site in sites)
        tables.append(result.table().with_columns(on_rows=on_rows, at_large=pl.concat([population] * 5)))
    return pl.concat(tables)


@pytest.mark.parametrize("design", ["tailored", "table1"])
@pytest.mark.parametrize(
    ("truth", "ends"), [("at_large", ("lower", "upper")), ("on_rows", ("sample_lower", "sample_upper"))]
)
def test_coverage_is_near_95_percent(design, truth, ends):
    held = repeated(design).group_by("metric").agg(pl.col(truth).is_between(*ends).mean())[truth]
    assert held.min() >= 0.89
    assert 0.93 <= held.mean() <= 0.985


def test_intervals_shrunk_by_half_would_not_hold():
    """The upper bound on coverage, metric by metric, but for those that the site's statistics all but give."""
    width = pl.col("sample_upper") - pl.col("sample_lower")
    off_centre = (pl.col("on_rows") - (pl.col("sample_upper") + pl.col("sample_lower")) / 2).abs()
    for design in ("tailored", "table1"):
        by_metric = (
            repeated(design)
            .group_by("metric")
            .agg(held=(off_centre < width / 4).mean(), share=(width / (pl.col("upper") - pl.col("lower"))).median())
        )
        assert by_metric.filter(pl.col("share") > 0.01)["held"].max() < 0.92


def test_a_tailored_interval_is_that_of_a_real_validation():
    found = run(ew.summarize(SITE, REQUESTS["tailored"]), metrics=[*METRICS, "observed_risk"]).table()
    real = validation(SITE, metrics=[*METRICS, "observed_risk"])
    assert np.allclose(found["standard_error"], real["standard_error"], rtol=0.12)
    rate = found.row(-1, named=True)
    assert (rate["lower"], rate["upper"]) == pytest.approx(real.select("lower", "upper").row(-1), abs=1e-4)
    assert rate["sample_upper"] - rate["sample_lower"] < 1e-6


@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from(list(REQUESTS)), st.sampled_from([120, 600, 5000]))
def test_the_sample_interval_holds_the_estimate_and_lies_within_the_other(seed, design, size):
    table = run(ew.summarize(rows(size, seed, shift=0.5), REQUESTS[design]), metrics="all", thresholds=0.2).table()
    ends = table.select("lower", "sample_lower", "estimate", "sample_upper", "upper").drop_nulls("estimate").to_numpy()
    assert len(ends) > 15
    assert (np.diff(ends) >= 0).all()


def test_the_sample_interval_allows_for_the_bias_of_average_precision_in_few_cases():
    sites = [rows(250, 200 + seed) for seed in range(40)]
    table = run([ew.summarize(site, REQUESTS["tailored"]) for site in sites], metrics="average_precision").table()
    actual = pl.concat(validation(site, metrics="average_precision")["estimate"] for site in sites)
    bias = (actual - table["estimate"]).mean()
    assert bias > 0.004
    assert abs((actual - (table["sample_lower"] + table["sample_upper"]) / 2).mean()) < bias / 3


def test_the_sample_interval_holds_the_largest_calibration_error():
    sites, name = [rows(400, 300 + seed) for seed in range(30)], "calibration_error_max"
    table = run([ew.summarize(site, REQUESTS["tailored"]) for site in sites], metrics=name).table()
    actual = pl.concat(validation(site, metrics=name)["estimate"] for site in sites)
    assert actual.is_between(table["sample_lower"], table["sample_upper"]).mean() >= 0.85


def test_the_published_interval_is_the_sample_interval_of_paper():
    summary = ew.summarize(SITE, REQUESTS["table1"], min_cell=0)
    result = run(summary, method="paper", resamples=10, metrics="auroc")
    found, parts = figure(result), result.uncertainty().row(0, named=True)
    assert found["sample_upper"] - found["sample_lower"] == pytest.approx(3.92 * parts["internal_sample"], rel=0.01)
    assert parts["site_sample"] == pytest.approx(validation(SITE)["standard_error"][0], rel=0.1)
    assert found["standard_error"] == pytest.approx(np.hypot(parts["internal_sample"], parts["site_sample"]))


def test_bounds_and_subgroups_count_the_site():
    request = ew.request(INTERNAL.drop("q"), **ROLES, subgroups=["female"])
    result = run(ew.summarize(SITE, request), metrics="auroc")
    real = validation(SITE, metrics="auroc", by="female")
    assert sorted(result.table(subgroups=True)["standard_error"]) == pytest.approx(
        sorted(real["standard_error"]), rel=0.1
    )
    assert result.bounds(shifts=0).select("lower", "upper").row(0) == pytest.approx(
        real.select("lower", "upper").row(0), abs=0.003
    )


class TestTheSitesSize:
    @pytest.mark.parametrize("weights", [SURVEY, 10.0 - 9 * SITE["y"]], ids=["survey", "case-control"])
    def test_survey_weights_widen_the_interval_as_in_a_validation(self, weights, tmp_path):
        site = SITE.with_columns(w=weights)
        ew.summarize(site, REQUESTS["tailored"], weights="w", min_cell=0).save(tmp_path / "site.json")
        found, real = run(tmp_path / "site.json").table(), validation(site, weights="w")
        assert np.allclose(found["standard_error"], real["standard_error"], rtol=0.3)
        assert found["standard_error"][0] == pytest.approx(real["standard_error"][0], rel=0.12)

    def test_the_summary_carries_kishs_effective_sizes(self):
        request = replace(REQUESTS["table1"], subgroups=(Flag("female"),))
        site = SITE.with_columns(SURVEY)
        summary = ew.summarize(site, request, weights="w", min_cell=0)
        kish = (pl.col("w").sum() ** 2 / (pl.col("w") ** 2).sum()).round()
        for found, people in ((summary, site), (summary.subgroups[0], site.filter("female"))):
            expected = [part.select(kish).item() for part in (people, people.filter(y=1), people.filter(y=0))]
            assert found.effective_size == EffectiveSize(*expected)
        assert f"effective size {summary.effective_size.all}" in repr(summary)
        assert ew.summarize(SITE, request).effective_size is None

    def test_a_small_class_has_no_effective_size_of_its_own(self):
        site = pl.concat([SITE.filter(y=0), SITE.filter(y=1)[:4]]).with_columns(w=2)
        effective = ew.summarize(site, REQUESTS["table1"], weights="w").effective_size
        assert (effective.all, effective.cases, effective.non_cases) == (len(site), None, None)

    def test_an_unknown_size_is_said_and_taken_as_small(self):
        summary = ew.summarize(SITE, REQUESTS["tailored"])
        unknown, small = (run(replace(summary, size=size)) for size in (None, round(50 / SITE["y"].mean())))
        assert (figure(unknown)["verdict"], "no_size" in codes(unknown)) == ("caution", True)
        assert np.allclose(unknown.table()["standard_error"], small.table()["standard_error"], rtol=0.01)

    @pytest.mark.parametrize("cases", [6, 40, 150])
    def test_few_cases_get_the_finding_of_a_validation(self, cases):
        site = pl.concat([SITE.filter(y=0), SITE.filter(y=1)[:cases]])
        results = run(ew.summarize(site, REQUESTS["table1"])), ew.evaluate(site, **ROLES)
        found, real = ({(f.code, f.severity) for f in each.findings if "test_set" in f.code} for each in results)
        assert found == real
        assert len(found) == (cases < 100)

    def test_a_hidden_number_of_cases_is_not_guessed(self):
        site = pl.concat([SITE.filter(y=0), SITE.filter(y=1)[:6]])
        assert "has fewer than 12 cases" in repr(run(ew.summarize(site, REQUESTS["table1"])))

    def test_a_site_without_cases_may_still_have_some(self):
        found = figure(
            run(ew.summarize(SITE.filter(y=0), REQUESTS["table1"], min_cell=0), metrics="observed_risk"),
            "observed_risk",
        )
        assert found["upper"] == pytest.approx(3.84 / len(SITE.filter(y=0)), rel=0.01)


class TestSeveralModelsAndSites:
    """`a` and `b` each leave out one of two equally strong features, and `weak` leaves out the strongest."""

    MODELS = ("a", "b", "weak")

    @staticmethod
    def patients(size, seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(size, 3))
        effects = {"y": [1, 0.5, 0.5], "a": [1, 0.5, 0], "b": [1, 0, 0.5], "weak": [0, 0.5, 0.5]}
        columns = {name: expit(x @ effect - 2) for name, effect in effects.items()}
        return pl.DataFrame(x, ["x1", "x2", "x3"]).with_columns(**columns | {"y": rng.random(size) < columns["y"]})

    @pytest.fixture(scope="class")
    @classmethod
    def sites(cls):
        return {f"site {seed}": cls.patients(700, seed) for seed in range(1, 21)}

    @pytest.fixture(scope="class")
    @classmethod
    def result(cls, sites):
        internal = cls.patients(5000, 0)
        request = ew.request(internal, outcome="y", predictions=cls.MODELS)
        summaries = {name: ew.summarize(site, request) for name, site in sites.items()}
        return run(summaries, internal, predictions=cls.MODELS, metrics="auroc")

    def test_paired_errors_are_those_of_a_real_comparison(self, result, sites):
        found = result.differences().filter(metric="auroc", model="a", versus="b")
        real = [
            ew.compare(site, outcome="y", predictions=["a", "b"], metrics="auroc").table()["standard_error"].item()
            for site in sites.values()
        ]
        assert (found["standard_error"] / pl.Series(real)).median() == pytest.approx(1, abs=0.08)
        assert (found["p_value"] < 0.05).sum() <= 3

    def test_ranking_says_which_models_the_data_cannot_tell_apart(self, result):
        assert dict(result.ranking().select("model", "tied_with").rows()) == {"a": "b", "b": "a", "weak": None}

    def test_the_mean_over_sites_has_the_error_of_their_covariance(self, result):
        found = result.ranking().filter(model="a").row(0, named=True)
        assert found["upper"] - found["lower"] == pytest.approx(
            3.92 * result.covariance("auroc", "a").mean() ** 0.5, rel=0.01
        )

    def test_samples_of_one_population_pool_as_their_validations_do(self, result, sites):
        everyone = pl.concat(site.with_columns(site=pl.lit(name)) for name, site in sites.items())
        real = ew.pool(ew.evaluate(everyone, outcome="y", predictions="a", by="site", metrics="auroc")).table()
        found = ew.pool(result).table().filter(model="a", metric="auroc")
        assert found["tau"].item() == pytest.approx(real["tau"].item(), abs=0.01)
        assert np.allclose(found["lower", "upper"].to_numpy(), real["lower", "upper"].to_numpy(), atol=0.002)


def test_average_precision_allows_for_the_order_of_patients_above_all_the_internal_rows():
    """They are the site's first 100, whom the weights make tie. Their few cases come early, and count for much."""
    rng = np.random.default_rng(0)

    def patients(size):
        risk = expit(-5.5 + 0.8 * (x := rng.normal(size=size)))
        return pl.DataFrame({"x": x, "p": risk, "y": rng.random(size) < risk})

    internal = patients(2000)
    internal = internal.filter(pl.col("x") < 3.1)
    request, held = ew.request(internal, **ROLES), 0
    sites = [patients(100_000) for _ in range(12)]
    table = run(
        [ew.summarize(site, request, site=str(at)) for at, site in enumerate(sites)],
        internal,
        metrics="average_precision",
    ).table()
    for site, row in zip(sites, table.iter_rows(named=True), strict=True):
        truth = ew.evaluate(site, **ROLES, metrics="average_precision").table()["estimate"][0]
        held += row["sample_lower"] <= truth <= row["sample_upper"]
    assert held >= 10
