"""Findings for a page that leaves the building. In a terminal they may quote small counts and single values."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from elsewhere.findings import Finding
from elsewhere.findings.catalogue import MEANINGS, discreet
from elsewhere.report.page import Block, Cell, Table
from elsewhere.report.wording import listed
from elsewhere.summaries.statistics import Statistic
from elsewhere.summaries.terms import Square, factors_of, has_risk

SEVERITIES = ("refusal", "caution", "note")
MOST_FINDINGS, MOST_ALIKE = 40, 3
UNUSED = ("unused", "unused_row", "unused_figure", "range_unused", "contradiction")


def shown_findings(findings: Sequence[Finding], min_cell: int, statistics: Iterable[Statistic] = ()) -> list[Finding]:
    """What may be shown, gravest first.

    One fault, such as a change of unit, can upset dozens of `statistics`. The plainest few stand for the rest: a
    column's mean is plainer than its spread, and both are plainer than a score.
    """
    obscurity: dict[str | None, int] = {}
    for statistic in statistics:
        if has_risk(statistic.term):
            obscurity[statistic.name] = 2
        elif any(isinstance(factor, Square) for factor in factors_of(statistic.term)):
            obscurity[statistic.name] = 1
    kinds: dict[tuple[str | None, ...], list[Finding]] = {}
    for f in findings:
        kinds.setdefault((f.severity, f.code, f.site, f.subgroup, f.model), []).append(f)
    shown: list[Finding] = []
    for found in kinds.values():
        left_out = 0
        if found[0].code not in UNUSED:
            found.sort(key=lambda f: obscurity.get(f.statistic, 0))
            if len(found) > MOST_ALIKE + 1:
                found, left_out = found[:MOST_ALIKE], len(found) - MOST_ALIKE
        shown += [discreet(finding, min_cell) for finding in found]
        if left_out:
            shown[-1] = replace(shown[-1], message=f"{shown[-1].message} There are {left_out:,} more like this.")
    return sorted(shown, key=lambda f: SEVERITIES.index(f.severity))


def findings_tables(shown: Sequence[Finding]) -> Iterator[Block]:
    """`shown` comes from `shown_findings`."""
    yield from _table("What was noticed, and what to do about it", [f for f in shown if f.code not in UNUSED])
    yield from _table("Rows and figures not used", [f for f in shown if f.code in UNUSED])


def _table(caption: str, findings: Sequence[Finding]) -> Iterator[Table]:
    """What is said of several sites or models is said once. It is said again for subgroups, so that a finding
    about a whole site does not seem to be about its subgroups only."""
    alike: dict[tuple[str, str, str, bool], list[Finding]] = {}
    noted_at = Counter(code for code, _ in {(f.code, f.site) for f in findings if f.severity == "note"})
    for finding in findings:
        # A note that comes with other figures at each of many sites is put in its general words.
        is_common = finding.severity == "note" and noted_at[finding.code] > MOST_ALIKE and finding.code not in UNUSED
        message = f"{MEANINGS[finding.code]}." if is_common and finding.code in MEANINGS else finding.message
        alike.setdefault((finding.severity, message, finding.remedy, finding.subgroup is not None), []).append(finding)
    rows: list[list[str | Cell]] = [
        [Cell(severity.capitalize(), mark=severity if severity != "note" else ""), _where(found), message, remedy]
        for (severity, message, remedy, _), found in list(alike.items())[:MOST_FINDINGS]
    ]
    header = ["", "Where", "Finding"]
    if any(remedy for *_, remedy in rows):
        header.append("Remedy")
    note = ""
    if len(alike) > len(rows):
        note = f"{len(alike) - len(rows):,} more, none graver than these, are in the run's own list of findings."
    if rows:
        yield Table(caption, header, [row[: len(header)] for row in rows], 4, note)


def _where(findings: list[Finding]) -> Cell:
    named = ([f.site for f in findings], [f.subgroup for f in findings], [f.model for f in findings])
    parts = [listed(dict.fromkeys(filter(None, names)), 4) for names in named if any(names)]
    return Cell(parts[0], "; ".join(parts[1:])) if parts else Cell("All")
