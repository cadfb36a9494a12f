"""The advice, plots, the HTML page and the workbook of its tables. Nothing here computes a figure."""

from elsewhere.errors import UsageError
from elsewhere.files import PathLike, as_path

WORKBOOK = ".xlsx"


def check_report_name(path: PathLike) -> None:
    """A slip such as `--report site.json` must not write over the data."""
    if as_path(path).suffix.lower() not in (".html", ".htm", WORKBOOK):
        raise UsageError(
            f"A report cannot be saved as {path}. Give a name that ends in .html, or in .xlsx for its tables alone."
        )
