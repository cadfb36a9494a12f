"""What is known of a site. Whatever its source, a statistic says: this term's mean lies in [low, high]."""

from dataclasses import dataclass, field, replace

import polars as pl

from elsewhere.display import text_table
from elsewhere.files import PathLike
from elsewhere.findings import Finding
from elsewhere.formats import SUMMARY
from elsewhere.outcomes import Among
from elsewhere.summaries.documents import load_document, plain, save_document
from elsewhere.summaries.printed import Printed, lines_text
from elsewhere.summaries.terms import Score, Term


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

    `people` is about how many the mean was taken over, where that is not the whole group. `hidden` marks a range that
    stands for a figure that was withheld, or for all the counts that are too small to tell apart. `label` is the row's
    name in the file that it was read from.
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
    """One site's statistics, from `summarize` or `read_summary`.

    Attributes
    ----------
    site : str
        The site's name.
    size : int or None
        The number of patients, or None where the source does not give it.
    outcome_rate : Range or None
        The share of cases, from `low` to `high`, or None where the source does not give it.
    statistics : tuple of Statistic
        Each says that the mean of a `term`, `among` a group, lies between `low` and `high`.
    outcome : str or None
        The outcome's name.
    min_cell : int or None
        The smallest count that could be released.
    subgroups : tuple of Subgroup
        The same statistics within each subgroup that the request asked about.
    findings : tuple of Finding
        What was noticed while the summary was made or read.
    scores : dict of str to Score
        The scores that the terms name.
    printed : Printed or None
        The figures of a published table or an export, under their printed labels. `estimate` matches them to columns.
    effective_size : EffectiveSize or None
        Kish's effective numbers of patients, where the site has survey weights.
    policy : str or None
        The name of the published rules that the site followed.

    Examples
    --------
    >>> import elsewhere as ew
    >>> summary = ew.Summary.load("site.json")
    >>> summary.size, summary.outcome, summary.min_cell
    (20000, 'y', 11)
    >>> summary.table().columns
    ['statistic', 'among', 'low', 'high', 'hidden', 'subgroup']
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
    policy: str | None = None

    def save(self, path: PathLike) -> None:
        """Writes the summary as JSON that a person can read.

        Parameters
        ----------
        path : str or path
            The file to write. The suffix of a table, such as .csv, is refused.
        """
        record = plain(replace(self, printed=None))
        if self.printed:
            record["printed"] = {**plain(self.printed), "figures": self.printed.figures.records()}
        save_document(path, SUMMARY, record)

    @classmethod
    def load(cls, path: PathLike) -> "Summary":
        """Reads a summary that this or an earlier release saved. `read_summary` also reads tables and exports.

        Parameters
        ----------
        path : str or path
            The JSON file.

        Returns
        -------
        Summary
        """
        return load_document(path, SUMMARY, cls)

    def table(self) -> pl.DataFrame:
        """Every statistic that the summary holds or, until they are matched, its printed figures.

        Returns
        -------
        polars.DataFrame
            A row for each statistic, with `statistic`, `among`, `low`, `high`, `hidden` and `subgroup`. For a
            published table or an export, a row for each printed figure.
        """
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
