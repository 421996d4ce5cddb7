"""This module describes the models that only one side has, so that `renames` can pair them."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from modelgate.core.errors import ConfigError, ReadError
from modelgate.formats import artifacts
from modelgate.formats.registry import has_model_name
from modelgate.gate.base.old_model import OldModel
from modelgate.gate.read_cache import ReadCache
from modelgate.gate.select.selection import Selection

if TYPE_CHECKING:
    from modelgate.gate.base.former_configs import FormerConfigs


def find(
    unpaired: Sequence[str],
    selection: Selection,
    old_model_at: Callable[[str], OldModel | None],
    find_gone: Callable[[], Mapping[str, OldModel]],
    former: FormerConfigs | None,
    reads: ReadCache,
    fetch: bool,
) -> dict[str, str]:
    """Returns, by its new path, the old path of each `unpaired` model that was moved."""
    moved, added = {}, []
    for new in unpaired:
        # A checkpoint that gains a graph has a new main path, though nothing was deleted.
        members = filter(has_model_name, artifacts.at(selection.tree, new).members)
        if old := next((member for member in members if member != new and old_model_at(member)), None):
            moved[new] = old
        else:
            added.append(new)
    present = {*selection.models, *selection.errors}
    gone = {path: old for path, old in find_gone().items() if path not in present} if added else {}
    if not gone:
        return moved
    from modelgate.analysis.compare import capture
    from modelgate.analysis.compare.snapshot import Snapshot
    from modelgate.gate.base.renames import Candidate, pair

    bases = {old.base for old in gone.values()}

    def outline(path: str) -> Snapshot:
        reads.begin()
        if path in gone:
            return gone[path].outline(fetch=fetch)
        return capture.outline(reads.new(selection.tree, selection.configs.settings_for(path), fetch=fetch))

    def candidate(path: str) -> Candidate:
        keys: set[Hashable] = set()
        with suppress(ReadError):
            keys = {
                base.content_key(path, is_old=path in gone) for base in ([gone[path].base] if path in gone else bases)
            }
        return Candidate(path, keys, _entry_keys(path, path in gone, selection, former), lambda: outline(path))

    # The top folder belongs to no single model, and neither does one in which a model stays.
    shared = {"", *(posixpath.dirname(path) for path in present.difference(added))}
    for paths in (gone, added):
        shared.update(folder for folder, count in Counter(map(posixpath.dirname, paths)).items() if count > 1)
    return moved | pair(list(map(candidate, sorted(gone))), list(map(candidate, added)), shared)


def _entry_keys(path: str, is_old: bool, selection: Selection, former: FormerConfigs | None) -> set[Hashable]:
    """Returns keys that an old and a new path share if the same `models` entry of the config covers both.

    An entry whose path was edited from the one to the other counts as the same.
    """
    try:
        now = selection.configs.for_path(path)
        before = former.for_path(path) if former else now
    except ConfigError:
        return set()
    own, other = (before, now) if is_old else (now, before)
    kept = [entry.where for entry in other.entries.near(path)]
    edited = (index for index, entry in own.entries.matching_by_index(path).items() if entry.where not in kept)
    return {*map(id, now.entries.matching(path)), *((now.path, index) for index in edited)}
