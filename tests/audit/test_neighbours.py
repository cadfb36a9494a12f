"""Simulated sites that differ in a few patients, and must mostly get the same answer.

Someone who knows the rule can learn more than the ranges state: from the digits of their ends, and from what is left
out. But no one can tell two equal summaries apart.
"""

import numpy as np
import polars as pl
import pytest

import elsewhere as ew
from elsewhere.summaries.terms import Band, Flag, Hinge, Part, Product, Risk, Score, Square, Value

POLICIES = ("cms", "all-of-us", "opensafely", "acro")
SIZE, CASES = 600, 150
ROW = pl.int_range(pl.len())  # The cases come first.


@pytest.fixture(scope="module")
def site():
    rng = np.random.default_rng(0)
    columns = {
        "smoker": rng.integers(0, 2, SIZE),
        "age": rng.integers(30, 90, SIZE),
        "lactate": rng.gamma(4, 0.5, SIZE),
    }
    return pl.DataFrame(columns).with_columns(y=ROW < CASES)


def answers(sites, request, **options):
    """How many different summaries the sites give."""
    summaries = (ew.summarize(rows, request, **options) for rows in sites)
    return len({(s.size, s.outcome_rate, s.statistics, s.subgroups, s.effective_size, s.findings) for s in summaries})


def only_with_exact_figures(sites, request, most, policy):
    """Under the policy there are at `most` so many answers, though exact figures tell all the sites apart."""
    assert answers(sites, request, policy=policy) <= most
    assert answers(sites, request, min_cell=0) == len(sites)


@pytest.mark.parametrize("policy", POLICIES)
def test_the_ends_of_ranges_do_not_count_missing_values(site, policy):
    sites = [site.with_columns(smoker=pl.when(gaps <= ROW).then("smoker")) for gaps in range(8)]
    only_with_exact_figures(sites, ew.Request("y", (Flag("smoker"), Flag("smoker", negated=True))), 3, policy)


@pytest.mark.parametrize("policy", POLICIES)
def test_the_sizes_of_subgroups_do_not_count_their_difference(site, policy):
    sites = [site.with_columns(a=ROW % 3 == 0, b=(ROW % 3 == 0) & (3 * gap <= ROW)) for gap in range(1, 8)]
    only_with_exact_figures(sites, ew.Request("y", (), subgroups=(Flag("a"), Flag("b"))), 3, policy)


OLDEST = Band("age", 100)
SINGLING_OUT = [
    OLDEST,
    Hinge("age", 100),
    Product((OLDEST, Value("lactate"))),
    Product((OLDEST, Square("lactate", 2))),
    Risk("oldest"),
    Product((Risk("oldest"), Value("lactate"))),
]


@pytest.mark.parametrize("policy", POLICIES)
def test_terms_that_fit_one_patient_show_neither_outcome_nor_value(site, policy):
    scores = {"oldest": Score(-30, (Part(60, OLDEST),))}
    sites = [
        site.with_columns(
            age=pl.when(row == ROW).then(age).otherwise("age"),
            lactate=pl.when(row == ROW).then(lactate).otherwise("lactate"),
        )
        for row in (0, SIZE - 1)
        for age, lactate in ((101, 0.9), (108, 14.0))
    ]
    only_with_exact_figures(sites, ew.Request("y", tuple(SINGLING_OUT), scores=scores), 1, policy)


@pytest.mark.parametrize("sign", [1, -1])
def test_no_range_ends_at_the_greatest_or_least_value(sign):
    """That patient is no case, and the few cases' mean lies near the end of the values."""
    values, found = 92 - np.random.default_rng(1).lognormal(1, 1.2, 300).clip(0, 70), set()
    for extreme in range(97, 111):
        rows = {"y": np.arange(300) < 30, "x": sign * np.append(values[:-1], extreme)}
        statistics = ew.summarize(rows, ew.Request("y", (Value("x"),))).statistics
        found.add(tuple(statistic for statistic in statistics if statistic.among == "cases"))
    assert len(found) <= 3
