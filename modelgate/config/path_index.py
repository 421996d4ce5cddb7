"""Finds the entries, totals or waivers that match a model without trying each, since a config may have thousands."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Generic, Protocol, TypeVar

from modelgate.config.patterns import PathPattern
from modelgate.formats import artifacts
from modelgate.sources.paths import absolute, join, parent
from modelgate.sources.urls import is_url


class HasPaths(Protocol):
    @property
    def paths(self) -> Sequence[PathPattern]: ...


T = TypeVar("T", bound=HasPaths)


class PathIndex(Generic[T]):
    """Items in the config's order, indexed by the literal text that their paths start with."""

    def __init__(self, items: Iterable[T] = ()) -> None:
        self.items = tuple(items)
        self.pathless = [item for item in self.items if not item.paths]
        self._glob = next((path for item in self.items for path in item.paths if path.glob), None)
        self._by_data_folder: dict[str, set[int]] = {}

    def __iter__(self) -> Iterator[T]:
        return iter(self.items)

    def matching(self, main: str) -> list[T]:
        """Returns the config items, such as entries or waivers, whose path pattern matches any file of a model."""
        return list(self.matching_by_index(main).values())

    def matching_by_index(self, main: str) -> dict[int, T]:
        near = ((index, self.items[index]) for index in self._near(main))
        return {index: item for index, item in near if any(path.matches_any_file(main) for path in item.paths)}

    def near(self, main: str) -> list[T]:
        """Returns a superset of the config items that match a model, from the index alone."""
        return [self.items[index] for index in self._near(main)]

    def _near(self, main: str) -> Sequence[int]:
        # To find a URL's files would take a request.
        if is_url(main) or not self.items:
            return range(len(self.items))
        found = self._starting(main)
        if self._glob:
            # A glob may match any other file of the model, the archive around it, or its external data.
            model = artifacts.at(self._glob.tree, main)
            found = found.union(*map(self._starting, (*model.members, *model.tree.containers(main))))
            found |= self._matching_data(model) if model.names_data else set()
        return sorted(found)

    def _matching_data(self, model: artifacts.Artifact) -> set[int]:
        folder = parent(model.path)
        if folder not in self._by_data_folder:
            beside = (join(folder, name) for name in model.tree.names(folder))
            others = (path for path in beside if not artifacts.at(model.tree, path).names_data)
            self._by_data_folder[folder] = set[int]().union(*map(self._starting, others))
        return self._by_data_folder[folder]

    def _starting(self, path: str) -> set[int]:
        """Returns the indices of the items whose literal start is a prefix of a path, in any letter case."""
        whole, (by_start, lengths) = absolute(path).lower(), self._by_start
        return set[int]().union(*(by_start.get(whole[:length], ()) for length in lengths))

    @cached_property
    def _by_start(self) -> tuple[dict[str, set[int]], set[int]]:
        by_start = defaultdict[str, set[int]](set)
        for index, item in enumerate(self.items):
            for start in (start for path in item.paths for start in path.starts):
                by_start[start.lower()].add(index)
        return by_start, set(map(len, by_start))
