"""An audit of an evaluation's report, in which the subgroups' exact counts stand beside the Table 1's rounded shares.

The reader is given the ranges behind the table's figures, which tell more than the printed percentages do.
"""

import os
from dataclasses import replace

import pytest

import elsewhere as ew
from elsewhere.report import evaluation_table_one
from elsewhere.summaries.terms import Missing
from tests.audit.reader import Reader
from tests.audit.sites import POPULATIONS

SITES = int(os.environ.get("AUDIT_SITES", "4"))
MIN_CELL = 11


class ReportReader(Reader):
    """Also knows the cases and non-cases in each of the `subgroups`, which are columns with their levels."""

    def __init__(self, subgroups, *arguments):
        self.subgroups = subgroups
        super().__init__(*arguments)

    def _released(self):
        yield from super()._released()
        for column, level in self.subgroups:
            for among in ("cases", "non_cases"):
                members = self.classes[among] & self.kinds[column].eq_missing(level).to_numpy()
                yield members, members @ self.truth, members @ self.truth


def reader(name, by, seed, monkeypatch, min_cell=MIN_CELL):
    population, released = POPULATIONS[name], []

    def summarize(rows, request, **options):
        released.append((ew.summarize(rows, request, **options), request))
        return released[-1][0]

    monkeypatch.setattr(evaluation_table_one, "summarize", summarize)
    site = population.site(seed)
    view = ew.evaluate(site, outcome="y", predictions="p", metrics="auroc", by=by)._view(min_cell)
    assert list(evaluation_table_one.table_one(view, None))
    ((summary, request),) = released
    groups = [shown.group for shown in view.shown["p"][1:] if shown.counted]
    subgroups = [(group.by, site[group.by][int(group.rows[0])]) for group in groups]
    # A column that the table leaves out still defines cells.
    request = replace(request, terms=tuple(dict.fromkeys([*request.terms, *map(Missing, by)])))
    return ReportReader(subgroups, summary, request, site, population.internal)


@pytest.mark.parametrize(
    ("name", "by"),
    [
        ("nested", ["diabetes"]),
        ("nested", ["type2"]),
        ("nested", ["diabetes", "type2"]),
        ("nearly equal", ["coded"]),
        ("nearly equal", ["treated", "coded"]),
        ("rare", ["ward"]),
        ("partly missing", ["smoker"]),
    ],
)
def test_no_small_count_follows(name, by, monkeypatch):
    readers = {seed: reader(name, by, seed, monkeypatch) for seed in range(SITES)}
    assert all(each.is_consistent() for each in readers.values())
    leaks = {seed: list(each.pinned_counts(MIN_CELL)) for seed, each in readers.items()}
    assert {seed: found for seed, found in leaks.items() if found} == {}


def test_the_audit_finds_the_counts_of_an_exact_table(monkeypatch):
    found = reader("nested", ["diabetes"], 0, monkeypatch, min_cell=0).pinned_counts(MIN_CELL)
    assert any("diabetes but not (type2)" in leak for leak in found)
