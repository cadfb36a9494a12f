"""Simulated claims-like patients, whose sex, ages and outcome rates follow the paper's Table 1.

A patient has an unseen burden in each body system, which brings on conditions. Conditions raise the risk of the
outcomes, and some of them reach the records, as a phenotype and a few codes. So the records explain only part of the
risk, and a different part in each source.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from elsewhere.arrays import Bools, Floats, Indices, Matrix
from elsewhere.data.cohort import Cohort
from elsewhere.errors import UsageError, check_choice
from elsewhere.study import simulator_parameters as parameters
from elsewhere.study.paper import AGE_BANDS, OUTCOMES

BLOCK = 20_000  # Patients drawn at a time, which bounds the memory beyond that of the result.
CALIBRATION_ROWS = 200_000
EXTRA_CODES = 1.5  # The mean number of codes, beyond the first, that a recorded condition leaves.
SATURATION = 4.0  # Conditions raise the log odds by less and less, up to this much.


@dataclass(frozen=True)
class Patients:
    """`features` is a 0/1 sparse matrix with the columns `simulator_parameters.FEATURES`.

    `eligible[outcome]` marks the patients who had no such outcome before the index date.
    """

    age: Indices
    features: Matrix
    outcomes: dict[str, Bools]
    eligible: dict[str, Bools]

    def cohort(self, outcome: str) -> Cohort:
        """The patients who are eligible for `outcome`."""
        check_choice("simulated outcome", outcome, OUTCOMES)
        everyone = Cohort(self.features, parameters.FEATURES, self.outcomes[outcome], source="the simulation")
        return everyone.take(self.eligible[outcome])


def simulate(source: str, size: int, *, seed: int = 0, draw: int = 0) -> Patients:
    """`size` patients of one of the simulated sources. Another `draw` gives other patients under the same seed."""
    check_choice("simulated source", source, parameters.PROFILES)
    if size < 1 or seed < 0:
        raise UsageError(f"Cannot simulate {size} patients with seed {seed}. Give a positive size and a seed from 0.")
    rng = np.random.default_rng([seed, list(parameters.PROFILES).index(source), draw])
    ages, records, risks = zip(
        *(_block(source, min(BLOCK, size - done), rng) for done in range(0, size, BLOCK)), strict=True
    )
    table = parameters.PROFILES[source].table
    outcomes, eligible = {}, {}
    for outcome, risk, cases, rate in zip(OUTCOMES, np.concatenate(risks).T, table.cases, table.rates, strict=True):
        excluded = 1 - cases / rate / table.size
        eligible[outcome] = ~_events(risk / 2, np.ones(size, bool), excluded, rng)
        outcomes[outcome] = _events(risk, eligible[outcome], rate, rng)
    return Patients(np.concatenate(ages), sparse.vstack(records, format="csr"), outcomes, eligible)


def _block(source: str, size: int, rng: np.random.Generator) -> tuple[Indices, Matrix, Floats]:
    profile, conditions = parameters.PROFILES[source], parameters.conditions_of(source)
    table = profile.table
    band = rng.choice(len(AGE_BANDS), size, p=np.divide(table.ages, table.size))
    (low, high), shapes = np.array(AGE_BANDS)[band].T, np.array(profile.age_shapes)[band].T
    age = np.minimum(low + (rng.beta(*shapes) * (high + 1 - low)).astype(np.intp), high)
    female = rng.random(size) < table.female / table.size

    ageing = (age - 45) / 20
    frailty = rng.normal(profile.burden, 0.6, size)
    burden = rng.normal(frailty[:, None], 0.7, (size, len(parameters.SYSTEMS)))
    burden += np.outer(ageing, [trend for trend, _ in parameters.SYSTEMS.values()])
    odds = np.column_stack([burden, ageing, female - 0.7]) @ conditions.loadings + conditions.baseline
    ill = rng.random(odds.shape, np.float32) * (1 + np.exp(-odds.astype(np.float32))) < 1

    risk = SATURATION * np.tanh(ill @ conditions.effects / SATURATION)
    risk += rng.normal(0, profile.hidden, risk.shape)
    for column, (by_age, for_women, _) in enumerate(parameters.RISKS.values()):
        risk[:, column] += np.interp(age, parameters.AGE_KNOTS, by_age) + for_women * female
    return age, _records(age, female, ill, source, rng), risk


def _records(age: Indices, female: Bools, ill: Bools, source: str, rng: np.random.Generator) -> Matrix:
    size = len(age)
    contact = rng.normal(parameters.PROFILES[source].recording, 0.8, size)
    patient, condition = np.nonzero(ill)
    recorded = rng.random(len(patient)) < expit(contact)[patient]
    patient, condition = patient[recorded], condition[recorded]

    system, rank = np.divmod(condition, parameters.CONDITIONS_PER_SYSTEM)
    per_system = len(parameters.PHENOTYPES) // len(parameters.SYSTEMS)
    named = rank < per_system
    repeats = 1 + rng.poisson(EXTRA_CODES * 2 * expit(contact - 1)[patient])
    slots = rng.integers(parameters.CODE_SLOTS, size=repeats.sum())
    codes = parameters.conditions_of(source).code_slots[condition.repeat(repeats), slots]

    first_phenotype = 1 + len(parameters.AGE_GROUPS)
    entries = [
        (np.flatnonzero(female), np.zeros(female.sum(), np.intp)),
        (np.arange(size), 1 + age // 5),
        (patient[named], first_phenotype + (system * per_system + rank)[named]),
        (patient.repeat(repeats), first_phenotype + len(parameters.PHENOTYPES) + codes),
    ]
    rows, columns = (np.concatenate(part, dtype=np.int32) for part in zip(*entries, strict=True))
    # Booleans, so that a code drawn twice is still 1.
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(size, len(parameters.FEATURES)))


def _events(risk: Floats, among: Bools, rate: float, rng: np.random.Generator) -> Bools:
    """Events with the log odds `risk`, shifted so that `rate` of the patients `among` are expected to have one."""
    sample = risk[among][:CALIBRATION_ROWS]
    if not len(sample):
        return among
    shift = logit(rate) - sample.mean()
    for _ in range(12):
        shift += logit(rate) - logit(expit(sample + shift).mean())
    happened: Bools = rng.random(len(risk)) < expit(risk + shift)
    return among & happened
