"""`elsewhere benchmark`: the paper's benchmark, on simulated sources or the user's own."""

import argparse

from elsewhere.cli.options import add_event, add_format, add_report

SETTINGS = ("scale", "seed", "site", "outcomes", "event", "exclude", "internal", "models", "methods", "experiments")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "study", nargs="?", help="a study file (.toml), or one table with a site column (default: the simulator)"
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="for results, figures and finished work to reuse")
    parser.add_argument(
        "--scale", type=float, help="the share of each source's patients (default: 0.02 if simulated, else 1)"
    )
    parser.add_argument("--seed", type=int, help="for the simulation, the splits and the samples (default: 0)")
    parser.add_argument("--jobs", type=int, metavar="N", help="local processes (default: one for each core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    add_report(parser)
    add_format(parser)

    own = parser.add_argument_group("your own data")
    own.add_argument("--site", metavar="COLUMN", help="the table's column of sites (default: the one named site)")
    add_event(own)
    own.add_argument("--exclude", action="append", metavar="COLUMN", help="not a feature; repeat for more")

    extent = parser.add_argument_group("what to run (repeat an option for more)")
    extent.add_argument(
        "--outcome", action="append", dest="outcomes", metavar="NAME", help="default: all five, or your column y"
    )
    extent.add_argument("--internal", action="append", metavar="SOURCE", help="default: each source in turn")
    extent.add_argument(
        "--model", action="append", dest="models", metavar="NAME", help="lr_small, lr_medium, lr_large or xgboost"
    )
    extent.add_argument(
        "--method", action="append", dest="methods", metavar="NAME", help="paper, auto_table1 or auto_tailored"
    )
    extent.add_argument(
        "--main-only", action="store_const", const=(), dest="experiments", help="skip the two further experiments"
    )


def run(args: argparse.Namespace) -> int:
    from elsewhere.cli.output import emit
    from elsewhere.study.benchmark import benchmark

    settings = {name: getattr(args, name) for name in SETTINGS}
    result = benchmark(args.study, out=args.out, jobs=args.jobs, scheduler=args.scheduler, **settings)
    for path in args.report:
        result.report(path)
    return emit(args.format, f"{result}\n\nTables and figures are in {args.out}.", result.table(), result.findings)
