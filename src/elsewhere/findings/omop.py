"""Findings from an OMOP study."""

MEANINGS: dict[str, str] = {}
