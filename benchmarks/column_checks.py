"""How often the checks at a site pick out a miscoded column, and a sound one.

    python -m benchmarks.column_checks FOLDER...

A folder is laid out as docs/accuracy.md says.
"""

import argparse
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import polars as pl

import elsewhere as ew
from benchmarks.accuracy.studies import Study, read_studies
from elsewhere.summaries.dictionary import Description
from elsewhere.summaries.notices import ColumnSample

CODED_SHARE = 0.03
SOUND = "nothing"


def miscodings(values: pl.Series, column: Description) -> Iterator[tuple[str, pl.Series]]:
    """Each slip that can befall a column of its kind, and the column after it."""
    yield SOUND, values
    if column.holds == "category":
        text = values.cast(pl.String)
        yield "a level spelled otherwise", text.replace(text.drop_nulls().mode().sort()[0], "another spelling")
        return
    values = values.cast(pl.Float64)
    if column.holds == "yes/no":
        yield "yes and no reversed", 1 - values
        return
    for factor in (2.2, 10, 88.4):
        yield f"multiplied by {factor}", values * factor
        yield f"divided by {factor}", values / factor
    is_coded = pl.Series(np.random.default_rng(0).random(len(values)) < CODED_SHARE)
    for code in (-1, 999):
        yield f"{code} in {CODED_SHARE:.0%} of the rows", values.set(is_coded, code)


def checks_of(values: pl.Series, column: Description) -> list[str]:
    sample = ColumnSample({values.name: column}, time="time", mapping={})
    sample.add(ew.Cohort(values.to_frame()), {values.name: values.name})
    return [notice.check for notice in sample.notices()]


def described(study: Study, features: Iterable[str] | None) -> Mapping[str, Description]:
    """The outcome and these features, as a request describes them to a site."""
    rows = study.internal.select(*study.outcome_columns, *study.features)
    return ew.request(rows, **study.roles, features=features, design="table1").described


def trials(folder: Path) -> Iterator[dict[str, object]]:
    for study in read_studies(folder):
        columns = described(study, study.all_important)
        for site in study.sites:
            for name, column in columns.items():
                for slip, values in miscodings(site.rows[name], column):
                    checks = " ".join(checks_of(values, column))
                    yield {"study": study.name, "site": site.name, "column": name, "slip": slip, "checks": checks}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, help="a CSV file for every trial")
    args = parser.parse_args()
    found = pl.DataFrame([trial for folder in args.folders for trial in trials(folder)])
    if args.out:
        found.write_csv(args.out)
    shown = (pl.col("checks") != "").alias("shown")
    by_slip = found.group_by("slip", maintain_order=True).agg(shown.sum(), columns=pl.len(), share=shown.mean())
    by_site = found.filter(slip=SOUND).group_by("study", "site").agg(shown.sum())["shown"]
    with pl.Config(tbl_rows=-1, float_precision=3):
        print(by_slip)
    print(f"Of {len(by_site)} sound sites, {(by_site == 0).sum()} get no notice, and none more than {by_site.max()}.")


if __name__ == "__main__":
    main()
