"""A study's rows, out of the database and into a folder that the other commands read."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from elsewhere.data.extract import ANALYSES, FEATURES, NAMES, OUTCOME, ROWS, SETTINGS, STATUS, TIME
from elsewhere.database.engines.base import Engine, Schema
from elsewhere.database.engines.connect import DatabaseSource, connect
from elsewhere.database.omop.analyses import Analysis, CohortFeature
from elsewhere.database.omop.cdm import Cdm
from elsewhere.database.omop.run import Choices, StudyRun
from elsewhere.database.sql import rows_of
from elsewhere.display import csv_text, text_table
from elsewhere.errors import DataError, FileError
from elsewhere.files import PathLike, is_forced, writing
from elsewhere.findings import Finding
from elsewhere.findings.omop import NO_CASES
from elsewhere.formats import EXTRACT
from elsewhere.summaries.documents import save_document
from elsewhere.termination import cleaning_up

PATIENTS, ATTRITION = "patients.parquet", "attrition.csv"
FILES = (ROWS, PATIENTS, FEATURES, NAMES, ATTRITION, SETTINGS)
SEXES = {8507: "MALE", 8532: "FEMALE"}  # Sample databases leave them out of their vocabulary.


@dataclass(frozen=True)
class Manifest:
    """What was built. A covariate of these analyses that is not in the extract is one that nobody has."""

    study: str
    outcome: str
    analyses: tuple[Analysis, ...]
    cohort_features: tuple[CohortFeature, ...]


@dataclass(frozen=True, repr=False)
class Extraction:
    """What `extract` wrote.

    Attributes
    ----------
    folders : dict of str to Path
        Each outcome's folder.
    attrition : polars.DataFrame
        For each `outcome` and `step`, the `patients` and `cases` that are left.
    findings : tuple of Finding
        Cautions about the vocabulary, the outcomes and the features' windows.
    """

    folders: dict[str, Path]
    attrition: pl.DataFrame
    findings: tuple[Finding, ...]

    def table(self) -> pl.DataFrame:
        """The attrition table.

        Returns
        -------
        polars.DataFrame
        """
        return self.attrition

    def __repr__(self) -> str:
        written = (f"Wrote {folder}" for folder in self.folders.values())
        return "\n".join([text_table(self.attrition), *map(str, self.findings), *written])


def extract(
    study: PathLike,
    cdm: DatabaseSource,
    out: PathLike,
    *,
    outcomes: Sequence[str] = (),
    features: Sequence[str] = (),
    models: Sequence[PathLike] = (),
    censored: bool = False,
    competing_death: bool = False,
    schema: str | None = None,
    vocabulary_schema: str | None = None,
    memory_gb: float | None = None,
) -> Extraction:
    """Writes an OMOP study's patients, outcome, features and predictions to a folder that the other calls read.

    Parameters
    ----------
    study : str or path
        The study file (TOML).
    cdm : str, path or SparkSession
        A folder of CSV or Parquet tables, a DuckDB file, a PostgreSQL or Spark URL, "spark", or a Spark session.
    out : str or path
        The folder to write. With several outcomes, each gets a folder inside it. It will hold patients' rows.
    outcomes : sequence of str, optional
        Some of the study's outcomes. By default, all.
    features : sequence of str, optional
        Some of the study's feature sets. By default, the first.
    models : sequence of str or path, optional
        Folders saved by PatientLevelPrediction. Each model's predictions become a column named as its folder.
    censored : bool
        Keep the patients whose observation ends early, whatever the study's `min_days_at_risk` and `follow_up_days`.
        The column `time`, for `time=`, is written only if they are kept, as they are by default.
    competing_death : bool
        The same, and end the follow-up at death. The column `status` then has 1 for the outcome, 2 for death and 0 for
        neither.
    schema, vocabulary_schema : str, optional
        The schema of the CDM's tables, and that of the vocabulary if it is another.
    memory_gb : float, optional
        What DuckDB may hold before it spills to disk. By default, 2.

    Returns
    -------
    Extraction
        The `folders` that were written, the `attrition` table and the `findings`.

    Examples
    --------
    >>> from elsewhere.database import extract
    >>> result = extract("omop/study.toml", "omop/cdm", "extracted")
    >>> result.attrition.row(-1)
    ('diarrhea', 'At least a day at risk', 4, 2)
    """
    # The files take their places together, after the connection has closed without fault.
    with cleaning_up(), ExitStack() as files, connect(cdm, memory_gb) as engine:
        choices = Choices(outcomes, features, models, censored, competing_death)
        run = StudyRun(Cdm(engine, schema, vocabulary_schema), study, choices)
        folders = {name: Path(out, name) if len(run.outcomes) > 1 else Path(out) for name in run.outcomes}
        for folder in folders.values():
            _check_replaceable(folder)
        attrition = {name: run.patients.attrition(engine, name) for name in run.outcomes}
        for name, table in attrition.items():
            if table["patients"][-1] == 0:
                report = "\n".join([text_table(table), *map(str, run.findings(engine))])
                raise DataError(
                    f"No patient is left for the outcome {name!r}. Check the step that lost them.\n{report}"
                )
        paths = {name: {f: files.enter_context(writing(folders[name] / f)) for f in FILES} for name in folders}
        with TemporaryDirectory(prefix=".", dir=out) as scratch:
            _write(engine, run, Path(scratch), paths)
        for name, table in attrition.items():
            paths[name][ATTRITION].write_text(csv_text(table), encoding="utf-8")
        findings = run.findings(engine)
    findings += [NO_CASES(outcome=name) for name, table in attrition.items() if table["cases"][-1] == 0]
    lines = (table.select(pl.lit(name).alias("outcome"), pl.all()) for name, table in attrition.items())
    return Extraction(folders, pl.concat(lines), tuple(findings))


def _check_replaceable(folder: Path) -> None:
    taken = [name for name in FILES if (folder / name).exists()]
    if taken and SETTINGS not in taken and not is_forced():
        raise FileError(
            f"{folder / taken[0]} is not from an earlier extract, and would be lost. Choose another folder, or --force."
        )


def _write(engine: Engine, run: StudyRun, scratch: Path, paths: dict[str, dict[str, Path]]) -> None:
    """Patients and features are fetched once, for all the outcomes."""
    everyone, long = _patients(engine, run, scratch / PATIENTS), scratch / FEATURES
    engine.export(
        f"""SELECT row_id AS "row", CAST(covariate_id AS TEXT) AS feature, CAST(amount AS DOUBLE) AS "value"
        FROM ({run.covariates.query(run.features)}) AS covariates""",
        {"row": pl.Int32, "feature": pl.String, "value": pl.Float64},
        long,
    )
    names = _names(engine, run, _present(long))
    for at, (outcome, path) in enumerate(paths.items()):
        rows = everyone.with_columns(row=pl.when(pl.col(f"in_{at}") == 1).then(pl.col(f"in_{at}").cum_sum() - 1))
        renumbered, rows = rows["row"].cast(pl.Int32), rows.drop_nulls("row").cast({"row": pl.Int32})
        predictions = (pl.col(f"model_{number}").alias(name) for number, name in enumerate(run.models))
        own = (pl.col(f"{column}_{at}").alias(column) for column in _outcome_columns(run))
        rows.select("row", *own, *predictions).write_parquet(path[ROWS])
        rows.select("row", "person_id", "index_date").write_parquet(path[PATIENTS])
        if len(paths) == 1:
            shutil.move(long, path[FEATURES])
            kept = names
        else:
            moved = pl.col("row").map_batches(renumbered.gather, pl.Int32, is_elementwise=True)
            pl.scan_parquet(long, glob=False).with_columns(moved).drop_nulls("row").sink_parquet(path[FEATURES])
            kept = names.filter(pl.col("feature").is_in(_present(path[FEATURES])))
        kept.write_parquet(path[NAMES])
        built = tuple(run.features.analyses.values()), tuple(run.features.cohorts.values())
        save_document(path[SETTINGS], EXTRACT, Manifest(run.study.name, outcome, *built))


def _outcome_columns(run: StudyRun) -> list[str]:
    """Times would mislead if some patients had been removed for having short ones."""
    is_written = {OUTCOME: True, TIME: run.rules.keeps_the_censored, STATUS: run.competing_death}
    return [column for column in is_written if is_written[column]]


def _patients(engine: Engine, run: StudyRun, path: Path) -> pl.DataFrame:
    flags = [f"{flag}_{at}" for at in range(len(run.outcomes)) for flag in ("in", *_outcome_columns(run))]
    columns = ["entry.row_id", "CAST(person_id AS BIGINT) AS person_id", "index_date", *flags]
    schema: Schema = {
        "row_id": pl.Int32,
        "person_id": pl.Int64,
        "index_date": pl.Date,
        **dict.fromkeys(flags, pl.Int32),
    }
    joins = ""
    for at, name in enumerate(run.models):
        columns.append(f"m{at}.prediction AS model_{at}")
        schema = {**schema, f"model_{at}": pl.Float64}
        joins += run.join_predictions(name, f"m{at}")
    engine.export(f"SELECT {', '.join(columns)} FROM {run.patients.step} AS entry{joins}", schema, path)
    return pl.read_parquet(path, glob=False).sort("row_id")


def _present(features: Path) -> list[str]:
    return (
        pl.scan_parquet(features, glob=False)
        .select("feature")
        .unique()
        .collect(engine="streaming")["feature"]
        .to_list()
    )


def _names(engine: Engine, run: StudyRun, present: list[str]) -> pl.DataFrame:
    """Each covariate with its name. A cohort feature is listed even if nobody has it."""
    labels = {key: feature.label() for key, feature in run.features.cohorts.items()}
    keys: dict[Analysis, list[int]] = {}
    for key, number in (divmod(int(covariate), ANALYSES) for covariate in present if int(covariate) not in labels):
        keys.setdefault(run.features.analyses[number], []).append(key)
    concepts = {analysis: run.covariates.concepts(engine, analysis, keys[analysis]) for analysis in keys}
    names = _concept_names(engine, run.cdm, {c for found in concepts.values() for ids in found.values() for c in ids})
    for analysis, found in concepts.items():
        for key, ids in found.items():
            concept = " = ".join(names.get(each) or "Unknown concept" for each in ids)
            labels[key * ANALYSES + analysis.id] = analysis.label(key, concept)
    rows = [(str(covariate), labels[covariate]) for covariate in sorted(labels)]
    return pl.DataFrame(rows, {"feature": pl.String, "name": pl.String}, orient="row")


def _concept_names(engine: Engine, cdm: Cdm, concepts: set[int]) -> dict[int, str]:
    if not cdm.find("concept"):
        return SEXES
    wanted = rows_of(["code"], [[concept] for concept in concepts])
    table = cdm.read("concept", "concept_id concept_name", "the names of features")
    query = f"SELECT concept_id, concept_name FROM {table} AS c JOIN ({wanted}) AS k ON code = concept_id"
    return SEXES | dict(engine.rows(query))
