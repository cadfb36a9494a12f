"""Writes simulated patients as each OHDSI tool would export them, and looks figures up in what is read."""

import numpy as np
import polars as pl

from elsewhere.published.ohdsi.read import read_export

SCORE = 1901


def read(path, **select):
    (summary,) = read_export(path, select)
    return summary


def figures(summary, covariate=None, among=None, measure=None):
    wanted = {"id": covariate and str(covariate), "among": among, "measure": measure}
    return summary.printed.figures.frame.filter(True, **{name: value for name, value in wanted.items() if value})


def ends(summary, covariate, among="all", measure="share"):
    (row,) = figures(summary, covariate, among, measure).select("low", "high").rows()
    return row


def patients(seed, size=600):
    """An outcome, and covariates by id: from very rare to common, some tied strongly to the outcome, and a score."""
    rng = np.random.default_rng(seed)
    outcome = rng.random(size) < 0.2
    shares = 10 ** rng.uniform(-3, -0.1, (30, 2))
    covariates = {(7 + place) * 1000 + 210: rng.random(size) < pair[outcome * 1] for place, pair in enumerate(shares)}
    return outcome, covariates | {SCORE: rng.poisson(0.5 + outcome)}


def write(folder, **tables):
    folder.mkdir(exist_ok=True)
    for name, rows in tables.items():
        pl.DataFrame(rows, infer_schema_length=None).write_csv(folder / f"{name}.csv", null_value="NA")
    return folder


def covariate_summary(outcome, covariates):
    """PatientLevelPrediction's rows before any count is hidden. Its SDs divide by n."""
    for covariate, values in covariates.items():
        row = {"covariateId": covariate, "covariateName": f"covariate {covariate}"}
        for group, members in (("WithOutcome", values[outcome]), ("WithNoOutcome", values[~outcome])):
            found = {"Count": int(np.count_nonzero(members)), "Mean": members.mean(), "StDev": members.std()}
            row |= {f"{group}_Covariate{name}": value for name, value in found.items()}
        pooled = np.sqrt((values[outcome].var() + values[~outcome].var()) / 2)
        yield row | {
            "StandardizedMeanDiff": (values[outcome].mean() - values[~outcome].mean()) / pooled if pooled else None
        }


def aggregate(covariates, members, keys, min_cell=5, floor=0.01):
    """FeatureExtraction's two tables for some of the patients, hidden as Characterization hides them."""
    counts, size = [], members.sum()
    for covariate, values in covariates.items():
        count = int(values[members].sum())
        if covariate != SCORE and count and count / size >= floor:
            shown = {"sum_value": count, "average_value": float(f"{count / size:.7g}")}
            hidden = {"sum_value": -min_cell, "average_value": None}
            counts.append(keys | {"covariate_id": covariate} | (shown if count >= min_cell else hidden))
    having = covariates[SCORE][members & (covariates[SCORE] > 0)]
    score = {"covariate_id": SCORE, "count_value": len(having), "average_value": round(having.sum() / size, 3)}
    return counts, [keys | score | {"standard_deviation": round(having.std(ddof=1), 3)}]


def characterization(groups, covariates, database="a"):
    """`groups` maps (setting, cohort type, outcome id, days observed before) to its members."""
    tables = {"covariates": [], "covariates_continuous": [], "cohort_counts": []}
    for (setting, kind, outcome, observed), members in groups.items():
        keys = {"database_id": database, "cohort_type": kind, "target_cohort_id": 1, "outcome_cohort_id": outcome}
        counts, scores = aggregate(covariates, members, keys | {"setting_id": f"{setting:1>26}"})
        tables["covariates"] += counts
        tables["covariates_continuous"] += scores
        tables["cohort_counts"].append(keys | {"row_count": members.sum(), "min_prior_observation": observed})
    return tables


def risk_factors(outcome, covariates, *, mode="CohortIncidence", min_smd=0, min_count=0, at_risk=None, **ids):
    """Characterization 3's tables. Only those `at_risk` can be non-cases. `ids` replace those of the analysis."""
    ids = {"database": "a", "run": "f00d", "cohort": 1, "outcome_id": 3, "case": 1} | ids
    run = {"database_id": ids["database"], "setting_id": ids["run"]}
    target, case = run | {"characterization_target_id": 10 * ids["cohort"]}, {"characterization_case_id": ids["case"]}
    everyone = np.ones_like(outcome)
    compared = everyone if mode == "Efficient" else ~outcome & (everyone if at_risk is None else at_risk)
    counts, scores = {}, {}
    for group, members in (("case", outcome), ("non_case", compared)):
        for found, rows in zip((counts, scores), aggregate(covariates, members, {}), strict=True):
            for row in rows:
                covariate = row.pop("covariate_id")
                found.setdefault(covariate, {}).update({f"{group}_{name}": value for name, value in row.items()})

    def shown(covariate):
        first, second = covariates[covariate][outcome], covariates[covariate][compared]
        differs = abs(first.mean() - second.mean()) >= min_smd * np.sqrt((first.var() + second.var()) / 2)
        return differs and first.sum() + second.sum() >= min_count

    zeros = {f"{group}_{name}_value": 0 for group in ("case", "non_case") for name in ("sum", "average")}
    whole = aggregate(covariates, everyone, target)
    limits = {"min_characterization_mean": 0.01, "min_covariate_count": min_count, "min_smd": min_smd}
    return {
        "c_risk_factor_covariates": [run | case | {"covariate_id": c} | zeros | counts[c] for c in counts if shown(c)],
        "c_risk_factor_covariates_continuous": [run | case | {"covariate_id": SCORE} | scores[SCORE]],
        "c_target_covariates": whole[0],
        "c_target_covariates_continuous": whole[1],
        "c_case_settings": [target | case | {"outcome_id": ids["outcome_id"], "outcome_washout_days": ids["case"]}],
        "c_target_settings": [target | {"target_id": ids["cohort"], "min_prior_observation": 365}],
        "c_execution_settings": [run | {"mode": mode} | limits],
    }
