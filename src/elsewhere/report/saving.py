"""A report's blocks are saved as a page, or their tables as a workbook, by the name of the file."""

from collections.abc import Iterable

from elsewhere.files import PathLike, as_path
from elsewhere.report import WORKBOOK, check_report_name
from elsewhere.report.page import Block, write_page
from elsewhere.report.workbook import write_workbook


def save_report(path: PathLike, title: str, standing: str, sections: dict[str, Iterable[Block]]) -> None:
    """`standing` says what kind of evidence this is, on every printed page. An empty section is left out."""
    check_report_name(path)
    filled = {name: blocks for name, given in sections.items() if (blocks := list(given))}
    write = write_workbook if as_path(path).suffix.lower() == WORKBOOK else write_page
    write(path, title, standing, filled)
