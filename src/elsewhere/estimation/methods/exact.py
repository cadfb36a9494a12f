"""Equation 5 of the paper, on all rows: every statistic is matched, or the site is refused."""

from collections.abc import Iterator, Sequence

from elsewhere.estimation.designs import Problem
from elsewhere.estimation.methods.solution import Solution, explain_failure, match_exactly
from elsewhere.estimation.regression import InfluenceRegression
from elsewhere.findings import Finding


def weigh(problem: Problem, models: Sequence[InfluenceRegression]) -> Iterator[Solution]:
    """The weights are the same for every model."""
    found, findings = match_exactly(problem, models[0]), list[Finding]()
    if found.status != "converged":
        found, findings = explain_failure(problem, models[0], found)
    return (Solution(problem, regression, found, findings) for regression in models)
