"""An estimate's report and plots. The drawing code, and so matplotlib, loads on first use."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from elsewhere.files import PathLike
from elsewhere.report.records import EstimateRecord
from elsewhere.summaries.disclosure import DEFAULT_MIN_CELL

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from elsewhere.report.estimate_view import EstimateView


class EstimatePlots(ABC):
    """The methods of an `Estimate` that show it. A plot with neither `ax` nor `path` appears in a notebook."""

    def report(
        self,
        path: PathLike,
        *,
        sites: str | Sequence[str] | None = None,
        models: str | Sequence[str] | None = None,
        title: str | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> None:
        """Writes the report: one HTML file that needs no network, or a workbook of its tables.

        Parameters
        ----------
        path : str or path
            The file to write. Its name ends in .html, or in .xlsx for the tables alone.
        sites, models : str or list of str, optional
            Those to draw and explain in detail. By default, those that need most attention. The tables cover them all.
        title : str, optional
            The page's heading. By default it says what was measured.
        min_cell : int, default 11
            No count of patients from 1 to `min_cell - 1` is shown. 0 withholds nothing.
        """
        from elsewhere.report.estimate_page import write_report

        write_report(self._view(min_cell), path, sites, models, title)

    def plot_forest(
        self,
        metric: str | None = None,
        *,
        site: str | Sequence[str] | None = None,
        model: str | Sequence[str] | None = None,
        ax: "Axes | None" = None,
        path: PathLike | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> "Axes":
        """Draws one metric's internal figure, and its estimates with their intervals, by model and site.

        Parameters
        ----------
        metric : str, optional
            One of the result's metrics. By default the AUROC, or else the first.
        site, model : str or list of str, optional
            The sites and the models to draw. By default, all.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.
        path : str or path, optional
            A .png, .svg or .pdf file to save the figure to.
        min_cell : int, default 11
            No count of patients from 1 to `min_cell - 1` is shown. 0 withholds nothing.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        view = self._view(min_cell)
        return view.forest(view.metric(metric), model, site).on(ax, path)

    def plot_balance(
        self,
        site: str | None = None,
        model: str | None = None,
        *,
        ax: "Axes | None" = None,
        path: PathLike | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> "Axes":
        """Draws the statistics in which a site differs most from the internal rows, before and after weighting.

        Parameters
        ----------
        site, model : str, optional
            The estimate to draw. Either can be left out if there is only one.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.
        path : str or path, optional
            A .png, .svg or .pdf file to save the figure to.
        min_cell : int, default 11
            No count of patients from 1 to `min_cell - 1` is shown. 0 withholds nothing.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        view = self._view(min_cell)
        return view.balance(view.one(site, model)).on(ax, path)

    def plot_weights(
        self,
        site: str | None = None,
        model: str | None = None,
        *,
        ax: "Axes | None" = None,
        path: PathLike | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> "Axes":
        """Draws how much of the cases' and of the non-cases' weight their heaviest rows hold.

        Parameters
        ----------
        site, model : str, optional
            The estimate to draw. Either can be left out if there is only one.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.
        path : str or path, optional
            A .png, .svg or .pdf file to save the figure to.
        min_cell : int, default 11
            No count of patients from 1 to `min_cell - 1` is shown. 0 withholds nothing.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        view = self._view(min_cell)
        return view.weights(view.one(site, model)).on(ax, path)

    def plot_roc(
        self,
        site: str | Sequence[str] | None = None,
        model: str | None = None,
        *,
        ax: "Axes | None" = None,
        path: PathLike | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> "Axes":
        """Draws a model's internal ROC curve, and those estimated for the sites.

        Parameters
        ----------
        site : str or list of str, optional
            The sites to draw. By default, all that were answered.
        model : str, optional
            It can be left out if there is only one.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.
        path : str or path, optional
            A .png, .svg or .pdf file to save the figure to.
        min_cell : int, default 11
            No count of patients from 1 to `min_cell - 1` is shown. 0 withholds nothing.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        return self._view(min_cell).curve_plot("roc", model, site).on(ax, path)

    def plot_calibration(
        self,
        site: str | Sequence[str] | None = None,
        model: str | None = None,
        *,
        ax: "Axes | None" = None,
        path: PathLike | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> "Axes":
        """Draws a model's observed against predicted risk, internally and as estimated for the sites.

        Parameters
        ----------
        site : str or list of str, optional
            The sites to draw. By default, all that were answered.
        model : str, optional
            It can be left out if there is only one.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.
        path : str or path, optional
            A .png, .svg or .pdf file to save the figure to.
        min_cell : int, default 11
            No count of patients from 1 to `min_cell - 1` is shown. 0 withholds nothing.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        return self._view(min_cell).curve_plot("calibration", model, site).on(ax, path)

    def plot_decision(
        self,
        site: str | Sequence[str] | None = None,
        model: str | None = None,
        *,
        ax: "Axes | None" = None,
        path: PathLike | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> "Axes":
        """Draws a model's net benefit, internally and as estimated for the sites. Dotted lines treat everyone.

        Parameters
        ----------
        site : str or list of str, optional
            The sites to draw. By default, all that were answered.
        model : str, optional
            It can be left out if there is only one.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.
        path : str or path, optional
            A .png, .svg or .pdf file to save the figure to.
        min_cell : int, default 11
            No count of patients from 1 to `min_cell - 1` is shown. 0 withholds nothing.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        return self._view(min_cell).curve_plot("decision", model, site).on(ax, path)

    def plot_distribution(
        self,
        site: str | Sequence[str] | None = None,
        model: str | None = None,
        *,
        ax: "Axes | None" = None,
        path: PathLike | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> "Axes":
        """Draws a model's predictions among cases and among non-cases, internally and as estimated for the sites.

        Parameters
        ----------
        site : str or list of str, optional
            The sites to draw. By default, all that were answered.
        model : str, optional
            It can be left out if there is only one.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.
        path : str or path, optional
            A .png, .svg or .pdf file to save the figure to.
        min_cell : int, default 11
            No count of patients from 1 to `min_cell - 1` is shown. 0 withholds nothing.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        return self._view(min_cell).distribution(model, site).on(ax, path)

    def plot_drivers(
        self,
        metric: str | None = None,
        *,
        site: str | None = None,
        model: str | None = None,
        ax: "Axes | None" = None,
        path: PathLike | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> "Axes":
        """Draws the variables' shares of the change from the internal figure, as `drivers` gives them.

        Parameters
        ----------
        metric : str, optional
            One of the result's metrics. By default the AUROC, or else the first.
        site, model : str, optional
            The estimate to draw. Either can be left out if there is only one.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.
        path : str or path, optional
            A .png, .svg or .pdf file to save the figure to.
        min_cell : int, default 11
            No count of patients from 1 to `min_cell - 1` is shown. 0 withholds nothing.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        view = self._view(min_cell)
        return view.drivers(view.one(site, model), view.metric(metric)).on(ax, path)

    def plot_bounds(
        self,
        metric: str | None = None,
        *,
        site: str | None = None,
        model: str | None = None,
        ax: "Axes | None" = None,
        path: PathLike | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> "Axes":
        """Draws how far an unseen shift could move an estimate, as `bounds` gives it.

        Parameters
        ----------
        metric : str, optional
            One of the result's metrics. By default the AUROC, or else the first.
        site, model : str, optional
            The estimate to draw. Either can be left out if there is only one.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.
        path : str or path, optional
            A .png, .svg or .pdf file to save the figure to.
        min_cell : int, default 11
            No count of patients from 1 to `min_cell - 1` is shown. 0 withholds nothing.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        view = self._view(min_cell)
        return view.bounds_plot(view.one(site, model), view.metric(metric)).on(ax, path)

    @abstractmethod
    def _record(self) -> EstimateRecord:
        """All that the report gets to see of the result."""

    def _view(self, min_cell: int) -> "EstimateView":
        from elsewhere.report.estimate_view import EstimateView

        return EstimateView(self._record(), min_cell)
