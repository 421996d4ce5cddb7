"""Finds a backend or a delegate that the base's operators ran on, and that the new version has lost."""

from collections.abc import Iterator

from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.analysis.function.change import Change
from modelgate.core import display


def changes(old: Snapshot, new: Snapshot) -> Iterator[Change]:
    if new.origin is None or old.dialect != new.dialect:
        return
    describe = new.origin.dialect.describe_type
    for kind in old.operators:
        if kind not in new.operators and "backend" in describe(kind).traits:
            details = ("without it the model runs on the runtime's portable kernels, often many times slower",)
            yield Change(kind, f"it no longer runs on {display.shorten(kind)}", details)
