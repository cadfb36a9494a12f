"""`elsewhere demo`: the main job on a small simulation."""

import argparse
import shlex
from pathlib import Path

from elsewhere.cli.options import add_format


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", default="elsewhere-demo", metavar="DIR", help="for its files (default: %(default)s)")
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    from elsewhere.cli.output import emit
    from elsewhere.study.demo import SITES, THRESHOLD, demo

    shown = demo(args.out)
    files = shlex.join(str(Path(args.out, name)) for name in ("internal.csv", *(f"{stem}.json" for stem in SITES)))
    again = f"elsewhere estimate {files} --outcome y --prediction p_lr --prediction p_gbm --threshold {THRESHOLD}"
    text = f"{shown}\n\nThe rows, the request and the summaries are in {args.out}. To repeat the last step:\n  {again}"
    text += f"\n\nThe report is {Path(args.out, 'report.html')}"
    return emit(args.format, text, shown.table, shown.result.findings)
