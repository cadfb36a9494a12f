"""A folder of multi-site studies: `studies.json`, and a Parquet file for each study that it names."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import elsewhere as ew
from elsewhere.errors import slip_for, suggest

LAYOUT = "See 'A folder of studies' in docs/accuracy.md."
MODEL_PREFIX, LATER_PREFIX = "p_", "p_later_"
SETTINGS = ("horizon", "external_sites", "important_features")
DRAWN_CASES, DRAWN_SITES = 80, 2


@dataclass(frozen=True, eq=False)
class Site:
    """The `rows` that a site summarises. They may be a sample of a known `population`, or be `miscoded` on the way."""

    name: str
    rows: pl.DataFrame
    population: "Site | None" = None
    weights: str | None = None
    miscoded: pl.Series | None = None


@dataclass(frozen=True, eq=False)
class Study:
    """`roles` are the arguments that name the outcome, and `important` has each model's features for a Table 1.

    The `later` models stand for those trained after the sites have answered. `reference` has another tool's estimates.
    Repeats of one simulation share a name.
    """

    name: str
    internal: pl.DataFrame
    sites: tuple[Site, ...]
    roles: Mapping[str, Any]
    models: tuple[str, ...]
    features: tuple[str, ...]
    important: Mapping[str, list[str]] = field(default_factory=dict)
    later: tuple[str, ...] = ()
    in_points: bool = False
    fitted: Mapping[str, object] | None = None
    reference: pl.DataFrame | None = None

    @property
    def is_censored(self) -> bool:
        return "time" in self.roles

    @property
    def outcome_columns(self) -> list[str]:
        return [self.roles[role] for role in ("outcome", "time") if role in self.roles]

    @property
    def all_important(self) -> list[str] | None:
        """The features that are important to any model, or None if the study does not say."""
        return sorted(set().union(*self.important.values())) or None

    def naming(self, models: Iterable[str]) -> dict[str, Any]:
        """The arguments that name the outcome and these models."""
        return {**self.roles, "points" if self.in_points else "predictions": list(models)}

    def cases(self, rows: pl.DataFrame) -> pl.Series:
        has_event = rows[self.roles["outcome"]].cast(pl.Float64) == 1
        return has_event & (rows[self.roles["time"]] <= self.roles["horizon"]) if self.is_censored else has_event

    @cached_property
    def threshold(self) -> float:
        """For sensitivity and net benefit: the internal share of cases, or the median points of those cases."""
        cases = self.cases(self.internal)
        if self.in_points:
            return float(self.internal.filter(cases)[self.models[0]].quantile(0.5))
        return max(round(cases.mean(), 3), 0.001)

    def largest_sites(self, count: int) -> list[Site]:
        return sorted(self.sites, key=lambda site: -self.cases(site.rows).sum())[:count]


def with_draws(study: Study, draws: int) -> Study:
    """The sites with most cases also stand for populations, from which small samples are drawn with replacement."""
    samples = []
    for site in study.largest_sites(DRAWN_SITES):
        rate = study.cases(site.rows).mean()
        size = round(DRAWN_CASES / min(rate, 1 - rate))
        for draw in range(draws):
            rows = site.rows[np.random.default_rng(draw).integers(len(site.rows), size=size)]
            samples.append(Site(f"{site.name}, draw {draw}", rows, population=site))
    return replace(study, sites=(*study.sites, *samples))


def read_studies(folder: Path) -> Iterator[Study]:
    """In the order of `studies.json`. A fault in the folder raises an `ElsewhereError` that names it."""
    reference = _reference(folder / "reference.csv")
    for name, plan in _plans(folder).items():
        study = _study(name, plan, folder / f"{name}.parquet")
        yield study if reference is None else replace(study, reference=reference.filter(study=name))


def _plans(folder: Path) -> dict[str, dict[str, Any]]:
    path = folder / "studies.json"
    if not path.is_file():
        raise ew.FileError(f"{folder} {'has no studies.json' if folder.is_dir() else 'is not a folder'}. {LAYOUT}")
    try:
        plans = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ew.FileError(f"{path} cannot be read as JSON: {error}.") from error
    if not (plans and isinstance(plans, dict) and all(isinstance(plan, dict) for plan in plans.values())):
        raise ew.FileError(f'{path} must give each study its settings, as in {{"my_study": {{}}}}. {LAYOUT}')
    for key in (key for plan in plans.values() for key in plan if key not in SETTINGS):
        if meant := slip_for(key, SETTINGS):  # Other keys are the user's own notes.
            raise ew.FileError(f"{path} has the unknown setting {key!r}. Did you mean {meant!r}?")
    return plans


def _study(name: str, plan: Mapping[str, Any], path: Path) -> Study:
    if not path.is_file():
        raise ew.FileError(f"studies.json names the study {name!r}, but {path} does not exist.")
    try:
        rows = pl.read_parquet(path, glob=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise ew.FileError(f"{path} cannot be read as Parquet. Save it again.") from error

    is_censored = "horizon" in plan
    outcome = ["event", "time"] if is_censored else ["y"]
    if absent := [column for column in ("site", "role", *outcome) if column not in rows.columns]:
        hint = " A censored study needs a 'horizon' in studies.json." if absent == ["y"] else ""
        raise ew.DataError(f"{path} has no column {absent[0]!r}.{hint} {LAYOUT}")
    for column in outcome:
        if rows[column].null_count() or not (rows[column].dtype.is_numeric() or rows[column].dtype == pl.Boolean):
            raise ew.DataError(f"In {path}, the column {column!r} must hold a number in every row. {LAYOUT}")
    roles: dict[str, Any] = {"outcome": outcome[0]}
    if is_censored:
        if not isinstance(plan["horizon"], int | float):
            raise ew.DataError(f"The horizon of {name!r} in studies.json must be a number, in the unit of 'time'.")
        competing = sorted(set(rows["event"]) - {0, 1})
        roles |= {"time": "time", "horizon": plan["horizon"], "competing": competing or None}

    predictions = [column for column in rows.columns if column.startswith(MODEL_PREFIX)]
    later = tuple(column for column in predictions if column.startswith(LATER_PREFIX))
    models = tuple(column for column in predictions if column not in later)
    features = tuple(column for column in rows.columns if column not in ("site", "role", *outcome, *predictions))
    if not (models and features):
        raise ew.DataError(f"{path} needs a feature, and predictions in a column such as 'p_model'. {LAYOUT}")
    important = plan.get("important_features", {})
    important = important if isinstance(important, dict) else dict.fromkeys(models, important)
    _check_names(name, "model", list(important), models)
    for listed in important.values():
        _check_names(name, "feature", listed, features)

    rows = rows.with_columns(pl.col("site", "role").cast(pl.String))
    internal, external = (rows.filter(role=role).drop("role") for role in ("test", "external"))
    if internal.is_empty() or external["site"].drop_nulls().is_empty():
        raise ew.DataError(f"{path} needs rows whose role is 'test', and rows of a site whose role is 'external'.")
    present = external["site"].drop_nulls().unique().sort().to_list()
    wanted = plan.get("external_sites") or present
    _check_names(name, "external site", wanted, present)
    sites = tuple(Site(site, external.filter(site=site).drop("site")) for site in dict.fromkeys(wanted))
    study = Study(name, internal.drop("site"), sites, roles, models, features, important, later)
    for place in (Site("the internal rows", study.internal), *sites):
        if study.cases(place.rows).n_unique() < 2:
            raise ew.DataError(f"In {path}, {place.name} must have both cases, coded 1, and non-cases.")
    return study


def _check_names(study: str, kind: str, names: Any, known: Iterable[str]) -> None:
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise ew.DataError(f"In studies.json, the {kind}s of {study!r} must be a list of names in quotes.")
    for name in names:
        if name not in known:
            raise ew.DataError(f"studies.json names the {kind} {name!r}, which {study!r} lacks. {suggest(name, known)}")


def _reference(path: Path) -> pl.DataFrame | None:
    """The estimates of the authors' R package, a line for each metric. A file with other columns is not theirs."""
    keys = ["study", "site", "model"]
    figures = ["auroc", "auroc_lower", "auroc_upper", "brier", "mean_prediction", "observed_risk"]
    if not path.is_file():
        return None
    try:
        table = pl.read_csv(path, infer_schema=False, null_values="NA", glob=False)
        if not {*keys, "status", *figures} <= set(table.columns):
            return None
        table = table.filter(status="Success").with_columns(pl.col(figures).cast(pl.Float64))
    except pl.exceptions.PolarsError as error:
        raise ew.FileError(f"{path} cannot be read as a CSV file of estimates. {LAYOUT}") from error
    mean, is_auroc = pl.col("mean_prediction"), pl.col("metric") == "auroc"
    table = table.with_columns(
        calibration_in_the_large=mean / pl.col("observed_risk"), scaled_brier=1 - pl.col("brier") / (mean * (1 - mean))
    )
    lines = table.unpivot(
        ["auroc", "calibration_in_the_large", "brier", "scaled_brier"],
        index=[*keys, "auroc_lower", "auroc_upper"],
        variable_name="metric",
        value_name="estimate",
    )
    limits = {f"sample_{end}": pl.when(is_auroc).then(f"auroc_{end}") for end in ("lower", "upper")}
    return lines.select(*keys, "metric", "estimate", **limits)
