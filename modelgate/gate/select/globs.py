"""This module finds the models that a path pattern in a config matches."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from modelgate.config.patterns import PathPattern
from modelgate.formats import artifacts
from modelgate.sources.paths import normalize, relative
from modelgate.sources.stack import Stack
from modelgate.sources.tree import NEVER_SEARCHED

# A main path, and whether the pattern names the model or merely covers it.
Match = tuple[str, bool]
# A function that lists, without walking the disk, the files that may have a text in their path.
Likely = Callable[[str], Iterable[str]]
_ENOUGH = 50


class GlobExpander:
    def __init__(
        self, tree: Stack, found_in: Callable[[str, bool], list[artifacts.Artifact]], likely: Likely | None
    ) -> None:
        self._tree, self._found_in, self._likely = tree, found_in, likely
        self.expanded: dict[PathPattern, list[Match]] = {}
        self._walks: dict[tuple[str, int | None], list[str]] = {}

    def every(self, pattern: PathPattern) -> list[Match]:
        if pattern not in self.expanded:
            self.expanded[pattern] = [(normalize(main), named) for main, named in self._search(pattern)]
        return self.expanded[pattern]

    def some(self, pattern: PathPattern) -> list[Match]:
        """Returns some matches of a pattern, enough to show that there are any.

        The disk is only walked if the likely files have none.
        """
        likely = self._likely(pattern.plain_text) if self._likely and pattern.glob else ()
        return list(islice(self._among(pattern, likely), _ENOUGH)) or self.every(pattern)

    def near(self, pattern: PathPattern, main: str) -> Iterable[Match]:
        """Returns a pattern's matches among one model's files."""
        if not pattern.glob:
            return self.every(pattern)
        return self._among(pattern, (*self._tree.containers(main)[:1], *artifacts.at(self._tree, main).members))

    def _among(self, pattern: PathPattern, paths: Iterable[str]) -> Iterator[Match]:
        """Yields a pattern's matches among these files, skipping any that a walk of the disk would not reach."""
        inner = ((path, relative(path, pattern.base)) for path in paths)
        reached = (path for path, way in inner if way and NEVER_SEARCHED.isdisjoint(way.split("/")))
        return ((normalize(main), named) for main, named in self._matches(pattern, filter(self._tree.is_file, reached)))

    def _search(self, pattern: PathPattern) -> Iterable[Match]:
        tree, base = self._tree, pattern.base
        if not pattern.glob and artifacts.held_by(tree, base, named=True) is not None:
            return ((model.path, model.path == base) for model in self._found_in(base, True))
        if not pattern.glob and not artifacts.locate(tree, base).is_plain_folder:
            return ((model.path, True) for model in artifacts.models_of(tree, base) if tree.kind(model.path))
        # One level further down lie the files of a SavedModel that it matches.
        if (reach := (base, pattern.depth and pattern.depth + 1)) not in self._walks:
            self._walks[reach] = list(tree.walk(*reach))
        return self._matches(pattern, self._walks[reach])

    def _matches(self, pattern: PathPattern, paths: Iterable[str]) -> Iterator[Match]:
        tree = self._tree
        for path in paths:
            if artifacts.held_by(tree, path, opens := pattern.opens(path)) is not None:
                inside = (model.path for model in self._found_in(path, opens))
                yield from ((main, pattern.names(main)) for main in inside if pattern.matches_main_file(main))
                continue
            found = tree.once(artifacts.locate, path)
            main = found.path if found.is_candidate else None
            if pattern.names(path) or (pattern.takes_any_file and pattern.matches(path)):
                yield main or path, True
            elif main and pattern.matches(path):
                yield main, False
            elif main and main != path and pattern.matches(main):
                yield main, True
