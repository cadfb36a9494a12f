"""Turns each row's cells into figures. A cell that can be read in two ways gives the figures of both."""

from collections.abc import Iterator
from dataclasses import dataclass

from elsewhere.published.labels import NUMERIC_HINTS, SHARE_HINTS
from elsewhere.published.reasons import GEOMETRIC_MEAN, ONE_NUMBER, THREE_NUMBERS, TWO_NUMBERS
from elsewhere.published.tables.cell_parsing import Number, ParsedCell
from elsewhere.published.tables.outline import LabelledCell
from elsewhere.summaries.printed import Figure, Measure

QUANTILES = {"q1": 0.25, "median": 0.5, "q3": 0.75}


@dataclass(frozen=True)
class Hints:
    """The statistics named by a cell's own label, and those named further off: its column, heading and the notes."""

    own: frozenset[str]
    around: tuple[frozenset[str], ...]
    noted: frozenset[str] = frozenset()

    @classmethod
    def of(cls, labelled: LabelledCell, *further: frozenset[str], noted: frozenset[str] = frozenset()) -> "Hints":
        inside = labelled.cell.hints if labelled.cell else frozenset()
        return cls(labelled.hints | inside, (labelled.column_hints, *further), noted)

    def nearest(self, kinds: frozenset[str]) -> frozenset[str]:
        """The nearest hints of those kinds, narrowed by the column's where they overlap."""
        found = next(
            (hints & kinds for hints in (self.own, *self.around, self.noted) if hints & kinds), frozenset[str]()
        )
        return found & self.around[0] or found

    @property
    def any(self) -> frozenset[str]:
        return self.nearest(NUMERIC_HINTS | SHARE_HINTS)


def numeric_figures(base: Figure, cell: ParsedCell, hints: Hints) -> list[Figure]:
    """The cell as a mean or a median with its spread. Empty if it cannot be one."""
    if cell.out_of or (cell.first and cell.first.bound) or ("count" in hints.own and not hints.own & NUMERIC_HINTS):
        return []
    if cell.first and cell.second and cell.second.percent and not cell.first.percent and not cell.plus_minus:
        return []
    said = hints.nearest(NUMERIC_HINTS)
    if "geometric" in said and "median" not in hints.own:
        return [base._replace(measure="mean", unused=GEOMETRIC_MEAN)]
    base = base._replace(people=cell.people or base.people)
    if cell.pair:
        return list(_with_pair(base, cell.first, cell.pair, said, own=bool(hints.own & NUMERIC_HINTS)))
    if cell.first and cell.second:
        return list(_with_spread(base, cell.first, cell.second, said, hints.own, cell.plus_minus))
    return list(_alone(base, cell.first, hints)) if cell.first else []


def _figure(base: Figure, measure: Measure, number: Number, at: float | None = None) -> Figure:
    if number.bound:
        return base._replace(measure=measure, at=at, unused=f"{base.text!r} gives only a bound")
    return base._replace(measure=measure, low=number.low, high=number.high, at=at)


def _contradiction(base: Figure, measure: Measure, reason: str) -> Figure:
    return base._replace(measure=measure, unused=reason, contradicts=True)


def _alone(base: Figure, number: Number, hints: Hints) -> Iterator[Figure]:
    said = hints.any
    named = [name for name in QUANTILES if name in said]
    if "mean" in said and named:
        yield base._replace(measure="mean", unused=f"it is unclear whether {base.text!r} is a mean or a median")
    elif "mean" in said:
        yield _figure(base._replace(assumed=ONE_NUMBER if said == hints.noted else None), "mean", number)
    elif named:
        yield _figure(base, "quantile", number, QUANTILES[named[0]])
    elif "sd" in said:
        yield _sd(base, number)
    elif not said & (NUMERIC_HINTS | {"count"}):
        yield _figure(base._replace(assumed=ONE_NUMBER), "mean", number)


def _sd(base: Figure, number: Number) -> Figure:
    if number.value < 0:
        return _contradiction(base, "sd", f"the SD in {base.text!r} is impossible, as it is below zero")
    return _figure(base, "sd", number._replace(low=max(number.low, 0.0)))


def _with_spread(
    base: Figure, first: Number, second: Number, said: frozenset[str], own: frozenset[str], plus_minus: bool
) -> Iterator[Figure]:
    if "mean" not in said and "median" not in own and plus_minus:
        said &= {"sd", "se"}
    if said >= {"mean", "median"} and not said & {"sd", "se"} and not plus_minus:
        yield base._replace(measure="mean", unused=f"it is unclear which number of {base.text!r} is the mean")
    elif "mean" not in said and ("median" in said or "iqr" in own):
        yield _figure(base, "quantile", first, 0.5)
    else:
        assumed = None if said or plus_minus else TWO_NUMBERS
        yield _figure(base._replace(assumed=assumed), "mean", first)
        if "sd" in said or not said & {"se", "ci", "iqr", "range"}:
            yield _sd(base, second)


def _with_pair(
    base: Figure, first: Number | None, pair: tuple[Number, Number], said: frozenset[str], *, own: bool
) -> Iterator[Figure]:
    low, high = pair
    is_mean = "mean" in said and "median" not in said and (own or bool(said & {"ci", "range", "iqr"}))
    if low.low > high.high or (first and not is_mean and not low.low <= first.value <= high.high):
        yield _contradiction(base, "quantile", f"the numbers in {base.text!r} are out of order")
        return
    unsure = not is_mean and first is not None and ("iqr" in said) == bool(said & {"range", "ci"})
    if unsure:
        base = base._replace(assumed=THREE_NUMBERS)
    if first:
        yield _figure(base, "mean", first) if is_mean else _figure(base, "quantile", first, 0.5)
    if unsure or "iqr" in said:
        yield _figure(base, "quantile", low, 0.25)
        yield _figure(base, "quantile", high, 0.75)


def extremes(cell: ParsedCell, hints: Hints) -> dict[str, Number]:
    """The minimum and maximum that a cell gives. They fix no mean, but they limit the SD."""
    said = hints.nearest(NUMERIC_HINTS)
    if cell.pair and "range" in said and "iqr" not in said:
        return {"min": cell.pair[0], "max": cell.pair[1]}
    return {name: cell.first for name in ("min", "max") if said == {name} and cell.first}


def checked(figures: list[Figure], ends: dict[str, Number]) -> list[Figure]:
    """One group's figures of one row, with an SD marked where the others make it impossible."""
    usable = {(f.measure, f.at): f.ends for f in figures if f.ends}
    mean, sd, median = usable.get(("mean", None)), usable.get(("sd", None)), usable.get(("quantile", 0.5))
    reason = None
    if mean and sd and median and max(mean[0] - median[1], median[0] - mean[1]) > sd[1]:
        reason = "a mean cannot lie more than one SD from the median"
    elif mean and sd and len(ends) == 2:
        # Bhatia and Davis's bound on a variance, doubled for the n - 1 of a sample of two.
        bound = (ends["max"].high - mean[0]) * (mean[1] - ends["min"].low)
        reason = "it is too large for the printed range" if sd[0] ** 2 > 2 * bound else None
    if reason is None:
        return figures
    said = "the SD in {!r} is impossible: " + reason
    return [_contradiction(f, "sd", said.format(f.text)) if f.measure == "sd" else f for f in figures]
