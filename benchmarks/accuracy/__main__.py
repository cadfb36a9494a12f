"""Scores estimates against the truth, on folders of multi-site studies or, with no folder, on simulated studies."""

import argparse
import sys
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from statistics import geometric_mean

import polars as pl

import elsewhere as ew
from benchmarks.accuracy import refitting, simulated, tables
from benchmarks.accuracy.arms import ARMS, DEFAULT_ARMS, Arm, arm_named
from benchmarks.accuracy.scoring import DIFFERENCE, METRICS, Trial, score, trials
from benchmarks.accuracy.studies import read_studies, with_draws
from elsewhere import constants
from elsewhere.display import csv_text, progress, text_table
from elsewhere.errors import check_choice
from elsewhere.files import writing


def _names(text: str) -> list[str]:
    return list(dict.fromkeys(text.split(",")))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.accuracy",
        description=__doc__,
        epilog="arms:\n" + "\n".join(f"  {arm.name:20}{arm.description}" for arm in ARMS.values()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("folders", nargs="*", type=Path, help="laid out as docs/accuracy.md says")
    add("--arms", type=_names, help=f"default: {','.join(DEFAULT_ARMS)}. 'table1:1000' uses 1,000 internal rows")
    add("--metrics", type=_names, help="those to print; default: all")
    add("--draws", type=int, default=12, help="small samples to draw from each study's two largest sites; default: 12")
    add("--repeats", type=int, default=100, help="simulated sites of each kind, without a folder; default: 100")
    add("--by-study", action="store_true", help="a line for each study")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="another value for one of constants.py")
    add("--refit", type=_names, metavar="NAMES", help="search these fitted constants, or 'all'")
    add("--out", type=Path, help="a CSV file for every estimate and its truth")
    return parser


def _trials(args: argparse.Namespace) -> Iterator[Trial]:
    def arms(default: Sequence[str]) -> list[Arm]:
        return [arm_named(name) for name in args.arms or default]

    if not args.folders:
        return chain(
            trials(simulated.scarce_events(args.repeats), arms(simulated.SCARCE_ARMS)),
            trials(simulated.censored(args.repeats), arms(simulated.CENSORED_ARMS)),
        )
    chosen = arms(DEFAULT_ARMS)
    studies = [study for folder in args.folders for study in read_studies(folder)]  # All are checked before any is run.
    return trials((with_draws(study, args.draws) for study in studies), chosen)


def _print_refit(found: refitting.Refit) -> None:
    now, refitted = (geometric_mean(found.held_out[column]) for column in ("loss_now", "loss_refitted"))
    changed = [f"--set {name}={value:g}" for name, value in found.values.items() if value != getattr(constants, name)]
    print(f"Each study under the constants that were refitted to the others:\n{text_table(found.held_out)}")
    print(f"Over the studies left out, the loss is {now:.4f} now and {refitted:.4f} after refitting.")
    print(f"Refitted to all the studies: {' '.join(changed) or 'no change'}")
    print("In the tables below, each study has the constants that were refitted without it.\n")


def _run(args: argparse.Namespace) -> None:
    if args.draws < 0 or args.repeats < 1:
        raise ew.UsageError("Give --draws from 0, and --repeats from 1.")
    for metric in args.metrics or ():
        check_choice("metric", metric, (*METRICS, DIFFERENCE))
    searched = refitting.fitted_constants(args.refit or ())
    prepared = progress(_trials(args), "Studies and arms")
    if searched:
        found = refitting.refit(list(prepared), searched)
        _print_refit(found)
        scores = found.scores
    elif scored := [score(trial) for trial in prepared]:
        scores = pl.concat(scored)
    else:
        raise ew.UsageError("None of these arms suits any of the studies. --help says what each arm needs.")

    by = ["study" if args.by_study or not args.folders else "outcome", "metric", "arm"]
    shown = scores.filter(pl.col("metric").is_in(args.metrics)) if args.metrics else scores
    for title, table in (
        ("Against a validation on each site's own rows", tables.against_rows(shown, by)),
        ("Against the population from which each site was drawn", tables.against_populations(shown, by)),
    ):
        if len(table):
            print(f"{title}{'' if args.folders else ' (simulated)'}:\n{text_table(table)}\n")
    if args.out:
        with writing(args.out) as path:
            path.write_text(csv_text(scores), encoding="utf-8")


def main(arguments: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(arguments)
    try:
        with warnings.catch_warnings(), refitting.constants_set(refitting.parse_values(args.set)):
            warnings.simplefilter("ignore", UserWarning)  # Notices about columns are for a site's analyst.
            _run(args)
    except ew.ElsewhereError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
