"""The rule for release, clause by clause. tests/audit tries to break it as a whole."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import elsewhere as ew
from elsewhere.summaries.assembly import released_counts
from elsewhere.summaries.policies import POLICIES, policy_of
from elsewhere.summaries.terms import Band, Flag, Level, Missing, Part, Product, Risk, Score, Square, Value
from tests.simulated import rows

PLAIN = {"s": Score(0, (Part(1, Value("x")),))}


def first(count, size=200):
    return (np.arange(size) < count).astype(float)


def answer(terms, *, scores=PLAIN, subgroups=(), options=None, **columns):
    """A site's summary, split by outcome if it has one."""
    site = pl.DataFrame(columns).fill_nan(None)
    scores = scores if any(term.scores for term in terms) else {}
    request = ew.Request("y", tuple(terms), by_outcome="y" in site, scores=scores, subgroups=subgroups)
    return ew.summarize(site, request, weights="w" if "w" in site else None, **(options or {}))


def cell(term, among="all", **site):
    found = [s for s in answer([term], **site).statistics if (s.term, s.among) == (term, among)]
    return (found[0].low, found[0].high) if found else None


@settings(max_examples=40)
@given(st.integers(25, 900), st.integers(0, 999), st.sampled_from(list(POLICIES)), st.sampled_from([0, 0.3, 1.5]))
def test_every_range_holds_its_mean_and_none_is_exact(size, seed, policy, weights_spread):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random(size) < rng.random() ** 3, np.nan, rng.normal(0, 1, size) ** rng.integers(1, 4))
    a, y = rng.random(size) < rng.random(), rng.random(size) < rng.random()
    w = rng.lognormal(0, weights_spread, size)
    meanings = {
        Flag("a"): a,
        Missing("x"): np.isnan(x),
        Band("x", 0.5): np.where(np.isnan(x), np.nan, x >= 0.5),
        Value("x"): x,
        Square("x", 40): (x - 40) ** 2,
        Product((Flag("a"), Value("x"))): a * x,
        Risk("s", 0.3, 2): expit(2 * (np.nan_to_num(x) - 0.3)),
        Risk("s", 0.3, 1e6): np.nan_to_num(x) > 0.3,
    }
    weights = {"w": w} if weights_spread else {}
    summary = answer(meanings, subgroups=(Flag("a"),), options={"policy": policy}, x=x, a=a, y=y, **weights)
    for part, members in ((summary, np.ones(size, dtype=bool)), *((group, a) for group in summary.subgroups)):
        if rate := part.outcome_rate:
            assert rate.low - 1e-9 <= np.average(y[members], weights=w[members]) <= rate.high + 1e-9
        for s in (s for s in part.statistics if s.term in meanings):
            known = members & {"all": True, "cases": y, "non_cases": ~y}[s.among] & ~np.isnan(meanings[s.term])
            assert s.low < s.high
            if known.any():
                assert s.low - 1e-8 <= np.average(meanings[s.term][known], weights=w[known]) <= s.high + 1e-8


@pytest.mark.parametrize("size", [60, 107, 200])
@pytest.mark.parametrize("policy", POLICIES)
def test_a_counts_cells_are_wide_and_the_same_from_both_ends(policy, size):
    flags = {f"f{count}": first(count, size) for count in range(size + 1)}
    found = answer([*map(Flag, flags)], options={"policy": policy}, **flags).statistics
    cells = [(s.low, s.high) for s in found]
    small = POLICIES[policy].min_cell
    assert len(set(cells[:small])) == len(set(cells[-small:])) == 1
    assert min(map(cells.count, cells)) >= (4 if policy == "opensafely" else 5)
    assert [s.hidden for s in found] == [each in (cells[0], cells[-1]) for each in cells]
    mirrored = [(1 - high, 1 - low) for low, high in reversed(cells)]
    assert np.allclose(cells[: size // 2], mirrored[: size // 2])


def test_opensafely_rounds_to_fives_and_totals_too():
    options = {"policy": "OpenSAFELY"}
    assert [sum(cell(Flag("a"), a=first(count), options=options)) * 100 for count in (8, 12, 13)] == pytest.approx(
        [10, 10, 15]
    )
    summaries = [answer([Flag("a")], a=first(0, n), y=first(n - 150, n), options=options) for n in (198, 202)]
    assert summaries[0] == summaries[1]
    assert (summaries[0].size, summaries[0].policy, summaries[0].min_cell) == (200, "opensafely", 8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": "cms", "min_cell": 5}, "at least 11"),
        ({"policy": "acor"}, "Did you mean 'acro'"),
        ({"min_cell": 2}, "3 or more"),
        ({"min_cell": 201}, "fewer than 201 rows"),
    ],
)
def test_what_cannot_be_hidden_is_refused(options, message):
    with pytest.raises(ew.ElsewhereError, match=message):
        answer([Flag("a")], a=first(50), options=options)


def test_few_cases_and_none_look_alike():
    summaries = [answer([Value("x")], x=np.arange(200.0), y=first(cases)) for cases in (0, 3, 10)]
    assert summaries[0] == summaries[1] == summaries[2]
    assert {s.among for s in summaries[0].statistics} == {"all"}


def test_few_missing_values_and_none_look_alike():
    x = np.tile([0.0, 1.0], 100)
    summaries = [answer([Flag("x"), Missing("x")], x=np.where(first(gaps), np.nan, x)) for gaps in (0, 2, 10)]
    assert summaries[0] == summaries[1] == summaries[2]


def test_the_people_behind_a_mean_are_rounded_as_its_missing_values_are():
    x = np.random.default_rng(0).normal(size=200)
    people = {answer([Value("x")], x=np.where(first(gaps), np.nan, x)).statistics[0].people for gaps in range(40, 60)}
    assert 3 < len(people) < 7


@pytest.mark.parametrize("differing", [0, 1, 10])
def test_a_number_that_is_constant_for_all_but_a_few_is_withheld(differing):
    x = 16 - first(differing) * (1 + np.arange(200) % 4)
    assert not answer([Value("x"), Square("x", 16)], x=x, y=np.arange(200) % 2).statistics


def test_an_outlier_is_withheld_from_both_classes():
    x = np.r_[60, np.random.default_rng(0).exponential(size=399)]
    assert not answer([Value("x")], x=x, y=np.arange(400) % 2).statistics


def test_an_unusual_patient_widens_the_cells_of_both_classes():
    x, y = np.random.default_rng(0).normal(size=400), np.arange(400) % 2
    usual, unusual = (answer([Value("x")], x=np.r_[value, x[1:]], y=y).statistics for value in (0, 12))
    widths = [s.high - s.low for s in unusual]
    assert widths[0] == pytest.approx(widths[1])
    assert widths[0] > 2 * (usual[0].high - usual[0].low)


def test_no_range_ends_at_the_greatest_value():
    x, y = np.r_[np.full(100, 90.0), np.linspace(20, 90, 299)], first(100, 400)
    for oldest in (91, 95):
        assert [s.among for s in answer([Value("x")], x=np.r_[x, oldest], y=y).statistics] == ["non_cases"]


def test_a_mean_over_a_few_of_a_class_says_only_that_they_are_few():
    x, y, term = 119.0 - np.arange(2000) % 60, first(100, 2000), Product((Flag("a"), Value("x")))
    found = {cell(term, "cases", x=x, y=y, a=first(few, 2000) + 1 - first(1960, 2000)) for few in (0, 1, 10)}
    assert len(found) == 1


@pytest.mark.parametrize("term", [Value("x"), Square("x"), Risk("s", 0.5, 80)])
def test_a_count_in_disguise_is_on_the_counts_grid(term):
    for count in (12, 16, 17, 47, 189):
        assert cell(term, x=first(count, 201)) == pytest.approx(cell(Flag("x"), x=first(count, 201)))


def test_a_steep_step_on_a_score_with_many_values_is_a_count():
    x = np.arange(201.0)
    assert cell(Risk("s", 153.5, 80), x=x) == pytest.approx(cell(Band("x", 153.5), x=x))


def test_a_count_on_a_grid_of_the_requests_own_is_withheld():
    assert not answer([Square("x", -0.3), Risk("s", 0.2, 1)], x=first(47)).statistics
    assert not answer([Risk("s", 2, 1)], x=np.arange(200.0) % 5).statistics


@pytest.mark.parametrize("background", [0, 0.3])
def test_a_score_that_picks_out_one_patient_is_withheld_whatever_its_baseline(background):
    x = np.r_[20, np.random.default_rng(0).normal(-3, background, 299)]
    assert not answer([Risk("s")], x=x, y=first(100, 300)).statistics


def test_a_smooth_step_is_finest_in_the_rarer_class():
    x = np.random.default_rng(0).normal(size=500)
    cases, non_cases = answer([Risk("s", 0, 4)], x=x, y=first(100, 500)).statistics
    assert [100 * (cases.high - cases.low), 400 * (non_cases.high - non_cases.low)] == pytest.approx([0.5, 2], rel=0.01)


def test_the_risk_of_a_rare_outcome_is_still_fine():
    x = np.random.default_rng(0).normal(-5, 0.7, 5000)
    low, high = cell(Risk("s"), x=x)
    assert high - low < 0.005 * expit(x).mean()


def test_subgroups_that_differ_by_a_few_do_not_show_how_few():
    x, y = np.arange(1000.0), np.arange(1000) % 2

    def gap(cut, few):
        one, other = answer([Value("x")], x=x, y=y, subgroups=(Band("x", cut), Band("x", cut + few))).subgroups
        return one.size - other.size

    assert all({0} < {gap(cut, few) for cut in range(300, 312)} for few in (1, 3))


def test_a_subgroup_of_all_but_a_few_looks_like_everyone_and_one_of_a_few_is_withheld():
    subgroups, y = (Flag("a"), Flag("a", negated=True)), np.arange(200) % 2
    summaries = [answer([Missing("a")], a=first(few), y=y, subgroups=subgroups) for few in (0, 6)]
    assert summaries[0] == summaries[1]
    assert [(group.condition, group.size) for group in summaries[0].subgroups] == [(subgroups[1], 200)]


def test_survey_weights_hide_a_rare_level_and_not_its_variable():
    level, w = np.repeat(["a", "b", "c"], [600, 396, 4]), np.random.default_rng(0).uniform(0.5, 3, 1000)
    found = answer([Level("x", name) for name in "abc"], x=level, w=w).statistics
    assert [s.hidden for s in found] == [False, False, True]
    assert max(s.high - s.low for s in found) < 0.02


def test_the_largest_weight_fits_in_a_cell():
    low, high = cell(Flag("a"), a=first(2500, 5000), w=np.r_[20, np.ones(4999)])
    assert high - low >= 20 / 5019


@pytest.mark.parametrize("negated", [False, True])
def test_a_few_patients_are_not_made_many_by_their_weights(negated):
    assert cell(Flag("a", negated), a=first(8, 3000), w=1 + 3 * first(8, 3000)) == (0, 1)


def test_equal_weights_give_the_cells_of_no_weights():
    site = {"x": np.random.default_rng(0).normal(size=300), "y": first(100, 300)}
    terms = [Value("x"), Band("x", 0), Risk("s")]
    plain, weighted = answer(terms, **site).table(), answer(terms, **site, w=np.full(300, 7.0)).table()
    assert np.allclose(plain.select("low", "high"), weighted.select("low", "high"))


def test_a_dominant_weight_shows_neither_its_patients_values_nor_their_outcome():
    w, x = np.r_[2000, np.ones(399)], np.random.default_rng(0).normal(size=400)
    one = answer([Value("x"), Band("x", 0)], x=np.r_[-1, x[1:]], y=first(100, 400), w=w)
    other = answer([Value("x"), Band("x", 0)], x=np.r_[1, x[1:]], y=np.roll(first(100, 400), 1), w=w)
    assert one == other
    assert one.outcome_rate is None
    assert "unequal_weights" in {finding.code for finding in one.findings}


def test_rows_without_weight_are_not_people():
    with pytest.raises(ew.ElsewhereError, match="fewer than 11 rows"):
        answer([Value("x")], x=np.arange(200.0), w=first(3))


def test_an_answer_for_nearly_the_same_patients_is_refused(tmp_path):
    site, request = rows(1500), ew.Request("y", (Value("age"), Value("lab"), Flag("female")))
    earlier = ew.summarize(site[:1000], request)
    earlier.save(tmp_path / "earlier.json")
    more_non_cases = pl.concat([site[:1000], site[1000:].filter(y=0)[:50], site[1000:].filter(y=1)[:2]])
    for near in (site[:997], site[:1010], more_non_cases, site[:1000].with_columns(pl.col("y").reverse())):
        with pytest.raises(ew.ElsewhereError, match="fewer than 11 cases or non-cases"):
            ew.summarize(near, request, earlier=[tmp_path / "earlier.json"])
    assert ew.summarize(site, request, earlier=earlier).size == 1500
    other_request = replace(request, terms=(Value("age"), Flag("smoker")))
    assert ew.summarize(site[:1000].reverse(), other_request, earlier=earlier, policy="all-of-us").size == 1000


def test_a_request_holds_no_extreme_value(tmp_path):
    data = rows().with_columns(lab=pl.col("lab") + 1e-5 * pl.int_range(6000).sin())
    ew.request(data, outcome="y", predictions=["p", "q"]).save(tmp_path / "request.json")
    numbers = []
    json.loads((tmp_path / "request.json").read_text(), parse_float=lambda text: numbers.append(float(text)))
    assert len(numbers) > 50
    assert not {data["lab"].min(), data["lab"].max(), *data["p"]} & set(numbers)


def test_a_request_names_no_rare_level():
    data = rows().with_columns(stage=pl.when(pl.int_range(6000) == 0).then(pl.lit("Mr Smith")).otherwise("stage"))
    request = ew.request(data, outcome="y", predictions="p", subgroups=["stage"])
    assert {term.level for term in (*request.terms, *request.subgroups) if isinstance(term, Level)} == {
        "I",
        "II",
        "III",
    }


@pytest.mark.parametrize("min_cell", [0, 11, 21])
def test_bare_counts_are_released_as_a_summary_releases_flags(min_cell):
    counts, size = [0, 3, 11, 12, 25, 57, 60, 150, 195, 200], 200
    rows = pl.DataFrame({f"flag{count}": np.arange(size) < count for count in counts})
    asked = ew.Request("y", tuple(map(Flag, rows.columns)), by_outcome=False)
    cells = [
        None if s.hidden else [count for count in range(size + 1) if s.low - 1e-9 <= count / size <= s.high + 1e-9]
        for s in ew.summarize(rows, asked, min_cell=min_cell).statistics
    ]
    found = released_counts(counts, size, policy_of(None, min_cell))
    assert [each and (each.low, each.high) for each in found] == [cell and (cell[0], cell[-1]) for cell in cells]
    assert sum(each is not None for each in found) >= 4
