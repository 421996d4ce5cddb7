"""Listing the files under a folder."""

from __future__ import annotations

import os
from collections.abc import Iterator

from modelgate.files import git
from modelgate.files.tree import join

_NEVER_SEARCHED = frozenset({".git", ".hg", "node_modules", "__pycache__", "site-packages"})


def all_files(folder: str, depth: int | None = None) -> Iterator[str]:
    """Links to folders are not followed, and other people's packages are not searched."""
    for current, folders, names in os.walk(folder):
        deep_enough = depth is not None and current[len(folder) :].count(os.sep) + 1 >= depth
        folders[:] = [] if deep_enough else sorted(set(folders) - _NEVER_SEARCHED)
        yield from (join(current.replace(os.sep, "/"), name) for name in sorted(names))


def unignored_files(folder: str) -> Iterator[str]:
    """What git does not ignore. A folder that it ignores whole was asked for by name, so all of it counts."""
    tracked_or_new = git.ask_paths("ls-files", "--cached", "--others", "--exclude-standard", folder=folder)
    if tracked_or_new is None or (folder != "." and git.ask("check-ignore", "-q", ".", folder=folder) is not None):
        yield from all_files(folder)
        return
    for name in dict.fromkeys(tracked_or_new):
        path = join(folder, name)
        if _NEVER_SEARCHED.intersection(name.split("/")):
            continue
        # Git lists a nested repository as one entry.
        if path != folder and os.path.exists(os.path.join(path, ".git")) and not os.path.islink(path):
            yield from unignored_files(path)
        else:
            yield path
