"""The rules of `summaries.disclosure` again, in SQL, for a site that runs the query and nothing else of ours.

Each step reads the one before it once, so no engine scans the rows twice. The tests hold the two versions equal.
"""

from collections.abc import Iterator

from elsewhere.answering.tallies import Tallied
from elsewhere.database.engines.base import Script
from elsewhere.database.sql import rows_of, text
from elsewhere.summaries.disclosure import RISK_DECIMALS
from elsewhere.summaries.plan import Plan
from elsewhere.summaries.query_result import MARKER, stamp
from elsewhere.summaries.request import Request

CLASS_FAMILY, NO_FAMILY = -1, -2


def _recipes(plan: Plan) -> Iterator[tuple[int, int, int]]:
    """(figure, tally, sign): a figure is one of the plan's counts, or after those the sum of one of its means."""
    counts = plan.counts.tocoo()
    yield from zip(counts.row.tolist(), counts.col.tolist(), counts.data.tolist(), strict=True)
    yield from ((figure, mean.tally, 1) for figure, mean in enumerate(plan.means, counts.shape[0]))


def _lines(plan: Plan, first_sum: int, classes: int) -> Iterator[tuple[int | str, ...]]:
    """(part, item, family, figure, role, statistic): the figures that each line of the result shows or depends on."""
    names = {share.among[0]: f"people with {share.term}" for share in reversed(plan.shares) if len(share.among) == 1}
    for y, name in enumerate(("non-cases", "cases")):
        yield "'class'", y, CLASS_FAMILY, classes + y, "'exact'", text(name)
    for cell, family in enumerate(plan.family.tolist()):
        yield (
            "'count'",
            cell,
            family,
            cell,
            "'exact'",
            text(names.get(cell, f"people in another cell of variable {family}")),
        )
    for at, mean in enumerate(plan.means):
        role = "'rounded'" if mean.term.is_rounded else "'exact'"
        yield "'sum'", at, NO_FAMILY, first_sum + at, role, text(f"sum of {mean.term}")
        yield from (("'sum'", at, NO_FAMILY, guard, "'guard'", "''") for guard in sorted(set(mean.guards)))


def released_query(script: Script, tallied: Tallied, request: Request, plan: Plan, min_cell: int) -> str:
    """The last SELECT of a query whose result `summaries.query_result` reads."""

    def small(count: str) -> str:
        return f"({count} > 0 AND {count} < {min_cell})"

    first_sum, fewest = plan.counts.shape[0], max(min_cell, 1)
    classes = first_sum + len(plan.means)
    problems = [*tallied.faults, f"There should be at least {fewest} rows"]
    # The figure of a class is tally 0 of that class alone.
    recipes = [(*recipe, -1) for recipe in _recipes(plan)] + [(classes + y, 0, 1, y) for y in (0, 1)]
    recipe_step = script.step("recipes", rows_of(["figure", "tally", "sign", "only_y"], recipes))
    columns = ["part", "item", "family", "figure", "treatment", "statistic"]
    line_step = script.step("lines", rows_of(columns, _lines(plan, first_sum, classes)))

    split = f"SUM(CASE WHEN {small('sums[1]')} THEN 1 ELSE 0 END) OVER () = 0" if request.by_outcome else "FALSE"
    groups = script.step(
        "groups",
        f"""SELECT y, sums, SUM(sums[1]) OVER () AS everyone, MIN(fault) OVER () AS fault,
            CASE WHEN NOT ({split}) THEN 'all' WHEN y = 1 THEN 'cases' ELSE 'non_cases' END AS among,
            CASE WHEN {split} THEN sums[1] ELSE SUM(sums[1]) OVER () END AS people
        FROM {tallied.step}""",
    )
    group = "among, people, everyone, fault"
    element = "sums[CAST(tally AS INT) + 1]"
    figures = script.step(
        "figures",
        f"""SELECT {group}, figure,
            SUM(CASE WHEN only_y IN (-1, y) THEN sign * COALESCE({element}, 0) ELSE 0 END) AS amount
        FROM {groups} CROSS JOIN {recipe_step} GROUP BY {group}, figure""",
    )
    scale = 10**RISK_DECIMALS
    rounded = f"CAST(FLOOR(amount * {scale} + 0.5) AS DOUBLE) / {scale}" if min_cell > 1 else "amount"
    amounts = script.step(
        "amounts",
        f"""SELECT {group}, part, item, family, MAX(statistic) AS statistic,
            CASE WHEN MAX(CASE WHEN treatment = 'guard' AND {small("amount")} THEN 1 ELSE 0 END) = 0
                THEN MAX(CASE treatment WHEN 'exact' THEN amount WHEN 'rounded' THEN {rounded} END) END AS amount
        FROM {figures} AS figures JOIN {line_step} AS lines ON lines.figure = figures.figure
        GROUP BY {group}, part, item, family""",
    )
    family = "OVER (PARTITION BY among, family)"
    hidden, large = f"part <> 'sum' AND {small('amount')}", f"amount >= {min_cell}"
    marked = script.step(
        "marked",
        f"""SELECT *, SUM(CASE WHEN {hidden} THEN 1 ELSE 0 END) {family} AS smalls,
            SUM(CASE WHEN {hidden} THEN amount - 1 ELSE 0 END) {family}
            + SUM(CASE WHEN {large} THEN amount - {min_cell} ELSE 0 END) OVER (PARTITION BY among, family ORDER BY item)
                AS spare
        FROM {amounts}""",
    )
    early = f"{large} AND spare < {min_cell - 1}"
    paired = script.step(
        "paired",
        f"""SELECT *, SUM(CASE WHEN {early} THEN 1 ELSE 0 END) {family} AS earlier,
            MIN(CASE WHEN {large} AND NOT ({early}) THEN item END) {family} AS partner
        FROM {marked}""",
    )
    pooled = script.step(
        "pooled",
        f"""SELECT *, SUM(CASE WHEN {small("amount")} OR item <= partner THEN amount ELSE 0 END) {family} AS pooled,
            CASE WHEN everyone < {fewest} THEN {len(problems) - 1} ELSE fault END AS trouble
        FROM {paired}""",
    )

    def bound(withheld: object, of_small: object, of_early: object, of_partner: str) -> str:
        return f"""CASE WHEN trouble IS NOT NULL THEN NULL WHEN smalls = 0 THEN amount
            WHEN partner IS NULL THEN {withheld} WHEN {small("amount")} THEN {of_small} WHEN {early} THEN {of_early}
            WHEN item = partner THEN {of_partner} ELSE amount END"""

    messages = " ".join(f"WHEN {at} THEN {text(problem)}" for at, problem in enumerate(problems))
    # With a problem, even the names of the groups and their number are kept back.
    return f"""
        SELECT DISTINCT {text(stamp(request, plan))} AS {MARKER}, {min_cell} AS min_cell, part, item, statistic,
            CASE WHEN trouble IS NULL THEN among END AS among,
            {bound(0, 0, 0, f"GREATEST(pooled - smalls * {min_cell - 1} - earlier * {2 * min_cell}, 0)")} AS low,
            {bound("people", min_cell - 1, 2 * min_cell, "pooled")} AS high,
            CASE WHEN trouble IS NULL THEN people END AS people,
            CASE WHEN trouble IS NULL THEN everyone END AS everyone,
            CASE trouble {messages} END AS problem
        FROM {pooled} ORDER BY part, item, among"""
