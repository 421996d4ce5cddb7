"""This module follows one model back through the first parents of HEAD, across renames."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from modelgate.core import display
from modelgate.core.errors import ModelgateError
from modelgate.core.results.log import Revision
from modelgate.formats import artifacts
from modelgate.releases import registry as releases
from modelgate.sources import content
from modelgate.sources.history import Commit, History, any_version
from modelgate.sources.paths import ancestors, join, parent
from modelgate.tools.log.versions import State, Version, Versions

if TYPE_CHECKING:
    from modelgate.analysis.compare.snapshot import Snapshot


class Found(NamedTuple):
    revision: Revision
    # The files of the last commit that has this version, since its measurements may have followed it.
    state: State
    version: Version


class Walk:
    def __init__(self, history: History, versions: Versions, head: str, path: str) -> None:
        self._history, self._versions, self._head = history, versions, head
        start = self._last_with(head, path)
        if start is None:
            raise ModelgateError(f"{path}: no commit up to HEAD has it. Check the path, or commit the model.")
        self._start, self.is_deleted = start, start != head
        self.path = _main_path(versions.state(start), path)

    def at_changes(self) -> Iterator[Found]:
        """Yields the model at each commit that changed or moved it, newest first."""
        cursor, path = self._start, self.path
        state = self._versions.state(cursor)
        version, watched, commits = self._versions.read(state, path), set[str](), iter(list[Commit]())
        while True:
            latest = state
            if (pathspecs := _watched(state, path, version)) != watched:
                watched, commits = pathspecs, self._history.changes(cursor, pathspecs)
            commit = next(commits, None)
            if commit is None:
                return
            if commit.parent is None:
                yield Found(_revision(commit, path, version), latest, version)
                return
            cursor, state = commit.parent, self._versions.state(commit.parent)
            is_there = _has(state, path)
            # A commit may touch only a file's mode, a model of a like name, or another output of a DVC lock file.
            if not (is_there and _is_same(state, path, version)):
                yield Found(_revision(commit, path, version), latest, version)
            if not is_there:
                if (earlier := self._before(commit, path)) is None:
                    return
                cursor, path = earlier
                if cursor != commit.parent:
                    state, watched = self._versions.state(cursor), set()
            version = self._versions.read(state, path)

    def at_tags(self) -> Iterator[Found]:
        """Yields the model at each tag that leads up to HEAD and has it, newest first."""
        names, earlier_names = [self.path], self._earlier_names()
        for commit, tag in self._history.tagged(self._head):
            state = self._versions.state(commit.id)
            path = next((name for name in names if _has(state, name)), None)
            while path is None and (name := next(earlier_names, None)):
                names.append(name)
                path = name if _has(state, name) else None
            if path:
                version = self._versions.read(state, path)
                yield Found(_revision(commit, path, version, tag), state, version)

    def _earlier_names(self) -> Iterator[str]:
        """Yields the paths that the model had before, the latest first. It reads no version to find them."""
        place: tuple[str, str] | None = self._start, self.path
        while place:
            cursor, path = place
            commits = self._history.changes(cursor, _pathspecs(self._versions.state(cursor), [path]))
            first = next(
                (commit for commit in commits if commit.parent and not _has(self._versions.state(commit.parent), path)),
                None,
            )
            place = self._before(first, path) if first else None
            yield from [place[1]] if place else []

    def _before(self, commit: Commit, path: str) -> tuple[str, str] | None:
        """Returns the commit and the path of the model's last version before the commit that added this path."""
        assert commit.parent is not None
        if former := self._renamed_from(commit, path):
            return commit.parent, former
        earlier = self._last_with(commit.parent, path)
        return (earlier, path) if earlier else None

    def _last_with(self, start: str, path: str) -> str | None:
        """Returns `start` if it has a path, or else the last commit before that path was deleted."""
        state = self._versions.state(start)
        if _has(state, path):
            return start
        parents = (commit.parent for commit in self._history.changes(start, _pathspecs(state, [path])))
        return next((commit for commit in parents if commit and _has(self._versions.state(commit), path)), None)

    def _renamed_from(self, commit: Commit, path: str) -> str | None:
        """Pairs the models that a commit adds and deletes as `check` does, and returns this one's old path."""
        from modelgate.analysis.compare import capture
        from modelgate.gate.base.renames import Candidate, pair

        assert commit.parent is not None
        new, old = self._versions.state(commit.id), self._versions.state(commit.parent)
        if (version := releases.version_of(new.tree, path)) and (served := _newest_version(old, version.folder)):
            return served[0]
        if former := _renumbered(old, new, path):
            return former
        added_files, deleted_files = self._history.added_and_deleted(commit)
        gone = [model for model in _models_among(old, deleted_files) if not _has(new, model)]
        added = list(
            dict.fromkeys([path, *(model for model in _models_among(new, added_files) if not _has(old, model))])
        )

        def outline(state: State, model: str) -> Snapshot:
            return capture.outline(self._versions.analysis(state, model))

        def candidate(state: State, model: str) -> Candidate:
            content_ids = state.content_ids(artifacts.at(state.tree, model).members)
            return Candidate(model, {content_ids}, set(), partial(outline, state, model))

        before, after = [candidate(old, model) for model in gone], [candidate(new, model) for model in added]
        if len(before) == len(after) == 1 and before[0].place == after[0].place:
            return before[0].path
        beside = (join(parent(path), name) for name in new.tree.names(parent(path)))
        is_alone = parent(path) != "." and len(_models_among(new, beside)) == 1
        is_alone = is_alone and sum(parent(model) == parent(path) for model in gone) == 1
        shared = {found.folder for found in (*before, *after)} - ({after[0].folder} if is_alone else set())
        return pair(before, after, shared).get(path)


def _renumbered(old: State, new: State, path: str) -> str | None:
    """Returns the one file that left a model's folder, if the model alone came and their names differ in a number."""
    before, after = (set(state.tree.names(parent(path))) for state in (old, new))
    name = posixpath.basename(path)
    gone, came = (
        [other for other in names if any_version(other) == any_version(name)]
        for names in (before - after, after - before)
    )
    return join(parent(path), gone[0]) if len(gone) == len(came) == 1 else None


def _models_among(state: State, files: Iterable[str]) -> list[str]:
    return sorted({model.path for file in files for model in artifacts.found_in(state.tree, file)})


def _has(state: State, path: str) -> bool:
    tree = state.tree
    return tree.kind(path) in ("file", "folder") or tree.is_unlisted(path) or bool(artifacts.at(tree, path).members)


def _is_same(state: State, path: str, version: Version) -> bool:
    files = version.paths(path)
    return state.content_ids(files) == version.content_ids and set(files) >= set(artifacts.at(state.tree, path).members)


def _newest_version(state: State, folder: str) -> list[str]:
    """Returns the models of the highest numbered version in a model server's folder, if it is one."""
    for number in sorted(filter(str.isdecimal, state.tree.names(folder)), key=int, reverse=True):
        models = _models_among(state, state.tree.walk(join(folder, number)))
        if served := [model for model in models if releases.version_of(state.tree, model)]:
            return served
    return []


def _main_path(state: State, path: str) -> str:
    """Returns the model that a path stands for: any of its files, or the folder or archive that holds it alone."""
    tree = state.tree
    if artifacts.at(tree, path).is_plain_folder:
        found = [model for name in tree.names(path) for model in artifacts.found_in(tree, join(path, name))]
    else:
        found = artifacts.held_by(tree, path, named=True) or artifacts.models_of(tree, path)[:1]
    models = _newest_version(state, path) or list(dict.fromkeys(model.path for model in found))
    if not models:
        raise ModelgateError(f"{path}: there is no model directly in this folder. Name a model's file.")
    if models[1:]:
        raise ModelgateError(f"{path}: it holds {len(models)} models. Name one of them: {display.listing(models, 6)}.")
    return models[0]


def _watched(state: State, path: str, version: Version) -> set[str]:
    return _pathspecs(state, [path, *version.paths(path)])


def _pathspecs(state: State, files: Sequence[str]) -> set[str]:
    """Returns pathspecs for all in git that can change these files.

    They cover other version numbers too, so that one question to git serves a model that is renamed at each version.
    """
    stored = set(map(state.stored_in, files))
    for file in [file for file in stored if state.git.kind(file) is None]:
        # What git does not have itself, DVC may track.
        above = list(takewhile(lambda folder: state.git.covers(folder), ancestors(file)))
        stored.update(pointer for place in above[:-1] for pointer in content.possible_pointers(place))
    return {any_version(key) for file in stored for key in state.git.keys_of(file)}


def _revision(commit: Commit, path: str, version: Version, tag: str | None = None) -> Revision:
    return Revision(
        commit=commit.id,
        date=commit.date,
        subject=commit.subject,
        path=path,
        metrics=version.metrics,
        format=version.format,
        incomplete=version.incomplete,
        error=version.error,
        tag=tag,
    )
