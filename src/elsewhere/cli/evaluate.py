"""`elsewhere evaluate`: performance on rows that have outcomes and predictions."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from elsewhere.cli.options import (
    add_dictionary,
    add_format,
    add_metrics,
    add_points,
    add_report,
    add_rows,
    add_widths,
    row_options,
    widths_from,
)

if TYPE_CHECKING:
    import polars as pl

    from elsewhere.validation.evaluation import Evaluation

TABLES = ["choices", "sample-size", "recalibration"]
MOST_SCORES_PRINTED = 60  # A longer table of scores is printed only when it is asked for.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_rows(parser)
    add_points(parser)
    parser.add_argument("--by", action="append", metavar="COLUMN", help="also measure each subgroup; repeatable")
    parser.add_argument("--period", choices=["year", "quarter", "month"], help="group the dates of --by into periods")
    parser.add_argument("--cluster", metavar="COLUMN", help="rows that share this value, such as a patient, are alike")
    add_metrics(parser)
    parser.add_argument(
        "--intervals", choices=["scaled", "wald"], default="scaled", help="wald: symmetric, as in textbooks and pROC"
    )
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--differences", action="store_true", help="print only the paired differences between the models")
    only.add_argument("--risk-by-score", action="store_true", help="print only the observed risk at each score")
    only.add_argument("--show", choices=TABLES, help="print this table in place of the metrics")
    add_widths(parser)
    add_report(parser)
    parser.add_argument(
        "--feature",
        action="append",
        dest="features",
        metavar="COLUMN",
        help="a column for the report's Table 1; repeatable (default: all that look like characteristics)",
    )
    add_dictionary(parser)
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    import polars as pl

    from elsewhere.cli.output import emit, emit_table
    from elsewhere.cli.tables import as_text
    from elsewhere.data.load import as_cohort
    from elsewhere.errors import UsageError
    from elsewhere.validation.comparison import compare
    from elsewhere.validation.evaluate import evaluate

    widths = widths_from(args)
    if args.differences and (args.by or args.period):
        raise UsageError("Differences are for all rows, not subgroups. Leave out --by and --period, or --differences.")
    if args.differences and args.report:
        raise UsageError("The report is of each model's own figures. Leave out --differences, or --report.")
    if args.risk_by_score and not args.points:
        raise UsageError("The risk by score is for a points score. Name one with --points.")
    if args.features and not args.report:
        raise UsageError("--feature chooses the columns of the report's Table 1. Add --report.")
    needed = None if args.report or args.dictionary else [*(args.by or ()), *filter(None, [args.cluster])]
    cohort = as_cohort(args.data, **row_options(args), points=args.points, columns=needed)
    common = {name: getattr(args, name) for name in ("cluster", "metrics", "thresholds", "confidence_level")}
    if args.differences:
        differences = compare(cohort, **common)
        return emit(args.format, differences, differences.table(), differences.findings)
    result = evaluate(
        cohort, by=args.by, period=args.period, intervals=args.intervals, dictionary=args.dictionary, **common
    )
    for path in args.report:
        result.report(path, features=args.features)
    if args.show:
        table = _table(result, args.show, widths)
        return emit_table(args.format, as_text(args.show, table, result.recalibration), table, result.findings)
    if args.risk_by_score:
        table = result.risk_by_score()
        return emit_table(args.format, _scores_text(table), table, result.findings)
    text = ""
    if args.format == "text":
        text = str(result)
        if cohort.points:
            table = result.risk_by_score().filter(pl.col("by").is_null())
            if len(table := table.filter(pl.len().over("model") <= MOST_SCORES_PRINTED)):
                text += f"\n\n{_scores_text(table)}"
        if len(cohort.predictions) > 1:
            text += f"\n\n{replace(compare(cohort, **common), findings=(), note='')}"
    return emit(args.format, text, result.table(), result.findings)


def _table(result: "Evaluation", name: str, widths: dict[str, float] | None) -> "pl.DataFrame":
    if name == "sample-size":
        return result.sample_size(widths)
    return result.choices() if name == "choices" else result.recalibrated()


def _scores_text(table: "pl.DataFrame") -> str:
    from elsewhere.cli.tables import without_gaps
    from elsewhere.data.spellings import number_labels
    from elsewhere.display import text_table

    shown = without_gaps(table).with_columns(number_labels(table["score"]))
    return f"Observed risk at each score\n\n{text_table(shown)}"
