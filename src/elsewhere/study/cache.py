"""Finished work on disk, each piece named by a digest of all that it depends on, its code included."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import polars as pl

import elsewhere
from elsewhere.errors import FileError
from elsewhere.files import buffering
from elsewhere.study import learners, models
from elsewhere.study.models import Model
from elsewhere.summaries.documents import load_document, save_document

PACKAGE = Path(elsewhere.__file__).parent
SIMULATOR_CODE = ("study/published.py", "study/world.py", "study/simulator.py", "study/simulated.py")
MODEL_CODE = ("study/encoding.py", "study/learners.py", "study/models.py", "study/training.py", "study/design.py")
ESTIMATOR_CODE = (
    "*.py",
    "findings/**/*.py",
    "weighting/**/*.py",
    "metrics/**/*.py",
    "data/**/*.py",
    "summaries/**/*.py",
    "requests/**/*.py",
    "estimation/**/*.py",
    "study/experiments.py",
)


def digest(parts: Iterable[object]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(part if isinstance(part, bytes) else repr(part).encode()).digest())
    return total.hexdigest()[:32]


@cache
def code_digest(patterns: tuple[str, ...]) -> str:
    """Of those files of the package, its version, and the versions of the libraries that do its arithmetic."""
    files = (path.read_text("utf-8") for pattern in patterns for path in sorted(PACKAGE.glob(pattern)))
    return digest([elsewhere.__version__, version("numpy"), version("scipy"), learners.VERSIONS, *files])


class Cache:
    """A piece that is missing or damaged reads as None, and is made again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def model(self, key: str) -> Model | None:
        try:
            return load_document(self._folder / "models" / f"{key}.json", "model", models.VERSION, Model)
        except FileError:
            return None

    def keep_model(self, key: str, model: Model) -> None:
        save_document(self._folder / "models" / f"{key}.json", "model", models.VERSION, model)

    def table(self, key: str) -> pl.DataFrame | None:
        try:
            return pl.read_parquet((self._folder / "tables" / f"{key}.parquet").read_bytes())
        except (OSError, pl.exceptions.PolarsError):
            return None

    def keep_table(self, key: str, table: pl.DataFrame) -> None:
        with buffering(self._folder / "tables" / f"{key}.parquet") as content:
            table.write_parquet(content)
