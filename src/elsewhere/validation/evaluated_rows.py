"""The rows behind an evaluation, which its report's Table 1 describes."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from elsewhere.data.cohort import Cohort
from elsewhere.data.records import parquet_columns
from elsewhere.errors import DataError
from elsewhere.files import as_path


@dataclass(frozen=True, eq=False)
class EvaluatedRows:
    """Of a Parquet file, an evaluation reads only the columns that it needs. `read_all` then reads the rest."""

    cohort: Cohort
    cluster: str | None
    read_all: Callable[[], Cohort] | None

    def all_columns(self) -> Cohort:
        if self.read_all is None:
            return self.cohort
        again = self.read_all()
        before, now = ([rows.outcome, *rows.predictions.values()] for rows in (self.cohort, again))
        if not all(map(np.array_equal, before, now)):
            raise DataError(
                f"{self.cohort.source} has changed since it was evaluated. Evaluate it again, or pass features=[] for "
                "a report without a Table 1."
            )
        return again


def reader_of_unread_columns(data: object, cohort: Cohort, read: Callable[..., Cohort]) -> Callable[[], Cohort] | None:
    """`read` made the `cohort` from `data`. None if it left no column unread."""
    if not isinstance(data, str | os.PathLike) or not (path := as_path(data).absolute()).is_file():
        return None
    roles = {cohort.outcome_name, cohort.time_name}
    has_unread = any(name not in cohort and name not in roles for name in parquet_columns(path))
    return partial(read, path) if has_unread else None
