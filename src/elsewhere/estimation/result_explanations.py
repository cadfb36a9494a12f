"""The tables of an estimate that say why it is what it is."""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from elsewhere.errors import UsageError
from elsewhere.estimation.explanation import Explanation
from elsewhere.estimation.result_base import EstimateBase
from elsewhere.metrics.tables import floats, table_of


class EstimateExplanations(EstimateBase):
    def drivers(
        self, metric: str = "auroc", *, site: str | None = None, model: str | None = None, most: int = 8
    ) -> pl.DataFrame:
        """The change from the internal figure to the estimate, shared out among the variables.

        The effects add up to that change. They compare the internal rows with the site's summarised patients, so where
        either has few cases, much of an effect may be chance.

        Parameters
        ----------
        metric : str
            One of this estimate's metrics, as in "auroc" or "sensitivity@0.1".
        site, model : str, optional
            The default is all of them.
        most : int
            How many variables to name.

        Returns
        -------
        polars.DataFrame
            Each `variable`'s `effect`, largest first, and the estimate `without` it. The effect has two parts: from the
            variable's `distribution` at the site, and from its `association` with the outcome there. Three rows follow:
            "(other variables)"; "(baseline risk)", for a change in risk that the variables do not account for; and
            "(not attributable)", for what the statistics of single variables do not show.
        """
        _check_most(most)
        columns = {"variable": str, **floats("without", "effect", "distribution", "association", "internal")}
        return self._explained(metric, site, model, lambda why: why.drivers(most), columns)

    def decomposition(
        self, metric: str = "auroc", *, site: str | None = None, model: str | None = None
    ) -> pl.DataFrame:
        """Why the estimate differs from the internal figure.

        Parameters
        ----------
        metric : str
            One of this estimate's metrics, as in "auroc" or "sensitivity@0.1".
        site, model : str, optional
            The default is all of them.

        Returns
        -------
        polars.DataFrame
            The `internal` figure, and the changes due to the `outcome_rate` and to the `case_mix`.
        """
        columns = floats("internal", "outcome_rate", "case_mix")
        return self._explained(metric, site, model, Explanation.decomposition, columns)

    def bounds(
        self,
        metric: str = "auroc",
        *,
        shifts: float | Iterable[float] = (0, 0.05, 0.1, 0.2, 0.3),
        site: str | None = None,
        model: str | None = None,
    ) -> pl.DataFrame:
        """How far a trait that no statistic reports could move the estimate.

        Parameters
        ----------
        metric : str
            One of this estimate's metrics, as in "auroc" or "sensitivity@0.1".
        shifts : float or list of float
            By how many standard deviations the trait differs, in each class.
        site, model : str, optional
            The default is all of them.

        Returns
        -------
        polars.DataFrame
            The `least` and `most` that the metric could be. `lower` and `upper` add the sampling of both places.
        """
        sizes = np.abs(np.array(list(shifts) if isinstance(shifts, Iterable) else [shifts], dtype=float))
        columns = floats("shift", "least", "most", "lower", "upper")
        return self._explained(metric, site, model, lambda why: why.bounds(sizes), columns)

    def next_statistics(
        self, metric: str = "auroc", *, site: str | None = None, model: str | None = None, most: int = 3
    ) -> pl.DataFrame:
        """The statistics that would each narrow the interval most, if the site gave one more.

        They are of the columns that the model uses.

        Parameters
        ----------
        metric : str
            One of this estimate's metrics, as in "auroc" or "sensitivity@0.1".
        site, model : str, optional
            The default is all of them.
        most : int
            How many to list.

        Returns
        -------
        polars.DataFrame
            Each `statistic`, with the interval's `half_width` and its `half_width_after`.
        """
        _check_most(most)
        columns = {"statistic": str, **floats("half_width", "half_width_after")}
        return self._explained(metric, site, model, lambda why: why.next_statistics(most), columns)

    def _explained(
        self,
        metric: str,
        site: str | None,
        model: str | None,
        rows: Callable[[Explanation], Iterable[dict[str, object]]],
        columns: dict[str, type],
    ) -> pl.DataFrame:
        only, estimates = self._of_metric(metric, site, model)
        at = self.settings.metrics.index(only)
        labelled = (
            {"site": each.target.site, "model": each.model, "metric": only.key, "estimate": each.values[0]} | row
            for each, found in zip(estimates, self._weights(estimates), strict=True)
            for row in rows(
                Explanation(each, found, only, self._internal_values[None, each.model][at], self.confidence_level)
            )
        )
        return table_of(labelled, {"site": str, "model": str, "metric": str, "estimate": float} | columns)


def _check_most(most: int) -> None:
    if not isinstance(most, int | np.integer) or most < 0:
        raise UsageError(f"most={most!r} is not a number of rows. Give a whole number, such as 5.")
