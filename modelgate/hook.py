"""The gate for a commit: which models it touches, and what they are compared with."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence

from modelgate.config.config import Config
from modelgate.config.finder import NAMES, Configs
from modelgate.core.errors import ReadError
from modelgate.core.results.check import CheckResult
from modelgate.formats import artifacts
from modelgate.formats.registry import has_model_name
from modelgate.gate import Gate
from modelgate.request import Request
from modelgate.selection import Selection
from modelgate.sources import git
from modelgate.sources.paths import normalize, parent, suffix
from modelgate.sources.stack import Stack

_PACK_SUFFIXES = (".yaml", ".yml", ".json")


def check(files: Sequence[str], request: Request) -> CheckResult:
    """The base is HEAD, or the start of the range that pre-commit was given."""
    start = os.environ.get("PRE_COMMIT_FROM_REF") if os.environ.get("PRE_COMMIT_TO_REF") else None
    base = (start and git.ask_text("merge-base", "--end-of-options", start, "HEAD")) or "HEAD"
    # pre-commit never passes deleted files. Git gives no answer before the first commit.
    deleted = git.ask_paths("diff-index", "--cached", "--name-only", "--diff-filter=D", "--relative", base, "--")
    selection = _select(files, deleted or [], request.config)
    lost = [path for path in deleted or () if has_model_name(path) or not artifacts.is_source_file(path)]
    worth_it = deleted is not None and (selection.models or selection.folders or lost)
    return Gate(selection, request._replace(in_hook=True), git.commit_id(base) if worth_it else None, lost).run()


def _select(files: Sequence[str], deleted: list[str], config: str | None) -> Selection:
    tree = Stack()
    selection = Selection(tree, Configs(tree, config), generated_may_be_absent=True)
    touched = list(dict.fromkeys([*map(normalize, files), *deleted]))
    for folder in _reconfigured_folders(selection, touched):
        selection.add_folder(folder)
    for path in touched:
        with selection.guard(path):
            _add_file(selection, path)
    for owner in artifacts.data_owners(tree, touched):
        selection.add_found(owner.path)
    for main in list(selection.models):
        with selection.guard(main):
            selection.verify(selection.configs.for_path(main))
    _refuse_untracked_parts(selection, deleted)
    return selection


def _reconfigured_folders(selection: Selection, touched: list[str]) -> list[str]:
    configs = selection.configs
    if configs.override:
        may_be_pack = any(suffix(path) in _PACK_SUFFIXES or not artifacts.is_source_file(path) for path in touched)
        return (
            ["."]
            if (may_be_pack or configs.override in touched)
            and not configs.load(configs.override).files.isdisjoint(touched)
            else []
        )
    folders = [parent(path) for path in touched if posixpath.basename(path) in NAMES]
    maybe_packs = {path for path in touched if suffix(path) in _PACK_SUFFIXES}
    # A pack can be extended from anywhere in the repository, so each config is asked.
    everywhere = (f":(glob)**/{name}" for name in NAMES)
    for path in git.ask_paths("ls-files", "--", *everywhere) or [] if maybe_packs else []:
        if selection.tree.is_file(path) and _extends_any(selection, path, maybe_packs):
            folders.append(parent(path))
    kept = [folder for folder in dict.fromkeys(folders) if selection.tree.kind(folder) == "folder"]
    return [folder for folder in kept if not selection.is_excluded(folder)]


def _extends_any(selection: Selection, config_path: str, paths: set[str]) -> bool:
    if selection.is_excluded(parent(config_path)):
        return False
    with selection.guard(config_path):
        return not selection.configs.load(config_path).files.isdisjoint(paths)
    return False


def _add_file(selection: Selection, path: str) -> None:
    tree = selection.tree
    found = artifacts.locate(tree, path)
    main = found.path if found.is_candidate else None
    if main is None and artifacts.is_source_file(path):
        return
    if selection.is_excluded(main or path):
        return
    config = selection.configs.for_path(main or path)
    # A pack can have any name.
    if path in config.files and config.folder not in selection.folders and not selection.configs.override:
        selection.add_folder(config.folder)
    entries = config.entries_for(main or path)
    if main:
        selection.add_found(main)
    # An entry can name a model of any suffix, and must still match something once its model is deleted.
    if entries:
        selection.verify(config)
        for entry in entries:
            selection.add_matches(entry, only=main or path)
    _add_dependents(selection, config, path)


def _add_dependents(selection: Selection, config: Config, path: str) -> None:
    """The models whose entry names this file as their checkpoint or samples."""
    for entry in config.entries:
        checkpoint = entry.options.get("checkpoint")
        is_checkpoint = checkpoint and posixpath.splitext(path)[0] in (checkpoint, posixpath.splitext(checkpoint)[0])
        if is_checkpoint or path == entry.options.get("sample-inputs"):
            selection.add_matches(entry)


def _refuse_untracked_parts(selection: Selection, deleted: list[str]) -> None:
    """After `git rm --cached`, the file is still here to be read, but the commit will not have it."""
    tree = selection.tree
    for path in filter(tree.kind, deleted):
        for main in (each.path for each in artifacts.models_of(tree, path)):
            if main in selection.models and main != path and git.ask_paths("ls-files", "--", f":(literal){main}"):
                remedy = "Add it again, or remove the whole model."
                selection.record(main, ReadError(main, f"this commit deletes its file {path}", remedy))
