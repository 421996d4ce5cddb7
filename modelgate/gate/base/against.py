"""`--against`: another model, folder or release as the base."""

from collections.abc import Collection, Hashable, Iterator

from modelgate.analysis.analysis import Analysis
from modelgate.config.settings import Settings
from modelgate.core import limits
from modelgate.core.errors import ModelgateError, NotAModelError, ReadError
from modelgate.formats import artifacts
from modelgate.gate.base.tree_base import TreeBase
from modelgate.gate.read_cache import ReadCache
from modelgate.gate.select.selection import Selection
from modelgate.releases import registry as releases
from modelgate.sources import content
from modelgate.sources.paths import absolute, join, normalize, parent, relative


class AgainstBase(TreeBase):
    """The base that `--against` names. Each of its models has the path that it would have among the checked models."""

    def __init__(self, place: str, selection: Selection, reads: ReadCache) -> None:
        super().__init__(selection.tree, selection.tree)
        self._place, self._selection, self._reads = place, selection, reads
        is_one, found = self._models()
        if not found:
            raise ModelgateError(f"{place}: no model was found there to compare with. Check `--against`.")
        checked = [path for path in selection.models if path not in found] or list(selection.models)
        if len(found) == len(checked) == 1:
            # A folder stands for its one model, whatever that is called: a conversion has another name than its source.
            self._real = {checked[0]: found[0]}
            return
        start = parent(found[0]) if is_one else place
        homes = [*selection.folders, *map(parent, checked if not selection.folders else ()), "."]
        choices = (
            {normalize(join(home, relative(path, start) or ".")): path for path in found}
            for home in dict.fromkeys(homes)
        )
        self._real = max(choices, key=lambda mapping: len(mapping.keys() & set(checked)))
        if len(checked) == 1 and checked[0] not in self._real:
            # Of a release's several files, a conversion is compared with the weights that its library would load.
            own = (path for path in found if parent(path) == normalize(place))
            if described := [path for path in own if releases.companions(self.tree, path)]:
                self._real = {
                    checked[0]: min(described, key=lambda path: (releases.is_superseded(self.tree, path), len(path)))
                }

    def _models(self) -> tuple[bool, list[str]]:
        """Returns whether `--against` names a single model, and the main path of each model under it."""
        tree, place = self.tree, self._place
        if (inside := artifacts.held_by(tree, place, named=True)) is not None:
            return False, [model.path for model in inside]
        if not artifacts.locate(tree, place).is_plain_folder:
            main = artifacts.models_of(tree, place)[0]
            if not main.exists:
                tree.file(place)
            return True, [main.path]
        files = (found for found in tree.search(place) if isinstance(found, str))
        return False, list(
            dict.fromkeys(normalize(model.path) for path in files for model in artifacts.found_in(tree, path))
        )

    @property
    def paths(self) -> list[str]:
        return list(self._real)

    def has(self, old: str) -> bool:
        return old in self._real

    def models_in(self, folder: str) -> list[str]:
        return [path for path in self._real if relative(path, folder)]

    def gone(self, passed_over: Collection[str]) -> Iterator[str]:
        for old, real in self._real.items():
            now = artifacts.at(self.tree, old)
            is_gone = old in passed_over or (old not in self._selection.models and (now.is_gone or now.is_replaced))
            if is_gone and not any(artifacts.data_owners(self.tree, [real])):
                yield old

    def content_key(self, path: str, *, is_old: bool) -> Hashable:
        """Returns a key that equals no other, so that renames are found by structure and not by content.

        Hashing the files of both sides would cost too much.
        """
        return absolute(path), is_old

    def _real_path(self, old: str) -> str:
        return self._real[old]

    def is_same_file(self, old: str, new: str, *, is_companion: bool = False) -> bool:
        if old == new or not self.tree.is_file(old):
            return old == new
        most_downloaded = [limits.COMPANION_BYTES] if is_companion else []
        return bool(content.same(self.tree.stored(old), self.tree.stored(new), *most_downloaded))

    def read(self, old: str, settings: Settings | None, new: Analysis | None, *, fetch: bool) -> Analysis:
        preferred, named = ([settings], settings.named_dependencies) if settings else ([], [])
        try:
            return self._reads.old(self.tree, self._real[old], preferred, named, fetch=fetch)
        except ReadError as error:
            if not settings or (isinstance(error, NotAModelError) and old not in self._selection.models):
                raise
            # The user named this base, so a damaged one is an error, and not a change that repairs the model.
            raise ModelgateError(f"its base cannot be read: {error}") from error
