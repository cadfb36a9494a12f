"""The three curves of a page, side by side under one key."""

from collections.abc import Callable
from math import ceil

from elsewhere.report import charts
from elsewhere.report.charts import Curve
from elsewhere.report.page import Picture
from elsewhere.report.style import INK, SMALL, plain, side_by_side

KINDS = {"roc": "ROC curve", "calibration": "Calibration", "decision": "Decision curve"}
HOW_TO_READ = (
    "The ROC curve shows how well predictions rank patients: the nearer the top left corner, the better. "
    "A calibration curve above the diagonal means that predicted risks are too low, and one below it that they are too "
    "high. The decision curve shows the net benefit of treating those above a risk threshold. The model is of use "
    "where its curve lies above both treating everyone (dotted, in the same colour) and treating no one (zero)."
)


def curves_picture(curves: Callable[[str], list[Curve]], title: str) -> Picture:
    found = {kind: curves(kind) for kind in KINDS}
    handles, labels = charts.key(found["roc"])
    across = 4 if sum(map(len, labels)) < 85 else 2
    figure = side_by_side([charts.CURVES[kind](found[kind]) for kind in KINDS], 2.6 + 0.2 * ceil(len(labels) / across))
    for axes, name in zip(figure.axes, KINDS.values(), strict=True):
        axes.set_title(name, size=SMALL + 1, color=INK, loc="left")
        if legend := axes.get_legend():
            legend.remove()
    legend = figure.legend(handles, labels, loc="outside lower center", ncols=across, frameon=False, fontsize=SMALL)
    plain(*legend.get_texts())
    if any(curve.points.is_empty() for each in found.values() for curve in each):
        return Picture(figure, title, "A curve is left out where too few patients stand behind it.")
    return Picture(figure, title)
