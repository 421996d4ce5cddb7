"""This module matches removed models to added ones, since git sees a renamed and retrained model as two files."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Set
from functools import cached_property

from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.core.errors import ModelgateError

_ALIKE = 0.6


class Candidate:
    """A model that only one side has. It is read only if its content does not settle where it went."""

    def __init__(self, path: str, contents: Set[Hashable], entries: Set[Hashable], read: Callable[[], Snapshot]):
        self.path, self.contents, self.entries, self._read = path, contents, entries, read
        # The name without its version. A folder that is only a number goes by the one above it.
        self.family = re.sub(r"[-_.]?v?\d+", "", posixpath.basename(path)) or posixpath.dirname(path)
        # The name with its folder, but without the suffix: a model that outgrows one file gets a shard index.
        self.folder = posixpath.dirname(path)
        self.place = self.folder, self.family.partition(".")[0]

    @cached_property
    def traits(self) -> tuple[frozenset[Hashable], ...]:
        """Returns the sets of features that similarity is measured on.

        They are empty if the model cannot be read, which the check itself reports.
        """
        try:
            snapshot = self._read()
        except ModelgateError:
            return ()
        ports = (*(snapshot.contract.inputs or ()), *(snapshot.contract.outputs or ()))
        return (
            _multiset(trait for port in ports for trait in (port.key or port.name, port.shape)),
            _multiset(weight.shape for weight in snapshot.weights),
            _multiset(snapshot.operators.keys() or (weight.name for weight in snapshot.weights)),
        )


Pair = tuple[Candidate, Candidate]
Keys = Callable[[Candidate], Iterable[Hashable]]
# Match keys, strictest first: the path without its version number, the file name, none.
_KEPT_NAMES: tuple[Callable[[str], str], ...] = (
    lambda path: re.sub(r"\d+(\D*)$", r"\1", posixpath.splitext(path)[0]),
    lambda path: re.sub(r".*/(?!\d+$)", "", path),
    lambda path: "",
)


def pair(gone: Sequence[Candidate], added: Sequence[Candidate], shared_folders: Set[str]) -> dict[str, str]:
    """Detects renames among deleted and added models, and returns each old path by the new one.

    Models are paired by content, then by folder, then by config entry, then by structure. `shared_folders` are those
    that hold more than one deleted and one added model.
    """
    matching = _Matching(gone, added)
    for name in _KEPT_NAMES:
        matching.link(matching.sharing(_with_content(name)))
    # A model that is converted in place changes its structure, and keeps its folder or its name.
    matching.link(matching.sharing(lambda candidate: [] if candidate.folder in shared_folders else [candidate.folder]))
    matching.link(matching.sharing(_with_traits(lambda candidate: [candidate.folder], _KEPT_NAMES[-1])))
    matching.by_structure(lambda candidate: [candidate.place])
    matching.by_structure(lambda candidate: candidate.entries)
    matching.by_structure(lambda candidate: [None], _alike)
    return matching.found


class _Matching:
    def __init__(self, gone: Sequence[Candidate], added: Sequence[Candidate]) -> None:
        self._old, self._new = dict.fromkeys(gone), dict.fromkeys(added)
        self.found: dict[str, str] = {}

    def sharing(self, keys: Keys) -> Iterator[Pair]:
        """Yields the pairs of still unmatched models that have a key in common."""
        index: dict[Hashable, list[Candidate]] = {}
        if self._new:
            for old in self._old:
                for key in keys(old):
                    index.setdefault(key, []).append(old)
        if index:
            for new in self._new:
                yield from ((old, new) for key in keys(new) for old in index.get(key, ()))

    def by_structure(self, keys: Keys, qualifies: Callable[[Candidate, Candidate], bool] | None = None) -> None:
        # Most models keep their structure and most of their name, which spares comparing each with all.
        for name in _KEPT_NAMES:
            self.link(self.sharing(_with_traits(keys, name)))
        # Skips a base model that cannot be read: it cannot be a rename's source.
        pairs = (pair for pair in self.sharing(keys) if pair[0].traits and (not qualifies or qualifies(*pair)))
        self.link(pairs, _likeness)

    def link(self, pairs: Iterable[Pair], likeness: Callable[[Candidate, Candidate], float] = lambda *_: 1) -> None:
        for old, new in sorted(pairs, key=lambda pair: (-likeness(*pair), -_nearness(*pair), pair[0].path)):
            if old in self._old and new in self._new:
                self.found[new.path] = old.path
                del self._old[old], self._new[new]


def _with_content(name: Callable[[str], str]) -> Keys:
    return lambda candidate: ((content, name(candidate.path)) for content in candidate.contents)


def _with_traits(keys: Keys, name: Callable[[str], str]) -> Keys:
    return lambda candidate: (
        (key, candidate.traits, name(candidate.path)) for key in keys(candidate) if any(candidate.traits)
    )


def _alike(old: Candidate, new: Candidate) -> bool:
    # Names decide for a pointer, whose content is absent, and for a model that was redesigned.
    return old.family == new.family or old.place == new.place or _likeness(old, new) >= _ALIKE


def _nearness(old: Candidate, new: Candidate) -> int:
    """Returns how many characters two paths share at their start and at their end."""
    return sum(len(posixpath.commonprefix([old.path[::way], new.path[::way]])) for way in (1, -1))


def _likeness(old: Candidate, new: Candidate) -> float:
    shares = [len(a & b) / max(len(a), len(b)) for a, b in zip(old.traits, new.traits, strict=False) if a or b]
    return sum(shares) / len(shares) if shares else 0.0


def _multiset(items: Iterable[Hashable]) -> frozenset[Hashable]:
    return frozenset((item, repeat) for item, count in Counter(items).items() for repeat in range(count))
