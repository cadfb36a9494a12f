"""What the script's template needs to know of a request."""

import json
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from elsewhere.answering.printed_rule import rule_statements
from elsewhere.answering.r.constants import constants_by_part
from elsewhere.answering.r.language import LINE_WIDTH, escaped, quoted, statements, term_code, value_code, wrapped
from elsewhere.data.follow_up import competing_codes, status_code
from elsewhere.files import PathLike, write_text
from elsewhere.summaries import column_checks
from elsewhere.summaries.dictionary import CONVERSION, Description
from elsewhere.summaries.documents import plain
from elsewhere.summaries.follow_up import site_formulas
from elsewhere.summaries.policies import DEFAULT_POLICY, POLICIES
from elsewhere.summaries.request import Request
from elsewhere.summaries.sign_off_wording import cases_in_words, in_words, is_share
from elsewhere.summaries.suggestions import level_spellings, name_spellings
from elsewhere.summaries.sums import figures_of
from elsewhere.summaries.terms import Needs, caseless

STRICTEST_FIRST: tuple[Needs, ...] = ("yes/no", "probability", "number", "label", "anything")
LONGEST_TEXT = 4000  # R cannot read much longer text that has letters outside ASCII.


def write_script(request: Request, path: PathLike) -> None:
    """Writes a script in base R that answers `request` from a site's rows."""
    write_text(path, script_text(request))


def script_text(request: Request) -> str:
    follow_up, stored = request.follow_up, json.dumps(_stored(request), separators=(",\n", ": "), allow_nan=False)
    names = "COLUMN_CHECKS", "CODE_REACH", "CODE_CHECKS", "UNIT_CHECKS"
    checks = {name: getattr(column_checks, name) for name in names}
    columns, labels = list(_columns(request)), request.dictionary.labels
    text: str = _template().render(
        request=request,
        policies=POLICIES,
        default_policy=DEFAULT_POLICY,
        asked=_asked(request),
        columns=columns,
        has_escapes=not all(f"{column['name']}{column['about']}".isascii() for column in columns),
        figures=figures_of(request),
        in_words=lambda term: in_words(term, labels),
        is_share=is_share,
        conversion=statements(CONVERSION),
        life_table=statements(site_formulas(follow_up)) if follow_up else [],
        rule=rule_statements(statements, ["censoring"] if follow_up else ["none", "survey"]),
        checks={name: statements(formulas) for name, formulas in checks.items()},
        stored=[quoted(line, "'") for line in _filled(stored.split("\n"))],
        **constants_by_part(request),
    )
    return text


@cache
def _template() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__, ""), undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"r": value_code, "term": term_code, "wrapped": wrapped, "comment": _comment}
    environment.filters["title"] = lambda text: quoted(_shortened(text))
    return environment.get_template("script.R")


def _comment(text: str, indent: int) -> str:
    start = "#" + " " * indent
    return textwrap.fill(escaped(" ".join(text.split())), LINE_WIDTH, initial_indent=start, subsequent_indent=start)


def _stored(request: Request) -> Any:
    return plain(replace(request, findings=()))


def _filled(pieces: Iterable[str]) -> list[str]:
    lines = [""]
    for piece in pieces:
        if lines[-1] and len(lines[-1]) + len(piece) > LINE_WIDTH - 8:
            lines.append("")
        lines[-1] += f" {piece}"
    return lines


def _statuses(request: Request) -> tuple[str, list[str]]:
    """The event and the competing events, as the script spells a status."""
    competing = competing_codes(request.follow_up.competing) if request.follow_up else ()
    return "1" if request.event is None else caseless(status_code(request.event)), list(map(caseless, competing))


def _expected(request: Request, name: str, column: Description) -> str:
    """What a column should hold. The dictionary does not say which value of the outcome is the event."""
    follow_up = request.follow_up
    if follow_up and name == follow_up.time:
        return f"the time to the event or to the last contact ({column.expected}); the horizon is {follow_up.horizon:g}"
    if name != request.outcome:
        return f"one of {column.expected}" if column.levels else column.expected
    event, rest = ("1 or yes", "0 or no") if request.event is None else (f'"{request.event}"', "one other value")
    if not follow_up:
        return f"the outcome: {event} for a case, and {rest} for a non-case"
    competing = "".join(f'"{code}" for a competing event, ' for code in follow_up.competing)
    return f"the status at the end of follow-up: {event} for the event, {competing}and {rest} for censored"


def _about(column: Description, expected: str) -> str:
    """All that the dictionary says of a column."""
    return f"{': '.join(filter(None, (column.label, expected)))}. {column.definition or ''}".strip()


def _asked(request: Request) -> dict[str, object]:
    event, competing = _statuses(request)
    return {
        "outcome": request.outcome,
        "event": event,
        "other_status": "0" if request.event is None else None,
        "competing": competing,
        "time": request.follow_up.time if request.follow_up else None,
        "horizon": request.follow_up.horizon if request.follow_up else None,
        "by_outcome": request.by_outcome,
        "population": _shortened(request.dictionary.population or "") or None,
        "cases": cases_in_words(request),
    }


def _columns(request: Request) -> Iterator[dict[str, object]]:
    time = request.follow_up.time if request.follow_up else None
    event, competing = _statuses(request)
    needs = request.needs
    needs.setdefault(request.outcome, set()).add("label")
    if time:
        needs.setdefault(time, set()).add("number")
    for name, column in request.described.items():
        usual = column_checks.expectation_of(column, is_time=name == time)
        expected, has_figures = _expected(request, name, column), name in request.dictionary.columns
        record = {
            "name": name,
            "about": _shortened(_about(column, expected)),
            "expected": _shortened(expected),
            "holds": column.holds,
            "needs": min(needs[name], key=STRICTEST_FIRST.index),
            "statuses": [event, *competing] if name == request.outcome else (),
            "levels": usual.levels,
            "spellings": name_spellings(name, column),
            "level_spellings": [{"level": key, "spellings": own} for key, own in level_spellings(name, column).items()],
            "usual": {key: value for key, value in usual.figures.items() if value and has_figures},
            "codes": usual.codes,
            "units": [{"unit": unit, **conversion} for unit, conversion in usual.units.items()],
        }
        yield {key: value for key, value in record.items() if value}


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}..."
