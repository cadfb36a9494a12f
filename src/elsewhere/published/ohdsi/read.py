"""Tells which OHDSI tool wrote an export, by its columns, and hands it to that tool's reader."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from elsewhere.errors import FileError
from elsewhere.files import PathLike
from elsewhere.published.ohdsi.characterization import read_characterization
from elsewhere.published.ohdsi.export import Export, plain
from elsewhere.published.ohdsi.export_selection import ExportSelection
from elsewhere.published.ohdsi.patient_level_prediction import read_patient_level_prediction
from elsewhere.published.ohdsi.risk_factors import CASE, TARGET, read_risk_factors
from elsewhere.published.ohdsi.sites import ExportSite, summary_of
from elsewhere.published.ohdsi.whole_cohorts import read_cohort_diagnostics, read_feature_extraction
from elsewhere.summaries.summary import Summary


@dataclass(frozen=True)
class ExportFormat:
    """A table of covariates, by its name and the columns that mark it."""

    table: str
    columns: tuple[str, ...]
    read: Callable[[Export, ExportSelection], list[ExportSite]]


FORMATS = (
    ExportFormat("covariatesummary", ("withoutcomecovariatemean",), read_patient_level_prediction),
    ExportFormat("covariates", ("cohorttype", "sumvalue"), read_characterization),
    ExportFormat("covariatescontinuous", ("cohorttype", "countvalue"), read_characterization),
    ExportFormat("riskfactorcovariates", (CASE, "noncasesumvalue"), read_risk_factors),
    ExportFormat("riskfactorcovariatescontinuous", (CASE, "noncasecountvalue"), read_risk_factors),
    ExportFormat("targetcovariates", (TARGET, "sumvalue"), read_risk_factors),
    ExportFormat("targetcovariatescontinuous", (TARGET, "countvalue"), read_risk_factors),
    ExportFormat("temporalcovariatevalue", ("cohortid", "sumvalue", "mean"), read_cohort_diagnostics),
    ExportFormat("temporalcovariatevaluedist", ("cohortid", "countvalue", "mean"), read_cohort_diagnostics),
    ExportFormat("covariates", ("sumvalue", "averagevalue"), read_feature_extraction),
)
# The other files by which a user may name an export.
COMPANIONS = (
    *("attrition", "evaluationstatistics", "performances", "covariateref", "analysisref", "timeref"),
    *("cohortcount", "cohortcounts", "cohortdetails", "settings", "covariatescontinuous"),
)


def is_export(path: PathLike) -> bool:
    """True of any folder, any zip but a workbook, and any table of an export."""
    export = Export(Path(path))
    if export.zipped:
        return not {"[Content_Types].xml", "mimetype"} & set(export.files)
    return export.path.is_dir() or bool(_formats(export))


def read_export(path: PathLike, select: Mapping[str, object] | None = None) -> list[Summary]:
    """One summary for each database. `select` chooses where the export holds several cohorts, outcomes and so on."""
    export = Export(Path(path))
    selection = ExportSelection(
        export.path, {str(key).strip().lower(): str(value) for key, value in (select or {}).items()}
    )
    if export.zipped and export.ending(".duckdb", ".sqlite"):
        return list(map(summary_of, read_feature_extraction(export, selection)))
    found = _formats(export)
    if not found:
        zips = [] if export.zipped else export.ending(".zip")
        remedy = f"Name one zip, such as {zips[0]}." if zips else "Name its file, or the folder that holds that file."
        raise FileError(
            f"{path} holds no covariate summary of PatientLevelPrediction, FeatureExtraction, Characterization or "
            f"CohortDiagnostics. {remedy}"
        )
    if len({(form.read, prefix) for _, form, prefix in found}) > 1:
        raise FileError(f"{path} holds several exports: {', '.join(name for name, _, _ in found)}. Name one such file.")
    name, form, export.prefix = found[0]
    if len(found) == 1:
        export.given[form.table] = name
    return list(map(summary_of, form.read(export, selection)))


def _formats(export: Export) -> list[tuple[str, ExportFormat, str]]:
    """The tables of covariates that `export` names or holds: each one's file, format and prefix."""
    whole = export.zipped or export.path.is_dir()
    if not whole and (own := _format(export, export.path.name)):
        return [own]
    stem = plain(export.path.stem)
    if not whole and not (export.path.suffix.lower() == ".csv" and stem.endswith(COMPANIONS)):
        return []
    names = [name for name in export.ending(".csv") if _stem(name).endswith(tuple(form.table for form in FORMATS))]
    found = [form for name in names if (form := _format(export, name))]
    return found if whole else [form for form in found if stem.startswith(form[2])]


def _format(export: Export, name: str) -> tuple[str, ExportFormat, str] | None:
    header = export.header(name)
    for form in FORMATS:
        if header >= {"covariateid", *form.columns}:
            return name, form, _stem(name).partition(form.table)[0] if form.table in _stem(name) else ""
    return None


def _stem(name: str) -> str:
    return plain(PurePosixPath(name).stem)
