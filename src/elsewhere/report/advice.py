"""The rule that turns one model's estimates at one site into what to do next. docs/reports.md states it in full.

It goes only as far as the intervals allow. A figure that has no interval, or no value, shows nothing.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from math import inf, isnan
from typing import Any, Literal

from elsewhere import constants
from elsewhere.metrics.choice import GAINS

# Those that need most attention come first.
ACTIONS = (
    "do not use",
    "recalibrate",
    "check the data",
    "validate first",
    "too small to judge",
    "no estimate",
    "choose a threshold",
    "use",
)
# The codes of findings which suspect that the two places code something differently. Such a slip looks just like a
# model that is miscalibrated or ranks badly.
SLIPS = frozenset(
    {
        "absent_features",
        "horizon_unit",
        "other_model",
        "other_unit",
        "reversed_at_site",
        "reversed_column",
        "score_alone",
        "status_one_two",
        "stray_values",
        "unfilled_column",
        "unit_change",
        "window_differs",
    }
)


class Advice(Enum):
    """Each way in which the rule can end: one of ACTIONS, and the reason with the next step."""

    REFUSED = "no estimate", "That says nothing of how the model would do there."
    SLIP = (
        "check the data",
        "A slip in coding would give these figures too, so do not act on them yet. If the data prove right, validate "
        "the model on the site's own rows.",
    )
    SLIP_OR_MISCALIBRATED = (
        "check the data",
        "A slip in coding would give these figures too, so do not act on them yet. If the data prove right, its risks "
        "need recalibration, and then a validation on the site's own rows.",
    )
    TOO_SMALL = (
        "too small to judge",
        f"There are under {constants.CASES_TO_JUDGE} cases or non-cases. Ask for a summary of a longer period.",
    )
    NO_RANKING = "do not use", "It ranks patients little or no better than chance, which recalibration cannot mend."
    UNSURE_RANKING = "validate first", "The summary does not show that it ranks patients better than chance."
    POINTS = (
        "validate first",
        "Points state no risk, so calibration and usefulness were not judged. To judge them, pass the risk that each "
        "score stands for as a prediction.",
    )
    RATE_UNKNOWN = (
        "validate first",
        "Without the site's outcome rate, its risks and usefulness cannot be judged. Ask for the number of cases.",
    )
    NOT_MENDED = "do not use", "Even after recalibration, it would do no better than treating everyone or no one."
    RECALIBRATE_AND_USE = (
        "recalibrate",
        "Correct its risks before use. It is then expected to beat treating everyone and treating no one.",
    )
    RECALIBRATE_AND_VALIDATE = (
        "recalibrate",
        "Correct its risks, and then validate it. The summary does not show that it would then be of use.",
    )
    RECALIBRATE_UNJUDGED = (
        "recalibrate",
        "Correct its risks before any use. Whether it would then be of use depends on a threshold.",
    )
    NOT_SPLIT = (
        "validate first",
        "The statistics are not split by outcome, so they cannot show that it is of use. Ask for them among cases and "
        "non-cases, or validate it on the site's own rows.",
    )
    NO_GAIN = "do not use", "Treating everyone, or no one, would serve patients at least as well."
    DEPENDS_ON_THRESHOLD = "choose a threshold", "It is of use at some of these thresholds, and not at others."
    UNSURE_CALIBRATION = "validate first", "Its risks may be off by enough to matter, and the summary cannot settle it."
    NO_THRESHOLD = (
        "choose a threshold",
        "The figures do not speak against it, but that does not show that it is of use.",
    )
    UNSURE_GAIN = "validate first", "The summary cannot settle whether it beats treating everyone and treating no one."
    CAUTION = "validate first", "It looks useful, but the checks on the method raised a caution."
    FEW_CASES = (
        "validate first",
        f"It looks useful, but on under {constants.ADVISED_IN_CLASS} cases or non-cases, the usual minimum.",
    )
    SUBGROUP_HARMED = "validate first", "It looks useful overall, but would do harm in a subgroup."
    USE = "use", "The estimates support its use. They are no validation, so monitor it once it is in use."

    def __init__(self, action: str, reason: str) -> None:
        self.action, self.reason = action, reason


@dataclass(frozen=True)
class IntervalEstimate:
    value: float
    lower: float = -inf
    upper: float = inf

    @classmethod
    def of(cls, value: float, lower: float | None, upper: float | None) -> "IntervalEstimate":
        """Limits that are None or NaN are not known."""
        return cls(value) if lower is None or upper is None or isnan(lower) else cls(value, lower, upper)

    @classmethod
    def in_row(cls, row: Mapping[str, Any], name: str) -> "IntervalEstimate":
        """From a table's column `name`, and those of its limits."""
        return cls.of(row[name], row.get(f"{name}_lower"), row.get(f"{name}_upper"))

    def excludes(self, value: float) -> bool:
        return not self.lower <= value <= self.upper


@dataclass(frozen=True)
class Usefulness:
    """A model's net benefit at one threshold, less that of treating no one and less that of treating everyone."""

    threshold: float
    outcome_rate: float
    over_none: IntervalEstimate
    over_all: IntervalEstimate
    chance_not_best: float | None = None

    @classmethod
    def of(cls, row: Mapping[str, Any], outcome_rate: float) -> "Usefulness":
        """From a row of `choices`."""
        over_none, over_all = (IntervalEstimate.in_row(row, name) for name in GAINS)
        return cls(row["threshold"], outcome_rate, over_none, over_all, row.get("chance_not_best"))

    @property
    def outcome(self) -> Literal["better", "worse", "no better", "unsure"]:
        """How the model compares with the better of those two."""
        odds = self.threshold / (1 - self.threshold)
        of_perfect_model = min(self.outcome_rate, (1 - self.outcome_rate) * odds)
        negligible = constants.NEGLIGIBLE_GAIN * of_perfect_model
        at_most = min(self.over_none.upper, self.over_all.upper)
        if at_most <= negligible:
            return "worse" if at_most < 0 else "no better"
        return "better" if min(self.over_none.lower, self.over_all.lower) > 0 else "unsure"


@dataclass(frozen=True)
class Grounds:
    """What is known of one model at one site, or in one subgroup there.

    `fewest` is the effective size of the site's smaller class. `ratio` is the mean prediction over the observed risk.
    There are `gains` at each of the user's thresholds, and `gains_recalibrated` if the model `needs_recalibration`.
    """

    fewest: float
    auroc: IntervalEstimate | None = None
    ratio: IntervalEstimate | None = None
    slope: IntervalEstimate | None = None
    gains: tuple[Usefulness, ...] = ()
    gains_recalibrated: tuple[Usefulness, ...] = ()
    is_points: bool = False
    is_split: bool = True
    has_outcome_rate: bool = True
    is_refused: bool = False
    has_slip: bool = False
    has_caution: bool = False
    harms_subgroup: bool = False

    @property
    def ranks(self) -> bool:
        """Whether it surely ranks patients better than chance."""
        return self.auroc is not None and self.auroc.lower > 0.5

    @property
    def calibration(self) -> list[IntervalEstimate]:
        """The figures that should be 1. Statistics that are not split by outcome say nothing of the slope."""
        known = (self.ratio, self.slope if self.is_split else None) if self.has_outcome_rate else ()
        return [figure for figure in known if figure is not None]

    @property
    def does_harm(self) -> bool:
        return self.is_split and self.has_outcome_rate and any(gain.outcome == "worse" for gain in self.gains)

    @property
    def needs_recalibration(self) -> bool:
        """Whether the risks are surely off, and by enough to matter or to do harm."""
        off = [figure for figure in self.calibration if figure.excludes(1)]
        return any(self.does_harm or not is_tolerable(figure.value) for figure in off)


def is_tolerable(ratio: float) -> bool:
    return 1 / constants.CALIBRATION_TOLERANCE <= ratio <= constants.CALIBRATION_TOLERANCE


def advise(grounds: Grounds) -> Advice:
    """The first line that applies decides. So "use" is reached only if everything else has been ruled out."""
    if grounds.is_refused:
        return Advice.REFUSED
    if grounds.has_slip:
        return Advice.SLIP_OR_MISCALIBRATED if grounds.ranks and grounds.needs_recalibration else Advice.SLIP
    if grounds.fewest < constants.CASES_TO_JUDGE and not _is_far_off(grounds):
        return Advice.TOO_SMALL
    if grounds.is_split and not grounds.ranks:
        is_poor = grounds.auroc is not None and grounds.auroc.upper < constants.POOR_AUROC
        return Advice.NO_RANKING if is_poor else Advice.UNSURE_RANKING
    if grounds.is_points:
        return Advice.POINTS
    if not grounds.has_outcome_rate:
        return Advice.RATE_UNKNOWN
    if grounds.ratio is None:
        return Advice.UNSURE_CALIBRATION
    if grounds.needs_recalibration:
        return _after_recalibration(grounds)
    if not grounds.is_split:
        return Advice.NOT_SPLIT
    if _is_useless(grounds.gains):
        return Advice.NO_GAIN
    if not all(is_tolerable(figure.value) for figure in grounds.calibration):
        return Advice.UNSURE_CALIBRATION
    if not grounds.gains:
        return Advice.NO_THRESHOLD
    outcomes = {gain.outcome for gain in grounds.gains}
    if "better" in outcomes and outcomes & {"worse", "no better"}:
        return Advice.DEPENDS_ON_THRESHOLD
    if outcomes != {"better"}:
        return Advice.UNSURE_GAIN
    return _doubt(grounds) or Advice.USE


def _is_far_off(grounds: Grounds) -> bool:
    """Whether even a small site shows that the risks are wrong: the ratio's whole interval is beyond the tolerance."""
    if grounds.ratio is None or not grounds.has_outcome_rate or grounds.fewest < constants.MIN_IN_CLASS:
        return False
    nearest_to_one = min(max(grounds.ratio.lower, 1), grounds.ratio.upper)
    return not is_tolerable(nearest_to_one)


def _after_recalibration(grounds: Grounds) -> Advice:
    if not grounds.gains:
        return Advice.RECALIBRATE_UNJUDGED
    gains = grounds.gains_recalibrated if grounds.is_split else ()
    if _is_useless(gains):
        return Advice.NOT_MENDED
    is_shown = {gain.outcome for gain in gains} == {"better"} and not _doubt(grounds)
    return Advice.RECALIBRATE_AND_USE if is_shown else Advice.RECALIBRATE_AND_VALIDATE


def _is_useless(gains: tuple[Usefulness, ...]) -> bool:
    return bool(gains) and all(gain.outcome in ("worse", "no better") for gain in gains)


def _doubt(grounds: Grounds) -> Advice | None:
    """Why a model that looks useful should be validated all the same."""
    if grounds.has_caution:
        return Advice.CAUTION
    if grounds.fewest < constants.ADVISED_IN_CLASS:
        return Advice.FEW_CASES
    return Advice.SUBGROUP_HARMED if grounds.harms_subgroup else None
