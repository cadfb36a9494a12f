"""The paper's benchmark from end to end: each source in turn is internal, and the others are external."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TypeAlias

import polars as pl

from elsewhere.data.load import PatientRows
from elsewhere.display import progress
from elsewhere.errors import UsageError
from elsewhere.files import PathLike
from elsewhere.study.cache import ESTIMATOR_CODE, MODEL_CODE, Cache, code_digest, digest
from elsewhere.study.design import Study
from elsewhere.study.experiments import Task, plan_tasks, run_task
from elsewhere.study.preparation import prepare
from elsewhere.study.result import Benchmark, collect_results
from elsewhere.study.settings import read_settings
from elsewhere.study.training import train
from elsewhere.study.workers import Job, Runner, local_workers
from elsewhere.termination import cleaning_up

Sources: TypeAlias = PatientRows | Mapping[str, PatientRows]
Setting: TypeAlias = Sources | float | Sequence[str] | Mapping[str, Sequence[str]] | None


def benchmark(
    data: Sources | None = None,
    *,
    out: PathLike,
    jobs: int | None = None,
    scheduler: str | None = None,
    **settings: Setting,
) -> Benchmark:
    """Sets estimated performance beside the true one, on sources whose rows are all at hand.

    Each source in turn is internal: models are fitted there, and their performance at every other source is estimated
    from its summary. The design is that of El-Hay, Reps and Yanover (2025). It needs the `study` extra.

    Parameters
    ----------
    data : str, path, table or mapping, optional
        A study file (.toml), one table with a column of sites, or a mapping from each source's name to its rows. By
        default the sources are simulated.
    out : str or path
        The folder for the tables and figures. Work that an earlier run left there is reused.
    jobs : int, optional
        The number of processes. By default, one for each core.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the work.
    **settings
        The settings of a study file, which take precedence over it: `site`, `outcomes`, `event`, `exclude`,
        `features`, `internal`, `models`, `methods`, `experiments`, `scale` and `seed`. See docs/benchmark.md.

    Returns
    -------
    Benchmark

    Examples
    --------
    >>> import elsewhere as ew
    >>> sources = {"hospital": "internal.csv", "retirees": "site.csv"}
    >>> part = {"internal": "hospital", "models": "lr_large", "methods": "auto_table1", "experiments": []}
    >>> result = ew.benchmark(sources, out="results", jobs=1, scale=0.2, **part)
    >>> result.table()["metric"].to_list()
    ['auroc', 'calibration_in_the_large', 'brier', 'scaled_brier', 'scaled_brier_observed']
    """
    if jobs is not None and (jobs < 1 or scheduler):
        raise UsageError("Give either a number of jobs, from 1, or a scheduler: a cluster uses all its workers.")
    study = prepare(read_settings(data, settings))
    cache = Cache(Path(out) / "cache")

    tasks = {_task_key(study, task): task for task in plan_tasks(study)}
    columns = {_source_key(study, name): name for name in study.sources}
    tables = {key: table for key in (*tasks, *columns) if (table := cache.table(key)) is not None}
    waiting = {key: task for key, task in tasks.items() if key not in tables}
    needed = {_model_key(study, task): task for task in sorted(waiting.values(), key=lambda task: task.outcome)}
    models = {key: model for key in needed if (model := cache.model(key))}

    if len(tables) < len(tasks) + len(columns):
        with cleaning_up(), _workers(study, digest(tasks), jobs, scheduler, len(waiting) + 1) as run:
            fits: dict[str, Job] = {
                key: (train, task.source, task.outcome, task.model) for key, task in needed.items() if key not in models
            }
            for key, model in progress(run(fits), "Fitting models", len(fits)):
                cache.keep_model(key, model)
                models[key] = model
            rest: dict[str, Job] = {
                key: (run_task, task, models[_model_key(study, task)]) for key, task in waiting.items()
            }
            rest |= {key: (Study.characteristics, name) for key, name in columns.items() if key not in tables}
            for key, table in progress(run(rest), "Estimating", len(rest)):
                cache.keep_table(key, table)
                tables[key] = table

    result = collect_results(study, _joined(tables, tasks), _joined(tables, columns))
    result.save(out)
    return result


def _workers(
    study: Study, key: str, jobs: int | None, scheduler: str | None, most: int
) -> AbstractContextManager[Runner]:
    token = f"elsewhere-{key}"
    if scheduler:
        from elsewhere.study.cluster import cluster_workers

        return cluster_workers(study, token, scheduler)
    from joblib import cpu_count

    return local_workers(study, token, min(jobs or cpu_count(), most))


def _joined(tables: Mapping[str, pl.DataFrame], keys: Mapping[str, object]) -> pl.DataFrame:
    return pl.concat(tables[key] for key in keys)


def _source_key(study: Study, name: str) -> str:
    code = code_digest(MODEL_CODE)
    return digest([code, name, study.sources[name].fingerprint, study.outcomes, study.feature_sets.get("small")])


def _model_key(study: Study, task: Task) -> str:
    rows = study.sources[task.source].fingerprint
    what = task.source, task.outcome, task.model, study.features_of(task.model)
    return digest([code_digest(MODEL_CODE), rows, study.seed, what])


def _task_key(study: Study, task: Task) -> str:
    sources = [(name, source.fingerprint) for name, source in study.sources.items()]
    particular = {"feature_sets": study.feature_sets, "sample_sizes": (study.sample_pair, study.sample_sizes)}
    what = task.experiment, particular.get(task.experiment), study.methods
    return digest([code_digest(ESTIMATOR_CODE), _model_key(study, task), sources, what])
