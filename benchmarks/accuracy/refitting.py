"""Other values for the constants, and a search for better ones that is judged on studies which it has not seen."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import polars as pl

import elsewhere as ew
from benchmarks.accuracy.scoring import DIFFERENCE, Trial, score
from benchmarks.accuracy.tables import ERROR, STANDARD_ERROR
from elsewhere import constants
from elsewhere.errors import check_choice

Values = Mapping[str, float]
STEP, MOST_STEPS = 2.0, 3
LEAST_GAIN = 0.01  # A smaller share of the loss is no reason to move a constant.
TAIL = 0.025  # Of a 95% interval.


def origins() -> dict[str, str]:
    """The tag of each constant, such as "Fitted", from the comment beside it or above it."""
    text = Path(constants.__file__).read_text(encoding="utf-8")
    above = re.findall(r"(?m)^# (\w+)[.:].*\n([A-Z_]+) = ", text)
    return {name: tag for tag, name in above} | dict(re.findall(r"(?m)^([A-Z_]+) = .*?  # (\w+)", text))


def fitted_constants(names: Iterable[str]) -> list[str]:
    """Those named, or all of them for "all"."""
    fitted, names = [name for name, tag in origins().items() if tag == "Fitted"], list(dict.fromkeys(names))
    for name in names:
        check_choice("fitted constant", name, ["all", *fitted])
    return fitted if "all" in names else names


def parse_values(assignments: Iterable[str]) -> dict[str, float]:
    """From texts such as "SOFTNESS=0.5"."""
    numbers, values = {name: value for name, value in vars(constants).items() if isinstance(value, int | float)}, {}
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        check_choice("constant", name, numbers)
        kind = type(numbers[name])
        try:
            values[name] = kind(text)
        except ValueError:
            values[name] = np.nan
        if not 0 <= values[name] < np.inf:
            wanted = "whole number" if kind is int else "number"
            raise ew.UsageError(f"{name} takes a {wanted} from 0, as in --set {name}={numbers[name]}.")
    return values


@contextmanager
def constants_set(values: Values) -> Iterator[None]:
    before = {name: getattr(constants, name) for name in values}
    vars(constants).update(values)
    try:
        yield
    finally:
        vars(constants).update(before)


def loss(scores: pl.DataFrame) -> float:
    """A proper score of the estimate and its sample interval together, in standard errors of a real validation.

    It charges for the error, for the interval's width, and for how far the truth lies outside it. Without an interval
    it is the absolute error. Arms differ tenfold in size of error, so their geometric mean lets each count alike.
    """
    point, truth = pl.coalesce("estimate", "internal"), pl.col("truth")
    lower, upper = (pl.coalesce(f"sample_{end}", point) for end in ("lower", "upper"))
    outside = pl.max_horizontal(lower - truth, truth - upper, 0)
    each = (ERROR / 2 + TAIL * (upper - lower) + outside) / 1.5 / STANDARD_ERROR
    return geometric_mean(scores.remove(metric=DIFFERENCE).group_by("arm").agg(loss=each.mean())["loss"])


def stepped(value: float, steps: int) -> float:
    """Doubled or halved so many times. For a value under 1 the odds are, so that a share stays a share."""
    factor = STEP**steps
    return float(f"{value * factor if value >= 1 else value * factor / (1 - value + value * factor):.3g}")


def search(loss_of: Callable[[Values], float], start: Values) -> dict[str, float]:
    """Each constant in turn is stepped up, or else down, for as long as the loss falls clearly."""
    best = dict(start)
    for name, value in start.items():
        for direction in (1, -1):
            for steps in range(1, MOST_STEPS + 1):
                tried = best | {name: stepped(value, direction * steps)}
                if loss_of(tried) >= (1 - LEAST_GAIN) * loss_of(best):
                    break
                best = tried
            if best[name] != value:
                break
    return best


@dataclass(frozen=True)
class Refit:
    """`values` are fitted to all the studies. In `held_out` and `scores`, each study has those fitted to the others."""

    values: Values
    held_out: pl.DataFrame
    scores: pl.DataFrame


def refit(trials: Sequence[Trial], names: Sequence[str]) -> Refit:
    """No fitted constant acts on a request or a summary, so only the estimates are made again."""
    studies = list(dict.fromkeys(trial.study.name for trial in trials))
    if len(studies) < 2:
        raise ew.UsageError("A refit leaves out one study at a time, so it needs two studies or more.")
    start, losses = {name: getattr(constants, name) for name in names}, {}

    def scores_of(values: Values, study: str) -> pl.DataFrame:
        with constants_set(values):
            return pl.concat(score(trial) for trial in trials if trial.study.name == study)

    def loss_of(values: Values, study: str) -> float:
        if (key := (study, *values.values())) not in losses:
            losses[key] = loss(scores_of(values, study))
        return losses[key]

    def fit(seen: Sequence[str]) -> dict[str, float]:
        return search(lambda values: geometric_mean(loss_of(values, study) for study in seen), start)

    lines, scores = [], []
    for study in studies:
        values = fit([other for other in studies if other != study])
        changed = " ".join(f"{name}={value:g}" for name, value in values.items() if value != start[name])
        lines.append((study, loss_of(start, study), loss_of(values, study), changed))
        scores.append(scores_of(values, study))
    held_out = pl.DataFrame(lines, ["left_out", "loss_now", "loss_refitted", "changed"], orient="row")
    return Refit(fit(studies), held_out, pl.concat(scores))
