"""The observed risk at each score of a points score."""

import numpy as np
import polars as pl

from elsewhere.arrays import Floats, Indices
from elsewhere.metrics.intervals import ROUNDING, critical_value, wilson
from elsewhere.metrics.measured import Measured, Undefined
from elsewhere.metrics.registry import UNIT, Metric
from elsewhere.metrics.sample import Weighted
from elsewhere.metrics.sampling import Sampling

# Estimating the censoring weights lowers a score's variance in proportion to the score's share of the patients. Under
# this share that is left out, as it takes a pass over all the rows for each score.
LEAST_SHARE = 0.01
NEEDS_POINTS = "The risk by score is for a points score. Name one with points= (--points)."


def risk_by_score(
    weighted: Weighted, confidence_level: float = 0.95, clusters: Indices | None = None, cuts: Floats | None = None
) -> pl.DataFrame:
    """A line for each score that someone has, rising. With rising `cuts`, one for each band of scores that they part.

    The interval is Wilson's. With weights, censoring or `clusters`, it is on the number of plain rows that would give
    the same variance, though no more than Kish's effective number. Where all are censored, there is no risk.
    """
    sample, sampling = weighted.sample, Sampling.ordered(weighted, clusters)
    survey = np.ones(sample.size) if sampling.weights is None else sampling.weights
    rows = np.flatnonzero(survey)[::-1]
    survey, is_case = survey[rows] / survey.max(), sample.ordered_outcome[rows]
    weights = survey if sampling.censoring_weights is None else survey * sampling.censoring_weights[rows]
    scores = sample.stated_levels[sample.ordered_level[rows]]
    bands = scores if cuts is None else np.searchsorted(cuts, scores, side="right")
    _, first, line, size = np.unique(bands, return_index=True, return_inverse=True, return_counts=True)
    share = np.bincount(line, weights) / weights.sum()
    total = np.where(share > 0, np.bincount(line, weights), np.nan)
    risk = np.bincount(line, weights * is_case) / total

    # The independent units of a line are its rows, or its parts of the clusters.
    unit, line_of_unit = np.arange(rows.size), line
    if sampling.clusters is not None:
        pairs, unit = np.unique(sampling.clusters[rows] * total.size + line, return_inverse=True)
        line_of_unit = pairs % total.size

    def squares(values: Floats) -> Floats:
        return np.asarray(np.bincount(line_of_unit, np.bincount(unit, values) ** 2) / total**2)

    residuals = is_case - risk[line]
    variance, most = squares(weights * residuals), np.bincount(line, survey) ** 2 / np.bincount(line, survey**2)
    if sampling.censoring_weights is not None:
        for at in np.flatnonzero(share >= LEAST_SHARE):
            influence = np.zeros(sample.size)
            influence[rows[line == at]] = residuals[line == at] / share[at]
            parts = sampling.totals(weighted.with_censoring(influence))
            variance[at] = parts @ parts
    # Where the units do not vary, as at a risk of 0 or 1, each counts once.
    effective = np.divide(risk * (1 - risk), variance, out=1 / squares(weights), where=variance > ROUNDING**2)
    lower, upper = wilson(risk, np.minimum(effective, most), critical_value(confidence_level))
    return pl.DataFrame(
        {
            "score": scores[first],
            "size": size,
            "cases": np.bincount(line[is_case], minlength=size.size),
            "share": share,
            "observed": risk,
            "lower": np.clip(lower, 0, risk),
            "upper": np.clip(upper, risk, 1),
        },
        nan_to_null=True,
    )


def risk_at_score(score: float) -> Metric:
    """The observed risk at one `score` as a metric, for intervals that come from influence values."""

    def formula(weighted: Weighted) -> Measured:
        at_score = weighted.sample.stated_levels == score
        share = float(weighted.both @ at_score)
        if share == 0:
            raise Undefined("no one has this score")
        risk = float(weighted.cases @ at_score) / share
        return Measured(weighted.sample, risk, lambda level, outcome: at_score[level] * (outcome - risk) / share, share)

    return Metric(formula, "observed_risk", f"Observed risk at a score of {score:g}", None, UNIT, "proportion")
