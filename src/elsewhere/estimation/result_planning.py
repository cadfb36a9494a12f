"""The tables of an estimate that say what to do next."""

from collections.abc import Mapping

import polars as pl

from elsewhere.errors import DataError
from elsewhere.estimation.result_base import EstimateBase
from elsewhere.estimation.site_estimate import SiteEstimate
from elsewhere.estimation.site_evidence import gives_rate, knows_rate, site_evidence, site_pilot
from elsewhere.estimation.tables import KEYS, keys
from elsewhere.inputs import Thresholds
from elsewhere.metrics.choice import CHOICE_COLUMNS, choice_thresholds, choices
from elsewhere.metrics.planned_size import SIZE_COLUMNS, planned_sizes, unplanned_sizes, width_goals
from elsewhere.metrics.recalibration import Recalibration
from elsewhere.metrics.recalibration_plan import RECALIBRATED_COLUMNS, RecalibrationPlan, recalibrated_metrics
from elsewhere.metrics.registry import Models
from elsewhere.metrics.tables import table_of


class EstimatePlanning(EstimateBase):
    def recalibration(
        self, site: str | None = None, model: str | None = None, *, slope: bool | None = True
    ) -> Recalibration:
        """The correction of one model that is estimated to fit one site best.

        Parameters
        ----------
        site, model : str, optional
            A name can be left out where there is no other.
        slope : bool or None
            Whether to correct the slope as well as the intercept. With None, it is corrected if that is advised.

        Returns
        -------
        Recalibration
            Its coefficients with their intervals, its `advice`, and its `formula`. Its `apply` corrects predictions.
        """
        found = self._only(site, model)
        plan = RecalibrationPlan.of(site_evidence(found, self.confidence_level))
        if not gives_rate(found.site.target):
            raise DataError(
                f"{found.site.target.site} gave no outcome rate, or only cases and controls, so a correction would "
                "rest on a rate that is assumed. Ask the site for its number of patients and of cases."
            )
        return plan.correction(slope)

    def recalibrated(
        self, site: str | None = None, model: str | None = None, *, slope: bool | None = None
    ) -> pl.DataFrame:
        """The correction for each site, and the performance to expect in its future patients afterwards.

        Parameters
        ----------
        site, model : str, optional
            The default is all of them. Left out are refusals, points scores and sites that gave no outcome rate.
        slope : bool, optional
            Whether to correct the slope as well as the intercept. By default it is corrected where that is advised.

        Returns
        -------
        polars.DataFrame
            Each `metric` `before` and `after` the `correction`, and the `change`, with intervals. The first two rows
            are the correction's own "intercept" and "slope". `after` allows for the noise in those, and `apparent` is
            for the summarised rows themselves. `advised` is "none", "intercept" or "intercept and slope", for a
            `reason`.
        """
        estimates = [each for each in self._of_risks(site, model) if gives_rate(each.target)]
        metrics = recalibrated_metrics(self.settings.metrics)
        rows: list[dict[str, object]] = []
        for each, found in zip(estimates, self._weights(estimates), strict=True):
            plan = RecalibrationPlan.of(site_evidence(found, self.confidence_level))
            rows += (keys(each) | row for row in plan.rows(metrics, slope))
        return table_of(rows, {"site": str, "model": str} | RECALIBRATED_COLUMNS)

    def sample_size(
        self,
        widths: Mapping[str, float] | None = None,
        *,
        site: str | None = None,
        model: str | None = None,
        subgroups: bool = False,
    ) -> pl.DataFrame:
        """How many patients a validation at each site needs, if they are sampled and followed as in its summary.

        Parameters
        ----------
        widths : mapping, optional
            Any metrics, each with the full width that its interval is to have, as in {"net_benefit@0.1": 0.02}. The
            default is 0.1 for the AUROC, 0.2 for the calibration slope, a fifth of calibration in the large, and a
            fifth of the outcome rate for net benefit at each threshold.
        site, model : str, optional
            The default is all of them.
        subgroups : bool
            Whether rows for its subgroups follow each site's. Their patients are of the subgroup alone.

        Returns
        -------
        polars.DataFrame
            For each `metric`, the `patients` and the `cases` to expect among them, for an interval of that `width`
            about its `estimate`. A `reason` says why there is no size, or why it is more than the width needs. The
            `basis` is "assumed" where the site gave no outcome rate, hid it, or said nothing of its censoring.
        """
        scales, estimates = self._scales(model), self._selected(site, model, subgroups)
        goals = width_goals(widths, self.settings.metrics, scales)
        rows: list[dict[str, object]] = []
        horizons = {summary.site: summary.horizon for summary in self.summaries}
        weighed = self._weights(each for each in estimates if each.verdict != "refused")
        for each in estimates:
            if each.verdict == "refused":
                rows += (keys(each) | row for row in unplanned_sizes(goals, scales[each.model], "the site is refused"))
                continue
            lacks_follow_up = self.cohort.follow_up is not None and horizons[each.target.site] is None
            followed_like = self._internal(each.model, each.target.subgroup) if lacks_follow_up else None
            pilot = site_pilot(next(weighed), followed_like)
            basis = {"basis": "assumed" if lacks_follow_up else _basis(each)}
            rows += (keys(each) | row | basis for row in planned_sizes(pilot, goals, self.confidence_level))
        return table_of(rows, KEYS | SIZE_COLUMNS | {"basis": str})

    def choices(
        self,
        site: str | None = None,
        model: str | None = None,
        *,
        thresholds: Thresholds | None = None,
        subgroups: bool = False,
    ) -> pl.DataFrame:
        """Whether to treat by the model, to treat all or to treat none at each site, and how sure that is.

        Parameters
        ----------
        site, model : str, optional
            The default is all of them, but for refusals and points scores.
        thresholds : float or list of float, optional
            The risks from which a patient would be treated. The default is those of the estimate.
        subgroups : bool
            Whether rows for its subgroups follow each site's.

        Returns
        -------
        polars.DataFrame
            At each `threshold`, the policy that seems `best`, and the model's net benefit `over_none` and `over_all`
            with intervals. `chance_not_best` is the chance that the model fails to beat both. `value_of_information`
            is the net benefit that a validation of unlimited size is expected to add, by changing the choice. The
            `basis` is "assumed" where the site gave no outcome rate, or hid it.
        """
        cuts = choice_thresholds(thresholds, self.settings.metrics, self._scales(model))
        estimates = self._of_risks(site, model, subgroups)
        rows: list[dict[str, object]] = []
        for each, found in zip(estimates, self._weights(estimates), strict=True):
            at_cuts = choices(site_evidence(found, self.confidence_level), cuts)
            rows += (keys(each) | row | {"basis": _basis(each)} for row in at_cuts)
        return table_of(rows, KEYS | CHOICE_COLUMNS | {"basis": str})

    def _scales(self, model: str | None) -> Models:
        return {each.model: self.cohort.scales[each.model] for each in self._chosen(model=model)}

    def _selected(self, site: str | None, model: str | None, subgroups: bool) -> list[SiteEstimate]:
        wholes = self._chosen(site, model)
        pairs = {(each.target.site, each.model) for each in wholes}
        return [each for each in self.estimates if (each.target.site, each.model) in pairs] if subgroups else wholes

    def _of_risks(self, site: str | None, model: str | None, subgroups: bool = False) -> list[SiteEstimate]:
        """Those that were answered, for models that give risks."""
        estimates = self._selected(site, model, subgroups)
        return [each for each in estimates if each.verdict != "refused" and each.model not in self.cohort.points]


def _basis(estimate: SiteEstimate) -> str:
    return "estimated" if knows_rate(estimate.target) else "assumed"
