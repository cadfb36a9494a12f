"""Characterization from version 3: its risk factors have cases beside non-cases, and its target covariates everyone."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import polars as pl

from elsewhere.errors import DataError
from elsewhere.findings import Finding
from elsewhere.findings.omop import NON_CASES_ASSUMED, ONLY_DIFFERING_COVARIATES
from elsewhere.outcomes import Among
from elsewhere.published.ohdsi.aggregates import DEFAULT_FLOOR, Aggregates, later_analyses, measured_analyses
from elsewhere.published.ohdsi.export import Export
from elsewhere.published.ohdsi.export_selection import ExportSelection, ids, where
from elsewhere.published.ohdsi.sites import ExportGroup, ExportSite

# Characterization's own ids: of a target cohort under its rules, and of that with an outcome and a time at risk.
TARGET, CASE = "characterizationtargetid", "characterizationcaseid"
RULES = {
    "minpriorobservation": "{} days observed before",
    "limittofirstinndays": "first entry in {} days",
    "outcomewashoutdays": "washout {} days",
    "startanchor": "at risk from {}",
    "riskwindowstart": "day {}",
    "endanchor": "to {}",
    "riskwindowend": "day {}",
}
AGE = 1002  # Everyone has one, so its count is the size of the group.


@dataclass(frozen=True)
class RiskFactorTables:
    """`compared` are the columns headed "non-case". In the mode Efficient they hold the whole target, cases too."""

    cases: Aggregates
    compared: Aggregates
    target: Aggregates
    case_settings: pl.DataFrame
    target_settings: pl.DataFrame
    execution: pl.DataFrame
    analyses: pl.DataFrame
    names: pl.DataFrame

    def where(self, **values: str) -> "RiskFactorTables":
        tables: dict[str, Any] = {
            name: table.where(**values) if isinstance(table, Aggregates) else where(table, **values)
            for name, table in vars(self).items()
        }
        return RiskFactorTables(**tables)

    def column(self, name: str) -> pl.Series:
        return pl.concat([self.cases.column(name), self.target.column(name)])

    def limit(self, name: str) -> float | None:
        """One of the cut-offs that the run was given, if the export records it."""
        stated = self.execution.get_column(name, default=pl.Series()).cast(pl.Float64, strict=False)
        return max(stated.drop_nulls(), default=None)


def read_risk_factors(export: Export, selection: ExportSelection) -> list[ExportSite]:
    def optional(name: str, numbers: tuple[str, ...] = (), others: tuple[str, ...] = ()) -> pl.DataFrame:
        table = export.table(name, numbers, others)
        return pl.DataFrame(schema=dict.fromkeys((*numbers, *others), pl.Float64)) if table is None else table

    selection.allow("a Characterization export", "cohort", "outcome", "setting", "run", "database")
    columns = "averagevalue", "standarddeviation"
    factors = Aggregates.read_groups(
        export, "riskfactorcovariates", "riskfactorcovariatescontinuous", *columns, (CASE,), ("case", "noncase")
    )
    tables = RiskFactorTables(
        factors[0],
        factors[1],
        Aggregates.read(export, "targetcovariates", "targetcovariatescontinuous", *columns, (TARGET,)),
        optional("casesettings", others=(CASE, TARGET, "outcomeid")),
        optional("targetsettings", others=(TARGET, "targetid")),
        optional("executionsettings", others=("mode",)),
        optional("analysisref", ("analysisid",)),
        optional("covariateref", ("covariateid",), ("covariatename",)),
    )
    databases = export.databases(tables.column("databaseid"), selection)
    return [_site(name, tables.where(databaseid=database), selection) for database, name in databases.items()]


def _site(name: str, tables: RiskFactorTables, selection: ExportSelection) -> ExportSite:
    """The case series describe other spans of time, and are never read."""
    if len(runs := tables.column("settingid")):
        tables = tables.where(settingid=selection.one("run", runs))
    chosen = _choose(tables, selection)
    tables = tables.where(**{key: chosen[key] for key in (TARGET, CASE) if key in chosen})
    cases, compared, target = (
        replace(rows.named(tables.names), measured=measured_analyses(tables.analyses))
        for rows in (tables.cases, tables.compared, tables.target)
    )
    floor = tables.limit("mincharacterizationmean")
    floor = DEFAULT_FLOOR if floor is None else floor
    findings: list[Finding] = []
    if CASE in chosen:
        groups, findings = _by_outcome(tables, cases, compared, target if TARGET in chosen else None, floor)
    else:
        size = _known_size(target, "patients")
        groups = [target.group("all", size, _absent_share(tables, floor, size))]
    return ExportSite(name, selection.source, groups, later_analyses(tables.analyses), findings)


def _choose(tables: RiskFactorTables, selection: ExportSelection) -> dict[str, str]:
    """The ids and rules of one analysis. It has no case id if its cohort has no risk factors."""

    def settings(table: pl.DataFrame, key: str, value: str) -> dict[str, str]:
        own = where(table, **{key: value})
        return {key: value} | {column.name: found[0] for column in own if len(found := ids(column)) == 1}

    targets = ids(tables.target.column(TARGET))
    offered = [settings(tables.case_settings, CASE, case) for case in ids(tables.cases.column(CASE))]
    if len(targets) == 1:  # Without the table of settings, only a lone target can be told to be theirs.
        offered = [{TARGET: targets[0]} | each for each in offered]
    if all(TARGET in each for each in offered):
        offered += [{TARGET: target} for target in targets]
    offered = [
        each | settings(tables.target_settings, TARGET, each[TARGET]) if TARGET in each else each for each in offered
    ]

    def narrowed(key: str, column: str) -> list[dict[str, str]]:
        values = pl.Series([each.get(column) for each in offered], dtype=pl.String).drop_nulls()
        if values.is_empty() and key not in selection.wanted:
            return offered
        value = selection.one(key, values)
        return [each for each in offered if each.get(column) == value]

    offered = narrowed("cohort", "targetid")
    offered = narrowed("outcome", "outcomeid")
    own_id = CASE if any(CASE in each for each in offered) else TARGET
    about = {
        each[own_id]: words
        for each in offered
        if own_id in each and (words := ", ".join(RULES[rule].format(each[rule]) for rule in RULES if rule in each))
    }
    value = selection.one("setting", pl.Series([each.get(own_id) for each in offered], dtype=pl.String), about)
    return next(each for each in offered if each.get(own_id) == value)


def _size(rows: Aggregates) -> int | None:
    """The denominator of the means. The tables of counts differ between versions, and are not needed."""
    if len(ages := rows.scores.filter(pl.col("covariateid") == AGE, pl.col("countvalue") > 0)):
        return int(ages["countvalue"][0])
    implied = replace(rows, scores=rows.scores.clear()).implied_size()
    return round(implied) if implied else None


def _known_size(rows: Aggregates, who: str) -> int:
    if size := _size(rows):
        return size
    raise DataError(
        f"{rows.source} shows no count from which the number of {who} follows: they may be too few. Choose another "
        "cohort or outcome, or ask for an export that has age or sex."
    )


def _absent_share(tables: RiskFactorTables, floor: float, size: int) -> float:
    return max(floor, ((tables.limit("mincovariatecount") or 0) - 1) / size)


def _by_outcome(
    tables: RiskFactorTables, cases: Aggregates, compared: Aggregates, target: Aggregates | None, floor: float
) -> tuple[list[ExportGroup], list[Finding]]:
    case_size, compared_size = _known_size(cases, "cases"), _known_size(compared, "non-cases")
    target_size = _size(target) if target else None
    modes, findings = ids(tables.execution["mode"]), list[Finding]()
    is_everyone = modes == ["Efficient"] if len(modes) == 1 else compared_size == target_size
    if len(modes) != 1 and not is_everyone and (target_size or 0) < case_size + compared_size:
        findings.append(NON_CASES_ASSUMED())
    if difference := tables.limit("minsmd"):
        findings.append(ONLY_DIFFERING_COVARIATES(difference=difference))
    # One form of Characterization's query drops a covariate that is rare in either group. A count of 0 rules it out.
    has_zeros = any((rows.counts["sumvalue"] == 0).any() for rows in (cases, compared))
    only_rare_absent = difference == 0 and has_zeros

    def group(among: Among, rows: Aggregates, size: int) -> ExportGroup:
        """A count under the floor is written as 0, where the other group's is above it."""
        most = pl.when(pl.col("sumvalue") == 0).then(max(ceil(floor * size) - 1, 0)).otherwise("high")
        absent = _absent_share(tables, floor, size) if only_rare_absent else None
        return rows.group_from(among, size, absent, rows.count_ranges(size).with_columns(high=most), rows.moments(size))

    groups = [group("cases", cases, case_size), group("all" if is_everyone else "non_cases", compared, compared_size)]
    # The target describes the same people only if none was left out, as for an earlier outcome.
    if target and target_size == compared_size + (0 if is_everyone else case_size):
        groups.append(target.without(cases).group("all", target_size, None))
    return groups, findings
