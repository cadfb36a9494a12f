"""Results on standard output, in the format that was asked for."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict

import polars as pl

from elsewhere.display import csv_text, printable
from elsewhere.findings import Finding, is_refusal

REFUSED = 3


def emit(format: str, result: object, table: pl.DataFrame, findings: Sequence[Finding]) -> int:
    """Prints `result` as text, or else its table and findings, and returns the exit status."""
    if format == "json":
        rows = json.loads(table.write_json())
        print(json.dumps({"results": rows, "findings": [asdict(finding) for finding in findings]}, indent=1))
    elif format == "csv":
        print(csv_text(table), end="")
        for finding in findings:
            print(printable(str(finding)), file=sys.stderr)
    else:
        print(printable(str(result)))
    return REFUSED if is_refusal(findings) else 0


def emit_table(format: str, text: str, table: pl.DataFrame, findings: Sequence[Finding]) -> int:
    """As `emit`, for one of a result's other tables. `text` is that table for a terminal, without the findings."""
    return emit(format, "\n".join([text, *map(str, findings)]), table, findings)
