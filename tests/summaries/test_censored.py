"""A site's answer for a censored outcome."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import elsewhere as ew
from benchmarks.accuracy.simulated import ROLES, patients
from elsewhere.summaries.follow_up import FollowUp
from elsewhere.summaries.tally import Tallier
from elsewhere.summaries.terms import Band, Value
from tests.answering.random_sites import assert_same

INTERNAL, SITE = patients(3000, np.random.default_rng(0)), patients(900, np.random.default_rng(1), loss=0.15)
REQUEST = ew.request(INTERNAL, predictions="p", **ROLES)
FIRST = pl.int_range(pl.len()) == 0


def test_the_means_are_under_weights_worked_out_by_hand():
    times, status = [1, 2, 2, 3, 4, 5, 5, 6, 7, 8], np.array([1, 1, 0, 0, 1, 1, 0, 0, 1, 0])
    weights, x = np.array([1, 1, 0, 0, 4 / 3, 4 / 3, 0, 16 / 9, 16 / 9, 16 / 9]), np.arange(10.0) ** 2
    is_case = (status == 1) & (np.array(times) <= 5)
    request = ew.Request("status", (Value("x"),), follow_up=FollowUp("time", 5))
    summary = ew.summarize(pl.DataFrame({"time": times, "status": status, "x": x}), request, min_cell=0)
    assert (summary.size, summary.horizon) == (10, 5)
    assert summary.outcome_rate.middle == pytest.approx(weights @ is_case / 10)
    assert {s.among: s.low for s in summary.statistics} == pytest.approx(
        {"cases": np.average(x, weights=weights * is_case), "non_cases": np.average(x, weights=weights * ~is_case)}
    )


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(0.3, 3), st.integers(0, 99))
def test_only_the_order_of_the_times_shows(power, seed):
    """So no event time, and no censoring curve, can be read from a summary."""
    warped = SITE.with_columns(years=5 * (pl.col("years") / 5) ** pl.when(pl.col("years") < 5).then(power).otherwise(1))
    assert ew.summarize(warped.sample(fraction=1, shuffle=True, seed=seed), REQUEST) == ew.summarize(SITE, REQUEST)


def test_a_few_censored_patients_cannot_be_counted():
    whole = patients(900, np.random.default_rng(2), loss=0).with_columns(place=pl.int_range(pl.len()))
    late = whole.filter(pl.col("years") > 5)["place"]
    sizes = set()
    for censored in range(1, 11):
        is_lost = pl.col("place").is_in(late[:censored].to_list())
        rows = whole.with_columns(
            years=pl.when(is_lost).then(4.99).otherwise("years"), status=pl.col("status") * ~is_lost
        )
        sizes.add(ew.summarize(rows, REQUEST).effective_size.non_cases)
    assert len(sizes) <= 3


def test_a_request_and_its_answer_are_saved_with_their_horizon(tmp_path):
    REQUEST.save(tmp_path / "request.json")
    summary = ew.summarize(SITE, tmp_path / "request.json")
    summary.save(tmp_path / "summary.json")
    assert ew.Summary.load(tmp_path / "summary.json") == summary == ew.summarize(SITE, REQUEST)
    assert "years" not in json.dumps(json.loads((tmp_path / "summary.json").read_text())["statistics"])


def test_the_site_may_have_other_names_and_codes():
    words = pl.col("status").replace_strict({0: "alive", 1: "relapse", 2: "dead"})
    rows = SITE.with_columns(status=words).rename({"status": "state", "years": "followed"})
    found = ew.summarize(rows, REQUEST, outcome="state", time="followed", event="relapse", competing=["dead"])
    assert found.statistics == ew.summarize(SITE, REQUEST).statistics


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"years": pl.when(FIRST).then(-1).otherwise("years")}, "negative"),
        ({"years": pl.when(FIRST).then(None).otherwise("years")}, "years"),
        ({"status": pl.when(FIRST).then(3).otherwise("status")}, "status"),
        ({"years": pl.col("years") * 12}, "far longer than the evaluator's"),
        ({"years": pl.col("years") * 365.25}, "far longer than the evaluator's"),
        ({"years": pl.col("years") / 12}, "followed as far as the horizon"),
    ],
)
def test_follow_up_that_cannot_be_right_is_refused(change, words):
    with pytest.raises(ew.DataError, match=words):
        ew.summarize(SITE.with_columns(**change), REQUEST)


def test_times_in_a_larger_unit_are_refused_even_if_some_reach_the_horizon():
    slow = patients(3000, np.random.default_rng(3), hazard=0.4, loss=0).with_columns(pl.col("years") * 12)
    months = slow.with_columns(p=pl.col("p") / 12)
    request = ew.request(months, **ROLES | {"horizon": 11}, features="age", design="table1")
    with pytest.raises(ew.DataError, match="far shorter than the evaluator's"):
        ew.summarize(months.with_columns(pl.col("years") / 12), request)


def test_follow_up_that_is_cut_at_the_horizon_gives_the_same_answer():
    cut = SITE.with_columns(years=pl.col("years").clip(0, 5), status=pl.col("status") * (pl.col("years") <= 5))
    assert ew.summarize(cut, REQUEST) == ew.summarize(SITE, REQUEST)


def test_the_horizon_is_the_requests():
    with pytest.raises(ew.UsageError, match="The request's horizon is 5, not 60"):
        ew.summarize(SITE, REQUEST, horizon=60)


@pytest.mark.parametrize("name", ["years", "status"])
def test_the_follow_up_is_no_feature(name):
    with pytest.raises(ew.DataError, match=f"'{name}' is the outcome"):
        ew.request(INTERNAL, **ROLES, features=["age", name], design="table1")


@pytest.mark.parametrize("min_cell", [0, 11])
def test_a_parquet_file_in_batches_gives_the_answer_of_the_whole(tmp_path, monkeypatch, min_cell):
    """The rows are in order of time, so no batch could work out its own censoring weights."""
    monkeypatch.setattr("elsewhere.data.records.BATCH_CELLS", 3000)
    column, sizes, add = REQUEST.columns[0], [], Tallier._batch
    monkeypatch.setattr(Tallier, "_batch", lambda self, rows, *rest: sizes.append(rows.size) or add(self, rows, *rest))
    request = replace(REQUEST, subgroups=(Band(column, SITE[column].median()),))
    ours = SITE.sort("years").with_columns(months=12 * pl.col("years"), w=1 + pl.int_range(pl.len()) % 3)
    ours = ours.drop("years").rename({column: "own"})
    ours.write_parquet(tmp_path / "site.parquet")
    options = {"mapping": {"years": {"name": "months", "divide": 12}, column: "own"}, "weights": "w"}
    streamed = ew.summarize(tmp_path / "site.parquet", request, min_cell=min_cell, **options)
    assert len(sizes) > 3 and streamed.subgroups
    assert_same(streamed, ew.summarize(ours, request, min_cell=min_cell, **options))


def test_a_parquet_file_lists_every_problem_at_once(tmp_path):
    SITE.drop(REQUEST.columns[0]).with_columns(years=-pl.col("years")).write_parquet(tmp_path / "absent.parquet")
    SITE.with_columns(pl.lit("word").alias(REQUEST.columns[0]), years=-1).write_parquet(tmp_path / "words.parquet")
    for name in ("absent", "words"):
        with pytest.raises(ew.DataError, match=rf"(?s)negative time.*{REQUEST.columns[0]}"):
            ew.summarize(tmp_path / f"{name}.parquet", REQUEST)
