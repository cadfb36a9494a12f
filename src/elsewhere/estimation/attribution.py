"""The change from a model's internal figure to its estimate, shared out among the variables.

As in a Blinder-Oaxaca decomposition, the internal rows first get the site's distribution of the variables, and then
its outcomes. Each step moves the weights in a straight line. At weights w on the way, the metric changes at the rate
dw @ f, where f is its influence. With T the terms of the variables, and e the outcome less its risk under w, that rate
is split as follows, and each share is integrated along the way.

    distribution  f is regressed on T. A term's share is its coefficient times the change in its mean.
    association   In the second step, dw / w is regressed on T, e and e T. The coefficients of e T are the changes in
                  the terms' log odds ratios. A term's share is what its change does to the mean residual of f.
    baseline risk Likewise, from the coefficient of e, which is a change in everyone's log odds.

The influence is a function of the prediction, so a variable counts through all that the model makes of it: lines, rules
and interactions alike. Only the variables that the site described get a share.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from elsewhere import constants
from elsewhere.arrays import Bools, Floats, Indices
from elsewhere.estimation.designs import ranges
from elsewhere.estimation.site_weights import SiteWeights
from elsewhere.estimation.term_matrix import TermMatrix, filled_with_means
from elsewhere.metrics.calibration import fit_line
from elsewhere.metrics.measured import Undefined
from elsewhere.metrics.registry import Metric
from elsewhere.metrics.sample import Sample, logit
from elsewhere.summaries.statistics import Statistic
from elsewhere.summaries.term_values import TermCalculator
from elsewhere.summaries.terms import Band, Hinge, Term, Value
from elsewhere.weighting.columns import Columns
from elsewhere.weighting.covariance import Covariance, effective_size, moments, scale_of
from elsewhere.weighting.tilting import tilt

NODES = 2  # Of Gauss-Legendre quadrature in each step, which is then exact for a cubic.
KNOTS = (0.1, 0.35, 0.65, 0.9)  # The quantiles at which the spline of a number bends.


@dataclass(frozen=True)
class Attribution:
    """The shares of the change. `distribution` and `association` have the same variables."""

    distribution: dict[str, float]
    association: dict[str, float]
    baseline_risk: float


@dataclass(frozen=True)
class _Points:
    """Internal `rows`, each in the role of a case or of a non-case. Each set of weights sums to 1."""

    rows: Indices
    is_case: Bools
    internal: Floats
    at_site: Floats


def attribute(found: SiteWeights, metric: Metric) -> Attribution:
    """What the shares leave of the change is not attributable."""
    matrix, by_row = found.model.matrix, found.by_row(found.weights)
    points, misses = _points(found, by_row), _misses(matrix, found.site.given, by_row)
    # Nothing can be said of a variable whose values at the site are far from all the internal ones.
    beyond = {name for s, miss in misses.items() if abs(miss) > constants.LARGEST_SHIFT for name in s.term.columns}
    misses = {s: miss for s, miss in misses.items() if beyond.isdisjoint(s.term.columns)}
    statistics = [
        s for s in misses if not s.term.scores and matrix.cohort.predictions.keys().isdisjoint(s.term.columns)
    ]

    calculator = TermCalculator(matrix.cohort.take(points.rows), matrix.scores)
    terms = list(dict.fromkeys([*(s.term for s in statistics), *_splines(calculator, statistics)]))
    split = {s.term for s in statistics if s.among != "all"}
    values, is_split = _values(calculator, terms), np.array([term in split for term in terms], dtype=bool)
    at_site = _with_variables_matched(matrix, calculator, points, misses) if found.site.score_alone else points.at_site
    with_site_variables = _tilted(values, points.internal, values.sums(at_site))

    predictions = found.model.predictions[points.rows]
    sample = Sample(points.is_case, predictions, found.model.scale)
    distribution, association = np.zeros(len(terms)), np.zeros(len(terms) + 1)
    for start, end in ((points.internal, with_site_variables), (with_site_variables, at_site)):
        for weights, change in _along(start, end):
            rarer = min(effective_size(weights[members]) for members in (points.is_case, ~points.is_case))
            ridge = constants.REGRESSION_RIDGE + constants.SOFTNESS * len(terms) / rarer
            covariance = Covariance(values, weights, scale_of(moments(values, weights)[1]))
            influence = metric.measure(sample.weighted(weights)).influence()
            slopes = covariance.solve(covariance.against(influence), np.full(len(terms), ridge), tolerance=1e-3)
            distribution += slopes * values.sums(change) / covariance.scale
            if end is at_site:
                errors = points.is_case - _risks(points.is_case, predictions, weights)
                residuals = influence - covariance.predict(slopes)
                association += _association(covariance, is_split, errors, change, residuals, ridge)
    return Attribution(_by_variable(terms, distribution), _by_variable(terms, association[:-1]), float(association[-1]))


def _points(found: SiteWeights, at_site: Floats) -> _Points:
    """On the model's subsample of the rows. `at_site` (2, rows) has each row's weight as a non-case and as a case."""
    matrix = found.model.matrix
    internal = matrix.weights * np.array([~matrix.cohort.outcome, matrix.cohort.outcome])
    roles, rows = np.nonzero((internal + at_site) * found.model.expansion)

    def on_points(weights: Floats) -> Floats:
        """Each class keeps the share that it has among all the rows."""
        sampled = weights[roles, rows] * found.model.expansion[rows]
        shares = weights.sum(axis=1) / weights.sum()
        return np.asarray(sampled * shares[roles] / (np.bincount(roles, sampled)[roles] + 1e-300))

    return _Points(rows, roles == 1, on_points(internal), on_points(at_site))


def _misses(matrix: TermMatrix, statistics: Sequence[Statistic], at_site: Floats) -> dict[Statistic, float]:
    """How far each statistic's range is from the weighted rows' mean, in internal standard deviations."""
    groups = {"non_cases": at_site[0], "cases": at_site[1], "all": at_site.sum(axis=0)}
    weights = np.column_stack(list(groups.values()))
    defined = weights.sum(axis=0) - matrix.values.undefined.sums(weights)
    positions = np.array([matrix.position[s.term] for s in statistics], dtype=np.intp)
    at = positions, np.array([list(groups).index(s.among) for s in statistics], dtype=np.intp)
    is_known = defined[at] > 1e-12
    means = matrix.values.values.sums(weights)[at] / np.where(is_known, defined[at], 1)
    gaps = (np.clip(means, *ranges(statistics)) - means) * is_known
    return dict(zip(statistics, (gaps / scale_of(matrix.groups["all"].sd[positions])).tolist(), strict=True))


def _splines(calculator: TermCalculator, statistics: Sequence[Statistic]) -> Iterator[Term]:
    """For each number, the pieces of a linear spline. A mean and a variance alone follow a large shift poorly."""
    for name in dict.fromkeys(s.term.column for s in statistics if isinstance(s.term, Value | Band)):
        values = calculator.number(name)[~calculator.is_missing(name)]
        if len(values):
            yield from (Hinge(name, knot) for knot in np.unique(np.quantile(values, KNOTS)).tolist())


def _values(calculator: TermCalculator, terms: Sequence[Term]) -> Columns:
    return filled_with_means(calculator.values(terms), np.ones(calculator.cohort.size))


def _with_variables_matched(
    matrix: TermMatrix, calculator: TermCalculator, points: _Points, misses: dict[Statistic, float]
) -> Floats:
    """Weights that match the score alone say nothing of the variables, so each class's make up for their `misses`."""
    weights, everyone = points.at_site.copy(), matrix.groups["all"]
    for among, members in (("cases", points.is_case), ("non_cases", ~points.is_case)):
        own, share = [s for s in misses if s.among == among and not s.hidden], weights[members].sum()
        if own and share:
            values, base = _values(calculator, [s.term for s in own]).rows(np.flatnonzero(members)), weights[members]
            sizes = (everyone.sd * everyone.defined)[[matrix.position[s.term] for s in own]]
            means = values.sums(base / share) + sizes * [misses[s] for s in own]
            weights[members] = share * _tilted(values, base / share, means)
    return weights


def _tilted(values: Columns, base: Floats, means: Floats) -> Floats:
    """Weights near `base` that give the columns these means, as nearly as leaves enough effective rows."""
    scale, effective = scale_of(moments(values, base)[1]), effective_size(base)
    ridge = constants.SOFTNESS * max(values.width, 1) / effective
    while True:
        weights = tilt(values, base, means, means, scale, ridge=ridge, tolerance=1e-5).weights
        if effective_size(weights) >= constants.KEPT_SHARE * effective or ridge >= constants.MOST_RIDGE:
            return weights
        ridge *= 4


def _along(start: Floats, end: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Weights on the line between those, each with the part of the change that it stands for."""
    for place, length in zip(*np.polynomial.legendre.leggauss(NODES), strict=True):
        yield start + (place + 1) / 2 * (end - start), length / 2 * (end - start)


def _risks(is_case: Bools, predictions: Floats, weights: Floats) -> Floats:
    """The predictions, recalibrated under the weights."""
    try:
        return fit_line(Sample(is_case, predictions).weighted(weights)).risk(logit(predictions))
    except Undefined:
        return np.full(len(weights), weights @ is_case)


def _association(
    of_terms: Covariance, is_split: Bools, errors: Floats, change: Floats, residuals: Floats, ridge: float
) -> Floats:
    """Each term's share of `change @ residuals`, and last the baseline risk's. `errors` are outcomes less risks.

    Only a term that `is_split` by outcome can show a change of association.
    """
    terms, weights, at = of_terms.columns, of_terms.weights, np.flatnonzero(is_split)
    split, information = terms.select(at), weights * errors**2
    spread = np.sqrt(information.sum())
    columns = terms.beside(split.scaled(errors)).beside(Columns.of(errors[:, None]))
    scale = np.concatenate([of_terms.scale, of_terms.scale[at] * spread, [spread]])
    ridges = np.append(np.full(columns.width - 1, ridge), 0)
    coefficients = Covariance(columns, weights, scale).solve(columns.sums(change) / scale, ridges, 1e-3) / scale
    log_odds_ratios, intercept = coefficients[terms.width : -1], coefficients[-1]

    # Each log odds ratio turns about its term's centre, so that it leaves the outcome rate as it is.
    centres, response = split.sums(information) / information.sum(), weights * errors * residuals
    shares = np.zeros(terms.width + 1)
    shares[at] = log_odds_ratios * (split.sums(response) - centres * response.sum())
    shares[-1] = (intercept + log_odds_ratios @ centres) * response.sum()
    return shares


def _by_variable(terms: Sequence[Term], shares: Floats) -> dict[str, float]:
    """A term of several variables is shared equally."""
    totals = defaultdict[str, float](float)
    for term, share in zip(terms, shares.tolist(), strict=True):
        for name in term.columns:
            totals[name] += share / len(term.columns)
    return dict(totals)
