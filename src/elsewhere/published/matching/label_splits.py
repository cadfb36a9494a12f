"""The ways to read one label as a variable and its level: `Smoking, current`, `Age ≥75`, `Current smoking`."""

from collections.abc import Iterator
from functools import lru_cache

from elsewhere.published.bands import split_band
from elsewhere.published.labels import NO, YES, Label, joined, words
from elsewhere.published.matching.column_index import Words

MOST_WORDS = 7  # A longer label is a sentence, not a variable and its level.


@lru_cache(maxsize=2**12)
def splits(label: Label) -> list[tuple[Label, Label, bool]]:
    return list(_ways_to_split(label))


def _ways_to_split(label: Label) -> Iterator[tuple[Label, Label, bool]]:
    """A label as a variable and its level, and whether the label itself marks that split."""

    def part(found: Words | str) -> Label:
        return Label((found if isinstance(found, str) else " ".join(found),), frozenset(), label.unit)

    if 1 < len(label.parts) < MOST_WORDS:
        yield Label(label.parts[:-1], frozenset(), label.unit), part(label.parts[-1]), True
    found = words(label.text)
    if (
        len(found) < 2 * MOST_WORDS
        and (band := split_band(label.text))
        and band[0]
        and found[: len(band[0])] == band[0]
    ):
        yield part(("age",) if band[0] == ("aged",) else band[0]), part(found[len(band[0]) :]), True
    for at in range(1, len(found) if len(found) < MOST_WORDS else 0):
        if joined(found[at:]) not in YES | NO:
            yield part(found[:at]), part(found[at:]), False
        if joined(found[:at]) not in YES | NO and not split_band(" ".join(found[:at])):
            yield part(found[at:]), part(found[:at]), False
