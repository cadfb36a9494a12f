"""Runs pieces of a study on local cores or on a Dask cluster. Either way, a worker is sent the study once.

The local pool is joblib's own, loky. It is used directly because `joblib.Parallel` cannot set its workers' environment,
and keeps them alive afterwards, each with its copy of the study.
"""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

from threadpoolctl import threadpool_limits

from elsewhere.errors import WorkerError
from elsewhere.study.design import Study

# A function that takes the study first, and its other arguments.
Job: TypeAlias = tuple[Callable[..., Any], *tuple[Any, ...]]
# Takes jobs by name, and yields each name and result as it is finished.
Runner: TypeAlias = Callable[[Mapping[str, Job]], Iterator[tuple[str, Any]]]

RESUME = "Finished work is kept: run the same command again to do the rest."

held: dict[str, Study] = {}  # In a worker: the studies that it has been sent, by token.


def perform(token: str, job: Job) -> Any:
    return _perform(held[token], job)


def _perform(study: Study, job: Job) -> Any:
    # One thread a job: the cores are busy already, and sums then round in the same way everywhere.
    with threadpool_limits(1):
        return job[0](study, *job[1:])


@contextmanager
def local_workers(study: Study, token: str, count: int) -> Iterator[Runner]:
    if count == 1:
        yield lambda jobs: ((name, _perform(study, job)) for name, job in jobs.items())
        return
    from joblib.externals import loky

    def run(jobs: Mapping[str, Job]) -> Iterator[tuple[str, Any]]:
        # A worker whose memory has grown is replaced between jobs, which loses nothing.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        try:
            names = {pool.submit(perform, token, job): name for name, job in jobs.items()}
            for future in loky.as_completed(names):
                yield names.pop(future), future.result()
        except loky.BrokenProcessPool as error:
            raise WorkerError(f"A worker was killed. If memory ran out, lower --jobs. {RESUME}") from error

    pool = loky.ProcessPoolExecutor(
        count, initializer=_start, initargs=(study, token, os.getpid()), env={"POLARS_MAX_THREADS": "1"}
    )
    try:
        yield run
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    pool.shutdown()


def _start(study: Study, token: str, parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    held[token] = study
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to answer.
    if os.getppid() == parent:  # On Windows a launcher may stand between the two.
        threading.Thread(target=end_with_parent, daemon=True).start()
