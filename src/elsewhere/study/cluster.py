"""Workers on a Dask cluster. They need the same Elsewhere, and no access to the user's files."""

from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from elsewhere.errors import WorkerError, needs_extra
from elsewhere.study import workers
from elsewhere.study.cache import ESTIMATOR_CODE, code_digest
from elsewhere.study.design import Study
from elsewhere.study.workers import RESUME, Job, Runner

with needs_extra("dask", "A Dask cluster"):
    import distributed
    from distributed.comm.core import CommClosedError

CONNECT_SECONDS = 15.0
WAIT_SECONDS = 60  # For a worker to appear, at the start or after the last one is lost.


class Delivery(distributed.WorkerPlugin):
    """The scheduler hands a plugin to each worker once, even one that joins or restarts later. Scattered data would
    be lost with its workers, or dropped and sent again by the memory manager."""

    def __init__(self, study: Study, token: str) -> None:
        self.study, self.token = study, token

    def setup(self, worker: object) -> None:
        workers.held[self.token] = self.study

    def teardown(self, worker: object) -> None:
        workers.held.pop(self.token, None)


@contextmanager
def cluster_workers(study: Study, token: str, address: str) -> Iterator[Runner]:
    def run(jobs: Mapping[str, Job]) -> Iterator[tuple[str, Any]]:
        names = {
            client.submit(_checked, code_digest(ESTIMATOR_CODE), token, _Sealed(job), pure=False, priority=-place): name
            for place, (name, job) in enumerate(jobs.items())
        }
        while names:
            try:
                with client.as_current():  # Or the wait would run on the event loop of a client of the user's own.
                    finished = distributed.wait(list(names), timeout=5, return_when="FIRST_COMPLETED").done  # type: ignore[no-untyped-call]
            except TimeoutError:
                _wait_for_workers(client)
                continue
            for future in finished:
                yield names.pop(future), future.result()

    try:
        client: Any = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise WorkerError(f"No Dask scheduler answers at {address}. Check its address: tcp://HOST:PORT.") from error
    try:
        _wait_for_workers(client)
        try:
            client.register_plugin(Delivery(study, token), name=token)
        except ImportError as error:
            raise WorkerError(f"The cluster lacks {error.name!r}. Install Elsewhere's 'dask' extra on it.") from error
        yield run
    except (distributed.KilledWorker, CancelledError, CommClosedError) as error:
        raise WorkerError(f"The cluster lost its scheduler, or several workers on one task. {RESUME}") from error
    finally:
        with suppress(Exception):  # The scheduler may be gone.
            client.unregister_worker_plugin(token)
        client.close()


class _Sealed:
    """Dask would read a tuple that starts with a function as a task of its own."""

    def __init__(self, job: Job) -> None:
        self.job = job


def _checked(code: str, token: str, sealed: _Sealed) -> Any:
    if code != code_digest(ESTIMATOR_CODE):
        raise WorkerError(
            "A worker has another version of Elsewhere, NumPy, SciPy, scikit-learn or XGBoost than this machine, so "
            "its results would differ. Install the same versions, and restart the workers."
        )
    return workers.perform(token, sealed.job)


def _wait_for_workers(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=WAIT_SECONDS)
    except TimeoutError as error:
        raise WorkerError(f"The cluster has had no worker for {WAIT_SECONDS} seconds. Start one. {RESUME}") from error
