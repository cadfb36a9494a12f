"""Options for reading summaries, which `inspect` and `estimate` share."""

import argparse
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from elsewhere.summaries.summary import Summary


def add_summary_options(parser: argparse.ArgumentParser) -> None:
    tables = parser.add_argument_group("published tables and exports")
    tables.add_argument(
        "--cases",
        action="append",
        metavar="HEADING",
        help="the column of people with the outcome, or the row that counts them; repeat if the tables differ",
    )
    tables.add_argument("--mapping", metavar="FILE", help="ties rows to internal columns; 'inspect' writes one")
    tables.add_argument("--site", metavar="HEADING", help="the one site to use, where a file holds several")
    tables.add_argument("--request", metavar="FILE", help="the request, for the saved result of a --show-sql query")
    tables.add_argument(
        "--select",
        action="append",
        type=_choice,
        default=[],
        metavar="KEY=VALUE",
        help="choose a document's table, or within an OHDSI export its cohort, outcome, cases, database, window, "
        "performance or setting",
    )


def _choice(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form KEY=VALUE, as in cohort=1")
    return name, value


def summaries_from(paths: Iterable[str], args: argparse.Namespace) -> list["Summary"]:
    from elsewhere.published.read import read_summaries

    options = {"cases": args.cases, "mapping": args.mapping, "site": args.site, "select": dict(args.select)}
    return [summary for path in paths for summary in read_summaries(path, request=args.request, **options)]
