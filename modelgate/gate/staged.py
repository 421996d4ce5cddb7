"""What a commit changes, and which of that may concern a model. Most commits stop here, so it imports little."""

import contextlib

from modelgate.config.finder import Configs
from modelgate.formats import artifacts
from modelgate.sources import containers, git
from modelgate.sources.dvc.pointer import is_pointer_name
from modelgate.sources.paths import suffix
from modelgate.sources.stack import Stack

PACK_SUFFIXES = (".yaml", ".yml", ".json")


def not_passed(fields: list[str] | None) -> tuple[list[str] | None, list[str]]:
    """Takes git's raw list of the staged changes, which before the first commit is None.

    Returns the deleted files, and the others that pre-commit may not pass.
    """
    if fields is None:
        return None, []
    staged = {path: facts.split() for facts, path in zip(fields[::2], fields[1::2], strict=True)}
    # Of a merge it passes only the files that had conflicts.
    is_merge = bool(staged) and git.commit_id("MERGE_HEAD") is not None
    withheld = [path for path, facts in staged.items() if is_merge or facts[1] in (git.LINK, git.SUBMODULE)]
    return [path for path, facts in staged.items() if facts[4] == "D"], withheld


def dvc_outputs(pointers: list[str], since: str | None) -> tuple[list[str], list[str]]:
    """Returns the files and folders that these pointers stand for, and those that they no longer do."""
    from modelgate.sources.revision import GitTree

    now, commit = Stack().tracked, since and git.commit_id(since)
    outputs = [out.path for pointer in pointers for out in now.recorded_in(pointer)]
    if not commit:
        return outputs, []
    with contextlib.closing(GitTree(commit, git.root() or ".")) as tree:
        before = Stack(tree).tracked
        return outputs, [
            out.path for each in pointers for out in before.recorded_in(each) if not now.out_around(out.path)
        ]


def may_matter(configs: Configs, path: str) -> bool:
    """Source code only matters where a model's folder holds it, or an entry names it, as `model.ts` for TorchScript."""
    if may_be_named(path) or configs.may_name(path):
        return True
    # Only the base can say whether a deleted source file had a model.
    is_deleted = suffix(path) in containers.SUFFIXES and configs.tree.kind(path) is None
    return is_deleted or bool(artifacts.found_in(configs.tree, path, named=True))


def may_be_named(path: str) -> bool:
    return suffix(path) in PACK_SUFFIXES or is_pointer_name(path) or not artifacts.is_source_file(path)
