import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text
from polars.testing import assert_frame_equal
from sklearn.metrics import brier_score_loss, roc_auc_score

import elsewhere as ew
from elsewhere.cli.main import main
from elsewhere.study import benchmark as running
from elsewhere.study import cache
from elsewhere.study.preparation import prepare
from elsewhere.study.settings import read_settings
from elsewhere.study.training import split, train

SAMPLE = Path(__file__).parents[1] / "formats" / "samples" / "benchmark-results-1.parquet"
QUICK = {"internal": "north", "models": "lr_large", "methods": "auto_table1", "experiments": [], "jobs": 1}


@pytest.fixture(scope="module")
def finished(table, tmp_path_factory):
    out = tmp_path_factory.mktemp("benchmark")
    return ew.benchmark(table, out=out, internal="north", models=["lr_large", "xgboost"], jobs=1), out


@pytest.fixture
def calls(monkeypatch, no_figures):
    """How many models are fitted, and how many tasks run."""
    counts = {"train": 0, "run_task": 0}

    def counted(name, work):
        def wrapper(*arguments):
            counts[name] += 1
            return work(*arguments)

        return wrapper

    for name in counts:
        monkeypatch.setattr(running, name, counted(name, getattr(running, name)))
    return counts


def test_every_configuration_has_a_row_for_each_method_and_metric(finished):
    result, out = finished
    assert_frame_equal(pl.read_parquet(out / "results.parquet"), result.table())
    keys = result.results.select("internal_source", "external_source", "outcome", "model", "method", "metric")
    assert keys.n_unique() == len(keys) == 2 * 2 * 3 * 5
    assert {path.stem for path in out.glob("*.png")} == {
        "figure3_auroc", "figure4_errors", "figure5_sample_sizes", "feature_sets",
    }  # fmt: skip


def test_the_results_keep_the_format_of_the_stored_sample(finished):
    assert finished[0].results.schema == pl.read_parquet(SAMPLE).schema
    written, stored = (pl.read_parquet_metadata(path) for path in (finished[1] / "results.parquet", SAMPLE))
    assert (written["format"], written["version"]) == (stored["format"], stored["version"])


def test_internal_and_true_figures_are_those_of_the_test_rows_and_the_site(finished, table):
    study = prepare(read_settings(table, {}))
    model = train(study, "north", "y", "xgboost")
    training, test = split(study, "north", "y")
    assert not set(training.numbers("patient_id")) & set(test.numbers("patient_id"))
    rows = finished[0].results.filter(model="xgboost", external_source="south", method="paper")
    for column, cohort in (("internal", test), ("external", ew.Cohort(table.filter(site="south"), outcome="y"))):
        found, risk = dict(rows["metric", column].iter_rows()), model.predict(cohort)
        assert found["auroc"] == pytest.approx(roc_auc_score(cohort.outcome, risk))
        assert found["brier"] == pytest.approx(brier_score_loss(cohort.outcome, risk))


def test_estimates_are_nearer_the_truth_than_the_internal_figure(finished):
    errors = finished[0].errors().filter(metric="calibration_in_the_large")
    p95 = dict(errors["method", "p95"].iter_rows())
    assert max(p95["auto_table1"], p95["auto_tailored"]) < p95["internal"] / 4


def test_the_page_shows_the_skill_score_and_the_table_keeps_the_papers_score_too(finished, tmp_path):
    finished[0].report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count("Brier skill score") == 4  # The table of errors, and three figures.
    assert "Scaled Brier" not in page
    published = dict(finished[0].errors()["metric", "p95_published"].iter_rows())
    assert (published["scaled_brier"], published["scaled_brier_observed"]) == (0.07, None)


def test_the_further_experiments_cover_their_conditions(finished):
    result = finished[0]
    assert set(result.feature_sets["feature_set"]) == {"important", "all", "unrelated"}
    sampled = result.sample_sizes.select("sampled", "size", "sampling").unique()
    sizes = [("internal", 1000), ("external", 1000), ("external", 2000)]
    assert set(sampled.iter_rows()) == {(*pair, how) for pair in sizes for how in ("simple", "stratified")}


def test_percentiles_are_over_the_answered_and_over_the_shared_configurations(finished):
    rows = finished[0].results.filter(metric="auroc").with_columns(error=pl.int_range(pl.len()).over("method") * 1.0)
    unanswered = (pl.col("method") == "paper") & (pl.col("error") == 3)
    errors = replace(finished[0], results=rows.with_columns(error=pl.when(~unanswered).then("error"))).errors()
    found = errors.filter(method="auto_tailored").row(0, named=True)
    assert (found["answered"], found["shared"], found["p95_published"]) == (4, 3, 0.03)
    assert (found["p95"], found["p95_shared"]) == pytest.approx([np.quantile(range(n), 0.95) for n in (4, 3)])


def test_names_are_drawn_as_text_and_simulated_figures_say_so(finished):
    name = r"$\nosuch{$"
    renamed = {
        field: getattr(finished[0], field).with_columns(
            pl.col("^(.*_source|outcome)$").str.replace("^", name.replace("$", "$$"))
        )
        for field in ("results", "sample_sizes")
    }
    result = replace(finished[0], **renamed, feature_sets=finished[0].feature_sets.clear(), simulated=True)
    assert "Simulated" in str(result)
    for figure in result.figures().values():
        assert "Simulated" in figure.get_suptitle()
        named = [text for text in figure.findobj(Text) if name in text.get_text()]
        assert named
        assert not any(text.get_parse_math() for text in named)


def test_a_failure_is_a_row_with_its_reason(table, tmp_path):
    no_cases = table.with_columns(y=pl.when(pl.col("site") == "west").then(0).otherwise("y"))
    result = ew.benchmark(no_cases, out=tmp_path, **QUICK | {"internal": ["north", "west"]})
    rows = result.results.filter(metric="auroc")
    assert rows["error"].is_null().to_list() == rows["reason"].is_not_null().to_list() == [False, True, True, True]
    assert "fewer than 3 cases" in rows["reason"][-1]
    assert result.failures()["configurations"].sum() == 3


def test_work_is_reused_only_while_all_that_it_rests_on_is_unchanged(table, tmp_path, calls, monkeypatch):
    def work(data=table, **settings):
        calls.update(train=0, run_task=0)
        ew.benchmark(data, out=tmp_path, **QUICK | settings)
        return calls["train"], calls["run_task"]

    assert work() == (1, 1)
    assert work() == (0, 0)
    assert work(methods="paper") == (0, 1)
    assert work(table.head(-1)) == (0, 1)
    assert work(table.tail(-1)) == (1, 1)
    assert work(seed=1) == (1, 1)
    assert work(exclude="noise") == (1, 1)
    for changed, expected in ((cache.ESTIMATOR_CODE, (0, 1)), (cache.MODEL_CODE, (1, 1))):
        monkeypatch.setattr(
            running, "code_digest", lambda code, new=changed: cache.code_digest(code) + str(code == new or "")
        )
        assert work() == expected


def test_the_code_digest_follows_the_files_and_the_version(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "PACKAGE", tmp_path)
    digests = set()
    for code, version in (("a", "1"), ("b", "1"), ("b", "2")):
        (tmp_path / "code.py").write_text(code)
        monkeypatch.setattr(ew, "__version__", version)
        digests.add(cache.code_digest.__wrapped__(("code.py",)))
    assert len(digests) == 3


LIST_IMPORTS = """
import sys
def show():
    print(*(module.__file__ for name, module in sys.modules.items() if name.startswith("elsewhere")), sep="\\t")

from elsewhere.study import simulated_sources, training, user_sources
from elsewhere.study.design import Study
sources = {name: simulated_sources.SimulatedSource(name, 4000, 0, 1000) for name in ("CCAE-like", "EHR-like")}
sets, methods = {"large": simulated_sources.parameters.FEATURE_SETS["medium"]}, ("paper", "auto_tailored")
study = Study(sources, (), ("insomnia",), sets, (), methods, (), (), (), 1, 0, True, ())
study.characteristics("CCAE-like")
model = training.train(study, "CCAE-like", "insomnia", "lr_large")
show()
from elsewhere.study.experiments import Task, run_task
assert run_task(study, Task("main", "CCAE-like", "insomnia", "lr_large"), model)["estimate"].count()
show()
"""


def test_every_module_that_the_work_imports_is_in_its_digest():
    printed = subprocess.run([sys.executable, "-c", LIST_IMPORTS], stdout=subprocess.PIPE, text=True, check=True).stdout
    for line, digested in zip(printed.splitlines(), (cache.MODEL_CODE, cache.ESTIMATOR_CODE), strict=True):
        imported = {Path(file).relative_to(cache.PACKAGE).as_posix() for file in line.split("\t")}
        assert "study/training.py" in imported
        assert imported - set(digested) == set()
    assert "estimation/estimate.py" in set(cache.ESTIMATOR_CODE) - set(cache.MODEL_CODE)


def test_a_damaged_cache_is_made_again(table, tmp_path, calls):
    first = ew.benchmark(table, out=tmp_path, **QUICK)
    for path in tmp_path.glob("cache/*/*"):
        path.write_bytes(path.read_bytes()[:40])
    assert_frame_equal(ew.benchmark(table, out=tmp_path, **QUICK).results, first.results, check_exact=True)
    assert calls == {"train": 2, "run_task": 2}


def test_the_command_runs_the_simulator(tmp_path, capsys, no_figures):
    (figure := tmp_path / "figure5_sample_sizes.png").write_text("of an earlier study")
    options = "--scale 0.004 --outcome insomnia --internal CCAE-like --model lr_medium --main-only --jobs 1"
    assert main(["benchmark", *options.split(), "--out", str(tmp_path), "--format", "json"]) == 0
    rows = json.loads(capsys.readouterr().out)["results"]
    assert len(rows) == 4 * 3 * 5
    assert all(row["simulated"] for row in rows)
    assert "Simulated" in (tmp_path / "table1.csv").read_text()
    assert figure.exists()  # It is known to be ours, and out of date, only where the folder has a benchmark's results.
    assert main(["benchmark", *options.split(), "--out", str(tmp_path)]) == 0
    assert not list(tmp_path.glob("*.png"))


def test_the_command_runs_on_a_real_table(shared, tmp_path, capsys, no_figures):
    options = "--internal mexico_city --model lr_large --method auto_table1 --main-only --jobs 1"
    assert (
        main(["benchmark", str(shared / "sites/covid_mexico.parquet"), *options.split(), "--out", str(tmp_path)]) == 0
    )
    printed = capsys.readouterr().out
    assert "20 configurations" in printed
    assert "The large set has 15 features" in printed


def test_a_file_that_is_no_result_is_replaced_only_by_force(table, tmp_path, no_figures, capsys):
    table.write_parquet(tmp_path / "rows.parquet")
    (out := tmp_path / "out").mkdir()
    (out / "errors.csv").write_text("patient,error\n1,dose\n")
    quick = ["--internal", "north", "--model", "lr_large", "--method", "auto_table1", "--main-only", "--jobs", "1"]
    command = ["benchmark", str(tmp_path / "rows.parquet"), "--out", str(out), *quick]
    assert main(command) == 2
    assert "--force" in capsys.readouterr().err
    assert (out / "errors.csv").read_text() == "patient,error\n1,dose\n"
    assert main([*command, "--force"]) == 0
    assert "method" in pl.read_csv(out / "errors.csv").columns
