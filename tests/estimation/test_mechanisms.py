"""For each mechanism of the default method, a simulated site at which the estimate goes wrong without it."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import elsewhere as ew
from tests.simulated import FEATURES, figure, rows, truth

ROLES = {"outcome": "y", "predictions": "p"}
CALIBRATION = "calibration_in_the_large"


def patients(size, seed, means, *, effect=0.4, strength=1.0, intercept=-2.0, site_effect=0.0):
    """Independent features with these `means`, and a model that gives each the same `effect`."""
    rng = np.random.default_rng(seed)
    x = rng.normal(means, 1, (size, len(means)))
    score = effect * x.sum(axis=1)
    y = rng.random(size) < expit(intercept + site_effect + strength * score)
    return pl.DataFrame(x, [f"x{at}" for at in range(len(means))]).with_columns(y=y, p=expit(intercept + score))


def table1(internal, site, features=None, **options):
    features = features or internal.select("^x.*$").columns
    return ew.summarize(
        site, ew.request(internal, outcome="y", features=features, design="table1", **options), min_cell=0
    )


def holds(result, site, metric):
    found = figure(result, metric)
    return found["sample_lower"] <= truth(site)[metric] <= found["sample_upper"]


def part(result, name, metric="auroc"):
    return result.uncertainty().filter(metric=metric)[name].item()


@pytest.mark.parametrize(("seen", "unseen"), [(0.0, 0.1), (0.8, 0.45)], ids=["floor", "in proportion"])
def test_a_feature_that_nobody_asked_about_has_shifted_too(seen, unseen):
    internal, site = patients(40_000, 0, [0] * 4), patients(40_000, 1, [seen] * 3 + [unseen])
    result = ew.estimate(internal, table1(internal, site, ["x0", "x1", "x2"]), **ROLES, metrics=CALIBRATION)
    error = abs(figure(result, CALIBRATION)["estimate"] - truth(site)[CALIBRATION])
    assert error > 3 * part(result, "internal_sample", CALIBRATION)
    assert holds(result, site, CALIBRATION)


def test_a_shift_that_both_classes_share_hardly_moves_the_auroc():
    internal, site = patients(40_000, 0, [0] * 4), patients(40_000, 1, [0.8] * 3 + [0.45])
    summary = table1(internal, site, ["x0", "x1", "x2"])
    result = ew.estimate(internal, summary, **ROLES, metrics=["auroc", "sensitivity@0.3", "specificity@0.3"])
    assert holds(result, site, "auroc")
    assert part(result, "unseen_shift") < part(result, "unseen_shift", "sensitivity@0.3") / 2


def test_an_unexpected_outcome_rate_casts_doubt_on_unsplit_statistics():
    internal, site = patients(20_000, 0, [0] * 4), patients(20_000, 1, [0] * 4, strength=0.4, site_effect=0.9)
    result = ew.estimate(internal, table1(internal, site, by_outcome=False), **ROLES, metrics="auroc")
    assert figure(result)["estimate"] - truth(site)["auroc"] > 0.08
    assert holds(result, site, "auroc")


def test_tight_matching_recovers_what_many_soft_statistics_give_away():
    internal, site = patients(1500, 0, [0] * 80, effect=0.12), patients(20_000, 1, [0.12] * 80, effect=0.12)
    found = figure(ew.estimate(internal, table1(internal, site), **ROLES, metrics=CALIBRATION), CALIBRATION)
    assert found["estimate"] == pytest.approx(truth(site)[CALIBRATION], abs=0.03)


def test_soft_matching_gives_way_before_the_weights_rest_on_a_few_rows():
    internal, site = (patients(3000, at, [0.7 * at, -0.7 * at] * 15, effect=0.1, intercept=-1) for at in (0, 1))
    result = ew.estimate(internal, table1(internal, site), **ROLES, metrics="auroc")
    assert result.diagnostics()["effective"].min() > 40


def test_shrinkage_answers_from_a_dozen_internal_cases():
    site, errors = patients(100_000, 99, [0.1] * 8, strength=0.8, intercept=-5.5), []
    for seed in range(6):
        internal = patients(2000, seed, [0] * 8, intercept=-5.5)
        found = figure(ew.estimate(internal, table1(internal, site), **ROLES, metrics="auroc"))
        errors.append(abs(found["estimate"] - truth(site)["auroc"]))
    assert np.mean(errors) < 0.012


def test_statistics_given_as_wide_ranges_widen_the_interval():
    internal, site = patients(8000, 0, [0] * 4), patients(8000, 1, [0.1] * 4)
    exact = table1(internal, site)
    blurred = tuple(replace(s, low=s.low - 0.02, high=s.high + 0.06) for s in exact.statistics)
    results = [
        ew.estimate(internal, each, **ROLES, metrics=CALIBRATION)
        for each in (exact, replace(exact, statistics=blurred))
    ]
    assert part(results[1], "statistics", CALIBRATION) > 10 * part(results[0], "statistics", CALIBRATION)
    assert holds(results[1], site, CALIBRATION)


def test_people_with_no_like_here_widen_the_interval():
    internal, site = rows(8000).with_columns(device=False), rows(8000, 1)

    def unseen(one_in):
        summary = table1(internal, site.with_columns(device=pl.int_range(8000) % one_in == 1), [*FEATURES, "device"])
        return part(ew.estimate(internal, summary, **ROLES, metrics="auroc"), "unseen_shift")

    assert unseen(25) > 1.5 * unseen(1)
