"""Helpers for paths, which use `/` and are absolute, relative to the current folder, or URLs."""

import os
import posixpath
import sys
from collections.abc import Iterator
from contextlib import suppress

from modelgate.core.errors import ModelgateError
from modelgate.sources import session, urls
from modelgate.sources.urls import is_url

_IGNORES_CASE = sys.platform in ("win32", "darwin")


def given(path: str | os.PathLike[str]) -> str:
    """Returns the path for what a user typed, which may be a URL with secrets."""
    text = os.fspath(path)
    if url := urls.typed_url(text):
        return session.current().admit(url)
    # As a path it would lose a slash, and no longer be known for a URL when it is printed.
    if (shown := urls.without_secrets(text)) != text and not os.path.lexists(text):
        raise ModelgateError(f"{shown}: modelgate reads only URLs that start with {', '.join(urls.SCHEMES)}.")
    return spelled(text)


def spelled(path: str) -> str:
    """Normalizes a path that a person wrote. Where the disk takes any letter case, it gets the disk's own."""
    path = normalize(path)
    if is_url(path) or not _IGNORES_CASE:
        return path
    drive, rest = os.path.splitdrive(path)
    found, known = drive.upper() + "/" * rest.startswith("/"), session.current().shared(_Spellings)
    for name in filter(None, rest.split("/")):
        found = posixpath.join(found, known.of(found or ".", name))
    return found


class _Spellings:
    def __init__(self, _: session.Session) -> None:
        self._folders: dict[str, dict[str, str]] = {}

    def of(self, folder: str, name: str) -> str:
        if not os.path.lexists(posixpath.join(folder, name)):
            return name
        if folder not in self._folders:
            with suppress(OSError):
                names = os.listdir(folder)
                self._folders[folder] = {name.lower(): name for name in names} | {name: name for name in names}
        own = self._folders.get(folder, {})
        return own.get(name) or own.get(name.lower(), name)


def absolute(path: str) -> str:
    return urls.tidy(path) if is_url(path) else os.path.abspath(path)


def identity(path: str) -> str:
    """Returns a key that is the same for every spelling of a path."""
    return absolute(path).lower() if _IGNORES_CASE and not is_url(path) else absolute(path)


def seen_from(path: str, folder: str) -> str:
    """Returns a path relative to a folder, or the path itself if that is impossible, as on another drive."""
    if is_url(path) or is_url(folder):
        return relative(path, folder) or path
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/")
    except ValueError:
        return path


def normalize(path: str | os.PathLike[str]) -> str:
    """Returns a path's one standard spelling: relative, if it lies under the current folder or in its repository."""
    if is_url(os.fspath(path)):
        return urls.tidy(os.fspath(path))
    if (inside := relative(os.fspath(path), ".")) is not None:
        return inside
    nearby = _in_project(os.path.abspath(path))
    return (os.path.relpath(nearby) if nearby else os.path.normpath(path)).replace(os.sep, "/")


def checkout() -> str | None:
    """Returns the top of the git work tree that holds the current folder, without running git."""
    return next((folder for folder in ancestors(".") if os.path.exists(join(folder, ".git"))), None)


def _in_project(path: str) -> str | None:
    """Returns an absolute path spelt from the project's real folder, or None if it lies outside the project.

    The way to the project may be through a link, as in a shell's `$PWD`, but links inside it are left alone.
    """
    home = checkout() or "."
    if relative(path, home) is not None:
        return path
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    if relative(os.path.realpath(folder), home) is None:
        return None
    entrance = next(way for way in reversed([*ancestors(folder)]) if relative(os.path.realpath(way), home))
    return os.path.join(os.path.realpath(entrance), os.path.relpath(path, entrance))


def join(folder: str, *names: str) -> str:
    if is_url(folder):
        return urls.tidy(posixpath.join(folder, *names))
    return os.path.normpath(os.path.join(folder, *names)).replace(os.sep, "/")


def parent(path: str) -> str:
    return join(path, "..")


def suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def ancestors(folder: str) -> Iterator[str]:
    """Yields the folder and each one above it, nearest first."""
    while True:
        yield folder
        above = parent(folder)
        if absolute(above) == absolute(folder):
            return
        folder = above


def relative(path: str, folder: str) -> str | None:
    """Returns `path` relative to `folder`, or None if it lies outside."""
    path, folder = absolute(path), absolute(folder)
    if path == folder or (_IGNORES_CASE and not is_url(path) and path.lower() == folder.lower()):
        return "."
    if is_url(path) or is_url(folder):
        return path[len(folder) + 1 :] if path.startswith(f"{folder}/") else None
    start = os.path.join(folder, "")
    inside = path.startswith(start) or (_IGNORES_CASE and path[: len(start)].lower() == start.lower())
    return path[len(start) :].replace(os.sep, "/") if inside else None
