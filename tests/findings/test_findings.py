"""Every finding, as a user meets it. The scenarios are in the files beside this one, by step."""

import json
import re
from dataclasses import asdict
from pathlib import Path

import polars as pl
import pytest

import elsewhere as ew
from elsewhere.findings.catalogue import discreet
from tests.findings import estimation, published, rows, studies, validation

SCENARIOS = [scenario for step in (rows, published, estimation, validation, studies) for scenario in step.SCENARIOS]
REFERENCE = Path(__file__).parents[2] / "docs" / "reference.md"


def documented_codes():
    """Those in the column headed 'Code' or 'Codes' of each table in the reference's section on findings."""
    section = REFERENCE.read_text(encoding="utf-8").split("\n## Findings\n")[1].split("\n## ")[0]
    codes = set()
    for table in re.findall(r"(?:^\|.*\n?)+", section, re.MULTILINE):
        header, _, *lines = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
        column = header.index("Code" if "Code" in header else "Codes")
        codes.update(code for line in lines for code in re.findall(r"`(\w+)`", line[column]))
    return codes


def test_the_scenarios_and_the_reference_have_the_same_codes():
    assert {scenario.code for scenario in SCENARIOS} == documented_codes()


@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
def test_the_faulty_input_gives_the_finding(scenario, tmp_path):
    findings = scenario.run(tmp_path, scenario.faulty).findings
    found = [finding for finding in findings if finding.code == scenario.code and scenario.words in finding.message]
    assert found, "\n".join(f"{finding.code}: {finding.message}" for finding in findings)
    expected = {"severity": scenario.severity, **scenario.names}
    assert expected in [{field: getattr(finding, field) for field in expected} for finding in found]
    # The command line prints a finding's fields, and a report words it from them.
    assert json.loads(json.dumps(asdict(found[0]), allow_nan=False))["code"] == scenario.code
    assert discreet(found[0], min_cell=10**9).message


@pytest.mark.parametrize("scenario", [scenario for scenario in SCENARIOS if scenario.clean is not None], ids=str)
def test_the_clean_input_does_not(scenario, tmp_path):
    findings = scenario.run(tmp_path, scenario.clean).findings
    # A refusal ends the work early, so the code's absence beside one would show nothing.
    assert [finding for finding in findings if finding.code == scenario.code or finding.severity == "refusal"] == []


def test_a_site_hears_that_its_long_file_lacks_a_requested_feature():
    lines = rows.smokers_as_lines().with_columns(feature=pl.lit("smokes"))
    summary = ew.summarize(rows.PATIENTS.drop("smoker").with_row_index("row"), rows.table1(), long_features=lines)
    assert "absent_features" in [finding.code for finding in summary.findings]
