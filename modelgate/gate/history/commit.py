"""A commit as the base."""

from __future__ import annotations

import contextlib
import itertools
import posixpath
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from modelgate.analysis import metrics, records
from modelgate.analysis.analysis import Analysis
from modelgate.config import settings as config_settings
from modelgate.config.config import Config
from modelgate.config.patterns import PathPattern
from modelgate.config.settings import Settings
from modelgate.core.errors import ConfigError, PointerError, ReadError
from modelgate.core.model import Model
from modelgate.core.results.diff import Side
from modelgate.core.results.metrics import Metrics
from modelgate.formats import artifacts
from modelgate.gate.history import rereading
from modelgate.gate.request import Request
from modelgate.gate.selection import Selection
from modelgate.sources import containers, content, git
from modelgate.sources.dvc.pointer import is_pointer_name
from modelgate.sources.paths import join, parent, relative, suffix
from modelgate.sources.revision import GitTree
from modelgate.sources.stack import Stack
from modelgate.sources.urls import is_url

if TYPE_CHECKING:
    from modelgate.analysis.compare.snapshot import Snapshot

_MOST_EVERYDAY_FILES = 200


class CommitBase:
    def __init__(self, tree: GitTree, selection: Selection, request: Request) -> None:
        self.git, self.tree, self._disk, self._request = tree, Stack(tree), selection.tree, request
        self._configs, self._configs_now = selection.configs.in_tree(self.tree), selection.configs
        self._opened = set(selection.folders)
        self._alike: dict[tuple[str, str], bool] = {}
        self._untouched: dict[str | None, bool] = {}

    @cached_property
    def touched(self) -> Mapping[str, bool]:
        touched, before, now = dict(self.git.touched()), self.tree.tracked, self._disk.tracked
        for out in (each for path in filter(is_pointer_name, list(touched)) for each in before.recorded_in(path)):
            current = now.out_around(out.path)
            if (current and (current.md5 == out.md5 or now.unlisted(out.path))) or self._was_excluded(
                join(out.path, "*")
            ):
                continue
            kept = now.files_of(current) if current else {}
            touched |= {
                path: not now.tracks(path) for path, md5 in before.files_of(out).items() if kept.get(path) != md5
            }
        return touched

    def tracks_now(self, path: str) -> bool:
        return not is_url(path) and self._disk.tracked.out_around(path) is not None

    def has_new_pointer(self, path: str) -> bool:
        before, now = (each.tracked.out_around(path) for each in (self.tree, self._disk))
        return now is not None and (before is None or before.md5 != now.md5)

    def absent_submodules(self) -> Mapping[str, str]:
        absent = self.git.absent_submodules()
        for folder, commit in absent.items() if self._request.fetch else ():
            # As deep as the clone is: git must not make a full one shallow.
            is_shallow = git.ask_text("rev-parse", "--is-shallow-repository", folder=folder) == "true"
            git.attempt("fetch", "--no-tags", *(["--depth=1"] if is_shallow else []), "origin", commit, folder=folder)
        return self.git.absent_submodules() if absent and self._request.fetch else absent

    def has(self, old: str) -> bool:
        model = artifacts.at(self.tree, old)
        return self.git.covers(old) and bool(model.exists or model.is_shut_in or self.tree.tracked.unlisted(old))

    def gone(self, passed_over: Collection[str]) -> Iterator[str]:
        everyday = itertools.count()
        for path, deleted in sorted(self.touched.items(), key=lambda item: not item[1]):
            may_hold = suffix(path) in containers.SUFFIXES
            if not (deleted or may_hold or path in passed_over):
                continue
            # Only its content tells, and each look costs two calls to git.
            if artifacts.is_everyday(path) and next(everyday) >= _MOST_EVERYDAY_FILES:
                continue
            model = artifacts.locate(self.tree, path)
            inside = (
                artifacts.held_by(self.tree, path, path in self._opened or self._was_opened(path)) if may_hold else None
            )
            if inside is not None and not self._was_opaque(path):
                found = [each.path for each in inside]
            else:
                is_main = path in (model.main_file, model.path)
                found = [model.path] if is_main and (model.is_candidate or self._was_named(path)) else []
            for old in found:
                is_gone = deleted or old in passed_over or artifacts.at(self._disk, old).is_gone
                if is_gone and not self._was_excluded(old):
                    yield old

    def content_key(self, old: str) -> Hashable:
        return tuple(self._blob_id(self.tree, each, self.git.blob_id) for each in artifacts.at(self.tree, old).members)

    def content_key_on_disk(self, new: str) -> Hashable:
        members = artifacts.at(self._disk, new).members
        return tuple(self._blob_id(self._disk, each, self.git.blob_id_on_disk) for each in members)

    def _blob_id(self, tree: Stack, path: str, known_to_git: Callable[[str], str]) -> str:
        if tree.tracked.tracks(path):
            return tree.stored(path).digests.get("md5") or content.hashed(tree.stored(path), "md5")
        return self.git.hashed(tree.stored(path)) if tree.containers(path) else known_to_git(path)

    def _has_content_of(self, old: str, new: str) -> bool:
        if is_url(old) or is_url(new):
            return old == new
        around = self.tree.containers(old), self._disk.containers(new)
        if not any(around) and not (self.tree.tracked.out_around(old) or self.tracks_now(new)):
            return self.git.has_content_of(old, new)
        if not any(around):
            if (old, new) not in self._alike:
                are_files = self.tree.is_file(old) and self._disk.is_file(new)
                self._alike[old, new] = are_files and bool(content.same(self.tree.stored(old), self._disk.stored(new)))
            return self._alike[old, new]
        if old == new and around[0] and self._has_content_of(around[0][0], around[0][0]):
            return True
        try:
            before, after = self.tree.file(old), self._disk.file(new)
            return before.size == after.size and content.sha256(before) == content.sha256(after)
        except ReadError:
            return False

    def _is_same_folder(self, old: str, new: str) -> bool:
        """Without the listing of a DVC folder, only its own hash tells."""
        return (
            old == new
            and self.tracks_now(new)
            and bool(self.tree.tracked.unlisted(old))
            and not self.has_new_pointer(new)
        )

    def looks_same(self, old: str, new: str) -> bool:
        if self._is_same_folder(old, new):
            return True
        before, after = artifacts.at(self.tree, old).members, artifacts.at(self._disk, new).members
        return len(before) == len(after) and all(map(self._has_content_of, before, after))

    def is_same(self, old: str, model: Model) -> bool:
        others = {} if self._is_same_folder(old, model.path) else self._other_files(old, model)
        return self.looks_same(old, model.path) and all(map(self._has_content_of, others, others.values()))

    def has_same_companions(self, old: str, analysis: Analysis) -> bool:
        if self._is_same_folder(old, analysis.model.path):
            return True
        before, after, labels = (
            artifacts.at(self.tree, old).companions,
            analysis.model.companions,
            analysis.setup.labels,
        )
        if labels and not self._has_content_of(self._labels_file(old, labels) or labels, labels):
            return False
        return [*map(posixpath.basename, before)] == [*map(posixpath.basename, after)] and all(
            map(self._has_content_of, before, after)
        )

    def _labels_file(self, old: str, now: str | None) -> str | None:
        """The same change may have moved it."""
        return (
            now
            if not now or self.tree.is_file(now)
            else next((each.setup.labels for each in self._former_settings(old)), None)
        )

    def pointer_is_same(self, old: str, new: str, settings: Settings) -> bool:
        """A pointer does not say which data files the model names, so any that it could name must be the same."""
        for path in self.touched:
            inside = relative(path, parent(old))
            if settings.reads(path) or any(each.path == new for each in artifacts.described_by(self._disk, path)):
                same = self._has_content_of(path, path)
            elif inside and artifacts.at(self.tree, old).could_name(path):
                same = self._has_content_of(path, join(parent(new), inside))
            else:
                continue
            if not same:
                return False
        return self.looks_same(old, new)

    def outline(self, old: str, fetch: bool, measure: bool = False) -> Snapshot:
        from modelgate.analysis.compare import capture

        try:
            analysis = self._read(old, self._former_settings(old), fetch)
        except PointerError as error:
            return self._of_pointer(old, (), error)
        if measure:
            metrics.measure_for_show(analysis)
        return capture.outline(analysis)

    def figures(self, old: str, settings: Settings, names: Sequence[str]) -> Side:
        try:
            fetch = self._request.fetch and (
                set(names) != {"file_bytes"} or self.tree.tracked.out_around(old) is not None
            )
            analysis = self._read(old, [settings, *self._former_settings(old)], fetch)
        except PointerError as error:
            sizes = self._of_pointer(old, (), error)
            return Side(
                old, sizes.metrics, None, {name: sizes.missing or "" for name in names if name not in sizes.metrics}
            )
        return rereading.side(analysis, old, names)

    def to_download(self, old: str) -> int:
        return 0

    def read(self, old: str, settings: Settings) -> Analysis:
        return self._read(old, [settings, *self._former_settings(old)], self._request.fetch)

    def snapshot(self, old: str, new: Analysis, settings: Settings, digests: bool) -> Snapshot:

        try:
            analysis = self.read(old, settings)
        except ReadError as error:
            # Under a name that says nothing, a pointer is called no model. Here it is known to be one.
            pointer = error if isinstance(error, PointerError) else error.__cause__
            if not isinstance(pointer, PointerError):
                raise
            return self._of_pointer(old, self._other_files(old, new.model), pointer)
        return rereading.snapshot(analysis, new, digests, self._request)

    def config(self, path: str) -> Config:
        """Returns the config that a path followed. Raises ConfigError."""
        found = self._configs.path_for(path)
        if found not in self._untouched:
            self._untouched[found] = False
            with contextlib.suppress(ConfigError):
                files = self._configs_now.load(found).files if found else ()
                self._untouched[found] = bool(files) and all(self._has_content_of(file, file) for file in files)
        return self._configs_now.load(found) if found and self._untouched[found] else self._configs.for_path(path)

    def settings(self, old: str) -> Settings:
        """Raises ConfigError."""
        return config_settings.for_model(self.config(old), old)

    def _patterns(self, path: str) -> list[PathPattern]:
        try:
            return [pattern for entry in self.config(path).entries for pattern in entry.paths]
        except ConfigError:
            return []

    def _was_named(self, path: str) -> bool:
        """An entry makes a model of a file with any suffix."""
        return self._was_opaque(path) or any(each.names(path) for each in self._patterns(path))

    def _was_opaque(self, path: str) -> bool:
        return any(each.takes_any_file and each.matches(path) for each in self._patterns(path))

    def _was_opened(self, path: str) -> bool:
        return any(each.opens(path) for each in self._patterns(path))

    def _was_excluded(self, main: str) -> bool:
        try:
            return self.config(main).excludes(main)
        except ConfigError:
            return False

    def _former_settings(self, old: str) -> list[Settings]:
        try:
            return [self.settings(old)]
        except ConfigError:
            return []

    def _read(self, old: str, preferred: list[Settings], fetch: bool) -> Analysis:
        labels = self._labels_file(old, preferred[0].setup.labels) if preferred else None
        return rereading.read(self.tree.fetching(fetch), old, preferred, self._request, labels)

    def _other_files(self, old: str, model: Model) -> dict[str, str]:
        """Returns the files that the model names itself, by where the base would have them."""
        moved = {}
        for path in sorted(model.files.keys() - artifacts.at(self._disk, model.path).members):
            inside = relative(path, parent(model.path))
            moved[join(parent(old), inside) if inside else path] = path
        return moved

    def _of_pointer(self, old: str, others: Iterable[str], error: PointerError) -> Snapshot:
        from modelgate.analysis.compare.snapshot import Snapshot

        others = list(others)
        files = {*artifacts.at(self.tree, old).members, *filter(self.tree.is_file, others), error.path}
        size = (
            records.known_size(self.tree, files)
            if self.tree.is_file(error.path) or self.tree.containers(old)
            else Metrics()
        )
        remedy = error.remedy if self._request.fetch else "`--fetch` downloads it."
        missing = f"it is a {error.system} pointer whose object is not here. {remedy}"
        # The data may have had another name, which only the model itself knows.
        is_whole = all(map(self.tree.is_file, others)) and not self.tree.containers(old)
        size = Metrics({"file_bytes": 0}) if self.tree.containers(old) else size
        incomplete = {} if is_whole else {"file_bytes": missing}
        return Snapshot(old, None, size, incomplete=incomplete, missing=missing)
