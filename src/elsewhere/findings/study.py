"""Findings from the benchmark."""

from elsewhere.findings.finding import Entry

MEANINGS = {
    "no_answers": "No configuration of the benchmark was answered",
    "features": "The features that the benchmark's models learn from",
    "no_site": "Rows that name no site are left out",
    "no_outcome": "Rows with no value for an outcome are left out for that outcome",
}

NO_ANSWERS = Entry(
    "no_answers", "refusal", "No configuration was answered.", "See the column 'reason' of results.parquet."
)
FEATURES = Entry("features", "note", "The {size} set has {count:,} features: {columns}")
NO_SITE = Entry(
    "no_site",
    "caution",
    "{rows:,} rows have no {column!r}, and are left out.",
    discreet="Fewer than {min_cell} rows have no {column!r}, and are left out.",
    counts=("rows",),
)
NO_OUTCOME = Entry(
    "no_outcome",
    "note",
    "{rows:,} rows of {source} have no {outcome!r}, and are left out for it.",
    discreet="Fewer than {min_cell} rows of {source} have no {outcome!r}, and are left out for it.",
    counts=("rows",),
)
# `reason` is a phrase such as "looks like an identifier".
LEFT_OUT = Entry("left_out.benchmark", "note", "Left out, as each {reason}: {columns}.")
