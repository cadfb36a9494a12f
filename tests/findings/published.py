"""Findings from reading a published table or an OHDSI export, and from matching either to columns."""

import io
import json
from contextlib import redirect_stdout
from types import SimpleNamespace

import numpy as np
import polars as pl
from pytest import approx

import elsewhere as ew
from elsewhere.cli.main import main
from tests.findings.scenario import Scenarios
from tests.published.ohdsi.exports import characterization, covariate_summary, patients, write
from tests.simulated import rows

SCENARIOS = Scenarios()
gives = SCENARIOS.gives

INTERNAL = rows(2000)
OVERALL = "|Overall (N = 2,000)\n"
FEMALE = "Female, n (%)|1,000 (50.0)\n"
OUTCOME, COVARIATES = patients(0)


def saved(folder, text):
    """`text` has | between its cells. The file's name is the site's."""
    (folder / "leeds.tsv").write_text(text.replace("|", "\t"), encoding="utf-8")
    return folder / "leeds.tsv"


def read(folder, text, **options):
    return ew.read_summary(saved(folder, text), **options)


def matched(folder, text, **options):
    return ew.estimate(INTERNAL, read(folder, text, **options), outcome="y", predictions="p", metrics="auroc")


def inspect(*arguments):
    with redirect_stdout(io.StringIO()) as printed:
        main(["inspect", *map(str, arguments), "--format", "json"])
    return SimpleNamespace(findings=[ew.Finding(**finding) for finding in json.loads(printed.getvalue())["findings"]])


# Reading a table


@gives(
    "contradiction",
    "caution",
    "disagrees with its percentage",
    faulty="900 (25.0)",
    clean="500 (25.0)",
    statistic="Smoker, n (%)",
    site="leeds",
)
def a_count_at_odds_with_its_percentage(folder, cell):
    return read(folder, f"{OVERALL}{FEMALE}Smoker, n (%)|{cell}")


@gives("contradiction", "caution", "200 + 800 people, but the total is 1,100", faulty=1100, clean=1000, site="leeds")
def groups_that_fall_short_of_the_total(folder, total):
    text = f"|Overall (N = {total})|Died (n = 200)|Alive (n = 800)\nFemale, n|500|100|400"
    return read(folder, text, cases="Died")


@gives(
    "assumed_reading",
    "caution",
    "as if about 1,600 people had a value",
    faulty="400 (25.0)",
    clean="500 (25.0)",
    statistic="Smoker, n (%)",
    site="leeds",
)
def a_percentage_of_fewer_people(folder, cell):
    return read(folder, f"{OVERALL}Smoker, n (%)|{cell}")


@gives(
    "assumed_reading",
    "note",
    "taken as the median and quartiles",
    faulty="Age",
    clean="Age, median (IQR)",
    statistic="Age",
    site="leeds",
)
def three_numbers_without_a_label(folder, label):
    return matched(folder, f"{OVERALL}{label}|58 (49-67)")


@gives("ambiguous", "note", "Rows such as 'Age' are ambiguous", faulty="Age", clean="Age, mean (SD)", site="leeds")
def a_cell_that_is_a_count_or_a_mean(folder, label):
    return inspect(saved(folder, f"|Overall (N = 500)\n{label}|60 (12.0)"))


@gives("case_control", "caution", "'Controls' may be a sample", faulty="Controls", clean="Alive", site="leeds")
def a_column_of_controls(folder, heading):
    return read(folder, f"|Died (n = 200)|{heading} (n = 800)\nFemale, n (%)|90 (45.0)|400 (50.0)", cases="Died")


@gives("cases_not_found", "caution", "No column or row is headed 'Stroke'", faulty="Stroke", clean="Died", site="leeds")
def cases_under_another_name(folder, name):
    return read(folder, f"{OVERALL}{FEMALE}Died, n (%)|300 (15.0)", cases=name)


@gives("two_sites", "caution", "'Leeds' and 'York' are taken as two sites", faulty=2, clean=3, site="Leeds")
def two_columns_of_unknown_meaning(folder, count):
    headings = "".join(f"|{name} (n = 400)" for name in ["Leeds", "York", "Hull"][:count])
    return ew.read_summaries(saved(folder, f"{headings}\nFemale, n (%){'|180 (45.0)' * count}"))[0]


@gives(
    "size_not_given",
    "note",
    "the size of 'Died'. Its figures suggest 200 people",
    faulty="Died",
    clean="Died (n = 200)",
    site="leeds",
)
def a_heading_without_a_size(folder, heading):
    text = f"|{heading}|Alive (n = 800)\nFemale, n (%)|90 (45.0)|400 (50.0)\nSmoker, n (%)|70 (35.0)|200 (25.0)"
    return read(folder, text, cases="Died")


# Reading an export


def prediction_export(folder, window="-365 through -1"):
    """A result of PatientLevelPrediction with two common covariates, of which the first has this window."""
    flags = {7210: np.arange(len(OUTCOME)) % 2 == 0, 8210: np.arange(len(OUTCOME)) % 3 == 0}
    lines = list(covariate_summary(OUTCOME, flags))
    lines[0]["covariateName"] = f"condition_era group during day {window} days relative to index: Gout"
    return write(folder / "leeds", covariateSummary=lines)


@gives(
    "after_index", "note", "1 covariates that look past", faulty="-365 through 30", clean="-365 through 0", site="leeds"
)
def a_covariate_from_after_the_index(folder, window):
    return ew.read_summary(prediction_export(folder, window))


@gives("no_size", "caution", "does not give the numbers of cases and non-cases", faulty=-1, clean=60, site="leeds")
def an_export_whose_counts_are_all_hidden(folder, count):
    line = {"covariateId": 7210, "covariateName": "Gout"}
    for group, share in (("WithOutcome", 0.5), ("WithNoOutcome", 0.1)):
        line |= {f"{group}_CovariateCount": count, f"{group}_CovariateMean": share}
    return ew.read_summary(write(folder / "leeds", covariateSummary=[line]))


def diagnostics_export(folder, **select):
    """A result of CohortDiagnostics with two cohorts and one window."""
    values = {"cohort_id": [1, 2], "time_id": 1, "covariate_id": 7204, "sum_value": [500, 120], "mean": [0.5, 0.6]}
    write(
        folder / "leeds",
        temporal_covariate_value=values,
        temporal_time_ref={"time_id": [1], "start_day": -365, "end_day": -1},
        cohort_count={"cohort_id": [1, 2], "cohort_entries": [1000, 200], "cohort_subjects": [1000, 200]},
    )
    return ew.read_summary(folder / "leeds", select={"cohort": 1, **select})


@gives("windows", "note", "under FeatureExtraction's standard ids", faulty={}, clean=None, site="leeds")
@gives("windows", "note", "from days -365 to -1", faulty={"window": 1}, clean=None, site="leeds")
def an_export_with_time_windows(folder, select):
    return diagnostics_export(folder, **select)


@gives(
    "cases_cohort", "note", "Cohort 2 is taken as the members of cohort 1", faulty={"cases": 2}, clean={}, site="leeds"
)
def a_cohort_named_as_the_cases(folder, select):
    return diagnostics_export(folder, **select)


CASES = {(2, "Cases", 3, 0): OUTCOME}
TARGET = {(1, "Target", 0, 0): np.full(len(OUTCOME), True)}
EARLIER = {(2, "Exclude", 3, 0): ~OUTCOME & (np.cumsum(~OUTCOME) <= 100)}


@gives("cases_only", "caution", "describes only the cases", faulty=CASES, clean=CASES | TARGET)
@gives("earlier_outcome", "note", "100 of 600 people had", faulty=CASES | TARGET | EARLIER, clean=CASES | TARGET)
def the_groups_of_a_characterization(folder, groups):
    return ew.read_summary(write(folder / "leeds", **characterization(groups, COVARIATES)))


@gives("earlier_outcome", "caution", "stay in the totals", faulty=100, clean=0)
@gives("earlier_outcome", "note", "stay in the totals", faulty=-5, clean=0)
def people_with_an_earlier_outcome_are_counted_but_not_described(folder, count):
    tables = characterization(CASES | TARGET, COVARIATES)
    tables["cohort_counts"].append(tables["cohort_counts"][0] | {"cohort_type": "Exclude", "row_count": count})
    return ew.read_summary(write(folder / "leeds", **tables))


# Matching either to columns


@gives("nothing_matched", "refusal", "No row of leeds could be used", faulty="Gout", clean="Smoker", site="leeds")
def a_table_of_other_variables(folder, label):
    return matched(folder, f"{OVERALL}{label}, n (%)|500 (25.0)")


@gives(
    "unused_row",
    "note",
    "no internal column has its name",
    faulty="Gout",
    clean="Smoker",
    statistic="Gout, n (%)",
    site="leeds",
)
def a_row_with_no_column(folder, label):
    return matched(folder, f"{OVERALL}{FEMALE}{label}, n (%)|500 (25.0)")


@gives("unused_row", "caution", "column 'stage' has no level 'IV'", faulty="IV", clean="III", site="leeds")
def a_level_that_the_column_lacks(folder, level):
    return matched(folder, f"{OVERALL}Stage, n (%)|\n  I|1,200 (60.0)\n  II|600 (30.0)\n  {level}|200 (10.0)")


@gives(
    "unused_figure",
    "caution",
    "looks like a standard error",
    faulty="58.0 (0.3)",
    clean="58.0 (13.0)",
    statistic="Age, mean (SD)",
    site="leeds",
)
@gives(
    "unit_change",
    "caution",
    "centres on 696, but column 'age' on 57",
    faulty="696 (156)",
    clean="58 (13)",
    statistic="Age, mean (SD)",
    internal=approx(58, abs=1),
    external=approx(696),
    site="leeds",
)
def a_mean_and_its_spread(folder, cell):
    return matched(folder, f"{OVERALL}Age, mean (SD)|{cell}")


@gives(
    "unit_change",
    "caution",
    "it is in µmol/L, and the values of column 'creatinine' look like mg/dL",
    faulty=("µmol/L", "97 (20)"),
    clean=("mg/dL", "1.1 (0.2)"),
    statistic="Creatinine, µmol/L",
    site="leeds",
)
def a_stated_unit_that_the_values_belie(folder, printed):
    summary = read(folder, f"{OVERALL}{FEMALE}Creatinine, {printed[0]}|{printed[1]}")
    internal = INTERNAL.with_columns(creatinine=pl.col("age") / 53)
    return ew.estimate(internal, summary, outcome="y", predictions="p", metrics="auroc")


@gives("mapping_unused", "note", "No row is named 'Tobaco'", faulty="Tobaco", clean="Tobacco", site="leeds")
def a_misspelt_mapping(folder, label):
    return matched(folder, f"{OVERALL}{FEMALE}Tobacco, n (%)|500 (25.0)", mapping={label: "smoker"})


@gives(
    "window_differs",
    "caution",
    "day -365 through 0 at the site, but day -365 through -1 internally",
    faulty="-365 through 0",
    clean="-365 through -1",
    site="leeds",
)
def an_export_and_an_extract_with_other_windows(folder, window):
    (extract := folder / "extract").mkdir()
    numbered = INTERNAL.with_row_index("row")
    numbered.select("row", "y", "p").write_parquet(extract / "cohort.parquet")
    numbered.filter("female").select("row", feature=7210, value=1).write_parquet(extract / "features.parquet")
    name = "condition_era group during day -365 through -1 days relative to index: Gout"
    pl.DataFrame({"feature": [7210], "name": name}).write_parquet(extract / "covariates.parquet")
    return ew.estimate(extract, prediction_export(folder, window), outcome="y", predictions="p", metrics="auroc")
