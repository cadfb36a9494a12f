"""Times each feature beside its peer or yardstick, and prints the ratios of this one run.

python -m benchmarks [AREA ...] [--scale 0.1]
"""

import argparse
from importlib import import_module

from benchmarks.harness import Comparison, Cost

AREAS = (
    "defaults",
    "peers",
    "estimation",
    "commands",
    "evaluation",
    "censored",
    "reading",
    "page",
    "database",
    "tables",
    "study",
)


def _shown(cost: Cost | None) -> str:
    if cost is None:
        return ""
    return f"{cost.seconds:.3g} s" + ("" if cost.megabytes is None else f", {cost.megabytes:,.0f} MB")


def _line(row: Comparison) -> str:
    ratio = ""
    if row.theirs:
        times = row.ours.seconds / row.theirs.seconds
        ratio = f"{times:.2g} times as long" if times >= 1 else f"{1 / times:.3g} times faster"
    return f"| {row.work} | {_shown(row.ours)} | {row.versus} | {_shown(row.theirs)} | {ratio} | {row.target} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(AREAS)}; default: all")
    parser.add_argument("--scale", type=float, default=1.0, help="shrinks the large inputs")
    args = parser.parse_args()
    print("| Work | Elsewhere | Beside | Its cost | Ratio | Target |\n|---|---|---|---|---|---|")
    for area in args.areas or AREAS:
        for row in import_module(f"benchmarks.{area}").rows(args.scale):
            print(_line(row), flush=True)


if __name__ == "__main__":
    main()
