"""Each kind of term, worked out from its definition in docs/formats.md and with none of the package's arithmetic."""

import numpy as np
from scipy.special import expit, logit


def factors(term):
    return term.factors if term.kind == "product" else (term,)


def is_yes_or_no(term):
    return all(factor.kind in ("flag", "level", "levels", "band", "missing") for factor in factors(term))


def values(term, rows, scores):
    """The term on each row, and NaN where it is undefined."""
    if term.kind == "product":
        return np.prod([values(factor, rows, scores) for factor in term.factors], axis=0)
    if term.kind == "risk":
        return expit(term.slope * (score_values(scores[term.score], rows) - term.centre))
    if term.kind == "not":
        return (values(term.term, rows, scores) != 1).astype(float)
    missing = rows[term.column].is_null().to_numpy()
    if term.kind == "missing":
        return missing.astype(float)
    return np.where(missing, np.nan, _where_known(term, rows[term.column].to_numpy()))


def score_values(score, rows):
    parts = (part.coefficient * np.nan_to_num(values(part.term, rows, {})) for part in score.parts)
    return sum(parts, np.full(len(rows), score.intercept))


def _where_known(term, x):
    match term.kind:
        case "flag":
            return x == (0 if term.negated else 1)
        case "level":
            return x == term.level
        case "levels":
            return np.isin(x, term.levels)
        case "band":
            low, high = -np.inf if term.low is None else term.low, np.inf if term.high is None else term.high
            above = x >= low if term.closed in ("left", "both") else x > low
            below = x <= high if term.closed in ("right", "both") else x < high
            return above & below
        case "value":
            return x
        case "square":
            return (x - term.centre) ** 2
        case "hinge":
            return np.maximum(x - term.knot, 0)
        case "clipped":
            return np.clip(x, term.low, term.high)
        case "log":
            return np.log(np.clip(x, term.low, term.high) + term.shift)
        case "logit":
            return logit(x)
    raise AssertionError(f"The audit cannot work out a term of the kind {term.kind!r}. Add it here.")
