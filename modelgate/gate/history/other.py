"""`--against`: another model, folder or release as the base."""

import posixpath
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace

from modelgate.analysis import metrics
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.compare import capture
from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.config.settings import Settings
from modelgate.core import limits
from modelgate.core.errors import ModelgateError, NotAModelError, ReadError
from modelgate.core.model import Model
from modelgate.core.results.diff import Side
from modelgate.formats import artifacts
from modelgate.gate.history import rereading
from modelgate.gate.request import Request
from modelgate.gate.selection import Selection
from modelgate.sources import content
from modelgate.sources.paths import absolute, join, normalize, parent, relative


class OtherBase:
    """Each of its models goes by the path that it would have among those that are checked."""

    def __init__(self, place: str, selection: Selection, request: Request) -> None:
        self._place, self._selection, self._request = place, selection, request
        self._tree = selection.tree
        self._last: tuple[object, Analysis] | None = None
        is_one, found = self._models()
        if not found:
            raise ModelgateError(f"{place}: no model was found there to compare with. Check `--against`.")
        checked = [path for path in selection.models if path not in found] or list(selection.models)
        if is_one and len(checked) == 1:
            self._real = {checked[0]: found[0]}
            return
        start = parent(found[0]) if is_one else place
        homes = [*selection.folders, *map(parent, checked if not selection.folders else ()), "."]
        choices = (
            {normalize(join(home, relative(each, start) or ".")): each for each in found}
            for home in dict.fromkeys(homes)
        )
        self._real = max(choices, key=lambda each: len(each.keys() & set(checked)))

    def _models(self) -> tuple[bool, list[str]]:
        """Returns whether the place is one model, and the main path of each."""
        tree, place = self._tree, self._place
        if (inside := artifacts.held_by(tree, place, named=True)) is not None:
            return False, [each.path for each in inside]
        if not artifacts.locate(tree, place).is_plain_folder:
            main = artifacts.models_of(tree, place)[0]
            if not main.exists:
                tree.file(place)
            return True, [main.path]
        files = (each for each in tree.search(place) if isinstance(each, str))
        return False, list(
            dict.fromkeys(normalize(each.path) for path in files for each in artifacts.found_in(tree, path))
        )

    @property
    def paths(self) -> list[str]:
        return list(self._real)

    def has(self, old: str) -> bool:
        return old in self._real

    def gone(self, passed_over: Collection[str]) -> Iterator[str]:
        for old, real in self._real.items():
            is_gone = old in passed_over or (
                old not in self._selection.models and artifacts.at(self._tree, old).is_gone
            )
            if is_gone and not any(artifacts.data_owners(self._tree, [real])):
                yield old

    def content_key(self, old: str) -> Hashable:
        """No key is cheap on both sides, so a moved model is found by its structure."""
        return absolute(old), "old"

    def content_key_on_disk(self, new: str) -> Hashable:
        return absolute(new), "new"

    def looks_same(self, old: str, new: str) -> bool:
        return self._are_same(artifacts.at(self._tree, self._real[old]).members, artifacts.at(self._tree, new).members)

    def is_same(self, old: str, model: Model) -> bool:
        before = self.read(old, self._selection.configs.settings_for(model.path)).model
        return self._are_same(sorted(before.files), sorted(model.files))

    def has_same_companions(self, old: str, analysis: Analysis) -> bool:
        before, after = artifacts.at(self._tree, self._real[old]).companions, analysis.model.companions
        has_same_names = [*map(posixpath.basename, before)] == [*map(posixpath.basename, after)]
        return has_same_names and self._are_same(before, after, limits.COMPANION_BYTES)

    def _are_same(self, before: Sequence[str], after: Sequence[str], *most_downloaded: int) -> bool:
        stored = self._tree.stored
        return len(before) == len(after) and all(
            old == new or content.same(stored(old), stored(new), *most_downloaded)
            for old, new in zip(before, after, strict=True)
        )

    def outline(self, old: str, fetch: bool, measure: bool = False) -> Snapshot:
        analysis = rereading.read(self._tree.fetching(fetch), self._real[old], [], self._request, None)
        if measure:
            metrics.measure_for_show(analysis)
        return replace(capture.outline(analysis), path=old)

    def figures(self, old: str, settings: Settings, names: Sequence[str]) -> Side:
        return rereading.side(self.read(old, settings), old, names)

    def to_download(self, old: str) -> int:
        return content.to_download(self._tree, self.read(old, self._selection.configs.settings_for(old)).model.files)

    def read(self, old: str, settings: Settings) -> Analysis:
        """The user named this base, so one that cannot be read is an error, and not a change that repairs it."""
        key = old, settings.read_options, settings.input_shapes, settings.setup
        if self._last is None or self._last[0] != key:
            tree = self._tree.fetching(self._request.fetch)
            try:
                self._last = (
                    key,
                    rereading.read(tree, self._real[old], [settings], self._request, settings.setup.labels),
                )
            except ReadError as error:
                if isinstance(error, NotAModelError) and old not in self._selection.models:
                    raise
                raise ModelgateError(f"its base cannot be read: {error}") from error
        return self._last[1]

    def snapshot(self, old: str, new: Analysis, settings: Settings, digests: bool) -> Snapshot:
        return replace(rereading.snapshot(self.read(old, settings), new, digests, self._request), path=old)
