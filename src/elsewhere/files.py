"""Files are written whole or not at all, and never over what a command has read or over other data."""

import io
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from elsewhere.errors import FileError, UsageError
from elsewhere.termination import cleaning_up

PathLike = str | os.PathLike[str]
FilledIn = Callable[[Path], bool]  # Whether a person has written in the form that is to be replaced.

SAMPLE_BYTES = 1 << 20  # A file's kind is judged from so much of it.
PICTURES = (b"\x89PNG", b"%PDF")
# They tell a drawing from a page, our pages from others, and a request's page and a sign-off sheet from a report.
MARKUP_SIGNS = tuple(
    map(re.compile, (r"\A(<[?!][^>]*>\s*)*<svg", r"\bby Elsewhere \d", "Written by Elsewhere", "<title>Sign-off sheet"))
)
OWN_JSON = re.compile(r'"format"\s*:\s*"(elsewhere-[^"]*)"')
OR_FORCE = "Give the output another name, or replace it with --force (in Python, within elsewhere.overwriting())."

_is_forced = ContextVar("is_forced", default=False)
_inputs: ContextVar[set[PathLike] | None] = ContextVar("inputs", default=None)


def as_path(path: object, what: str = "A file") -> Path:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"{what} is needed, but a {type(path).__name__} was given. Check the order of the arguments.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises on a name such as "~$rows.xlsx")


@contextmanager
def guarding_inputs(named: Iterable[PathLike]) -> Iterator[None]:
    """Within the block, `writing` refuses the `named` files and all that are passed to `note_input`."""
    token = _inputs.set({as_path(path) for path in named})
    try:
        yield
    finally:
        _inputs.reset(token)


@contextmanager
def overwriting(force: bool = True) -> Iterator[None]:
    """Within the block, whatever is saved replaces a file of any kind, and a form that was filled in.

    Parameters
    ----------
    force : bool
        False changes nothing.

    Returns
    -------
    context manager
        For a `with` block.

    Examples
    --------
    >>> import elsewhere as ew
    >>> with ew.overwriting():
    ...     ew.Request.load("request.json").save("any-file.json")
    """
    token = _is_forced.set(force or is_forced())
    try:
        yield
    finally:
        _is_forced.reset(token)


def is_forced() -> bool:
    return _is_forced.get()


def note_input(path: PathLike) -> None:
    if (inputs := _inputs.get()) is not None:
        inputs.add(path)


def check_not_input(path: PathLike) -> None:
    """Compares the files themselves, since one file has many names."""
    for other in _inputs.get() or ():
        with suppress(OSError):
            if as_path(path).samefile(other):
                raise UsageError(f"{path} is one of the inputs, and would be lost. Give the output another name.")


def _kind_of(path: Path) -> object:
    """What two files of the same kind have in common, or None for an empty file.

    It goes by the content, since the readers take a file of patients under any name.
    """
    with path.open("rb") as file:
        start = file.read(SAMPLE_BYTES)
    if start.startswith(b"PK"):  # A workbook is known by its first piece of text.
        with suppress(zipfile.BadZipFile, zlib.error, KeyError, RuntimeError), zipfile.ZipFile(path) as workbook:
            with workbook.open("xl/sharedStrings.xml") as texts:
                first = texts.read(SAMPLE_BYTES).partition(b"</si>")[0]
            return _title(re.sub(rb"<[^>]*>", b"", first).decode(errors="replace"))
    if start.startswith(b"PAR1"):
        import polars as pl

        with suppress(pl.exceptions.PolarsError), path.open("rb") as file:
            return "Parquet", *list(pl.read_parquet_schema(file))[:2]
    if b"\0" in start or start.startswith(PICTURES):
        return start[:4]
    text = start.decode("utf-8-sig", "replace").strip()
    if text.startswith("<"):
        return "markup", *(bool(sign.search(text)) for sign in MARKUP_SIGNS)
    if text.startswith("{") and (stated := OWN_JSON.search(text)):
        return stated[1]
    return _title(text.splitlines()[0]) if text else None


def _title(line: str) -> str:
    """The first two words of a title, which stay the same from run to run; or else the whole of a header."""
    cells = re.split(r"[,;\t]", line.replace('"', "").strip())
    return " ".join(words[:2] if len(words := cells[0].split()) > 1 else cells)


@contextmanager
def _scratch_beside(target: Path, suffix: str) -> Iterator[Path]:
    scratch = target.with_name(f".{os.urandom(6).hex()}{suffix}")
    with cleaning_up():
        try:
            yield scratch
        finally:
            with suppress(OSError):
                scratch.unlink()


@contextmanager
def writing(path: PathLike, *, updating: bool = False, is_filled_in: FilledIn | None = None) -> Iterator[Path]:
    """Yields a scratch path with the same suffix, which takes the place of `path` if the block succeeds.

    Unless it is forced, a file is replaced only by one of its own kind: a request by a request, or a table by one with
    the same header. With `updating`, the new content carries the old over, so `path` may be an input and of any kind.
    """
    named = as_path(path)
    if not updating:
        check_not_input(path)
    try:
        target = Path(os.path.realpath(named))
        # /dev/stdout resolves to whatever file the shell opened for it.
        if named.absolute().parent.parts[1:] in (("dev",), ("dev", "fd")) or (target.exists() and not target.is_file()):
            raise FileError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
        if target.exists() and not os.access(target, os.W_OK):
            raise FileError(f"Cannot write {path}: it is read-only. Give another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with _scratch_beside(target, named.suffix) as scratch:
            yield scratch
            if target.exists() and not (updating or is_forced()) and (kind := _kind_of(target)) is not None:
                if kind != _kind_of(scratch):
                    raise FileError(f"{path} holds other data, which would be lost. {OR_FORCE}")
                if is_filled_in and is_filled_in(target):
                    raise FileError(f"{path} has been filled in, and that would be lost. {OR_FORCE}")
            with suppress(OSError):
                shutil.copymode(target, scratch)  # A file that was private stays so.
            scratch.replace(target)
    except OSError as error:
        raise FileError(
            f"Cannot write {path}: {error.strerror or error}. Check the folder, its permissions and its free space."
        ) from error


@contextmanager
def buffering(path: PathLike, *, is_filled_in: FilledIn | None = None) -> Iterator[io.BytesIO]:
    """`writing` through memory, for libraries that meet a full disk with an error of their own."""
    yield (content := io.BytesIO())
    with writing(path, is_filled_in=is_filled_in) as scratch:
        scratch.write_bytes(content.getbuffer())


def write_text(path: PathLike, text: str, *, updating: bool = False, is_filled_in: FilledIn | None = None) -> None:
    with writing(path, updating=updating, is_filled_in=is_filled_in) as scratch:
        scratch.write_text(text, encoding="utf-8")
