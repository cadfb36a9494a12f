"""What a reader sees in place of the names of columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from elsewhere.data.cohort import Cohort
from elsewhere.findings import Finding
from elsewhere.summaries.sign_off_wording import condition_in_words
from elsewhere.summaries.summary import Summary

QUOTED = re.compile(r"(?<!\w)'.+?'(?!\w)")


@dataclass(frozen=True)
class Labels:
    """By the name of each column that has a label, and of each subgroup."""

    columns: dict[str, str]
    subgroups: dict[str, str]

    @classmethod
    def of(cls, cohort: Cohort, summaries: Sequence[Summary]) -> "Labels":
        """The dictionary's labels come back in the sites' summaries, and go before those of the rows' own file."""
        columns = dict(cohort.labels_of)
        for summary in summaries:
            columns |= summary.labels
        shared = Counter(columns.get(model, model) for model in cohort.predictions)
        columns |= {m: f"{columns[m]} ({m})" for m in cohort.predictions if m in columns and shared[columns[m]] > 1}
        conditions = (subgroup.condition for summary in summaries for subgroup in summary.subgroups)
        return cls(columns, {str(condition): condition_in_words(condition, columns) for condition in conditions})

    def __call__(self, column: str) -> str:
        return self.columns.get(column, column)

    def finding(self, finding: Finding) -> Finding:
        """Its message names columns within quotes. Its remedy stays, since that may be something to type."""
        message = finding.message
        if self.columns:
            message = QUOTED.sub(lambda quoted: self._any_column.sub(lambda name: self(name[0]), quoted[0]), message)
        return replace(
            finding,
            message=message,
            model=finding.model and self(finding.model),
            subgroup=finding.subgroup and self.subgroups.get(finding.subgroup, finding.subgroup),
        )

    @cached_property
    def _any_column(self) -> re.Pattern[str]:
        """What follows a comparison is a value, though it may be spelt as a column is."""
        names = "|".join(map(re.escape, sorted(self.columns, key=len, reverse=True)))
        return re.compile(rf"(?<![\w.-])(?<![=<>] )(?:{names})(?![\w.-])")
