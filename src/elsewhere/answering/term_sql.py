"""Terms as SQL. Where a term is undefined its SQL is NULL or 0, so that it adds nothing to a sum."""

import re
from collections.abc import Mapping

from elsewhere.answering.rows import Column
from elsewhere.database.sql import bounded_exp, chained, real, text
from elsewhere.summaries.terms import (
    LOGIT_LIMIT,
    Band,
    Flag,
    Hinge,
    Level,
    Logit,
    Missing,
    Risk,
    Score,
    Square,
    Term,
    Value,
    factors_of,
)

NEVER = "FALSE"
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})([.][0-9]+)?")
_EDGE = 1e-12  # Nearer than this to 0 or 1, a probability's log odds are past the limit.


def has_level(column: Column, level: str) -> str:
    folded = level.strip().lower()
    numeric = _PLAIN_NUMBER.fullmatch(folded)
    if column.label is None:
        return f"{column.number} = {real(float(folded))}" if numeric else NEVER
    if numeric:
        zeros = "0*" if "." in folded else "([.]0*)?"
        boolean = {"1": "|true", "0": "|false"}.get(folded, "")
        return f"REGEXP_MATCHES({column.label}, '^({folded.replace('.', '[.]')}{zeros}{boolean})$')"
    # In PostgreSQL's C locale, LOWER leaves letters outside ASCII as they are.
    letters = "".join(sorted({c for c in folded if not c.isascii() and len(c.upper()) == 1 and c.upper() != c}))
    label = f"TRANSLATE({column.label}, {text(letters.upper())}, {text(letters)})" if letters else column.label
    return f"{label} = {text(folded)}"


class TermSql:
    """`scores` names the entry that holds each score."""

    def __init__(self, columns: Mapping[str, Column], scores: Mapping[str, str]) -> None:
        self._columns, self._scores = columns, scores

    def condition(self, term: Term) -> str:
        """Who adds to the term's sum."""
        tests = [self._test(f) for f in factors_of(term) if isinstance(f, Flag | Level | Band | Missing)]
        return NEVER if NEVER in tests else chained("AND", tests) if tests else "TRUE"

    def value(self, term: Term, *times: str) -> str:
        """The term, multiplied by `times`."""
        amounts = [self._amount(f) for f in factors_of(term) if not isinstance(f, Flag | Level | Band | Missing)]
        product, condition = chained("*", [*times, *amounts] or ["1"]), self.condition(term)
        return product if condition == "TRUE" else f"CASE WHEN {condition} THEN {product} ELSE 0 END"

    def score(self, score: Score) -> str:
        parts = [real(score.intercept)]
        for part in score.parts:
            value = self.value(part.term, real(part.coefficient))
            nullable = any(isinstance(factor, Value | Square | Logit) for factor in factors_of(part.term))
            parts.append(f"COALESCE({value}, 0)" if nullable else value)
        return chained("+", parts)

    def _test(self, factor: Flag | Level | Band | Missing) -> str:
        column = self._columns[factor.column]
        match factor:
            case Flag():
                return f"{column.number} = {int(not factor.negated)}"
            case Level():
                return has_level(column, factor.level)
            case Missing():
                return NEVER if column.complete else f"{column.number or column.label} IS NULL"
            case Band():
                ends = (
                    (factor.low, ">=" if factor.holds_low else ">"),
                    (factor.high, "<=" if factor.holds_high else "<"),
                )
                return " AND ".join(f"{column.number} {sign} {real(end)}" for end, sign in ends if end is not None)

    def _amount(self, factor: Value | Square | Hinge | Logit | Risk) -> str:
        if isinstance(factor, Risk):
            power = f"{real(factor.slope)} * ({real(factor.centre)} - {self._scores[factor.score]})"
            return f"(1 / (1 + {bounded_exp(power)}))"
        x = self._columns[factor.column].number
        match factor:
            case Value():
                return f"{x}"
            case Square():
                return f"(({x} - {real(factor.centre)}) * ({x} - {real(factor.centre)}))"
            case Hinge():
                return f"CASE WHEN {x} > {real(factor.knot)} THEN {x} - {real(factor.knot)} ELSE 0 END"
            case Logit():
                p, limit = f"LEAST(GREATEST({x}, {real(_EDGE)}), {real(1 - _EDGE)})", real(LOGIT_LIMIT)
                return f"CASE WHEN {x} IS NOT NULL THEN LEAST(GREATEST(LN({p} / (1 - {p})), -{limit}), {limit}) END"
