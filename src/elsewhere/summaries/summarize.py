"""A site answers a request from its rows."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from elsewhere.arrays import Bools, Floats
from elsewhere.data import extract
from elsewhere.data.cohort import Cohort
from elsewhere.data.load import PatientRows, cohort_batches
from elsewhere.files import PathLike
from elsewhere.findings import Finding
from elsewhere.findings.catalogue import discreet
from elsewhere.findings.rows import ABSENT_FEATURES
from elsewhere.inputs import Event, Frame
from elsewhere.summaries.assembly import Tallies, summary_from_tallies
from elsewhere.summaries.disclosure import DEFAULT_MIN_CELL, check_min_cell
from elsewhere.summaries.plan import Plan, plan_cells
from elsewhere.summaries.request import Request, as_request
from elsewhere.summaries.summary import Summary
from elsewhere.summaries.term_values import TermCalculator

BATCHES_AT_ONCE = 3
StratumSums = dict[tuple[bool, ...], Floats]  # By whether the stratum is in each subgroup.


def summarize(
    data: PatientRows,
    request: Request | PathLike,
    *,
    min_cell: int = DEFAULT_MIN_CELL,
    site: str | None = None,
    outcome: str | None = None,
    event: Event | None = None,
    weights: str | None = None,
    long_features: PathLike | Frame | None = None,
) -> Summary:
    """The statistics that a request asks for, from a site's rows.

    Parameters
    ----------
    data : path, data frame or Cohort
        The site's rows, one for each patient.
    request : Request or path
        What the evaluator asks for.
    min_cell : int
        No count from 1 to `min_cell - 1` is released, nor anything from which one follows. 0 hides nothing.
    site : str, optional
        The site's name in the summary. The default is the file's name.
    outcome : str, optional
        The outcome's column, if the site's name for it is not the request's.
    event : str, number or bool, optional
        The outcome's value that marks a case, if it is not the request's.
    weights : str, optional
        A column of survey weights.
    long_features : path or data frame, optional
        More features, with a line for each patient and feature.

    Returns
    -------
    Summary
        Print it to see all that it holds, and save it to send it back.

    Examples
    --------
    >>> import elsewhere as ew
    >>> summary = ew.summarize("site.csv", "request.json", site="Leeds")
    >>> summary.site, summary.min_cell
    ('Leeds', 10)
    >>> summary.save("leeds.json")
    """
    check_min_cell(min_cell)
    asked = as_request(request)
    plan = plan_cells(asked)
    batches = cohort_batches(
        data,
        outcome=outcome or (None if isinstance(data, Cohort) else asked.outcome),
        event=asked.event if event is None else event,
        weights=weights,
        long_features=long_features,
        columns=asked.columns,
        outcome_optional=not asked.by_outcome and outcome is None,
    )
    name = (Path(data).stem if isinstance(data, str | Path) else "site") if site is None else str(site)
    tallies, noticed = tally(batches, asked, plan)
    summary = summary_from_tallies(asked, plan, tallies, min_cell=min_cell, site=name)
    # A site that releases exact counts still keeps its paths and line numbers. Without those, batches that noticed
    # the same thing have equal findings.
    released = (discreet(finding, max(min_cell, DEFAULT_MIN_CELL)) for finding in noticed)
    return replace(summary, findings=(*dict.fromkeys(released), *summary.findings))


def tally(batches: Iterable[Cohort], request: Request, plan: Plan) -> tuple[Tallies, list[Finding]]:
    """The plan's sums over all batches, and the findings from reading them. Some are tallied while the next is read."""
    strata: StratumSums = {}
    waiting: deque[Future[tuple[StratumSums, list[Finding]]]] = deque()
    findings: list[Finding] = []
    has_outcome = False

    def collect(leave: int) -> None:
        while len(waiting) > leave:
            found, noticed = waiting.popleft().result()
            findings.extend(noticed)
            for membership, sums in found.items():
                strata[membership] = strata.get(membership, 0) + sums

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(BATCHES_AT_ONCE) as pool:
        for cohort in batches:
            has_outcome = cohort.has_outcome or request.by_outcome
            outcome = cohort.outcome if has_outcome else np.zeros(cohort.size, dtype=bool)
            waiting.append(pool.submit(_tally_batch, cohort, outcome, request, plan))
            collect(BATCHES_AT_ONCE - 1)
        collect(0)
    keys = sorted(strata)
    stacked = np.array([strata[key] for key in keys]).reshape(len(keys), -1, 2 + len(plan.terms))
    sums, squares = stacked[:, :, :-1], stacked[:, :, -1]
    membership_table = np.array(keys, dtype=bool).reshape(len(keys), len(request.subgroups))
    if stacked.shape[1] == 2:
        return Tallies(membership_table, sums, has_outcome=has_outcome), findings
    return Tallies(membership_table, sums[:, :2], sums[:, 2:], squares[:, 2:], has_outcome), findings


def _tally_batch(cohort: Cohort, outcome: Bools, request: Request, plan: Plan) -> tuple[StratumSums, list[Finding]]:
    """For each stratum, a row of tallies for non-cases and one for cases, and both again with any survey weights.
    Each row ends with the sum of the squared weights."""
    calculator, found = TermCalculator(cohort, request.scores), {}
    for membership, members in calculator.strata(request.subgroups):
        # A row without weight adds to no sum, so it must not make a group look large enough to describe.
        counted = members if cohort.weights is None else members & (cohort.weights > 0)
        groups = np.array([counted & ~outcome, counted & outcome], dtype=np.float64)
        groups = (groups if cohort.weights is None else np.vstack([groups, groups * cohort.weights])).T
        squares = np.einsum("ij,ij->j", groups, groups)
        found[membership] = np.vstack([groups.sum(axis=0), calculator.sums(plan.terms, groups), squares]).T
    return found, list(_reading_findings(cohort, request))


def _reading_findings(cohort: Cohort, request: Request) -> Iterator[Finding]:
    """A column is checked when it is first used, so these are complete only once the cohort has been tallied."""
    for finding in cohort.findings:
        # A cohort that has served elsewhere may know of columns that the request does not name.
        if "column" in finding.fields and str(finding.fields["column"]) not in map(cohort.find, request.columns):
            continue
        # An extract says which covariates it looked for, so its zeros are true, as they are inside the database.
        if finding.code == ABSENT_FEATURES.code and _is_of_extract(Path(str(finding.fields["source"]))):
            continue
        yield finding


def _is_of_extract(features: Path) -> bool:
    return features.name == extract.FEATURES and features.with_name(extract.SETTINGS).is_file()
