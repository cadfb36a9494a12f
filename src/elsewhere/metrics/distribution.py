"""How the predictions are distributed among the cases and among the non-cases."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from elsewhere.metrics.registry import check_thresholds, threshold_numbers
from elsewhere.metrics.sample import Weighted

USUAL_CUTS = np.arange(1, 20) / 20


def distribution(weighted: Weighted, cuts: float | Iterable[float] | None = None) -> pl.DataFrame:
    """The share of the `cases` and of the `non_cases` in each band, from its `start` to just below its `end`.

    The `cuts` between the bands are risks, by default 5% apart, or for a points score points, by default each score.
    The shares of a class that has no weight are null.
    """
    sample, scale = weighted.sample, weighted.sample.scale
    if cuts is None:
        inner = USUAL_CUTS if scale is None else scale.scores[1:]
    else:
        inner = np.unique(check_thresholds(cuts) if scale is None else threshold_numbers(cuts))
    edges = np.r_[0.0, inner, 1.0] if scale is None else np.r_[-np.inf, inner, np.inf]
    levels_above = np.r_[sample.levels.size, sample.flagged(inner), 0]
    table = {"start": edges[:-1], "end": edges[1:]}
    for name, running in (("cases", weighted.true_positives), ("non_cases", weighted.false_positives)):
        above = np.append(0, running)[levels_above]
        table[name] = (above[:-1] - above[1:]) / (above[0] or np.nan)
    return pl.DataFrame(table, nan_to_null=True)
