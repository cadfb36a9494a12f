"""The report of a benchmark."""

from collections.abc import Iterator
from importlib.metadata import packages_distributions

import polars as pl

from elsewhere.files import PathLike
from elsewhere.findings.catalogue import MEANINGS
from elsewhere.report.findings import findings_tables, shown_findings
from elsewhere.report.methods import PAPER
from elsewhere.report.page import Block, Cell, Picture, Table, Text, run_table
from elsewhere.report.saving import save_report
from elsewhere.report.wording import HIDDEN, batches, listed, percent, plural
from elsewhere.study import figures
from elsewhere.study.figures import distinct
from elsewhere.study.tables import UNADJUSTED, BenchmarkTables, two_digits
from elsewhere.summaries.assembly import released_counts
from elsewhere.summaries.policies import check_min_cell, policy_of

SOURCES_IN_TABLE, MOST_SOURCES, MOST_CHARACTERISTICS, MOST_REASONS = 6, 24, 60, 20
PANELS_ACROSS, PANELS_DOWN, MOST_PANEL_FIGURES = 2, 5, 3
ASKED = {
    "paper": "“paper” is the published pipeline, on a Table 1 of the important features.",
    "auto_table1": "“auto, Table 1” is Elsewhere's default method, on a Table 1 of the important features.",
    "auto_tailored": "“auto, tailored” is the default method, on statistics tailored to the model.",
}
BOXES = "Boxes span the middle half of the errors, on a logarithmic scale. Lower is better."


def write_report(result: BenchmarkTables, path: PathLike, title: str | None, min_cell: int) -> None:
    check_min_cell(min_cell)
    standing = "Estimates checked against known answers"
    if result.simulated:
        standing = f"Simulated data. {standing}"
    sections = {
        "Verdict": _verdict(result),
        "Errors": _errors(result),
        "Findings": [*_failures(result), *findings_tables(shown_findings(result.findings, min_cell))],
        "Sources": _sources(result, 0 if result.simulated else min_cell),
        "Methods": _methods(result, min_cell),
    }
    save_report(path, title or "How close the estimates came", standing, sections)


def _name(method: str) -> str:
    return figures.METHODS[method][0]


def _digits(value: float | None) -> str:
    return "–" if value is None else two_digits(value)


def _verdict(result: BenchmarkTables) -> Iterator[Block]:
    rows = result.errors().filter(metric="auroc")
    yield Text(
        f"In {plural(rows['configurations'][0], 'trial')}, a model's performance at another source was estimated from "
        "summary statistics, and then set beside the true figure from that source's rows."
    )
    for row in rows.iter_rows(named=True):
        if row["method"] == UNADJUSTED:
            who = "The internal figure, taken as it is,"
        else:
            who = f"The method “{_name(row['method'])}” answered {row['answered']:,}, and"
        if row["answered"]:
            yield Text(
                f"{who} typically missed the true AUROC by {_digits(row['median'])} "
                f"(95th percentile: {_digits(row['p95'])})."
            )
        elif row["method"] != UNADJUSTED:
            yield Text(f"The method “{_name(row['method'])}” answered none.")
    described = "the simulator, not real patients" if result.simulated else "these sources"
    yield Text(
        f"These figures describe {described}. At any other site, a figure from summary statistics is "
        "still estimated, not externally validated."
    )


def _errors(result: BenchmarkTables) -> Iterator[Block]:
    errors = result.errors()
    rows: list[list[str | Cell]] = [
        [
            metric.label if r["method"] == UNADJUSTED else "",
            _name(r["method"]),
            f"{r['answered']:,}",
            *(_digits(r[name]) for name in ("median", "p95", "p95_shared")),
            "–" if r["coverage"] is None else f"{r['coverage']:.0%}",
        ]
        for metric in figures.shown_metrics(errors)
        for r in errors.filter(metric=metric.name).iter_rows(named=True)
    ]
    header = ["Measure", "Method", "Answered", "Median", "95th percentile", "The same, where all answered", "Coverage"]
    note = (
        "Compare methods where all answered: one that refuses the hard trials looks better than it is. Coverage is the "
        "share of 95% sample intervals that held the true figure. Those are for the other source's own rows, and are "
        "no wider than the intervals for its patients at large."
    )
    yield Table("Absolute errors against the true figure", header, rows, 2, note)
    if result.results["error"].is_null().all():
        return
    yield Picture(figures.error_figure(result.with_unadjusted(), result.label), "Errors by internal source", BOXES)
    yield from _panels(result)
    if len(result.sample_sizes):
        yield Picture(figures.sample_size_figure(result.sample_sizes, result.label), "Errors by sample size", BOXES)
    if len(result.feature_sets):
        yield Picture(figures.feature_set_figure(result.feature_sets, result.label), "Errors by feature set", BOXES)


def _panels(result: BenchmarkTables) -> Iterator[Block]:
    """The whole figure is too wide to read on a page, so it comes in parts."""
    rows = result.results
    across = PANELS_ACROSS if rows["external_source"].n_unique() <= SOURCES_IN_TABLE else 1
    parts = [
        rows.filter(pl.col("outcome").is_in(outcomes), pl.col("internal_source").is_in(sources))
        for outcomes in batches(distinct(rows, "outcome"), across)
        for sources in batches(distinct(rows, "internal_source"), PANELS_DOWN)
    ]
    title, caption = "Each trial's AUROC", "A good estimate lies inside the open diamond."
    for part in parts[:MOST_PANEL_FIGURES]:
        yield Picture(figures.auroc_figure(part, result.label), title, caption)
        title, caption = "Each trial's AUROC, continued", ""
    if len(parts) > MOST_PANEL_FIGURES:
        yield Text("The other trials are in the benchmark's folder.", "note")


def _failures(result: BenchmarkTables) -> Iterator[Block]:
    """A stored reason may quote a count, so only the meaning of its code is given."""
    meaning = pl.col("reason").replace_strict(MEANINGS, default="Other", return_dtype=pl.String)
    counts = result.failures().group_by("method", meaning, maintain_order=True).agg(pl.sum("configurations"))
    rows = [[_name(method), reason, f"{trials:,}"] for method, reason, trials in counts.head(MOST_REASONS).iter_rows()]
    if rows:
        note = "The column “reason” of results.parquet has each one in full."
        yield Table("Trials that were not answered", ["Method", "Reason", "Trials"], rows, 2, note)


def _sources(result: BenchmarkTables, min_cell: int) -> Iterator[Block]:
    table = result.characteristics
    sources, names = distinct(table, "source"), distinct(table, "characteristic")
    cells = {source: _column(table.filter(source=source), min_cell) for source in sources[:MOST_SOURCES]}
    # The name of a level that is rare everywhere may be one patient's.
    outcomes = distinct(result.results, "outcome")
    told = [n for n in names if n in outcomes or any(found.get(n, HIDDEN) != HIDDEN for found in cells.values())]
    shown = [name for at, name in enumerate(told) if at < MOST_CHARACTERISTICS or name in outcomes]
    for at, group in enumerate(batches(list(cells), SOURCES_IN_TABLE)):
        rows = [[name, *(cells[source].get(name, "–") for source in group)] for name in shown]
        caption = "Sources, continued" if at else "Patients, characteristics and outcomes (TRIPOD+AI 20 and 21)"
        yield Table(caption, ["", *group], rows)
    if len(shown) < len(names) or len(cells) < len(sources):
        yield Text("Some sources or characteristics are left out, as too many or too rare.", "note")


def _column(rows: pl.DataFrame, min_cell: int) -> dict[str, str | Cell]:
    """One source. Its first row counts the patients, and the other counts are given as a summary would give them."""
    (total, size, _), *others = rows.select("characteristic", "count", "mean").iter_rows()
    if size < min_cell:
        return dict.fromkeys(rows["characteristic"], HIDDEN)
    cells: dict[str, str | Cell] = {total: Cell(f"{size:,}", "")}
    released = released_counts([count or 0 for _, count, _ in others], size, policy_of(None, min_cell))
    for (name, count, mean), found in zip(others, released, strict=True):
        if count is None:
            cells[name] = f"mean {mean:.3g}"
        elif found is None:
            cells[name] = HIDDEN
        elif found.low == found.high:
            cells[name] = Cell(f"{count:,}", "" if mean is None else percent(mean))
        else:  # The share is of those who have a value, and an exact one would give the count.
            cells[name] = Cell(f"{found.low:,.0f} to {found.high:,.0f}", f"{mean * found.middle / count:.0%}")
    return cells


def _methods(result: BenchmarkTables, min_cell: int) -> Iterator[Block]:
    rows = result.results
    models, outcomes = distinct(rows, "model"), distinct(rows, "outcome")
    yield Text(
        f"The design is that of {PAPER}. Models ({listed(models)}) of {plural(len(outcomes), 'outcome')} "
        f"({listed(outcomes)}) were fitted on three quarters of each internal source "
        f"({listed(distinct(rows, 'internal_source'))}). The other quarter gave the internal figure, and was "
        "reweighted to match the summary of each other source. Of the methods, "
        + " ".join(ASKED[method] for method in distinct(rows, "method"))
    )
    if not result.simulated and min_cell > 1:
        yield Text(f"This page holds no patient's row, and counts of patients from 1 to {min_cell - 1} are withheld.")
    learners = [name for module in ("sklearn", "xgboost") for name in packages_distributions().get(module, ())]
    yield run_table([["Data", result.label]], result.seed, *learners)
