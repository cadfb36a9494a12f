"""The benchmark's figures, from its long tables. Each carries a `label` that says what data it rests on."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from elsewhere.metrics.registry import METRICS, Metric, reported
from elsewhere.report.style import BLUE, FAINT, ORANGE, SKY, short, tidy
from elsewhere.study.paper import ERROR_95TH_PERCENTILES

METHODS = {
    "internal": ("internal figure, unadjusted", "#999999", "D"),
    "paper": ("paper", ORANGE, "x"),
    "auto_table1": ("auto, Table 1", SKY, "+"),
    "auto_tailored": ("auto, tailored", BLUE, "."),
}
MODEL_LETTERS = {"lr_small": "S", "lr_medium": "M", "lr_large": "L", "xgboost": "X"}
MOST_SOURCES, MOST_OUTCOMES = 24, 8  # More would be too small to read.
SMALLEST_SHOWN = 1e-4  # Of a metric's 95th percentile of errors. Smaller errors, and zeros, are drawn at this size.
PLAIN: dict[str, Any] = {"parse_math": False}


def auroc_figure(results: pl.DataFrame, label: str) -> Figure:
    """The paper's Figure 3: a panel for each internal source and outcome."""
    rows = results.filter(metric="auroc")
    internal, outcomes = distinct(rows, "internal_source"), distinct(rows, "outcome")
    models, methods = distinct(rows, "model"), distinct(rows, "method")
    sites = len(distinct(rows.filter(internal_source=internal[0]), "external_source"))
    cut = max(len(internal), sites) > MOST_SOURCES or len(outcomes) > MOST_OUTCOMES
    internal, outcomes = internal[:MOST_SOURCES], outcomes[:MOST_OUTCOMES]
    if cut:
        label += f" (the first {MOST_SOURCES} sources and {MOST_OUTCOMES} outcomes)"
    width = min(sites, MOST_SOURCES) * max(0.17 * len(models) + 0.12, 0.6) + 0.5
    figure = _figure(
        max(len(outcomes) * width, 9), 2.3 * len(internal) + 0.9, "External AUROC, true and estimated", label
    )
    panels = figure.subplots(len(internal), len(outcomes), squeeze=False)
    for source, row_of_panels in zip(internal, panels, strict=True):
        row_of_panels[0].set_ylabel(f"from {short(source)}", **PLAIN)
        for outcome, axes in zip(outcomes, row_of_panels, strict=True):
            _auroc_panel(axes, rows.filter(internal_source=source, outcome=outcome), models)
            if source == internal[0]:
                axes.set_title(short(outcome), fontsize=11, **PLAIN)
    marks = [("internal", *METHODS["internal"][1:], "full"), ("true external", "black", "D", "none")]
    marks += [(*METHODS[method], "full") for method in methods]
    handles = [Line2D([], [], label=n, color=c, marker=m, fillstyle=f, linestyle="") for n, c, m, f in marks]  # type: ignore[arg-type]
    key = ", ".join(f"{MODEL_LETTERS[model]} {model}" for model in models)
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False, title=key)
    return figure


def _auroc_panel(axes: Axes, rows: pl.DataFrame, models: Sequence[str]) -> None:
    sites, step = distinct(rows, "external_source")[:MOST_SOURCES], len(models) + 0.7
    site, model = (
        pl.col(column).replace_strict(names, range(len(names)), default=None)
        for column, names in (("external_source", sites), ("model", models))
    )
    rows = rows.with_columns(x=site * step + model).drop_nulls("x")
    once = rows.unique("x", maintain_order=True)
    axes.vlines(once["x"], once["internal"].to_numpy(), once["external"].to_numpy(), color="#dddddd", zorder=1)
    axes.plot(once["x"], once["internal"], "D", color=METHODS["internal"][1], markersize=4)
    axes.plot(once["x"], once["external"], "D", color="black", fillstyle="none", markersize=7, markeredgewidth=0.7)
    for (method,), own in rows.group_by("method", maintain_order=True):
        _, colour, marker = METHODS[method]
        axes.plot(own["x"], own["estimate"], marker, color=colour, markersize=6, markeredgewidth=1.2)
    axes.set_xticks(once["x"], [MODEL_LETTERS[name] for name in once["model"]], fontsize=6)
    axes.set_xlim(-1, len(sites) * step - 0.7)
    axes.tick_params(axis="x", length=0)
    for place, name in enumerate(sites):
        anchor = place * step + (len(models) - 1) / 2, 0
        axes.annotate(
            short(name), anchor, (0, -11), ("data", "axes fraction"), "offset points",
            ha="center", va="top", fontsize=7, rotation=20, **PLAIN,
        )  # fmt: skip
    _tidy(axes)


def error_figure(results: pl.DataFrame, label: str) -> Figure:
    """The paper's Figure 4: errors by internal source, beside the gap between internal and external performance."""
    shown = distinct(results, "internal_source")[:MOST_SOURCES]
    groups = [(short(name), results.filter(internal_source=name)) for name in shown]
    return _box_figure({"Internal source": groups}, "Absolute error by internal source", label)


def sample_size_figure(results: pl.DataFrame, label: str) -> Figure:
    """The paper's Figure 5. A box spans the outcomes, and simple and stratified sampling."""
    columns = {}
    for (side,), rows in results.group_by("sampled", maintain_order=True):
        sizes = sorted(distinct(rows, "size"))
        name = short(rows[f"{side}_source"][0])
        columns[f"Rows sampled from the {side} source, {name}"] = [(f"{n:,}", rows.filter(size=n)) for n in sizes]
    return _box_figure(columns, "Absolute error by sample size", label)


def feature_set_figure(results: pl.DataFrame, label: str) -> Figure:
    columns = {
        f"Features asked about, for {model}": [
            (name, rows.filter(feature_set=name)) for name in distinct(rows, "feature_set")
        ]
        for (model,), rows in results.group_by("model", maintain_order=True)
    }
    return _box_figure(columns, "Absolute error by the features used for weighting", label)


def _box_figure(columns: Mapping[str, Sequence[tuple[str, pl.DataFrame]]], title: str, label: str) -> Figure:
    """A row of panels for each metric, and a column for each list of named groups."""
    drawn = pl.concat(rows for groups in columns.values() for _, rows in groups)
    methods, metrics = distinct(drawn, "method"), shown_metrics(drawn)
    widths = [max(len(groups) * (0.2 * len(methods) + 0.15), 3.4) for groups in columns.values()]
    figure = _figure(max(sum(widths) + 1, 9), 10.5, title, label)
    panels = figure.subplots(len(metrics), len(columns), squeeze=False, sharex="col", sharey="row", width_ratios=widths)
    for metric, row_of_panels in zip(metrics, panels, strict=True):
        row_of_panels[0].set_ylabel(metric.label, fontsize=9)
        published = ERROR_95TH_PERCENTILES.get(metric.name)
        smallest = SMALLEST_SHOWN * (published or drawn.filter(metric=metric.name)["error"].quantile(0.95) or 1)
        for groups, axes in zip(columns.values(), row_of_panels, strict=True):
            axes.set_yscale("log")
            if published:
                axes.axhline(published, color="black", linestyle=":", linewidth=1)
            for place, (_, rows) in enumerate(groups):
                for at, method in enumerate(methods):
                    errors = rows.filter(metric=metric.name, method=method)["error"].clip(smallest)
                    x = place + (at - (len(methods) - 1) / 2) / (len(methods) + 0.8)
                    _box(axes, errors, x, 0.8 / (len(methods) + 0.8), METHODS[method][1], counted=metric is metrics[0])
            axes.yaxis.set_minor_locator(NullLocator())
            _tidy(axes)
    for (name, groups), axes in zip(columns.items(), panels[-1], strict=True):
        axes.set_xticks(range(len(groups)), [text for text, _ in groups], rotation=25, ha="right", **PLAIN)
        axes.set_xlim(-0.6, len(groups) - 0.4)
        axes.set_xlabel(name, fontsize=9, **PLAIN)
    handles: list[Any] = [Patch(facecolor=METHODS[m][1], edgecolor="black", label=METHODS[m][0]) for m in methods]
    handles.append(Line2D([], [], color="black", linestyle=":", label="the paper's 95th percentile"))
    key = "The number above each box is how many were answered."
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False, title=key, fontsize=9)
    return figure


def _box(axes: Axes, errors: pl.Series, x: float, width: float, colour: str, *, counted: bool) -> None:
    """Quartiles, whiskers to 1.5 times their range, and outliers, as in the paper."""
    values = errors.drop_nulls().to_numpy()
    if counted:
        axes.text(x, 1.01, str(len(values)), transform=axes.get_xaxis_transform(), ha="center", va="bottom", size=6.5)
    if len(values):
        axes.boxplot(
            values, positions=[x], widths=width, patch_artist=True, manage_ticks=False,
            showcaps=False, boxprops={"facecolor": colour, "linewidth": 0.6}, whiskerprops={"linewidth": 0.6},
            medianprops={"color": "black"}, flierprops={"marker": ".", "markersize": 2, "markeredgecolor": colour},
        )  # fmt: skip


def _figure(width: float, height: float, title: str, label: str) -> Figure:
    figure = Figure((width, height), layout="constrained")
    figure.suptitle(f"{title}\n{label}", fontsize=12, **PLAIN)
    return figure


def _tidy(axes: Axes) -> None:
    tidy(axes)
    axes.tick_params(axis="y", labelsize=8)
    axes.grid(axis="y", color=FAINT)


def shown_metrics(rows: pl.DataFrame) -> list[Metric]:
    return reported(METRICS[name] for name in distinct(rows, "metric"))


def distinct(rows: pl.DataFrame, column: str) -> list[Any]:
    return rows[column].unique(maintain_order=True).to_list()
