"""How a result shows itself in a terminal and a notebook."""

from abc import ABC, abstractmethod
from html import escape

import polars as pl

from elsewhere.display import printable, text_table
from elsewhere.findings import Finding

# Left to `table()`; the findings give the reasons.
DETAILS = ("standard_error", "reason", "basis", "sample_lower", "sample_upper")


class Result(ABC):
    """A heading, a table without its empty columns, and the findings."""

    findings: tuple[Finding, ...]

    @abstractmethod
    def heading(self) -> str: ...

    @abstractmethod
    def table(self) -> pl.DataFrame: ...

    def _opening(self) -> str:
        """What the result means, in paragraphs that come before all else."""
        return ""

    def _shown(self) -> pl.DataFrame:
        return self._trimmed(self.table())

    def _trimmed(self, table: pl.DataFrame) -> pl.DataFrame:
        table = table.drop(DETAILS, strict=False)
        needed = ("estimate", "difference")
        table = table.select(c.name for c in table.iter_columns() if c.name in needed or c.null_count() < len(c))
        labels = [name for name in ("by", "subgroup", "threshold") if name in table.columns]
        return table.with_columns(pl.col(labels).cast(pl.String).fill_null(""))

    def __repr__(self) -> str:
        parts = [self._opening(), self.heading(), text_table(self._shown()), "\n".join(map(str, self.findings))]
        return printable("\n\n".join(filter(None, parts)))

    def _repr_html_(self) -> str:
        table = self._shown()
        head = "".join(f"<th>{escape(name)}</th>" for name in table.columns)
        body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in table.iter_rows())
        notes = "".join(f"<li>{escape(str(finding))}</li>" for finding in self.findings)
        paragraphs = filter(None, [*self._opening().split("\n\n"), self.heading()])
        words = "".join(f"<p>{'<br>'.join(map(escape, each.splitlines()))}</p>" for each in paragraphs)
        html = f"{words}<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table><ul>{notes}</ul>"
        # A notebook would otherwise set whatever lies between two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def _cell(value: object) -> str:
    return f"<td>{'' if value is None else f'{value:.4f}' if isinstance(value, float) else escape(str(value))}</td>"
