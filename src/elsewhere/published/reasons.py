"""Why a row or a figure is not used, or what its reading assumes, and how much of that a report may say."""

from typing import NamedTuple

from elsewhere.findings import Finding
from elsewhere.findings.published import ASSUMED_MEASUREMENT, ASSUMED_SHARE, CONTRADICTION
from elsewhere.summaries.printed import Figure

# A figure holds its reason as text, also in a saved file. Any reason but these is taken to quote the table's cells.
NO_FIGURES = "it has no figures"
NO_LABEL = "it has no label"
NO_DENOMINATOR = "a count needs the number of people, which the table does not give"
GEOMETRIC_MEAN = "a geometric mean does not fix the mean"
MEASURED_ONLY = "its mean is over only the people who were measured, while extracted covariates hold 0 for the rest"
ONE_NUMBER = "a lone number is taken as the mean"
TWO_NUMBERS = "two numbers with no label are taken as the mean and SD"
THREE_NUMBERS = "three numbers with no clear label are taken as the median and quartiles"
WEIGHTED = "its percentage seems to be weighted and its count does not, so the range covers both"
SHORT_LEVELS = "its levels fall short of everyone, and the other people are taken to have no value"
HIDDEN_GAPS = "the table leaves out people with no value, so the range allows for as many as there are internally"
QUOTE_NOTHING = frozenset({
    NO_FIGURES, NO_LABEL, NO_DENOMINATOR, GEOMETRIC_MEAN, MEASURED_ONLY, ONE_NUMBER, TWO_NUMBERS, THREE_NUMBERS,
    WEIGHTED, SHORT_LEVELS, HIDDEN_GAPS,
})  # fmt: skip


class Reason(NamedTuple):
    """A clause for the user, and one for a report, which quotes neither the table's cells nor the internal data."""

    text: str
    discreet: str

    @classmethod
    def plain(cls, text: str) -> "Reason":
        """A reason that quotes nothing but the names of rows and columns."""
        return cls(text, text)


def why_unused(figure: Figure) -> Reason:
    text = figure.unused or NO_FIGURES
    if text in QUOTE_NOTHING:
        return Reason.plain(text)
    if figure.contradicts:
        return Reason(text, "its figures contradict each other or the size of their group")
    return Reason(text, "a cell gives no clear share, mean or quantile")


def finding_of(figure: Figure) -> Finding | None:
    """What the user should hear of a figure that contradicts its table, or that was read on an assumption."""
    if figure.contradicts:
        reason = why_unused(figure)
        return CONTRADICTION(statistic=figure.row, reason=reason.text, discreet_reason=reason.discreet)
    if not figure.assumed:
        return None
    entry = ASSUMED_SHARE if figure.measure == "share" else ASSUMED_MEASUREMENT
    discreet = figure.assumed if figure.assumed in QUOTE_NOTHING else "a cell is read as if some people had no value"
    return entry(statistic=figure.row, reason=figure.assumed, discreet_reason=discreet)
