"""The tools' own exports. Three of them describe the same 1,800 patients, so each is an outside answer for the rest."""

import shutil
import zipfile

import numpy as np
import polars as pl
import pytest
from pytest import approx

from elsewhere.errors import FileError, UsageError
from elsewhere.published.ohdsi.read import is_export, read_export
from tests.published.ohdsi.exports import ends, figures, read

CHARLSON_SD = 0.6533777384758395 * np.sqrt(1800 / 1799)  # PatientLevelPrediction's, which divides by n.


@pytest.fixture
def formats(shared):
    return shared / "formats"


def test_prediction_results(formats):
    summary = read(formats / "plp_results", performance=1)
    assert (summary.size, summary.outcome_rate.low, summary.printed.absent) == (1800, 355 / 1800, ())
    assert ends(summary, 4285898212, "cases") == (15 / 355, 15 / 355)
    assert ends(summary, 4285898212, "non_cases") == (13 / 1445, 13 / 1445)
    assert ends(summary, 1901, "cases", "mean") == approx((339 / 355,) * 2)
    assert ends(summary, 1901, "cases", "sd") == approx((0.6352971429413161 * np.sqrt(355 / 354),) * 2)
    assert figures(summary)["id"].n_unique() == 10
    with pytest.raises(UsageError, match=r"more than one performance: 1 \(outcome 3\), 2"):
        read_export(formats / "plp_results")


def test_feature_extraction_counts(formats):
    summary = read(formats / "feature_extraction" / "binaryCovariateData.zip", cohort=1)
    assert (summary.size, summary.outcome_rate) == (1844, None)
    assert ends(summary, 30753102) == (184 / 1844, 184 / 1844)
    assert figures(summary, 30753102)["label"].item().endswith("Esophagitis")
    (absent,) = summary.printed.absent
    assert absent.high == approx(1 / 2694, rel=0.01)


def test_the_charlson_sd_is_taken_over_everyone(formats):
    path = formats / "feature_extraction" / "continuousCovariateData.zip"
    summary = read(path, cohort=1, cases=3)
    assert (summary.size, summary.outcome_rate.low) == (1844, 479 / 1844)
    assert ends(summary, 1901, "all", "mean") == approx((0.6135, 0.6145))
    low, high = ends(summary, 1901, "all", "sd")
    assert 0.652 < low < CHARLSON_SD < high < 0.654
    assert ends(summary, 1901, "cases", "mean") == approx((0.815, 0.825))
    with pytest.raises(UsageError, match=r"1 \(1,844 people\), 2 \(850 people\), 3 \(479 people\), 4"):
        read_export(path)


def test_characterization_with_hidden_counts(formats):
    summary = read(formats / "characterization_censored")
    assert (summary.site, summary.size, summary.outcome_rate.low) == ("388020256", 1800, 355 / 1800)
    assert ends(summary, 2003006, "cases") == (1 / 355, 4 / 355)  # PatientLevelPrediction shows 4.
    assert figures(summary, 2003006, "cases")["hidden"].item()
    assert ends(summary, 8003) == (660 / 1800, 660 / 1800)
    assert ends(summary, 1002, "cases", "sd") == approx((3.274612,) * 2)
    assert figures(summary, 9201923).select("measure", "at", "high").row(0) == ("quantile", approx(1 - 4 / 1800), 0)
    assert {(absent.among, absent.high) for absent in summary.printed.absent} == {("all", 0.01), ("cases", 0.01)}
    assert not {"1009", "1010"} & set(figures(summary)["id"])
    assert "after_index" in [finding.code for finding in summary.findings]


def test_characterization_never_reads_the_cases_later_course(formats):
    summary = read(formats / "characterization", cohort=2)
    assert set(figures(summary)["id"]) == {"8507001", "8532001", "1002"}
    assert ends(summary, 8507001, "cases") == (17 / 35, 17 / 35)
    assert (summary.size, set(figures(summary)["people"]), summary.findings[0].code) == (None, {35}, "cases_only")


def test_cohort_diagnostics(formats):
    folder = formats / "cohort_diagnostics"
    summary = read(folder)
    assert (summary.site, summary.size, summary.outcome_rate) == ("Eunomia", 395, None)
    assert ends(summary, 1958006) == (1 / 395, 4 / 395)
    assert ends(summary, 1002, "all", "mean") == approx((38.5291139240506,) * 2)
    # 147 people have a Charlson score, and their sum is 169: 125 have 1 and 22 have 2.
    assert ends(summary, 1901, "all", "sd") == approx((np.std([1] * 125 + [2] * 22 + [0] * 248, ddof=1),) * 2)
    assert figures(summary, 1002, measure="share").is_empty()
    values = pl.read_csv(folder / "temporal_covariate_value.csv")
    for time, standard in ((1, 209), (2, 210), (4, 212)):
        own = values.filter(pl.col("covariate_id") % 1000 == 204, pl.col("sum_value") > 0, time_id=time)
        for covariate, count in own.select("covariate_id", "sum_value").iter_rows():
            assert ends(summary, covariate - 204 + standard) == (count / 395, count / 395)
    assert "day -365 through 0 days" in figures(summary, 80180210)["label"].item()


def test_a_window_of_cohort_diagnostics(formats):
    folder = formats / "cohort_diagnostics"
    values = pl.read_csv(folder / "temporal_covariate_value.csv").filter(pl.col("time_id").is_in([-1, 5]))
    expected = set(values["covariate_id"].cast(str)) - {"1009", "1010"}
    assert (
        set(figures(read(folder, window=5))["id"]) == set(figures(read(folder, window="-365 to -31"))["id"]) == expected
    )
    for later in (8, 9, 10):
        with pytest.raises(UsageError, match="looks past the index"):
            read(folder, window=later)


@pytest.mark.parametrize(
    ("name", "select"),
    [("plp_results", {"performance": 2}), ("characterization_censored", {}), ("cohort_diagnostics", {})],
)
def test_a_folder_a_zip_and_any_one_file_give_the_same(formats, tmp_path, name, select):
    expected = read(formats / name, **select).printed
    archive = shutil.make_archive(tmp_path / name, "zip", formats, name)
    for path in (archive, *(formats / name).iterdir()):
        assert is_export(path)
        assert read(path, **select).printed == expected


def test_the_size_follows_from_the_means_when_the_rds_is_lost(formats, tmp_path):
    with (
        zipfile.ZipFile(formats / "feature_extraction" / "binaryCovariateData.zip") as whole,
        zipfile.ZipFile(tmp_path / "part.zip", "w") as part,
    ):
        for name in whole.namelist():
            part.writestr(name, b"X\n" if name.endswith(".rds") else whole.read(name))
    assert read(tmp_path / "part.zip", cohort=3).size == 479


def test_other_files_are_no_exports(formats):
    assert not any(map(is_export, [*(formats / "journal").iterdir(), formats / "maicplus_aggregate.csv"]))
    with pytest.raises(FileError, match="holds no covariate summary"):
        read_export(formats / "plp_model_lasso")
