"""An account of how an estimate was made, from what the run did."""

from collections.abc import Callable, Iterator

from elsewhere.estimation.assessment import Assessment
from elsewhere.estimation.problems import ASSUMED_IN_CLASS
from elsewhere.report.estimate_view import EstimateView
from elsewhere.report.wording import WHO, listed, plural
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


def methods(view: EstimateView) -> Iterator[str]:
    """Paragraphs."""
    result = view.result
    cohort, method = result.cohort, result.settings.method
    counts = sorted({len(found.balance.statistics) for found in view.whole.values()})
    statistics = plural(counts[0], "statistic") if len(counts) == 1 else f"{counts[0]:,} to {counts[-1]:,} statistics"
    yield " ".join(
        [
            f"The performance of {plural(len(view.models), 'model')} ({listed(view.models)}) for the outcome "
            f"“{cohort.outcome_name}” was estimated at {plural(len(view.sites), 'site')}, without access to patient "
            f"rows there. The {sum(view.sizes()):,} internal rows were reweighted to reproduce {statistics} from "
            f"{'the' if len(view.sites) == 1 else 'each'} site, and each measure was computed on the weighted rows.",
            *["Weighting started from the rows' own survey weights."] * (cohort.survey_weights is not None),
            *_design(view),
            WEIGHTING[method],
            *_borrowing(view),
            *_intervals(view),
        ]
    )
    yield " ".join(_assumptions(view))


def _at(view: EstimateView, holds: Callable[[Assessment], object], *, answered: bool = False) -> str:
    """The sites of which something holds, in words; nothing if there are none."""
    pairs = view.answered if answered else view.whole
    sites = list(dict.fromkeys(site for site, model in pairs if holds(view.whole[site, model])))
    if len(sites) == len(view.sites):
        return "the site" if len(sites) == 1 else "every site"
    return listed(sites)


def _design(view: EstimateView) -> Iterator[str]:
    if at := _at(view, lambda a: a.target.split):
        yield f"At {at}, statistics were given separately for cases and non-cases."
    if at := _at(view, lambda a: any(has_risk(s.term) for s in a.balance.statistics)):
        yield f"Those of {at} included the distribution of risk scores, tailored to follow models' predictions."
    if at := _at(view, lambda a: any(s.low < s.high and not has_risk(s.term) for s in a.target.statistics)):
        ranges = "by their middles, or left out if wide" if view.result.settings.method == "paper" else "as ranges"
        yield f"Figures that were rounded or withheld at {at} were taken {ranges}."
    for summary in view.result.summaries:
        used = {(s.term, s.among) for s in view.whole[summary.site, view.models[0]].balance.statistics}
        if len(used) < len({(s.term, s.among) for s in summary.statistics}):
            yield "Some of the statistics given were left unmatched, by choice or for a reason given under Findings."
            return


def _borrowing(view: EstimateView) -> Iterator[str]:
    for among in ("cases", "non_cases"):
        shares = [c.borrowed for pair in view.answered for c in view.whole[pair].classes if c.among == among]
        if any(shares):
            amount = f"{'up to ' * (min(shares) < max(shares))}{max(shares):.0%}"
            yield (
                f"Internal {WHO[among]} were few for the number of statistics, so {amount} of their starting weight "
                "was borrowed from all rows, in proportion to the model's recalibrated predictions."
            )


def _intervals(view: EstimateView) -> Iterator[str]:
    settings, level = view.result.settings, f"{view.result.confidence_level * 100:g}%"
    if not view.answered:
        return
    if settings.method != "paper":
        yield (
            f"The {level} intervals are for the site's patients at large, like those of a validation. They come from "
            "influence functions, and allow for the sampling of the site and of the internal rows, for statistics "
            "known only as ranges, and for differences that no statistic shows, in proportion to those that are seen."
        )
    elif settings.resamples > 1:
        yield (
            f"The {level} intervals add the site's own sampling to the spread over {settings.resamples:,} bootstrap "
            f"resamples of the internal rows (seed {settings.seed}). They leave out any unseen shift, and so may be "
            "too narrow."
        )
    else:
        yield "No intervals were computed."
        return
    if at := _at(view, lambda a: a.target.size is None, answered=True):
        yield f"The size of {at} was unknown, and it was taken to have {ASSUMED_IN_CLASS} in its smaller class."
    if at := _at(view, lambda a: a.target.effective_size is not None, answered=True):
        yield f"The survey weights of {at} were allowed for through its effective size."


def _assumptions(view: EstimateView) -> Iterator[str]:
    yield (
        "The estimates assume that the outcome and the features mean the same in both places, that the internal rows "
        "were not used to train the models, and that the sites differ from them mainly in what the statistics describe."
    )
    if at := _at(view, lambda a: not a.target.split, answered=True):
        yield (
            f"At {at}, statistics were not split by outcome, so features are also assumed to bear on the outcome as "
            "they do internally, and the estimated AUROC is no surer than the internal one."
        )
    for split, assumed in ((True, "the internal rate"), (False, "the internal risk for given features")):
        if at := _at(view, lambda a: a.target.outcome_rate is None and a.target.split == split, answered=True):  # noqa: B023
            yield f"The outcome rate at {at} was unknown, and {assumed} was assumed to hold."
    if at := _at(view, lambda a: a.verdict == "refused"):
        yield f"Estimates for {at} were refused where the checks failed, for the reasons given under Findings."
