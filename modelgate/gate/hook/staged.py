"""This module lists what a commit changes that may affect a model. Most commits stop here, so it imports little."""

import contextlib
from collections.abc import Iterator

from modelgate.config.finder import Configs
from modelgate.core.errors import ReadError
from modelgate.formats import artifacts
from modelgate.sources import containers, git
from modelgate.sources.content import is_pointer_name
from modelgate.sources.paths import suffix
from modelgate.sources.stack import Stack
from modelgate.sources.tree import Tree

PACK_SUFFIXES = (".yaml", ".yml", ".json")


def not_passed(fields: list[str] | None) -> tuple[list[str] | None, list[str]]:
    """Returns the deleted files, and the other staged files that pre-commit may not pass to the hook.

    `fields` is git's raw list of the staged changes, or None before the first commit.
    """
    if fields is None:
        return None, []
    staged = {path: facts.split() for facts, path in zip(fields[::2], fields[1::2], strict=True)}
    # For a merge, pre-commit passes only the files that had conflicts.
    is_merge = bool(staged) and git.commit_id("MERGE_HEAD") is not None
    withheld = [path for path, facts in staged.items() if is_merge or facts[1] in (git.LINK, git.SUBMODULE)]
    return [path for path, facts in staged.items() if facts[4] == "D"], withheld


def overwritten(fields: list[str] | None, tree: Tree) -> list[str]:
    """Returns the staged JSON and text files that were models, and are something else now. They count as deleted."""
    staged = {path: facts.split() for facts, path in zip(fields[::2], fields[1::2], strict=True)} if fields else {}
    blobs = {
        path: facts[2] for path, facts in staged.items() if facts[4] == "M" and artifacts.may_be_replaced(tree, path)
    }
    if not blobs:
        return []
    from modelgate.sources import blob_heads

    heads = blob_heads.read(list(blobs.values()), artifacts.HEAD_BYTES)
    were_models = (path for path, head in zip(blobs, heads, strict=True) if artifacts.starts_as_a_model(head))
    return [path for path in were_models if artifacts.at(tree, path).is_replaced]


def outputs_of(pointers: list[str], since: str | None) -> tuple[list[str], list[str]]:
    """Returns the files and folders that these pointer files stand for, and those that they no longer stand for."""
    from modelgate.sources.revision import GitTree

    def outputs(tree: Stack) -> Iterator[str]:
        for pointer in pointers:
            # A damaged pointer is reported when the models are selected.
            with contextlib.suppress(ReadError):
                yield from tree.outputs_of(pointer)

    now = Stack()
    if not (commit := since and git.commit_id(since)):
        return list(outputs(now)), []
    with contextlib.closing(GitTree(commit, git.root() or ".")) as before:
        return list(outputs(now)), [path for path in outputs(Stack(before)) if not now.recorded_id(path)]


def may_matter(configs: Configs, path: str) -> bool:
    """True if a changed file could affect a model.

    Source code can only where a model's folder holds it, or where an entry names it, as `model.ts` for TorchScript.
    """
    if may_be_named(path) or artifacts.described_by(configs.tree, path) or configs.may_name(path):
        return True
    # Only the base can say whether a deleted source file had a model.
    is_deleted = suffix(path) in containers.SUFFIXES and configs.tree.kind(path) is None
    return is_deleted or bool(artifacts.found_in(configs.tree, path, named=True))


def may_be_named(path: str) -> bool:
    return suffix(path) in PACK_SUFFIXES or is_pointer_name(path) or not artifacts.is_source_file(path)
