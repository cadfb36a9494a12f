"""How every figure looks, and how it is saved."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from io import StringIO
from pathlib import Path
from typing import Any

from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from elsewhere.display import printable
from elsewhere.errors import UsageError
from elsewhere.files import PathLike, writing

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY)
INK, GREY, FAINT = "#222222", "#6b6b6b", "#ececec"
PAGE_WIDTH = 7.4  # Inches.
SMALL = 8  # Points.
SUFFIXES = (".png", ".svg", ".pdf")
# For Chinese, Japanese, Korean and Indian scripts, which matplotlib's own font lacks.
OTHER_FONTS = ("Noto Sans CJK JP", "Noto Sans Devanagari", "Arial Unicode MS", "Microsoft YaHei", "Nirmala UI")


@dataclass(frozen=True)
class Plot:
    """A drawing that waits for its axes. `height` and `width` are the inches that suit it."""

    draw: Callable[[Axes], None]
    height: float = 3.6
    width: float = 4.4

    def on(self, ax: Axes | None, path: PathLike | None = None) -> Axes:
        """Without `ax` or `path`, it goes on a new pyplot figure, which a notebook shows."""
        if ax is None and path is None:
            from matplotlib import pyplot

            ax = pyplot.figure(figsize=(self.width, self.height), layout="constrained").subplots()
        elif ax is None:
            ax = Figure((self.width, self.height), layout="constrained").subplots()
        ax.tick_params(labelsize=SMALL, color=GREY)
        self.draw(ax)
        tidy(ax)
        for text in (ax.xaxis.label, ax.yaxis.label):
            text.set_fontsize(SMALL + 0.5)
        if path is not None:
            save(ax.figure.figure, path)
        return ax


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.set_axisbelow(True)


@cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in OTHER_FONTS if name in installed), "sans-serif"]


def plain(*texts: Text) -> None:
    """Users' names are never mathematics, and may be in any script."""
    for text in texts:
        text.set_parse_math(False)
        text.set_usetex(False)
        if not text.get_text().isascii():
            text.set_fontfamily(_fonts())


def short(name: str, longest: int = 24) -> str:
    """On one line, and cut in the middle, since long names often differ only at one end."""
    text = " ".join(printable(name).split())
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[longest // 2 + 1 - longest :]}"


def save(figure: Figure, path: PathLike, dpi: int = 200) -> None:
    if (suffix := Path(path).suffix.lower()) not in SUFFIXES:
        raise UsageError(f"Cannot save a plot as {path}. Give a name that ends in .png, .svg or .pdf.")
    with writing(path) as scratch:
        if suffix == ".svg":
            scratch.write_text(_svg_document(figure), encoding="utf-8")
        else:
            with rc_context({"pdf.fonttype": 42}):
                figure.savefig(scratch, dpi=dpi)


def side_by_side(plots: Sequence[Plot], height: float | None = None, *, same_rows: bool = False) -> Figure:
    """As wide as the page. With `same_rows`, only the first plot names them."""
    figure = Figure((PAGE_WIDTH, height or max(plot.height for plot in plots)), layout="constrained")
    panels = figure.subplots(1, len(plots), squeeze=False, gridspec_kw={"wspace": 0.08})[0]
    for at, (plot, axes) in enumerate(zip(plots, panels, strict=True)):
        plot.on(axes)
        if at and same_rows:
            axes.set_yticks([])
    return figure


def inline(figure: Figure) -> str:
    """An SVG element for a page that holds several, and so without the ids that they would share."""
    document = _svg_document(figure)
    opening, _, rest = document[document.index("<svg") :].partition(">")
    opening = re.sub(r' (xmlns\S*|width|height)="[^"]*"', "", opening)
    return opening + ">" + re.sub(r"\n\s*", " ", re.sub(r'<g id="[^"]*"', "<g", rest))


def _svg_document(figure: Figure) -> str:
    """Text stays text, for the viewer to set in its own fonts. So a letter that matplotlib lacks does no harm."""
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "elsewhere"}
    with rc_context(settings), warnings.catch_warnings(), StringIO() as text:
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return text.getvalue()
