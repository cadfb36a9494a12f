"""What a run has to tell the user, as data, and the one catalogue that words it.

The catalogue has a file for each step of the work. Code that notices something calls that step's entry with the
fields, as in `estimation.FEW_ROWS(rows=12, who="cases")`, and gets a `Finding`.
"""

from elsewhere.findings.finding import Finding, Severity, is_refusal

__all__ = ["Finding", "Severity", "is_refusal"]
