"""A saved PatientLevelPrediction model, applied to an extract that is already on disk."""

from pathlib import Path

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.data.extract import SETTINGS
from elsewhere.database.engines.connect import connect
from elsewhere.database.omop.extract import Manifest
from elsewhere.database.omop.plp import load_plp_model
from elsewhere.errors import DatabaseError, DataError
from elsewhere.files import PathLike
from elsewhere.formats import EXTRACT
from elsewhere.summaries.documents import load_document


def predict(model: PathLike, extract: PathLike) -> Floats:
    """Applies a saved PatientLevelPrediction model to an extract, without R or the database.

    Parameters
    ----------
    model : str or path
        The folder that `savePlpModel` wrote, for a Cyclops logistic model or one from `createGlmModel`.
    extract : str or path
        The folder that `extract` wrote. Its features must have been built over the model's own windows.

    Returns
    -------
    numpy.ndarray
        The prediction for each row of the extract.

    Examples
    --------
    >>> from elsewhere.database import extract, predict
    >>> result = extract("omop/study.toml", "omop/cdm", "extracted")
    >>> predict("omop/model", "extracted").round(2)
    array([0.4 , 0.23, 0.5 , 0.2 ])
    """
    loaded = load_plp_model(model)
    built = load_document(Path(extract, SETTINGS), EXTRACT, Manifest)
    windows = {(s.id, s.from_day, s.to_day) for s in built.analyses}
    windows |= {(s.id, s.from_day, s.to_day) for s in built.cohort_features}
    for source in loaded.features.sources:
        if (source.id, source.from_day, source.to_day) not in windows:
            days = "" if source.to_day is None else f" over days {source.from_day or 'any'} to {source.to_day}"
            raise DataError(f"The model {model} reads {source.id}{days}, which {extract} lacks. Extract with --model.")
    with connect(extract) as engine:
        cohort, features = engine.table(["cohort"]), engine.table(["features"])
        if cohort is None or features is None:
            raise DatabaseError(f"{extract} lacks its cohort or its features. Extract it again.")
        query = loaded.query(
            f'(SELECT "row" AS row_id FROM {cohort.reference})',
            f"""SELECT "row" AS row_id, CAST(feature AS BIGINT) AS covariate_id, value AS amount
            FROM {features.reference}""",
        )
        return np.array([prediction for _, prediction in engine.rows(f"{query} ORDER BY row_id")])
