"""Numbers as float64. One stored in single or half precision stands for the decimal that it prints as.

A plain cast turns a float32 0.7 into 0.699999988, which falls short of a cut at 0.7. The shortest decimal that rounds
to a value lies nearer to it than to its neighbours, so distinct values stay distinct and in order.
"""

from functools import cache

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from elsewhere.arrays import Floats

RUN = 1 << 14  # Values widened at a time, which keeps the temporary arrays in the cache.
EXACT_PLACES = 22  # Larger powers of ten are not exact in float64.
EXACT_WHOLE = 2**24  # Up to here, float32 holds every whole number.


def widen(numbers: ArrayLike) -> Floats:
    """`numbers` as float64, in the same shape. A float64 array is returned as it is."""
    if isinstance(numbers, list | tuple) and {np.float16, np.float32} & set(map(type, numbers)):
        numbers = [float(str(one)) if isinstance(one, np.float16 | np.float32) else one for one in numbers]
    values = np.asarray(numbers)
    if values.dtype.kind != "f" or values.itemsize > 4:
        return np.asarray(numbers, dtype=np.float64)
    if values.itemsize == 2:
        return np.asarray(_halves()[values.astype(np.float16, copy=False).view(np.uint16)])
    singles, wide = values.astype(np.float32, copy=False).ravel(), np.empty(values.size)
    with np.errstate(invalid="ignore"):
        for start in range(0, values.size, RUN):
            wide[start : start + RUN] = _shortest(singles[start : start + RUN])
    return wide.reshape(values.shape)


@cache
def _halves() -> Floats:
    """The decimal of every float16, by its bits."""
    return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(str).astype(np.float64)


@cache
def _scales() -> Floats:
    """For the sign and exponent bits of a float32, the largest power of ten whose reciprocal exceeds its spacing.

    It is NaN where the arithmetic would not be exact.
    """
    places = np.ceil((150 - np.arange(256)) * np.log10(2)) - 1
    scales = np.array([float(10 ** int(count)) if 0 <= count < EXACT_PLACES else np.nan for count in places])
    scales[[0, -1]] = 1  # Zero and infinity.
    return np.tile(scales, 2)


def _shortest(singles: NDArray[np.float32]) -> Floats:
    """At most one multiple of 1 / scale rounds to a value. If none does, the nearest with one more digit serves."""
    exact = singles.astype(np.float64)
    if (np.rint(singles) == singles).all() and np.abs(singles).max() <= EXACT_WHOLE:
        return exact
    scale = _scales().take(singles.view(np.uint32) >> 23)
    decimals = np.rint(exact * scale) / scale
    longer = np.flatnonzero((decimals.astype(np.float32) != singles) & ~np.isnan(singles))
    scale = 10 * scale.take(longer)
    decimals[longer] = finer = np.rint(exact.take(longer) * scale) / scale
    if (rest := longer[finer.astype(np.float32) != singles.take(longer)]).size:
        decimals[rest] = pl.Series(singles[rest]).cast(pl.String).cast(pl.Float64).to_numpy()
    return decimals
