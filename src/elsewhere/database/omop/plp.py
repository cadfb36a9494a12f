"""PatientLevelPrediction's saved linear models, read and applied without R."""

import json
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from io import StringIO
from math import log
from pathlib import Path
from typing import Any

import polars as pl

from elsewhere.data.extract import ANALYSES
from elsewhere.database.omop.analyses import DEFAULT_FROM_DAYS, NAMES, Analysis, CohortFeature, Features, pair_key
from elsewhere.database.omop.model_population import ModelPopulation
from elsewhere.database.omop.study import study_text
from elsewhere.database.sql import bounded_exp, real, rows_of
from elsewhere.errors import DataError, FileError
from elsewhere.files import PathLike

# Any other mapping is R code, which PatientLevelPrediction would run.
MAPPINGS = {
    "logistic": f"1 / (1 + {bounded_exp('-score')})",
    "linear": "score",
    "square": "score * score",
    "exponential": bounded_exp("score"),
}
# A model names the R functions that make its predictions and its covariates. These are the ones that we reproduce.
LINEAR_FUNCTIONS = ("predictCyclops", "predictGlm")
RECALIBRATING_FUNCTION = "PandemicPrediction::predictWithRecalibration"
STANDARD_BUILDER, COHORT_BUILDER = "getDbDefaultCovariateData", "getCohortCovariateData"
# The recalibrating function takes its log odds from a risk that it first keeps a machine epsilon away from 0 and 1.
LOG_ODDS_LIMIT = -log(sys.float_info.epsilon)
JSON_ROUNDING = 0.5e-4 + 1e-9  # model.json has four decimals.
Importances = dict[int, dict[str, str | None]]
_CONCEPT_FILTERS = ("includedCovariateConceptIds", "excludedCovariateConceptIds")


@dataclass(frozen=True)
class SavedRecalibration:
    """A line on the log odds."""

    intercept: float
    slope: float

    def applied(self, score: str) -> str:
        limited = f"LEAST(GREATEST({score}, {real(-LOG_ODDS_LIMIT)}), {real(LOG_ODDS_LIMIT)})"
        return f"{real(self.intercept)} + {real(self.slope)} * {limited}"


@dataclass(frozen=True)
class PlpModel:
    """`coefficients` multiply the covariates as they are extracted. `features` has the windows that the model saw."""

    folder: Path
    intercept: float
    coefficients: dict[int, float]
    mapping: str
    features: Features
    recalibration: SavedRecalibration | None
    population: ModelPopulation

    def features_from(self, study: Mapping[int, CohortFeature]) -> Features:
        """Its features, on the study's definitions of its cohorts: a saved model holds only their numbers."""
        if lacking := [feature for feature in self.features.cohorts.values() if feature.id not in study]:
            listed = ", ".join(f"{feature.id} ({feature.cohort})" for feature in lacking)
            raise DataError(
                f"The model {self.folder} reads cohort features that the chosen feature sets lack: {listed}. "
                "Define each cohort in the study file, and list it under a feature set's cohorts with that id."
            )
        cohorts = {key: replace(own, cohort=study[key].cohort) for key, own in self.features.cohorts.items()}
        return Features(self.features.analyses, cohorts)

    def query(self, patients: str, covariates: str) -> str:
        """(row_id, prediction). The sum is of decimals, so that equal rows get equal scores in any order of adding."""
        listed = rows_of(["id", "coefficient"], [(key, real(value)) for key, value in self.coefficients.items()])
        score = f"{real(self.intercept)} + CAST(COALESCE(total, 0) AS DOUBLE)"
        score = self.recalibration.applied(score) if self.recalibration else score
        return f"""
            SELECT row_id, {MAPPINGS[self.mapping]} AS prediction FROM (
                SELECT entry.row_id, {score} AS score
                FROM {patients} AS entry LEFT JOIN (
                    SELECT row_id, SUM(CAST(amount * coefficient AS DECIMAL(28, 14))) AS total
                    FROM ({covariates}) AS covariates JOIN ({listed}) AS model ON id = covariate_id GROUP BY row_id
                ) AS sums ON sums.row_id = entry.row_id
            ) AS scores"""


def load_plp_model(path: PathLike) -> PlpModel:
    """Reads the folder that `savePlpModel` wrote, for a Cyclops model or for one made by `createGlmModel`."""
    folder = Path(path)
    try:
        design = _json(folder / "modelDesign.json")
        attributes = _json(folder / "attributes.json") if (folder / "attributes.json").exists() else {}
        recalibration = _recalibration(folder, attributes, design)
        model, preprocessing = _json(folder / "model.json"), _json(folder / "preprocessing.json")
        listed, mapping = model["coefficients"], model.get("mapping") or model["modelType"]
        if "betas" in listed:
            betas = dict(zip(_list(listed["covariateIds"]), _list(listed["betas"]), strict=True))
            intercept = float(betas.pop("(Intercept)", 0))
            coefficients = _by_id(list(betas), list(betas.values()))
        else:
            intercept, coefficients = float(model["intercept"]), _by_id(listed["covariateId"], listed["coefficient"])
        known = ["logistic"] if recalibration else list(MAPPINGS)
        if mapping not in known:
            raise _unsupported(folder, f"its type or mapping is {str(mapping)[:60]!r}, not one of {', '.join(known)}")
        if preprocessing.get("featureEngineering"):
            raise _unsupported(folder, "it engineers features in R")
        importances = _importances(folder)
        coefficients = _tidied(_unrounded(coefficients, importances), preprocessing.get("tidyCovariates") or {})
        features = _features(folder, coefficients, design)
        coefficients = _renumbered(folder, coefficients, features, importances)
        return PlpModel(folder, intercept, coefficients, mapping, features, recalibration, ModelPopulation.read(design))
    except (ValueError, KeyError, TypeError, AttributeError, ArithmeticError, pl.exceptions.PolarsError) as error:
        raise FileError(
            f"{folder} is not a whole PatientLevelPrediction linear model ({error!r}). Give the folder that "
            "savePlpModel wrote for a logistic regression."
        ) from error


def _unsupported(folder: Path, cause: str) -> DataError:
    return DataError(f"The model {folder} cannot be applied: {cause}. Compute its predictions in R instead.")


def _json(path: Path) -> Any:
    return json.loads(study_text(path))


def _function(written: Any) -> str:
    """An R function's name, without its package if that is one of OHDSI's two."""
    return re.sub("^(PatientLevelPrediction|FeatureExtraction):::?", "", str(written))[:100]


def _recalibration(folder: Path, attributes: dict[str, Any], design: dict[str, Any]) -> SavedRecalibration | None:
    """What the model's prediction function does beyond a weighted sum. A function that we do not know is refused.

    PatientLevelPrediction 6.6 takes the function from the design if it is there, and earlier versions never do.
    """
    settings = (design.get("modelSettings") or {}).get("settings") or {}
    named = [_function(name) for name in (attributes.get("predictionFunction"), settings.get("predict")) if name]
    recalibrates = set(named) == {RECALIBRATING_FUNCTION}
    for name in [_function(attributes["originalPredictionFunction"])] if recalibrates else named:
        if name not in LINEAR_FUNCTIONS:
            raise _unsupported(folder, f"it predicts with the R function {name!r}, which Elsewhere cannot reproduce")
    if not recalibrates or not attributes.get("recalibration"):
        return None
    line = attributes["recalibration"]["coefficients"]
    return SavedRecalibration(float(line["adjustIntercept"]), float(line["adjustGradient"]))


def _list(value: Any) -> list[Any]:
    """R writes a vector of one as its item."""
    return value if isinstance(value, list) else [] if value is None else [value]


def _id(written: Any) -> int:
    return int(Decimal(str(written)))


def _by_id(ids: Any, values: Any) -> dict[int, float]:
    found = {_id(key): float(value) for key, value in zip(_list(ids), _list(values), strict=True)}
    if len(found) < len(_list(ids)):
        raise ValueError("a covariate is listed twice")
    return found


def _importances(folder: Path) -> Importances:
    """The rows of the table of importances, by covariate. A model that has no coefficients saves it empty."""
    path = folder / "covariateImportance.csv"
    if not path.exists():
        return {}
    table = pl.read_csv(StringIO(study_text(path)), infer_schema=False, null_values="NA", raise_if_empty=False)
    return {_id(row["covariateId"]): row for row in table.iter_rows(named=True) if row["covariateId"]}


def _unrounded(rounded: dict[int, float], importances: Importances) -> dict[int, float]:
    """The exact coefficients, where the table of importances holds them."""
    exact = {key: float(value) for key, row in importances.items() if (value := row["covariateValue"])}
    return rounded | {key: value for key, value in exact.items() if abs(value - rounded.get(key, 0)) <= JSON_ROUNDING}


def _tidied(coefficients: dict[int, float], tidy: dict[str, Any]) -> dict[int, float]:
    """Divided by the training maxima. As in R, a covariate that was deleted or has no maximum counts for nothing."""
    deleted = {_id(key) for why in ("Redundant", "Infrequent") for key in _list(tidy.get(f"deleted{why}CovariateIds"))}
    kept = {key: value for key, value in coefficients.items() if value and key not in deleted}
    factors = tidy.get("normFactors") or {}
    if all(column.startswith("attr_") for column in factors):  # Without normalisation, R saves a table of no columns.
        return kept
    ids, values = ("bins", "maxs") if "bins" in factors else ("covariateId", "maxValue")
    maxima = _by_id(factors[ids], factors[values])
    return {key: value / maxima[key] for key, value in kept.items() if key in maxima}


def _renumbered(
    folder: Path, coefficients: dict[int, float], features: Features, importances: Importances
) -> dict[int, float]:
    """With our ids for pairs of concepts. FeatureExtraction's differ by engine, so we go by the concepts."""
    renumbered: dict[int, float] = {}
    for covariate, coefficient in coefficients.items():
        source, ours = features.source_of(covariate), covariate
        if isinstance(source, Analysis) and source.keyed == "pair":
            concept, value = map(importances.get(covariate, {}).get, ("conceptId", "valueAsConceptId"))
            if not (concept and value):
                raise _unsupported(
                    folder,
                    f"covariateImportance.csv lacks the conceptId and valueAsConceptId of {covariate}, an id whose "
                    "meaning depends on the database engine",
                )
            ours = pair_key(_id(concept), _id(value)) * ANALYSES + source.id
        if ours in renumbered:
            raise _unsupported(folder, f"two of its pairs of concepts have the same id here, {ours}")
        renumbered[ours] = coefficient
    return renumbered


def _features(folder: Path, coefficients: Mapping[int, float], design: dict[str, Any]) -> Features:
    offered, foreign = Features({}, {}), list[str]()
    for settings in _list(design["covariateSettings"]):
        builder = _function(settings.get("attr_fun", COHORT_BUILDER if "covariateId" in settings else STANDARD_BUILDER))
        if builder not in (STANDARD_BUILDER, COHORT_BUILDER):
            foreign.append(builder)
            continue
        if settings.get("temporal") or settings.get("temporalSequence"):
            raise _unsupported(folder, "its covariates are temporal")
        if builder == COHORT_BUILDER:
            if not any(settings.get(option) for option in ("count", "ageInteraction", "lnAgeInteraction")):
                key, days = _id(settings["covariateId"]), (int(settings["startDay"]), int(settings["endDays"]))
                offered.cohorts[key] = CohortFeature(key, str(settings["covariateName"]), *days)
            continue
        for number in (number for number, name in NAMES.items() if settings.get(name) is True):
            from_days = {
                term: int(settings.get(f"{term}TermStartDays", day)) for term, day in DEFAULT_FROM_DAYS.items()
            }
            analysis = Analysis.over(number, from_days, int(settings.get("endDays", 0)))
            if analysis.keyed == "group" and any(map(settings.get, _CONCEPT_FILTERS)):
                raise _unsupported(folder, "its groups of concepts are built from a filtered list")
            if offered.analyses.setdefault(number, analysis) != analysis:
                raise _unsupported(folder, f"it builds analysis {number} over two different windows")
    if unknown := [key for key in coefficients if offered.source_of(key) is None]:
        cause = f"Elsewhere does not build {len(unknown)} of its covariates, such as {unknown[0]}"
        raise _unsupported(folder, f"{cause}, nor run the R function {foreign[0]!r}" if foreign else cause)
    used = {offered.source_of(key) for key in coefficients}
    return Features(
        {key: analysis for key, analysis in offered.analyses.items() if analysis in used},
        {key: feature for key, feature in offered.cohorts.items() if feature in used},
    )
