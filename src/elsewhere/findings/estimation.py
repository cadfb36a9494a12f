"""Findings from estimating."""

MEANINGS: dict[str, str] = {}
