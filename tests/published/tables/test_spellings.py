"""Random sites, written in each spelling: every true value must lie in the range that is read back."""

import csv
from contextlib import suppress

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

import elsewhere as ew
from elsewhere.published.matching import match
from elsewhere.published.matching.inspection import inspect
from elsewhere.published.tables.cell_parsing import read_cell
from elsewhere.summaries.term_values import TermCalculator
from tests.published.tables.test_layouts import LAYOUTS
from tests.published.typed import internal

SHARES = [
    ("", "{n} ({p}%)"),
    ("", "{n}({p})"),
    (", n (%)", " {n} ( {p}) "),
    ("", "{n}/{size} ({p}%)"),
    ("", "{p}% ({n})"),
    ("", "{p}%"),
    (", %", "{p}"),
    (", n", "{n}"),
    (" — no. (%)†", "{n} [{p}]*"),
]
MEASUREMENTS = [
    ("", "{mean} ± {sd}"),
    (", mean (SD)", "{mean} ({sd})"),
    ("", "{mean} ({sd})"),
    ("", "{mean}+/-{sd}"),
    ("", "{median} ({q1}–{q3})"),
    (", median [Q1,Q3]", "{median} [{q1}{comma}{q3}]"),
    ("", "{median} ({q1}, {q3})"),
    (", median (IQR)", "{median} ({q1} to {q3})"),
]
MARKS = [(".", ","), (".", ""), ("·", "\u2009"), (".", " "), (",", "."), (",", " ")]
COLUMNS = [("all", "non_cases", "cases"), ("cases", "non_cases"), ("all", "cases"), ("all",)]
HEADINGS = {"all": "Total", "non_cases": "Survived", "cases": "Died"}


def simulate(rng, size):
    outcome = np.arange(size) < max(size // 5, 3)
    return pl.DataFrame(
        {
            "age": rng.normal(60 + 5 * outcome, 12).round(),
            "excess": rng.normal(-2, 4, size).round(),
            "ferritin": (rng.gamma(4, 300, size) / 50).round() * 50,
            "female": rng.random(size) < rng.uniform(0.2, 0.6),
            "dialysis": rng.random(size) < 0.03,
            "smoking": rng.choice(["never", "former", "current"], size),
            "y": outcome,
        }
    )


INTERNAL = ew.Cohort(simulate(np.random.default_rng(0), 3000), outcome="y")


@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**32),
    size=st.sampled_from([40, 333, 1000, 12_345]),
    share=st.sampled_from(SHARES),
    measurement=st.sampled_from(MEASUREMENTS),
    marks=st.sampled_from(MARKS),
    columns=st.sampled_from(COLUMNS),
    digits=st.integers(0, 2),
    indent=st.sampled_from(["", "  "]),
    hide=st.booleans(),
    separator=st.sampled_from(",;\t"),
    method=st.sampled_from(["linear", "weibull", "inverted_cdf"]),
)
def test_every_true_value_lies_in_its_range(
    tmp_path_factory, seed, size, share, measurement, marks, columns, digits, indent, hide, separator, method
):
    site = simulate(np.random.default_rng(seed), size)
    groups = {"all": site, "cases": site.filter("y"), "non_cases": site.filter(~pl.col("y"))}

    def spell(number, places):
        return f"{number:,.{places}f}".translate({ord("."): marks[0], ord(","): marks[1]})

    def counted(flags):
        if hide and 0 < flags.sum() < 11:
            return f"<{spell(1100 / len(flags), 1)}" if share[0] == ", %" else "<11"
        n, percent = spell(flags.sum(), 0), spell(100 * flags.mean(), digits)
        return share[1].format(n=n, p=percent, size=spell(len(flags), 0))

    def measured(values):
        numbers = [values.mean(), values.std(), *np.quantile(values, [0.25, 0.5, 0.75], method=method)]
        spelled = dict(zip(["mean", "sd", "q1", "median", "q3"], (spell(x, digits) for x in numbers), strict=True))
        return measurement[1].format(**spelled, comma="; " if "," in marks else ",")

    def line(label, cell, expression):
        return [label, *(cell(groups[among].select(expression).to_series()) for among in columns)]

    rows = [["", *(f"{HEADINGS[among]} (n = {spell(len(groups[among]), 0)})" for among in columns)]]
    rows += [line(name.title() + measurement[0], measured, name) for name in ("age", "excess", "ferritin")]
    rows += [
        line("Male" + share[0], counted, ~pl.col("female")),
        line("Age ≥65" + share[0], counted, pl.col("age") >= 65),
    ]
    rows += [["Smoking" + share[0]]]
    rows += [line(indent + level, counted, pl.col("smoking") == level) for level in ("never", "former", "current")]
    rows += [line("Dialysis" + share[0], counted, "dialysis")]
    path = tmp_path_factory.getbasetemp() / "random.csv"
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)

    try:
        summary = match(ew.read_summary(path, cases="Died" if "cases" in columns else None), INTERNAL)
    except ew.ElsewhereError as error:  # Nothing tells 1.059 from 1059 in a table without decimals.
        assert (marks, digits) == ((",", "."), 0) and "decimals or thousands" in str(error)
        return
    assert summary.size == size
    assert {statistic.term.column for statistic in summary.statistics} == set(INTERNAL.names)
    assert not [finding for finding in summary.findings if finding.code in ("contradiction", "unused_row")]
    truths = {among: TermCalculator(ew.Cohort(frame), {}) for among, frame in groups.items()}
    for statistic in summary.statistics:
        true = truths[statistic.among].vector(statistic.term).mean()
        assert statistic.low - 1e-9 <= true <= statistic.high + 1e-9, statistic


PIECES = [
    *'0159 .,;·()[]%±<>≤/-–|\n\t"=*†',
    "n=",
    "e99",
    "to",
    "SD",
    "Died",
    "Age",
    "Missing",
    "N",
    "Mean",
    "٣",
    "\n  ",
]
SCRAPS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@settings(max_examples=300)
@given(SCRAPS | st.text(max_size=30), st.booleans())
def test_any_cell_is_read_or_declined(text, decimal_comma):
    cell = read_cell(text, decimal_comma=decimal_comma)
    assert cell is None or cell.first or cell.pair or cell.people is not None


@settings(max_examples=150)
@given(st.sampled_from(list(LAYOUTS.values())), st.lists(st.tuples(st.integers(0, 500), st.integers(0, 9), SCRAPS)))
def test_a_damaged_table_is_read_or_refused(tmp_path_factory, text, edits):
    for at, length, scrap in edits:
        text = text[: at % len(text)] + scrap + text[at % len(text) + length :] + " "
    path = tmp_path_factory.getbasetemp() / "damaged.tsv"
    path.write_text(text.replace("|", "\t"), encoding="utf-8")
    with suppress(ew.ElsewhereError):
        summaries = ew.read_summaries(path, cases="Died")
        repr(inspect(summaries, internal()))
        for summary in summaries:
            assert summary.outcome_rate is None or 0 <= summary.outcome_rate.low <= summary.outcome_rate.high <= 1
            assert all(-np.inf < s.low <= s.high < np.inf for s in match(summary, internal()).statistics)
