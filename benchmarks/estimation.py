"""The main job at scale, beside yardsticks of its own."""

from collections.abc import Iterator

import numpy as np

import elsewhere as ew
from benchmarks.generators import codes, features, frame
from benchmarks.harness import Comparison, Cost, measure


def _wide(size, width, per_row=30):
    (internal, matrix), (site, _) = (
        codes(size, width, per_row=per_row),
        codes(size // 4, width, per_row=per_row, shift=1, seed=1),
    )
    summary = ew.summarize(site, ew.request(internal, features=internal.names, design="table1"))

    def run():
        assert ew.estimate(internal, summary).table()["estimate"].is_not_null().all()

    return measure(run, 2), matrix


def wide(scale: float) -> Iterator[Comparison]:
    size = int(2_000_000 * scale)
    ours, matrix = _wide(size, 5000)
    pair = measure(lambda: matrix.T @ (matrix @ np.ones(5000)), 5)
    yardstick = Cost(100 * pair.seconds, 2 * (matrix.data.nbytes + matrix.indices.nbytes) / 2**20)
    work = f"`auto`, {size:,} rows by 5,000 codes, all matched"
    yield Comparison(work, ours, "100 pairs of products; twice the matrix", yardstick, "no more than that")
    yield Comparison(work, ours, "a tenth of the rows", _wide(size // 10, 5000)[0], "at most 12 times")
    yield Comparison(work, ours, "a tenth of the codes", _wide(size, 500, per_row=3)[0], "at most 12 times")


def many(scale: float) -> Iterator[Comparison]:
    size, models = int(200_000 * scale), ["p", *(f"p{at}" for at in range(1, 10))]
    internal = frame(size, 50, models=10)
    request = ew.request(internal, outcome="y", features=features(internal), design="table1")
    sites = [ew.summarize(frame(20_000, 50, shift=at / 20, seed=at + 1), request) for at in range(20)]
    single = measure(lambda: ew.estimate(internal, sites[9], outcome="y", predictions="p").table())
    ours = measure(lambda: ew.estimate(internal, sites, outcome="y", predictions=models).table())
    work = f"10 models at 20 sites, {size:,} rows by 50"
    yield Comparison(work, ours, "200 single runs", Cost(200 * single.seconds), "far less")


def rows(scale: float) -> Iterator[Comparison]:
    yield from wide(scale)
    yield from many(scale)
