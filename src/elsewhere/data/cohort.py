"""Patient rows, validated: features, an outcome, predictions and weights."""

import copy
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from elsewhere.arrays import Bools, Floats, Matrix
from elsewhere.data.column import Column, Kind, LabelledColumn, NumberColumn, numbers_of
from elsewhere.data.convert import as_column, as_polars, is_pandas, refuse_duplicates
from elsewhere.data.follow_up import (
    check_horizon,
    check_options,
    competing_codes,
    read_endings,
    read_horizon,
    read_time,
)
from elsewhere.data.roles import read_outcome, read_points, read_prediction, read_weights
from elsewhere.data.spellings import fold
from elsewhere.data.stores import FrameStore, SparseStore, Store, name_column
from elsewhere.errors import DataError, UsageError, suggest
from elsewhere.findings import Finding
from elsewhere.findings.rows import STATUS_ONE_TWO
from elsewhere.inputs import Competing, Event, Frame, Predictions, Role
from elsewhere.metrics.points import PointsScale
from elsewhere.outcomes import Binary, Classes, Outcome, TimeToEvent
from elsewhere.precision import widen
from elsewhere.weighting.sampling import fingerprint_factors

# A small number, a decimal or a date. The long whole numbers that name OMOP covariates are not among them.
CELL_LIKE = re.compile(r"-?\d{1,3}|-?\d*([./,-]\d+)+")


class SparseMatrix(Protocol):
    """A SciPy sparse matrix or array, in any format."""

    def tocsc(self) -> object: ...


FeatureMatrix: TypeAlias = NDArray[Any] | SparseMatrix


class Cohort:
    """Patient rows with their outcome and, where there are any, predictions and survey weights.

    Every call that takes patient rows takes a cohort. Make one to name the columns of a matrix, or to give the
    outcome and predictions once for several calls. The data are shared, not copied. A feature is checked when it is
    first used, so an unused one cannot fail.

    Parameters
    ----------
    features : data frame, NumPy matrix, SciPy sparse matrix or list of rows
        A row for each patient. A frame may be of polars, pandas or Arrow, or a dictionary of columns.
    names : iterable of str, optional
        The names of the columns. By default, a frame's own, or x0, x1 and so on.
    outcome : str or array, optional
        A column's name, or each row's outcome.
    predictions : str, list of str, array, dict or data frame, optional
        The predicted risks: the names of columns, one model's values, or several models' values by name.
    weights : str or array, optional
        A column's name, or each row's survey weight.
    points : str, list of str, array, dict or data frame, optional
        Scores that rank patients and are not risks, given as `predictions` are. More points mean a higher risk.
    event : str, number or bool, optional
        The outcome's value that marks a case, if it is not 1, true or yes.
    time : str or array, optional
        For a censored outcome, each row's follow-up time. `outcome` is then the status at that time: 1 for the event
        and 0 for censored.
    horizon : float, optional
        The time by which the risks are predicted, in the unit of `time`.
    competing : list, optional
        The statuses that are competing events.
    source : str
        What messages call these rows.

    Attributes
    ----------
    size : int
        The number of rows.
    names : tuple of str
        The features. A column that is named as the outcome, a model or the weights is not one of them.
    outcome : array of bool
        Whether each row is a case.
    weights : array of float or None
        Each row's weight, or None where all count alike. With censoring, it is 0 where the class is unknown.
    predictions : dict
        Each model's predicted risks, by its name. For a points score these are working values that rise with the
        points, and not the score's own risks.
    points : dict
        The points of each model that is a points score, by its name.
    findings : tuple of Finding
        What was noticed in reading the rows and in the columns used so far.

    Examples
    --------
    >>> import numpy as np
    >>> import elsewhere as ew
    >>> features = np.array([[61, 0], [74, 1], [58, 1]])
    >>> ew.Cohort(features, names=["age", "female"], outcome=[0, 1, 0], predictions={"lasso": [0.1, 0.4, 0.2]})
    Cohort of 3 rows, 1 cases, 2 features, predictions lasso
    """

    def __init__(
        self,
        features: Frame | FeatureMatrix | list[Any],
        names: Iterable[str] | None = None,
        outcome: Role | None = None,
        predictions: Predictions | None = None,
        weights: Role | None = None,
        *,
        points: Predictions | None = None,
        event: Event | None = None,
        time: Role | None = None,
        horizon: float | None = None,
        competing: Competing | None = None,
        source: str = "the data",
    ) -> None:
        self.source = source
        self.outcome_name, self.time_name = "outcome", "time"
        self.event: str | None = None
        self.competing: tuple[str, ...] = ()
        self.predictions: dict[str, Floats] = {}
        self.points: dict[str, Floats] = {}
        self.scales: dict[str, PointsScale | None] = {}  # For every model; None for one that gives risks.
        self.survey_weights: Floats | None = None
        self.labels_of: dict[str, str] = {}
        self._outcome: Outcome | None = None
        self._findings: tuple[Finding, ...] = ()
        self._stores = [_store(features, names, source)]
        self.size = self._stores[0].size
        if not self.size:
            raise DataError(f"There are no rows in {source}. Check the file, or the filter that made it.")
        self._places = {name: (0, position) for position, name in enumerate(self._stores[0].names)}
        self._assign(outcome, predictions, points, weights, event, time, horizon, competing)

    @cached_property
    def classes(self) -> Classes:
        """Each row's class and weight, as the outcome gives them."""
        return self.observed.classes(self.survey_weights)

    @property
    def observed(self) -> Outcome:
        """The outcome's columns, from which any of the rows get classes and weights of their own."""
        if self._outcome is None:
            raise UsageError(f"No outcome is named for {self.source}. Pass outcome= (--outcome on the command line).")
        return self._outcome

    @property
    def outcome(self) -> Bools:
        """Whether each row is a case."""
        return self.classes.is_case

    @property
    def weights(self) -> Floats | None:
        """Each row's weight, or None where all count alike."""
        return self.classes.weights if self.has_outcome else self.survey_weights

    @property
    def has_outcome(self) -> bool:
        return self._outcome is not None

    @property
    def follow_up(self) -> TimeToEvent | None:
        """The times, endings and horizon of a censored outcome, and None for any other."""
        return self._outcome if isinstance(self._outcome, TimeToEvent) else None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The feature columns."""
        return tuple(self._places)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What was noticed in reading the rows and in the columns used so far."""
        return (*self._findings, *(finding for store in self._stores for finding in store.findings()))

    def find(self, name: str) -> str:
        """The cohort's own spelling of a feature or prediction, which may differ in letter case or spaces.

        Parameters
        ----------
        name : str
            The name as the user gave it. It is an error if no column fits, or several do.

        Returns
        -------
        str
        """
        found = self._spellings(name)
        if len(found) > 1:
            raise DataError(f"{name!r} may mean {' or '.join(map(repr, found))} in {self.source}. Spell it exactly.")
        if not found:
            known = [*self._places, *self.predictions]
            remedy = suggest(str(name), known)
            if any(map(CELL_LIKE.fullmatch, known)):  # Such names may be a patient's row, and must not be listed.
                remedy = "Check the name, and that the first row holds the names of the columns."
            raise DataError(f"There is no column {name!r} in {self.source}. {remedy}")
        return found[0]

    def __contains__(self, name: str) -> bool:
        return bool(self._spellings(name))

    def kind(self, name: str) -> Kind:
        """What a column holds.

        Parameters
        ----------
        name : str
            A feature or prediction.

        Returns
        -------
        {"binary", "numeric", "categorical", "other"}
            Dates and nested values are "other".
        """
        name = self.find(name)
        if name in self.predictions:
            return "numeric"
        store, position = self._places[name]
        return self._stores[store].kind(position)

    def numbers(self, name: str) -> Floats:
        """A column as numbers.

        Parameters
        ----------
        name : str
            A binary or numeric feature, or a prediction.

        Returns
        -------
        array of float
            Read-only, with NaN for missing, and 1 and 0 for yes and no.
        """
        return numbers_of(self.column(name))

    def labels(self, name: str) -> pl.Series:
        """A column as text.

        Parameters
        ----------
        name : str
            A feature or prediction.

        Returns
        -------
        polars.Series
            Without outer spaces, and with null for missing.
        """
        return self.column(name).labels().rename(name)

    def column(self, name: str) -> Column:
        """A column as it was read, for `with_columns`.

        Parameters
        ----------
        name : str
            A feature or prediction.

        Returns
        -------
        elsewhere.data.column.Column
        """
        name = self.find(name)
        if name in self.predictions:
            return NumberColumn(self._stated(name), name_column(name, self.source))
        store, position = self._places[name]
        return self._stores[store].column(position)

    def has_value_labels(self, name: str) -> bool:
        """Whether a column holds codes with labels, as in a file of Stata's, SPSS's or SAS's.

        Parameters
        ----------
        name : str
            A feature or prediction.

        Returns
        -------
        bool
        """
        store, _ = self._places.get(self.find(name), (0, 0))
        return isinstance(self._stores[store], FrameStore) and isinstance(self.column(name), LabelledColumn)

    def is_sparse(self, name: str) -> bool:
        """Whether a column was given as part of a sparse matrix or frame, from which `matrix` takes many at once.

        Parameters
        ----------
        name : str
            A feature or prediction.

        Returns
        -------
        bool
        """
        store, _ = self._places.get(self.find(name), (None, 0))
        if store is None or isinstance(self._stores[store], SparseStore):
            return store is not None
        return isinstance(column := self.column(name), NumberColumn) and column.is_sparse

    def matrix(self, names: Iterable[str]) -> Matrix:
        """Several columns as float64, with NaN for missing.

        Parameters
        ----------
        names : iterable of str
            Binary or numeric features, or predictions, in the order wanted.

        Returns
        -------
        NumPy matrix or SciPy sparse array
            CSR or CSC if mostly zeros, else in Fortran order. A sparse result may share its arrays with the cohort's
            own matrix, so it must not be changed in place.
        """
        found = [self.find(name) for name in names]
        groups: dict[int | None, list[int]] = {}
        for place, name in enumerate(found):
            groups.setdefault(self._places[name][0] if name in self._places else None, []).append(place)
        blocks = [
            np.array([self._stated(found[place]) for place in places]).T
            if store is None
            else self._stores[store].matrix([self._places[found[place]][1] for place in places])
            for store, places in groups.items()
        ]
        if len(blocks) <= 1:
            return blocks[0] if blocks else np.empty((self.size, 0), order="F")
        order = np.argsort(np.concatenate(list(groups.values())))
        if all(isinstance(block, np.ndarray) for block in blocks):
            return np.asfortranarray(np.hstack(blocks)[:, order])
        from scipy import sparse

        joined = sparse.hstack([sparse.csc_array(block) for block in blocks], format="csc")
        return joined if (np.diff(order) > 0).all() else joined[:, order]

    def fingerprints(self, names: Iterable[str]) -> Floats:
        """A number for each row that is the same for rows that agree in these columns, and almost never for others.

        Parameters
        ----------
        names : iterable of str
            Features or predictions.

        Returns
        -------
        array of float
            A row's number does not depend on where the row stands.
        """
        found = [self.find(name) for name in names]
        factors = dict(zip(found, fingerprint_factors(len(found)), strict=True))
        total = np.zeros(self.size)
        for name in (name for name in factors if name in self.predictions):
            total += factors[name] * self.predictions[name]
        for at, store in enumerate(self._stores):
            if own := [name for name in factors if name in self._places and self._places[name][0] == at]:
                positions = [self._places[name][1] for name in own]
                total += store.weighted_sum(positions, np.array([factors[name] for name in own]))
        return total

    def take(self, rows: ArrayLike) -> "Cohort":
        """Some of the rows.

        Parameters
        ----------
        rows : array of int or bool
            The rows' positions, which may repeat, or a mask.

        Returns
        -------
        Cohort
            Each column keeps the kind that it has in the whole.
        """
        given = np.asarray(rows)
        rows = np.flatnonzero(given) if given.dtype == np.bool_ else given.astype(np.intp, copy=False)
        part = self._copy()
        part.size = len(rows)
        part._stores = [store.take(rows) for store in self._stores]
        part._outcome = None if self._outcome is None else self._outcome.take(rows)
        part.predictions = {name: values[rows] for name, values in self.predictions.items()}
        part.points = {name: values[rows] for name, values in self.points.items()}
        part.survey_weights = None if self.survey_weights is None else self.survey_weights[rows]
        return part

    def with_roles(
        self,
        *,
        outcome: Role | None = None,
        predictions: Predictions | None = None,
        points: Predictions | None = None,
        weights: Role | None = None,
        event: Event | None = None,
        time: Role | None = None,
        horizon: float | None = None,
        competing: Competing | None = None,
    ) -> "Cohort":
        """The same rows with another outcome, other predictions, other points or other weights.

        Parameters
        ----------
        outcome, predictions, points, weights, event, time, horizon, competing : optional
            As for `Cohort`. One that is left out stays as it is. So does the outcome, if `outcome` names no column;
            only its horizon can then be changed.

        Returns
        -------
        Cohort
        """
        if self._outcome is not None and isinstance(outcome, str) and outcome not in self:
            outcome = None
        changed = self._copy()
        changed._assign(outcome, predictions, points, weights, event, time, horizon, competing)
        return changed

    def with_outcome(self, outcome: Outcome) -> "Cohort":
        """The same rows with any kind of outcome, such as one that gives some rows' weight to others.

        Parameters
        ----------
        outcome : elsewhere.outcomes.Outcome
            Gives each row its class and weight, from the survey weights.

        Returns
        -------
        Cohort
        """
        changed = self._copy()
        changed._outcome = outcome
        if (count := len(changed.outcome)) != self.size:
            raise DataError(
                f"The outcome has {count:,} values, but there are {self.size:,} rows in {self.source}. "
                "Pass one value for each row, in the same order."
            )
        changed._scale_points()
        return changed

    def with_features(
        self, features: Frame | FeatureMatrix, names: Iterable[str] | None = None, *, source: str
    ) -> "Cohort":
        """The same rows with more columns.

        Parameters
        ----------
        features, names
            As for `Cohort`, with the rows in the same order. No name may be one that the cohort has.
        source : str
            What messages call these columns.

        Returns
        -------
        Cohort
        """
        store = _store(features, names, source)
        if twice := [name for name in store.names if name in self._places or name in self.predictions]:
            raise DataError(f"{twice[0]!r} is a column of both {self.source} and {source}. Rename or remove one.")
        wider = self._copy()
        wider._places.update((name, (len(self._stores), position)) for position, name in enumerate(store.names))
        wider._stores = [*self._stores, store]
        return wider

    def with_columns(self, columns: Mapping[str, Column]) -> "Cohort":
        """The same rows with these features, in place of any columns that have their names.

        Parameters
        ----------
        columns : mapping
            Each name's column, as `column` gives it.

        Returns
        -------
        Cohort
        """
        changed, replaced = self._copy(), set(map(fold, columns))
        changed.predictions = {name: risks for name, risks in self.predictions.items() if fold(name) not in replaced}
        changed._places = {name: place for name, place in self._places.items() if fold(name) not in replaced}
        changed._places.update((name, (len(self._stores), position)) for position, name in enumerate(columns))
        changed._stores = [*self._stores, FrameStore.of_columns(columns, self.size, self.source)]
        return changed

    def without(self, name: str) -> "Cohort":
        """The same rows without one feature.

        Parameters
        ----------
        name : str
            The feature to leave out.

        Returns
        -------
        Cohort
        """
        narrower = self._copy()
        narrower._places.pop(self.find(name), None)
        return narrower

    def with_findings(self, findings: Iterable[Finding]) -> "Cohort":
        """The same rows with more findings.

        Parameters
        ----------
        findings : iterable of Finding
            What was noticed in reading the rows.

        Returns
        -------
        Cohort
        """
        noted = self._copy()
        noted._findings = (*self._findings, *findings)
        return noted

    def __repr__(self) -> str:
        cases = "no outcome" if self._outcome is None else f"{np.count_nonzero(self.outcome):,} cases"
        kinds = {"predictions": self._risks(), "points": self.points}
        models = "".join(f", {kind} {', '.join(names)}" for kind, names in kinds.items() if names)
        return f"Cohort of {self.size:,} rows, {cases}, {len(self._places):,} features{models}"

    def _copy(self) -> "Cohort":
        twin = copy.copy(self)
        twin._places = dict(self._places)
        twin.labels_of = dict(self.labels_of)
        twin._forget_derived()
        return twin

    def _forget_derived(self) -> None:
        for cached in ("names", "_by_folded", "classes"):
            self.__dict__.pop(cached, None)

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in (*self._places, *self.predictions):
            spellings.setdefault(fold(name), []).append(name)
        return spellings

    def _spellings(self, name: str) -> list[str]:
        return [name] if name in self._places or name in self.predictions else self._by_folded.get(fold(str(name)), [])

    def _stated(self, model: str) -> Floats:
        """The model's values as the user gave them: risks, or points."""
        return self.points[model] if model in self.points else self.predictions[model]

    def _risks(self) -> dict[str, Floats]:
        return {name: values for name, values in self.predictions.items() if name not in self.points}

    def _assign(
        self,
        outcome: Any,
        predictions: Any,
        points: Any,
        weights: Any,
        event: Event | None,
        time: Any,
        horizon: float | None,
        competing: Competing | None,
    ) -> None:
        """Checks each role's column, and takes it out of the features."""
        roles: dict[str, str] = {}

        def claim(given: Any, role: str, name: object = None) -> tuple[str | None, Column]:
            if isinstance(given, str):
                name, column = self.find(given), self.column(given)
                if roles.setdefault(name, role) != role:
                    raise UsageError(f"{name!r} is named as both the {roles[name]} and the {role}. Name two columns.")
                return name, column
            name = name or getattr(given, "name", None)
            column = as_column(given, f"The {role} {name!r}" if name else f"The {role}")
            if len(given) != self.size:
                raise DataError(
                    f"{column.where} has {len(given):,} values, but there are {self.size:,} rows in {self.source}. "
                    "Pass one value for each row, in the same order."
                )
            for own in (name, getattr(given, "name", None)):
                if own:
                    roles[str(own)] = role
            return str(name) if name else None, column

        if outcome is not None:
            check_options(time, horizon, competing)
            name, column = claim(outcome, "outcome")
            self.outcome_name, self.event = name or "outcome", None if event is None else str(event)
            self.competing = competing_codes(competing)
            if time is None:
                self._outcome = Binary(read_outcome(column, event))
            else:
                name, times = claim(time, "time")
                self.time_name, endings = name or "time", read_endings(column, event, competing)
                self._outcome = TimeToEvent(read_time(times), endings.statuses, read_horizon(horizon))
                if endings.are_coded_as_usual:  # A request then holds a site to 0 for censored, as without `event`.
                    self.event = None
                if endings.may_be_reversed:
                    self._findings += (STATUS_ONE_TWO(status=self.outcome_name),)
        elif self.follow_up and horizon is not None:
            self._outcome = replace(self.follow_up, horizon=read_horizon(horizon))
        elif not self.follow_up and (time is not None or horizon is not None or competing_codes(competing)):
            raise UsageError("A censored outcome needs its status. Pass outcome= together with time= and horizon=.")
        if weights is not None:
            self.survey_weights = read_weights(claim(weights, "weights")[1])

        def models(given: Any, role: str, read: Callable[[Column], Floats]) -> dict[str, Floats]:
            claimed = [] if given is None else [(name, *claim(each, role, name)) for name, each in _named(given)]
            return {str(name or found or role): read(column) for name, found, column in claimed}

        risks, scores = models(predictions, "prediction", read_prediction), models(points, "points", read_points)
        if twice := [name for name in risks if name in scores]:
            raise UsageError(f"{twice[0]!r} names both a prediction and points. Give each model a name of its own.")
        if predictions is None:
            risks = {name: values for name, values in self._risks().items() if name not in scores}
        if points is None:
            scores = {name: values for name, values in self.points.items() if name not in risks}
        for name in (*roles, *risks, *scores):
            self._places.pop(name, None)
        self._forget_derived()
        if any(given is not None for given in (outcome, predictions, points, weights, horizon)):
            self.predictions, self.points = risks, scores
            if self.follow_up:
                check_horizon(self.follow_up, self.classes, risks, self.source)
            self._scale_points()

    def _scale_points(self) -> None:
        """Gives each points score its working risks, after the models that give risks."""
        self.predictions = self._risks()
        self.scales = dict.fromkeys(self.predictions)
        for name, values in self.points.items():
            scale = PointsScale.fit(values, self.outcome if self.has_outcome else None, self.weights)
            self.scales[name], self.predictions[name] = scale, scale.working_risk(values)


def _named(predictions: Any) -> list[tuple[object, Any]]:
    """Each model's name, where one is given, and its column's name or values."""
    if isinstance(predictions, Mapping):
        return list(predictions.items())
    if is_pandas(predictions, "DataFrame"):
        return [(name, predictions[name]) for name in predictions.columns]
    if hasattr(type(predictions), "columns"):
        return list(as_polars(predictions).to_dict().items())
    several = isinstance(predictions, Iterable) and not isinstance(predictions, str)
    if several and all(isinstance(name, str) for name in predictions):
        return [(None, name) for name in predictions]
    return [(None, predictions)]


def _store(features: Any, names: Iterable[str] | None, source: str) -> Store:
    is_sparse = "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(features)
    own: Sequence[object] | None = None
    if isinstance(features, np.ndarray | list) or is_sparse:
        if isinstance(features, list):
            rows = [widen(row) if isinstance(row, np.ndarray) and row.dtype.kind == "f" else row for row in features]
            features = np.array(rows, dtype=object)
        if features.ndim != 2:
            raise DataError(f"The features have the shape {features.shape}. Pass a matrix with a row for each patient.")
        if features.dtype.kind == "c":
            raise DataError("The features are complex numbers. Pass real ones.")
    elif is_pandas(features, "DataFrame"):
        features, own = features.copy(deep=False), features.columns.tolist()
    else:
        features = as_polars(features).clone()
        own = features.columns
    width = features.shape[1]
    given = list(names) if names is not None else own if own is not None else [f"x{i}" for i in range(width)]
    columns = list(map(str, given))
    if len(columns) != width:
        raise DataError(f"There are {len(columns):,} names for {width:,} columns of features. Give one for each.")
    refuse_duplicates(columns, source)
    return SparseStore(features, columns, source) if is_sparse else FrameStore(features, columns, source)
