"""How each row of a table was understood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from elsewhere.data.cohort import Cohort
from elsewhere.files import PathLike
from elsewhere.findings import Finding
from elsewhere.findings.published import AMBIGUOUS
from elsewhere.published.mapping import IGNORE, write_mapping
from elsewhere.published.matching.binding import LEFT_OUT_BY_MAPPING
from elsewhere.published.matching.matched_rows import MatchedRow, candidates
from elsewhere.published.matching.matched_summary import match_rows
from elsewhere.summaries.printed import Figure, Figures, lines_text
from elsewhere.summaries.summary import Summary


@dataclass(frozen=True, repr=False)
class Inspection:
    """Each summary with a line for each of its figures, and the entries of a mapping file for them all."""

    parts: list[tuple[Summary, pl.DataFrame]]
    entries: dict[str, tuple[str, str]]

    @property
    def findings(self) -> list[Finding]:
        return [finding for summary, _ in self.parts for finding in summary.findings]

    def table(self) -> pl.DataFrame:
        return pl.concat(
            [lines.select(pl.lit(s.site).alias("site"), pl.all()) for s, lines in self.parts], how="diagonal"
        )

    def write_mapping(self, path: PathLike) -> None:
        write_mapping(((row, *entry) for row, entry in self.entries.items()), path)

    def __repr__(self) -> str:
        return "\n\n".join(
            "\n".join([summary.headline, _shown(lines), *map(str, summary.findings)]) for summary, lines in self.parts
        )


def inspect(summaries: Sequence[Summary], cohort: Cohort | None = None) -> Inspection:
    """Without a cohort, a cell that can be read in two ways is listed in both."""
    parts, entries = [], dict[str, tuple[str, str]]()
    for summary in summaries:
        printed, lines = summary.printed, summary.table()
        if printed and cohort:
            summary, rows = match_rows(summary, printed, cohort)
            unknown = Figures(
                candidates(printed, cohort)[1].with_columns(unused=pl.lit("no internal column has its id"))
            )
            figures = Figures([figure for row in rows for figure in _figures(row)]).table()
            columns = pl.Series("column", [_column(row) for row in rows for _ in row.figures], pl.String)
            lines = pl.concat([figures.insert_column(figures.width - 1, columns), unknown.table()], how="diagonal")
            for row in rows:
                if row.figures[0].measure != "missing" and not row.is_outcome:
                    entries[row.name] = _mapping_entry(row)
        elif printed:
            entries |= dict.fromkeys(lines["row"], ("", ""))
            summary = replace(summary, findings=(*summary.findings, *_ambiguities(summary.site, lines)))
        entries |= {
            row: (binding, "")
            for row, binding in (printed.mapping if printed else {}).items()
            if not entries.get(row, ("",))[0]
        }
        parts.append((summary, lines))
    return Inspection(parts, entries)


def _ambiguities(site: str, lines: pl.DataFrame) -> Iterator[Finding]:
    usable = lines.filter(pl.col("unused").is_null() & pl.col("printed").is_not_null())
    twice = usable.filter(
        (pl.col("measure").eq("share").any() & pl.col("measure").eq("mean").any()).over("row", "printed")
    )
    if twice.height:
        names = ", ".join(map(repr, twice["row"].unique(maintain_order=True)[:10]))
        yield AMBIGUOUS(rows=names, site=site)


def _figures(row: MatchedRow) -> list[Figure]:
    return [figure._replace(unused=row.reason.text) for figure in row.figures] if row.reason else row.figures


def _mapping_entry(row: MatchedRow) -> tuple[str, str]:
    """What the row stands for, and a note."""
    if row.reason is None:
        return str(row.binding), ""
    return IGNORE if row.reason.text == LEFT_OUT_BY_MAPPING else "", row.reason.text


def _column(row: MatchedRow) -> str | None:
    if row.is_outcome and not row.reason:
        return "(outcome rate)"
    return str(row.binding) if row.binding else None


def _shown(lines: pl.DataFrame) -> str:
    """Once rows are matched, the findings give the reasons, one for each row."""
    if "column" in lines:
        column = pl.when(pl.col("unused").is_null()).then("column").otherwise(pl.lit("(not used)"))
        lines = lines.with_columns(column=column).drop("unused")
    return lines_text(lines)
