"""Whether there are enough cases and non-cases to judge a model by."""

from collections.abc import Iterator

from elsewhere.findings import Finding
from elsewhere.findings.validation import TEST_SET_SMALL, TEST_SET_TOO_SMALL

MIN_ROWS = 20  # Schwarzer and others (2000) fault test sets smaller than this.
MIN_IN_CLASS = 10  # With fewer, the standard errors themselves cannot be trusted.
ADVISED_IN_CLASS = 100  # The usual minimum for a validation study (Vergouwe and others, 2005).


def check_size(what: str, held: str, fewest: float, units: int, subgroup: str | None = None) -> Iterator[Finding]:
    """`what`, such as "The site", has `fewest` in its smaller class, from so many independent `units`. `held` says
    that in words."""
    if round(fewest) < MIN_IN_CLASS or units < MIN_ROWS:
        yield TEST_SET_TOO_SMALL(what=what, held=held, fewest=round(fewest), units=units, subgroup=subgroup)
    elif round(fewest) < ADVISED_IN_CLASS and subgroup is None:
        yield TEST_SET_SMALL(what=what, held=held, fewest=round(fewest), units=units, advised=ADVISED_IN_CLASS)
