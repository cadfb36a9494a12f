"""Signs that a site's column is not what the dictionary describes. Only the site's analyst can tell, so each sign is a
notice that stops nothing and stays at the site.

The checks are formulas on a few statistics of a column, taken after the mapping and without weights:

    rows, known          how many rows there are, and how many have a value
    low, median, high    a number's known values in order, at the places floor(share * (known - 1)) from 0, for each of
                         `USUAL_SHARES`; 0 for any other column
    first, stray         how many hold the first of `Expectation.levels`, and how many known values are none of them;
                         0 if it has no levels
    count, near          for each of `Expectation.codes`: how many values equal the `code`, and how many others are
                         less than `reach` from it. These are taken before any conversion, which would disguise a code.
                         `CODE_REACH` gives the `reach`, from the code and the mapping's conversion

`COLUMN_CHECKS` is worked out once for a column, `CODE_CHECKS` for each code and `UNIT_CHECKS` for each other unit, on
those statistics, `Expectation.figures` and the line's own figures. `NOTICES` words each test that comes out as 1.
"""

import math
from dataclasses import asdict, dataclass

from elsewhere.expressions import Expression, at_least, at_most, log, logit, number, ratio, sqrt, where
from elsewhere.formulas import Formulas
from elsewhere.summaries.dictionary import Description, converted

MISSING_CODES = (-999.0, -99.0, -9.0, -1.0, 0.0, 99.0, 999.0, 9999.0)
FEWEST_KNOWN = 20  # Judgement. Fewer values say nothing of a unit or a share.
UNIT_RATIO = 1.8  # Judgement. Under the 2.2 of pounds to kilograms, by the room that sound sites need.
TIME_RATIO = 4.0  # Theory. Weeks and months are the nearest units of time. Follow-up differs widely between sites.
SAME_UNIT_RATIO = 3.0  # Judgement. The most by which two sites' medians of a measurement differ.
MOSTLY_ZERO_RATIO = 3.0  # Judgement. A column that is mostly 0 has only its tail to go by, which varies more.
NEARLY_NONE = 0.02  # Judgement. A share this many times the evaluator's is as good as none.
MANY_EXPECTED = 20  # Judgement. So many patients do not go missing by chance.
REVERSAL_DISTANCE = 1.0  # Fitted. In log odds, how much nearer a share must be to the reverse of the evaluator's.
STRAY_SHARE = 0.05  # Judgement. The share by which unnamed levels may outgrow twice the evaluator's.
FEWEST_CODED = 3  # Judgement. One or two odd values are a typist's, and no code.

# In braces: the column's `expected`, the site's statistics to two digits, the line's `code` or `unit`, and a
# sentence that names the `strays`, if they may be named.
NOTICES = {
    "is_empty": "It is empty or nearly so, unlike the evaluator's. Check that it is the right column.",
    "is_on_other_scale": "Its values run from about {low} to {high}, and the evaluator has {expected}. Check the unit.",
    "is_constant": "Nearly everyone has the same value, and the evaluator has {expected}. Check that it was filled in.",
    "is_reversed": "Its shares are nearly the reverse of the evaluator's ({expected}). Check which value means which.",
    "has_stray_levels": "It holds values that the evaluator does not have.{strays} Expected: {expected}. Recode those "
    "that mean the same, and declare those that mean missing.",
    "is_code": "It holds {code}, apart from its other values. If that stands for missing, declare it.",
    "fits_unit": "It looks like {unit}, and the evaluator has {expected}. If it is, convert it.",
}


@dataclass(frozen=True)
class Expectation:
    """What the checks read of one column's description. Each of `units` has its `multiply`, `divide` and `add`."""

    figures: dict[str, float]
    levels: tuple[str, ...]
    codes: tuple[float, ...]
    units: dict[str, dict[str, float]]


def expectation_of(column: Description, *, is_time: bool = False) -> Expectation:
    shares = column.shares
    low, median, high = column.usual or (0.0, 0.0, 0.0)
    first = next(iter(shares.values()), None)
    figures = {
        "usual_low": low,
        "usual_median": median,
        "usual_high": high,
        "usual_known": 0.0 if column.missing is None else 1 - column.missing,
        "usual_first": first or 0.0,
        "usual_stray": column.other_levels,
        "level_count": len(shares) if first is not None else 0,
        "ratio_limit": TIME_RATIO if is_time else UNIT_RATIO,
    }
    codes = tuple(code for code in MISSING_CODES if column.usual and not shares and code not in column.common_codes)
    units = {unit: asdict(conversion) for unit, conversion in column.other_units.items()}
    return Expectation(figures, tuple(shares), codes, units)


def _column_checks() -> Formulas:
    checks = Formulas()
    rows, known, first, stray, low, high = map(number, ("rows", "known", "first", "stray", "low", "high"))
    usual_low, usual_median, usual_high = (number(f"usual_{name}") for name in _QUANTILES)
    usual_first, level_count = number("usual_first"), number("level_count")

    def is_nearly_none(count: Expression, expected: Expression) -> Expression:
        return (expected >= MANY_EXPECTED) & (count <= NEARLY_NONE * expected)

    checks.test("is_empty", is_nearly_none(known, rows * number("usual_known")))
    has_range = (known >= FEWEST_KNOWN) & (usual_high > usual_low) & level_count.equals(0)
    checks.test("is_on_other_scale", has_range & (high > low) & _is_on_other_scale(checks))

    own, usual = logit(ratio(first + 0.5, known + 1), 10), logit(usual_first, 10)
    standard_error = sqrt(1 / (first + 0.5) + 1 / (known - first + 0.5))
    nearer_to_reverse = abs(own - usual) - abs(own + usual) - 2 * standard_error
    is_reversed = checks.test(
        "is_reversed", level_count.equals(2) & stray.equals(0) & (nearer_to_reverse > REVERSAL_DISTANCE)
    )

    lacks_either = is_nearly_none(first, known * usual_first) | is_nearly_none(known - first, known * (1 - usual_first))
    is_flat = has_range & (usual_low < usual_median) & (usual_median < usual_high) & (high <= low)
    checks.test("is_constant", is_flat | ((level_count > 1) & stray.equals(0) & lacks_either & ~is_reversed))

    usual_stray = number("usual_stray")
    checks.test("has_stray_levels", stray > where(usual_stray > 0, 2 * usual_stray + STRAY_SHARE, 0) * known)
    return checks


def _is_on_other_scale(checks: Formulas) -> Expression:
    low, median, high = map(number, _QUANTILES)
    usual_low, usual_median, usual_high = (number(f"usual_{name}") for name in _QUANTILES)
    limit = checks.let("limit", number("ratio_limit") * where(usual_median.equals(0), MOSTLY_ZERO_RATIO, 1))

    def is_smaller(own: Expression, usual: Expression) -> Expression:
        return (limit * own <= usual) | usual.equals(0)

    are_apart = (low > usual_high) | (high < usual_low)
    all_larger = (low >= limit * usual_low) & (median >= limit * usual_median) & (high > limit * usual_high)
    all_smaller = is_smaller(low, usual_low) & is_smaller(median, usual_median) & (limit * high < usual_high)
    # Where the usual range is narrow, one end shows that some of the values are in another unit.
    one_end_is_far = (usual_high < limit * usual_low) & ((limit * low < usual_low) | (high > limit * usual_high))
    # Values of both signs have no ratio, but the widths of their ranges do.
    widths_differ = _log_distance(high - low, usual_high - usual_low) > 2 * log(limit)
    is_rescaled = ((usual_low >= 0) & (all_larger | all_smaller)) | ((usual_low < 0) & widths_differ)
    return are_apart | one_end_is_far | is_rescaled


def _log_distance(one: Expression, other: Expression) -> Expression:
    return abs(log(at_least(one, 1e-9) / at_least(other, 1e-9)))


def _code_reach() -> Formulas:
    """A code is told by the gap between it and the usual range, in the site's own unit. Inside that range there is no
    gap, and the `reach` is 0 or less. Values above 0 do not count against -1."""
    formulas = Formulas()
    code, multiply, divide, add = map(number, ("code", "multiply", "divide", "add"))
    in_usual_unit = formulas.let("converted_code", converted(code, multiply, divide, add))
    distance = at_least(number("usual_low") - in_usual_unit, in_usual_unit - number("usual_high"))
    gap = formulas.let("gap", distance * abs(divide / multiply))
    formulas.let("reach", where(code.equals(0), gap / 2, at_most(gap / 2, abs(code))))
    return formulas


def _code_checks() -> Formulas:
    checks = Formulas()
    checks.test("is_code", (number("reach") > 0) & (number("count") >= FEWEST_CODED + 2 * number("near")))
    return checks


def _unit_checks() -> Formulas:
    """A unit fits if the median is far from the evaluator's, and near it once it is converted."""
    checks = Formulas()
    median, usual_median = number("median"), number("usual_median")
    in_usual_unit = converted(median, *map(number, ("multiply", "divide", "add")))
    before = checks.let("misfit_before", _log_distance(median, usual_median))
    after = checks.let("misfit_after", _log_distance(in_usual_unit, usual_median))
    is_compared = (number("known") >= FEWEST_KNOWN) & (median > 0) & (usual_median > 0)
    is_near = (after < before / 3) & (after < math.log(SAME_UNIT_RATIO))
    checks.test("fits_unit", is_compared & (before > log(number("ratio_limit"))) & is_near)
    return checks


_QUANTILES = ("low", "median", "high")
COLUMN_CHECKS, CODE_REACH, CODE_CHECKS, UNIT_CHECKS = _column_checks(), _code_reach(), _code_checks(), _unit_checks()
