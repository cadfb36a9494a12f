"""Holds a measurement's printed figures against the internal column, for slips that the table alone cannot show."""

from math import sqrt

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.findings import Finding
from elsewhere.findings.published import KNOWN_UNIT_CHANGE, UNIT_CHANGE
from elsewhere.published.matching.moments import Sizes, TermFigures
from elsewhere.published.reasons import Reason

CONVERSIONS = {
    2.2046: "kg and lb", 2.54: "inches and cm", 7.5: "kPa and mmHg", 7: "weeks and days", 10: "a factor of 10",
    12: "years and months", 17.1: "bilirubin in mg/dL and µmol/L", 18: "glucose in mmol/L and mg/dL",
    24: "days and hours", 38.67: "cholesterol in mmol/L and mg/dL", 60: "hours and minutes",
    88.4: "creatinine in mg/dL and µmol/L", 100: "proportions and percentages, or m and cm",
    365.25: "years and days", 1000: "a factor of 1,000",
}  # fmt: skip


def check_unit(row: str, column: str, figures: TermFigures, values: Floats) -> Finding | None:
    """The figures stay in use: were the site really so different, dropping them would hide it."""
    low, middle, high = np.quantile(values, [constants.USUAL_CENTRE[0], 0.5, constants.USUAL_CENTRE[1]])
    centres = [
        (measure, (known.low + known.high) / 2)
        for (_, measure, at), known in figures.items()
        if measure == "mean" or (measure, at) == ("quantile", 0.5)
    ]
    if not centres or any(low <= centre <= high for _, centre in centres):
        return None
    measure, outside = centres[0]
    inside = float(values.mean() if measure == "mean" else middle)
    ratio = outside / inside if inside else 0
    factor = _conversion_factor(ratio)
    if factor is None and values.min() <= outside <= values.max():
        return None
    entry = UNIT_CHANGE if factor is None else KNOWN_UNIT_CHANGE
    return entry(
        statistic=row,
        internal=inside,
        external=outside,
        column=column,
        low=float(low),
        high=float(high),
        factor=factor,
        units=None if factor is None else CONVERSIONS[factor],
        operator="*" if ratio > 1 else "/",
    )


def _conversion_factor(ratio: float) -> float | None:
    """The known factor between two units that is near `ratio` or its reciprocal, if any is."""
    if ratio <= 0:
        return None
    size = max(ratio, 1 / ratio)
    factor = min(CONVERSIONS, key=lambda known: abs(np.log(size / known)))
    return factor if abs(np.log(size / factor)) < np.log(constants.CONVERSION_TOLERANCE) else None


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
            lower_quartile, upper_quartile, low, high = np.quantile(values, [0.25, 0.75, *constants.BEYOND_QUARTILES])
            if known.high < low and upper.low > high:
                return {"quartile"}, Reason.plain("its two outer numbers look like a range, not quartiles")
            if upper.high - known.low < constants.NARROW_SPREAD * (upper_quartile - lower_quartile):
                return {"quartile", "quantile"}, Reason.plain(
                    "its numbers look like a confidence interval, not quartiles"
                )
    return None
