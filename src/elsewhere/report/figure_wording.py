"""A model's ranking, calibration and net benefit in sentences, which say no more than the intervals allow."""

from collections.abc import Iterator, Mapping, Sequence
from math import floor, isfinite, log10

from elsewhere.display import as_percent
from elsewhere.report.advice import Advice, Grounds, IntervalEstimate, Usefulness, advise, is_tolerable
from elsewhere.report.wording import listed, number

MOST_THRESHOLDS = 2  # With more, the thresholds are grouped, without figures.
SAME_AUROC = 0.01  # A smaller difference is not put in words.
NEAR_AUROC = 0.05  # An interval that lies this near the internal figure is about the same as it.
UNCERTAIN = "uncertain"
NO_THRESHOLD = (
    "Usefulness was not judged, because no threshold was given. To judge it, run again with the risk at which a "
    "clinician would act, as thresholds= in Python or --threshold in a shell."
)
COMPARISONS = {
    "better": "beats treating everyone and treating no one",
    "worse": "does worse than treating {}",
    "no better": "does no better than treating {}",
    "unsure": "may or may not beat treating {}",
}


def with_limits(figure: IntervalEstimate, decimals: int = 2, scale: float = 1) -> tuple[str, str]:
    """The value, and its interval if it has one."""
    value, lower, upper = (number(scale * each, decimals) for each in (figure.value, figure.lower, figure.upper))
    return value, f"{lower} to {upper}" if isfinite(figure.lower) else ""


def _stated(figure: IntervalEstimate, unit: str = "", decimals: int = 2, scale: float = 1) -> str:
    """With a hyphen for a minus sign, which a terminal may lack."""
    value, limits = with_limits(figure, decimals, scale)
    return f"{value}{unit} ({limits or 'no interval'})".replace("−", "-")


def ranking_said(grounds: Grounds, internal: float | None) -> str:
    if (auroc := grounds.auroc) is None:
        return "Its AUROC is undefined or withheld."
    figures = _stated(auroc) + ("" if internal is None else f", against {internal:.2f} internally")
    if not grounds.is_split:
        return f"The statistics cannot show how well it ranks patients; they only suggest an AUROC of {figures}."
    if not isfinite(auroc.lower):
        return f"It has an AUROC of {figures}."
    if auroc.upper < 0.5:
        how = "worse than chance"
    elif not grounds.ranks:
        how = "perhaps no better than chance" if auroc.upper > 0.5 else "no better than chance"
    elif internal is None:
        how = "better than chance"
    elif auroc.excludes(internal) and abs(auroc.value - internal) >= SAME_AUROC:
        how = f"{'less well' if auroc.value < internal else 'better'} than internally"
    elif max(internal - auroc.lower, auroc.upper - internal) <= NEAR_AUROC:
        how = "about as well as internally"
    else:
        how = "better than chance, but whether as well as internally is uncertain"
    return f"It ranks patients {how}: AUROC {figures}."


def ratio_in_words(ratio: IntervalEstimate) -> str:
    """It follows "the risks are"."""
    direction = "high" if ratio.value > 1 else "low"
    if ratio.excludes(1):
        return f"{'a little ' if is_tolerable(ratio.value) else ''}too {direction}"
    return "about right" if is_tolerable(ratio.lower) and is_tolerable(ratio.upper) else UNCERTAIN


def slope_in_words(grounds: Grounds) -> str:
    """It follows "the risks are". Nothing unless the slope is surely off, and by enough to matter. A
    slope that may be 0 is a failure to rank."""
    slope = grounds.slope
    if slope is None or not (grounds.is_split and slope.lower > 0 and slope.excludes(1)) or is_tolerable(slope.value):
        return ""
    return "too extreme" if slope.value < 1 else "too close together"


def risks_said(grounds: Grounds) -> Iterator[str]:
    if grounds.is_points or not grounds.has_outcome_rate:
        return
    if grounds.ratio is None:
        yield "Its calibration is undefined or withheld."
        return
    times = _stated(grounds.ratio, " times the true risk")
    if (words := ratio_in_words(grounds.ratio)) == UNCERTAIN:
        yield f"Whether its risks are right on average is uncertain: {times}."
    else:
        yield f"On average its risks are {words}: {times}."
    if grounds.slope and (spread := slope_in_words(grounds)):
        yield f"They are {spread}: the calibration slope is {_stated(grounds.slope)}, where 1 is right."
    elif grounds.slope and advise(grounds) is Advice.UNSURE_CALIBRATION and not is_tolerable(grounds.slope.value):
        stated = _stated(grounds.slope)
        yield f"Whether they are rightly spread is uncertain: the calibration slope is {stated}, where 1 is right."


def rival(gain: Usefulness) -> tuple[str, IntervalEstimate]:
    """Whom the model is compared with, "everyone" or "no one", and its gain over treating them."""
    is_lost = gain.outcome in ("worse", "no better")
    rivals = (("no one", gain.over_none), ("everyone", gain.over_all))
    return min(rivals, key=lambda pair: pair[1].upper if is_lost else pair[1].lower)


def gain_decimals(figure: IntervalEstimate) -> int:
    """For a net benefit per 100 patients, which is small where the outcome is rare."""
    size = 100 * max(abs(each) for each in (figure.value, figure.lower, figure.upper) if isfinite(each))
    return min(max(1 - floor(log10(size)), 1), 4) if size > 1e-4 else 1


def compared(gain: Usefulness | None, *, with_figure: bool) -> str:
    """It follows "the model"."""
    if gain is None:
        return "has a net benefit that would describe a few patients, and is withheld"
    whom, figure = rival(gain)
    said = COMPARISONS[gain.outcome].format(whom)
    if not with_figure:
        return said
    benefit = _stated(figure, " per 100 patients", gain_decimals(figure), 100)
    if gain.outcome == "better":
        return f"{said}, by a net benefit of {benefit}"
    return f"{said}: the difference in net benefit is {benefit}"


def usefulness_said(gains: Mapping[float, Usefulness | None]) -> Iterator[str]:
    alike = dict[str, list[str]]()
    for threshold, gain in gains.items():
        alike.setdefault(compared(gain, with_figure=len(gains) <= MOST_THRESHOLDS), []).append(as_percent(threshold))
    for said, thresholds in alike.items():
        yield f"At {'a threshold' if len(thresholds) == 1 else 'thresholds'} of {listed(thresholds)}, it {said}."


def subgroups_said(harmed: Sequence[str], miscalibrated: Sequence[str]) -> Iterator[str]:
    """Each is the name of a subgroup."""
    if harmed:
        yield f"It does worse than treating everyone or no one in patients with {listed(harmed, 4)}."
    if miscalibrated:
        yield f"Its risks are off in patients with {listed(miscalibrated, 4)}."


def flagged_said(score: float, sensitivity: float, specificity: float) -> str:
    """A points score has no net benefit, so this says what a threshold does."""
    shares = f"{sensitivity:.0%} of the cases, and {1 - specificity:.0%} of the non-cases"
    return f"A score of {score:g} or more flags {shares}."
