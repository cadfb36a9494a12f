import re
import warnings
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import elsewhere as ew
from elsewhere.cli.main import main
from elsewhere.findings.estimation import FEW_ROWS
from elsewhere.report.findings import findings_tables, shown_findings
from elsewhere.summaries.terms import Risk, Square
from tests.report.pages import DOLLARS, FORMULA, MARKUP, SCRIPTS, Page, estimated, patients


def test_it_opens_with_the_advice_and_the_runs_own_figures(result, page):
    row = result.table().filter(site="north", model="p", metric="auroc").row(0, named=True)
    verdict = page.section("Advice")
    assert page.text.index("Estimated, not externally validated") < page.text.index("This report asks")
    assert f"AUROC {row['estimate']:.2f} ({row['lower']:.2f} to {row['upper']:.2f})" in verdict
    assert f"{row['estimate']:.3f} {row['lower']:.3f} to {row['upper']:.3f}" in page.section("All estimates")
    assert re.findall("<h2>(.*?)</h2>", page.html)[0] == "Advice"


def test_a_refusal_is_put_plainly_with_its_remedy(page):
    assert "No estimate for south" in page.section("Advice")
    assert "p at south: No estimate 'age" in page.section("Advice")
    refusals = [row for row in page.rows("What was noticed") if row[0] == "Refusal"]
    assert 0 < len(refusals) <= 4
    assert all(where == "south" and remedy for _, where, _, remedy in refusals)
    assert "refused" in page.figures[0]


def test_the_plainest_findings_stand_for_many_of_a_kind(result):
    by_name = {statistic.name: statistic for statistic in result.summaries[0].statistics}
    score = next(name for name, statistic in by_name.items() if isinstance(statistic.term, Risk))
    spread = next(name for name, statistic in by_name.items() if isinstance(statistic.term, Square))
    names = [score, score, spread, "age among cases", score]
    findings = [FEW_ROWS(statistic=name, rows=4, who=f"of kind {at}") for at, name in enumerate(names)]
    assert [finding.message for finding in shown_findings(findings, 10, by_name.values())] == [
        "The estimate rests on fewer than 10 effective of kind 3.",
        "The estimate rests on fewer than 10 effective of kind 2.",
        "The estimate rests on fewer than 10 effective of kind 0. There are 2 more like this.",
    ]


def test_a_finding_about_a_whole_site_is_not_folded_into_its_subgroups():
    findings = [FEW_ROWS(rows=30, who="cases", site="north", subgroup=name) for name in (None, "men", "women")]
    (table,) = findings_tables(findings)
    assert [(row[1].text, row[1].detail) for row in table.rows] == [("north", ""), ("north", "men and women")]


def test_it_has_every_kind_of_figure_and_table(page):
    drawn = " ".join(page.figures)
    for label in ("Brier skill score", "before weighting", "Share of the weight", "Sensitivity", "Observed risk"):
        assert label in drawn
    assert all(label in drawn for label in ("Net benefit", "Share of the change", "Unseen shift"))
    assert all(f"TRIPOD+AI {item}" in page.text for item in ("20a and 21", "20b and 20c", "23a and 23b"))
    assert f"Elsewhere {ew.__version__}, Python" in page.text


def test_table_one_is_that_of_the_rows(page):
    def age(rows, case):
        ages = rows.filter(y=case)["age"]
        return pytest.approx([ages.mean(), ages.std(ddof=0)], abs=0.15)

    internal, north = patients(), patients(older=6, seed=1)
    cells = page.row("Characteristics", "age")
    assert [[float(figure.strip("()")) for figure in cells[at].split()] for at in (0, 1, 3, 4)] == [
        age(rows, case) for case in (True, False) for rows in (internal, north)
    ]
    assert page.row("Patients and outcomes", "north")[:2] == ["4,000", f"{north['y'].sum():,}"]


def test_a_page_of_refusals_gives_no_figure(tmp_path):
    page = Page(estimated(patients(), {"south": patients().with_columns(pl.col("age") * 12)}), tmp_path)
    assert "p at south: No estimate" in page.section("Advice")
    assert not page.figures
    assert "AUROC" not in page.text


@pytest.mark.parametrize(
    ("size", "options", "said", "unsaid"),
    [
        (300, {"design": "tailored"}, ["borrowed from all rows", "tailored", "no random numbers"], ["bootstrap"]),
        (4000, {"method": "exact", "confidence_level": 0.9}, ["equation 5", "90% intervals"], ["borrowed", "ridge"]),
        (4000, {"method": "paper", "resamples": 3, "rng": 7}, ["3 bootstrap", "Seed 7"], ["influence", "tailored"]),
        (4000, {"method": "exact", "design": "tailored"}, ["left unmatched"], ["risk scores"]),
        (4000, {"by_outcome": False, "drop": ["smoker"]}, ["not split", "left unmatched"], ["separately"]),
    ],
)
def test_the_methods_are_true_to_the_run(tmp_path, size, options, said, unsaid):
    result = estimated(patients(size), {"north": patients(older=2, seed=1)}, metrics="auroc", **options)
    methods = Page(result, tmp_path).section("Methods")
    assert [phrase for phrase in said if phrase not in methods] == []
    assert [phrase for phrase in unsaid if phrase in methods] == []


def test_what_is_assumed_is_said_in_the_verdict(tmp_path):
    (summary,) = estimated(patients(), {"north": patients(older=4, seed=1)}, by_outcome=False).summaries
    result = ew.estimate(patients(), replace(summary, outcome_rate=None, size=None), outcome="y", predictions="p")
    verdict = Page(result, tmp_path).section("Advice")
    assert "cannot show how well it ranks patients" in verdict
    assert "Without the site's outcome rate" in verdict
    assert "times the true risk" not in verdict


def test_a_refused_subgroup_is_mentioned_in_the_verdict(tmp_path):
    asked = ew.request(
        patients(), outcome="y", predictions="p", features=["age"], design="table1", subgroups=["smoker"]
    )
    summary = ew.summarize(patients(seed=1), asked)
    first, second = summary.subgroups
    apart = tuple(replace(s, low=500, high=500) if str(s.term) == "age" else s for s in first.statistics)
    summary = replace(summary, subgroups=(replace(first, statistics=apart), second))
    page = Page(ew.estimate(patients(), summary, outcome="y", predictions="p", metrics="auroc"), tmp_path)
    assert "Some subgroups were refused" in page.section("Advice")
    assert [row[1] for row in page.rows("Performance in subgroups")] == ["Internal", "site refused", "Internal", "site"]


def test_a_notebook_shows_names_as_text(oddly_named):
    html = oddly_named._repr_html_()
    assert "<script" not in html
    assert html.index("mathjax_ignore") < html.index(DOLLARS)


def test_a_published_table_lists_its_unused_rows(shared, tmp_path):
    internal = pl.read_parquet(shared / "sites/gusto.parquet").filter(role="test")
    summary = ew.read_summary(shared / "formats/journal/spreadsheet.csv", cases="Died")
    pasted = ew.read_summary(shared / "formats/journal/pasted.tsv", cases="Non-survivor")
    page = Page(ew.estimate(internal, [summary, pasted], outcome="y", predictions="p_lr"), tmp_path)
    assert page.row("Characteristics, internally and at spreadsheet", "age")[1] == "71.0 (10.4)"
    assert any("Dialysis" in row[2] for row in page.rows("Rows and figures not used"))


def test_names_stay_text(oddly_named, tmp_path):
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", DeprecationWarning)  # An old matplotlib draws some from pyparsing.
        page = Page(oddly_named, tmp_path, title=MARKUP)
    assert "<script" not in page.html
    assert all(name in page.section("Patients") for name in (MARKUP, FORMULA, SCRIPTS))
    assert all(name in " ".join(page.figures) for name in (MARKUP, FORMULA, SCRIPTS, DOLLARS))


def test_thirty_sites_and_ten_models_stay_short(tmp_path):
    models = [f"m{at}" for at in range(10)]
    internal = patients(1500).with_columns(**{name: pl.col("p") ** (1 + at / 20) for at, name in enumerate(models)})
    sites = {f"site {at}": patients(600, older=at / 10, seed=at + 1) for at in range(30)}
    result = estimated(internal, sites, models, metrics=["auroc", "brier"])
    page = Page(result, tmp_path, sites="site 29", models="m9")
    assert len(page.rows("Performance by model and site")) == 10 * 31
    assert len(page.figures) < 10
    assert "curves and weights are drawn for site 29, and for m9" in page.text
    assert "not drawn are under All estimates" in page.text


def test_five_thousand_statistics_stay_short(tmp_path):
    def cohort(seed):
        rng = np.random.default_rng(seed)
        features = sparse.random_array(
            (3000, 2500), density=0.04, random_state=rng, data_sampler=lambda size: np.ones(size)
        )
        risk = 1 / (1 + np.exp(0.5 - 0.4 * features.tocsr()[:, :30].sum(axis=1)))
        return ew.Cohort(features, [f"x{at}" for at in range(2500)], rng.random(3000) < risk, {"p": risk})

    asked = ew.request(internal := cohort(0), features=internal.names, design="table1")
    page = Page(ew.estimate(internal, ew.summarize(cohort(1), asked), metrics="auroc"), tmp_path)
    assert "Of 2,500 characteristics, these are the 40 that differ most" in page.text
    assert len(page.html) < 200_000


@pytest.mark.parametrize("command", ["estimate", "evaluate"])
def test_the_command_writes_it_and_never_over_the_data(tmp_path, monkeypatch, capsys, result, command):
    monkeypatch.chdir(tmp_path)
    patients().write_csv("rows.csv")
    result.summaries[0].save("north.json")
    given = [command, "rows.csv", "--outcome", "y", "--prediction", "p"]
    if command == "estimate":
        given.insert(2, "north.json")
    assert main([*given, "--report", "rows.csv"]) == 2
    assert "ends in .html" in capsys.readouterr().err
    assert main([*given, "--report", "out/page.html"]) == 0
    assert "<h2>Performance</h2>" in (tmp_path / "out/page.html").read_text(encoding="utf-8")
