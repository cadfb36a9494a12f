"""The simulator's sources, as a study takes them. A worker draws them from the seed, so no rows travel."""

from functools import cached_property

import numpy as np

from elsewhere.data.cohort import Cohort
from elsewhere.study import simulator_parameters as parameters
from elsewhere.study.cache import digest
from elsewhere.study.paper import AGE_BANDS
from elsewhere.study.simulator import Patients, simulate

DRAWN_PER_SAMPLED = 1.8  # Enough for the largest sample, when over 40% are excluded for a prior outcome.


class SimulatedSource:
    def __init__(self, name: str, size: int, seed: int, largest_sample: int) -> None:
        self.size = size
        self.fingerprint = digest([name, size, seed])
        self._name, self._seed, self._largest_sample = name, seed, largest_sample
        self._latest: dict[str, Cohort] = {}

    @cached_property
    def _patients(self) -> Patients:
        return simulate(self._name, self.size, seed=self._seed)

    def cohort(self, outcome: str) -> Cohort:
        cohort = self._latest.get(outcome) or self._patients.cohort(outcome)
        self._latest = {outcome: cohort}
        return cohort

    def new_patients(self, outcome: str) -> Cohort:
        size = round(DRAWN_PER_SAMPLED * self._largest_sample)
        return simulate(self._name, size, seed=self._seed, draw=1).cohort(outcome)

    def characteristics(self) -> list[tuple[str, float | None, float | None]]:
        age = self._patients.age
        counts = {"female": self._patients.features[:, [parameters.FEATURES.index("female")]].nnz}
        counts |= {f"age {low} to {high}": np.count_nonzero((low <= age) & (age <= high)) for low, high in AGE_BANDS}
        return [(name, int(count), count / self.size) for name, count in counts.items()]
