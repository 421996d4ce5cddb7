"""This module finds the rest of a model of which git shows one file, such as a shard or external data.

Git tells a diff driver the file's two contents, and not the commits. The history says which commits have them.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple

from modelgate.core.errors import ModelgateError, ReadError
from modelgate.core.read_options import ReadOptions
from modelgate.core.results.base import Result
from modelgate.formats import artifacts, loading
from modelgate.sources import git
from modelgate.sources.revision import GitTree
from modelgate.sources.stack import Stack
from modelgate.tools import diff
from modelgate.tools.inspect import inspection


class Blob(NamedTuple):
    """One side of a changed file, as git describes it."""

    path: str
    # Where git has put the content.
    place: str
    # All zeros for a file in the work tree.
    id: str
    mode: str


class Version(NamedTuple):
    # None for the work tree.
    commit: str | None
    path: str


class Whole(NamedTuple):
    """The model that a file belongs to, with the versions to show: none if another of its files tells the change."""

    path: str
    versions: Sequence[Version]


class _Transition(NamedTuple):
    commit: str
    old: str
    new: str


def find(old: Blob | None, new: Blob | None) -> Whole | None:
    """Returns the model of several files that a file belongs to, or None if it belongs to none."""
    blob = new or old
    assert blob is not None
    before, after = _commits(old, new)
    try:
        with ExitStack() as trees:
            old_tree, new_tree = _tree(before or after, trees), _tree(after, trees)
            model = artifacts.models_of(new_tree if new else old_tree, blob.path)[0]
            files = {*model.members, *(model.data_files if model.names_data else ())}
            if not (blob.path in files and files - {blob.path}):
                return None
            former = artifacts.models_of(old_tree, old.path)[0].path if old else model.path
            sides = (Version(before, former), old_tree), (Version(after, model.path), new_tree)
            versions = [version for version, tree in sides if tree.kind(version.path)]
    except ModelgateError:
        return None
    is_told_here = before and _speaks_for_model(blob.path, files, before, after)
    return Whole(model.path, versions if is_told_here else [])


def explain(whole: Whole, heading: str) -> Iterator[str | Result]:
    line = f"{heading}; part of the model {whole.path}"
    try:
        with ExitStack() as trees:
            sides = [
                (f"{commit[:12]}:" if commit else "", loading.load(_tree(commit, trees), path, ReadOptions()))
                for commit, path in whole.versions
            ]
            # A model that is added or deleted as a whole has one version.
            results = [diff.compare(*sides)] if sides[1:] else [inspection.inspect(side) for _, side in sides]
    except ReadError as error:
        yield f"{line}, which cannot be read: {error.cause}"
    else:
        yield from (line, *results)


def _tree(commit: str | None, trees: ExitStack) -> Stack:
    if commit is None:
        return Stack()
    return Stack(trees.enter_context(closing(GitTree(git.commit_id(commit) or commit, git.root() or "."))))


def _commits(old: Blob | None, new: Blob | None) -> tuple[str | None, str | None]:
    """Returns a commit that has the old content, or None; and one that has the new, or None for the work tree."""
    head, is_on_disk = git.commit_id("HEAD"), bool(new and not new.id.strip("0"))
    in_head = git.ask_text("rev-parse", "--verify", "--quiet", f"HEAD:{old.path}") if old else None
    if is_on_disk and in_head == (old and old.id):
        return head, None
    transitions = list(_transitions([blob.path for blob in (old, new) if blob]))
    old_id, new_id = (blob.id if blob else "" for blob in (old, new))
    if exact := next((step for step in transitions if (step.old, step.new) == (old_id, new_id)), None):
        return git.commit_id(f"{exact.commit}^"), exact.commit
    after = next((step.commit for step in transitions if step.new == new_id), None)
    if old is None:
        return git.commit_id(f"{after}^") if after else head, after
    if in_head == old_id:
        return head, after if new else None
    replaced = next((step.commit for step in transitions if step.old == old_id), None)
    added = next((step.commit for step in transitions if step.new == old_id), None)
    return git.commit_id(f"{replaced}^") if replaced else added, after


def _transitions(paths: list[str]) -> Iterator[_Transition]:
    """Yields each change to these paths on any branch, newest first. The id of an absent file is empty."""
    options = ("--all", "--root", "--raw", "--no-abbrev", "--no-renames", "--no-color", "--no-show-signature")
    listing = git.ask_text("log", *options, "--format=%H", "--", *(f":(top,literal){path}" for path in paths))
    commit = ""
    for row in (listing or "").split("\n"):
        if row.startswith(":"):
            old, new = (blob if blob.strip("0") else "" for blob in row.split()[2:4])
            yield _Transition(commit, old, new)
        else:
            commit = row or commit


def _speaks_for_model(path: str, files: set[str], before: str, after: str | None) -> bool:
    """True for the first of a model's changed files that git shows with this driver, so it is explained once."""
    if os.environ.get("GIT_DIFF_PATH_TOTAL") == "1":
        return True
    commits = ("diff-tree", "-r", before, after) if after else ("diff-index", before)
    where = (f":(top,literal){file}" for file in files)
    changed = git.ask_paths(commits[0], "--name-only", *commits[1:], "--", *where) or []
    fields = git.ask_paths("check-attr", "diff", "--", path, *changed) or []
    drivers = dict(zip(fields[::3], fields[2::3], strict=True))
    return path == min((file for file, driver in drivers.items() if driver == drivers[path]), default=path)
