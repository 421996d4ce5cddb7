"""A flow as lines of text, as a baseline keeps it."""

import json
from collections.abc import Sequence
from typing import Any

from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.analysis.function import lowering
from modelgate.analysis.function.version import Version
from modelgate.analysis.graph import wiring
from modelgate.core.flow import Flow, Node

_FIELD_TYPES = (str, list, int, str, str, int, list, list, str | None)
# The number of inputs and of numbers that a kind's formula relies on.
_NEEDS = {"layer": (1, 0), "block": (1, 0), "channels": (1, 1), "part": (1, 2), "quantize": (1, 0), "transpose": (1, 0)}


def lines(snapshot: Snapshot) -> tuple[str, ...]:
    """Returns a line of JSON for each node that an output depends on, and a last one with the outputs.

    A node's inputs are counted back from it, so that an edit to the graph changes few lines.
    """
    if snapshot.origin is None or (lowered := snapshot.origin.once(lowering.lower)) is None:
        return ()
    version, nodes = Version(snapshot, lowered), lowered.nodes
    kept = {at: index for index, at in enumerate(sorted(wiring.reach(version.outputs, lambda at: nodes[at].inputs)))}
    found: list[Any] = []
    for at, index in kept.items():
        node = nodes[at]
        numbers = version.numbers(at) if node.kind == "constant" else node.numbers
        found.append(
            node._replace(
                inputs=tuple(index - kept[source] for source in node.inputs),
                numbers=tuple(float(f"{number:.5g}") for number in numbers),
                digest=None if node.kind == "table" else version.digest(at),
            )
        )
    found.append([len(kept) - kept[at] for at in version.outputs])
    return tuple(json.dumps(line, separators=(",", ":")) for line in found)


def flow(stored: Sequence[str]) -> Flow | None:
    """Returns the flow that `lines` wrote, or None if there is none or it has been edited out of shape."""
    try:
        *rows, outputs = map(json.loads, stored)
        nodes = [_node(row, at) for at, row in enumerate(rows)]
        return Flow(nodes, _indices(outputs, len(nodes)), {})
    except (ValueError, TypeError, RecursionError):
        return None


def _node(row: Any, at: int) -> Node:
    node = Node(*row)
    inputs, numbers = _NEEDS.get(node.kind, (0, 0))
    if not all(map(isinstance, node, _FIELD_TYPES)) or len(node.inputs) < inputs or len(node.numbers) < numbers:
        raise ValueError
    settings = tuple((str(name), str(value)) for name, value in node.settings)
    return node._replace(inputs=_indices(node.inputs, at), numbers=tuple(map(float, node.numbers)), settings=settings)


def _indices(distances: Any, at: int) -> tuple[int, ...]:
    if not all(type(distance) is int and 0 < distance <= at for distance in distances):
        raise ValueError
    return tuple(at - distance for distance in distances)
