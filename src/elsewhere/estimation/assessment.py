"""From weights to figures: each metric's estimate, its standard error, and the findings that go with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from elsewhere.arrays import Floats
from elsewhere.estimation import paper
from elsewhere.estimation.diagnosis import Balance, ClassWeights, balance_of, check_weights, class_weights
from elsewhere.estimation.fitting import Fit, Fitter, Method
from elsewhere.estimation.intervals import Explained, Variance, explain, finite_sample, site_variance, variance
from elsewhere.estimation.problems import Target
from elsewhere.findings import Finding, is_refusal
from elsewhere.metrics.measured import Measured
from elsewhere.metrics.registry import Metric, metric_values
from elsewhere.summaries.terms import Logit, has_risk

# What follows from the means of the predictions and of their squares in each class.
FROM_RISKS = ("mean_prediction", "calibration_in_the_large", "brier", "scaled_brier", "scaled_brier_observed")
LEAST_EXPLAINED = 0.7  # Of the variance of a model's log odds.
WIDE_AUROC = 0.05  # A standard error.


@dataclass(frozen=True)
class Settings:
    method: Method
    metrics: tuple[Metric, ...]
    confidence_level: float
    resamples: int
    seed: int


@dataclass(frozen=True)
class Assessment:
    """One model at one site, without anything as long as the rows. `values` (metrics,) is NaN where a metric is
    undefined or the site is refused. The figure on the site's own rows is expected `sample_offsets` from it. A
    proportion rests on `people`."""

    target: Target
    model: str
    values: Floats
    variance: Variance
    sample_offsets: Floats
    people: Floats
    balance: Balance
    findings: list[Finding]
    classes: list[ClassWeights] = field(default_factory=list)
    traces: dict[str, tuple[float, ...]] = field(default_factory=dict)

    @property
    def verdict(self) -> str:
        severities = {finding.severity for finding in self.findings}
        return "refused" if "refusal" in severities else "caution" if "caution" in severities else "ok"

    @property
    def errors(self) -> Floats:
        return np.asarray(np.sqrt(self.variance.about_population))


@dataclass(frozen=True, eq=False)
class Measures:
    """Some metrics under one fit."""

    fit: Fit
    metrics: Sequence[Metric]

    @cached_property
    def measured(self) -> list[Measured]:
        return [metric.measure(self.fit.weighted) for metric in self.metrics]

    @property
    def values(self) -> Floats:
        return np.array([np.nan if found.value is None else found.value for found in self.measured])

    @cached_property
    def explained(self) -> list[Explained]:
        return explain(self.fit, self.measured)


def assess(fitter: Fitter, target: Target, model: str, settings: Settings, known: Sequence[Finding]) -> Assessment:
    """`known` is what was found of the site's summary beforehand."""
    posed, nothing = fitter.pose(target), np.full(len(settings.metrics), np.nan)
    unknown = nothing, Variance.unknown(len(nothing)), nothing, nothing
    findings = [*known, *posed.findings]
    if is_refusal(findings):
        return Assessment(target, model, *unknown, balance_of(posed, None), findings)
    fit = fitter.fit(posed, model)
    balance, classes = balance_of(posed, fit), class_weights(fit)
    findings += (finding for part in fit.parts for finding in part.findings)
    if not is_refusal(findings):
        own = model if settings.method == "auto" else None
        findings += (replace(finding, model=own) for finding in check_weights(classes, balance))
    traces: dict[str, tuple[float, ...]] = {part.problem.layout.among: part.tilt.trace for part in fit.parts}
    assessment = Assessment(target, model, *unknown, balance, findings, classes, traces)
    if assessment.verdict == "refused":
        return assessment
    measures = Measures(fit, settings.metrics)
    offsets, beyond = finite_sample(fit, settings.metrics, measures.measured)
    if settings.method == "paper":
        site, none = (
            site_variance(fit, measures.explained, [e.influence for e in measures.explained]),
            np.zeros(len(nothing)),
        )
        parts, offsets = Variance(_resampled(fit, settings, findings), none, site + beyond, none, none), none
    else:
        parts = variance(fit, measures.explained, beyond)
    parts = Variance(*(np.where(np.isnan(measures.values), np.nan, part) for part in vars(parts).values()))
    findings += (*_undefined(measures), *_doubts(measures, parts))
    size = 1 / target.person_share(posed.space).max()
    people = np.array([each.share for each in measures.measured]) * size
    return replace(assessment, values=measures.values, variance=parts, sample_offsets=offsets, people=people)


def basis(assessment: Assessment, metric: Metric) -> str:
    target = assessment.target
    if target.outcome_rate is None:
        return "estimated" if metric.within_class else "assumed"
    score = target.scores.get(assessment.model)
    matched = any(has_risk(statistic.term) for statistic in assessment.balance.statistics)
    ran_model = (
        score is not None and matched and target.split and all(isinstance(part.term, Logit) for part in score.parts)
    )
    return "given" if metric.name == "observed_risk" or (ran_model and metric.name in FROM_RISKS) else "estimated"


def _doubts(measures: Measures, parts: Variance) -> Iterator[Finding]:
    fit = measures.fit
    if (explained := min(part.footing.explained for part in fit.parts)) < LEAST_EXPLAINED:
        message = f"The statistics describe only {explained:.0%} of what moves the model's predictions."
        remedy = "The site may differ in the rest: ask about all the features that the model uses."
        yield Finding("model_unexplained", "caution", message, remedy, internal=explained, model=fit.model)
    for at in (at for at, metric in enumerate(measures.metrics) if metric.name == "auroc"):
        yield from _auroc_doubts(fit, float(measures.values[at]), parts.of([at]))


def _auroc_doubts(fit: Fit, value: float, parts: Variance) -> Iterator[Finding]:
    error = float(np.sqrt(parts.about_population[0]))
    if value + 2 * error < 0.5:
        message, remedy = (
            "The model ranks the site's non-cases above its cases.",
            "Check which value marks a case there.",
        )
        yield Finding("reversed_at_site", "caution", message, remedy, external=value, model=fit.model)
    if error > WIDE_AUROC and fit.posed.target.split:
        remedy = "More statistics or more internal rows would narrow it; next_statistics says which."
        if 2 * parts.site_sample[0] > error**2:
            remedy = "The site has too few patients. A longer period would give more of them."
        yield Finding(
            "wide_interval", "caution", "The AUROC's interval is too wide to decide on.", remedy, model=fit.model
        )


def _undefined(measures: Measures) -> Iterator[Finding]:
    reasons: dict[str, list[str]] = {}
    for metric, found in zip(measures.metrics, measures.measured, strict=True):
        if found.reason:
            reasons.setdefault(found.reason, []).append(metric.key)
    for reason, keys in reasons.items():
        yield Finding("undefined", "note", f"No {', '.join(keys)}: {reason}.", model=measures.fit.model)


def _resampled(fit: Fit, settings: Settings, findings: list[Finding]) -> Floats:
    """The published intervals count the internal sample alone. Adds a finding if resamples fail."""
    (part,) = fit.parts
    predictions = part.footing.model.predictions
    draws = paper.resampled_weights(
        part.problem, part.footing.start, part.base, predictions, settings.resamples, settings.seed
    )
    weighted = (fit.sample.weighted(weights) for weights in draws if weights is not None)
    values = np.array([metric_values(settings.metrics, each) for each in weighted])
    if len(values) < settings.resamples:
        message = f"{settings.resamples - len(values)} of {settings.resamples} resamples could not be matched."
        findings.append(
            Finding("resamples_failed", "caution", message, "The interval rests on the others.", model=fit.model)
        )
    return np.asarray(np.var(values, axis=0, ddof=1)) if len(values) > 1 else np.full(len(settings.metrics), np.nan)
