"""`elsewhere estimate`: performance at other sites, from their summaries."""

import argparse
from collections.abc import Iterator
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
from elsewhere.cli.summary_options import add_summary_options, summaries_from

if TYPE_CHECKING:
    import polars as pl

    from elsewhere.estimation.result import Estimate

# Each is a method of the result, but for "recalibration", whose table is `recalibrated`.
TABLES = [
    "advice",
    "recalibration",
    "choices",
    "sample-size",
    "balance",
    "diagnostics",
    "uncertainty",
    "trace",
    "risk-by-score",
    "differences",
    "ranking",
    "drivers",
    "decomposition",
    "bounds",
    "next-statistics",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_rows(parser)
    add_points(parser)
    parser.add_argument("summaries", nargs="+", metavar="summary", help="a site's answer, a Table 1 or an OHDSI export")
    parser.add_argument("--method", choices=["auto", "exact", "paper"], default="auto", help="default: auto")
    parser.add_argument(
        "--drop", action="append", default=[], metavar="NAME", help="a column or statistic to leave unmatched"
    )
    add_metrics(parser)
    parser.add_argument("--resamples", type=int, metavar="N", help="for the intervals of the method 'paper'")
    parser.add_argument("--seed", type=int, help="for those resamples; default: 0")
    parser.add_argument("--show", choices=TABLES, help="print this table in place of the estimates")
    add_widths(parser)
    parser.add_argument("--save-weights", metavar="FILE", help="write each row's weights as CSV; keep it with the rows")
    add_report(parser)
    add_dictionary(parser)
    add_format(parser)
    add_summary_options(parser)


def run(args: argparse.Namespace) -> int:
    from elsewhere.cli.output import emit, emit_table
    from elsewhere.cli.tables import as_text
    from elsewhere.estimation.estimate import estimate
    from elsewhere.files import writing

    widths = widths_from(args)
    result = estimate(
        args.data,
        summaries_from(args.summaries, args),
        **row_options(args),
        **{name: getattr(args, name) for name in ("method", "drop", "metrics", "thresholds", "confidence_level")},
        points=args.points,
        resamples=args.resamples,
        rng=args.seed,
        dictionary=args.dictionary,
    )
    for path in args.report:
        result.report(path)
    if args.save_weights:
        with writing(args.save_weights) as scratch, scratch.open("w", encoding="utf-8") as file:
            file.writelines(_weights(result))
    if not args.show:
        return emit(args.format, result, result.table(subgroups=True), result.findings)
    table = _table(result, args.show, widths)
    return emit_table(args.format, as_text(args.show, table, result.recalibration), table, result.findings)


def _table(result: "Estimate", name: str, widths: dict[str, float] | None) -> "pl.DataFrame":
    if name == "advice":
        return result.advice(subgroups=True)
    if name == "sample-size":
        return result.sample_size(widths)
    method = "recalibrated" if name == "recalibration" else name.replace("-", "_")
    table: pl.DataFrame = getattr(result, method)()
    return table


def _weights(result: "Estimate") -> Iterator[str]:
    import polars as pl

    from elsewhere.display import csv_text

    yield "site,model,row,weight,as_case,as_non_case\n"
    answered = result.table().filter(pl.col("verdict") != "refused")
    for site, model in answered.select("site", "model").unique(maintain_order=True).rows():
        table = result.weights(site, model).select(pl.lit(site).alias("site"), pl.lit(model).alias("model"), pl.all())
        yield csv_text(table).partition("\n")[2]
