"""A report's tables as xlsx, read back with calamine and as XML."""

import re
import zipfile
from xml.etree import ElementTree

import polars as pl
import pytest
from python_calamine import CalamineWorkbook

import elsewhere as ew
from elsewhere.cli.main import main
from tests.report.pages import DOLLARS, FORMULA, MARKUP, SCRIPTS, Page, patients


def sheets(path):
    workbook = CalamineWorkbook.from_path(path)
    return {
        name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in workbook.sheet_names
    }


def saved(result, folder, **options):
    result.report(folder / "tables.xlsx", **options)
    return sheets(folder / "tables.xlsx")


def table(found, caption):
    return next(rows for rows in found.values() if str(rows[0][0]).startswith(caption))


def figures(cell):
    """As numbers, whether the cell is one or holds some as text."""
    if isinstance(cell, float):
        return [cell]
    found = re.findall(r"(-?\d[\d,]*\.?\d*)(%?)", cell.replace("−", "-"))
    return [float(digits.replace(",", "")) / (100 if percent else 1) for digits, percent in found]


@pytest.fixture(scope="module")
def evaluation():
    rows = patients().with_columns(ward=pl.when(pl.int_range(pl.len()) < 30).then(pl.lit("few")).otherwise(pl.lit("7")))
    return ew.evaluate(rows, outcome="y", predictions=["p", "q"], by="ward", thresholds=0.2)


@pytest.mark.parametrize("caption", ["Patients and outcomes", "Performance on all", "Performance in subgroups"])
def test_a_sheet_has_the_pages_figures_and_withholds_what_the_page_does(evaluation, caption, tmp_path):
    on_page = Page(evaluation, tmp_path).rows(caption)
    in_sheet = table(saved(evaluation, tmp_path), caption)[2:]
    assert any("withheld" in row for row in on_page)
    for row, cells in zip(on_page, in_sheet, strict=False):
        assert [text == "withheld" for text in row] == [cell == "withheld" for cell in cells[: len(row)]]
        assert [n for cell in cells for n in figures(cell)] == pytest.approx([n for text in row for n in figures(text)])
    assert len(in_sheet) >= len(on_page)


def test_counts_are_numbers_and_an_interval_follows_its_figure(evaluation, tmp_path):
    found = saved(evaluation, tmp_path, min_cell=0)
    assert table(found, "Patients and outcomes")[2][:2] == ["All patients", 4000]
    assert re.fullmatch(r"0\.\d{3} \(0\.\d{3} to 0\.\d{3}\)", table(found, "Performance on all")[2][1])
    assert not any("withheld" in row for rows in found.values() for row in rows)


def test_an_estimates_tables_are_whole_and_say_that_they_are_estimated(result, tmp_path):
    found = saved(result, tmp_path)
    contents = [row[0] for row in found.pop("Contents")]
    assert "Estimated, not externally validated" in contents
    assert contents[-len(found) :] == [f"{number}. {rows[0][0]}" for number, rows in enumerate(found.values(), 1)]
    assert {"AUROC", "Brier skill score", "Log loss"} <= set(table(found, "Performance by model and site")[1])
    assert "standard deviations in brackets" in table(found, "Characteristics")[-1][0]


def test_names_stay_text(tmp_path):
    names = [FORMULA, "<r><t>x</r>", "007", "https://example.org", f"a[]:*?/\\'{MARKUP}{SCRIPTS}𠀀", DOLLARS, "_x000D_"]
    scores = patients().select("y", *((pl.col("age") // 20).alias(name) for name in names))
    found = saved(ew.evaluate(scores, outcome="y", points=names), tmp_path, title="=1+1")
    assert [name.strip() for name in table(found, "Performance on all")[1][1:]] == names
    assert found["Contents"][1] == ["=1+1"]
    with zipfile.ZipFile(tmp_path / "tables.xlsx") as parts:
        tags = {each.tag for name in parts.namelist() for each in ElementTree.fromstring(parts.read(name)).iter()}
        assert not [name for name in parts.namelist() if name.startswith("xl/worksheets/_rels")]  # No outside link.
    assert not {tag.partition("}")[2] for tag in tags} & {"f", "r"}


def test_it_replaces_an_earlier_one_but_no_other_workbook(evaluation, result, tmp_path):
    saved(result, tmp_path)
    assert "Measured on patient rows" in saved(evaluation, tmp_path)["Contents"][2]
    patients(50).write_excel(rows := tmp_path / "rows.xlsx")
    before = rows.read_bytes()
    with pytest.raises(ew.FileError, match="holds other data"):
        evaluation.report(rows)
    assert rows.read_bytes() == before
    assert {path.name for path in tmp_path.iterdir()} == {"rows.xlsx", "tables.xlsx"}


def test_the_command_writes_a_page_and_a_workbook_in_one_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patients().write_csv("rows.csv")
    command = "evaluate rows.csv --outcome y --prediction p --report page.html --report tables.XLSX"
    assert main(command.split()) == 0
    assert "AUROC" in (tmp_path / "page.html").read_text("utf-8")
    assert table(sheets("tables.XLSX"), "Performance on all")[2][0] == "AUROC"
