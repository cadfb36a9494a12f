"""What `estimate` returns. Anything that costs more than the estimate itself is worked out when it is asked for."""

from collections.abc import Callable
from itertools import groupby

import numpy as np
import polars as pl

from elsewhere.arrays import Floats
from elsewhere.display import as_percent
from elsewhere.errors import LimitError, UsageError
from elsewhere.estimation import comparison, tables
from elsewhere.estimation.intervals import intervals
from elsewhere.estimation.result_advice import EstimateAdvice
from elsewhere.estimation.result_explanations import EstimateExplanations
from elsewhere.estimation.result_planning import EstimatePlanning
from elsewhere.inputs import Thresholds
from elsewhere.metrics import curves
from elsewhere.metrics.by_score import NEEDS_POINTS, risk_at_score, risk_by_score
from elsewhere.metrics.distribution import distribution
from elsewhere.metrics.registry import check_thresholds, name_to_rank_by, reported
from elsewhere.metrics.sample import Weighted
from elsewhere.metrics.tables import floats, table_of
from elsewhere.report.estimate_plots import EstimatePlots
from elsewhere.report.records import EstimateRecord, SiteModelRecord
from elsewhere.results import Result
from elsewhere.summaries.summary import Summary

MOST_SCORES = 1000  # Each score's interval takes a regression of its own.


class Estimate(EstimateAdvice, EstimateExplanations, EstimatePlanning, Result, EstimatePlots):
    """Each model's estimated performance at each site. Print it, or ask for its tables, plots and report.

    Attributes
    ----------
    findings : tuple of Finding
        Everything that was noticed.
    summaries : tuple of Summary
        The sites' statistics, as they were matched to the internal columns.
    cohort : Cohort
        The internal rows.
    confidence_level : float
        Of the intervals.

    Examples
    --------
    >>> import elsewhere as ew
    >>> result = ew.estimate("internal.csv", "site.json", outcome="y", predictions=["p_lr", "p_gbm"], metrics="auroc")
    >>> result.differences().select("model", "versus", "metric").rows()
    [('p_lr', 'p_gbm', 'auroc')]
    """

    def heading(self) -> str:
        """The line that is printed above the table.

        Returns
        -------
        str
            What the estimate rests on.
        """
        follow_up = self.cohort.follow_up
        by = f" by time {follow_up.horizon:g}, with censoring taken to be independent" if follow_up else ""
        return (
            f"Estimated, not externally validated: from {self.cohort.size:,} rows of {self.cohort.source} "
            f"({np.count_nonzero(self.cohort.outcome):,} cases{by}), by the method {self.settings.method.name!r}, "
            f"with {as_percent(self.confidence_level)} intervals"
        )

    def table(self, *, subgroups: bool = False) -> pl.DataFrame:
        """The estimates.

        Parameters
        ----------
        subgroups : bool
            Whether rows for its subgroups follow each site's.

        Returns
        -------
        polars.DataFrame
            A row for each site, model and metric. `lower`, `upper` and `standard_error` are about the site's patients
            at large. `sample_lower` and `sample_upper` bound what a validation on the summarised rows would give.
            `basis` says whether a figure was "estimated", "given" by the site, or rests on an "assumed" outcome rate.
        """
        chosen = self.estimates if subgroups else self._chosen()
        return tables.estimates_table(chosen, self.settings.metrics, self.cohort.scales, self._internal_values)

    def balance(self) -> pl.DataFrame:
        """Whether the weighted rows match the sites.

        Returns
        -------
        polars.DataFrame
            Every statistic at the site, and in the internal rows `before` and `after` weighting. The differences are
            distances from the site's range, in internal standard deviations.
        """
        return tables.balance_table(self.estimates, self.cohort.labels_of)

    def diagnostics(self) -> pl.DataFrame:
        """How many rows each estimate rests on.

        Returns
        -------
        polars.DataFrame
            For cases and non-cases: effective sizes, the `largest` weight, the Kullback-Leibler `divergence` from the
            base weights, and the share of those that was `borrowed` from the model.
        """
        return tables.weights_table(self.estimates)

    def trace(self) -> pl.DataFrame:
        """The solver's progress.

        Returns
        -------
        polars.DataFrame
            The standardised `residual` at each `iteration`.
        """
        return tables.trace_table(self.estimates)

    def uncertainty(self) -> pl.DataFrame:
        """Where each standard error comes from.

        Returns
        -------
        polars.DataFrame
            The parts `internal_sample`, `site_sample`, `unseen_shift` and `statistics`, whose squares add up to the
            square of the standard error.
        """
        return tables.uncertainty_table(self.estimates, self.settings.metrics, self.cohort.scales)

    def weights(self, site: str | None = None, model: str | None = None) -> pl.DataFrame:
        """One site's weights for one model.

        Parameters
        ----------
        site, model : str, optional
            A name can be left out where there is no other.

        Returns
        -------
        polars.DataFrame
            A line for each internal row, in order. `weight` sums to 1, and is `as_case` plus `as_non_case`. Where
            events are scarce a row has some of both, so use those two for metrics. Of a very large cohort, only a
            sample of the rows has any weight.
        """
        found = self._only(site, model)
        non_case, case = self._on_all_rows(found, found.weights)
        return pl.DataFrame({"weight": case + non_case, "as_case": case, "as_non_case": non_case}).with_row_index("row")

    def roc_curve(self, site: str | None = None, model: str | None = None) -> pl.DataFrame:
        """Sensitivity against the false positive rate.

        Parameters
        ----------
        site, model : str, optional
            The default is all of them.

        Returns
        -------
        polars.DataFrame
            Rows whose `site` is null are the internal curve.
        """
        return self._curves(curves.roc_curve, site, model)

    def precision_recall_curve(self, site: str | None = None, model: str | None = None) -> pl.DataFrame:
        """Precision against recall.

        Parameters
        ----------
        site, model : str, optional
            The default is all of them.

        Returns
        -------
        polars.DataFrame
            Rows whose `site` is null are the internal curve.
        """
        return self._curves(curves.precision_recall_curve, site, model)

    def calibration_curve(self, site: str | None = None, model: str | None = None) -> pl.DataFrame:
        """Smoothed observed risk against prediction.

        Parameters
        ----------
        site, model : str, optional
            The default is all of them.

        Returns
        -------
        polars.DataFrame
            Rows whose `site` is null are the internal curve.
        """
        return self._curves(lambda weighted: curves.calibration_curve(weighted, None), site, model, risks=True)

    def decision_curve(
        self, site: str | None = None, model: str | None = None, *, thresholds: Thresholds | None = None
    ) -> pl.DataFrame:
        """Net benefit, beside that of treating all and none.

        Parameters
        ----------
        site, model : str, optional
            The default is all of them.
        thresholds : list of float, optional
            The default runs to about ten times the outcome rate.

        Returns
        -------
        polars.DataFrame
            Rows whose `site` is null are the internal curve.
        """
        cuts = None if thresholds is None else np.array(check_thresholds(thresholds))
        return self._curves(lambda weighted: curves.decision_curve(weighted, cuts), site, model, risks=True)

    def distribution(
        self, site: str | None = None, model: str | None = None, *, cuts: Thresholds | None = None
    ) -> pl.DataFrame:
        """The predictions among the cases and among the non-cases.

        Parameters
        ----------
        site, model : str, optional
            The default is all of them.
        cuts : list of float, optional
            The risks, or points, at which bands start. By default a band is 5% of risk, or one score.

        Returns
        -------
        polars.DataFrame
            The shares of the `cases` and of the `non_cases` from each band's `start` to just below its `end`. Rows
            whose `site` is null are internal.
        """
        return self._curves(lambda weighted: distribution(weighted, cuts), site, model)

    def risk_by_score(self, site: str | None = None, model: str | None = None) -> pl.DataFrame:
        """The risk to expect at each score of a points score.

        Parameters
        ----------
        site, model : str, optional
            The default is all sites and all points scores.

        Returns
        -------
        polars.DataFrame
            Each internal `score`, its `share` of the site's patients, and their `observed` risk from `lower` to
            `upper`. Rows whose `site` is null are internal.
        """
        if not self.cohort.points or model not in (None, *self.cohort.points):
            raise UsageError(NEEDS_POINTS)
        level = self.confidence_level
        rows: list[dict[str, object]] = []
        for name in self.cohort.points if model is None else [model]:
            internal = risk_by_score(self._internal(name), level)
            if len(internal) > MOST_SCORES:
                raise LimitError(f"{name!r} has over {MOST_SCORES:,} different scores. Round them or band them first.")
            rows += ({"site": None, "model": name} | row for row in internal.iter_rows(named=True))
            metrics = [risk_at_score(score) for score in internal["score"]]
            for found in self._weights(self._answered(site, name)):
                measured = [metric.measure(found.weighted) for metric in metrics]
                limits = intervals(found, metrics, measured, level)[1]
                rows += (
                    {"site": found.site.target.site, "model": name, "score": score, "share": each.share}
                    | {"observed": each.value, "lower": lower, "upper": upper}
                    for score, each, (lower, upper) in zip(internal["score"], measured, limits[:, :2], strict=True)
                    if each.value is not None
                )
        return table_of(rows, {"site": str, "model": str} | floats("score", "share", "observed", "lower", "upper"))

    def differences(self, site: str | None = None, *, metric: str | None = None) -> pl.DataFrame:
        """Each model's metrics less each other's at the same site.

        Parameters
        ----------
        site : str, optional
            The default is all of them.
        metric : str, optional
            One of this estimate's metrics, as in "auroc" or "sensitivity@0.1". The default is all of them.

        Returns
        -------
        polars.DataFrame
            The `difference` of `model` less `versus`, with a paired interval and `p_value`.
        """
        estimates, metrics = self._answered(site), self.settings.metrics
        rows: list[dict[str, object]] = []
        if metric is not None:
            only, estimates = self._of_metric(metric, site, None)
            metrics = (only,)
        errors = self._errors(estimates, metrics)
        for _, group in groupby(estimates, key=lambda each: each.target.site):
            at_site = list(group)
            rows += comparison.differences(
                at_site, [next(errors) for _ in at_site], metrics, self.cohort.scales, self.confidence_level
            )
        numbers = floats("difference", "lower", "upper", "p_value", "standard_error", "threshold")
        return table_of(rows, {"site": str, "model": str, "versus": str, "metric": str} | numbers)

    def covariance(self, metric: str, model: str) -> Floats:
        """How one model's errors at the sites are related, through the internal rows that they share.

        Parameters
        ----------
        metric : str
            One of this estimate's metrics, as in "auroc" or "sensitivity@0.1".
        model : str
            Its name.

        Returns
        -------
        numpy.ndarray
            A square matrix over the sites that have an estimate, in the table's order.
        """
        only, _ = self._of_metric(metric, None, model)
        return self._covariance(model, self.settings.metrics.index(only))

    def ranking(self, metric: str = "auroc") -> pl.DataFrame:
        """The models, best first by their mean over the sites that were answered for all of them.

        Parameters
        ----------
        metric : str
            One of this estimate's metrics, as in "auroc" or "sensitivity@0.1".

        Returns
        -------
        polars.DataFrame
            Each model's `mean` with its interval, its `worst` figure, and its ranks. `tied_with` names the models that
            the data cannot tell from it.
        """
        only, estimates = self._of_metric(name_to_rank_by(metric), None, None)
        if only.ideal is None:
            raise UsageError(f"{metric} describes a site and ranks no model. Choose a measure of performance.")
        sites = [each.target.site for each in estimates]
        models = sum(map(only.suits, self.cohort.scales.values()))
        estimates = [each for each in estimates if sites.count(each.target.site) == models]
        errors = self._errors(estimates, [only])
        rows = comparison.ranking(estimates, errors, only, self.confidence_level) if estimates else ()
        figures = {"model": str, **floats("mean", "lower", "upper", "worst"), "worst_site": str, "sites": int}
        table = table_of(rows, figures | floats("rank_by_mean", "rank_by_worst") | {"tied_with": str})
        return table.with_columns(pl.col("^rank_.*$").rank("min")).sort("rank_by_mean", maintain_order=True)

    def _record(self) -> EstimateRecord:
        targets, estimates = {}, []
        for found in self.estimates:
            t, balance = found.target, found.balance
            targets[t.site, t.subgroup] = Summary(
                t.site, t.size, t.outcome_rate, t.statistics, scores=dict(t.scores), effective_size=t.effective_size
            )
            if t.subgroup is None:
                before, after = balance.differences(balance.before), balance.differences(balance.after)
                rows = self.row_samples[None].cohort if found.is_on_sample else self.cohort
                estimates.append(
                    SiteModelRecord(
                        t.site, found.model, found.verdict, rows, balance.statistics, balance.before, before, after
                    )
                )
        return EstimateRecord(
            method=self.settings.method.name,
            metrics=self.settings.metrics,
            confidence_level=self.settings.confidence_level,
            resamples=self.settings.resamples,
            seed=self.settings.seed,
            findings=self.findings,
            summaries=self.summaries,
            targets=targets,
            cohorts=self.cohorts,
            estimates=estimates,
            tables=self,
            weighted=lambda site, model: self._only(site, model).weighted,
            advice=lambda: self._advice,
        )

    def _opening(self) -> str:
        return self._wording().text()

    def _shown(self) -> pl.DataFrame:
        """A verdict of "ok" is not to be read as one on the model."""
        names = [metric.name for metric in reported(self.settings.metrics)]
        table = self.table(subgroups=True).filter(pl.col("metric").is_in(names))
        return self._trimmed(table).rename({"verdict": "method_checks"})

    def _curves(
        self, curve: Callable[[Weighted], pl.DataFrame], site: str | None, model: str | None, *, risks: bool = False
    ) -> pl.DataFrame:
        """A curve that needs `risks` leaves out points scores, and is an error if there is nothing else."""

        def labelled(site: str | None, model: str, weighted: Weighted) -> pl.DataFrame:
            keys = pl.DataFrame({"site": [site], "model": [model]}, {"site": str, "model": str})
            return keys.join(curve(weighted), how="cross", maintain_order="right")

        models = [name for name in self.cohort.predictions if model in (None, name)]
        if risks:
            models = [name for name in models if name not in self.cohort.points] or models
        weighed = self._weights(each for each in self._answered(site, model) if each.model in models)
        estimated = [labelled(each.site.target.site, each.model.name, each.weighted) for each in weighed]
        return pl.concat([*(labelled(None, name, self._internal(name)) for name in models), *estimated])
