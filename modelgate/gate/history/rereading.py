"""Reading a model's other version in the way that the model itself is read."""

import contextlib
from collections.abc import Sequence

from modelgate.analysis import metrics, records
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.config.settings import Settings
from modelgate.core.errors import PointerError, ReadError
from modelgate.core.model import ReadOptions
from modelgate.core.results.diff import Side
from modelgate.core.targets import Setup, ValueNeeds
from modelgate.formats import loading, reading
from modelgate.gate.request import Request
from modelgate.sources.tree import Tree


def read(tree: Tree, old: str, preferred: Sequence[Settings], request: Request, labels: str | None) -> Analysis:
    """Reads it with today's settings if they fit it: the same change may have renamed a signature or an input."""
    for options in dict.fromkeys(request.options(each) for each in preferred):
        try:
            model = reading.read(tree, old, options)
            break
        except PointerError:
            raise
        except ReadError:
            if options == ReadOptions():
                raise
    else:
        model = reading.read(tree, old, ReadOptions())
    shapes: dict[str, tuple[int, ...]] = {}
    for given in (*(each.input_shapes for each in reversed(preferred)), request.input_shapes):
        for name, sizes in given.items():
            with contextlib.suppress(ReadError):
                shapes.update(loading.analyse(tree, model, {name: sizes}).input_shapes)
    setup = preferred[0].setup if preferred else Setup()
    return loading.analyse(tree, model, shapes, setup._replace(labels=labels, values=ValueNeeds()))


def side(analysis: Analysis, old: str, names: Sequence[str]) -> Side:
    found = {name: metrics.figure(analysis, name) for name in names}
    return Side(old, records.metrics(found), None, dict(records.incomplete(found)))


def snapshot(old: Analysis, new: Analysis, digests: bool, request: Request) -> Snapshot:
    from modelgate.analysis.compare import capture, joint_read

    if digests and request.mode.measures_changes:
        # Either side may be the damaged one. Each is then read alone, which raises for the right one.
        with contextlib.suppress(ReadError):
            joint_read.read_together(old, new)
    return capture.capture(old, digests)
