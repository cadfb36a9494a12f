"""One simulated site in many layouts: 400 people, 100 of whom died. Each must give the same statistics."""

import pytest
from xlsxwriter import Workbook

import elsewhere as ew
from elsewhere.published.matching import match
from tests.published.typed import exactly, internal, matched, ranges

LAYOUTS = {
    "journal": """\
Table 1. Baseline characteristics, by vital status

Characteristic|All patients (N = 400)|Survived (n = 300)|Died (n = 100)|P value
Age, y, mean (SD)|62.5 (11.8)|60.0 (11.5)|70.1 (9.4)|<.001
Female sex, No. (%)|150 (37.5)|105 (35.0)|45 (45.0)|.07
Diabetes^a|90 (22.5)|60 (20.0)|30 (30.0)|.04
Abbreviation: SD, standard deviation.""",
    "nothing labelled": """\
|Survived (n=300)|Died (n=100)
Age|60.0 (11.5)|70.1 (9.4)
Women|105 (35)|45 (45)
Diabetes|60(20)|30(30)""",
    "sizes in their own row": """\
Variable|Survived|Died
No. of patients|300|100
Age — yr|60.0±11.5|70.1±9.4
Male sex — no. (%)|195 (65.0)|55 (55.0)
Diabetes — no./total no. (%)|60/300 (20.0)|30/100 (30.0)""",
    "sizes in a second heading": """\
|Survived|Died|p
|(n = 300)|(n = 100)|
Mean age (SD), years|60.0 (11.5)|70.1 (9.4)|<0.001
Sex, female|35.0% (105)|45.0% (45)|0.07
Diabetes|20.0% (60/300)|30.0% (30/100)|0.04""",
    "merged heading over yes and no": """\
Characteristic|Total (n=400)|Died||p-value
||No (n=300)|Yes (n=100)|
Age (years)|62.5 ± 11.8|60.0 ± 11.5|70.1 ± 9.4|<0.001
Sex||||0.07
Male|250 (62.5%)|195 (65.0%)|55 (55.0%)|
Female|150 (37.5%)|105 (35.0%)|45 (45.0%)|
Diabetes||||0.04
No|310 (77.5%)|240 (80.0%)|70 (70.0%)|
Yes|90 (22.5%)|60 (20.0%)|30 (30.0%)|""",
    "tall headings pasted from a page": """\
Characteristic|Total (n=400)|Died||P
No (n=300)|Yes (n=100)
Age|62.5 ± 11.8|60.0 ± 11.5|70.1 ± 9.4|<0.001
Female|150 (37.5%)|105 (35.0%)|45 (45.0%)|0.07
Diabetes|90 (22.5%)|60 (20.0%)|30 (30.0%)|0.04""",
    "corner cell lost": """\
Survived (n=300)|Died (n=100)
Age|60.0 ± 11.5|70.1 ± 9.4
Female|105 (35%)|45 (45%)
Diabetes|60 (20%)|30 (30%)""",
    "n and % apart": """\
|Survived (n=300)||Died (n=100)||
|n|%|n|%|p
Age, mean (SD)|60.0|11.5|70.1|9.4|<0.001
Female|105|35.0|45|45.0|0.07
Diabetes|60|20.0|30|30.0|0.04""",
    "n and % apart, unheaded": """\
|Survived||Died|
N|300||100|
Age|60.0|(11.5)|70.1|(9.4)
Female|105|(35.0%)|45|(45.0%)
Diabetes|60|(20.0%)|30|(30.0%)""",
    "a column for each statistic": """\
|Survived (n=300)||||Died (n=100)|||
|Mean|SD|n|%|Mean|SD|n|%
Age|60.0|11.5|||70.1|9.4||
Female|||105|35.0|||45|45.0
Diabetes|||60|20.0|||30|30.0""",
    "a column for the sign": """\
|Survived (n=300)|||Died (n=100)||
Age|60.0|±|11.5|70.1|±|9.4
Female|105|(35%)||45|(45%)|
Diabetes|60|(20%)||30|(30%)|""",
    "row percentages": """\
|Total (n=400)|Survived (n=300)|Died (n=100)
Age|62.5 ± 11.8|60.0 ± 11.5|70.1 ± 9.4
Female|150 (100%)|105 (70.0%)|45 (30.0%)
Diabetes|90 (100%)|60 (66.7%)|30 (33.3%)""",
    "decimal commas": """\
Merkmal|Survived (n = 300)|Died (n = 100)
Age|60,0 ± 11,5|70,1 ± 9,4
Female|105 (35,0 %)|45 (45,0 %)
Diabetes|60 (20,0)|30 (30,0)""",
    "statistics as rows": """\
|Survived (N=300)|Died (N=100)
Age (years)||
  n|300|100
  Mean (SD)|60.0 (11.5)|70.1 (9.4)
  Min, Max|25, 95|40, 99
Sex||
  F|105 (35.0%)|45 (45.0%)
  M|195 (65.0%)|55 (55.0%)
Diabetes||
  N|240 (80.0%)|70 (70.0%)
  Y|60 (20.0%)|30 (30.0%)""",
    "levels in their own column": """\
Variable|Category|Survived (n=300)|Died (n=100)
Age|Mean ± SD|60.0 ± 11.5|70.1 ± 9.4
Gender|Male|195 (65)|55 (55)
|Female|105 (35)|45 (45)
Diabetes|Yes|60 (20)|30 (30)
|No|240 (80)|70 (70)""",
    "two levels in a cell": """\
|Survived (n=300)|Died (n=100)
Age|60.0 ± 11.5|70.1 ± 9.4
Sex (M/F)|195/105|55/45
Diabetes, yes/no|60/240|30/70""",
    "several lines in a cell": """\
|"Survived\n(n=300)"|"Died\n(n=100)"
Age|60.0 ± 11.5|70.1 ± 9.4
"Sex\nMale\nFemale"|"\n195 (65%)\n105 (35%)"|"\n55 (55%)\n45 (45%)"
Diabetes|60 (20%)|30 (30%)""",
    "headings repeated on a new page": """\
Characteristic|Survived (n=300)|Died (n=100)
Age|60.0 ± 11.5|70.1 ± 9.4
Table 1 (continued)||
Characteristic|Survived (n=300)|Died (n=100)
Female|105 (35%)|45 (45%)
Diabetes|60 (20%)|30 (30%)""",
    "on its side": """\
Group|N|Age, mean (SD)|Female, n (%)|Diabetes, n (%)
Survived|300|60.0 (11.5)|105 (35.0)|60 (20.0)
Died|100|70.1 (9.4)|45 (45.0)|30 (30.0)""",
    "bare counts": """\
|All|Survived|Died
N|400|300|100
Age, mean|62.5|60.0|70.1
Age, SD|11.8|11.5|9.4
Female|150|105|45
Diabetes|90|60|30""",
    "odds ratios and a preamble": """\
Hospital|St Elsewhere
Exported|2024
Variable|Survived n = 300 (75%)|Died n = 100 (25%)|OR (95% CI)|χ²|Sig.
Age|60.0 (SD 11.5)|70.1 (SD 9.4)|1.08 (1.05–1.10)||0.000
Female|105 (35%)|45 (45%)|1.52 (0.96–2.41)|3.2|0.074
Diabetes|60 (20%)|30 (30%)|1.71 (1.03–2.86)|4.3|0.038""",
    "Python tableone": """\
||Grouped by status|Grouped by status|Grouped by status|Grouped by status|Grouped by status
||Missing|Overall|Died|Survived|P-Value
n|||400|100|300|
age, mean (SD)||0|62.5 (11.8)|70.1 (9.4)|60.0 (11.5)|<0.001
female, n (%)|0|0|250 (62.5)|55 (55.0)|195 (65.0)|0.095
female, n (%)|1||150 (37.5)|45 (45.0)|105 (35.0)|
diabetes, n (%)|True|0|90 (22.5)|30 (30.0)|60 (20.0)|0.053""",
    "R tableone": """\
|Died|Survived|p|test
n|  100|  300||
age (mean (SD))|70.1 (9.4)|60.0 (11.5)|<0.001|
sex = f (%)|   45 (45.0) |  105 (35.0) | 0.095|
diabetes (%)|  |  | 0.053|exact
   no|   70 (70.0) |  240 (80.0) ||
   yes|   30 (30.0) |   60 (20.0) ||""",
    "R tableone, printed": """\
                   Stratified by status
                    Died          Survived      p      test
  n                   100           300
  age (mean (SD))    70.1 (9.4)    60.0 (11.5)  <0.001
  sex = f (%)          45 (45.0)    105 (35.0)   0.095
  diabetes = 1 (%)     30 (30.0)     60 (20.0)   0.053""",
    "R tableone, knitted": """\
##                        Stratified by status
##                         Died                  Survived             p      test
##   n                       100                   300
##   age (mean (sd))        70.1 (9.4)            60.0 (11.5)         <0.001
##   sex = m/f (%)         55/45 (55.0/45.0)   195/105 (65.0/35.0)     0.095
##   bili (median [IQR])    1.40 [0.80, 3.20]     1.30 [0.70, 3.60]    0.842 nonnorm
##   diabetes = 0/1 (%)    70/30 (70.0/30.0)    240/60 (80.0/20.0)     0.053""",
    "R tableone, all levels": """\
|level|Overall|Died|Survived|p|test|Missing
n||400|100|300|||
age (mean (SD))||62.5 (11.8)|70.1 (9.4)|60.0 (11.5)|<0.001||0.0
sex (%)|F|150 ( 37.5)|45 ( 45.0)|105 ( 35.0)|0.095||0.0
|M|250 ( 62.5)|55 ( 55.0)|195 ( 65.0)|||
diabetes (%)|Yes|90 ( 22.5)|30 ( 30.0)|60 ( 20.0)|0.053|exact|0.0
|None|310 ( 77.5)|70 ( 70.0)|240 ( 80.0)|||""",
    "split in two ways": """\
Variable|All (N = 400 (100.0%))|Alive (N = 300, 75.0%)|Died <br>N = 100|*P* (death)|Sepsis (N = 40)|Other (N = 360)|F
Age (y)|62.5 +/- 11.8|60.0 +/- 11.5|70.1 +/- 9.4|<0.001|66.0 +/- 9.0|62.1 +/- 12.0|3.9
Sex, n (%)||||0.07|||
&nbsp;&nbsp;Female|150 (37.5%)|105 (35.0%)|45 (45.0%)||10 (25.0%)|140 (38.9%)|1.2
Diabetes|90 (22.5%)|60 (20.0%)|30 (30.0%)|0.04|9 (22.5%)|81 (22.5%)|0.0""",
    "lined up by spaces": """\
Characteristic            Survived (n=300)  Died (n=100)  p-value
Age, years (mean [± SD])  60.0 [±11.5]      70.1 [±9.4]   <0.001
Sex, n (%)
  Male                    195 (65%)         55 (55%)      0.07
  Female                  105 (35%)         45 (45%)
Diabetes                  60 (20%)          30 (30%)      0.04""",
    "pasted from a PDF": """\
Table 1. Baseline characteristics
Characteristic Survived (n = 300) Died (n = 100) P value
Age, years 60.0 ± 11.5 70.1 ± 9.4 <0.001
Sex 0.07
Female 105 (35.0) 45 (45.0)
Diabetes 60 (20.0) 30 (30.0) 0.04""",
    "corner cell lost, with sizes beneath": """\
All patients|Survived|Died|P-value|
Patients|n = 400|n = 300|n = 100|–
Age|62.5 ± 11.8|60.0 ± 11.5|70.1 ± 9.4|<0.001
Female|150 [37.5%]|105 [35.0%]|45 [45.0%]|0.07
Diabetes|90 [22.5%]|60 [20.0%]|30 [30.0%]|1""",
    "corner cell lost, with bare counts": """\
Survived|Died|
N|300|100
Age|60.0 ± 11.5|70.1 ± 9.4
Female|105|45
Diabetes|60|30
Data are mean ± standard deviation or number of patients.""",
    "a corner of its own, and unheaded tests": """\
Risk factor|Survived|Died|
N|300|100|
Age|60.0 ± 11.5|70.1 ± 9.4|<0.001
Female|105 (35%)|45 (45%)|0.07
Diabetes|60 (20%)|30 (30%)|0.04""",
    "sizes without a label": """\
|All, n (%)|Survived, n (%)|Died, n (%)
|400 (100)|300 (75)|100 (25)
Age|62.5 ± 11.8|60.0 ± 11.5|70.1 ± 9.4
Female|150 (38)|105 (70)|45 (30)
Diabetes|90 (23)|60 (67)|30 (33)""",
    "percentages of the whole table": """\
|Survived (n=300)|Died (n=100)
Age|60.0 ± 11.5|70.1 ± 9.4
Female|105 (26%)|45 (11%)
Diabetes|60 (15%)|30 (7.5%)""",
    "levels that slid under a tall label": """\
Variable|Category|Survived (n=300)|Died (n=100)
Age|Mean ± SD|60.0 ± 11.5|70.1 ± 9.4
Gender|Male|195 (65)|55 (55)
Female|105 (35)|45 (45)
Diabetes|No|240 (80)|70 (70)
Yes|60 (20)|30 (30)""",
    "numbered levels under a spanning heading": """\
|Vital status||
||Survived|Died
n||300|100
age, mean (SD)||60.0 (11.5)|70.1 (9.4)
female, n (%)|0|195 (65.0)|55 (55.0)
|1|105 (35.0)|45 (45.0)
diabetes, n (%)|0|240 (80.0)|70 (70.0)
|1|60 (20.0)|30 (30.0)""",
    "levels after a column of totals": """\
label|Total N||Survived|Died|Test
Total N (%)|||300 (75.0)|100 (25.0)|
age|400 (100.0)|Mean (SD)|60.0 (11.5)|70.1 (9.4)|8.1
female|400 (100.0)|No|195 (65.0)|55 (55.0)|3.2
||Yes|105 (35.0)|45 (45.0)|
diabetes|400 (100.0)|No|240 (80.0)|70 (70.0)|4.3
||Yes|60 (20.0)|30 (30.0)|""",
    "a console's print, wrapped and quoted": """\
                     "Stratified by status"
 ""                   "level" "Survived"
  "n"                 ""      "300"
  "age (mean (SD))"   ""      "60.0 (11.5)"
  "female (%)"        "0"     "195 (65.0)"
  ""                  "1"     "105 (35.0)"
  "diabetes (%)"      "TRUE"  "60 (20.0)"
                     "Stratified by status"
 ""                   "Died"       "p"
  "n"                 "100"        ""
  "age (mean (SD))"   "70.1 (9.4)" "<0.001"
  "female (%)"        "55 (55.0)"  "0.095"
  ""                  "45 (45.0)"  ""
  "diabetes (%)"      "30 (30.0)"  "0.053\"""",
    "a console's print in a frame": """\
┌──────────┬─────────────┬────────────┐
│          │ Survived    │ Died       │
│ N        │ 300         │ 100        │
├──────────┼─────────────┼────────────┤
│ Age      │ 60.0 (11.5) │ 70.1 (9.4) │
│ Female   │ 105 (35.0)  │ 45 (45.0)  │
│ Diabetes │ 60 (20.0)   │ 30 (30.0)  │
└──────────┴─────────────┴────────────┘""",
    "single spaces, dots and two tests": """\
Survived Died P value OR
(n=300) (n=100)
Age, years 60·0 ± 11·5 70·1 ± 9·4 < 0·001 1·08 (1·05–1·10)
Sex .. .. 0·07 ..
Female 105 (35%) 45 (45%) .. 1·52 (0·96–2·41)
Male 195 (65%) 55 (55%) .. ..
Diabetes 60 (20%) 30 (30%) 0·04 1·71 (1·03–2·86)""",
    "single spaces, with a row of sizes": """\
Baseline Data
Variable Survived Died p-value
N 300 100
Age 60.0 ± 11.5 70.1 ± 9.4 <0.001
Female 105 (35%) 45 (45%) 0.07
Diabetes 60 (20%) 30 (30%) 0.04""",
    "coloured headings wider than their figures": """\
          \x1b[1mSurvived to discharge n = 300  Died before discharge n = 100\x1b[0m
Age       60.0 ± 11.5                    70.1 ± 9.4
Female    105 (35%)                      45 (45%)
Diabetes  60 (20%)                       30 (30%)""",
    "corner cells lost in two rows": """\
Survived|Died|P|
300 (75)|100 (25)||
Age|60.0 ± 11.5|70.1 ± 9.4|<0.001
Female|105 (70)|45 (30)|0.07
Diabetes|60 (67)|30 (33)|0.04""",
    "labels last": """\
Survived (n=300)|Died (n=100)|Characteristic
60.0 ± 11.5|70.1 ± 9.4|Age
105 (35%)|45 (45%)|Female
60 (20%)|30 (30%)|Diabetes""",
    "a line for each group": """\
variable|group|value
N|Died|100
N|Survived|300
Age|Died|70.1 ± 9.4
Age|Survived|60.0 ± 11.5
Number of women|Died|45
Number of women|Survived|105
No. (%) with diabetes|Died|30 (30)
No. (%) with diabetes|Survived|60 (20)""",
    "gtsummary": """\
|**Characteristic**|**N**|**Survived**, N = 300|**Died**, N = 100|**p-value**
1|__Age__|400|60.0 (11.5)|70.1 (9.4)|<0.001
2|__Sex__|400|NA|NA|0.074
3|female|NA|105 (35%)|45 (45%)|NA
4|male|NA|195 (65%)|55 (55%)|NA
5|__Diabetes__|400|60 (20%)|30 (30%)|0.038""",
}


def check(summary):
    found = ranges(summary)
    assert (summary.size, summary.outcome_rate.low, summary.outcome_rate.high) == (400, 0.25, 0.25)
    assert found.pop("age among cases") == pytest.approx((70.05, 70.15))
    assert found.pop("(age - 70.1)^2 among cases") == pytest.approx((0.99 * 9.35**2, 0.99 * 9.45**2 + 0.05**2))
    low, high = found.pop("age among non-cases")
    assert low <= 59.95 + 1e-9 < 60.05 - 1e-9 <= high <= low + 1.001
    assert found.pop("(age - 60)^2 among non-cases")[0] == pytest.approx(299 / 300 * 11.45**2)
    shares = {"female among cases": 0.45, "female among non-cases": 0.35}
    shares |= {"diabetes among cases": 0.3, "diabetes among non-cases": 0.2}
    assert found == {name: exactly(share) for name, share in shares.items()}
    assert [str(finding) for finding in summary.findings if finding.severity != "note"] == []


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_statistics(tmp_path, layout):
    check(matched(tmp_path, LAYOUTS[layout], cases="Died"))


def test_a_markdown_table(tmp_path):
    lines = [f"| {line} |" for line in LAYOUTS["nothing labelled"].splitlines()]
    (tmp_path / "table.md").write_text("\n".join([lines[0], "|:--|--:|--:|", *lines[1:]]))
    check(match(ew.read_summary(tmp_path / "table.md", cases="died"), internal()))


def write_workbook(path, **sheets):
    with Workbook(path) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at + 1, 1, row)
    return path


@pytest.mark.parametrize("percent", [lambda p: p, lambda p: p / 100, lambda p: -p, lambda p: -p / 100])
def test_cells_that_a_spreadsheet_turned_into_numbers(tmp_path, percent):
    rows = [
        ["", "Survived", "", "Died", ""],
        ["N", 300, "", 100, ""],
        ["Age, mean (SD)", 60.0, 11.5, 70.1, 9.4],
        ["Female", 105, percent(35), 45, percent(45)],
        ["Diabetes", 60, percent(20), 30, percent(30)],
    ]
    path = write_workbook(tmp_path / "t.xlsx", Notes=[["Sent on Monday"]], Data=rows)
    check(match(ew.read_summary(path, cases="Died"), internal()))


def test_percentages_that_a_spreadsheet_stores_as_fractions(tmp_path):
    rows = [["", "All (n=400)"], ["Female, %", 0.375], ["Diabetes, %", 0.2]]
    found = ranges(match(ew.read_summary(write_workbook(tmp_path / "t.xlsx", Data=rows)), internal()))
    assert found == {"female": pytest.approx((0.3745, 0.3755)), "diabetes": pytest.approx((0.195, 0.205))}


def test_each_sheet_is_a_site(tmp_path):
    sheets = {name: [["", "All (n=200)"], ["Female", f"{n} ({n / 2}%)"]] for name, n in [("North", 80), ("South", 90)]}
    path = write_workbook(tmp_path / "t.xlsx", **sheets)
    assert [summary.site for summary in ew.read_summaries(path)] == ["North", "South"]
    assert ranges(match(ew.read_summary(path, site="south"), internal())) == {"female": exactly(0.45)}


def test_feature_extractions_two_tables_side_by_side(tmp_path):
    text = """\
Characteristic|% (n = 1,800)|Characteristic|% (n = 1,800)
Age group||Medical history: General|
   55 -  59|40.0|  Diabetes|<0.6
   60 -  64|60.0||
Gender: female|50.3|Characteristic|Value
||Charlson|
||    Mean|2.6
||    Std. deviation|1.4
||    Minimum|0.0
||    25th percentile|1.0
||    Median|2.0
||    Maximum|9.0"""
    summary = matched(tmp_path, text)
    found = ranges(summary)
    assert summary.size == 1800
    assert found["55 <= age < 60"] == pytest.approx((0.3995, 0.4005))
    assert found["60 <= age < 65"] == pytest.approx((0.5995, 0.6005))
    assert found["female"] == pytest.approx((0.5025, 0.5035))
    assert found["diabetes"] == pytest.approx((0, 0.0065))
    assert found["charlson"] == pytest.approx((2.55, 2.65))
    assert found["(charlson - 2.6)^2"] == pytest.approx((1.35**2, 1.45**2), abs=0.005)
    assert (found["charlson < 1.95"], found["charlson <= 2.05"]) == ((0, 0.5), (0.5, 1))
