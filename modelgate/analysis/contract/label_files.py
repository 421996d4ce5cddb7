"""The label files beside a model: which of them fit its outputs, and how they changed."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from modelgate.analysis import classes, companions
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.contract.contract import Contract, LabelFile
from modelgate.analysis.contract.difference import Difference
from modelgate.core import display
from modelgate.core.errors import ReadError
from modelgate.core.results.diff import InterfaceChange

_MOST_LABELS = 100_000


def collect(analysis: Analysis) -> Mapping[str, LabelFile]:
    """Returns the label files beside a model, by name, but for one that its config names or that does not parse."""
    named = {companion.path for companion in analysis.companions if companion.kind == "labels"}
    found = {}
    for path in (path for own in analysis.descriptions for path in own.label_files() if path not in named):
        try:
            names = companions.labels_in(analysis.tree.file(path))
        except ReadError:
            names = []
        if len(names) <= _MOST_LABELS:
            found[posixpath.basename(path)] = LabelFile(tuple(names), classes.fitting(analysis, len(names)))
    return found


def differences(old: Contract, new: Contract) -> Iterator[Difference]:
    """Yields the changes to each label file that fits an output on either side."""
    before, after = old.label_files or {}, new.label_files or {}
    added = [name for name in after if name not in before and after[name].classes]
    for name, was in before.items():
        # A file that is renamed along with its model stays the same list.
        new_name = name if name in after else next(iter(added), None)
        now = after[new_name] if new_name else None
        if now is None or new_name is None:
            if was.classes and not (new.labels and new.labels.names == was.names):
                details = ("callers that read it from beside the model no longer find it",)
                change = InterfaceChange("removed", "file", name)
                yield Difference(change, "doubtful", of_companion=True, details=details)
        elif was.names != now.names and (was.classes or now.classes):
            for change in label_changes(new_name, was.names, now.names):
                yield Difference(change, of_companion=True)
        elif was.classes == len(was.names) != now.classes:
            count = display.plural(len(now.names), "label")
            yield Difference(InterfaceChange("changed", "labels", name, None, f"its {count} no longer fit the output"))


def label_changes(source: str, old: Sequence[str], new: Sequence[str]) -> Iterator[InterfaceChange]:
    """Yields the labels that were added, those that were removed, and those that moved."""
    added, removed = (list((Counter(one) - Counter(other)).elements()) for one, other in ((new, old), (old, new)))
    if added:
        yield InterfaceChange("added", "labels", source, None, display.listing(added, 5))
    if removed:
        yield InterfaceChange("removed", "labels", source, display.listing(removed, 5))
    gone = {*added, *removed}
    before, after = ([name for name in own if name not in gone] for own in (old, new))
    if moved := [at for at, (was, now) in enumerate(zip(before, after, strict=True)) if was != now]:
        yield InterfaceChange(
            "reordered", "labels", source, *(display.listing([own[at] for at in moved], 5) for own in (before, after))
        )
