"""How many classes a model's outputs have, and whether a list of labels fits them."""

from collections.abc import Iterator

from modelgate.analysis import companions
from modelgate.analysis.analysis import Analysis
from modelgate.core import display
from modelgate.core.description import Mismatch
from modelgate.core.errors import ReadError
from modelgate.core.model import Port

# A detector's rows start with a box, and perhaps with a score for being an object.
_BOX_COLUMNS = (4, 5)


def outputs(analysis: Analysis) -> list[Port]:
    """Returns the outputs that may hold scores. A classifier's dictionary of scores is taken as a tensor."""
    from modelgate.analysis.compare.twins import plain_ports

    return plain_ports("output", analysis)[0]


def counts(port: Port) -> Iterator[int]:
    """Yields an output's possible class counts: its last axis and, in an image or a sequence, its second."""
    shape = port.shape or ()
    wide = [size for size in shape[1:] if size != 1] or shape[-1:]
    yield from (size for size in (*wide[-1:], *shape[1:2] * (len(shape) > 2)) if isinstance(size, int))


def fitting(analysis: Analysis, labels: int) -> int | None:
    """Returns the class count of an output that so many labels fit, or None. Either may have a background class."""
    ports = outputs(analysis)
    sizes = {size for port in ports for size in counts(port)}
    sizes |= {size for description in analysis.descriptions if (size := description.classes())}
    beside_boxes = {
        size - box for port in ports if len(port.shape or ()) > 2 for size in counts(port) for box in _BOX_COLUMNS
    }
    if labels < 2:
        return labels if labels and labels in sizes | beside_boxes else None
    if labels in sizes | beside_boxes:
        return labels
    return next((size for size in (labels + 1, labels - 1) if size in sizes), None)


def mismatches(analysis: Analysis) -> list[Mismatch] | None:
    """Returns where a classifier's own labels do not fit its one row of scores, or None if it has no such labels."""
    try:
        labels = companions.own_labels(analysis) if analysis.model.graphs else None
    except ReadError:
        # The rule `labels` says why they do not parse.
        return None
    if labels is None or labels.fit == "unknown":
        return None
    count, ports = len(labels.names), outputs(analysis)
    wide = [size for port in ports for size in (port.shape or (None,))[len(port.shape or ()) > 1 :] if size != 1]
    if len(ports) != 1 or len(wide) != 1 or not isinstance(wide[0], int):
        return []
    if wide[0] == count or (labels.fit == "usual" and fitting(analysis, count)):
        return []
    message = f"there are {display.plural(count, 'label')} in {labels.source}"
    effect = "the runtime refuses it" if labels.fit == "exact" else "callers would show another class's name, or none"
    return [
        Mismatch(
            "labels", f"{message}, but output {display.shorten(ports[0].names[0])} has {wide[0]:,} classes", effect
        )
    ]
