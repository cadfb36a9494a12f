"""What an estimate holds, and how its tables find the sites, models and weights that they are about."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.data.cohort import Cohort
from elsewhere.errors import DataError, UsageError, check_choice
from elsewhere.estimation import comparison
from elsewhere.estimation.sampled_rows import RowSample
from elsewhere.estimation.site_estimate import EstimateSettings, SiteEstimate
from elsewhere.estimation.site_weights import SiteWeights
from elsewhere.estimation.term_matrix import TermMatrix
from elsewhere.estimation.weighing import weigh_sites
from elsewhere.findings import Finding
from elsewhere.metrics.registry import Metric, metric_named, metric_values
from elsewhere.metrics.sample import Weighted
from elsewhere.summaries.summary import Summary

KEPT_SITES = 3  # Weights are as long as the rows, so only a few sites' are kept. The others' are found again.
MOST_COMPARED = 1 << 24  # Rows times sites times metrics, in one pass. Each takes 16 bytes.


@dataclass(frozen=True, repr=False, eq=False)
class EstimateBase:
    settings: EstimateSettings
    summaries: tuple[Summary, ...]
    findings: tuple[Finding, ...]
    estimates: tuple[SiteEstimate, ...]
    cohorts: Mapping[str | None, Cohort]  # The internal rows by subgroup, and all of them under None.
    row_samples: Mapping[str | None, RowSample]  # Of the cohorts that are very large.
    kept_weights: dict[tuple[str, str], SiteWeights]

    @property
    def cohort(self) -> Cohort:
        return self.cohorts[None]

    @property
    def confidence_level(self) -> float:
        return self.settings.confidence_level

    def _internal(self, model: str, subgroup: str | None = None) -> Weighted:
        cohort = self.cohorts[subgroup]
        return Weighted.of(cohort.classes, cohort.predictions[model], cohort.scales[model])

    @cached_property
    def _internal_values(self) -> dict[tuple[str | None, str], Floats]:
        return self._measured_internally(self.settings.metrics)

    def _measured_internally(self, metrics: Sequence[Metric]) -> dict[tuple[str | None, str], Floats]:
        """By subgroup and model."""
        pairs = {(each.target.subgroup, each.model) for each in self.estimates}
        return {(subgroup, model): metric_values(metrics, self._internal(model, subgroup)) for subgroup, model in pairs}

    def _chosen(self, site: str | None = None, model: str | None = None) -> list[SiteEstimate]:
        """The estimates for whole sites."""
        if site is not None:
            check_choice("site", site, [summary.site for summary in self.summaries])
        if model is not None:
            check_choice("model", model, self.cohort.predictions)
        whole = (each for each in self.estimates if each.target.subgroup is None)
        return [each for each in whole if site in (None, each.target.site) and model in (None, each.model)]

    def _answered(self, site: str | None = None, model: str | None = None) -> list[SiteEstimate]:
        return [each for each in self._chosen(site, model) if each.verdict != "refused"]

    def _of_metric(self, name: str, site: str | None, model: str | None) -> tuple[Metric, list[SiteEstimate]]:
        """That metric, and the estimates that have a value of it, as if it were their only one."""
        key, keys = metric_named(name).key, [metric.key for metric in self.settings.metrics]
        check_choice("metric of this estimate", key, keys)
        at = keys.index(key)
        valued = (each for each in self._answered(site, model) if not np.isnan(each.values[at]))
        return self.settings.metrics[at], [each.of_metrics([at]) for each in valued]

    @cached_property
    def _known_covariances(self) -> dict[tuple[str, int], Floats]:
        return {}

    def _covariance(self, model: str, at: int) -> Floats:
        """Between sites, for the metric at that place. Most of the work is to find the weights again, so the later
        metrics that have values at the same sites are done with it, as far as memory allows."""
        if (model, at) not in self._known_covariances:
            metrics, answered = self.settings.metrics, self._answered(None, model)
            undefined = np.isnan([each.values for each in answered]).reshape(len(answered), len(metrics))
            alike = [other for other in range(at, len(metrics)) if (undefined[:, other] == undefined[:, at]).all()]
            on_sample = None in self.row_samples and all(each.is_on_sample for each in answered)
            rows = self.row_samples[None].cohort.size if on_sample else self.cohort.size
            places = alike[: 1 + MOST_COMPARED // (rows * len(self.summaries))]
            estimates = [each.of_metrics(places) for each in answered if not np.isnan(each.values[at])]
            errors = self._errors(estimates, [metrics[place] for place in places])
            for index, matrix in enumerate(comparison.covariance(errors, np.eye(len(estimates)))):
                np.fill_diagonal(matrix, [each.variance.about_population[index] for each in estimates])
                self._known_covariances[model, places[index]] = matrix
        return self._known_covariances[model, at].copy()

    def _weights(self, estimates: Iterable[SiteEstimate]) -> Iterator[SiteWeights]:
        """Those that were not kept are found again, on the same matrix for as long as it serves."""
        matrix = next((kept.model.matrix for kept in self.kept_weights.values()), None)
        for (target, on_sample), group in groupby(estimates, key=lambda each: (each.target, each.is_on_sample)):
            models = [each.model for each in group]
            kept = [self.kept_weights.get((target.site, model)) for model in models]
            if target.subgroup is None and all(kept):
                # Copies, so that the arrays derived from them do not stay in memory with the result.
                yield from map(replace, filter(None, kept))
                continue
            rows = self.row_samples[target.subgroup].cohort if on_sample else self.cohorts[target.subgroup]
            if matrix is None or (matrix.cohort, matrix.terms, matrix.scores) != (rows, target.terms, target.scores):
                matrix = TermMatrix(rows, target.terms, target.scores)
            for found in weigh_sites(matrix, [target], models, self.settings.method):
                if target.subgroup is None:
                    self._keep(found)
                yield found

    def _keep(self, found: SiteWeights) -> None:
        """In place of the site that was kept longest, since a site's tables tend to be asked for together."""
        self.kept_weights[found.site.target.site, found.model.name] = replace(found)
        newest = list(dict.fromkeys(site for site, _ in self.kept_weights))[-KEPT_SITES:]
        for pair in [pair for pair in self.kept_weights if pair[0] not in newest]:
            del self.kept_weights[pair]

    def _only(self, site: str | None, model: str | None) -> SiteWeights:
        first, *others = self._chosen(site, model)
        if others:
            raise UsageError(f"Name one site and one model, as in site={first.target.site!r}, model={first.model!r}.")
        if first.verdict == "refused":
            raise DataError(f"{first.target.site} was refused for {first.model}. The findings say why.")
        return next(self._weights([first]))

    def _errors(self, estimates: Sequence[SiteEstimate], metrics: Sequence[Metric]) -> Iterator[comparison.Errors]:
        """They are compared row by row, so they are on all rows unless every estimate is on the sample."""
        on_sample = all(each.is_on_sample for each in estimates)
        for each, found in zip(estimates, self._weights(estimates), strict=True):
            by_row = found.by_row if on_sample else partial(self._on_all_rows, found)
            yield comparison.errors_of(each, found, metrics, by_row)

    def _on_all_rows(self, found: SiteWeights, values: Floats) -> Floats:
        """Values on the points, as (2, rows) for all the internal rows: as non-cases and as cases."""
        by_row = found.by_row(values)
        if (sample := self.row_samples.get(None)) and found.model.matrix.cohort is sample.cohort:
            return sample.on_all_rows(by_row)
        return by_row
