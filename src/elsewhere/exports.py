"""A package's public names, each imported on first use. That lets the command line start without NumPy."""

from collections.abc import Mapping
from importlib import import_module


def load(package: str, homes: Mapping[str, str], name: str) -> object:
    """For a package's `__getattr__`. `homes` gives each name's module, within `elsewhere`."""
    if name not in homes:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return getattr(import_module(f"elsewhere.{homes[name]}"), name)
