from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from elsewhere.study.small_counts import hide_cells

COUNTS = st.one_of(st.integers(0, 12), st.integers(0, 60))


def released(counts, min_cell):
    low, high = hide_cells(np.array(counts, dtype=float), np.zeros(len(counts), dtype=int), sum(counts), min_cell)
    return low.tolist(), high.tolist()


@settings(max_examples=400)
@given(st.lists(COUNTS, min_size=2, max_size=6), st.sampled_from([3, 5, 10]))
def test_every_small_count_has_a_twin_that_releases_the_same(counts, min_cell):
    if sum(counts) < min_cell:
        return
    low, high = release = released(counts, min_cell)
    assert all(a <= count <= b for a, count, b in zip(low, counts, high, strict=True))

    def twins(at):
        for other, moved in product(range(len(counts)), (-1, 1, -counts[at])):
            twin = list(counts)
            twin[at] += moved
            twin[other] -= moved
            if twin != counts and min(twin) >= 0:
                yield twin

    for at in (at for at, count in enumerate(counts) if 0 < count < min_cell):
        assert any(released(twin, min_cell) == release for twin in twins(at))
