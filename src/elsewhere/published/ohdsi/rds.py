"""As much of R's serialization format (R Internals, section 1.8) as holds vectors and named lists. Nothing is run."""

import gzip
import io
import struct
from dataclasses import dataclass, field
from typing import Any

SYMBOL, PAIRS, CALL, CHARACTERS, LOGICAL, INTEGER, REAL, STRINGS, LIST = 1, 2, 6, 9, 10, 13, 14, 16, 19
COMPACT, REFERENCE = 238, 255
EMPTY = (241, 242, 251, 253, 254)  # NULL, a missing argument and the fixed environments.
HAS_ATTRIBUTES, HAS_TAG = 1 << 9, 1 << 10
SIZE_LIMIT = 1 << 24


@dataclass(frozen=True)
class Vector:
    values: list[Any] = field(default_factory=list)
    attributes: dict[Any, "Vector"] = field(default_factory=dict)

    def named(self) -> dict[str, Any]:
        return dict(zip(self.attributes.get("names", Vector()).values, self.values, strict=False))


def read_rds(data: bytes) -> Vector:
    """Raises ValueError on anything else."""
    try:
        stream = io.BytesIO(gzip.GzipFile(fileobj=io.BytesIO(data)).read(SIZE_LIMIT) if data[:1] == b"\x1f" else data)
        reader = _RdsParser(stream)
        if stream.read(2) != b"X\n":
            raise ValueError("not an RDS file")
        if reader.numbers("i", 3)[0] == 3:
            stream.read(reader.integer())  # The name of the writer's encoding.
        return reader.item()
    except (struct.error, LookupError, TypeError, OverflowError, RecursionError, OSError, EOFError) as error:
        raise ValueError("a damaged RDS file") from error


class _RdsParser:
    def __init__(self, stream: io.BytesIO) -> None:
        self.stream = stream
        self.symbols: list[Vector] = []

    def numbers(self, code: str, count: int) -> list[Any]:
        layout = struct.Struct(f">{count}{code}")
        return list(layout.unpack(self.stream.read(layout.size)))

    def integer(self) -> int:
        return int(self.numbers("i", 1)[0])

    def item(self) -> Vector:
        flags = self.integer()
        kind = flags & 0xFF
        if kind in EMPTY:
            return Vector()
        if kind == REFERENCE:
            return self.symbols[(flags >> 8 or self.integer()) - 1]
        if kind == SYMBOL:
            self.symbols.append(self.item())
            return self.symbols[-1]
        if kind == CHARACTERS:
            return Vector([self.stream.read(max(self.integer(), 0)).decode(errors="replace")])
        if kind in (PAIRS, CALL):
            if flags & HAS_ATTRIBUTES:
                self.item()
            tag = self.item().values[0] if flags & HAS_TAG else None
            first, rest = self.item(), self.item()
            return Vector([first, *rest.values], {tag: first, **rest.attributes})
        if kind == COMPACT:
            return self.compact()
        if kind in (LOGICAL, INTEGER, REAL):
            values = self.numbers("d" if kind == REAL else "i", self.integer())
        elif kind in (STRINGS, LIST):
            items = [self.item() for _ in range(self.integer())]
            values = items if kind == LIST else [item.values[0] for item in items]
        else:
            raise ValueError(f"an R object of type {kind}")
        return Vector(values, self.item().attributes if flags & HAS_ATTRIBUTES else {})

    def compact(self) -> Vector:
        """A vector that R stores as a recipe (ALTREP): a range, numbers to be turned into text, or a wrapper."""
        name, state, attributes = self.item().values[0].values[0], self.item(), self.item().attributes
        if name.startswith("compact_"):
            length, start, step = state.values
            return Vector([start + step * place for place in range(min(int(length), 1 << 16))], attributes)
        values = state.values[0].values
        return Vector([f"{value:.15g}" for value in values] if name == "deferred_string" else values, attributes)
