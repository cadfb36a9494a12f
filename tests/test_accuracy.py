"""`make accuracy`, on a tiny folder of simulated studies."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import elsewhere as ew
from benchmarks.accuracy import advice, refitting, tables
from benchmarks.accuracy.__main__ import main
from benchmarks.accuracy.arms import arm_named
from benchmarks.accuracy.scoring import score, trials
from benchmarks.accuracy.simulated import HORIZON, SITE, patients
from benchmarks.accuracy.studies import read_studies
from benchmarks.generators import frame
from elsewhere import constants

PLANS = {"heart": {"important_features": ["x0", "x1", "x2"]}, "kidney": {"horizon": HORIZON}}


def placed(test, **sites):
    parts = [test.with_columns(site=pl.lit("here"), role=pl.lit("test"))]
    return pl.concat(parts + [rows.with_columns(site=pl.lit(n), role=pl.lit("external")) for n, rows in sites.items()])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("studies"), np.random.default_rng(0)
    here, north, south = (frame(1200, 3, dense=True, rate=0.25, shift=2 * at, seed=at, models=2) for at in range(3))
    heart = placed(here, north=north, south=south).rename({"p": "p_first", "p1": "p_second"})
    heart.write_parquet(folder / "heart.parquet")
    kidney = placed(patients(1200, rng), east=patients(800, rng, **SITE))
    kidney.rename({"p": "p_first", "years": "time", "status": "event"}).write_parquet(folder / "kidney.parquet")
    (folder / "studies.json").write_text(json.dumps(PLANS))
    return folder


def run(folder, out, *arguments):
    assert main([str(folder), "--out", str(out), "--draws", "0", *arguments]) == 0
    return pl.read_csv(out, infer_schema_length=None)


def test_a_folder_is_scored_against_its_sites_rows(folder, tmp_path, capsys):
    scores = run(folder, tmp_path / "out.csv", "--arms", "internal,tailored", "--draws", "3")
    south = pl.read_parquet(folder / "heart.parquet").filter(site="south")
    lines = scores.filter(metric="auroc", model="p_first", arm="tailored")
    assert lines.filter(site="south")["truth"].item() == pytest.approx(roc_auc_score(south["y"], south["p_first"]))
    assert lines.filter(site="south, draw 1")["population"].item() == lines.filter(site="south")["truth"].item()
    assert set(scores["outcome"]) == {"binary", "censored"}
    assert len(scores.filter(metric="auroc_difference").drop_nulls("estimate")) == 6
    errors = dict(tables.against_rows(scores.filter(metric="auroc"), ["arm"])["arm", "in_se"].rows())
    assert errors["tailored"] < 0.3 < 1 < errors["internal"]
    assert re.search(r"own rows:\n.*in_se(?s:.*)censored +auroc +tailored(?s:.*)drawn:", capsys.readouterr().out)


def test_errors_and_coverage_are_as_worked_out_by_hand():
    """Of three sites, one is held by its intervals, one is missed, and one is refused."""
    scores = pl.DataFrame(
        {
            "estimate": [0.71, 0.76, None],
            "sample_lower": [0.69, 0.75, None],
            "sample_upper": [0.73, 0.77, None],
            "lower": [0.65, 0.72, None],
            "upper": [0.77, 0.80, None],
            "verdict": ["caution", "ok", None],
        }
    ).with_columns(arm=pl.lit("one"), metric=pl.lit("auroc"), truth=0.7, internal=0.8, validation_error=0.02)
    own = tables.against_rows(scores.with_columns(population=None), ["arm"]).drop("arm", "error_p95")
    assert own.row(0) == pytest.approx((3, 2 / 3, 0.17 / 3, 8.5 / 3, 0.5, 0.015, 1, 1, 1))
    drawn = scores.with_columns(population=0.75, validation_lower=0.66, validation_upper=0.74)
    found = tables.against_populations(drawn, ["arm"]).select("coverage", "validation_coverage", "width")
    assert found.row(0) == pytest.approx((1, 0, 1.25))
    assert refitting.loss(scores) == pytest.approx((0.006 / 1.5 + 0.0805 / 1.5 + 0.1) / 3 / 0.02)


def test_a_site_is_estimated_from_its_miscoded_rows_and_judged_on_its_true_ones(folder):
    heart = next(read_studies(folder))
    scores = score(next(trials([heart], [arm_named("miscoded")]))).filter(metric="auroc")
    assert scores["truth"].n_unique() == 1
    assert scores["estimate"].n_unique() > 5


@pytest.mark.parametrize("arm", ["points", "boosted_given", "paper:500"])
def test_other_arms_answer(folder, arm):
    scores = score(next(trials(read_studies(folder), [arm_named(arm)]))).filter(metric="auroc")
    assert (scores["estimate"] - scores["truth"]).abs().max() < 0.05


def test_another_tools_estimates_are_scored(folder, tmp_path):
    folder = shutil.copytree(folder, tmp_path / "copy")
    (folder / "reference.csv").write_text(
        "study,model,site,status,auroc,auroc_lower,auroc_upper,brier,mean_prediction,observed_risk\n"
        "heart,p_first,north,Success,0.7,0.6,0.8,0.15,0.2,0.25\nheart,p_first,south,Failure,NA,NA,NA,NA,NA,NA\n"
    )
    answered = run(folder, tmp_path / "out.csv", "--arms", "reference").drop_nulls("estimate")
    expected = {"auroc": 0.7, "calibration_in_the_large": 0.8, "brier": 0.15, "scaled_brier": 0.0625}
    assert dict(answered["metric", "estimate"].rows()) == pytest.approx(expected)


def test_a_constant_is_overridden_for_one_run(folder, tmp_path):
    usual = constants.SPLIT_FLOOR
    runs = (run(folder, tmp_path / "out.csv", "--arms", "table1", *more) for more in ([], ["--set", "SPLIT_FLOOR=9"]))
    narrow, wide = ((each["sample_upper"] - each["sample_lower"]).mean() for each in runs)
    assert wide > 1.5 * narrow
    assert usual == constants.SPLIT_FLOOR


def test_a_refit_mends_a_bad_constant_on_studies_that_it_has_not_seen(folder, capsys):
    arguments = ["--arms", "table1", "--draws", "0", "--set", "INTERNAL_INFLATION=400", "--refit", "INTERNAL_INFLATION"]
    assert main([str(folder), *arguments]) == 0
    printed = capsys.readouterr().out
    now, refitted = map(float, re.search(r"loss is ([\d.]+) now and ([\d.]+)", printed).groups())
    assert refitted < 0.7 * now
    assert "--set INTERNAL_INFLATION=50" in printed


def test_the_study_that_is_left_out_has_no_say_in_its_constants(folder, monkeypatch):
    """Each study's loss is least at its own value, so each must be given the other's."""
    best = {"heart": 3.0, "kidney": 0.75}
    monkeypatch.setattr(constants, "INTERNAL_INFLATION", 1.5)
    monkeypatch.setattr(refitting, "score", lambda trial: trial.truth.with_columns(used=constants.INTERNAL_INFLATION))
    monkeypatch.setattr(refitting, "loss", lambda scores: 1 + abs(scores["used"][0] - best[scores["study"][0]]))
    found = refitting.refit(list(trials(read_studies(folder), [arm_named("internal")])), ["INTERNAL_INFLATION"])
    assert dict(found.scores["study", "used"].rows()) == {"heart": 0.75, "kidney": 3.0}


def test_no_fitted_constant_acts_on_requests_or_summaries():
    """A refit makes those only once."""
    source, fitted = Path(ew.__file__).parent, refitting.fitted_constants(["all"])
    text = "".join(
        path.read_text("utf-8") for part in ("requests", "summaries") for path in (source / part).rglob("*.py")
    )
    assert {"SOFTNESS", "PAIRS_LEFT"} <= set(fitted)
    assert [name for name in fitted if f"constants.{name}" in text] == []


def test_without_a_folder_simulated_studies_are_scored(capsys):
    assert main(["--repeats", "1", "--arms", "table1_rounded:4000", "--metrics", "auroc"]) == 0
    printed = capsys.readouterr().out
    assert "(simulated)" in printed and "scarce events" in printed and "survey weights" in printed


def plan(text):
    return lambda folder: (folder / "studies.json").write_text(text if isinstance(text, str) else json.dumps(text))


def rows(change):
    return lambda folder: change(pl.read_parquet(folder / "heart.parquet")).write_parquet(folder / "heart.parquet")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "is not a folder"),
        (lambda folder: (folder / "studies.json").unlink(), "has no studies.json"),
        (plan("{'heart': {}}"), "cannot be read as JSON"),
        (plan(["heart"]), "must give each study its settings"),
        (plan({"lung": {}}), "lung.parquet does not exist"),
        (plan({"heart": {"external_site": ["north"]}}), "Did you mean 'external_sites'"),
        (plan({"kidney": {}}), "needs a 'horizon'"),
        (plan({"kidney": {"horizon": "5 years"}}), "must be a number"),
        (plan({"heart": {"external_sites": ["nort"]}}), "Did you mean 'north'"),
        (plan({"heart": {"external_sites": "north"}}), "must be a list"),
        (plan({"heart": {"important_features": {"p_first": ["age"]}}}), "the feature 'age'"),
        (lambda folder: (folder / "heart.parquet").write_text("y,p\n1,0.2"), "cannot be read as Parquet"),
        (rows(lambda rows: rows.drop("role")), "no column 'role'"),
        (rows(lambda rows: rows.drop("p_first", "p_second")), "such as 'p_model'"),
        (rows(lambda rows: rows.remove(role="test")), "whose role is 'test'"),
        (rows(lambda rows: rows.with_columns(y=pl.lit("dead"))), "must hold a number"),
        (rows(lambda rows: rows.remove(site="south", y=True)), "south must have both cases"),
        (rows(lambda rows: rows.with_columns(pl.col("p_first") * 300)), "In the study 'heart'"),
    ],
)
def test_a_wrong_folder_gets_its_cause(folder, tmp_path, capsys, damage, message):
    damage(copy := shutil.copytree(folder, tmp_path / "copy"))
    assert main([str(copy)]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--arms tailord", "Did you mean 'tailored'"),
        ("--arms table1:many", "a number of internal rows"),
        ("--arms later_table1", "None of these arms suits"),
        ("--metrics auc", "Did you mean 'auroc'"),
        ("--set SOFTNES=1", "Did you mean 'SOFTNESS'"),
        ("--set SOFTNESS=nan", "takes a number"),
        ("--set STEPS=2.5", "takes a whole number"),
        ("--refit MAX_DIFFERENCE", "Unknown fitted constant"),
    ],
)
def test_a_wrong_option_gets_its_cause(folder, capsys, arguments, message):
    assert main([str(folder), *arguments.split()]) == 2
    assert message in capsys.readouterr().err


def test_advice_is_counted_as_contradicted_only_where_the_truth_differs(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(advice, "KINDS", {kind: advice.KINDS[kind] for kind in ("calibrated", "unrelated")})
    monkeypatch.setattr(advice, "SIZES", (5000,))
    monkeypatch.setattr(advice, "POPULATION", 20_000)
    assert advice.main(["--repeats", "1", "--out", str(tmp_path / "advice.csv")]) == 0
    found = pl.read_csv(tmp_path / "advice.csv").select("study", "advice", "contradicted").unique()
    assert set(found.rows()) == {("calibrated", "use", False), ("unrelated", "do not use", False)}
    sound, unrelated = advice.simulated(1)
    misled = replace(sound, sites=(replace(sound.sites[0], population=unrelated.sites[0].population),))
    assert [row["contradicted"] for row in advice.judged(next(trials([misled], [arm_named("tailored")])))] == [True] * 2
