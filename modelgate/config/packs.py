"""The packs that have a name: those that ship with modelgate, and those of installed packages."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

import modelgate_rules

from modelgate.core import package
from modelgate.core.errors import ConfigError, Location
from modelgate.core.options.amounts import nearest

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

DEFAULT = "recommended"
_FOLDER = os.path.dirname(modelgate_rules.__file__)
_ENTRY_POINTS = "modelgate.packs"


@cache
def names() -> list[str]:
    """Returns the names of the packs that ship with modelgate."""
    return package.stems(_FOLDER, ".yaml")


def is_shipped(file: str) -> bool:
    """Says whether a location's file is a pack that ships with modelgate."""
    return file[:1] == "<" and file[1:-1] in names()


def all_names() -> list[str]:
    return sorted({*names(), *_installed()})


def exists(name: str) -> bool:
    return name in names() or name in _installed()


def hint(name: str) -> str:
    return nearest(name, all_names()) or f" The packs are: {', '.join(all_names())}."


def content(name: str) -> bytes:
    if name in names():
        return package.content(os.path.join(_FOLDER, f"{name}.yaml"))
    from importlib.resources import files
    from pathlib import Path

    point = _installed()[name]
    try:
        found = point.load()
        return (files(found) / f"{name}.yaml" if isinstance(found, ModuleType) else Path(found)).read_bytes()
    except (Exception, SystemExit) as error:
        cause = f"the plugin {point.value} cannot give it ({type(error).__name__}: {error})"
        raise ConfigError(Location(f"<{name}>", 0), f"{cause}. Mend it, or install it again.") from error


def content_of(file: str) -> bytes | None:
    """Returns the YAML of the pack that a file name `<name>` stands for, or None for any other file."""
    return content(file[1:-1]) if file[:1] + file[-1:] == "<>" and exists(file[1:-1]) else None


def summary(name: str) -> str:
    """Returns what a pack is for, from the comment on its first line."""
    first = content(name).decode("utf-8-sig", "replace").partition("\n")[0]
    return first.lstrip("# ").strip() if first.startswith("#") else ""


def _installed() -> Mapping[str, EntryPoint]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=_ENTRY_POINTS)}
