"""What a benchmark found: its tables, the summary of its errors, and its figures."""

from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from elsewhere import __version__
from elsewhere.data.opening import reading
from elsewhere.display import csv_text, text_table
from elsewhere.errors import FileError
from elsewhere.files import PathLike, as_path, buffering, write_text
from elsewhere.findings.study import NO_ANSWERS
from elsewhere.formats import BENCHMARK_RESULTS
from elsewhere.study.design import Study
from elsewhere.study.experiments import CONDITIONS, KEYS, MEASURED
from elsewhere.study.paper import ERROR_95TH_PERCENTILES
from elsewhere.study.tables import UNADJUSTED, BenchmarkTables, two_digits
from elsewhere.summaries.disclosure import DEFAULT_MIN_CELL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MARKER = "elsewhere-benchmark"
CONFIGURATION = ["internal_source", "external_source", "outcome", "model"]
FIGURES = ("figure3_auroc", "figure4_errors", "figure5_sample_sizes", "feature_sets")


@dataclass(frozen=True, repr=False)
class Benchmark(BenchmarkTables):
    """What `benchmark` found.

    Attributes
    ----------
    results : polars.DataFrame
        A row for each configuration, method and metric. A configuration is an internal source, an external source,
        an outcome and a model.
    feature_sets, sample_sizes : polars.DataFrame
        The same for the two further experiments. They are empty where an experiment was not run.
    characteristics : polars.DataFrame
        The sources' Table 1, in long form.
    simulated : bool
        Whether the sources came from the simulator.
    scale : float
        The share of each source that was used.
    seed : int
        The seed of all random draws.
    findings : tuple of Finding
        The columns that were used, and the columns and rows that were left out.

    Examples
    --------
    >>> import elsewhere as ew
    >>> sources = {"hospital": "internal.csv", "retirees": "site.csv"}
    >>> part = {"internal": "hospital", "models": "lr_large", "methods": "auto_table1", "experiments": []}
    >>> result = ew.benchmark(sources, out="results", jobs=1, scale=0.2, **part)
    >>> result.errors().filter(metric="auroc").select("method", "answered").rows()
    [('internal', 1), ('auto_table1', 1)]
    """

    def table(self) -> pl.DataFrame:
        """The main experiment's results.

        Returns
        -------
        polars.DataFrame
            A row for each configuration, method and metric, with the `internal` figure, the true `external` one, the
            `estimate`, its sample interval (`lower` and `upper`), its absolute `error`, `verdict` and `reason`.
        """
        return self.results

    def with_unadjusted(self) -> pl.DataFrame:
        """`results`, and before them the internal figure as a method of its own.

        Returns
        -------
        polars.DataFrame
            The columns of `table`. The added rows have the method "internal".
        """
        unadjusted = self.results.unique([*CONFIGURATION, "metric"], maintain_order=True).with_columns(
            method=pl.lit(UNADJUSTED),
            estimate="internal",
            error=(pl.col("internal") - pl.col("external")).abs(),
            **{name: pl.lit(None, self.results.schema[name]) for name in ("lower", "upper", "verdict", "reason")},
        )
        return pl.concat([unadjusted, self.results])

    def errors(self) -> pl.DataFrame:
        """Absolute errors by metric and method, over the configurations that the method answered.

        Returns
        -------
        polars.DataFrame
            The `median` and `p95` of the error. `p95_shared` is over the configurations that every method answered,
            `coverage` is the share of 95% sample intervals that held the true figure, and `p95_published` is the
            paper's figure on its own databases, which it does not give for the Brier skill score.
        """
        error, metric = pl.col("error"), pl.col("metric")
        rows = self.with_unadjusted().with_columns(shared=error.is_not_null().all().over(*CONFIGURATION, "metric"))
        table = rows.group_by("metric", "method", maintain_order=True).agg(
            configurations=pl.len(),
            answered=error.count(),
            median=error.median(),
            p95=error.quantile(0.95, "linear"),
            shared=pl.col("shared").sum(),
            p95_shared=error.filter("shared").quantile(0.95, "linear"),
            coverage=pl.col("external").is_between("lower", "upper").mean(),
        )
        return table.with_columns(
            p95_published=metric.replace_strict(ERROR_95TH_PERCENTILES, default=None), simulated=pl.lit(self.simulated)
        ).sort(metric.cast(pl.Enum(MEASURED)), maintain_order=True)

    def failures(self) -> pl.DataFrame:
        """How many configurations each method left unanswered, by the code or the text of the reason.

        Returns
        -------
        polars.DataFrame
            The columns `method`, `reason` and `configurations`.
        """
        failed = self.results.filter(pl.col("error").is_null()).unique([*CONFIGURATION, "method"], maintain_order=True)
        cause = pl.coalesce(pl.col("reason").str.extract(r"^([a-z0-9_]+): "), "reason")
        counts = failed.group_by("method", cause.alias("reason")).len("configurations")
        return counts.sort("method", "configurations", "reason", descending=[False, True, False])

    def table1(self) -> pl.DataFrame:
        """The sources side by side, as text: a count and its share, or a mean.

        Returns
        -------
        polars.DataFrame
            A row for each characteristic and a column for each source. Small counts are not hidden.
        """

        def cell(count: int | None, mean: float | None) -> str:
            if count is None:
                return f"mean {mean:.4g}"
            return f"{count:,}" if mean is None else f"{count:,} ({mean:.1%})"

        cells: dict[str, dict[str, str]] = {}
        for source, name, count, mean, _ in self.characteristics.iter_rows():
            cells.setdefault(name, {self.label: name})[source] = cell(count, mean)
        return pl.DataFrame(list(cells.values()), infer_schema_length=None)

    def figures(self) -> dict[str, "Figure"]:
        """The equivalents of the paper's Figures 3, 4 and 5, and the effect of the feature set, where it was run.

        Returns
        -------
        dict of str to matplotlib.figure.Figure
            The figures, by the names of their files.
        """
        from elsewhere.study import figures

        drawers: list[tuple[Callable[[pl.DataFrame, str], Figure], pl.DataFrame]] = [
            (figures.auroc_figure, self.results),
            (figures.error_figure, self.with_unadjusted()),
            (figures.sample_size_figure, self.sample_sizes),
            (figures.feature_set_figure, self.feature_sets),
        ]
        return {name: draw(rows, self.label) for name, (draw, rows) in zip(FIGURES, drawers, strict=True) if len(rows)}

    def report(self, path: PathLike, *, title: str | None = None, min_cell: int = DEFAULT_MIN_CELL) -> None:
        """Writes one HTML file that needs no network, or a workbook of its tables.

        Parameters
        ----------
        path : str or path
            The file to write. Its name ends in .html, or in .xlsx for the tables alone.
        title : str, optional
            The page's heading.
        min_cell : int, default 11
            No count of real patients from 1 to `min_cell - 1` is shown.
        """
        from elsewhere.study.page import write_report

        write_report(self, path, title, min_cell)

    def save(self, out: PathLike) -> None:
        """Writes the results as Parquet, the errors and Table 1 as CSV, and the figures as PNG.

        Parameters
        ----------
        out : str or path
            The folder. `benchmark` has already written these files to its own `out`.
        """
        from elsewhere.report.style import save

        folder = Path(out)
        again = (folder / "results.parquet").exists()  # Table 1's header names the sources, which may have changed.
        about = {"format": MARKER, "version": BENCHMARK_RESULTS.version, "release": __version__, "data": self.label}
        for name in ("results", "feature_sets", "sample_sizes"):
            with buffering(folder / f"{name}.parquet") as content:
                getattr(self, name).write_parquet(content, metadata={key: str(value) for key, value in about.items()})
        write_text(folder / "table1.csv", csv_text(self.table1()), updating=again)
        write_text(folder / "errors.csv", csv_text(self.errors()))
        drawn = self.figures()
        for name in FIGURES:
            if name in drawn:
                save(drawn[name], folder / f"{name}.png", dpi=130)
            elif again:
                (folder / f"{name}.png").unlink(missing_ok=True)  # It would be of an earlier study.

    def __repr__(self) -> str:
        errors = self.errors()
        figures = pl.col("^(median|p95.*)$").map_elements(two_digits, pl.String)
        shown = errors.drop("configurations", "simulated").with_columns(
            figures, coverage=pl.col("coverage").map_elements(lambda share: f"{share:.0%}", pl.String)
        )
        parts = [
            f"{self.label}: {errors['configurations'][0]:,} configurations. Absolute errors against the true figure:",
            text_table(shown.fill_null("-")),
        ]
        if len(failures := self.failures()):
            parts += ["", "Not answered:", text_table(failures, rows=20)]
        return "\n".join([*parts, *map(str, self.findings)])


def collect_results(study: Study, rows: pl.DataFrame, characteristics: pl.DataFrame) -> Benchmark:
    """Parts the `rows` of all the tasks by experiment, and adds each estimate's absolute error."""
    simulated = pl.lit(study.simulated).alias("simulated")
    rows = rows.with_columns(simulated, error=(pl.col("estimate") - pl.col("external")).abs())
    rows = rows.sort(
        pl.col("internal_source").replace_strict({name: at for at, name in enumerate(study.sources)}),
        maintain_order=True,
    )
    main = rows.filter(pl.col("feature_set").is_null(), pl.col("sampled").is_null())
    sets = rows.drop_nulls("feature_set")
    important = main.join(sets, on=KEYS, how="semi", maintain_order="left").with_columns(
        feature_set=pl.lit("important")
    )
    findings = study.findings
    if main["error"].is_null().all():
        findings += (NO_ANSWERS(),)
    return Benchmark(
        main.drop(*CONDITIONS),
        pl.concat([important, sets]).drop("sampled", "size", "sampling"),
        rows.drop_nulls("sampled").drop("feature_set"),
        characteristics.with_columns(simulated),
        study.simulated,
        study.scale,
        study.seed,
        findings,
    )


def read_results(path: PathLike) -> pl.DataFrame:
    """One of the Parquet files that this or an earlier release's benchmark wrote, in the current version's columns."""
    with reading(path):
        content = as_path(path).read_bytes()
        about, rows = pl.read_parquet_metadata(BytesIO(content)), pl.read_parquet(content)
    if about.get("format") != MARKER:
        raise FileError(f"{path} does not hold a benchmark's results. Name the results.parquet that it wrote.")
    return BENCHMARK_RESULTS.upgraded(rows, about.get("version"), path)
