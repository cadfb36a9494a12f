"""Simulated studies, for what real ones lack: very scarce events, and a population whose figures are known."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.accuracy.studies import Site, Study
from benchmarks.generators import features, frame

SCARCE_RATE, SCARCE_INTERNAL, SCARCE_SITE = 0.005, 32_000, 100_000
SCARCE_ARMS = ("tailored:2000", "tailored:8000", "table1:2000", "table1:8000", "paper:8000", "paper")

HORIZON, END_OF_STUDY = 5.0, 12.0
ROLES = {"outcome": "status", "time": "years", "horizon": HORIZON, "competing": [2]}
SITE = {"shift": 0.4, "hazard": 1.3}
SITE_LOSS = 0.25  # At this yearly rate, over half of a site's patients are censored by the horizon.
CENSORED_INTERNAL, SITES_FOR_A_REQUEST = 4000, 10
CENSORED_SITES = ((300, False), (1000, False), (5000, False), (1500, True))  # The size, and whether it is a survey.
CENSORED_ARMS = ("tailored", "table1_rounded")


def scarce_events(repeats: int) -> Iterator[Study]:
    """Each has 8 to 20 flags or numbers. At its one site their distribution shifts and their effects weaken."""
    for seed in range(repeats):
        world = {"width": 8 + seed % 13, "dense": bool(seed % 2), "rate": SCARCE_RATE}
        internal = frame(SCARCE_INTERNAL, **world, seed=seed)
        site = Site("site", frame(SCARCE_SITE, **world, shift=1, seed=10_000 + seed))
        names = features(internal)
        yield Study("scarce events", internal, (site,), {"outcome": "y"}, ("p",), tuple(names), {"p": names})


def censored(repeats: int, kinds=CENSORED_SITES, population: int = 1_000_000) -> Iterator[Study]:
    """So many sites of each kind, all from one population, whose own follow-up is complete."""
    rng = np.random.default_rng(0)
    everyone = Site("population", patients(population, rng, **SITE, loss=0))
    for size, is_survey in kinds:
        draw, weights = (survey, "w") if is_survey else (patients, None)
        name = f"censored, {size:,} patients" + ", survey weights" * is_survey
        for first in range(0, repeats, SITES_FOR_A_REQUEST):
            sites = tuple(
                Site(f"site {at}", draw(size, rng, **SITE, loss=SITE_LOSS), everyone, weights)
                for at in range(first, min(first + SITES_FOR_A_REQUEST, repeats))
            )
            yield Study(name, patients(CENSORED_INTERNAL, rng), sites, ROLES, ("p",), ("age", "smoker"))


def patients(size, rng, *, shift=0.0, hazard=1.0, loss=0.05):
    """Simulated patients with an event, a competing event, and loss to follow-up at the yearly rate `loss`. But for
    the competing event, the model `p` is right where `hazard` is 1."""
    age, smoker = rng.normal(shift, 1, size), rng.random(size) < 0.3 + shift / 5
    rate = 0.05 * np.exp(0.8 * age + 0.6 * smoker)
    with np.errstate(divide="ignore"):
        ends = rng.exponential(size=(3, size)) / [np.full(size, loss), hazard * rate, 0.03 * np.exp(0.5 * age)]
    years = np.minimum(ends.min(axis=0), END_OF_STUDY)
    status = np.where(years < END_OF_STUDY, ends.argmin(axis=0), 0)
    risk = 1 - np.exp(-HORIZON * rate)
    return pl.DataFrame({"age": age, "smoker": smoker, "p": risk, "years": years, "status": status})


def survey(size, rng, **kind):
    """Smokers are three times as likely to be sampled."""
    rows = patients(3 * size, rng, **kind).with_columns(w=pl.when("smoker").then(1.0).otherwise(3.0))
    return rows.filter(rng.random(len(rows)) < 1 / rows["w"].to_numpy()).head(size)
