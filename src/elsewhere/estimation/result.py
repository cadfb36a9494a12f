"""What `estimate` returns. Anything that costs more than the estimate itself is worked out when it is asked for."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from math import isnan

import numpy as np
import polars as pl

from elsewhere.arrays import Floats
from elsewhere.data.cohort import Cohort
from elsewhere.errors import DataError, UsageError, check_choice
from elsewhere.estimation import comparison, diagnostics
from elsewhere.estimation.assessment import Assessment, Settings, basis
from elsewhere.estimation.diagnostics import labels
from elsewhere.estimation.explanation import Explanation
from elsewhere.estimation.fitting import Fit
from elsewhere.estimation.pictures import Pictures
from elsewhere.estimation.population import Population
from elsewhere.findings import Finding
from elsewhere.metrics import curves
from elsewhere.metrics.recalibration import Recalibration, recalibrate
from elsewhere.metrics.registry import check_thresholds, select_metrics
from elsewhere.metrics.sample import Weighted
from elsewhere.results import Printed, frame
from elsewhere.summaries.summary import Summary

COLUMNS = (
    "site$ model$ metric$ estimate lower upper internal verdict$ standard_error basis$ threshold subgroup$ "
    "sample_lower sample_upper"
)


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Printed, Pictures):
    """Every table is long. Methods that take `site` and `model` cover them all by default, but for those that say
    that they give one thing. `summaries` are the sites' statistics as they were matched to the internal columns."""

    settings: Settings
    summaries: tuple[Summary, ...]
    findings: tuple[Finding, ...]
    assessments: tuple[Assessment, ...]
    populations: Mapping[str | None, Population]

    @property
    def cohort(self) -> Cohort:
        return self.populations[None].fitter.cohort

    @property
    def confidence_level(self) -> float:
        return self.settings.confidence_level

    def heading(self) -> str:
        cohort = self.cohort
        return (
            f"Estimated, not externally validated: from {cohort.size:,} rows of {cohort.source} "
            f"({np.count_nonzero(cohort.outcome):,} cases), by the method {self.settings.method!r}, "
            f"with {self.confidence_level * 100:g}% intervals"
        )

    def table(self, *, subgroups: bool = False) -> pl.DataFrame:
        """`lower`, `upper` and `standard_error` are about the site's patients at large. `sample_lower` and
        `sample_upper` bound what a validation on the summarised rows would give.
        `basis` says whether a figure was `estimated`, `given` by the site, or rests on an `assumed` outcome rate.
        With `subgroups`, rows for those follow each site's."""
        chosen = self.assessments if subgroups else self._chosen()
        return frame([row for assessment in chosen for row in self._rows(assessment)], COLUMNS).fill_nan(None)

    def _shown(self) -> pl.DataFrame:
        return self._trimmed(self.table(subgroups=True))

    def _rows(self, found: Assessment) -> Iterator[dict[str, object]]:
        internal = self.populations[found.target.subgroup].values(found.model)
        level, sample_errors = self.confidence_level, np.sqrt(found.variance.about_sample)
        for at, metric in enumerate(self.settings.metrics):
            value, error, before = found.values[at], found.errors[at], internal[at]
            lower = upper = sample_lower = sample_upper = None
            if not isnan(error):
                centre = float(np.clip(value + found.sample_offsets[at], *metric.range))
                ends = metric.interval(centre, sample_errors[at], level)
                sample_lower, sample_upper = min(ends[0], value), max(ends[1], value)
                ends = metric.interval(value, error, level, found.people[at])
                lower, upper = min(ends[0], sample_lower), max(ends[1], sample_upper)
            yield labels(found) | {
                "metric": metric.name,
                "estimate": value,
                "lower": lower,
                "upper": upper,
                "internal": before,
                "verdict": found.verdict,
                "standard_error": error,
                "basis": None if isnan(value) else basis(found, metric),
                "threshold": metric.threshold,
                "sample_lower": sample_lower,
                "sample_upper": sample_upper,
            }

    def balance(self) -> pl.DataFrame:
        """Every statistic at the site, and in the internal rows before and after weighting. The differences are
        distances from the site's range, in internal standard deviations."""
        return diagnostics.balance_table(self.assessments, self.cohort.labels_of)

    def diagnostics(self) -> pl.DataFrame:
        """For cases and non-cases: effective sizes, the largest weight, the Kullback-Leibler divergence from the base
        weights, and the share of those that was borrowed from the model."""
        return diagnostics.weights_table(self.assessments)

    def trace(self) -> pl.DataFrame:
        """The solver's standardised residual at each iteration."""
        return diagnostics.trace_table(self.assessments)

    def uncertainty(self) -> pl.DataFrame:
        """Each standard error's four sources, whose squares add up to its square."""
        return diagnostics.uncertainty_table(self.assessments, self.settings.metrics)

    def weights(self, site: str | None = None, model: str | None = None) -> pl.DataFrame:
        """One site's weights for one model: a line for each internal row, in order. `weight` sums to 1, and is
        `as_case` plus `as_non_case`. Where events are scarce a row has some of both, so use those two for metrics."""
        fit = self._fit(self._one(site, model))
        non_case, case = fit.by_row(fit.weights)
        return pl.DataFrame({"weight": case + non_case, "as_case": case, "as_non_case": non_case}).with_row_index("row")

    def recalibration(self, site: str | None = None, model: str | None = None, *, slope: bool = True) -> Recalibration:
        """The correction of one model that is estimated to fit one site best."""
        return recalibrate(self._fit(self._one(site, model)).weighted, slope=slope)

    def roc_curve(self, site: str | None = None, model: str | None = None) -> pl.DataFrame:
        """In this and the other curves, the rows whose `site` is null are the internal curve."""
        return self._curves(curves.roc_curve, site, model)

    def precision_recall_curve(self, site: str | None = None, model: str | None = None) -> pl.DataFrame:
        return self._curves(curves.precision_recall_curve, site, model)

    def calibration_curve(self, site: str | None = None, model: str | None = None) -> pl.DataFrame:
        """Smoothed observed risk against prediction."""
        return self._curves(lambda weighted: curves.calibration_curve(weighted).drop("lower", "upper"), site, model)

    def decision_curve(
        self, site: str | None = None, model: str | None = None, *, thresholds: Iterable[float] | None = None
    ) -> pl.DataFrame:
        cuts = None if thresholds is None else np.array(check_thresholds(thresholds))
        return self._curves(lambda weighted: curves.decision_curve(weighted, cuts), site, model)

    def differences(self, site: str | None = None) -> pl.DataFrame:
        """Each model's metrics less each other's at the same site, with paired intervals."""
        fitter, rows = self.populations[None].fitter, list[dict[str, object]]()
        for _, at_site in groupby(self._answered(site), key=lambda found: found.target.site):
            rows += comparison.differences(fitter, list(at_site), self.settings)
        columns = "site$ model$ versus$ metric$ difference lower upper p_value standard_error threshold"
        return frame(rows, columns).fill_nan(None)

    def covariance(self, metric: str, model: str) -> Floats:
        """Of one model's estimates over the sites that have one, in the table's order."""
        settings, found = self._narrowed(metric, None, model)
        matrix: Floats = comparison.covariance(self.populations[None].fitter, found, settings)[0]
        np.fill_diagonal(matrix, [each.variance.about_population[0] for each in found])
        return matrix

    def ranking(self, metric: str = "auroc") -> pl.DataFrame:
        """The models, best first by their mean over the sites that answered for all of them. `tied_with` names the
        models that the data cannot tell from this one."""
        settings, found = self._narrowed(metric, None, None)
        if settings.metrics[0].ideal is None:
            raise UsageError(f"{metric} describes a site and ranks no model. Choose a measure of performance.")
        models, sites = list(self.cohort.predictions), [each.target.site for each in found]
        found = [each for each in found if sites.count(each.target.site) == len(models)]
        rows = list(comparison.ranking(self.populations[None].fitter, found, settings))
        table = frame(rows, "model$ mean lower upper worst worst_site$ sites# rank_by_mean rank_by_worst tied_with$")
        return table.with_columns(pl.col("^rank_.*$").rank("min")).sort("rank_by_mean", maintain_order=True)

    def drivers(
        self, metric: str = "auroc", *, site: str | None = None, model: str | None = None, most: int = 8
    ) -> pl.DataFrame:
        """Leave one out: the estimate `without` each leading variable's statistics, and their `effect` on it."""
        table = self._explained(metric, site, model, lambda why: why.drivers(most), "variable$ without effect")
        order = pl.col("effect").abs().fill_null(0)
        return table.with_columns(
            pl.col("variable", "without", "effect").sort_by(order, descending=True).over("site", "model")
        )

    def decomposition(
        self, metric: str = "auroc", *, site: str | None = None, model: str | None = None
    ) -> pl.DataFrame:
        """The change from the `internal` figure, as that due to the `outcome_rate` and that due to the `case_mix`."""
        internal = {
            name: self.populations[None].weighted(name) for name in self.cohort.predictions if model in (None, name)
        }
        columns = "internal outcome_rate case_mix"
        return self._explained(
            metric, site, model, lambda why: why.decomposition(internal[why.assessment.model]), columns
        )

    def bounds(
        self,
        metric: str = "auroc",
        *,
        shifts: float | Iterable[float] = (0, 0.05, 0.1, 0.2, 0.3),
        site: str | None = None,
        model: str | None = None,
    ) -> pl.DataFrame:
        """The `least` and `most` that the metric could be if, in each class, a trait that no statistic reports differed
        by `shift` standard deviations. `lower` and `upper` add sampling error."""
        sizes = np.abs(np.array(list(shifts) if isinstance(shifts, Iterable) else [shifts], dtype=float))
        return self._explained(metric, site, model, lambda why: why.bounds(sizes), "shift least most lower upper")

    def next_statistics(
        self, metric: str = "auroc", *, site: str | None = None, model: str | None = None, most: int = 3
    ) -> pl.DataFrame:
        """The statistics that would each narrow the interval most, if the site gave one more."""
        columns = "statistic$ half_width half_width_after"
        return self._explained(metric, site, model, lambda why: why.next_statistics(most), columns)

    def _chosen(self, site: str | None = None, model: str | None = None) -> list[Assessment]:
        for name, given, known in (
            ("site", site, [s.site for s in self.summaries]),
            ("model", model, self.cohort.predictions),
        ):
            if given is not None:
                check_choice(name, given, known)
        whole = (found for found in self.assessments if found.target.subgroup is None)
        return [found for found in whole if site in (None, found.target.site) and model in (None, found.model)]

    def _answered(self, site: str | None = None, model: str | None = None) -> list[Assessment]:
        return [found for found in self._chosen(site, model) if found.verdict != "refused"]

    def _one(self, site: str | None, model: str | None) -> Assessment:
        first, *others = self._chosen(site, model)
        if others:
            raise UsageError(f"Name one site and one model, as in site={first.target.site!r}, model={first.model!r}.")
        if first.verdict == "refused":
            raise DataError(f"{first.target.site} was refused for {first.model}. The findings say why.")
        return first

    def _fit(self, found: Assessment) -> Fit:
        fitter = self.populations[found.target.subgroup].fitter
        return fitter.fit(fitter.pose(found.target), found.model)

    def _narrowed(self, metric: str, site: str | None, model: str | None) -> tuple[Settings, list[Assessment]]:
        """The settings and assessments as if `metric` were the only one, where it has a value."""
        keys = [each.key for each in self.settings.metrics]
        key = select_metrics(metric)[0].key
        check_choice("metric of this estimate", key, keys)
        at = [keys.index(key)]
        found = [replace(a, values=a.values[at], variance=a.variance.of(at)) for a in self._answered(site, model)]
        return replace(self.settings, metrics=(self.settings.metrics[at[0]],)), [
            a for a in found if not isnan(a.values[0])
        ]

    def _explained(
        self,
        metric: str,
        site: str | None,
        model: str | None,
        rows: Callable[[Explanation], Iterable[dict[str, object]]],
        columns: str,
    ) -> pl.DataFrame:
        settings, chosen = self._narrowed(metric, site, model)
        fitter, (only,) = self.populations[None].fitter, settings.metrics
        found = [
            labels(each) | {"metric": only.key, "estimate": each.values[0]} | row
            for each in chosen
            for row in rows(Explanation(fitter, each, only, self.confidence_level))
        ]
        return frame(found, f"site$ model$ metric$ estimate {columns}").fill_nan(None)

    def _curves(self, curve: Callable[[Weighted], pl.DataFrame], site: str | None, model: str | None) -> pl.DataFrame:
        def labelled(name: str | None, model: str, weighted: Weighted) -> pl.DataFrame:
            keys = frame([{"site": name, "model": model}], "site$ model$")
            return keys.join(curve(weighted), how="cross", maintain_order="right")

        estimated = [labelled(a.target.site, a.model, self._fit(a).weighted) for a in self._answered(site, model)]
        models = [name for name in self.cohort.predictions if model in (None, name)]
        return pl.concat(
            [*(labelled(None, name, self.populations[None].weighted(name)) for name in models), *estimated]
        )
