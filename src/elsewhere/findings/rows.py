"""Findings from reading patients' rows."""

MEANINGS: dict[str, str] = {}
