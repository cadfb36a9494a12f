"""Holds a measurement's printed figures against the internal column, for slips that the table alone cannot show."""

from math import log, sqrt

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.findings import Finding
from elsewhere.findings.published import KNOWN_UNIT_CHANGE, UNIT_CHANGE
from elsewhere.published.labels import without_unit, words
from elsewhere.published.matching.binding import Binding
from elsewhere.published.matching.moments import Sizes, TermFigures
from elsewhere.published.reasons import Reason
from elsewhere.published.vocabulary import measurement_in
from elsewhere.summaries.terms import Value

# For a measurement that the vocabulary does not know.
COMMON_FACTORS = {
    7: "weeks and days", 10: "a factor of 10", 12: "years and months", 24: "days and hours", 60: "hours and minutes",
    100: "proportions and percentages", 365.25: "years and days", 1000: "a factor of 1,000",
}  # fmt: skip


def check_unit(row: str, column: str, figures: TermFigures, values: Floats) -> Finding | None:
    """The figures stay in use: were the site really so different, dropping them would hide it."""
    low, middle, high = np.quantile(values, [constants.USUAL_CENTRE[0], 0.5, constants.USUAL_CENTRE[1]])
    centres = [
        (measure, (known.low + known.high) / 2)
        for (_, measure, at), known in figures.items()
        if measure == "mean" or (measure, at) == ("quantile", 0.5)
    ]
    if not centres:
        return None
    measure, outside = centres[0]
    inside = float(values.mean() if measure == "mean" else middle)
    measurement = measurement_in(without_unit(words(column))[0])
    same_unit = measurement.apparent_unit(inside) == measurement.apparent_unit(outside)
    if same_unit and any(low <= centre <= high for _, centre in centres):
        return None
    units, mapped = likely_conversion(column, inside, outside) or (None, None)
    if units is None and values.min() <= outside <= values.max():
        return None
    entry = UNIT_CHANGE if units is None else KNOWN_UNIT_CHANGE
    return entry(
        statistic=row,
        internal=inside,
        external=outside,
        column=column,
        low=float(low),
        high=float(high),
        units=units,
        mapped=mapped,
    )


def likely_conversion(column: str, inside: float, outside: float) -> tuple[str, str] | None:
    """The two units that would explain a column's centre and the site's, and the mapping that converts them."""
    if min(inside, outside) <= 0:
        return None
    measurement = measurement_in(without_unit(words(column))[0])
    options = {
        (c.factor, c.shift): f"{c.target} at the site and {c.source} here" for c in measurement.usual_conversions()
    }
    options = options or {(f**power, 0.0): units for f, units in COMMON_FACTORS.items() for power in (1, -1)}
    misses = {(f, shift): abs(log(outside / (f * inside + shift))) for f, shift in options if f * inside + shift > 0}
    best = min(misses, key=misses.__getitem__)
    # A measurement's own units lie far apart, and so leave room for a real difference between the sites as well.
    room = abs(log(outside / inside)) / 2 if measurement.units else log(constants.CONVERSION_TOLERANCE)
    return (options[best], str(Binding(Value(column), *best))) if misses[best] < room else None


def doubtful_spreads(
    figures: TermFigures, values: Floats, sizes: Sizes, *, unlabelled: bool
) -> tuple[set[str], Reason] | None:
    """The measures to leave out, and why. The largest group decides, as a small one can be odd by chance."""
    spread, width = float(values.std()), float(np.ptp(values))
    largest = max((among for among, _, _ in figures), key=lambda among: sizes[among] or 0, default=None)
    for (among, measure, at), known in figures.items():
        if among != largest:
            continue
        people = known.people or sizes[among]
        if measure == "sd" and known.low > width:
            text = f"its SD of {known.low:.3g} is impossible for values that span {width:.3g} internally"
            return {"sd"}, Reason(text, "its SD is impossible for the range of the internal values")
        if (
            measure == "sd"
            and people
            and known.high < constants.NARROW_SPREAD * spread < known.high * sqrt(people) / 2 < spread
        ):
            text = f"its SD of {known.high:.3g} looks like a standard error, beside {spread:.3g} internally"
            return {"sd"}, Reason(text, "its SD looks like a standard error")
        if unlabelled and at == 0.25 and (upper := figures.get((among, measure, 0.75))):
            lower_quartile, upper_quartile = np.quantile(values, [0.25, 0.75])
            if np.mean((values < known.low) | (values > upper.high)) < constants.BEYOND_A_RANGE:
                return {"quartile"}, Reason.plain("its two outer numbers look like a range, not quartiles")
            if upper.high - known.low < constants.NARROW_SPREAD * (upper_quartile - lower_quartile):
                return {"quartile", "quantile"}, Reason.plain(
                    "its numbers look like a confidence interval, not quartiles"
                )
    return None
