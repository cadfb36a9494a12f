"""Designs a request from the evaluator's rows and models."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from threadpoolctl import threadpool_limits

from elsewhere.data.cohort import Cohort
from elsewhere.data.load import as_cohort, read_frame
from elsewhere.errors import DataError, UsageError, check_choice
from elsewhere.files import PathLike
from elsewhere.precision import widen
from elsewhere.requests.choice import Chooser
from elsewhere.requests.exclusive import exclusive_sets
from elsewhere.requests.features import named_features
from elsewhere.summaries.plan import plan_cells
from elsewhere.summaries.request import Condition, Request
from elsewhere.summaries.term_values import Evaluator
from elsewhere.summaries.terms import Band, Flag, Level, Term

DEFAULT_BUDGET, BUDGET_PER_MODEL = 150, 30
MAX_SUBGROUPS = 40


def request(
    data: object,
    *,
    outcome: Any = None,
    predictions: Any = None,
    features: Iterable[str] | None = None,
    design: Literal["tailored", "table1"] = "tailored",
    by_outcome: bool = True,
    importance: Mapping[str, float] | PathLike | None = None,
    budget: int | None = None,
    subgroups: Iterable[str] | Mapping[str, Sequence[float] | None] = (),
    terms: Iterable[Term] = (),
    site_runs_model: bool = False,
    event: object = None,
    weights: Any = None,
    long_features: PathLike | None = None,
) -> Request:
    """The statistics to ask of other sites. The request holds no row of `data`.

    With `design="table1"`, they are each feature's share, levels, or mean and variance. Named `features` are all
    asked for; otherwise those that matter to the models, by `importance` (coefficients or gains; 0.1 or more in size
    counts) or else as learnt from the predictions. With `"tailored"`, `features` are the pool to choose from, and
    the request adds a score that mimics each model, or the model's own predictions if `site_runs_model`.

    `budget` is the most terms to choose. `subgroups` names columns, or maps numeric ones to the cuts between their
    bands, within which the site should answer too. `terms` are asked for besides.
    """
    check_choice("design", design, ("tailored", "table1"))
    if site_runs_model and design == "table1":
        raise UsageError("A Table 1 holds no predictions. Drop site_runs_model, or use the tailored design.")
    if budget is not None and budget < 1:
        raise UsageError(f"The budget is {budget}. Allow at least one term.")
    cohort = as_cohort(
        data, outcome=outcome, predictions=predictions, weights=weights, event=event, long_features=long_features
    )
    if cohort.outcome.all() or not cohort.outcome.any():
        raise DataError(f"The outcome in {cohort.source} has one class only. Give rows with cases and non-cases.")
    names = None if features is None else [features] if isinstance(features, str) else list(features)
    chooser = Chooser(cohort, names, _importance(importance))
    budget = budget or max(DEFAULT_BUDGET, BUDGET_PER_MODEL * len(cohort.predictions))
    if not chooser.pool and not terms:
        raise DataError(f"No column of {cohort.source} can be asked about. Add the model's features to it.")
    if not chooser.pool:
        chosen: list[Term] = []
    elif design == "tailored":
        # A greedy choice of rules would turn the rounding of threaded sums into another request.
        with threadpool_limits(1, "blas"):
            chosen = chooser.tailored(budget, site_runs_model)
    else:
        chosen = chooser.table(chooser.important(), budget) if names is None else chooser.table(chooser.pool, None)
    chosen += chooser.never_seen() if chosen else ()
    chosen = list(dict.fromkeys([*chosen, *terms]))
    missing = chooser.missing(chosen)
    asked = Request(
        cohort.outcome_name,
        tuple(dict.fromkeys([*chosen, *missing])),
        design,
        by_outcome,
        event=None if event is None else str(event),
        exclusive=_exclusive(cohort, chosen),
        subgroups=_conditions(cohort, subgroups),
        findings=(*chooser.findings, *cohort.findings),
        scores=chooser.scores,
    )
    if terms:
        plan_cells(asked)  # Refuses here what the site would have to refuse.
    return asked


def _importance(given: Mapping[str, float] | PathLike | None) -> dict[str, float] | None:
    if given is None:
        return None
    try:
        pairs = read_frame(given).iter_rows() if isinstance(given, str | os.PathLike) else given.items()
        sizes = {str(name): abs(float(size)) for name, size in pairs}
    except (AttributeError, TypeError, ValueError):
        raise UsageError("Give importance as a mapping from features to numbers, or a file of two columns.") from None
    return {name: size for name, size in sizes.items() if size > 0 and name.casefold().strip("()") != "intercept"}


def _exclusive(cohort: Cohort, terms: Sequence[Term]) -> tuple[tuple[str, ...], ...]:
    flags = sorted((term for term in terms if isinstance(term, Flag) and not term.negated), key=str)
    positions = {flag.column: at for at, flag in enumerate(flags)}
    return tuple(exclusive_sets(Evaluator(cohort, {}).values(flags).values, positions))


def _conditions(cohort: Cohort, wanted: Iterable[str] | Mapping[str, Sequence[float] | None]) -> tuple[Condition, ...]:
    cuts = wanted if isinstance(wanted, Mapping) else dict.fromkeys([wanted] if isinstance(wanted, str) else wanted)
    conditions: list[Condition] = []
    for name, given in cuts.items():
        (feature,) = named_features(cohort, [name])
        places = [] if given is None else np.unique(widen(given)).tolist()
        if not np.isfinite(places).all():
            raise UsageError(f"The cuts of {name!r} are {places}. Give finite numbers.")
        if places and feature.kind != "numeric":
            raise UsageError(f"Subgroups of {name!r} take no cuts. Give its name alone.")
        if not places and feature.kind == "numeric":
            raise UsageError(
                f"Subgroups of {name!r} need cuts, as in {{{name!r}: [50, 70]}} or --subgroup {name}=50,70."
            )
        if places:
            ends = [None, *places, None]
            conditions += (Band(feature.name, low, high) for low, high in pairwise(ends))
        elif feature.kind == "binary":
            conditions += Flag(feature.name), Flag(feature.name, negated=True)
        else:
            conditions += (Level(feature.name, level) for level in feature.levels)
    if len(conditions) > MAX_SUBGROUPS:
        raise UsageError(f"That makes {len(conditions)} subgroups, and the limit is {MAX_SUBGROUPS}. Merge some.")
    return tuple(conditions)
