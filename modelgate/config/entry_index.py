"""Which entries can be about a model, found without asking each: a config may have thousands."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from modelgate.config.patterns import PathPattern
from modelgate.sources.paths import absolute, ancestors, parent


class EntryIndex:
    def __init__(self, paths: Iterable[Sequence[PathPattern]]) -> None:
        """Takes the paths of each entry. Letter case is left for them to judge."""
        self._anchored, self._globbed_under = defaultdict[str, set[int]](set), defaultdict[str, set[int]](set)
        for at, own in enumerate(paths):
            for pattern in own:
                for anchor in pattern.anchors:
                    self._anchored[anchor.lower()].add(at)
                for folder in ancestors(absolute(pattern.base)) if pattern.glob else ():
                    self._globbed_under[absolute(folder).lower()].add(at)

    def near(self, main: str) -> list[int]:
        """Returns their places, in order. A glob may match any file of the model, so anything under its folder."""
        above = (self._anchored.get(absolute(each).lower(), ()) for each in ancestors(absolute(main)))
        return sorted(set[int]().union(*above, self._globbed_under.get(absolute(parent(main)).lower(), ())))
