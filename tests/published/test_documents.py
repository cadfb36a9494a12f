"""One simulated table in each kind of document."""

import sys

import pypandoc
import pytest

import elsewhere as ew
from elsewhere.errors import FileError, LimitError, UsageError
from elsewhere.published import documents
from elsewhere.published.matching import match
from tests.published.tables.test_layouts import check
from tests.published.typed import internal, ranges

TABLE = """<table>
<thead><tr><th rowspan="2" colspan="2"></th><th colspan="2">Died</th></tr>
<tr><th>No (n = 300)</th><th>Yes (n = 100)</th></tr></thead>
<tbody><tr><td colspan="2">Age<sup>1</sup></td><td>60.0 (11.5)</td><td>70.1 (9.4)<sup>2</sup></td></tr>
<tr><td rowspan="2">Sex</td><td>Male</td><td>195 (65%)</td><td>55 (55%)</td></tr>
<tr><td>Female</td><td>105 (35%)</td><td>45 (45%)</td></tr>
<tr><td colspan="2">Diabetes</td><td>60 (20%)</td><td>30 (30%)</td></tr>
<tr><td colspan="2">BMI{mark}</td><td>27.0 (1.2)</td><td>28.0 (1.2)</td></tr></tbody></table>"""
HTML = f"<p>Table 1. Patients</p>{TABLE.format(mark='<sup>a</sup>')}<p><sup>a</sup> Geometric mean (SD)</p>"
JATS = f"""<table-wrap id="t1"><label>Table 1</label><caption><p>Patients</p></caption>
{TABLE.format(mark='<xref ref-type="table-fn" rid="n1">a</xref>')}<table-wrap-foot>
<fn id="n1"><label>a</label><p>Geometric mean (SD)</p></fn></table-wrap-foot></table-wrap>"""
LATEX = r"""\begin{table}\begin{threeparttable}\caption{Patients}\begin{tabular}{llll}
\toprule
 & & \multicolumn{2}{c}{Died} \\ \cmidrule(lr){3-4}
 & & No ($n = 300$) & Yes ($n = 100$) \\ \midrule
Age & & $60.0 \pm 11.5$ & 70.1 $\pm$ 9.4 \\ % A comment.
\cline{1-4}
\multirow[t]{2}{*}{Sex, n (%)} & Male & 195 (65\%) & 55 (55\%) \\
 & Female & 105 (35\%) & 45 (45\%) \\
Diabetes & & 60 (20%) & 30 (30%) \\
BMI\tnote{a} & & 27.0 (1.2) & 28.0 (1.2) \\
\bottomrule
\end{tabular}\begin{tablenotes}\item[a] Geometric mean (SD)\end{tablenotes}\end{threeparttable}\end{table}"""


def saved(folder, text):
    (folder / "paper").write_text(text, encoding="utf-8")
    return folder / "paper"


@pytest.mark.parametrize("text", [HTML, JATS, LATEX, f"<table><tr><td>{HTML}</td><td>Menu</td></tr></table>"], ids=len)
def test_spans_and_footnotes(tmp_path, text):
    check(match(ew.read_summary(saved(tmp_path, text), cases="Died"), internal()))


def test_a_word_document(tmp_path):
    pypandoc.convert_text(HTML, "docx", "html", outputfile=tmp_path / "paper.docx")
    check(match(ew.read_summary(tmp_path / "paper.docx", cases="Died"), internal()))


def test_the_user_chooses_among_an_articles_tables(tmp_path):
    other = JATS.replace("Patients", "Validation").replace("30 (30%)", "40 (40%)")
    path = saved(tmp_path, f"<article><body><sec><p>Text.</p>{JATS}{other}</sec></body></article>")
    for select in (None, {"table": 3}):
        with pytest.raises(UsageError, match=r"--select table=1\):\n  1: Patients\n  2: Validation"):
            ew.read_summary(path, cases="Died", select=select)
    summary = match(ew.read_summary(path, cases="Died", select={"table": 2}), internal())
    assert ranges(summary)["diabetes among cases"] == (0.4, 0.4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("%PDF-1.7", "is a PDF. Copy its table"),
        ('<table-wrap id="t"><graphic/></table-wrap>', "If its table is a picture"),
        (JATS[:300], "Cannot read .* as jats"),
    ],
)
def test_a_document_without_a_table_to_read(tmp_path, text, cause):
    with pytest.raises(FileError, match=cause):
        ew.read_summary(saved(tmp_path, text))


def test_a_file_that_a_document_names_is_not_opened(tmp_path):
    (tmp_path / "more.tex").write_text(r"BMI & 27 $\pm$ 4 \\")
    text = rf"\begin{{tabular}}{{ll}} & N = 9 \\ Age & 60 $\pm$ 9 \\ \end{{tabular}} \input{{{tmp_path}/more.tex}}"
    assert "BMI" not in str(documents.read_document(saved(tmp_path, text), documents.Limits(10**6, 100), None))


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(LimitError, match="cells"):
        documents.read_document(saved(tmp_path, HTML), documents.Limits(10**6, 10), None)
    monkeypatch.setattr(documents, "MOST_SECONDS", 0)
    with pytest.raises(LimitError, match="seconds"):
        ew.read_summary(saved(tmp_path, HTML))


def test_without_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypandoc", None)
    with pytest.raises(UsageError, match="'documents' extra"):
        ew.read_summary(saved(tmp_path, HTML))
