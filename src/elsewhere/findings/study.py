"""Findings from the benchmark."""

MEANINGS: dict[str, str] = {}
