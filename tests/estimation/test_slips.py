"""A slip that makes a figure wrong takes away the verdict `ok`, and a sound site keeps it."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import elsewhere as ew
from tests.simulated import FEATURES, codes, figure, rows, truth

ROW = pl.int_range(pl.len())


def patients(size, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    age, crp = rng.normal(60 + 5 * shift, 13, size).round(), rng.lognormal(2 + 0.15 * shift, 0.6, size).round(1)
    male, smoker, unused = rng.random(size) < 0.5, rng.random(size) < 0.2 + 0.08 * shift, rng.random(size) < 0.2
    grade, ward = rng.integers(1, 10, size), rng.choice(["medical", "surgical"], size)
    log_odds = (
        -4 + 0.04 * (age - 60) + 0.05 * crp + 0.5 * male + 0.6 * smoker + 0.15 * grade + 0.5 * (ward == "medical")
    )
    flags = {"male": male.astype(int), "smoker": smoker.astype(int), "unused": unused.astype(int)}
    y = (rng.random(size) < expit(log_odds)).astype(int)
    return pl.DataFrame({"y": y, "p": expit(log_odds), "age": age, "crp": crp, "grade": grade, "ward": ward, **flags})


INTERNAL, SITE = patients(10_000, 0), patients(20_000, 1)
COLUMNS = INTERNAL.drop("y", "p").columns
REQUESTS = {
    design: ew.request(INTERNAL, outcome="y", predictions="p", features=COLUMNS, design=design)
    for design in ("tailored", "table1")
}
DESIGNS = pytest.mark.parametrize("design", REQUESTS)


def run(site, asked, internal=INTERNAL):
    return ew.estimate(internal, ew.summarize(site, asked), outcome="y", predictions="p", metrics="auroc")


def cautions(result, code):
    return " ".join(finding.message for finding in result.findings if finding.code == code)


@DESIGNS
@pytest.mark.parametrize(
    ("column", "entry", "code"),
    [
        ("smoker", 1 - pl.col("smoker"), "reversed_column"),
        ("male", 1 - pl.col("male"), "reversed_column"),
        ("grade", 10 - pl.col("grade"), "reversed_column"),
        ("ward", pl.col("ward").replace({"medical": "surgical", "surgical": "medical"}), "reversed_column"),
        ("smoker", pl.lit(0), "unfilled_column"),
        ("ward", pl.lit("medical"), "unfilled_column"),
        ("crp", pl.col("crp") * 1.6, "other_unit"),
        ("crp", pl.col("crp") / 2, "other_unit"),
        ("grade", pl.when(ROW % 250 == 0).then(-1).otherwise("grade"), "stray_values"),
    ],
    ids=str,
)
def test_a_column_coded_otherwise_is_named(design, column, entry, code):
    assert column in cautions(run(SITE.with_columns(entry.alias(column)), REQUESTS[design]), code)


@pytest.mark.parametrize(("entry", "code"), [(pl.lit(5), "unfilled_column"), (pl.lit(None, pl.Int64), "score_alone")])
def test_a_number_that_was_never_filled(entry, code):
    assert "grade" in cautions(run(SITE.with_columns(grade=entry), REQUESTS["tailored"]), code)


def test_a_slip_in_a_column_that_the_model_does_not_use_is_passed_over():
    assert figure(run(SITE.with_columns(unused=1 - pl.col("unused")), REQUESTS["table1"]))["verdict"] == "ok"


@DESIGNS
def test_sound_sites_of_any_size_and_mix_are_ok(design):
    sites = [(size, shift) for size in (2500, 30_000) for shift in (-1, -0.5, 0, 0.5, 1)]
    summaries = [ew.summarize(patients(size, at, shift), REQUESTS[design]) for at, (size, shift) in enumerate(sites, 1)]
    result = ew.estimate(INTERNAL, summaries, outcome="y", predictions="p", metrics="auroc")
    assert set(result.table()["verdict"]) == {"ok"}, result.findings


def test_a_site_that_sees_only_the_old_is_not_taken_for_another_unit():
    assert "other_unit" not in codes(run(SITE.filter(pl.col("age") >= 70), REQUESTS["tailored"]))


def test_the_tail_of_an_older_site_is_no_code_for_missing():
    internal, site = INTERNAL.filter(pl.col("age") <= 95), patients(60_000, 2).filter(pl.col("age") >= 50)
    asked = ew.request(internal, outcome="y", predictions="p")
    beyond = [s for s in ew.summarize(site, asked).statistics if str(s.term).startswith("age >= 9")]
    assert max(statistic.low for statistic in beyond) > 0.001
    assert "stray_values" not in codes(run(site, asked, internal))


def test_a_slip_carries_through_to_the_subgroups():
    asked = ew.request(INTERNAL, outcome="y", predictions="p", subgroups=["male"])
    result = run(SITE.with_columns(male=1 - pl.col("male")), asked)
    assert set(result.table(subgroups=True)["verdict"]) == {"caution"}


@pytest.mark.parametrize("absent", ["age", "smoker", "male"])
def test_a_feature_of_the_model_that_the_internal_rows_lack(absent):
    internal = INTERNAL.drop(absent)
    assert "poor_copy" in codes(run(SITE, ew.request(internal, outcome="y", predictions="p"), internal))


def retrained(table):
    return table.with_columns(
        p=1 / (1 + (1 / pl.col("p") - 1) * (0.02 * (pl.col("age") - 60) - 0.4 * pl.col("male")).exp())
    )


def test_a_summary_that_answers_an_earlier_model_of_the_same_name():
    assert "other_model" in codes(run(SITE, REQUESTS["tailored"], retrained(INTERNAL)))
    assert "other_model" not in codes(run(SITE, REQUESTS["tailored"], patients(3000, 7)))


@pytest.mark.parametrize("shift", [0, 1])
def test_a_site_that_ran_another_model_of_the_same_name(shift):
    asked, site = ew.request(INTERNAL, outcome="y", predictions="p", site_runs_model=True), patients(20_000, 1, shift)
    assert "other_model" in codes(run(retrained(site), asked))
    assert figure(run(site, asked))["verdict"] == "ok"


class TestStatisticsThatAreNotSplit:
    def run(self, site, internal):
        asked = ew.request(internal, outcome="y", features=FEATURES, design="table1", by_outcome=False)
        return run(site, asked, internal)

    def test_a_small_change_in_the_auroc_is_not_made(self):
        internal, site = rows(8000), rows(8000, seed=1, shift=0.5).filter(pl.col("lab").abs() < 2.2)
        result = self.run(site, internal)
        assert figure(result)["estimate"] == pytest.approx(figure(result)["internal"], abs=1e-4)
        assert result.balance()["difference_after"].abs().max() < 0.02

    def test_a_far_narrower_mix_of_patients_still_lowers_it(self):
        site = rows(80_000, seed=1).filter(pl.col("lab").abs() < 0.5, (pl.col("age") - 58).abs() < 7)
        found = figure(self.run(site, rows(40_000)))
        assert abs(found["estimate"] - truth(site)["auroc"]) < (found["internal"] - truth(site)["auroc"]) / 2
