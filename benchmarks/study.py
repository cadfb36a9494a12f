"""Generating and summarising the largest of the paper's sources, at its full size."""

from collections.abc import Iterator

import elsewhere as ew
from benchmarks.harness import Comparison, measure
from elsewhere.study import paper
from elsewhere.study.models import fit_model
from elsewhere.study.simulator import simulate
from elsewhere.study.simulator_parameters import FEATURE_SETS, FEATURES

OUTCOME = "diarrhea"


def rows(scale: float) -> Iterator[Comparison]:
    internal = simulate("Clinformatics-like", 60_000).cohort(OUTCOME)
    model = fit_model(internal, FEATURE_SETS["large"], trees=False, seed=0)
    internal = internal.with_roles(predictions={"lr_large": model.predict(internal)})
    requests = [
        ew.request(internal, importance=model.importance),
        ew.request(internal, features=FEATURES, design="table1"),
    ]
    size = max(round(paper.OPTUM_EHR.size * scale), 10_000)

    def work() -> None:
        site = simulate("EHR-like", size).cohort(OUTCOME)
        for asked in requests:
            ew.summarize(site, asked)

    yield Comparison(
        f"Simulate {size:,} patients, and answer a tailored request and a Table 1 of {len(FEATURES):,} features",
        measure(work, repeats=1),
        target="within 8 GB",
    )
