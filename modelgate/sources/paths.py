"""Paths use `/`, and are absolute or relative to the current folder."""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path


def normalize(path: str | os.PathLike[str]) -> str:
    """One spelling for each path: relative, if it lies under the current folder or in that folder's repository."""
    if (inside := relative(os.fspath(path), ".")) is not None:
        return inside
    nearby = _in_project(Path(os.path.abspath(path)))
    return (os.path.relpath(nearby) if nearby else os.path.normpath(path)).replace(os.sep, "/")


def checkout() -> str | None:
    """The top of the git work tree that holds the current folder, without running git."""
    return next((folder for folder in ancestors(".") if os.path.exists(join(folder, ".git"))), None)


def _in_project(path: Path) -> Path | None:
    """The way there may be through a link, as in a shell's `$PWD`. Links inside the project are left alone."""
    home = checkout() or "."
    if relative(str(path), home) is not None:
        return path
    folder = path if os.path.isdir(path) else path.parent
    if relative(os.path.realpath(folder), home) is None:
        return None
    entrance = next(way for way in (*reversed(folder.parents), folder) if relative(os.path.realpath(way), home))
    return os.path.realpath(entrance) / path.relative_to(entrance)


def join(folder: str, *names: str) -> str:
    return posixpath.normpath(posixpath.join(folder, *names))


def parent(path: str) -> str:
    return join(path, "..")


def suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def ancestors(folder: str) -> Iterator[str]:
    """The folder and each one above it, nearest first."""
    while True:
        yield folder
        above = parent(folder)
        if os.path.abspath(above) == os.path.abspath(folder):
            return
        folder = above


def relative(path: str, folder: str) -> str | None:
    """`path` as seen from `folder`, or None if it lies outside."""
    path, folder = os.path.abspath(path), os.path.abspath(folder)
    if path == folder:
        return "."
    start = os.path.join(folder, "")
    inside = os.path.normcase(path).startswith(os.path.normcase(start))
    return path[len(start) :].replace(os.sep, "/") if inside else None
