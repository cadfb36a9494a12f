"""Points that stand in for the site's people whose predictions lie beyond all internal ones.

A stand-in is an outlying internal row whose log odds and score are both moved further out. It has no features, so it
serves only where the score alone is matched.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.data.cohort import Cohort
from elsewhere.estimation.designs import ClassDesign
from elsewhere.estimation.internal_model import InternalModel
from elsewhere.estimation.site_weights import SiteWeights
from elsewhere.outcomes import CLASSES, Among
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.weighting.columns import Columns
from elsewhere.weighting.logistic import logit

STAND_INS_AT_AN_END = 60


@dataclass(frozen=True)
class Tail:
    """The `share` of a class at the site that seems to lie beyond the internal rows, at the high end or the low one."""

    among: Among
    is_high: bool
    share: float


def tails(found: SiteWeights) -> Iterator[Tail]:
    """Weights cannot reach beyond the internal rows, so they pile up on the outermost ones, and on any stand-ins."""
    if not (found.solutions and found.has_faithful_score):
        return
    sample, outermost = found.weighted.sample, constants.OUTERMOST_ROWS
    base = np.concatenate([each.regression.base.weights for each in found.solutions])[sample.order]
    is_row, weights = found.is_row[sample.order], found.weights[sample.order]
    for among in CLASSES:
        members = (sample.ordered_outcome == (among == "cases")) & (base > 0)
        levels = sample.ordered_level[members & is_row]
        if len(levels) <= outermost or not weights[members].any():
            continue
        # Rows that tie with the next one in are not outermost.
        ends = sample.ordered_level < levels[outermost], sample.ordered_level > levels[-1 - outermost]
        for is_high, end in zip((True, False), ends, strict=True):
            share = weights @ (members & end) / (weights @ members)
            usual = base @ (members & end & is_row) / (base @ members)
            if share >= max(constants.TAIL_SHARE, constants.TAIL_RATIO * usual):
                yield Tail(among, is_high, float(share - usual))


class _GivenScore(TermCalculator):
    """Works out the terms of one score from its values."""

    def __init__(self, cohort: Cohort, values: Floats) -> None:
        super().__init__(cohort, {})
        self._values = values

    def score(self, name: str) -> Floats:
        return self._values


def with_stand_ins(design: ClassDesign, model: InternalModel, wanted: Sequence[Tail]) -> ClassDesign:
    """The design's columns must all be terms of the model's copy. The stand-ins start with an exponential tail."""
    matrix, copy = model.matrix, model.copy
    assert copy is not None
    steps = np.linspace(0, constants.TAIL_LENGTH, STAND_INS_AT_AN_END + 1)[1:]
    decay = np.exp(-steps / constants.TAIL_EXCESS)
    for tail in (tail for tail in wanted if design.plan.among in (tail.among, "all")):
        rising, outward = model.rising[tail.among], 1 if tail.is_high else -1
        rows = np.resize(rising[::-outward][:STAND_INS_AT_AN_END], STAND_INS_AT_AN_END)
        log_odds = logit(model.predictions[rows], constants.LOG_ODDS_LIMIT)
        moves = log_odds[0] + outward * model.spread * steps - log_odds
        calculator = _GivenScore(matrix.cohort.take(rows), matrix.score_values[copy.name][rows] + moves)
        values = [
            calculator.vector(matrix.terms[at]) * (group in (tail.among, "all"))
            for at, group in zip(design.plan.positions, design.plan.groups, strict=True)
        ]
        is_case = np.full(len(rows), tail.among == "cases")
        if design.plan.with_outcome:
            values.append(is_case)
        weight = matrix.weights @ matrix.cohort.classes.members(tail.among) * min(tail.share, constants.MOST_BEYOND)
        design = replace(
            design,
            rows=np.concatenate([design.rows, rows]),
            is_case=np.concatenate([design.is_case, is_case]),
            own_weights=np.concatenate([design.own_weights, weight * decay / decay.sum()]),
            columns=Columns.of(np.vstack([design.columns.dense(), np.column_stack(values)])),
            moves=(*design.moves, *moves.tolist()),
        )
    return design
