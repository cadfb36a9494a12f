"""Brings a grid to one shape: labels down the left, groups across the top, one figure to a cell."""

import re
from itertools import zip_longest
from typing import TypeAlias

from elsewhere.published.labels import NO, YES, key, read_label, split_size, tidy, words
from elsewhere.published.tables.cell_parsing import is_blank, read_cell

GridRows: TypeAlias = list[list[str]]

LABEL_HEADINGS = re.compile(
    r"(?:baseline|patient|clinical|demographic)?(?:characteristic|variable|parameter|feature|covariate|factor|label|"
    r"level|categor(?:y|ie)|statistic|stat|measure|unit|item|name|predictor)s?|unnamed\d+|x|"
)
TESTS = re.compile(
    r"(?:adjusted|adj|crude|unadjusted|overall|standardi[sz]ed|std|absolute|mean|univariate|univariable)*"
    r"(?:[pq](?:val(?:ue|or|eur)?s?|wert|overall|trend|fortrend|test)?[a-d\d]?|pvalue\w+|a?smd\w*|asd|diff(?:erence)?\w*|"
    r"(?:[tzu]|f(?=test|value|stat)|chi2?|chisquared?|χ2?|x2?|df)+(?:test|value|statistic)?|test(?:statistic)?|statistics?|sig(?:nificance)?|"
    r"a?(?:or|hr|rr|oddsratio|hazardratio|riskratio|relativerisk)(?:95ci)?|effectsize|95ci|notes?|comments?)"
)
_GROUP_HEADINGS = ("group", "outcome", "among", "strata", "stratum", "y")


def is_rule(line: str) -> bool:
    return not re.search(r"[^\W_]", line) and bool(re.search(r"[-=_¯─━═]{3}", line))


def is_title(row: list[str]) -> bool:
    return bool(re.match(r"(?:supplement\w* )?e?(?:tab(?:le|elle|la|ela|leau)|elsewhere table)\b", tidy(row[0]), re.I))


def standard_grid(rows: GridRows) -> GridRows:
    rows = [row for row in rows if any(map(str.strip, row)) and not is_rule("".join(row))]
    columns = [list(column) for column in zip(*rows, strict=True) if any(map(str.strip, column))]
    if len(columns) > 2 and _numbers_the_rows(columns[0]):
        del columns[0]
    labels = next((at for at, column in enumerate(columns) if _holds_labels(column)), 0)
    if labels and 2 * sum(bool(read_cell(cell)) for cell in columns[0]) > sum(not is_blank(c) for c in columns[0]):
        columns.insert(0, columns.pop(labels))
    # Levels can stand after columns that count each variable's people.
    columns[1:-1] = sorted(columns[1:-1], key=_holds_levels, reverse=True)
    return _widened(_stacked([line for row in zip(*columns, strict=True) for line in _unfolded(list(row))]))


def transposed(rows: GridRows) -> GridRows:
    """`rows` turned over, with the titles and notes kept as they are."""
    full = [row for row in rows if any(map(str.strip, row[1:]))]
    turned = [[cell.strip() for cell in column] for column in zip(*full, strict=True)]
    return turned + [[row[0], *[""] * (len(full) - 1)] for row in rows if not any(map(str.strip, row[1:]))]


def lies_on_its_side(rows: GridRows) -> bool:
    """Whether the features run across the top: the headings name age or several statistics, and the labels do not."""

    def names_features(texts: list[str]) -> bool:
        labels = {read_label(text) for text in texts if split_size(text)[1] is None}
        named = {label.hints for label in labels if label.parts and label.hints - {"ci"}}
        ages = any(words(label.text) in (("age",), ("mean", "age"), ("median", "age")) for label in labels)
        return ages or len(named) > 1

    full = [row for row in rows if any(map(str.strip, row[1:]))]
    return bool(full) and names_features(full[0][1:]) and not names_features([row[0] for row in rows])


def _holds_labels(column: list[str]) -> bool:
    labels = {cell for cell in column if not is_blank(cell) and not read_cell(cell) and read_label(cell).parts}
    return 2 * len(labels) > len(column)


def _holds_levels(column: list[str]) -> bool:
    return (
        key(column[0]) in ("", "levels") and sum(key(cell) in ("meansd", "medianiqr", "yes") for cell in column[2:]) > 1
    )


def _numbers_the_rows(column: list[str]) -> bool:
    """R and pandas write the rows' numbers first."""
    cells = [cell.strip() for cell in column[1:]]
    return not column[0].strip() and any(cells == [str(start + n) for n in range(len(cells))] for start in (0, 1))


def _unfolded(row: list[str]) -> GridRows:
    """A word processor's row that holds several lines in each cell, as one row for each line."""
    cells = [[line for line in cell.splitlines() if line.strip()] for cell in row]
    depths = {len(cell) for cell in cells[1:] if len(cell) > 1 and all(map(read_cell, cell))}
    if len(depths) != 1 or len(cells[0]) - (depth := depths.pop()) not in (0, 1):
        return [row]
    headed = len(cells[0]) > depth
    labels = [cells[0][0], *(f"  {line}" for line in cells[0][1:])] if headed else cells[0]
    figures = [["", *cell] if headed and len(cell) == depth else cell for cell in cells[1:]]
    return [list(line) for line in zip_longest(labels, *figures, fillvalue="")]


def _widened(rows: GridRows) -> GridRows:
    """A long table, with a line for each variable and group, as one with columns for each group."""
    header, *body = [row for row in rows if any(map(str.strip, row[1:]))] or [[]]
    at = next((at for at, cell in enumerate(header[:3]) if key(cell) in _GROUP_HEADINGS), None)
    if at is None or len(header) < 3:
        return rows
    groups = list(dict.fromkeys(row[at].strip() for row in body))
    labels = list(range(at)) if at else [1]
    lines = {(tuple(row[place] for place in labels), row[at].strip()): row for row in body}
    names = list(dict.fromkeys(name for name, _ in lines))
    are_levels = key(header[at]) == "group" and set(map(key, groups)) <= YES | NO
    if are_levels or len(groups) < 2 or not len(body) == len(lines) == len(names) * len(groups) > len(groups):
        return rows
    places = [(group, place) for group in groups for place in range(len(header)) if place != at and place not in labels]
    corner = [""] * len(labels)
    top = [[*corner, *(group for group, _ in places)], [*corner, *(header[place] for _, place in places)]]
    return top + [[*name, *(lines[name, group][place] for group, place in places)] for name in names]


def _stacked(rows: GridRows) -> GridRows:
    """Tables that stand side by side under the same headings, as one beneath the other."""
    for top, row in enumerate(rows[:5]):
        heading = key(row[0])
        starts = [at for at, cell in enumerate(row) if key(cell) == heading]
        if heading and LABEL_HEADINGS.fullmatch(heading) and len(starts) > 1 and starts[1] > 1:
            width = starts[1]
            parts = [line[start : start + width] for start in starts for line in rows[top if start else 0 :]]
            return [part + [""] * (width - len(part)) for part in parts if any(map(str.strip, part))]
    return rows
