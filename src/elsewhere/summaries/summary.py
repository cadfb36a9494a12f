"""What is known of a site. Whatever its source, a statistic says: this term's mean lies in [low, high]."""

from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from elsewhere.display import text_table
from elsewhere.files import PathLike
from elsewhere.findings import Finding
from elsewhere.outcomes import Among
from elsewhere.summaries.documents import load_document, plain, save_document
from elsewhere.summaries.printed import Printed, lines_text
from elsewhere.summaries.terms import Score, Term

VERSION = 2


@dataclass(frozen=True)
class Range:
    """Both ends included. An exact figure has `low == high`."""

    low: float
    high: float

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def __str__(self) -> str:
        return f"{self.low:.4g}" if self.low == self.high else f"{self.low:.4g} to {self.high:.4g}"


@dataclass(frozen=True)
class Statistic:
    """The mean of `term`, among the cases, the non-cases or all people, lies between `low` and `high`.

    `people` is how many the mean was taken over, where that is not the whole group. `hidden` marks a range that
    stands for a figure that was withheld. `label` is the row's name in the file that it was read from.
    """

    term: Term
    among: Among
    low: float
    high: float
    people: int | None = None
    hidden: bool = False
    label: str | None = None

    @property
    def name(self) -> str:
        return str(self.term) if self.among == "all" else f"{self.term} among {self.among.replace('_', '-')}"


@dataclass(frozen=True)
class EffectiveSize:
    """For a site with survey weights, how many equally weighted people would give a mean of the same precision
    (Kish's effective size). Those of the classes are None where a class is too small to describe."""

    all: int
    cases: int | None = None
    non_cases: int | None = None


@dataclass(frozen=True)
class Subgroup:
    """The statistics of the people for whom the indicator `condition` is 1."""

    condition: Term
    size: int
    outcome_rate: Range | None
    statistics: tuple[Statistic, ...]
    effective_size: EffectiveSize | None = None


@dataclass(frozen=True, repr=False)
class Summary:
    """One site's statistics. `size` and `outcome_rate` are None where the source does not give them.

    `scores` defines the scores that the terms name, and `min_cell` is the smallest count that `summarize` released.
    A summary read from a table or an export holds `printed` figures, which `match` turns into statistics.
    `effective_size` is None unless the site has survey weights.
    """

    site: str
    size: int | None
    outcome_rate: Range | None
    statistics: tuple[Statistic, ...]
    outcome: str | None = None
    min_cell: int | None = None
    subgroups: tuple[Subgroup, ...] = ()
    findings: tuple[Finding, ...] = ()
    scores: dict[str, Score] = field(default_factory=dict)
    printed: Printed | None = None
    effective_size: EffectiveSize | None = None

    def save(self, path: PathLike) -> None:
        record = plain(replace(self, printed=None))
        if self.printed:
            record["printed"] = {**plain(self.printed), "figures": self.printed.figures.records()}
        save_document(path, "summary", VERSION, record)

    @classmethod
    def load(cls, path: PathLike) -> "Summary":
        return load_document(path, "summary", VERSION, cls, {1: _from_version_1})

    def table(self) -> pl.DataFrame:
        """Every statistic that the summary holds or, until they are matched, its printed figures."""
        if self.printed:
            return self.printed.figures.table()
        groups = [(None, self.statistics), *((str(group.condition), group.statistics) for group in self.subgroups)]
        rows = [(str(s.term), s.among, s.low, s.high, s.hidden, name) for name, found in groups for s in found]
        schema = {"statistic": str, "among": str, "low": float, "high": float, "hidden": bool, "subgroup": str}
        return pl.DataFrame(rows, schema=schema, orient="row")

    @property
    def headline(self) -> str:
        size = "an unknown number of" if self.size is None else f"{self.size:,}"
        people = f"{size} people"
        if (effective := self.effective_size) is not None:
            classes = (
                "" if effective.cases is None else f": {effective.cases:,} cases, {effective.non_cases:,} non-cases"
            )
            people += f" (weighted, effective size {effective.all:,}{classes})"
        cases = f" ({self.outcome})" if self.outcome else ""
        return f"Summary of {self.site}: {people}, outcome rate {self.outcome_rate or 'unknown'}{cases}"

    def __repr__(self) -> str:
        if self.printed:
            table = lines_text(self.table())
        else:
            table = text_table(self.table() if self.subgroups else self.table().drop("subgroup"))
        return "\n".join([self.headline, table, *map(str, self.findings)])


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has no effective size. Its survey weights show only in a number of cases that is not whole."""
    match content:
        case {"size": int(size), "outcome_rate": {"low": float(low), "high": float(high)}, "min_cell": int()}:
            if low == high and abs(size * low - round(size * low)) > 1e-3:
                finding = Finding(
                    "no_effective_size",
                    "caution",
                    "The site has survey weights, but its summary gives no effective size. The intervals count its "
                    "patients as equally weighted, and so are too narrow.",
                    "Ask the site to answer again, with this release.",
                )
                return content | {"findings": [*content.get("findings", []), plain(finding)]}
    return content
