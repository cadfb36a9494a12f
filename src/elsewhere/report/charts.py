"""Each kind of plot, from figures that are ready to be shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from elsewhere.metrics.registry import Metric
from elsewhere.report.style import BLUE, COLOURS, FAINT, GREY, INK, SMALL, VERMILION, Plot, plain, short

ROW_HEIGHT = 0.19  # Inches.
FOREST_LINES = 42  # As many as fit a printed page.
MARKS: dict[str, dict[str, Any]] = {
    "internal": {"color": GREY, "marker": "D", "markersize": 4},
    "ok": {"color": BLUE, "marker": "o", "markersize": 4},
    "caution": {"color": VERMILION, "marker": "^", "markersize": 4.5},
}
DASHES = ("-", (0, (5, 1)), (0, (5, 1, 1, 1)), (0, (2, 1)))
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "linestyle": ":"}
ABOVE: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 2, "borderaxespad": 0}
TOO_FEW = "Too few cases or\nnon-cases to draw"


@dataclass(frozen=True)
class Line:
    """One line of a forest plot. `kind` is a key of MARKS, "heading", or what to write in place of a figure."""

    label: str
    kind: str
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class Curve:
    label: str
    points: pl.DataFrame
    internal: bool = False


def forest(groups: Sequence[Sequence[Line]], metric: Metric) -> Plot:
    """A group's internal figure is carried down beside its other lines."""
    lines = [line for group in groups for line in group]

    def draw(ax: Axes) -> None:
        for kind, mark in MARKS.items():
            rows = [(at, x.estimate, x.lower, x.upper) for at, x in enumerate(lines) if x.kind == kind]
            at, estimate, lower, upper = np.array(rows, dtype=float).reshape(-1, 4).T
            ax.hlines(at, lower, upper, color=mark["color"], linewidth=1.3)
            ax.plot(estimate, at, linestyle="", **mark)
        top = 0
        for group in groups:
            for at, line in enumerate(group, top):
                if line.kind == "internal" and line.estimate is not None:
                    ax.vlines(line.estimate, at, top + len(group) - 0.6, color=GREY, linewidth=0.7, zorder=1)
                elif line.kind != "heading" and line.estimate is None:
                    word = "undefined" if line.kind in MARKS else line.kind
                    where = ax.get_yaxis_transform()
                    ax.text(0.03, at, word, transform=where, size=SMALL - 1, color=GREY, style="italic", va="center")
            top += len(group)
        label = metric.label
        if metric.name.startswith("calibration") and metric.ideal is not None and metric.scale != "distance":
            ax.axvline(metric.ideal, **GUIDE)
            label += f"\n(ideal: {metric.ideal:g})"
        elif metric.ideal is not None:
            label += f"\n({'higher' if metric.ideal else 'lower'} is better)"
        ax.set_xlabel(label)
        _name_rows(ax, [line.label for line in lines], 30)
        if metric.name == "calibration_in_the_large":
            _ratio_axis(ax, [end for line in lines for end in (line.estimate, line.lower, line.upper) if end])
        for text, line in zip(ax.get_yticklabels(), lines, strict=True):
            text.set_fontweight("bold" if line.kind == "heading" else "normal")
        if all(line.estimate is None for line in lines):
            ax.set_xticks([])

    return Plot(draw, ROW_HEIGHT * len(lines) + 0.8, 5.5)


def balance(names: Sequence[str], before: Sequence[float | None], after: Sequence[float | None]) -> Plot:
    def draw(ax: Axes) -> None:
        rows, ends = np.arange(len(names)), np.array([before, after], dtype=float)
        ax.axvline(0, color=GREY, linewidth=0.7)
        ax.hlines(rows, *ends, color="#cccccc", linewidth=0.8, zorder=1)
        marks = ax.plot(ends[0], rows, linestyle="", markerfacecolor="white", **MARKS["internal"])
        if not np.isnan(ends[1]).all():
            marks += ax.plot(ends[1], rows, linestyle="", **MARKS["ok"])
        _name_rows(ax, names, 46)
        ax.set_xlabel("Internal minus site,\nin standard deviations")
        labels = ["before weighting", "after"][: len(marks)]
        add_legend(ax, marks, labels, **ABOVE)

    return Plot(draw, ROW_HEIGHT * max(len(names), 6) + 1, 6)


def concentration(curves: Sequence[Curve]) -> Plot:
    def draw(ax: Axes) -> None:
        ax.plot([0, 1], [0, 1], **GUIDE)
        _lines(ax, curves, "rows", "weight", "lower right")
        ax.set(xlim=(0, 1), ylim=(0, 1.01), xlabel="Share of rows, heaviest first", ylabel="Share of the weight")
        _percentages(ax)
        ax.set_box_aspect(1)

    return Plot(draw)


def roc(curves: Sequence[Curve]) -> Plot:
    def draw(ax: Axes) -> None:
        ax.plot([0, 1], [0, 1], **GUIDE)
        _lines(ax, curves, "false_positive_rate", "sensitivity", "lower right")
        ax.set(xlim=(0, 1), ylim=(0, 1.01), xlabel="False positive rate", ylabel="Sensitivity")
        _percentages(ax)

    return Plot(draw)


def calibration(curves: Sequence[Curve]) -> Plot:
    def draw(ax: Axes) -> None:
        drawn = _lines(ax, curves, "prediction", "observed", "upper left")
        for curve, look in drawn:
            if "lower" in curve.points:
                band = curve.points.select("prediction", "lower", "upper").to_numpy().T
                ax.fill_between(*band, color=look["color"], alpha=0.12, linewidth=0)
        ends = [curve.points.select("prediction", "observed").to_numpy().max() for curve, _ in drawn]
        top = min(1.05 * max(ends, default=0), 1) or 1
        ax.plot([0, top], [0, top], **GUIDE)
        ax.set(xlim=(0, top), ylim=(0, top), xlabel="Predicted risk", ylabel="Observed risk")
        _percentages(ax)

    return Plot(draw)


def decision(curves: Sequence[Curve]) -> Plot:
    def draw(ax: Axes) -> None:
        drawn = _lines(ax, curves, "threshold", "net_benefit", "upper right")
        for curve, look in drawn:
            ax.plot(curve.points["threshold"], curve.points["treat_all"], **(GUIDE | {"color": look["color"]}))
        ax.axhline(0, color=GREY, linewidth=0.7)
        top = max((curve.points.select("net_benefit", "treat_all").to_numpy().max() for curve, _ in drawn), default=0)
        top = top if top > 0 else 0.1
        ax.set(xlim=(0, None), ylim=(-0.2 * top, 1.1 * top), xlabel="Risk threshold", ylabel="Net benefit")
        _percentages(ax, both=False)

    return Plot(draw)


CURVES = {"roc": roc, "calibration": calibration, "decision": decision}


def risk_by_score(bands: pl.DataFrame, model: str) -> Plot:
    """`bands` has each `band`'s name, and its `observed` risk from `lower` to `upper`."""

    def draw(ax: Axes) -> None:
        places, names = np.arange(len(bands)), bands["band"].to_list()
        ax.vlines(places, bands["lower"], bands["upper"], color=BLUE, linewidth=1.3)
        ax.plot(places, bands["observed"], linestyle="", clip_on=False, **MARKS["ok"])
        ax.set_xticks(places, names, rotation=90 if sum(len(name) + 2 for name in names) > 45 else 0)
        ax.set(xlim=(-0.6, max(len(bands), 1) - 0.4), ylim=(0, None), ylabel="Observed risk")
        plain(ax.set_xlabel(f"Points of {short(model, 32)}"))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.grid(axis="y", color=FAINT)
        if bands.is_empty():
            say_too_few(ax)

    return Plot(draw)


def drivers(names: Sequence[str], effects: Sequence[float], metric: Metric, reach: float) -> Plot:
    """The axis spans at least `reach` each way, so that a trifling effect looks it."""

    def draw(ax: Axes) -> None:
        ax.barh(range(len(names)), effects, height=0.55, color=BLUE)
        ax.axvline(0, color=GREY, linewidth=0.7)
        end = 1.1 * np.nanmax([reach, 1e-6, *np.abs(effects)])
        ax.set_xlim(-end, end)
        _name_rows(ax, names, 28)
        ax.set_xlabel(f"Share of the change in\n{metric.label}")

    return Plot(draw, ROW_HEIGHT * max(len(names), 7) + 0.8, 5)


def bounds(table: pl.DataFrame, metric: Metric) -> Plot:
    def draw(ax: Axes) -> None:
        shift, lower, upper, least, most = table.select("shift", "lower", "upper", "least", "most").to_numpy().T
        wide = ax.fill_between(shift, lower, upper, color=BLUE, alpha=0.13, linewidth=0)
        narrow = ax.fill_between(shift, least, most, color=BLUE, alpha=0.3, linewidth=0)
        ax.plot(shift, table["estimate"], color=BLUE, linewidth=1.3)
        ax.set(xlabel="Unseen shift,\nin standard deviations", ylabel=metric.label)
        ax.margins(x=0)
        add_legend(ax, [narrow, wide], ["worst to best", "with sampling error"], **ABOVE)

    return Plot(draw)


def _ratio_axis(ax: Axes, ratios: Sequence[float]) -> None:
    """Ratios that range widely are drawn so that half is as far from 1 as double."""
    low, high = min([*ratios, 1]), max([*ratios, 1])
    if high > 3 * low:
        step = np.ceil(np.log2(high / low) / 4)
        powers = np.arange(np.ceil(np.log2(low) / step), np.floor(np.log2(high) / step) + 1)
        ax.set_xscale("log")
        ax.set_xticks(2 ** (step * powers), [f"{2 ** (step * power):.3g}" for power in powers])
        ax.minorticks_off()


def _name_rows(ax: Axes, names: Sequence[str], longest: int) -> None:
    ax.set_yticks(range(len(names)), [short(name, longest) for name in names])
    plain(*ax.get_yticklabels())
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.grid(axis="x", color=FAINT)


def looks(curves: Sequence[Curve]) -> list[dict[str, Any]]:
    """Dashes differ as well as colours, for a page printed in black."""
    others = zip(cycle(COLOURS), cycle(DASHES))
    pairs = [(INK, "-") if curve.internal else next(others) for curve in curves]
    return [{"color": c, "linestyle": d, "linewidth": 0.9 if c == INK else 1.5} for c, d in pairs]


def key(curves: Sequence[Curve]) -> tuple[list[Line2D], list[str]]:
    return [Line2D([], [], **look) for look in looks(curves)], [short(curve.label, 32) for curve in curves]


def _lines(ax: Axes, curves: Sequence[Curve], x: str, y: str, where: str) -> list[tuple[Curve, dict[str, Any]]]:
    drawn = [(curve, look) for curve, look in zip(curves, looks(curves), strict=True) if len(curve.points)]
    lines = [ax.plot(curve.points[x], curve.points[y], **look)[0] for curve, look in drawn]
    if drawn:
        add_legend(ax, lines, [curve.label for curve, _ in drawn], loc=where)
    else:
        say_too_few(ax)
    return drawn


def say_too_few(ax: Axes) -> None:
    ax.text(0.5, 0.8, TOO_FEW, transform=ax.transAxes, ha="center", size=SMALL, color=GREY)


def add_legend(ax: Axes, marks: Sequence[Artist], labels: Sequence[str], **options: Any) -> None:
    legend = ax.legend(marks, [short(label, 32) for label in labels], frameon=False, fontsize=SMALL - 0.5, **options)
    plain(*legend.get_texts())


def _percentages(ax: Axes, *, both: bool = True) -> None:
    for axis in (ax.xaxis, ax.yaxis) if both else (ax.xaxis,):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        low, high = axis.get_view_interval()
        axis.set_major_formatter(PercentFormatter(1, decimals=0 if high - low > 0.03 else None))
