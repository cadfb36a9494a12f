import hashlib
import html
import re

import polars as pl
import pytest

import elsewhere as ew
from elsewhere.summaries.sign_off import sign_off
from elsewhere.summaries.terms import Flag, Value
from tests.simulated import rows

MARKUP = "<script>alert(1)</script>"
SITE = rows(900).with_columns(pl.lit(15).alias(MARKUP), unfilled=pl.lit(None, pl.Float64))
REQUEST = ew.Request("y", (Value("age"), Flag("female"), Value(MARKUP), Value("unfilled")), subgroups=(Flag("smoker"),))


def sheet(folder, **options):
    summary = ew.summarize(SITE, REQUEST, site="Leeds", **options)
    summary.save(folder / "leeds.json")
    sign_off(folder / "leeds.json", REQUEST, folder / "sheet.html", population="Adults", earlier=summary)
    page = (folder / "sheet.html").read_text(encoding="utf-8")
    assert MARKUP not in page
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def test_the_sheet_says_what_leaves_and_what_does_not(tmp_path):
    text, cases = sheet(tmp_path), SITE.filter(y=1)
    assert hashlib.sha256((tmp_path / "leeds.json").read_bytes()).hexdigest() in text
    low, high, people = re.search(r"Average of age ([\d.]+) to ([\d.]+) (\d+) patients", text).groups()
    assert (float(low) < cases["age"].mean() < float(high), int(people)) == (True, len(cases))
    assert f"Average of {MARKUP} Withheld would show a few patients" in text
    assert "Average of unfilled Withheld too few patients have a value" in text
    for words in (
        "Adults: 900 patients",
        "CMS",
        "Patients with smoker: about",
        "Compared with",
        "without adding noise",
    ):
        assert words in text
    assert "Not met" not in text


@pytest.mark.parametrize("options", [{"policy": "opensafely"}, {"weights": "p"}])
def test_rounded_and_weighted_sizes_are_not_given_as_exact(tmp_path, options):
    assert re.search(r"Average of age [\d.]+ to [\d.]+ about \d+ patients", sheet(tmp_path, **options))


def test_exact_figures_are_not_passed_as_safe(tmp_path):
    assert "No small count is given Not met" in sheet(tmp_path, min_cell=0)


def test_a_sheet_is_a_page_about_the_requests_own_answer(tmp_path):
    sheet(tmp_path)
    with pytest.raises(ew.ElsewhereError, match=r"ends in \.html"):
        sign_off(tmp_path / "leeds.json", REQUEST, tmp_path / "site.csv")
    with pytest.raises(ew.ElsewhereError, match="not a site's answer to this request"):
        sign_off(tmp_path / "leeds.json", ew.Request("died", ()), tmp_path / "other.html")
