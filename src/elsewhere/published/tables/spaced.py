"""Tables whose cells are parted by nothing but spaces: a console's output, or text copied from a PDF."""

import re
from collections import Counter
from itertools import pairwise
from statistics import mode

from elsewhere.data.grid import Grid
from elsewhere.published.labels import SIZE, tidy
from elsewhere.published.tables.cell_parsing import is_blank, is_figure, is_p_value, read_cell, shape_of
from elsewhere.published.tables.headings import is_test
from elsewhere.published.tables.standard_grid import GridRows, is_rule, is_title

LONGEST_LINE, LONGEST_TEXT, MOST_WORDS = 2_000, 100_000, 400
_FRAME = re.compile(r'^#[#>]|["\u2500-\u257f]|\\$')
_STRATA = re.compile(r"(?:Stratified|Grouped) by ")
_CELL = re.compile(r"(?:[<>≤≥] )?[^\s(\[±]+(?: ?(?:±|\+/-) ?[^\s(\[]+)?(?: {0,3}[(\[][^()\[\]]{0,40}[)\]]\S?)?|\S+")


def best_cut(grid: Grid) -> GridRows:
    """The grid's rows, or its text cut at spaces: whichever leaves the most digits in figures."""
    text = "" if len(grid.text) > LONGEST_TEXT or "\t" in grid.text else re.sub(r"\x1b\[[\d;]*m", "", grid.text)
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
    figures = [
        bool((cell := read_cell(text)) and (cell.first or cell.pair)) for text in _CELL.findall(SIZE.sub("", line))[1:]
    ]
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
    """Words a single space apart stay together, unless they stand over different columns."""
    ends: list[list[int]] = [[] for _ in spans]
    for phrase in re.finditer(r"\S+(?: \S+|(?<=[(\[]) +\S+)*", line):
        parted = sum(first < phrase.end() and phrase.start() < last for first, last in spans) > 1
        strata = _STRATA.match(phrase[0])
        for word in _CELL.finditer(line, *phrase.span()) if parted and not strata else [phrase]:
            overlaps = [min(word.end(), last) - max(word.start(), first) for first, last in spans]
            ends[1 if strata else overlaps.index(max(overlaps))] += word.span()
    return [line[found[0] if at else 0 : found[-1]] if found else "" for at, found in enumerate(ends)]


def _cut_at_single_spaces(lines: list[str]) -> GridRows:
    """Most lines hold a cell of one shape for each group, and one line above them holds as many headings."""
    counts = (Counter(filter(None, map(shape_of, _CELL.findall(SIZE.sub("", line))))) for line in lines)
    groups = mode([max(found["#(#)"], found["#(#-#)"]) for found in counts if set(found) - {"#"}] or [0])
    start = next((at for at, line in enumerate(lines) if _has_figures(line)), 0)
    found = [(_headings(lines[at], lines[at + 1]), at) for at in range(start) if not is_title([lines[at]])]
    fitting = [(names, at) for names, at in found if sum(not is_test(name) for name in names) == groups > 0]
    if not fitting:
        return []
    names, top = max(fitting, key=lambda pair: (sum(bool(SIZE.search(name)) for name in pair[0]), len(pair[0])))
    body = [
        _cut_line(line, groups, has_tests=len(names) > groups)
        for line in lines[top + 1 :]
        if SIZE.sub("", line).strip()
    ]
    return [*([line, *[""] * groups] for line in lines[:top]), ["", *names[:groups]], *body]


def _headings(line: str, below: str) -> list[str]:
    """Each ends in its size or, without any, starts with a capital. The sizes may stand on the line below."""
    line = re.sub(r"(?i)^(?:\w+ )?(?:characteristic|variable|parameter)s? ", "", tidy(line))
    if ends := [size.end() for size in SIZE.finditer(line)]:
        names = [line[start:end].strip() for start, end in pairwise([0, *ends])]
        return [] if all(map(SIZE.fullmatch, names)) and names[1:] else names + ["p"] * bool(line[ends[-1] :])
    names = re.split(r"(?<!\bNo)(?<!\bNot)(?<!\bWith)(?<!\bWithout)(?<!\b[Pp]) (?=[A-Z](?! \()|p\b)", line)
    sizes = [size[0] for size in SIZE.finditer(tidy(below))]
    return [f"{name} {size}" for name, size in zip(names, sizes, strict=False)] + names[len(sizes) :]


def _cut_line(line: str, groups: int, *, has_tests: bool) -> list[str]:
    """Numbers before the groups' cells end the label, as in `Stage 2`, and those after them are tests."""
    cells = list(_CELL.finditer(line))
    start = max((at + 1 for at, cell in enumerate(cells) if not (is_figure(cell[0]) or is_blank(cell[0]))), default=0)
    end = len(cells)
    while has_tests and end > start and (is_p_value(cells[end - 1][0]) or is_blank(cells[end - 1][0])):
        end -= 1
    last = min(max(end, start + groups), len(cells)) - groups
    runs = [cells[at : at + groups] for at in range(start if has_tests else max(last, start), last + 1)]
    if end == start or not runs or (has_tests and last + groups > end and is_p_value(runs[-1][-1][0])):
        return [line[: cells[start].start()] if start == end < len(cells) else line, *[""] * groups]

    def unevenness(run: list[re.Match[str]]) -> tuple[int, int]:
        """Of equally even runs, the first of figures with brackets is taken, or else the last."""
        spellings = {re.sub(r"[\d\s.,·%*-]", "", cell[0]) for cell in run}
        return len(spellings), -run[0].start() if spellings == {""} else run[0].start() - len(line) * 2

    run = min(runs, key=unevenness)
    return [line[: run[0].start()], *(cell[0] for cell in run)]
