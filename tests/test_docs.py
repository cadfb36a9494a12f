"""The README and the manual: every example runs, and every link leads somewhere.

Each page's ```python and ```sh blocks run in order, in a folder that holds the demo's files and the examples. Its
Python blocks share their names. Only the lines that set the project up (SET_UP) are skipped.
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
    return "\n".join(steps)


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
def test_examples_run(page, demo, tmp_path):
    done = run(page.read_text(encoding="utf-8"), shutil.copytree(demo, tmp_path / "work"))
    assert done.returncode == 0, done.stderr[-4000:]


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
