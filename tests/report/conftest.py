import polars as pl
import pytest

import elsewhere as ew
from tests.report.pages import DOLLARS, FORMULA, MARKUP, SCRIPTS, Page, estimated, patients


@pytest.fixture(scope="session")
def result():
    """Two models, at a site that is answered and at one that gives ages in months."""
    internal, months = patients(), patients(seed=2).with_columns(pl.col("age") * 12)
    roles = {"outcome": "y", "predictions": ["p", "q"]}
    north = ew.summarize(patients(older=6, seed=1), ew.request(internal, **roles), site="north")
    south = ew.summarize(months, ew.request(internal, **roles, design="table1"), site="south")
    return ew.estimate(internal, [north, south], **roles)


@pytest.fixture(scope="session")
def page(result, tmp_path_factory):
    return Page(result, tmp_path_factory.mktemp("page"))


@pytest.fixture(scope="session")
def oddly_named():
    names = {"p": DOLLARS, "age": MARKUP, "smoker": FORMULA}
    sites = {name: patients(older=4, seed=seed).rename(names) for seed, name in enumerate([SCRIPTS, f"_{MARKUP}"], 1)}
    return estimated(patients().rename(names), sites, DOLLARS)
