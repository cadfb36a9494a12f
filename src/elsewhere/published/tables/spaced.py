"""Tables whose cells are parted by nothing but spaces: a console's output, or text copied from a PDF."""

import re
from itertools import pairwise

from elsewhere.data.grid import Grid
from elsewhere.published.labels import SIZE, key, tidy
from elsewhere.published.tables.cell_parsing import is_blank, is_p_value, read_cell, shape_of
from elsewhere.published.tables.standard_grid import LABEL_HEADINGS, TESTS, GridRows, is_rule, is_title

LONGEST_LINE, LONGEST_TEXT, MOST_WORDS = 2_000, 100_000, 400
_FRAME = re.compile(r'^#[#>]|["\u2500-\u257f]|\\$')
_STRATA = re.compile(r"(?:Stratified|Grouped) by \S+(?: \S+)*")
_CELL = re.compile(r"(?:[<>≤≥] )?[^\s(\[±]+(?: ?(?:±|\+/-) ?[^\s(\[]+)?(?: {0,3}[(\[][^()\[\]]{0,40}[)\]]\S?)?|\S+")


def best_cut(grid: Grid) -> GridRows:
    """The grid's rows, or its text cut at spaces: whichever leaves the most digits in figures."""
    text = "" if len(grid.text) > LONGEST_TEXT or "\t" in grid.text else grid.text
    lines = [_FRAME.sub(" ", line) for line in text.splitlines() if not is_rule(line)]
    if not lines or any(len(line) > LONGEST_LINE or len(line.split()) > MOST_WORDS for line in lines):
        return grid.rows

    def digits(rows: GridRows) -> int:
        return sum(sum(map(str.isdigit, cell)) for row in rows for cell in row[1:] if read_cell(cell.strip()))

    gaps = ["  " in line.strip() for line in lines if _has_figures(line)]
    cut = _cut_at_gaps(_unwrapped(lines)) if 2 * sum(gaps) > len(gaps) else _cut_at_single_spaces(lines)
    return max(grid.rows, cut, key=digits)


def _has_figures(line: str) -> bool:
    """Whether figures follow a label. A note has words after its figures, and no gaps."""
    figures = [bool((cell := read_cell(text)) and (cell.first or cell.pair)) for text in _CELL.findall(line)[1:]]
    return any(figures) and ("  " in line.strip() or any(figures[-2:])) and not is_title([line])


def _unwrapped(lines: list[str]) -> list[str]:
    """A console prints a wide table as blocks that each repeat the labels. Here they stand side by side again."""
    first = next((at for at, line in enumerate(lines) if _has_figures(line)), 0)
    starts = [
        at - first for at, line in enumerate(lines) if at >= first and line.split()[:1] == lines[first].split()[:1]
    ]
    height = starts[1] if len(starts) > 1 else len(lines)
    blocks = [(lines[start:end] + [""] * height)[:height] for start, end in pairwise([*starts, len(lines)])]
    width = max(map(len, lines)) + 2
    if len(blocks) < 2 or width * len(blocks) > 4 * LONGEST_LINE:
        return lines
    beside = [[part.ljust(width) for part in parts] for parts in zip(*blocks, strict=True)]
    labels = min(
        at for parts in beside for at in range(width) if at == width - 1 or len({part[at] for part in parts}) > 1
    )
    if not lines[first][:labels].strip():
        return lines
    return [own + "".join(part[labels:] for part in others) for own, *others in beside]


def _cut_at_gaps(lines: list[str]) -> GridRows:
    """Cuts where every line of figures has a space. Other lines' words go to the column that they stand nearest to."""
    numbers = [int(hit[0]) for line in lines if (hit := re.match(r"\d{1,4} ", line))]
    if 2 * len(numbers) > len(lines) and all(b == a + 1 for a, b in pairwise(numbers)):  # R and pandas number the rows.
        lines = [re.sub(r"^\d+", lambda hit: " " * len(hit[0]), line) for line in lines]
    # A line without gaps is a note, unless it is the widest row: that is mostly figures.
    notes = {line for line in lines if is_title([line]) or (line[:1].strip() and _is_prose(line))}
    body = [line for line in lines if line not in notes and _has_figures(line)]
    filled = [" "] * max(map(len, body), default=0)
    for cell in (cell for line in body for cell in _CELL.finditer(line)):
        filled[cell.start() : cell.end()] = "#" * len(cell[0])
    spans: list[tuple[int, int]] = []
    for start, end in (hit.span() for hit in re.finditer("#+", "".join(filled))):
        # The words of a few labels can line up by chance, each a single space after the word before.
        joined = [line for line in body if re.match(r"\S \S", line[start - 2 :]) and not read_cell(line[start:end])]
        if spans and any(joined == [line for line in body if line[a:b].strip()] for a, b in (spans[-1], (start, end))):
            start = spans.pop()[0]
        spans.append((start, end))
    for start, end in (hit.span() for line in lines for hit in re.finditer(r"(?<=  )Missing(?=  )", line)):
        spans += [] if any(first < end and start < last for first, last in spans) else [(start, end)]
    spans.sort()
    rows = [
        [line, *[""] * (len(spans) - 1)] if line in notes else _cells_under(line, spans) for line in lines if spans[1:]
    ]
    labels = [row[0] for row in rows if any(row[1:]) and row[0]]
    aligned_right = len(labels) > 2 and len(set(map(len, labels))) == 1
    return [[row[0].strip() if aligned_right else row[0], *row[1:]] for row in rows]


def _is_prose(line: str) -> bool:
    words = _CELL.findall(line)
    return "  " not in line.strip() and 2 * sum(bool(read_cell(word)) for word in words) < len(words)


def _cells_under(line: str, spans: list[tuple[int, int]]) -> list[str]:
    ends: list[list[int]] = [[] for _ in spans]
    for word in re.finditer(f"{_STRATA.pattern}|{_CELL.pattern}", line):
        overlaps = [min(word.end(), last) - max(word.start(), first) for first, last in spans]
        ends[1 if _STRATA.match(word[0]) else overlaps.index(max(overlaps))] += word.span()
    return [line[found[0] if at else 0 : found[-1]] if found else "" for at, found in enumerate(ends)]


def _cut_at_single_spaces(lines: list[str]) -> GridRows:
    """The headings say how many groups there are, and each line holds so many cells of one shape in a row."""
    top = next((at for at, line in enumerate(lines) if not is_title([line]) and SIZE.search(line)), None)
    if top is None:
        return []
    heading = tidy(lines[top])
    ends = [0, *(size.end() for size in SIZE.finditer(heading))]
    names, has_tests = [heading[start:end].strip() for start, end in pairwise(ends)], bool(heading[ends[-1] :])
    if top and len(names) > 1 and all(map(SIZE.fullmatch, names)):  # Each name stands above its size.
        above = re.split(r" (?=[A-Z]|p\b)", tidy(lines[top - 1]))
        named = [name for name in above if not (LABEL_HEADINGS.fullmatch(key(name)) or TESTS.fullmatch(key(name)))]
        if len(named) != len(names):
            return []
        names, has_tests = [f"{a} {b}" for a, b in zip(named, names, strict=True)], above[-1] != named[-1]
    names[0] = re.sub(r"(?i)^(?:\w+ )?(?:characteristic|variable|parameter)s? ", "", names[0])
    rows = [[line, *[""] * len(names)] for line in lines[:top]] + [["", *names]]
    return rows + [_cut_line(line, len(names), has_tests=has_tests) for line in lines[top + 1 :]]


def _cut_line(line: str, groups: int, *, has_tests: bool) -> list[str]:
    cells = list(_CELL.finditer(line))
    start = max((at + 1 for at, cell in enumerate(cells) if not (read_cell(cell[0]) or is_blank(cell[0]))), default=1)
    cells = cells[start:]
    if has_tests and cells and len(cells) <= groups and all(is_p_value(c[0]) or is_blank(c[0]) for c in cells):
        return [line[: cells[0].start()], *[""] * groups]
    runs = [cells[at : at + groups] for at in range(len(cells) - groups + 1)]
    shapes = [{shape_of(cell[0]) for cell in run if not is_blank(cell[0])} for run in runs]
    # Numbers before the cells end the label, as in "Stage 2", and those after them are tests.
    fitting = [run for run, shape in zip(runs, shapes, strict=True) if len(shape) == 1 and shape != {"#"}]
    ends = [
        run for run in runs if not (has_tests and len(runs) > 1 and (is_p_value(run[-1][0]) or is_blank(run[-1][0])))
    ]
    run = fitting[0] if fitting else ends[-1] if ends else runs[0] if runs else None
    return [line[: run[0].start()], *(cell[0] for cell in run)] if run else [line, *[""] * groups]
