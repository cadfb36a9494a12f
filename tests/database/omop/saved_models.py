"""A small model, in the files that PatientLevelPrediction saves."""

import json

SETTINGS = {"DemographicsAge": True, "ConditionGroupEraLongTerm": True, "longTermStartDays": -100, "endDays": 0}
MAXIMA = {"covariateId": [1002, 1004210, 5210], "maxValue": [90, 1, 1]}
IMPORTANCES = "covariateId,covariateValue\n1002,2.00004\n"
DEFAULT_POPULATION = {
    "includeAllOutcomes": True,
    "firstExposureOnly": False,
    "washoutPeriod": 0,
    "removeSubjectsWithPriorOutcome": True,
    "priorOutcomeLookback": 99999,
    "requireTimeAtRisk": True,
    "minTimeAtRisk": 364,
    "riskWindowStart": 1,
    "startAnchor": "cohort start",
    "riskWindowEnd": 365,
    "endAnchor": "cohort start",
}


def saved(
    folder,
    *,
    settings=SETTINGS,
    engineering=None,
    maxima=MAXIMA,
    importances=IMPORTANCES,
    design=(),
    attributes=(),
    **model,
):
    coefficients = {
        "betas": [-3, 2.0, 0.5, 0, 9],
        "covariateIds": ["(Intercept)", "1002", "1.00421e+06", "1902", "5210"],
    }
    files = {
        "attributes": {"predictionFunction": "predictCyclops", **dict(attributes)},
        "model": {"modelType": "logistic", "coefficients": coefficients, **model},
        "modelDesign": {"covariateSettings": settings, **dict(design)},
        "preprocessing": {
            "featureEngineering": engineering,
            "tidyCovariates": {"normFactors": maxima, "deletedRedundantCovariateIds": 5210},
        },
    }
    (folder := folder / "lasso").mkdir()
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    (folder / "covariateImportance.csv").write_text(importances)
    return folder
