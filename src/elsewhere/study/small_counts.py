"""Which counts of a table to hide, so that the others can be printed exactly."""

import numpy as np

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.summaries.disclosure import is_small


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
