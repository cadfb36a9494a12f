"""The main job on a small simulation, where the truth is known. It needs none of the optional packages."""

from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import fill

import polars as pl

from elsewhere.display import text_table
from elsewhere.errors import FileError
from elsewhere.estimation.estimate import estimate
from elsewhere.estimation.result import Estimate
from elsewhere.files import PathLike, is_forced, write_text
from elsewhere.metrics.registry import metric_values
from elsewhere.metrics.sample import Sample
from elsewhere.requests.design import request
from elsewhere.study.demo_models import boosted_risks, logistic_risks
from elsewhere.study.demo_patients import DICTIONARY, FEATURES, MODELS, OUTCOME, POPULATION, Place, patients
from elsewhere.summaries.summarize import summarize

THRESHOLD = 0.05
METRICS = ("auroc", "calibration_in_the_large", "calibration_slope", "scaled_brier_observed")
PRINTED = ("auroc", "calibration_in_the_large", "scaled_brier_observed", "net_benefit")
INTERNAL = Place("Our hospital", size=20_000, mean_age=64, age_spread=14, seed=1)
TRAINING = replace(INTERNAL, seed=2)
# Each site under the name of its files.
SITES = {
    "riverside": Place("Riverside", size=9_000, mean_age=66, age_spread=14, seed=6),
    "site": Place("Seaview", size=20_000, mean_age=77, age_spread=8, seed=4, youngest=65, odds_ratio=0.4),
    "hilltop": Place("Hilltop", size=200, mean_age=68, age_spread=12, seed=5),
}
HEADERS = {
    "internal.csv": (OUTCOME, *MODELS, *FEATURES),
    **{f"{stem}.csv": (OUTCOME, *FEATURES) for stem in SITES},
    "dictionary.csv": ("column", "label", "unit", "definition"),
}
FILES = (*HEADERS, "request.json", *(f"{stem}.json" for stem in SITES), "report.html")
STORY = (
    "Simulated data. A hospital has two models of the risk of a gastrointestinal bleed in the two years after starting "
    f"an anticoagulant, and has tested them on {INTERNAL.size:,} of its patients. It calls in those at a risk of "
    f"{THRESHOLD:.0%} or more for a review of their drugs. Three other sites ask whether to do the same, and share "
    "only summary statistics.",
    f"Riverside has {SITES['riverside'].size:,} patients much like the hospital's. Seaview has {SITES['site'].size:,} "
    "retirees, most of whom take a drug that protects the stomach, which the models know nothing of. Hilltop is a "
    f"clinic of {SITES['hilltop'].size:,}.",
    "From those statistics alone, this is the advice on the logistic regression. The report has both models.",
)
LEGEND = (
    "Here the estimates stand beside the truth, which is what each site's own rows show. The intervals are for a "
    "site's patients at large, so they are wide where it has few. Calibration in the large is the predicted risk over "
    "the observed one, and scaled_brier_observed is the Brier skill score."
)
WIDTH = 100  # Of the printed paragraphs.


@dataclass(frozen=True, repr=False)
class Demo:
    """`table` is that of `result`, with the `true` figures of each site's own rows."""

    result: Estimate
    table: pl.DataFrame

    def __repr__(self) -> str:
        shown = self.table.filter(pl.col("metric").is_in(PRINTED), model=MODELS[0]).select(
            "site", "metric", "internal", "estimate", "true", "lower", "upper"
        )
        advice = self.result.advice().filter(model=MODELS[0]).select("site", "advice", "evidence", "reason")
        at_sites = (f"{site}: {step}. {evidence} {reason}" for site, step, evidence, reason in advice.iter_rows())
        paragraphs = [
            *(fill(text, WIDTH) for text in STORY),
            *(fill(text, WIDTH, initial_indent="  ", subsequent_indent="    ") for text in at_sites),
            fill(LEGEND, WIDTH),
        ]
        return "\n\n".join([*paragraphs, text_table(shown)])


def demo(out: PathLike) -> Demo:
    """Requests, summarises and estimates, and leaves the files of each step in the folder `out`."""
    folder = Path(out)
    if not is_forced():
        _check_replaceable(folder)
    rows = _rows_with_predictions()
    internal, dictionary = rows[INTERNAL.name], _dictionary()

    asked = request(internal, outcome=OUTCOME, predictions=MODELS, dictionary=dictionary)
    summaries = [summarize(rows[place.name].drop(MODELS), asked, site=place.name) for place in SITES.values()]
    result = estimate(internal, summaries, outcome=OUTCOME, predictions=MODELS, metrics=METRICS, thresholds=THRESHOLD)

    tables = (internal, *(rows[place.name] for place in SITES.values()), dictionary)
    for (name, columns), table in zip(HEADERS.items(), tables, strict=True):
        write_text(folder / name, table.select(columns).write_csv())
    asked.save(folder / "request.json")
    for stem, summary in zip(SITES, summaries, strict=True):
        summary.save(folder / f"{stem}.json")
    result.report(folder / "report.html", title="Simulated data: bleeding on anticoagulants at three sites")
    return Demo(result, _with_truth(result, rows))


def _check_replaceable(folder: Path) -> None:
    """The manual gives users' own files the same names, so only an earlier demo's are written over."""
    try:
        present = [name for name in FILES if (folder / name).exists()]
        for name, columns in HEADERS.items() if present else ():
            with (folder / name).open("rb") as file:
                if file.readline(10_000).strip() != ",".join(columns).encode():
                    raise FileExistsError
    except OSError as error:
        raise FileError(
            f"The demo would write over files of yours in {folder}. Name an empty folder, or --force."
        ) from error


def _rows_with_predictions() -> dict[str, pl.DataFrame]:
    """By place. The models are fitted on other patients of the hospital than the internal ones."""
    training = patients(TRAINING)
    tested = pl.concat(patients(place).with_columns(place=pl.lit(place.name)) for place in (INTERNAL, *SITES.values()))
    features = pl.concat([training.select(FEATURES), tested.select(FEATURES)]).to_numpy().astype(float)
    cases = training[OUTCOME].to_numpy() == 1
    for model, risks in zip(MODELS, (logistic_risks, boosted_risks), strict=True):
        tested = tested.with_columns(pl.Series(model, risks(features, cases)[len(training) :].round(8)))
    return {str(name): rows.drop("place") for (name,), rows in tested.group_by("place")}


def _dictionary() -> pl.DataFrame:
    lines = [("(population)", None, None, POPULATION), *((name, *words) for name, words in DICTIONARY.items())]
    return pl.DataFrame(lines, HEADERS["dictionary.csv"], orient="row")


def _with_truth(result: Estimate, rows: dict[str, pl.DataFrame]) -> pl.DataFrame:
    table = result.table()
    truth: list[float] = []
    for site, model in table["site", "model"].unique(maintain_order=True).iter_rows():
        own = Sample(rows[site][OUTCOME].to_numpy() == 1, rows[site][model].to_numpy()).weighted()
        truth += metric_values(result.settings.metrics, own).tolist()
    return table.with_columns(true=pl.Series(truth), simulated=True)
