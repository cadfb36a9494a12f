"""The advice on simulated sites whose truth is known: as a table, in a terminal and in the report."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import elsewhere as ew
from elsewhere.cli.main import main
from tests.report.pages import MARKUP, Page, words
from tests.simulated import FEATURES, rows

INTERNAL = rows(6000)
ROLES = {"outcome": "y", "predictions": "p"}
LABELS = {"y": "Death in hospital", "p": "Ward model", "lab": "Lactate", "female": "Woman", "smoker": "Smokes"}
REQUEST = ew.request(INTERNAL, **ROLES, features=FEATURES, dictionary=LABELS)
NAMES = ["Ashford", "Brookside", "Carlton", "Dunmore", "Eastfield"]
# The last has under half the risk that the model predicts.
SITES = {name: rows(5000, at + 1, base=-3.4 if name == "Eastfield" else -2.2) for at, name in enumerate(NAMES)}
SUMMARIES = {name: ew.summarize(site, REQUEST, site=name) for name, site in SITES.items()}
FIVE = ew.estimate(INTERNAL, list(SUMMARIES.values()), **ROLES, thresholds=0.15)


def advised(summary, internal=INTERNAL, **options):
    result = ew.estimate(internal, summary, **(ROLES | {"thresholds": 0.15} | options))
    return result.advice().row(0, named=True)


@pytest.fixture(scope="module")
def five(tmp_path_factory):
    return Page(FIVE, tmp_path_factory.mktemp("five"))


def test_the_site_that_needs_attention_comes_first_everywhere(five):
    assert FIVE.advice().select("site", "advice").rows() == [
        ("Eastfield", "recalibrate"),
        *((name, "use") for name in NAMES[:4]),
    ]
    assert str(FIVE).startswith("Recalibrate: Eastfield.\nUse: Ashford, Brookside, Carlton and Dunmore.")
    assert words(FIVE._repr_html_()).startswith("Recalibrate: Eastfield.")
    evidence = FIVE.advice()["evidence"][0]
    assert "risks are too high" in evidence
    assert "does worse than treating no one" in evidence
    assert evidence in five.section("Advice")
    assert evidence in " ".join(str(FIVE).split())
    assert "curves and weights are drawn for Eastfield, Ashford" in five.text
    assert "Checks on the method No concern" in five.text
    assert "passed" not in five.text
    assert re.search(r"Ward model at Eastfield\. Calibration in the large moves from", five.text)


def test_the_first_screen_names_it(browser, five):
    tab = browser.new_page(viewport={"width": 1280, "height": 800})
    tab.goto(five.path.as_uri())
    card = tab.locator(".card").first
    box = card.bounding_box()
    assert box["y"] + box["height"] < 800
    assert "Eastfield: Recalibrate" in card.inner_text()
    tab.set_viewport_size({"width": 360, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    tab.close()


def test_the_reports_formula_corrects_the_sites_own_rows(five):
    ((site, formula, *_),) = five.rows("Corrections")
    intercept, slope = map(float, re.match(r"logit\(risk\) = (\S+) \+ (\S+) \*", formula).groups())
    own = SITES[site]
    predictions = ew.Recalibration(1.2, 1).apply(own["p"])  # The site's own `p` is its true risk.
    corrected = own.with_columns(p=ew.Recalibration(intercept, slope).apply(predictions))
    actual = ew.evaluate(corrected, **ROLES, metrics=["calibration_in_the_large", "net_benefit@0.15"]).table()
    after = [float(row[2].split()[0]) for row in five.rows("What to expect") if re.search("large|none", row[0])]
    assert after == pytest.approx([actual["estimate"][0], 100 * actual["estimate"][1]], rel=0.15)
    assert actual["estimate"][0] == pytest.approx(1, abs=0.02)


def test_the_report_gives_the_size_of_a_validation_and_the_chance_of_a_wrong_choice(five):
    planned = FIVE.sample_size(site="Eastfield").row(0, named=True)
    cells = five.row("The size of a validation", "Eastfield")
    assert (cells[0], cells[-1]) == (f"{planned['patients']:,} {planned['cases']:,} cases", "over 99%")
    assert five.row("The size of a validation", "Ashford")[-1] == "under 1%"


def test_labels_stand_in_place_of_names(five):
    assert not re.search(r"(?<![\w(])(lab|female|smoker|p)(?![\w)])|“y”", re.sub(r"ln\(.*?\)\)", "", five.text))
    assert "Lactate" in five.figures[-1]


def test_without_a_threshold_none_is_invented():
    result = ew.estimate(INTERNAL, [SUMMARIES["Ashford"], SUMMARIES["Eastfield"]], **ROLES)
    assert result.advice()["advice"].to_list() == ["recalibrate", "choose a threshold"]
    assert "Usefulness was not judged" in str(result)
    assert "treating" not in str(result)


@pytest.mark.parametrize("metrics", ["brier", "sensitivity", "auroc"])
def test_the_advice_does_not_depend_on_the_metrics_chosen(metrics):
    result = ew.estimate(INTERNAL, list(SUMMARIES.values()), **ROLES, thresholds=0.15, metrics=metrics)
    assert result.advice().equals(FIVE.advice())


def test_a_slip_that_looks_like_miscalibration_is_not_recalibrated_away(tmp_path):
    with pytest.warns(UserWarning, match="reverse"):
        summary = ew.summarize(SITES["Eastfield"].with_columns(smoker=1 - pl.col("smoker")), REQUEST)
    result = ew.estimate(INTERNAL, summary, **ROLES, thresholds=0.15)
    row = result.advice().row(0, named=True)
    assert row["advice"] == "check the data"
    assert row["evidence"].startswith("The site's figures for 'Smokes'")
    assert "logit(risk)" not in Page(result, tmp_path).text


def test_what_is_assumed_supports_no_advice():
    asked = ew.request(INTERNAL, **ROLES, features=FEATURES, design="table1", by_outcome=False)
    sound, off = (ew.summarize(SITES[name], asked) for name in ("Ashford", "Eastfield"))
    assert advised(sound)["advice"] == "validate first"
    assert advised(off)["advice"] == "recalibrate"
    assert "then validate it" in advised(off)["reason"]
    assert "treating" not in advised(off)["evidence"]
    assert "Without the site's outcome rate" in advised(replace(off, outcome_rate=None))["reason"]


def test_a_model_that_does_not_rank_or_flags_nobody_is_not_to_be_used():
    shuffled = SITES["Ashford"].with_columns(pl.col("y").shuffle(seed=1))
    assert advised(ew.summarize(shuffled, REQUEST))["advice"] == "do not use"
    assert advised(SUMMARIES["Ashford"], thresholds=0.97)["advice"] == "do not use"


def test_a_small_site_is_not_judged_and_its_figures_are_withheld(tmp_path):
    summary = ew.summarize(rows(90, 3), REQUEST, site="Hill", min_cell=0)
    result = ew.estimate(INTERNAL, summary, **ROLES, thresholds=0.15)
    assert 11 <= summary.size * summary.outcome_rate.middle < 21
    assert result.advice()["advice"].to_list() == ["too small to judge"]
    assert "times the true risk" in Page(result, tmp_path).text
    page = Page(result, tmp_path, min_cell=21)
    assert "Hill: Too small to judge" in page.text
    assert "times the true risk" not in page.text
    assert not page.rows("The size of a validation")


def test_a_net_benefit_of_a_few_patients_is_withheld(tmp_path):
    high = round(float(INTERNAL["p"].sort()[-5]), 3)
    page = Page(ew.estimate(INTERNAL, SUMMARIES["Eastfield"], **ROLES, thresholds=[0.4, high]), tmp_path)
    assert f"At a threshold of {100 * high:g}%, it has a net benefit that would describe a few" in page.text
    assert page.row("What to expect", f"Sensitivity at {high:g}")[0] == "withheld"
    assert page.rows("The size of a validation")[0][-1] == "withheld"
    # The correction moves a threshold of 0.55 past all but a few patients.
    page = Page(ew.estimate(INTERNAL, SUMMARIES["Eastfield"], **ROLES, thresholds=0.55), tmp_path)
    assert [cell == "withheld" for cell in page.row("What to expect", "Sensitivity at 0.55")] == [False, True]


def test_harm_in_a_subgroup_stands_in_the_way_of_use():
    site = rows(20_000, 1)
    spared = (pl.col("stage") == "III") & pl.Series(np.random.default_rng(0).random(len(site)) < 0.75)
    site = site.with_columns(y=pl.when(spared).then(0).otherwise("y"))
    asked = ew.request(INTERNAL, **ROLES, features=FEATURES, subgroups=["stage"], dictionary={"stage": "Tumour stage"})
    result = ew.estimate(INTERNAL, ew.summarize(site, asked), **ROLES, thresholds=0.15, metrics="brier")
    whole, *parts = result.advice(subgroups=True).iter_rows(named=True)
    assert whole["advice"] == "validate first"
    assert "no one in patients with Tumour stage = III" in whole["evidence"]
    assert [part["advice"] for part in parts] == ["use", "use", "recalibrate"]


def test_each_model_has_its_own_advice_and_points_are_only_ranked():
    internal = INTERNAL.with_columns(double=pl.col("p") ** 0.5, score=(pl.col("p") * 10).floor())
    roles = {"predictions": ["p", "double"], "points": "score", "thresholds": [0.15, 2]}
    result = ew.estimate(internal, SUMMARIES["Ashford"], outcome="y", **roles)
    advice = result.advice()
    assert advice.select("model", "advice").rows() == [
        ("double", "recalibrate"),
        ("score", "validate first"),
        ("p", "use"),
    ]
    flagged = (SITES["Ashford"].filter(y=1)["p"] >= 0.2).mean()
    assert int(re.search(r"flags (\d+)% of the cases", advice["evidence"][1])[1]) == pytest.approx(100 * flagged, abs=3)


def test_a_censored_outcome_is_judged_by_its_risk_at_the_horizon():
    def followed(site, seed):
        rng = np.random.default_rng(seed)
        event, lost = np.where(site["y"], rng.uniform(0, 5, len(site)), 9.0), rng.exponential(4, len(site))
        return site.with_columns(years=np.minimum(event, lost), y=(event < np.minimum(lost, 9)).astype(int))

    internal, roles = followed(INTERNAL, 0), ROLES | {"time": "years", "horizon": 5}
    asked = ew.request(internal, **roles, features=FEATURES)
    sites = {name: ew.summarize(followed(SITES[name], 1), asked) for name in ("Ashford", "Eastfield")}
    result = ew.estimate(internal, sites, **roles, thresholds=0.15)
    assert result.advice()["advice"].to_list() == ["recalibrate", "use"]


def test_a_label_stays_text_and_two_models_never_share_one(tmp_path):
    labels = {"p": MARKUP, "q": MARKUP}
    result = ew.estimate(INTERNAL, SUMMARIES["Eastfield"], outcome="y", predictions=["p", "q"], dictionary=labels)
    page = Page(result, tmp_path)
    assert "<script" not in page.html + result._repr_html_()
    assert all(f"{MARKUP} ({model}) at Eastfield" in page.text for model in labels)


def test_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    INTERNAL.write_csv("internal.csv")
    SUMMARIES["Eastfield"].save("east.json")

    def run(*more, status=0):
        given = ["estimate", "internal.csv", "east.json", "--outcome", "y", "--prediction", "p"]
        assert main([*given, *more]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    def table(*more):
        return pl.read_csv(run("--threshold", "0.15", "--format", "csv", *more).encode())

    assert run().startswith("Ward model at Eastfield: recalibrate.")
    assert table().columns[:3] == ["site", "model", "metric"]
    assert table("--show", "advice")["advice"].to_list() == ["recalibrate"]
    assert table("--show", "choices")["best"].to_list() == ["treat none"]
    assert FIVE.recalibration("Eastfield", slope=None).formula() in run("--show", "recalibration")
    planned = FIVE.sample_size({"auroc": 0.05}, site="Eastfield")["patients"]
    assert table("--show", "sample-size", "--width", "auroc=0.05")["patients"].to_list() == planned.to_list()
    assert "--threshold" in run("--show", "choices", status=2)
    assert "auroc=0.1" in run("--show", "sample-size", "--width", "auroc", status=2)
    assert "--show sample-size" in run("--width", "auroc=0.1", status=2)
