"""The advice in sentences, which open the report and what a terminal or a notebook prints."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from elsewhere import constants
from elsewhere.findings import Finding
from elsewhere.report.advice import ACTIONS, SLIPS, Advice, Usefulness
from elsewhere.report.figure_wording import (
    NO_THRESHOLD,
    flagged_said,
    ranking_said,
    risks_said,
    subgroups_said,
    usefulness_said,
)
from elsewhere.report.labels import Labels
from elsewhere.report.records import AdviceRecord
from elsewhere.report.wording import listed, place

# Pairs of a site and a model: so many get a paragraph, and past so many an overview comes first.
MOST_PARAGRAPHS, MOST_WITHOUT_OVERVIEW = 4, 2
NEEDS_NO_ATTENTION = ("choose a threshold", "use")
EVERY_SITE = "For the reasons at every site, see advice() (--show advice)."
POINTERS = {
    "recalibrate": "For the correction, see recalibrated() (--show recalibration).",
    "validate first": "For the size of a validation, see sample_size() (--show sample-size).",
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
        """Each action, and where it is advised. A few paragraphs need none."""
        if len(self.wholes) <= MOST_WITHOUT_OVERVIEW:
            return []
        actions = dict.fromkeys(record.advice.action for record in self.wholes)
        return [(action, self._where(r for r in self.wholes if r.advice.action == action)) for action in actions]

    def _where(self, records: Iterable[AdviceRecord]) -> str:
        """Their sites, each with its models unless those are all of them."""
        models: dict[str, list[str]] = {}
        for record in records:
            models.setdefault(place(record.site), []).append(self.labels(record.model))
        return listed(at if len(own) == len(self.models) else f"{at} ({listed(own, 3)})" for at, own in models.items())

    @cached_property
    def leading(self) -> list[AdviceRecord]:
        """Those that get a paragraph. If they are too many, each kind of trouble gets one, and then each other site
        that is in trouble, as far as there is room."""
        if len(self.wholes) <= MOST_PARAGRAPHS:
            return self.wholes
        troubled = [r for r in self.wholes if r.advice.action not in NEEDS_NO_ATTENTION] or self.wholes[:1]
        by_action: dict[str, AdviceRecord] = {}
        by_site: dict[str, AdviceRecord] = {}
        for record in troubled:
            by_action.setdefault(record.advice.action, record)
            by_site.setdefault(record.site, record)
        taken = list(dict.fromkeys([*by_action.values(), *by_site.values()]))[:MOST_PARAGRAPHS]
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
                *(flagged_said(*each) for each in record.flagged),
                *self._subgroups(record),
            ]
        if grounds.has_slip and len(sentences) > 1:
            sentences[1] = f"As the data stand, {sentences[1][0].lower()}{sentences[1][1:]}"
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
        """Whether the method worked, which is another matter than whether a model does."""
        said = []
        for verdict, words in (("refused", "No estimate for"), ("caution", "Caution for")):
            if where := self._where(record for record in self.wholes if record.verdict == verdict):
                said.append(f"{words} {where}.")
        verdicts = {(record.site, record.model): record.verdict for record in self.wholes}
        if any(record.verdict not in ("ok", verdicts[record.site, record.model]) for record in self.records):
            said.append("Some subgroups were refused or need caution.")
        found = " ".join([*said, "The findings say why."]) if said else "No concern."
        return f"{found} These checks are of the estimates, and not of whether a model is fit to use."

    def text(self) -> str:
        """For a terminal or a notebook."""
        blocks = ["\n".join(f"{action.capitalize()}: {where}." for action, where in self.overview())]
        for each in map(self.paragraph, self.leading):
            blocks.append("\n  ".join([f"{each.subject}: {each.action}.", *each.sentences, each.reason]))
        pointers = dict.fromkeys(POINTERS.get(record.advice.action, "") for record in self.wholes)
        closing = [self.unjudged(), *pointers, f"Checks on the method: {self.checks()}"]
        if len(self.leading) < len(self.wholes):
            closing.insert(0, EVERY_SITE)
        blocks.append("\n".join(filter(None, closing)))
        return "\n\n".join(filter(None, blocks))


def _causes(record: AdviceRecord) -> list[Finding]:
    """The findings that decided the advice."""
    if record.grounds.has_slip and not record.grounds.is_refused:
        return [finding for finding in record.findings if finding.code in SLIPS]
    severity = {Advice.REFUSED: "refusal", Advice.CAUTION: "caution"}.get(record.advice)
    return [finding for finding in record.findings if finding.severity == severity]


def judged_gains(record: AdviceRecord) -> dict[float, Usefulness | None]:
    """By threshold, with None for one that is withheld. There are none if they would rest on assumptions or on a
    suspected slip, and a site that is too small to judge has them only as a warning."""
    grounds = record.grounds
    if grounds.is_points or grounds.has_slip or not (grounds.is_split and grounds.has_outcome_rate):
        return {}
    if record.advice is Advice.TOO_SMALL and not grounds.does_harm:
        return {}
    return dict.fromkeys(record.thresholds) | {gain.threshold: gain for gain in grounds.gains}
