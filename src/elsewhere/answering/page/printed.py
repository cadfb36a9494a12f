"""What every page holds of the Python definitions: spellings, wordings, the checks on a column, and the rule."""

import json
from dataclasses import asdict

from elsewhere import __version__
from elsewhere.answering.page.javascript import function, line_statements
from elsewhere.answering.printed_rule import rule_statements
from elsewhere.censoring import WEIGHT_OF
from elsewhere.data import column, grid, r_tables, spellings, tidying
from elsewhere.data.opening import WORKBOOK_STARTS
from elsewhere.expressions import NEGLIGIBLE
from elsewhere.findings import rows, summaries
from elsewhere.formats import SITE_MAPPING, SUMMARY
from elsewhere.summaries import column_checks, disclosure, follow_up, sign_off_wording, site_mapping, sums
from elsewhere.summaries.dictionary import CONVERSION, USUAL_SHARES
from elsewhere.summaries.notices import MOST_ROWS
from elsewhere.summaries.policies import DEFAULT_POLICY, POLICIES, policy_of

LARGEST_FILE = 400_000_000  # Bytes. A browser holds no text of over about 500 million characters.
_FINDINGS = (
    rows.SHORT_LINES,
    rows.NOTES_LEFT_OUT,
    summaries.NOT_SPLIT,
    summaries.FEW_AT_HORIZON,
    summaries.SUBGROUP_WITHHELD,
)


def shared_definitions() -> str:
    formulas = {
        "convert": CONVERSION,
        "checkColumn": column_checks.COLUMN_CHECKS,
        "reachOfCode": column_checks.CODE_REACH,
        "checkCode": column_checks.CODE_CHECKS,
        "checkUnit": column_checks.UNIT_CHECKS,
    }
    constants = {"READING": _reading(), "PROTOCOL": _protocol(), "WORDING": _wording()}
    return "\n\n".join(
        [
            *(_constant(name, entries) for name, entries in constants.items()),
            *(function(f"{name}(v)", [*line_statements(each), "return v;"]) for name, each in formulas.items()),
            function("applyRule(v, policy, weights)", rule_statements(line_statements)),
        ]
    )


def _constant(name: str, entries: dict[str, object]) -> str:
    """A line for each entry or, where that would be long, for each of its own entries."""

    def laid_out(value: object, indent: str) -> str:
        text = json.dumps(value, ensure_ascii=False)
        if not isinstance(value, dict) or len(text) < 100:
            return text
        lines = (f"{indent}  {json.dumps(key)}: {laid_out(item, indent + '  ')},\n" for key, item in value.items())
        return "{\n" + "".join(lines) + indent + "}"

    return f"const {name} = {laid_out(entries, '')};"


def _reading() -> dict[str, object]:
    answers = (*spellings.YES, *spellings.NO)
    return {
        "largest_file": LARGEST_FILE,
        "workbook_starts": [list(start) for start in WORKBOOK_STARTS],
        "separators": grid.SEPARATORS,
        "sample_lines": grid.SAMPLE_LINES,
        "footer_rows": tidying.FOOTER_ROWS,
        "r_quoted": r_tables.QUOTED,
        "fewest_numbered": r_tables.FEWEST_NUMBERED,
        "unnamed": tidying.UNNAMED.pattern,
        "number_like": tidying.NUMBER_LIKE.pattern,
        "point_in_doubt": tidying.POINT_IN_DOUBT,
        "digits": spellings.DIGITS,
        "code": spellings.CODE,
        "missing": spellings.MISSING,
        "missing_among_numbers": spellings.MISSING_AMONG_NUMBERS,
        "yes": spellings.YES,
        "no": spellings.NO,
        "initials": [sorted(pair) for pair in spellings.INITIALS],
        "largest_number": float(column.LARGEST),
        "sampled_rows": MOST_ROWS,
        "usual_shares": USUAL_SHARES,
        "mapping_version": SITE_MAPPING.version,
        "mapping_header": site_mapping.HEADER,
        "empty": site_mapping.EMPTY,
        "answer_keys": [(word, key) for word in answers if (key := site_mapping.cell_key(word)) != word],
    }


def _protocol() -> dict[str, object]:
    return {
        "release": __version__,
        "summary_version": SUMMARY.version,
        "policies": [asdict(policy) for policy in POLICIES.values()],
        "own_policy": asdict(policy_of(None, DEFAULT_POLICY.min_cell + 1)) | {"min_cell": 3},
        "groups": sums.GROUPS,
        "cell": disclosure.CELL,
        "negligible": NEGLIGIBLE,
        "score_steps": sums.SCORE_STEPS,
        "few_score_values": disclosure.FEW_SCORE_VALUES,
        "weight_of": {status.name.lower(): formula for status, formula in WEIGHT_OF.items()},
        "for_the_rule": follow_up.FOR_THE_RULE,
        "faults": follow_up.FAULTS,
    }


def _wording() -> dict[str, object]:
    return {
        **{entry.code: f"{entry.message} {entry.remedy}".strip() for entry in _FINDINGS},
        "row_names_in_doubt": r_tables.IN_DOUBT,
        "notices": column_checks.NOTICES,
        "sheet": sign_off_wording.SHEET,
        "rules": sign_off_wording.RULES,
        "groups": sign_off_wording.GROUP_TITLES,
    }
