"""Which subgroups may be counted together, so that no small count follows from the differences between them."""

from collections.abc import Sequence

import numpy as np

from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.summaries.disclosure import is_small


class Subgroups:
    """The groups are all the rows, and then the `subgroups`. Only the rows that are `patients` count.

    A division is a run of groups that share no row, such as the levels of one column. Those of its groups that are not
    counted, with any rows that are in none, make its rest, which follows by subtraction. No counted group, and no
    rest, may differ by a few patients from a union of those of another division. All rows are such a division, so no
    group is small itself.
    """

    def __init__(self, subgroups: Sequence[Indices], patients: Bools, min_cell: int) -> None:
        self._patients, self._min_cell = patients, min_cell
        # For each division, the numbers of its groups, and each row's place among them, or -1.
        self._groups, self._places = [[0]], [np.zeros(len(patients), dtype=np.intp)]
        for number, rows in enumerate(subgroups, 1):
            if (self._places[-1][rows] >= 0).any():
                self._groups.append([])
                self._places.append(np.full(len(patients), -1))
            self._places[-1][rows] = len(self._groups[-1])
            self._groups[-1].append(number)

    def counted(self, cells: Indices, among: Bools | None = None) -> Bools:
        """For each group, whether its counts in the `cells` may be given. `cells` numbers each row's, as 1 for a case.

        Only the groups that `among` marks are considered.
        """
        counted = np.ones(sum(map(len, self._groups)), dtype=bool) if among is None else among.copy()
        cells = cells[self._patients]
        if is_small(np.bincount(cells).astype(float), self._min_cell).any():
            return np.zeros_like(counted)
        earlier = [np.zeros(len(cells), dtype=np.intp)]
        for groups, places in zip(self._groups[1:], self._places[1:], strict=True):
            place = places[self._patients] % (len(groups) + 1)  # The rows in no group come last.
            tables = [_cross_table(cells, place, other, len(groups) + 1) for other in earlier]
            kept = np.append(counted[groups], False)
            while kept.any() and (unsafe := self._to_withhold(tables, kept)).any():
                kept &= ~unsafe
            counted[groups] = kept[:-1]
            earlier.append(np.where(kept[place], place, len(groups)))
        return counted

    def _to_withhold(self, tables: Sequence[Floats], kept: Bools) -> Bools:
        """Of the `kept` groups of a division, the next to add to its rest; none if it is safe.

        Each table has shape (cells, this division's groups, an earlier division's groups).
        """
        sizes, is_rest_unsafe = tables[0][:, :, 0], False
        for table in tables:
            table = np.concatenate([table[:, kept], table[:, ~kept].sum(axis=1, keepdims=True)], axis=1)
            unsafe = np.asarray(self._nearly_union(table).any(axis=(0, 2)))
            unsafe |= self._nearly_union(table.transpose(0, 2, 1)).any(axis=(0, 1))
            if unsafe[:-1].any():
                return np.isin(np.arange(len(kept)), np.flatnonzero(kept)[unsafe[:-1]])
            is_rest_unsafe |= unsafe[-1]
        # A rest of 12 that is known to hold a small group and a large one holds 1 and 11.
        rest = sizes[:, ~kept]
        is_narrow = is_small(rest, self._min_cell).any(axis=1) & (rest.sum(axis=1) < 2 * self._min_cell)
        smallest = np.argmin(np.where(kept, sizes.sum(axis=0), np.inf))
        return np.isin(np.arange(len(kept)), [smallest] if is_rest_unsafe or is_narrow.any() else [])

    def _nearly_union(self, table: Floats) -> Bools:
        """Marks where a group, on the middle axis, differs by a few patients from the nearest union of the others."""
        apart = np.minimum(table, table.sum(axis=1, keepdims=True) - table)
        return np.asarray((apart > 0) & is_small(apart.sum(axis=2, keepdims=True), self._min_cell))


def _cross_table(cells: Indices, first: Indices, second: Indices, groups: int) -> Floats:
    """The rows counted by cell, by their place among the first division's `groups`, and by that in the second."""
    shape = cells.max() + 1, groups, second.max() + 1
    counts = np.bincount(np.ravel_multi_index((cells, first, second), shape), minlength=np.prod(shape))
    return counts.reshape(shape).astype(float)
