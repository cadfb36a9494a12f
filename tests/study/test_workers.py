"""Real processes and a real Dask cluster on loopback, which are killed part of the way through."""

import os
import socket
import subprocess
import sys

import distributed
import psutil
import pytest
from polars.testing import assert_frame_equal

import elsewhere as ew
from elsewhere.errors import WorkerError
from elsewhere.study import cluster, workers
from elsewhere.study.cache import Cache
from tests.waiting import wait_until

SETTINGS = {"models": ["lr_small", "lr_large"], "methods": "auto_table1", "experiments": []}
pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture(scope="module")
def expected(table, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("elsewhere.study.result.Benchmark.figures", lambda self: {})
        return ew.benchmark(table, out=tmp_path_factory.mktemp("alone"), jobs=1, **SETTINGS).results


def test_after_a_kill_a_second_run_does_the_rest(table, tmp_path, expected):
    table.write_parquet(tmp_path / "rows.parquet")
    options = "rows.parquet --model lr_small --model lr_large --method auto_table1 --main-only --jobs 2 --out ."
    with subprocess.Popen([sys.executable, "-m", "elsewhere", "benchmark", *options.split()], cwd=tmp_path) as command:
        wait_until(lambda: any(tmp_path.glob("cache/tables/[!.]*")) or command.poll() is not None)
        children = psutil.Process(command.pid).children()
        command.kill()
    assert len(children) >= 2
    assert not (tmp_path / "results.parquet").exists()
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/*/[!.]*")}

    resumed = ew.benchmark(table, out=tmp_path, jobs=1, **SETTINGS)
    assert_frame_equal(resumed.results, expected, check_exact=True)
    assert {path: path.stat().st_mtime_ns for path in kept} == kept
    wait_until(lambda: all(not child.is_running() or child.status() == psutil.STATUS_ZOMBIE for child in children))


def test_a_lost_local_worker_is_a_clear_error():
    with pytest.raises(WorkerError, match="run the same command again"), workers.local_workers(None, "t", 2) as run:
        list(run({"fatal": (lambda study: os._exit(1),)}))


def test_a_cluster_gives_the_same_results_though_a_worker_is_lost(table, tmp_path, expected, monkeypatch):
    local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**local) as running, distributed.Client(running) as client:
        keep_table, sent, submit = Cache.keep_table, [], distributed.Client.submit

        def lose_a_worker(self, key, rows):
            monkeypatch.setattr(Cache, "keep_table", keep_table)
            held = client.run(lambda: (os.getpid(), len(workers.held)))
            assert [count for _, count in held.values()] == [1, 1]
            psutil.Process(min(held.values())[0]).kill()
            keep_table(self, key, rows)

        def measured(self, *arguments, **options):
            sent.append(len(distributed.protocol.pickle.dumps(arguments)))
            return submit(self, *arguments, **options)

        monkeypatch.setattr(Cache, "keep_table", lose_a_worker)
        monkeypatch.setattr(distributed.Client, "submit", measured)
        result = ew.benchmark(table, out=tmp_path, scheduler=running.scheduler_address, **SETTINGS)
        assert_frame_equal(result.results, expected, check_exact=True)
        assert max(sent) < table.estimated_size() / 100
        assert not [name for name in running.scheduler.worker_plugins if name.startswith("elsewhere")]

        monkeypatch.setattr(cluster, "code_digest", lambda code: "another release")
        with pytest.raises(WorkerError, match="another version"):
            ew.benchmark(table, out=tmp_path, scheduler=running.scheduler_address, **SETTINGS, seed=1)


def test_a_scheduler_that_does_not_answer_is_a_clear_error(table, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(WorkerError, match="No Dask scheduler answers"):
            ew.benchmark(table, out=tmp_path, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}", **SETTINGS)
