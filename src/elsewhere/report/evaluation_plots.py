"""An evaluation's report and plots. The drawing code, and so matplotlib, loads on first use."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from elsewhere.files import PathLike
from elsewhere.report.records import EvaluationRecord
from elsewhere.summaries.disclosure import DEFAULT_MIN_CELL

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from elsewhere.report.evaluation_view import EvaluationView


class EvaluationPlots(ABC):
    """The methods of an `Evaluation` that show it. A plot with neither `ax` nor `path` appears in a notebook."""

    def report(
        self,
        path: PathLike,
        *,
        title: str | None = None,
        features: str | Sequence[str] | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> None:
        """Writes the report: one HTML file that needs no network, or a workbook of its tables.

        Parameters
        ----------
        path : str or path
            The file to write. Its name ends in .html, or in .xlsx for the tables alone.
        title : str, optional
            The page's heading. By default it says what was measured.
        features : str or list of str, optional
            The columns of the Table 1, or [] for none. By default, up to 40 that do not look like identifiers, dates,
            free text or predictions.
        min_cell : int, default 11
            No count of patients from 1 to `min_cell - 1` is shown. 0 withholds nothing.
        """
        from elsewhere.report.evaluation_page import write_report

        write_report(self._view(min_cell), path, title, [features] if isinstance(features, str) else features)

    def plot_forest(
        self,
        metric: str | None = None,
        *,
        model: str | Sequence[str] | None = None,
        ax: "Axes | None" = None,
        path: PathLike | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> "Axes":
        """Draws one metric with its intervals, by model and subgroup.

        Parameters
        ----------
        metric : str, optional
            One of the result's metrics. By default the AUROC, or else the first.
        model : str or list of str, optional
            The models to draw. By default, all.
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
        return view.forest(view.metric(metric), model).on(ax, path)

    def plot_roc(
        self,
        model: str | Sequence[str] | None = None,
        *,
        ax: "Axes | None" = None,
        path: PathLike | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> "Axes":
        """Draws each model's ROC curve on all rows.

        Parameters
        ----------
        model : str or list of str, optional
            The models to draw. By default, all.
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
        return self._view(min_cell).curve_plot("roc", model).on(ax, path)

    def plot_calibration(
        self,
        model: str | Sequence[str] | None = None,
        *,
        ax: "Axes | None" = None,
        path: PathLike | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> "Axes":
        """Draws each model's observed against predicted risk on all rows, with a pointwise interval.

        Parameters
        ----------
        model : str or list of str, optional
            The models to draw. By default, all.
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
        return self._view(min_cell).curve_plot("calibration", model).on(ax, path)

    def plot_decision(
        self,
        model: str | Sequence[str] | None = None,
        *,
        ax: "Axes | None" = None,
        path: PathLike | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> "Axes":
        """Draws each model's net benefit on all rows. Dotted lines treat everyone.

        Parameters
        ----------
        model : str or list of str, optional
            The models to draw. By default, all.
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
        return self._view(min_cell).curve_plot("decision", model).on(ax, path)

    def plot_distribution(
        self,
        model: str | None = None,
        *,
        ax: "Axes | None" = None,
        path: PathLike | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> "Axes":
        """Draws a model's predictions among the cases and among the non-cases, with the thresholds marked.

        Parameters
        ----------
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
        return self._view(min_cell).distribution(model).on(ax, path)

    def plot_risk_by_score(
        self,
        model: str | None = None,
        *,
        ax: "Axes | None" = None,
        path: PathLike | None = None,
        min_cell: int = DEFAULT_MIN_CELL,
    ) -> "Axes":
        """Draws the observed risk at each score of a points score, on all rows, with intervals.

        Neighbouring scores are joined where they have few cases or non-cases, or are too many to draw.

        Parameters
        ----------
        model : str, optional
            The points score, if there are several.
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
        return self._view(min_cell).score_plot(model).on(ax, path)

    @abstractmethod
    def _record(self) -> EvaluationRecord:
        """All that the report gets to see of the result."""

    def _view(self, min_cell: int) -> "EvaluationView":
        from elsewhere.report.evaluation_view import EvaluationView

        return EvaluationView(self._record(), min_cell)
