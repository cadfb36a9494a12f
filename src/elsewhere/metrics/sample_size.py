"""Whether there are enough cases and non-cases to judge a model by."""

from collections.abc import Iterator

from elsewhere.findings import Finding

MIN_ROWS = 20  # Schwarzer and others (2000) fault test sets smaller than this.
MIN_IN_CLASS = 10  # With fewer, the standard errors themselves cannot be trusted.
ADVISED_IN_CLASS = 100  # The usual minimum for a validation study (Vergouwe and others, 2005).


def check_size(what: str, held: str, fewest: float, units: int, subgroup: str | None = None) -> Iterator[Finding]:
    """`what`, such as "The site", has `fewest` in its smaller class, from so many independent `units`. `held` says
    that in words."""
    remedy = "Judge by the intervals, and gather more rows."
    if round(fewest) < MIN_IN_CLASS or units < MIN_ROWS:
        message = f"{what} is too small to say anything: it has {held}. Even the intervals are unreliable."
        yield Finding("test_set_too_small", "caution", message, remedy, subgroup=subgroup)
    elif round(fewest) < ADVISED_IN_CLASS and subgroup is None:
        message = f"{what} has {held}, where {ADVISED_IN_CLASS} are the usual minimum for a validation."
        yield Finding("test_set_small", "note", message, remedy)
