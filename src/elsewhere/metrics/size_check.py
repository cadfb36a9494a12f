"""Whether there are enough cases and non-cases to judge a model by."""

from collections.abc import Iterator

from elsewhere import constants
from elsewhere.findings import Finding
from elsewhere.findings.validation import TEST_SET_SMALL, TEST_SET_TOO_SMALL


def check_size(what: str, held: str, fewest: float, units: int, subgroup: str | None = None) -> Iterator[Finding]:
    """`what`, such as "The site", has `fewest` in its smaller class, from so many independent `units`. `held` says
    that in words."""
    if round(fewest) < constants.MIN_IN_CLASS or units < constants.MIN_ROWS:
        yield TEST_SET_TOO_SMALL(what=what, held=held, fewest=round(fewest), units=units, subgroup=subgroup)
    elif round(fewest) < constants.ADVISED_IN_CLASS and subgroup is None:
        yield TEST_SET_SMALL(
            what=what, held=held, fewest=round(fewest), units=units, advised=constants.ADVISED_IN_CLASS
        )
