"""The job as users run it: a tailored request for a logistic and a boosted model, on 40 mixed features."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import polars as pl

import elsewhere as ew
from benchmarks.generators import mixed, predicted
from benchmarks.harness import Comparison, measure, measure_command
from elsewhere.weighting.logistic import expit, logit

MODELS = {"outcome": "y", "predictions": ["logistic", "boosted"]}
ROLES = ["--outcome", "y", "--prediction", "logistic", "--prediction", "boosted"]
ON_DEMAND = {
    "differences": lambda result: result.differences(),
    "drivers": lambda result: result.drivers(),
    "recalibration": lambda result: result.recalibrated(),
    "sample-size": lambda result: result.sample_size(),
    "choices": lambda result: result.choices(),
}


def _site(request, at):
    return ew.summarize(mixed(20_000, shift=1 - at / 20, seed=at + 1), request, site=f"site {at}")


def _estimating(internal, sites, **roles):
    return measure(lambda: ew.estimate(internal, sites, **(roles or MODELS)).table())


def _at_one_size(internal, site, folder) -> Iterator[Comparison]:
    size, options = f"{len(internal):,} rows", {**MODELS, "thresholds": 0.1}
    estimate = _estimating(internal, site)
    evaluate = measure(lambda: ew.evaluate(internal, **MODELS).table())
    yield Comparison(f"`estimate`, {size}", estimate, "`evaluate`", evaluate, "at most 4 times, when large")

    def after(result_of, work):
        """Each time on a new result, so that nothing is left from the time before."""
        results = iter([result_of() for _ in range(2)])
        return measure(lambda: work(next(results)), 2)

    estimated = partial(after, partial(ew.estimate, internal, site, **options))
    evaluated = partial(after, partial(ew.evaluate, internal, **options))
    for name in ("report.html", "tables.xlsx"):
        write = partial(lambda result, path: result.report(path), path=folder / name)
        yield Comparison(
            f"Its {name}, {size}", estimated(write), "that estimate", estimate, "at most 3 times, when large"
        )
        yield Comparison(f"An evaluation's {name}, {size}", evaluated(write), "`evaluate`", evaluate)
    for name, table in ON_DEMAND.items():
        yield Comparison(f"Its {name} table, {size}", estimated(table), "that estimate", estimate)
    for name in ("sample-size", "choices"):
        yield Comparison(f"An evaluation's {name} table, {size}", evaluated(ON_DEMAND[name]), "`evaluate`", evaluate)

    rows, summary = folder / "internal.parquet", folder / "site.json"
    internal.write_parquet(rows)
    site.save(summary)
    command = partial(measure_command, "-m", "elsewhere", repeats=2)
    plain = command("estimate", rows, summary, *ROLES)
    yield Comparison(
        f"`elsewhere estimate` from Parquet, {size}",
        plain,
        "`elsewhere evaluate`",
        command("evaluate", rows, *ROLES),
        "in 1.5 GB for the whole process",
    )
    for option in (["--report", folder / "report.html"], *(["--show", name] for name in ON_DEMAND)):
        cost = command("estimate", rows, summary, *ROLES, "--threshold", 0.1, *option)
        yield Comparison(f"With `{option[0]} {Path(option[1]).name}`, {size}", cost, "without", plain)


def _growth(internal, request) -> Iterator[Comparison]:
    target, tenth = "at most 11 times", internal.head(len(internal) // 10)
    sites = [_site(request, at) for at in range(10)]
    one = _estimating(tenth, sites[0])
    yield Comparison(f"{len(internal):,} rows", _estimating(internal, sites[0]), "a tenth", one, target)
    yield Comparison(f"10 sites, {len(tenth):,} rows", _estimating(tenth, sites), "one", one, target)

    # Each of ten regressions gets a score of its own, so the request grows with them.
    log_odds = logit(tenth["logistic"].to_numpy(), 30)
    others = {f"p{at}": expit(log_odds + 0.3 * tenth[f"x{20 + at}"].to_numpy()) for at in range(10)}
    wider, costs = tenth.drop(MODELS["predictions"]).with_columns(pl.DataFrame(others)), []
    for models in (list(others), ["p0"]):
        rows = wider.drop(set(others) - set(models))
        site = _site(ew.request(rows, outcome="y", predictions=models), 0)
        costs.append(_estimating(rows, site, outcome="y", predictions=models))
    yield Comparison(f"10 models, {len(tenth):,} rows", costs[0], "one", costs[1], target)


def rows(scale: float) -> Iterator[Comparison]:
    internal = predicted(mixed(int(2_000_000 * scale)))
    with tempfile.TemporaryDirectory() as folder:
        for rows in (internal.head(5000), internal):
            regression = partial(ew.request, rows.drop("boosted"), outcome="y", predictions="logistic")
            yield Comparison(f"`request` for the logistic model, {len(rows):,} rows", measure(regression))
            request = cache(partial(ew.request, rows, **MODELS))  # It is slow, so the one that is timed is kept.
            yield Comparison(f"`request` for both models, {len(rows):,} rows", measure(request, 1))
            yield from _at_one_size(rows, _site(request(), 0), Path(folder))
    yield from (replace(row, work=f"`estimate`, {row.work}") for row in _growth(internal, request()))
