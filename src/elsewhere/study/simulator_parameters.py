"""The simulator's fixed parameters: its conditions, codes and risks, and how the five sources differ.

The settings were chosen so that internal and external performance differ about as much as the paper reports, without
regard to any estimator's errors. The names of conditions are labels only: no effect here is a medical fact.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from elsewhere.arrays import Floats, Indices
from elsewhere.study import paper

# Each body system: how its burden grows over 20 years of age, and the phenotypes that record it.
SYSTEMS = {
    "mind": (-0.15, "anxiety smoking alcohol_use drug_use adhd ptsd sleep_apnea eating_disorder"),
    "nerves": (0.15, "migraine neuropathy stroke head_injury dizziness syncope parkinsonism multiple_sclerosis"),
    "gut": (0.2, "reflux dyspepsia nausea irritable_bowel peptic_ulcer liver_disease diverticulosis colitis"),
    "bones": (0.45, "back_pain osteoarthritis osteoporosis falls opioid_use rheumatoid_arthritis gout steroid_use"),
    "heart": (0.75, "hypertension coronary_disease edema heart_failure arrhythmia anticoagulant_use angina embolism"),
    "metabolism": (0.5, "hyperlipidemia obesity diabetes hypothyroidism kidney_disease anemia dehydration dialysis"),
    "lungs": (0.05, "antibiotic_use asthma dyspnea copd pneumonia urinary_infection skin_infection sepsis"),
    "tumours": (0.45, "fatigue skin_cancer weight_loss breast_cancer chemotherapy lung_cancer colon_cancer lymphoma"),
}
CONDITIONS_PER_SYSTEM = 12  # The last four of each system have codes but no phenotype.
CONDITIONS = len(SYSTEMS) * CONDITIONS_PER_SYSTEM
CODES_PER_CONDITION = 32
CODE_SLOTS = 1024  # A code is drawn by picking one of this many slots, which it fills in proportion to its use.

AGE_GROUPS = tuple(f"age_{low:02}_{low + 4:02}" for low in range(0, 100, 5))
PHENOTYPES = tuple(name for _, names in SYSTEMS.values() for name in names.split())
CODES = tuple(f"code_{number:04}" for number in range(CONDITIONS * CODES_PER_CONDITION))
FEATURES = ("female", *AGE_GROUPS, *PHENOTYPES, *CODES)
FEATURE_SETS = {
    "small": ("female", *AGE_GROUPS),
    "medium": ("female", *AGE_GROUPS, *PHENOTYPES),
    "large": ("female", *AGE_GROUPS, *CODES),
}

# Log odds for each outcome: at the ages of AGE_KNOTS, for women, and the systems whose conditions raise it most.
AGE_KNOTS = (0, 15, 30, 50, 65, 80, 99)
RISKS = {
    "seizure": ((0.7, 0.35, 0.1, -0.05, -0.1, -0.3, -0.6), -0.3, {"nerves": 1.0, "mind": 0.7}),
    "diarrhea": ((0.2, -0.05, 0.0, -0.05, -0.05, 0.05, 0.1), 0.3, {"gut": 0.55, "lungs": 0.25}),
    "fracture": ((0.3, 0.1, -0.3, 0.0, 0.3, 0.8, 1.2), 0.15, {"bones": 0.6, "nerves": 0.3}),
    "gi_bleed": ((-0.4, -0.3, 0.0, 0.05, 0.1, 0.3, 0.4), -0.2, {"gut": 0.7, "heart": 0.4}),
    "insomnia": ((-0.8, -0.3, 0.0, 0.2, 0.0, -0.25, -0.5), -0.1, {"mind": 0.55, "bones": 0.2}),
}
CHANGED_EFFECTS = 0.4  # The SD, between sources, of the logarithm of a condition's effect.
CODING_HABITS = 0.5  # The SD, between sources, of the logarithm of a code's use.
PARAMETER_SEED = 2025


@dataclass(frozen=True)
class SourceProfile:
    """What sets a source apart.

    `age_shapes` are beta distributions within the three bands of Table 1. `burden` shifts everyone's illness.
    `recording` is the log odds that a condition reaches the records. `hidden` is the strength of a risk factor
    that nothing records, and `effects` scales the effect of every condition.
    """

    table: paper.Database
    age_shapes: tuple[tuple[float, float], ...]
    burden: float
    recording: float
    hidden: float
    effects: float


PROFILES = {
    "CCAE-like": SourceProfile(paper.CCAE, ((7, 1.6), (1.2, 1.2), (1, 40)), -0.15, 1.3, 0.6, 1.1),
    "MDCD-like": SourceProfile(paper.MDCD, ((5, 1.7), (1.0, 1.8), (1, 2.6)), 0.4, 1.5, 0.7, 0.9),
    "MDCR-like": SourceProfile(paper.MDCR, ((7, 1.6), (7.0, 1.0), (1.1, 2.2)), 0.0, 1.5, 0.85, 0.52),
    "EHR-like": SourceProfile(paper.OPTUM_EHR, ((6, 1.6), (1.1, 1.1), (1, 2.6)), 0.0, 0.3, 0.7, 1.1),
    "Clinformatics-like": SourceProfile(paper.CLINFORMATICS, ((7, 1.6), (1.2, 1.1), (1.1, 2.6)), 0.0, 1.4, 0.6, 0.95),
}


@dataclass(frozen=True)
class Conditions:
    """One source's parameters, with a row for each condition (a column, in `loadings`)."""

    baseline: Floats  # (conditions,) log odds of having it.
    loadings: Floats  # (systems + 2, conditions) on each system's burden, then age, then sex.
    effects: Floats  # (conditions, outcomes) log odds.
    code_slots: Indices  # (conditions, CODE_SLOTS) numbers of codes.


@cache
def conditions_of(source: str) -> Conditions:
    shared = np.random.default_rng(PARAMETER_SEED)
    own = np.random.default_rng([PARAMETER_SEED, 1 + list(PROFILES).index(source)])
    system, rank = np.divmod(np.arange(CONDITIONS), CONDITIONS_PER_SYSTEM)

    baseline = np.where(rank < 8, -1.7 - 0.4 * rank, -2.4) + shared.normal(0, 0.25, CONDITIONS)
    loadings = np.zeros((len(SYSTEMS) + 2, CONDITIONS))
    loadings[system, np.arange(CONDITIONS)] = shared.uniform(0.6, 1.1, CONDITIONS)
    loadings[-2:] = shared.normal(0, [[0.2], [0.3]], (2, CONDITIONS))

    relevance = np.array([[raised.get(name, 0.08) for *_, raised in RISKS.values()] for name in SYSTEMS])
    effects = 0.7 * relevance[system] * shared.gamma(1.0, 1.0, (CONDITIONS, len(RISKS)))
    effects *= PROFILES[source].effects * own.lognormal(0, CHANGED_EFFECTS, effects.shape)

    use = own.lognormal(0, CODING_HABITS, (CONDITIONS, CODES_PER_CONDITION))
    use /= np.arange(1, CODES_PER_CONDITION + 1) ** 1.3
    shares = use.cumsum(axis=1) / use.sum(axis=1, keepdims=True)
    slots = (np.arange(CODE_SLOTS) + 0.5) / CODE_SLOTS
    code_slots = np.array([first * CODES_PER_CONDITION + row.searchsorted(slots) for first, row in enumerate(shares)])
    return Conditions(baseline + own.normal(0, 0.2, CONDITIONS), loadings, effects, code_slots)
