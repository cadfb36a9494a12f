"""A fit as a score that is ready to send."""

from collections.abc import Iterable

from elsewhere.summaries.terms import Part, Score, Term

DIGITS = 7


def as_score(intercept: float, parts: Iterable[tuple[Term, float]], unexplained: float, optimism: float = 1.0) -> Score:
    """With one part for each term, and no more digits than matter."""
    sums: dict[Term, float] = {}
    for term, coefficient in parts:
        sums[term] = sums.get(term, 0.0) + coefficient
    kept = tuple(Part(float(f"{total:.{DIGITS}g}"), term) for term, total in sums.items() if total)
    fidelity = round(max(1 - float(unexplained), 0.0), 10)
    return Score(round(float(intercept), DIGITS), kept, round(float(optimism), 2), fidelity)


def unexplained_by(score: Score) -> float:
    """The share of the variance of the model's log odds that the score is expected to leave in new rows."""
    return 1 - (score.fidelity or 0.0)
