"""A report as blocks of plain text, tables and figures, and the one HTML file that is made of them.

A terminal's sentences share the report's wording, so matplotlib and Jinja are imported only where they are used.
"""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from importlib.metadata import version
from typing import TYPE_CHECKING

from elsewhere import __version__
from elsewhere.display import printable
from elsewhere.files import PathLike, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LIBRARIES = ("numpy", "scipy", "polars", "matplotlib")


@dataclass(frozen=True)
class Text:
    """`kind` is "text", "note" (smaller), "heading" or "formula"."""

    text: str
    kind: str = "text"


@dataclass(frozen=True)
class Cell:
    """`detail` is set smaller, below. `mark` names its style in page.html."""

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
    figure: "Figure"
    title: str
    caption: str = ""
    kind: str = field(default="picture", init=False)

    @property
    def svg(self) -> str:
        """Most of a report's time goes here, which a workbook is spared."""
        from elsewhere.report.style import inline

        return inline(self.figure)


@dataclass(frozen=True)
class Listing:
    """Each entry is a term, and what is said of it."""

    entries: Sequence[tuple[Cell, str]]
    kind: str = field(default="listing", init=False)

    @property
    def text(self) -> str:
        return " ".join(f"{term.text}: {said}" for term, said in self.entries)


@dataclass(frozen=True)
class Card:
    """The advice on one `subject`: any `action`, the evidence in `sentences`, and any `reason`."""

    subject: str
    action: Cell | None
    sentences: Sequence[str]
    reason: str
    kind: str = field(default="card", init=False)

    @property
    def text(self) -> str:
        heading = f"{self.subject}: {self.action.text}" if self.action else self.subject
        return " ".join([f"{heading}.", *self.sentences, self.reason]).strip()


Block = Text | Table | Picture | Listing | Card


def write_page(path: PathLike, title: str, standing: str, sections: Mapping[str, Sequence[Block]]) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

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
