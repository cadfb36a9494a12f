"""What is known of a site, and what an estimate for it has to take on trust."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Floats
from elsewhere.findings import Finding
from elsewhere.findings.estimation import (
    INTERNAL_RATE_ASSUMED,
    INTERNAL_RISK_ASSUMED,
    NO_SIZE,
    NOT_AT_HORIZON,
    NOT_SPLIT,
)
from elsewhere.metrics.size_check import check_size
from elsewhere.outcomes import Among
from elsewhere.summaries.statistics import EffectiveSize, Range, Statistic
from elsewhere.summaries.terms import Band, Scores, Square, Term, has_risk

WHO = {"cases": "cases", "non_cases": "non-cases", "all": "people"}


@dataclass(frozen=True, eq=False)
class Target:
    """The statistics to match, of one site or of one subgroup there.

    `rate` is the middle of `outcome_rate` or, where that is unknown, the internal rate. `findings` are what has been
    noticed so far. With censoring, statistics `of_everyone` are not matched beside those of the weighted classes.
    """

    site: str
    subgroup: str | None
    size: int | None
    effective_size: EffectiveSize | None
    outcome_rate: Range | None
    rate: float
    statistics: tuple[Statistic, ...]
    scores: Scores
    findings: tuple[Finding, ...] = ()
    of_everyone: tuple[Statistic, ...] = ()

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        return tuple(dict.fromkeys(statistic.term for statistic in self.statistics))

    @property
    def split(self) -> bool:
        """Whether any statistic is of cases or non-cases alone."""
        return any(statistic.among != "all" for statistic in self.statistics)

    @property
    def separable(self) -> bool:
        """Whether each class can be weighted by itself."""
        return all(s.among != "all" for s in self.statistics) and (self.split or self.outcome_rate is not None)

    def share(self, among: Among) -> float:
        return {"all": 1.0, "cases": self.rate, "non_cases": 1 - self.rate}[among]

    def people(self, statistic: Statistic) -> int | None:
        """How many the statistic's mean is over, if the site says."""
        return statistic.people or (None if self.size is None else round(self.size * self.share(statistic.among)))

    def effective_people(self, statistic: Statistic) -> float | None:
        """As `people`, but fewer where survey weights make the mean less precise."""
        people = self.people(statistic)
        if people is None or self.size is None or self.effective_size is None:
            return people
        if self.is_censored and statistic.among != "all":
            return people / (self.size * float(self.person_share[int(statistic.among == "cases")]))
        return people * self.effective_size.all / self.size

    @property
    def person_share(self) -> Floats:
        """The share of the site that one effective non-case stands for, and one effective case."""
        effective = self.effective_size
        if effective is not None and effective.cases and effective.non_cases:
            return np.array([(1 - self.rate) / effective.non_cases, self.rate / effective.cases])
        size = self.size if effective is None else effective.all
        return np.full(2, 1 / size if size else (min(self.rate, 1 - self.rate) or 1) / constants.ASSUMED_IN_CLASS)

    @property
    def is_censored(self) -> bool:
        return self.effective_size is not None and self.effective_size.is_of_censored

    @property
    def share_of_one(self) -> float:
        """With censoring, the share of the site that one effective patient stands for, whatever their follow-up."""
        assert self.effective_size is not None
        return 1 / self.effective_size.all

    def noting(self, *findings: Finding) -> "Target":
        placed = (replace(finding, site=self.site, subgroup=self.subgroup) for finding in findings)
        return replace(self, findings=(*self.findings, *placed))

    def table1_part(self) -> "Target":
        """Without the statistics that only a tailored request adds."""
        squared = {term.column for term in self.terms if isinstance(term, Square)}
        added = {term for term in self.terms if has_risk(term) or (isinstance(term, Band) and term.column in squared)}
        return replace(self, statistics=tuple(s for s in self.statistics if s.term not in added), scores={})


def assumptions(target: Target) -> Iterator[Finding]:
    # That finding already says what is assumed for want of a split and an outcome rate.
    if all(finding.code != NOT_AT_HORIZON.code for finding in target.findings):
        if not target.split:
            yield NOT_SPLIT()
        if target.outcome_rate is None:
            yield INTERNAL_RATE_ASSUMED() if target.split else INTERNAL_RISK_ASSUMED()
    if target.size is None:
        yield NO_SIZE(assumed=constants.ASSUMED_IN_CLASS)


def size_findings(target: Target) -> Iterator[Finding]:
    """As for a validation on the site's rows."""
    size, rate, effective = target.size, target.outcome_rate or Range(0, 1), target.effective_size
    if size is None:
        return
    # Where the rate is a range or unknown, these are the most that the classes can have.
    people = size if effective is None else effective.all
    cases, non_cases, exact = people * rate.high, people * (1 - rate.low), (rate.high - rate.low) * people < 1
    if effective is not None and effective.cases is not None and effective.non_cases is not None:
        cases, non_cases, exact = effective.cases, effective.non_cases, True
    fewest, rarer = min((cases, "cases"), (non_cases, "non-cases"))
    held = f"{fewest:,.0f} {rarer}" if exact else f"fewer than {int(fewest + 1e-6) + 1:,} {rarer}"
    if not exact and target.outcome_rate is not None:  # A hidden count may be far under its upper limit.
        fewest = min(people * rate.low, people * (1 - rate.high))
    if effective is not None:
        held = f"the equivalent of {held}, given the weights"
    yield from check_size("The subgroup" if target.subgroup else "The site", held, fewest, size, target.subgroup)
