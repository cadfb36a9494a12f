"""An account of how an estimate was made, from what the run did."""

from collections.abc import Iterable, Iterator

from elsewhere.constants import ADVISED_IN_CLASS, ASSUMED_IN_CLASS, CALIBRATION_TOLERANCE
from elsewhere.display import as_percent
from elsewhere.report.estimate_view import EstimateView
from elsewhere.report.statistics import is_split
from elsewhere.report.wording import WHO, listed, plural, total
from elsewhere.summaries.terms import has_risk

PAPER = "El-Hay, Reps and Yanover (2025, doi 10.1038/s41746-024-01414-z)"
WEIGHTING = {
    "auto": (
        f"The weights were found by entropy balancing, in an extension of the method of {PAPER}. Each statistic was "
        "matched approximately, under a ridge penalty, and the combinations of them that follow the model's "
        "predictions were then matched closely."
    ),
    "exact": f"The weights were found by entropy balancing on every statistic, as in equation 5 of {PAPER}.",
    "paper": (
        f"The weights were found by the pipeline of {PAPER}: tests of positivity, exponentiated gradient descent, and "
        "a check of the standardised differences that remained."
    ),
}

ADVICE = (
    "The advice follows a fixed rule. Recalibration is advised where the interval of calibration in the large, or of "
    f"the slope, excludes 1, and either the figure lies outside {1 / CALIBRATION_TOLERANCE:g} to "
    f"{CALIBRATION_TOLERANCE:g} or the model does harm. Use is advised only where both lie within that range, the "
    "intervals of net benefit lie above treating everyone and treating no one at every threshold given, the site has "
    f"{ADVISED_IN_CLASS} cases and non-cases, and no check raised a caution."
)


def methods(view: EstimateView) -> Iterator[str]:
    """Paragraphs."""
    cohort = view.cohort
    cases, non_cases = view.sizes()
    others = cohort.size - cases if cohort.follow_up else non_cases  # The censored rows count too.
    rows = total(cases, others, view.min_cell)
    counts = sorted({len(found.statistics) for found in view.estimates.values()})
    statistics = plural(counts[0], "statistic") if len(counts) == 1 else f"{counts[0]:,} to {counts[-1]:,} statistics"
    models = listed(map(view.labels, view.models))
    sentences = [
        f"The performance of {plural(len(view.models), 'model')} ({models}) for the outcome "
        f"“{view.outcome}” was estimated at {plural(len(view.sites), 'site')}, without access to patient "
        f"rows there. The {rows} internal rows were reweighted to reproduce {statistics} from "
        f"{'the' if len(view.sites) == 1 else 'each'} site, and each measure was computed on the weighted rows."
    ]
    if cohort.survey_weights is not None:
        sentences.append("Weighting started from the rows' own survey weights.")
    sentences += [*_design(view), WEIGHTING[view.record.method], *_borrowing(view), *_intervals(view)]
    yield " ".join(sentences)
    if cohort.follow_up:
        yield " ".join(_censoring(view))
    yield " ".join(_assumptions(view))
    if view.answered:
        yield ADVICE


def _in_words(view: EstimateView, sites: Iterable[str]) -> str:
    """Some of the sites, for a sentence; nothing if there are none."""
    names = list(dict.fromkeys(sites))
    if len(names) == len(view.sites):
        return "the site" if len(names) == 1 else "every site"
    return listed(names)


def _design(view: EstimateView) -> Iterator[str]:
    targets, estimates = view.targets.values(), view.estimates.values()
    if at := _in_words(view, (t.site for t in targets if is_split(t))):
        yield f"At {at}, statistics were given separately for cases and non-cases."
    if at := _in_words(view, (e.site for e in estimates if any(has_risk(s.term) for s in e.statistics))):
        yield f"Those of {at} included the distribution of risk scores, tailored to follow models' predictions."
    rounded = (t.site for t in targets if any(s.low < s.high and not has_risk(s.term) for s in t.statistics))
    if at := _in_words(view, rounded):
        ranges = "by their middles, or left out if wide" if view.record.method == "paper" else "as ranges"
        yield f"Figures that were rounded or withheld at {at} were taken {ranges}."
    for summary in view.record.summaries:
        used = {(s.term, s.among) for s in view.estimates[summary.site, view.models[0]].statistics}
        # With censoring, the figures of all patients serve for the mean prediction, and are not matched.
        of_everyone = summary.horizon is not None and is_split(summary)
        if len(used) < len({(s.term, s.among) for s in summary.statistics if not (of_everyone and s.among == "all")}):
            yield "Some of the statistics given were left unmatched, by choice or for a reason given under Findings."
            return


def _borrowing(view: EstimateView) -> Iterator[str]:
    for among in ("cases", "non_cases"):
        shares = view.class_weights.filter(among=among)["borrowed"].to_list()
        if any(shares):
            amount = f"up to {max(shares):.0%}" if min(shares) < max(shares) else f"{max(shares):.0%}"
            yield (
                f"Internal {WHO[among]} were few for the number of statistics, so {amount} of their starting weight "
                "was borrowed from all rows, in proportion to the model's recalibrated predictions."
            )


def _intervals(view: EstimateView) -> Iterator[str]:
    record, level = view.record, as_percent(view.record.confidence_level)
    if not view.answered:
        return
    if record.method != "paper":
        yield (
            f"The {level} intervals are for the site's patients at large, like those of a validation. They come from "
            "influence functions, and allow for the sampling of the site and of the internal rows, for statistics "
            "known only as ranges, and for differences that no statistic shows, in proportion to those that are seen."
        )
    elif record.resamples > 1:
        yield (
            f"The {level} intervals add the site's own sampling to the spread over {record.resamples:,} bootstrap "
            f"resamples of the internal rows (seed {record.seed}). They leave out any unseen shift, and so may be "
            "too narrow."
        )
    else:
        yield "No intervals were computed."
        return
    answered = [view.targets[site] for site, _ in view.answered]
    if at := _in_words(view, (t.site for t in answered if t.size is None)):
        yield f"The size of {at} was unknown, and it was taken to have {ASSUMED_IN_CLASS} in its smaller class."
    if at := _in_words(view, (t.site for t in answered if t.effective_size is not None)):
        weights = "censoring and any survey weights" if view.cohort.follow_up else "survey weights"
        yield f"The {weights} of {at} were allowed for through its effective size."


def _censoring(view: EstimateView) -> Iterator[str]:
    yield f"A case had the event{view.by_horizon}."
    if competing := view.cohort.competing:
        yield f"A patient with a competing event (status {listed(competing)}) was a non-case."
    yield (
        "Internally, and at each site that answered a request, patients whose class was known were weighted by one "
        "over their Kaplan-Meier chance of being uncensored, estimated there. This assumes that censoring is "
        "independent of the outcome and the predictions. The mean prediction is over everyone, censored or not, and "
        "a calibration slope is that of a weighted logistic regression, not of a Cox model."
    )
    if at := _in_words(view, (summary.site for summary in view.record.summaries if summary.horizon is None)):
        yield f"The figures for {at} did not say who had the event by the horizon, so those of all patients were used."


def _assumptions(view: EstimateView) -> Iterator[str]:
    yield (
        "The estimates assume that the outcome and the features mean the same in both places, that the internal rows "
        "were not used to train the models, and that the sites differ from them mainly in what the statistics describe."
    )
    answered = [view.targets[site] for site in dict(view.answered)]
    if at := _in_words(view, (t.site for t in answered if not is_split(t))):
        yield (
            f"At {at}, statistics were not split by outcome, so features are also assumed to bear on the outcome as "
            "they do internally, and the estimated AUROC is no surer than the internal one."
        )
    for split, assumed in ((True, "the internal rate"), (False, "the internal risk for given features")):
        if at := _in_words(view, (t.site for t in answered if t.outcome_rate is None and is_split(t) == split)):
            yield f"The outcome rate at {at} was unknown, and {assumed} was assumed to hold."
    if at := _in_words(view, (e.site for e in view.estimates.values() if e.verdict == "refused")):
        yield f"Estimates for {at} were refused where the checks failed, for the reasons given under Findings."
