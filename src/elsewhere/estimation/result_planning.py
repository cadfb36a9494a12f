"""The tables of an estimate that say what to do next."""

from collections.abc import Mapping

import polars as pl

from elsewhere.errors import DataError
from elsewhere.estimation.result_base import EstimateBase
from elsewhere.estimation.site_estimate import SiteEstimate
from elsewhere.estimation.site_evidence import knows_rate, site_evidence, site_pilot
from elsewhere.estimation.tables import table_of
from elsewhere.inputs import Thresholds
from elsewhere.metrics.choice import CHOICE_COLUMNS, choice_thresholds, choices
from elsewhere.metrics.planned_size import SIZE_COLUMNS, planned_sizes, unplanned_sizes, width_goals
from elsewhere.metrics.recalibration import Recalibration
from elsewhere.metrics.recalibration_plan import RECALIBRATED_COLUMNS, RecalibrationPlan, recalibrated_metrics

PAIR: dict[str, type] = {"site": str, "model": str}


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
        if found.site.target.outcome_rate is None:
            raise DataError(
                f"{found.site.target.site} gave no outcome rate, so a correction would only repeat the rate that was "
                "assumed for it. Ask the site for its number of patients and of cases."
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
        estimates = [each for each in self._of_risks(site, model) if each.target.outcome_rate is not None]
        metrics, rows = recalibrated_metrics(self.settings.metrics), list[dict[str, object]]()
        for each, found in zip(estimates, self._weights(estimates), strict=True):
            plan = RecalibrationPlan.of(site_evidence(found, self.confidence_level))
            rows += (_pair(each) | row for row in plan.rows(metrics, slope))
        return table_of(rows, PAIR | RECALIBRATED_COLUMNS)

    def sample_size(
        self, widths: Mapping[str, float] | None = None, *, site: str | None = None, model: str | None = None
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

        Returns
        -------
        polars.DataFrame
            For each `metric`, the `patients` and the `cases` to expect among them, for an interval of that `width`
            about its `estimate`. A `reason` says why there is no size, or why it is more than the width needs. The
            `basis` is "assumed" where the site gave no outcome rate, hid it, or said nothing of its censoring.
        """
        scales, rows = self.cohort.scales, list[dict[str, object]]()
        goals = width_goals(widths, self.settings.metrics, {name: scales[name] for name in self._models(model)})
        horizons = {summary.site: summary.horizon for summary in self.summaries}
        weighed = self._weights(self._answered(site, model))
        for each in self._chosen(site, model):
            if each.verdict == "refused":
                rows += (_pair(each) | row for row in unplanned_sizes(goals, scales[each.model], "the site is refused"))
                continue
            lacks_follow_up = self.cohort.follow_up is not None and horizons[each.target.site] is None
            pilot = site_pilot(next(weighed), self._internal(each.model) if lacks_follow_up else None)
            basis = {"basis": "assumed" if lacks_follow_up else _basis(each)}
            rows += (_pair(each) | row | basis for row in planned_sizes(pilot, goals, self.confidence_level))
        return table_of(rows, PAIR | SIZE_COLUMNS | {"basis": str})

    def choices(
        self, site: str | None = None, model: str | None = None, *, thresholds: Thresholds | None = None
    ) -> pl.DataFrame:
        """Whether to treat by the model, to treat all or to treat none at each site, and how sure that is.

        Parameters
        ----------
        site, model : str, optional
            The default is all of them, but for refusals and points scores.
        thresholds : float or list of float, optional
            The risks from which a patient would be treated. The default is those of the estimate.

        Returns
        -------
        polars.DataFrame
            At each `threshold`, the policy that seems `best`, and the model's net benefit `over_none` and `over_all`
            with intervals. `chance_not_best` is the chance that the model fails to beat both. `value_of_information`
            is the net benefit that a validation of unlimited size is expected to add, by changing the choice. The
            `basis` is "assumed" where the site gave no outcome rate, or hid it.
        """
        scales = {name: self.cohort.scales[name] for name in self._models(model)}
        cuts = choice_thresholds(thresholds, self.settings.metrics, scales)
        estimates, rows = self._of_risks(site, model), list[dict[str, object]]()
        for each, found in zip(estimates, self._weights(estimates), strict=True):
            at_cuts = choices(site_evidence(found, self.confidence_level), cuts)
            rows += (_pair(each) | row | {"basis": _basis(each)} for row in at_cuts)
        return table_of(rows, PAIR | CHOICE_COLUMNS | {"basis": str})

    def _models(self, model: str | None) -> list[str]:
        return [each.model for each in self._chosen(model=model)]

    def _of_risks(self, site: str | None, model: str | None) -> list[SiteEstimate]:
        return [each for each in self._answered(site, model) if each.model not in self.cohort.points]


def _pair(estimate: SiteEstimate) -> dict[str, object]:
    return {"site": estimate.target.site, "model": estimate.model}


def _basis(estimate: SiteEstimate) -> str:
    return "estimated" if knows_rate(estimate.target) else "assumed"
