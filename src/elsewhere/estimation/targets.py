"""From the summaries as they were given to targets that the internal rows can be matched to."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from elsewhere.data.cohort import Cohort
from elsewhere.errors import DataError, UsageError, abridged, suggest
from elsewhere.estimation.problems import ASSUMED_IN_CLASS, Target
from elsewhere.findings import Finding, is_refusal
from elsewhere.metrics.sample_size import check_size
from elsewhere.published.matching import match
from elsewhere.summaries.summary import Statistic, Subgroup, Summary
from elsewhere.summaries.terms import Missing, Risk, Term, check_terms, columns_of, factors_of

UNNAMED_OUTCOME = "outcome"
MOST_PEOPLE = 10**11


@dataclass(frozen=True)
class Site:
    """A summary with its labels matched, the target for all its people, and one for each subgroup's condition."""

    summary: Summary
    whole: Target
    subgroups: dict[Term, Target]
    findings: list[Finding]


def gather(summaries: object) -> list[Summary]:
    """One or several summaries or paths, as summaries with different names. A mapping's keys name its sites."""
    if isinstance(summaries, Mapping):
        named = [(name, gather(given)) for name, given in summaries.items()]
        return gather(
            [
                replace(s, site=str(name) if len(found) == 1 else f"{name}: {s.site}")
                for name, found in named
                for s in found
            ]
        )
    listed = summaries if isinstance(summaries, list | tuple | Iterator) else [summaries]
    found: list[Summary] = []
    for given in listed:
        if isinstance(given, str | os.PathLike):
            from elsewhere.published.read import read_summaries

            found += read_summaries(given)
        elif isinstance(given, Summary):
            found.append(given)
        else:
            raise UsageError(f"A {type(given).__name__} is not a summary. Pass what summarize or read_summary gave.")
    if not found:
        raise UsageError("There is no summary. Pass at least one.")
    totals, seen = Counter(summary.site for summary in found), Counter[str]()
    for at, summary in enumerate(found):
        seen[summary.site] += 1
        found[at] = (
            summary if totals[summary.site] == 1 else replace(summary, site=f"{summary.site} ({seen[summary.site]})")
        )
    return found


def prepare(summaries: Sequence[Summary], cohort: Cohort, drop: Iterable[str]) -> list[Site]:
    matched = [match(summary, cohort) for summary in summaries]
    unwanted = {drop} if isinstance(drop, str) else set(drop)
    known = {name for summary in matched for s in summary.statistics for name in _names(s)} if unwanted else set()
    if unknown := unwanted - known:
        raise UsageError(f"No statistic or column is called {min(unknown)!r}. {suggest(min(unknown), sorted(known))}")
    return [_site(summary, cohort, unwanted) for summary in matched]


def variables_of(statistic: Statistic) -> list[str]:
    """The columns and scores that a statistic's term names."""
    return [f"score {f.score}" if isinstance(f, Risk) else f.column for f in factors_of(statistic.term)]


def _names(statistic: Statistic) -> set[str]:
    return {statistic.name, str(statistic.term), statistic.label or statistic.name, *variables_of(statistic)}


def _site(summary: Summary, cohort: Cohort, unwanted: set[str]) -> Site:
    _validate(summary, cohort)
    absent: dict[str, None] = {}

    @cache
    def lacks(part: Term) -> bool:
        columns = dict.fromkeys(name for name in columns_of([part], summary.scores) if name not in cohort)
        absent.update(columns)
        return bool(columns)

    def usable(statistics: Sequence[Statistic]) -> tuple[Statistic, ...]:
        wanted = (s for s in statistics if not (unwanted and unwanted & _names(s)))
        kept = [
            s for s in wanted if not any(lacks(Risk(f.score) if isinstance(f, Risk) else f) for f in factors_of(s.term))
        ]
        return _merged(kept, summary.site)

    whole = Target(
        summary.site,
        None,
        summary.size,
        summary.outcome_rate,
        usable(summary.statistics),
        summary.scores,
        summary.effective_size,
    )
    subgroups = {
        g.condition: Target(
            summary.site,
            str(g.condition),
            g.size,
            g.outcome_rate,
            usable(g.statistics),
            summary.scores,
            g.effective_size,
        )
        for g in summary.subgroups
        if not lacks(g.condition)
    }
    findings = list(summary.findings)
    listed = abridged(map(repr, absent), 8)
    refused = is_refusal(findings)
    if all(isinstance(statistic.term, Missing) for statistic in whole.statistics) and not (unwanted or refused):
        why = f"it lacks the columns {listed}" if absent else " ".join(f"{f.message} {f.remedy}" for f in findings[:3])
        raise DataError(
            f"No statistic of {summary.site} can be used with {cohort.source}: {why or 'there are none'}. "
            "Check that the summary answers a request made from these rows; `elsewhere inspect` shows what it holds."
        )
    if absent:
        message = f"Statistics of {listed} are not used, because {cohort.source} has no such column."
        findings.append(Finding("unused", "caution", message, "Add the column to use them.", next(iter(absent))))
    return Site(summary, whole, subgroups, findings)


def _validate(summary: Summary, cohort: Cohort) -> None:
    names = {name.casefold() for name in (summary.outcome, cohort.outcome_name) if name and name != UNNAMED_OUTCOME}
    if len(names) > 1:
        raise DataError(
            f"The summary of {summary.site} is of the outcome {summary.outcome!r}, not {cohort.outcome_name!r}. "
            "Use the summary that answers this request or, if they are one outcome, give the column that name."
        )
    groups: list[Summary | Subgroup] = [summary, *summary.subgroups]
    for group in groups:
        check_terms([statistic.term for statistic in group.statistics], summary.scores)
        rate = group.outcome_rate
        if (rate is not None and not 0 <= rate.low <= rate.high <= 1) or (
            group.size is not None and not 1 <= group.size <= MOST_PEOPLE
        ):
            raise DataError(
                f"{summary.site} has {group.size} people and an outcome rate of {rate}. Give a positive number of "
                "people, and the rate as a proportion from 0 to 1."
            )
        if group.effective_size and not 1 <= group.effective_size.all <= (group.size or MOST_PEOPLE):
            raise DataError(
                f"{summary.site} has an effective size of {group.effective_size.all}. Give one from 1 to its number "
                "of people."
            )
        for s in group.statistics:
            if not -np.inf < s.low <= s.high < np.inf:
                raise DataError(
                    f"'{s.name}' at {summary.site} runs from {s.low} to {s.high}. Give finite ends, in order."
                )


def _merged(statistics: Sequence[Statistic], site: str) -> tuple[Statistic, ...]:
    """One statistic for each term and group: where there are several, the range that they share."""
    found: dict[tuple[Term, str], Statistic] = {}
    for s in statistics:
        if (first := found.setdefault((s.term, s.among), s)) is not s:
            low, high = max(first.low, s.low), min(first.high, s.high)
            if low > high:
                raise DataError(f"{site} gives '{s.name}' twice, as {first.low:g} and as {s.low:g}. Remove one.")
            found[s.term, s.among] = replace(first, low=low, high=high)
    return tuple(found.values())


def assumptions(target: Target) -> Iterator[Finding]:
    """What the estimate has to take on trust, given the kinds of statistic that the site gave."""
    if not target.split:
        yield Finding(
            "not_split",
            "caution",
            "The statistics are not split by outcome, so the estimate assumes that features bear on the outcome "
            "there as they do here. That serves for calibration in the large, but the AUROC is no surer than the "
            "internal one.",
            "Ask for the same statistics among cases and non-cases.",
        )
    if target.outcome_rate is None:
        assumed = (
            "the internal outcome rate holds there" if target.split else "the risk for given features is unchanged"
        )
        yield Finding(
            "no_outcome_rate",
            "caution",
            f"The site gives no outcome rate, so the estimate assumes that {assumed}. Calibration and Brier scores "
            "rest on that assumption.",
            "Ask for the number of cases.",
        )
    if target.size is None:
        yield Finding(
            "no_size",
            "caution",
            f"The site's size is unknown. The intervals are those of a site with {ASSUMED_IN_CLASS} in its smaller "
            "class, and are too narrow if it has fewer.",
            "Ask for the number of people.",
        )


def size_findings(target: Target) -> Iterator[Finding]:
    """As for a validation on the site's rows."""
    size, rate, effective = target.size, target.outcome_rate, target.effective_size
    if size is None:
        return
    # Where the rate is a range or unknown, these are the most that the classes can have.
    low, high = (0.0, 1.0) if rate is None else (rate.low, rate.high)
    people = size if effective is None else effective.all
    cases, non_cases, exact = people * high, people * (1 - low), (high - low) * people < 1
    if effective is not None and effective.cases is not None and effective.non_cases is not None:
        cases, non_cases, exact = effective.cases, effective.non_cases, True
    fewest, rarer = min((cases, "cases"), (non_cases, "non-cases"))
    held = f"{fewest:,.0f} {rarer}" if exact else f"fewer than {round(fewest) + 1:,} {rarer}"
    if effective is not None:
        held = f"the equivalent of {held}, given the weights"
    yield from check_size(
        "The site" if target.subgroup is None else "The subgroup", held, fewest, size, target.subgroup
    )
