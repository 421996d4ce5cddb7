"""The code that two bases share because they have the old files themselves: a commit, and another release."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

from modelgate.config import dependencies
from modelgate.config.settings import Settings
from modelgate.core.dependency import Dependency
from modelgate.formats import artifacts
from modelgate.releases import registry as releases
from modelgate.sources.paths import join, parent, relative
from modelgate.sources.stack import Stack


class TreeBase(ABC):
    def __init__(self, tree: Stack, disk: Stack) -> None:
        self.tree, self._disk = tree, disk

    def _real_path(self, old: str) -> str:
        """Maps a model's path among the checked models to the path where the earlier version is stored."""
        return old

    @abstractmethod
    def is_same_file(self, old: str, new: str, *, is_companion: bool = False) -> bool: ...

    def _has_changed(self, old: str, named: Dependency) -> bool:
        """True if a file that the config names differs in the base. By default both sides read the same file."""
        return False

    def has_same_files(self, old: str, new: str, files: Collection[str] = ()) -> bool:
        before, after = artifacts.at(self.tree, self._real_path(old)).members, artifacts.at(self._disk, new).members
        data = self._data_files(old, new, files)
        return len(before) == len(after) and all(map(self.is_same_file, (*before, *data), (*after, *data.values())))

    def changed_dependencies(self, old: str, settings: Settings) -> list[Dependency]:
        found = dependencies.of_model(self._disk, settings)
        changed = [
            named for named in found if named.kind not in ("release", "beside") and self._has_changed(old, named)
        ]
        changed += (named for named in found if named.kind == "beside" and self._differs_beside(old, settings, named))
        before = releases.companions(self.tree, self._real_path(old))
        after = [companion.path for companion in found if companion.kind == "release"]
        if not self._are_same_companions(before, after):
            changed += (Dependency(path, "release") for path in after or before)
        return changed

    def _differs_beside(self, old: str, settings: Settings, named: Dependency) -> bool:
        """True if a file differs from the one at the same place beside the model's earlier version."""
        inside = relative(named.path, parent(settings.path))
        former = join(parent(self._real_path(old)), inside) if inside else named.path
        exist = self.tree.is_file(former), self._disk.is_file(named.path)
        return not self.is_same_file(former, named.path, is_companion=True) if all(exist) else any(exist)

    def _are_same_companions(self, before: Sequence[str], after: Sequence[str]) -> bool:
        has_same_names = [*map(posixpath.basename, before)] == [*map(posixpath.basename, after)]
        pairs = zip(before, after, strict=False)
        return has_same_names and all(self.is_same_file(old, new, is_companion=True) for old, new in pairs)

    def _data_files(self, old: str, new: str, files: Collection[str]) -> dict[str, str]:
        """Returns the new model's external data files, by the path that each would have in the earlier version."""
        moved = {}
        for path in sorted(set(files) - set(artifacts.at(self._disk, new).members)):
            inside = relative(path, parent(new))
            moved[join(parent(self._real_path(old)), inside) if inside else path] = path
        return moved
