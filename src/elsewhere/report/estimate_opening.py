"""How an estimate's report opens: what to do at each site, and why."""

from collections.abc import Iterator

from elsewhere.display import as_percent
from elsewhere.report.advice import Usefulness
from elsewhere.report.advice_wording import judged_gains
from elsewhere.report.estimate_view import EstimateView
from elsewhere.report.figure_wording import (
    gain_decimals,
    ratio_in_words,
    rival,
    slope_in_words,
    with_limits,
)
from elsewhere.report.page import Block, Card, Cell, Listing, Table, Text
from elsewhere.report.records import AdviceRecord
from elsewhere.report.wording import (
    HIDDEN,
    MEANINGS,
    NET_BENEFIT,
    NOT_APPLICABLE_CELL,
    NOT_JUDGED_CELL,
    named_or_counted,
    place,
)

MOST_IN_TABLE, MOST_THRESHOLDS_IN_TABLE = 24, 2


def action_cell(action: str) -> Cell:
    return Cell(action.capitalize(), mark=f"action {action.replace(' ', '-')}")


def name_cell(view: EstimateView, record: AdviceRecord) -> Cell:
    return Cell(record.site, view.labels(record.model) if len(view.models) > 1 else "")


def opening(view: EstimateView) -> Iterator[Block]:
    wording = view.wording
    who = named_or_counted([view.labels(model) for model in view.models], "model")
    where = place(named_or_counted(view.sites, "site"))
    yield Text(f"This report asks how well {who} would predict “{view.outcome}”{view.by_horizon} at {where}.")
    if overview := wording.overview():
        yield Listing([(action_cell(action), f"{sites}.") for action, sites in overview])
    if unjudged := wording.unjudged():
        yield Text(unjudged)
    for each in map(wording.paragraph, wording.leading):
        yield Card(each.subject, action_cell(each.action), each.sentences, each.reason)
    yield Listing([(Cell("Checks on the method"), wording.checks())])
    if not view.answered:
        return
    if len(wording.leading) < len(wording.wholes):
        yield _table(view)
    yield Text(
        "These figures are estimated, not externally validated. No patient's record from a site was seen. Instead the "
        "internal patients, whose records were at hand, were reweighted to resemble the site's summary statistics. "
        "Differences that the statistics do not show, such as how outcomes are recorded, can make the true figures "
        "better or worse. The advice weighs accuracy alone, and not cost or the effect of acting on a prediction."
    )
    if view.cohort.follow_up:
        yield Text(
            "Some patients' follow-up may end before the horizon. The figures assume that this censoring is "
            "independent: that those patients had the same risks as others who were still followed."
        )
    terms = [f"Intervals are at the {as_percent(view.record.confidence_level)} level.", MEANINGS["auroc"]]
    yield Text(
        " ".join([*terms, NET_BENEFIT] if any(record.thresholds for record in wording.wholes) else terms), "note"
    )


def _table(view: EstimateView) -> Table:
    records = view.wording.wholes
    thresholds = max((record.thresholds for record in records), key=len)[:MOST_THRESHOLDS_IN_TABLE]
    rows: list[list[str | Cell]] = [
        [
            name_cell(view, record),
            action_cell(record.advice.action),
            *(["–"] * (2 + len(thresholds)) if record.grounds.is_refused else _cells(record, len(thresholds))),
        ]
        for record in records[:MOST_IN_TABLE]
    ]
    header = ["Site", "Advice", "Ranking: AUROC", "Risks: predicted over true"]
    header += (f"Net benefit at {as_percent(threshold)}, per 100 patients" for threshold in thresholds)
    note = "Net benefit is over the better of treating everyone and treating no one." if thresholds else ""
    if len(records) > len(rows):
        note += f" These are the {len(rows)} of {len(records):,} that need most attention."
    return Table("Every site, from the one that needs most attention", header, rows, len(header), note)


def _cells(record: AdviceRecord, thresholds: int) -> list[str | Cell]:
    grounds = record.grounds
    ranking: Cell = HIDDEN if grounds.auroc is None else Cell(*with_limits(grounds.auroc))
    if not grounds.is_split:
        ranking = NOT_JUDGED_CELL
    if grounds.is_points:
        return [ranking, *[NOT_APPLICABLE_CELL] * (1 + thresholds)]
    risks = HIDDEN if grounds.has_outcome_rate else NOT_JUDGED_CELL
    if grounds.has_outcome_rate and grounds.ratio:
        value, limits = with_limits(grounds.ratio)
        words = [] if record.is_in_doubt else [ratio_in_words(grounds.ratio), slope_in_words(grounds)]
        risks = Cell(", ".join([value, *filter(None, words)]), limits)
    gains = judged_gains(record)
    return [
        ranking,
        risks,
        *(_gain_cell(gains[t]) if t in gains else NOT_JUDGED_CELL for t in record.thresholds[:thresholds]),
    ]


def _gain_cell(gain: Usefulness | None) -> Cell:
    if gain is None:
        return HIDDEN
    figure = rival(gain)[1]
    value, limits = with_limits(figure, gain_decimals(figure), 100)
    return Cell(f"{value}, {gain.outcome}", limits)
