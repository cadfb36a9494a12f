"""An arm is one way to ask the sites and to estimate from their answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import elsewhere as ew
from benchmarks.accuracy import variants
from benchmarks.accuracy.studies import Study
from elsewhere.errors import check_choice

EXACT = 0  # As `min_cell`, this releases exact figures, like those of a published table.


@dataclass(frozen=True)
class Arm:
    """Without a `design` no site is asked. `variant` first changes the study, and `rows` limits its internal rows."""

    name: str
    description: str
    design: str | None = "tailored"
    method: str = "auto"
    by_outcome: bool = True
    min_cell: int | None = None
    for_later_models: bool = False
    gives_model: bool = False
    variant: Callable[[Study], Study | None] = lambda study: study
    rows: int | None = None


_TABLE1 = {"design": "table1", "min_cell": EXACT}
_LATER = {"for_later_models": True, "variant": variants.later_models}
ARMS = {
    arm.name: arm
    for arm in (
        Arm("internal", "the internal figure, taken as it is", design=None),
        Arm("reference", "the authors' R package, from the folder's reference.csv", design=None),
        Arm("tailored", "the default request, policy and method"),
        Arm("tailored_unrounded", "the same with exact figures", min_cell=EXACT),
        Arm("table1", "a Table 1 of each model's important features, with exact figures", **_TABLE1),
        Arm("table1_rounded", "the same under the default policy", design="table1"),
        Arm("unsplit", "as table1, but not split by outcome", **_TABLE1, by_outcome=False),
        Arm("exact", "as table1, by the method 'exact'", **_TABLE1, method="exact"),
        Arm("paper", "as table1, by the method 'paper', without its resampled intervals", **_TABLE1, method="paper"),
        Arm("later_tailored", "the later models, on the tailored request for the others", **_LATER),
        Arm("later_table1", "the later models, on a Table 1 of all important features", **_TABLE1, **_LATER),
        Arm("points", "a points score made from the strongest features", variant=variants.points_score),
        Arm("boosted", "a newly fitted boosted model, copied from its predictions", variant=variants.boosted_model),
        Arm("boosted_given", "the same model, passed in models=", variant=variants.boosted_model, gives_model=True),
        Arm("miscoded", "as tailored, with one column miscoded at the site", variant=variants.miscoded_sites),
    )
}
DEFAULT_ARMS = ("internal", "reference", "tailored", "table1", "unsplit", "exact", "paper")


def arm_named(name: str) -> Arm:
    """A name may end in a number of internal rows, as in 'table1:1000'."""
    kind, colon, rows = name.partition(":")
    check_choice("arm", kind, ARMS)
    if colon and not (rows.isdecimal() and int(rows)):
        raise ew.UsageError(
            f"In the arm {name!r}, give a number of internal rows after the colon, as in 'table1:1000'."
        )
    return replace(ARMS[kind], name=name, rows=int(rows) if colon else None)
