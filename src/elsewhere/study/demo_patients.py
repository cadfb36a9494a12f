"""The demo's simulated patients: adults who start an oral anticoagulant, of whom some bleed from the gut.

The places are invented. The effects have the usual directions, but they come from no study and are for no patient.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from elsewhere.arrays import Bools, Floats
from elsewhere.weighting.logistic import expit

POPULATION = "Simulated adults who start an oral anticoagulant"
# Each column's label, unit and definition.
DICTIONARY = {
    "y": ("Gastrointestinal bleed", None, "A hospital admission for it within two years of the first prescription"),
    "p_lr": ("Logistic regression", None, "The predicted risk of a bleed"),
    "p_gbm": ("Boosted trees", None, "The predicted risk of a bleed"),
    "age": ("Age", "years", "On the day of the first prescription"),
    "female": ("Female sex", None, None),
    "haemoglobin": ("Haemoglobin", "g/dL", "The last value in the year before"),
    "egfr": ("eGFR", "mL/min/1.73 m2", "The last value in the year before"),
    "prior_ulcer": ("Previous ulcer or bleed", None, "A peptic ulcer or a gastrointestinal bleed at any time before"),
    "antiplatelet": ("Antiplatelet drug", None, "Prescribed in the 90 days before"),
    "nsaid": ("NSAID", None, "Prescribed in the 90 days before"),
    "reflux": ("Reflux disease", None, "Recorded in the year before"),
    "dyspepsia": ("Dyspepsia", None, "Recorded in the year before"),
    "nausea": ("Nausea", None, "Recorded in the year before"),
    "copd": ("COPD", None, "Recorded at any time before"),
    "obesity": ("Obesity", None, "A body mass index of 30 or more"),
}
OUTCOME, MODELS = "y", ("p_lr", "p_gbm")
FEATURES = tuple(name for name in DICTIONARY if name not in (OUTCOME, *MODELS))


@dataclass(frozen=True)
class Place:
    """Where patients come from. Its `odds_ratio` of a bleed is against like patients at the models' own hospital."""

    name: str
    size: int
    mean_age: float
    age_spread: float
    seed: int
    youngest: float = 18
    odds_ratio: float = 1.0


def patients(place: Place) -> pl.DataFrame:
    """The outcome and the features. Older patients have more illness, and symptoms of the stomach come together."""
    rng = np.random.default_rng(place.seed)

    def normal(mean: Floats | float, spread: float) -> Floats:
        return rng.normal(mean, spread, place.size)

    def occurs(log_odds: Floats | float) -> Bools:
        return rng.random(place.size) < expit(np.zeros(place.size) + log_odds)

    age = normal(place.mean_age, place.age_spread)
    while (outside := (age < place.youngest) | (age > 99)).any():
        age = np.where(outside, normal(place.mean_age, place.age_spread), age)
    decades, frailty, stomach = (age - 65) / 10, normal(0, 1), normal(0, 1)
    female = occurs(-0.15 + 0.1 * decades)
    columns = {
        "age": age.astype(int),
        "female": female,
        "haemoglobin": normal(14.2 - 1.1 * female - 0.2 * decades - 0.6 * frailty, 1.4).round(1),
        "egfr": normal(76 - 7 * decades - 7 * frailty, 15).clip(8, 140).astype(int),
        "prior_ulcer": occurs(-2.8 + 0.2 * decades + 0.7 * stomach),
        "antiplatelet": occurs(-1.6 + 0.25 * decades - 0.4 * female),
        "nsaid": occurs(-2.0 - 0.1 * decades),
        "reflux": occurs(-1.6 + 0.8 * stomach),
        "dyspepsia": occurs(-2.3 + stomach),
        "nausea": occurs(-2.7 + 0.6 * stomach + 0.3 * frailty),
        "copd": occurs(-2.2 + 0.3 * decades + 0.4 * frailty),
        "obesity": occurs(-0.8 - 0.15 * decades),
    }
    bleeds = occurs(
        -3.85
        + np.log(place.odds_ratio)
        + 0.31 * decades
        - 0.25 * female
        + 0.36 * np.maximum(14.5 - columns["haemoglobin"], 0)
        - 0.007 * (columns["egfr"] - 75)
        + 1.3 * columns["prior_ulcer"]
        + 0.7 * columns["antiplatelet"]
        + 0.7 * columns["nsaid"]
        + 0.4 * (columns["antiplatelet"] & columns["nsaid"])
        + 0.15 * columns["reflux"]
        + 0.35 * columns["dyspepsia"]
        + 0.25 * columns["copd"]
    )
    return pl.DataFrame({OUTCOME: bleeds, **columns}).cast({pl.Boolean: pl.Int64})
