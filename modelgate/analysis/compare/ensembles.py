"""Says how a tree ensemble changed. Its trees have no counterparts in another training, so only totals are compared."""

from collections.abc import Iterator

from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.analysis.contract.tabular import new_labels
from modelgate.core import display
from modelgate.core.tabular import Tabular, Trees

_MOST_NAMED = 3
# A feature whose share fell by this much is named, though it is no longer among the first.
_NOTABLE_FALL = 0.1


def of_both(old: Snapshot, new: Snapshot) -> tuple[Trees, Trees] | None:
    """Returns the trees of two versions, or None unless each has some."""
    before, after = (side.contract.tabular.trees if side.contract.tabular else None for side in (old, new))
    return (before, after) if before and after else None


def growth(old: Trees, new: Trees) -> Iterator[str]:
    if old.count != new.count:
        yield f"{old.count:,} -> {display.plural(new.count, 'tree')}"
    if old.nodes != new.nodes:
        yield f"{old.nodes:,} -> {display.plural(new.nodes, 'node')}"
    if old.depth != new.depth:
        yield f"depth {old.depth:,} -> {new.depth:,}"


def leaning(old: Tabular | None, new: Tabular | None) -> str | None:
    """Returns a sentence on the features that the new trees use most, or None if that did not change."""
    if not (old and old.trees and new and new.trees):
        return None
    labels = new_labels(old, new)
    before, after = (
        {labels.get(name, name): share for name, share in old.trees.importance.items()},
        new.trees.importance,
    )
    if not after or before == dict(after):
        return None
    is_comparable = old.trees.importance_by == new.trees.importance_by

    def shares(name: str) -> str:
        was = f"{display.share(before.get(name, 0))} -> " if is_comparable else ""
        return f"{display.shorten(name, 40)} {was}{display.share(after.get(name, 0))}"

    first = sorted(after, key=lambda name: -after[name])[:_MOST_NAMED]
    sentence = f"the features that it leans on, by share of {new.trees.importance_by}: {', '.join(map(shares, first))}"
    falls = {name: share - after.get(name, 0) for name, share in before.items() if name not in first}
    fallen = sorted((name for name in falls if falls[name] >= _NOTABLE_FALL), key=lambda name: -falls[name])
    if fallen and is_comparable:
        sentence += f"; less on {', '.join(map(shares, fallen[:_MOST_NAMED]))}"
    return sentence
