"""A study with other models, or with miscoded sites. Each function gives None for a study that it does not suit."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.accuracy.studies import Site, Study
from benchmarks.column_checks import SOUND, described, miscodings

SCORE_ITEMS, MISCODED_COLUMNS = 8, 4


def later_models(study: Study) -> Study | None:
    return study if study.later else None


def points_score(study: Study) -> Study | None:
    """A point for each of the strongest numbers and flags that is on its riskier side of the internal mean."""
    items = [
        (pl.col(name) > study.internal[name].mean()) == (link > 0) for name, link in _strongest(study, SCORE_ITEMS)
    ]
    if not items:
        return None
    scored = _with_model(study, "points", lambda rows: rows.select(pl.sum_horizontal(items)).to_series())
    return replace(scored, in_points=True)


def boosted_model(study: Study) -> Study | None:
    """Scikit-learn's boosting, fitted to every other internal row. The rest are then the internal rows."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    if study.is_censored:
        return None
    numbers, training = _numbers(study), study.internal.gather_every(2)
    model = HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=8, learning_rate=0.08, random_state=0)
    model.fit(training.select(numbers), study.cases(training))
    held_out = replace(study, internal=study.internal.gather_every(2, offset=1), fitted={"p_boosted": model})
    return _with_model(held_out, "p_boosted", lambda rows: model.predict_proba(rows.select(numbers))[:, 1])


def miscoded_sites(study: Study) -> Study:
    """The site with most cases, once for each slip in each of the columns that the first model follows most closely."""
    (site,), columns = study.largest_sites(1), [name for name, _ in _strongest(study, MISCODED_COLUMNS)]
    sites = (
        Site(f"{site.name}, {name}: {slip}", site.rows, miscoded=values)
        for name, column in described(study, columns).items()
        if name in columns
        for slip, values in miscodings(site.rows[name], column)
        if slip != SOUND
    )
    return replace(study, sites=tuple(sites), models=study.models[:1])


def _numbers(study: Study) -> list[str]:
    return [name for name in study.features if study.internal[name].dtype.is_numeric()]


def _strongest(study: Study, count: int) -> list[tuple[str, float]]:
    """Numbers and flags that nearly everyone has, with their rank correlations with the first model's predictions."""
    complete = [name for name in _numbers(study) if study.internal[name].null_count() < len(study.internal) / 10]
    links = study.internal.select(pl.corr(name, study.models[0], method="spearman") for name in complete)
    found = [(link.name, link.item()) for link in links if np.isfinite(link.item())]
    return sorted(found, key=lambda pair: -abs(pair[1]))[:count]


def _with_model(study: Study, name: str, predict: Callable[[pl.DataFrame], object]) -> Study:
    """With this model alone, and without the samples of any population."""

    def scored(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(pl.Series(name, predict(rows)))

    sites = tuple(replace(site, rows=scored(site.rows)) for site in study.sites if site.population is None)
    return replace(study, internal=scored(study.internal), sites=sites, models=(name,), important={})
