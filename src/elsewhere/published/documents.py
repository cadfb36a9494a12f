"""The tables of an HTML, JATS, Word or LaTeX document, as grids. Pandoc does the parsing."""

import json
import re
import subprocess
import zipfile
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from elsewhere.data.grid import Grid, Limits
from elsewhere.data.opening import check_size, decode, first_bytes, reading
from elsewhere.errors import FileError, LimitError, UsageError, needs_extra
from elsewhere.termination import cleaning_up

MOST_SECONDS = 30  # A LaTeX macro can expand for ever.
MOST_NOTES, LONGEST_NOTE = 12, 2_000
_SIGNS = {
    "jats": re.compile(r"<table-wrap[\s>]"),
    "html": re.compile(r"<table[\s>]", re.I),
    "latex": re.compile(r"\\begin\{(?:tabular|longtable)"),
}
# What pandoc would drop without a word, and a spelling of it that pandoc keeps.
_REPAIRS = {
    "jats": [(r"<label>((?:[^<]|</?(?:sup|italic|bold)>){1,60})</label>\s*<p(?: [^>]*)?>", r"<p><sup>\1</sup> ")],
    "html": [
        (r"""(?i)(<td\b[^<>]{0,300}(?:padding-left|text-indent): ?(?:[1-9]\S?\d?em|[2-9]\dp)[^<>]*>)""", "\\1\u2003")
    ],
    "latex": [
        (r"(?<=[\d(])( ?)%(?=[^\n]*(?:&|\\\\))", r"\1\\%"),  # pandas leaves the sign bare, where it starts a comment.
        (r"\\(?:cline|cmidrule)(?:\([a-z]*\))?\{[-\d]+\}", ""),
        (r"\\(?:hspace\*?\{[^{}]*\}|q?quad\b)", "\u2003"),
        (r"\\(?:tnote|textsuperscript)\{([^{}]*)\}|\$\^\{?([^${}]*)\}?\$", r"\\textsuperscript{\1\2}"),
        (r"\\(begin|end)\{(?:threeparttable|landscape)\}", ""),
        (r"\\(begin|end)\{tablenotes\}(?:\[[^\]]*\])?|\\item(?:\[([^\]]*)\])?", "\n\n\\\\textsuperscript{\\2}"),
    ],
}  # fmt: skip
_MATH = {r"\pm": "±", r"\leq": "≤", r"\geq": "≥", r"\le": "≤", r"\ge": "≥", r"\mu": "µ", r"\%": "%", r"\times": "×"}


class DocumentTable(NamedTuple):
    caption: str
    rows: list[list[str]]


def read_document(path: Path, limits: Limits, number: str | None) -> Grid | None:
    """The document's only table, or the one of that `number`, with its caption and notes. None of any other file."""
    with reading(path):
        check_size(path, path.stat().st_size, limits.size)
        found = _source(path, limits)
        if found is None:
            return None
        tables = list(_tables(_parsed(*found, path), path, limits))
    if not tables:
        raise FileError(f"{path} holds no table as text. If its table is a picture, type or paste it into a sheet.")
    numbered = {str(at): table for at, table in enumerate(tables, 1)}
    if (chosen := numbered.get(number or ("1" if len(tables) == 1 else ""))) is None:
        listed = "".join(f"\n  {at}: {table.caption[:100]}" for at, table in numbered.items())
        raise UsageError(f"Choose one of the tables of {path}, as in select={{'table': 1}} (--select table=1):{listed}")
    width = max(map(len, chosen.rows))
    return Grid([row + [""] * (width - len(row)) for row in chosen.rows])


def _source(path: Path, limits: Limits) -> tuple[str, bytes] | None:
    """Pandoc's name of the file's format, and the content to give it."""
    start = first_bytes(path)
    if start.startswith(b"%PDF"):
        raise FileError(f"{path} is a PDF. Copy its table, paste it into a text file or a sheet, and give that file.")
    if start.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            if "word/document.xml" not in archive.namelist():
                return None
            check_size(path, sum(part.file_size for part in archive.infolist()), limits.size, "bytes unpacked")
        return "docx", path.read_bytes()
    text = "" if start.startswith(b"\xd0\xcf") else decode(path.read_bytes(), path)
    form = next((name for name, sign in _SIGNS.items() if sign.search(text)), None)
    if form is None:
        return None
    for pattern, spelling in _REPAIRS[form]:
        text = re.sub(pattern, spelling, text)
    return form, text.encode()


def _parsed(form: str, content: bytes, path: Path) -> list[Any]:
    """The document's blocks. In its sandbox, pandoc opens no file and no address that the document names."""
    with needs_extra("documents", f"Reading {path}"):
        from pypandoc import get_pandoc_path

    command = [get_pandoc_path(), "+RTS", "-M1g", "-RTS", "--sandbox", f"--from={form}", "--to=json"]
    try:
        with cleaning_up():
            done = subprocess.run(command, input=content, capture_output=True, timeout=MOST_SECONDS, check=False)
    except subprocess.TimeoutExpired as error:
        raise LimitError(f"{path} takes over {MOST_SECONDS} seconds to read. Keep only its table.") from error
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").split())[:160]
        raise FileError(f"Cannot read {path} as {form} ({cause}). Paste its table into a text file or a sheet.")
    return list(json.loads(done.stdout)["blocks"])


def _tables(node: Any, path: Path, limits: Limits) -> Iterator[DocumentTable]:
    """Every table at any depth. Its notes are the paragraphs that follow it within the same part of the document."""
    parts: list[Any] = node if isinstance(node, list) else [node.get("c")] if isinstance(node, dict) else []
    for at, part in enumerate(parts):
        if not _is(part, "Table"):
            yield from _tables(part, path, limits)
        elif inner := list(_tables(part, path, limits)):  # The outer table only lays out the page.
            yield from inner
        else:
            _, own_caption, _, head, bodies, foot = part["c"]
            before = (_text(block).strip() for block in reversed(parts[max(at - 3, 0) : at]) if _is_caption(block))
            caption = " ".join((_text(own_caption).strip() or next(before, "")).split())[:LONGEST_NOTE]
            after = takewhile(_is_note, parts[at + 1 : at + 1 + MOST_NOTES])
            notes = [line[:LONGEST_NOTE] for block in after for line in _text(block).splitlines()]
            rows = _laid_out([*head[1], *(row for body in bodies for row in body[2] + body[3]), *foot[1]], path, limits)
            if any(len(row) > 1 for row in rows):
                title = caption or " | ".join(" ".join(cell.split()) for cell in rows[0])
                yield DocumentTable(title, [[caption], *rows, *([note] for note in notes)])


def _is(node: Any, *kinds: str) -> bool:
    return isinstance(node, dict) and node.get("t") in kinds


def _is_caption(block: Any) -> bool:
    if _is(block, "Div"):
        return "caption" in block["c"][0][1]
    return _is(block, "Para", "Header") and bool(re.match(r"(?i)\W*(?:supplement\w* )?e?table\b", _text(block)))


def _is_note(block: Any) -> bool:
    return _is(block, "Para", "Plain", "BlockQuote", "BulletList", "DefinitionList") and not _is_caption(block)


def _laid_out(rows: list[Any], path: Path, limits: Limits) -> list[list[str]]:
    """A merged cell's text stands in its first row and column, as in a spreadsheet."""
    grid: list[dict[int, str]] = [{} for _ in rows]
    width = 0
    for top, (_, cells) in enumerate(rows):
        left = 0
        for _, _, height, span, blocks in cells:
            while left in grid[top]:
                left += 1
            width = max(width, left + span)
            check_size(path, width * len(rows), limits.cells, "cells or more")
            for line in grid[top : top + height]:
                line.update(dict.fromkeys(range(left, left + span), ""))
            grid[top][left] = re.sub(r"(?i)(\b[cm]?m)\^\{([23])\}", r"\1\2", _text(blocks).strip("\n"))  # No footnote.
    return [[line.get(at, "") for at in range(width)] for line in grid]


def _text(node: Any) -> str:
    """Plain text with a line for each paragraph. A footnote's mark is written `^{a}`."""
    if not isinstance(node, dict):
        return "".join(map(_text, node)) if isinstance(node, list) else ""
    content = node.get("c")
    match node.get("t"):
        case "Str":
            return str(content)
        case "Space" | "SoftBreak":
            return " "
        case "LineBreak" | "Para" | "Plain" | "Header":
            return f"{_text(content)}\n"
        case "Code" | "Math":
            return re.sub(r"\\(?:[a-z]+|.)|[{}]", lambda hit: _MATH.get(hit[0], ""), node["c"][1])
        case "Superscript" | "Link":
            raised = _text(content).strip()
            is_mark = len(raised) <= 8 and not re.fullmatch(r"st|nd|rd|th|[-−–]\d|\d?\+|\^\{.*\}|", raised)
            return f"^{{{raised}}}" if is_mark else raised
        case "Note":
            return ""
    return _text(content)
