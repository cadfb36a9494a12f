"""What an evaluation's report says first, its plan for a validation, and the same tables on the command line."""

import json

import numpy as np
import polars as pl
import pytest

import elsewhere as ew
from elsewhere.cli.main import main
from tests.report.pages import Page, patients

ROLES = {"outcome": "y", "predictions": "p"}


def opening(rows, folder, **options):
    return Page(ew.evaluate(rows, **ROLES | options), folder).section("Verdict")


def test_a_sound_model_is_said_to_rank_to_be_calibrated_and_to_be_of_use(tmp_path):
    said = opening(patients(), tmp_path, thresholds=0.2)
    for words in ("ranks patients better than chance", "risks are about right", "it beats treating everyone and"):
        assert words in said
    assert "recalibration" not in said


def test_a_model_that_overpredicts_is_said_to_do_harm_and_to_need_recalibration(tmp_path):
    rows = patients(base=-3.5).with_columns(p=(4 * pl.col("p")).clip(upper_bound=0.99))
    said = opening(rows, tmp_path, thresholds=0.2)
    for words in ("risks are too high", "it does worse than treating no one", "need recalibration"):
        assert words in said


def test_the_correction_is_given_as_a_formula(tmp_path):
    result = ew.evaluate(patients().with_columns(pl.col("p") / 2), **ROLES)
    assert result.recalibration(slope=None).formula() in Page(result, tmp_path).section("Verdict")


def test_a_subgroup_whose_risks_are_off_is_named_though_the_whole_is_calibrated(tmp_path):
    rows = patients(8000).with_columns(late=pl.int_range(pl.len()) < 800)
    rows = rows.with_columns(p=pl.when("late").then(pl.col("p") / 2).otherwise("p"))
    said = opening(rows, tmp_path, by=["late", "smoker"], dictionary={"late": "Seen late"})
    assert "Its risks are off in patients with Seen late = yes." in said


def test_nothing_is_said_beyond_the_intervals_the_thresholds_and_the_metrics(tmp_path):
    noise = patients(110).with_columns(p=np.random.default_rng(3).uniform(0.2, 0.3, 110))
    said = opening(noise, tmp_path, metrics="auroc")
    assert "perhaps no better than chance" in said
    assert "no threshold was given" in said
    assert "too few to judge" in said
    assert "its risks" not in said


def test_net_benefit_that_would_give_a_small_count_is_withheld_here_too(tmp_path):
    rows = patients()
    threshold = round(rows.filter("y")["p"].sort()[4], 4)
    page = Page(ew.evaluate(rows, **ROLES, thresholds=threshold), tmp_path)
    assert "a few patients, and is withheld" in page.section("Verdict")
    assert page.row("The size of a validation", "p")[-2:] == ["withheld", "withheld"]


def test_a_points_scores_threshold_is_put_as_the_shares_that_it_flags(tmp_path):
    rows = patients().with_columns(s=pl.col("age") // 10)
    cases, others = ((rows.filter(y=is_case)["s"] >= 6).mean() for is_case in (True, False))
    said = opening(rows, tmp_path, predictions=None, points="s", thresholds=6, dictionary={"s": "Age score"})
    assert f"A score of 6 or more flags {cases:.0%} of the cases, and {others:.0%} of the non-cases." in said
    assert "Age score It ranks" in said
    assert "threshold was given" not in said


def test_the_plan_is_that_of_the_results_own_tables_for_all_rows(tmp_path):
    result = ew.evaluate(patients(), **ROLES, by="smoker", thresholds=0.2, metrics="sensitivity")
    sizes = result.sample_size().filter(pl.col("by").is_null()).select("patients", "cases")
    cells = Page(result, tmp_path).row("The size of a validation", "p")
    assert cells == [*(f"{size:,} {cases:,} cases" for size, cases in sizes.iter_rows()), "under 1%"]


@pytest.mark.parametrize(
    ("options", "table"),
    [
        ("--show sample-size --width auroc=0.05", lambda result: result.sample_size({"auroc": 0.05})),
        ("--show choices", lambda result: result.choices()),
        ("--show recalibration", lambda result: result.recalibrated()),
    ],
)
def test_the_command_shows_the_planning_tables(options, table, tmp_path, capsys):
    patients().write_parquet(path := tmp_path / "rows.parquet")
    command = ["evaluate", str(path), *f"--outcome y --prediction p --threshold 0.2 --by smoker {options}".split()]
    assert main([*command, "--format", "json"]) == 0
    expected = table(ew.evaluate(path, **ROLES, thresholds=0.2, by="smoker"))
    assert json.loads(capsys.readouterr().out)["results"] == json.loads(expected.write_json())
    assert main(command) == 0
    text = capsys.readouterr().out
    assert f"{expected.select(pl.col(pl.Float64)).drop('threshold')[-1, 0]:.4f}" in text


@pytest.mark.parametrize(
    ("options", "remedy"),
    [("--show choices", "--threshold 0.1"), ("--width auroc=0.1", "--show sample-size"), ("--feature age", "--report")],
)
def test_an_option_that_lacks_another_names_it(options, remedy, tmp_path, capsys):
    patients(300).write_csv(path := tmp_path / "rows.csv")
    assert main(["evaluate", str(path), "--outcome", "y", "--prediction", "p", *options.split()]) == 2
    assert remedy in capsys.readouterr().err
