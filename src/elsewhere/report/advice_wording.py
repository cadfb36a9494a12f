"""The advice in sentences, which open the report and what a terminal or a notebook prints."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import floor, isfinite, log10

from elsewhere import constants
from elsewhere.findings import Finding
from elsewhere.report.advice import ACTIONS, SLIPS, Advice, Grounds, IntervalEstimate, Usefulness, is_tolerable
from elsewhere.report.labels import Labels
from elsewhere.report.records import AdviceRecord
from elsewhere.report.wording import listed, number, place

MOST_IN_SENTENCES = 3  # Pairs of a site and a model.
MOST_THRESHOLDS = 2  # With more, the thresholds are grouped, without figures.
SAME_AUROC = 0.01  # A smaller difference is not put in words.
NO_THRESHOLD = (
    "Usefulness was not judged, because no threshold was given. Pass the risk at which a clinician would act as "
    "thresholds= (--threshold)."
)
EVERY_SITE = "For the reasons at every site, see advice() (--show advice)."
POINTERS = {
    "recalibrate": "For the correction, see recalibrated() (--show recalibration).",
    "validate first": "For the size of a validation, see sample_size() (--show sample-size).",
}
COMPARISONS = {
    "better": "beats treating everyone and treating no one",
    "worse": "does worse than treating {}",
    "no better": "does no better than treating {}",
    "unsure": "may or may not beat treating {}",
}


@dataclass(frozen=True)
class Paragraph:
    """About one model at one site."""

    subject: str
    action: str
    sentences: list[str]
    reason: str


def _by_urgency(records: Sequence[AdviceRecord]) -> list[AdviceRecord]:
    """Those of whole sites. Where the advice is the same, harm comes first, then the risks that are furthest off."""

    def urgency(record: AdviceRecord) -> tuple[int, bool, float]:
        grounds = record.grounds
        ratios = [figure.value for figure in grounds.calibration if figure.value > 0 and grounds.needs_recalibration]
        furthest = max((max(ratio, 1 / ratio) for ratio in ratios), default=1)
        return ACTIONS.index(record.advice.action), not grounds.does_harm, -furthest

    return sorted((record for record in records if record.subgroup is None), key=urgency)


class AdviceWording:
    """`records` are as they may be shown. `wholes` are those of whole sites, most urgent first."""

    def __init__(self, records: Sequence[AdviceRecord], labels: Labels) -> None:
        self.records, self.labels = records, labels
        self.wholes = _by_urgency(records)
        self.models = list(dict.fromkeys(record.model for record in records))

    def overview(self) -> list[tuple[str, str]]:
        """Each action, and where it is advised. There is none if every site and model has its paragraph."""
        if len(self.wholes) <= MOST_IN_SENTENCES:
            return []
        models: dict[str, dict[str, list[str]]] = {}
        for record in self.wholes:
            models.setdefault(record.advice.action, {}).setdefault(record.site, []).append(record.model)
        return [(action, listed(map(self._site_and_models, at, at.values()))) for action, at in models.items()]

    def _site_and_models(self, site: str, models: Sequence[str]) -> str:
        return site if len(models) == len(self.models) else f"{site} ({listed(map(self.labels, models), 3)})"

    def paragraphs(self) -> list[Paragraph]:
        return list(map(self.paragraph, self.leading(MOST_IN_SENTENCES)))

    def leading(self, most: int) -> list[AdviceRecord]:
        """The most urgent. A second model that has the same advice at the same site is taken only if there is room."""
        first: dict[tuple[str, str], AdviceRecord] = {}
        for record in self.wholes:
            first.setdefault((record.site, record.advice.action), record)
        taken = list(dict.fromkeys([*first.values(), *self.wholes]))[:most]
        return [record for record in self.wholes if record in taken]

    def paragraph(self, record: AdviceRecord) -> Paragraph:
        grounds, subject = record.grounds, f"{self.labels(record.model)} at {place(record.site)}"
        causes = map(self.labels.finding, _causes(record)[:1])
        sentences = [f"{finding.message} {finding.remedy}".strip() for finding in causes]
        if not grounds.is_refused and grounds.fewest >= constants.MIN_IN_CLASS:
            sentences += [
                ranking_said(grounds, record.internal_auroc),
                *risks_said(grounds),
                *usefulness_said(judged_gains(record)),
            ]
            sentences += self._subgroups(record)
        return Paragraph(subject, record.advice.action, sentences, record.advice.reason)

    def parts_of(self, whole: AdviceRecord) -> list[AdviceRecord]:
        """The records of its subgroups. A subgroup has none."""
        pair = whole.site, whole.model
        return [] if whole.subgroup else [r for r in self.records if r.subgroup and (r.site, r.model) == pair]

    def _subgroups(self, whole: AdviceRecord) -> Iterator[str]:
        """Those that fare worse than the site as a whole."""
        parts = self.parts_of(whole)
        harmed = [r for r in parts if r.is_harmed and not whole.grounds.does_harm]
        off = [r for r in parts if r.advice.action == "recalibrate" != whole.advice.action and r not in harmed]
        return subgroups_said(*([self.labels.subgroups[str(r.subgroup)] for r in found] for found in (harmed, off)))

    def unjudged(self) -> str:
        """Nothing if there is a threshold, or nothing that one would serve for."""
        of_risks = [r for r in self.wholes if not (r.grounds.is_points or r.grounds.is_refused)]
        return NO_THRESHOLD if of_risks and not any(record.thresholds for record in of_risks) else ""

    def checks(self) -> str:
        """Whether the method worked. It follows "Checks on the method:"."""
        said = []
        for verdict, words in (("refused", "no estimate for"), ("caution", "caution for")):
            if sites := dict.fromkeys(place(record.site) for record in self.wholes if record.verdict == verdict):
                is_mixed = any(place(r.site) in sites and r.verdict != verdict for r in self.wholes)
                said.append(f"{words} {'some models at ' if is_mixed else ''}{listed(sites)}")
        verdicts = {(record.site, record.model): record.verdict for record in self.wholes}
        if any(record.verdict not in ("ok", verdicts[record.site, record.model]) for record in self.records):
            said.append("some subgroups were refused or need caution")
        found = f"{'; '.join(said)}. The findings say why." if said else "no concern."
        return f"{found} They test the estimates, and not whether a model is fit to use."

    def text(self) -> str:
        """For a terminal or a notebook."""
        blocks = ["\n".join(f"{action.capitalize()}: {where}." for action, where in self.overview())]
        for each in self.paragraphs():
            blocks.append("\n  ".join([f"{each.subject}: {each.action}.", *each.sentences, each.reason]))
        pointers = dict.fromkeys(POINTERS.get(record.advice.action, "") for record in self.wholes)
        closing = [self.unjudged(), *pointers, f"Checks on the method: {self.checks()}"]
        if self.overview():
            closing.insert(0, EVERY_SITE)
        blocks.append("\n".join(filter(None, closing)))
        return "\n\n".join(filter(None, blocks))


def _causes(record: AdviceRecord) -> list[Finding]:
    """The findings that decided the advice."""
    if record.advice is Advice.SLIP:
        return [finding for finding in record.findings if finding.code in SLIPS]
    severity = {Advice.REFUSED: "refusal", Advice.CAUTION: "caution"}.get(record.advice)
    return [finding for finding in record.findings if finding.severity == severity]


def with_limits(figure: IntervalEstimate, decimals: int = 2, scale: float = 1) -> tuple[str, str]:
    """The value, and its interval if it has one."""
    value, lower, upper = (number(scale * each, decimals) for each in (figure.value, figure.lower, figure.upper))
    return value, f"{lower} to {upper}" if isfinite(figure.lower) else ""


def _stated(figure: IntervalEstimate, unit: str = "", decimals: int = 2, scale: float = 1) -> str:
    """With a hyphen for a minus sign, which a terminal may lack."""
    value, limits = with_limits(figure, decimals, scale)
    return f"{value}{unit} ({limits or 'no interval'})".replace("−", "-")


def subgroups_said(harmed: Sequence[str], miscalibrated: Sequence[str]) -> Iterator[str]:
    """Each is the name of a subgroup."""
    for said, names in (
        ("It does worse than treating everyone or no one", harmed),
        ("Its risks are off", miscalibrated),
    ):
        if names:
            yield f"{said} in patients with {listed(names, 4)}."


def ranking_said(grounds: Grounds, internal: float | None) -> str:
    if (auroc := grounds.auroc) is None:
        return "Its AUROC is undefined or withheld."
    figures = f"AUROC {_stated(auroc)}" + ("" if internal is None else f", against {internal:.2f} internally")
    if not grounds.is_split:
        return f"The statistics cannot show how well it ranks patients; they only suggest an {figures}."
    if auroc.lower <= 0.5:
        how = "worse than chance" if auroc.upper < 0.5 else "perhaps no better than chance"
    elif internal is None:
        how = "better than chance"
    elif abs(auroc.value - internal) < SAME_AUROC:
        how = "about as well as internally"
    else:
        how = f"{'less well' if auroc.value < internal else 'better'} than internally"
        how = how if auroc.excludes(internal) else f"perhaps {how}"
    return f"It ranks patients {how}: {figures}."


def ratio_in_words(ratio: IntervalEstimate) -> str:
    """It follows "the risks are"."""
    direction = "high" if ratio.value > 1 else "low"
    if ratio.excludes(1):
        return f"{'a little ' if is_tolerable(ratio.value) else ''}too {direction}"
    if not is_tolerable(ratio.value):
        return f"perhaps too {direction}"
    return "about right" if is_tolerable(ratio.lower) and is_tolerable(ratio.upper) else "perhaps about right"


def slope_in_words(grounds: Grounds) -> str:
    """It follows "the risks are". Nothing unless the slope is surely off, and by enough to matter."""
    slope = grounds.slope
    if slope is None or not (grounds.is_split and slope.excludes(1)) or is_tolerable(slope.value):
        return ""
    return "too extreme" if slope.value < 1 else "too close together"


def risks_said(grounds: Grounds) -> Iterator[str]:
    if grounds.is_points or not grounds.has_outcome_rate:
        return
    if grounds.ratio is None:
        yield "Its calibration is undefined or withheld."
        return
    times = _stated(grounds.ratio, " times the true risk")
    yield f"On average its risks are {ratio_in_words(grounds.ratio)}: {times}."
    if grounds.slope and (spread := slope_in_words(grounds)):
        yield f"They are {spread}: the calibration slope is {_stated(grounds.slope)}, where 1 is right."


def rival(gain: Usefulness) -> tuple[str, IntervalEstimate]:
    """Whom the model is compared with, "everyone" or "no one", and its gain over treating them."""
    is_lost = gain.outcome in ("worse", "no better")
    rivals = (("no one", gain.over_none), ("everyone", gain.over_all))
    return min(rivals, key=lambda pair: pair[1].upper if is_lost else pair[1].lower)


def gain_decimals(figure: IntervalEstimate) -> int:
    """For a net benefit per 100 patients, which is small where the outcome is rare."""
    size = 100 * max(abs(each) for each in (figure.value, figure.lower, figure.upper) if isfinite(each))
    return min(max(1 - floor(log10(size)), 1), 4) if size > 1e-4 else 1


def as_percent(threshold: float) -> str:
    return f"{100 * threshold:.6g}%"


def judged_gains(record: AdviceRecord) -> dict[float, Usefulness | None]:
    """By threshold, with None for one that is withheld. There are none if they would rest on assumptions, and a site
    that is too small to judge has them only as a warning."""
    grounds = record.grounds
    if grounds.is_points or not (grounds.is_split and grounds.has_outcome_rate):
        return {}
    if record.advice is Advice.TOO_SMALL and not grounds.does_harm:
        return {}
    return dict.fromkeys(record.thresholds) | {gain.threshold: gain for gain in grounds.gains}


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
        return f"{said}: its net benefit exceeds the better of them by {benefit}"
    return f"{said}: the difference in net benefit is {benefit}"


def usefulness_said(gains: Mapping[float, Usefulness | None]) -> Iterator[str]:
    alike = dict[str, list[str]]()
    for threshold, gain in gains.items():
        alike.setdefault(compared(gain, with_figure=len(gains) <= MOST_THRESHOLDS), []).append(as_percent(threshold))
    for said, thresholds in alike.items():
        yield f"At {'a threshold' if len(thresholds) == 1 else 'thresholds'} of {listed(thresholds)}, it {said}."
