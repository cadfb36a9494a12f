"""What an estimate means for each site. This gathers the grounds; the rule is in `report/advice.py`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import isnan
from typing import Any

import polars as pl

from elsewhere.estimation.result_base import EstimateBase
from elsewhere.estimation.site_estimate import SiteEstimate, estimate_site
from elsewhere.estimation.site_evidence import fewest_in_class, gives_rate, site_evidence
from elsewhere.estimation.site_weights import SiteWeights
from elsewhere.estimation.tables import KEYS
from elsewhere.metrics.choice import choices, gain_metrics, risk_thresholds
from elsewhere.metrics.recalibration_plan import RecalibrationPlan
from elsewhere.metrics.registry import METRICS, Metric
from elsewhere.metrics.tables import table_of
from elsewhere.report.advice import SLIPS, Advice, Grounds, IntervalEstimate, Usefulness, advise
from elsewhere.report.advice_wording import AdviceWording
from elsewhere.report.labels import Labels
from elsewhere.report.records import AdviceRecord

DECIDING = tuple(METRICS[name] for name in ("auroc", "calibration_in_the_large", "calibration_slope"))


class EstimateAdvice(EstimateBase):
    def advice(self, *, subgroups: bool = False) -> pl.DataFrame:
        """What to do next with each model at each site, as far as the intervals allow.

        Parameters
        ----------
        subgroups : bool
            Whether rows for its subgroups follow each site's.

        Returns
        -------
        polars.DataFrame
            Those that need most attention come first. `advice` is "do not use", "recalibrate", "check the data",
            "validate first", "too small to judge", "no estimate", "choose a threshold" or "use". `reason` says why,
            and `evidence` gives the figures in sentences. Only a run with `thresholds` can advise "use".
        """
        wording = self._wording()
        rows = (
            {"site": each.site, "model": each.model, "subgroup": each.subgroup, "advice": each.advice.action}
            | {"reason": each.advice.reason, "evidence": " ".join(wording.paragraph(each).sentences)}
            for whole in wording.wholes
            for each in (whole, *(wording.parts_of(whole) if subgroups else ()))
        )
        return table_of(rows, KEYS | {"advice": str, "reason": str, "evidence": str})

    def _wording(self) -> AdviceWording:
        return AdviceWording(self._advice, Labels.of(self.cohort, self.summaries))

    @cached_property
    def _advice(self) -> tuple[AdviceRecord, ...]:
        """In the order of `estimates`. The weights are found again only where the estimate's own figures fall short."""
        weights = self._weights(filter(self._needs_weights, self.estimates))
        records = [self._advised(each, next(weights) if self._needs_weights(each) else None) for each in self.estimates]
        harmed = {(record.site, record.model) for record in records if record.subgroup and record.is_harmed}
        for at, record in enumerate(records):
            # Harm that the whole site shares is not the subgroup's own, and recalibration may mend it.
            if record.subgroup is None and (record.site, record.model) in harmed and not record.grounds.does_harm:
                grounds = replace(record.grounds, harms_subgroup=True)
                records[at] = replace(record, grounds=grounds, advice=advise(grounds))
        return tuple(records)

    def _thresholds(self, estimate: SiteEstimate) -> list[float]:
        return [] if estimate.model in self.cohort.points else sorted(risk_thresholds(self.settings.metrics))

    def _lacking(self, estimate: SiteEstimate) -> tuple[Metric, ...]:
        """The advice does not depend on which metrics the user chose, so it may need others."""
        scale = self.cohort.scales[estimate.model]
        return tuple(metric for metric in DECIDING if metric not in self.settings.metrics and metric.suits(scale))

    def _needs_weights(self, estimate: SiteEstimate) -> bool:
        return estimate.verdict != "refused" and bool(self._lacking(estimate) or self._thresholds(estimate))

    def _advised(self, estimate: SiteEstimate, found: SiteWeights | None) -> AdviceRecord:
        target, model, thresholds = estimate.target, estimate.model, self._thresholds(estimate)
        figures = dict(_figures(estimate, self.settings.metrics))
        findings = [*estimate.findings, *(f for f in self.findings if f.site is None and f.code in SLIPS)]
        if found and (lacking := self._lacking(estimate)):
            more = estimate_site(target, found, replace(self.settings, metrics=lacking))
            figures.update(_figures(more, lacking))
            findings += more.findings
        noticed = tuple(finding for finding in dict.fromkeys(findings) if finding.severity != "note")
        codes = {finding.code for finding in noticed}
        grounds = Grounds(
            fewest=round(fewest_in_class(target)) if target.outcome_rate or not target.size else target.size // 2,
            auroc=figures.get("auroc"),
            ratio=figures.get("calibration_in_the_large"),
            slope=figures.get("calibration_slope"),
            is_points=model in self.cohort.points,
            is_split=target.split,
            has_outcome_rate=gives_rate(target),
            is_refused=estimate.verdict == "refused",
            has_slip=not SLIPS.isdisjoint(codes),
            has_caution=bool(noticed),
        )
        if found and thresholds:
            grounds = self._with_gains(grounds, found, thresholds)
        return AdviceRecord(
            site=target.site,
            model=model,
            subgroup=target.subgroup,
            verdict="caution" if noticed and estimate.verdict == "ok" else estimate.verdict,
            findings=noticed,
            internal_auroc=self._internal_auroc[target.subgroup, model],
            thresholds=thresholds,
            grounds=grounds,
            advice=advise(grounds),
            flagged=tuple(_flagged(figures, self.settings.metrics)),
        )

    def _with_gains(self, grounds: Grounds, found: SiteWeights, thresholds: Sequence[float]) -> Grounds:
        """The net benefit as the model stands and, if it is to be recalibrated, afterwards."""
        evidence, rate = site_evidence(found, self.confidence_level), found.weighted.prevalence
        gains = tuple(Usefulness.of(row, rate) for row in choices(evidence, thresholds))
        grounds = replace(grounds, gains=gains)
        if advise(grounds) is not Advice.RECALIBRATE_AND_VALIDATE:
            return grounds
        metrics = [metric for threshold in thresholds for metric in gain_metrics(threshold)]
        rows: list[Any] = list(RecalibrationPlan.of(evidence).rows(metrics, None))
        of_metrics = (row for row in rows if "threshold" in row)
        after = {(row["metric"], row["threshold"]): IntervalEstimate.in_row(row, "after") for row in of_metrics}
        gains = tuple(
            Usefulness(threshold, rate, after["net_benefit", threshold], after["net_benefit_over_all", threshold])
            for threshold in (thresholds if after else ())
        )
        return replace(grounds, gains_recalibrated=gains)

    @cached_property
    def _internal_auroc(self) -> dict[tuple[str | None, str], float]:
        """By subgroup and model."""
        auroc, metrics = METRICS["auroc"], self.settings.metrics
        if auroc in metrics:
            return {pair: float(values[metrics.index(auroc)]) for pair, values in self._internal_values.items()}
        return {pair: float(values[0]) for pair, values in self._measured_internally([auroc]).items()}


def _figures(estimate: SiteEstimate, metrics: Sequence[Metric]) -> Iterator[tuple[str, IntervalEstimate]]:
    """The key and the figure of each metric that has a value."""
    for metric, value, limits in zip(metrics, estimate.values.tolist(), estimate.limits.tolist(), strict=True):
        if not isnan(value):
            yield metric.key, IntervalEstimate.of(value, *limits[:2])


def _flagged(
    figures: Mapping[str, IntervalEstimate], metrics: Sequence[Metric]
) -> Iterator[tuple[float, float, float]]:
    """Each threshold in points at which the sensitivity and the specificity were both estimated."""
    for metric in metrics:
        other = metric.key.replace("sensitivity", "specificity")
        if metric.in_points and metric.name == "sensitivity" and {metric.key, other} <= figures.keys():
            assert metric.threshold is not None
            yield metric.threshold, figures[metric.key].value, figures[other].value
