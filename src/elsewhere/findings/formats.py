"""Findings from opening a file of an earlier version."""

from elsewhere.findings.finding import Entry

MEANINGS = {"no_effective_size": "A summary of version 1 has survey weights, and so gives no effective size"}

NO_EFFECTIVE_SIZE = Entry(
    "no_effective_size",
    "caution",
    "The site has survey weights, but its summary gives no effective size. The intervals count its patients as "
    "equally weighted, and so are too narrow.",
    "Ask the site to answer again, with this release.",
)
