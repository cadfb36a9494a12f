"""A finding, and the entry of the catalogue that it is made from."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Severity: TypeAlias = Literal["note", "caution", "refusal"]
FieldValue: TypeAlias = str | int | float | None


@dataclass(frozen=True)
class Finding:
    """One observation, and what to do about it.

    Parameters
    ----------
    code : str
        The kind of finding. The reference lists the codes.
    severity : {"note", "caution", "refusal"}
        The gravest finding sets an estimate's verdict.
    message, remedy : str
        What was noticed and what to do, in sentences. They may quote small counts, which a report leaves out.
    statistic : str, optional
        The statistic or row at fault.
    internal, external : float, optional
        Its value in the internal rows and at the site.
    site, model, subgroup : str, optional
        Where the finding holds. None means all of them.
    fields : dict
        The names and figures that the message is worded from. They are not saved with a request or a summary.
    entry : str
        The name of that wording in the catalogue.

    Examples
    --------
    >>> import elsewhere as ew
    >>> print(ew.Finding("few_rows", "caution", "There are few cases.", "Gather more.", site="Leeds"))
    caution (Leeds): There are few cases. Gather more.
    """

    code: str
    severity: Severity
    message: str
    remedy: str = ""
    statistic: str | None = None
    internal: float | None = None
    external: float | None = None
    site: str | None = None
    model: str | None = None
    subgroup: str | None = None
    fields: dict[str, FieldValue] = field(default_factory=dict, compare=False, repr=False)
    entry: str = field(default="", compare=False, repr=False)

    def __str__(self) -> str:
        where = ", ".join(part for part in (self.site, self.subgroup, self.model) if part)
        return f"{self.severity}{f' ({where})' if where else ''}: {self.message} {self.remedy}".rstrip()


@dataclass(frozen=True)
class Entry:
    """One wording of a finding. `message`, `remedy` and `discreet` are templates for `str.format`.

    `name` is the code or, where a code has several wordings, the code, a dot and a word that tells them apart.

    A template may use the fields, `statistic`, `internal` and `external`. Two kinds of field can identify a patient:
    `counts` are numbers of patients, such as how many a quoted mean is over, and `private` fields are one patient's
    value, cell or line. An entry with either has a `discreet` message, which a report shows in place of `message` if
    there is a private field or a small count. It may use `min_cell`, and no field or figure that the rule protects.
    An entry with both kinds may add `without_private`, which says more, for when no count is small.
    """

    name: str
    severity: Severity
    message: str
    remedy: str = ""
    discreet: str | None = None
    counts: tuple[str, ...] = ()
    private: tuple[str, ...] = ()
    without_private: str | None = None

    @property
    def code(self) -> str:
        return self.name.partition(".")[0]

    def __call__(
        self,
        *,
        statistic: str | None = None,
        internal: float | None = None,
        external: float | None = None,
        site: str | None = None,
        model: str | None = None,
        subgroup: str | None = None,
        **fields: FieldValue,
    ) -> Finding:
        values = {"statistic": statistic, "internal": internal, "external": external, **fields}
        message, remedy = self.message.format(**values), self.remedy.format(**values)
        about = statistic, internal, external, site, model, subgroup
        return Finding(self.code, self.severity, message, remedy, *about, fields=fields, entry=self.name)


def is_refusal(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "refusal" for finding in findings)
