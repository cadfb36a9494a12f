"""The README and the manual: every example runs and prints what is shown, and every link leads somewhere.

Each page's ```python and ```sh blocks run in order, in a folder that holds the demo's files and the examples. Its
Python blocks share their names. Only the lines that set the project up (SET_UP) are skipped.

An ```output block shows what the example before it prints, or with a last line of "...", its first paragraphs.
`pytest tests/test_docs.py --rewrite-output` replaces those that have gone out of date.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.M | re.S)
SET_UP = re.compile(
    r"^(make\b|git clone |cd elsewhere\b|(\S*/|python3? -m )?pip install |python3? -m venv "
    r"|(source|\.) \S*/activate).*$",
    re.M,
)
ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

END_OF_EXAMPLE = "\f"
NUMBER = re.compile(r"(-?\d+(?:,\d{3})*(?:\.\d+)?)")
# Other versions of the numerical libraries may move a figure by so many in its last decimal, or by this share of it.
LAST_DECIMAL, SHARE = 2, 0.005


def examples(text):
    """One program for a page's blocks. Tracebacks give the page's own line numbers."""
    steps = ["import subprocess", "names = {'__name__': '__main__'}"]
    for block in FENCE.finditer(text):
        code = re.sub(f"(?m)^{block[1]}", "", block[3])
        code = "\n" * text.count("\n", 0, block.start(3)) + code
        if block[2] == "python":
            steps.append(f"exec(compile({code!r}, 'page', 'exec'), names)")
        elif block[2] == "sh":
            steps.append(f"subprocess.run(['bash', '-euo', 'pipefail', '-c', {SET_UP.sub('', code)!r}], check=True)")
        if block[2] in ("python", "sh"):
            steps.append(f"print(end={END_OF_EXAMPLE!r}, flush=True)")
    return "\n".join(steps)


def agree(shown, printed):
    """The same words, and nearly the same numbers. Spaces do not count, since they follow the numbers' widths."""
    ours, theirs = NUMBER.split(shown), NUMBER.split(printed)
    if [words.split() for words in ours[::2]] != [words.split() for words in theirs[::2]]:
        return False
    for first, second in zip(ours[1::2], theirs[1::2], strict=True):
        decimals = len(first.partition(".")[2])
        slack = (LAST_DECIMAL + 0.5) / 10**decimals if decimals else 0
        if float(second.replace(",", "")) != pytest.approx(float(first.replace(",", "")), rel=SHARE, abs=slack):
            return False
    return True


def with_true_output(text, stdout):
    """The page, with what its examples printed in each output block that does not agree with that."""
    outputs, printed = iter(stdout.split(END_OF_EXAMPLE)), ""

    def mended(block):
        nonlocal printed
        if block[2] in ("python", "sh"):
            printed = "".join(f"{line.rstrip()}\n" for line in next(outputs).strip("\n").splitlines())
        if block[2] != "output":
            return block[0]
        true = printed
        if block[3].endswith("\n...\n"):
            true = "\n\n".join(printed.split("\n\n")[: block[3].count("\n\n") + 1]).rstrip("\n") + "\n...\n"
        return block[0] if agree(block[3], true) else f"```output\n{true}```"

    return FENCE.sub(mended, text)


def run(text, folder):
    command = [sys.executable, "-c", examples(text)]
    environment = ENVIRONMENT | {"MPLBACKEND": "agg"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)


def broken_links(page):
    def prose(path):
        return FENCE.sub("", path.read_text(encoding="utf-8"))

    for link in re.findall(r"\]\((?![a-z]+:)([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))):
        name, _, anchor = unquote(link).partition("#")
        target = page.parent / name if name else page
        if not target.exists():
            yield link
        elif anchor and target.suffix == ".md":
            headings = re.findall(r"(?m)^#+ (.*)", prose(target))
            if anchor not in (re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings):
                yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, demo, tmp_path, pytestconfig):
    text = page.read_text(encoding="utf-8")
    done = run(text, shutil.copytree(demo, tmp_path / "work"))
    assert done.returncode == 0, done.stderr[-4000:]
    true = with_true_output(text, done.stdout)
    if true != text and pytestconfig.getoption("--rewrite-output"):
        page.write_text(true, encoding="utf-8")
    else:
        assert text == true, "The output has changed. Run with --rewrite-output, and check the words around it."


@pytest.mark.parametrize(
    ("shown", "holds"),
    [
        ("AUROC 0.7512 of 20,000 (-0.0001)\n\nuse\n", True),
        ("AUROC  0.7514 of 20,010 (0.0001)\n\nuse\n", True),
        ("AUROC 0.7512 of 20,000 (-0.0001)\n...\n", True),
        ("AUROC 0.7612 of 20,000 (-0.0001)\n\nuse\n", False),
        ("AUROC 0.7512 of 21,000 (-0.0001)\n\nuse\n", False),
        ("AUROC 0.7512 of 20,000 (-0.0001)\n\nrecalibrate\n", False),
        ("AUROC 0.7512 of 20,000 (-0.0001)\n", False),
        ("AUROC 0.7612 of 20,000 (-0.0001)\n...\n", False),
    ],
)
def test_output_that_is_out_of_date_is_found_and_mended(shown, holds, tmp_path):
    first = "```python\nprint('earlier')\n```\n```sh\nprintf 'AUROC 0.7512 of 20,000 (-0.0001)\\n\\nuse\\n'\n```\n"
    page = f"{first}Words.\n```output\n{shown}```\n"
    stdout = run(page, tmp_path).stdout
    true = with_true_output(page, stdout)
    assert (true == page) == holds
    assert holds or true.startswith(f"{first}Words.\n```output\nAUROC 0.7512 of 20,000")
    assert with_true_output(true, stdout) == true


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert list(broken_links(page)) == []


@pytest.mark.parametrize("block", ["```python\n1 / 0\n```", "```sh\nmake test\nfalse | cat\ntrue\n```"])
def test_a_faulty_example_fails(block, tmp_path):
    sound = "```python\nx = 1\n```\n```sh\nmake nothing\n```\n```text\nfalse\n```\n```python\nx + 1\n```\n"
    assert run(sound, tmp_path).returncode == 0
    assert run(sound + block, tmp_path).returncode != 0


def test_the_files_that_the_guide_to_development_names_exist():
    named = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs" / "development.md").read_text(encoding="utf-8"))
    assert len(named) > 50
    assert [name for name in named if not any((home / name).exists() for home in (ROOT, ROOT / "src/elsewhere"))] == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# One `thing`\n[a](#one-thing) [b](page.md#two) ![c](none.png) [d](https://example.org)")
    assert list(broken_links(page)) == ["page.md#two", "none.png"]
