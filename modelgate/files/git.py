"""Running git."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping

# Set during a commit, and only right for the repository and the folder that the hook was started in.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_PREFIX")


def ask(*arguments: str, folder: str = ".") -> bytes | None:
    """Git's output, or None if it fails or is not installed."""
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=environment(folder), capture_output=True, stdin=subprocess.DEVNULL
        )
    except OSError:
        return None
    return done.stdout if done.returncode == 0 else None


def ask_paths(command: str, *arguments: str, folder: str = ".") -> list[str] | None:
    output = ask(command, "-z", *arguments, folder=folder)
    return None if output is None else [os.fsdecode(name) for name in output.split(b"\0") if name]


def environment(folder: str) -> Mapping[str, str]:
    if folder == ".":
        return os.environ
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
