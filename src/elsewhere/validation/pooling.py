"""Random-effects pooling of a model's performance over sites."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.data.load import read_frame
from elsewhere.display import as_percent
from elsewhere.errors import DataError, UsageError, abridged
from elsewhere.estimation.result import Estimate
from elsewhere.files import PathLike
from elsewhere.findings import Finding
from elsewhere.findings.validation import FEW_SITES, NO_POOLED_VALUE, SITE_LEFT_OUT
from elsewhere.inputs import Frame
from elsewhere.metrics.choice import NET_BENEFITS
from elsewhere.metrics.intervals import critical_value
from elsewhere.metrics.registry import Metric, metric_named
from elsewhere.results import Result
from elsewhere.validation.evaluation import Evaluation
from elsewhere.validation.groups import MISSING
from elsewhere.validation.random_effects import SiteValues, fitted, poolable
from elsewhere.weighting.logistic import expit

SCHEMA = {
    "model": pl.String,
    "metric": pl.String,
    "estimate": pl.Float64,
    "lower": pl.Float64,
    "upper": pl.Float64,
    "prediction_lower": pl.Float64,
    "prediction_upper": pl.Float64,
    "standard_error": pl.Float64,
    "threshold": pl.Float64,
    "sites": pl.Int64,
    "tau": pl.Float64,
    "reason": pl.String,
}
NEEDED = ("site", "model", "metric", "estimate", "standard_error")


@dataclass(frozen=True, eq=False, repr=False)
class Pooled(Result):
    """What `pool` returns: the mean over sites, and the range for a new site.

    Attributes
    ----------
    findings : tuple of Finding
        What was noticed.
    confidence_level : float
        The intervals' coverage.
    horizon : float or None
        That of a censored outcome.

    Examples
    --------
    >>> import elsewhere as ew
    >>> sites = {"site": ["A", "B", "C"], "estimate": [0.70, 0.75, 0.80], "standard_error": [0.02] * 3}
    >>> pooled = ew.pool(sites | {"model": ["score"] * 3, "metric": ["auroc"] * 3})
    >>> [finding.code for finding in pooled.findings]
    ['few_sites']
    """

    rows: tuple[dict[str, object], ...]
    findings: tuple[Finding, ...]
    confidence_level: float
    horizon: float | None

    def heading(self) -> str:
        """The text above the printed table.

        Returns
        -------
        str
            What the intervals mean.
        """
        at = "" if self.horizon is None else f" at the horizon, {self.horizon:g}"
        return f"Mean over sites and range for a new site{at}, as {as_percent(self.confidence_level)} intervals"

    def table(self) -> pl.DataFrame:
        """One line for each model and metric.

        Returns
        -------
        polars.DataFrame
            `lower` and `upper` bound the `estimate`, the mean over so many `sites`. `prediction_lower` and
            `prediction_upper` bound a new site's value. `tau` is the standard deviation between sites, on the metric's
            logit, log or linear scale.
        """
        return pl.DataFrame(self.rows, SCHEMA)


def pool(result: Estimate | Evaluation | PathLike | Frame, *, confidence_level: float | None = None) -> Pooled:
    """Pools each model's metrics over sites, with a random-effects model.

    Parameters
    ----------
    result : Estimate, Evaluation, path or data frame
        Estimates for several sites, whose errors are correlated through the internal rows that they share; an
        evaluation by site; or a table of independent sites, such as published validations, with the columns site,
        model, metric, estimate and standard_error. If it has a column horizon, all its lines must agree on that.
    confidence_level : float, optional
        The intervals' coverage. The default is the result's own, or 0.95 for a table.

    Returns
    -------
    Pooled
        The mean over sites, and the range for a new site.

    Examples
    --------
    >>> import elsewhere as ew
    >>> sites = {"site": ["A", "B", "C"], "estimate": [0.70, 0.75, 0.80], "standard_error": [0.02] * 3}
    >>> pooled = ew.pool(sites | {"model": ["score"] * 3, "metric": ["auroc"] * 3})
    >>> round(pooled.table()["estimate"][0], 2)
    0.75
    """
    own_level = result.confidence_level if isinstance(result, Estimate | Evaluation) else 0.95
    level = own_level if confidence_level is None else confidence_level
    critical_value(level)
    table = _site_table(result)
    rows: list[dict[str, object]] = []
    findings: list[Finding] = []
    for (model, name, threshold), sites in table.group_by("model", "metric", "threshold", maintain_order=True):
        metric = metric_named(name if threshold is None or "@" in name else f"{name}@{threshold!r}")
        answered = sites.filter(pl.col("estimate").is_not_null())
        values, errors = answered["estimate"].to_numpy(), answered["standard_error"].to_numpy()
        if (errors < 0).any() or (values < metric.range[0]).any() or (values > metric.range[1]).any():
            raise DataError(
                f"An estimate of {name} is outside {metric.range}, or its standard error is negative. "
                "Give both on the metric's own scale, and not as percentages."
            )
        if isinstance(result, Estimate) and len(answered) > 1:
            covariance = result.covariance(metric.key, model)
        else:
            covariance = np.diag(errors**2)
        measured = SiteValues(values, covariance, answered["size"].to_numpy())
        usable = poolable(metric, measured)
        pooled = _pooled(metric, measured.take(usable), level)
        rows.append({"model": model, "metric": metric.name, "threshold": metric.threshold, **pooled})
        if "reason" in pooled:
            findings.append(NO_POOLED_VALUE(reason=str(pooled["reason"]), statistic=metric.key, model=model))
        elif left_out := sorted(set(sites["site"]) - set(answered["site"].filter(usable))):
            findings.append(SITE_LEFT_OUT(sites=", ".join(left_out), statistic=metric.key, model=model))
    if (count := table["site"].n_unique()) < constants.ADVISED_SITES:
        findings.append(FEW_SITES(count=count))
    return Pooled(tuple(rows), tuple(findings), level, next(iter(table["horizon"]), None))


def _site_table(result: Estimate | Evaluation | PathLike | Frame) -> pl.DataFrame:
    """The needed columns, with `threshold`, `horizon` and the `size` that a value rests on, where that is known."""
    if isinstance(result, Evaluation):
        if len({group.by for group in result.groups}) != 2:
            raise UsageError("Pooling needs an evaluation by one column, the site. Pass by=<that column> to evaluate.")
        sizes = pl.Series([one.size for group in result.groups for one in group.estimates], dtype=pl.Float64)
        table = result.table().with_columns(site="subgroup", size=sizes).filter(pl.col("site") != MISSING)
    elif isinstance(result, Estimate):
        follow_up = result.cohort.follow_up
        table = result.table().with_columns(horizon=pl.lit(follow_up.horizon if follow_up else None))
        # A net benefit rests on all of a site's patients.
        patients = {each.target.site: each.target.size for each in result.estimates if each.target.subgroup is None}
        size = pl.col("site").replace_strict(patients, return_dtype=pl.Float64)
        table = table.with_columns(size=pl.when(pl.col("metric").is_in(NET_BENEFITS)).then(size))
    else:
        table = read_frame(result).drop("size", strict=False)
        if {"internal", "verdict"} <= set(table.columns):
            raise UsageError(
                "These estimates share an internal cohort, and their table does not say how their errors are related. "
                "Pass the result of estimate itself."
            )
    if lacking := [name for name in NEEDED if name not in table.columns]:
        raise DataError(f"The table to pool has no column {lacking[0]!r}. It needs {', '.join(NEEDED)}.")
    numbers = ("estimate", "standard_error", "threshold", "horizon", "size")
    table = table.with_columns(pl.lit(None).alias(name) for name in numbers if name not in table.columns)
    try:
        table = table.select(pl.col(NEEDED[:3]).cast(pl.String).fill_null(""), pl.col(numbers).cast(pl.Float64))
    except pl.exceptions.InvalidOperationError:
        raise DataError("The table to pool has text among its numbers. Leave such cells empty.") from None
    if len(horizons := table["horizon"].unique().sort(nulls_last=True)) > 1:
        listed = abridged(["none" if each is None else f"{each:g}" for each in horizons], 6)
        raise DataError(
            f"The table to pool has figures at different horizons ({listed}), which measure different things. "
            "Pool those of each horizon by themselves."
        )
    if table.select("site", "model", "metric", "threshold").is_duplicated().any():
        raise DataError("The table to pool has a site twice for one model and metric. Keep one line for each.")
    return table.with_columns(pl.when(pl.col(numbers).is_finite()).then(pl.col(numbers)))


def _pooled(metric: Metric, measured: SiteValues, confidence_level: float) -> dict[str, object]:
    from scipy.special import stdtrit

    sites, tail = measured.values.size, (1 + confidence_level) / 2
    if metric.scale == "distance":
        return {"reason": "noise inflates each site's calibration error, so their mean would be too high"}
    if sites < 2:
        return {"sites": sites, "reason": "fewer than two sites have a value"}
    fit = fitted(metric, measured)
    inverses: dict[str, Callable[[Floats], Floats]] = {"logit": expit, "proportion": expit, "log": np.exp}

    def back(shift: float) -> float:
        scaled = np.array(fit.mean + shift)
        value = inverses[metric.scale](np.minimum(scaled, 700)) if metric.scale in inverses else scaled
        return float(np.clip(value, *metric.range))

    mean, half = back(0), stdtrit(sites - 1, tail) * fit.standard_error
    derivative = {"logit": mean * (1 - mean), "proportion": mean * (1 - mean), "log": mean}.get(metric.scale, 1)
    row: dict[str, object] = {"estimate": mean, "lower": back(-half), "upper": back(half)}
    if sites > 2:
        new_site_half = stdtrit(sites - 2, tail) * np.hypot(fit.tau, fit.standard_error)
        row |= {"prediction_lower": back(-new_site_half), "prediction_upper": back(new_site_half)}
    return row | {"standard_error": fit.standard_error * derivative, "sites": sites, "tau": fit.tau}
