"""The distribution of a model's predictions: the cases' above an axis, and the non-cases' below it.

Its bands end only at the model's `Steps`, so it shows no count that the model's curves do not.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from elsewhere.arrays import Floats
from elsewhere.metrics.registry import Metric
from elsewhere.report import charts
from elsewhere.report.bands import band_names
from elsewhere.report.charts import Curve
from elsewhere.report.page import Picture
from elsewhere.report.style import FAINT, GREY, INK, SMALL, Plot, plain, short, side_by_side
from elsewhere.report.withholding import Steps
from elsewhere.report.wording import batches

MOST_BARS, PANELS_ACROSS = 20, 3
BLANK = {"facecolor": "white", "linewidth": 0, "pad": 1}
CAPTION = (
    "Cases are above the line and non-cases below it. The less the two overlap, the better the ranking. A bar's area "
    "is its share of the class. Bands are joined where they hold few patients, any hatched one takes in all higher "
    "risks, and any dashed line is a threshold."
)


@dataclass(frozen=True, eq=False)
class Bars:
    """Where one model's bars stand. `cuts` part the bands, in risks or points, and there are none if the patients are
    too few. `edges` and `thresholds` are places on the axis. A bar of the `usual` width is as high as its share."""

    cuts: Floats
    edges: Floats
    usual: float
    thresholds: Floats
    names: Sequence[str] | None = None  # Those of a points score's bands.

    @classmethod
    def of(cls, steps: Steps, metrics: Sequence[Metric]) -> "Bars":
        scale = steps.sample.scale
        asked = np.unique([m.threshold for m in metrics if m.threshold is not None and m.suits(scale)])
        if not steps.sizes.all():
            return cls(np.zeros(0), np.array([0.0, 1.0]), 1, asked)
        return cls._of_risks(steps, asked) if scale is None else cls._of_points(steps, asked)

    @classmethod
    def _of_risks(cls, steps: Steps, thresholds: Floats) -> "Bars":
        """Of the decision curve's steps, those nearest to a round grid; and the thresholds that may be shown."""
        allowed = steps.of_decision_curve
        if not len(allowed):
            return cls(allowed, np.array([0.0, 1.0]), 1, thresholds)
        grid = np.asarray(MaxNLocator(MOST_BARS, steps=[1, 2, 5, 10]).tick_values(0, allowed[-1]))
        usual = float(grid[1] - grid[0])
        cuts = list(steps.of_metrics)
        for wanted in grid[(grid > 0) & (grid < allowed[-1] + usual / 100)]:
            nearest = allowed[np.argmin(np.abs(allowed - wanted))]
            if all(abs(nearest - cut) > usual / 2.1 for cut in (0, *cuts)):
                cuts.append(nearest)
        edges = np.sort([0.0, *cuts])
        # The highest prediction is one patient's, so the last bar is drawn as wide as the one before it.
        end = max(edges[-1] + np.diff(edges[-2:]).max(initial=usual), thresholds.max(initial=0) + usual)
        return cls(edges[1:], np.append(edges, min(end, 1)), usual, thresholds)

    @classmethod
    def _of_points(cls, steps: Steps, thresholds: Floats) -> "Bars":
        """A threshold stands at the edge that flags the same scores, or else in the middle of its band."""
        assert steps.sample.scale is not None
        cuts, flagged = steps.of_bands, steps.sample.flagged
        band = np.searchsorted(-flagged(cuts), -flagged(thresholds), side="right")
        is_at_edge = np.isin(flagged(thresholds), flagged(cuts))
        places = band + np.where(is_at_edge, 0.0, 0.5)
        return cls(cuts, np.arange(len(cuts) + 2.0), 1, places, band_names(steps.sample.scale, cuts))


def distribution_plot(bars: Bars, curves: Sequence[Curve], model: str) -> Plot:
    """Each of `curves` has the shares of `cases` and `non_cases` in the bands, or no rows. One alone is filled."""

    def draw(ax: Axes) -> None:
        styled = zip(curves, charts.looks(curves), strict=True)
        drawn = [(curve, look) for curve, look in styled if len(curve.points) and len(bars.cuts)]
        outlined = [curve for curve, _ in drawn if curve.internal] if len(drawn) > 1 else []
        marks = []
        for curve, look in drawn:
            for column, side in (("non_cases", -1), ("cases", 1)):
                heights = side * curve.points[column].to_numpy() * bars.usual / np.diff(bars.edges)
                if len(drawn) - len(outlined) == 1 and not (outlined and curve.internal):
                    mark = _fill(ax, bars, heights, look["color"], 0.6 if side > 0 else 0.3)
                else:
                    mark = ax.stairs(heights, bars.edges, zorder=3, **look)
            marks.append(mark)
        _axes(ax, bars, model)
        if not drawn:
            ax.set(xticks=[], yticks=[])
            charts.say_too_few(ax)
            return
        ax.axhline(0, color=GREY, linewidth=0.7)
        for threshold in bars.thresholds:
            ax.axvline(threshold, color=INK, linewidth=0.8, linestyle="--", zorder=4)
        reach = 1.2 * max(map(abs, ax.get_ylim()))
        ax.set_ylim(max(-reach, 1.2 * ax.get_ylim()[0] - 0.1 * reach), min(reach, 1.2 * ax.get_ylim()[1] + 0.1 * reach))
        for name, height, edge in (("Cases", 0.98, "top"), ("Non-cases", 0.02, "bottom")):
            ax.text(0.02, height, name, transform=ax.transAxes, va=edge, size=SMALL, color=GREY, bbox=BLANK, zorder=5)
        if len(curves) > 1:
            charts.add_legend(ax, marks, [curve.label for curve, _ in drawn], loc="lower right")

    return Plot(draw, 3.2)


def distribution_pictures(plots: Mapping[str, Plot], title: str) -> Iterator[Picture]:
    """The plots side by side, each under its name, which may have two lines."""
    for at, names in enumerate(batches(list(plots), 2 if len(plots) == 4 else PANELS_ACROSS)):
        figure = side_by_side([plots[name] for name in names], 2.7)
        for axes, name in zip(figure.axes, names, strict=True):
            lines = "\n".join(short(line, 28) for line in name.split("\n", 1))
            plain(axes.set_title(lines, size=SMALL + 1, color=INK, loc="left"))
        legends = [legend for axes in figure.axes if (legend := axes.get_legend())]
        for legend in legends:  # A narrow panel has no room for one.
            legend.remove()
        caption = CAPTION + (" Bars are estimated for the site, and outlines are internal." if legends else "")
        yield Picture(figure, f"{title}, continued" if at else title, "" if at else caption)


def _fill(ax: Axes, bars: Bars, heights: Floats, colour: str, strength: float) -> Artist:
    ax.vlines(bars.edges[1:-1], 0, heights[1:], color="white", linewidth=0.5, zorder=2)
    return ax.stairs(heights, bars.edges, fill=True, color=(colour, strength), linewidth=0)


def _axes(ax: Axes, bars: Bars, model: str) -> None:
    ax.set_xlim(bars.edges[0], bars.edges[-1])
    ax.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * abs(share):.3g}%"))
    ax.grid(axis="y", color=FAINT)
    if bars.names is not None:
        is_crowded = sum(len(name) + 2 for name in bars.names) > 30
        ax.set_xticks(bars.edges[:-1] + 0.5, bars.names, rotation=90 if is_crowded else 0)
        plain(ax.set_xlabel(f"Points of {short(model, 32)}"))
        ax.set_ylabel("Share of the class")
        return
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda risk, _: f"{100 * risk:.3g}%"))
    ax.set(xlabel="Predicted risk", ylabel="Share of the class")
    if len(bars.cuts):
        ax.set_ylabel(f"Share of the class\nper {100 * bars.usual:.3g}% of risk")
        if bars.edges[-1] < 1:
            ax.axvspan(*bars.edges[-2:], facecolor="none", edgecolor="#cccccc", hatch="///", linewidth=0, zorder=0)
