"""The catalogue is whole, the reference agrees with it, and a report's wording holds nothing that it protects."""

import re
from dataclasses import replace
from pathlib import Path
from string import Formatter

import pytest

import elsewhere as ew
from elsewhere.findings import catalogue, estimation
from elsewhere.findings.catalogue import ENTRIES, MEANINGS, STEPS, discreet
from elsewhere.findings.finding import Entry

SOURCE = Path(ew.__file__).parent
REFERENCE = Path(__file__).parents[2] / "docs" / "reference.md"


def fields_in(template):
    return {name for _, name, _, _ in Formatter().parse(template or "") if name}


def reference_lines(step):
    for code, meaning in step.MEANINGS.items():
        severities = " or ".join(sorted({entry.severity for entry in ENTRIES.values() if entry.code == code}))
        yield f"| `{code}` | {severities} | {meaning} |"


def test_each_entry_has_its_own_name_and_each_code_one_meaning():
    entries = {id(entry) for step in STEPS for entry in vars(step).values() if isinstance(entry, Entry)}
    assert len(entries) == len(ENTRIES)
    assert sum(len(step.MEANINGS) for step in STEPS) == len(MEANINGS)
    assert {entry.code for entry in ENTRIES.values()} == set(MEANINGS)


def test_only_the_catalogue_words_a_finding():
    others = (path for path in SOURCE.rglob("*.py") if path.parent != Path(catalogue.__file__).parent)
    assert [path.name for path in others if re.search(r"\bFinding\(", path.read_text(encoding="utf-8"))] == []


def test_the_reference_has_the_catalogues_lines():
    documented = re.findall(r"(?m)^\| `\w+` \| (?:note|caution|refusal).*", REFERENCE.read_text(encoding="utf-8"))
    assert documented == [line for step in STEPS for line in reference_lines(step)]


@pytest.mark.parametrize("entry", ENTRIES.values(), ids=list(ENTRIES))
def test_what_a_report_shows_holds_no_protected_field(entry):
    assert bool(entry.discreet) == bool(entry.counts or entry.private)
    protected = {*entry.counts, *entry.private, "internal", "external"}
    assert not (fields_in(entry.discreet) | fields_in(entry.remedy)) & protected
    assert not fields_in(entry.without_private) & set(entry.private)


@pytest.mark.parametrize(
    ("people", "min_cell", "shown"),
    [(500, 0, {"706.8", "95"}), (500, 10, {"706.8"}), (None, 10, {"706.8"}), (6, 10, set()), (15, 20, set())],
)
def test_a_figure_is_shown_by_its_fields(people, min_cell, shown):
    finding = estimation.OUT_OF_RANGE(what="'age'", term="age", mean="706.8", least=20, greatest=95, people=people)
    assert {figure for figure in ("706.8", "95") if figure in discreet(finding, min_cell).message} == shown


def test_a_stored_finding_that_may_hold_a_small_count_shows_its_meaning():
    stored = replace(estimation.FEW_ROWS(rows=3, who="cases"), fields={}, entry="")
    assert discreet(stored, 10).message == f"{MEANINGS['few_rows']}."
    harmless = replace(estimation.NOT_SPLIT(), entry="")
    assert discreet(harmless, 10).message == harmless.message
