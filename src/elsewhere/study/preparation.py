"""From settings to a study, with every check that can be made before the work starts."""

from collections.abc import Mapping
from typing import get_args

from elsewhere.errors import UsageError, check_choice
from elsewhere.findings import Finding
from elsewhere.study import paper
from elsewhere.study import simulator_parameters as parameters
from elsewhere.study.design import SAMPLE_SIZES, Source, Study
from elsewhere.study.feature_sets import choose_features
from elsewhere.study.models import generator, stratified_sample
from elsewhere.study.settings import FeatureSet, ModelName, Settings
from elsewhere.study.simulated_sources import SimulatedSource
from elsewhere.study.user_sources import UserSource, read_sources

SIMULATED_SCALE = 0.02
FULL_SAMPLES_SCALE = 0.1  # From this scale up, simulated samples reach the paper's largest size.
SMALLEST_SCALED = 2000  # No scale cuts a source to fewer patients: most models would fail, and little time be saved.
MOST_DESCRIBED = 40  # Features in Table 1.
PAPER_PAIR = ("Clinformatics-like", "CCAE-like")


def prepare(settings: Settings) -> Study:
    simulated = settings.table is None and settings.sources is None
    scale = settings.scale or (SIMULATED_SCALE if simulated else 1.0)
    findings: list[Finding] = []
    sizes = SAMPLE_SIZES
    if simulated:
        sizes = tuple(size for size in sizes if size <= max(sizes[-1] * scale / FULL_SAMPLES_SCALE, sizes[0]))
        sources, outcomes, feature_sets = _simulated(settings, scale, sizes[-1])
    else:
        sources, outcomes, feature_sets = _user_data(settings, scale, findings)

    for name in settings.internal or ():
        check_choice("source", name, sources)
    internal = tuple(name for name in sources if name in (settings.internal or sources))
    possible = [name for name in get_args(ModelName) if name == "xgboost" or name.removeprefix("lr_") in feature_sets]
    if lacking := [name for name in settings.models or () if name not in possible]:
        raise UsageError(f"The model {lacking[0]} has no feature set. List one under [features] in a study file.")
    models = tuple(name for name in possible if name in (settings.models or possible))

    ranked = [*(PAPER_PAIR if simulated else ()), *sorted(sources, key=lambda name: -sources[name].size)]
    first = next(name for name in ranked if name in internal)
    pair = first, next(name for name in ranked if name != first)
    return Study(
        sources, internal, outcomes, feature_sets, models, settings.methods, settings.experiments, pair, sizes,
        scale, settings.seed, simulated, tuple(findings),
    )  # fmt: skip


Parts = tuple[Mapping[str, Source], tuple[str, ...], Mapping[FeatureSet, tuple[str, ...]]]


def _scaled(size: int, scale: float) -> int:
    return min(size, max(round(size * scale), SMALLEST_SCALED))


def _simulated(settings: Settings, scale: float, largest_sample: int) -> Parts:
    for name in ("site", "event", "features", "exclude"):
        if getattr(settings, name):
            raise UsageError(f"The setting {name!r} is for your own data. Name a table or sources too, or drop it.")
    for outcome in settings.outcomes or ():
        check_choice("simulated outcome", outcome, paper.OUTCOMES)
    sources = {
        name: SimulatedSource(name, _scaled(profile.table.size, scale), settings.seed, largest_sample)
        for name, profile in parameters.PROFILES.items()
    }
    sets: dict[FeatureSet, tuple[str, ...]] = {name: parameters.FEATURE_SETS[name] for name in get_args(FeatureSet)}
    return sources, settings.outcomes or paper.OUTCOMES, sets


def _user_data(settings: Settings, scale: float, findings: list[Finding]) -> Parts:
    found = read_sources(settings, findings)
    everything = [cohort for cohorts in found.values() for cohort in cohorts.values()]
    for name, cohorts in found.items():
        for outcome, cohort in cohorts.items():
            if (size := _scaled(cohort.size, scale)) < cohort.size:
                rng = generator(settings.seed, "scale", name, outcome)
                cohorts[outcome] = cohort.take(stratified_sample(cohort.outcome, size / cohort.size, rng))
    outcomes = tuple(next(iter(found.values())))
    sets = choose_features(
        {name: cohorts[outcomes[0]] for name, cohorts in found.items()}, outcomes, settings, findings
    )
    features = sorted({name for names in sets.values() for name in names})
    described = (
        sets["large"] if len(sets["large"]) <= MOST_DESCRIBED else sets.get("small", sets["large"][:MOST_DESCRIBED])
    )
    sources = {name: UserSource(cohorts, features, described) for name, cohorts in found.items()}
    findings += dict.fromkeys(finding for cohort in everything for finding in cohort.findings)
    return sources, outcomes, sets
