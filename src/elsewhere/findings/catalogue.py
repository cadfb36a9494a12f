"""Every entry of the catalogue, and what a report may show of a finding."""

from dataclasses import replace

from elsewhere.findings import estimation, formats, omop, published, requests, rows, study, summaries, validation
from elsewhere.findings.finding import Entry, Finding

STEPS = (rows, requests, summaries, formats, published, estimation, validation, omop, study)
ENTRIES = {entry.name: entry for step in STEPS for entry in vars(step).values() if isinstance(entry, Entry)}
MEANINGS: dict[str, str] = {code: meaning for step in STEPS for code, meaning in step.MEANINGS.items()}


def discreet(finding: Finding, min_cell: int) -> Finding:
    """The finding as it may leave the building: without one patient's value, or a count from 1 to `min_cell - 1`.

    A finding that was read from a file has its sentences but no fields. If its code can hold such a figure, the
    code's meaning stands in for the message.
    """
    message = _discreet_message(finding, min_cell) if min_cell > 1 else finding.message
    return replace(finding, message=message, statistic=None, internal=None, external=None, fields={}, entry="")


def _discreet_message(finding: Finding, min_cell: int) -> str:
    if (entry := ENTRIES.get(finding.entry)) is None:
        may_disclose = any(other.code == finding.code and other.discreet for other in ENTRIES.values())
        return f"{MEANINGS[finding.code]}." if may_disclose else finding.message
    # A count of None is one that nobody knows, as at a site of unknown size.
    counts = [finding.fields[name] for name in entry.counts]
    has_small_count = any(isinstance(count, int | float) and 0 < count < min_cell for count in counts)
    if entry.discreet is None or not (has_small_count or entry.private):
        return finding.message
    template = entry.discreet if has_small_count else entry.without_private or entry.discreet
    return template.format(statistic=finding.statistic, **finding.fields | {"min_cell": min_cell})
