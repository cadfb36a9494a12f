"""Findings from designing a request."""

MEANINGS: dict[str, str] = {}
