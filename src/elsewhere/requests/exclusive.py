"""Finds the yes/no columns that are levels of one variable, such as `killip_ii`, `killip_iii` and `killip_iv`.

They matter twice: a hidden level would follow from the others by subtraction, and the level that has no column is a
kind of patient too.
"""

import re
from collections.abc import Mapping

import numpy as np

from elsewhere import constants
from elsewhere.weighting.columns import Columns

MOST_FLAGS = 300  # The commonest ones are searched.
SCREEN_ROWS = 4096


def _stem(name: str) -> str:
    """What the levels of one variable share: the first word, or the analysis in an OHDSI covariate id."""
    return name[-3:] if name.isdigit() else re.split(r"[\W_]|(?<=\D)(?=\d)", name.casefold(), maxsplit=1)[0]


def exclusive_sets(
    flags: Columns, positions: Mapping[str, int], some_rows: Columns | None = None
) -> list[tuple[str, ...]]:
    """Sets of the named columns of `flags` of which no row has two, beyond what chance would explain.

    `some_rows` of `flags` that are at hand can save taking any.
    """
    size = flags.height
    counts = flags.sums(np.ones(size))
    names = {at: name for name, at in positions.items()}
    common = sorted((at for at in names if counts[at]), key=lambda at: (-counts[at], names[at]))[:MOST_FLAGS]
    if len(common) < 2:
        return []
    stems, counts = np.array([_stem(names[at]) for at in common]), counts[common]
    expected, same_stem = np.outer(counts, counts) / size, stems[:, None] == stems
    # A shared stem is evidence too, so it takes fewer rows to be convincing.
    convincing = expected >= np.where(same_stem, constants.EXPECTED_TOGETHER / 2, constants.EXPECTED_TOGETHER)
    apart, done = ~np.eye(len(common), dtype=bool), 0
    if some_rows is not None:
        part = some_rows.rows(slice(4 * SCREEN_ROWS)).select(np.array(common))
        apart &= part.gram(np.ones(part.height)) == 0
    while done < size and (seeds := (apart & convincing).any(axis=1)).any():
        # Nearly all flags meet in the first rows, and are then looked at no further.
        suspects, rows = np.flatnonzero(seeds | apart[seeds].any(axis=0)), slice(done, done := 8 * done + SCREEN_ROWS)
        part = flags.rows(rows).select(np.array(common)[suspects])
        apart[np.ix_(suspects, suspects)] &= part.gram(np.ones(part.height)) == 0
    found, free = [], np.ones(len(common), dtype=bool)
    for seed in np.flatnonzero((apart & convincing).any(axis=1)):
        members = [seed]
        for other in np.flatnonzero(apart[seed] & free) if free[seed] else ():
            joins = len(members) > 1 and expected[members, other].sum() >= (
                1 if same_stem[seed, other] else constants.EXPECTED_TOGETHER
            )
            if apart[members, other].all() and (joins or convincing[seed, other]):
                members.append(other)
        if len(members) > 1:
            free[members] = False
            found.append(tuple(sorted(names[common[at]] for at in members)))
    return found
