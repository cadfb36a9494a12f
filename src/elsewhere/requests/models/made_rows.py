"""Rows to ask a model about. They stay with the evaluator."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from elsewhere.data.cohort import Cohort
from elsewhere.requests.features import Feature

MOST_CROSSED = 0.6  # Judgement. The largest share of a made row's features that come from its second patient.
BETWEEN = 0.3  # Judgement. The share of those numbers that lie between the two patients' instead.
NEAREST, FARTHEST = 0.05, 5.0  # Judgement. In standard deviations: how far beyond the internal range a made value lies.


def crossed(rows: pl.DataFrame, features: Sequence[Feature], size: int, rng: np.random.Generator) -> pl.DataFrame:
    """Rows that each take some features from one patient and the rest from another. So they are like the internal
    ones, but columns that go together there come apart, and the model shows which of them it uses."""
    first, second = (rows[rng.integers(rows.height, size=size)] for _ in range(2))
    shares, columns = rng.uniform(0, MOST_CROSSED, size), []
    for feature in features:
        own, other = first[feature.name], second[feature.name]
        if feature.is_continuous:
            between = own + (other - own) * pl.Series(rng.random(size))
            between = between.round() if feature.holds_whole_numbers else between
            other = between.zip_with(pl.Series(rng.random(size) < BETWEEN) & own.is_not_null(), other)
        columns.append(other.zip_with(pl.Series(rng.random(size) < shares), own).rename(feature.name))
    return first.with_columns(columns)


def beyond(
    rows: pl.DataFrame, features: Sequence[Feature], size: int, rng: np.random.Generator
) -> Iterator[pl.DataFrame]:
    """Groups of `size` rows, in each of which one feature has values that no internal row has."""
    for feature in features:
        for values in _unseen(feature, rows[feature.name], size, rng):
            yield rows[rng.integers(rows.height, size=size)].with_columns(values.rename(feature.name))


def yes_and_no(feature: Feature, column: pl.Series) -> dict[int, object]:
    """How a yes/no column spells 0 and 1, as far as that is known."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return dict(enumerate(pl.Series([0, 1]).cast(column.dtype)))
    spellings = column.unique().drop_nulls().sort()
    meanings = Cohort(spellings.to_frame()).numbers(feature.name)
    return {int(meaning): text for meaning, text in zip(meanings, spellings, strict=True) if meaning in (0, 1)}


def _unseen(feature: Feature, column: pl.Series, size: int, rng: np.random.Generator) -> Iterator[pl.Series]:
    if not column.has_nulls():
        yield column.clear(size)
    if feature.kind == "binary":
        for value in yes_and_no(feature, column).values():
            if not (column == value).any():
                yield pl.Series([value] * size, dtype=column.dtype)
    elif feature.kind == "numeric":
        values = feature.sorted_values
        distances = feature.spread * np.exp(rng.uniform(np.log(NEAREST), np.log(FARTHEST), size))
        distances = np.ceil(distances) if feature.holds_whole_numbers else distances
        yield pl.Series(values[-1] + distances)
        below = values[0] - distances
        if values[0] > 0:  # A measurement stays positive.
            below = np.where(below > 0, below, values[0] * rng.uniform(0.05, 1, size))
            below = np.floor(below) if feature.holds_whole_numbers else below
        yield pl.Series(below)
