"""Denominators, hidden figures, contradictions, and the choice of columns."""

import pytest

import elsewhere as ew
from elsewhere.errors import DataError, FileError, LimitError, UsageError
from elsewhere.published.matching import match
from tests.published.typed import exactly, internal, matched, ranges, read, said

SPLIT = "|Survived (n=300)|Died (n=100)\n"
ALL = "|Overall (N=200)\n"


@pytest.mark.parametrize(
    ("lines", "low", "high"),
    [
        ("Diabetes|<11", 0, 10 / 200),
        ("Diabetes, n (%)|≤5", 0, 5 / 200),
        ("Diabetes|<11 (<5.5%)", 0, 10 / 200),
        ("Diabetes|>189 (>94.5)", 190 / 200, 1),
        ("Diabetes, %|<4.1", 0, 0.0415),
        ("Diabetes|<1%", 0, 0.01),
        ("Diabetes|12%", 0.115, 0.125),
        ("Diabetes, % (95% CI)|12.5 (8.3–17.9)", 0.1245, 0.1255),
        ("Diabetes, % (n)|12.5 (25)", 0.125, 0.125),
        ("Diabetes, n (%)|0", 0, 0),
        ("Diabetes|\nYes|22.5%\nNo|67.5%\nMissing|10.0%", 0.2245 / 0.9005, 0.2255 / 0.8995),
        ("Diabetes|n = 180\n Yes|45 (25)", 0.25, 0.25),
        ("Diabetes|0 (0)", 0, 0),
        ("diabetes (mean (SD))|0.28 (0.45)", 0.275, 0.285),
        ("Diabetes|141/188 (75%)", 0.75, 0.75),
        ("Diabetes|45 (25%)\nUnknown|20", 0.25, 0.25),
        ("Diabetes|\n  Yes|45 (22.5)\n  No|135 (67.5)\n  Missing|20 (10.0)", 0.25, 0.25),
        ("Diabetes|\nYes|45 (25.0)\nNo|135 (75.0)", 0.25, 0.25),
        ("Comorbidity|100 (50.0)\n  Diabetes|30 (30.0)", 0.15, 0.15),
        ("Diabetes|\n No.|180\n Positive|45 (25)", 0.25, 0.25),
        ("Diabetes|\nNo.|180\nPositive|45 (25)", 0.25, 0.25),
        ("Diabetes (n = 180)|45 (25)", 0.25, 0.25),
        ("Diabetes = No/Yes (%)|135/45 (75.0/25.0)", 0.25, 0.25),
        ("diabetes = 1 % (freq)|22.5 (45)", 0.225, 0.225),
        ("Diabetes|1 (0,500%)", 0.005, 0.005),
        ("Diabetes (%)|45.3 (22.6)", 0.2255, 0.2265),
        ("Diabetes (% yes)|25", 0.245, 0.255),
        ("No diabetes|150 (75)", 0.25, 0.25),
    ],
)
def test_shares(tmp_path, lines, low, high):
    summary = matched(tmp_path, ALL + lines)
    assert ranges(summary) == {"diabetes": pytest.approx((low, high))}
    assert [finding for finding in summary.findings if finding.severity != "note"] == []


@pytest.mark.parametrize("blank", ["—", "..", "", "NA", "-", "*", "suppressed"])
def test_an_omitted_figure_is_never_zero(tmp_path, blank):
    summary = matched(tmp_path, f"{SPLIT}Female|105 (35)|45 (45)\nDiabetes|60 (20)|{blank}", cases="Died")
    assert "diabetes among cases" not in ranges(summary)
    assert ranges(summary)["diabetes among non-cases"] == exactly(0.2)


def test_a_hidden_count_is_narrowed_by_subtraction(tmp_path):
    text = "|All (n=400)|Survived (n=300)|Died (n=100)\nDiabetes|64 (16)|60 (20)|<11"
    assert ranges(matched(tmp_path, text, cases="Died"))["diabetes among cases"] == exactly(0.04)


def test_the_other_group_follows_from_everyone(tmp_path):
    cases, others = [60.0, 70.0, 80.0], [40.0, 50.0, 55.0, 60.0, 75.0]
    text = "|All (n=8)|Died (n=3)\nAge|61.250 ± 13.296|70.000 ± 10.000\nFemale|5 (62.5%)|1 (33.3%)"
    found = {s.name: s for s in matched(tmp_path, text, cases="Died").statistics}
    assert (found["female among non-cases"].low, found["female among non-cases"].high) == exactly(0.8)
    assert found["age among non-cases"].low <= sum(others) / 5 <= found["age among non-cases"].high
    for name, centre, ages in [("(age - 56)^2 among non-cases", 56, others), ("(age - 70)^2 among cases", 70, cases)]:
        square = sum((age - centre) ** 2 for age in ages) / len(ages)
        assert square - 0.1 < found[name].low <= square <= found[name].high < square + 0.1
    assert all(statistic.among != "all" for statistic in found.values())


def test_a_hidden_denominator_is_inferred_and_shown(tmp_path):
    summary = matched(tmp_path, "|N = 2,365,324\nDiabetes|54,302 (3.5%)")
    assert ranges(summary) == {"diabetes": pytest.approx((0.0345, 0.0355))}
    assert "about 1,551,486 people" in said(summary, "assumed_reading")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("Diabetes|60 (20.0%)|30 (13.0%)", "disagrees with its percentage: 30 of 100 is 30.0%"),
        ("Diabetes|60 (20.0%)|30 (60.0%)", "disagrees with its percentage"),
        ("Diabetes|60/300 (20%)|30/100 (40%)", "disagrees with its percentage"),
        ("Diabetes|60/300|30/120", "denominator"),
        ("Diabetes, n|60|130", "not possible among 100 people"),
        ("Diabetes, n (%)|20%|130%", "not a share"),
        ("Age||\n  <65|200 (66.7)|60 (60)\n  ≥65|150 (50.0)|40 (40)", "add up to 350, which exceeds the group's 300"),
        ("Age, median (IQR)|60 (50–70)|70 (72–80)", "out of order"),
    ],
)
def test_a_contradiction_is_named_on_reading_and_its_row_left_out(tmp_path, lines, cause):
    summary = read(tmp_path, f"{SPLIT}Female|105 (35)|45 (45)\n{lines}", cases="Died")
    assert cause in said(summary, "contradiction")
    assert {statistic.term.column for statistic in match(summary, internal()).statistics} == {"female"}


@pytest.mark.parametrize(
    "lines", ["Age|60.0 ± -11.5", "Age|\n Mean (SD)|60.0 (45.0)\n Range|40–80", "Age|\n Mean (SD)|60 (2)\n Median|70"]
)
def test_an_impossible_sd_is_named_and_the_mean_kept(tmp_path, lines):
    summary = read(tmp_path, ALL + lines)
    assert "impossible" in said(summary, "contradiction")
    kinds = {statistic.term.kind for statistic in match(summary, internal()).statistics}
    assert "value" in kinds and "square" not in kinds


@pytest.mark.parametrize("headings", ["|Survived (n=90)|Died (n=10)", "|Died|Survived"])
def test_a_second_table_beneath_the_first(tmp_path, headings):
    with pytest.raises(FileError, match="a second table"):
        read(tmp_path, f"{SPLIT}Age|60 ± 9|70 ± 9\n\n{headings}\nBMI|27 ± 4|29 ± 5", cases="Died")


def test_a_subgroup_with_sizes_of_its_own(tmp_path):
    text = "|Survived|Died\nN = 400|300|100\nFemale|105|45\n"
    assert read(tmp_path, text, cases="Died").size == 400
    with pytest.raises(FileError, match="a second table, headed 'N = 28'"):
        read(tmp_path, text + "N = 28|15|13\nDiabetes|11|9", cases="Died")


@pytest.mark.parametrize("cell", ["62.0 (12.0, 20-95)", "62.0 ± 12.0 (200)", "62.0mg/dL (12.0)"])
def test_a_mean_and_sd_with_more_beside_them(tmp_path, cell):
    assert list(ranges(matched(tmp_path, f"{ALL}Age, mean (SD)|{cell}"))) == ["age", "(age - 62)^2"]


def test_notes_say_what_the_figures_are_and_abbreviations_do_not(tmp_path):
    text = ALL + "Age|62 (12)\nBMI (n = 180)†|27 (5)\nValues are mean (SD). † Median (IQR).\nIQR, interquartile range"
    assert list(ranges(matched(tmp_path, text))) == ["age", "(age - 62)^2", "bmi < 26.5", "bmi <= 27.5"]
    text = ALL + "Age|62 (12)\nFemale|45\nValues are percentages (n = 200). IQR, interquartile range"
    found = ranges(matched(tmp_path, text))
    assert (found["age"], found["female"]) == ((61.5, 62.5), (0.445, 0.455))


def test_a_first_row_that_cannot_be_read_is_still_listed(tmp_path):
    summary = matched(tmp_path, SPLIT + "Age|60.0 ∓ 11.5|70.1 ∓ 9.4\nFemale|105 (35)|45 (45)", cases="Died")
    assert "'70.1 ∓ 9.4' is not a figure" in said(summary, "unused_row")


@pytest.mark.parametrize(
    ("cell", "numbers"),
    [
        ("2.488 [1.488,3.932]", [1.488, 2.488, 3.932]),
        ("2,488 [1,488; 3,932]\nFemale|45 (22,5)", [1.488, 2.488, 3.932]),
        ("2.488 [1.488; 3.932]\nFemale|45 (22,5)", [1488, 2488, 3932]),
        ("2,488 [1,488, 3,932]", [1488, 2488, 3932]),
        ("80.000 [70.000; 90.000]\nFemale|27 (13.500)", [70, 80, 90]),
        ("80 [70,90]", [70, 80, 90]),
    ],
)
def test_the_decimal_mark_is_the_one_under_which_the_cells_make_sense(tmp_path, cell, numbers):
    figures = read(tmp_path, f"{ALL}Age, median (IQR)|{cell}").table().filter(row="Age, median (IQR)")
    assert sorted((figures["low"] + figures["high"]) / 2) == pytest.approx(numbers)


def test_a_denominator_for_both_groups_gives_each_a_range(tmp_path):
    found = ranges(matched(tmp_path, SPLIT + "Diabetes (n = 380), n|56|24", cases="Died"))
    assert found["diabetes among cases"] == pytest.approx((24 / 100, 24 / 80))
    assert found["diabetes among non-cases"] == pytest.approx((56 / 300, 56 / 280))


def test_levels_that_add_up_in_one_column_do_so_under_row_percentages(tmp_path):
    text = (
        "|All (n=400)|Survived (n=300)|Died (n=100)\nKillip|\nI|240 (75)|200 (83)|40 (17)\nII|80 (25)|40 (50)|40 (50)"
    )
    assert ranges(matched(tmp_path, text, cases="Died"))["killip_ii among cases"] == exactly(0.5)


@pytest.mark.parametrize(
    "lines", ["Current|50 (20.0)\nPercentages are weighted.", "Never|90 (55.0)\nFormer|60 (25.0)\nCurrent|50 (20.0)"]
)
def test_a_weighted_percentage_and_its_count_are_both_covered(tmp_path, lines):
    summary = matched(tmp_path, f"{ALL}Smoking|\n{lines}")
    assert ranges(summary)["smoking = Current"] == pytest.approx((0.1995, 0.25))
    assert "weighted" in said(summary, "assumed_reading")


def test_a_level_that_looks_like_a_fraction_stays_a_label(tmp_path):
    text = "|Survived (n=300)|Died (n=100)|P\nGrade|||0.1\n1|200 (67)|50 (50)|\n2/3|100 (33)|50 (50)|"
    assert "Grade: 2/3" in read(tmp_path, text, cases="Died").table()["row"]


def test_a_bare_count_among_levels_does_not_make_them_weighted(tmp_path):
    found = ranges(matched(tmp_path, ALL + "Diabetes|\nYes|45 (25)\nNo|135 (75)\nDeclined|20"))
    assert found == {"diabetes": pytest.approx((0.245, 0.255))}


def test_levels_whose_labels_are_lost(tmp_path):
    assert not ranges(matched(tmp_path, ALL + "Diabetes|150 (75)\n|50 (25)"))


def test_counts_that_fit_every_group_are_no_means(tmp_path):
    summary = matched(tmp_path, SPLIT + "Age|60 (20.0)|30 (30.0)", cases="Died")
    assert "the row gives a share of people" in said(summary, "unused_row")


def test_levels_crammed_into_a_cell(tmp_path):
    found = ranges(matched(tmp_path, ALL + "Smoking (never/former/current)|100/60/40\nDiabetes|50/150"))
    assert found == {
        f"smoking = {level}": exactly(n / 200) for level, n in [("Never", 100), ("Former", 60), ("Current", 40)]
    }


@pytest.mark.parametrize(("other", "half"), [("27.1 (4.25)", 5), ("27.15 (4.25)", 0.5)])
def test_rounding_to_significant_digits(tmp_path, other, half):
    summary = read(tmp_path, f"{ALL}Ferritin, mean (SD)|1570 (980)\nBMI, mean (SD)|{other}")
    assert summary.table().row(0, named=True)["high"] == 1570 + half


@pytest.mark.parametrize(
    ("mark", "note"),
    [("*", "* Geometric mean (SD)."), ("^{a,b}", "^{b} Values are geometric means"), ("", "Age is a geometric mean.")],
)
def test_a_note_makes_only_its_own_row_a_geometric_mean(tmp_path, mark, note):
    summary = matched(tmp_path, f"{ALL}Age, mean (SD){mark}|60 (1.2)\nBMI, mean (SD)|27.0 (4.0)\n{note}")
    assert {statistic.term.column for statistic in summary.statistics} == {"bmi"}


def test_a_footnote_does_not_speak_of_rows_without_its_mark(tmp_path):
    found = ranges(matched(tmp_path, ALL + "Age|62 (12)\nBMI†|27 (5)\n† Median (IQR)."))
    assert list(found) == ["age", "(age - 62)^2", "bmi < 26.5", "bmi <= 27.5"]


def test_a_mean_and_a_median_in_one_cell(tmp_path):
    found = ranges(matched(tmp_path, ALL + "Age, mean (SD); median (IQR)|62 (12); 61 (54-70)"))
    assert (found["age"], found["age < 60.5"], len(found)) == ((61.5, 62.5), (0, 0.5), 8)


def test_sizes_that_only_the_percentages_give(tmp_path):
    summary = read(tmp_path, "|Died|Alive\nFemale|45 (45.0)|105 (35.0)\nDiabetes|30 (30.0)|60 (20.0)", cases="Died")
    assert (summary.size, summary.outcome_rate.low) == (400, 0.25)
    assert "suggest 100 people" in said(summary, "size_not_given")


@pytest.mark.parametrize("piece", ["n ", "1 ", "(", "1,", "% ", "mean ", "y ", " -"])
def test_a_label_of_one_repeated_scrap(tmp_path, piece):
    assert "female" in ranges(matched(tmp_path, f"{ALL}Female|80 (40)\nOther|\n{piece * 390}|1 (0.5)"))


def test_controls_may_be_a_sample(tmp_path):
    assert said(read(tmp_path, "|Cases (n=50)|Controls (n=50)\nAge|70 ± 9|60 ± 9", cases="cases"), "case_control")


def test_groups_that_exceed_the_total(tmp_path):
    with pytest.raises(DataError, match=r"100 \+ 350 people, but the total is 400"):
        read(tmp_path, "|All (n=400)|Survived (n=350)|Died (n=100)\nAge|62 ± 9|60 ± 9|70 ± 9", cases="Died")


def test_a_heading_of_p_values_over_a_group(tmp_path):
    text = "Alive|Died|P||\nAge|Mean|60 (9)|70 (9)|0.1\nSex|Female|105 (35)|45 (45)|0.2"
    with pytest.raises(FileError, match="stands over a group"):
        read(tmp_path, text, cases="Died")


def test_row_percentages_are_never_taken_for_shares_of_the_groups(tmp_path):
    with pytest.raises(DataError, match="add up across each row"):
        read(tmp_path, SPLIT + "Female|70%|30%\nDiabetes|66.7%|33.3%\nSmoker|81%|19%", cases="Died")
    assert not ranges(matched(tmp_path, "|Alive|Died\nFemale|105 (70)|45 (30)\nDiabetes|60 (67)|30 (33)", cases="Died"))


def test_headings_over_the_wrong_columns(tmp_path):
    text = SPLIT + "Female|45 (45%)|105 (35%)\nDiabetes|30 (30%)|60 (20%)\nSmoker|10 (10%)|90 (30%)"
    with pytest.raises(DataError, match="Most counts under 'Died'"):
        read(tmp_path, text, cases="Died")


@pytest.mark.parametrize("headings", ["Survived|Died", "0|1", "Sepsis|No sepsis", "Total|Stroke", "Case|Control"])
def test_the_outcome_column_is_never_guessed(tmp_path, headings):
    with pytest.raises(UsageError, match=r"unclear which column .* cases="):
        read(tmp_path, f"|{headings}\nN|300|100\nAge|60 ± 9|70 ± 9")


@pytest.mark.parametrize(
    ("headings", "cases"),
    [
        ("Survivor|Non-survivor", "non survivor"),
        ("Non-survivor|Survivor", "Survivor"),
        ("Alive|Died within 30 days†", "died"),
        ("No stroke|Stroke", "stroke"),
        ("Without AKI|With AKI", "AKI"),
        ("Without AKI|With AKI", "With AKI"),
        ("AKI-|AKI+", "AKI+"),
        ("0|1", 1),
        ("y = 0|y = 1", "y=1"),
        ("Alive|Died", ["Dead", "Died (n=100)"]),
    ],
)
def test_the_outcome_column_is_found_by_its_name(tmp_path, headings, cases):
    summary = read(tmp_path, f"|{headings}\nN|300|100\nAge|60 ± 9|70 ± 9", cases=cases)
    assert summary.outcome_rate.low == 0.25


def test_a_misspelt_outcome_column_gets_a_suggestion(tmp_path):
    with pytest.raises(UsageError, match=r"Did you mean 'Died'\?"):
        read(tmp_path, SPLIT + "Age|60 ± 9|70 ± 9", cases="Dies")


def test_sites_side_by_side_with_the_outcome_as_a_row(tmp_path):
    text = """\
|North||South®||West
N|1,000||2,000||500
Female|600|(60%)|1,000|(50%)|100|(20%)
Age ≤19|100|(10%)|0|(0%)|5|(1%)
Age 20–64|700|(70%)|500|(25%)|445|(89%)
Age ≥65|200|(20%)|1,500|(75%)|50|(10%)
Seizure|10|(1.0%)|30|(2.0%)|4|(0.8%)"""
    with pytest.raises(UsageError, match="several sites"):
        read(tmp_path, text)
    north, south, west = ew.read_summaries(tmp_path / "table.tsv", cases="seizure")
    assert [north.size, south.size, west.size] == [1000, 2000, 500]
    assert (north.outcome_rate.low, north.outcome_rate.high) == exactly(0.01)
    assert (south.outcome_rate.low, south.outcome_rate.high) == pytest.approx((0.0195, 0.0205))
    shares = {"female": 0.5, "age < 20": 0, "20 <= age < 65": 0.25, "age >= 65": 0.75}
    assert ranges(matched(tmp_path, text, site="south", cases="Seizure")) == {k: exactly(v) for k, v in shares.items()}


@pytest.mark.parametrize(
    "headings",
    [
        "|North||South|\n|Alive|Died|Alive|Died",
        "|North|North|South|South\n|Alive|Died|Alive|Died",
        "|Alive|Died|Alive|Died\n|North|North|South|South",
        "|North alive|North died|South alive|South died",
    ],
)
def test_sites_that_are_each_split_by_outcome(tmp_path, headings):
    summary = matched(tmp_path, f"{headings}\nN|300|100|90|10\nFemale, n|105|45|45|2", cases="Died", site="South")
    assert (summary.size, summary.outcome_rate.low) == (100, 0.1)
    assert ranges(summary) == {"female among cases": exactly(0.2), "female among non-cases": exactly(0.5)}


def test_one_column_of_a_table_that_is_split_by_something_else(tmp_path):
    text = "|Overall (n=400)|Drug (n=300)|Placebo (n=100)\nFemale|150 (37.5)|105 (35)|45 (45)"
    assert ranges(matched(tmp_path, text, site="Overall")) == {"female": exactly(0.375)}


def test_a_row_named_as_the_internal_outcome_gives_the_rate(tmp_path):
    summary = matched(tmp_path, ALL + "Female|80 (40)\ny|30 (15)")
    assert (summary.outcome_rate.low, list(ranges(summary))) == (0.15, ["female"])


@pytest.mark.parametrize(
    ("lines", "measures"),
    [
        ("Age|62 (54, 70)", 3),
        ("Age, median (range)|62 (20–95)", 1),
        ("Age|62 (20–95)\nData are median (range).", 1),
        ("Age|62 (20–95)", 1),
        ("Age, median (IQR)|62 (16)", 1),
        ("Charlson|2 (0, 6)", 1),
        ("Age|62 (61–63)", 0),
    ],
)
def test_outer_numbers_are_quartiles_only_where_they_can_be(tmp_path, lines, measures):
    found = matched(tmp_path, ALL + lines).statistics
    assert {s.term.kind for s in found} <= {"band"} and len(found) == 2 * measures


@pytest.mark.parametrize(
    "lines", ["Age, mean (SE)|62.0 (0.8)", "Age, mean (95% CI)|62.0 (60.3–63.7)", "Age|62.0 ± 0.8"]
)
def test_the_error_of_a_mean_is_not_an_sd(tmp_path, lines):
    assert ranges(matched(tmp_path, ALL + lines)) == {"age": pytest.approx((61.95, 62.05))}


def test_a_summary_is_saved_and_loaded_before_it_is_matched(tmp_path):
    summary = read(tmp_path, SPLIT + "Years|60 (9)|70 (9)\nDiabetes|<11|odd", cases="Died", mapping={"Years": "age"})
    summary.save(tmp_path / "site.json")
    loaded = ew.read_summary(tmp_path / "site.json")
    assert loaded == summary and match(loaded, internal()) == match(summary, internal())
    assert "70 (9)" in repr(loaded) and "'odd' is not a figure" in repr(loaded)


@pytest.mark.parametrize("text", ["Nothing but words", "a|b\nc|d", "age|y\n61|0\n70|1\n55|0\n48|1\n62|0\n66|0"])
def test_a_file_that_is_no_table_of_statistics(tmp_path, text):
    with pytest.raises(FileError, match="No statistics were found"):
        read(tmp_path, text)


@pytest.mark.parametrize("text", ["Age|1 (2)\n" * 30_000, "Age" + "|1" * 500, "Age|" + "1" * 5000], ids=len)
def test_a_table_past_the_limits_is_refused(tmp_path, text):
    with pytest.raises(LimitError):
        read(tmp_path, text)
