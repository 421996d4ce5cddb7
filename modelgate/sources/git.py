"""This module runs git. Many runs never do, so `subprocess` is imported when needed."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import IO, NamedTuple

# Set during a commit, and only right for the repository and the folder that the hook was started in.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_PREFIX")


LINK, SUBMODULE = "120000", "160000"


class ListedFile(NamedTuple):
    # None for a file that is not tracked.
    mode: str | None
    is_sparse: bool


class Listing(NamedTuple):
    entries: Mapping[str, ListedFile]
    # Folders that git could not open.
    unreadable: list[str]


class Command:
    """One call of git. It starts at once and works while the caller does; `close` it if its answer is not read."""

    def __init__(self, *arguments: str, folder: str = ".", given: bytes = b"", into: IO[bytes] | None = None) -> None:
        from subprocess import DEVNULL, PIPE, Popen

        self._given, self._failure = given, ""
        # Its messages are parsed, and it must never wait for a password.
        variables = {**environment(folder), "LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "0"}
        try:
            self._process: Popen[bytes] | None = Popen(
                ["git", *arguments],
                cwd=folder,
                env=variables,
                stdin=PIPE if given else DEVNULL,
                stdout=into or PIPE,
                stderr=PIPE,
            )
        except OSError as error:
            self._process, self._failure = None, f"git cannot be run: {error.strerror}"

    @cached_property
    def _outcome(self) -> tuple[bytes | None, str]:
        if self._process is None:
            return None, self._failure
        output, errors = self._process.communicate(self._given or None)
        return None if self._process.returncode else output or b"", os.fsdecode(errors)

    @property
    def answer(self) -> bytes | None:
        """Returns git's output, or None if it fails or is not installed."""
        return self._outcome[0]

    @property
    def errors(self) -> str:
        """Returns all that git wrote to stderr."""
        return self._outcome[1]

    @property
    def complaint(self) -> str | None:
        """Returns the line in which git says why it failed, or None if it succeeded."""
        if self.answer is not None:
            return None
        lines = self.errors.strip().splitlines() or ["git gave no reason"]
        line = next((line for line in lines if line.lower().startswith(("fatal", "error"))), lines[0])
        # A remote's URL can hold a token.
        return re.sub(r"(?<=://)[^/@\s]*@", "", line).strip().rstrip(".")

    @property
    def text(self) -> str | None:
        return None if self.answer is None else os.fsdecode(self.answer).removesuffix("\n")

    @cached_property
    def paths(self) -> list[str] | None:
        """Returns the paths that a command with `-z` printed, or None if it failed."""
        return None if self.answer is None else [name for name in os.fsdecode(self.answer).split("\0") if name]

    def close(self) -> None:
        if self._process and self._process.returncode is None:
            self._process.kill()
            self._process.communicate()


def ask(*arguments: str, folder: str = ".") -> bytes | None:
    return Command(*arguments, folder=folder).answer


def attempt(*arguments: str, folder: str = ".", given: bytes = b"", into: IO[bytes] | None = None) -> str | None:
    """Runs git for its effect. Returns its complaint, or None if it succeeds."""
    return Command(*arguments, folder=folder, given=given, into=into).complaint


def ask_text(*arguments: str, folder: str = ".") -> str | None:
    return Command(*arguments, folder=folder).text


def root(folder: str = ".") -> str | None:
    """Returns the absolute path of the work tree that holds a folder, or None outside a repository."""
    way_up = ask_text("rev-parse", "--show-cdup", folder=folder)
    return None if way_up is None else os.path.realpath(os.path.join(folder, way_up))


def ownership_problem(folder: str = ".") -> str | None:
    """Returns the cause and the remedy if git refuses the repository for belonging to another user."""
    import shlex

    errors = Command("rev-parse", "--git-dir", folder=folder).errors
    # The second is the wording of older versions.
    found = re.search(r"(?:dubious ownership in repository at |unsafe repository \()'(.*)'", errors)
    if not found:
        return None
    return (
        f"git refuses the repository at {found[1]}, which belongs to another user, as is usual in a container. "
        f"If you trust it, run `git config --global --add safe.directory {shlex.quote(found[1])}`."
    )


def commit_id(revision: str, folder: str = ".") -> str | None:
    return which_commit(revision, folder).text


def which_commit(revision: str, folder: str = ".") -> Command:
    return Command("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}", folder=folder)


def ask_paths(command: str, *arguments: str, folder: str = ".") -> list[str] | None:
    return Command(command, "-z", *arguments, folder=folder).paths


class Index(Command):
    """The tracked files under the current folder. There may be a million, so they are searched in bulk, not parsed."""

    def __init__(self) -> None:
        super().__init__("ls-files", "-z", "--stage")
        self._found: dict[str, list[tuple[str, str]]] = {}

    def links(self) -> list[str]:
        return [path for mode, path in self._rows(f"{LINK} ") if mode == LINK]

    def containing(self, text: str) -> list[str]:
        return [path for _, path in self._rows(text) if text in path]

    def _rows(self, text: str) -> list[tuple[str, str]]:
        if text not in self._found:
            self._found[text] = [(row[:6], row.partition("\t")[2]) for row in self._search(os.fsencode(text))]
        return self._found[text]

    def _search(self, part: bytes) -> Iterator[str]:
        rows, end = self.answer or b"", -1
        while 0 <= (at := rows.find(part, end + 1)) < len(rows):
            start, end = rows.rfind(b"\0", 0, at) + 1, rows.index(b"\0", at)
            yield os.fsdecode(rows[start:end])


def listing(folder: str) -> Listing | None:
    """Returns what git does not ignore under a folder, by its path from there. None outside a repository."""
    done = Command("ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard", folder=folder)
    if done.paths is None:
        return None
    entries = {}
    for row in done.paths:
        name, mode = (row[2:], None) if row[0] == "?" else (row.partition("\t")[2], row[2:8])
        entries[name] = ListedFile(mode, row[0] == "S")
    refused = re.findall(r"could not open directory '(.*)/'", done.errors)
    prefix = (refused and ask_text("rev-parse", "--show-prefix", folder=folder)) or ""
    return Listing(entries, [name.removeprefix(prefix) for name in refused if name.startswith(prefix)])


def environment(folder: str) -> Mapping[str, str]:
    if folder == ".":
        return os.environ
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}


def is_ignored(path: str) -> bool:
    """Says whether git ignores a path. It ignores none that is tracked, or that lies outside a repository."""
    return ask("check-ignore", "--quiet", "--", f"./{path}" if path[0] == ":" else path) is not None


def tracked_among(paths: Collection[str]) -> set[str]:
    """Returns those of the paths that are in the index. Git is asked once, for the folder that holds them all."""
    inside = [os.path.abspath(path) for path in paths]
    folder = os.path.commonpath([os.path.dirname(path) for path in inside])
    top = root()
    if top is None:
        return set()
    folder = folder if os.path.commonpath([folder, top]) == os.path.normpath(top) else top
    listed = {os.path.normpath(os.path.join(folder, path)) for path in ask_paths("ls-files", folder=folder) or ()}
    return {path for path, whole in zip(paths, inside, strict=True) if whole in listed}
