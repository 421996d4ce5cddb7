"""Which added model each removed one became. Git calls a renamed and retrained model a deletion and an addition."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache

from modelgate.analysis.comparison.snapshot import Snapshot

_ALIKE = 0.6
Outline = Callable[[str], Snapshot | None]


def pair(
    gone: Sequence[str],
    added: Sequence[str],
    same_content: Callable[[str, str], bool],
    same_entry: Callable[[str, str], bool],
    old_outline: Outline,
    new_outline: Outline,
) -> dict[str, str]:
    """By the new path, the old one: by content, then by config entry, then by structure."""
    found: dict[str, str] = {}
    free = dict.fromkeys(gone)
    for new in added:
        nearest = sorted(free, key=lambda old: -_nearness(old, new))
        if (old := next((old for old in nearest if same_content(old, new)), None)) is not None:
            found[new] = old
            del free[old]
    old_traits, new_traits = (cache(lambda path, read=read: _traits(read(path))) for read in (old_outline, new_outline))

    def likeness(old: str, new: str) -> float:
        return _likeness(old_traits(old), new_traits(new))

    def alike(old: str, new: str) -> bool:
        # The name is all there is of a pointer, and says much of a model that was redesigned.
        return _family(old) == _family(new) or likeness(old, new) >= _ALIKE

    for qualifies in (same_entry, alike):
        pairs = ((old, new) for old in free for new in added if new not in found)
        # What cannot be read has no traits, and is no model's past.
        candidates = [(old, new) for old, new in pairs if qualifies(old, new) and old_traits(old)]
        for old, new in sorted(candidates, key=lambda each: (-likeness(*each), -_nearness(*each))):
            if old in free and new not in found:
                found[new] = old
                del free[old]
    return found


def _nearness(old: str, new: str) -> int:
    """How much of their start and their end two paths share."""
    return len(posixpath.commonprefix([old, new])) + len(posixpath.commonprefix([old[::-1], new[::-1]]))


def _family(path: str) -> Hashable:
    """The name without its version. A folder that is only a number goes by the one above it."""
    name = posixpath.basename(path)
    return re.sub(r"[-_.]?v?\d+", "", name) or posixpath.dirname(path)


def _traits(snapshot: Snapshot | None) -> list[Counter[Hashable]]:
    if snapshot is None:
        return []
    ports = (*(snapshot.inputs or ()), *(snapshot.outputs or ()))
    traits: tuple[Iterable[Hashable], ...] = (
        (trait for port in ports for trait in (port.key or port.name, port.shape)),
        (weight.shape for weight in snapshot.weights),
        snapshot.operators.keys() or (weight.name for weight in snapshot.weights),
    )
    return [Counter(each) for each in traits]


def _likeness(old: list[Counter[Hashable]], new: list[Counter[Hashable]]) -> float:
    shares = [(a & b).total() / max(a.total(), b.total()) for a, b in zip(old, new, strict=False) if a or b]
    return sum(shares) / len(shares) if shares else 0.0
