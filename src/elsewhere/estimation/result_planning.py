"""The tables of an estimate that say what to do next."""

from elsewhere.estimation.result_base import EstimateBase
from elsewhere.metrics.recalibration import Recalibration, recalibrate


class EstimatePlanning(EstimateBase):
    def recalibration(self, site: str | None = None, model: str | None = None, *, slope: bool = True) -> Recalibration:
        """The correction of one model that is estimated to fit one site best.

        Parameters
        ----------
        site, model : str, optional
            A name can be left out where there is no other.
        slope : bool
            Whether to correct the slope as well as the intercept.

        Returns
        -------
        Recalibration
            Its `apply` corrects predictions.
        """
        return recalibrate(self._only(site, model).weighted, slope=slope)
