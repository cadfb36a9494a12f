"""No small count follows from the differences between a report's subgroups."""

from itertools import product

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

import elsewhere as ew
from elsewhere.report.subgroups import Subgroups
from tests.report.pages import Page, patients


def with_diabetes(rows, others):
    """So many of the cases, and 50 of the non-cases, have diabetes of another type than 2."""
    place = pl.int_range(pl.len()).over("y")
    return rows.with_columns(diabetes=place < 300, type2=place < 300 - pl.when("y").then(others).otherwise(50))


def counted(page):
    return [row[0] for row in page.rows("Patients and outcomes") if row[1] != "withheld"]


def test_nested_subgroups_are_not_both_counted(tmp_path):
    options = {"outcome": "y", "predictions": "p", "by": ["diabetes", "type2"], "metrics": ["auroc", "observed_risk"]}
    page = Page(ew.evaluate(with_diabetes(patients(), 3), **options), tmp_path)
    assert counted(page) == ["All patients", "diabetes = 0", "diabetes = 1"]
    assert [(row[2][:2], row[3]) for row in page.rows("Performance in subgroups")[2:]] == [("0.", "withheld")] * 2
    assert len(counted(Page(ew.evaluate(with_diabetes(patients(), 11), **options), tmp_path))) == 5


def test_an_estimate_gives_no_internal_rate_for_both_of_two_nested_subgroups():
    internal, roles = with_diabetes(patients(), 3), {"outcome": "y", "predictions": "p"}
    asked = ew.request(internal, outcome="y", features=["age"], design="table1", subgroups=["diabetes", "type2"])
    summary = ew.summarize(with_diabetes(patients(seed=1), 60), asked)
    figures = ew.estimate(internal, summary, **roles, metrics="observed_risk")._view(11).figures
    withheld = {subgroup for (_, subgroup, _, _), row in figures.items() if row["internal"] == "withheld"}
    assert withheld == {"type2", "not type2"}


def test_a_small_subgroup_does_not_follow_from_the_rest():
    """Beside the largest group there are 12 patients, who could only be 1 and 11."""
    sizes = [1, 11, 100, 200]
    rows = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    found = Subgroups(rows, np.ones(sum(sizes), dtype=bool), 11).counted(np.zeros(sum(sizes), dtype=np.intp))
    assert found.tolist() == [True, False, False, False, True]


@given(st.lists(st.sampled_from([0, 0, 0, 1, 4, 10, 11, 30, 80]), min_size=18, max_size=18).filter(any))
def test_no_sum_or_difference_of_the_counted_groups_is_small(counts):
    """Two classes, and two columns of three levels. The second column's last level is in no subgroup."""
    kinds = np.array(list(product(range(2), range(3), range(3))))
    is_case, first, second = np.repeat(kinds, counts, axis=0).T
    groups = [first == 0, first == 1, first == 2, second == 0, second == 1]
    everyone = np.ones(len(is_case), dtype=bool)
    groups = [members for members in groups if members.any()]
    found = Subgroups([np.flatnonzero(members) for members in groups], everyone, 11).counted(is_case)
    given_groups = np.array([everyone, *groups], dtype=int)[found]
    combinations = np.array(list(product((-1, 0, 1), repeat=len(given_groups))), dtype=int) @ given_groups
    for in_class in (combinations[:, is_case == kind] for kind in (0, 1)):
        are_counts = np.isin(in_class, (0, 1)).all(axis=1)
        assert not set(in_class[are_counts].sum(axis=1)) & set(range(1, 11))
