"""Short runs of the simulations in benchmarks/evaluation_coverage.py."""

import numpy as np
import pytest

from benchmarks.evaluation_coverage import auroc_on_noise, censored_coverage, metric_coverage


@pytest.mark.parametrize("options", [{"weighted": True}, {"calibrated": True}])
def test_intervals_have_nominal_coverage(options):
    coverage = metric_coverage(1500, 200, **options)
    assert min(coverage.values()) >= 0.9
    assert np.median(list(coverage.values())) == pytest.approx(0.95, abs=0.02)


def test_intervals_have_nominal_coverage_under_censoring():
    """The calibration errors are left out: noise inflates them, and their coverage is not nominal."""
    coverage = censored_coverage(600, 150, population=100_000, weighted=True)
    shares = [share for name, share in coverage.items() if not name.startswith("calibration_error")]
    assert min(shares) >= 0.89
    assert np.median(shares) == pytest.approx(0.95, abs=0.02)


def test_nesting_finds_nothing_in_noise_where_the_naive_way_does():
    found = auroc_on_noise(4)
    assert found["naive"] > 0.75
    assert found["nested"] == pytest.approx(0.5, abs=0.08)
