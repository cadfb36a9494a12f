"""Findings from answering a request."""

MEANINGS: dict[str, str] = {}
