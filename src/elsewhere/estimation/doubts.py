"""Reasons to doubt one model's figures at one site, though the weights match."""

from collections.abc import Iterator, Sequence

import numpy as np

from elsewhere import constants
from elsewhere.estimation.designs import ranges
from elsewhere.estimation.intervals import Variance
from elsewhere.estimation.overlap import MOST_FINDINGS
from elsewhere.estimation.site_weights import SiteWeights
from elsewhere.estimation.stand_ins import tails
from elsewhere.estimation.targets import WHO
from elsewhere.estimation.term_matrix import filled
from elsewhere.findings import Finding
from elsewhere.findings import estimation as entries
from elsewhere.metrics.measured import Measured
from elsewhere.metrics.registry import Metric
from elsewhere.outcomes import Among
from elsewhere.summaries.terms import is_run_at_site
from elsewhere.weighting.covariance import Covariance, moments, scale_of


def slips(found: SiteWeights) -> Iterator[Finding]:
    """Signs that the summary is of another model, or that a column which matters to this one is coded otherwise."""
    yield from _other_model(found)
    target = found.site.target
    site_error = np.sqrt(np.sum(target.person_share / np.maximum([1 - target.rate, target.rate], 1e-12)))
    least = max(constants.SLIP_EFFECT, constants.SLIP_ERRORS * site_error)
    by_column: dict[str, tuple[float, Finding]] = {}
    for suspect in found.site.suspects:
        if (effect := suspect.distance * found.model.effect(suspect.column)) >= least:
            by_column.setdefault(suspect.column, (effect, suspect.finding))
    yield from (finding for _, finding in sorted(by_column.values(), key=lambda pair: -pair[0])[:MOST_FINDINGS])


def doubts(
    found: SiteWeights, metrics: Sequence[Metric], measured: Sequence[Measured], variance: Variance
) -> Iterator[Finding]:
    """Metrics that have no value, and figures that are too unsure or too odd to act on."""
    scale = found.weighted.sample.scale
    reasons = {metric.key: each.reason for metric, each in zip(metrics, measured, strict=True) if metric.suits(scale)}
    for reason in dict.fromkeys(filter(None, reasons.values())):
        keys = (key for key, own in reasons.items() if own == reason)
        yield entries.UNDEFINED(metrics=", ".join(keys), reason=reason)
    for tail in tails(found):
        yield entries.SCORES_BEYOND(who=WHO[tail.among], side="higher" if tail.is_high else "lower")
    if (explained := min(each.regression.explained for each in found.solutions)) < constants.LEAST_EXPLAINED:
        yield entries.MODEL_UNEXPLAINED(internal=explained)
    for at, metric in enumerate(metrics):
        if metric.name == "auroc" and (value := measured[at].value) is not None:
            error = np.sqrt(variance.about_population[at])
            if value + 2 * error < 0.5:
                yield entries.REVERSED_AT_SITE(external=value)
            if error > constants.WIDE_AUROC and found.site.target.split:
                yield (
                    entries.WIDE_AT_SMALL_SITE() if 2 * variance.site_sample[at] > error**2 else entries.WIDE_INTERVAL()
                )


def _other_model(found: SiteWeights) -> Iterator[Finding]:
    """Doubts about the score that has the model's name, if the site reported one."""
    target, copy = found.site.target, found.model.copy
    if copy is None or copy.name != found.model.name:
        return
    if not any(copy.name in statistic.term.scores for statistic in target.statistics):
        return
    if target.subgroup is None:  # A score explains less of a subgroup's smaller variance.
        if copy.is_of_another_model:
            yield entries.CHANGED_MODEL(internal=copy.fidelity, external=copy.score.fidelity)
        elif copy.is_poor:
            yield entries.POOR_COPY(internal=copy.fidelity)
    if is_run_at_site(copy.score) and any(_conflicts(found, among) for among in found.model.matrix.groups):
        yield entries.OTHER_MODEL_AT_SITE()


def _conflicts(found: SiteWeights, among: Among) -> bool:
    """Whether a group's mean log odds, as the site's own predictions give it, is far from what its features imply."""
    model, given = found.model, [statistic for statistic in found.site.given if statistic.among == among]
    of_score = [s for s in given if s.term.scores == (model.name,) and not s.term.columns]
    of_features = [s for s in given if not s.term.scores]
    if not (of_score and of_features):
        return False
    rows, weights, log_odds = model.subsample
    values, fits, means, rounding = model.matrix.values.rows(rows), [], [], 0.0
    for statistics in (of_score, of_features):
        low, high = ranges(statistics)
        at = np.array([model.matrix.position[statistic.term] for statistic in statistics])
        columns = filled(values, at, model.matrix.groups["all"].mean[at])
        covariance = Covariance(columns, weights, scale_of(moments(columns, weights)[1]))
        widths = (high - low) / covariance.scale
        coefficients = covariance.solve(covariance.against(log_odds), constants.SCORE_RIDGE + widths**2, tolerance=1e-3)
        fits.append(covariance.predict(coefficients))
        means.append(coefficients @ (((low + high) / 2 - covariance.mean) / covariance.scale))
        rounding += float(coefficients**2 @ widths**2) / 12
    residual = weights @ (fits[0] - fits[1]) ** 2
    people = found.site.target.effective_people(of_score[0]) or constants.ASSUMED_IN_CLASS
    allowed = constants.CONFLICT * np.sqrt(residual) + constants.SLIP_Z * np.sqrt(residual / people + rounding)
    return bool(abs(means[0] - means[1]) > allowed + constants.SLIP_EFFECT)
