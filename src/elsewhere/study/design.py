"""A study made ready to run: its sources, outcomes, feature sets and models."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from elsewhere.data.cohort import Cohort
from elsewhere.findings import Finding
from elsewhere.study.settings import Experiment, FeatureSet, Method, ModelName

SAMPLE_SIZES: tuple[int, ...] = (1000, 2000, 4000, 8000, 16_000, 32_000, 64_000, 128_000, 250_000)


class Source(Protocol):
    """One database. Under the same code, its `fingerprint` changes whenever its patients do."""

    size: int
    fingerprint: str

    def cohort(self, outcome: str) -> Cohort:
        """The patients who can have `outcome` for the first time."""

    def new_patients(self, outcome: str) -> Cohort | None:
        """Other patients of the same kind, where more can be had, for the experiment on sample size."""

    def characteristics(self) -> list[tuple[str, float | None, float | None]]:
        """Its rows of Table 1, but for the outcomes: a name, a count and a share (or no count, and a mean)."""


@dataclass(frozen=True)
class Study:
    """`sample_pair` is the internal and the external source of the experiment on sample size."""

    sources: Mapping[str, Source]
    internal: tuple[str, ...]
    outcomes: tuple[str, ...]
    feature_sets: Mapping[FeatureSet, tuple[str, ...]]
    models: tuple[ModelName, ...]
    methods: tuple[Method, ...]
    experiments: tuple[Experiment, ...]
    sample_pair: tuple[str, str]
    sample_sizes: tuple[int, ...]
    scale: float
    seed: int
    simulated: bool
    findings: tuple[Finding, ...]

    def features_of(self, model: ModelName) -> tuple[str, ...]:
        """XGBoost takes the medium set, as in the authors' code, or the large one in a study that has no other."""
        sets = {f"lr_{name}": features for name, features in self.feature_sets.items()}
        return sets.get("lr_medium", sets["lr_large"]) if model == "xgboost" else sets[model]

    def characteristics(self, name: str) -> pl.DataFrame:
        """One source's column of Table 1."""
        source = self.sources[name]
        rows = [("patients", source.size, None), *source.characteristics()]
        for outcome in self.outcomes:
            cases = source.cohort(outcome).outcome
            rows.append((outcome, int(cases.sum()), float(cases.mean()) if len(cases) else None))
        table = pl.DataFrame(rows, {"characteristic": str, "count": int, "mean": float}, orient="row")
        return table.select(pl.lit(name).alias("source"), pl.all())
