"""Findings from reading a published table or an export, and matching it to columns."""

MEANINGS: dict[str, str] = {}
