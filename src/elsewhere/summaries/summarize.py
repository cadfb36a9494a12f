"""A site answers a request from its rows."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from elsewhere.data import extract
from elsewhere.data.cohort import Cohort
from elsewhere.data.load import PatientRows, as_cohort, cohort_batches, is_streamed
from elsewhere.files import PathLike
from elsewhere.findings import Finding
from elsewhere.findings.catalogue import discreet
from elsewhere.findings.rows import ABSENT_FEATURES
from elsewhere.inputs import Competing, Event, Frame
from elsewhere.summaries.assembly import fields_from_tallies
from elsewhere.summaries.disclosure import DEFAULT_MIN_CELL
from elsewhere.summaries.earlier import EarlierAnswers, check_against
from elsewhere.summaries.follow_up import check_site_follow_up
from elsewhere.summaries.notices import ColumnWarning, notices_text
from elsewhere.summaries.policies import policy_of
from elsewhere.summaries.request import Request, as_request
from elsewhere.summaries.site_columns import SiteColumns
from elsewhere.summaries.site_mapping import WEIGHTS, GivenMapping
from elsewhere.summaries.site_reader import SiteReader
from elsewhere.summaries.summary import Summary
from elsewhere.summaries.tally import Tallier
from elsewhere.summaries.terms import columns_of


def summarize(
    data: PatientRows,
    request: Request | PathLike,
    *,
    mapping: GivenMapping | None = None,
    policy: str | None = None,
    min_cell: int | None = None,
    earlier: EarlierAnswers = (),
    site: str | None = None,
    outcome: str | None = None,
    event: Event | None = None,
    time: str | None = None,
    horizon: float | None = None,
    competing: Competing | None = None,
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
    mapping : mapping or path, optional
        How the site's columns become the request's: a file such as `suggest_mapping` writes, or for each of the
        request's columns the site's name, or any of `name`, `missing`, `recode`, `multiply`, `divide` and `add`.
    policy : {"cms", "all-of-us", "opensafely", "acro"}, optional
        The published rules to follow. The default is those of CMS.
    min_cell : int, optional
        No count from 1 to `min_cell - 1` is released, nor anything from which one follows. The default is the
        policy's, 11 for CMS. 0 gives exact figures.
    earlier : Summary or path, or a list of them
        What the site has released before. The answer is refused if its patients may differ from theirs by only a few.
    site : str, optional
        The site's name in the summary. The default is the file's name.
    outcome : str, optional
        The outcome's column, if the site's name for it is not the request's.
    event : str, number or bool, optional
        The outcome's value that marks a case, if it is not the request's.
    time : str, optional
        For a censored outcome, the column of the follow-up time, if the site's name for it is not the request's.
    horizon : float, optional
        The request carries it. If it is given here too, it must be the same.
    competing : list, optional
        The statuses that are competing events, if they are not the request's.
    weights : str, optional
        A column of survey weights.
    long_features : path or data frame, optional
        More features, with a line for each patient and feature.

    Returns
    -------
    Summary
        Print it to see all that it holds, and save it to send it back. Columns that look unlike the request's
        dictionary draw a warning, and are its `notices`.

    Examples
    --------
    >>> import elsewhere as ew
    >>> summary = ew.summarize("site.csv", "request.json", site="Leeds")
    >>> summary.site, summary.min_cell
    ('Leeds', 11)
    >>> summary.save("leeds.json")
    """
    rules, asked = policy_of(policy, min_cell), as_request(request)
    columns = SiteColumns.of(asked, mapping, outcome=outcome, time=time, weights=weights)
    coding = {"event": asked.event if event is None else event, **_censoring(asked, time, horizon, competing)}
    is_optional = not (asked.by_outcome or asked.follow_up or columns.is_renamed(asked.outcome) or outcome)
    has_own_codes = event is not None or competing is not None
    reader = SiteReader(asked, columns, coding, outcome_optional=is_optional, has_own_codes=has_own_codes)
    roles: dict[str, Any] = {
        "outcome": columns.place(asked.outcome),
        "time": columns.place(asked.follow_up.time) if asked.follow_up else None,
        "weights": columns.place(WEIGHTS) if columns.is_renamed(WEIGHTS) else weights,
        **coding,
    }
    sources, everyone = [*map(columns.source, columns.wanted)], None
    if asked.follow_up and isinstance(weights, str | None) and is_streamed(data, sources, long_features):
        # A censoring weight depends on all the rows, so its few columns are read whole, and the others in batches.
        batches = cohort_batches(data, columns=sources, prepare=reader.prepared)
        batches = chain([next(batches)], batches)  # The first batch shows every problem at once.
        few = [name for name in columns.wanted if name in (*columns.roles, *columns_of(asked.subgroups, {}))]
        prepare = partial(reader.prepared_in_part, few)
        everyone = as_cohort(data, **roles, columns=map(columns.source, few), prepare=prepare)
    else:
        batches = cohort_batches(
            data,
            **roles,
            long_features=long_features,
            columns=[*map(columns.source, asked.columns), *columns.displaced],
            outcome_optional=is_optional,
            prepare=reader.prepared,
        )
    name = (Path(data).stem if isinstance(data, str | Path) else "site") if site is None else str(site)
    tallier = Tallier(asked, with_spread=not rules.is_exact)
    read = chain([] if everyone is None else [everyone], tallier.add(batches, everyone))
    noticed = [finding for cohort in read for finding in _reading_findings(cohort, asked)]
    summary = Summary(**fields_from_tallies(asked, tallier.tallies(), rules, name))
    check_against(earlier, summary)
    # A site that releases exact counts still keeps its paths and line numbers. Without those, batches that noticed
    # the same thing have equal findings.
    released = (discreet(finding, max(rules.min_cell, DEFAULT_MIN_CELL)) for finding in noticed)
    if notices := tuple(reader.sample.notices()):
        warnings.warn(notices_text(notices), ColumnWarning, stacklevel=2)
    return replace(summary, findings=(*dict.fromkeys(released), *summary.findings), notices=notices)


def _censoring(
    request: Request, time: str | None, horizon: float | None, competing: Competing | None
) -> dict[str, Any]:
    """The keywords with which to read the site's follow-up."""
    asked = request.follow_up
    check_site_follow_up(asked, time, horizon, competing)
    if asked is None:
        return {}
    return {"horizon": asked.horizon, "competing": asked.competing if competing is None else competing}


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
