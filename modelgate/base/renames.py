"""Which added model each removed one became. Git calls a renamed and retrained model a deletion and an addition."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from difflib import SequenceMatcher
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
    old_traits, new_traits = (cache(lambda path, read=read: _traits(read(path))) for read in (old_outline, new_outline))
    found: dict[str, str] = {}

    def likeness(old: str, new: str) -> float:
        return _likeness(old_traits(old), new_traits(new))

    def alike(old: str, new: str) -> bool:
        # The name is all there is of a pointer, and says much of a model that was redesigned.
        return _family(old) == _family(new) or likeness(old, new) >= _ALIKE

    for qualifies in (same_content, same_entry, alike):
        taken = set(found.values())
        candidates = [
            (old, new) for old in gone if old not in taken for new in added if new not in found and qualifies(old, new)
        ]
        if len(candidates) > 1:
            # Equal files need no reading to choose among them.
            structure = (lambda old, new: 0.0) if qualifies is same_content else likeness
            candidates.sort(key=lambda each: (-structure(*each), -SequenceMatcher(None, *each).ratio()))
        for old, new in candidates:
            if old not in taken and new not in found:
                found[new] = old
                taken.add(old)
    return found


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
