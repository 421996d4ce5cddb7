"""Running git. Many runs never do, so `subprocess` is imported when needed."""

import os
import re
from collections.abc import Mapping
from typing import IO, NamedTuple

# Set during a commit, and only right for the repository and the folder that the hook was started in.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_PREFIX")


LINK, SUBMODULE = "120000", "160000"


class Listed(NamedTuple):
    # None for a file that is not tracked.
    mode: str | None
    is_sparse: bool


class Listing(NamedTuple):
    entries: Mapping[str, Listed]
    # Folders that git could not open.
    unreadable: list[str]


def ask(*arguments: str, folder: str = ".") -> bytes | None:
    """Returns git's output, or None if it fails or is not installed."""
    import subprocess

    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=environment(folder), capture_output=True, stdin=subprocess.DEVNULL
        )
    except OSError:
        return None
    return done.stdout if done.returncode == 0 else None


def attempt(*arguments: str, folder: str = ".", given: bytes = b"", into: IO[bytes] | None = None) -> str | None:
    """Runs git for its effect, without a prompt. Returns its complaint, or None if it succeeds."""
    import subprocess

    variables = {**environment(folder), "GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "0"}
    output = into or subprocess.DEVNULL
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=variables, input=given, stdout=output, stderr=subprocess.PIPE
        )
    except OSError as error:
        return f"git cannot be run: {error.strerror}"
    if done.returncode == 0:
        return None
    lines = done.stderr.decode(errors="replace").strip().splitlines() or ["git gave no reason"]
    line = next((line for line in lines if line.lower().startswith(("fatal", "error"))), lines[0])
    # A remote's URL can hold a token.
    return re.sub(r"(?<=://)[^/@\s]*@", "", line).strip().rstrip(".")


def ask_text(*arguments: str, folder: str = ".") -> str | None:
    output = ask(*arguments, folder=folder)
    return None if output is None else os.fsdecode(output).removesuffix("\n")


def root(folder: str = ".") -> str | None:
    """The absolute path of the work tree that holds a folder."""
    way_up = ask_text("rev-parse", "--show-cdup", folder=folder)
    return None if way_up is None else os.path.realpath(os.path.join(folder, way_up))


def ownership_problem(folder: str = ".") -> str | None:
    """Returns the cause and the remedy if git refuses the repository for belonging to another user."""
    import shlex
    import subprocess

    try:
        variables = {**environment(folder), "LC_ALL": "C"}
        done = subprocess.run(
            ["git", "rev-parse", "--git-dir"], cwd=folder, env=variables, capture_output=True, stdin=subprocess.DEVNULL
        )
    except OSError:
        return None
    # The second is the wording of older versions.
    found = re.search(r"(?:dubious ownership in repository at |unsafe repository \()'(.*)'", os.fsdecode(done.stderr))
    if not found:
        return None
    return (
        f"git refuses the repository at {found[1]}, which belongs to another user, as is usual in a container. "
        f"If you trust it, run `git config --global --add safe.directory {shlex.quote(found[1])}`."
    )


def commit_id(revision: str, folder: str = ".") -> str | None:
    return ask_text("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}", folder=folder)


def ask_paths(command: str, *arguments: str, folder: str = ".") -> list[str] | None:
    output = ask(command, "-z", *arguments, folder=folder)
    return None if output is None else [os.fsdecode(name) for name in output.split(b"\0") if name]


def listing(folder: str, *, untracked: bool = True) -> Listing | None:
    """Returns what git does not ignore under a folder, by its path from there. None outside a repository."""
    import subprocess

    command = ["git", "ls-files", "-z", "-t", "--stage", *(("--others", "--exclude-standard") if untracked else ())]
    try:
        variables = {**environment(folder), "LC_ALL": "C"}
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, stdin=subprocess.DEVNULL)
    except OSError:
        return None
    if done.returncode:
        return None
    entries = {}
    for row in os.fsdecode(done.stdout).split("\0")[:-1]:
        name, mode = (row[2:], None) if row[0] == "?" else (row.partition("\t")[2], row[2:8])
        entries[name] = Listed(mode, row[0] == "S")
    refused = re.findall(r"could not open directory '(.*)/'", os.fsdecode(done.stderr))
    prefix = (refused and ask_text("rev-parse", "--show-prefix", folder=folder)) or ""
    return Listing(entries, [name.removeprefix(prefix) for name in refused if name.startswith(prefix)])


def environment(folder: str) -> Mapping[str, str]:
    if folder == ".":
        return os.environ
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
