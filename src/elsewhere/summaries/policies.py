"""The policies under which a site can answer. Each is the one rule of `summaries.disclosure`, with its own settings."""

from dataclasses import dataclass, replace

import numpy as np

from elsewhere.errors import UsageError, check_choice


@dataclass(frozen=True)
class Policy:
    """No count under `min_cell` is told from another. With `rounds_totals`, no number of patients is exact."""

    name: str | None
    title: str
    min_cell: int
    rounds_totals: bool = False

    @property
    def is_exact(self) -> bool:
        return self.min_cell <= 1


POLICIES = {
    "cms": Policy("cms", "CMS cell size suppression policy", 11),
    "all-of-us": Policy("all-of-us", "All of Us data and statistics dissemination policy", 21),
    "opensafely": Policy("opensafely", "OpenSAFELY's rules for statistical disclosure control", 8, rounds_totals=True),
    "acro": Policy("acro", "ACRO's default checks", 10),
}
DEFAULT_POLICY = POLICIES["cms"]


def check_min_cell(min_cell: int) -> None:
    if not isinstance(min_cell, int | np.integer) or min_cell < 0 or min_cell == 2:
        raise UsageError(
            f"min_cell is {min_cell!r}. Give a whole number, 3 or more (at 2, a hidden count could only be 1), or 0 to "
            "hide nothing."
        )


def policy_of(name: str | None, min_cell: int | None) -> Policy:
    """What a site's two options ask for. A `min_cell` can make a named policy stricter, and never weaker."""
    if min_cell is not None:
        check_min_cell(min_cell)
    if name is None:
        is_default = min_cell in (None, DEFAULT_POLICY.min_cell)
        return DEFAULT_POLICY if is_default else Policy(None, "The site's own threshold", int(min_cell or 0))
    spelled = {known.replace("-", ""): known for known in POLICIES}
    name = spelled.get("".join(filter(str.isalnum, str(name).lower())), name)
    check_choice("policy", name, tuple(POLICIES))
    policy = POLICIES[name]
    if min_cell is not None and min_cell < policy.min_cell:
        raise UsageError(
            f"The policy {name!r} needs a min_cell of at least {policy.min_cell}, and {min_cell} was given. "
            "Leave out one of the two."
        )
    return policy if min_cell is None else replace(policy, min_cell=int(min_cell))
