"""What may leave a site. A summary is worked out from the releases alone, so it cannot hold more than they do."""

from dataclasses import dataclass

import numpy as np

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.errors import UsageError
from elsewhere.summaries.plan import Plan

DEFAULT_MIN_CELL = 10
RISK_DECIMALS = 2  # Of the sum of a term that `is_rounded`, such as a risk.
RISK_ROUNDING = 0.5 * 10.0**-RISK_DECIMALS


@dataclass(frozen=True)
class Release:
    """One group of people. Each cell's count lies in [low, high]; `sums` follows `Plan.means`, NaN where withheld.

    With survey weights, `total`, the cells and the sums are weighted. Without them, `total` equals `people`.
    """

    people: int
    total: float
    low: Floats
    high: Floats
    sums: Floats
    rounding: float = 0.0  # How far a rounded sum may be from the true one.

    def __add__(self, other: "Release") -> "Release":
        cells = self.low + other.low, self.high + other.high
        return Release(
            self.people + other.people,
            self.total + other.total,
            *cells,
            self.sums + other.sums,
            self.rounding + other.rounding,
        )


def check_min_cell(min_cell: int) -> None:
    if not isinstance(min_cell, int | np.integer) or min_cell < 0 or min_cell == 2:
        raise UsageError(
            f"min_cell is {min_cell!r}. Give a whole number, 3 or more (at 2, a hidden count could only be 1), or 0 to "
            "hide nothing."
        )


def is_small(counts: Floats, min_cell: int) -> Bools:
    return (counts > 0) & (counts < min_cell)


def hide_cells(counts: Floats, family: Indices, people: int, min_cell: int) -> tuple[Floats, Floats]:
    """The range to release for each cell.

    A small count becomes 0 to `min_cell - 1`. So that it does not follow by subtraction, a larger cell of its family,
    the partner, is given only as what the others leave. Someone who knows this rule knows that each small cell holds
    at least 1 and each other at least `min_cell`, so the hidden cells need `min_cell - 1` people to spare beyond
    that. Large cells are taken in order until they have them: the last is the partner, and any before it become 0 to
    `2 * min_cell`. A family with too few to spare is withheld.
    """
    small, large = is_small(counts, min_cell), counts >= min_cell

    def over_family(values: Floats | Bools) -> Floats:
        return np.bincount(family, values)[family].astype(float)

    smalls, beyond = over_family(small), (counts - min_cell) * large
    running = np.cumsum(beyond)
    spare = over_family((counts - 1) * small) + running - (running - beyond)[np.searchsorted(family, family)]
    early = large & (smalls > 0) & (spare < min_cell - 1)
    able = np.flatnonzero(large & (smalls > 0) & ~early)
    partner = np.zeros(len(counts), dtype=bool)
    partner[able[np.unique(family[able], return_index=True)[1]]] = True
    pooled = over_family(counts * (small | early | partner))
    least = np.maximum(pooled - smalls * (min_cell - 1) - over_family(early) * 2 * min_cell, 0)
    withheld = (smalls > 0) & (over_family(partner) == 0)
    low = np.select([withheld | small | early, partner], [0, least], counts)
    high = np.select([withheld, small, early, partner], [people, min_cell - 1, 2 * min_cell, pooled], counts)
    return low, high


def release_counts(
    counts: Floats, weighted: Floats | None, family: Indices, people: int, total: float, min_cell: int
) -> tuple[Floats, Floats]:
    """`hide_cells`; or with weights, which no range of people can bound, families whole or not at all."""
    if weighted is None:
        return hide_cells(counts, family, people, min_cell)
    withheld = np.bincount(family, is_small(counts, min_cell))[family] > 0
    exact = np.where(counts == 0, 0, weighted)
    return np.where(withheld, 0, exact), np.where(withheld, total, exact)


def release(plan: Plan, tallies: Floats, weighted: Floats | None, min_cell: int) -> Release:
    """What may be said of a group with these tallies, and with these `weighted` ones if it has survey weights."""
    counts, cells = plan.counts @ tallies, len(plan.family)
    totals = tallies if weighted is None else weighted
    people, total = round(tallies[0]), float(totals[0])
    weighted_cells = None if weighted is None else (plan.counts @ weighted)[:cells]
    low, high = release_counts(counts[:cells], weighted_cells, plan.family, people, total, min_cell)
    small = is_small(counts, min_cell)
    sums = np.array([np.nan if small[list(mean.guards)].any() else totals[mean.tally] for mean in plan.means])
    if min_cell <= 1 or not people:
        return Release(people, total, low, high, sums)
    rounded, person = np.array([mean.term.is_rounded for mean in plan.means], dtype=bool), total / people
    sums[rounded] = np.round(sums[rounded] / person, RISK_DECIMALS) * person
    return Release(people, total, low, high, sums, RISK_ROUNDING * person)
