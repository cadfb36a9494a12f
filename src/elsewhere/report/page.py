"""A report as blocks of plain text, tables and figures, and the one HTML file that is made of them."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from elsewhere import __version__
from elsewhere.display import printable
from elsewhere.files import PathLike, write_text
from elsewhere.report.style import inline

LIBRARIES = ("numpy", "scipy", "polars", "matplotlib")


@dataclass(frozen=True)
class Text:
    """`kind` is "text", "note" (smaller) or "heading"."""

    text: str
    kind: str = "text"


@dataclass(frozen=True)
class Cell:
    """`detail` is set smaller, below. `mark` is a verdict or a severity, or "quiet"."""

    text: str
    detail: str = ""
    mark: str = ""


@dataclass(frozen=True)
class Table:
    """The first `words` columns hold words, and the others figures. `spans` heads so many columns each."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    words: int = 1
    note: str = ""
    spans: Sequence[tuple[str, int]] = ()
    kind: str = field(default="table", init=False)


@dataclass(frozen=True)
class Picture:
    figure: Figure
    title: str
    caption: str
    kind: str = field(default="picture", init=False)

    @classmethod
    def of(cls, figure: Figure, title: str, caption: str = "") -> "Picture":
        return cls(figure, title, caption)

    @property
    def svg(self) -> str:
        """Most of a report's time goes here, which a workbook is spared."""
        return inline(self.figure)


Block = Text | Table | Picture


def write_page(path: PathLike, title: str, standing: str, sections: Mapping[str, Sequence[Block]]) -> None:
    environment = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    page = environment.get_template("page.html").render(
        title=title, standing=standing, sections=sections, version=__version__, today=date.today().isoformat()
    )
    write_text(path, page)


def run_table(rows: Sequence[Sequence[str]], seed: int | None, *libraries: str) -> Table:
    """`rows`, and then the seed and the versions."""
    found = ", ".join(f"{name} {version(name)}" for name in (*LIBRARIES, *libraries))
    seeded = "None needed: this run drew no random numbers" if seed is None else str(seed)
    software = f"Elsewhere {__version__}, Python {platform.python_version()}, {found}"
    return Table("This run", [], [*rows, ["Seed", seeded], ["Software", software]], 2)
