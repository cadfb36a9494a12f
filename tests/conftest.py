import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# The tests already run one to a core, where idle BLAS threads only spin. This has to come before NumPy's import.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real studies and exports that lies beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real studies and exports are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A folder with the demo's files and the examples, in which the manual's and the docstrings' examples run."""
    from elsewhere.cli.main import main

    folder = tmp_path_factory.mktemp("demo")
    assert main(["demo", "--out", str(folder)]) == 0
    return shutil.copytree(Path(__file__).parents[1] / "examples", folder, dirs_exist_ok=True)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if program is None and not os.environ.get("CI"):
        pytest.skip("chromium is not on PATH")
    assert program, "chromium is not on PATH"
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        yield launched
        launched.close()


def pytest_addoption(parser):
    parser.addoption("--engines", action="store_true", help="also run the database tests on PostgreSQL and Spark")
    parser.addoption("--rewrite-output", action="store_true", help="bring the output that the manual shows up to date")
