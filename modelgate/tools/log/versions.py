"""This module reads the versions of a model from git's objects, each distinct content once."""

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from modelgate.analysis import metrics, records
from modelgate.analysis.analysis import Analysis
from modelgate.config.settings import Settings
from modelgate.core.errors import MissingFileError, ReadError, pointer_behind
from modelgate.core.results.metrics import Metrics
from modelgate.formats import artifacts
from modelgate.gate.read_cache import ReadCache
from modelgate.gate.request import Request
from modelgate.sources.content import is_pointer_name
from modelgate.sources.history import History, PastTree
from modelgate.sources.paths import join, parent, seen_from
from modelgate.sources.stack import Stack


class State(NamedTuple):
    """One commit's files: as git has them, and with pointers resolved and archives opened."""

    git: PastTree
    tree: Stack

    def stored_in(self, file: str) -> str:
        """Returns the file in git that holds a model's file: itself, or the archive around it."""
        return next(iter(self.tree.containers(file)), file)

    def content_ids(self, files: Iterable[str]) -> tuple[str | None, ...]:
        stored = map(self.stored_in, files)
        return tuple(
            self.git.blob_id(file) if self.git.is_file(file) else self.tree.recorded_id(file) for file in stored
        )


class Version(NamedTuple):
    # The model's files from the folder of its main path, and the id of each one's content.
    files: tuple[str, ...]
    content_ids: tuple[str | None, ...]
    metrics: Metrics
    format: str | None = None
    incomplete: Mapping[str, str] = {}
    error: str | None = None

    def paths(self, main: str) -> list[str]:
        return [join(parent(main), file) for file in self.files]


class Versions:
    def __init__(self, history: History, request: Request) -> None:
        self._history, self._request, self._configs = history, request, request.configs()[0]
        self._settings: Settings | None = None
        self._known: dict[Hashable, list[Version]] = {}

    def state(self, commit: str) -> State:
        past = self._history.at(commit)
        return State(past, Stack(past))

    def settings_for(self, path: str) -> Settings:
        """Returns today's settings for the path that is first asked about, so that all versions are measured alike."""
        self._settings = self._settings or self._configs.settings_for(path)
        return self._settings

    def analysis(self, state: State, path: str) -> Analysis:
        reads = ReadCache(self._request)
        return reads.old(state.tree, path, [self.settings_for(path)], (), fetch=self._request.fetch)

    def read(self, state: State, path: str) -> Version:
        known = self._known.setdefault(state.content_ids(artifacts.at(state.tree, path).members), [])
        for version in known:
            if state.content_ids(version.paths(path)) == version.content_ids:
                return version
        try:
            analysis = self.analysis(state, path)
            figures = metrics.figures(analysis, everything=True)
            files, found = (
                sorted(analysis.model.files),
                Version((), (), records.metrics(figures), analysis.model.format),
            )
            found = found._replace(incomplete=records.incomplete(figures))
        except ReadError as error:
            files = _likely_files(state.tree, path, error)
            present = list(filter(state.tree.is_file, files))
            size = records.known_size(state.tree, present) if present else Metrics()
            found = Version((), (), size, error=_unread(error))
        finally:
            self._history.close()
        names = tuple(seen_from(file, parent(path)) for file in files)
        known.append(found._replace(files=names, content_ids=state.content_ids(files)))
        return known[-1]


def _unread(error: ReadError) -> str:
    if pointer := pointer_behind(error):
        return f"its {pointer.system} object is not here, so at most its size is known; `--fetch` downloads it"
    return error.cause


def _likely_files(tree: Stack, path: str, error: ReadError) -> list[str]:
    """Returns the files of a version that cannot be read, as far as their names and the error tell."""
    model = artifacts.at(tree, path)
    files = {*model.members, error.missing if isinstance(error, MissingFileError) else error.path}
    if model.names_data and pointer_behind(error):
        beside = (join(parent(path), name) for name in tree.names(parent(path)))
        files.update(file for file in beside if model.could_name(file) and not is_pointer_name(file))
    return sorted(files)
