"""Simulated patients, and a report read back as text, tables and figures."""

import re
from html import unescape

import numpy as np
import polars as pl

import elsewhere as ew

MARKUP = "<script>alert(1)</script>&amp;"
DOLLARS = r"cost $5 to $\frac{"
SCRIPTS = "北京医院 مستشفى अस्पताल"
FORMULA = '=HYPERLINK("x")'


def patients(size=4000, older=0, seed=0, base=-1.5):
    rng = np.random.default_rng(seed)
    age, smoker = rng.normal(55 + older, 10, size).round(), rng.random(size) < 0.3
    odds = base + 0.06 * (age - 55) + 0.8 * smoker
    risk = 1 / (1 + np.exp(-odds))
    other = 1 / (1 + np.exp(-odds - rng.normal(0, 0.3, size)))
    return pl.DataFrame({"y": rng.random(size) < risk, "p": risk, "q": other, "age": age, "smoker": smoker})


def estimated(internal, sites, models="p", *, by_outcome=True, design="table1", min_cell=11, **options):
    features = [name for name in internal.columns if name not in ("y", "p", "q", *np.atleast_1d(models))]
    roles = {"outcome": "y", "predictions": models}
    asked = ew.request(internal, **roles, features=features, design=design, by_outcome=by_outcome)
    summaries = [ew.summarize(rows, asked, site=name, min_cell=min_cell) for name, rows in sites.items()]
    return ew.estimate(internal, summaries, **roles, **options)


def words(html):
    return " ".join(unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", html, flags=re.S)).split())


class Page:
    def __init__(self, result, folder, **options):
        self.path = folder / "report.html"
        result.report(self.path, **options)
        self.html = self.path.read_text(encoding="utf-8")
        self.text = words(self.html)
        self.figures = [words(svg) for svg in re.findall(r"<svg.*?</svg>", self.html, re.S)]

    def section(self, name):
        return words(self.html.partition(f"<h2>{name}</h2>")[2].partition("</section>")[0])

    def rows(self, caption):
        """The body of the first table whose caption starts so."""
        table = self.html.partition(f"<caption>{caption}")[2].partition("<tbody>")[2].partition("</tbody>")[0]
        return [[words(cell) for cell in re.findall(r"<td.*?</td>", row, re.S)] for row in table.split("</tr>")[:-1]]

    def row(self, caption, first):
        return next(row[1:] for row in self.rows(caption) if row[0] == first)
