"""The sums of a number, against a slow and obvious twin, whichever shortcut takes them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import elsewhere as ew
from elsewhere.summaries.sums import GROUPS, figures_of
from elsewhere.summaries.tally import Tallier
from elsewhere.summaries.terms import Flag, Product, Value

SIZE, TERM = 120, Product((Flag("flag"), Value("lab")))
REQUEST = ew.Request("y", (TERM,), subgroups=(Flag("old"),))
SHARES = st.sampled_from([0, 0.05, 0.5, 1])


@given(SHARES, SHARES, st.sampled_from([0, 0.3]), st.booleans(), st.sampled_from([-9, 0, 9]), st.integers(0, 99))
def test_a_product_with_a_flag(flagged, cases, missing, is_weighted, centre, seed):
    rng = np.random.default_rng(seed)
    y, old = rng.random(SIZE) < cases, rng.random(SIZE) < 0.5
    flag, lab = np.where(
        rng.random((2, SIZE)) < missing, np.nan, [rng.random(SIZE) < flagged, rng.normal(centre, 1, SIZE)]
    )
    weights = rng.integers(0, 4, SIZE) if is_weighted else np.ones(SIZE)
    rows = ew.Cohort({"flag": flag, "lab": lab, "old": old}, outcome=y, weights=weights if is_weighted else None)
    tallier = Tallier(REQUEST, with_spread=True)
    list(tallier.add(rows.take(part) for part in np.array_split(np.arange(SIZE), 3)))
    sums, place = tallier.tallies().sums, [figure.term for figure in figures_of(REQUEST)].index(TERM)

    for population, members in enumerate((weights > 0, old & (weights > 0))):
        for group, among in enumerate((~y, y, True)):
            known = members & among & ~np.isnan(flag * lab)
            x, w = (flag * lab)[known], weights[known]
            expected = {"defined": len(x), "defined_weight": w.sum(), "nonzero": np.count_nonzero(x), "total": w @ x}
            if GROUPS[group] == "all":
                expected |= {"least": x.min(initial=np.inf), "greatest": x.max(initial=-np.inf)}
                expected |= {f"power_{n}": (x**n).sum() for n in (1, 2, 3, 4)}
            assert {name: sums[name][population, group, place] for name in expected} == pytest.approx(expected)
