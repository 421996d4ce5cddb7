"""The models that only one side has, described so that `renames` can pair them."""

import contextlib
import posixpath
from collections import Counter
from collections.abc import Callable, Hashable
from functools import partial

from modelgate.analysis.analysis import Analysis
from modelgate.core.errors import ConfigError, ReadError
from modelgate.formats import artifacts
from modelgate.formats.registry import has_model_name
from modelgate.gate.history.commit import CommitBase
from modelgate.gate.history.source import Sources
from modelgate.gate.selection import Selection


def find(
    selection: Selection, sources: Sources, commit: CommitBase | None, read: Callable[[str], Analysis], fetch: bool
) -> dict[str, str]:
    """Returns each moved model's old main path, by its new one."""
    moved, added = {}, []
    for new in (path for path in sorted(selection.models) if not sources.having(path)):
        # A checkpoint that gains a graph has a new main path, though nothing was deleted.
        members = filter(has_model_name, artifacts.at(selection.tree, new).members)
        if old := next(filter(sources.having, members), None):
            moved[new] = old
        else:
            added.append(new)
    present = {*selection.models, *selection.errors}
    gone = {old: source for old, source in sources.gone().items() if old not in present} if added else {}
    if not gone:
        return moved
    from modelgate.analysis.compare import capture
    from modelgate.gate.history.renames import Candidate, pair

    holders = set(gone.values())

    def before(old: str) -> Candidate:
        entries = _entries(old, True, selection, commit)
        return Candidate(old, {gone[old].content_key(old)}, entries, partial(gone[old].outline, old, fetch))

    def after(new: str) -> Candidate:
        contents: set[Hashable] = set()
        with contextlib.suppress(ReadError):
            contents = {source.content_key_on_disk(new) for source in holders}
        return Candidate(new, contents, _entries(new, False, selection, commit), lambda: capture.outline(read(new)))

    # The top folder is nobody's own, and neither is one in which a model stays.
    shared = {"", *(posixpath.dirname(path) for path in present.difference(added))}
    for paths in (gone, added):
        shared.update(folder for folder, count in Counter(map(posixpath.dirname, paths)).items() if count > 1)
    return moved | pair(list(map(before, sorted(gone))), list(map(after, added)), shared)


def _entries(path: str, is_old: bool, selection: Selection, commit: CommitBase | None) -> set[Hashable]:
    """Two paths share one of these if one entry covers both, or the one's entry was edited into the other's."""
    try:
        now = selection.configs.for_path(path)
        before = commit.config(path) if commit else now
    except ConfigError:
        return set()
    own, other = (before, now) if is_old else (now, before)
    edited = (each for each in own.entries_for(path) if all(each.where != known.where for known in other.entries))
    return {*map(id, now.entries_for(path)), *((now.path, own.entries.index(each)) for each in edited)}
