import json
import subprocess
import sys

import polars as pl
import pytest

import elsewhere as ew
from elsewhere.cli.main import main

WITHOUT_EXTRAS = """
import sys
class Absent:
    def find_spec(name, *_):
        if name in ("sklearn", "xgboost", "distributed", "duckdb", "pandas", "pyarrow"):
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Absent)
from elsewhere.cli.main import main
sys.exit(main(sys.argv[1:]))
"""


def plain_install(*arguments, folder):
    return subprocess.run(
        [sys.executable, "-c", WITHOUT_EXTRAS, *arguments], cwd=folder, capture_output=True, text=True
    )


def test_the_demo_needs_no_extra_and_its_files_repeat_it(tmp_path, capsys):
    done = plain_install("demo", folder=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("Simulated data.")
    for advice in ("Riverside: use.", "Seaview: recalibrate.", "Hilltop: too small to judge."):
        assert advice in done.stdout

    folder = tmp_path / "elsewhere-demo"
    assert main(["demo", "--out", str(folder), "--format", "json"]) == 0
    shown = pl.DataFrame(json.loads(capsys.readouterr().out)["results"])
    gaps = shown.group_by("metric").agg((pl.col("internal", "estimate") - pl.col("true")).abs().mean())
    assert len(gaps) >= 4
    assert (gaps["estimate"] < gaps["internal"]).all()

    summary = ew.summarize(folder / "site.csv", folder / "request.json", site="Seaview")
    assert summary.statistics == ew.Summary.load(folder / "site.json").statistics
    again = ew.estimate(folder / "internal.csv", summary, outcome="y", predictions=["p_lr", "p_gbm"]).table()
    both = shown.join(again, on=["site", "model", "metric"])
    assert len(both) >= 6
    assert both["estimate"].to_list() == pytest.approx(both["estimate_right"].to_list())


def test_the_demo_tells_its_story(demo):
    summaries = [demo / name for name in ("riverside.json", "site.json", "hilltop.json")]
    result = ew.estimate(demo / "internal.csv", summaries, outcome="y", predictions=["p_lr", "p_gbm"])
    auroc = result.table().filter(metric="auroc")
    assert auroc["internal"].is_between(0.72, 0.78).all()
    assert (auroc.filter(site="Hilltop").select(pl.col("upper") - pl.col("lower")).to_series() > 0.2).all()

    ratio = result.table().filter(metric="calibration_in_the_large")
    assert ratio.filter(site="Riverside").select((pl.col("lower") < 1) & (pl.col("upper") > 1)).to_series().all()
    assert (ratio.filter(site="Seaview")["lower"] > 1.8).all()


def test_every_column_of_the_demo_has_a_label(demo):
    asked = ew.Request.load(demo / "request.json")
    assert {"y", *asked.columns} <= set(asked.dictionary.labels)
    assert set(pl.read_csv(demo / "internal.csv").columns) <= set(pl.read_csv(demo / "dictionary.csv")["column"])


@pytest.mark.parametrize("name", ["internal.csv", "dictionary.csv", "site.json"])
def test_the_demo_keeps_a_users_file_of_the_same_name(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert main(["demo", "--out", str(tmp_path)]) == 2
    assert "Name an empty folder" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_benchmark_names_the_extra_that_it_needs(tmp_path):
    done = plain_install("benchmark", "--out", ".", folder=tmp_path)
    assert done.returncode == 2
    assert "'study' extra" in done.stderr
