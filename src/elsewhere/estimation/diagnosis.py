"""Checks after weighting: every statistic's balance is verified, and the weights must not have collapsed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.estimation.fitting import Fit, Posed, Solved
from elsewhere.estimation.overlap import WHO
from elsewhere.estimation.problems import ranges
from elsewhere.findings import Finding
from elsewhere.outcomes import CLASSES, Among
from elsewhere.summaries.summary import Statistic
from elsewhere.weighting.covariance import effective_size

COLLAPSED_ROWS, COLLAPSED_SHARE = 20.0, 0.25  # Fewer effective rows than both this and this share of the start.
THIN_ROWS = 50.0
NOTABLE_DIFFERENCE = 0.25  # Standardised. A common line in the matching literature (Stuart, 2010).


@dataclass(frozen=True)
class Balance:
    """Each statistic's internal mean before and after weighting, and its internal standard deviation."""

    statistics: tuple[Statistic, ...]
    before: Floats
    after: Floats
    spread: Floats

    def differences(self, means: Floats) -> Floats:
        """How far `means` lie from the site's ranges, in standard deviations; NaN for a constant term."""
        gaps = means - np.clip(means, *ranges(self.statistics))
        return np.divide(gaps, self.spread, out=np.where(gaps == 0, 0, np.nan), where=self.spread > 0)


@dataclass(frozen=True)
class ClassWeights:
    """How one class's weight is spread. `largest` is one row's share of it, and `divergence` is from the base."""

    among: Among
    rows: int
    effective_before: float
    effective: float
    largest: float
    divergence: float
    borrowed: float


def balance_of(posed: Posed, fit: Fit | None) -> Balance:
    """Worked out afresh from the weights, whatever the solver said."""
    space, statistics = posed.space, posed.target.statistics
    places = np.array([space.position[statistic.term] for statistic in statistics], dtype=np.intp)
    amongs = np.array([statistic.among for statistic in statistics], dtype=str)
    before, after, spread = np.full((3, len(statistics)), np.nan)
    weights = None if fit is None else fit.by_row(fit.weights)
    for among in {statistic.among for statistic in statistics}:
        at, group = amongs == among, space.group(among)
        before[at] = group.mean[places[at]]
        spread[at] = np.where(group.spread > 0, group.spread, space.group("all").spread)[places[at]]
        if weights is not None:
            values, mass = space.values, weights.sum(axis=0) if among == "all" else weights[int(among == "cases")]
            if among == "cases" and among not in posed.shares:
                values, mass = space.case_values, mass[space.case_rows]
            defined = mass.sum() - values.undefined.sums(mass)
            after[at] = (values.values.sums(mass) / np.where(defined > 0, defined, np.nan))[places[at]]
    return Balance(statistics, before, after, spread)


def class_weights(fit: Fit) -> list[ClassWeights]:
    return [found for part in fit.parts for found in _class_weights(fit, part)]


def _class_weights(fit: Fit, part: Solved) -> Iterator[ClassWeights]:
    layout = part.problem.layout
    for among in CLASSES if layout.among == "all" else (layout.among,):
        at = layout.outcome == (among == "cases") if layout.among == "all" else slice(None)
        weights, base = part.tilt.weights[at], part.footing.start.weights[at]
        if (total := weights.sum()) > 0:
            ratio = np.divide(weights, base, out=np.ones(len(base)), where=weights > 0)
            divergence = max(float(weights @ np.log(ratio) / total + np.log(base.sum() / total)), 0.0)
            sizes = effective_size(base), effective_size(weights)
            rows, borrowed = fit.posed.space.group(among).count, fit.posed.shares.get(among, 0.0)
            yield ClassWeights(among, rows, *sizes, float(weights.max() / total), divergence, borrowed)


def check_weights(classes: list[ClassWeights], balance: Balance) -> Iterator[Finding]:
    def furthest(among: Among, means: Floats) -> tuple[int, float]:
        gaps = np.nan_to_num(np.abs(balance.differences(means)))
        gaps *= [statistic.among in (among, "all") for statistic in balance.statistics]
        return int(np.argmax(gaps)), float(gaps.max())

    def about(at: int, means: Floats) -> tuple[str, float, float]:
        statistic = balance.statistics[at]
        return statistic.name, float(means[at]), (statistic.low + statistic.high) / 2

    for found in classes if balance.statistics else ():
        who, (at, gap) = WHO[found.among], furthest(found.among, balance.before)
        if found.effective < min(COLLAPSED_ROWS, COLLAPSED_SHARE * found.effective_before):
            message = (
                f"The weights of the {who} collapse onto about {found.effective:.0f} effective rows. The site differs "
                f"most in '{balance.statistics[at].name}', by {gap:.1f} standard deviations."
            )
            remedy = "Use more internal rows, or rows more like the site's."
            yield Finding("collapsed", "refusal", message, remedy, *about(at, balance.before))
            continue
        if found.effective < THIN_ROWS:
            message = f"The estimate rests on about {found.effective:.0f} effective {who}."
            yield Finding("few_rows", "caution", message, "More internal rows would steady it.")
        at, gap = furthest(found.among, balance.after)
        if gap > NOTABLE_DIFFERENCE:
            message = f"'{balance.statistics[at].name}' is still {gap:.2f} standard deviations from the site's figure."
            remedy = "What it does to the predictions is matched; more internal rows would let it be matched in full."
            yield Finding("imbalance", "caution", message, remedy, *about(at, balance.after))
