"""Calls a user's model on rows, in whichever form of table makes it reproduce its predictions.

No modelling library is imported here. A model is known by what it can do.
"""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import polars as pl

from elsewhere.arrays import Floats, Indices
from elsewhere.data.cohort import Cohort
from elsewhere.data.convert import is_pandas
from elsewhere.data.extract import is_extract
from elsewhere.data.load import PatientRows, read_frame
from elsewhere.errors import DataError, UsageError

Form: TypeAlias = Literal["polars", "pandas", "pandas with categories", "array"]

TOLERANCE = 1e-3  # Judgement. Predictions in a file may have been rounded to three decimals.


class ModelInputs:
    """The internal rows as the user holds them, since a model knows "Yes" and "no " only as they were spelt."""

    def __init__(self, data: PatientRows, cohort: Cohort) -> None:
        self.cohort, self.is_pandas = cohort, is_pandas(data, "DataFrame")
        self._pandas_types: dict[str, Any] = {}
        if self.is_pandas:
            frame: Any = data
            self._pandas_types = {str(name): dtype for name, dtype in frame.dtypes.items()}
            self._own = pl.DataFrame([_from_pandas(str(name), column) for name, column in frame.items()])
        elif isinstance(data, Cohort) or (
            isinstance(data, str | os.PathLike) and (Path(data).is_dir() or is_extract(Path(data)))
        ):
            self._own = pl.DataFrame()
        else:
            self._own = read_frame(data)

    def rows(self, names: Sequence[str], chosen: Indices) -> pl.DataFrame:
        """Numbers as float64, and every other column as it was given."""
        sample = self.cohort.take(chosen)

        def column(name: str) -> pl.Series:
            kind = sample.kind(name)
            if kind != "numeric" and name in self._own:
                return self._own[name].gather(chosen)
            return sample.labels(name) if kind in ("categorical", "other") else pl.Series(name, sample.numbers(name))

        return pl.DataFrame([column(name) for name in names]).fill_nan(None)

    def table(self, rows: pl.DataFrame, form: Form) -> Any:
        rows = pl.DataFrame([self._in_own_type(column) for column in rows])
        if form == "polars":
            return rows
        if form == "array":
            is_numeric = all(dtype.is_numeric() or dtype == pl.Boolean for dtype in rows.dtypes)
            return np.column_stack([_array(column).astype(float if is_numeric else object) for column in rows])
        import pandas as pd

        return pd.DataFrame({column.name: self._for_pandas(pd, column, form) for column in rows})

    def _in_own_type(self, column: pl.Series) -> pl.Series:
        own = self._own.schema.get(column.name)
        if own is None or not column.dtype.is_float():
            return column
        if own.is_integer() and (column == column.floor()).all():
            return column.cast(pl.Int64)
        return column.cast(own) if own.is_float() else column

    def _for_pandas(self, pd: Any, column: pl.Series, form: Form) -> Any:
        values, own = _array(column), self._pandas_types.get(column.name)
        if isinstance(own, pd.CategoricalDtype):
            return pd.Categorical.from_codes(own.categories.get_indexer(values), dtype=own)
        return pd.Categorical(values) if form == "pandas with categories" and _is_text(column) else values


def _from_pandas(name: str, column: Any) -> pl.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy())
    values = column.astype(object).where(column.notna(), None).tolist()
    return pl.Series(name, values, strict=False)


def _is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _array(column: pl.Series) -> Any:
    """With NaN for a missing value, as pandas has it."""
    if column.dtype == pl.Boolean and column.has_nulls():
        column = column.cast(pl.Float64)
    values = column.to_numpy()
    return np.where(column.is_null().to_numpy(), np.nan, values) if _is_text(column) else values


@dataclass(frozen=True)
class GivenModel:
    """A fitted model or a function, with the `columns` and the `form` of table that it takes."""

    fitted: Any
    inputs: ModelInputs
    columns: tuple[str, ...]
    form: Form
    event_column: int = -1  # Of an answer with a column for each class.

    def table(self, rows: pl.DataFrame) -> Any:
        return self.inputs.table(rows.select(self.columns), self.form)

    def predict(self, rows: pl.DataFrame) -> Floats:
        methods = (getattr(self.fitted, name, None) for name in ("predict_proba", "inplace_predict", "predict"))
        answer = np.asarray(quietly(next(filter(None, methods), self.fitted), self.table(rows)), dtype=float)
        if answer.ndim not in (1, 2) or len(answer) != rows.height:
            raise ValueError(f"it gave the shape {answer.shape} for {rows.height:,} rows")
        return answer if answer.ndim == 1 else answer[:, self.event_column]


def quietly(function: Callable[[Any], Any], table: Any) -> Any:
    """Made rows draw warnings, of unknown levels and the like, that say nothing about the user's own."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return function(table)


def where_accepted(function: Callable[[pl.DataFrame], Any], groups: Sequence[pl.DataFrame]) -> list[Any]:
    """The function's answer for each group of rows, or None where it raises an error, as for a missing value."""
    try:
        answer = function(pl.concat(groups))
    except Exception:
        half = len(groups) // 2
        return [*where_accepted(function, groups[:half]), *where_accepted(function, groups[half:])] if half else [None]
    return np.split(answer, np.cumsum([group.height for group in groups])[:-1])


def named_columns(fitted: Any) -> list[str] | None:
    """The columns that a model remembers being trained on."""
    found = (getattr(fitted, name, None) for name in ("feature_names_in_", "feature_names"))
    return next(([str(name) for name in names] for names in found if names is not None), None)


def ways_to_call(fitted: Any, inputs: ModelInputs, columns: Sequence[str]) -> Iterator[GivenModel]:
    """The user's own form of table first."""
    forms = [form for form in get_args(Form) if "pandas" not in form or find_spec("pandas")]
    for form in sorted(forms, key=lambda form: ("pandas" in form) != inputs.is_pandas):
        yield GivenModel(fitted, inputs, tuple(columns), form)


def checked_model(
    name: str, fitted: Any, inputs: ModelInputs, listed: Sequence[str] | None, chosen: Indices
) -> tuple[GivenModel, pl.DataFrame]:
    """The model, called in a way that reproduces the predictions `name` on the `chosen` rows, and those rows.

    A model that does not name its columns gets those that the user `listed`, in their order, or else all.
    """
    cohort = inputs.cohort
    if not callable(fitted) and not any(hasattr(fitted, method) for method in ("predict_proba", "predict")):
        raise UsageError(
            f"The model {name!r} is a {type(fitted).__name__}, which cannot predict. Give a fitted model, or a "
            "function from a data frame to its predictions."
        )
    own = named_columns(fitted)
    if absent := [column for column in own or () if column not in cohort.names]:
        raise DataError(f"The model {name!r} takes the column {absent[0]!r}, which {cohort.source} lacks. Add it.")
    columns = own or [cohort.find(column) for column in listed or cohort.names]
    rows, wanted = inputs.rows(columns, chosen), cohort.numbers(name)[chosen]
    errors, differences = list[Exception](), list[float]()
    for way in ways_to_call(fitted, inputs, columns):
        for model in (way, replace(way, event_column=0)):
            try:
                differences.append(float(np.nan_to_num(np.abs(model.predict(rows) - wanted), nan=np.inf).max()))
            except Exception as error:
                errors.append(error)
                break
            if differences[-1] <= TOLERANCE:
                return model, rows
    order = "" if own else " If it takes an array, list its columns in order as features=."
    if differences:
        raise DataError(
            f"The model given for {name!r} does not reproduce those predictions: they differ by up to "
            f"{min(differences):.3g}. Give the model that made them, with any preprocessing and recalibration.{order}"
        )
    cause = str(errors[0]).partition("\n")[0][:200]
    raise UsageError(
        f"The model {name!r} could not be run on the rows of {cohort.source} ({type(errors[0]).__name__}: {cause}). "
        f"Give a function from a data frame to its predictions.{order}"
    ) from errors[0]
