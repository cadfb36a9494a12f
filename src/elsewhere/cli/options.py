"""Options that several commands share."""

import argparse
from typing import Any

from elsewhere.errors import UsageError
from elsewhere.report import check_report_name


def add_rows(parser: argparse.ArgumentParser) -> None:
    """A file of patient rows, and the roles of its columns."""
    parser.add_argument("data", help="patient rows: CSV, xlsx, Parquet, Stata, SPSS, SAS, R or an OMOP extract")
    parser.add_argument("--outcome", required=True, metavar="COLUMN", help="the observed outcome, 0/1 or yes/no")
    parser.add_argument(
        "--prediction",
        action="append",
        dest="predictions",
        metavar="COLUMN",
        help="a model's predicted probability; repeat for more models",
    )
    add_row_details(parser)


def add_points(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--points", action="append", metavar="COLUMN", help="a score that ranks patients and is not a risk; repeatable"
    )


def add_row_details(parser: argparse.ArgumentParser) -> None:
    add_event(parser)
    add_follow_up(parser)
    parser.add_argument("--weights", metavar="COLUMN", help="survey weights")
    add_long_features(parser)


def add_event(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument("--event", metavar="VALUE", help="the outcome's value that marks a case, if it is not 1 or yes")


def add_follow_up(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("a censored outcome, whose column is then the status: 1 the event, 0 censored")
    group.add_argument("--time", metavar="COLUMN", help="the follow-up time")
    group.add_argument("--horizon", type=float, metavar="TIME", help="by when the risks are predicted, in that unit")
    group.add_argument("--competing", action="append", metavar="STATUS", help="a competing event's status; repeatable")


def add_long_features(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--long-features", metavar="FILE", help="more features, as (row, feature, value) lines")


def add_dictionary(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dictionary", metavar="FILE", help="the columns' labels and units, for the report")


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=["text", "json", "csv"], default="text", help="what to print")


def add_force(parser: argparse.ArgumentParser) -> None:
    """The arguments have `force` only if it was given, whether before or after a command's action."""
    purpose = "replace an output that is a file of another kind, or was filled in; never an input"
    parser.add_argument("--force", action="store_true", default=argparse.SUPPRESS, help=purpose)


def add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--report",
        action="append",
        default=[],
        type=_report_name,
        metavar="FILE",
        help="also write a report to read or print (.html), or its tables for a manuscript (.xlsx); repeatable",
    )


def _report_name(path: str) -> str:
    """Checked before the work, which may be long."""
    check_report_name(path)
    return path


def row_options(args: argparse.Namespace) -> dict[str, Any]:
    """What `add_rows` gathered, as keywords."""
    names = ("outcome", "predictions", "event", "time", "horizon", "competing", "weights", "long_features")
    return {name: getattr(args, name) for name in names}


def add_metrics(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--metric", action="append", dest="metrics", metavar="NAME", help="a metric to give, or 'all'; repeatable"
    )
    parser.add_argument(
        "--threshold",
        action="append",
        dest="thresholds",
        type=float,
        default=[],
        metavar="VALUE",
        help="add sensitivity, net benefit and the like at this risk, or at so many points; repeatable",
    )
    parser.add_argument("--confidence-level", type=float, default=0.95, metavar="LEVEL", help="default: 0.95")


def add_widths(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--width",
        action="append",
        type=_width,
        metavar="METRIC=WIDTH",
        help="for --show sample-size: the full width of a metric's interval, as in auroc=0.1; repeatable",
    )


def _width(text: str) -> tuple[str, float]:
    metric, _, width = text.partition("=")
    try:
        return metric.strip(), float(width)
    except ValueError:
        raise UsageError(f"--width {text} is not a metric and a width. Write it as in --width auroc=0.1.") from None


def widths_from(args: argparse.Namespace) -> dict[str, float] | None:
    """What `add_widths` gathered, as `sample_size` takes it."""
    if args.width and args.show != "sample-size":
        raise UsageError("--width sets the precision of a planned validation. Add --show sample-size.")
    return dict(args.width) if args.width else None
