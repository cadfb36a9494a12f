"""The tables of a benchmark: all that its page is made from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import polars as pl

from elsewhere.findings import Finding

UNADJUSTED = "internal"  # The internal figure, listed beside the methods as if it were an estimate.


@dataclass(frozen=True, repr=False)
class BenchmarkTables(ABC):
    """`Benchmark` describes the fields and the methods."""

    results: pl.DataFrame
    feature_sets: pl.DataFrame
    sample_sizes: pl.DataFrame
    characteristics: pl.DataFrame
    simulated: bool
    scale: float
    seed: int
    findings: tuple[Finding, ...]

    @property
    def label(self) -> str:
        """What the figures rest on. It heads every table and figure."""
        return f"{'Simulated' if self.simulated else 'Your'} data, scale {self.scale:g}, seed {self.seed}"

    @abstractmethod
    def with_unadjusted(self) -> pl.DataFrame: ...

    @abstractmethod
    def errors(self) -> pl.DataFrame: ...

    @abstractmethod
    def failures(self) -> pl.DataFrame: ...


def two_digits(value: float) -> str:
    return np.format_float_positional(value, 2, unique=False, fractional=False, trim="-")
