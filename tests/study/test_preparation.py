from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from elsewhere import Cohort, ElsewhereError
from elsewhere.findings.catalogue import discreet
from elsewhere.study.experiments import plan_tasks
from elsewhere.study.preparation import prepare
from elsewhere.study.settings import read_settings

EXAMPLES = Path(__file__).parents[2] / "examples"
FEATURES = ("age", "diabetes", "female", "noise", "ward")


def study_of(data=None, **settings):
    return prepare(read_settings(data, settings))


def test_the_default_is_the_papers_400_configurations():
    study = study_of()
    main = [task for task in plan_tasks(study) if task.experiment == "main"]
    assert len(main) * (len(study.sources) - 1) == 400
    assert study.sample_pair == ("Clinformatics-like", "CCAE-like")
    assert study_of(scale=1).sources["EHR-like"].size == 3_309_284
    assert study_of(scale=0.1).sample_sizes[::8] == (1000, 250_000)


def test_a_table_needs_no_settings(table):
    study = study_of(table)
    assert list(study.sources) == ["north", "south", "west"]
    assert study.feature_sets == {"large": FEATURES, "small": ("age", "female")}
    assert study.models == ("lr_small", "lr_large", "xgboost")


def test_no_model_learns_from_a_role_prediction_identifier_date_or_other_outcome(table):
    wider = table.with_columns(
        part="role",
        fold=pl.col("patient_id") % 5,
        colleague=pl.col("p_old") * 1.1,
        admitted=date(2020, 1, 1),
        stroke=pl.col("y"),
        MRN=pl.col("patient_id") // 2,
    )
    study = study_of(wider, outcomes=["y", "stroke"])
    assert study.feature_sets["large"] == FEATURES
    notes = " ".join(finding.message for finding in study.findings if finding.code == "left_out")
    assert all(name in notes for name in ("part", "fold", "colleague", "admitted", "MRN", "p_old"))


def test_rows_with_no_outcome_or_site_are_left_out_in_the_open(table):
    row = pl.col("patient_id")
    gappy = table.with_columns(y=pl.when(row >= 10).then("y"), site=pl.when(row < 11_195).then("site"))
    study = study_of(gappy)
    assert [source.size for source in study.sources.values()] == [7190, 2400, 1595]
    assert {"no_outcome", "no_site"} <= {finding.code for finding in study.findings}


def test_scale_samples_each_source_but_leaves_small_ones_whole(table):
    assert [source.size for source in study_of(table, scale=0.5).sources.values()] == [3600, 2000, 1600]


def test_the_fingerprint_follows_the_values_and_not_their_spelling(table, tmp_path):
    def fingerprints(data, **settings):
        return [source.fingerprint for source in study_of(data, **settings).sources.values()]

    respelled = table.with_columns(
        y=pl.col("y").replace_strict({0: "Lived", 1: "Died"}),
        site=pl.when(pl.col("noise")).then(pl.col("site").str.to_uppercase()).otherwise("site"),
    )
    respelled.write_csv(tmp_path / "rows.csv", separator=";")
    assert fingerprints(tmp_path / "rows.csv", event="Died") == fingerprints(table)
    for column, value in (("age", 99), ("ward", "other"), ("y", 1 - pl.col("y"))):
        new = value if isinstance(value, pl.Expr) else pl.lit(value)
        changed = table.with_columns(pl.when(pl.col("patient_id") == 0).then(new).otherwise(column).alias(column))
        assert np.equal(fingerprints(changed), fingerprints(table)).tolist() == [False, True, True]


def test_a_study_file_names_sources_beside_itself(table, tmp_path):
    for name in ("north", "south"):
        table.filter(site=name).drop("site").write_csv(tmp_path / f"{name}.csv")
    text = "version = 1\nseed = 4\nexclude = 'noise'\n[sources]\nn = 'north.csv'\ns = 'south.csv'\n"
    (tmp_path / "study.toml").write_text(f"{text}[features]\nmedium = ['Age', 'ward']\n", encoding="utf-8-sig")
    study = study_of(tmp_path / "study.toml", seed=5)
    assert (list(study.sources), study.seed) == (["n", "s"], 5)
    assert study.features_of("xgboost") == ("age", "ward")
    assert "noise" not in study.feature_sets["large"]


def test_the_example_study_files_are_read():
    assert study_of(EXAMPLES / "benchmark.toml").outcomes == ("insomnia",)
    assert list(read_settings(EXAMPLES / "benchmark-own.toml", {}).sources) == ["hospital", "retirees"]


def test_extracts_share_their_covariates_and_get_the_papers_feature_sets(tmp_path):
    common = ["8532001", "10003", "55765", "77210"]
    for source, covariates in (("a", [*common, "88410"]), ("b", common)):
        for outcome in ("bleed", "fall"):
            (folder := tmp_path / source / outcome).mkdir(parents=True)
            pl.DataFrame({"row": range(20), "y": [0, 1] * 10}).write_parquet(folder / "cohort.parquet")
            lines = {"row": range(len(covariates)), "feature": covariates, "value": 1.0}
            pl.DataFrame(lines).write_parquet(folder / "features.parquet")
            pl.DataFrame({"feature": covariates, "name": covariates}).write_parquet(folder / "covariates.parquet")
    study = study_of({name: tmp_path / name for name in "ab"})
    assert study.outcomes == ("bleed", "fall")
    assert {size: len(names) for size, names in study.feature_sets.items()} == {"small": 2, "medium": 3, "large": 5}
    assert not study.sources["b"].cohort("fall").numbers("88410").any()


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (None, {"scale": 0}, "'scale' cannot be 0"),
        (None, {"scale": float("nan")}, "'scale' cannot be nan"),
        (None, {"sacle": 1}, "Did you mean 'scale'"),
        (None, {"models": ["forest"]}, "lr_small"),
        (None, {"methods": []}, "'methods'"),
        (None, {"outcomes": "seizures"}, "Did you mean 'seizure'"),
        (None, {"site": "site"}, "for your own data"),
        (lambda t: t.rename({"site": "place"}), {}, "--site"),
        (lambda t: t.rename({"y": "died"}), {}, "--outcome"),
        (lambda t: t, {"site": "patient_id"}, "limit is 100"),
        (lambda t: t.filter(site="west"), {}, "fewer than two"),
        (lambda t: t, {"internal": "nort"}, "Did you mean 'north'"),
        (lambda t: t, {"exclude": "nose"}, "Did you mean 'noise'"),
        (lambda t: t, {"features": {"small": ["y"]}}, "is an outcome"),
        (lambda t: t, {"models": "lr_medium"}, "no feature set"),
        (lambda t: t.select("site", "y", "p_old"), {}, "no column that can be a feature"),
        (lambda t: {"a": t, "b": t.with_columns(age="ward")}, {}, "numeric in a and categorical in b"),
        (lambda t: {"a": t, "b": t}, {"site": "site"}, "not both"),
        (lambda t: dict.fromkeys("ab", Cohort(t, outcome="y", weights="age")), {}, "survey weights"),
    ],
)
def test_bad_settings_are_named(table, change, settings, message):
    with pytest.raises(ElsewhereError, match=message):
        study_of(change and change(table), **settings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scale = ", "not valid TOML"),
        ("", "no settings"),
        ("version = 2", "of version 2"),
        ("table = 'absent.csv'", "absent.csv"),
        ("[sources]\na = 'a.csv'\nscale = 1", "go above"),
    ],
)
def test_bad_study_files_are_named(tmp_path, text, message):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(ElsewhereError, match=message):
        study_of(tmp_path / "study.toml")


def test_a_report_does_not_show_how_few_rows_were_left_out(table):
    row = pl.int_range(pl.len())
    study = study_of(
        table.with_columns(y=pl.when(row >= 7).then("y"), site=pl.when(~row.is_between(7, 9)).then("site"))
    )
    found = [finding for finding in study.findings if finding.code in ("no_outcome", "no_site")]
    assert [discreet(finding, 10).message for finding in found] == [
        "Fewer than 10 rows of the data have no 'y', and are left out for it.",
        "Fewer than 10 rows have no 'site', and are left out.",
    ]
    assert [discreet(finding, 3).message[:6] for finding in found] == ["7 rows", "3 rows"]
