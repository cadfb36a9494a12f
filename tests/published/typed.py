"""Simulated internal rows, and a short way from a table's text to the statistics that it gives."""

from functools import cache

import numpy as np
import pytest

import elsewhere as ew
from elsewhere.published.matching import match


@cache
def internal(**changes):
    """The cohort that the tests' tables are matched to. A column given as None is left out."""
    import polars as pl

    rng, size = np.random.default_rng(0), 2000
    killip = rng.choice(4, size, p=[0.7, 0.15, 0.1, 0.05])
    frame = pl.DataFrame(
        {
            "age": rng.normal(62, 12, size),
            "weight_kg": rng.normal(80, 15, size).round(),
            "bmi": rng.normal(27, 4, size),
            "charlson": rng.poisson(2, size),
            "female": rng.random(size) < 0.4,
            "diabetes": rng.integers(0, 2, size),
            "smoking": rng.choice(["Never", "Former", "Current"], size),
            "killip_ii": killip == 1,
            "killip_iii": killip == 2,
            "killip_iv": killip == 3,
            "y": rng.random(size) < 0.2,
        }
    )
    for name, cycle in changes.items():
        frame = frame.drop(name) if cycle is None else frame.with_columns(pl.Series(name, cycle * (size // len(cycle))))
    return ew.Cohort(frame, outcome="y")


def read(folder, text, **options):
    """`text` has | between its cells, which become tabs."""
    path = folder / "table.tsv"
    path.write_text(text.replace("|", "\t"), encoding="utf-8")
    return ew.read_summary(path, **options)


def matched(folder, text, cohort=None, **options):
    return match(read(folder, text, **options), cohort or internal())


def ranges(summary):
    return {statistic.name: (statistic.low, statistic.high) for statistic in summary.statistics}


def exactly(value):
    return pytest.approx((value, value))


def said(summary, code):
    return " ".join(str(finding) for finding in summary.findings if finding.code == code)
