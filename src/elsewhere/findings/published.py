"""Findings from reading a published table or an export, and matching it to columns.

A `reason` says in a clause why a row or a figure is not used, or what its reading assumes. It may quote the table's
cells or the internal data, so it is private, and comes with a `discreet_reason` that quotes neither. A `source` may be
a path on the user's machine, and is private too.
"""

from dataclasses import replace

from elsewhere.findings.finding import Entry

MEANINGS = {
    "contradiction": "Some figures of a table cannot all be true, and are not used",
    "assumed_reading": "A row of a table is read on an assumption",
    "ambiguous": "A row may be a share of people or a measurement",
    "size_not_given": "No heading of a table gives a group's size",
    "cases_not_found": "No column or row has the heading given for the cases",
    "two_sites": "A table's two columns are taken as two sites",
    "case_control": "The controls may be only a sample of the non-cases",
    "after_index": "Covariates that look past the index date are left out",
    "windows": "Only some of an export's time windows are read",
    "cases_cohort": "One cohort is taken as the members of another who had the outcome",
    "cases_only": "An export describes only the cases",
    "earlier_outcome": "Some people had the outcome before the index date",
    "nothing_matched": "No row could be used with the internal columns",
    "unused_row": "A row of a table or an export is not used",
    "unused_figure": "Part of a row is not used",
    "mapping_unused": "The mapping names a row that does not exist",
    "unit_change": "A row and its column seem to be in different units",
    "window_differs": "Covariates cover other days at the site than internally",
}

_CHECK_ROW = "Check the row against its source."
_MAP_ROW = "If it should count, tie it to a column in a mapping: see 'elsewhere inspect --write-mapping'."

# Reading a table

CONTRADICTION = Entry(
    "contradiction",
    "caution",
    "Row {statistic!r} is not used: {reason}.",
    _CHECK_ROW,
    discreet="Row {statistic!r} is not used: {discreet_reason}.",
    private=("reason",),
)
GROUPS_SHORT_OF_TOTAL = Entry(
    "contradiction.sizes",
    "caution",
    "The groups of {source} hold {cases:,} + {non_cases:,} people, but the total is {total:,}.",
    "The overall column is not used. Check that the other people have no known outcome.",
    discreet="The table's two groups hold fewer people than its total.",
    counts=("cases", "non_cases", "total"),
    private=("source",),
)
ASSUMED_MEASUREMENT = Entry(
    "assumed_reading.measurement",
    "note",
    "Row {statistic!r}: {reason}.",
    _CHECK_ROW,
    discreet="Row {statistic!r}: {discreet_reason}.",
    private=("reason",),
)
ASSUMED_SHARE = replace(ASSUMED_MEASUREMENT, name="assumed_reading.share", severity="caution")
AMBIGUOUS = Entry(
    "ambiguous",
    "note",
    "Rows such as {rows} are ambiguous: each may be a share of people or a measurement.",
    "The internal column's type settles it: give --internal.",
)
SIZE_UNKNOWN = Entry(
    "size_not_given.unknown",
    "note",
    "No heading gives the size of {group!r}. Its size is unknown.",
    "Add it to the heading, as in 'Died (n = 294)'.",
)
SIZE_INFERRED = Entry(
    "size_not_given.inferred",
    "note",
    "No heading gives the size of {group!r}. Its figures suggest {people:,} people.",
    SIZE_UNKNOWN.remedy,
    discreet="No heading gives the size of {group!r}. Its figures suggest fewer than {min_cell} people.",
    counts=("people",),
)
CASES_NOT_FOUND = Entry(
    "cases_not_found",
    "caution",
    "No column or row is headed {headings}, so the table is not split by outcome.",
    "Check the spelling.",
)
TWO_SITES = Entry(
    "two_sites",
    "caution",
    "{first!r} and {second!r} are taken as two sites.",
    "If they are outcome groups, give cases= (--cases).",
)
CASE_CONTROL = Entry(
    "case_control",
    "caution",
    "{group!r} may be a sample of the non-cases, which would overstate the outcome rate.",
    "In a case-control study, trust only metrics that do not depend on the rate, such as the AUROC.",
)

# Reading an export

AFTER_INDEX = Entry("after_index", "note", "{covariates:,} covariates that look past the index date are left out.")
EXPORT_WITHOUT_SIZES = Entry(
    "no_size.export",
    "caution",
    "The export does not give the numbers of cases and non-cases.",
    "Keep attrition.csv beside the covariate summary.",
)
SELECTED_WINDOW = Entry("windows.selected", "note", "Covariates are from days {days}, under the export's own ids.")
STANDARD_WINDOWS = Entry(
    "windows.standard",
    "note",
    "Covariates of the standard windows are read under FeatureExtraction's standard ids. Other windows, and all that "
    "look past the index date, are left out.",
    "If your columns have temporal ids, select their window: {windows}.",
)
CASES_COHORT = Entry(
    "cases_cohort",
    "note",
    "Cohort {cases_cohort} is taken as the members of cohort {whole_cohort} who had the outcome.",
    "Its index dates must be those of the whole cohort, not the dates of the outcome.",
)
CASES_ONLY = Entry(
    "cases_only",
    "caution",
    "The export describes only the cases: it has no Target rows, and so no outcome rate.",
    "Ask the site for the whole export.",
)
EARLIER_OUTCOME_SUBTRACTED = Entry(
    "earlier_outcome.subtracted",
    "note",
    "{earlier:,} of {total:,} people had the outcome before the index, and are subtracted from the totals.",
    discreet="Some people had the outcome before the index, and are subtracted from the totals.",
    counts=("earlier", "total", "remaining"),
)
EARLIER_OUTCOME_KEPT = Entry(
    "earlier_outcome.kept",
    "caution",
    "People with an earlier outcome stay in the totals, since the export hides or lacks their figures.",
)
EARLIER_OUTCOME_FEW_KEPT = replace(EARLIER_OUTCOME_KEPT, name="earlier_outcome.few_kept", severity="note")

# Matching either to columns

NOTHING_MATCHED = Entry(
    "nothing_matched",
    "refusal",
    "No row of {table} could be used with the columns of {source}.",
    "Run 'elsewhere inspect --internal' to see why.",
    discreet="No row of {table} could be used with the internal columns.",
    private=("source",),
)
# These reasons bring their own full stop, or a question mark if they suggest a name.
UNUSED_ROW = Entry(
    "unused_row",
    "note",
    "Row {row!r} is not used: {reason}",
    discreet="Row {row!r} is not used: {discreet_reason}",
    private=("reason",),
)
UNUSED_ROW_WITH_SUGGESTION = replace(UNUSED_ROW, name="unused_row.suggestion", remedy=_MAP_ROW)
UNUSED_ROW_THAT_MAY_BIAS = replace(UNUSED_ROW, name="unused_row.may_bias", severity="caution", remedy=_MAP_ROW)
UNUSED_COVARIATES = Entry(
    "unused_row.covariates",
    "note",
    "{covariates:,} covariates are not used, nearly always because no internal column has their id.",
    "'elsewhere inspect --internal' lists them.",
)
UNUSED_FIGURE = Entry(
    "unused_figure",
    "note",
    "Part of row {statistic!r} is not used: {reason}.",
    _CHECK_ROW,
    discreet="Part of row {statistic!r} is not used: {discreet_reason}.",
    private=("reason",),
)
IMPLAUSIBLE_FIGURE = replace(UNUSED_FIGURE, name="unused_figure.implausible", severity="caution")
MAPPING_UNUSED = Entry("mapping_unused", "note", "No row is named {rows}.", "Check the mapping's spelling.")
# Either centre may be a median, which is one patient's value, or a mean over a few.
UNIT_CHANGE = Entry(
    "unit_change",
    "caution",
    "Row {statistic!r} centres on {external:.4g}, but column {column!r} on {internal:.4g}, with nearly all of it from "
    "{low:.4g} to {high:.4g}. A change of unit is likely.",
    "Check the units.",
    discreet="Row {statistic!r} centres far from column {column!r}. A change of unit is likely.",
    private=("low", "high"),
)
KNOWN_UNIT_CHANGE = replace(
    UNIT_CHANGE,
    name="unit_change.known",
    remedy="Check the units. For {units}, map it to '{mapped}'.",
)
STATED_UNIT_DIFFERS = Entry(
    "unit_change.stated",
    "caution",
    "Row {statistic!r} is not used: it is in {theirs}, and the values of column {column!r} look like {ours}.",
    "If they are, map it to '{mapped}'.",
)
WINDOW_DIFFERS = Entry(
    "window_differs",
    "caution",
    "Covariates such as {statistic} cover {site_window} at the site, but {internal_window} internally.",
    "Extract both with the same windows.",
)
