"""Says which of a table's columns are cases, non-cases or everyone, and of which site."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from elsewhere.errors import DataError, UsageError, suggest
from elsewhere.findings import Finding
from elsewhere.findings.published import CASE_CONTROL, CASES_NOT_FOUND, GROUPS_SHORT_OF_TOTAL, TWO_SITES
from elsewhere.outcomes import Among
from elsewhere.published.labels import NO, YES, joined, key, read_label, words
from elsewhere.published.tables.headings import ColumnGroup

_OVERALL = re.compile(
    r"(?:overall|total|totals|all|whole|entire|full|combined|pooled|everyone|gesamt|alle|todos|tous|study(?=pop|coh))"
    r"(?:study)?(?:patients|participants|subjects|people|cohort|population|sample|group|data|dataset)?|cohort|population"
)
_NEGATIONS = frozenset({"no", "non", "not", "without", "wo", "free"})
_OUTCOME_WORDS = re.compile(
    r"(?:non)?(?:surviv\w*|cases?|controls?|events?|responders?)|died|dead|deaths?|deceased|expired|alive|living|"
    r"column|mortality|outcome|readmi\w+|recurr\w+|relapsed?|positive|negative|yes|true|false"
)


@dataclass
class TableSite:
    """A site's name (None: the file's), and the position of each of its groups."""

    name: str | None
    groups: dict[Among, int]
    outcome: str | None = None
    findings: list[Finding] = field(default_factory=list)


def is_overall(group: ColumnGroup) -> bool:
    return not group.path or bool(_OVERALL.fullmatch(key(group.path[-1])))


def case_groups(groups: list[ColumnGroup], cases: Sequence[str]) -> dict[int, tuple[str, ...]]:
    """The groups that one of `cases` names, each with the words of its headings that are left to name its site."""
    wanted = [words(read_label(name).text) for name in cases]
    for rule in (_named_whole, _named_above_yes, _named_in_part):
        found = {at: rest for name in wanted for at, g in enumerate(groups) if (rest := rule(g, name)) is not None}
        if found:
            return found
    return {}


def _named_whole(group: ColumnGroup, name: tuple[str, ...]) -> tuple[str, ...] | None:
    keys = [key(part) for part in group.path]
    if joined(name) in (*keys[-1:], key(group.name)):
        return group.path[:-1]
    if joined(name) in keys and not _is_answer(group):
        return tuple(part for part in group.path if key(part) != joined(name))
    return None


def _named_above_yes(group: ColumnGroup, name: tuple[str, ...]) -> tuple[str, ...] | None:
    above = len(group.path) > 1 and _holds(words(group.path[-2]), name)
    return group.path[:-1] if above and key(group.path[-1]) in YES else None


def _named_in_part(group: ColumnGroup, name: tuple[str, ...]) -> tuple[str, ...] | None:
    leaf = words(group.path[-1]) if group.path else ()
    negated = (set(leaf) - set(name)) & (_NEGATIONS | NO | {"minus"})
    return group.path[:-1] if name and _holds(leaf, name) and not negated else None


def _holds(found: tuple[str, ...], name: tuple[str, ...]) -> bool:
    return any(found[at : at + len(name)] == name for at in range(len(found)))


def _is_answer(group: ColumnGroup) -> bool:
    return key(group.path[-1]) in YES | NO or is_overall(group) or _looks_like_outcome(group.path[-1])


def _looks_like_outcome(name: str) -> bool:
    found = words(name)
    return (
        key(name) in YES | NO
        or found[-1:] == ("0",)
        or any(word in _NEGATIONS or _OUTCOME_WORDS.fullmatch(word) for word in found)
    )


def find_sites(groups: list[ColumnGroup], cases: Sequence[str], site: str | None, source: str) -> list[TableSite]:
    """`cases` holds the names that the user gave for the outcome's column, less any that named a row."""
    plain = {key(group.path[-1]) for group in groups if group.path} & {"cases", "noncases"} == {"cases", "noncases"}
    chosen = case_groups(groups, cases) or (case_groups(groups, ["cases"]) if plain else {})
    names = [group.name or "Overall" for group in groups]
    if chosen:
        return [_split_site(groups, at, chosen, source) for at in chosen]
    if cases and len(groups) > 1:
        raise UsageError(f"No column or row of {source} is headed {cases[0]!r}. {suggest(cases[0], names)}")
    others = [group for group in groups if not is_overall(group)]
    is_split = any(_looks_like_outcome(part) for group in others for part in group.path)
    if len(groups) == 1 and is_split:
        raise UsageError(
            f"The only column of {source} is {names[0]!r}, which reads like one outcome group. If it holds the people "
            "with the outcome, say so with cases= (--cases). If it holds everyone, head it 'Overall'."
        )
    if len(groups) == 1:
        unmet = [CASES_NOT_FOUND(headings=" or ".join(map(repr, cases)))] if cases else []
        return [TableSite(names[0] if others else None, {"all": 0}, findings=unmet)]
    if site is None and (is_split or len(others) < min(len(groups), 3)):
        raise UsageError(
            f"It is unclear which column of {source} holds the people with the outcome: its columns are "
            f"{', '.join(map(repr, names))}. Name that one with cases= (--cases). If the table is not split by the "
            "outcome, choose one column with site= (--site)."
        )
    shared = _shared_start(groups)
    findings = []
    if site is None and len(groups) == 2:
        findings.append(TWO_SITES(first=names[0], second=names[1]))
    paths = (group.path[shared:] for group in groups)
    return [TableSite(", ".join(path) or names[at], {"all": at}, findings=findings) for at, path in enumerate(paths)]


def _shared_start(groups: list[ColumnGroup]) -> int:
    depths = range(min(len(group.path) for group in groups))
    return next((depth for depth in depths if len({group.path[depth] for group in groups}) > 1), len(depths))


def _split_site(groups: list[ColumnGroup], cases: int, chosen: dict[int, tuple[str, ...]], source: str) -> TableSite:
    """The site of the group `cases`. Its other groups share the headings that set it apart from other sites."""
    own = groups[cases]
    marks = [part for part in chosen[cases] if any(part not in rest for rest in chosen.values())]
    peers = [at for at, group in enumerate(groups) if at not in chosen and all(part in group.path for part in marks)]
    name = ", ".join(marks) or None
    if len(chosen) > 1 and not marks:
        apart = [word for word in words(own.name) if any(word not in words(groups[at].name) for at in chosen)]
        peers = [at for at in peers if apart and set(apart) <= set(words(groups[at].name))]
        if not peers:
            raise UsageError(
                f"Several columns of {source} could hold the cases: "
                f"{', '.join(repr(groups[at].name) for at in chosen)}. "
                "Give one's whole heading, or put each site's name in a row of headings above its columns."
            )
        name = " ".join(apart)
    site = TableSite(name, {"cases": cases}, own.name)
    overall = next((at for at in peers if {"overall", "total", "all"} & set(words(groups[at].name)[-1:])), None)
    overall = next((at for at in peers if is_overall(groups[at])), overall)
    if overall is None and own.size is not None:
        sums = {own.size + size for at in peers if (size := groups[at].size)}
        overall = next((at for at in peers if groups[at].size in sums), None)
    others = [at for at in peers if at != overall]
    others = [at for at in others if groups[at].path[:-1] == own.path[:-1]] or others
    total = None if overall is None else groups[overall].size
    if len(others) > 1 and total is not None and own.size is not None:
        others = [at for at in others if groups[at].size == total - own.size]
    if len(others) > 1 and overall is None:
        raise UsageError(
            f"It is unclear which column of {source} holds the people without the outcome: "
            f"{' or '.join(repr(groups[at].name) for at in others)}. Keep one of them, or add an 'Overall' column."
        )
    if len(others) == 1:
        site.groups["non_cases"] = others[0]
        if {"control", "controls", "matched"} & set(words(groups[others[0]].name)):
            site.findings.append(CASE_CONTROL(group=groups[others[0]].name))
    if overall is not None:
        site.groups["all"] = overall
        _check_sizes(site, groups, source)
    return site


def _check_sizes(site: TableSite, groups: list[ColumnGroup], source: str) -> None:
    total = groups[site.groups["all"]].size
    parts = [size for among, at in site.groups.items() if among != "all" and (size := groups[at].size) is not None]
    if total is None or sum(parts) == total or (len(parts) < 2 and sum(parts) < total):
        return
    if sum(parts) > total:
        raise DataError(
            f"The groups of {source} hold {' + '.join(f'{size:,}' for size in parts)} people, but the total is "
            f"{total:,}. Check the sizes in the headings, and the column named as cases."
        )
    del site.groups["all"]
    site.findings.append(GROUPS_SHORT_OF_TOTAL(source=source, cases=parts[0], non_cases=parts[1], total=total))
