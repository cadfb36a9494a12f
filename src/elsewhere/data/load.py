"""Whatever holds patient rows, as a cohort."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from elsewhere.data import extract
from elsewhere.data.cohort import Cohort, FeatureMatrix
from elsewhere.data.convert import as_column, as_polars, is_pandas, pandas_to_polars, plain_series
from elsewhere.data.labelled import is_labelled
from elsewhere.data.long import Lines, add_long_features, long_cohort
from elsewhere.data.opening import reading
from elsewhere.data.records import parquet_batches, parquet_columns, read_records
from elsewhere.data.roles import read_outcome, refuse_no_weight
from elsewhere.data.spellings import holds
from elsewhere.data.stores import name_column
from elsewhere.errors import DataError, FileError
from elsewhere.files import PathLike, as_path
from elsewhere.inputs import Competing, Event, Frame, Predictions, Role

PatientRows: TypeAlias = PathLike | Frame | FeatureMatrix | Cohort


def read_frame(data: Any) -> pl.DataFrame:
    """A file or a table of any library, as a polars frame. A labelled category has its labels, and others numbers."""
    if path := _path(data):
        frame = read_records(path).frame
        return frame.with_columns(plain_series(own.name, as_column(own, own.name)) for own in frame if is_labelled(own))
    return pandas_to_polars(data) if is_pandas(data, "DataFrame") else as_polars(data)


def as_cohort(
    data: Any,
    *,
    outcome: Role | None = None,
    predictions: Predictions | None = None,
    points: Predictions | None = None,
    weights: Role | None = None,
    event: Event | None = None,
    time: Role | None = None,
    horizon: float | None = None,
    competing: Competing | None = None,
    long_features: Any = None,
    columns: Iterable[str] | None = None,
    outcome_optional: bool = False,
    prepare: Callable[[Cohort], Cohort] | None = None,
) -> Cohort:
    """`data` is a cohort, a table, a matrix, a file or the folder of an OMOP extract.

    `columns` are the only features needed; others may be left unread. With `outcome_optional`, rows that lack the
    column named as `outcome` make a cohort without one. `prepare` may change the columns before they get their roles.
    """
    expected = [] if columns is None else list(columns)
    if not (path := _path(data)):
        cohort = data if isinstance(data, Cohort) else Cohort(data)
    elif extract.is_extract(path):
        outcome = extract.OUTCOME if outcome is None else outcome
        cohort = extract.read_extract(path.parent, expected, _named(outcome, predictions, points, time))
    else:
        roles = _named(outcome, predictions, points, weights, time)
        narrow = columns is not None and long_features is None and _can_narrow(path, [*roles, *expected])
        records = read_records(path, needed=roles, only=[*roles, *expected] if narrow else None)
        if records.frame.width == 1 and len(roles) > 1:
            raise FileError(f"{path} has only one column. Separate its columns by commas, semicolons or tabs.")
        if (lines := Lines.of(records.frame, str(path))) and not holds(records.frame.columns, roles):
            cohort = long_cohort(lines, expected, complete=_named(predictions, points, weights, time))
        else:
            cohort = Cohort(records.frame, source=str(path))
            cohort.labels_of = records.labels
        cohort = cohort.with_findings(records.findings)
    if long_features is not None:
        source = str(long_features) if _path(long_features) else "the long features"
        cohort = add_long_features(cohort, Lines.required(read_frame(long_features), source), expected)
    if prepare:
        cohort = prepare(cohort)
    if outcome_optional and isinstance(outcome, str) and outcome not in cohort:
        outcome = None
    cohort = cohort.with_roles(
        outcome=outcome,
        predictions=predictions,
        points=points,
        weights=weights,
        event=event,
        time=time,
        horizon=horizon,
        competing=competing,
    )
    refuse_no_weight(cohort.survey_weights is None or bool(cohort.survey_weights.any()), cohort.source)
    return cohort


def is_streamed(data: Any, names: list[str], long_features: Any) -> bool:
    """Whether `cohort_batches` can read rows with these columns a batch at a time."""
    path = _path(data)
    return bool(path and long_features is None and not extract.is_extract(path) and _can_narrow(path, names))


def cohort_batches(data: Any, *, columns: Iterable[str] | None = None, **keywords: Any) -> Iterator[Cohort]:
    """The rows of a Parquet file a batch at a time, and any other `data` at once. The keywords are `as_cohort`'s.

    A censored outcome is read at once too, since a row's weight depends on all the others.
    """
    path, columns = _path(data), None if columns is None else list(columns)
    roles = {role: keywords.get(role) for role in ("outcome", "predictions", "points", "weights")}
    if path and keywords.get("outcome_optional") and not _can_narrow(path, _named(roles["outcome"])):
        roles["outcome"] = None
    names = _named(*roles.values())
    by_name = all(role is None or _named(role) for role in roles.values())
    at_once = keywords.get("time") is not None or not is_streamed(data, names, keywords.get("long_features"))
    if not path or not by_name or at_once:
        yield as_cohort(data, columns=columns, **keywords)
        return
    event, prepare = keywords.get("event"), keywords.get("prepare")
    only = [*names, *columns] if columns is not None and _can_narrow(path, columns) else None
    done, weighty, outcomes = 0, False, pl.Series(dtype=pl.String)
    for frame in parquet_batches(path, only):
        rows = Cohort(frame, source=f"{path} from row {done + 1:,} on" if done else str(path))
        rows = prepare(rows) if prepare else rows
        if event is not None and roles["outcome"]:
            # Each batch may hold at most two outcomes while the file holds more.
            outcomes = outcomes.append(rows.labels(roles["outcome"]).unique().drop_nulls()).unique()
            read_outcome(as_column(outcomes, name_column(rows.find(roles["outcome"]), str(path))), event)
        batch = rows.with_roles(**roles, event=event)
        done, weighty = done + batch.size, weighty or batch.weights is None or bool(batch.weights.any())
        yield batch
    if not done:
        raise DataError(f"There are no rows in {path}. Export it again.")
    refuse_no_weight(weighty, str(path))


def _path(data: Any) -> Path | None:
    if not isinstance(data, str | os.PathLike):
        return None
    path = as_path(data)
    with reading(path):
        if not path.is_dir():
            return path
    if not (path / extract.ROWS).is_file():
        raise FileError(f"{path} is a folder, but not an OMOP extract: it has no {extract.ROWS}. Name a file of rows.")
    return path / extract.ROWS


def _named(*roles: Any) -> list[str]:
    """The columns that roles name, where they are not given as values."""
    given = [list(role.values()) if isinstance(role, Mapping) else role for role in roles]
    several = [role if isinstance(role, list | tuple | set) else [role] for role in given]
    return [name for names in several for name in names if isinstance(name, str)]


def _can_narrow(path: Path, names: list[str]) -> bool:
    """Whether it is a wide Parquet file with those columns. Else all are read, and an error can offer the nearest."""
    found = parquet_columns(path)
    return bool(found) and holds(found, names) and Lines.of(pl.DataFrame(schema=found), str(path)) is None
