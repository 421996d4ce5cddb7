"""A commit as the base."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from modelgate.analysis import records
from modelgate.analysis.analysis import Analysis
from modelgate.config import dependencies, model_options
from modelgate.config.settings import Settings
from modelgate.core.dependency import Dependency
from modelgate.core.errors import PointerError, ReadError, pointer_behind
from modelgate.core.results.metrics import Metrics
from modelgate.formats import artifacts
from modelgate.formats.reader import EVERYDAY
from modelgate.gate.base.former_configs import FormerConfigs
from modelgate.gate.base.tree_base import TreeBase
from modelgate.gate.read_cache import ReadCache
from modelgate.gate.select.selection import Selection
from modelgate.sources import containers, content, git
from modelgate.sources.paths import join, parent, relative, suffix
from modelgate.sources.revision import GitTree
from modelgate.sources.stack import Stack
from modelgate.sources.urls import is_url

if TYPE_CHECKING:
    from modelgate.analysis.compare.snapshot import Snapshot

_MOST_EVERYDAY_FILES = 200


class CommitBase(TreeBase):
    def __init__(self, commit: GitTree, tree: Stack, selection: Selection, reads: ReadCache) -> None:
        """Takes a commit, and as `tree` that commit's files with their pointers resolved."""
        super().__init__(tree, selection.tree)
        self.git, self._reads, self._opened = commit, reads, set(selection.folders)
        self.configs = FormerConfigs(selection.configs, tree, lambda file: self.is_same_file(file, file))
        self._compared: dict[tuple[str, str], bool] = {}

    @cached_property
    def touched(self) -> Mapping[str, bool]:
        """Returns the files that may have changed, also behind a pointer file, and whether each is deleted."""
        touched, before, now = dict(self.git.touched()), self.tree, self._disk
        for pointer in filter(content.is_pointer_name, list(touched)):
            with suppress(ReadError):
                for output in before.outputs_of(pointer):
                    is_kept = now.recorded_id(output) == before.recorded_id(output) or now.is_unlisted(output)
                    if not (is_kept or self.configs.excluded(join(output, "*"))):
                        kept = now.recorded_files(output)
                        changed = (path for path, old in before.recorded_files(output).items() if kept.get(path) != old)
                        touched |= {path: not (now.recorded_id(path) and now.is_file(path)) for path in changed}
        return touched

    def changed_under(self, path: str) -> list[str]:
        """Returns the files at or under a path that git says are changed, though they may not be on disk."""
        if self._disk.recorded_id(path) not in (None, self.tree.recorded_id(path)):
            return [path]
        return [changed for changed in self._changed if relative(changed, path)]

    @cached_property
    def _changed(self) -> list[str]:
        return list(dict.fromkeys((*self.git.staged_changes(), *self.touched)))

    def why_untracked(self, path: str) -> str | None:
        """Returns why a file on disk cannot be in any commit, as when git ignores it, or None if it can."""
        if self._disk.recorded_id(path):
            return None
        if not self.git.covers(path):
            return "it lies outside the repository"
        return "git ignores it" if git.is_ignored(path) else None

    def has(self, old: str) -> bool:
        model = artifacts.at(self.tree, old)
        return self.git.covers(old) and (model.exists or model.is_shut_in or self.tree.is_unlisted(old))

    def models_in(self, folder: str) -> list[str]:
        files = self.tree.walk(folder) if self.git.covers(folder) and self.tree.kind(folder) == "folder" else ()
        return list(dict.fromkeys(model.path for path in files for model in artifacts.found_in(self.tree, path)))

    def gone(self, passed_over: Collection[str]) -> Iterator[str]:
        yield from self._replaced
        everyday = itertools.count()
        for path, deleted in sorted(self.touched.items(), key=lambda item: not item[1]):
            if not (deleted or suffix(path) in containers.SUFFIXES or path in passed_over):
                continue
            # Only the content shows whether such a file is a model, and each look costs two calls to git.
            if artifacts.is_everyday(path) and next(everyday) >= _MOST_EVERYDAY_FILES:
                continue
            for old in self._models_at(path):
                is_gone = deleted or old in passed_over or artifacts.at(self._disk, old).is_gone
                if is_gone and not self.configs.excluded(old):
                    yield old

    @cached_property
    def _replaced(self) -> list[str]:
        """The JSON and text files that were models in the commit, and are something else now."""
        edited = [path for path, deleted in self.touched.items() if not deleted and path.lower().endswith(EVERYDAY)]
        suspects = [path for path in edited if artifacts.at(self._disk, path).is_replaced]
        # One call to git answers for all of them. What DVC keeps is not in git.
        heads = self.git.heads(suspects, artifacts.HEAD_BYTES)
        suspects = [path for path in suspects if path not in heads or artifacts.starts_as_a_model(heads[path])]
        return [
            path for path in suspects if artifacts.at(self.tree, path).is_candidate and not self.configs.excluded(path)
        ]

    def _models_at(self, path: str) -> list[str]:
        """Returns the base's models that a file holds or is the main file of."""
        if suffix(path) in containers.SUFFIXES:
            inside = artifacts.held_by(self.tree, path, path in self._opened or self.configs.opened(path))
            if inside is not None and not self.configs.was_opaque(path):
                return [model.path for model in inside]
        model = artifacts.locate(self.tree, path)
        is_main = path in (model.main_file, model.path)
        return [model.path] if is_main and (model.is_candidate or self.configs.named(path)) else []

    def content_key(self, path: str, *, is_old: bool) -> Hashable:
        tree, known_to_git = (self.tree, self.git.blob_id) if is_old else (self._disk, self.git.blob_id_on_disk)

        def key(member: str) -> str:
            if tree.recorded_id(member):
                return tree.stored(member).digests.get("md5") or content.hashed(tree.stored(member), "md5")
            return self.git.hashed(tree.stored(member)) if tree.containers(member) else known_to_git(member)

        return tuple(map(key, artifacts.at(tree, path).members))

    def is_same_file(self, old: str, new: str, *, is_companion: bool = False) -> bool:
        if (old, new) not in self._compared:
            self._compared[old, new] = old == new if is_url(old) or is_url(new) else self._compare(old, new)
        return self._compared[old, new]

    def _compare(self, old: str, new: str) -> bool:
        around = self.tree.containers(old)
        if not (around or self._disk.containers(new)):
            if not (self.tree.recorded_id(old) or self._disk.recorded_id(new)):
                return self.git.has_content_of(old, new)
            are_files = self.tree.is_file(old) and self._disk.is_file(new)
            return are_files and bool(content.same(self.tree.stored(old), self._disk.stored(new)))
        if old == new and around and self.is_same_file(around[0], around[0]):
            return True
        try:
            before, after = self.tree.file(old), self._disk.file(new)
            return before.size == after.size and content.sha256(before) == content.sha256(after)
        except ReadError:
            return False

    def has_same_files(self, old: str, new: str, files: Collection[str] = ()) -> bool:
        return self._is_same_unlisted(old, new) or super().has_same_files(old, new, files)

    def changed_dependencies(self, old: str, settings: Settings) -> list[Dependency]:
        changed = super().changed_dependencies(old, settings)
        is_unlisted = self._is_same_unlisted(old, settings.path)
        return [found for found in changed if not (is_unlisted and self.tree.is_unlisted(found.path))]

    def _is_same_unlisted(self, old: str, new: str) -> bool:
        """Says whether a model lies in a DVC folder whose file list is not here, and whose hash is unchanged."""
        return old == new and self.tree.is_unlisted(old) and self.tree.recorded_id(old) == self._disk.recorded_id(new)

    def _has_changed(self, old: str, named: Dependency) -> bool:
        former, files = self._former(old, named), dependencies.files(self._disk, named)
        if not files:
            return bool(dependencies.files(self.tree, former))
        differing = (path for path in files if not self.is_same_file(former.path if path == named.path else path, path))
        # A file that CI builds is in no commit, and so no part of the change.
        return any(self.tree.is_file(path) or not self.why_untracked(path) for path in differing)

    def _former(self, old: str, named: Dependency) -> Dependency:
        """Returns the earlier version of a file that the config names, at the path that the old config gave it."""
        if named.is_companion and not self.tree.is_file(named.path) and (settings := self.configs.settings_for(old)):
            return next((former for former in settings.named_dependencies if former.kind == named.kind), named)
        return named

    def is_same_pointer(self, old: str, settings: Settings, *, compares_settings: bool) -> bool:
        """Says whether an LFS or DVC pointer, its side files and its settings are unchanged, so need no download."""
        model, new = artifacts.at(self.tree, old), settings.path
        # A pointer does not say which data files its model names, so any that it could name must be the same.
        if model.names_data:
            for path in self.touched:
                inside = relative(path, parent(old))
                if inside and model.could_name(path) and not self.is_same_file(path, join(parent(new), inside)):
                    return False
        if not self.has_same_files(old, new) or self.changed_dependencies(old, settings):
            return False
        former = compares_settings and self.configs.settings_for(old)
        return not compares_settings or bool(former and _as_text(former) == _as_text(settings))

    def read(self, old: str, settings: Settings | None, new: Analysis | None, *, fetch: bool) -> Analysis | Snapshot:
        preferred = list(filter(None, (settings, self.configs.settings_for(old))))
        named = [self._former(old, named) for named in preferred[0].named_dependencies] if preferred else []
        try:
            return self._reads.old(self.tree, old, preferred, named, fetch=fetch)
        except ReadError as error:
            # A pointer under a name that says nothing is known to be a model only if its successor is one.
            pointer = pointer_behind(error) if new or isinstance(error, PointerError) else None
            if pointer is None:
                raise
        data = self._data_files(old, new.model.path, new.model.files) if new else {}
        return self._of_pointer(old, data, pointer, pointer.remedy if fetch else "`--fetch` downloads it.")

    def _of_pointer(self, old: str, data: Iterable[str], error: PointerError, remedy: str) -> Snapshot:
        """Returns the snapshot of a model that was not downloaded, with only the size that its pointers record."""
        from modelgate.analysis.compare.snapshot import Snapshot

        missing = f"it is a {error.system} pointer whose object is not here. {remedy}"
        if self.tree.containers(old):
            return Snapshot(old, None, Metrics({"file_bytes": 0}), incomplete={"file_bytes": missing}, missing=missing)
        files = {*artifacts.at(self.tree, old).members, *filter(self.tree.is_file, data), error.path}
        size = records.known_size(self.tree, files) if self.tree.is_file(error.path) else Metrics()
        # The data may have had another name, which only the model itself knows.
        incomplete = {} if all(map(self.tree.is_file, data)) else {"file_bytes": missing}
        return Snapshot(old, None, size, incomplete=incomplete, missing=missing)


def _as_text(settings: Settings) -> object:
    rules = {name: (setting.severity, setting.given) for name, setting in settings.rules.items()}
    return rules, model_options.shown(settings.options)
