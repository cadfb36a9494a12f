"""Findings from measuring, selecting and pooling models."""

from elsewhere.findings.finding import Entry

MEANINGS = {
    "test_set_too_small": "There are under 10 cases or non-cases, or under 20 rows",
    "test_set_small": "There are under 100 cases or non-cases",
}

# `what` is "The test set", "The site" or "The subgroup". `held` says in words that its smaller class has `fewest`.
TEST_SET_TOO_SMALL = Entry(
    "test_set_too_small",
    "caution",
    "{what} is too small to say anything: it has {held}. Even the intervals are unreliable.",
    "Judge by the intervals, and gather more rows.",
    discreet="{what} is too small to say anything: it has fewer than {min_cell} cases or non-cases. Even the intervals "
    "are unreliable.",
    counts=("fewest", "units"),
)
TEST_SET_SMALL = Entry(
    "test_set_small",
    "note",
    "{what} has {held}, where {advised} are the usual minimum for a validation.",
    "Judge by the intervals, and gather more rows.",
    discreet="{what} has fewer than {min_cell} cases or non-cases, where {advised} are the usual minimum for a "
    "validation.",
    counts=("fewest", "units"),
)
